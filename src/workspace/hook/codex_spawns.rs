//! Deciding a spawn or a wait in Codex.

use super::Hook;
use super::spawns::route_behind;
use super::warnings::HookProblem;
use crate::agents::codex::config::OPENAI;
use crate::agents::codex::program::{self, Program};
use crate::agents::codex::spawn;
use crate::agents::hook::HookOutput;
use crate::catalog::models::{Models, Provider};
use crate::model::{Agent, History, SpawnRequest};
use crate::policy::{Mode, Reason, SessionState, Verdict};
use crate::workspace::Workspace;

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
        let unconfigured = self.unconfigured_model(workspace, &models, start.provider.as_deref());
        let limits = unconfigured.map(|model| {
            self.problems.push(HookProblem::OtherCaller(model));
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
        if limits.is_some()
            && policy.enforce.mode != Mode::Warn
            && !matches!(decision.verdict, Verdict::Refuse(_))
            && let Some(model) = self.unserved_default(workspace, request)
        {
            decision.verdict = Verdict::Refuse(Reason::UnservedDefault { model }.into());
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

    /// The caller's model, if it is a provider's own that the config and the policy do not know of,
    /// as after `codex -m` or `--profile`. Such a provider is unlikely to serve the routes' models.
    fn unconfigured_model(
        &self,
        workspace: &Workspace,
        models: &Models,
        logged_provider: Option<&str>,
    ) -> Option<String> {
        let model = self.input.model.as_ref()?;
        let is_unknown = match models.provider {
            Provider::OpenAi => logged_provider.is_some_and(|provider| provider != OPENAI),
            Provider::Compatible => models.is_providers_own(model),
            Provider::OwnNames => false,
        };
        let mut routes = self.policy.routes.values();
        let is_routed = routes.any(|route| route.setting.model == *model);
        let is_openais = || {
            let built_in = program::built_in_models(&workspace.config);
            (models.describing(model).or(built_in.describing(model))).is_some()
        };
        (is_unknown && !is_routed && !is_openais()).then(|| model.clone())
    }

    /// Our `[agents]` default, if the spawn would run on it and nothing says that the provider has it.
    /// No rewrite can give the child its parent's model, since Codex accepts only its catalog's names.
    fn unserved_default(&self, workspace: &Workspace, request: &SpawnRequest) -> Option<String> {
        let default = workspace.config.default_subagent_model()?.value;
        let preset = workspace.presets.applying_to(request);
        let is_used = request.model.is_none() && preset.is_none_or(|preset| preset.model.is_none());
        let is_ours = default == self.policy.fallback().setting.model;
        (is_used && is_ours && !self.policy.provider_serves(&default)).then_some(default)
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
