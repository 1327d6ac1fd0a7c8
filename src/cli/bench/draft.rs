//! `bench draft`

use std::path::PathBuf;

use super::{DEFAULT_FILE, policy};
use crate::agents::codex::config::Config;
use crate::bench::author::Drafts;
use crate::bench::results_folder::ResultsFolder;
use crate::bench::{Experiment, PreparedTasks};
use crate::catalog::Usd;
use crate::cli::output::FormatArgs;
use crate::cli::run_args::{self, Choice};
use crate::cli::{CommandResult, Context};
use crate::report::bench::Drafted;
use crate::sys::process::Cancel;

/// Have a model rewrite the prompts that say too little; it sees the hidden tests, but not the solution
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Exits with 1 if a prompt was not rewritten. Draft before `bench run`: a prompt that has trials cannot change.

Examples:
  spawnwise bench draft --route tier-standard --dry-run
  spawnwise bench draft --route tier-standard --task event-ids")]
pub struct Args {
    /// The experiment file
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    /// The route, or MODEL:EFFORT, that writes the prompts
    #[arg(long, value_name = "NAME")]
    route: String,
    /// Rewrite this task's prompt, even if it says enough; may be repeated
    #[arg(long, value_name = "NAME")]
    task: Vec<String>,
    /// Stop once this many dollars are spent, at list prices
    #[arg(long, value_name = "USD", value_parser = run_args::parse_budget)]
    budget_usd: Option<Usd>,
    /// Show which prompts would be drafted, and spend nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let experiment = Experiment::read(&args.file)?;
    let setting = Choice::parse(&args.route, &policy(context)?)?.setting;
    // From here on Ctrl-C must leave us the time to remove the snapshots.
    Cancel::on_interrupt();
    let prepared_tasks = PreparedTasks::prepare(&experiment, None)?;
    let places = [&context.folder, experiment.folder()];
    let results: Vec<_> = places
        .into_iter()
        .flat_map(ResultsFolder::find_in)
        .collect();
    let mut drafts = Drafts::plan(&prepared_tasks, &args.task, &results)?;
    if !args.dry_run && drafts.tasks.iter().any(|draft| draft.problem.is_none()) {
        run_args::check_not_sandboxed("bench draft", context.home())?;
        run_args::check_settings(
            [&setting],
            context,
            &Config::load(context.home(), &context.folder)?,
        )?;
        drafts.write(
            &prepared_tasks,
            &run_args::runner(context, args.budget_usd)?,
            &setting,
        )?;
    }
    let report = Drafted {
        ok: drafts.tasks.iter().all(|draft| draft.problem.is_none()),
        dry_run: args.dry_run,
        setting,
        drafts,
    };
    args.output.emit(&report)?;
    run_args::conclude(report.ok, report.drafts.stopped.as_ref())
}
