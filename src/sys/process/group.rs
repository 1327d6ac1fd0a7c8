//! What differs between platforms: a process group or a job object, signals, and the shell.

use std::io;
use std::process::{Command, ExitStatus};

use process_wrap::std::{ChildWrapper, CommandWrap};

/// A process with all that it starts. Dropping it kills whatever of them is left.
pub(super) struct Group {
    leader: Box<dyn ChildWrapper>,
    #[cfg(unix)]
    _lifeline: Option<unix::Lifeline>,
}

impl Group {
    pub(super) fn spawn(command: Command) -> io::Result<Self> {
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::std::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::std::JobObject);
        let leader = command.spawn()?;
        Ok(Self {
            #[cfg(unix)]
            _lifeline: unix::Lifeline::attach(leader.id()).ok(),
            leader,
        })
    }

    pub(super) fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.leader.try_wait()
    }

    /// Asks the group to end. It can fail only because the group has already gone.
    pub(super) fn interrupt(&mut self) {
        #[cfg(unix)]
        let _ = self.leader.signal(unix::SIGINT);
        #[cfg(windows)]
        let _ = self.leader.start_kill();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.leader.start_kill();
        let _ = self.leader.wait();
    }
}

/// A command line that the user wrote, such as a gate, for the platform's shell. Text from
/// anywhere else (a prompt, a ref, a file name) must be an argument of a plain [`Command`].
pub fn shell(line: &str) -> Command {
    #[cfg(unix)]
    {
        let mut command = Command::new(unix::SHELL);
        command.args(["-c", line]);
        command
    }
    #[cfg(windows)]
    {
        use std::os::windows::process::CommandExt;
        // cmd has quoting rules of its own: under /S it strips the outer quotes and no others.
        let mut command = Command::new("cmd");
        command.raw_arg(format!("/D /S /C \"{line}\""));
        command
    }
}

/// Whether the shell has a program, built-in or keyword called `name`. cmd cannot be asked about
/// its built-ins, so on Windows the answer is always yes.
pub fn shell_knows(name: &str) -> bool {
    cfg!(windows)
        || shell(r#"command -v -- "$0""#)
            .arg(name)
            .output()
            .map_or(true, |output| output.status.success())
}

#[cfg(unix)]
mod unix {
    use std::io;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command, Stdio};

    pub const SHELL: &str = "/bin/sh";
    pub const SIGINT: i32 = 2;

    /// Ends a group if we are killed outright, so that no agent goes on spending unwatched.
    ///
    /// It is a shell that waits on a pipe to which we never write. The pipe closes when we die,
    /// whatever the cause.
    pub struct Lifeline(Child);

    impl Lifeline {
        const SCRIPT: &str =
            r#"read -r _; kill -s INT -- "-$1" && sleep 2 && kill -s KILL -- "-$1""#;

        pub fn attach(group: u32) -> io::Result<Self> {
            Command::new(SHELL)
                .args(["-c", Self::SCRIPT, "lifeline", &group.to_string()])
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .process_group(0)
                .spawn()
                .map(Self)
        }
    }

    impl Drop for Lifeline {
        fn drop(&mut self) {
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
    }
}
