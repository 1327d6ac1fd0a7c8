//! `bench run`, and its preview.

use super::dollars;
use crate::bench::run::{BenchPreview, RunReport};
use crate::model::Tally;
use crate::report::exec::spending;
use crate::report::words::{count, shell_word};
use crate::report::{Column, Document, Report, Table, Tone};
use crate::run::FailureKind;

impl Report for BenchPreview {
    fn document(&self) -> Document {
        let mut table = Table::new([
            Column::number("#"),
            Column::text("Task").elided(),
            Column::text("Setting"),
            Column::number("Repeat"),
            Column::number("Estimate"),
        ]);
        for (number, trial) in (1..).zip(&self.trials) {
            let slot = &trial.slot;
            table.row([
                format!("{number}"),
                slot.task.clone(),
                slot.arm.to_string(),
                slot.repeat.to_string(),
                dollars(trial.estimated_cost_usd),
            ]);
        }
        let mut document = Document::default();
        if !self.trials.is_empty() {
            document.table(table);
        }
        document.fact("To run", count(self.trials.len(), "trial"));
        if self.to_judge > 0 {
            document.fact(
                "To judge",
                format!(
                    "the saved diffs of {}, for no tokens",
                    count(self.to_judge, "trial")
                ),
            );
        }
        if self.finished > 0 {
            document.fact("Finished", count(self.finished, "trial"));
        }
        document.fact(
            "Estimate",
            format!("{} for one attempt at each trial", self.estimated_cost_usd),
        );
        if self.most_cost_usd > self.estimated_cost_usd {
            document.fact(
                "",
                format!(
                    "{} if every repair and extra trial is needed",
                    self.most_cost_usd
                ),
            );
        }
        if !self.settings_without_estimate.is_empty() {
            let names: Vec<_> = self
                .settings_without_estimate
                .iter()
                .map(ToString::to_string)
                .collect();
            document.paragraph(Tone::Caution.on(format!(
                "The estimate leaves out {}: there is no price, or no published cost at that effort.",
                names.join(", ")
            )));
        }
        document.note(&self.basis);
        document
    }
}

impl Report for RunReport {
    fn document(&self) -> Document {
        let mut document = Document::default();
        let earlier = match self.resumed {
            0 => String::new(),
            resumed => format!(", {resumed} of them before this run"),
        };
        document.fact(
            "Finished",
            format!(
                "{} of {}{earlier}",
                self.finished,
                count(self.planned, "trial")
            ),
        );
        if self.judged_again > 0 {
            document.fact(
                "Judged again",
                format!("{}, for no tokens", count(self.judged_again, "saved diff")),
            );
        }
        spending(&mut document, "Spent", &self.usage, &Tally::default());
        if let Some(cause) = &self.stopped {
            document.fact("Stopped", Tone::Caution.on(cause.to_string()));
        }
        if !self.ok {
            let how = match &self.stopped {
                Some(cause) if cause.kind == FailureKind::Budget => " with a higher `--budget-usd`",
                _ => "",
            };
            document.bullet(format!(
                "To continue, run the command again{how}. No finished trial is paid for twice."
            ));
        }
        if self.finished > 0 {
            document.bullet(format!(
                "See the results: `spawnwise bench report {}`",
                shell_word(&self.out)
            ));
        }
        document
    }
}
