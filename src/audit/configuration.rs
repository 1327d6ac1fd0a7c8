//! The presets and the policy of each session's project, as they are today.
//!
//! Logs keep a spawn's arguments from before any preset or hook changed them. Only these files can
//! say whether a difference was meant.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use jiff::Timestamp;

use super::{Rule, Surroundings};
use crate::agents::codex::config::{Config, Located};
use crate::agents::codex::presets::{BUILT_IN, Presets};
use crate::agents::codex::{Home, program};
use crate::catalog::models::Models;
use crate::check;
use crate::ledger::Ledger;
use crate::model::{Conditions, Notice, SpawnRequest, Thread};
use crate::policy::{self, Decision, Mode, Policy, Reason, SessionState, Verdict};
use crate::sys::text::Place;
use crate::workspace::warnings::{self, HookWarning};
use crate::workspace::{MissedSpawns, Records, Workspace};

/// Loads each project's configuration when a session first needs it.
pub(super) struct Configurations<'a> {
    homes: &'a [Home],
    data_folder: Option<&'a Path>,
    loaded: Mutex<Loaded<'a>>,
    /// That of the folder in which the user is.
    pub here: Arc<Configuration>,
}

/// Both are keyed by the path of the home.
#[derive(Default)]
struct Loaded<'a> {
    records: BTreeMap<&'a Path, Records>,
    configurations: BTreeMap<(&'a Path, PathBuf), Arc<Configuration>>,
}

/// What Codex loads in one folder.
#[derive(Default)]
pub struct Configuration {
    /// `None` if the config cannot be read.
    workspace: Option<Workspace>,
    /// As the hook enforces it.
    pub policy: Option<Policy>,
    policy_since: Option<Timestamp>,
    /// The files that could not be read. The audit goes on without them.
    faults: Vec<Notice>,
    models: OnceLock<Models>,
    triggers: OnceLock<Vec<Place>>,
}

/// Which of a child's model and effort something other than its spawn accounts for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Chosen {
    pub model: bool,
    pub effort: bool,
}

impl<'a> Configurations<'a> {
    pub fn new(surroundings: Surroundings<'a>) -> Self {
        let mut configurations = Self {
            homes: surroundings.homes,
            data_folder: surroundings.data_folder,
            loaded: Mutex::default(),
            here: Arc::default(),
        };
        if let Some(home) = surroundings.homes.first() {
            configurations.here = configurations.get(home, surroundings.folder);
        }
        configurations
    }

    /// An imported session ran under another machine's files, of which we know nothing.
    pub fn of(&self, root: &Thread) -> Arc<Configuration> {
        let home = Home::of_log(&root.log, self.homes)
            .filter(|_| !root.is_imported() && root.agent == crate::model::Agent::Codex);
        home.map(|home| self.get(home, Path::new(&root.folder)))
            .unwrap_or_default()
    }

    fn get(&self, home: &'a Home, folder: &Path) -> Arc<Configuration> {
        let Loaded {
            records,
            configurations,
        } = &mut *self.loaded();
        let load = || {
            let mut configuration = Configuration::read(home, folder);
            if let Some(policy) = &configuration.policy {
                let load = || Records::load(home, self.data_folder);
                configuration.policy_since = records
                    .entry(home.path())
                    .or_insert_with(load)
                    .policy_since(policy);
            }
            Arc::new(configuration)
        };
        let key = (home.path(), folder.to_owned());
        configurations.entry(key).or_insert_with(load).clone()
    }

    /// What went wrong in the configurations that were asked for, and what the hook reported at a time that
    /// the audit `covers`. Call this last.
    pub fn warnings(&self, covers: impl Fn(Timestamp) -> bool) -> Vec<Notice> {
        let mut notices = Vec::new();
        let loaded = self.loaded();
        for ((home, _), configuration) in &loaded.configurations {
            notices.extend(configuration.faults.iter().cloned());
            let Some((workspace, records)) = configuration
                .workspace
                .as_ref()
                .zip(loaded.records.get(home))
            else {
                continue;
            };
            let missed = records.missed_spawns(workspace, Timestamp::now());
            notices.extend(
                missed
                    .filter(|missed| covers(missed.latest))
                    .map(|missed| Notice {
                        code: "hook-missed",
                        message: format!(
                            "in {}, {missed}. If `spawnwise check` finds no other cause, {}",
                            workspace.config.project.root.display(),
                            MissedSpawns::ADVICE
                        ),
                    }),
            );
        }
        drop(loaded);

        for home in self.homes {
            // A change to the policy clears what the hook said under the one before.
            let is_current = |warning: &HookWarning| {
                let folder = warning.project.as_deref().unwrap_or(home.path());
                covers(warning.at) && self.get(home, folder).policy_since <= Some(warning.at)
            };
            notices.extend(
                warnings::read(home)
                    .into_iter()
                    .filter(is_current)
                    .map(|warning| Notice {
                        code: "hook",
                        message: format!(
                            "the hook warned on {}: {}",
                            warning.at.strftime("%F"),
                            warning.message
                        ),
                    }),
            );
        }
        notices.sort();
        notices.dedup();
        notices
    }

    fn loaded(&self) -> MutexGuard<'_, Loaded<'a>> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Configuration {
    /// A file that cannot be read is reported, and the caller goes on without it.
    pub fn load(home: &Home, folder: &Path, warnings: &mut Vec<Notice>) -> Self {
        let mut configuration = Self::read(home, folder);
        let policy = configuration.policy.as_ref();
        configuration.policy_since =
            policy.and_then(|policy| Records::load(home, None).policy_since(policy));
        warnings.append(&mut configuration.faults);
        configuration
    }

    fn read(home: &Home, folder: &Path) -> Self {
        let notice = |code, error: &dyn std::error::Error| Notice {
            code,
            message: format!("{error}. Children are judged without that file"),
        };
        match Config::load(home, folder).map(Workspace::tolerant) {
            Ok(workspace) => Self {
                policy: workspace
                    .enforced_policy()
                    .filter(|policy| policy.has_routes())
                    .cloned(),
                faults: workspace
                    .faults
                    .iter()
                    .map(|error| notice("broken-policy", error))
                    .collect(),
                workspace: Some(workspace),
                ..Self::default()
            },
            Err(error) => Self {
                faults: vec![notice("broken-config", &error)],
                ..Self::default()
            },
        }
    }

    fn config(&self) -> Option<&Config> {
        self.workspace.as_ref().map(|workspace| &workspace.config)
    }

    fn presets(&self) -> &Presets {
        static NONE: LazyLock<Presets> = LazyLock::new(Presets::default);
        self.workspace
            .as_ref()
            .map_or(&NONE, |workspace| &workspace.presets)
    }

    pub(super) fn silences(&self, rule: Rule) -> bool {
        self.policy
            .as_ref()
            .is_some_and(|policy| policy.ignored_rules.iter().any(|name| name == rule.name()))
    }

    /// The lines of today's instructions that ask Codex to delegate.
    pub(super) fn delegation_triggers(&self) -> &[Place] {
        let find = |config: &Config| check::delegation_triggers(&config.home, &config.project.cwd);
        self.triggers
            .get_or_init(|| self.config().map(find).unwrap_or_default())
    }

    /// The policy, unless it is switched off or the session of `root` began before it.
    pub(super) fn policy_over(&self, root: &Thread) -> Option<&Policy> {
        let is_older = self
            .policy_since
            .zip(root.started())
            .is_some_and(|(since, began)| since <= began);
        self.policy
            .as_ref()
            .filter(|policy| is_older && policy.enforce.mode != Mode::Off)
    }

    pub(super) fn decide(
        &self,
        policy: &Policy,
        request: &SpawnRequest,
        state: SessionState,
    ) -> Decision {
        let models = || {
            self.config()
                .map_or_else(Models::built_in, program::built_in_models)
        };
        policy::decide(
            policy,
            &policy::Spawn {
                request,
                target: policy::Target::Codex {
                    presets: self.presets(),
                    models: self.models.get_or_init(models),
                },
                state,
            },
        )
    }

    /// What a preset accounts for. One that has since been removed may have pinned anything.
    pub(super) fn pinned(&self, request: &SpawnRequest, got: &Conditions) -> Chosen {
        let is_gone = request
            .agent_type
            .as_deref()
            .is_some_and(|name| !BUILT_IN.contains(&name));
        match self.presets().applying_to(request) {
            Some(preset) => Chosen::matching(preset.model.as_ref(), preset.effort.as_ref(), got),
            None => Chosen {
                model: is_gone,
                effort: is_gone,
            },
        }
    }

    /// What the `[agents]` defaults account for, if they were there when the session of `root` began.
    pub(super) fn defaulted(&self, root: &Thread, got: &Conditions) -> Chosen {
        let Some(config) = self.config() else {
            return Chosen::default();
        };
        let was_there = |value: &Located<String>| {
            let modified = value
                .place
                .file
                .metadata()
                .and_then(|metadata| metadata.modified())
                .ok();
            modified.and_then(|time| Timestamp::try_from(time).ok()) <= root.started()
        };
        let (model, effort) = (
            config.default_subagent_model(),
            config.default_subagent_effort(),
        );
        Chosen::matching(
            model.filter(was_there).as_ref(),
            effort.filter(was_there).as_ref(),
            got,
        )
    }

    /// Whether the policy that governed the session of `root` gives this spawn what it got.
    pub(super) fn is_routed(
        &self,
        root: &Thread,
        request: &SpawnRequest,
        got: &Conditions,
    ) -> bool {
        self.policy_over(root).is_some_and(|policy| {
            agrees(&self.decide(policy, request, SessionState::default()), got)
        })
    }
}

impl Configuration {
    /// How `child` ran against the policy's decision, if the policy is older than `since`.
    ///
    /// The budget and the quota are not judged, since logs cannot show what the hook had read.
    pub fn departure_from_policy(
        &self,
        ledger: &Ledger,
        child: &Thread,
        since: &Thread,
    ) -> Option<String> {
        let policy = self.policy_over(since)?;
        let (spawn, got) = child
            .spawn
            .as_ref()
            .zip(child.first_conditions.as_deref())?;
        let started_earlier = |other: &&Thread| {
            other.is_spawned && (other.started(), &other.id) < (child.started(), &child.id)
        };
        let earlier_children = || {
            ledger
                .family(ledger.root(child))
                .filter(started_earlier)
                .count() as u32
        };
        let state = SessionState {
            depth: child.depth.checked_sub(1),
            children: policy.enforce.max_children.map(|_| earlier_children()),
            ..SessionState::default()
        };
        let decision = self.decide(policy, &spawn.request, state);
        let objection = match &decision.verdict {
            Verdict::Refuse(objection) | Verdict::Warn(objection) => Some(objection.reason()),
            Verdict::Allow | Verdict::Rewrite(_) => None,
        };
        let mut departures = Vec::new();
        if !agrees(&decision, got) {
            let effort = decision.effort.as_deref().unwrap_or("default");
            departures.push(format!(
                "ran on {}, not {}:{effort}",
                got.setting(),
                decision.model
            ));
        } else if matches!(objection, Some(Reason::Explicit { .. })) {
            departures.push(format!("ran on {}, which no route has", got.setting()));
        }
        if child.history > decision.history {
            departures.push(format!(
                "had fork_turns {}, not {}",
                child.history, decision.history
            ));
        }
        departures.extend(match objection {
            Some(Reason::Depth { .. }) => {
                Some(format!("ran at depth {}, beyond max_depth", child.depth))
            }
            Some(Reason::Children { .. }) => Some(format!(
                "was child {}, beyond max_children",
                earlier_children() + 1
            )),
            _ => None,
        });
        (!departures.is_empty()).then(|| departures.join("; "))
    }
}

/// Whether a child ran on the model and effort of `decision`.
pub(super) fn agrees(decision: &Decision, got: &Conditions) -> bool {
    decision.model == got.model()
        && decision
            .effort
            .as_ref()
            .is_none_or(|effort| effort == got.effort())
}

impl Chosen {
    fn matching(
        model: Option<&Located<String>>,
        effort: Option<&Located<String>>,
        got: &Conditions,
    ) -> Self {
        Self {
            model: model.is_some_and(|model| model.value == got.model()),
            effort: effort.is_some_and(|effort| effort.value == got.effort()),
        }
    }
}
