//! The reports of `plan check` and `plan run`.

mod check;
mod dry_run;
mod run;

pub use dry_run::{PlanPreview, describe_task_gates};
pub use run::RunReport;
