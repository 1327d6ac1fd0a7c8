//! Deciding a spawn or a follow-up task, and keeping the ruling.

use super::Hook;
use super::reservations::Reservations;
use super::warnings::Trouble;
use crate::agents::codex::program::{self, Program};
use crate::agents::codex::{log, spawn};
use crate::agents::hook::HookOutput;
use crate::catalog::models::{Models, Provider};
use crate::model::decision::{Outcome, Ruling};
use crate::model::{Agent, History, SpawnRequest};
use crate::policy::{Decision, Origin, Standing, Verdict, decide_follow_up};

impl Hook<'_> {
    pub(super) fn spawn(&mut self, request: &SpawnRequest) -> HookOutput {
        let (workspace, policy) = (self.workspace, self.policy);
        let limits = self.unconfigured_model().map(|model| {
            self.troubles.push(Trouble::OtherCaller(model));
            policy.limits_alone()
        });
        let policy = limits.as_ref().unwrap_or(policy);
        let version = self.input.codex_version();
        let suffices = |models: &Models| {
            let (decision, fault) = workspace.decide(policy, request, models, Standing::default());
            // A name that the catalog lacks may be a new model, and not the provider's own.
            let is_settled = decision.is_deliverable || models.provider == Provider::OwnNames;
            !policy.has_routes() || (decision.is_within(models) && is_settled && fault.is_none())
        };
        let models = self
            .surroundings
            .models(&workspace.config, version.as_deref(), suffices);
        let counts_fork_all = policy.routes_with_turn_counts().next().is_some()
            && version
                .or_else(|| self.installed_version(request))
                .is_some_and(|version| spawn::counts_fork_all(&version));
        let spending = self.spending();
        let depth = policy.enforce.max_depth.map(|limit| self.depth(limit));
        // The lock is held from the count to the reservation, since threads spawn at the same time.
        let reservations = policy.enforce.max_children.and_then(|limit| {
            let opened = Reservations::lock(self.surroundings, self.input, limit);
            opened
                .map_err(|error| self.troubles.push(Trouble::Uncounted(error)))
                .ok()
        });
        let children = reservations.as_ref().map(Reservations::children);
        let standing = Standing {
            depth,
            children,
            counts_fork_all,
            ..spending
        };
        let (decision, obstacle) = workspace.decide(policy, request, &models, standing);
        self.troubles.extend(obstacle.map(Trouble::Obstacle));
        if decision.is_deliverable
            && route_behind(&decision).is_some()
            && !decision.is_within(&models)
        {
            self.troubles
                .push(Trouble::Unconfirmed(decision.model.clone()));
        }
        if let Some(reservations) =
            reservations.filter(|_| !matches!(decision.verdict, Verdict::Refuse(_)))
        {
            self.troubles
                .extend(reservations.reserve().err().map(Trouble::Uncounted));
        }
        let mut ruling = self.ruling_on(&decision.verdict);
        ruling.asked = Some(request.clone());
        ruling.route = route_behind(&decision);
        if let Verdict::Rewrite(rewritten) = &decision.verdict {
            let effort = decision.effort.as_ref().map(|effort| format!(":{effort}"));
            ruling.given = decision
                .is_deliverable
                .then(|| decision.model.clone() + &effort.unwrap_or_default());
            ruling.unaided_model = self.unaided_model(request, &decision);
            self.note_rewrite(&ruling, rewritten.history != request.history);
        }
        self.carry_out(decision.verdict, ruling)
    }

    /// The caller's model, if it is a provider's own that the config and the policy do not know of,
    /// as after `codex -m`. Such a provider is unlikely to serve the routes' models.
    fn unconfigured_model(&self) -> Option<String> {
        let (config, model) = (&self.workspace.config, self.input.model.as_ref()?);
        config.custom_provider()?;
        let models = program::built_in_models(config);
        let is_routed = self
            .policy
            .routes
            .values()
            .any(|route| route.setting.model == *model);
        let is_unknown = models.provider == Provider::Compatible && models.is_providers_own(model);
        (is_unknown && !is_routed && models.describing(model).is_none()).then(|| model.clone())
    }

    pub(super) fn follow_up(&mut self) -> HookOutput {
        let verdict = decide_follow_up(self.policy, self.spending());
        let ruling = self.ruling_on(&verdict);
        self.carry_out(verdict, ruling)
    }

    fn spending(&mut self) -> Standing {
        match self.policy.enforce.limits_spending() {
            true => self.read_spending().standing,
            false => Standing::default(),
        }
    }

    fn ruling_on(&self, verdict: &Verdict) -> Ruling {
        let (outcome, objection) = match verdict {
            Verdict::Allow => (Outcome::Allowed, None),
            Verdict::Rewrite(_) => (Outcome::Rewritten, None),
            Verdict::Warn(why) => (Outcome::Warned, Some(why)),
            Verdict::Refuse(why) if why.reason().limit_key().is_some() => {
                (Outcome::Refused, Some(why))
            }
            Verdict::Refuse(why) => (Outcome::Bounced, Some(why)),
        };
        Ruling {
            outcome,
            caller: self
                .input
                .agent_id
                .as_ref()
                .unwrap_or(&self.input.session_id)
                .clone(),
            asked: None,
            route: None,
            given: None,
            unaided_model: None,
            reason: objection.map(|objection| objection.code().to_owned()),
        }
    }

    fn carry_out(&mut self, verdict: Verdict, ruling: Ruling) -> HookOutput {
        self.ruling = Some(ruling);
        match verdict {
            Verdict::Allow => HookOutput::pass(),
            Verdict::Rewrite(request) => {
                HookOutput::rewrite(Agent::Codex, self.input.rewritten(&request))
            }
            Verdict::Refuse(objection) => self
                .refuse_tool(objection.reason())
                .unwrap_or_else(|| HookOutput::deny(format!("spawnwise: {objection}"))),
            Verdict::Warn(objection) => {
                self.troubles.push(Trouble::OffPolicy(objection));
                HookOutput::pass()
            }
        }
    }

    /// What Codex would have chosen. An `[agents]` default that is the fallback's model is taken to
    /// be the one that `apply` wrote, and so part of the policy.
    fn unaided_model(&self, request: &SpawnRequest, decision: &Decision) -> Option<String> {
        if !decision.is_deliverable || !matches!(decision.model_from, Origin::Route(_)) {
            return None;
        }
        let default = self
            .workspace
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
        let ask = || Program::find(self.surroundings.codex).ok()?.version().ok();
        (request.history != Some(History::None)).then(ask)?
    }

    /// The depth of the calling agent, as far as `limit` needs it to be known.
    fn depth(&mut self, limit: u32) -> u32 {
        if self.input.agent_id.is_none() {
            return 0;
        }
        let header = self.input.transcript_path.as_deref().and_then(log::header);
        if header.is_none() && limit > 1 {
            self.troubles.push(Trouble::NoLog("max_depth"));
        }
        header.map_or(1, |header| header.depth.max(1))
    }
}

/// The route that a spawn named, or else the one that gave it its model.
fn route_behind(decision: &Decision) -> Option<String> {
    match &decision.model_from {
        Origin::Route(route) if decision.is_deliverable => Some(route.clone()),
        _ => None,
    }
}
