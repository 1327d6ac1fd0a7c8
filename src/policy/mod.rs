//! The routing policy: its file, the decision that it makes about a spawn, the files rendered from
//! it and how to undo them.

mod amend;
mod decision;
mod defaults;
mod enforce;
mod error;
mod file;
mod format;
pub mod hook;
mod merged;
mod objection;
mod render;
mod route;
mod starter;
#[cfg(test)]
mod testing;

pub use amend::set_route;
pub use decision::{Decision, Origin, Spawn, Standing, Verdict, decide};
pub use defaults::DEFAULTS;
pub use enforce::{Enforce, Mode};
pub use error::PolicyError;
pub use file::Scope;
pub use format::{Language, schema};
pub use hook::warnings;
pub use merged::Policy;
pub use objection::Objection;
pub use render::{
    Drift, Notice, Plan, RenderError, block_range, check_trust_fits, drift, is_rendered_hook,
    is_rendered_preset, obstacles, trust_hook,
};
pub use route::Route;
pub use starter::starter;
