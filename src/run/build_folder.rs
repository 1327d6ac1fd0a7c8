//! Gives a copy of a Rust project its own build folder, if the user shares one between projects.
//!
//! Cargo judges a build by file times. In a shared folder it takes another copy's build for this
//! one's, and the tests then pass on that copy's code.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::files::is_vendored;
use crate::agents::codex::exec;
use crate::sys::process::inherited;

/// These outrank Cargo's config files and `CARGO_BUILD_TARGET_DIR`.
const VARIABLES: [&str; 2] = ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];
const DEEPEST_MANIFEST: usize = 4;

/// The variables that send builds to the usual place in `copy`. Empty if they already go there.
pub fn variables(copy: &Path) -> Vec<(&'static str, PathBuf)> {
    let folder = is_shared().then(|| usual_folder(copy)).flatten();
    folder.map_or_else(Vec::new, |folder| {
        VARIABLES.map(|name| (name, folder.clone())).to_vec()
    })
}

/// The same for an agent's commands, as overrides of Codex's config.
pub fn overrides(copy: &Path) -> Vec<String> {
    let variables = variables(copy).into_iter();
    variables
        .map(|(name, folder)| exec::set_variable(name, &folder))
        .collect()
}

fn is_shared() -> bool {
    let mut variables = VARIABLES.into_iter().chain(["CARGO_BUILD_TARGET_DIR"]);
    let home = (inherited("CARGO_HOME").map(PathBuf::from))
        .or_else(|| Some(env::home_dir()?.join(".cargo")));
    let config = home.and_then(|home| fs::read_to_string(home.join("config.toml")).ok());
    variables.any(|name| inherited(name).is_some())
        || config.is_some_and(|text| text.contains("target-dir") || text.contains("build-dir"))
}

fn usual_folder(copy: &Path) -> Option<PathBuf> {
    let entries = WalkDir::new(copy)
        .max_depth(DEEPEST_MANIFEST)
        .sort_by_file_name()
        .into_iter();
    let entries = entries.filter_entry(|entry| !is_vendored(&entry.file_name().to_string_lossy()));
    let manifests = entries
        .flatten()
        .filter(|entry| entry.file_name() == "Cargo.toml");
    Some(
        manifests
            .min_by_key(|entry| entry.depth())?
            .path()
            .with_file_name("target"),
    )
}
