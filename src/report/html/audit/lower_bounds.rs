//! Why a cost on the page may be lower than what was really spent.

use crate::audit::Audit;
use crate::ledger::Selection;
use crate::model::{Tally, Thread, Warning};
use crate::report::words;

/// The mark beside such a cost.
pub(super) const MARK: &str = "or more";

/// A cost for running text, with the mark if it `is_lower_bound`.
pub(super) fn cost(tally: &Tally, is_lower_bound: bool) -> String {
    match is_lower_bound {
        true => format!("{} {MARK}", words::cost(tally)),
        false => words::cost(tally),
    }
}

/// The reasons that apply to the audit's total.
pub(super) fn of_total(audit: &Audit) -> Vec<String> {
    const BY_WARNING: [(&[&str], &str); 2] = [
        (&["missing-parent"], "the log of a parent thread is missing"),
        (
            &[
                "unreadable-file",
                "broken-line",
                "long-line",
                "no-usage-format",
            ],
            "some logs could not be read in full (see Warnings)",
        ),
    ];
    let warnings = &audit.coverage.warnings;
    let unpriced = audit.overview.totals.unpriced_models.iter();
    // These messages begin by saying that the total is a lower bound.
    let unlogged = warnings
        .iter()
        .filter(|notice| notice.code == Warning::LOWER_BOUND)
        .filter_map(|notice| notice.message.splitn(2, ": ").last());
    let unread = BY_WARNING
        .into_iter()
        .filter(|(codes, _)| warnings.iter().any(|notice| codes.contains(&notice.code)))
        .map(|(_, reason)| reason);
    unpriced
        .map(|model| format!("`{model}` has no price"))
        .chain(unlogged.chain(unread).map(str::to_owned))
        .collect()
}

/// What the logs of a session lack.
pub(super) fn of_session<'a>(selection: Selection<'a>, root: &'a Thread) -> Vec<String> {
    let sum = |count: &dyn Fn(&'a Thread) -> usize| selection.ledger.family(root).map(count).sum();
    let lacking: [(usize, _, _); 5] = [
        (
            sum(&|thread| thread.unlogged_tool_requests as usize),
            "the usage of",
            "web request",
        ),
        (
            sum(&|thread| thread.unlogged_compactions as usize),
            "the usage of",
            "compaction",
        ),
        (
            sum(&|thread| thread.missing_children as usize),
            "the requests of",
            "subagent",
        ),
        (
            sum(&|thread| undercounted(selection, thread)),
            "the final output count of",
            "request",
        ),
        (
            root.unexplained_tokens as usize,
            "the requests behind",
            "token",
        ),
    ];
    lacking
        .into_iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, part, noun)| format!("{part} {}", words::count(count, noun)))
        .collect()
}

/// Whether the thread's own requests cost more than its log shows.
pub(super) fn applies_to_thread<'a>(selection: Selection<'a>, thread: &'a Thread) -> bool {
    thread.unlogged_compactions > 0
        || thread.unlogged_tool_requests > 0
        || undercounted(selection, thread) > 0
}

pub(super) fn applies_to_subagents(selection: Selection<'_>) -> bool {
    selection.threads().any(|thread| {
        thread.missing_children > 0 || (!thread.is_root() && applies_to_thread(selection, thread))
    })
}

fn undercounted<'a>(selection: Selection<'a>, thread: &'a Thread) -> usize {
    let requests = selection.requests_of(thread).iter();
    requests.filter(|request| request.is_undercounted).count()
}
