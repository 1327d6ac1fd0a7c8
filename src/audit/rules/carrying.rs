//! Text that every later request had to read again.

use std::collections::BTreeMap;

use super::requests;
use crate::audit::bill::{Alternative, Repricing};
use crate::audit::case::Case;
use crate::audit::observation::{About, Observation, Topic};
use crate::catalog::thousands;
use crate::model::History;
use crate::model::context::Part;
use crate::profile::{ContextOrigin, Segment};

/// The `tool_output_tokens` that the remedy gives.
const LARGE_OUTPUT_TOKENS: u64 = 4000;
/// A part of the instructions is heavy above the first size, and could be cut to the second.
const HEAVY_TOKENS: u64 = 3000;
const LEAN_TOKENS: u64 = 2000;

/// Tokens that need not have been in the requests from `first` up to `end`.
struct Excess {
    tokens: u64,
    first: usize,
    end: usize,
}

pub(super) fn large_output(case: &Case<'_>) -> Vec<Observation> {
    let mut by_command: BTreeMap<&str, Vec<Excess>> = BTreeMap::new();
    let can_be_cut = |share: &&Segment<'_>| share.origin.can_be_cut();
    for output in case
        .trace
        .steps
        .iter()
        .flat_map(|step| case.trace.outputs_in(step))
    {
        let tokens: u64 = output
            .iter()
            .filter(can_be_cut)
            .map(|share| share.tokens)
            .sum();
        if tokens > LARGE_OUTPUT_TOKENS
            && let Some(largest) = output
                .iter()
                .filter(can_be_cut)
                .rev()
                .max_by_key(|share| share.tokens)
            && let ContextOrigin::Output { tool, .. } = largest.origin
            && largest.tokens_read > 0
        {
            let excess = Excess {
                tokens: tokens - LARGE_OUTPUT_TOKENS,
                first: largest.first,
                end: largest.end,
            };
            by_command.entry(tool).or_default().push(excess);
        }
    }
    let observe = |(command, outputs): (&str, Vec<Excess>)| {
        let topic = Topic {
            name: command.to_owned(),
            count: outputs.len() as u64,
            tokens: outputs
                .iter()
                .map(|output| output.tokens)
                .max()
                .unwrap_or(0)
                + LARGE_OUTPUT_TOKENS,
            ..Topic::default()
        };
        let changes = carried(case, &outputs).map(|(position, old, new, growth)| {
            (position, Repricing::Without { old, new, growth })
        });
        Observation::new(About::Topic(topic), changes.collect())
    };
    by_command.into_iter().map(observe).collect()
}

pub(super) fn heavy_instructions(case: &Case<'_>) -> Vec<Observation> {
    let mut by_part: BTreeMap<(Part, &str), Vec<Excess>> = BTreeMap::new();
    for &Segment {
        origin,
        tokens,
        first,
        end,
        ..
    } in &case.trace.segments
    {
        if let ContextOrigin::Instructions {
            part: part @ (Part::InstructionFile | Part::SkillList | Part::McpServer),
            name,
        } = origin
        {
            by_part
                .entry((part, name))
                .or_default()
                .push(Excess { tokens, first, end });
        }
    }
    by_part.retain(|_, pieces| pieces.iter().map(|piece| piece.tokens).sum::<u64>() > HEAVY_TOKENS);
    let observe = |((part, name), pieces): ((Part, &str), Vec<Excess>)| {
        let sizes = carried(case, &pieces).map(|(position, old, new, _)| (position, old + new));
        let heavy = Vec::from_iter(sizes.filter(|&(_, size)| size > HEAVY_TOKENS));
        let topic = Topic {
            name: match part {
                Part::SkillList => "The list of skills".to_owned(),
                Part::McpServer => format!("MCP server {name}"),
                _ => name.to_owned(),
            },
            count: heavy.len() as u64,
            tokens: heavy.iter().map(|&(_, size)| size).max()?,
            ..Topic::default()
        };
        let lean = |(position, size)| {
            (
                position,
                Repricing::WithoutSpan {
                    start: 0,
                    length: size - LEAN_TOKENS,
                },
            )
        };
        Some(Observation::new(
            About::Topic(topic),
            heavy.into_iter().map(lean).collect::<Alternative>(),
        ))
    };
    by_part.into_iter().filter_map(observe).collect()
}

/// For each selected request that read any of `pieces`: its position, their tokens that were there
/// before it, their tokens that are new in it, and all of its new tokens.
fn carried(case: &Case<'_>, pieces: &[Excess]) -> impl Iterator<Item = (usize, u64, u64, u64)> {
    let mut ends = Vec::from_iter(pieces.iter().map(|piece| (piece.end, piece.tokens)));
    ends.sort_unstable();
    let (mut starts, mut ends) = (pieces.iter().peekable(), ends.into_iter().peekable());
    let mut present = 0;
    case.trace.steps.iter().filter_map(move |step| {
        let position = step.position;
        let new: u64 = std::iter::from_fn(|| starts.next_if(|piece| piece.first <= position))
            .map(|piece| piece.tokens)
            .sum();
        let gone: u64 = std::iter::from_fn(|| ends.next_if(|&(end, _)| end <= position))
            .map(|(_, tokens)| tokens)
            .sum();
        present = present + new - gone;
        (present > 0 && case.is_selected(position)).then_some((
            position,
            present.saturating_sub(new),
            new,
            step.new_tokens,
        ))
    })
}

pub(super) fn full_history_fork(case: &Case<'_>) -> Option<Observation> {
    let (thread, root) = (case.thread, case.root());
    if !thread.is_spawned || thread.history != History::All {
        return None;
    }
    let clean_root = root
        .requests
        .first()
        .filter(|_| root.history == History::None);
    let start = clean_root.map_or(case.typical_opening, |request| request.tokens.input);
    let first = thread
        .requests
        .iter()
        .find(|request| !request.kind.is_consultation())?;
    let length = first.tokens.input.saturating_sub(start);
    let compacted = thread
        .requests
        .iter()
        .find(|request| request.follows_compaction)
        .map(|request| request.at);
    let rereads = case.requests_where(|request| {
        !request.kind.is_consultation() && compacted.is_none_or(|at| request.at < at)
    });
    let message = match length {
        0 => "began with a history too short to measure".to_owned(),
        _ => format!(
            "read about {} tokens of history in {}",
            thousands(length),
            requests(&rereads)
        ),
    };
    Observation::of(rereads, Repricing::WithoutSpan { start, length }, message)
}
