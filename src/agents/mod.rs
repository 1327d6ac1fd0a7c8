//! All that we know of each agent: its logs, its settings, its hooks and how to run it.

pub mod claude;
pub mod codex;
pub mod gemini;
pub mod hook;
mod loopback;
mod release;
mod shell;
mod skim;
pub mod spawn;
