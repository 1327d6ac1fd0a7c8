//! What the profile of one session adds: its turns, its context over time and its largest outputs.

use std::cmp::Reverse;

use jiff::Timestamp;
use serde::Serialize;

use super::breakdown::in_project;
use super::{BySource, ContextOrigin, FreshStart, Segment, Trace};
use crate::agents::LogFile;
use crate::catalog::Usd;
use crate::model::{Tally, Thread};

const OUTPUTS_LISTED: usize = 10;

#[derive(Debug, Serialize)]
pub struct SessionProfile {
    pub session: String,
    /// Read from the agent's files, and only on request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub project: String,
    pub repo: String,
    pub branch: Option<String>,
    /// They add up to the totals. A subagent's request counts in the turn during which it ended.
    pub turns: Vec<TurnCost>,
    /// The main agent's context in each of its requests.
    pub context: Vec<ContextPoint>,
    /// The most expensive single outputs.
    pub outputs: Vec<CostlyOutput>,
    pub fresh_session: Option<FreshSession>,
}

/// From one prompt of the main agent to the next.
#[derive(Debug, Serialize)]
pub struct TurnCost {
    /// From 1, over the whole session. Turns without a request are not counted.
    pub turn: usize,
    pub started: Timestamp,
    #[serde(flatten)]
    pub tally: Tally,
    /// The input of the main agent's last request in it.
    pub context_tokens: u64,
    pub compactions: u32,
    pub subagents_usd: Usd,
}

#[derive(Debug, Serialize)]
pub struct ContextPoint {
    pub at: Timestamp,
    pub turn: usize,
    pub starts_turn: bool,
    pub follows_compaction: bool,
    pub input_tokens: u64,
    /// These add up to `input_tokens`.
    pub sources: BySource<u64>,
}

#[derive(Debug, Serialize)]
pub struct CostlyOutput {
    /// Of the command with the largest share, where one call ran several.
    pub label: String,
    pub file: Option<String>,
    /// Read back from the log, and only on request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The agent that received it.
    pub path: String,
    pub turn: usize,
    pub tokens: u64,
    /// The selected requests that read it.
    pub requests: usize,
    pub cost_usd: Usd,
    /// The log with its call, and the offset there.
    #[serde(skip)]
    pub call: (LogFile, u64),
}

#[derive(Debug, Serialize)]
pub struct FreshSession {
    pub turn: usize,
    pub dropped_tokens: u64,
    pub requests: usize,
    pub saving_usd: Usd,
}

impl SessionProfile {
    /// `traces` are those of the session's threads, that of `root` among them.
    pub(super) fn new(root: &Thread, traces: &[Trace<'_>]) -> Self {
        let main = traces.iter().find(|trace| trace.thread.id == root.id);
        let starts = main.map(turn_starts).unwrap_or_default();
        let turn_at = |at: Timestamp| starts.partition_point(|start| *start <= at).max(1);
        let point = |step: &super::TraceStep<'_>| ContextPoint {
            at: step.request.at,
            turn: turn_at(step.request.at),
            starts_turn: step.starts_turn,
            follows_compaction: step.follows_compaction,
            input_tokens: step.request.tokens.input,
            sources: step.sizes,
        };
        let context = Vec::from_iter(main.into_iter().flat_map(Trace::selected_steps).map(point));
        let fresh_session = main.and_then(|main| {
            let best = FreshStart::best(main)?;
            Some(FreshSession {
                turn: turn_at(main.steps[best.first].request.at),
                dropped_tokens: best.dropped_tokens,
                requests: best.end - best.first,
                saving_usd: best.saving,
            })
        });
        Self {
            session: root.id.clone(),
            title: None,
            project: root.project.name.to_string(),
            repo: root.project.repo.to_string(),
            branch: root.branch.clone(),
            turns: turns(traces, &starts, &context),
            outputs: costliest_outputs(traces, turn_at),
            context,
            fresh_session,
        }
    }
}

/// When each turn that has a request began. Without a logged start, its first request stands in.
fn turn_starts(main: &Trace<'_>) -> Vec<Timestamp> {
    let mut previous = None;
    let mut starts = Vec::new();
    for step in &main.steps {
        let at = step.request.at;
        if step.starts_turn {
            let spans = &main.thread.turns;
            let logged = spans[..spans.partition_point(|span| span.start <= at)]
                .last()
                .map(|span| span.start);
            starts.push(logged.filter(|start| Some(*start) > previous).unwrap_or(at));
        }
        previous = Some(at);
    }
    starts
}

fn turns(traces: &[Trace<'_>], starts: &[Timestamp], context: &[ContextPoint]) -> Vec<TurnCost> {
    // A session whose main log is missing is one turn.
    let earliest = traces
        .iter()
        .filter_map(|trace| trace.thread.started())
        .min();
    let starts = if starts.is_empty() {
        earliest.as_slice()
    } else {
        starts
    };
    let empty = |(&started, turn)| TurnCost {
        turn,
        started,
        tally: Tally::default(),
        context_tokens: 0,
        compactions: 0,
        subagents_usd: Usd::ZERO,
    };
    let mut turns = Vec::from_iter(starts.iter().zip(1..).map(empty));
    for trace in traces {
        for request in &trace.thread.requests[trace.selected.clone()] {
            let begun = starts.partition_point(|start| *start <= request.at);
            let Some(turn) = turns.get_mut(begun.saturating_sub(1)) else {
                continue;
            };
            turn.tally += request;
            turn.subagents_usd += request
                .cost
                .filter(|_| trace.thread.is_subagent())
                .unwrap_or_default();
        }
    }
    for point in context {
        let turn = &mut turns[point.turn - 1];
        turn.context_tokens = point.input_tokens;
        turn.compactions += u32::from(point.follows_compaction);
    }
    turns.retain(|turn| turn.tally.requests > 0);
    turns
}

fn costliest_outputs(
    traces: &[Trace<'_>],
    turn_at: impl Fn(Timestamp) -> usize,
) -> Vec<CostlyOutput> {
    let cost = |shares: &[Segment<'_>]| shares.iter().map(|share| share.cost).sum::<Usd>();
    let tokens_read =
        |shares: &[Segment<'_>]| shares.iter().map(|share| share.tokens_read).sum::<u64>();
    let mut outputs = Vec::new();
    for trace in traces {
        let all = trace.steps.iter().flat_map(|step| trace.outputs_in(step));
        outputs.extend(
            all.filter(|shares| tokens_read(shares) > 0)
                .map(|shares| (trace, shares)),
        );
    }
    outputs.sort_by_cached_key(|(_, shares)| Reverse((cost(shares), tokens_read(shares))));
    let describe = |(trace, shares): (&Trace<'_>, &[Segment<'_>])| {
        let largest = shares.iter().min_by_key(|share| Reverse(share.tokens))?;
        let ContextOrigin::Output {
            tool, file, logged, ..
        } = largest.origin
        else {
            return None;
        };
        let thread = trace.thread;
        Some(CostlyOutput {
            label: tool.to_owned(),
            file: (!file.is_empty()).then(|| in_project(file, thread).1.to_owned()),
            command: None,
            path: thread.path.clone(),
            turn: turn_at(thread.requests[largest.first].at),
            tokens: shares.iter().map(|share| share.tokens).sum(),
            requests: largest
                .end
                .min(trace.selected.end)
                .saturating_sub(largest.first.max(trace.selected.start)),
            cost_usd: cost(shares),
            call: (
                LogFile {
                    agent: thread.agent,
                    path: thread.log.clone(),
                },
                logged.call_offset,
            ),
        })
    };
    outputs
        .into_iter()
        .take(OUTPUTS_LISTED)
        .filter_map(describe)
        .collect()
}
