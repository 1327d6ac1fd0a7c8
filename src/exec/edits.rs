//! Follows what a job's attempts do to the user's files, and undoes what they do to protected ones.

use std::collections::HashSet;
use std::path::Path;

use serde::Serialize;

use super::ExecError;
use crate::run::change::{Change, Protection, Tracker, TrackerError};

pub struct Edits {
    tracker: Tracker,
    protection: Protection,
    /// The tree before the job.
    start: String,
    /// The tree before the attempt under way.
    latest: String,
    /// What any attempt changed, as opposed to what only the gate did.
    touched: HashSet<String>,
}

pub struct Collected {
    /// Of the last attempt.
    pub own: Change,
    /// Of all attempts so far.
    pub total: Change,
    pub reverted: Option<Reverted>,
}

/// An attempt's changes to protected files, which were undone.
#[derive(Debug, Serialize)]
pub struct Reverted {
    pub files: Vec<String>,
    /// Kept because the user may have been editing one of the files at the same time.
    pub patch: String,
}

impl Edits {
    pub fn start(dir: &Path, protect: &[String]) -> Result<Self, ExecError> {
        let protection = Protection::new(protect)?;
        let tracker = Tracker::new(dir)?;
        let start = tracker.snapshot()?;
        if !protect.is_empty() {
            Protection::check(protect, &tracker.files(&start).map_err(TrackerError::from)?)?;
        }
        Ok(Self {
            tracker,
            protection,
            latest: start.clone(),
            start,
            touched: HashSet::new(),
        })
    }

    /// Call it after each run of the agent.
    pub fn collect(&mut self) -> Result<Collected, TrackerError> {
        let mut now = self.tracker.snapshot()?;
        let own = self.tracker.change(&self.latest, &now)?;
        let forbidden = own.only(|file| self.protection.forbids(file));
        let mut reverted = None;
        if !forbidden.is_empty() {
            reverted = Some(Reverted {
                files: forbidden.paths(),
                patch: self.tracker.undo(&forbidden, &self.latest)?,
            });
            now = self.tracker.snapshot()?;
        }
        self.touched.extend(own.paths());
        let total = self.tracker.change(&self.start, &now)?;
        self.latest = now;
        Ok(Collected {
            own,
            total: total.only(|file| self.touched.contains(&file.path)),
            reverted,
        })
    }

    /// Keeps what the gate wrote from being taken for the next attempt's work. If this fails, so
    /// does the next [`Self::collect`], which is reported.
    pub fn skip_gate_output(&mut self) {
        if let Ok(now) = self.tracker.snapshot() {
            self.latest = now;
        }
    }
}
