//! Decides which sessions are shown.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::AgentState;
use super::board::last_record;
use crate::ledger::{Follower, Ledger, LookupError};
use crate::model::Thread;

/// A session is active for this long after its last record.
const ACTIVE_FOR: Duration = Duration::from_secs(30 * 60);

/// What the user asked to follow.
#[derive(Clone, Debug)]
pub enum WatchScope {
    /// The session in which some thread's id contains this.
    Session(String),
    /// Whichever session is current in the project with this root.
    Project(PathBuf),
    /// Every active session.
    All,
}

pub(super) struct Focus {
    pub scope: WatchScope,
    /// The root of the session that is shown, however long it has been idle.
    current: Option<String>,
    /// The latest time at which a session in the project was given a prompt.
    last_prompt: Option<Timestamp>,
}

impl Focus {
    pub fn new(scope: WatchScope, follower: &mut Follower) -> Result<Self, LookupError> {
        let current = match &scope {
            WatchScope::Session(part) => Some(follower.find_session(part)?),
            WatchScope::Project(_) | WatchScope::All => None,
        };
        Ok(Self {
            scope,
            current,
            last_prompt: None,
        })
    }

    /// The roots of the sessions that have to be read in order to choose.
    pub fn candidates(&self, follower: &mut Follower) -> BTreeSet<String> {
        let mut roots = BTreeSet::from_iter(self.current.clone());
        let project = match &self.scope {
            WatchScope::Session(_) => return roots,
            WatchScope::Project(project) => Some(project),
            WatchScope::All => None,
        };
        for (root, folder) in follower.written_within(ACTIVE_FOR) {
            if project.is_none_or(|project| Path::new(&folder).starts_with(project)) {
                roots.insert(root);
            }
        }
        roots
    }

    /// The roots to show, oldest first, and the number of others that are at work.
    pub fn choose<'a>(&mut self, ledger: &'a Ledger, now: Timestamp) -> (Vec<&'a Thread>, usize) {
        let is_current = |root: &Thread| self.current.as_ref() == Some(&root.id);
        // Copying or archiving a log changes the file's time, but not the times of its records.
        let is_active =
            |root: &Thread| last_record(ledger, root) >= now.checked_sub(ACTIVE_FOR).ok();
        let mut roots: Vec<&Thread> = ledger
            .threads()
            .filter(|thread| thread.is_root() && (is_current(thread) || is_active(thread)))
            .collect();
        roots.sort_by_key(|root| root.started());
        if !matches!(self.scope, WatchScope::Project(_)) {
            return (roots, 0);
        }

        // Following the last write alone would flip between two sessions that work side by side.
        let is_at_work = |root: &&Thread| {
            let mut family = ledger.family(root);
            family.any(|thread| AgentState::of(ledger, thread, now) == AgentState::Working)
        };
        let prompted = |root: &&Thread| root.turns.last().map(|turn| turn.start);
        let last_prompted = roots.iter().copied().max_by_key(prompted);
        let last_written = roots.iter().max_by_key(|root| last_record(ledger, root));
        let current = roots.iter().copied().find(|root| is_current(root));
        let chosen = last_prompted
            .filter(|root| current.is_some() && prompted(root) > self.last_prompt)
            .or(current.filter(is_at_work))
            .or(last_written.copied());
        self.last_prompt = self
            .last_prompt
            .max(last_prompted.as_ref().and_then(prompted));
        self.current = chosen.map(|root| root.id.clone());
        roots.retain(|root| self.current.as_ref() != Some(&root.id) && is_at_work(root));
        (Vec::from_iter(chosen), roots.len())
    }
}
