//! `spawnwise watch`

use super::{Context, Failure, Outcome};

/// Not built yet
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Context) -> Outcome {
    Err(Failure::new(
        "`watch` is not built yet",
        "see `spawnwise --help`",
    ))
}
