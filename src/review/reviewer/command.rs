//! Any other program as a reviewer.

use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;

use super::assignment::Assignment;
use crate::agents::claude::headless::limit_retries;
use crate::review::reviewer_run::ReviewerRun;
use crate::run::Failure;

pub fn ask(
    program: &Path,
    arguments: &[String],
    assignment: &Assignment<'_>,
    record: &mut ReviewerRun,
) -> Result<String, Failure> {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(assignment.repository);
    // The command may be a script around Claude Code.
    limit_retries(&mut command);
    let input = assignment.prompt_with_schema();
    let finished = assignment.supervise(command, input, || ControlFlow::Continue(()))?;
    assignment.check_not_stopped(&finished)?;
    record.unread_input = finished.unread_input;
    if finished.ending.success() {
        Ok(finished.stdout)
    } else {
        Err(Failure::crashed(&finished))
    }
}
