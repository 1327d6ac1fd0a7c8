//! All that we know of Claude Code.

pub mod headless;
mod home;

pub use home::Home;
