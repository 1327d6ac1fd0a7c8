//! All that we know of each agent: its logs, its settings, its hooks and how to run it.

pub mod claude;
pub mod codex;
mod files;
pub mod gemini;
mod home;
pub mod hook;
mod lines;
mod log_file;
mod loopback;
mod release;
mod scan;
mod shell;
mod skim;
pub mod spawn;

pub use home::Home;
pub use log_file::LogFile;
pub use scan::{RULES_VERSION, Scan, Stamp};
