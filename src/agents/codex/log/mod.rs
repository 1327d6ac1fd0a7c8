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
mod lines;
mod quota;
mod record;
mod requests;
mod scan;
mod shapes;
mod sniff;
mod speaker;
mod titles;

pub use files::{LogFile, birth, list, list_since};
pub use header::header;
pub use lines::{Line, Lines};
use record::{Broken, Entry, Record, Response, parse};
pub use scan::{RULES_VERSION, Scan, Stamp};
pub use titles::titles;
