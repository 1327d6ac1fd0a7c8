//! Searches instruction files for mentions of subagents, and for the names of models.

pub mod delegation;
pub mod tables;
pub mod words;
