//! Gemini CLI as a reviewer.

use std::ops::ControlFlow;
use std::path::Path;

use super::assignment::Assignment;
use crate::agents::gemini::chat::Chat;
use crate::agents::gemini::headless::{Printed, ReadOnlyRun, Stats, without_mentions};
use crate::model::Tally;
use crate::review::reviewer_run::ReviewerRun;
use crate::run::Failure;
use crate::run::progress::{StepReporter, Update};
use crate::run::runner::{RunError, Runner};

pub fn ask(
    program: &Path,
    home: &Path,
    model: &str,
    assignment: &Assignment<'_>,
    step: &StepReporter<'_>,
    record: &mut ReviewerRun,
) -> Result<String, Failure> {
    let run = ReadOnlyRun::new(assignment.allow_web).map_err(RunError::from)?;
    let command = run.command(
        program,
        model,
        &[assignment.repository, assignment.packet_folder],
    )?;
    let mut meter = Meter {
        runner: assignment.runner,
        step,
        chat: Chat::of(home, run.folder()),
        usage: Tally::default(),
    };
    let prompt = without_mentions(&assignment.prompt_with_schema());
    let finished = assignment.supervise(command, prompt, || meter.follow())?;
    let printed = Printed::parse(&finished);
    meter.finish(printed.as_ref().map(|printed| &printed.stats), record);

    assignment.check_not_stopped(&finished)?;
    let answer = printed.map(Printed::into_answer).transpose()?;
    let answer = answer
        .filter(|_| finished.ending.success())
        .ok_or_else(|| Failure::crashed(&finished))?;
    record.version = assignment.version_of(program);
    Ok(answer)
}

/// Charges the budget as Gemini spends.
struct Meter<'a> {
    runner: &'a Runner,
    step: &'a StepReporter<'a>,
    chat: Chat,
    usage: Tally,
}

impl Meter<'_> {
    fn follow(&mut self) -> ControlFlow<()> {
        self.chat.read_on();
        self.settle(self.chat.usage(self.runner.prices()));
        // Stop only if another request would follow. A final answer is already paid for.
        if self.chat.is_going_on() && self.runner.halted().is_some() {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }

    /// Gemini's own totals also hold the requests that it keeps out of its log, such as summaries.
    fn finish(mut self, stats: Option<&Stats>, record: &mut ReviewerRun) {
        let _ = self.follow();
        let printed = stats.map(|stats| stats.usage(self.runner.prices()));
        if let Some(usage) =
            printed.filter(|usage| usage.tokens.total() > self.usage.tokens.total())
        {
            self.settle(usage);
        }
        let logged = self.chat.last_model();
        record.model = stats.and_then(Stats::main_model).or(logged);
        if self.runner.remaining().is_some() {
            for model in &self.usage.unpriced_models {
                self.runner.note(&format!(
                    "`{model}` has no price, so the budget did not count it"
                ));
            }
        }
        record.usage = record.model.is_some().then_some(self.usage);
    }

    fn settle(&mut self, usage: Tally) {
        if usage != self.usage {
            self.runner.charge(usage.cost - self.usage.cost);
            self.step.report(Update::Spent(&usage));
            self.usage = usage;
        }
    }
}
