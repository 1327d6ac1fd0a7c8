//! Where things are in a Codex home.

use std::path::{Path, PathBuf};

/// The folder that holds a user's Codex settings and logs, usually `~/.codex`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home(PathBuf);

impl Home {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The one of `homes` that holds `log`, or else the first.
    pub fn of_log<'a>(log: &Path, homes: &'a [Self]) -> Option<&'a Self> {
        let own = homes.iter().find(|home| log.starts_with(home.path()));
        own.or(homes.first())
    }

    /// Whether Codex has made this folder. We make it too, for our own files.
    pub fn is_in_use(&self) -> bool {
        let is_ours = |entry: std::fs::DirEntry| {
            entry
                .file_name()
                .as_encoded_bytes()
                .starts_with(b"spawnwise")
        };
        self.0.read_dir().is_ok_and(|entries| {
            let mut entries = entries.flatten().peekable();
            entries.peek().is_none() || !entries.all(is_ours)
        })
    }

    pub fn log_folders(&self) -> [PathBuf; 2] {
        ["sessions", "archived_sessions"].map(|name| self.0.join(name))
    }

    /// Our own folder, for what we store on the user's behalf.
    pub fn state_folder(&self) -> PathBuf {
        self.0.join("spawnwise")
    }

    /// The price file that the user writes.
    pub fn own_prices(&self) -> PathBuf {
        self.0.join("spawnwise-prices.toml")
    }

    /// The price file that `prices update` writes.
    pub fn downloaded_prices(&self) -> PathBuf {
        self.state_folder().join("prices.toml")
    }
}
