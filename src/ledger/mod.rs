//! Logs to priced requests and session trees.
//!
//! A [`Reader`] keeps a `scan` of each log, in which the `digester` folds records into a `digest`.
//! `assemble` joins the digests into threads, and `lineage` arranges those into sessions.

mod assemble;
mod cache;
mod filter;
mod lineage;
mod quota;
mod reader;
mod selection;
pub mod tree;
pub mod usage;

pub use filter::{Bound, Filter, ProjectFilter, names};
pub use quota::{Limit, QuotaPoints, quota_points};
pub use reader::{Follower, Progress, Reader};
pub use selection::Selection;

use crate::model::{Quota, Tally, Thread, Warning};

/// Every thread that was read, with each of its requests counted once.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    threads: Vec<Thread>,
    pub warnings: Vec<Warning>,
}

impl Ledger {
    pub fn threads(&self) -> std::slice::Iter<'_, Thread> {
        self.threads.iter()
    }

    pub fn thread(&self, id: &str) -> Option<&Thread> {
        self.threads().find(|thread| thread.id == id)
    }

    pub fn parent(&self, thread: &Thread) -> Option<&Thread> {
        self.threads.get(thread.links.parent?)
    }

    /// The root of the session that `thread` belongs to.
    pub fn root(&self, thread: &Thread) -> &Thread {
        &self.threads[thread.links.root]
    }

    /// In the order in which they were started.
    pub fn children<'a>(
        &'a self,
        thread: &'a Thread,
    ) -> impl DoubleEndedIterator<Item = &'a Thread> {
        thread
            .links
            .children
            .iter()
            .map(|&child| &self.threads[child])
    }

    /// `thread` and all its descendants, each before its children.
    pub fn family<'a>(&'a self, thread: &'a Thread) -> impl Iterator<Item = &'a Thread> {
        let mut waiting = vec![thread];
        std::iter::from_fn(move || {
            let next = waiting.pop()?;
            waiting.extend(self.children(next).rev());
            Some(next)
        })
    }

    pub fn total(&self) -> Tally {
        self.threads().flat_map(|thread| &thread.requests).sum()
    }

    /// The latest reading of the subscription's quota.
    pub fn quota(&self) -> Option<Quota> {
        self.threads()
            .flat_map(|thread| &thread.quotas)
            .max_by_key(|quota| quota.at)
            .copied()
    }
}
