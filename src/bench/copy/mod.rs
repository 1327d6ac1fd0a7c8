//! Temporary copies of a task's starting files, and the hidden files that are copied over them.

mod checkout;
mod hidden;
mod snapshot;

pub use checkout::{Checkout, Copies, Diff};
pub use hidden::Hidden;
pub use snapshot::{Snapshot, SnapshotSource};
