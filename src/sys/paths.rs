//! Paths and places that differ between platforms.

use std::path::{Path, PathBuf};

/// `path` without symbolic links, or as it is if it does not exist.
pub fn real_path(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// Where an administrator configures `program` for all users, on platforms that have such a place.
pub fn system_config(program: &str) -> Option<PathBuf> {
    cfg!(unix).then(|| PathBuf::from("/etc").join(program))
}

/// The Codex program inside the desktop app, which the app does not put on `PATH`.
pub fn desktop_codex() -> Option<PathBuf> {
    let home = std::env::home_dir();
    let shared = cfg!(target_os = "macos").then(|| PathBuf::from("/"));
    let bundles = shared.iter().chain(&home).flat_map(|root| {
        ["ChatGPT.app", "Codex.app"].map(|app| {
            root.join("Applications")
                .join(app)
                .join("Contents/Resources/codex")
        })
    });
    // Windows keeps each release in a folder of its own.
    let local = std::env::var_os("LOCALAPPDATA").map(PathBuf::from);
    let releases = local
        .and_then(|local| local.join("OpenAI/Codex/bin").read_dir().ok())
        .into_iter()
        .flatten()
        .flatten()
        .map(|release| release.path().join("codex.exe"));
    bundles
        .chain(releases)
        .filter(|program| program.is_file())
        .max_by_key(|program| program.metadata().and_then(|file| file.modified()).ok())
}
