//! What the hook has seen and decided.
