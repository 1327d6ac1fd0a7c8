//! Runs the trials that a results folder still lacks, saving each step as it ends.

mod attempt;
mod execution;
mod forecast;
mod pending;
#[cfg(test)]
mod tests;

pub use execution::RunReport;
pub use pending::{BenchPreview, Pending};
