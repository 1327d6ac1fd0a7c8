//! `spawnwise hook`

use super::{Context, Failure, Outcome};

/// Not built yet
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Context) -> Outcome {
    Err(Failure::new(
        "`hook` is not built yet",
        "see `spawnwise --help`",
    ))
}

/// Reports why the hook could not run, and lets the spawn through: Codex takes status 2 as a refusal.
pub fn excuse(failure: &Failure) -> std::process::ExitCode {
    super::output::fail(failure);
    std::process::ExitCode::SUCCESS
}
