//! The command line: one file for each command. Only this layer prints or exits.

mod agent;
mod apply;
mod audit;
mod bench;
mod check;
mod completions;
mod context;
mod destination;
mod estimate;
mod exec;
mod explain;
mod failure;
mod help;
mod hook;
mod init;
mod ledger;
mod logs;
mod man;
mod models;
mod output;
mod plan;
mod prices;
mod probe;
mod profile;
mod quota;
#[cfg(test)]
mod reference;
mod remove;
mod review;
mod routes;
mod run_args;
mod schema;
mod setup;
mod status;
mod tree;
mod usage;
mod watch;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use context::{Context, SharedArgs};
use failure::{Answer, CommandResult, Failure};

/// See what subagents cost in Codex and Claude Code, route them by policy, and find out which model is enough
#[derive(Debug, Parser)]
#[command(version, max_term_width = help::MAX_WIDTH, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: SharedArgs,
}

const AFTER_HELP: &str = "\
Without a command, spawnwise runs `audit`.
Exit status: 0 success; 1 the command ran and the answer is no; 2 it could not run.

Examples:
  spawnwise --since 7d       Where did this week's tokens go?
  spawnwise setup --dry-run  What would setup change?";

impl Cli {
    /// The definition of the command line, with the commands grouped in its help.
    fn grouped() -> clap::Command {
        let cli = Self::command();
        let template = help::template(&cli);
        cli.help_template(template)
    }

    fn from_words(words: &[OsString]) -> Result<Self, clap::Error> {
        Self::from_arg_matches_mut(&mut Self::grouped().try_get_matches_from(words)?)
    }
}

#[derive(Debug, Subcommand)]
enum Command {
    Audit(audit::Args),
    Profile(profile::Args),
    Usage(usage::Args),
    Tree(tree::Args),
    Quota(quota::Args),
    Status(status::Args),
    Watch(watch::Args),
    Ledger(ledger::Args),
    Setup(setup::Args),
    Init(init::Args),
    Apply(apply::Args),
    Remove(remove::Args),
    Routes(routes::Args),
    Explain(explain::Args),
    #[command(hide = true)]
    Hook(hook::Args),
    Check(check::Args),
    Probe(probe::Args),
    Models(models::Args),
    Prices(prices::Args),
    Estimate(estimate::Args),
    Bench(bench::Args),
    Exec(exec::Args),
    Review(review::Args),
    Plan(plan::Args),
    Completions(completions::Args),
    Man(man::Args),
    Schema(schema::Args),
}

impl Command {
    fn run(self, context: &Context) -> CommandResult {
        match self {
            Self::Audit(args) => audit::run(args, context),
            Self::Profile(args) => profile::run(args, context),
            Self::Usage(args) => usage::run(args, context),
            Self::Tree(args) => tree::run(args, context),
            Self::Quota(args) => quota::run(args, context),
            Self::Status(args) => status::run(args, context),
            Self::Watch(args) => watch::run(args, context),
            Self::Ledger(args) => ledger::run(args, context),
            Self::Setup(args) => setup::run(args, context),
            Self::Init(args) => init::run(args, context),
            Self::Apply(args) => apply::run(args, context),
            Self::Remove(args) => remove::run(args, context),
            Self::Routes(args) => routes::run(args, context),
            Self::Explain(args) => explain::run(args, context),
            Self::Hook(args) => hook::run(args, context),
            Self::Check(args) => check::run(args, context),
            Self::Probe(args) => probe::run(args, context),
            Self::Models(args) => models::run(args, context),
            Self::Prices(args) => prices::run(args, context),
            Self::Estimate(args) => estimate::run(args, context),
            Self::Bench(args) => bench::run(args, context),
            Self::Exec(args) => exec::run(args, context),
            Self::Review(args) => review::run(args, context),
            Self::Plan(args) => plan::run(args, context),
            Self::Completions(args) => completions::run(args, context),
            Self::Man(args) => man::run(args, context),
            Self::Schema(args) => schema::run(args, context),
        }
    }
}

pub fn run() -> ExitCode {
    let words: Vec<OsString> = std::env::args_os().collect();
    let cli = match parse(&words) {
        Ok(cli) => cli,
        Err(error) => return report_parse_error(error, &words),
    };
    let is_hook = matches!(cli.command, Command::Hook(_));
    let is_for_a_prompt = matches!(&cli.command, Command::Status(args) if args.is_for_a_prompt());
    match Context::new(cli.shared).and_then(|context| cli.command.run(&context)) {
        Ok(answer) => answer.into(),
        Err(failure) if is_hook => hook::let_through(&failure),
        Err(_) if is_for_a_prompt => ExitCode::SUCCESS,
        Err(failure) => {
            output::fail(&failure);
            ExitCode::from(Failure::EXIT_STATUS)
        }
    }
}

/// Prints the help, the version or the mistake that ended the parsing.
fn report_parse_error(error: clap::Error, words: &[OsString]) -> ExitCode {
    if !error.use_stderr() {
        let _ = error.print();
        return ExitCode::SUCCESS;
    }
    let command = named_command(words);
    if command.is_some_and(|name| name == "hook") {
        let hint = "run `spawnwise apply` to repair the hook's entry";
        return hook::let_through(&Failure::new(error, hint));
    }
    match help::renamed_command(&error).filter(|_| command.is_none()) {
        Some(failure) => output::fail(&failure),
        None => drop(error.print()),
    }
    ExitCode::from(Failure::EXIT_STATUS)
}

/// Parses the command line, in which `audit` may be left out.
fn parse(words: &[OsString]) -> Result<Cli, clap::Error> {
    use clap::error::ErrorKind::{
        DisplayHelpOnMissingArgumentOrSubcommand, MissingSubcommand, UnknownArgument,
    };
    Cli::from_words(words).or_else(|error| {
        if !matches!(
            error.kind(),
            DisplayHelpOnMissingArgumentOrSubcommand | MissingSubcommand | UnknownArgument
        ) {
            return Err(error);
        }
        let mut as_audit = words.to_vec();
        as_audit.insert(words.len().min(1), "audit".into());
        Cli::from_words(&as_audit).map_err(|as_audit| {
            if named_command(words).is_some() {
                error
            } else {
                as_audit
            }
        })
    })
}

/// The command of a line that does not parse: its first word that is neither a flag nor a flag's value.
fn named_command(words: &[OsString]) -> Option<&OsString> {
    let cli = Cli::command();
    let audit = cli
        .find_subcommand("audit")
        .into_iter()
        .flat_map(clap::Command::get_arguments);
    let flags: Vec<&clap::Arg> = cli.get_arguments().chain(audit).collect();
    let takes_value = |word: &str| {
        let is_it = |flag: &&&clap::Arg| {
            flag.get_long()
                .is_some_and(|long| word == format!("--{long}"))
                || flag
                    .get_short()
                    .is_some_and(|short| word == format!("-{short}"))
        };
        flags
            .iter()
            .find(is_it)
            .is_some_and(|flag| flag.get_action().takes_values())
    };
    let mut rest = words.iter().skip(1);
    while let Some(word) = rest.next() {
        if cli.find_subcommand(word).is_some() {
            return Some(word);
        }
        if takes_value(&word.to_string_lossy()) {
            rest.next();
        }
    }
    None
}
