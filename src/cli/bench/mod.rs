//! `spawnwise bench`

mod results;
mod run;
mod tasks;

use super::{Context, Failure, Outcome};
use crate::agents::codex::config::Config;
use crate::policy::Policy;

/// Where the experiment is, unless the user names another file.
const DEFAULT_FILE: &str = "bench.toml";

/// Find out on your own repository which model and effort is enough
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise bench add --from-commit 4f2a9c1 --test 'npm test'
  spawnwise bench validate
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
    Add(tasks::AddArgs),
    Validate(tasks::ValidateArgs),
    Run(run::Args),
    Report(results::ReportArgs),
    Recommend(results::RecommendArgs),
}

pub fn run(args: Args, context: &Context) -> Outcome {
    match args.command {
        Command::Init(args) => tasks::init(args, context),
        Command::Add(args) => tasks::add(args, context),
        Command::Validate(args) => tasks::validate(args),
        Command::Run(args) => run::run(args, context),
        Command::Report(args) => results::report(args),
        Command::Recommend(args) => results::recommend(args, context),
    }
}

fn policy(context: &Context) -> Result<Policy, Failure> {
    let config = Config::load(context.home(), &context.folder)?;
    Ok(Policy::load_or_default(&config)?)
}
