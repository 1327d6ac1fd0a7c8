//! A review: one packet, read by one or more reviewers who never see each other's answers, with a
//! fingerprint of the work tree to show that they only read.

mod error;
mod finding;
mod history;
mod lens;
mod merge;
mod outcome;
mod packet;
mod places;
mod prompt;
mod reviewer;

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, panic, thread};

pub use error::ReviewError;
pub use finding::{Category, Certainty, Finding, Severity, Verdict};
pub use history::Earlier;
pub use lens::Lens;
pub use outcome::{Outcome, Part};
pub use packet::{Packet, Target};
pub use reviewer::{DEFAULT_VARIABLES, Reviewer};

use crate::catalog::Setting;
use crate::run::runner::Runner;
use crate::run::{DEFAULT_TIMEOUT, Failure, answer, store};
use crate::sys::git::Reach;
use finding::Answer;
use prompt::Prompt;
use reviewer::{Assignment, OnThread};

pub struct Review {
    pub packet: Packet,
    /// What the live progress calls it, in place of its reviewers' names.
    pub label: Option<String>,
    pub reviewers: Vec<Reviewer>,
    /// Each reviewer reads once through each lens, or once in all if there are none.
    pub lenses: Vec<Lens>,
    /// Words of the caller's own, for every reviewer.
    pub instructions: Option<String>,
    /// The review that this one continues.
    pub earlier: Option<Earlier>,
    pub allow_subagents: bool,
    pub timeout: Duration,
    /// Those of [`DEFAULT_VARIABLES`] that the user has not set.
    pub variables: Vec<(&'static str, &'static str)>,
}

impl Review {
    /// A review by Codex alone.
    pub fn new(packet: Packet, setting: Setting) -> Self {
        Self {
            packet,
            label: None,
            reviewers: vec![Reviewer::Codex(setting)],
            lenses: Vec::new(),
            instructions: None,
            earlier: None,
            allow_subagents: false,
            timeout: DEFAULT_TIMEOUT,
            variables: Vec::new(),
        }
    }

    pub fn uses_codex(&self) -> bool {
        self.reviewers
            .iter()
            .any(|reviewer| matches!(reviewer, Reviewer::Codex(_)))
    }

    /// Who reads through which lens, lens by lens.
    pub fn seats(&self) -> Vec<Seat<'_>> {
        let lenses: Vec<_> = match self.lenses.as_slice() {
            [] => vec![None],
            lenses => lenses.iter().map(Some).collect(),
        };
        let seats = |lens| {
            self.reviewers
                .iter()
                .map(move |reviewer| Seat { reviewer, lens })
        };
        lenses.into_iter().flat_map(seats).collect()
    }

    pub fn run(&self, runner: &Runner) -> Result<Outcome, ReviewError> {
        self.run_with(runner, |_| {})
    }

    /// Runs the review, and calls `on_thread` with the id of each Codex thread as it starts.
    pub fn run_with(
        &self,
        runner: &Runner,
        on_thread: impl Fn(&str) + Sync,
    ) -> Result<Outcome, ReviewError> {
        for reviewer in &self.reviewers {
            reviewer.check_budget(runner)?;
        }
        // Not in `.spawnwise/`: Gemini starts in this folder, to be out of the repository's reach.
        let scratch = tempfile::Builder::new()
            .prefix("spawnwise-review-")
            .tempdir()?;
        let content_file = dunce::canonicalize(scratch.path())?.join("packet.txt");
        fs::write(&content_file, &self.packet.content)?;

        let before = self.packet.git.fingerprint(self.reach())?;
        let started = Instant::now();
        let parts = thread::scope(|scope| {
            let (file, on_thread) = (&content_file, &on_thread);
            let start = |seat| scope.spawn(move || self.hear(seat, file, runner, on_thread));
            let running: Vec<_> = self.seats().into_iter().map(start).collect();
            let results = running.into_iter().map(|part| part.join());
            results
                .map(|part| part.unwrap_or_else(|cause| panic::resume_unwind(cause)))
                .collect()
        });
        // The answers are paid for, so not even a wrecked repository may lose them.
        let mut changes = match self.packet.git.fingerprint(self.reach()) {
            Ok(after) => after.changes_since(&before),
            Err(error) => vec![error.to_string()],
        };
        changes.retain(|name| !Path::new(name).starts_with(store::FOLDER));
        let mut outcome = Outcome::new(parts, &self.packet, &changes, started.elapsed());
        if !self.lenses.is_empty() {
            let names: Vec<_> = self.lenses.iter().map(|lens| lens.name.as_str()).collect();
            outcome.not_examined.push(format!(
                "Anything outside these lenses: {}",
                names.join(", ")
            ));
        }
        Ok(outcome)
    }

    /// Nothing holds a command of the user's back, so it is watched more widely. For the confined
    /// reviewers, that would only let a build or a log void a review that was paid for.
    fn reach(&self) -> Reach {
        let is_free = |reviewer: &Reviewer| matches!(reviewer, Reviewer::Command { .. });
        if self.reviewers.iter().any(is_free) {
            Reach::Surroundings
        } else {
            Reach::Work
        }
    }

    fn hear(
        &self,
        seat: Seat<'_>,
        content_file: &Path,
        runner: &Runner,
        on_thread: OnThread<'_>,
    ) -> Part {
        let name = seat.name();
        let earlier = self
            .earlier
            .as_ref()
            .and_then(|earlier| earlier.parts.get(&name));
        let earlier_findings = earlier.map(|part| part.findings.as_slice());
        let prompt = Prompt {
            packet: &self.packet,
            content_file,
            lens: seat.lens,
            instructions: self.instructions.as_deref(),
            earlier: earlier_findings,
        };
        let assignment = Assignment {
            review: self,
            runner,
            label: self.label.as_ref().unwrap_or(&name),
            prompt: prompt.to_string(),
            schema: answer::schema::<Answer>(),
            content_file,
            resume: earlier.and_then(|part| part.thread.as_deref()),
            on_thread,
        };
        let mut part = Part {
            name: name.clone(),
            reviewer: seat.reviewer.name().to_owned(),
            lens: seat.lens.map(|lens| lens.name.clone()),
            ..Part::default()
        };
        let read = |text: String, part: &mut Part| -> Result<Answer, Failure> {
            answer::parse(&text).inspect_err(|_| part.unread_answer = Some(text.clone()))
        };
        match seat
            .reviewer
            .ask(&assignment, &mut part)
            .and_then(|text| read(text, &mut part))
        {
            Ok(answer) => part.accept(answer, earlier_findings.unwrap_or_default(), &self.packet),
            Err(failure) => part.failure = Some(failure),
        }
        part
    }
}

/// One reviewer, with the lens through which it reads.
#[derive(Clone, Copy)]
pub struct Seat<'a> {
    pub reviewer: &'a Reviewer,
    pub lens: Option<&'a Lens>,
}

impl Seat<'_> {
    pub fn name(&self) -> String {
        match self.lens {
            Some(lens) => format!("{}/{}", self.reviewer.name(), lens.name),
            None => self.reviewer.name().to_owned(),
        }
    }
}
