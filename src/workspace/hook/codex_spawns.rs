//! Deciding a spawn or a wait in Codex.

use super::Hook;
use super::spawns::route_behind;
use super::warnings::HookProblem;
use crate::agents::codex::program::Program;
use crate::agents::codex::spawn;
use crate::agents::hook::HookOutput;
use crate::catalog::models::{Models, Provider};
use crate::model::{Agent, History, SpawnRequest};
use crate::policy::{Mode, SessionState};
use crate::workspace::{OtherProvider, Workspace};

impl Hook<'_> {
    pub(super) fn codex_spawn(
        &mut self,
        workspace: &Workspace,
        request: &SpawnRequest,
    ) -> HookOutput {
        let policy = self.policy;
        let start = self.input.codex_start();
        let version = start.version;
        let suffices = |models: &Models| {
            let (decision, fault) =
                workspace.decide(policy, request, models, SessionState::default());
            // A name that the catalog lacks may be a new model, and not the provider's own.
            let is_settled = decision.is_deliverable || models.provider == Provider::OwnNames;
            !policy.has_routes() || (decision.is_within(models) && is_settled && fault.is_none())
        };
        let models = self
            .context
            .models(&workspace.config, version.as_deref(), suffices);
        let other = (self.input.model.as_deref()).and_then(|model| {
            OtherProvider::of_session(workspace, &models, start.provider.as_deref(), model)
        });
        let limits = other.as_ref().map(|other| {
            self.problems
                .push(HookProblem::OtherCaller(other.main_model.to_owned()));
            policy.limits_alone()
        });
        let policy = limits.as_ref().unwrap_or(policy);
        let counts_fork_all = policy.routes_with_turn_counts().next().is_some()
            && version
                .or_else(|| self.installed_version(request))
                .is_some_and(|version| spawn::counts_fork_all(&version));
        let (state, reservations) = self.state();
        let state = SessionState {
            counts_fork_all,
            ..state
        };
        let (mut decision, obstacle) = workspace.decide(policy, request, &models, state);
        if let Some(other) = other {
            other.overrule(&mut decision, policy, request);
        }
        self.problems.extend(obstacle.map(HookProblem::Obstacle));
        if route_behind(&decision).is_some() && !decision.is_within(&models) {
            self.problems
                .push(HookProblem::Unconfirmed(decision.model.clone()));
        }
        let unaided_model = self.unaided_model(workspace, request);
        self.conclude(request, decision, reservations, unaided_model)
    }

    pub(super) fn wait(&self, workspace: &Workspace, asked: u64) -> HookOutput {
        // Codex refuses a wait that is longer than this.
        let longest =
            workspace
                .config
                .integer(&["features", "multi_agent_v2", "max_wait_timeout_ms"]);
        let longest = longest.and_then(|longest| longest.value.try_into().ok());
        match self.policy.context.lengthened_wait(asked) {
            Some(wanted) if self.policy.enforce.mode != Mode::Warn => HookOutput::rewrite(
                Agent::Codex,
                self.input
                    .with_timeout(wanted.min(longest.unwrap_or(wanted))),
            ),
            _ => HookOutput::pass(),
        }
    }

    /// What Codex would have chosen. An `[agents]` default that is the fallback's model is taken to
    /// be the one that `apply` wrote, and so part of the policy.
    fn unaided_model(&self, workspace: &Workspace, request: &SpawnRequest) -> Option<String> {
        let default = workspace
            .config
            .default_subagent_model()
            .map(|model| model.value);
        let users_default = default.filter(|model| *model != self.policy.fallback().setting.model);
        request
            .model
            .clone()
            .or(users_default)
            .or_else(|| self.input.model.clone())
    }

    /// Asking Codex is slow, so it is done only for a spawn that may inherit history.
    fn installed_version(&self, request: &SpawnRequest) -> Option<String> {
        let ask = || Program::find(self.context.codex).ok()?.version().ok();
        (request.history != Some(History::None)).then(ask)?
    }
}
