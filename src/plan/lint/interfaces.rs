//! Names that a task consumes although no earlier task produces them.

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexSet;

use super::Lint;
use crate::check::Severity;
use crate::plan::files::Action;
use crate::plan::names::{self, Name};
use crate::plan::task::Task;
use crate::sys::git::Git;

const RULE: &str = "unproduced-name";

/// Jaro-Winkler similarity above which one name is taken for a slip of the other.
const ALIKE: f64 = 0.88;

pub fn unproduced(lint: &mut Lint, root: &Path) {
    let tasks = &lint.plan.tasks;
    let mut defined = HashSet::new();
    let mut wanted: Vec<(usize, Name)> = Vec::new();
    for (at, task) in tasks.iter().enumerate() {
        let unknown = |name: &Name| !name.exists && !defined.contains(name.identifier.as_str());
        wanted.extend(
            names::consumed(task)
                .into_iter()
                .filter(unknown)
                .map(|name| (at, name)),
        );
        defined.extend(names::defined(task));
    }
    let mut seen = HashSet::new();
    wanted.retain(|(at, name)| seen.insert((*at, name.identifier.clone())));
    let in_code = find_in_code(root, &wanted);
    wanted.retain(|(_, name)| !in_code.contains(&name.identifier));

    let produced: Vec<_> = tasks.iter().map(names::produced).collect();
    let code_is_here = code_is_here(tasks, root);
    let mut unverified = Vec::new();
    for (
        at,
        Name {
            line, identifier, ..
        },
    ) in wanted
    {
        let consumes = format!("task {} consumes `{identifier}`", tasks[at].number);
        let is_it = |name: &Name| name.identifier == identifier;
        if let Some(later) = (at + 1..tasks.len()).find(|&later| produced[later].iter().any(is_it))
        {
            let message = format!(
                "{consumes}, which only the later task {} produces",
                tasks[later].number
            );
            lint.report(
                RULE,
                Severity::Error,
                line,
                message,
                "put the producing task first",
            );
            continue;
        }
        let alike = produced[..at]
            .iter()
            .flatten()
            .find(|name| strsim::jaro_winkler(&name.identifier, &identifier) > ALIKE);
        let help = match alike {
            Some(name) => format!(
                "did you mean `{}`, from line {}?",
                name.identifier, name.line
            ),
            None if code_is_here => {
                "produce it in an earlier task, or call it \"existing\" if a library has it".into()
            }
            None => {
                unverified.push((line, format!("`{identifier}`")));
                continue;
            }
        };
        lint.report(
            RULE,
            Severity::Warning,
            line,
            format!("{consumes}, which no earlier task produces"),
            &help,
        );
    }
    if let Some(&(line, _)) = unverified.first() {
        let names: IndexSet<_> = unverified.into_iter().map(|(_, name)| name).collect();
        let names = Vec::from_iter(names);
        lint.report(
            RULE,
            Severity::Note,
            line,
            format!("no earlier task produces {}, and the code that the plan changes is not here to look in", names.join(", ")),
            "run the check in the plan's repository, or name that with `-C`",
        );
    }
}

/// False when the plan changes files that should exist already, and none of them does.
fn code_is_here(tasks: &[Task], root: &Path) -> bool {
    let files = || tasks.iter().flat_map(|task| &task.files);
    let created: HashSet<_> = files()
        .filter(|file| file.action == Action::Create)
        .map(|file| &file.path)
        .collect();
    // Any project has a README, so only files in folders tell one from another.
    let mut old = files()
        .filter(|file| {
            file.action == Action::Change
                && file.path.contains('/')
                && !created.contains(&file.path)
        })
        .peekable();
    old.peek().is_none() || old.any(|file| root.join(&file.path).exists())
}

/// Those of the names that occur in the repository, outside Markdown such as the plan itself.
fn find_in_code(root: &Path, wanted: &[(usize, Name)]) -> HashSet<String> {
    if wanted.is_empty() {
        return HashSet::new();
    }
    let names: Vec<_> = wanted
        .iter()
        .map(|(_, name)| name.identifier.as_str())
        .collect();
    let grep = [
        "grep",
        "--untracked",
        "--no-color",
        "--no-line-number",
        "--no-column",
        "-IFwho",
        "-f",
        "-",
        "--",
        ":!*.md",
    ];
    // Git fails alike when nothing matches and outside a repository. Either way, nothing was found.
    let found = Git::at(root)
        .feed(grep, names.join("\n").as_bytes())
        .unwrap_or_default();
    String::from_utf8_lossy(&found)
        .lines()
        .map(str::to_owned)
        .collect()
}
