//! What a rule finds.

use jiff::Timestamp;

use super::bill::{Alternative, Repricing};
use crate::catalog::Usd;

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
    pub fn of(positions: Vec<usize>, change: Repricing, message: String) -> Option<Self> {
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
    pub fn each(positions: impl IntoIterator<Item = usize>, change: Repricing) -> Self {
        positions
            .into_iter()
            .map(|position| (position, change))
            .collect()
    }
}

impl FromIterator<(usize, Repricing)> for Alternative {
    fn from_iter<T: IntoIterator<Item = (usize, Repricing)>>(changes: T) -> Self {
        Self {
            changes: changes.into_iter().collect(),
            overhead: Usd::ZERO,
        }
    }
}
