//! Follows one run of Codex: its events as they come, and its cost as the logs grow.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::job::Baseline;
use super::{Job, Run, Runner};
use crate::agents::codex::exec::{Event, Item, TurnError};
use crate::ledger::{Ledger, Reader};
use crate::run::progress::{Step, Update};
use crate::run::{Failure, FailureKind};
use crate::sys::process::{Ending, Finished, Tick};

/// Children spend without a word on standard output, so the logs are read by the clock.
const LOG_INTERVAL: Duration = Duration::from_millis(500);

/// Where the agent's turn stands.
enum Turn {
    Working,
    /// The last news was an error, such as a lost connection that is being retried.
    Troubled(String),
    Failed(String),
    Completed,
}

pub(super) struct Session<'a> {
    runner: &'a Runner,
    job: &'a Job,
    on_thread: &'a mut dyn FnMut(&str),
    step: Step<'a>,
    logs: Option<Reader>,
    next_count: Instant,
    baseline: Baseline,
    turn: Turn,
    commands_seen: HashSet<String>,
    run: Run,
}

impl<'a> Session<'a> {
    pub fn new(runner: &'a Runner, job: &'a Job, on_thread: &'a mut dyn FnMut(&str)) -> Self {
        let earlier = job
            .resume
            .as_ref()
            .map(|thread| runner.logs(thread).read(&runner.prices));
        Self {
            runner,
            job,
            on_thread,
            step: runner.begin(&job.label, &job.setting.to_string()),
            logs: None,
            next_count: Instant::now(),
            baseline: earlier.as_ref().map(Baseline::of).unwrap_or_default(),
            turn: Turn::Working,
            commands_seen: HashSet::new(),
            run: Run::default(),
        }
    }

    pub fn follow(&mut self, tick: Tick<'_>) -> ControlFlow<()> {
        let event = match tick {
            Tick::Line(line) => Event::parse(line),
            Tick::Idle => None,
        };
        // A finished item means a finished request, which is when a budget can run out.
        let urgent =
            self.runner.budget.is_some() && matches!(event, Some(Event::ItemCompleted { .. }));
        if let Some(event) = event {
            self.note(event);
        }
        if urgent || Instant::now() >= self.next_count {
            self.count();
        }
        match (&self.turn, self.runner.halted()) {
            (Turn::Working | Turn::Troubled(_), Some(_)) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    }

    pub fn finish(mut self, finished: &Finished) -> Run {
        let ledger = self.count();
        let root = ledger
            .as_ref()
            .zip(self.run.thread.as_ref())
            .and_then(|(ledger, id)| ledger.thread(id));
        self.run.ran = root.and_then(|root| root.setting());
        self.run.duration = finished.elapsed;
        self.run.failure = self.failure(finished, || TurnError::last_in(&root?.log));
        if self.run.failure.is_none() && self.run.spending.total.requests == 0 {
            self.runner
                .note("Codex's logs show no request for this run, so its cost is not counted");
        }
        self.step.tell(Update::Ended {
            failure: self.run.failure.as_ref().map(|failure| failure.kind),
            after: finished.elapsed,
        });
        self.run
    }

    fn note(&mut self, event: Event) {
        match event {
            Event::ThreadStarted { thread_id } => {
                (self.on_thread)(&thread_id);
                self.logs = Some(self.runner.logs(&thread_id));
                self.run.thread = Some(thread_id);
            }
            Event::ItemStarted { item } | Event::ItemCompleted { item } => self.note_item(item),
            Event::Error(error) => {
                self.step.tell(Update::Doing(&error.message));
                if let Turn::Working | Turn::Troubled(_) = self.turn {
                    self.turn = Turn::Troubled(error.message);
                }
            }
            Event::TurnFailed { error } => self.turn = Turn::Failed(error.message),
            Event::TurnCompleted {} => self.turn = Turn::Completed,
        }
    }

    fn note_item(&mut self, item: Item) {
        match item {
            Item::AgentMessage { text } => self.run.answer = text,
            Item::CommandExecution { id, command } => {
                if self.commands_seen.insert(id) {
                    self.step.tell(Update::Doing(&command));
                    self.run.commands.push(command);
                }
            }
            Item::FileChange { changes } => {
                let paths: Vec<_> = changes.into_iter().map(|change| change.path).collect();
                self.step
                    .tell(Update::Doing(&format!("editing {}", paths.join(", "))));
            }
            Item::Other => return,
        }
        if let Turn::Troubled(_) = self.turn {
            self.turn = Turn::Working;
        }
    }

    /// Brings the run's spending, and the shared budget, up to date with the logs.
    fn count(&mut self) -> Option<Ledger> {
        let started = Instant::now();
        let ledger = self.logs.as_mut()?.read(&self.runner.prices);
        // Looking for new children lists the whole home, which is slow where that is huge.
        self.next_count = Instant::now() + LOG_INTERVAL.max(started.elapsed() * 10);
        let spending = self.baseline.spending(&ledger, self.run.thread.as_ref()?);
        self.runner
            .charge(spending.total.cost - self.run.spending.total.cost);
        self.step.tell(Update::Spent(&spending.total));
        self.run.spending = spending;
        Some(ledger)
    }

    fn failure(
        &self,
        finished: &Finished,
        logged: impl FnOnce() -> Option<TurnError>,
    ) -> Option<Failure> {
        match (&self.turn, finished.ending) {
            // The work is done and paid for, whatever became of the process afterwards.
            (Turn::Completed, _) => None,
            (_, Ending::Cancelled) => Some(Failure::interrupted()),
            (_, Ending::Stopped) => self
                .runner
                .halted()
                .or_else(|| Some(Failure::interrupted())),
            // Without a network, Codex retries for ever.
            (Turn::Troubled(message), Ending::TimedOut) => {
                Some(Failure::new(FailureKind::Network, message))
            }
            (_, Ending::TimedOut) => Some(Failure::timed_out(self.job.timeout)),
            (Turn::Failed(message), _) => Some(Failure::new(kind_of(logged()), message)),
            (_, Ending::Exited(_)) => Some(Failure::crashed(finished)),
        }
    }
}

fn kind_of(error: Option<TurnError>) -> FailureKind {
    match error {
        Some(TurnError::Http(status)) => FailureKind::of_http_status(status),
        Some(TurnError::Unauthorized) => FailureKind::Login,
        Some(TurnError::UsageLimit) => FailureKind::Quota,
        Some(TurnError::Overloaded) => FailureKind::Capacity,
        Some(TurnError::Connection) => FailureKind::Network,
        Some(TurnError::Other) | None => FailureKind::Crashed,
    }
}
