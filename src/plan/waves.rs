//! Which tasks wait for which, and so which could run side by side.

use std::sync::LazyLock;

use regex::Regex;

use super::task::Task;
use super::{names, pattern};

/// For each task, the positions of the earlier tasks that it shares a file or an interface with.
pub fn dependencies(tasks: &[Task]) -> Vec<Vec<usize>> {
    static EVERYTHING: LazyLock<Regex> =
        pattern!(r"(?i)\b(all|every)\s+(the\s+)?(prior|previous|earlier|other)\s+tasks?\b");
    static CLOSING: LazyLock<Regex> =
        pattern!(r"(?i)^(final|full)\b|\b(verify|verification|smoke test)\b");
    let defined: Vec<_> = tasks.iter().map(names::defined).collect();
    let produced: Vec<_> = tasks.iter().map(names::produced).collect();
    let of = |(position, task): (usize, &Task)| {
        let consumed = names::consumed(task);
        let named: Vec<_> = task
            .prose()
            .flat_map(|block| names::tasks_named(&block.text))
            .collect();
        let consumes_all = CLOSING.is_match(&task.title)
            || task
                .consumes
                .iter()
                .any(|block| EVERYTHING.is_match(&block.text));
        let waits_for = |&at: &usize| {
            let earlier = &tasks[at];
            // A task that lists no files may touch any.
            consumes_all
                || task.files.is_empty()
                || earlier.files.is_empty()
                || task
                    .files
                    .iter()
                    .any(|file| earlier.files.iter().any(|other| file.overlaps(other)))
                || named
                    .iter()
                    .any(|numbers| numbers.contains(&earlier.number))
                || consumed
                    .iter()
                    .any(|name| defined[at].contains(name.identifier.as_str()))
                || produced[at]
                    .iter()
                    .any(|name| defined[position].contains(name.identifier.as_str()))
                || task.consumes.iter().any(|block| {
                    earlier
                        .files
                        .iter()
                        .any(|file| block.text.contains(&file.path))
                })
        };
        (0..position).filter(waits_for).collect()
    };
    tasks.iter().enumerate().map(of).collect()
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
