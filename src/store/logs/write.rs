//! Adding, replacing and removing stored logs.

use jiff::Timestamp;
use rusqlite::{OptionalExtension, Params, Transaction, TransactionBehavior, named_params, params};

use super::rows::{LogId, LogOrigin, NewLog, OriginId, decode, encode};
use crate::model::{Agent, Quota, Span, stable_key};
use crate::store::{Store, StoreError};

/// Matches a row that a later row of the same log replaces: it covers no more time, or it is an
/// earlier reading of the same file, perhaps by other rules.
const IS_SUPERSEDED: &str = "thread IS :thread AND name = :name AND (ended IS NULL
    OR began >= :began AND ended <= :ended OR :ended NOT NULL AND path = :path AND length <= :length)";

/// Whether an imported log was new to the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    New,
    Longer,
    Known,
}

/// Changes to the stored logs. They are undone unless committed.
pub struct LogChanges<'a>(Transaction<'a>);

impl Store {
    pub fn change_logs(&mut self) -> Result<LogChanges<'_>, StoreError> {
        let transaction = self
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        Ok(LogChanges(transaction))
    }

    /// The origin of the logs in `home`. Once it has been the user's own, it keeps history for good.
    pub fn home_origin(
        &mut self,
        agent: Agent,
        home: &str,
        is_own: bool,
    ) -> Result<LogOrigin, StoreError> {
        let mut origins = self.snapshot()?.origins()?.into_iter();
        let known = origins.find(|origin| origin.is_home(agent, home));
        if let Some(known) = known.filter(|known| known.keeps_history || !is_own) {
            return Ok(known);
        }
        let (id, keeps_history) = self.write(|transaction| {
            let sql = "INSERT INTO origins (agent, home, keeps_history) VALUES (?1, ?2, ?3)
                       ON CONFLICT DO UPDATE SET keeps_history = keeps_history OR ?3 RETURNING id, keeps_history";
            Ok(transaction.query_row(sql, params![agent.id(), home, is_own], |row| row.try_into())?)
        })?;
        Ok(LogOrigin {
            id,
            agent,
            home: Some(home.to_owned()),
            person: None,
            keeps_history,
        })
    }

    pub fn person_origin(&mut self, agent: Agent, person: &str) -> Result<OriginId, StoreError> {
        let sql = "INSERT INTO origins (agent, person, keeps_history) VALUES (?, ?, TRUE)
                   ON CONFLICT DO UPDATE SET keeps_history = TRUE RETURNING id";
        self.write(|transaction| {
            Ok(transaction.query_row(sql, [agent.id(), person], |row| row.get(0))?)
        })
    }

    /// Keeps a reading that the agent of `session` has reported, unless it adds nothing to the last one.
    pub fn add_reported_quota(&mut self, session: &str, reading: &Quota) -> Result<(), StoreError> {
        let sql = "SELECT reading FROM reported_quotas WHERE session = ? ORDER BY at DESC";
        let last: Option<Vec<u8>> =
            (self.connection.query_row(sql, [session], |row| row.get(0))).optional()?;
        if last.is_some_and(|last| decode(&last).is_ok_and(|last| reading.repeats(&last))) {
            return Ok(());
        }
        let values = params![session, reading.at.as_millisecond(), encode(reading)];
        let sql = "REPLACE INTO reported_quotas VALUES (?, ?, ?)";
        self.write(|transaction| Ok(transaction.execute(sql, values).map(drop)?))
    }

    /// Notes that a home has moved. Does nothing if the new place is known already.
    pub fn move_home(&mut self, origin: OriginId, home: &str) -> Result<(), StoreError> {
        let sql = "UPDATE OR IGNORE origins SET home = ? WHERE id = ?";
        self.write(|transaction| Ok(transaction.execute(sql, params![home, origin]).map(drop)?))
    }
}

impl LogChanges<'_> {
    pub fn commit(self) -> Result<(), StoreError> {
        Ok(self.0.commit()?)
    }

    /// Stores a file that was just read. An earlier row of the same file is kept as history only if
    /// it has more in it, as when the file was cut short.
    pub fn put(&self, origin: &LogOrigin, log: &NewLog) -> Result<(), StoreError> {
        self.run(
            "UPDATE logs INDEXED BY logs_by_path SET stamp = NULL WHERE origin = ? AND path = ?",
            params![origin.id, log.path],
        )?;
        // In this order the new row gets another id than the one that it replaces.
        self.insert(origin.id, log)?;
        self.remove_superseded(&format!("origin = {}", origin.id), log)
            .map(drop)
    }

    /// Notes that the file of a row is gone, unless another process has seen it since.
    pub fn mark_gone(&self, log: LogId, stamp: u64) -> Result<(), StoreError> {
        let sql = "UPDATE logs SET stamp = NULL WHERE id = ? AND stamp = ?";
        self.run(sql, [log, stamp.cast_signed()]).map(drop)
    }

    /// Ends the reading of a whole home that was listed `at` that time.
    pub fn finish_listing(&self, origin: OriginId, at: Timestamp) -> Result<(), StoreError> {
        // The second kind is the row of a file that was archived or compressed.
        self.run(
            "DELETE FROM logs AS gone WHERE origin = ?1 AND stamp IS NULL
             AND (NOT (SELECT keeps_history FROM origins WHERE id = ?1) OR ended IS NULL OR EXISTS (
                 SELECT 1 FROM logs INDEXED BY logs_by_thread
                 WHERE thread = gone.thread AND name = gone.name AND origin = ?1 AND stamp NOT NULL
                 AND (began <= gone.began AND ended >= gone.ended OR ended NOT NULL AND length >= gone.length)))",
            [origin],
        )?;
        let values = [origin, at.as_millisecond()];
        self.run("UPDATE origins SET listed_at = ?2 WHERE id = ?1", values)?;
        self.run(
            "DELETE FROM session_searches WHERE origin = ? AND searched_at <= ?",
            values,
        )
        .map(drop)
    }

    pub fn finish_search(
        &self,
        origin: OriginId,
        session: &str,
        at: Timestamp,
    ) -> Result<(), StoreError> {
        let sql = "REPLACE INTO session_searches VALUES (?, ?, ?)";
        self.run(sql, params![origin, session, at.as_millisecond()])
            .map(drop)
    }

    /// Stores an imported log. It replaces a shorter import of the same log, under any person.
    pub fn import(&self, origin: OriginId, log: &NewLog) -> Result<Arrival, StoreError> {
        let sql = "SELECT 1 FROM logs INDEXED BY logs_by_thread
                   WHERE thread = ? AND name = ? AND origin = ? AND began <= ? AND ended >= ? AND length >= ?";
        let (began, ended) = milliseconds(log.life);
        let values = params![
            log.thread,
            log.name(),
            origin,
            began,
            ended,
            log.length.cast_signed()
        ];
        if self.0.prepare_cached(sql)?.exists(values)? {
            return Ok(Arrival::Known);
        }
        let replaced = self.remove_superseded(
            "origin IN (SELECT id FROM origins WHERE person NOT NULL)",
            log,
        )?;
        self.insert(origin, log)?;
        Ok(if replaced > 0 {
            Arrival::Longer
        } else {
            Arrival::New
        })
    }

    /// Removes a log, and puts what is to be `kept` of it in its place.
    pub fn forget(
        &self,
        log: LogId,
        origin: OriginId,
        kept: Option<&NewLog>,
    ) -> Result<(), StoreError> {
        self.run("DELETE FROM logs WHERE id = ?", [log])?;
        self.run("UPDATE origins SET listed_at = NULL WHERE id = ?", [origin])?;
        self.run("DELETE FROM session_searches WHERE origin = ?", [origin])?;
        kept.map_or(Ok(()), |kept| self.insert(origin, kept))
    }

    /// Removes the hook's calls, the quota readings and the attempts of a thread whose logs are forgotten whole.
    pub fn forget_records(&self, thread: &str) -> Result<(), StoreError> {
        self.run("DELETE FROM hook_calls WHERE session = ?", [thread])?;
        self.run("DELETE FROM reported_quotas WHERE session = ?", [thread])?;
        self.run("DELETE FROM attempts WHERE thread = ?", [thread])
            .map(drop)
    }

    /// Removes every log of `origin`.
    pub fn forget_origin(&self, origin: OriginId) -> Result<(), StoreError> {
        self.run("DELETE FROM logs WHERE origin = ?", [origin])?;
        self.run("DELETE FROM session_searches WHERE origin = ?", [origin])?;
        self.run("DELETE FROM origins WHERE id = ?", [origin])
            .map(drop)
    }

    /// Removes the folders and keys that no log refers to any more, and the kept answers.
    pub fn remove_unused(&self) -> Result<(), StoreError> {
        Ok(self.0.execute_batch(
            "DELETE FROM work_folders WHERE key NOT IN (SELECT work_folder FROM logs WHERE work_folder NOT NULL);
             DELETE FROM family_keys WHERE family NOT IN (SELECT family FROM logs);
             DELETE FROM answers;",
        )?)
    }

    fn remove_superseded(&self, origins: &str, log: &NewLog) -> Result<usize, StoreError> {
        let (began, ended) = milliseconds(log.life);
        self.run(
            &format!("DELETE FROM logs INDEXED BY logs_by_thread WHERE {origins} AND stamp IS NULL AND {IS_SUPERSEDED}"),
            named_params! {
                ":thread": log.thread, ":name": log.name(), ":began": began, ":ended": ended,
                ":path": log.path, ":length": log.length.cast_signed(),
            },
        )
    }

    fn insert(&self, origin: OriginId, log: &NewLog) -> Result<(), StoreError> {
        let folder_key = log
            .work_folder
            .as_ref()
            .map(|folder| stable_key(folder, &[]).cast_signed());
        if folder_key.is_some() {
            self.run(
                "INSERT OR IGNORE INTO work_folders VALUES (?, ?)",
                params![folder_key, log.work_folder],
            )?;
        }
        let ((began, ended), (first_request, last_request)) =
            (milliseconds(log.life), milliseconds(log.requests));
        self.run(
            "INSERT INTO logs (origin, path, name, stamp, length, family, thread, owner, work_folder,
                               began, ended, first_request, last_request, opening)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                origin,
                log.path,
                log.name(),
                log.stamp.map(u64::cast_signed),
                log.length.cast_signed(),
                self.join_family(log)?,
                log.thread,
                log.owner,
                folder_key,
                began,
                ended,
                first_request,
                last_request,
                log.opening.map(u64::cast_signed),
            ],
        )?;
        let sql = "INSERT INTO log_contents VALUES (last_insert_rowid(), ?, ?, ?, ?)";
        self.run(
            sql,
            params![log.digest, log.timeline, log.context, log.reader],
        )
        .map(drop)
    }

    /// The family of `log`. All families that share a key with it become one.
    fn join_family(&self, log: &NewLog) -> Result<i64, StoreError> {
        let mut find = self
            .0
            .prepare_cached("SELECT family FROM family_keys WHERE key = ?")?;
        let (mut families, mut new_keys): (Vec<i64>, Vec<i64>) = Default::default();
        for key in log.family_keys.iter().map(|key| key.cast_signed()) {
            match find.query_row([key], |row| row.get(0)).optional()? {
                Some(family) if families.contains(&family) => {}
                Some(family) => families.push(family),
                None => new_keys.push(key),
            }
        }
        let alone = || stable_key(log.path.as_bytes(), &[]).cast_signed();
        let family = families
            .pop()
            .or(new_keys.first().copied())
            .unwrap_or_else(alone);
        for other in families {
            self.run(
                "UPDATE logs SET family = ? WHERE family = ?",
                [family, other],
            )?;
            self.run(
                "UPDATE family_keys SET family = ? WHERE family = ?",
                [family, other],
            )?;
        }
        for key in new_keys {
            self.run("INSERT INTO family_keys VALUES (?, ?)", [key, family])?;
        }
        Ok(family)
    }

    fn run(&self, sql: &str, values: impl Params) -> Result<usize, StoreError> {
        Ok(self.0.prepare_cached(sql)?.execute(values)?)
    }
}

fn milliseconds(span: Option<Span>) -> (Option<i64>, Option<i64>) {
    span.map(|span| (span.start.as_millisecond(), span.end.as_millisecond()))
        .unzip()
}
