//! The routing policy: its file, the role of each route, and the decision about a spawn.

pub mod amend;
mod context;
mod decision;
mod defaults;
mod enforce;
mod error;
mod file;
mod format;
mod merged;
mod objection;
mod role;
mod route;
mod starter;
#[cfg(test)]
mod testing;

pub use amend::set_route;
pub use context::ContextLimits;
pub use decision::{
    Decision, Origin, SessionState, Spawn, Target, Verdict, decide, decide_follow_up,
    decide_workflow, spending_limits,
};
pub use enforce::{Enforce, Mode};
pub use error::PolicyError;
pub use file::{PolicyFile, Scope};
pub use format::{Language, PolicyContents, schema};
pub use merged::Policy;
pub use objection::{Objection, Reason};
pub use role::Role;
pub use route::Route;
pub use starter::{Choices, Starter, starter};
