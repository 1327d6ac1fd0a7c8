//! The parts that a plan and each of its tasks must have.

use std::sync::LazyLock;

use regex::Regex;

use super::{Lint, Rule};
use crate::plan::assertions::Tests;
use crate::plan::files::Listed;
use crate::plan::markdown::{BlockKind, excerpt};
use crate::plan::task::is_whole;
use crate::rule::Severity;
use crate::sys::pattern;

pub fn files_and_tests(lint: &mut Lint) {
    for task in &lint.plan.tasks {
        let id = &task.id;
        if task.files.is_empty() {
            lint.report(
                Rule::NoFiles,
                task.line,
                format!(
                    "task {id} lists no files, so its changes cannot be checked against a list"
                ),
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
                "mentions tests, but has no test assertion",
            ),
            Tests::None => (Severity::Warning, "has no test assertion"),
        };
        lint.report(Rule::NoAssertion, task.line, format!("task {id} {lack}"))
            .with_severity(severity);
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
    lint.report(Rule::ReviewFocus, line, message);
}

pub fn numbering(lint: &mut Lint) {
    let tasks = &lint.plan.tasks;
    let is_counted = tasks.iter().all(|task| is_whole(&task.id));
    for (at, task) in tasks.iter().enumerate().skip(1) {
        let (id, previous) = (&task.id, tasks[at - 1].number);
        let message = match tasks[..at].iter().find(|earlier| earlier.id == *id) {
            Some(twin) => format!("task {id} is already on line {}", twin.line),
            None if is_counted && task.number != previous + 1 => {
                format!("task {id} follows task {previous}")
            }
            None => continue,
        };
        lint.report(Rule::TaskNumber, task.line, message);
    }
}

/// Headings that look like a task's, and whose text no implementer would get.
pub fn unread_headings(lint: &mut Lint) {
    static NEARLY: LazyLock<Regex> = pattern!(r"(?i)^\W*(tasks?\W*[0-9]|task\b\s*\S*\s*:)");
    let plan = lint.plan;
    let of_tasks = plan.lines_of_tasks();
    for (at, block) in plan.blocks.iter().enumerate() {
        let BlockKind::Heading(level @ 2..) = block.kind else {
            continue;
        };
        let next = plan.blocks[at + 1..]
            .iter()
            .find_map(|next| match next.kind {
                BlockKind::Heading(next_level) => Some((next_level, next.line)),
                _ => None,
            });
        let groups_tasks =
            next.is_some_and(|(next, line)| next > level && of_tasks.contains(&line));
        if NEARLY.is_match(&block.text) && !of_tasks.contains(&block.line) && !groups_tasks {
            let message = format!("\"{}\" is not read as a task", excerpt(&block.text));
            let help = "if it is one, head it `### Task N: name`";
            lint.report(Rule::TaskNumber, block.line, message)
                .with_help(help);
        }
    }
}

pub fn fences(lint: &mut Lint) {
    for block in lint
        .plan
        .blocks
        .iter()
        .filter(|block| block.kind == BlockKind::Code { closed: false })
    {
        lint.report(
            Rule::OpenFence,
            block.line - 1,
            "this code block is never closed, so what follows it is read as code",
        );
    }
}
