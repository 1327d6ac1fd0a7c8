//! The experiment file.

mod error;
mod format;
mod load;
mod values;

pub use error::ExperimentError;
pub use format::{ArmOptions, Check, Experiment, RepairThread, Suite, Task};
pub use values::{Count, Globs, Name, Repairer, is_inside_copy};
