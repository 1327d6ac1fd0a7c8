//! `spawnwise bench`

mod add;
mod draft;
mod results;
mod run;
mod tasks;

use std::path::Path;

use super::{CommandResult, Context, Failure, run_args};
use crate::policy::Policy;
use crate::report::words::shell_word;
use crate::workspace::Workspace;

/// Where the experiment is, unless the user names another file.
const DEFAULT_FILE: &str = "bench.toml";

/// Find the cheapest model and effort that is good enough for your own code
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise bench add --scan 50 --test 'node --test'
  spawnwise bench draft --route tier-standard
  spawnwise bench run --out results --budget-usd 20
  spawnwise bench report results
  spawnwise bench recommend results --route tier-standard")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Init(tasks::InitArgs),
    Add(add::Args),
    Draft(draft::Args),
    Validate(tasks::ValidateArgs),
    Run(run::Args),
    Report(results::ReportArgs),
    Recommend(results::RecommendArgs),
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    match args.command {
        Command::Init(args) => tasks::init(args, context),
        Command::Add(args) => add::run(args, context),
        Command::Draft(args) => draft::run(args, context),
        Command::Validate(args) => tasks::validate(args),
        Command::Run(args) => run::run(args, context),
        Command::Report(args) => results::report(args),
        Command::Recommend(args) => results::recommend(args, context),
    }
}

fn policy(context: &Context) -> Result<Policy, Failure> {
    let workspace = Workspace::load(context.home(), &context.folder)?;
    Ok(run_args::policy(&workspace, context))
}

/// The experiment file as an argument in a suggested command: empty for the default file, and
/// otherwise with a leading space.
fn as_argument(file: &Path) -> String {
    if file == DEFAULT_FILE {
        String::new()
    } else {
        format!(" {}", shell_word(file))
    }
}
