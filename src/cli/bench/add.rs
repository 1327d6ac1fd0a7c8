//! `bench add`

use std::path::PathBuf;

use super::{DEFAULT_FILE, as_argument, policy};
use crate::bench::author::{RejectionReason, Scan, TaskMaker, TaskOptions, TaskProposal};
use crate::bench::experiment::{Globs, Name, is_inside_copy};
use crate::cli::output::{self, FormatArgs};
use crate::cli::{Answer, CommandResult, Context, Failure};
use crate::report::bench::{Added, Scanned};
use crate::report::changes::ChangeReport;
use crate::sys::git::Git;
use crate::sys::process::Cancel;

/// Create tasks from commits: the agent starts at the parent, and the commit's tests check its work
#[derive(Debug, clap::Args)]
#[command(after_help = "\
With pytest, `node --test`, vitest and `cargo test`, each test is checked separately. For another
runner, put {report} in the command where it takes a JUnit XML file, or use --junit.
With --scan, exits with 1 if no commit can be used as a task.

Examples:
  spawnwise bench add --scan 50 --test 'node --test' --setup 'npm ci'
  spawnwise bench add --scan 50 --test 'mvn -q test' --junit target/surefire-reports
  spawnwise bench add --from-commit 4f2a9c1 --test 'npm test' --setup 'npm ci'")]
#[command(group = clap::ArgGroup::new("commits").required(true))]
pub struct Args {
    /// The experiment file; created if it does not exist
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    /// Create one task from this commit of the current repository
    #[arg(long, value_name = "SHA", group = "commits")]
    from_commit: Option<String>,
    /// Try the last N commits, and keep those that change both source and tests and pass validation
    #[arg(long, value_name = "N", group = "commits", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    scan: Option<u32>,
    /// A command that fails before the commit and passes after it; may be repeated
    #[arg(long, value_name = "CMD", required = true)]
    test: Vec<String>,
    /// The JUnit XML file or folder that --test writes, relative to the repository's root
    #[arg(long, value_name = "PATH", value_parser = parse_report)]
    junit: Option<PathBuf>,
    /// A command that must keep passing; may be repeated
    #[arg(long, value_name = "CMD")]
    regression: Vec<String>,
    /// A command that prepares a fresh checkout, such as `npm ci`
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// The commit's test files, if spawnwise cannot recognise them by name; may be repeated
    #[arg(long, value_name = "GLOB")]
    hide: Vec<String>,
    /// The task's name [default: from the commit's subject]
    #[arg(long, conflicts_with = "scan", value_parser = |name: &str| Name::try_from(name.to_owned()))]
    name: Option<Name>,
    /// Show the tasks, and write nothing; with --scan, the tests still run
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    if args.junit.is_some() && args.test.len() > 1 {
        return Err(Failure::new(
            "--junit needs exactly one --test",
            "give the other commands to --regression",
        ));
    }
    if args.test.iter().any(|command| command.trim().is_empty()) {
        return Err(Failure::new(
            "--test is empty",
            "give it the command that runs your tests, such as 'cargo test'",
        ));
    }
    let hide = (!args.hide.is_empty())
        .then(|| Globs::try_from(args.hide.clone()))
        .transpose();
    let request = TaskOptions {
        tests: args.test.clone(),
        junit: args.junit.clone(),
        regressions: args.regression.clone(),
        setup: args.setup.clone(),
        hide: hide
            .map_err(|error| Failure::new(error, "give --hide a glob such as 'checks/**'"))?,
    };
    let maker = TaskMaker {
        git: &Git::discover(&context.folder)?,
        file: &context.folder.join(&args.file),
        request: &request,
        policy: &policy(context)?,
        cancel: &Cancel::on_interrupt(),
    };
    match &args.from_commit {
        Some(rev) => add_one(
            &args,
            maker.propose(rev, args.name.as_ref(), args.dry_run)?,
            &maker,
            context,
        ),
        None => scan(&args, &maker),
    }
}

fn add_one(
    args: &Args,
    proposal: TaskProposal,
    maker: &TaskMaker,
    context: &Context,
) -> CommandResult {
    let task = &proposal.task;
    let experiment = if args.dry_run {
        ChangeReport::planned(&task.changes, &context.folder)
    } else {
        task.write()?;
        let validate = format!(
            "Then validate the task, which spends no tokens: `spawnwise bench validate{}`",
            as_argument(&args.file)
        );
        ChangeReport::written(&task.changes, &context.folder).with_notes([
            prompt_advice(args, maker, proposal.prompt.is_thin),
            validate,
        ])
    };
    args.output.emit(&Added {
        task: proposal,
        experiment,
    })?;
    Ok(Answer::Yes)
}

fn scan(args: &Args, maker: &TaskMaker) -> CommandResult {
    let scan = maker.scan(
        args.scan.unwrap_or_default(),
        |commit, subject| output::inform(format!("Trying {} {subject}", &commit[..7])),
        |task| if args.dry_run { Ok(()) } else { task.write() },
    )?;
    let has_task = !scan.added.is_empty()
        || scan
            .dropped
            .iter()
            .any(|commit| commit.reason == RejectionReason::AlreadyAdded);
    let ok = has_task && !scan.interrupted;
    let notes = next_steps(args, maker, &scan);
    args.output.emit(&Scanned {
        written: !args.dry_run,
        scan,
        notes,
    })?;
    Ok(ok.into())
}

fn next_steps(args: &Args, maker: &TaskMaker, scan: &Scan) -> Vec<String> {
    let mut notes = Vec::new();
    if scan.interrupted {
        notes.push("The scan was interrupted. Run the same command to continue; it skips the tasks that it has added.".to_owned());
    }
    if scan.added.is_empty() {
        notes.push("Look further back with a higher `--scan`. A fresh checkout may need `--setup CMD`, and tests with unusual names need `--hide GLOB`.".to_owned());
        return notes;
    }
    if !scan.single_tests {
        notes.push("Each command is one contract. To make each test its own contract, use one command that writes JUnit XML to `{report}`.".to_owned());
    }
    if !args.dry_run {
        notes.push(prompt_advice(
            args,
            maker,
            scan.added.iter().any(|added| added.prompt.is_thin),
        ));
        notes.push(format!(
            "See what the trials would cost: `spawnwise bench run{} --out results --dry-run`",
            as_argument(&args.file)
        ));
    }
    notes
}

fn prompt_advice(args: &Args, maker: &TaskMaker, is_thin: bool) -> String {
    if !is_thin {
        return "Read the prompt of each new task: it is just the commit's message.".to_owned();
    }
    format!(
        "A thin prompt says too little for any model to solve the task. Rewrite it, or have a model rewrite it without seeing the solution: `spawnwise bench draft{} --route {}`",
        as_argument(&args.file),
        maker.policy.fallback().name
    )
}

fn parse_report(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    let is_inside = is_inside_copy(&path);
    is_inside
        .then_some(path)
        .ok_or("give a relative path without `..`, such as target/junit.xml")
}
