//! One task of a plan: its files, its interfaces and its steps.

mod commands;
mod heading;
mod person;

use std::sync::LazyLock;

use regex::Regex;

pub use commands::{Expected, RunLine};
pub use heading::{Heading, is_whole, task_headings};
pub use person::{Need, PersonStep};

use super::assertions::{Tests, tests_in};
use super::files::{self, Listed};
use super::markdown::{BlockKind, MarkdownBlock};
use crate::sys::pattern;

#[derive(Debug, Clone)]
pub struct Task {
    /// The number as written, or the position from 1 in a plan that has ids such as `1.1` or `3b`.
    pub number: u32,
    /// What the plan calls the task: `2`, `1.1`, `3b`, `A1`.
    pub id: String,
    pub title: String,
    pub line: usize,
    /// The task as written, heading included.
    pub text: String,
    pub blocks: Vec<MarkdownBlock>,
    pub files: Vec<Listed>,
    pub consumes: Vec<MarkdownBlock>,
    pub produces: Vec<MarkdownBlock>,
    /// The route that a `**Route:**` line asks for.
    pub route: Option<String>,
    pub runs: Vec<RunLine>,
    /// The first step of each kind that an unattended agent cannot take.
    pub person_steps: Vec<PersonStep>,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Files,
    Consumes,
    Produces,
    Other,
}

impl Task {
    pub(super) fn new(heading: Heading, text: String, blocks: &[MarkdownBlock]) -> Self {
        static ROUTE: LazyLock<Regex> = pattern!(r"^Route:\s*`?([\w-]+)`?$");
        let mut task = Self {
            runs: commands::run_lines(blocks),
            person_steps: person::person_steps(&heading.title, heading.line, blocks),
            number: heading.number,
            id: heading.id,
            title: heading.title,
            line: heading.line,
            text,
            blocks: blocks.to_vec(),
            files: Vec::new(),
            consumes: Vec::new(),
            produces: Vec::new(),
            route: None,
        };
        let mut field = Field::Other;
        for block in blocks {
            field = field.after(block);
            match field {
                Field::Files if !block.is_code() => task.files.extend(files::parse(block)),
                Field::Consumes => match block.text.split_once(". Produces") {
                    Some((consumed, produced)) => {
                        let part = |text: &str| MarkdownBlock {
                            text: text.to_owned(),
                            ..*block
                        };
                        task.consumes.push(part(consumed));
                        task.produces.push(part(produced));
                        field = Field::Produces;
                    }
                    None => task.consumes.push(block.clone()),
                },
                Field::Produces => task.produces.push(block.clone()),
                Field::Files | Field::Other => {}
            }
            if let (BlockKind::Paragraph, Some(found)) = (block.kind, ROUTE.captures(&block.text)) {
                task.route = Some(found[1].replace('_', "-"));
            }
        }
        task
    }

    /// Each listed path once, in the plan's order.
    pub fn paths(&self) -> Vec<String> {
        let paths: indexmap::IndexSet<_> =
            self.files.iter().map(|file| file.path.clone()).collect();
        paths.into_iter().collect()
    }

    /// The commands that should pass once the task is done: those whose last run is expected to.
    pub fn passing_commands(&self) -> Vec<&str> {
        let last: indexmap::IndexMap<_, _> = self
            .runs
            .iter()
            .map(|run| (run.command.as_str(), run.expected))
            .collect();
        last.into_iter()
            .filter_map(|(command, expected)| (expected == Expected::Pass).then_some(command))
            .collect()
    }

    /// The tests that the task lists as existing already, and does not list as changed.
    pub fn existing_tests(&self) -> impl Iterator<Item = &Listed> {
        let is_changed = |test: &Listed| {
            let mut changed = self.files.iter().filter(|file| !file.is_existing_test());
            changed.any(|file| file.path == test.path)
        };
        self.files
            .iter()
            .filter(move |file| file.is_existing_test() && !is_changed(file))
    }

    pub fn prose(&self) -> impl Iterator<Item = &MarkdownBlock> {
        self.blocks.iter().filter(|block| !block.is_code())
    }

    pub fn tests(&self) -> Tests {
        tests_in(&self.blocks)
    }
}

impl Field {
    /// The field that `block` belongs to, when the block before it belonged to `self`.
    fn after(self, block: &MarkdownBlock) -> Self {
        static STEP: LazyLock<Regex> = pattern!(r"(?i)^step\s*\d");
        static INLINE: LazyLock<Regex> =
            pattern!(r"(?i)^(?:interfaces?:\s*)?(consumes|produces)\b");
        static FILES: LazyLock<Regex> = pattern!(r"(?i)^files?( to \w+| \w+ed| \([^)]*\))?(:|$)");
        static FILE_VERB: LazyLock<Regex> = pattern!(r"(?i)^(create|modify|delete|test):");
        if block.is_code() {
            return self;
        }
        if let Some(found) = INLINE.captures(&block.text) {
            let consumes = found[1].eq_ignore_ascii_case("consumes");
            return if consumes {
                Self::Consumes
            } else {
                Self::Produces
            };
        }
        match block.kind {
            _ if FILES.is_match(&block.text) => Self::Files,
            _ if STEP.is_match(&block.text) => Self::Other,
            BlockKind::Item(_) | BlockKind::Row => self,
            _ if self == Self::Files && FILE_VERB.is_match(&block.text) => self,
            _ => Self::Other,
        }
    }
}
