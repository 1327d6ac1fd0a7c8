//! Files, locks, git and child processes. The only layer with platform-specific code.

pub mod detach;
pub mod edit;
pub mod git;
pub mod install;
pub mod json;
pub mod lock;
pub mod mirror;
pub mod paths;
mod pattern;
mod platform;
pub mod private;
pub mod process;
pub mod secrets;
pub mod shell;
pub mod stdout;
pub mod text;
pub mod tls;
pub mod versioned;

pub(crate) use pattern::pattern;
pub use platform::Platform;
