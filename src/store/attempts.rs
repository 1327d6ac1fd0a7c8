//! The attempts of `exec`, `plan` and `bench`.

use std::time::Duration;

use jiff::Timestamp;
use rusqlite::types::Type;
use rusqlite::{Connection, Error, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Store, StoreError};
use crate::model::attempt::{Attempt, AttemptedTask, ChangeSize};

const INSERT: &str = "
    INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET
        ran = excluded.ran, thread = excluded.thread, duration_ms = excluded.duration_ms,
        gate_digest = excluded.gate_digest, changed_files = excluded.changed_files,
        lines_added = excluded.lines_added, lines_removed = excluded.lines_removed,
        outcome = excluded.outcome, usage = excluded.usage,
        requests = coalesce(excluded.requests, requests)";

impl Store {
    /// Adds `attempt`, or replaces what was known of it.
    pub fn put_attempt(&mut self, attempt: &Attempt) -> Result<(), StoreError> {
        self.write(|transaction| insert(transaction, INSERT, attempt))
    }

    /// Adds the attempts that are new, and completes those that were recorded as unfinished.
    pub fn import_attempts(&mut self, attempts: &[Attempt]) -> Result<(), StoreError> {
        let sql = format!("{INSERT} WHERE outcome = 'unfinished' AND excluded.outcome != outcome");
        self.write(|transaction| {
            attempts
                .iter()
                .try_for_each(|attempt| insert(transaction, &sql, attempt))
        })
    }

    /// Oldest first, with the cost that was recorded.
    pub fn attempts(&self) -> Result<Vec<Attempt>, StoreError> {
        let sql = "SELECT * FROM attempts ORDER BY started_ms, rowid";
        let mut statement = self.connection.prepare(sql)?;
        let attempts = statement.query_map([], read)?;
        Ok(attempts.collect::<Result<_, _>>()?)
    }
}

fn insert(connection: &Connection, sql: &str, attempt: &Attempt) -> Result<(), StoreError> {
    let milliseconds = |duration: Duration| i64::try_from(duration.as_millis()).unwrap_or(i64::MAX);
    let requests = Some(&attempt.requests).filter(|requests| !requests.is_empty());
    connection.prepare_cached(sql)?.execute(params![
        attempt.id,
        encode(attempt.task.source)?,
        attempt.task.id,
        attempt.task.project.to_string_lossy(),
        attempt.task.first_route,
        attempt.number,
        attempt.route,
        attempt.asked.to_string(),
        attempt.ran.as_ref().map(ToString::to_string),
        attempt.thread,
        attempt.started.as_millisecond(),
        attempt.duration.map(milliseconds),
        attempt.gate_digest,
        attempt.change.map(|change| change.files),
        attempt.change.map(|change| change.lines_added),
        attempt.change.map(|change| change.lines_removed),
        encode(attempt.outcome)?,
        encode(&attempt.usage)?,
        requests.map(encode).transpose()?,
    ])?;
    Ok(())
}

fn read(row: &Row<'_>) -> rusqlite::Result<Attempt> {
    let optional = |column| row.get::<_, Option<String>>(column);
    let change = |files| -> rusqlite::Result<_> {
        Ok(ChangeSize {
            files,
            lines_added: row.get("lines_added")?,
            lines_removed: row.get("lines_removed")?,
        })
    };
    let duration = row.get::<_, Option<i64>>("duration_ms")?;
    Ok(Attempt {
        id: row.get("id")?,
        task: AttemptedTask {
            source: from_word(row.get("source")?)?,
            id: row.get("task_id")?,
            project: row.get::<_, String>("project")?.into(),
            first_route: row.get("first_route")?,
        },
        number: row.get("number")?,
        route: row.get("route")?,
        asked: from_word(row.get("asked")?)?,
        ran: optional("ran")?.map(from_word).transpose()?,
        thread: row.get("thread")?,
        started: Timestamp::from_millisecond(row.get("started_ms")?).map_err(unreadable)?,
        duration: duration.map(|milliseconds| Duration::from_millis(milliseconds.unsigned_abs())),
        gate_digest: row.get("gate_digest")?,
        change: row
            .get::<_, Option<u32>>("changed_files")?
            .map(change)
            .transpose()?,
        outcome: from_word(row.get("outcome")?)?,
        usage: from_json(row.get("usage")?)?,
        requests: optional("requests")?.map_or(Ok(Vec::new()), from_json)?,
    })
}

/// A value's JSON, without the quotes if it is one word.
fn encode(value: impl Serialize) -> rusqlite::Result<String> {
    match serde_json::to_value(value) {
        Ok(Value::String(word)) => Ok(word),
        Ok(json) => Ok(json.to_string()),
        Err(error) => Err(Error::ToSqlConversionFailure(error.into())),
    }
}

fn from_word<T: DeserializeOwned>(word: String) -> rusqlite::Result<T> {
    serde_json::from_value(Value::String(word)).map_err(unreadable)
}

fn from_json<T: DeserializeOwned>(json: String) -> rusqlite::Result<T> {
    serde_json::from_str(&json).map_err(unreadable)
}

fn unreadable(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::FromSqlConversionFailure(0, Type::Text, error.into())
}
