//! The flags, and the runner, that are shared by the commands that run agents.

mod choice;
mod live;
pub mod sandbox;

use std::path::Path;
use std::time::Duration;

use jiff::SignedDuration;

pub use choice::{Choice, check_settings};

use super::output::{self, Format, FormatArgs};

use super::{CommandResult, Context, Failure};
use crate::agents::codex::Home;
use crate::agents::codex::program::Program;
use crate::catalog::models::Models;
use crate::catalog::{PriceList, Usd};
use crate::policy::Policy;
use crate::run::{self, runner::Runner};
use crate::sys::process::Cancel;
use crate::workspace::Workspace;

#[derive(Debug, clap::Args)]
pub struct RunArgs {
    /// Stop an agent or a gate that runs longer than this, such as 90s, 20m or 1h30m
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = parse_duration)]
    pub timeout: Duration,
    /// Stop once this many dollars are spent, at list prices, subagents included
    #[arg(long, value_name = "USD", value_parser = parse_budget)]
    pub budget_usd: Option<Usd>,
    /// Let Codex spawn subagents
    #[arg(long)]
    pub allow_subagents: bool,
    /// Show what would run, and spend nothing
    #[arg(long)]
    pub dry_run: bool,
}

/// The policy, or the default routes fitted to the models that the user's Codex has.
pub fn policy(workspace: &Workspace, context: &Context) -> Policy {
    warn_of_untrusted_routes(workspace);
    // If Codex is broken, the run itself will report that.
    let models = workspace.models(context.codex.as_deref());
    workspace.policy_or_default(&models.unwrap_or_else(|_| Models::built_in()))
}

/// For a command that uses the project's routes whether or not Codex trusts the project.
pub fn warn_of_untrusted_routes(workspace: &Workspace) {
    if let Some(ignored) = workspace.ignored_routes() {
        output::warn(format_args!("{ignored} This command still uses them."));
    }
}

/// Fails at once inside an agent's sandbox. Otherwise Codex would wait for the network until the
/// timeout.
pub fn check_not_sandboxed(command: &str, home: &Home) -> Result<(), Failure> {
    sandbox::check(&sandbox::Needs {
        command,
        network: true,
        folders: vec![home.path()],
    })
}

/// A runner that stops on Ctrl-C and shows its progress on stderr.
pub fn runner(context: &Context, budget: Option<Usd>) -> Result<Runner, Failure> {
    runner_in(context, context.home().clone(), context.prices()?, budget)
}

/// Like [`runner`], with another Codex home or other prices.
pub fn runner_in(
    context: &Context,
    home: Home,
    prices: PriceList,
    budget: Option<Usd>,
) -> Result<Runner, Failure> {
    let program = Program::find(context.codex.as_deref())?;
    Ok(with_progress(
        Runner::new(program, home, prices),
        context,
        budget,
    ))
}

/// For work that only other CLIs do, so that Codex need not be installed.
pub fn runner_without_codex(context: &Context, budget: Option<Usd>) -> Result<Runner, Failure> {
    Ok(with_progress(
        Runner::new(None, context.home().clone(), context.prices()?),
        context,
        budget,
    ))
}

fn with_progress(runner: Runner, context: &Context, budget: Option<Usd>) -> Runner {
    let display = live::Display::new();
    runner
        .budget(budget)
        .data_folder(context.data_folder())
        .cancel(Cancel::on_interrupt())
        .progress(move |progress| display.show(progress))
}

/// Chooses the exit status after the report is printed: 2 for an outage, and 1 for any other
/// failure.
pub fn conclude(ok: bool, failure: Option<&run::Failure>) -> CommandResult {
    match failure {
        Some(failure) if failure.kind.is_outage() => return Err(failure.clone().into()),
        Some(failure) => output::fail(&failure.clone().into()),
        None => {}
    }
    Ok(ok.into())
}

/// A saved file's path: short for a person, and absolute for a script.
pub fn shown_path<'a>(path: &'a Path, context: &Context, output: &FormatArgs) -> &'a Path {
    match output.format() {
        Format::Json => path,
        _ => path.strip_prefix(&context.folder).unwrap_or(path),
    }
}

/// `90s`, `20m`, `1h30m`, or a bare number of seconds.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().map(SignedDuration::from_secs);
    seconds
        .or_else(|_| text.parse::<SignedDuration>())
        .ok()
        .and_then(|duration| Duration::try_from(duration).ok())
        .filter(|duration| !duration.is_zero())
        .ok_or("give a length of time above zero, such as 90s, 20m or 1h30m")
}

pub fn parse_budget(text: &str) -> Result<Usd, &'static str> {
    let budget = text.parse().ok().filter(|budget| *budget > Usd::ZERO);
    budget.ok_or("give a number of dollars above zero, such as 2.50")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_write_them() {
        for (text, seconds) in [
            ("90", 90),
            ("90s", 90),
            ("20m", 1200),
            ("1h30m", 5400),
            ("1.5h", 5400),
        ] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)));
        }
        for text in ["", "0", "0s", "-5", "5m ago", "soon"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
