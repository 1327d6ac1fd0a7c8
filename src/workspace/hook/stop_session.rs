//! `at_limit = "stop-session"`: past a limit on spending, nothing more is started.
//!
//! The model is refused its tools and asked to sum up. Where the spending
//! cannot be read, nothing is stopped.

use super::warnings::HookProblem;
use super::{Hook, SessionSpending};
use crate::agents::codex::app_server::AppServer;
use crate::agents::codex::program::Program;
use crate::agents::hook::HookOutput;
use crate::model::Agent;
use crate::policy::{Reason, SessionState, spending_limits};

const SUM_UP: &str = "Call no more tools: they will be refused too. Sum up what is done and what remains, and end your turn.";

impl Hook<'_> {
    pub(super) fn other_tool(&mut self) -> HookOutput {
        let reached = self
            .read_for_ceiling()
            .and_then(|reading| self.reached_limit(reading.state));
        reached
            .and_then(|reason| self.refuse_tool(&reason))
            .unwrap_or_default()
    }

    pub(super) fn prompt(&mut self) -> HookOutput {
        let reached = self.read_for_ceiling().and_then(|mut reading| {
            // Only a request brings a new reading, so an old one must not keep out every session.
            (reading.state.quota_percent).take_if(|_| reading.has_old_quota);
            self.reached_limit(reading.state)
        });
        let Some(reason) = reached else {
            // A session has no log until its first prompt has been accepted.
            self.problems
                .retain(|problem| !matches!(problem, HookProblem::NoLog(_)));
            return HookOutput::pass();
        };
        let key = reason.limit_key().unwrap_or_default();
        let place = self
            .policy
            .place(&["enforce", key])
            .map(|place| format!(" at {place}"));
        let otherwise = match reason {
            Reason::Budget { .. } => {
                format!("start a new session with {}", self.new_session_command())
            }
            Reason::DailyBudget { .. } => "wait until midnight".to_owned(),
            _ => "wait for the quota to reset".to_owned(),
        };
        self.notices.clear();
        HookOutput::block(format!(
            "spawnwise: {} This prompt was not sent. To go on, raise {key}{} and send it again, or {otherwise}.",
            reason.reading().unwrap_or_default(),
            place.unwrap_or_default(),
        ))
    }

    pub(super) fn stop(&mut self) -> HookOutput {
        if self.policy.enforce.notices || self.policy.enforce.stops_sessions() {
            let reading = self.read_spending();
            self.note_turn(&reading);
            match (self.reached_limit(reading.state), self.context.agent) {
                (Some(_), Agent::Codex) => self.pause_goal(),
                // Otherwise another hook on this event, such as a goal's, would start the next turn.
                (Some(reason), Agent::Claude) => {
                    let reading = reason.reading().unwrap_or_default();
                    return HookOutput::halt(format!("spawnwise: {reading}"));
                }
                (None, _) => {}
            }
        }
        HookOutput::pass()
    }

    /// The refusal of any tool for `reason`, if that stops the whole session.
    pub(super) fn refuse_tool(&self, reason: &Reason) -> Option<HookOutput> {
        let reading = reason
            .reading()
            .filter(|_| self.policy.enforce.stops_sessions())?;
        Some(HookOutput::deny(format!("spawnwise: {reading} {SUM_UP}")))
    }

    fn read_for_ceiling(&mut self) -> Option<SessionSpending> {
        (self.policy.enforce.stops_sessions()).then(|| self.read_spending())
    }

    fn reached_limit(&self, state: SessionState) -> Option<Reason> {
        let enforce = &self.policy.enforce;
        spending_limits(enforce, state, 1.0)
            .next()
            .filter(|_| enforce.stops_sessions())
    }

    /// A goal starts turn after turn without a prompt, so refusing prompts would not stop it.
    fn pause_goal(&mut self) {
        let pause =
            || -> Result<bool, Box<dyn std::error::Error>> {
                let codex = Program::find(self.context.codex)?.command(self.context.home);
                Ok(AppServer::start(codex, &[], &self.input.cwd)?
                    .pause_goal(&self.input.session_id)?)
            };
        match pause() {
            Ok(true) => self.notices.push(
                "The goal is paused. After raising the limit, go on with /goal resume.".to_owned(),
            ),
            Ok(false) => {}
            Err(error) => self
                .problems
                .push(HookProblem::GoalNotPaused(error.to_string())),
        }
    }
}
