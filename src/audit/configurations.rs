//! Loads the configuration of each session's project when it is first needed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;

use super::configuration::Configuration;
use crate::agents::claude;
use crate::agents::codex::Home;
use crate::model::{Agent, Notice, Thread};
use crate::workspace::warnings::{self, HookWarning};
use crate::workspace::{MissedSpawns, Records};

/// Where the agents' settings, the policy and the hook's records are.
#[derive(Clone, Copy, Debug)]
pub struct Homes<'a> {
    /// They hold the policy and the hook's journal for both agents.
    pub codex: &'a [Home],
    pub claude: &'a claude::Home,
    /// Without it, only the hook's recent calls are known.
    pub data_folder: Option<&'a Path>,
}

pub struct Configurations<'a> {
    homes: Homes<'a>,
    loaded: Mutex<Loaded<'a>>,
}

/// The first part of each key is the path of a Codex home.
#[derive(Default)]
struct Loaded<'a> {
    records: BTreeMap<&'a Path, Records>,
    configurations: BTreeMap<(&'a Path, Agent, PathBuf), Arc<Configuration>>,
}

impl<'a> Configurations<'a> {
    pub fn new(homes: Homes<'a>) -> Self {
        Self {
            homes,
            loaded: Mutex::default(),
        }
    }

    /// An imported session ran under another machine's files, of which we know nothing.
    pub fn of(&self, root: &Thread) -> Arc<Configuration> {
        match Home::of_log(&root.log, self.homes.codex).filter(|_| !root.is_imported()) {
            Some(home) => self.get(home, root.agent, Path::new(&root.folder)),
            None => Configuration::unknown(root.agent).into(),
        }
    }

    /// What `agent` would load if it were started in `folder`.
    pub(super) fn in_folder(&self, agent: Agent, folder: &Path) -> Arc<Configuration> {
        match self.homes.codex.first() {
            Some(home) => self.get(home, agent, folder),
            None => Configuration::unknown(agent).into(),
        }
    }

    fn get(&self, home: &'a Home, agent: Agent, folder: &Path) -> Arc<Configuration> {
        let Loaded {
            records,
            configurations,
        } = &mut *self.loaded();
        let load = || {
            let mut configuration = Configuration::load(agent, home, self.homes.claude, folder);
            if let Some(policy) = &configuration.policy {
                let load = || Records::load(home, self.homes.data_folder);
                let records = records.entry(home.path()).or_insert_with(load);
                configuration.policy_since = records.policy_since(policy);
            }
            Arc::new(configuration)
        };
        let key = (home.path(), agent, folder.to_owned());
        configurations.entry(key).or_insert_with(load).clone()
    }

    /// The files that could not be read in the configurations that were loaded so far.
    pub fn faults(&self) -> Vec<Notice> {
        let loaded = self.loaded();
        let all = loaded.configurations.values();
        all.flat_map(|one| one.faults.iter().cloned()).collect()
    }

    /// The faults, and what went wrong with the hook for an agent and at a time that the audit `covers`. Call this last.
    pub(super) fn warnings(&self, covers: impl Fn(Agent, Timestamp) -> bool) -> Vec<Notice> {
        let mut notices = self.faults();
        let loaded = self.loaded();
        for ((home, agent, _), configuration) in &loaded.configurations {
            let missed =
                (loaded.records.get(home)).and_then(|records| configuration.missed_spawns(records));
            let Some((project, missed)) =
                missed.filter(|(_, missed)| covers(*agent, missed.latest))
            else {
                continue;
            };
            let advice = match agent {
                Agent::Codex => format!(
                    "If `spawnwise check` finds no other cause, {}",
                    MissedSpawns::advice(Agent::Codex)
                ),
                Agent::Claude => "Run `spawnwise check --agent claude`".to_owned(),
            };
            notices.push(Notice {
                code: "hook-missed",
                message: format!("in {}, {missed}. {advice}", project.display()),
            });
        }
        drop(loaded);

        for home in self.homes.codex {
            // A change to the policy clears what the hook said under the one before.
            let is_current = |warning: &HookWarning| {
                let folder = warning.project.as_deref().unwrap_or(home.path());
                covers(warning.agent, warning.at)
                    && self.get(home, warning.agent, folder).policy_since <= Some(warning.at)
            };
            let current = warnings::read(home).into_iter().filter(is_current);
            notices.extend(current.map(|HookWarning { at, message, .. }| Notice {
                code: "hook",
                message: format!("the hook warned on {}: {message}", at.strftime("%F")),
            }));
        }
        notices.sort();
        notices.dedup();
        notices
    }

    fn loaded(&self) -> MutexGuard<'_, Loaded<'a>> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
