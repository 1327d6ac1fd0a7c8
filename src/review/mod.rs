//! A review. One or more reviewers get the same *packet* (the diff or documents, and the brief),
//! and never see each other's answers. The work tree is compared before and after, to check that
//! they changed nothing.

mod error;
mod finding;
mod history;
mod lens;
mod merge;
mod packet;
mod prompt;
mod reply;
mod result;
mod reviewer;
mod reviewer_run;
mod target;

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, panic, thread};

pub use error::ReviewError;
pub use finding::{Category, Certainty, ReviewFinding, ReviewVerdict, Severity};
pub use history::{EarlierReview, Match};
pub use lens::Lens;
pub use packet::Packet;
pub use packet::left_out::LeftOut;
pub use result::ReviewResult;
pub use reviewer::{Homes, Reviewer};
pub use reviewer_run::ReviewerRun;
pub use target::Target;

use crate::catalog::Setting;
use crate::run::runner::Runner;
use crate::run::{DEFAULT_TIMEOUT, answer, project_folder};
use crate::sys::git::Reach;
use finding::Answer;
use history::Key;
use prompt::Prompt;
use reviewer::assignment::{Assignment, OnThread};

pub struct Review {
    pub packet: Packet,
    /// The review's name in the live progress. By default, each reviewer's name is shown.
    pub label: Option<String>,
    pub reviewers: Vec<Reviewer>,
    /// Each reviewer runs once for each lens, or just once if there are none.
    pub lenses: Vec<Lens>,
    /// Extra instructions for every reviewer.
    pub instructions: Option<String>,
    /// The review that this one continues.
    pub earlier: Option<EarlierReview>,
    pub allow_subagents: bool,
    /// Leaves web search on, and Codex's connectors.
    pub allow_web: bool,
    pub timeout: Duration,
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
            allow_web: false,
            timeout: DEFAULT_TIMEOUT,
        }
    }

    pub fn uses_codex(&self) -> bool {
        self.reviewers.iter().any(Reviewer::is_codex)
    }

    /// Every pair of a reviewer and a lens, grouped by lens.
    pub fn reviewer_lenses(&self) -> Vec<ReviewerLens<'_>> {
        let lenses: Vec<_> = match self.lenses.as_slice() {
            [] => vec![None],
            lenses => lenses.iter().map(Some).collect(),
        };
        let reviewer_lenses = |lens| {
            self.reviewers
                .iter()
                .map(move |reviewer| ReviewerLens { reviewer, lens })
        };
        lenses.into_iter().flat_map(reviewer_lenses).collect()
    }

    /// The last review in `folder` that this one can continue.
    pub fn last_match(
        &self,
        folder: &Path,
        wanted: Match,
    ) -> Result<Option<EarlierReview>, ReviewError> {
        EarlierReview::find(folder, &self.key(), wanted)
    }

    /// Saves beside `report` what a later review needs to continue this one.
    pub fn remember(&self, result: &ReviewResult, report: &Path) -> Result<(), ReviewError> {
        EarlierReview::save(self.key(), self.earlier.as_ref(), &result.runs, report)
    }

    fn key(&self) -> Key {
        Key::new(&self.packet, &self.reviewers, &self.lenses)
    }

    /// Runs the review, and calls `on_thread` with the id of each Codex thread as it starts.
    pub fn run(
        &self,
        runner: &Runner,
        on_thread: impl Fn(&str) + Sync,
    ) -> Result<ReviewResult, ReviewError> {
        for reviewer in &self.reviewers {
            reviewer.check_budget(runner)?;
        }
        // Not in `.spawnwise/`: Gemini does not read files that git ignores.
        let scratch = tempfile::Builder::new()
            .prefix("spawnwise-review-")
            .tempdir()?;
        let content_file = dunce::canonicalize(scratch.path())?.join("packet.txt");
        fs::write(&content_file, &self.packet.content)?;

        let before = self.packet.git.fingerprint(self.reach())?;
        let started = Instant::now();
        let runs = self.ask_all(runner, |reading| {
            self.ask(reading, &content_file, runner, &on_thread)
        });
        // The answers are paid for, so a repository that can no longer be read must not lose them.
        let mut changes = match self.packet.git.fingerprint(self.reach()) {
            Ok(after) => after.changes_since(&before),
            Err(error) => vec![error.to_string()],
        };
        changes.retain(|name| !Path::new(name).starts_with(project_folder::FOLDER));
        let mut result = ReviewResult::new(runs, &self.packet, &changes, started.elapsed());
        if !self.lenses.is_empty() {
            let names: Vec<_> = self.lenses.iter().map(|lens| lens.name.as_str()).collect();
            result.not_examined.push(format!(
                "Anything outside these lenses: {}",
                names.join(", ")
            ));
        }
        Ok(result)
    }

    /// How much of the repository is compared before and after. A user's own command has no
    /// sandbox, so ignored files are compared too. Doing that for sandboxed reviewers would let a
    /// running build invalidate a paid review.
    fn reach(&self) -> Reach {
        let is_unconfined = |reviewer: &Reviewer| matches!(reviewer, Reviewer::Command { .. });
        if self.reviewers.iter().any(is_unconfined) {
            Reach::Surroundings
        } else {
            Reach::Work
        }
    }

    /// Runs all reviewers in parallel. Under a budget, those that report their cost only at the end
    /// run afterwards, one at a time, each limited to what is left.
    fn ask_all(
        &self,
        runner: &Runner,
        ask: impl Fn(ReviewerLens<'_>) -> ReviewerRun + Sync,
    ) -> Vec<ReviewerRun> {
        let reviewer_lenses = self.reviewer_lenses();
        let waits = |reading: &ReviewerLens<'_>| {
            runner.remaining().is_some() && reading.reviewer.reports_cost_at_end()
        };
        let first: Vec<Option<ReviewerRun>> = thread::scope(|scope| {
            let start = |reading| (!waits(reading)).then(|| scope.spawn(|| ask(*reading)));
            let running: Vec<_> = reviewer_lenses.iter().map(start).collect();
            let results = running.into_iter().map(|run| Some(run?.join()));
            results
                .map(|run| Some(run?.unwrap_or_else(|cause| panic::resume_unwind(cause))))
                .collect()
        });
        let runs = first.into_iter().zip(reviewer_lenses);
        runs.map(|(run, reading)| run.unwrap_or_else(|| ask(reading)))
            .collect()
    }

    fn ask(
        &self,
        reading: ReviewerLens<'_>,
        content_file: &Path,
        runner: &Runner,
        on_thread: OnThread<'_>,
    ) -> ReviewerRun {
        let name = reading.name();
        let earlier = self
            .earlier
            .as_ref()
            .and_then(|earlier| earlier.runs.get(&name));
        let earlier_findings = earlier.map(|run| run.findings.as_slice());
        let prompt = Prompt {
            packet: &self.packet,
            content_file,
            lens: reading.lens,
            instructions: self.instructions.as_deref(),
            earlier: earlier_findings,
        };
        let assignment = Assignment {
            allow_subagents: self.allow_subagents,
            allow_web: self.allow_web,
            timeout: self.timeout,
            repository: self.packet.git.dir(),
            packet_folder: content_file.parent().unwrap_or(content_file),
            runner,
            label: self.label.as_ref().unwrap_or(&name),
            prompt: prompt.to_string(),
            schema: answer::schema::<Answer>(),
            resume: earlier.and_then(|run| run.thread.as_deref()),
            on_thread,
        };
        let mut run = ReviewerRun {
            name: name.clone(),
            reviewer: reading.reviewer.name().to_owned(),
            lens: reading.lens.map(|lens| lens.name.clone()),
            ..ReviewerRun::default()
        };
        let answer = reading
            .reviewer
            .ask(&assignment, &mut run)
            .and_then(|text| {
                let answer = reply::read(&text, &self.packet.content, &self.packet.to_open(), &run);
                answer.inspect_err(|_| run.unread_answer = Some(text))
            });
        match answer {
            Ok(answer) => run.accept(answer, earlier_findings.unwrap_or_default(), &self.packet),
            Err(failure) => run.failure = Some(failure),
        }
        run
    }
}

/// One reviewer with one lens.
#[derive(Clone, Copy)]
pub struct ReviewerLens<'a> {
    pub reviewer: &'a Reviewer,
    pub lens: Option<&'a Lens>,
}

impl ReviewerLens<'_> {
    pub fn name(&self) -> String {
        match self.lens {
            Some(lens) => format!("{}/{}", self.reviewer.name(), lens.name),
            None => self.reviewer.name().to_owned(),
        }
    }
}
