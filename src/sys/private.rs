//! Files and folders that only their owner can read. On Windows they inherit that from the user's
//! profile folder.

use std::fs::{DirBuilder, File};
use std::io;
use std::path::Path;

/// Creates `folder` and any folders above it. One that exists keeps its mode.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Opens `file` for reading and writing, and creates it if need be.
pub fn open(file: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(file)
}
