//! The reports of `plan check` and `plan run`.

mod check;
mod run;

pub use check::DryRun;
pub use run::Ran;
