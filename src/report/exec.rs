//! The report of `exec` and its dry run, and helpers that the other job reports share.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use super::{Cell, Column, Document, Report, Table, Tone, words};
use crate::exec::{Exec, JobAttempt, JobResult, Stop};
use crate::model::Tally;
use crate::model::attempt::Outcome;
use crate::run::ladder::Rung;
use crate::run::runner::Sandbox;

/// The end of a gate's output, where a test runner sums up. The saved result has more.
const GATE_LINES_SHOWN: usize = 20;
/// The JSON has every file.
const FILES_SHOWN: usize = 12;

#[derive(Serialize)]
pub struct JobReport<'a> {
    #[serde(flatten)]
    pub result: &'a JobResult,
    /// The file in which the result is saved.
    pub path: &'a Path,
}

impl Report for JobReport<'_> {
    fn document(&self) -> Document {
        let result = self.result;
        let mut document = Document::default();
        match &result.stop {
            Some(Stop::Question { question }) => {
                document.heading("The agent asks").code(question);
            }
            _ if result.answer.is_empty() => {}
            _ => {
                document.code(&result.answer);
            }
        }
        let last_gate = result
            .attempts
            .last()
            .and_then(|attempt| attempt.gate.as_ref());
        if let Some(gate) = last_gate.filter(|gate| !gate.passed && !gate.output.trim().is_empty())
        {
            document
                .heading("The gate's last output")
                .code(end_of(&gate.output));
        }
        document.table(attempts(&result.attempts));
        document.fact("Result", verdict(result));
        if let Some(stop) = &result.stop {
            document.fact("Next", next_step(stop));
        }
        changes(&mut document, result);
        spending(
            &mut document,
            "Spent",
            &result.usage,
            &result.children_usage,
        );
        document.fact("Saved", format!("`{}`", self.path.display()));
        document
    }
}

/// The last lines of a command's output.
pub fn end_of(output: &str) -> String {
    let lines: Vec<_> = output.trim_end().lines().collect();
    lines[lines.len().saturating_sub(GATE_LINES_SHOWN)..].join("\n")
}

fn verdict(result: &JobResult) -> Cell {
    let last = result.attempts.last();
    let outcome = last.map(|attempt| attempt.record.outcome);
    match (&result.failure, outcome) {
        (Some(failure), _) => Tone::Bad.on(failure.kind.to_string()),
        (_, Some(Outcome::ChangedProtected)) => Tone::Bad.on("failed: it changed a protected file"),
        _ if matches!(result.stop, Some(Stop::GateMissesFile { .. })) => {
            Tone::Bad.on("the gate never passed, because it names a missing file")
        }
        _ if result.stop.is_some() => {
            Tone::Bad.on("the gate never passed, and the last attempts made no progress")
        }
        _ if !result.ok => Tone::Bad.on("the gate never passed"),
        _ if result.gate_was_green => Tone::Caution
            .on("the gate passed, but nothing changed. It was already green before the job, unless the job changed only files that git ignores"),
        (_, Some(Outcome::Passed)) if result.edited_tests.is_empty() => {
            Tone::Good.on("the gate passed")
        }
        (_, Some(Outcome::Passed)) => {
            Tone::Caution.on("the gate passed, but existing tests were edited")
        }
        (_, Some(Outcome::Asked)) => {
            Tone::Caution.on("the agent asked a question, and there is no gate to check its work")
        }
        _ => "finished, with no gate to check it".into(),
    }
}

fn next_step(stop: &Stop) -> String {
    match stop {
        Stop::Question { .. } => "answer the question in the prompt, and run the job again".into(),
        Stop::GateMissesFile { file } => {
            format!(
                "the gate cannot find `{file}`: correct --gate, or ask for that file in the prompt"
            )
        }
        Stop::NothingChanged => {
            "check that the prompt asks for a change, and that the gate can pass".into()
        }
    }
}

fn changes(document: &mut Document, result: &JobResult) {
    match &result.changed_files {
        _ if result.sandbox == Sandbox::ReadOnly => return,
        Some(files) if files.is_empty() => document.fact(
            "Changed",
            "no files (those that git ignores are not checked)",
        ),
        Some(files) => document.fact("Changed", file_list(files)),
        None => document.fact("Changed", Tone::Caution.on("unknown")),
    };
    if !result.edited_tests.is_empty() {
        let tests = file_list(&result.edited_tests);
        let warning = format!("{tests}. Review these edits, or forbid them with --protect");
        document.fact("Edited tests", Tone::Caution.on(warning));
    }
    let reverted = result.attempts.iter().flat_map(|attempt| &attempt.reverted);
    let protected: BTreeSet<_> = reverted
        .flat_map(|reverted| &reverted.files)
        .cloned()
        .collect();
    if !protected.is_empty() {
        let files = file_list(&Vec::from_iter(protected));
        document.fact(
            "Restored",
            format!("{files}. The saved result has the edits that were undone"),
        );
    }
}

/// The first few of `files`, and the number of the rest.
pub fn file_list(files: &[String]) -> String {
    let shown = files
        .iter()
        .take(FILES_SHOWN)
        .map(|file| format!("`{file}`"));
    let shown = shown.collect::<Vec<_>>().join(", ");
    match files.len().saturating_sub(FILES_SHOWN) {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

fn attempts(attempts: &[JobAttempt]) -> Table {
    let mut table = Table::new([
        Column::number("#"),
        Column::text("Route"),
        Column::text("Ran on").elided(),
        Column::text("Result").wrapped(),
        Column::number("Cost"),
        Column::number("Tokens").optional(),
        Column::number("Time").optional(),
    ]);
    for attempt in attempts.iter().map(|attempt| &attempt.record) {
        let tone = match attempt.outcome {
            Outcome::Passed => Tone::Good,
            Outcome::Unchecked => Tone::Plain,
            Outcome::Asked => Tone::Caution,
            _ => Tone::Bad,
        };
        table.row([
            Cell::from(attempt.number.to_string()),
            attempt.route.as_deref().unwrap_or(words::NONE).into(),
            attempt
                .ran
                .as_ref()
                .map_or(words::NONE.to_owned(), ToString::to_string)
                .into(),
            tone.on(attempt.outcome.to_string()),
            words::cost(&attempt.usage).into(),
            words::tokens(attempt.usage.tokens.total()).into(),
            words::duration(attempt.duration.unwrap_or_default()).into(),
        ]);
    }
    table
}

/// `exec --dry-run`
#[derive(Serialize)]
pub struct ExecPreview<'a> {
    dry_run: bool,
    sandbox: Sandbox,
    allow_subagents: bool,
    gate: Option<&'a str>,
    protect: &'a [String],
    attempts: &'a [Rung],
}

impl<'a> ExecPreview<'a> {
    pub fn of(exec: &'a Exec) -> Self {
        Self {
            dry_run: true,
            sandbox: exec.job.sandbox,
            allow_subagents: exec.job.allow_subagents,
            gate: exec.gate.as_ref().map(|gate| gate.command()),
            protect: &exec.protect,
            attempts: &exec.schedule,
        }
    }
}

impl Report for ExecPreview<'_> {
    fn document(&self) -> Document {
        let mut table = Table::new([
            Column::number("#"),
            Column::text("Route"),
            Column::text("Setting"),
        ]);
        for (number, rung) in (1_u32..).zip(self.attempts) {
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
            );
        if !self.protect.is_empty() {
            document.fact("Protected", file_list(self.protect));
        }
        document.note("Dry run: nothing was started.");
        document
    }
}

/// Adds the facts that say what Codex spent.
pub fn spending(document: &mut Document, label: &str, total: &Tally, children: &Tally) {
    document.fact(label, format!("{} at list prices", tokens_and_cost(total)));
    if children.requests > 0 {
        document.fact("By subagents", tokens_and_cost(children));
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
