//! Process groups and the shell on Unix.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use process_wrap::std::{ChildWrapper, CommandWrap, ProcessGroup};

const SHELL: &str = "/bin/sh";
const SIGINT: i32 = 2;

/// A process and all its descendants. Dropping it kills those that are still running.
pub(super) struct Group {
    leader: Box<dyn ChildWrapper>,
    _watchdog: Option<Watchdog>,
}

impl Group {
    pub(super) fn spawn(command: Command) -> io::Result<Self> {
        let leader = CommandWrap::from(command)
            .wrap(ProcessGroup::leader())
            .spawn()?;
        Ok(Self {
            _watchdog: Watchdog::attach(leader.id()).ok(),
            leader,
        })
    }

    /// The exit status of the first process, even if its descendants are still running.
    pub(super) fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.leader.try_wait()
    }

    /// Asks the group to exit. This fails only if the group has already exited.
    pub(super) fn interrupt(&mut self) {
        let _ = self.leader.signal(SIGINT);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.leader.start_kill();
        let _ = self.leader.wait();
    }
}

/// Stops a group if spawnwise is killed, so that no agent keeps spending unsupervised.
///
/// It is a shell that reads from a pipe to which we never write. The pipe closes when spawnwise
/// dies, whatever the cause.
struct Watchdog(Child);

impl Watchdog {
    const SCRIPT: &str = r#"read -r _; kill -s INT -- "-$1" && sleep 2 && kill -s KILL -- "-$1""#;

    fn attach(group: u32) -> io::Result<Self> {
        Command::new(SHELL)
            .args(["-c", Self::SCRIPT, "watchdog", &group.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map(Self)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Runs a command line that the user wrote, such as a gate. Text from anywhere else (a prompt, a
/// ref, a file name) must be passed as an argument of a plain [`Command`].
pub fn shell(line: &str) -> Command {
    let mut command = Command::new(SHELL);
    command.args(["-c", line]);
    command
}

/// Whether [`shell`] has a program, built-in command or keyword called `name`.
pub fn shell_knows(name: &str) -> bool {
    shell(r#"command -v -- "$0""#)
        .arg(name)
        .output()
        .map_or(true, |output| output.status.success())
}
