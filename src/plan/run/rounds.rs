//! The route of each fix round, and when another round is not worth its cost.

use super::state::{CurrentTask, Phase};
use super::{Execution, FIX_ROUNDS};
use crate::model::attempt::Dispatcher;
use crate::policy::{Policy, Route};
use crate::run::ladder;

/// The route for fix round `round` of a task that starts on `first`. Round 0 is the implementation.
pub(super) fn route_of_round<'a>(policy: &'a Policy, first: &'a Route, round: u32) -> &'a Route {
    let usual = |rung: &Route| ladder::default_attempts(Dispatcher::Plan, rung.name == first.name);
    let schedule = ladder::schedule(policy, first, |rung| {
        first.attempts_on(rung).unwrap_or(usual(rung))
    });
    let mut reached = schedule
        .into_iter()
        .take(round.min(FIX_ROUNDS) as usize + 1);
    reached.next_back().unwrap_or(first)
}

impl Execution<'_> {
    /// Begins a fix round for `problem`, if one is left that could help.
    pub(super) fn fix(&self, current: &mut CurrentTask, problem: String) -> Option<Phase> {
        current.problem = Some(problem);
        let round = self.next_round(current)?;
        current.record.fix_rounds += 1;
        current.skipped_rounds = round - current.record.fix_rounds;
        Some(Phase::Implement)
    }

    /// After two attempts in a row that change nothing, the task skips to the next route, which
    /// gets one attempt.
    fn next_round(&self, current: &CurrentTask) -> Option<u32> {
        let mut later = current.round() + 1..=FIX_ROUNDS;
        match current.idle_routes.as_slice() {
            [] | [_] => later.next(),
            [earliest, .., latest] if earliest == latest => {
                let policy = self.inputs.policy;
                let first = policy.route(&current.record.route).ok()?;
                later.find(|&round| route_of_round(policy, first, round).name != *latest)
            }
            _ => None,
        }
    }
}
