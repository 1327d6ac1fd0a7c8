//! Names that a task consumes although no earlier task produces them.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use super::{Lint, Rule};
use crate::plan::files::FileAction;
use crate::plan::names::{self, Name};
use crate::plan::task::Task;
use crate::rule::Severity;
use crate::sys::pattern;

/// Jaro-Winkler similarity above which one name is taken for a misspelling of the other.
const ALIKE: f64 = 0.88;

pub fn unproduced(lint: &mut Lint) {
    let tasks = &lint.plan.tasks;
    let mut wanted = without_source(tasks);
    let in_code = lint.find_in_code(wanted.iter().map(|(_, name)| name.identifier.as_str()));
    wanted.retain(|(_, name)| !in_code.contains(&name.identifier));

    let produced: Vec<_> = tasks.iter().map(names::produced).collect();
    let announced: Vec<_> = tasks.iter().map(names::announced).collect();
    let code_is_here = code_is_here(tasks, lint.root);
    let mut unverified = Vec::new();
    for (at, name) in wanted {
        let (task, identifier) = (&tasks[at], &name.identifier);
        let consumes = format!("task {} consumes `{identifier}`", task.id);
        if let Some(later) =
            (at + 1..tasks.len()).find(|&later| announced[later].contains(identifier))
        {
            let later = &tasks[later];
            let is_certain = code_is_here && !knows_the_order(task, later);
            let severity = if is_certain {
                Severity::Error
            } else {
                Severity::Warning
            };
            let message = format!(
                "{consumes}, which only the later task {} produces",
                later.id
            );
            lint.report(Rule::UnproducedName, name.line, message)
                .with_severity(severity)
                .with_help("put the producing task first");
            continue;
        }
        let message = format!("{consumes}, which no earlier task produces");
        let mut earlier = produced[..at].iter().flatten();
        let help = match earlier
            .find(|other| strsim::jaro_winkler(&other.identifier, identifier) > ALIKE)
        {
            Some(alike) => format!(
                "did you mean `{}`, from line {}?",
                alike.identifier, alike.line
            ),
            None if code_is_here => {
                lint.report(Rule::UnproducedName, name.line, message);
                continue;
            }
            None => {
                unverified.push((name.line, format!("`{identifier}`")));
                continue;
            }
        };
        lint.report(Rule::UnproducedName, name.line, message)
            .with_help(help);
    }
    if let Some(&(line, _)) = unverified.first() {
        let names: IndexSet<_> = unverified.into_iter().map(|(_, name)| name).collect();
        let names = Vec::from_iter(names);
        lint.report(Rule::UnproducedName, line, format!("no earlier task produces {}, and the code that the plan changes is not in this folder", names.join(", "))).with_severity(Severity::Note).with_help("run the check in the plan's repository, or give its folder to `-C`");
    }
}

/// The consumed names that neither an earlier task nor the task itself supplies, each with the
/// position of its task.
fn without_source(tasks: &[Task]) -> Vec<(usize, Name)> {
    let mut known = HashSet::new();
    let mut wanted = Vec::new();
    for (at, task) in tasks.iter().enumerate() {
        known.extend(names::added(task));
        let own = names::announced(task);
        let mut seen = HashSet::new();
        let is_wanted = |name: &Name| {
            let identifier = &name.identifier;
            !name.exists
                && !known.contains(identifier.as_str())
                && !own.contains(identifier)
                && seen.insert(identifier.clone())
        };
        let consumed = names::consumed(task).into_iter();
        wanted.extend(consumed.filter(is_wanted).map(|name| (at, name)));
        known.extend(names::mentioned(task));
    }
    wanted
}

/// Whether `task` mentions the later task or a stub, which suggests that the order is deliberate.
fn knows_the_order(task: &Task, later: &Task) -> bool {
    static STAND_IN: LazyLock<Regex> =
        pattern!(r"(?i)\b(stub(s|bed)?|mock(s|ed)?|fakes?|placeholder|for now|later task)\b");
    task.prose().any(|block| {
        let mut named = names::tasks_named(&block.text).into_iter();
        STAND_IN.is_match(&block.text)
            || named.any(|(first, last)| later.id == first || later.id == last)
    })
}

/// False when the plan changes files that should exist already, and none of them does.
fn code_is_here(tasks: &[Task], root: &Path) -> bool {
    let files = || tasks.iter().flat_map(|task| &task.files);
    let created: HashSet<_> = files()
        .filter(|file| file.action == FileAction::Create)
        .map(|file| &file.path)
        .collect();
    // Any project has a README, so only files inside folders show that this is the right project.
    let mut old = files()
        .filter(|file| {
            file.action == FileAction::Change
                && file.path.contains('/')
                && !created.contains(&file.path)
        })
        .peekable();
    old.peek().is_none() || old.any(|file| root.join(&file.path).exists())
}
