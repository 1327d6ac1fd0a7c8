//! The report of `profile`.
