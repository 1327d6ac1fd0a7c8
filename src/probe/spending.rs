//! Where the budget and the quota stand for a spawn that is explained.

use std::cmp::Reverse;
use std::path::Path;

use crate::agents::codex::{Home, log};
use crate::error::Hinted;
use crate::model::Header;
use crate::policy::{Enforce, Standing};
use crate::workspace::Workspace;
use crate::workspace::hook::{Meter, Reading};

/// What `--session` takes for the project's latest session.
const LAST: &str = "last";

/// The default is a session that has spent nothing, under no quota.
#[derive(Debug, Default)]
pub struct Spending {
    pub(super) standing: Standing,
    pub(super) notes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("there is no session `{0}`")]
pub struct NoSuchSession(String);

impl Hinted for NoSuchSession {
    fn hint(&self) -> Option<String> {
        Some("`spawnwise usage --by session` lists the ids".to_owned())
    }
}

impl Spending {
    /// As the hook would find them in `session`. A new session has spent nothing, and shares the
    /// account's quota with the latest one.
    pub fn read(
        meter: Meter,
        workspace: &Workspace,
        enforce: &Enforce,
        session: Option<&str>,
    ) -> Result<Self, NoSuchSession> {
        let root = &workspace.config.project.root;
        let is_here = |header: &Header| Path::new(&header.folder.path).starts_with(root);
        let read = |wanted: &dyn Fn(&Header) -> bool| {
            Some(meter.read(&latest_session(meter.home, wanted)?, enforce))
        };

        let mut notes = Vec::new();
        let standing = if let Some(id) = session {
            let found = match id {
                LAST => read(&is_here),
                _ => read(&|header| header.id.starts_with(id) || header.id.ends_with(id)),
            };
            let Reading {
                standing, troubles, ..
            } = found.ok_or_else(|| NoSuchSession(id.to_owned()))?;
            notes.extend(
                troubles
                    .iter()
                    .map(|trouble| format!("The hook would warn: {trouble}.")),
            );
            notes.extend(standing.spent.zip(enforce.budget_usd).map(|(spent, limit)| {
                format!("This session has cost {spent}, and spawns stop at budget_usd = {limit}.")
            }));
            standing
        } else {
            notes.extend(enforce.budget_usd.map(|limit| {
                let latest = read(&is_here).and_then(|reading| reading.standing.spent);
                let latest = latest.map(|spent| format!(" The latest one here has cost {spent}; `--session {LAST}` explains a spawn in it."));
                format!("This is for a new session, whose spawns stop at budget_usd = {limit}.{}", latest.unwrap_or_default())
            }));
            let latest = enforce.max_quota_percent.and_then(|_| read(&|_| true));
            Standing {
                spent_today: enforce.daily_budget_usd.map(|_| meter.today(&[])),
                quota_percent: latest.and_then(|reading| reading.standing.quota_percent),
                ..Standing::default()
            }
        };
        notes.extend(enforce.max_quota_percent.map(|limit| match standing.quota_percent {
            Some(used) => format!("The quota was last {used}% used, and spawns stop at max_quota_percent = {limit}."),
            None => format!("The logs have no current quota reading for max_quota_percent = {limit} to apply to."),
        }));
        notes.extend(standing.spent_today.zip(enforce.daily_budget_usd).map(|(spent, limit)| {
            format!("Today's sessions have cost {spent}, and spawns stop at daily_budget_usd = {limit}.")
        }));
        Ok(Self { standing, notes })
    }
}

/// The session of the most recently written log whose header is `wanted`.
fn latest_session(home: &Home, wanted: &dyn Fn(&Header) -> bool) -> Option<String> {
    let mut logs = log::list(home, None).logs;
    logs.sort_by_cached_key(|file| Reverse(file.metadata().and_then(|file| file.modified()).ok()));
    let header = logs
        .iter()
        .filter_map(|file| log::header(file))
        .find(wanted)?;
    Some(header.session.unwrap_or(header.id))
}
