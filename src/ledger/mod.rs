//! Takes logs in, and answers with priced requests in session trees.
//!
//! An agent's adapter reads each log into a digest. `stored` keeps the digests in the database, and
//! `reader` keeps those of a running session in memory. `assemble` joins digests into threads,
//! `lineage` arranges those into sessions, and `pricing` prices them.

mod assemble;
mod coverage;
mod filter;
mod flaws;
mod lineage;
mod lookup;
mod pricing;
mod projects;
mod quota;
mod reader;
mod selection;
mod stored;
pub mod tree;
pub mod usage;

pub use coverage::Coverage;
pub use filter::{Bound, Filter};
pub use lookup::LookupError;
pub use projects::ProjectFilter;
pub use quota::{Limit, QuotaPeriod, QuotaPoints, QuotaReadings};
pub use reader::{Follower, SessionReader};
pub use selection::Selection;
pub use stored::{
    Detail, ExchangeError, Forgetting, Forgotten, Imported, IntakeProgress, LedgerStore, Recent,
    Sources, Urgency, View, import, may_be_replaced_by_export,
};

use crate::model::{Agent, Quota, Tally, Thread, Warning};

/// Some whole sessions in memory, with each of their requests counted once.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    threads: Vec<Thread>,
    pub warnings: Vec<Warning>,
}

impl Ledger {
    fn append(&mut self, other: Self) {
        let offset = self.threads.len();
        for mut thread in other.threads {
            let links = &mut thread.links;
            let positions = links.children.iter_mut().chain(&mut links.parent);
            positions
                .chain([&mut links.root])
                .for_each(|position| *position += offset);
            self.threads.push(thread);
        }
        self.warnings.extend(other.warnings);
    }

    /// Each agent has an account of its own, so the readings of several cannot be put in one series.
    fn keep_quota_of(&mut self, agent: Option<Agent>) {
        let others = self
            .threads
            .iter_mut()
            .filter(|thread| Some(thread.agent) != agent);
        others.for_each(|thread| thread.quotas.clear());
    }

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
