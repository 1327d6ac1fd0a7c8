//! Places that differ between platforms.

use std::path::PathBuf;

/// Where an administrator configures `program` for all users, on platforms that have such a place.
pub fn system_config(program: &str) -> Option<PathBuf> {
    cfg!(unix).then(|| PathBuf::from("/etc").join(program))
}
