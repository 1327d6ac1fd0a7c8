//! Progress events of long-running work.

use std::time::Duration;

use super::FailureKind;
use crate::model::Tally;

pub type Watcher = Box<dyn Fn(Progress<'_>) + Send + Sync>;

#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// An update on one agent or gate. Several can run at once, so each has a number.
    Step(usize, Update<'a>),
    Note(&'a str),
}

#[derive(Clone, Copy, Debug)]
pub enum Update<'a> {
    Started {
        label: &'a str,
        runs_on: &'a str,
    },
    /// The command or edit that an agent is busy with.
    Doing(&'a str),
    /// The step's total usage so far.
    Spent(&'a Tally),
    Ended {
        failure: Option<FailureKind>,
        after: Duration,
    },
    GateEnded {
        passed: bool,
        after: Duration,
    },
}

/// Reports the progress of one step.
pub struct StepReporter<'a> {
    pub number: usize,
    pub watcher: &'a Watcher,
}

impl StepReporter<'_> {
    pub fn report(&self, update: Update<'_>) {
        (self.watcher)(Progress::Step(self.number, update));
    }
}
