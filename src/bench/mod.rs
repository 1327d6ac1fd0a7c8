//! Experiments that find out which model, effort and configuration is enough for the user's own tasks.
//!
//! An [`Experiment`] crosses tasks with *arms*: settings, which may carry Codex overrides or other
//! instructions. One task on one arm is a *cell*, and each repeat of a cell is a *trial*: a first
//! *attempt*, and any attempts to repair it. One repeat of a task on every arm is a *block*, and
//! arms are compared only within whole blocks.
//!
//! Each group of modules uses only the groups before it.

// What the user writes.
pub mod arm;
mod digest;
pub mod experiment;
mod test_report;

mod error;

// What is stored.
pub mod design;
pub mod manifest;
pub mod results;
pub mod results_folder;
pub mod schedule;
pub mod trial;

// Verifying work.
mod copy;
mod judge;
mod prepared;
pub mod validate;
mod verification;

// Making tasks, running trials and reading their results.
pub mod author;
pub mod recommend;
pub mod run;
mod sample;
pub mod summary;
pub mod warnings;

#[cfg(test)]
mod testing;

pub use error::BenchError;
pub use experiment::Experiment;
pub use prepared::PreparedTasks;

/// The JSON Schema of the experiment file.
pub fn schema() -> schemars::Schema {
    schemars::schema_for!(Experiment)
}
