//! What rules need to know of a whole session, worked out once for all its threads.

use foldhash::HashMap;

use super::writers;
use crate::audit::observation::Observation;
use crate::ledger::Selection;
use crate::model::{Kind, Tally, Thread};
use jiff::Timestamp;

pub(super) struct AuditedSession<'a> {
    /// Of the selected requests.
    pub(super) total: Tally,
    pub(super) approval_reviews: Tally,
    /// When any of its agents edited a file, in order.
    edits: Vec<Timestamp>,
    clashes: HashMap<&'a str, Vec<Observation>>,
}

impl<'a> AuditedSession<'a> {
    pub fn new(selection: Selection<'a>, root: &'a Thread) -> Self {
        let family = Vec::from_iter(selection.ledger.family(root));
        let requests = || {
            family
                .iter()
                .flat_map(|thread| selection.requests_of(thread))
        };
        let mut edits = Vec::from_iter(
            family
                .iter()
                .flat_map(|thread| &thread.edits)
                .map(|edit| edit.at),
        );
        edits.sort_unstable();
        Self {
            total: requests().sum(),
            approval_reviews: requests()
                .filter(|request| request.kind == Kind::Guardian)
                .sum(),
            edits,
            clashes: writers::clashes(selection, &family),
        }
    }

    pub(super) fn has_edit_between(&self, after: Timestamp, until: Timestamp) -> bool {
        self.edits
            .get(self.edits.partition_point(|at| *at <= after))
            .is_some_and(|at| *at <= until)
    }

    pub(super) fn clashes_of(&self, thread: &Thread) -> Vec<Observation> {
        self.clashes
            .get(thread.id.as_str())
            .cloned()
            .unwrap_or_default()
    }
}
