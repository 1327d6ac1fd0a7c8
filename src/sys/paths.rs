//! Paths and places that differ between platforms.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// `path` without symbolic links, or as it is if it does not exist.
pub fn real_path(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// Where an administrator configures `program` for all users, on platforms that have such a place.
pub fn system_config(program: &str) -> Option<PathBuf> {
    if cfg!(windows) {
        let shared = PathBuf::from(std::env::var_os("ProgramData")?);
        return Some(shared.join("OpenAI").join(program));
    }
    Some(PathBuf::from("/etc").join(program))
}

/// The `PATH` that a program started from here inherits.
pub fn search_path() -> Option<OsString> {
    std::env::var_os("PATH")
}

/// The `PATH` of another process whose command line holds `argument`. `None` if there is no such
/// process, or on a platform that does not show it. Nothing else of its environment is kept.
pub fn search_path_of(process: u32, argument: &str) -> Option<OsString> {
    let fields = |name| {
        let bytes = std::fs::read(format!("/proc/{process}/{name}")).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    fields("cmdline")?
        .split('\0')
        .find(|field| *field == argument)?;
    let environment = fields("environ")?;
    let path = environment
        .split('\0')
        .find_map(|field| field.strip_prefix("PATH="));
    path.map(OsString::from)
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
