//! All that we know of Claude Code.

pub mod config;
mod facts;
pub mod headless;
mod home;
pub mod hook;
pub mod instructions;
pub mod log;
pub mod program;
pub mod scripted;
pub mod sessions;
pub mod spawn;
pub mod spawn_arguments;
pub mod status_line;

pub use facts::FACTS;
pub use home::Home;
