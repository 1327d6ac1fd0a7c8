//! `spawnwise profile`

use super::{Context, Failure, Outcome};

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Context) -> Outcome {
    Err(Failure::new(
        "`profile` is not built yet",
        "see `spawnwise --help`",
    ))
}
