//! Markdown as a flat list of headings, prose and code, each with its place in the file.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use crate::sys::pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BlockKind {
    Heading(usize),
    Paragraph,
    /// A row of a table's body, with a colon between its cells, so that the first reads as a label.
    Row,
    /// Text in a list, with the list's depth from 1.
    Item(usize),
    /// A list item with a checkbox.
    Step,
    Code {
        closed: bool,
    },
}

#[derive(Debug, Clone)]
pub struct MarkdownBlock {
    pub kind: BlockKind,
    /// The line, from 1, on which `text` starts.
    pub line: usize,
    /// Without markers of emphasis, but with the backticks of code spans and with its line breaks.
    pub text: String,
}

impl MarkdownBlock {
    pub fn is_code(&self) -> bool {
        matches!(self.kind, BlockKind::Code { .. })
    }

    /// Splits `Files: a, b` into `files` and `a, b`.
    pub fn label(&self) -> Option<(String, &str)> {
        static LABEL: LazyLock<Regex> =
            pattern!(r"(?s)^([\p{L}][\p{L} /+-]{0,60}?)\s*(?:\([^)]*\))?\s*(?::|$)\s*(.*)");
        let found = LABEL.captures(&self.text).filter(|_| !self.is_code())?;
        Some((found[1].to_lowercase(), found.get(2)?.as_str()))
    }

    pub fn numbered_lines(&self) -> impl Iterator<Item = (usize, &str)> {
        (self.line..).zip(self.text.lines())
    }
}

/// The contents of each code span.
pub fn spans(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// The text with each code span blanked.
pub fn without_spans(text: &str) -> String {
    text.split('`').step_by(2).collect::<Vec<_>>().join("``")
}

/// The text with each code span and each quotation blanked: those mention words without using them.
pub fn without_quotations(text: &str) -> String {
    static QUOTED: LazyLock<Regex> = pattern!(r#""[^"]*"|“[^”]*”|\B'[^']*'\B|‘[^’]*’"#);
    let blank =
        |found: &regex::Captures| format!("``{}", "\n".repeat(found[0].matches('\n').count()));
    QUOTED.replace_all(&without_spans(text), blank).into_owned()
}

/// The text on one line, cut to a length that suits a message.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 100;
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", line[..end].trim_end()),
        None => line,
    }
}

/// Normalises line ends, and replaces the non-breaking spaces that pasted text contains.
pub fn plain(text: &str) -> String {
    text.replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{a0}', " ")
}

pub fn blocks(text: &str) -> Vec<MarkdownBlock> {
    let source = widen_outer_fences(&plain(text));
    let options = Options::ENABLE_TASKLISTS | Options::ENABLE_TABLES;
    let mut reader = BlockReader {
        source: &source,
        line_ends: memchr::memchr_iter(b'\n', source.as_bytes()).collect(),
        blocks: Vec::new(),
        open: None,
        leaf: None,
        depth: 0,
        quotes: 0,
        step: false,
    };
    for (event, range) in Parser::new_ext(&source, options).into_offset_iter() {
        reader.read(event, range);
    }
    reader.close();
    reader.blocks
}

struct BlockReader<'a> {
    source: &'a str,
    line_ends: Vec<usize>,
    blocks: Vec<MarkdownBlock>,
    open: Option<MarkdownBlock>,
    /// The heading, table or code block that is being read.
    leaf: Option<BlockKind>,
    depth: usize,
    quotes: usize,
    step: bool,
}

impl BlockReader<'_> {
    fn read(&mut self, event: Event, range: Range<usize>) {
        let written = &self.source[range.clone()];
        match event {
            Event::Text(text) | Event::InlineHtml(text) => self.push(&text, range.start),
            Event::Code(code) => self.push(&format!("`{}`", code.replace('`', "'")), range.start),
            Event::SoftBreak | Event::HardBreak => self.push("\n", range.start),
            // The underscores of an unquoted `__init__.py` are not emphasis.
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong)
                if written.starts_with('_') && self.source[range.end..].starts_with('.') =>
            {
                self.push("__", range.start);
            }
            // Fields such as `**Goal:**` and `**Spec:**` often share a paragraph, one a line.
            Event::Start(Tag::Strong) if self.at_line_start() && is_field(written) => self.close(),
            Event::Start(Tag::Link { dest_url, .. }) if dest_url.ends_with(".md") => {
                self.push(&format!("`{dest_url}` "), range.start);
            }
            Event::Start(Tag::BlockQuote(_)) => self.quotes += 1,
            Event::End(TagEnd::BlockQuote(_)) => self.quotes -= 1,
            // A quoted heading belongs to some other document.
            Event::Start(Tag::Heading { level, .. }) if self.quotes == 0 => {
                self.enter(Some(BlockKind::Heading(level as usize)));
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                let closed = kind == CodeBlockKind::Indented || ends_with_fence(written);
                self.enter(Some(BlockKind::Code { closed }));
            }
            Event::End(TagEnd::Heading(_) | TagEnd::CodeBlock | TagEnd::Table) => self.enter(None),
            Event::Start(Tag::List(_)) => {
                self.close();
                self.depth += 1;
            }
            Event::End(TagEnd::List(_)) => self.depth -= 1,
            Event::TaskListMarker(_) => self.step = true,
            Event::Start(Tag::Table(_)) => self.enter(Some(BlockKind::Row)),
            Event::Start(Tag::TableCell) if self.open.is_some() && !written.trim().is_empty() => {
                self.push(": ", range.start)
            }
            Event::End(TagEnd::TableHead) => self.open = None,
            Event::Start(Tag::Paragraph)
            | Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::TableRow) => {
                self.close();
            }
            _ => {}
        }
    }

    fn at_line_start(&self) -> bool {
        self.open
            .as_ref()
            .is_some_and(|block| block.text.ends_with('\n'))
    }

    fn enter(&mut self, leaf: Option<BlockKind>) {
        self.close();
        self.leaf = leaf;
    }

    fn push(&mut self, text: &str, offset: usize) {
        let kind = match (self.leaf, self.depth) {
            (Some(leaf), _) => leaf,
            (None, _) if std::mem::take(&mut self.step) => BlockKind::Step,
            (None, 0) => BlockKind::Paragraph,
            (None, depth) => BlockKind::Item(depth),
        };
        let line = self.line_ends.partition_point(|&end| end < offset) + 1;
        let block = self.open.get_or_insert_with(|| MarkdownBlock {
            kind,
            line,
            text: String::new(),
        });
        block.text.push_str(text);
    }

    fn close(&mut self) {
        if let Some(mut block) = self.open.take() {
            block.text.truncate(block.text.trim_end().len());
            self.blocks.push(block);
        }
    }
}

fn is_field(strong: &str) -> bool {
    strong.len() < 64
        && strong.starts_with("**")
        && strong.chars().nth(2).is_some_and(char::is_uppercase)
}

fn ends_with_fence(block: &str) -> bool {
    let mut lines = block
        .lines()
        .map(|line| line.trim_start_matches([' ', '\t', '>']));
    match (
        lines.next().and_then(Fence::of),
        lines.next_back().and_then(Fence::of),
    ) {
        (Some(first), Some(last)) => last.closes(first),
        _ => false,
    }
}

#[derive(Clone, Copy)]
struct Fence {
    mark: char,
    width: usize,
    has_language: bool,
}

impl Fence {
    fn of(line: &str) -> Option<Self> {
        let line = line.trim();
        let mark = line
            .chars()
            .next()
            .filter(|mark| matches!(mark, '`' | '~'))?;
        let language = line.trim_start_matches(mark);
        let width = line.len() - language.len();
        (width >= 3 && !language.contains('`')).then_some(Self {
            mark,
            width,
            has_language: !language.is_empty(),
        })
    }

    fn matches(self, opener: Self) -> bool {
        self.mark == opener.mark && self.width >= opener.width
    }

    fn closes(self, opener: Self) -> bool {
        self.matches(opener) && !self.has_language
    }
}

/// Models often nest a fence in another of the same width. CommonMark ends the outer block at the
/// inner one's end, which turns quoted headings into tasks and hides the real ones after them.
/// Widening the outer fence gives the reading that was meant, and keeps every line number.
fn widen_outer_fences(text: &str) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let mut open: Vec<(usize, Fence)> = Vec::new();
    let mut widest_inner = 0;
    for (index, line) in text.lines().enumerate() {
        let Some(fence) = Fence::of(line) else {
            continue;
        };
        match open.last().copied() {
            None => open.push((index, fence)),
            Some((start, opener)) if fence.closes(opener) => {
                open.pop();
                if !open.is_empty() {
                    widest_inner = widest_inner.max(fence.width);
                } else if widest_inner > 0 {
                    let wider = opener
                        .mark
                        .to_string()
                        .repeat(std::mem::take(&mut widest_inner) + 1);
                    for at in [start, index] {
                        lines[at] = lines[at].replacen(opener.mark, &wider, 1);
                    }
                }
            }
            Some((_, opener)) if fence.matches(opener) => open.push((index, fence)),
            Some(_) => {}
        }
    }
    lines.join("\n")
}
