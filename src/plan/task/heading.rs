//! Which headings begin a task, and how plans number them.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::plan::markdown::{BlockKind, MarkdownBlock};
use crate::sys::pattern;

#[derive(Debug, Clone)]
pub struct Heading {
    pub number: u32,
    pub id: String,
    pub title: String,
    pub line: usize,
}

/// The heading of each task, by its position among `blocks`.
pub fn task_headings(blocks: &[MarkdownBlock]) -> BTreeMap<usize, Heading> {
    let read = |(at, block)| Some((at, Candidate::read(block)?));
    let candidates: BTreeMap<usize, Candidate> =
        blocks.iter().enumerate().filter_map(read).collect();
    let marked: HashSet<&str> = candidates
        .values()
        .filter_map(|found| found.has_mark.then_some(found.id.as_str()))
        .collect();
    let mut headings = BTreeMap::new();
    let mut open: Option<&Candidate> = None;
    for (at, block) in blocks.iter().enumerate() {
        let BlockKind::Heading(level) = block.kind else {
            continue;
        };
        open = open.filter(|task| task.level < level);
        let Some(found) = candidates.get(&at) else {
            continue;
        };
        // If `Task 1: Parser` exists, a heading such as `Task 1 notes` is a remark and not another
        // task.
        let is_remark = !found.has_mark && marked.contains(found.id.as_str());
        if !is_remark && !open.is_some_and(|task| found.is_part_of(task)) {
            open = Some(found);
            headings.insert(at, found.heading(block.line));
        }
    }
    if headings.values().any(|task| !is_whole(&task.id)) {
        for (position, task) in (1..).zip(headings.values_mut()) {
            task.number = position;
        }
    }
    headings
}

pub fn is_whole(id: &str) -> bool {
    id.parse::<u32>().is_ok()
}

struct Candidate {
    level: usize,
    id: String,
    title: String,
    /// A colon or a dash follows the id.
    has_mark: bool,
}

impl Candidate {
    fn read(block: &MarkdownBlock) -> Option<Self> {
        static TASK: LazyLock<Regex> = pattern!(
            r"(?sx) ^\W*(?i:task)
              (?: \s*[\#-]?\s*([0-9]{1,6}(?:[a-zA-Z]|(?:\.[0-9]{1,6}[a-z]?)+|[–-][0-9]{1,6}\b)?)
                | \s+([A-Z]{1,3}[.-]?[0-9]{1,6}(?:\.[0-9]{1,6})*[a-z]?|[A-Z]) )
              (?:(\s*[:：)–—-]\s*|\.\s+)|\s+|$|([(（]))(.*)"
        );
        let BlockKind::Heading(level) = block.kind else {
            return None;
        };
        let found = TASK.captures(&block.text)?;
        let id = found.get(1).or(found.get(2))?.as_str();
        let (has_mark, rest) = (found.get(3).is_some(), found.get(5)?);
        // "Task A" and "Task I" also begin ordinary titles.
        (has_mark || id.contains(|c: char| c.is_ascii_digit())).then(|| Self {
            level,
            id: id.parse::<u32>().map_or(id.to_owned(), |n| n.to_string()),
            title: block.text[found.get(4).unwrap_or(rest).start()..].replace('\n', " "),
            has_mark,
        })
    }

    /// `Task 1.1` or `Task 1a`, which under the heading of `Task 1` is one of its steps.
    fn is_part_of(&self, task: &Self) -> bool {
        let rest = self.id.strip_prefix(&task.id);
        rest.is_some_and(|rest| rest.starts_with(|c: char| c == '.' || c.is_ascii_lowercase()))
    }

    fn heading(&self, line: usize) -> Heading {
        Heading {
            number: self.id.parse().unwrap_or_default(),
            id: self.id.clone(),
            title: self.title.clone(),
            line,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::markdown::blocks;

    #[test]
    fn a_task_keeps_its_id_and_has_a_whole_number() {
        let table: [(&str, &[_]); 8] = [
            ("## Task 7（a）: A\n## Task 8(b)", &[(7, "7"), (8, "8")]),
            ("## Task 0: A\n## Task3: B", &[(0, "0"), (3, "3")]),
            ("## Task 1.1: A\n## Task 2.1 B", &[(1, "1.1"), (2, "2.1")]),
            ("## Task A1: A\n## Task B: B", &[(1, "A1"), (2, "B")]),
            ("## Task 3: A\n## Task 3b: B", &[(1, "3"), (2, "3b")]),
            ("## Task 4: A\n### Task 4.1: B\n### Task 4b: C", &[(4, "4")]),
            (
                "## Task 5–7: A\n## Task 8 - 2 ways",
                &[(1, "5–7"), (2, "8")],
            ),
            ("## Task A list\n## Tasks: all\n## Task sizing: how", &[]),
        ];
        for (text, expected) in table {
            let found = task_headings(&blocks(text));
            let found: Vec<_> = found.values().map(|it| (it.number, &*it.id)).collect();
            assert_eq!(found, expected, "{text}");
        }
    }
}
