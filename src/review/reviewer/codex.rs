//! Codex as a reviewer.

use super::assignment::Assignment;
use crate::catalog::Setting;
use crate::review::reviewer_run::ReviewerRun;
use crate::run::Failure;
use crate::run::runner::{Job, Sandbox};

/// A thread keeps every earlier packet, so with a longer prompt it could overflow the context.
const LONGEST_RESUMED_PROMPT: usize = 256 << 10;

pub fn ask(
    setting: &Setting,
    assignment: &Assignment<'_>,
    record: &mut ReviewerRun,
) -> Result<String, Failure> {
    let Assignment { runner, prompt, .. } = assignment;
    // The prompt lists the earlier findings, so a new thread can replace the old one.
    let can_resume = |thread: &&str| {
        prompt.len() <= LONGEST_RESUMED_PROMPT && runner.spending(thread).total.requests > 0
    };
    let job = Job {
        schema: Some(assignment.schema.clone()),
        resume: assignment.resume.filter(can_resume).map(str::to_owned),
        allow_subagents: assignment.allow_subagents,
        allow_web: assignment.allow_web,
        timeout: assignment.timeout,
        // The work under review must not configure its own reviewer. Subagents are the exception,
        // since routing them needs the project's presets and hook.
        distrust_project: !assignment.allow_subagents,
        ..Job::new(
            assignment.label,
            setting.clone(),
            Sandbox::ReadOnly,
            assignment.repository,
            prompt,
        )
    };
    let run = runner.run(&job, assignment.on_thread)?;
    (record.model, record.effort) = run.ran.map(|ran| (ran.model, ran.effort)).unzip();
    record.version = runner.codex_version().map(str::to_owned);
    record.thread = run.thread;
    record.usage = Some(run.spending.total.clone());
    record.spending = run.spending;
    record.commands = run.commands;
    record.duration = run.duration;
    run.failure.map_or(Ok(run.answer), Err)
}
