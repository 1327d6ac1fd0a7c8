//! What was read from each log.

mod answers;
mod packed;
mod read;
mod rows;
mod write;

pub use answers::{AnswerKey, NewAnswer};
pub use read::{LogQuery, LogScope, OriginSummary, StoreSnapshot, StoredFolder};
pub use rows::{Detail, LogId, LogOrigin, NewLog, OriginId, STALE_STAMP, StoredLog};
pub use write::Arrival;
