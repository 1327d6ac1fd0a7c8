//! Codex's session logs: where they are, and what each line says.
//!
//! Most of a log is tool output that we have no use for. [`sniff`] recognises Codex's own layout
//! from the first bytes of a line, and any line that it does not recognise gets a real parse.

mod abridge;
mod context;
mod counter;
mod digester;
mod files;
mod header;
mod lines;
mod quota;
mod record;
mod scan;
mod shapes;
mod sniff;

pub use digester::fingerprint;
pub use files::{LogFile, birth, list};
pub use header::header;
pub use lines::{Line, Lines};
use record::{Broken, Entry, Record, Response, parse};
pub use scan::{Scan, Stamp};
