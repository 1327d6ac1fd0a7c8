//! Finds the settings that routing tables in an instruction file tell the agent to spawn with.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// Header words that mark a column of models, and one of efforts.
const MODEL: [&str; 2] = ["model", "모델"];
const EFFORT: [&str; 4] = ["effort", "reasoning", "추론", "노력"];

/// A table of models is about routing if it has efforts too, or if its header or heading says so.
/// Others list the models that the project's own code calls.
const ROUTING: [&str; 9] = [
    "agent",
    "spawn",
    "delegat",
    "routing",
    "preset",
    "codex",
    "에이전트",
    "위임",
    "라우팅",
];

/// A word of a table, and its place in the file.
#[derive(Clone, Debug, PartialEq)]
pub struct Word<'a> {
    pub text: &'a str,
    pub span: Range<usize>,
}

/// The words in the model and effort columns of one row.
#[derive(Debug, PartialEq)]
pub struct Row<'a> {
    pub model: Vec<Word<'a>>,
    pub effort: Vec<Word<'a>>,
}

/// The rows of every routing table.
pub fn routing_rows(markdown: &str) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    let mut heading = "";
    let mut cells: Vec<Range<usize>> = Vec::new();
    let mut columns = None;
    for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { .. }) => heading = &markdown[range],
            Event::Start(Tag::TableHead | Tag::TableRow) => cells.clear(),
            Event::Start(Tag::TableCell) => cells.push(range),
            Event::End(TagEnd::TableHead) => {
                let column = |names: &[&str]| {
                    cells
                        .iter()
                        .position(|cell| mentions(&markdown[cell.clone()], names))
                };
                let effort = column(&EFFORT);
                let routes = effort.is_some()
                    || mentions(&markdown[range], &ROUTING)
                    || mentions(heading, &ROUTING);
                columns = column(&MODEL)
                    .filter(|_| routes)
                    .map(|model| (model, effort));
            }
            Event::End(TagEnd::TableRow) => {
                let Some((model, effort)) = columns else {
                    continue;
                };
                let words_in = |column: Option<usize>| {
                    let cell = column.and_then(|column| cells.get(column));
                    cell.map_or_else(Vec::new, |cell| words(markdown, cell.clone()))
                };
                rows.push(Row {
                    model: words_in(Some(model)),
                    effort: words_in(effort.filter(|&effort| effort != model)),
                });
            }
            _ => {}
        }
    }
    rows
}

/// The words of `range` that could be the name of a model, an effort or a preset.
pub fn words(text: &str, range: Range<usize>) -> Vec<Word<'_>> {
    let mut start = range.start;
    let separates = |c: char| !(c.is_ascii_alphanumeric() || "-_.".contains(c));
    let pieces = text
        .get(range)
        .unwrap_or_default()
        .split_inclusive(separates);
    pieces
        .filter_map(|piece| {
            let at = start;
            start += piece.len();
            let text = piece.trim_end_matches(separates).trim_end_matches('.');
            (!text.is_empty()).then(|| Word {
                text,
                span: at..at + text.len(),
            })
        })
        .collect()
}

fn mentions(text: &str, words: &[&str]) -> bool {
    let text = text.to_lowercase();
    words.iter().any(|word| text.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(markdown: &str) -> Vec<String> {
        let join = |words: &[Word]| {
            words
                .iter()
                .map(|word| &markdown[word.span.clone()])
                .collect::<Vec<_>>()
                .join(" ")
        };
        routing_rows(markdown)
            .iter()
            .map(|row| format!("{}/{}", join(&row.model), join(&row.effort)))
            .collect()
    }

    #[test]
    fn reads_models_and_efforts_in_either_language() {
        let english =
            "| Work | Model | Effort |\n|-|-|-|\n| Find | `gpt-6-luna` | **low** |\n| Short |\n";
        assert_eq!(read(english), ["gpt-6-luna/low", "/"]);
        let korean =
            "## 서브에이전트\r\n\r\n| 작업 | 모델 |\r\n|-|-|\r\n| 검색 | gpt-6.1-sol:high로 |\r\n";
        assert_eq!(read(korean), ["gpt-6.1-sol high/"]);
    }

    #[test]
    fn leaves_the_models_of_the_projects_own_code_alone() {
        assert!(read("## API\n\n| Endpoint | Model |\n|-|-|\n| /chat | gpt-4o |\n").is_empty());
    }
}
