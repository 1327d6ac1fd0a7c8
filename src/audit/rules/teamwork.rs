//! Agents that get in each other's way.

use std::collections::BTreeSet;

use super::requests;
use crate::audit::bill::Relief;
use crate::audit::case::{Case, Observation};
use crate::ledger::{Edit, Span, Thread};

const FILES_NAMED: usize = 3;

pub(super) fn wait_polling(case: &Case<'_>) -> Option<Observation> {
    let polls = case.requests_where(|request| request.is_idle_poll);
    let message = format!(
        "spent {} on wait_agent calls that timed out",
        requests(&polls)
    );
    Observation::of(polls, Relief::NotMade, message)
}

/// Each pair is reported once, for the agent that comes later in the session's tree.
pub(super) fn parallel_writers(case: &Case<'_>) -> Vec<Observation> {
    let thread = case.thread;
    if thread.edits.is_empty() {
        return Vec::new();
    }
    let earlier = case
        .selection
        .ledger
        .family(case.root())
        .take_while(|other| other.id != thread.id);
    let clash = |other: &Thread| {
        let clashes: Vec<&Edit> = thread
            .edits
            .iter()
            .filter(|edit| case.selection.covers(edit.at) && clashes(edit, thread, other))
            .collect();
        let files: BTreeSet<&str> = clashes.iter().map(|edit| &*edit.file).collect();
        let project = case.selection.project(thread);
        let short = |file: &'_ str| {
            file.strip_prefix(project)
                .and_then(|rest| rest.strip_prefix(['/', '\\']))
                .unwrap_or(file)
                .to_owned()
        };
        let mut named: Vec<String> = files
            .iter()
            .take(FILES_NAMED)
            .map(|file| short(file))
            .collect();
        named.extend(
            (files.len() > FILES_NAMED).then(|| format!("{} more", files.len() - FILES_NAMED)),
        );
        let message = format!("and {} both edited {}", other.path, named.join(", "));
        Some(Observation::without_cost(
            Some(clashes.first()?.at),
            message,
        ))
    };
    earlier.filter_map(clash).collect()
}

/// Whether `other` edited the same file, with both edits made while both agents were in a turn.
fn clashes(edit: &Edit, own: &Thread, other: &Thread) -> bool {
    let turn_of = |thread: &Thread| {
        thread
            .turns
            .iter()
            .copied()
            .find(|turn| turn.contains(edit.at))
    };
    let is_within =
        |theirs: &Edit, turns: [Span; 2]| turns.iter().all(|turn| turn.contains(theirs.at));
    turn_of(own).zip(turn_of(other)).is_some_and(|turns| {
        other
            .edits
            .iter()
            .any(|theirs| theirs.file == edit.file && is_within(theirs, turns.into()))
    })
}
