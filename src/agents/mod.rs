//! All that we know of each agent: its logs, its settings, its hooks and how to run it.

pub mod claude;
pub mod codex;
mod shell;
mod skim;
