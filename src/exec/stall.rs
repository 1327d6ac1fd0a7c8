//! Detects when more attempts would not help.
//!
//! An attempt that changes files and still fails counts as progress: the task may be hard enough to
//! need a stronger route.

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
    /// Looks at the last attempt, and returns a reason to stop once two routes have made no
    /// progress.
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
    if let Some((reverted, change)) = last.reverted.as_ref().zip(last.record.change) {
        return (reverted.files.len() == change.files as usize).then_some(Stop::NothingChanged);
    }
    let failed = last.gate.as_ref().filter(|gate| !gate.passed)?;
    if last.record.outcome == Outcome::Asked {
        let question = result.answer.trim().to_owned();
        return Some(Stop::Question { question });
    }
    if let Some(file) = exec.gate.as_ref()?.missing_file(failed, &exec.job.dir) {
        let file = file.to_owned();
        return Some(Stop::GateMissesFile { file });
    }
    // The attempt may have changed only ignored files. A change in the gate's output shows that.
    let before = earlier.last().and_then(|attempt| attempt.gate.as_ref());
    let is_same = before.is_none_or(|before| words_of(before).eq(words_of(failed)));
    (last.changed_nothing() && is_same && !exec.is_about_answer()).then_some(Stop::NothingChanged)
}

/// A gate's output without the times, addresses and seeds that differ on each run.
fn words_of(result: &GateResult) -> impl Iterator<Item = &str> {
    let is_stable = |word: &&str| !word.contains(|c: char| c.is_ascii_digit());
    result.output.split_whitespace().filter(is_stable)
}
