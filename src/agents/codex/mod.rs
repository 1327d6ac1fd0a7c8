//! Everything specific to Codex: its files, its rules, its logs and how to run it.

pub mod app_server;
pub mod config;
pub mod exec;
pub mod footer;
mod home;
pub mod hooks;
pub mod instructions;
pub mod keys;
pub mod log;
pub mod plugin;
pub mod presets;
pub mod program;
pub mod scripted;
pub mod spawn;
mod spawn_arguments;

pub use home::Home;

use super::release;
