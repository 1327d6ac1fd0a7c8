//! What `exec` did or would do, and the words for what a run cost.

use std::path::Path;

use serde::Serialize;

use super::{Cell, Column, Document, Report, Table, Tone, words};
use crate::exec::{Attempt, AttemptResult, Exec, Outcome, Rung};
use crate::model::Tally;
use crate::run::runner::Sandbox;

/// The end of a gate's output, where a test runner sums up. The saved result has more.
const GATE_LINES_SHOWN: usize = 20;

#[derive(Serialize)]
pub struct Done<'a> {
    #[serde(flatten)]
    pub outcome: &'a Outcome,
    /// Where this is saved.
    pub path: &'a Path,
}

impl Report for Done<'_> {
    fn document(&self) -> Document {
        let outcome = self.outcome;
        let mut document = Document::default();
        if !outcome.answer.is_empty() {
            document.code(&outcome.answer);
        }
        let last_gate = outcome
            .attempts
            .last()
            .and_then(|attempt| attempt.gate.as_ref());
        if let Some(gate) = last_gate.filter(|gate| !gate.passed && !gate.output.trim().is_empty())
        {
            let lines: Vec<_> = gate.output.trim_end().lines().collect();
            document.heading("The gate's last output");
            document.code(lines[lines.len().saturating_sub(GATE_LINES_SHOWN)..].join("\n"));
        }
        document.table(attempts(&outcome.attempts));
        document.fact(
            "Result",
            match (&outcome.failure, last_gate) {
                (Some(failure), _) => Tone::Bad.on(failure.kind.to_string()),
                (None, Some(gate)) if gate.passed => Tone::Good.on("the gate passed"),
                (None, Some(_)) => Tone::Bad.on("the gate never passed"),
                (None, None) => "finished, with no gate to check it".into(),
            },
        );
        spending(
            &mut document,
            "Spent",
            &outcome.usage,
            &outcome.children_usage,
        );
        document.fact("Saved", format!("`{}`", self.path.display()));
        document
    }
}

fn attempts(attempts: &[Attempt]) -> Table {
    let mut table = Table::new([
        Column::number("#"),
        Column::text("Route"),
        Column::text("Ran on").elided(),
        Column::text("Result"),
        Column::number("Cost"),
        Column::number("Tokens").optional(),
        Column::number("Time").optional(),
    ]);
    for (number, attempt) in (1_u32..).zip(attempts) {
        table.row([
            Cell::from(number.to_string()),
            attempt.rung.route.as_deref().unwrap_or(words::NONE).into(),
            attempt
                .ran
                .as_ref()
                .map_or(words::NONE.to_owned(), ToString::to_string)
                .into(),
            match (&attempt.failure, attempt.result) {
                (Some(failure), _) => Tone::Bad.on(failure.kind.to_string()),
                (None, AttemptResult::Passed) => Tone::Good.on("passed"),
                (None, AttemptResult::GateFailed) => Tone::Bad.on("gate failed"),
                (None, _) => "finished".into(),
            },
            words::cost(&attempt.usage).into(),
            words::tokens(attempt.usage.tokens.total()).into(),
            words::duration(attempt.duration).into(),
        ]);
    }
    table
}

/// `exec --dry-run`
#[derive(Serialize)]
pub struct Preview<'a> {
    dry_run: bool,
    sandbox: Sandbox,
    allow_subagents: bool,
    gate: Option<&'a str>,
    attempts: Vec<&'a Rung>,
}

impl<'a> Preview<'a> {
    pub fn of(exec: &'a Exec) -> Self {
        Self {
            dry_run: true,
            sandbox: exec.job.sandbox,
            allow_subagents: exec.job.allow_subagents,
            gate: exec.gate.as_ref().map(|gate| gate.command()),
            attempts: exec.schedule().collect(),
        }
    }
}

impl Report for Preview<'_> {
    fn document(&self) -> Document {
        let mut table = Table::new([
            Column::number("#"),
            Column::text("Route"),
            Column::text("Setting"),
        ]);
        for (number, rung) in (1_u32..).zip(&self.attempts) {
            let route = rung.route.as_deref().unwrap_or(words::NONE);
            table.row([
                number.to_string(),
                route.to_owned(),
                rung.setting.to_string(),
            ]);
        }
        let mut document = Document::default();
        document
            .table(table)
            .fact("Sandbox", self.sandbox.to_string())
            .fact(
                "Subagents",
                if self.allow_subagents {
                    "allowed"
                } else {
                    "off"
                },
            )
            .fact(
                "Gate",
                self.gate
                    .map_or("none".to_owned(), |gate| format!("`{gate}`")),
            )
            .note("A dry run: nothing was started.");
        document
    }
}

/// Adds the facts that say what Codex spent.
pub fn spending(document: &mut Document, label: &str, total: &Tally, children: &Tally) {
    document.fact(label, format!("{} at list prices", tokens_and_cost(total)));
    if children.requests > 0 {
        document.fact("By children", tokens_and_cost(children));
    }
    if !total.unpriced_models.is_empty() {
        let models: Vec<_> = total.unpriced_models.iter().map(String::as_str).collect();
        document.fact("Unpriced", Tone::Caution.on(models.join(", ")));
    }
}

/// `31.2k tokens, $0.042`
pub fn tokens_and_cost(tally: &Tally) -> String {
    format!(
        "{} tokens, {}",
        words::tokens(tally.tokens.total()),
        words::cost(tally)
    )
}
