//! The dependencies between tasks, and the groups of tasks that could run in parallel.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::files::{FileAction, Listed};
use super::names::{self, Name};
use super::task::Task;
use crate::sys::pattern;

/// For each task, the positions of the earlier tasks that it shares a file or an interface with.
pub fn dependencies(tasks: &[Task]) -> Vec<Vec<usize>> {
    let all: Vec<_> = tasks.iter().map(|task| Links::of(task, tasks)).collect();
    let of = |(position, links): (usize, &Links)| {
        let waits_for = |at: &usize| links.named.contains(at) || links.builds_on(&all[*at]);
        (0..position).filter(waits_for).collect()
    };
    all.iter().enumerate().map(of).collect()
}

/// Everything that can make one task depend on another.
struct Links<'a> {
    task: &'a Task,
    /// The positions of the tasks that it says it follows.
    named: HashSet<usize>,
    consumed: Vec<Name>,
    produced: Vec<Name>,
    defined: HashSet<&'a str>,
    added: HashSet<&'a str>,
    mentioned: HashSet<&'a str>,
    imported: HashSet<&'a str>,
}

impl<'a> Links<'a> {
    fn of(task: &'a Task, tasks: &[Task]) -> Self {
        Self {
            task,
            named: named_by(task, tasks),
            consumed: names::consumed(task),
            produced: names::produced(task),
            defined: names::defined(task),
            added: names::added(task),
            mentioned: names::mentioned(task),
            imported: names::imported(task),
        }
    }

    fn builds_on(&self, earlier: &Self) -> bool {
        self.may_share_a_file(earlier.task)
            || self.uses_a_name_of(earlier)
            || earlier.task.files.iter().any(|file| self.uses_file(file))
    }

    /// A task that lists no files may touch any.
    fn may_share_a_file(&self, earlier: &Task) -> bool {
        let (own, others) = (&self.task.files, &earlier.files);
        own.is_empty()
            || others.is_empty()
            || own
                .iter()
                .any(|file| others.iter().any(|other| file.overlaps(other)))
    }

    fn uses_a_name_of(&self, earlier: &Self) -> bool {
        let is_in = |names: &[Name], set: &HashSet<&str>| {
            names
                .iter()
                .any(|name| set.contains(name.identifier.as_str()))
        };
        is_in(&self.consumed, &earlier.defined)
            || is_in(&self.consumed, &earlier.added)
            || is_in(&earlier.produced, &self.defined)
            || earlier
                .added
                .difference(&self.added)
                .any(|name| self.mentioned.contains(name))
    }

    fn uses_file(&self, file: &Listed) -> bool {
        if file.action != FileAction::Create {
            return self
                .task
                .consumes
                .iter()
                .any(|block| block.text.contains(&file.path));
        }
        let is_imported = module_of(&file.path).is_some_and(|name| self.imported.contains(name));
        is_imported || self.task.text.contains(&file.path)
    }
}

/// The name by which code imports the file. A folder's entry file goes by the folder's name.
fn module_of(path: &str) -> Option<&str> {
    let path = Path::new(path);
    match path.file_stem()?.to_str()? {
        "__init__" | "index" | "mod" => path.parent()?.file_name()?.to_str(),
        stem => Some(stem),
    }
}

fn named_by(task: &Task, tasks: &[Task]) -> HashSet<usize> {
    static EVERYTHING: LazyLock<Regex> =
        pattern!(r"(?i)\b(all|every)\s+(the\s+)?(prior|previous|earlier|other)\s+tasks?\b");
    static CLOSING: LazyLock<Regex> =
        pattern!(r"(?i)^(final|full)\b|\b(verify|verification|smoke test)\b");
    if CLOSING.is_match(&task.title)
        || task
            .consumes
            .iter()
            .any(|block| EVERYTHING.is_match(&block.text))
    {
        return (0..tasks.len()).collect();
    }
    let position = |id| tasks.iter().position(|task| task.id == id);
    let ranges = task
        .prose()
        .flat_map(|block| names::tasks_named(&block.text));
    ranges
        .filter_map(|(first, last)| Some(position(first)?..=position(last).unwrap_or(tasks.len())))
        .flatten()
        .collect()
}

/// Positions grouped so that each task comes one group after the last that it waits for.
pub fn waves(dependencies: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut wave_of: Vec<usize> = Vec::new();
    let mut waves: Vec<Vec<usize>> = Vec::new();
    for (position, earlier) in dependencies.iter().enumerate() {
        let wave = earlier.iter().map(|&at| wave_of[at] + 1).max().unwrap_or(0);
        wave_of.push(wave);
        waves.resize_with(waves.len().max(wave + 1), Vec::new);
        waves[wave].push(position);
    }
    waves
}
