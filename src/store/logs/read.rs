//! Finding and fetching stored logs.

use std::ops::ControlFlow;

use indexmap::IndexMap;
use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, Params, Row, Transaction, params, params_from_iter};

use super::rows::{Detail, LogId, LogOrigin, OriginId, STALE_STAMP, StoredLog, decode, thread_key};
use crate::model::{Agent, Quota, Span, WorkFolder};
use crate::store::{Store, StoreError};

macro_rules! select_log {
    ($optional_columns:literal) => {
        concat!(
            "SELECT origin, path, stamp NOT NULL, length, digest, ",
            $optional_columns,
            " FROM logs JOIN log_contents ON log = id WHERE id = ?"
        )
    };
}

/// The logs that a report may count.
#[derive(Clone, Debug)]
pub struct LogScope {
    pub origins: Vec<OriginId>,
    /// Logs whose files are gone count too.
    pub with_history: bool,
}

/// Selects logs. Every other log of their families is selected too.
#[derive(Clone, Copy, Debug)]
pub enum LogQuery<'a> {
    All,
    /// Those with a record in this time, and those too damaged to tell.
    During {
        period: Span,
        /// A session whose logs do not select their family.
        apart_from: Option<&'a str>,
    },
    /// Those of a thread, or of the children of a thread, whose id contains this in lower case.
    IdContains(&'a str),
    /// Those of the thread with this id, or of its descendants.
    Thread(&'a str),
}

/// What the ledger holds of one origin.
#[derive(Debug)]
pub struct OriginSummary {
    pub origin: LogOrigin,
    pub logs: u64,
    pub logs_without_file: u64,
    pub requests: Option<Span>,
}

#[derive(Debug)]
pub struct StoredFolder {
    pub key: i64,
    pub folder: WorkFolder,
    /// Only imported logs name it.
    pub is_imported: bool,
}

/// The database as it was at one moment, whatever other processes write meanwhile.
pub struct StoreSnapshot<'a>(pub(super) Transaction<'a>);

impl Store {
    pub fn snapshot(&mut self) -> Result<StoreSnapshot<'_>, StoreError> {
        Ok(StoreSnapshot(self.connection.transaction()?))
    }
}

impl LogScope {
    pub(super) fn condition(&self) -> String {
        let origins: Vec<String> = self.origins.iter().map(ToString::to_string).collect();
        let on_disk = if self.with_history {
            ""
        } else {
            " AND stamp IS NOT NULL"
        };
        format!("origin IN ({}){on_disk}", origins.join(", "))
    }
}

impl StoreSnapshot<'_> {
    pub fn origins(&self) -> Result<Vec<LogOrigin>, StoreError> {
        rows(
            &self.0,
            "SELECT id, home, person, keeps_history, agent FROM origins ORDER BY id",
            [],
            origin,
        )
    }

    /// The logs of each family that `query` finds, in the order of their threads' ids.
    pub fn families(
        &self,
        scope: &LogScope,
        query: LogQuery<'_>,
    ) -> Result<Vec<Vec<LogId>>, StoreError> {
        let scope = scope.condition();
        let (families, values): (String, Vec<Value>) = match query {
            LogQuery::All => ("TRUE".to_owned(), Vec::new()),
            LogQuery::During { period, apart_from } => (
                format!(
                    "family IN (SELECT family FROM logs INDEXED BY logs_overview WHERE {scope}
                     AND (ended >= ?1 AND began <= ?2 OR ended IS NULL OR stamp = {STALE_STAMP})
                     AND (?3 IS NULL OR thread IS NOT ?3 AND owner IS NOT ?3))"
                ),
                vec![
                    period.start.as_millisecond().into(),
                    period.end.as_millisecond().into(),
                    apart_from.map(str::to_owned).into(),
                ],
            ),
            LogQuery::IdContains(part) => (
                "family IN (SELECT family FROM logs INDEXED BY logs_by_thread WHERE thread > ''
                 AND (thread LIKE ?1 ESCAPE '\\' OR owner LIKE ?1 ESCAPE '\\'))"
                    .to_owned(),
                vec![
                    format!(
                        "%{}%",
                        part.replace('\\', r"\\")
                            .replace('%', r"\%")
                            .replace('_', r"\_")
                    )
                    .into(),
                ],
            ),
            LogQuery::Thread(id) => (
                "family = (SELECT family FROM family_keys WHERE key = ?)".to_owned(),
                vec![thread_key(id).into()],
            ),
        };
        let index = match query {
            LogQuery::All => "INDEXED BY logs_in_order",
            _ => "INDEXED BY logs_by_family",
        };
        let sql = format!(
            "SELECT family, id FROM logs {index} WHERE {families} AND {scope} ORDER BY thread, origin, family, stamp"
        );
        let mut families: IndexMap<i64, Vec<LogId>, foldhash::fast::RandomState> =
            IndexMap::default();
        for (family, log) in rows(&self.0, &sql, params_from_iter(values), pair)? {
            families.entry(family).or_default().push(log);
        }
        Ok(families.into_values().collect())
    }

    /// Visits the logs of the threads that worked in `folders`, each with its last request. The latest comes first.
    pub fn visit_latest_logs(
        &self,
        scope: &LogScope,
        folders: &[i64],
        mut visit: impl FnMut(LogId, Timestamp) -> Result<ControlFlow<()>, StoreError>,
    ) -> Result<(), StoreError> {
        let folders: Vec<String> = folders.iter().map(ToString::to_string).collect();
        let mut statement = self.0.prepare(&format!(
            "SELECT id, last_request FROM logs INDEXED BY logs_by_last_request
             WHERE {} AND last_request NOT NULL AND work_folder IN ({}) ORDER BY last_request DESC",
            scope.condition(),
            folders.join(", ")
        ))?;
        let mut logs = statement.query([])?;
        while let Some(log) = logs.next()?
            && visit(log.get(0)?, time(log.get(1)?))?.is_continue()
        {}
        Ok(())
    }

    /// The logs of the family that `log` is in.
    pub fn family_of(&self, scope: &LogScope, log: LogId) -> Result<Vec<LogId>, StoreError> {
        let sql = format!(
            "SELECT id FROM logs INDEXED BY logs_by_family
             WHERE family = (SELECT family FROM logs WHERE id = ?) AND {}",
            scope.condition()
        );
        rows(&self.0, &sql, [log], |row| row.get(0))
    }

    pub fn log(&self, id: LogId, detail: Detail) -> Result<StoredLog, StoreError> {
        self.fetch(
            id,
            match detail {
                Detail::Totals => select_log!("NULL, NULL, NULL"),
                Detail::Requests => select_log!("timeline, NULL, NULL"),
                Detail::Context => select_log!("timeline, context, NULL"),
            },
        )
    }

    /// A log with all that it takes to go on reading it.
    pub fn resumable_log(&self, id: LogId) -> Result<StoredLog, StoreError> {
        self.fetch(id, select_log!("timeline, context, reader"))
    }

    fn fetch(&self, id: LogId, sql: &str) -> Result<StoredLog, StoreError> {
        let mut statement = self.0.prepare_cached(sql)?;
        let log = |row: &Row<'_>| {
            Ok(StoredLog {
                id,
                origin: row.get(0)?,
                path: row.get(1)?,
                has_file: row.get(2)?,
                length: row.get::<_, i64>(3)?.cast_unsigned(),
                reported_quotas: Vec::new(),
                digest: row.get(4)?,
                timeline: row.get(5)?,
                context: row.get(6)?,
                reader: row.get(7)?,
            })
        };
        statement
            .query_row([id], log)
            .optional()?
            .ok_or(StoreError::BadRecord)
    }

    /// The readings that were reported for the thread of `log`, in order of time.
    pub fn reported_quotas(&self, log: LogId) -> Result<Vec<Quota>, StoreError> {
        let sql = "SELECT reading FROM logs JOIN reported_quotas ON session = thread WHERE id = ? ORDER BY at";
        let readings: Vec<Vec<u8>> = rows(&self.0, sql, [log], |row| row.get(0))?;
        readings.iter().map(|reading| decode(reading)).collect()
    }

    /// The row of the file at `path`.
    pub fn log_at(&self, origin: OriginId, path: &str) -> Result<Option<LogId>, StoreError> {
        let sql = "SELECT id FROM logs INDEXED BY logs_by_path WHERE origin = ? AND path = ? AND stamp NOT NULL";
        Ok(rows(&self.0, sql, params![origin, path], |row| row.get(0))?.pop())
    }

    /// The stamp of each log that had a file when it was last looked for.
    pub fn stamps(&self, origin: OriginId) -> Result<Vec<(u64, LogId)>, StoreError> {
        let sql = "SELECT stamp, id FROM logs WHERE origin = ? AND stamp NOT NULL";
        rows(&self.0, sql, [origin], |row| {
            Ok((row.get::<_, i64>(0)?.cast_unsigned(), row.get(1)?))
        })
    }

    pub fn has_stamp(&self, origin: OriginId, stamp: u64) -> Result<bool, StoreError> {
        let mut statement = self
            .0
            .prepare_cached("SELECT 1 FROM logs WHERE origin = ? AND stamp = ?")?;
        Ok(statement.exists([origin, stamp.cast_signed()])?)
    }

    /// The files that have a record from `since` on.
    pub fn paths_written_since(
        &self,
        origin: OriginId,
        since: Timestamp,
    ) -> Result<Vec<String>, StoreError> {
        let sql = "SELECT path FROM logs INDEXED BY logs_overview WHERE origin = ? AND stamp NOT NULL AND ended >= ?";
        rows(&self.0, sql, [origin, since.as_millisecond()], |row| {
            row.get(0)
        })
    }

    /// The last time at which every log of a home was known to have a row.
    pub fn listed_at(&self, origin: OriginId) -> Result<Option<Timestamp>, StoreError> {
        let at: Option<i64> = self.0.query_row(
            "SELECT listed_at FROM origins WHERE id = ?",
            [origin],
            |row| row.get(0),
        )?;
        Ok(at.map(time))
    }

    /// Every folder in which a thread worked.
    pub fn work_folders(&self, scope: &LogScope) -> Result<Vec<StoredFolder>, StoreError> {
        let sql = format!(
            "SELECT key, folder, min(person NOT NULL) FROM (SELECT DISTINCT origin, work_folder FROM logs WHERE {})
             JOIN work_folders ON key = work_folder JOIN origins ON id = origin GROUP BY key",
            scope.condition()
        );
        let encoded: Vec<(i64, Vec<u8>, bool)> = rows(&self.0, &sql, [], |row| row.try_into())?;
        let decoded = |(key, folder, is_imported): (i64, Vec<u8>, bool)| {
            Ok(StoredFolder {
                key,
                folder: decode(&folder)?,
                is_imported,
            })
        };
        encoded.into_iter().map(decoded).collect()
    }

    /// From the first request to the last.
    pub fn request_span(&self, scope: &LogScope) -> Result<Option<Span>, StoreError> {
        let sql = format!(
            "SELECT min(first_request), max(last_request) FROM logs WHERE {}",
            scope.condition()
        );
        Ok(self.0.query_row(&sql, [], |row| span(row, 0))?)
    }

    /// The median input of the first request of the threads that began without history.
    pub fn typical_opening(&self, scope: &LogScope) -> Result<u64, StoreError> {
        let sql = format!(
            "SELECT opening FROM logs WHERE {} AND opening NOT NULL",
            scope.condition()
        );
        let mut openings: Vec<i64> = rows(&self.0, &sql, [], |row| row.get(0))?;
        openings.sort_unstable();
        Ok(openings
            .get(openings.len() / 2)
            .map_or(0, |median| median.cast_unsigned()))
    }

    /// The last time at which every log of `session` was known to have a row.
    pub fn searched_at(
        &self,
        origin: OriginId,
        session: &str,
    ) -> Result<Option<Timestamp>, StoreError> {
        let sql = "SELECT searched_at FROM session_searches WHERE origin = ? AND session = ?";
        let searched = rows(&self.0, sql, params![origin, session], |row| row.get(0))?.pop();
        Ok(searched.map(time).max(self.listed_at(origin)?))
    }

    pub fn summaries(&self) -> Result<Vec<OriginSummary>, StoreError> {
        let sql =
            "SELECT origins.id, home, person, keeps_history, agent, count(*), count(*) - count(stamp),
                          min(first_request), max(last_request)
                   FROM origins JOIN logs ON origin = origins.id GROUP BY origins.id";
        rows(&self.0, sql, [], |row| {
            Ok(OriginSummary {
                origin: origin(row)?,
                logs: row.get::<_, u32>(5)?.into(),
                logs_without_file: row.get::<_, u32>(6)?.into(),
                requests: span(row, 7)?,
            })
        })
    }
}

fn rows<T>(
    connection: &Connection,
    sql: &str,
    values: impl Params,
    convert: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>, StoreError> {
    let mut statement = connection.prepare_cached(sql)?;
    Ok(statement
        .query_map(values, convert)?
        .collect::<Result<_, _>>()?)
}

fn pair<T: rusqlite::types::FromSql>(row: &Row<'_>) -> rusqlite::Result<(i64, T)> {
    row.try_into()
}

fn origin(row: &Row<'_>) -> rusqlite::Result<LogOrigin> {
    let name = row.get_ref(4)?.as_str()?;
    let agent = Agent::ALL.into_iter().find(|agent| agent.id() == name);
    Ok(LogOrigin {
        id: row.get(0)?,
        agent: agent.ok_or(rusqlite::types::FromSqlError::InvalidType)?,
        home: row.get(1)?,
        person: row.get(2)?,
        keeps_history: row.get(3)?,
    })
}

fn span(row: &Row<'_>, first_column: usize) -> rusqlite::Result<Option<Span>> {
    let start: Option<i64> = row.get(first_column)?;
    let ends = start.zip(row.get(first_column + 1)?);
    Ok(ends.map(|(start, end)| Span {
        start: time(start),
        end: time(end),
    }))
}

fn time(millisecond: i64) -> Timestamp {
    Timestamp::from_millisecond(millisecond).unwrap_or_default()
}
