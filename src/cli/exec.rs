//! `spawnwise exec`

use std::io::{self, IsTerminal, Read};
use std::path::Path;

use super::output::{self, FormatArgs};
use super::run_args::{self, Choice, RunArgs};
use super::{Answer, Context, Failure, Outcome};
use crate::agents::codex::config::Config;
use crate::exec::{self, Exec, Rung};
use crate::policy::Policy;
use crate::report::exec::{Done, Preview};
use crate::report::json;
use crate::run::gate::Gate;
use crate::run::runner::{Job, Sandbox};
use crate::run::store::Store;
use crate::sys::edit;

/// Codex refuses a longer prompt.
const MOST_PROMPT_BYTES: usize = 1 << 20;

/// Run one job on a route, and report its whole cost
///
/// With --gate, a failed attempt is repeated in a fresh context with the gate's output, and then on
/// the route's `escalate_to`. Only the gate can declare success.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise exec search \"Where is the retry limit set?\"
  spawnwise exec tier-cheap --gate \"cargo test\" - < task.md")]
pub struct Args {
    /// A route of the policy, or MODEL:EFFORT
    #[arg(value_name = "ROUTE|MODEL:EFFORT")]
    route: String,
    /// What to do; `-` or nothing reads it from stdin
    prompt: Option<String>,
    /// A shell command that decides whether the job is done
    #[arg(long, value_name = "CMD")]
    gate: Option<String>,
    /// How often to try each route before the next
    #[arg(long, value_name = "N", default_value_t = 2, requires = "gate", value_parser = clap::value_parser!(u8).range(1..=100))]
    attempts: u8,
    /// Stay on the first route
    #[arg(long, requires = "gate")]
    no_escalate: bool,
    /// Use a read-only sandbox, whatever the route says
    #[arg(long)]
    read_only: bool,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    let config = Config::load(context.home(), &context.folder)?;
    let exec = prepare(&args, context, &config)?;
    if args.run.dry_run {
        args.output.emit(&Preview::of(&exec))?;
        return Ok(Answer::Yes);
    }
    let runner = run_args::runner(context, args.run.budget_usd)?;
    let path = Store::at(&config.project.root).new_file("runs", "json")?;
    let outcome = exec.run(&runner, |so_far| save(so_far, &path))?;
    let shown = run_args::shown_path(&path, context, &args.output);
    args.output.emit(&Done {
        outcome: &outcome,
        path: shown,
    })?;
    run_args::conclude(outcome.ok, outcome.failure.as_ref())
}

fn prepare(args: &Args, context: &Context, config: &Config) -> Result<Exec, Failure> {
    let policy = Policy::load_or_default(config)?;
    let Choice { route, setting } = Choice::parse(&args.route, &policy)?;
    let mut ladder = match route {
        Some(route) => Rung::ladder(&policy, route),
        None => vec![Rung {
            route: None,
            setting: setting.clone(),
        }],
    };
    if args.no_escalate || args.gate.is_none() {
        ladder.truncate(1);
    }
    run_args::check_settings(ladder.iter().map(|rung| &rung.setting), context, config)?;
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
        ladder,
        gate,
        attempts_per_rung: args.attempts.into(),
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
            "put the material in a file, and name that in the prompt",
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
fn save(outcome: &exec::Outcome, path: &Path) {
    let mut bytes = Vec::new();
    let saved = json::write(&mut bytes, &Done { outcome, path }).map_err(|error| error.to_string());
    if let Err(error) =
        saved.and_then(|()| edit::write(path, bytes).map_err(|error| error.to_string()))
    {
        output::warn(error);
    }
}
