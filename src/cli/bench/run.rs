//! `bench run`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::TypedValueParser;

use super::DEFAULT_FILE;
use crate::agents::codex::Home;
use crate::agents::codex::config::Config;
use crate::agents::codex::keys::{self, KEYS};
use crate::bench::experiment::Count;
use crate::bench::results_folder::ResultsFolder;
use crate::bench::run::Pending;
use crate::bench::schedule::Shard;
use crate::bench::trial::{Conditions, Instructions};
use crate::bench::validate::Validation;
use crate::bench::warnings::instructions_warning;
use crate::bench::{Experiment, PreparedTasks};
use crate::catalog::Usd;
use crate::cli::output::{self, FormatArgs};
use crate::cli::{Answer, CommandResult, Context, Failure, run_args};
use crate::run::FailureKind;
use crate::sys::process::Cancel;

/// Validate an experiment's tasks, then run the trials that are not finished yet
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Exits with 1 if trials were left out or interrupted, and with 2 if a task is invalid or an outage stopped the run.

Examples:
  spawnwise bench run bench.toml --out results --dry-run
  spawnwise bench run bench.toml --out results --budget-usd 20
  spawnwise bench run bench.toml --out results-2 --shard 2/4")]
pub struct Args {
    /// The experiment file
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    /// The folder for the results
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many trials run at once; with more than one, the measured times are unreliable
    #[arg(long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// The most that all trials in the results folder may cost, at list prices
    #[arg(long, value_name = "USD", value_parser = run_args::parse_budget)]
    budget_usd: Option<Usd>,
    /// Split the experiment into N parts, and run only part I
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

pub fn run(args: Args, context: &Context) -> CommandResult {
    let experiment = Experiment::read(&args.file)?;
    let home = experiment
        .codex
        .home
        .as_ref()
        .map_or_else(|| context.home().clone(), Home::new);
    if !args.dry_run {
        run_args::check_not_sandboxed("bench run", &home)?;
    }
    let store = ResultsFolder::at(&args.out);
    // From here on Ctrl-C must leave us the time to remove the snapshots.
    let cancel = Cancel::on_interrupt();
    let mut prepared_tasks = PreparedTasks::prepare(&experiment, Some(&args.out))?;
    prepared_tasks.check_commands()?;
    if !experiment.names_own_models()
        && let Ok(config) = Config::load(&home, &context.folder)
    {
        run_args::check_settings(prepared_tasks.design().all_settings(), context, &config)?;
    }
    warn_of_unknown_keys(&experiment);
    let global_instructions = Instructions::in_home(&home)?;
    if let Some(instructions) = &global_instructions {
        output::warn(instructions_warning(instructions));
    }

    let _lock = (!args.dry_run).then(|| store.claim()).transpose()?;
    let pending = Pending::open(
        prepared_tasks.design(),
        &store,
        &context.prices()?,
        args.shard.unwrap_or(Shard::WHOLE),
        args.repeats,
    )?;
    for task in &pending.uncertain_tasks {
        output::warn(format_args!(
            "the task `{task}` has changed, and results from an older spawnwise cannot show how; if you changed `setup`, `ignore` or `timeout`, give the task a new name"
        ));
    }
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
    let open = pending.open_tasks();
    let validation = prepared_tasks.validate(
        |task| open.contains(task),
        args.jobs.get(),
        &cancel,
        |task| output::inform(format!("Validating {task}")),
    );
    match validation {
        // The run then ends at once, and reports where it stands.
        Err(_) if cancel.is_cancelled() => {}
        validation => require_valid(&validation?)?,
    }
    let conditions = Conditions {
        codex_version: runner.codex_version().map(str::to_owned),
        global_instructions,
        jobs: Some(args.jobs.get()),
    };
    let report = pending.run(&prepared_tasks, &store, &runner, &conditions, args.jobs)?;
    args.output.emit(&report)?;
    match &report.stopped {
        Some(cause) if cause.kind == FailureKind::Budget => Ok(Answer::Yes),
        cause => run_args::conclude(report.ok, cause.as_ref()),
    }
}

/// Codex ignores a key that it does not know, and the arm would then measure nothing.
fn warn_of_unknown_keys(experiment: &Experiment) {
    for arm in &experiment.arms {
        for key in arm.keys().filter_map(|key| key.split('.').next()) {
            if KEYS.top_level().all(|known| known != key) {
                let guess = keys::closest_key(key, KEYS.top_level());
                output::warn(format_args!(
                    "the arm `{}` sets `{key}`, which Codex {} ignores{}",
                    arm.name.as_str(),
                    KEYS.release,
                    guess.map_or(String::new(), |guess| format!("; did you mean `{guess}`?"))
                ));
            }
        }
    }
}

fn require_valid(validation: &Validation) -> Result<(), Failure> {
    let mut problems = Vec::new();
    for task in &validation.tasks {
        for note in &task.notes {
            output::warn(format_args!("{}: {note}", task.name));
        }
        problems.extend(
            task.problems
                .first()
                .map(|problem| format!("the task `{}` is not valid. {problem}", task.name)),
        );
    }
    if validation.ok {
        return Ok(());
    }
    Err(Failure::new(
        problems.join("\n"),
        "nothing was spent; correct or remove the task (`spawnwise bench validate` shows all its problems)",
    ))
}
