//! What an agent and spawnwise load in one folder, whether the hook is in force there, the files
//! rendered from the policy, and the hook's run.

mod checkouts;
mod claude;
pub mod hook;
mod journal;
mod obstacle;
mod other_provider;
mod records;
mod render;
mod status;

use std::path::Path;
use std::sync::OnceLock;

pub use checkouts::{policy_elsewhere, unguarded_checkouts};
pub use claude::ClaudeWorkspace;
pub use hook::warnings;
pub use obstacle::{Cause, Obstacle};
pub use other_provider::{OtherProvider, profile_notes};
pub use records::{MissedSpawns, Records, rulings};
use render::rendered_defaults;
pub use render::{
    ApplyOptions, Drift, Notice, RenderError, RenderPlan, block_range, check_trust_fits,
    claude_block_range, drift, is_rendered_hook, is_rendered_preset, trust_hook, was_removed,
};
pub use status::HookState;

use crate::agents::codex::Home;
use crate::agents::codex::config::{self, Config};
use crate::agents::codex::hooks::{Hook, Hooks};
use crate::agents::codex::plugin;
use crate::agents::codex::presets::Presets;
use crate::agents::codex::program::{self, ProgramError};
use crate::catalog::models::Models;
use crate::error::Hinted;
use crate::model::SpawnRequest;
use crate::policy::{self, Decision, Origin, Policy, PolicyError, SessionState, Spawn, Target};
use crate::sys::text;

/// What Codex loads in one folder, and the policy there.
#[derive(Debug)]
pub struct Workspace {
    pub config: Config,
    pub presets: Presets,
    /// The project's policy over the user's, without any part that `faults` is about.
    pub policy: Option<Policy>,
    /// The mistakes in the policy files. [`Workspace::load`] allows none.
    pub faults: Vec<PolicyError>,
    /// What the hook enforces in place of `policy`, in a project that Codex does not trust.
    restricted: Option<Policy>,
    hooks: OnceLock<Hooks>,
}

#[derive(Debug, thiserror::Error)]
pub enum WorkspaceError {
    #[error(transparent)]
    Config(#[from] text::Error),
    #[error(transparent)]
    Policy(#[from] PolicyError),
}

impl Hinted for WorkspaceError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::Config(error) => error.hint(),
            Self::Policy(error) => error.hint(),
        }
    }
}

/// Codex runs no hook of an untrusted project, so only a setup of the user's own could give that
/// project's policy any power over them.
fn has_users_setup(config: &Config) -> bool {
    let is_users = |hook: &Hook| hook.is_spawnwise() && hook.scope != config::ConfigScope::Project;
    policy::Scope::User.has_policy(config)
        || plugin::enabled_at(config).is_some()
        || Hooks::load(config).entries.iter().any(is_users)
}

impl Workspace {
    /// Fails on any mistake in the config or the policy.
    pub fn load(home: &Home, folder: &Path) -> Result<Self, WorkspaceError> {
        Ok(Self::tolerant(Config::load(home, folder)?).without_faults()?)
    }

    /// Goes on with the sound parts of a broken policy, as the hook does.
    pub fn tolerant(config: Config) -> Self {
        let (policy, faults) = Policy::load_sound_parts(&config);
        Self {
            presets: Presets::load(&config),
            restricted: policy
                .as_ref()
                .and_then(Policy::only_tightened_by_project)
                .filter(|_| has_users_setup(&config)),
            policy,
            faults,
            hooks: OnceLock::new(),
            config,
        }
    }

    pub fn without_faults(mut self) -> Result<Self, PolicyError> {
        match self.faults.is_empty() {
            true => Ok(self),
            false => Err(self.faults.swap_remove(0)),
        }
    }

    /// The models that Codex offers here: the account's, under a login. `codex` is the program
    /// that the user named. Where none is installed, this is the built-in catalog.
    pub fn models(&self, codex: Option<&Path>) -> Result<Models, ProgramError> {
        program::models(codex, &self.config)
    }

    /// The routes for a command that runs or prices work: the policy's, or else the default routes
    /// on models that `models` has.
    pub fn policy_or_default(&self, models: &Models) -> Policy {
        self.policy
            .clone()
            .unwrap_or_else(|| Policy::built_in_for(models))
    }

    /// The policy that the hook enforces.
    pub fn enforced_policy(&self) -> Option<&Policy> {
        self.restricted.as_ref().or(self.policy.as_ref())
    }

    /// What `policy` makes of a spawn here, and why it had to pass over a route, if it did.
    pub fn decide(
        &self,
        policy: &Policy,
        request: &SpawnRequest,
        models: &Models,
        state: SessionState,
    ) -> (Decision, Option<Obstacle>) {
        let spawn = Spawn {
            request,
            target: Target::Codex {
                presets: &self.presets,
                models,
            },
            state,
        };
        let decision = policy::decide(policy, &spawn);
        if decision.is_deliverable || !policy.has_routes() {
            return (decision, None);
        }
        let Err(fault) = decision.check_route(policy, models) else {
            let Origin::Route(route) = &decision.model_from else {
                return (decision, None);
            };
            let advice =
                "run `spawnwise apply`, and spawn on this route without another `agent_type`";
            let obstacle = Cause::PresetMissing(decision.model.clone())
                .at(policy.place(&["routes", route, "model"]), advice);
            return (decision, Some(obstacle));
        };
        let fault = Some(Obstacle::from(&fault));
        let sound = policy.without_broken_project_routes(models);
        (
            sound.map_or(decision, |sound| policy::decide(&sound, &spawn)),
            fault,
        )
    }
}
