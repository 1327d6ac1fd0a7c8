//! All that we know of Claude Code.

mod home;

pub use home::Home;
