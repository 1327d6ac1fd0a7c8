//! Follows one run of Codex: its events as they come, and its cost as the logs grow.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{Codex, spending_in};
use crate::agents::codex::exec::{Event, Item, LoggedTurn};
use crate::ledger::{Ledger, SessionReader};
use crate::run::progress::{StepReporter, Update};
use crate::run::runner::{Job, Run, Runner};
use crate::run::{Failure, FailureKind};
use crate::sys::process::{Ending, Finished, Tick};

/// Subagents print nothing on stdout, so the logs are read at this interval.
const LOG_INTERVAL: Duration = Duration::from_millis(500);

/// The state of the agent's turn.
enum TurnState {
    Working,
    /// The last event was an error, such as a lost connection that is being retried.
    Troubled(String),
    Failed(String),
    Completed,
}

pub(super) struct RunningSession<'a> {
    codex: &'a Codex,
    runner: &'a Runner,
    job: &'a Job,
    on_thread: &'a mut dyn FnMut(&str),
    step: StepReporter<'a>,
    logs: Option<SessionReader>,
    next_count: Instant,
    /// A resumed thread has earlier requests, which are not this run's.
    counted_from: Timestamp,
    turn: TurnState,
    /// What the log says of this turn, when it was last read.
    logged: LoggedTurn,
    commands_seen: HashSet<String>,
    run: Run,
}

impl<'a> RunningSession<'a> {
    pub fn new(
        codex: &'a Codex,
        runner: &'a Runner,
        job: &'a Job,
        on_thread: &'a mut dyn FnMut(&str),
    ) -> Self {
        Self {
            codex,
            runner,
            job,
            on_thread,
            step: runner.begin(&job.label, &job.setting.to_string()),
            logs: None,
            next_count: Instant::now(),
            counted_from: job
                .resume
                .as_ref()
                .map_or(Timestamp::MIN, |_| Timestamp::now()),
            turn: TurnState::Working,
            logged: LoggedTurn::default(),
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
            let ledger = self.count();
            // The log of a resumed thread may still end with its previous turn.
            if self.logged.sandbox.is_none() && self.job.resume.is_none() {
                self.read_turn(ledger.as_ref());
            }
        }
        let reason_to_stop = self.wrong_sandbox().or_else(|| self.runner.halted());
        match (&self.turn, reason_to_stop) {
            (TurnState::Working | TurnState::Troubled(_), Some(_)) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    }

    pub fn finish(mut self, finished: &Finished) -> Run {
        let ledger = self.count();
        self.read_turn(ledger.as_ref());
        self.run.duration = finished.elapsed;
        self.run.failure = self.wrong_sandbox().or_else(|| self.failure(finished));
        if self.run.failure.is_none() && self.run.spending.total.requests == 0 {
            self.runner
                .note("Codex's logs show no request for this run, so its cost is not counted");
        }
        self.step.report(Update::Ended {
            failure: self.run.failure.as_ref().map(|failure| failure.kind),
            after: finished.elapsed,
        });
        self.run
    }

    fn note(&mut self, event: Event) {
        match event {
            Event::ThreadStarted { thread_id } => {
                (self.on_thread)(&thread_id);
                self.logs = Some(self.codex.logs(&thread_id));
                self.run.thread = Some(thread_id);
            }
            Event::ItemStarted { item } | Event::ItemCompleted { item } => self.note_item(item),
            Event::Error(error) => {
                self.step.report(Update::Doing(&error.message));
                if let TurnState::Working | TurnState::Troubled(_) = self.turn {
                    self.turn = TurnState::Troubled(error.message);
                }
            }
            Event::TurnFailed { error } => self.turn = TurnState::Failed(error.message),
            Event::TurnCompleted {} => self.turn = TurnState::Completed,
        }
    }

    fn note_item(&mut self, item: Item) {
        match item {
            Item::AgentMessage { text } => self.run.answer = text,
            Item::CommandExecution { id, command } => {
                if self.commands_seen.insert(id) {
                    self.step.report(Update::Doing(&command));
                    self.run.commands.push(command);
                }
            }
            Item::FileChange { changes } => {
                let paths: Vec<_> = changes.into_iter().map(|change| change.path).collect();
                self.step
                    .report(Update::Doing(&format!("editing {}", paths.join(", "))));
            }
            Item::Other => return,
        }
        if let TurnState::Troubled(_) = self.turn {
            self.turn = TurnState::Working;
        }
    }

    /// Brings the run's spending, and the shared budget, up to date with the logs.
    fn count(&mut self) -> Option<Ledger> {
        let started = Instant::now();
        let ledger = self.logs.as_mut()?.read(&self.runner.prices);
        // Looking for new subagents lists the whole Codex home, which is slow if the home is huge.
        self.next_count = Instant::now() + LOG_INTERVAL.max(started.elapsed() * 10);
        let spending = spending_in(&ledger, self.run.thread.as_ref()?, self.counted_from);
        self.runner
            .charge(spending.total.cost - self.run.spending.total.cost);
        self.step.report(Update::Spent(&spending.total));
        self.run.spending = spending;
        Some(ledger)
    }

    fn read_turn(&mut self, ledger: Option<&Ledger>) {
        let root = ledger.zip(self.run.thread.as_ref());
        if let Some(root) = root.and_then(|(ledger, id)| ledger.thread(id)) {
            self.run.ran = root.setting();
            self.logged = LoggedTurn::last_in(&root.log);
        }
    }

    /// If an administrator forbids a sandbox, Codex uses another one and still exits with 0.
    fn wrong_sandbox(&self) -> Option<Failure> {
        let (asked, logged) = (self.job.sandbox, self.logged.sandbox.as_deref()?);
        (logged != asked.to_string()).then(|| {
            let message = format!("the job asked for {asked}, but Codex ran it as {logged}");
            Failure::new(FailureKind::Sandbox, message)
        })
    }

    fn failure(&self, finished: &Finished) -> Option<Failure> {
        match (&self.turn, finished.ending) {
            // If a hook refuses the prompt, Codex reports the turn as completed.
            (TurnState::Completed, _)
                if self.run.spending.total.requests == 0 && self.run.answer.is_empty() =>
            {
                Some(Failure::new(
                    FailureKind::Unavailable,
                    "Codex made no request, because a hook refused the prompt. spawnwise's hook does this at a limit if at_limit = \"stop-session\"",
                ))
            }
            // The work is done and paid for, even if the process then failed.
            (TurnState::Completed, _) => None,
            (_, Ending::Cancelled) => Some(Failure::interrupted()),
            (_, Ending::Stopped) => self
                .runner
                .halted()
                .or_else(|| Some(Failure::interrupted())),
            // Without a network, Codex retries for ever.
            (TurnState::Troubled(message), Ending::TimedOut) => {
                Some(Failure::new(FailureKind::Network, message))
            }
            (_, Ending::TimedOut) => Some(Failure::timed_out(self.job.timeout)),
            (TurnState::Failed(message), _) => {
                let kind = self.logged.failure.unwrap_or(FailureKind::Crashed);
                Some(Failure::new(kind, message))
            }
            (_, Ending::Exited(_)) => Some(Failure::crashed(finished)),
        }
    }
}
