//! Agents that get in each other's way.

use std::collections::BTreeSet;

use super::requests;
use crate::audit::bill::Relief;
use crate::audit::case::{Case, Observation};
use crate::model::{Edit, Span, Thread};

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
    let ledger = case.selection.ledger;
    let ancestors = || std::iter::successors(ledger.parent(thread), |&child| ledger.parent(child));
    let earlier = ledger
        .family(case.root())
        .take_while(|other| other.id != thread.id);
    let clash = |other: &Thread| {
        let is_ancestor = ancestors().any(|ancestor| ancestor.id == other.id);
        let clashes: Vec<&Edit> = thread
            .edits
            .iter()
            .filter(|edit| {
                case.selection.covers(edit.at) && clashes(edit, thread, other, is_ancestor)
            })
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

/// Whether `other` edited the same file, and one of the two did so while the other was still in
/// the turn of its own edit. An ancestor's edit before or after `own`'s turn is only a handover.
fn clashes(edit: &Edit, own: &Thread, other: &Thread, is_ancestor: bool) -> bool {
    let is_during = |edit: &Edit, thread: &Thread, its_own: &Edit| {
        let holds_both = |turn: &Span| turn.contains(edit.at) && turn.contains(its_own.at);
        thread.turns.iter().any(holds_both)
    };
    let mut same_file = other.edits.iter().filter(|theirs| theirs.file == edit.file);
    same_file.any(|theirs| {
        is_during(theirs, own, edit) || (!is_ancestor && is_during(edit, other, theirs))
    })
}
