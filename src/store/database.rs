//! Opening the database, bringing it to the current format, and setting it aside when it is damaged.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use crate::error::Hinted;
use crate::sys::private;

/// A released migration never changes. A change of format is a new one at the end.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001_logs.sql"),
    include_str!("migrations/002_attempts.sql"),
    include_str!("migrations/003_decisions.sql"),
    include_str!("migrations/004_quota.sql"),
    include_str!("migrations/005_orders.sql"),
    include_str!("migrations/006_answers.sql"),
];

/// SQLite's files, by what follows the database's name.
const FILE_ENDINGS: [&str; 3] = ["-shm", "-wal", ""];
/// Each opening reads the whole write-ahead log, so it must stay short.
const MOST_UNCHECKPOINTED_BYTES: u64 = 256 << 10;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error("a stored record does not match its checksum")]
    BadRecord,
    #[error("it has version {0}, and this spawnwise knows versions up to {latest}", latest = MIGRATIONS.len())]
    TooNew(usize),
}

impl StoreError {
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Sqlite(error) => matches!(
                error.sqlite_error_code(),
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
            ),
            other => matches!(other, Self::BadRecord),
        }
    }

    fn is_busy(&self) -> bool {
        match self {
            Self::Io(error) => error.kind() == io::ErrorKind::WouldBlock,
            Self::Sqlite(error) => error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy),
            _ => false,
        }
    }
}

impl From<TryLockError> for StoreError {
    fn from(error: TryLockError) -> Self {
        Self::Io(error.into())
    }
}

impl Hinted for StoreError {
    fn hint(&self) -> Option<String> {
        let step = match self {
            Self::TooNew(_) => "upgrade spawnwise",
            _ => {
                "check that the ledger's folder can be written and has room; `spawnwise ledger` shows where it is"
            }
        };
        Some(step.to_owned())
    }
}

#[derive(Debug)]
pub struct Store {
    pub(super) connection: Connection,
    /// Every process that has the database open holds this lock, so that no other process renames
    /// the file.
    _in_use: Option<File>,
}

impl Store {
    pub const VERSION: usize = MIGRATIONS.len();

    pub fn file(folder: &Path) -> PathBuf {
        folder.join("ledger.db")
    }

    /// The bytes that the database in `folder` takes.
    pub fn size(folder: &Path) -> u64 {
        let size = |ending| with_ending(&Self::file(folder), ending).metadata();
        FILE_ENDINGS
            .into_iter()
            .flat_map(size)
            .map(|file| file.len())
            .sum()
    }

    /// Opens the database in `folder`, and creates it if need be. Each use of it waits up to
    /// `patience` for another process's write to end.
    pub fn open(folder: &Path, patience: Duration) -> Result<Self, StoreError> {
        private::create_folder(folder)?;
        let in_use = lock_file(folder)?;
        retry(patience, || Ok(in_use.try_lock_shared()?))?;
        let file = Self::file(folder);
        // Closing any handle on the file would release the locks that this process has on it.
        if !file.exists() {
            private::open(&file)?;
        }
        let connection = Connection::open(file)?;
        connection.busy_timeout(patience)?;
        // SQLite does not wait for the lock that the first switch to this mode needs.
        retry(patience, || {
            Ok(connection
                .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?)
        })?;
        Self::migrated(connection, Some(in_use))
    }

    pub fn in_memory() -> Result<Self, StoreError> {
        Self::migrated(Connection::open_in_memory()?, None)
    }

    /// A copy in memory of the database in `file`, made without writing anything beside it.
    pub fn copy_of(file: &Path) -> Result<Self, StoreError> {
        let mut copy = Connection::open_in_memory()?;
        if file.try_exists()? {
            // Even a reader would create the write-ahead log and its index. Where the log holds
            // nothing, nobody is writing, and we can do without both.
            let log = with_ending(file, "-wal").metadata();
            let access = match log.map_or(0, |log| log.len()) {
                0 => "immutable=1",
                _ => "readonly_shm=1",
            };
            let path = file
                .to_string_lossy()
                .replace('%', "%25")
                .replace('?', "%3f")
                .replace('#', "%23");
            let source = Connection::open_with_flags(
                format!("file:{path}?{access}"),
                OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
            )?;
            rusqlite::backup::Backup::new(&source, &mut copy)?.run_to_completion(
                i32::MAX,
                Duration::from_millis(10),
                None,
            )?;
        }
        Self::migrated(copy, None)
    }

    fn migrated(connection: Connection, in_use: Option<File>) -> Result<Self, StoreError> {
        let version = |connection: &Connection| match connection.pragma_query_value(
            None,
            "user_version",
            |row| row.get::<_, u32>(0),
        )? as usize
        {
            newer if newer > Self::VERSION => Err(StoreError::TooNew(newer)),
            known => Ok(known),
        };
        // Without this, SQLite compiles a statement again whenever its values change.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        // What the user has told us to forget must not stay behind in free pages.
        connection.execute_batch(
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY",
        )?;
        let mut store = Self {
            connection,
            _in_use: in_use,
        };
        if version(&store.connection)? < Self::VERSION {
            store.write(|transaction| {
                // Another process may have got here first.
                for migration in &MIGRATIONS[version(transaction)?..] {
                    transaction.execute_batch(migration)?;
                }
                Ok(transaction.pragma_update(None, "user_version", Self::VERSION as u32)?)
            })?;
        }
        Ok(store)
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

    /// Lets a process close without waiting for the disk. A later process moves its changes from
    /// the write-ahead log into the database.
    pub fn skip_checkpoint(&self) {
        let log = self
            .connection
            .path()
            .map(|file| with_ending(file.as_ref(), "-wal"));
        let length = log.and_then(|log| Some(log.metadata().ok()?.len()));
        // If this fails, closing only takes longer.
        let _ = self.connection.set_db_config(
            DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
            length < Some(MOST_UNCHECKPOINTED_BYTES),
        );
    }

    /// Gives the space of deleted rows back to the disk, and leaves no trace of them.
    pub fn compact(&self) -> Result<(), StoreError> {
        Ok(self
            .connection
            .execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    /// The name that the database in `folder` gets if it turns out to be damaged. Ask before
    /// opening it: then all processes that find the same damage choose the same name, and only one
    /// renames the file.
    pub fn name_if_damaged(folder: &Path) -> PathBuf {
        let mut names = (1..).map(|number| folder.join(format!("ledger.damaged-{number}.db")));
        names.find(|name| !name.exists()).unwrap_or_default()
    }

    /// Renames the database, which the caller must have closed.
    pub fn set_aside(folder: &Path, name: &Path, patience: Duration) -> Result<(), StoreError> {
        let in_use = lock_file(folder)?;
        retry(patience, || match name.exists() {
            true => Ok(()),
            false => Ok(in_use.try_lock()?),
        })?;
        if !name.exists() {
            for ending in FILE_ENDINGS {
                let file = with_ending(&Self::file(folder), ending);
                if file.exists() {
                    fs::rename(file, with_ending(name, ending))?;
                }
            }
        }
        Ok(())
    }
}

fn lock_file(folder: &Path) -> io::Result<File> {
    private::open(&folder.join("ledger.lock"))
}

fn with_ending(file: &Path, ending: &str) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

fn retry(
    patience: Duration,
    attempt: impl Fn() -> Result<(), StoreError>,
) -> Result<(), StoreError> {
    let began = Instant::now();
    loop {
        match attempt() {
            Err(error) if error.is_busy() && began.elapsed() < patience => {
                thread::sleep(Duration::from_millis(2));
            }
            done => return done,
        }
    }
}
