//! Notices when a more capable model would not help.
//!
//! An attempt that changes files and still fails is progress: the task may be hard, and that is
//! what the ladder is for.

use super::{Exec, JobResult, Stop};
use crate::model::attempt::Outcome;
use crate::run::gate::GateResult;

/// The attempts since the last that made progress.
#[derive(Default)]
pub struct Stall {
    /// The position of the first of them.
    since: Option<usize>,
    /// The latest question among them.
    question: Option<String>,
}

impl Stall {
    /// Takes in the last attempt, and says to stop once a second route has made no progress either.
    pub fn after(&mut self, exec: &Exec, result: &JobResult) -> Option<Stop> {
        let Some(reason) = why_no_progress(exec, result) else {
            *self = Self::default();
            return None;
        };
        if let Stop::Question { question } = &reason {
            self.question = Some(question.clone());
        }
        let last = result.attempts.len() - 1;
        let route = |position: usize| &result.attempts[position].record.route;
        let is_second_route = route(*self.since.get_or_insert(last)) != route(last);
        let is_over = is_second_route || last + 1 == exec.schedule.len();
        is_over.then(|| match (reason, self.question.take()) {
            (Stop::NothingChanged, Some(question)) => Stop::Question { question },
            (reason, _) => reason,
        })
    }
}

fn why_no_progress(exec: &Exec, result: &JobResult) -> Option<Stop> {
    let (last, earlier) = result.attempts.split_last()?;
    let failed = last.gate.as_ref().filter(|gate| !gate.passed)?;
    if last.record.outcome == Outcome::Asked {
        let question = result.answer.trim().to_owned();
        return Some(Stop::Question { question });
    }
    if let Some(file) = exec.gate.as_ref()?.missing_file(failed, &exec.job.dir) {
        let file = file.to_owned();
        return Some(Stop::GateMissesFile { file });
    }
    // The work may be in files that git ignores, which only the gate can tell.
    let before = earlier.last().and_then(|attempt| attempt.gate.as_ref());
    let is_same = before.is_none_or(|before| words_of(before).eq(words_of(failed)));
    (last.changed_nothing() && is_same && !exec.is_about_answer()).then_some(Stop::NothingChanged)
}

/// A gate's output without the times, addresses and seeds that differ on each run.
fn words_of(result: &GateResult) -> impl Iterator<Item = &str> {
    let is_stable = |word: &&str| !word.contains(|c: char| c.is_ascii_digit());
    result.output.split_whitespace().filter(is_stable)
}
