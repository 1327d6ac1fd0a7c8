//! One task of a plan: its files, its interfaces and how firmly its tests are fixed.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::files::{self, Listed};
use super::markdown::{Block, Kind};
use super::pattern;

#[derive(Debug, Clone)]
pub struct Task {
    pub number: u32,
    pub title: String,
    pub line: usize,
    /// The task as written, heading included.
    pub text: String,
    pub blocks: Vec<Block>,
    pub files: Vec<Listed>,
    pub consumes: Vec<Block>,
    pub produces: Vec<Block>,
    /// The route that a `**Route:**` line asks for.
    pub route: Option<String>,
}

/// What a task says about the tests that will judge it, weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tests {
    None,
    /// It asks for tests, and leaves what they check to the implementer.
    Mentioned,
    /// It says in words what they assert.
    Described,
    /// It holds the assertions as code, or names a test file that exists already.
    Fixed,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Files,
    Consumes,
    Produces,
    Other,
}

impl Task {
    pub(super) fn new(
        number: u32,
        title: String,
        line: usize,
        text: String,
        blocks: &[Block],
    ) -> Self {
        static ROUTE: LazyLock<Regex> = pattern!(r"^Route:\s*`?([\w-]+)`?$");
        let mut task = Self {
            number,
            title,
            line,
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
                        let part = |text: &str| Block {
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
            if let (Kind::Paragraph, Some(found)) = (block.kind, ROUTE.captures(&block.text)) {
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

    pub fn lists(&self, path: &str) -> bool {
        self.files.iter().any(|file| file.covers(path))
    }

    pub fn prose(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| !block.is_code())
    }

    pub fn tests(&self) -> Tests {
        static ASSERTION: LazyLock<Regex> = pattern!(
            r"(?mx)
              \b(assert|Assert|XCTAssert|ASSERT_|EXPECT_)\w*\s*[!(.] | ^\s*assert\s+\S | \bexpect\s*\([^\x22]
            | \#(expect|require)\b | \brequire\.[A-Z] | \bt\.(Error|Fatal|is|equal|deepEqual)
            | \.should\b | \bpytest\.raises\b | \|\|\s*(fail|exit\ 1)\b"
        );
        static INLINE_ASSERTION: LazyLock<Regex> = pattern!(r"`assert(_eq!\(| )[^`]*(==|,)[^`]+`");
        static EXISTING: LazyLock<Regex> =
            pattern!(r"(?i)^tests?:.*`.*\((already exists|existing)\)");
        static DESCRIBED: LazyLock<Regex> = pattern!(
            r"(?isx) \bassert(s|ing|ions?)?\b
            | \b(tests?|cases?)\b.*\b(verifies|verifying|proves|proving|checks\ that|verify\ an?|require)\b
            | \bfailing\ (\w+\ )?tests?(:\s+\w|\b.*`[a-z]+(_[a-z0-9]+){3,}`)"
        );
        static MENTIONED: LazyLock<Regex> = pattern!(r"(?i)\b(tests?|pytest)\b");
        let of = |block: &Block| match block.is_code() {
            true if ASSERTION.is_match(&block.text) => Tests::Fixed,
            false if EXISTING.is_match(&block.text) || INLINE_ASSERTION.is_match(&block.text) => {
                Tests::Fixed
            }
            false if DESCRIBED.is_match(&block.text) => Tests::Described,
            _ if MENTIONED.is_match(&block.text) => Tests::Mentioned,
            _ => Tests::None,
        };
        self.blocks.iter().map(of).max().unwrap_or(Tests::None)
    }
}

impl Field {
    /// The field that `block` belongs to, when the block before it belonged to `self`.
    fn after(self, block: &Block) -> Self {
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
            Kind::Item(_) => self,
            _ if self == Self::Files && FILE_VERB.is_match(&block.text) => self,
            _ => Self::Other,
        }
    }
}
