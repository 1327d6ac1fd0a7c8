//! Live progress on stderr: a line that updates for each running step on a terminal, and plain
//! lines in a log.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::cli::output;
use crate::model::Tally;
use crate::report::exec::tokens_and_cost;
use crate::report::terminal::{elide, safe};
use crate::report::words;
use crate::run::progress::{Progress, Update};

const REDRAW: Duration = Duration::from_millis(120);
/// The most columns of an agent's command that are shown.
const LONGEST_ACTIVITY: usize = 100;

pub struct Display {
    bars: MultiProgress,
    steps: Mutex<HashMap<usize, ProgressLine>>,
}

struct ProgressLine {
    bar: ProgressBar,
    label: String,
    spent: Tally,
    activity: String,
}

impl Display {
    pub fn new() -> Self {
        Self {
            bars: MultiProgress::new(),
            steps: Mutex::default(),
        }
    }

    pub fn show(&self, progress: Progress<'_>) {
        match progress {
            Progress::Note(text) => self.say(text),
            Progress::Step(number, update) => self.update(number, update),
        }
    }

    fn update(&self, number: usize, update: Update<'_>) {
        let mut steps = self.steps.lock().unwrap_or_else(PoisonError::into_inner);
        if let Update::Started { label, runs_on } = update {
            steps.insert(number, self.start(label, runs_on));
        }
        let Some(line) = steps.get_mut(&number) else {
            return;
        };
        let (outcome, after) = match update {
            Update::Started { .. } => return line.redraw(),
            Update::Doing(activity) => {
                line.activity = elide(&safe(activity), LONGEST_ACTIVITY);
                if self.bars.is_hidden() {
                    self.say(&format!("{}: {}", line.label, line.activity));
                }
                return line.redraw();
            }
            Update::Spent(tally) => {
                line.spent = tally.clone();
                return line.redraw();
            }
            Update::Ended {
                failure: None,
                after,
            } => ("finished".to_owned(), after),
            Update::Ended {
                failure: Some(kind),
                after,
            } => (kind.to_string(), after),
            Update::GateEnded { passed, after } => {
                (if passed { "passed" } else { "failed" }.to_owned(), after)
            }
        };
        line.bar.finish_and_clear();
        let spent = line
            .spending()
            .map(|spent| format!(" ({spent})"))
            .unwrap_or_default();
        self.say(&format!(
            "{}: {outcome} after {}{spent}",
            line.label,
            words::duration(after)
        ));
        steps.remove(&number);
    }

    fn start(&self, label: &str, runs_on: &str) -> ProgressLine {
        let label = safe(label).into_owned();
        self.say(&format!("{label}: running {runs_on}"));
        let bar = self
            .bars
            .add(ProgressBar::new_spinner().with_prefix(label.clone()));
        if let Ok(style) = ProgressStyle::with_template("{spinner} {prefix} {elapsed} {wide_msg}") {
            bar.set_style(style);
        }
        bar.enable_steady_tick(REDRAW);
        ProgressLine {
            bar,
            label,
            spent: Tally::default(),
            activity: String::new(),
        }
    }

    fn say(&self, text: &str) {
        self.bars.suspend(|| output::inform(text));
    }
}

impl ProgressLine {
    fn spending(&self) -> Option<String> {
        (self.spent.tokens.total() > 0).then(|| tokens_and_cost(&self.spent))
    }

    fn redraw(&self) {
        let spent = self.spending().unwrap_or_default();
        self.bar.set_message(format!("{spent}  {}", self.activity));
    }
}
