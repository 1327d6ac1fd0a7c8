//! The part of a ledger that a filter lets through.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Filter, Ledger};
use crate::model::{Request, Thread};

/// The whole ledger stays accessible, because a request is judged by what came before it.
#[derive(Clone, Copy, Debug)]
pub struct Selection<'a> {
    pub ledger: &'a Ledger,
    filter: &'a Filter,
}

impl<'a> Selection<'a> {
    pub fn new(ledger: &'a Ledger, filter: &'a Filter) -> Self {
        Self { ledger, filter }
    }

    pub fn filter(self) -> &'a Filter {
        self.filter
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
        &self.ledger.root(thread).project.name
    }

    pub fn is_in_project(self, thread: &Thread) -> bool {
        self.filter
            .project
            .as_ref()
            .is_none_or(|project| project.covers(&thread.project))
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
}
