//! The programs that can review, and what is common to asking them.

mod choice;
mod claude;
mod gemini;

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Part, Review};
use crate::catalog::Setting;
use crate::run::progress::Update;
use crate::run::runner::{Job, RunError, Runner, Sandbox};
use crate::run::{Failure, answer};
use crate::sys::process::{Ending, Finished, Supervised};

/// Left alone, Claude Code retries even a refused login for three minutes.
pub const DEFAULT_VARIABLES: [(&str, &str); 1] = [("CLAUDE_CODE_MAX_RETRIES", "4")];

/// Gemini takes seconds merely to start.
const VERSION_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub enum Reviewer {
    Codex(Setting),
    Claude {
        program: PathBuf,
        setting: Setting,
    },
    Gemini {
        program: PathBuf,
        model: String,
    },
    /// Any program that reads a prompt and prints an answer.
    Command {
        name: String,
        program: PathBuf,
        arguments: Vec<String>,
    },
}

pub(super) type OnThread<'a> = &'a (dyn Fn(&str) + Sync);

/// One question to one reviewer.
pub(super) struct Assignment<'a> {
    pub review: &'a Review,
    pub runner: &'a Runner,
    pub label: &'a str,
    pub prompt: String,
    pub schema: Value,
    pub content_file: &'a Path,
    pub resume: Option<&'a str>,
    pub on_thread: OnThread<'a>,
}

impl Reviewer {
    pub fn name(&self) -> &str {
        match self {
            Self::Codex(_) => "codex",
            Self::Claude { .. } => "claude",
            Self::Gemini { .. } => "gemini",
            Self::Command { name, .. } => name,
        }
    }

    /// The setting, model or program that is asked for.
    pub fn runs_on(&self) -> String {
        match self {
            Self::Codex(setting) | Self::Claude { setting, .. } => setting.to_string(),
            Self::Gemini { model, .. } => model.clone(),
            Self::Command { program, .. } => program.display().to_string(),
        }
    }

    pub(super) fn check_budget(&self, runner: &Runner) -> Result<(), RunError> {
        match self {
            Self::Codex(setting) => runner.require_price(&setting.model)?,
            Self::Gemini { .. } | Self::Command { .. } if runner.remaining().is_some() => {
                runner.note(&format!(
                    "{} reports no cost, so the budget does not cover it",
                    self.name()
                ));
            }
            _ => {}
        }
        Ok(())
    }

    /// The text of the answer. What is learned on the way goes into `part`, after a failure too.
    pub(super) fn ask(
        &self,
        assignment: &Assignment<'_>,
        part: &mut Part,
    ) -> Result<String, Failure> {
        match self {
            Self::Codex(setting) => ask_codex(setting, assignment, part),
            Self::Claude { program, setting } => self.as_step(assignment, part, |part| {
                claude::ask(program, setting, assignment, part)
            }),
            Self::Gemini { program, model } => self.as_step(assignment, part, |part| {
                gemini::ask(program, model, assignment, part)
            }),
            Self::Command {
                program, arguments, ..
            } => self.as_step(assignment, part, |_| {
                ask_command(program, arguments, assignment)
            }),
        }
    }

    /// Does for another CLI what the runner does for Codex: progress, timing and the budget.
    fn as_step(
        &self,
        assignment: &Assignment<'_>,
        part: &mut Part,
        ask: impl FnOnce(&mut Part) -> Result<String, Failure>,
    ) -> Result<String, Failure> {
        let runner = assignment.runner;
        if let Some(failure) = runner.halted() {
            return Err(failure);
        }
        let step = runner.begin(assignment.label, &self.runs_on());
        let started = Instant::now();
        let answer = ask(part);
        part.duration = started.elapsed();
        if let Some(usage) = &part.usage {
            runner.charge(usage.cost);
            step.tell(Update::Spent(usage));
        }
        let failure = answer.as_ref().err().map(|failure| failure.kind);
        step.tell(Update::Ended {
            failure,
            after: part.duration,
        });
        answer
    }
}

impl fmt::Display for Reviewer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.name(), self.runs_on())
    }
}

impl Assignment<'_> {
    fn repository(&self) -> &Path {
        self.review.packet.git.dir()
    }

    /// The folder that holds the packet and nothing else.
    fn packet_folder(&self) -> &Path {
        self.content_file.parent().unwrap_or(self.content_file)
    }

    /// For a CLI that has no flag for a schema.
    fn prompt_with_schema(&self) -> String {
        format!(
            "{}\n\nThe schema:\n\n{}\n",
            self.prompt,
            answer::fenced(&self.schema.to_string())
        )
    }

    /// Runs `command` to its own end, whatever its exit status.
    fn supervise(&self, mut command: Command, input: String) -> Result<Finished, Failure> {
        command.envs(self.review.variables.iter().copied());
        let finished = Supervised::new(command)
            .stdin(input)
            .timeout(self.review.timeout)
            .cancel(self.runner.cancellation())
            .run()?;
        match finished.ending {
            Ending::Exited(_) => Ok(finished),
            Ending::TimedOut => Err(Failure::timed_out(self.review.timeout)),
            Ending::Cancelled | Ending::Stopped => Err(Failure::interrupted()),
        }
    }

    /// The first word that `program --version` prints.
    fn version_of(&self, program: &Path) -> Option<String> {
        let mut command = Command::new(program);
        command.arg("--version").current_dir(self.packet_folder());
        let asked = Supervised::new(command)
            .timeout(VERSION_TIMEOUT)
            .cancel(self.runner.cancellation());
        let finished = asked
            .run()
            .ok()
            .filter(|finished| finished.ending.success())?;
        finished.stdout.split_whitespace().next().map(str::to_owned)
    }
}

fn ask_codex(
    setting: &Setting,
    assignment: &Assignment<'_>,
    part: &mut Part,
) -> Result<String, Failure> {
    let review = assignment.review;
    // The prompt lists the earlier findings, so a thread whose log is gone can be done without.
    let is_logged = |thread: &&str| assignment.runner.spending(thread).total.requests > 0;
    let job = Job {
        schema: Some(assignment.schema.clone()),
        resume: assignment.resume.filter(is_logged).map(str::to_owned),
        allow_subagents: review.allow_subagents,
        timeout: review.timeout,
        // The work under review must not configure its reviewer. Children, though, need the
        // project's presets and hook to be routed.
        distrust_project: !review.allow_subagents,
        ..Job::new(
            assignment.label,
            setting.clone(),
            Sandbox::ReadOnly,
            assignment.repository(),
            &assignment.prompt,
        )
    };
    let run = assignment.runner.run_with(&job, assignment.on_thread)?;
    (part.model, part.effort) = run.ran.map(|ran| (ran.model, ran.effort)).unzip();
    part.version = assignment.runner.codex_version().map(str::to_owned);
    part.thread = run.thread;
    part.usage = Some(run.spending.total.clone());
    part.spending = run.spending;
    part.duration = run.duration;
    run.failure.map_or(Ok(run.answer), Err)
}

/// An unknown program may have no way to read a file, so it is sent the packet as well.
fn ask_command(
    program: &Path,
    arguments: &[String],
    assignment: &Assignment<'_>,
) -> Result<String, Failure> {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(assignment.repository());
    let content = answer::fenced(&assignment.review.packet.content);
    let input = format!(
        "{}\nThe file to review holds:\n\n{content}\n",
        assignment.prompt_with_schema()
    );
    let finished = assignment.supervise(command, input)?;
    if finished.ending.success() {
        Ok(finished.stdout)
    } else {
        Err(Failure::crashed(&finished))
    }
}
