//! `bench report`: the answer first, then the conclusions and the figures behind them.

use indexmap::IndexMap;
use serde::Serialize;

use super::tables::{
    AXES, CALLS, CHANGES, COMPLETE, COMPLETION, COST, COSTS, INTERVAL, MEDIAN_TIME, Measure,
    PER_COMPLETION, PER_RELATED_COMPLETION, TIMES, TOKENS, WITH_RELATED, columns, converted,
    efficiency_table, pairs_table, score, table, wins_table,
};
use super::{seconds, warn};
use crate::bench::summary::{BenchSummary, CellRow, TaskRow, TrialFigures};
use crate::bench::trial::TrialAttempt;
use crate::report::words::{self, count};
use crate::report::{Document, Report, Table, Tone};
use crate::stats::SIGNIFICANCE;

/// A summary, and how much of it to lay out.
#[derive(Debug, Serialize)]
pub struct BenchReport<'a> {
    #[serde(flatten)]
    pub summary: BenchSummary<'a>,
    /// Whether each task gets all the tables that the settings get.
    #[serde(skip)]
    pub full: bool,
}

impl Report for BenchReport<'_> {
    const CSV_ROWS: &'static str = "cells";

    fn document(&self) -> Document {
        let (summary, mut document) = (&self.summary, Document::default());
        summary.headline(&mut document);
        summary.facts(&mut document);
        warn(&mut document, &summary.warnings);
        summary.conclusions(self.full, &mut document);
        summary.completion(&mut document);
        summary.time_and_cost(&mut document);
        summary.details(self.full, &mut document);
        document
    }
}

impl BenchSummary<'_> {
    pub(in crate::report) fn headline(&self, document: &mut Document) {
        document.paragraph(Tone::Strong.on(&self.answer.sentence));
    }

    fn facts(&self, document: &mut Document) {
        let extra = self.trials.iter().filter(|trial| trial.extra).count();
        let further = if extra > 0 {
            format!(", and {extra} extra")
        } else {
            String::new()
        };
        document
            .fact(
                "Trials",
                format!(
                    "{} of {} planned{further}",
                    self.trials.len() - extra,
                    self.planned_trials
                ),
            )
            .fact(
                "Compared",
                format!(
                    "{} (a block is one repeat of one task on every setting)",
                    count(self.blocks, "block")
                ),
            )
            .fact(
                "Spent",
                format!(
                    "{} in all at list prices, in {}",
                    words::cost(&self.usage),
                    count(self.agent_calls, "agent call")
                ),
            )
            .fact(
                "Time",
                format!(
                    "{} in all, of which {} is model time",
                    seconds(self.whole_seconds),
                    seconds(self.model_seconds)
                ),
            );
    }

    pub(in crate::report) fn conclusions(&self, full: bool, document: &mut Document) {
        let conclusions = if full {
            &self.conclusions
        } else {
            &self.main_conclusions
        };
        for (title, claims) in [
            ("The data supports", &conclusions.supported),
            ("The data does not support", &conclusions.unsupported),
        ] {
            if !claims.is_empty() {
                claims
                    .iter()
                    .fold(document.heading(title), Document::bullet);
            }
        }
    }

    pub(in crate::report) fn completion(&self, document: &mut Document) {
        document
            .heading("Completion at the first attempt")
            .table(self.by_setting(&COMPLETION))
            .note("Complete: the trial passed all five checks below (function, regression, scope, process, integrity). With related: the same, if changes to `related` files are allowed.");
    }

    fn axes(&self, document: &mut Document) {
        document
            .heading("The five axes")
            .table(self.by_setting(&AXES))
            .note("Function: every contract passed. Contracts: single contracts passed, over all trials. Regression: existing tests still pass. Scope: only allowed files changed. Process: the run ended normally. Integrity: no sign of cheating, although this check can miss things.");
    }

    pub(in crate::report) fn time_and_cost(&self, document: &mut Document) {
        document.heading("Time and cost")
            .table(self.by_setting(&TIMES))
            .table(self.by_setting(&COSTS))
            .note("Model time is the agent's run, and whole time adds the copies and checks. Each is a median, with the interquartile range in brackets. With related: the cost per completion if related files are allowed.");
    }

    fn usage_and_changes(&self, document: &mut Document) {
        document.heading("Tokens and changes")
            .table(self.by_setting(&TOKENS))
            .table(self.by_setting(&CALLS))
            .table(self.by_setting(&CHANGES))
            .note("Input includes the tokens read from the cache and written to it, and output includes reasoning. Files and Lines are medians, and the other columns are totals. New tests and Edited tests count files.");
    }

    pub(in crate::report) fn details(&self, full: bool, document: &mut Document) {
        self.axes(document);
        self.usage_and_changes(document);
        self.comparisons(document);
        self.repairs(document);
        if full {
            self.tasks
                .iter()
                .for_each(|task| self.whole_task(task, document));
        } else {
            self.by_task(document);
        }
        self.failures(document);
        self.setbacks(document);
        self.weighted(document);
    }

    fn by_setting(&self, measures: &[Measure]) -> Table {
        let rows = self
            .settings
            .iter()
            .map(|row| (row.arm.to_string(), &row.figures));
        table("Setting", rows, measures)
    }

    fn comparisons(&self, document: &mut Document) {
        if self.pairs.is_empty() {
            return;
        }
        document
            .heading("Paired wins")
            .table(pairs_table(&self.pairs))
            .note(format!("Each cell shows the blocks that the first setting won and lost. A star marks a significant difference (p < {SIGNIFICANCE} in a sign test)."))
            .heading("Efficiency")
            .table(efficiency_table(&self.settings))
            .note("The best setting scores 100, and one that needs twice as much scores 50. A setting that fails quickly also scores well.");
    }

    fn repairs(&self, document: &mut Document) {
        if self.strategies.is_empty() {
            return;
        }
        let measures = [COMPLETE, WITH_RELATED];
        let costs = [COST, PER_COMPLETION, PER_RELATED_COMPLETION, CALLS[0]];
        let mut outcomes = Table::new(columns(
            "First, then repair",
            ["Repaired"]
                .into_iter()
                .chain(measures.map(|measure| measure.0)),
        ));
        let (mut escalations, mut named) = (Vec::new(), Vec::new());
        for row in &self.strategies {
            let name = if row.first.setting == row.repair {
                format!("{}, then same", row.first)
            } else {
                format!("{}, then {}", row.first, row.repair)
            };
            outcomes.row(
                [name.clone(), converted(row.repairs)]
                    .into_iter()
                    .chain(measures.map(|measure| measure.1(&row.figures))),
            );
            named.push((name.clone(), &row.figures));
            escalations.extend(
                row.versus_at_once
                    .as_ref()
                    .map(|paired| (format!("{name} against starting on the second"), paired)),
            );
        }
        document.heading("With repair").table(outcomes).table(table(
            "First, then repair",
            named,
            &costs,
        ));
        if !escalations.is_empty() {
            document.table(wins_table(escalations));
        }
        document.note("Repaired: the repairs that ended complete. Each row includes the full cost of the first attempt.");
    }

    fn by_task(&self, document: &mut Document) {
        let rows = self.tasks.iter().flat_map(|task| self.rows_of(task));
        document
            .heading("By task")
            .table(table(
                "Task",
                rows,
                &[COMPLETE, INTERVAL, WITH_RELATED, MEDIAN_TIME, COST],
            ))
            .note("`--full` shows every figure for each task, and `--json` each trial's findings.");
    }

    fn whole_task(&self, task: &TaskRow, document: &mut Document) {
        document.heading(format!("The task {}", task.task));
        for measures in [
            &COMPLETION[..],
            &AXES,
            &TIMES,
            &COSTS,
            &TOKENS,
            &CALLS,
            &CHANGES,
        ] {
            document.table(table("Task", self.rows_of(task), measures));
        }
        let cells = || self.cells_of(task).map(|cell| &cell.row);
        if !task.pairs.is_empty() {
            document
                .table(pairs_table(&task.pairs))
                .table(efficiency_table(cells()));
        }
        for row in cells().filter(|row| row.repairs.tried > 0) {
            document.bullet(format!(
                "Successful repairs after {}: {}",
                row.arm,
                converted(row.repairs)
            ));
        }
    }

    fn cells_of<'s>(&'s self, task: &'s TaskRow) -> impl Iterator<Item = &'s CellRow<'s>> {
        self.cells.iter().filter(|cell| cell.task == task.task)
    }

    fn rows_of<'s>(&'s self, task: &'s TaskRow) -> Vec<(String, &'s TrialFigures)> {
        let mut rows = vec![(task.task.to_owned(), &task.figures)];
        for cell in self.cells_of(task) {
            rows.push((format!("- {}", cell.row.arm), &cell.row.figures));
            rows.extend(
                cell.extended
                    .as_ref()
                    .map(|all| ("- - with extra trials".to_owned(), all)),
            );
        }
        rows
    }

    fn failures(&self, document: &mut Document) {
        let mut causes = IndexMap::<_, usize>::new();
        for trial in self
            .trials
            .iter()
            .filter(|row| !row.extra)
            .map(|row| row.trial)
        {
            if let Some(finding) = trial.first.as_ref().and_then(TrialAttempt::main_finding) {
                let cause = finding.message.lines().next().unwrap_or_default();
                *causes
                    .entry((&trial.slot.task, &trial.slot.arm, cause))
                    .or_default() += 1;
            }
        }
        if !causes.is_empty() {
            document.heading("Why first attempts failed");
        }
        for ((task, setting, cause), trials) in causes {
            document.bullet(format!(
                "{task} on {setting}, {}: {cause}",
                count(trials, "trial")
            ));
        }
    }

    fn setbacks(&self, document: &mut Document) {
        let troubled = self
            .trials
            .iter()
            .chain(&self.left_out)
            .filter_map(|row| Some((row, row.trial.setbacks.last()?)));
        for (index, (row, latest)) in troubled.enumerate() {
            if index == 0 {
                document.heading("Interrupted runs, which do not count against a model");
            }
            let fate = if row.trial.has_work() {
                "kept"
            } else {
                "left out"
            };
            document.bullet(format!(
                "{}, {fate} after {}: {}",
                row.id,
                count(row.trial.setbacks.len(), "interruption"),
                latest.cause
            ));
        }
    }

    fn weighted(&self, document: &mut Document) {
        let Some(exploratory) = &self.exploratory else {
            return;
        };
        let mut table = Table::new(columns("Setting", ["Total"]));
        for row in &exploratory.totals {
            table.row([row.arm.to_string(), score(row.total)]);
        }
        let weights: Vec<_> = exploratory
            .weights
            .0
            .iter()
            .map(|(name, weight)| format!("{name} {weight}"))
            .collect();
        document
            .heading("Weighted total (exploratory)")
            .table(table)
            .note(format!(
                "Weights: {}. Other weights can give another order.",
                weights.join(", ")
            ));
    }
}
