//! Finds the settings that tables in an instruction file tell the agent to spawn with.
//!
//! Tables also list the models that the project's own code calls. So outside a routing table a word
//! counts only if it can have been meant for nothing but one of Codex's models.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::words::{Word, letters, words};
use crate::catalog::models::Models;

/// Header words that mark a column of models, and one of efforts.
const MODEL: &[&str] = &["model", "모델"];
const EFFORT: &[&str] = &["effort", "reasoning", "추론", "노력"];

/// Words in a header or heading that make a routing table of it.
const ROUTING: &str = "effort agent spawn delegat routing preset codex 에이전트 위임 라우팅";

/// What people write in a cell that names no effort.
const NO_EFFORT: &str =
    "any auto default inherit inherited parent same tbd todo unchanged unset varies";

/// The models and efforts that one row names.
#[derive(Debug)]
pub struct TableRow<'a> {
    pub models: Vec<Word<'a>>,
    pub efforts: Vec<Word<'a>>,
}

/// What a table's header says about its rows.
#[derive(Default)]
struct Header {
    model: Option<usize>,
    effort: Option<usize>,
    routing: bool,
}

/// The rows of every table.
pub fn rows<'a>(markdown: &'a str, models: &Models) -> Vec<TableRow<'a>> {
    let mut rows = Vec::new();
    let mut heading = "";
    let mut header = Header::default();
    let mut cells: Vec<Range<usize>> = Vec::new();
    for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { .. }) => heading = &markdown[range],
            Event::Start(Tag::TableHead | Tag::TableRow) => cells.clear(),
            Event::Start(Tag::TableCell) => cells.push(range),
            Event::End(TagEnd::TableHead) => {
                let column = |names: &[&str]| {
                    cells.iter().position(|cell| {
                        let title = markdown[cell.clone()].to_lowercase();
                        names.iter().any(|name| title.contains(name))
                    })
                };
                let titles = format!("{heading} {}", &markdown[range]).to_lowercase();
                header = Header {
                    model: column(MODEL),
                    effort: column(EFFORT).filter(|&effort| Some(effort) != column(MODEL)),
                    routing: ROUTING.split(' ').any(|word| titles.contains(word)),
                };
            }
            Event::End(TagEnd::TableRow) => rows.push(header.read(markdown, &cells, models)),
            _ => {}
        }
    }
    rows
}

impl Header {
    fn read<'a>(&self, markdown: &'a str, cells: &[Range<usize>], models: &Models) -> TableRow<'a> {
        let words_in = |column: Option<usize>| {
            let cell = column.and_then(|column| cells.get(column));
            cell.map_or_else(Vec::new, |cell| words(markdown, cell.clone()))
        };
        let is_effort = |text: &str| {
            models
                .iter()
                .any(|model| model.supports(&text.to_lowercase()))
        };
        let of_effort = words_in(self.effort);
        let routing = self.routing || of_effort.iter().any(|word| is_effort(word.text));

        let mut named = Vec::new();
        let mut efforts = Vec::new();
        for column in (0..cells.len()).map(Some) {
            let any_model = routing && column == self.model;
            let words = with_sizes_joined(words_in(column), markdown, models);
            for (at, word) in words.iter().enumerate() {
                let before = at.checked_sub(1).map(|at| &words[at]);
                let after_colon = before.is_some_and(|before| {
                    named.last() == Some(before)
                        && &markdown[before.span.end..word.span.start] == ":"
                });
                if after_colon || any_model && is_effort(word.text) {
                    efforts.push(word.clone());
                } else if is_codex_model(word.text, models)
                    || any_model && is_model(word.text, models)
                {
                    named.push(word.clone());
                }
            }
        }
        // A word alone in its cell is meant as an effort, unless it stands for none or for a range.
        let alone = routing && of_effort.len() == 1;
        efforts.extend(of_effort.into_iter().filter(|word| {
            let text = word.text.to_lowercase();
            let names_none = NO_EFFORT.split(' ').any(|none| none == text)
                || !text.contains(char::is_alphabetic)
                || text.split('-').all(is_effort);
            is_effort(&text) || alone && !names_none
        }));
        TableRow {
            models: named,
            efforts,
        }
    }
}

/// Makes one word of a name that is written as in prose, with a space before its size.
fn with_sizes_joined<'a>(
    mut words: Vec<Word<'a>>,
    markdown: &'a str,
    models: &Models,
) -> Vec<Word<'a>> {
    words.dedup_by(|size, name| {
        let joins = &markdown[name.span.end..size.span.start] == " "
            && is_versioned(name.text, models)
            && is_size(size.text, models);
        if joins {
            name.span.end = size.span.end;
            name.text = &markdown[name.span.clone()];
        }
        joins
    });
    words
}

/// Whether the word is built like a name in the catalog, or is the last part of one.
fn is_model(word: &str, models: &Models) -> bool {
    is_versioned(word, models) || is_size(word, models)
}

/// Whether the word has a version and one of Codex's sizes, or is one typo away from that.
fn is_codex_model(word: &str, models: &Models) -> bool {
    let slip_of = |name: &str| {
        let (typed, name) = (letters(word), letters(name));
        typed.len().abs_diff(name.len()) <= 1 && strsim::osa_distance(&typed, &name) <= 1
    };
    is_versioned(word, models) && is_size(last_part(word), models)
        || models
            .iter()
            .any(|model| is_size(last_part(&model.name), models) && slip_of(&model.name))
}

/// Whether the word has a number, and starts as the catalog's names do.
fn is_versioned(word: &str, models: &Models) -> bool {
    let word = word.to_lowercase();
    let mut makers = models
        .iter()
        .filter_map(|model| model.name.split('-').next());
    word.contains(char::is_numeric) && makers.any(|maker| word.starts_with(maker))
}

/// Whether the word is one that tells the models of a generation apart.
fn is_size(word: &str, models: &Models) -> bool {
    let mut listed = models.iter().filter(|model| model.listed);
    word.chars().all(char::is_alphabetic)
        && listed.any(|model| last_part(&model.name).eq_ignore_ascii_case(word))
}

fn last_part(name: &str) -> &str {
    name.rsplit(['-', ' ']).next().unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The one row of a table as `models/efforts`.
    fn read(header: &str, row: &str) -> String {
        let rule = "|-".repeat(header.matches('|').count() + 1);
        let markdown = format!("| {header} |\r\n{rule}|\r\n| {row} |\r\n");
        let join = |words: &[Word]| {
            Vec::from_iter(words.iter().map(|word| &markdown[word.span.clone()])).join(",")
        };
        let row = &rows(&markdown, &Models::built_in())[0];
        format!("{}/{}", join(&row.models), join(&row.efforts))
    }

    #[test]
    fn reads_a_routing_table_as_people_write_it() {
        for (row, expected) in [
            ("`gpt-6-luna` | **low**", "gpt-6-luna/low"),
            ("_gpt-6-luna_ | extreme", "gpt-6-luna/extreme"),
            ("GPT-6 Luna | High", "GPT-6 Luna/High"),
            ("gtp-6-luna | low or high", "gtp-6-luna/low,high"),
            ("gpt-6.1-sol:high로 |", "gpt-6.1-sol/high"),
            ("gpt-6-luna | TBD", "gpt-6-luna/"),
            ("gpt-6-luna | low-medium", "gpt-6-luna/"),
            ("luna | n/a", "luna/"),
            ("gpt-4o | -", "gpt-4o/"),
        ] {
            assert_eq!(read("Model | Effort", row), expected);
        }
        assert_eq!(read("모델 | 추론 강도", "gpt-5.4 | low"), "gpt-5.4/low");
    }

    #[test]
    fn elsewhere_takes_only_what_was_meant_for_codex() {
        for (header, row, expected) in [
            ("Role | Model", "Review | gpt-6.1-soll", "gpt-6.1-soll/"),
            (
                "Task | Setting",
                "Find | gpt-6.1-luna:hihg",
                "gpt-6.1-luna/hihg",
            ),
            ("Endpoint | Model", "/chat | gpt-4o", "/"),
            ("Model | Reasoning", "gpt-5.1 | Good", "/"),
            ("Pet | Name", "Cat | Luna", "/"),
        ] {
            assert_eq!(read(header, row), expected);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn every_word_is_found_at_its_place(cells in "(gpt-6|-luna|Sol|low|모델|[ :|`_.\\\\]|\n){0,24}") {
            let markdown = format!("| Model | Effort |\n|-|-|\n|{cells}");
            for row in rows(&markdown, &Models::built_in()) {
                for word in row.models.iter().chain(&row.efforts) {
                    prop_assert_eq!(&markdown[word.span.clone()], word.text);
                }
            }
        }
    }
}
