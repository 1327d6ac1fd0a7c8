//! The part of a ledger that a filter lets through.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::catalog::{PriceList, Tier};
use crate::ledger::{Filter, Ledger};
use crate::model::{Notice, Request, Thread, Warning};

/// The rest of the ledger stays within reach, since a request is judged by what came before it.
#[derive(Clone, Copy, Debug)]
pub struct Selection<'a> {
    pub ledger: &'a Ledger,
    filter: &'a Filter,
}

impl<'a> Selection<'a> {
    pub fn new(ledger: &'a Ledger, filter: &'a Filter) -> Self {
        Self { ledger, filter }
    }

    pub fn zone(self) -> &'a TimeZone {
        &self.filter.zone
    }

    pub fn covers(self, at: Timestamp) -> bool {
        self.filter.since.is_none_or(|since| since <= at)
            && self.filter.until.is_none_or(|until| at <= until)
    }

    /// The folder of the session that `thread` belongs to, wherever the thread itself worked.
    pub fn project(self, thread: &Thread) -> &'a str {
        &self.ledger.root(thread).folder
    }

    pub fn is_in_project(self, thread: &Thread) -> bool {
        self.filter
            .project
            .as_ref()
            .is_none_or(|project| project.covers(self.project(thread)))
    }

    /// The threads that have a selected request.
    pub fn threads(self) -> impl Iterator<Item = &'a Thread> {
        self.ledger
            .threads()
            .filter(move |thread| !self.positions(thread).is_empty())
    }

    /// Which of a thread's requests are selected.
    pub fn positions(self, thread: &Thread) -> Range<usize> {
        if !self.is_in_project(thread) {
            return 0..0;
        }
        let requests = &thread.requests;
        let start = requests
            .partition_point(|request| self.filter.since.is_some_and(|since| request.at < since));
        start..start + requests[start..].partition_point(|request| self.covers(request.at))
    }

    pub fn requests_of(self, thread: &'a Thread) -> &'a [Request] {
        &thread.requests[self.positions(thread)]
    }

    pub fn requests(self) -> impl Iterator<Item = (&'a Thread, &'a Request)> {
        self.ledger.threads().flat_map(move |thread| {
            self.requests_of(thread)
                .iter()
                .map(move |request| (thread, request))
        })
    }

    /// What was skipped in reading, and what the cost of `threads` leaves out. Sorted.
    pub fn warnings(
        self,
        threads: impl Iterator<Item = &'a Thread>,
        prices: &PriceList,
    ) -> Vec<Notice> {
        let mut warnings: BTreeSet<Warning> = self.ledger.warnings.iter().cloned().collect();
        let mut unlogged = 0;
        for thread in threads {
            unlogged += u64::from(thread.unlogged_compactions);
            let runs = self
                .requests_of(thread)
                .chunk_by(|left, right| Arc::ptr_eq(&left.conditions, &right.conditions));
            warnings.extend(runs.filter_map(|run| price_warning(&run[0], prices)));
        }
        warnings.extend((unlogged > 0).then_some(Warning::UnloggedCompactions { count: unlogged }));
        warnings.extend(self.emptiness());
        warnings.iter().map(Notice::from).collect()
    }

    /// The warning that there are requests, and that the filter lets none through.
    fn emptiness(self) -> Option<Warning> {
        if self.threads().next().is_some() {
            return None;
        }
        let times = || {
            self.ledger
                .threads()
                .flat_map(|thread| &thread.requests)
                .map(|request| request.at)
        };
        let day = |at| self.zone().to_datetime(at).date();
        Some(Warning::NothingSelected {
            first: day(times().min()?),
            last: day(times().max()?),
        })
    }
}

fn price_warning(request: &Request, prices: &PriceList) -> Option<Warning> {
    let (model, tier) = (request.model(), request.tier());
    if request.cost.is_none() {
        return Some(Warning::UnpricedModel {
            model: model.to_owned(),
        });
    }
    let is_unlisted = tier != Tier::Standard
        && prices
            .price(model, request.price_day())?
            .factor(tier)
            .is_none();
    is_unlisted.then(|| Warning::UnpricedTier {
        model: model.to_owned(),
        tier,
    })
}
