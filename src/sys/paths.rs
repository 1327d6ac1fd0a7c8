//! Paths and places that differ between platforms.

use std::env;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

/// `path` without symbolic links, or as it is if it does not exist.
pub fn real_path(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

#[cfg(unix)]
pub fn link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Makes a junction, because a symbolic link needs a privilege.
#[cfg(windows)]
pub fn link(target: &Path, link: &Path) -> io::Result<()> {
    junction::create(target, link)
}

/// Where an administrator configures `program` for all users, on platforms that have such a place.
pub fn system_config(program: &str) -> Option<PathBuf> {
    if cfg!(windows) {
        let shared = PathBuf::from(env::var_os("ProgramData")?);
        return Some(shared.join("OpenAI").join(program));
    }
    Some(PathBuf::from("/etc").join(program))
}

/// Where an administrator configures Claude Code for all users.
pub fn claude_managed_folder() -> PathBuf {
    PathBuf::from(match env::consts::OS {
        "macos" => "/Library/Application Support/ClaudeCode",
        "windows" => r"C:\Program Files\ClaudeCode",
        _ => "/etc/claude-code",
    })
}

/// The `PATH` that the user's own programs have. `npx` and similar runners put temporary folders on
/// the `PATH` of this process, and a hook will not have those.
pub fn search_path() -> Option<OsString> {
    let path = env::var_os("PATH")?;
    if env::var_os("npm_config_user_agent").is_none() {
        return Some(path);
    }
    let yarns = env::var_os("BERRY_BIN_FOLDER").map(PathBuf::from);
    let is_temporary =
        |folder: &PathBuf| folder.ends_with("node_modules/.bin") || Some(folder) == yarns.as_ref();
    env::join_paths(env::split_paths(&path).filter(|folder| !is_temporary(folder))).ok()
}

/// The `PATH` of a process whose command line holds `argument`. This is `None` if there is no such
/// process or the platform has no `/proc`. The rest of the environment is discarded.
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
    let home = env::home_dir();
    let shared = cfg!(target_os = "macos").then(|| PathBuf::from("/"));
    let bundles = shared.iter().chain(&home).flat_map(|root| {
        ["ChatGPT.app", "Codex.app"].map(|app| {
            root.join("Applications")
                .join(app)
                .join("Contents/Resources/codex")
        })
    });
    // Windows keeps each release in a folder of its own.
    let local = env::var_os("LOCALAPPDATA").map(PathBuf::from);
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
