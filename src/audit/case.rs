//! What a rule is shown, and what it answers.

use jiff::Timestamp;

use super::bill::Relief;
use super::setup::Setup;
use crate::catalog::PriceList;
use crate::ledger::Selection;
use crate::model::{Conditions, Request, Spawn, Thread};

/// One thread with selected requests.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub selection: Selection<'a>,
    pub thread: &'a Thread,
    pub setup: &'a Setup,
    pub prices: &'a PriceList,
    /// The first input of a typical thread without history: instructions, tools and one message.
    pub typical_opening: u64,
}

/// Something that a rule found in a thread.
pub(super) struct Observation {
    pub message: String,
    /// The requests concerned, by position.
    pub positions: Vec<usize>,
    pub relief: Relief,
    /// When it happened, if that is not the time of the first of those requests.
    pub at: Option<Timestamp>,
}

impl Observation {
    /// `None` if there are no such requests.
    pub fn of(positions: Vec<usize>, relief: Relief, message: String) -> Option<Self> {
        (!positions.is_empty()).then_some(Self {
            message,
            positions,
            relief,
            at: None,
        })
    }

    pub fn without_cost(at: Option<Timestamp>, message: String) -> Self {
        Self {
            message,
            positions: Vec::new(),
            relief: Relief::NotMade,
            at,
        }
    }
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

    /// The positions of the selected requests that pass `test`.
    pub fn requests_where(&self, test: impl Fn(&Request) -> bool) -> Vec<usize> {
        self.selection
            .positions(self.thread)
            .filter(|&position| test(&self.thread.requests[position]))
            .collect()
    }

    /// An observation that concerns all that the thread spent.
    pub fn whole(&self, message: String) -> Option<Observation> {
        Observation::of(self.requests_where(|_| true), Relief::NotMade, message)
    }
}
