//! Opening the database.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, Transaction, TransactionBehavior};
use rusqlite_migration::{M, Migrations};

/// A released migration never changes. A change of format is a new one at the end.
const MIGRATIONS: &[M<'_>] = &[
    M::up(include_str!("migrations/001_logs.sql")),
    M::up(include_str!("migrations/002_attempts.sql")),
    M::up(include_str!("migrations/003_decisions.sql")),
];

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Migration(#[from] rusqlite_migration::Error),
}

#[derive(Debug)]
pub struct Store {
    pub(super) connection: Connection,
}

impl Store {
    /// Opens the database in `folder`, and creates it if need be. Each use of it waits up to
    /// `patience` for another process's write to end.
    pub fn open(folder: &Path, patience: Duration) -> Result<Self, StoreError> {
        std::fs::create_dir_all(folder)?;
        let mut connection = Connection::open(folder.join("ledger.db"))?;
        connection.busy_timeout(patience)?;
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
        Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
        Ok(Self { connection })
    }

    /// Makes all of a change, or none of it.
    pub(super) fn write<T>(
        &mut self,
        change: impl FnOnce(&Transaction<'_>) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let transaction = self
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        let result = change(&transaction)?;
        transaction.commit()?;
        Ok(result)
    }
}
