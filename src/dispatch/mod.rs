//! Supervised agent runs, and the jobs that are built from them.

pub mod plan;
