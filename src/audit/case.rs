//! What a rule is shown, and what it answers.

use jiff::Timestamp;

use super::bill::{Alternative, Bill, Change};
use super::configuration::Configuration;
use super::rules::Session;
use crate::catalog::{PriceList, Usd};
use crate::ledger::Selection;
use crate::model::{Conditions, Request, Spawn, Thread};
use crate::profile::Trace;

/// One thread with selected requests.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub selection: Selection<'a>,
    pub thread: &'a Thread,
    pub trace: &'a Trace<'a>,
    pub session: &'a Session<'a>,
    pub bill: &'a Bill<'a>,
    pub configuration: &'a Configuration,
    pub prices: &'a PriceList,
    /// The first input of a typical thread without history: instructions, tools and one message.
    pub typical_opening: u64,
}

/// Something that a rule found in a thread.
#[derive(Clone)]
pub(super) struct Observation {
    pub about: About,
    pub alternative: Alternative,
    /// When it happened, if that is not the time of the first request that would change.
    pub at: Option<Timestamp>,
    /// Nothing in the log says why it happened, so the remedy may not apply.
    pub cause_unknown: bool,
}

#[derive(Clone)]
pub(super) enum About {
    /// What the thread did, to follow its name.
    Thread(String),
    Topic(Topic),
}

/// A command, a file or a setting. What a rule finds about it in all threads is one finding.
#[derive(Clone, Debug, Default)]
pub(super) struct Topic {
    pub name: String,
    /// Of the outputs or requests concerned.
    pub count: u64,
    /// The largest size seen, where the rule is about sizes.
    pub tokens: u64,
    /// What the rule has to say beyond those figures.
    pub detail: String,
}

impl Observation {
    pub fn new(about: About, alternative: Alternative) -> Self {
        Self {
            about,
            alternative,
            at: None,
            cause_unknown: false,
        }
    }

    /// One change to all of some requests. `None` if there are no such requests.
    pub fn of(positions: Vec<usize>, change: Change, message: String) -> Option<Self> {
        (!positions.is_empty())
            .then(|| Self::new(About::Thread(message), Alternative::each(positions, change)))
    }

    pub fn without_cost(at: Option<Timestamp>, message: String) -> Self {
        Self {
            at,
            ..Self::new(About::Thread(message), Alternative::default())
        }
    }
}

impl Alternative {
    pub fn each(positions: impl IntoIterator<Item = usize>, change: Change) -> Self {
        positions
            .into_iter()
            .map(|position| (position, change))
            .collect()
    }
}

impl FromIterator<(usize, Change)> for Alternative {
    fn from_iter<T: IntoIterator<Item = (usize, Change)>>(changes: T) -> Self {
        Self {
            changes: changes.into_iter().collect(),
            overhead: Usd::ZERO,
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
        Observation::of(self.requests_where(|_| true), Change::NotMade, message)
    }

    /// The part of the thread's selected cost that `alternative` would save.
    pub fn share_saved(&self, alternative: &Alternative) -> f64 {
        let requests = &self.thread.requests[self.trace.selected.clone()];
        let cost = requests.iter().filter_map(|request| request.cost).sum();
        self.bill.saving(alternative).ratio(cost).unwrap_or(0.0)
    }
}
