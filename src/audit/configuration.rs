//! The agent definitions, defaults and policy of one session's project, as they are today.
//!
//! Logs keep a spawn's arguments from before any preset or hook changed them. Only these files can
//! say whether a difference was meant.

use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use jiff::Timestamp;

use super::Rule;
use crate::agents::claude::config::{Definitions, SUBAGENT_EFFORT, SUBAGENT_MODEL};
use crate::agents::codex::config::{Config, Located};
use crate::agents::codex::presets::{BUILT_IN, Presets};
use crate::agents::codex::program;
use crate::agents::{claude, codex};
use crate::catalog::models::Models;
use crate::check;
use crate::ledger::Ledger;
use crate::model::{Agent, Conditions, Notice, SpawnRequest, Thread};
use crate::policy::{self, Decision, Mode, Policy, Reason, SessionState, Target, Verdict};
use crate::sys::text::Place;
use crate::workspace::{ClaudeWorkspace, MissedSpawns, Records, Workspace};

/// What one agent loads in one folder.
#[derive(Default)]
pub struct Configuration {
    agent: Agent,
    /// The one of `agent`, unless its files cannot be read.
    codex: Option<Workspace>,
    claude: Option<ClaudeWorkspace>,
    /// As the hook enforces it.
    pub policy: Option<Policy>,
    pub(super) policy_since: Option<Timestamp>,
    /// The files that could not be read. The audit goes on without them.
    pub(super) faults: Vec<Notice>,
    models: OnceLock<Models>,
    triggers: OnceLock<Vec<Place>>,
}

/// Which of a child's model and effort something other than its spawn accounts for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Chosen {
    pub model: bool,
    pub effort: bool,
}

impl Configuration {
    pub(super) fn unknown(agent: Agent) -> Self {
        Self {
            agent,
            ..Self::default()
        }
    }

    pub(super) fn load(
        agent: Agent,
        home: &codex::Home,
        claude: &claude::Home,
        folder: &Path,
    ) -> Self {
        let notice = |code, error: &dyn std::error::Error| Notice {
            code,
            message: format!("{error}. Children are judged without that file"),
        };
        let mut loaded = Self::unknown(agent);
        let (policy, faults) = match (Config::load(home, folder), agent) {
            (Ok(config), Agent::Codex) => {
                let workspace = loaded.codex.insert(Workspace::tolerant(config));
                (workspace.enforced_policy(), &workspace.faults)
            }
            (Ok(config), Agent::Claude) => {
                let workspace = loaded
                    .claude
                    .insert(ClaudeWorkspace::tolerant(&config, claude));
                (workspace.policy.as_ref(), &workspace.faults)
            }
            (Err(error), _) => {
                loaded.faults.push(notice("broken-config", &error));
                return loaded;
            }
        };
        loaded.policy = policy.filter(|policy| policy.has_routes()).cloned();
        loaded.faults = Vec::from_iter(faults.iter().map(|error| notice("broken-policy", error)));
        loaded
    }

    /// The project's root, and the recent spawns there that the hook did not see.
    pub(super) fn missed_spawns(&self, records: &Records) -> Option<(&Path, MissedSpawns)> {
        let now = Timestamp::now();
        if let Some(claude) = &self.claude {
            return Some((
                &claude.config.root,
                records.missed_claude_spawns(claude, now)?,
            ));
        }
        let codex = self.codex.as_ref()?;
        Some((
            &codex.config.project.root,
            records.missed_spawns(codex, now)?,
        ))
    }

    fn config(&self) -> Option<&Config> {
        self.codex.as_ref().map(|workspace| &workspace.config)
    }

    fn presets(&self) -> &Presets {
        static NONE: LazyLock<Presets> = LazyLock::new(Presets::default);
        self.codex.as_ref().map_or(&NONE, |codex| &codex.presets)
    }

    fn definitions(&self) -> &Definitions {
        static BUILT_IN_ONLY: LazyLock<Definitions> = LazyLock::new(|| Definitions::from_iter([]));
        (self.claude.as_ref()).map_or(&BUILT_IN_ONLY, |claude| &claude.config.definitions)
    }

    /// The policy, or else the default routes of this agent.
    pub(super) fn policy_or_default(&self) -> &Policy {
        static CODEX: LazyLock<Policy> = LazyLock::new(Policy::built_in);
        static CLAUDE: LazyLock<Policy> = LazyLock::new(|| CODEX.for_claude().0);
        match (&self.policy, self.agent) {
            (Some(policy), _) => policy,
            (None, Agent::Codex) => &CODEX,
            (None, Agent::Claude) => &CLAUDE,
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
            .get_or_init(|| self.config().map(find).unwrap_or_default())
    }

    /// The policy, unless it is switched off, is for the other agent, or is newer than the session of `root`.
    pub(super) fn policy_over(&self, root: &Thread) -> Option<&Policy> {
        let is_older = self
            .policy_since
            .zip(root.started())
            .is_some_and(|(since, began)| since <= began);
        let governs =
            |policy: &&Policy| policy.covers(self.agent) && policy.enforce.mode != Mode::Off;
        self.policy.as_ref().filter(|_| is_older).filter(governs)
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
        let target = match self.agent {
            Agent::Codex => Target::Codex {
                presets: self.presets(),
                models: self.models.get_or_init(models),
            },
            Agent::Claude => Target::Claude(self.definitions()),
        };
        let spawn = policy::Spawn {
            request,
            target,
            state,
        };
        policy::decide(policy, &spawn)
    }

    /// What a preset or an agent's definition accounts for. One that has since been removed may have
    /// pinned anything.
    pub(super) fn pinned(&self, request: &SpawnRequest, got: &Conditions) -> Chosen {
        let name = request.agent_type.as_deref();
        let (found, is_built_in) = match self.agent {
            Agent::Codex => (
                (self.presets().applying_to(request)).map(|preset| {
                    self.matching(
                        value(preset.model.as_ref()),
                        value(preset.effort.as_ref()),
                        got,
                    )
                }),
                name.is_none_or(|name| BUILT_IN.contains(&name)),
            ),
            Agent::Claude => (
                (name.and_then(|name| self.definitions().get(name)))
                    .map(|found| self.matching(found.pinned_model(), found.pinned_effort(), got)),
                name.is_none_or(|name| name == claude::spawn_arguments::FORK),
            ),
        };
        found.unwrap_or(Chosen {
            model: !is_built_in,
            effort: !is_built_in,
        })
    }

    /// What the agent's defaults for subagents account for, if they were there when the session of
    /// `root` began.
    pub(super) fn defaulted(&self, root: &Thread, got: &Conditions) -> Chosen {
        let [model, effort] = match (&self.claude, self.config()) {
            (Some(claude), _) => [SUBAGENT_MODEL, SUBAGENT_EFFORT].map(|name| {
                claude
                    .config
                    .variable(name)
                    .map(|found| (found.value, found.place))
            }),
            (None, Some(config)) => [
                config.default_subagent_model(),
                config.default_subagent_effort(),
            ]
            .map(|found| found.map(|found| (found.value, Some(found.place)))),
            (None, None) => return Chosen::default(),
        }
        .map(|found| {
            let (value, place) = found?;
            existed_at_start(place.as_ref().map(|place| &*place.file), root).then_some(value)
        });
        self.matching(model.as_deref(), effort.as_deref(), got)
    }

    /// Whether the policy that governed the session of `root` gives this spawn what it got.
    pub(super) fn is_routed(
        &self,
        root: &Thread,
        request: &SpawnRequest,
        got: &Conditions,
    ) -> bool {
        self.policy_over(root).is_some_and(|policy| {
            self.agrees(&self.decide(policy, request, SessionState::default()), got)
        })
    }

    /// Whether a child ran on the model and effort of `decision`.
    pub(super) fn agrees(&self, decision: &Decision, got: &Conditions) -> bool {
        let chosen = self.matching(Some(&decision.model), decision.effort.as_deref(), got);
        // Claude Code sends no effort to a model that takes none.
        let has_no_effort = self.agent == Agent::Claude && got.effort.is_none();
        chosen.model && (chosen.effort || decision.effort.is_none() || has_no_effort)
    }

    fn matching(&self, model: Option<&str>, effort: Option<&str>, got: &Conditions) -> Chosen {
        let is_its_model = |name| match &self.claude {
            Some(claude) => claude.config.is_model(name, got.model()),
            None => got.has_model(name),
        };
        Chosen {
            model: model.is_some_and(is_its_model),
            effort: effort == Some(got.effort()),
        }
    }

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
        if !self.agrees(&decision, got) {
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
            departures.push(match self.agent {
                Agent::Codex => {
                    format!("had fork_turns {}, not {}", child.history, decision.history)
                }
                Agent::Claude => "was a fork, which its route does not allow".to_owned(),
            });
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

fn value(located: Option<&Located<String>>) -> Option<&str> {
    located.map(|located| located.value.as_str())
}

/// Whether `file` was as it is now when the session of `root` began. A value without a file is from
/// the environment, whose age is unknown.
fn existed_at_start(file: Option<&Path>, root: &Thread) -> bool {
    let modified = file.and_then(|file| file.metadata().ok()?.modified().ok());
    modified.and_then(|time| Timestamp::try_from(time).ok()) <= root.started()
}
