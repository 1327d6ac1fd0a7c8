//! All that we know of Claude Code.

pub mod headless;
mod home;
pub mod log;
pub mod spawn_arguments;
pub mod status_line;

pub use home::Home;
