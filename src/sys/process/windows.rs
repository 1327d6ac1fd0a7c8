//! Job objects and the shell on Windows.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::process::{Command, ExitStatus};

use process_wrap::std::{ChildWrapper, CommandWrap, JobObject};
use win32job::{ExtendedLimitInfo, Job};

/// cmd has no way to list these, and `where` does not find them.
const CMD_BUILTINS: &str = "assoc break call cd chdir cls color copy date del dir echo echo. endlocal \
    erase exit for ftype goto if md mkdir mklink move path pause popd prompt pushd rd rem ren rename \
    rmdir set setlocal shift start time title type ver verify vol";

/// A process and all its descendants. Dropping it kills those that are still running.
pub(super) struct Group {
    job: Box<dyn ChildWrapper>,
    /// Windows kills the processes of this outer job when its handle closes, which also happens
    /// when spawnwise is killed. `process-wrap` has no such option outside Tokio.
    _kill_on_close: Job,
}

impl Group {
    pub(super) fn spawn(command: Command) -> io::Result<Self> {
        let outer =
            Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
        let job = CommandWrap::from(command)
            .wrap(JobObject)
            .spawn_with(|command| {
                // `JobObject` starts the child suspended, so it has no descendants yet.
                let mut child = command.spawn()?;
                if let Err(error) = outer.assign_process(child.as_raw_handle() as isize) {
                    let _ = child.kill();
                    return Err(error.into());
                }
                Ok(child)
            })?;
        Ok(Self {
            job,
            _kill_on_close: outer,
        })
    }

    /// The exit status of the first process. The job's own `try_wait` would wait for every
    /// descendant, and a build daemon never exits.
    pub(super) fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.job.inner_mut().try_wait()
    }

    /// Windows has no signal that asks one job to exit, so the job is killed.
    pub(super) fn interrupt(&mut self) {
        let _ = self.job.start_kill();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if self.job.start_kill().is_ok() {
            let _ = self.job.wait();
        }
    }
}

/// Runs a command line that the user wrote, such as a gate. Text from anywhere else (a prompt, a
/// ref, a file name) must be passed as an argument of a plain [`Command`].
pub fn shell(line: &str) -> Command {
    // cmd has its own quoting rules: with /S it strips the outer quotes and no others.
    let mut command = Command::new("cmd");
    command.raw_arg(format!("/D /S /C \"{line}\""));
    command
}

/// Whether [`shell`] has a program or built-in command called `name`. cmd looks in the working
/// folder as well as on `PATH`.
pub fn shell_knows(name: &str) -> bool {
    let mut builtins = CMD_BUILTINS.split(' ');
    builtins.any(|builtin| builtin.eq_ignore_ascii_case(name))
        || which::which(name).is_ok()
        || which::which(format!(r".\{name}")).is_ok()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::sys::process::{Ending, Supervised};

    const RUNS_TEN_MINUTES: &str = "ping -n 600 127.0.0.1";

    #[test]
    fn a_command_that_leaves_a_daemon_finishes_with_its_own_status() {
        let command = shell(&format!("start /B {RUNS_TEN_MINUTES} & exit 3"));
        let finished = Supervised::new(command).timeout(Duration::from_secs(120));
        assert_eq!(finished.run().unwrap().ending.code(), Some(3));
    }

    #[test]
    fn a_deadline_ends_a_process() {
        let slow = Supervised::new(shell(RUNS_TEN_MINUTES)).timeout(Duration::from_millis(50));
        assert_eq!(slow.run().unwrap().ending, Ending::TimedOut);
    }

    #[test]
    fn closing_the_outer_job_kills_the_group() {
        let mut group = Group::spawn(shell(RUNS_TEN_MINUTES)).unwrap();
        group._kill_on_close = Job::create().unwrap();
        let has_exited = |_| {
            std::thread::sleep(Duration::from_millis(100));
            group.try_wait().unwrap().is_some()
        };
        assert!((0..1200).any(has_exited));
    }

    #[test]
    fn a_mistyped_command_is_unknown() {
        let known = ["ECHO", "ping", "pnig"].map(shell_knows);
        assert_eq!(known, [true, true, false]);
    }
}
