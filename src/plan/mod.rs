//! Superpowers-style plans: parsing one, checking it before any token is spent, and running it.

mod assertions;
mod assessment;
mod document;
mod error;
mod files;
mod lint;
mod markdown;
mod names;
mod routing;
pub mod run;
mod spec;
mod task;
mod waves;

pub use assessment::{Assessment, assess};
pub use document::Plan;
pub use error::PlanError;
pub use spec::Spec;
