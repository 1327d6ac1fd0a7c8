//! Tracks the files that a job's attempts change, and undoes changes to protected files.

use std::collections::HashSet;
use std::path::Path;

use serde::Serialize;

use super::ExecError;
use crate::run::change::{Protection, Tracker, TrackerError, WorkChange};

pub struct Edits {
    tracker: Tracker,
    protection: Protection,
    /// The tree before the job.
    start: String,
    /// The tree before the current attempt.
    latest: String,
    /// The files that any attempt changed. Files that only the gate changed are not included.
    touched: HashSet<String>,
}

pub struct Collected {
    /// The change that the last attempt made.
    pub own: WorkChange,
    /// The change that all attempts have made together.
    pub total: WorkChange,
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

    /// Takes a new snapshot, so that the gate's output is not counted as the next attempt's work.
    /// If this fails, the next [`Self::collect`] fails too and reports it.
    pub fn skip_gate_output(&mut self) {
        if let Ok(now) = self.tracker.snapshot() {
            self.latest = now;
        }
    }
}
