//! Codex's session logs: where they are, and what each line says.
//!
//! Most of a log is tool output that we have no use for. [`sniff`] recognises Codex's own layout
//! from the first bytes of a line, and any line that it does not recognise gets a real parse.

mod abridge;
mod boundary;
mod context;
mod counter;
mod digester;
mod files;
mod header;
mod parse;
mod quota;
mod reader;
mod record;
mod requests;
mod shapes;
mod sniff;
mod speaker;
mod titles;

pub(in crate::agents) use context::commands_in;
pub use files::{birth, list, named_thread};
pub(in crate::agents) use reader::Reader;
pub use reader::header;
pub(in crate::agents) use titles::titles;
