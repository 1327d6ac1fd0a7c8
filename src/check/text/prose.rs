//! Splits Markdown into sentences, keeping each one's place in the file.
//!
//! Markup is overwritten with spaces rather than removed, so an offset into a sentence is also an
//! offset into the file. Code blocks and front matter hold examples and settings, and are skipped.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// Every item gets a copy of its lead, and only the end of a long one bears on the list.
const LONGEST_LEAD: usize = 200;

/// One sentence, table row or heading.
#[derive(Debug)]
pub struct Sentence {
    /// The offset of `text` in the file.
    pub start: usize,
    /// In ASCII lower case, with spaces in place of markup and line breaks.
    pub text: String,
    /// What introduces the list that the sentence stands in: a line that ends in a colon, or the
    /// heading. Empty outside lists.
    pub lead: String,
}

/// The sentences of a Markdown text, in order.
pub fn sentences(markdown: &str) -> Vec<Sentence> {
    let mut splitter = Splitter::new(markdown);
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    for (event, range) in Parser::new_ext(markdown, options).into_offset_iter() {
        splitter.take(&event, range);
    }
    splitter.end_passage();
    splitter.sentences
}

#[derive(Default)]
struct Splitter<'a> {
    source: &'a str,
    sentences: Vec<Sentence>,
    /// The paragraph, item or row being gathered, and where it starts.
    passage: String,
    start: usize,
    heading: String,
    /// The last passage, if it ended in a colon.
    introduction: Option<String>,
    /// The lead of each open list, outermost first.
    leads: Vec<String>,
    skipping: bool,
}

impl<'a> Splitter<'a> {
    fn new(source: &'a str) -> Self {
        Self {
            source,
            ..Self::default()
        }
    }

    fn take(&mut self, event: &Event, range: Range<usize>) {
        match event {
            Event::Start(Tag::CodeBlock(_) | Tag::MetadataBlock(_)) => {
                self.end_passage();
                self.skipping = true;
            }
            Event::End(TagEnd::CodeBlock | TagEnd::MetadataBlock(_)) => self.skipping = false,
            // The model reads comments and tags like any other text.
            Event::Text(_) | Event::Code(_) | Event::Html(_) | Event::InlineHtml(_) => {
                self.gather(range);
            }
            Event::End(TagEnd::TableCell) => self.gather(range.end..range.end + 1),
            Event::End(TagEnd::Heading(_)) => {
                self.heading.clone_from(&self.passage);
                self.end_passage();
            }
            Event::Start(Tag::List(_)) => {
                self.end_passage();
                let outer = self.leads.last().unwrap_or(&self.heading).clone();
                let mut lead = self.introduction.take().unwrap_or(outer);
                let start = lead.floor_char_boundary(lead.len().saturating_sub(LONGEST_LEAD));
                self.leads.push(lead.split_off(start));
            }
            Event::End(TagEnd::List(_)) => {
                self.leads.pop();
            }
            Event::Start(Tag::Paragraph | Tag::Heading { .. } | Tag::HtmlBlock | Tag::Table(_))
            | Event::End(
                TagEnd::Paragraph
                | TagEnd::Item
                | TagEnd::HtmlBlock
                | TagEnd::TableHead
                | TagEnd::TableRow,
            ) => self.end_passage(),
            _ => {}
        }
    }

    fn gather(&mut self, range: Range<usize>) {
        let Some(text) = self.source.get(range.clone()).filter(|_| !self.skipping) else {
            return;
        };
        if self.passage.is_empty() {
            self.start = range.start;
        }
        let Some(gap) = range.start.checked_sub(self.start + self.passage.len()) else {
            return;
        };
        self.passage.extend(std::iter::repeat_n(' ', gap));
        self.passage.extend(text.chars().map(|c| match c {
            '`' | '*' | '\n' | '\r' | '\t' => ' ',
            _ => c.to_ascii_lowercase(),
        }));
    }

    fn end_passage(&mut self) {
        let passage = std::mem::take(&mut self.passage);
        if passage.is_empty() {
            return;
        }
        let ends = passage
            .match_indices(['.', '!', '?', ';'])
            .map(|(at, _)| at + 1);
        let ends = ends.filter(|&end| {
            let (before, after) = passage.split_at(end);
            after.starts_with(' ') && !["e.g.", "i.e.", "vs."].iter().any(|a| before.ends_with(a))
        });
        let mut from = 0;
        for end in ends.chain([passage.len()]) {
            let text = passage[from..end].trim_start();
            if !text.is_empty() {
                self.sentences.push(Sentence {
                    start: self.start + end - text.len(),
                    text: text.trim_end().to_owned(),
                    lead: self.leads.last().cloned().unwrap_or_default(),
                });
            }
            from = end;
        }
        let last = self.sentences.last().map(|sentence| &sentence.text);
        self.introduction = last.filter(|text| text.ends_with(':')).cloned();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn texts(markdown: &str) -> Vec<String> {
        let squeeze = |s: Sentence| s.text.split_whitespace().collect::<Vec<_>>().join(" ");
        sentences(markdown).into_iter().map(squeeze).collect()
    }

    #[test]
    fn joins_wrapped_lines_and_drops_markup() {
        assert_eq!(
            texts("Do **not**\r\nrun `make`, e.g. twice. See [it](a.md)\n\n```\nskipped\n```\n"),
            ["do not run make , e.g. twice.", "see it"]
        );
    }

    #[test]
    fn an_item_knows_what_introduces_its_list() {
        let found = sentences("# Rules\n\n- a\n- Never:\n  - b\n- c\n\nd\n");
        let leads: Vec<_> = found
            .iter()
            .map(|s| (s.text.as_str(), s.lead.as_str()))
            .collect();
        let expected = [
            ("rules", ""),
            ("a", "rules"),
            ("never:", "rules"),
            ("b", "never:"),
            ("c", "rules"),
            ("d", ""),
        ];
        assert_eq!(leads, expected);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn every_character_stays_at_its_offset(markdown in "([A-Ca-c가나 .:|*`>#\\[\\]&\\\\<-]|\n|\r\n|\n\\|-\\|-\\|\n){0,60}") {
            for sentence in sentences(&markdown) {
                for (at, c) in sentence.text.char_indices().filter(|(_, c)| *c != ' ') {
                    let original = markdown[sentence.start + at..].chars().next();
                    prop_assert_eq!(original.map(|o| o.to_ascii_lowercase()), Some(c));
                }
            }
        }
    }
}
