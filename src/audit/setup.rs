//! The presets and the policy of each session's project, as they are today.
//!
//! Logs keep a spawn's arguments from before any preset or hook changed them. Only these files can
//! say whether a difference was meant.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;

use super::{Rule, Surroundings};
use crate::agents::codex::Home;
use crate::agents::codex::config::{Config, Located};
use crate::agents::codex::presets::{BUILT_IN, Presets};
use crate::catalog::models::Models;
use crate::check;
use crate::ledger::Ledger;
use crate::model::{Conditions, Notice, SpawnRequest, Thread};
use crate::policy::{self, Decision, Mode, Policy, Reason, Standing, Verdict};
use crate::sys::text::Place;
use crate::workspace::warnings::{self, HookWarning};

/// Loads each project's setup when a session first needs it.
pub(super) struct Setups<'a> {
    homes: &'a [Home],
    by_project: Mutex<BTreeMap<(&'a Path, String), Arc<Setup>>>,
    /// That of the folder in which the user is.
    pub here: Setup,
    warnings: Mutex<Vec<Notice>>,
}

/// What Codex loads in one folder.
#[derive(Default)]
pub struct Setup {
    config: Option<Config>,
    presets: Presets,
    pub policy: Option<Policy>,
    policy_since: Option<Timestamp>,
    triggers: std::sync::OnceLock<Vec<Place>>,
}

/// Which of a child's model and effort something other than its spawn accounts for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Chosen {
    pub model: bool,
    pub effort: bool,
}

impl<'a> Setups<'a> {
    pub fn new(Surroundings { homes, folder, .. }: Surroundings<'a>) -> Self {
        let mut warnings = Vec::new();
        let here = homes
            .first()
            .map(|home| Setup::load(home, folder, &mut warnings));
        Self {
            homes,
            by_project: Mutex::default(),
            here: here.unwrap_or_default(),
            warnings: Mutex::new(warnings),
        }
    }

    /// An imported session ran under another machine's files, of which we know nothing.
    pub fn of(&self, root: &Thread) -> Arc<Setup> {
        let Some(home) = Home::of_log(&root.log, self.homes).filter(|_| !root.is_imported()) else {
            return Arc::default();
        };
        let load = || {
            Arc::new(Setup::load(
                home,
                Path::new(&root.folder),
                &mut locked(&self.warnings),
            ))
        };
        let mut by_project = locked(&self.by_project);
        Arc::clone(
            by_project
                .entry((home.path(), root.folder.clone()))
                .or_insert_with(load),
        )
    }

    /// The files that could not be loaded, and the hook's warnings at times that `covers` accepts.
    pub fn warnings(&self, covers: impl Fn(Timestamp) -> bool) -> Vec<Notice> {
        let mut warnings = locked(&self.warnings).clone();
        warnings.extend(
            self.homes
                .iter()
                .flat_map(|home| hook_warnings(&covers, home)),
        );
        warnings.sort();
        warnings.dedup();
        warnings
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What the hook let through and could not say at the time. A change to the policy clears them.
fn hook_warnings(covers: impl Fn(Timestamp) -> bool, home: &Home) -> Vec<Notice> {
    let mut policy_since = BTreeMap::new();
    let is_current = |warning: &HookWarning| {
        let folder = warning.project.as_deref().unwrap_or(home.path());
        let load = || Setup::load(home, folder, &mut Vec::new()).policy_since;
        covers(warning.at)
            && *policy_since.entry(folder.to_owned()).or_insert_with(load) <= Some(warning.at)
    };
    let notice = |warning: HookWarning| Notice {
        code: "hook",
        message: format!(
            "the hook warned on {}: {}",
            warning.at.strftime("%F"),
            warning.message
        ),
    };
    warnings::read(home)
        .into_iter()
        .filter(is_current)
        .map(notice)
        .collect()
}

impl Setup {
    /// A file that cannot be read is reported, and the audit goes on without it.
    pub fn load(home: &Home, folder: &Path, warnings: &mut Vec<Notice>) -> Self {
        let mut warn = |code, error: &dyn std::error::Error| {
            warnings.push(Notice {
                code,
                message: format!("{error}. Children are judged without that file"),
            });
        };
        let Ok(config) =
            Config::load(home, folder).inspect_err(|error| warn("broken-config", error))
        else {
            return Self::default();
        };
        let policy = Policy::load(&config)
            .inspect_err(|error| warn("broken-policy", error))
            .ok()
            .flatten();
        Self {
            presets: Presets::load(&config),
            policy_since: policy.as_ref().and_then(Policy::in_force_since),
            policy,
            config: Some(config),
            triggers: std::sync::OnceLock::new(),
        }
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
            .get_or_init(|| self.config.as_ref().map(find).unwrap_or_default())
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
        standing: Standing,
    ) -> Decision {
        static MODELS: std::sync::LazyLock<Models> = std::sync::LazyLock::new(Models::built_in);
        policy::decide(
            policy,
            &policy::Spawn {
                request,
                presets: &self.presets,
                models: &MODELS,
                standing,
            },
        )
    }

    /// What a preset accounts for. One that has since been removed may have pinned anything.
    pub(super) fn pinned(&self, request: &SpawnRequest, got: &Conditions) -> Chosen {
        let is_gone = request
            .agent_type
            .as_deref()
            .is_some_and(|name| !BUILT_IN.contains(&name));
        match self.presets.applying_to(request) {
            Some(preset) => Chosen::matching(preset.model.as_ref(), preset.effort.as_ref(), got),
            None => Chosen {
                model: is_gone,
                effort: is_gone,
            },
        }
    }

    /// What the `[agents]` defaults account for, if they were there when the session of `root` began.
    pub(super) fn defaulted(&self, root: &Thread, got: &Conditions) -> Chosen {
        let Some(config) = &self.config else {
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
        self.policy_over(root)
            .is_some_and(|policy| agrees(&self.decide(policy, request, Standing::default()), got))
    }
}

impl Setup {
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
        let is_elder = |other: &&Thread| {
            other.is_spawned && (other.started(), &other.id) < (child.started(), &child.id)
        };
        let elders = || ledger.family(ledger.root(child)).filter(is_elder).count() as u32;
        let standing = Standing {
            depth: child.depth.checked_sub(1),
            children: policy.enforce.max_children.map(|_| elders()),
            ..Standing::default()
        };
        let decision = self.decide(policy, &spawn.request, standing);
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
            Some(Reason::Children { .. }) => {
                Some(format!("was child {}, beyond max_children", elders() + 1))
            }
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
