//! What was read from each log.

mod read;
mod rows;
mod write;

pub use read::{LogQuery, OriginSummary, Scope, Snapshot, StoredFolder};
pub use rows::{Detail, LogId, NewLog, Origin, OriginId, STALE_STAMP, StoredLog};
pub use write::Arrival;
