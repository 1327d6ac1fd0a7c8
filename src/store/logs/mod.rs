//! What was read from each log.

mod answers;
mod packed;
mod read;
mod rows;
mod write;

pub use answers::{AnswerKey, NewAnswer};
pub use read::{LogQuery, OriginSummary, Scope, Snapshot, StoredFolder};
pub use rows::{Detail, LogId, NewLog, Origin, OriginId, STALE_STAMP, StoredLog};
pub use write::Arrival;
