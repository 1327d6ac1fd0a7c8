//! Requests that repeat and get no work done.

use super::{counted, requests};
use crate::audit::bill::{Alternative, Repricing};
use crate::audit::case::Case;
use crate::audit::observation::{About, Observation};
use crate::catalog::thousands;
use crate::model::Kind;
use crate::model::context::Activity;
use crate::profile::{ContextOrigin, TraceStep};

/// One or two polls are how a slow command is normally awaited.
const LEAST_POLLS: usize = 3;
/// A goal may well spend a few turns on reading or on tests.
const LEAST_IDLE_TURNS: usize = 8;
/// A compaction is futile if it leaves this part of the context, and another is this near.
const LEFT_SHARE: f64 = 0.5;
const NEAR_REQUESTS: usize = 20;
const LEAST_FUTILE_COMPACTIONS: usize = 2;

pub(super) fn wait_polling(case: &Case<'_>) -> Option<Observation> {
    let polls = case.requests_where(|request| request.is_idle_poll);
    let message = format!(
        "spent {} on wait_agent calls that timed out",
        requests(&polls)
    );
    Observation::of(polls, Repricing::NotMade, message)
}

/// What a request called for shows in the outputs that are new in the next.
pub(super) fn command_polling(case: &Case<'_>) -> Option<Observation> {
    let trace = case.trace;
    let only_polled = |next: &TraceStep<'_>| {
        let mut activities = trace.activities_in(next).peekable();
        activities.peek().is_some() && activities.all(|activity| activity == Activity::Poll)
    };
    let pairs = trace.steps.iter().zip(trace.steps.iter().skip(1));
    let polls = Vec::from_iter(
        pairs.filter(|(step, next)| case.is_selected(step.position) && only_polled(next)),
    );
    if polls.len() < LEAST_POLLS {
        return None;
    }
    let outputs = polls.iter().flat_map(|(_, next)| trace.added_in(next));
    let mut commands = Vec::from_iter(outputs.filter_map(|segment| match segment.origin {
        ContextOrigin::Output { tool, .. } => Some(tool),
        _ => None,
    }));
    commands.sort_unstable();
    let commonest = commands
        .chunk_by(|left, right| left == right)
        .max_by_key(|same| same.len())?[0];
    let positions = Vec::from_iter(polls.iter().map(|(step, _)| step.position));
    let message = format!(
        "spent {} on polling, most often `{commonest}`",
        requests(&positions)
    );
    Observation::of(positions, Repricing::NotMade, message)
}

pub(super) fn goal_loop(case: &Case<'_>) -> Option<Observation> {
    let steps = case.trace.selected_steps();
    let mut last_end = steps.first()?.request.at;
    let mut is_idle = |turn: &[TraceStep<'_>]| {
        let (start, end) = (last_end, turn[turn.len() - 1].request.at);
        last_end = end;
        let edits = |step| {
            case.trace
                .activities_in(step)
                .any(|activity| activity == Activity::Edit)
        };
        turn[0].is_goal && !turn.iter().any(edits) && !case.session.has_edit_between(start, end)
    };
    let turns = Vec::from_iter(
        steps
            .chunk_by(|_, next| !next.starts_turn)
            .map(|turn| (is_idle(turn), turn)),
    );
    let runs = turns
        .split(|(is_idle, _)| !is_idle)
        .filter(|run| run.len() >= LEAST_IDLE_TURNS);
    let idle = Vec::from_iter(runs.flatten().map(|(_, turn)| *turn));
    let positions = idle
        .iter()
        .copied()
        .flatten()
        .map(|step| step.position)
        .collect();
    let message = format!(
        "ran {} of a goal without changing a file",
        counted(idle.len(), "turn")
    );
    Observation::of(positions, Repricing::NotMade, message)
}

pub(super) fn compaction_loop(case: &Case<'_>) -> Option<Observation> {
    let steps = &case.trace.steps;
    let compactions =
        Vec::from_iter((1..steps.len()).filter(|&index| steps[index].follows_compaction));
    let size = |index: usize| steps[index].request.tokens.input;
    let is_futile = |&(nth, &index): &(usize, &usize)| {
        let mut neighbours = compactions[..nth]
            .last()
            .into_iter()
            .chain(compactions.get(nth + 1));
        case.is_selected(steps[index].position)
            && size(index) as f64 >= size(index - 1) as f64 * LEFT_SHARE
            && neighbours.any(|other| other.abs_diff(index) <= NEAR_REQUESTS)
    };
    let futile = Vec::from_iter(
        compactions
            .iter()
            .enumerate()
            .filter(is_futile)
            .map(|(_, &index)| index),
    );
    if futile.len() < LEAST_FUTILE_COMPACTIONS {
        return None;
    }
    let mut alternative = Alternative::default();
    for &index in &futile {
        let (before, after) = (&steps[index - 1], &steps[index]);
        if before.request.kind == Kind::Compaction && case.is_selected(before.position) {
            alternative
                .changes
                .push((before.position, Repricing::NotMade));
        }
        alternative
            .changes
            .push((after.position, Repricing::Cached(size(index))));
    }
    let average = |back: usize| {
        thousands(
            futile
                .iter()
                .map(|index| size(index - back) / futile.len() as u64)
                .sum::<u64>(),
        )
    };
    let message = format!(
        "compacted {} in quick succession, on average from {} to {} tokens",
        counted(futile.len(), "time"),
        average(1),
        average(0)
    );
    Some(Observation::new(About::Thread(message), alternative))
}
