//! `spawnwise models`

use super::{Context, Failure, Outcome};

/// Not built yet
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Context) -> Outcome {
    Err(Failure::new(
        "`models` is not built yet",
        "see `spawnwise --help`",
    ))
}
