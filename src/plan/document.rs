//! A plan as Superpowers writes it: a preamble, named sections and numbered tasks.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::PlanError;
use super::markdown::{self, BlockKind, MarkdownBlock};
use super::task::{Heading, Task, task_headings};
use crate::sys::pattern;

/// Far above real plans, whose longest have about twenty tasks and a hundred files.
const MOST_TASKS: usize = 200;
const MOST_FILES: usize = 2000;

#[derive(Debug, Clone)]
pub struct Plan {
    pub path: PathBuf,
    pub text: String,
    pub blocks: Vec<MarkdownBlock>,
    pub title: Option<String>,
    pub spec: Option<Link>,
    pub constraints: Option<Section>,
    pub review_focus: Option<Section>,
    pub tasks: Vec<Task>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Link {
    pub line: usize,
    pub target: String,
}

#[derive(Debug, Clone)]
pub struct Section {
    pub line: usize,
    /// As written, without the heading.
    pub text: String,
}

impl Plan {
    pub fn parse(path: &Path, text: &str) -> Result<Self, PlanError> {
        let text = &markdown::plain(text);
        let blocks = markdown::blocks(text);
        let outline = Outline {
            blocks: &blocks,
            lines: text.lines().collect(),
            headings: task_headings(&blocks),
        };
        let tasks = outline.tasks();
        let Some(first) = tasks.first() else {
            return Err(PlanError::NoTasks {
                path: path.to_owned(),
            });
        };
        let files = tasks.iter().map(|task| task.files.len()).sum();
        for (count, most, what) in [
            (tasks.len(), MOST_TASKS, "tasks"),
            (files, MOST_FILES, "listed files"),
        ] {
            if count > most {
                return Err(PlanError::TooLarge {
                    path: path.to_owned(),
                    most,
                    what,
                });
            }
        }
        let preamble = &blocks[..blocks.partition_point(|block| block.line < first.line)];
        Ok(Self {
            path: path.to_owned(),
            text: text.to_owned(),
            title: preamble
                .iter()
                .find(|block| block.kind == BlockKind::Heading(1))
                .map(|block| block.text.clone()),
            spec: spec_link(preamble),
            constraints: outline.section("global constraints"),
            review_focus: outline.section("review focus"),
            tasks,
            blocks,
        })
    }

    /// The first line of each block that belongs to a task, its heading included.
    pub fn lines_of_tasks(&self) -> HashSet<usize> {
        let lines = self.tasks.iter().flat_map(|task| {
            let body = task.blocks.iter().map(|block| block.line);
            body.chain([task.line])
        });
        lines.collect()
    }
}

struct Outline<'a> {
    blocks: &'a [MarkdownBlock],
    lines: Vec<&'a str>,
    headings: BTreeMap<usize, Heading>,
}

impl Outline<'_> {
    fn tasks(&self) -> Vec<Task> {
        let task = |(&index, heading): (&usize, &Heading)| {
            let (body, end) = self.under(index);
            Task::new(heading.clone(), self.source(heading.line, end), body)
        };
        self.headings
            .iter()
            .take(MOST_TASKS + 1)
            .map(task)
            .collect()
    }

    fn section(&self, name: &str) -> Option<Section> {
        self.blocks.iter().enumerate().find_map(|(index, block)| {
            let (_, rest) = block.label().filter(|(label, _)| label == name)?;
            let (body, end) = self.under(index);
            let text = match block.kind {
                BlockKind::Heading(_) if body.is_empty() => String::new(),
                BlockKind::Heading(_) => self.source(block.line + 1, end),
                // A section that is written as a field runs to the end of the list after it.
                _ => {
                    let items = body
                        .iter()
                        .take_while(|block| matches!(block.kind, BlockKind::Item(_)));
                    items.fold(rest.to_owned(), |text, item| {
                        format!("{text}\n- {}", item.text)
                    })
                }
            };
            Some(Section {
                line: block.line,
                text,
            })
        })
    }

    /// The blocks under the heading at `index`, and the line after them.
    fn under(&self, index: usize) -> (&[MarkdownBlock], usize) {
        let level = match self.blocks[index].kind {
            BlockKind::Heading(level) => level,
            _ => usize::MAX,
        };
        let rest = &self.blocks[index + 1..];
        let ends = |(at, block): (usize, &MarkdownBlock)| {
            matches!(block.kind, BlockKind::Heading(next) if next <= level && !is_part_of_task(block))
                || self.headings.contains_key(&at)
        };
        match (index + 1..).zip(rest).position(ends) {
            Some(end) => (&rest[..end], rest[end].line),
            None => (rest, self.lines.len() + 1),
        }
    }

    /// Lines `from..to`, without trailing blank lines and horizontal rules.
    fn source(&self, from: usize, to: usize) -> String {
        let lines = self.lines.get(from - 1..to - 1).unwrap_or_default();
        let is_filler = |line: &&str| line.trim().chars().all(|c| matches!(c, '-' | '_' | '*'));
        let end = lines
            .iter()
            .rposition(|line| !is_filler(line))
            .map_or(0, |last| last + 1);
        lines[..end].join("\n").trim().to_owned()
    }
}

/// Some plans give a task's steps, fields and notes headings at the same level as the task.
fn is_part_of_task(heading: &MarkdownBlock) -> bool {
    static PART: LazyLock<Regex> = pattern!(r"(?i)^((step|task)\s*\d|(files|interfaces|steps):?$)");
    PART.is_match(&heading.text)
}

/// The path in a field such as `**Spec:**`, or else in a sentence that calls it the spec.
fn spec_link(preamble: &[MarkdownBlock]) -> Option<Link> {
    static SPEC: LazyLock<Regex> = pattern!(r"(?i)\b(spec|specification|design)\b");
    static PATH: LazyLock<Regex> = pattern!(r"`([^`]+\.md)(?:#[^`]*)?`|([^\s`(]+\.md)\b");
    let link = |block: &MarkdownBlock| {
        let found = PATH.captures(&block.text)?;
        let target = found.get(1).or(found.get(2))?.as_str().to_owned();
        Some(Link {
            line: block.line,
            target,
        })
    };
    let is_field = |block: &&MarkdownBlock| {
        block
            .label()
            .is_some_and(|(label, _)| SPEC.is_match(&label))
    };
    let speaks_of_it = |block: &&MarkdownBlock| {
        !block.is_code() && SPEC.is_match(&markdown::without_spans(&block.text))
    };
    let mentioned = || {
        let links = preamble.iter().filter(speaks_of_it).filter_map(link);
        links
            .into_iter()
            .find(|link| link.target.contains("spec") || link.target.contains("design"))
    };
    preamble
        .iter()
        .filter(is_field)
        .find_map(link)
        .or_else(mentioned)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::plan::assess;
    use crate::policy::Policy;
    use crate::testing::seeded;

    fn lines() -> impl Strategy<Value = String> {
        let line = prop_oneof![
            "#{1,4} Task [0-9]{1,2}: [a-z가 ]{0,6}",
            Just("## Review Focus".to_owned()),
            Just("**Files:**".to_owned()),
            r"- (Create|Test|Produces): `?[a-c/.*{},():é]{0,9}`?",
            " {0,5}(```|~~~)(sh)?",
            r"[-#>*_|` a\r]{0,8}",
        ];
        prop::collection::vec(line, 0..30).prop_map(|lines| lines.join("\n"))
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn each_task_is_in_one_wave_after_all_that_it_waits_for(text in lines()) {
            let Ok(mut plan) = Plan::parse(Path::new("plan.md"), &text) else { return Ok(()) };
            for (number, task) in (1..).zip(&mut plan.tasks) {
                task.number = number;
            }
            let assessment = assess(&plan, None, Path::new("missing"), &Policy::built_in()).unwrap();
            prop_assert_eq!(assessment.waves.concat().len(), plan.tasks.len());
            let wave = |number| assessment.waves.iter().position(|wave| wave.contains(&number));
            for task in &assessment.tasks {
                prop_assert!(task.depends_on.iter().all(|&earlier| wave(earlier) < wave(task.number)));
            }
        }

        #[test]
        fn whatever_a_fence_holds_is_no_task(quoted in lines()) {
            let text = format!("## Task 1: A\n\n`````````````\n{quoted}\n`````````````\n\n## Task 2: B\n");
            let plan = Plan::parse(Path::new("plan.md"), &text).unwrap();
            prop_assert_eq!(plan.tasks.iter().map(|task| task.title.as_str()).collect::<Vec<_>>(), ["A", "B"]);
        }
    }
}
