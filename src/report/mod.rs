//! Plain data to tables, JSON, CSV, Markdown and pages.
//!
//! A command's result describes itself once, as a [`Document`]. The renderers lay that out and
//! are the one place where untrusted text is made safe for its destination.

mod annotations;
pub mod audit;
pub mod bench;
pub mod changes;
pub mod check;
pub mod csv;
mod document;
pub mod estimate;
pub mod exec;
pub mod explain;
pub mod html;
pub mod json;
pub mod ledger;
pub mod markdown;
pub mod models;
pub mod plan;
pub mod prices;
pub mod probe;
pub mod profile;
pub mod quota;
pub mod review;
pub mod routes;
pub mod status;
pub mod terminal;
pub mod tree;
pub mod usage;
pub mod watch;
pub mod words;

pub use document::{Cell, Column, Document, Table, Tone};

/// A command's result. Its `Serialize` form is the JSON contract.
pub trait Report: serde::Serialize {
    /// The field whose items are the rows of `--format csv`, where the command offers that.
    const CSV_ROWS: &str = "rows";

    /// The result as people read it.
    fn document(&self) -> Document;
}
