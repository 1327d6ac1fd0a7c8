//! `spawnwise schema`

use super::{Answer, CommandResult, Context, output};
use crate::{bench, policy};

/// Print the JSON Schema of a policy or an experiment, for your editor
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise schema policy > .codex/spawnwise.schema.json
Then begin the policy with the line `#:schema spawnwise.schema.json`.")]
pub struct Args {
    /// The kind of file
    file: File,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum File {
    /// spawnwise.toml
    Policy,
    /// The file that `bench run` takes
    Experiment,
}

pub fn run(args: Args, _: &Context) -> CommandResult {
    let schema = match args.file {
        File::Policy => policy::schema(),
        File::Experiment => bench::schema(),
    };
    output::stream(|out| writeln!(out, "{:#}", schema.as_value()))?;
    Ok(Answer::Yes)
}
