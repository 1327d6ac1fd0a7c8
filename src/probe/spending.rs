//! The spending and the quota that `explain` compares with the limits.

use std::cmp::Reverse;
use std::path::Path;

use crate::agents::claude;
use crate::agents::codex::log;
use crate::error::Hinted;
use crate::ledger::Ledger;
use crate::model::Agent;
use crate::policy::{Policy, SessionState};
use crate::workspace::hook::{SessionSpending, SpendingReader};

/// What `--session` takes for the project's latest session.
const LAST: &str = "last";

/// The default is a session that has spent nothing, under no quota.
#[derive(Debug, Default)]
pub struct AssumedSpending {
    pub(super) state: SessionState,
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

impl AssumedSpending {
    /// As the hook would find them in `session`. A new session has spent nothing, and shares the
    /// account's quota with the latest one.
    pub fn read(
        reader: SpendingReader,
        root: &Path,
        policy: &Policy,
        session: Option<&str>,
    ) -> Result<Self, NoSuchSession> {
        let mut enforce = policy.enforce;
        enforce
            .max_quota_percent
            .take_if(|_| reader.agent == Agent::Claude);
        let is_here = |_: &str, folder: &Path| folder.starts_with(root);
        let read = |wanted: Wanted| Some(reader.read(&latest_session(reader, wanted)?, policy));

        let mut notes = Vec::new();
        let state = if let Some(id) = session {
            let found = match id {
                LAST => read(&is_here),
                _ => read(&|thread, _| thread.starts_with(id) || thread.ends_with(id)),
            };
            let SessionSpending {
                state, problems, ..
            } = found.ok_or_else(|| NoSuchSession(id.to_owned()))?;
            notes.extend(
                problems
                    .iter()
                    .map(|problem| format!("The hook would warn: {problem}.")),
            );
            notes.extend(state.spent.zip(enforce.budget_usd).map(|(spent, limit)| {
                format!("This session has cost {spent}, and spawns stop at budget_usd = {limit}.")
            }));
            state
        } else {
            notes.extend(enforce.budget_usd.map(|limit| {
                let latest = read(&is_here).and_then(|reading| reading.state.spent);
                let latest = latest.map(|spent| format!(" The latest one here has cost {spent}; `--session {LAST}` explains a spawn in it."));
                format!("This is for a new session, whose spawns stop at budget_usd = {limit}.{}", latest.unwrap_or_default())
            }));
            let latest = enforce
                .max_quota_percent
                .and_then(|_| reader.latest_quota());
            SessionState {
                spent_today: enforce
                    .daily_budget_usd
                    .map(|_| reader.today(policy, &Ledger::default())),
                quota_percent: latest.and_then(|quota| quota.used_percent_at(reader.now)),
                ..SessionState::default()
            }
        };
        notes.extend(enforce.max_quota_percent.map(|limit| match state.quota_percent {
            Some(used) => format!("The quota was last {used}% used, and spawns stop at max_quota_percent = {limit}."),
            None => format!("The logs have no current quota reading for max_quota_percent = {limit} to apply to."),
        }));
        notes.extend(state.spent_today.zip(enforce.daily_budget_usd).map(|(spent, limit)| {
            format!("Today's sessions have cost {spent}, and spawns stop at daily_budget_usd = {limit}.")
        }));
        Ok(Self { state, notes })
    }
}

/// Chooses a thread by its id and its folder.
type Wanted<'a> = &'a dyn Fn(&str, &Path) -> bool;

/// The session of the most recently written log that is `wanted`.
fn latest_session(reader: SpendingReader, wanted: Wanted) -> Option<String> {
    if reader.agent == Agent::Claude {
        let mut sessions = claude::sessions::latest(reader.claude_home).into_iter();
        let found = sessions.find(|it| wanted(&it.id, &it.folder().unwrap_or_default()));
        return Some(found?.id);
    }
    let mut logs = log::list(reader.codex_home, None).logs;
    logs.sort_by_cached_key(|file| Reverse(file.metadata().and_then(|file| file.modified()).ok()));
    let header = logs
        .iter()
        .filter_map(|file| log::header(file))
        .find(|header| wanted(&header.id, Path::new(&header.folder.path)))?;
    Some(header.session.unwrap_or(header.id))
}
