//! Adds tasks to an experiment: one commit, or all in recent history that validate.

use std::path::Path;

use serde::Serialize;

use super::commit::{Checks, Commit, NewTask, TaskOptions};
use super::commit_check::{CommitCheck, Depth, suite_for};
use super::prompt::PromptReview;
use crate::bench::experiment::{ExperimentError, Name};
use crate::bench::{BenchError, Experiment};
use crate::policy::Policy;
use crate::sys::git::Git;
use crate::sys::process::Cancel;
use crate::sys::text;

pub struct TaskMaker<'a> {
    /// Git at the repository's root.
    pub git: &'a Git,
    /// The absolute path of the experiment file. The file is created if it is missing.
    pub file: &'a Path,
    pub request: &'a TaskOptions,
    pub policy: &'a Policy,
    pub cancel: &'a Cancel,
}

/// A task that is ready to be written.
#[derive(Debug, Serialize)]
pub struct TaskProposal {
    #[serde(flatten)]
    pub task: NewTask,
    pub prompt: PromptReview,
    pub notes: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Scan {
    pub commits: usize,
    pub added: Vec<TaskProposal>,
    pub dropped: Vec<Dropped>,
    /// Ctrl-C ended the scan. The tasks found until then are kept.
    pub interrupted: bool,
    /// Whether the test command can report single tests.
    pub single_tests: bool,
}

#[derive(Debug, Serialize)]
pub struct Dropped {
    pub commit: String,
    pub subject: String,
    pub reason: RejectionReason,
    /// For an invalid task: a sentence, and then any output that shows it.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RejectionReason {
    NoTests,
    NoSource,
    NoParent,
    AlreadyAdded,
    Invalid,
}

impl TaskMaker<'_> {
    /// A `dry_run` runs neither the setup nor the tests.
    pub fn propose(
        &self,
        rev: &str,
        name: Option<&Name>,
        dry_run: bool,
    ) -> Result<TaskProposal, BenchError> {
        let commit = Commit::read(self.git, rev, self.request.hide.as_ref())?;
        let name = name.map_or_else(|| commit.name(), |name| name.as_str().to_owned());
        // Report a duplicate name or a mistake in the experiment before any test runs.
        self.draft(&commit, &name, &Checks::default())?;
        let depth = if dry_run { Depth::Read } else { Depth::Split };
        let mut commit_check = CommitCheck::of(&commit, self.request, depth, self.cancel)?;
        let problem = commit_check.problem.take();
        commit_check.notes.extend(problem.map(|problem| {
            format!("The whole command is one contract, and may not validate. {problem}")
        }));
        self.proposal(&commit, &name, commit_check)
    }

    /// Tries the last `count` commits that are not merges, newest first. Calls `begin` before a
    /// commit's tests run, and `keep` for each task as soon as it is valid.
    pub fn scan(
        &self,
        count: u32,
        begin: impl Fn(&str, &str),
        keep: impl Fn(&NewTask) -> Result<(), BenchError>,
    ) -> Result<Scan, BenchError> {
        let (mut names, starts) = self.existing_tasks()?;
        let head = self.git.commit_id("HEAD")?;
        let log = self.git.run([
            "log",
            "--no-merges",
            "--no-show-signature",
            "--format=%H %s",
            &format!("--max-count={count}"),
            &head,
            "--",
        ])?;
        let mut scan = Scan {
            single_tests: suite_for(self.request).is_some(),
            ..Scan::default()
        };
        for (id, subject) in log.lines().filter_map(|line| line.split_once(' ')) {
            let tried = self.try_commit(id, &starts, || begin(id, subject));
            if self.cancel.is_cancelled() {
                scan.interrupted = true;
                break;
            }
            scan.commits += 1;
            match tried? {
                Ok((commit, commit_check)) => {
                    let mut name = commit.name();
                    if names.contains(&name) || NewTask::folder_for(self.file, &name).exists() {
                        name = format!("{name}-{}", &id[..7]);
                    }
                    let proposal = self.proposal(&commit, &name, commit_check)?;
                    keep(&proposal.task)?;
                    names.push(name);
                    scan.added.push(proposal);
                }
                Err((reason, problem)) => scan.dropped.push(Dropped {
                    commit: id.to_owned(),
                    subject: subject.to_owned(),
                    reason,
                    problem,
                }),
            }
        }
        Ok(scan)
    }

    fn try_commit(
        &self,
        id: &str,
        starts: &[(String, Vec<u8>)],
        begin: impl Fn(),
    ) -> Result<Tried, BenchError> {
        let dropped = |reason| Ok(Err((reason, None)));
        let commit = match Commit::read(self.git, id, self.request.hide.as_ref()) {
            Ok(commit) if commit.changes_only_documents() => {
                return dropped(RejectionReason::NoSource);
            }
            Ok(commit) => commit,
            Err(BenchError::NoTests(_)) => return dropped(RejectionReason::NoTests),
            Err(BenchError::OnlyTests(_)) => return dropped(RejectionReason::NoSource),
            Err(BenchError::RootCommit(_)) => return dropped(RejectionReason::NoParent),
            Err(other) => return Err(other),
        };
        if starts
            .iter()
            .any(|(start, solution)| *start == commit.start && *solution == commit.solution)
        {
            return dropped(RejectionReason::AlreadyAdded);
        }
        begin();
        Ok(
            match CommitCheck::of(&commit, self.request, Depth::Validate, self.cancel) {
                Ok(CommitCheck {
                    problem: Some(problem),
                    ..
                }) => Err((RejectionReason::Invalid, Some(problem))),
                Ok(commit_check) => Ok((commit, commit_check)),
                Err(other) => return Err(other),
            },
        )
    }

    /// The names of the experiment's tasks, and the start and solution of each.
    fn existing_tasks(&self) -> Result<ExistingTasks, BenchError> {
        let Some(text) = text::optional(text::read(self.file)).map_err(ExperimentError::from)?
        else {
            return Ok(Default::default());
        };
        let tasks = Experiment::parse(self.file, &text)?.tasks;
        let names = tasks
            .iter()
            .map(|task| task.name.as_str().to_lowercase())
            .collect();
        let starts = tasks.into_iter().filter_map(|task| {
            let solution = std::fs::read(self.file.parent()?.join(task.solution?)).ok()?;
            Some((task.rev?, solution))
        });
        Ok((names, starts.collect()))
    }

    fn proposal(
        &self,
        commit: &Commit,
        name: &str,
        commit_check: CommitCheck,
    ) -> Result<TaskProposal, BenchError> {
        Ok(TaskProposal {
            task: self.draft(commit, name, &commit_check.checks)?,
            prompt: commit_check.prompt,
            notes: commit_check.notes,
        })
    }

    fn draft(&self, commit: &Commit, name: &str, checks: &Checks) -> Result<NewTask, BenchError> {
        NewTask::draft(commit, name, self.file, self.request, checks, self.policy)
    }
}

/// A commit that validated, or why it was dropped.
type Tried = Result<(Commit, CommitCheck), (RejectionReason, Option<String>)>;
type ExistingTasks = (Vec<String>, Vec<(String, Vec<u8>)>);
