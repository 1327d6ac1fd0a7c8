//! Supervised agent runs, and the jobs that are built from them.

pub mod answer;
mod failure;
pub mod gate;
pub mod progress;
pub mod runner;
pub mod seconds;
pub mod store;

use std::time::Duration;

pub use failure::{Failure, FailureKind};

/// The deadline of one agent's run, and of one gate, where the user names none.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_mins(30);
