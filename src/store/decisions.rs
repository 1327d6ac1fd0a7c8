//! What the hook has seen, and each content that a policy file has had.

use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Row, params};

use super::{Store, StoreError};
use crate::model::Agent;
use crate::model::decision::{HookCall, PolicySighting};

impl Store {
    /// Adds those that are not stored yet.
    pub fn add_hook_calls(&mut self, home: &Path, calls: &[HookCall]) -> Result<(), StoreError> {
        self.write(|transaction| {
            let mut insert = transaction
                .prepare("INSERT OR IGNORE INTO hook_calls VALUES (?, ?, ?, ?, ?, ?, ?)")?;
            for HookCall {
                at,
                agent,
                session,
                call,
                folder,
                ruling,
            } in calls
            {
                insert.execute(params![
                    session,
                    call,
                    nanoseconds(*at),
                    home.to_string_lossy(),
                    folder.to_string_lossy(),
                    ruling
                        .as_ref()
                        .and_then(|ruling| serde_json::to_string(ruling).ok()),
                    agent.id(),
                ])?;
            }
            Ok(())
        })
    }

    pub fn hook_calls(&self, home: &Path) -> Result<Vec<HookCall>, StoreError> {
        let mut select = self.connection.prepare(
            "SELECT session, call, at, folder, ruling, agent FROM hook_calls WHERE home = ?",
        )?;
        let calls = select.query_map([home.to_string_lossy()], |row| {
            Ok(HookCall {
                session: row.get(0)?,
                call: row.get(1)?,
                at: time(row, 2)?,
                agent: match row.get::<_, String>(5)? == Agent::Claude.id() {
                    true => Agent::Claude,
                    false => Agent::Codex,
                },
                folder: row.get::<_, String>(3)?.into(),
                ruling: row
                    .get::<_, Option<String>>(4)?
                    .and_then(|json| serde_json::from_str(&json).ok()),
            })
        })?;
        Ok(calls.collect::<Result<_, _>>()?)
    }

    /// Adds those that are not stored yet.
    pub fn add_policy_sightings(&mut self, sightings: &[PolicySighting]) -> Result<(), StoreError> {
        self.write(|transaction| {
            let mut insert =
                transaction.prepare("INSERT OR IGNORE INTO policy_sightings VALUES (?, ?, ?)")?;
            for PolicySighting {
                path,
                digest,
                modified,
            } in sightings
            {
                insert.execute(params![
                    path.to_string_lossy(),
                    digest,
                    nanoseconds(*modified)
                ])?;
            }
            Ok(())
        })
    }

    pub fn policy_sightings(&self) -> Result<Vec<PolicySighting>, StoreError> {
        let mut select = self
            .connection
            .prepare("SELECT path, digest, modified FROM policy_sightings")?;
        let sightings = select.query_map([], |row| {
            Ok(PolicySighting {
                path: row.get::<_, String>(0)?.into(),
                digest: row.get(1)?,
                modified: time(row, 2)?,
            })
        })?;
        Ok(sightings.collect::<Result<_, _>>()?)
    }
}

fn nanoseconds(time: Timestamp) -> i64 {
    time.as_nanosecond().try_into().unwrap_or(i64::MAX)
}

fn time(row: &Row<'_>, column: usize) -> rusqlite::Result<Timestamp> {
    Ok(Timestamp::from_nanosecond(row.get::<_, i64>(column)?.into()).unwrap_or_default())
}
