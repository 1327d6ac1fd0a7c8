//! When the hook ran, and since when each policy has been as it is.
//!
//! The hook appends to a journal, and whoever reads the journal copies it to the database, which
//! keeps it permanently. If either fails, records are lost and nothing else is affected.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use foldhash::HashSet;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::journal::Journal;
use super::{ClaudeWorkspace, Workspace};
use crate::agents::claude;
use crate::agents::codex::{Home, log};
use crate::model::decision::{HookCall, PolicySighting, Rulings};
use crate::model::{Agent, stable_key};
use crate::policy::{Mode, Policy, PolicyFile};
use crate::store::{Store, StoreError};

const JOURNAL: Journal = Journal {
    name: "hook-calls-v1",
    rotate_at_bytes: 1 << 20,
};
const STORE_PATIENCE: Duration = Duration::from_millis(500);
/// How far back spawns without the hook are looked for.
const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Serialize, Deserialize)]
struct JournalEntry {
    #[serde(flatten)]
    call: HookCall,
    policy: Vec<PolicySighting>,
}

/// The records of one Codex home.
#[derive(Debug)]
pub struct Records {
    home: Home,
    data_folder: Option<PathBuf>,
    calls: Vec<HookCall>,
    sightings: Mutex<Vec<PolicySighting>>,
    unhooked: OnceLock<Vec<(Timestamp, PathBuf)>>,
}

/// Children that ran although the hook was never asked about their sessions.
#[derive(Clone, Copy, Debug, Serialize, thiserror::Error)]
#[error(
    "{children} {} ran without the hook, the latest at {}",
    if *children == 1 { "subagent" } else { "subagents" },
    latest.strftime("%F %R UTC")
)]
pub struct MissedSpawns {
    children: usize,
    pub latest: Timestamp,
}

impl MissedSpawns {
    pub fn advice(agent: Agent) -> &'static str {
        match agent {
            Agent::Codex => {
                "restart Codex from a terminal that finds `spawnwise`, after `codex app-server daemon stop`; \
                 for the desktop app or an editor, link `spawnwise` into a folder on its PATH"
            }
            Agent::Claude => {
                "restart Claude Code in the project's top folder, with `spawnwise` on its PATH, \
                 and without --bare or --safe-mode"
            }
        }
    }
}

pub(super) fn record(home: &Home, call: HookCall, policy: Option<&Policy>) {
    let files = policy.map(Policy::sources).unwrap_or_default();
    let policy = files.iter().filter_map(sighting).collect();
    // The spawn matters more than its record.
    let _ = JOURNAL.append(home, &JournalEntry { call, policy });
}

/// All that the hook has decided in these homes.
pub fn rulings(homes: &[Home], data_folder: Option<&Path>) -> Rulings {
    homes
        .iter()
        .flat_map(|home| Records::load(home, data_folder).calls)
        .collect()
}

impl Records {
    pub fn load(home: &Home, data_folder: Option<&Path>) -> Self {
        let (mut calls, mut sightings) = (Vec::new(), Vec::new());
        for JournalEntry { call, policy } in JOURNAL.read(home) {
            calls.push(call);
            for sighting in policy {
                if !sightings.contains(&sighting) {
                    sightings.push(sighting);
                }
            }
        }
        let exchange = |folder| -> Result<_, StoreError> {
            let mut store = Store::open(folder, STORE_PATIENCE)?;
            let stored = (store.hook_calls(home.path())?, store.policy_sightings()?);
            let known: HashSet<_> = stored
                .0
                .iter()
                .map(|call| (&call.session, &call.call))
                .collect();
            if calls
                .iter()
                .any(|call| !known.contains(&(&call.session, &call.call)))
            {
                // A busy database gets them from the next reader.
                let _ = store
                    .add_policy_sightings(&sightings)
                    .and_then(|()| store.add_hook_calls(home.path(), &calls));
            }
            drop(known);
            Ok(stored)
        };
        if let Some(Ok(stored)) = data_folder.map(exchange) {
            calls.extend(stored.0);
            sightings.extend(stored.1);
        }
        Self {
            home: home.clone(),
            data_folder: data_folder.map(Path::to_owned),
            calls,
            sightings: Mutex::new(sightings),
            unhooked: OnceLock::new(),
        }
    }

    /// When the content of the policy last changed. What ran earlier ran under another, or none.
    pub fn policy_since(&self, policy: &Policy) -> Option<Timestamp> {
        let files = policy.sources().iter().filter_map(sighting).collect();
        self.unchanged_since(files).into_iter().max()
    }

    /// Since when any file has had our hooks as they are now. Each hook comes with its file.
    fn installed_since<'a>(
        &self,
        hooks: impl Iterator<Item = (&'a Path, String)>,
    ) -> Option<Timestamp> {
        let mut files: BTreeMap<&Path, String> = BTreeMap::new();
        hooks.for_each(|(file, hook)| *files.entry(file).or_default() += &hook);
        let sighting = |(path, hooks): (&Path, String)| {
            Some(PolicySighting {
                path: path.to_owned(),
                digest: format!("{:016x}", stable_key(hooks.as_bytes(), &[])),
                modified: modified(path)?,
            })
        };
        let files = files.into_iter().filter_map(sighting).collect();
        self.unchanged_since(files).into_iter().min()
    }

    /// Since when each file has had the content that it has `now`. This also records that content.
    fn unchanged_since(&self, mut now: Vec<PolicySighting>) -> Vec<Timestamp> {
        let mut seen = self
            .sightings
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let since = now.iter().map(|file| file.unchanged_since(&seen)).collect();
        now.retain(|file| !seen.contains(file));
        if let Some(folder) = self.data_folder.as_ref().filter(|_| !now.is_empty()) {
            // Without this record, the file's modification time is used instead.
            let _ = Store::open(folder, STORE_PATIENCE)
                .and_then(|mut store| store.add_policy_sightings(&now));
        }
        seen.extend(now);
        since
    }

    /// The recent children in this project since the hook last ran in it, or was installed.
    pub fn missed_spawns(&self, workspace: &Workspace, now: Timestamp) -> Option<MissedSpawns> {
        let policy = workspace
            .enforced_policy()
            .filter(|policy| policy.enforce.mode != Mode::Off)?;
        let hooks = workspace.our_hooks();
        let installed = self.installed_since(hooks.map(|it| (&*it.place.file, it.hash.clone())))?;
        let root = &workspace.config.project.root;
        let here = self
            .calls
            .iter()
            .filter(|call| call.agent == Agent::Codex && call.folder.starts_with(root));
        let since = here
            .map(|call| call.at)
            .chain(self.policy_since(policy))
            .fold(installed, Timestamp::max);
        let unhooked = self
            .unhooked
            .get_or_init(|| self.unhooked_children(now))
            .iter();
        let missed: Vec<_> = unhooked
            .filter(|(born, folder)| *born > since && folder.starts_with(root))
            .collect();
        Some(MissedSpawns {
            children: missed.len(),
            latest: missed.iter().map(|(born, _)| *born).max()?,
        })
    }

    /// The same for Claude Code. A workflow's agents are left out, since the hook never sees them.
    pub fn missed_claude_spawns(
        &self,
        workspace: &ClaudeWorkspace,
        now: Timestamp,
    ) -> Option<MissedSpawns> {
        let policy = workspace.policy.as_ref()?;
        let hooks = workspace.our_hooks();
        let hooks = hooks.map(|it| {
            (
                &*it.file.json.path,
                format!("{} {}", it.matcher, it.handler),
            )
        });
        let installed = self.installed_since(hooks)?;
        let root = &workspace.config.root;
        let calls = || self.calls.iter().filter(|it| it.agent == Agent::Claude);
        let since = (calls().filter(|call| call.folder.starts_with(root)))
            .map(|call| call.at)
            .chain(self.policy_since(policy))
            .chain(now.checked_sub(RECENT).ok())
            .fold(installed, Timestamp::max);
        let sessions = claude::sessions::latest(&workspace.config.home).into_iter();
        let starts: Vec<_> = sessions
            .take_while(|session| session.modified > since)
            .filter(|session| calls().all(|call| call.session != session.id))
            .filter(|session| session.folder().is_some_and(|it| it.starts_with(root)))
            .flat_map(|session| claude::hook::child_records(&session.main_log))
            .filter(|record| !claude::hook::is_of_workflow(record))
            .filter_map(|record| modified(&record).filter(|start| *start > since))
            .collect();
        Some(MissedSpawns {
            children: starts.len(),
            latest: starts.into_iter().max()?,
        })
    }

    /// The time and folder of each recent child whose session has no record.
    fn unhooked_children(&self, now: Timestamp) -> Vec<(Timestamp, PathBuf)> {
        // The hook of the first release kept no records, so their absence means nothing until then.
        let first_record = self.calls.iter().map(|call| call.at).min();
        let recording = first_record.into_iter().chain(program_installed()).min();
        let since = recording.max(now.checked_sub(RECENT).ok());
        let hooked: HashSet<&str> = self
            .calls
            .iter()
            .map(|call| call.session.as_str())
            .collect();
        let child = |file: PathBuf| {
            let born = i64::try_from(log::birth(log::named_thread(&file)?)?).ok()?;
            let born = Timestamp::from_millisecond(born)
                .ok()
                .filter(|born| Some(*born) > since)?;
            let header = log::header(&file).filter(|header| header.depth > 0)?;
            let is_hooked = hooked.contains(header.session.as_deref()?);
            (!is_hooked).then_some((born, header.folder.path.into()))
        };
        log::list(&self.home, None)
            .logs
            .into_iter()
            .filter_map(child)
            .collect()
    }
}

fn sighting(file: &PolicyFile) -> Option<PolicySighting> {
    Some(PolicySighting {
        path: file.path.clone(),
        digest: file.digest(),
        modified: modified(&file.path)?,
    })
}

fn modified(path: &Path) -> Option<Timestamp> {
    fs::metadata(path).ok()?.modified().ok()?.try_into().ok()
}

/// An archive keeps the time of the build as the modification time, so creation counts too.
fn program_installed() -> Option<Timestamp> {
    let file = fs::metadata(std::env::current_exe().ok()?).ok()?;
    file.created()
        .ok()
        .max(file.modified().ok())?
        .try_into()
        .ok()
}
