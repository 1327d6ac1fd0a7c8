//! Agents that edit one file at once.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use jiff::Timestamp;

use crate::audit::observation::Observation;
use crate::catalog::thousands;
use crate::ledger::Selection;
use crate::model::{Span, Thread};

/// An edit, with the position of its agent in the session's tree.
type Write = (Timestamp, usize);

/// One observation for each file, by the id of its last writer in the tree. `family` has each
/// thread before its descendants.
pub(super) fn clashes<'a>(
    selection: Selection<'a>,
    family: &[&'a Thread],
) -> HashMap<&'a str, Vec<Observation>> {
    let mut observations: HashMap<&str, Vec<Observation>> = HashMap::default();
    if family.len() < 2 {
        return observations;
    }
    let mut by_file: BTreeMap<&str, Vec<Write>> = BTreeMap::new();
    for (agent, thread) in family.iter().enumerate() {
        for edit in &thread.edits {
            by_file
                .entry(&edit.file)
                .or_default()
                .push((edit.at, agent));
        }
    }
    let ends = subtree_ends(family);
    for (file, mut writes) in by_file {
        writes.sort_unstable();
        let mut clashing = clashing(&writes, family, &ends);
        let writers = BTreeSet::from_iter(clashing.iter().map(|&(_, agent)| agent));
        clashing.retain(|&(at, agent)| {
            selection.covers(at) && !selection.positions(family[agent]).is_empty()
        });
        let Some(last) = clashing.iter().map(|&(_, agent)| agent).max() else {
            continue;
        };
        let others = Vec::from_iter(
            writers
                .iter()
                .filter(|&&agent| agent != last)
                .map(|&agent| &family[agent].path),
        );
        let inside = file
            .strip_prefix(&family[0].folder)
            .and_then(|rest| rest.strip_prefix(['/', '\\']));
        let file = inside.unwrap_or(file);
        let message = match others[..] {
            [other] => format!("and {other} both edited {file}"),
            _ => format!("and {} other agents edited {file}", thousands(others.len())),
        };
        let at = clashing.first().map(|&(at, _)| at);
        observations
            .entry(&family[last].id)
            .or_default()
            .push(Observation::without_cost(at, message));
    }
    observations
}

/// The writes in each turn in which its agent and another edit the file. A descendant's edit
/// during its ancestor's turn is only a handover.
fn clashing(writes: &[Write], family: &[&Thread], ends: &[usize]) -> Vec<Write> {
    let turns = BTreeSet::from_iter(
        writes
            .iter()
            .filter_map(|&(at, agent)| Some((turn_at(family[agent], at)?, agent))),
    );
    let (mut clashing, mut taken) = (Vec::new(), 0);
    for (turn, agent) in turns {
        let start = writes.partition_point(|&(at, _)| at < turn.start);
        let end = writes.partition_point(|&(at, _)| at <= turn.end);
        let is_outsider = |(_, other): &Write| !(agent..ends[agent]).contains(other);
        if end > taken && writes[start..end].iter().any(is_outsider) {
            clashing.extend(&writes[start.max(taken)..end]);
            taken = end;
        }
    }
    clashing
}

fn turn_at(thread: &Thread, at: Timestamp) -> Option<Span> {
    let begun = &thread.turns[..thread.turns.partition_point(|turn| turn.start <= at)];
    begun.last().copied().filter(|turn| turn.contains(at))
}

/// For each thread, the position after its last descendant.
fn subtree_ends(family: &[&Thread]) -> Vec<usize> {
    let mut ends = vec![0; family.len()];
    for (position, thread) in family.iter().enumerate().rev() {
        ends[position] = thread
            .links
            .children
            .iter()
            .fold(position + 1, |next_child, _| ends[next_child]);
    }
    ends
}
