//! The parts that a plan and each of its tasks must have.

use std::sync::LazyLock;

use regex::Regex;

use super::Lint;
use crate::check::Severity;
use crate::plan::assertions::Tests;
use crate::plan::files::Listed;
use crate::plan::markdown::Kind;
use crate::plan::pattern;

pub fn files_and_tests(lint: &mut Lint) {
    for task in &lint.plan.tasks {
        let number = task.number;
        if task.files.is_empty() {
            lint.report(
                "no-files",
                Severity::Warning,
                task.line,
                format!("task {number} lists no files, so nothing can hold it to its scope"),
                "add a `**Files:**` list with `Create:`, `Modify:` and `Test:` entries",
            );
        }
        let only_prose = !task.files.is_empty() && task.files.iter().all(Listed::is_prose);
        let (severity, lack) = match task.tests() {
            Tests::Fixed | Tests::Described => continue,
            _ if only_prose => (
                Severity::Note,
                "changes only prose, and has no test assertion",
            ),
            Tests::Mentioned => (
                Severity::Warning,
                "speaks of tests, but has no test assertion",
            ),
            Tests::None => (Severity::Warning, "has no test assertion"),
        };
        lint.report(
            "no-assertion",
            severity,
            task.line,
            format!("task {number} {lack}"),
            "write out a test that fails until the task is done, or only its review can judge it",
        );
    }
}

pub fn review_focus(lint: &mut Lint) {
    static NOTHING: LazyLock<Regex> = pattern!(r"(?is)^\W*(none|n/?a|tbd|todo|\[.*\])?\W*$");
    let (line, message) = match &lint.plan.review_focus {
        None => (1, "the plan has no Review Focus"),
        Some(section) if NOTHING.is_match(&section.text) => {
            (section.line, "the Review Focus is empty")
        }
        Some(_) => return,
    };
    lint.report(
        "review-focus",
        Severity::Warning,
        line,
        message.into(),
        "under `## Review Focus`, list the inputs and failures that the tests may miss",
    );
}

pub fn numbering(lint: &mut Lint) {
    let tasks = &lint.plan.tasks;
    for (at, task) in tasks.iter().enumerate().skip(1) {
        let (number, previous) = (task.number, tasks[at - 1].number);
        let message = match tasks[..at].iter().find(|earlier| earlier.number == number) {
            Some(twin) => format!("task {number} is already on line {}", twin.line),
            None if number != previous + 1 => format!("task {number} follows task {previous}"),
            None => continue,
        };
        let help = "number the tasks in the order in which they run";
        lint.report("task-number", Severity::Warning, task.line, message, help);
    }
    static NEARLY: LazyLock<Regex> =
        pattern!(r"(?i)^task\s+([0-9]+(?:[a-z]|\.[0-9]+)|[a-z][0-9]*)\s*:");
    let headings = lint
        .plan
        .blocks
        .iter()
        .filter(|block| matches!(block.kind, Kind::Heading(_)));
    for heading in headings {
        if let Some(found) = NEARLY.captures(&heading.text) {
            let message = format!(
                "task {} has no whole number, so it would not run as a task",
                &found[1]
            );
            let help = "head each task `### Task N: name`";
            lint.report("task-number", Severity::Error, heading.line, message, help);
        }
    }
}

pub fn fences(lint: &mut Lint) {
    for block in lint
        .plan
        .blocks
        .iter()
        .filter(|block| block.kind == Kind::Code { closed: false })
    {
        lint.report(
            "open-fence",
            Severity::Error,
            block.line - 1,
            "this code block is never closed, so what follows it is read as code".into(),
            "close it, or the unclosed block before it",
        );
    }
}
