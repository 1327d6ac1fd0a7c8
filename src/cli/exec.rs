//! `spawnwise exec`

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use super::output::{self, FormatArgs};
use super::run_args::{self, Choice, RunArgs};
use super::{Answer, CommandResult, Context, Failure};
use crate::exec::{Exec, JobResult};
use crate::policy::{Policy, Route};
use crate::report::exec::{ExecPreview, JobReport};
use crate::report::json;
use crate::run::gate::Gate;
use crate::run::ladder::{self, DEFAULT_ATTEMPTS, Rung};
use crate::run::project_folder::{self, ProjectFolder};
use crate::run::runner::{Job, Sandbox};
use crate::sys::edit;
use crate::workspace::Workspace;

/// Codex refuses a longer prompt.
const MOST_PROMPT_BYTES: usize = 1 << 20;

/// Run one job on a route, and report its total cost
///
/// With --gate, only the gate decides whether the job is done. After a failure, a new attempt gets
/// the gate's output. When a route has used its attempts, the job moves to its `escalate_to`. The
/// job stops early if two routes make no progress.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise exec search \"Where is the retry limit set?\"
  spawnwise exec tier-cheap --gate \"cargo test\" --protect tests - < task.md")]
pub struct Args {
    /// A route of the policy, or MODEL:EFFORT
    #[arg(value_name = "ROUTE|MODEL:EFFORT")]
    route: String,
    /// The job's prompt; without it, or with `-`, it is read from stdin
    prompt: Option<String>,
    /// A shell command that decides whether the job is done
    #[arg(long, value_name = "CMD")]
    gate: Option<String>,
    /// Fail an attempt that changes these files, and restore them; may be repeated
    #[arg(long, value_name = "GLOB")]
    protect: Vec<String>,
    /// The number of attempts on each route [default: the route's `attempts`, or 2]
    #[arg(long, value_name = "N", requires = "gate", value_parser = clap::value_parser!(u8).range(1..=100))]
    attempts: Option<u8>,
    /// Never move to a stronger route
    #[arg(long, requires = "gate")]
    no_escalate: bool,
    /// Use a read-only sandbox, even if the route may write
    #[arg(long)]
    read_only: bool,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    if !args.run.dry_run {
        run_args::check_not_sandboxed("exec", context.home())?;
    }
    let workspace = Workspace::load(context.home(), &context.folder)?;
    let policy = run_args::policy(&workspace, context);
    let choice = Choice::parse(&args.route, &policy)?;
    let schedule = args.schedule(&policy, &choice);
    let settings: BTreeSet<_> = schedule.iter().map(|rung| &rung.setting).collect();
    run_args::check_settings(settings, context, &workspace.config)?;
    let route = choice.route.map(|route| route.name.as_str());
    let exec = prepare(&args, context, choice, schedule)?;
    if args.run.dry_run {
        exec.check()?;
        args.output.emit(&ExecPreview::of(&exec))?;
        return Ok(Answer::Yes);
    }
    let runner = run_args::runner(context, args.run.budget_usd)?;
    let project = &workspace.config.project.root;
    let path = ProjectFolder::at(project).new_file(project_folder::JOBS, "json")?;
    let task = project_folder::job_task(&path, project, route);
    let result = exec.run(&runner, &task, |so_far| save(so_far, &path))?;
    args.output.emit(&JobReport {
        result: &result,
        path: run_args::shown_path(&path, context, &args.output),
    })?;
    run_args::conclude(result.ok, result.failure.as_ref())
}

impl Args {
    fn schedule(&self, policy: &Policy, choice: &Choice<'_>) -> Vec<Rung> {
        let attempts_on = |first: &Route, rung: &Route| {
            self.attempts
                .or(first.attempts_on(rung))
                .unwrap_or(DEFAULT_ATTEMPTS)
        };
        let attempts = match choice.route {
            // Without a gate, nothing can trigger a second attempt.
            _ if self.gate.is_none() => 1,
            Some(first) if self.no_escalate => attempts_on(first, first).max(1),
            Some(first) => {
                let routes = ladder::schedule(policy, first, |rung| attempts_on(first, rung));
                return routes.into_iter().map(Rung::from).collect();
            }
            None => self.attempts.unwrap_or(DEFAULT_ATTEMPTS),
        };
        let rung = Rung {
            route: choice.route.map(|route| route.name.clone()),
            setting: choice.setting.clone(),
        };
        vec![rung; attempts.into()]
    }
}

fn prepare(
    args: &Args,
    context: &Context,
    choice: Choice<'_>,
    schedule: Vec<Rung>,
) -> Result<Exec, Failure> {
    let Choice { route, setting } = choice;
    let gate = args
        .gate
        .as_ref()
        .map(|command| Gate::new(command).timeout(args.run.timeout));
    gate.as_ref().map(Gate::check).transpose()?;

    let read_only = args.read_only || route.is_some_and(|route| route.read_only);
    let sandbox = if read_only {
        Sandbox::ReadOnly
    } else {
        Sandbox::WorkspaceWrite
    };
    let mut prompt = prompt(args.prompt.as_deref())?;
    if route.is_some_and(|route| route.cite_sources) {
        prompt.push_str(
            "\n\nName the source of each claim: a file and line, or an address and its date.",
        );
    }
    let job = Job {
        allow_subagents: args.run.allow_subagents,
        allow_web: true,
        timeout: args.run.timeout,
        ..Job::new("exec", setting, sandbox, &context.folder, prompt)
    };
    Ok(Exec {
        job,
        schedule,
        gate,
        protect: args.protect.clone(),
    })
}

fn prompt(given: Option<&str>) -> Result<String, Failure> {
    let prompt = match given {
        None if io::stdin().is_terminal() => String::new(),
        None | Some("-") => read_stdin()?,
        Some(prompt) => prompt.to_owned(),
    };
    if prompt.trim().is_empty() {
        return Err(Failure::new(
            "the prompt is empty",
            "give it after the route, or on stdin",
        ));
    }
    Ok(prompt)
}

fn read_stdin() -> Result<String, Failure> {
    let mut bytes = Vec::new();
    let read = io::stdin()
        .take(MOST_PROMPT_BYTES as u64 + 1)
        .read_to_end(&mut bytes);
    read.map_err(|error| {
        Failure::new(
            format!("cannot read stdin: {error}"),
            "give the prompt after the route",
        )
    })?;
    if bytes.len() > MOST_PROMPT_BYTES {
        return Err(Failure::new(
            "the prompt is larger than 1 MiB",
            "put the text in a file, and name the file in the prompt",
        ));
    }
    let text = String::from_utf8(bytes).map_err(|_| {
        Failure::new(
            "the prompt is not UTF-8 text",
            "save it again with the encoding UTF-8",
        )
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// A result that cannot be saved is still printed, so this only warns.
fn save(result: &JobResult, path: &Path) {
    let mut bytes = Vec::new();
    let saved =
        json::write(&mut bytes, &JobReport { result, path }).map_err(|error| error.to_string());
    if let Err(error) =
        saved.and_then(|()| edit::write(path, bytes).map_err(|error| error.to_string()))
    {
        output::warn(error);
    }
}
