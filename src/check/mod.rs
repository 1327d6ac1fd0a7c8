//! Lints the setup that Codex would load.

mod text;
