//! What a rule looks at.

use super::bill::{Alternative, Bill, Repricing};
use super::configuration::Configuration;
use super::observation::Observation;
use super::session::AuditedSession;
use crate::catalog::PriceList;
use crate::ledger::Selection;
use crate::model::decision::{Handling, Rulings};
use crate::model::{Conditions, Request, Spawn, Thread};
use crate::profile::Trace;

/// One thread with selected requests.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub selection: Selection<'a>,
    pub thread: &'a Thread,
    pub trace: &'a Trace<'a>,
    pub session: &'a AuditedSession<'a>,
    pub bill: &'a Bill<'a>,
    pub configuration: &'a Configuration,
    pub rulings: &'a Rulings,
    pub prices: &'a PriceList,
    /// The first input of a typical thread without history: instructions, tools and one message.
    pub typical_opening: u64,
}

impl<'a> Case<'a> {
    pub fn root(&self) -> &'a Thread {
        self.selection.ledger.root(self.thread)
    }

    /// The call that made this child, and what the child began on.
    pub fn spawn(&self) -> Option<(&'a Spawn, &'a Conditions)> {
        self.thread
            .spawn
            .as_ref()
            .zip(self.thread.first_conditions.as_deref())
    }

    /// Whether the hook recorded that it let this child start on a route.
    pub fn was_routed_by_hook(&self) -> bool {
        let ruling = self.selection.ledger.ruling_on(self.thread, self.rulings);
        ruling.is_some_and(|ruling| {
            ruling.route.is_some()
                && matches!(ruling.outcome, Handling::Allowed | Handling::Rewritten)
        })
    }

    /// The positions of the selected requests that pass `test`.
    pub fn requests_where(&self, test: impl Fn(&Request) -> bool) -> Vec<usize> {
        let positions = self.trace.selected.clone();
        positions
            .filter(|&position| test(&self.thread.requests[position]))
            .collect()
    }

    pub fn is_selected(&self, position: usize) -> bool {
        self.trace.selected.contains(&position)
    }

    /// An observation that concerns all that the thread spent.
    pub fn whole(&self, message: String) -> Option<Observation> {
        Observation::of(self.requests_where(|_| true), Repricing::NotMade, message)
    }

    /// The part of the thread's selected cost that `alternative` would save.
    pub fn share_saved(&self, alternative: &Alternative) -> f64 {
        let requests = &self.thread.requests[self.trace.selected.clone()];
        let cost = requests.iter().filter_map(|request| request.cost).sum();
        self.bill.saving(alternative).ratio(cost).unwrap_or(0.0)
    }
}
