//! Claude Code as a reviewer.

use std::ops::ControlFlow;
use std::path::Path;

use super::assignment::Assignment;
use crate::agents::claude::Home;
use crate::agents::claude::headless::{Printed, ReadOnlyRun};
use crate::catalog::Setting;
use crate::review::reviewer_run::ReviewerRun;
use crate::run::Failure;

pub fn ask(
    program: &Path,
    home: &Home,
    setting: &Setting,
    assignment: &Assignment<'_>,
    record: &mut ReviewerRun,
) -> Result<String, Failure> {
    let run = ReadOnlyRun {
        setting,
        folder: assignment.repository,
        extra_folder: assignment.packet_folder,
        schema: &assignment.schema,
        allow_web: assignment.allow_web,
        budget: assignment.runner.remaining(),
        home,
    };
    let prompt = assignment.prompt.clone();
    let finished =
        assignment.supervise(run.command(program), prompt, || ControlFlow::Continue(()))?;

    // A run that timed out or was interrupted has been paid for too.
    let printed = Printed::parse(&finished.stdout);
    if let Some(printed) = &printed {
        let usage = printed.usage();
        assignment.runner.charge(usage.cost);
        record.usage = Some(usage);
        record.model = printed.main_model();
        record.effort = record.model.is_some().then(|| setting.effort.clone());
    }
    assignment.check_not_stopped(&finished)?;
    record.version = assignment.version_of(program);
    printed
        .ok_or_else(|| Failure::crashed(&finished))?
        .into_answer()
}
