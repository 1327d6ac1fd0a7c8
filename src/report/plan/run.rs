//! A plan's run: what a person needs before merging.

use std::path::Path;

use serde::Serialize;

use crate::model::attempt::Outcome;
use crate::plan::run::{FromTask, GateProof, PlanSummary, Remark, Stop, TaskStatus};
use crate::report::exec::{end_of, file_list};
use crate::report::words::{self, NONE, count};
use crate::report::{Cell, Column, Document, Report, Table, Tone};
use crate::review::{Certainty, ReviewFinding, Severity};

#[derive(Serialize)]
pub struct RunReport<'a> {
    #[serde(flatten)]
    pub summary: &'a PlanSummary,
    /// The command that continues the run.
    pub resume: String,
}

impl Report for RunReport<'_> {
    fn document(&self) -> Document {
        let summary = self.summary;
        let mut document = Document::default();
        tasks(&mut document, summary);
        before_merging(&mut document, summary);
        steps(&mut document, summary);
        match &summary.stop {
            Some(stop) => stopped(&mut document, summary, stop, &self.resume),
            None => finished(&mut document, summary, &self.resume),
        }
        document
    }
}

fn short(commit: &str) -> &str {
    commit.get(..8).unwrap_or(commit)
}

fn tasks(document: &mut Document, summary: &PlanSummary) {
    let mut table = Table::new([
        Column::number("#"),
        Column::text("Task").wrapped(),
        Column::text("Route"),
        Column::number("Fixes"),
        Column::text("Commit"),
    ]);
    for task in &summary.tasks {
        let commit = match task.status {
            TaskStatus::Done => task.commit.as_deref().map_or("no change", short),
            TaskStatus::Begun => "unfinished",
            TaskStatus::Waiting => "not started",
        };
        table.row([
            &task.id,
            &task.title.replace('`', ""),
            &task.route,
            &task.fix_rounds.to_string(),
            commit,
        ]);
    }
    document
        .heading(format!("Branch {}", summary.branch))
        .table(table);
    if !summary.changed_files.is_empty() {
        document.fact("Changed", file_list(&summary.changed_files));
    }
    if !summary.edited_tests.is_empty() {
        document.fact(
            "Edited tests",
            Tone::Caution.on(file_list(&summary.edited_tests)),
        );
    }
}

fn before_merging(document: &mut Document, summary: &PlanSummary) {
    let findings = |list: &[FromTask<ReviewFinding>]| {
        list.iter()
            .map(|noted| finding(summary, noted))
            .collect::<Vec<_>>()
    };
    let lines = |list: &[FromTask<Remark>]| {
        list.iter()
            .map(|line| format!("{}: {}", source(summary, line), line.item.text))
            .collect()
    };
    let lists = [
        ("Open Critical findings", findings(&summary.open_critical)),
        ("Departures from the plan", lines(&summary.departures)),
        (
            "Decisions that the agents made alone",
            lines(&summary.decisions),
        ),
        ("Implementers' concerns", lines(&summary.concerns)),
        (
            "What the reviewers did not examine",
            folded(lines(&summary.not_examined)),
        ),
        (
            "Tests that only check mocks",
            findings(&summary.mock_only_tests),
        ),
        (
            "Migration and compatibility risks",
            findings(&summary.compatibility_risks),
        ),
        ("Other open findings", findings(&summary.other_findings)),
    ];
    let (empty, filled): (Vec<_>, Vec<_>) =
        lists.into_iter().partition(|(_, items)| items.is_empty());
    for (title, items) in filled {
        document.heading(title);
        for item in items {
            document.bullet(item);
        }
    }
    // Before the final review, an empty list means only that nobody has looked yet.
    if summary.stop.is_none() && !empty.is_empty() {
        document.heading("None reported");
        for (title, _) in empty {
            document.bullet(title);
        }
    }
}

/// A change to vendored code can leave hundreds of files out of a review.
fn folded(mut lines: Vec<String>) -> Vec<String> {
    const SHOWN: usize = 10;
    if lines.len() > SHOWN + 1 {
        let rest = lines.split_off(SHOWN).len();
        lines.push(format!("{rest} more, which `--json` lists"));
    }
    lines
}

fn source<T>(summary: &PlanSummary, noted: &FromTask<T>) -> String {
    noted.task.map_or("Final review".to_owned(), |number| {
        format!("Task {}", summary.task_id(number))
    })
}

fn finding(summary: &PlanSummary, noted: &FromTask<ReviewFinding>) -> String {
    let finding = &noted.item;
    let mut remarks = vec![finding.severity.to_string()];
    remarks.extend(finding.place().map(|place| format!("`{place}`")));
    remarks.extend(finding.missing_place.clone());
    if finding.certainty == Certainty::Guess {
        remarks.push("a guess".to_owned());
    }
    let title = finding.title.trim_end_matches('.');
    format!(
        "{}: {title} ({}). {}",
        source(summary, noted),
        remarks.join(", "),
        finding.evidence
    )
}

fn steps(document: &mut Document, summary: &PlanSummary) {
    if summary.steps.is_empty() {
        document.fact("Cost", "nothing was spent");
        return;
    }
    let mut table = Table::new([
        Column::text("Step"),
        Column::text("Ran on").wrapped(),
        Column::text("Result").wrapped(),
        Column::number("Tokens").optional(),
        Column::number("Cost"),
    ]);
    for step in &summary.steps {
        let ran = match &step.ran {
            Some(ran) if *ran != step.asked => format!("{ran}, not {}", step.asked),
            Some(ran) => ran.to_string(),
            None => NONE.to_owned(),
        };
        // Show the result of the checks where there is one, instead of the implementer's own
        // "done".
        let attempt = summary
            .attempts
            .iter()
            .find(|attempt| attempt.started == step.started);
        let result = match attempt.map(|attempt| attempt.outcome) {
            Some(
                outcome @ (Outcome::Passed
                | Outcome::GateFailed
                | Outcome::ChangedProtected
                | Outcome::Rejected),
            ) => outcome.to_string(),
            _ => step.result.to_string(),
        };
        table.row([
            step.label(
                &step
                    .task
                    .map(|number| summary.task_id(number))
                    .unwrap_or_default(),
            ),
            ran,
            result,
            words::tokens(step.usage.tokens.total()),
            words::cost(&step.usage),
        ]);
    }
    let usage = &summary.usage;
    let cost = format!(
        "{} for {} tokens",
        words::cost(usage),
        words::tokens(usage.tokens.total())
    );
    let on_main = match (&summary.main_model, summary.cost_on_main_model_usd) {
        (Some(model), Some(cost)) => format!("{cost} for the same tokens on {model}"),
        (Some(model), None) => format!("unknown: {model} has no price"),
        (None, _) => "unknown: Codex's settings name no model".to_owned(),
    };
    document
        .heading("Steps")
        .table(table)
        .fact("Cost", cost)
        .fact("On the main model", on_main)
        .note(words::price_basis(usage));
}

fn finished(document: &mut Document, summary: &PlanSummary, resume: &str) {
    let verdict = summary
        .verdict
        .map_or(NONE.to_owned(), |verdict| verdict.to_string());
    let unlisted_files: usize = summary
        .tasks
        .iter()
        .map(|task| task.unexplained_files.len())
        .sum();
    let mut outcome = format!("The final review says {verdict}.");
    if !summary.open_critical.is_empty() {
        outcome += &format!(
            " Still open: {}.",
            count(summary.open_critical.len(), "Critical finding")
        );
    }
    let lesser = [
        &summary.mock_only_tests,
        &summary.compatibility_risks,
        &summary.other_findings,
    ];
    let important = lesser
        .into_iter()
        .flatten()
        .filter(|open| open.item.severity == Severity::Important)
        .count();
    if important > 0 {
        outcome += &format!(" Read the {} above.", count(important, "Important finding"));
    }
    if !summary.edited_tests.is_empty() {
        outcome += " Existing tests were edited, so read those edits.";
    }
    if !summary.ignored_files.is_empty() {
        outcome += &format!(
            " The branch lacks {}, which git ignores: use `git add --force`.",
            file_list(&summary.ignored_files)
        );
    }
    if unlisted_files > 0 {
        outcome += &format!(
            " Changed outside the plan, with no reason given: {}.",
            count(unlisted_files, "file")
        );
    }
    let needs_reading = important > 0 || !summary.edited_tests.is_empty();
    let (heading, tone) = match summary.gate_proof {
        _ if !summary.ok => ("Not ready to merge", Tone::Bad),
        GateProof::Blind => ("Reviewed, but not tested", Tone::Caution),
        GateProof::Untried | GateProof::Unproved => {
            ("Reviewed, but not shown to be tested", Tone::Caution)
        }
        GateProof::Proved if needs_reading => ("Ready for you to check", Tone::Caution),
        GateProof::Proved => ("Ready for you to merge", Tone::Good),
    };
    document
        .heading(heading)
        .paragraph(tone.on(format!("{outcome} Nothing was merged or pushed.")))
        .fact("Gate", gate_proof(summary))
        .fact(
            "Diff",
            format!("`git diff {} {}`", short(&summary.base), summary.branch),
        )
        .fact("Worktree", format!("`{}`", summary.worktree.display()));
    if !summary.ok {
        document.fact(
            "Next",
            format!("commit fixes in the worktree, then run `{resume}` to review again"),
        );
    }
}

fn gate_proof(summary: &PlanSummary) -> Cell {
    match summary.gate_proof {
        GateProof::Proved => "passes, and fails when the worktree's code is broken".into(),
        GateProof::Blind => Tone::Caution.on("proves nothing: it also passes when the code is broken. Only the reviews checked this work"),
        _ if summary.rules.trust_gate => Tone::Caution.on("passes; --trust-gate skipped the check that it tests the worktree"),
        _ => Tone::Caution.on("passes, but was not shown to test the changed code. Break a changed file in the worktree, and check that a test fails"),
    }
}

fn blind_gate(document: &mut Document, gate: &str, imported: Option<&Path>) {
    document.heading("Stopped: the gate does not test the worktree");
    let evidence = match imported {
        Some(file) => format!(
            "`{gate}` imported `{}` instead of the worktree's file, as happens after `pip install -e .` or `pip install .`. The gate would pass no matter what the tasks changed.",
            file.display()
        ),
        None => format!(
            "`{gate}` still passes with every source file of the worktree broken. It either tests another copy, such as an installed one, or does not test the code at all. If tasks have already run, check whether one of them changed the gate."
        ),
    };
    document.paragraph(Tone::Bad.on(evidence));
    if imported.is_some() {
        document.paragraph("Put the worktree's code first on Python's path, or give the worktree an environment of its own:");
        document.code(
            "--gate 'PYTHONPATH=src python -m pytest'\n\
             --setup 'python -m venv .venv && .venv/bin/pip install -e . pytest' --gate .venv/bin/pytest",
        );
    }
}

fn stuck(summary: &PlanSummary, number: u32, no_progress: bool) -> String {
    let task = summary.tasks.iter().find(|task| task.number == number);
    let rounds = task.map_or(0, |task| task.fix_rounds as usize);
    let ending = if no_progress {
        ", and the last attempts changed nothing"
    } else {
        ""
    };
    format!(
        "task {} still fails after {}{ending}",
        summary.task_id(number),
        count(rounds, "fix round")
    )
}

fn stopped(document: &mut Document, summary: &PlanSummary, stop: &Stop, resume: &str) {
    let (why, quoted, next) = match stop {
        Stop::Question { task, question } => {
            document
                .heading(format!(
                    "Stopped: task {} needs a person",
                    summary.task_id(*task)
                ))
                .paragraph(question);
            (None, None, format!("`{resume} --answer TEXT`"))
        }
        Stop::Stuck {
            task,
            problem,
            no_progress,
            ..
        } => (
            Some(stuck(summary, *task, *no_progress)),
            Some(problem),
            format!(
                "fix it in the worktree and run `{resume}`, or add `--answer TEXT` to try again"
            ),
        ),
        Stop::Setup { output } => (
            Some("the setup failed".to_owned()),
            Some(output),
            format!("`{resume} --setup CMD`"),
        ),
        Stop::BlindGate { gate, imported } => {
            blind_gate(document, gate, imported.as_deref());
            (
                None,
                None,
                format!(
                    "`{resume}` with another --gate or a --setup; --trust-gate skips this check"
                ),
            )
        }
        Stop::Gate { output } => (
            Some(
                "the gate could not be started: it needs a program or a file that no task creates"
                    .to_owned(),
            ),
            Some(output),
            format!("`{resume} --gate CMD`, or `--setup CMD` to install what it needs"),
        ),
        Stop::BrokenAfterwards { problem } => (
            Some("the gate fails on the branch as it is now".to_owned()),
            Some(problem),
            format!("commit a fix in the worktree, then `{resume}`"),
        ),
        Stop::Uncommitted { files } => (
            Some(format!(
                "the worktree has uncommitted changes: {}",
                files.join(", ")
            )),
            None,
            format!("commit or remove them, then `{resume}`"),
        ),
        Stop::NothingChanged => (
            Some("no task changed anything".to_owned()),
            None,
            "check whether the plan has already been carried out".to_owned(),
        ),
        Stop::Failure(failure) => (Some(failure.to_string()), None, format!("`{resume}`")),
        Stop::Error { message } => (
            Some(message.clone()),
            None,
            format!("fix that, then `{resume}`"),
        ),
    };
    if let Some(why) = why {
        document.heading("Stopped").paragraph(Tone::Bad.on(why));
    }
    if let Some(quoted) = quoted {
        // A problem is a sentence, and then the gate's output in a fence.
        let lines: Vec<_> = quoted
            .lines()
            .filter(|line| !line.starts_with("```"))
            .collect();
        let whole = lines.join("\n");
        let end = end_of(&whole);
        match lines.first().filter(|_| end.len() < whole.trim_end().len()) {
            Some(first) => document.code(format!("{first}\n...\n{end}")),
            None => document.code(end),
        };
    }
    if let Stop::Stuck { own_gate, .. } = stop
        && !own_gate.is_empty()
    {
        let offer = format!(
            "If the gate needs a later task, `{resume} --task-gates` uses each task's own `Run:` lines. For this task:"
        );
        document.paragraph(offer).code(own_gate.join("\n"));
    }
    document
        .fact("Worktree", format!("`{}`", summary.worktree.display()))
        .fact("Next", next);
}
