//! `bench init`, `bench add` and `bench validate`: making tasks, for no tokens.

use std::path::{Path, PathBuf};

use super::{DEFAULT_FILE, policy};
use crate::bench::author::{self, NewTask, Request};
use crate::bench::experiment::{Globs, TaskName};
use crate::bench::{Experiment, Stages, validate};
use crate::cli::output::{self, FormatArgs};
use crate::cli::{Answer, Context, Failure, Outcome};
use crate::report::bench::Added;
use crate::report::changes::ChangeReport;
use crate::report::words::shell_word;
use crate::sys::git::Git;
use crate::sys::process::Cancel;

const EXAMPLES_FILE: &str = "bench-examples/bench.toml";

/// Write a commented experiment, or three example tasks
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

pub fn init(args: InitArgs, context: &Context) -> Outcome {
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
            format!("Try the tasks for no tokens: `spawnwise bench validate{named}`"),
        )
    } else {
        (
            author::blank(&path, &policy(context)?)?,
            format!(
                "Make a task of a commit: `spawnwise bench add{named} --from-commit SHA --test CMD`"
            ),
        )
    };
    let report = if args.dry_run {
        ChangeReport::planned(&changes, &context.folder)
    } else {
        changes.commit()?;
        ChangeReport::written(&changes, &context.folder).with_notes([next])
    };
    args.output.emit(&report)?;
    Ok(Answer::Yes)
}

/// Make a task of a commit: its parent is the start, and its tests are hidden
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise bench add --from-commit 4f2a9c1 --test 'npm test' --setup 'npm ci'")]
pub struct AddArgs {
    /// The experiment, which is begun if it is not there
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    /// A commit of the repository that you are in
    #[arg(long, value_name = "SHA")]
    from_commit: String,
    /// A command that fails before the commit and passes after it; may be repeated
    #[arg(long, value_name = "CMD", required = true)]
    test: Vec<String>,
    /// A command that must go on passing; may be repeated
    #[arg(long, value_name = "CMD")]
    regression: Vec<String>,
    /// A command that a fresh checkout needs first
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// The commit's tests, if their names do not give them away; may be repeated
    #[arg(long, value_name = "GLOB")]
    hide: Vec<String>,
    /// The task's name [default: from the commit's subject]
    #[arg(long, value_parser = |name: &str| TaskName::try_from(name.to_owned()))]
    name: Option<TaskName>,
    /// Show the task, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn add(args: AddArgs, context: &Context) -> Outcome {
    let hide = (!args.hide.is_empty())
        .then(|| Globs::try_from(args.hide))
        .transpose();
    let request = Request {
        rev: args.from_commit,
        name: args.name,
        tests: args.test,
        regressions: args.regression,
        setup: args.setup,
        hide: hide
            .map_err(|error| Failure::new(error, "give --hide a glob such as 'checks/**'"))?,
    };
    let git = Git::discover(&context.folder)?;
    let task = NewTask::draft(
        &git,
        &context.folder.join(&args.file),
        &request,
        &policy(context)?,
    )?;
    let experiment = if args.dry_run {
        ChangeReport::planned(&task.changes, &context.folder)
    } else {
        task.write()?;
        ChangeReport::written(&task.changes, &context.folder).with_notes([
            "Read the prompt, which is only the commit's message.".to_owned(),
            format!(
                "Then try the task for no tokens: `spawnwise bench validate{}`",
                as_argument(&args.file)
            ),
        ])
    };
    args.output.emit(&Added { task, experiment })?;
    Ok(Answer::Yes)
}

/// Prove that each task fails at its start and passes with its solution, for no tokens
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise bench validate bench-examples/bench.toml")]
pub struct ValidateArgs {
    /// The experiment
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn validate(args: ValidateArgs) -> Outcome {
    let experiment = Experiment::read(&args.file)?;
    let cancel = Cancel::on_interrupt();
    let stages = Stages::prepare(&experiment, None)?;
    let validation = validate::validate(&stages, &cancel, |task| {
        output::inform(format!("Trying {task}"))
    })?;
    args.output.emit(&validation)?;
    Ok(validation.ok.into())
}

/// The experiment's file as a suggested command needs it: after a space, or not at all.
fn as_argument(file: &Path) -> String {
    if file == DEFAULT_FILE {
        String::new()
    } else {
        format!(" {}", shell_word(file))
    }
}
