//! The reports of `plan check` and `plan run`.

mod check;
mod dry_run;
mod run;

pub use dry_run::{Preview, describe_task_gates};
pub use run::RunReport;
