//! Throwaway copies of a task's start, and the hidden files that are laid over them.

mod checkout;
mod hidden;
mod snapshot;

pub use checkout::{Checkout, Copies, Diff};
pub use hidden::Hidden;
pub use snapshot::{Snapshot, Source};
