//! `bench run`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::TypedValueParser;

use super::DEFAULT_FILE;
use crate::agents::codex::Home;
use crate::agents::codex::config::Config;
use crate::bench::experiment::Count;
use crate::bench::run::Pending;
use crate::bench::schedule::Shard;
use crate::bench::store::Store;
use crate::bench::summary::instructions_warning;
use crate::bench::trial::{Conditions, Instructions};
use crate::bench::{Experiment, Stages};
use crate::catalog::Usd;
use crate::cli::output::{self, FormatArgs};
use crate::cli::{Answer, Context, Outcome, run_args};
use crate::run::FailureKind;
use crate::sys::process::Cancel;

/// Run an experiment's trials, or those that an earlier run left undone
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Exits with 1 if trials were left out or interrupted, and with 2 if an outage stopped the run.

Examples:
  spawnwise bench run bench.toml --out results --dry-run
  spawnwise bench run bench.toml --out results --budget-usd 20
  spawnwise bench run bench.toml --out results-2 --shard 2/4")]
pub struct Args {
    /// The experiment
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    /// The folder for the results
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many trials run at once; more than one disturbs the times
    #[arg(long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Stop before the folder's trials have cost more than this, at list prices
    #[arg(long, value_name = "USD", value_parser = run_args::parse_budget)]
    budget_usd: Option<Usd>,
    /// Run only the Ith of N shares of the experiment
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Raise the repeats to this, and keep the trials that are done
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).try_map(Count::try_from))]
    repeats: Option<Count>,
    /// Show the trials and an estimate of their cost, and spend nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    let experiment = Experiment::read(&args.file)?;
    let home = experiment
        .codex
        .home
        .as_ref()
        .map_or_else(|| context.home().clone(), Home::new);
    let store = Store::at(&args.out);
    // From here on Ctrl-C must leave us the time to remove the snapshots.
    Cancel::on_interrupt();
    let stages = Stages::prepare(&experiment, Some(&args.out))?;
    // A slip must show now: its correction makes a new experiment, which is paid for anew.
    stages.check_commands()?;
    if !experiment.codex.names_own_models()
        && let Ok(config) = Config::load(&home, &context.folder)
    {
        run_args::check_settings(stages.design().all_settings(), context, &config)?;
    }
    let global_instructions = Instructions::in_home(&home)?;
    if let Some(instructions) = &global_instructions {
        output::warn(instructions_warning(instructions));
    }

    let _lock = (!args.dry_run).then(|| store.claim()).transpose()?;
    let pending = Pending::open(
        &stages,
        &store,
        &context.prices()?,
        args.shard.unwrap_or(Shard::WHOLE),
        args.repeats,
    )?;
    if args.dry_run {
        args.output.emit(&pending.preview())?;
        return Ok(Answer::Yes);
    }
    let runner = run_args::runner_in(
        context,
        home,
        pending.manifest.price_list(),
        args.budget_usd,
    )?;
    let conditions = Conditions {
        codex_version: runner.codex_version().map(str::to_owned),
        global_instructions,
    };
    let report = pending.run(&store, &runner, &conditions, args.jobs)?;
    args.output.emit(&report)?;
    match &report.stopped {
        Some(cause) if cause.kind == FailureKind::Budget => Ok(Answer::Yes),
        cause => run_args::conclude(report.ok, cause.as_ref()),
    }
}
