//! Detects early that an agent's sandbox would stop us from running other agents. Without this
//! check, Codex waits for the network until the timeout, and git fails with confusing errors.

use std::env;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;

use crate::cli::Failure;

/// What a command needs in order to run.
pub struct Needs<'a> {
    /// The subcommand, such as `review`.
    pub command: &'a str,
    pub network: bool,
    /// Folders that must be writable, besides the temporary folder. Missing folders are skipped.
    pub folders: Vec<&'a Path>,
}

pub fn check(needs: &Needs<'_>) -> Result<(), Failure> {
    let command = needs.command;
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_offline_sandbox = is_set("CODEX_SANDBOX_NETWORK_DISABLED");
    let hint = if is_offline_sandbox || is_set("CODEX_SANDBOX") || is_set("CODEX_THREAD_ID") {
        format!(
            "run `spawnwise {command}` outside Codex's sandbox: ask for escalated permissions for this command, or run it in a terminal. Nothing was spent"
        )
    } else if is_set("CLAUDECODE") {
        format!(
            "if Claude Code's sandbox is on, add \"spawnwise {command} *\" to `sandbox.excludedCommands` in its settings; otherwise check the folder's permissions"
        )
    } else {
        "check the folder's permissions, or run this outside the sandbox that protects it"
            .to_owned()
    };
    // The variable stays set even if a rule allows the command outside the sandbox.
    if needs.network && is_offline_sandbox && !can_use_sockets() {
        let cause = "this is running inside Codex's sandbox, which has no network, so no model can be reached";
        return Err(Failure::new(cause, hint));
    }
    let temporary = env::temp_dir();
    for folder in needs.folders.iter().copied().chain([temporary.as_path()]) {
        if let Err(error) = tempfile::tempfile_in(folder)
            && matches!(
                error.kind(),
                ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied
            )
        {
            let cause = format!(
                "`{command}` must write in {}, which is read-only here",
                folder.display()
            );
            return Err(Failure::new(cause, hint));
        }
    }
    Ok(())
}

/// Connects to our own listener on loopback. Codex's sandbox blocks that like any other connection.
fn can_use_sockets() -> bool {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    listener.is_ok_and(|listener| listener.local_addr().and_then(TcpStream::connect).is_ok())
}
