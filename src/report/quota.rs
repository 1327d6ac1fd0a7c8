//! The report of `quota`.
