//! Experiments that find out which model and effort is enough for the user's own tasks.
//!
//! An [`Experiment`] crosses tasks with settings. One task on one setting is a *cell*, and each
//! repeat of a cell is a *trial*: a first *attempt*, and any attempts to repair it. One repeat of a
//! task on every setting is a *block*, and settings are compared only within whole blocks.

pub mod author;
mod checkout;
mod error;
pub mod experiment;
mod hidden;
mod judge;
pub mod manifest;
mod pool;
pub mod recommend;
pub mod run;
pub mod schedule;
mod snapshot;
mod stage;
pub mod store;
pub mod summary;

#[cfg(test)]
mod testing;
pub mod trial;
pub mod validate;

pub use error::BenchError;
pub use experiment::Experiment;
pub use stage::Stages;

/// The JSON Schema of the experiment file.
pub fn schema() -> schemars::Schema {
    schemars::schema_for!(Experiment)
}
