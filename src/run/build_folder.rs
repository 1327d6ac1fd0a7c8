//! Gives a copy of a Rust project its own build folder, if the user shares one between projects.
//!
//! Cargo judges a build by file times. In a shared folder it takes another copy's build for this
//! one's, and the tests then pass on that copy's code.

use std::env;
use std::fs;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use super::files::is_vendored;
use crate::agents::codex::exec;
use crate::sys::process::inherited;

/// These outrank Cargo's config files and `CARGO_BUILD_TARGET_DIR`.
const VARIABLES: [&str; 2] = ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];
/// The same two settings, under `[build]` in Cargo's config files.
const KEYS: [&str; 2] = ["target-dir", "build-dir"];
const DEEPEST_MANIFEST: usize = 4;

/// Creates the usual build folder in `copy`, and returns the variables that send builds there. Does
/// nothing if they already stay in the copy.
pub fn prepare(copy: &Path) -> Vec<(&'static str, PathBuf)> {
    let Some(project) = project_in(copy).filter(|project| is_shared(project, copy)) else {
        return Vec::new();
    };
    let folder = project.join("target");
    // A project that never builds here may not have git ignore the folder. If this fails, the
    // folder exists already or Cargo will report why.
    let _ = fs::create_dir(&folder).and_then(|()| fs::write(folder.join(".gitignore"), "*\n"));
    VARIABLES.map(|name| (name, folder.clone())).to_vec()
}

/// The same for an agent's commands, as overrides of Codex's config.
pub fn prepare_for_agent(copy: &Path) -> Vec<String> {
    let variables = prepare(copy).into_iter();
    variables
        .map(|(name, folder)| exec::set_variable(name, &folder))
        .collect()
}

fn is_shared(project: &Path, copy: &Path) -> bool {
    let mut variables = VARIABLES.into_iter().chain(["CARGO_BUILD_TARGET_DIR"]);
    let configs = config_files(project);
    let leaves_copy = |key| {
        let nearest = (configs.iter()).find_map(|file| Some((file, build_setting(file, key)?)));
        nearest.is_some_and(|(file, folder)| {
            let is_below = |part| matches!(part, Component::Normal(_) | Component::CurDir);
            !(file.starts_with(copy) && folder.components().all(is_below))
        })
    };
    variables.any(|name| inherited(name).is_some()) || KEYS.into_iter().any(leaves_copy)
}

/// The config files that Cargo looks for in `project`, the one that wins first.
fn config_files(project: &Path) -> Vec<PathBuf> {
    let home = (inherited("CARGO_HOME").map(PathBuf::from))
        .or_else(|| Some(env::home_dir()?.join(".cargo")));
    let folders = project.ancestors().map(|folder| folder.join(".cargo"));
    (folders.chain(home))
        .flat_map(|folder| ["config", "config.toml"].map(|name| folder.join(name)))
        .collect()
}

fn build_setting(config: &Path, key: &str) -> Option<PathBuf> {
    let config: toml::Table = fs::read_to_string(config).ok()?.parse().ok()?;
    Some(config.get("build")?.get(key)?.as_str()?.into())
}

/// The folder of the topmost `Cargo.toml`.
fn project_in(copy: &Path) -> Option<PathBuf> {
    let entries = WalkDir::new(copy).max_depth(DEEPEST_MANIFEST).into_iter();
    let entries = entries.filter_entry(|entry| !is_vendored(&entry.file_name().to_string_lossy()));
    let manifests = entries
        .flatten()
        .filter(|entry| entry.file_name() == "Cargo.toml");
    let (_, topmost) = manifests
        .map(|entry| (entry.depth(), entry.into_path()))
        .min()?;
    topmost.parent().map(Path::to_owned)
}
