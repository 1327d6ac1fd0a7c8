//! Making an attempt, recording it, and finding out what it spent if we were killed.

use std::sync::atomic::Ordering;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Job, Run, RunError, Runner};
use crate::model::attempt::Attempt;
use crate::store::Store;

/// How long to wait while another process writes to the ledger.
pub const LEDGER_WAIT: Duration = Duration::from_secs(5);

/// A run in progress. Save this to [`Runner::recover`] the run's cost after a kill.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Running {
    pub thread: String,
    pub since: Timestamp,
}

impl Running {
    pub fn of(attempt: &Attempt) -> Option<Self> {
        Some(Self {
            thread: attempt.thread.clone()?,
            since: attempt.started,
        })
    }
}

impl Runner {
    /// Runs `job` as `attempt`. As soon as the thread has an id, the attempt is recorded and
    /// `on_start` is called. Unless the run fails, the caller must then check the work, set the
    /// outcome and call [`Self::record`].
    pub fn attempt(
        &self,
        job: &Job,
        attempt: &mut Attempt,
        mut on_start: impl FnMut(&Attempt),
    ) -> Result<Run, RunError> {
        let run = self.run(job, |thread| {
            attempt.thread = Some(thread.to_owned());
            on_start(attempt);
            self.record(attempt);
        })?;
        run.fill(attempt);
        self.record(attempt);
        Ok(run)
    }

    /// Stores `attempt` in the ledger. The work is paid for, so a failure here is only a warning.
    pub fn record(&self, attempt: &Attempt) {
        let Some(folder) = &self.data_folder else {
            return;
        };
        let recorded =
            Store::open(folder, LEDGER_WAIT).and_then(|mut store| store.put_attempt(attempt));
        if let Err(error) = recorded
            && !self.has_warned_of_store.swap(true, Ordering::Relaxed)
        {
            let folder = folder.display();
            self.note(&format!(
                "warning: cannot record attempts in {folder} ({error}); the job continues"
            ));
        }
    }

    /// Reads from the logs what a killed run spent. This is not charged to the budget.
    pub fn recover(&self, running: &Running) -> Run {
        // A resumed thread has earlier requests, which are already recorded.
        let Running { thread, since } = running;
        let spending = self.backend.spending(thread, *since, &self.prices);
        let requests = spending.requests.iter();
        let first = requests.clone().min_by_key(|request| request.at);
        let ended = requests.map(|request| request.at).max().unwrap_or(*since);
        Run {
            thread: Some(thread.clone()),
            ran: first.map(|request| request.conditions.setting()),
            duration: ended.duration_since(*since).unsigned_abs(),
            spending,
            ..Run::default()
        }
    }
}
