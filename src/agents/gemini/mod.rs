//! All that we know of Gemini CLI.

pub mod chat;
pub mod headless;
