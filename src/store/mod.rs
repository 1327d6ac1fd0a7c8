//! The ledger's database: SQLite, in the user's data folder.

pub mod attempts;
mod database;
pub mod decisions;
pub mod logs;

pub use database::{Store, StoreError};
