//! Starts a program that outlives us.

use std::io;
use std::process::Command;

/// It gets a process group of its own, so that Ctrl-C at the user's prompt does not reach it.
pub fn spawn(command: &mut Command) -> io::Result<()> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command.spawn().map(drop)
}
