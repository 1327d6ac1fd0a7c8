//! One supervised attempt: the agent's run, its gate, its record and its recovery after a kill.

pub mod answer;
pub mod build_folder;
pub mod change;
mod failure;
pub mod files;
pub mod gate;
pub mod gate_probe;
pub mod history;
pub mod ladder;
pub mod progress;
pub mod project_folder;
pub mod runner;
#[cfg(test)]
pub mod testing;

use std::time::Duration;

pub use crate::model::attempt::{Failure, FailureKind, seconds};

/// The deadline of one agent's run, and of one gate, where the user names none.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_mins(30);
