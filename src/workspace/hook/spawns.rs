//! What deciding a spawn, a follow-up task or a workflow has in common in both agents.

use super::Hook;
use super::reservations::Reservations;
use super::warnings::HookProblem;
use crate::agents::claude;
use crate::agents::codex::log;
use crate::agents::hook::HookOutput;
use crate::model::decision::{Handling, Ruling};
use crate::model::{Agent, SpawnRequest};
use crate::policy::{Decision, Origin, SessionState, Verdict, decide_follow_up, decide_workflow};

impl<'a> Hook<'a> {
    /// The figures that the policy has limits for. The reservations stay locked until they are
    /// dropped, since threads spawn at the same time.
    pub(super) fn state(&mut self) -> (SessionState, Option<Reservations<'a>>) {
        let enforce = self.policy.enforce;
        let spending = self.spending();
        let depth = enforce.max_depth.map(|limit| self.depth(limit));
        let reservations = enforce.max_children.and_then(|limit| {
            let opened = Reservations::lock(self.context, self.input, limit);
            opened
                .map_err(|error| self.problems.push(HookProblem::Uncounted(error)))
                .ok()
        });
        let state = SessionState {
            depth,
            children: reservations.as_ref().map(Reservations::children),
            ..spending
        };
        (state, reservations)
    }

    /// Reserves the child's place, keeps the ruling and answers. `unaided_model` is what the spawn
    /// would run on without the policy.
    pub(super) fn conclude(
        &mut self,
        request: &SpawnRequest,
        decision: Decision,
        reservations: Option<Reservations>,
        unaided_model: Option<String>,
    ) -> HookOutput {
        if let Some(reservations) =
            reservations.filter(|_| !matches!(decision.verdict, Verdict::Refuse(_)))
        {
            self.problems
                .extend(reservations.reserve().err().map(HookProblem::Uncounted));
        }
        let mut ruling = self.ruling_on(&decision.verdict);
        ruling.asked = Some(request.clone());
        ruling.route = route_behind(&decision);
        if let Verdict::Rewrite(rewritten) = &decision.verdict {
            let effort = decision.effort.as_ref().map(|effort| format!(":{effort}"));
            ruling.given = decision
                .is_deliverable
                .then(|| decision.model.clone() + &effort.unwrap_or_default());
            ruling.unaided_model = unaided_model.filter(|_| ruling.route.is_some());
            self.note_rewrite(&ruling, rewritten.history != request.history);
        }
        self.carry_out(decision.verdict, ruling)
    }

    pub(super) fn workflow(&mut self) -> HookOutput {
        let verdict = decide_workflow(self.policy, self.state().0);
        let ruling = self.ruling_on(&verdict);
        self.carry_out(verdict, ruling)
    }

    pub(super) fn follow_up(&mut self) -> HookOutput {
        let verdict = decide_follow_up(self.policy, self.spending());
        let ruling = self.ruling_on(&verdict);
        self.carry_out(verdict, ruling)
    }

    fn spending(&mut self) -> SessionState {
        match self.policy.enforce.limits_spending() {
            true => self.read_spending().state,
            false => SessionState::default(),
        }
    }

    fn ruling_on(&self, verdict: &Verdict) -> Ruling {
        let (outcome, objection) = match verdict {
            Verdict::Allow => (Handling::Allowed, None),
            Verdict::Rewrite(_) => (Handling::Rewritten, None),
            Verdict::Warn(why) => (Handling::Warned, Some(why)),
            Verdict::Refuse(why) if why.reason().limit_key().is_some() => {
                (Handling::Refused, Some(why))
            }
            Verdict::Refuse(why) => (Handling::Bounced, Some(why)),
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
                let input = match self.context.agent {
                    Agent::Codex => self.input.rewritten(&request),
                    Agent::Claude => claude::hook::rewritten(&self.input.tool_input, &request),
                };
                HookOutput::rewrite(self.context.agent, input)
            }
            Verdict::Refuse(objection) => self
                .refuse_tool(objection.reason())
                .unwrap_or_else(|| HookOutput::deny(format!("spawnwise: {objection}"))),
            Verdict::Warn(objection) => {
                self.problems.push(HookProblem::OffPolicy(objection));
                HookOutput::pass()
            }
        }
    }

    /// The depth of the calling agent, as far as `limit` needs it to be known.
    fn depth(&mut self, limit: u32) -> u32 {
        if self.input.agent_id.is_none() {
            return 0;
        }
        let log = self.input.transcript_path.as_deref();
        let depth = match self.context.agent {
            Agent::Codex => log.and_then(log::header).map(|header| header.depth),
            Agent::Claude => claude::hook::caller_depth(self.input),
        };
        if depth.is_none() && limit > 1 {
            self.problems.push(HookProblem::NoLog("max_depth"));
        }
        depth.unwrap_or(1).max(1)
    }
}

/// The route that a spawn named, or else the one that gave it its model.
pub(super) fn route_behind(decision: &Decision) -> Option<String> {
    match &decision.model_from {
        Origin::Route(route) if decision.is_deliverable => Some(route.clone()),
        _ => None,
    }
}
