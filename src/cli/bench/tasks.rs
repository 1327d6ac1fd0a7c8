//! `bench init` and `bench validate`.

use std::path::PathBuf;

use super::{DEFAULT_FILE, as_argument, policy};
use crate::bench::{Experiment, PreparedTasks, author};
use crate::cli::output::{self, FormatArgs};
use crate::cli::{Answer, CommandResult, Context};
use crate::report::bench::Examples;
use crate::report::changes::ChangeReport;
use crate::sys::process::Cancel;

const EXAMPLES_FILE: &str = "bench-examples/bench.toml";

/// Create an experiment file with comments, or three example tasks
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise bench init
  spawnwise bench init --examples")]
pub struct InitArgs {
    /// The file to write [default: bench.toml, or bench-examples/bench.toml]
    file: Option<PathBuf>,
    /// Write the example experiment, with its tasks beside it
    #[arg(long)]
    examples: bool,
    /// Show the files, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn init(args: InitArgs, context: &Context) -> CommandResult {
    let file = args.file.unwrap_or_else(|| {
        if args.examples {
            EXAMPLES_FILE
        } else {
            DEFAULT_FILE
        }
        .into()
    });
    let (path, named) = (context.folder.join(&file), as_argument(&file));
    let (changes, next) = if args.examples {
        (
            author::examples(&path)?,
            format!(
                "Validate the tasks, which spends no tokens: `spawnwise bench validate{named}`"
            ),
        )
    } else {
        (
            author::blank(&path, &policy(context)?)?,
            format!(
                "Create tasks from recent commits: `spawnwise bench add{named} --scan 50 --test CMD`"
            ),
        )
    };
    if args.dry_run {
        args.output
            .emit(&ChangeReport::planned(&changes, &context.folder))?;
        return Ok(Answer::Yes);
    }
    changes.commit()?;
    let changes = ChangeReport::written(&changes, &context.folder).with_notes([&next]);
    if args.examples {
        args.output.emit(&Examples {
            changes,
            file,
            next_step: next,
        })?;
    } else {
        args.output.emit(&changes)?;
    }
    Ok(Answer::Yes)
}

/// Check that each task fails at its start and passes with its solution; spends no tokens
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise bench validate bench-examples/bench.toml")]
pub struct ValidateArgs {
    /// The experiment file
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn validate(args: ValidateArgs) -> CommandResult {
    let experiment = Experiment::read(&args.file)?;
    let cancel = Cancel::on_interrupt();
    let mut prepared_tasks = PreparedTasks::prepare(&experiment, None)?;
    let validation = prepared_tasks.validate(
        |_| true,
        1,
        &cancel,
        |task| output::inform(format!("Validating {task}")),
    )?;
    args.output.emit(&validation)?;
    Ok(validation.ok.into())
}
