//! Starts a program that keeps running after spawnwise exits.

use std::io;
use std::process::Command;

/// The program gets its own process group, so that Ctrl-C at the user's prompt does not reach it.
pub fn spawn(command: &mut Command) -> io::Result<()> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    #[cfg(windows)]
    {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        std::os::windows::process::CommandExt::creation_flags(command, CREATE_NEW_PROCESS_GROUP);
    }
    command.spawn().map(drop)
}
