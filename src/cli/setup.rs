//! `spawnwise setup`: `init`, `apply --trust-hook` and `probe` in one.

use std::io;

use super::init::StarterArgs;
use super::output::{self, Format, FormatArgs};
use super::{Answer, Context, Failure, Outcome, apply, probe};
use crate::agents::codex::config::Config;
use crate::agents::codex::program::Program;
use crate::report::Report;
use crate::report::changes::ChangeReport;
use crate::report::probe::SetupReport;
use crate::sys::edit::Changes;
use crate::workspace::{self, Plan};

const WILL_TRUST: &str = "Codex will be asked to trust this one hook, in your own config.toml.";

/// Write a policy, put it in force and prove that it holds
///
/// It shows every change and asks before it writes anything. A policy that is already there is
/// kept and applied. It exits with 1 if you decline, or if the policy is not in force at the end.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise setup                   For this project
  spawnwise setup --global --yes    For all your projects, without asking")]
pub struct Args {
    #[command(flatten)]
    starter: StarterArgs,
    /// Also write one preset for each route
    #[arg(long)]
    presets: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Show the changes and stop
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    let load = || Config::load(context.home(), &context.folder);
    let program = Program::find(context.codex.as_deref())?;
    let config = load()?;
    let plan = plan(&args, &config, &program)?;
    workspace::check_trust_fits(&config)?;

    let preview = ChangeReport::planned(&plan.changes, &context.folder)
        .with_notes(&plan.notices)
        .with_notes([WILL_TRUST]);
    if args.dry_run {
        args.output.emit(&preview)?;
        return Ok(Answer::Yes);
    }
    if !args.yes && !is_accepted(&preview, args.output.format())? {
        output::inform("Nothing was changed.");
        return Ok(Answer::No);
    }

    let changes = apply::carry_out(&plan, Some(&program), context)?;
    let probe = probe::probe(&program, load()?, None).inspect_err(|_| {
        output::warn(
            "the files are written, but could not be probed; `spawnwise remove` takes them out",
        );
    })?;
    let report = SetupReport {
        ok: probe.ok,
        changes,
        probe,
    };
    args.output.emit(&report)?;
    Ok(report.ok.into())
}

/// All that is to be written, a new policy included.
fn plan(args: &Args, config: &Config, program: &Program) -> Result<Plan, Failure> {
    let scope = args.starter.scope(config)?;
    let is_new = !scope.has_policy(config);
    let changes = if is_new {
        args.starter.draft(config)?.0.into()
    } else {
        output::inform(format!(
            "Keeping the policy in {}.",
            scope.policy_path(config).display()
        ));
        Changes::default()
    };
    let (plan, policy) = Plan::apply(config, scope, changes, args.presets)?;
    match policy.check_models(&program.models(config)?) {
        Err(error) if is_new => Err(Failure::new(
            error,
            format!(
                "update Codex, or run `spawnwise init{}` and choose models that it has",
                scope.flag()
            ),
        )),
        checked => Ok(checked.map(|()| plan)?),
    }
}

fn is_accepted(preview: &ChangeReport, format: Format) -> Result<bool, Failure> {
    let unanswered = |why: &str| {
        Failure::new(
            why.to_owned(),
            "add --yes to go ahead, or --dry-run to look first",
        )
    };
    if format != Format::Table {
        return Err(unanswered(
            "`setup` cannot ask while its output is for a program",
        ));
    }
    output::show(&preview.document())?;
    output::inform("\nGo ahead? [y/N]");
    match io::stdin().lines().next() {
        Some(Ok(answer)) => Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str())),
        _ => Err(unanswered("no answer came, so nothing was changed")),
    }
}
