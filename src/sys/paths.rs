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
