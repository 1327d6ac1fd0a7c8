//! Writes a document as GitHub-flavoured Markdown.

use super::document::{Block, Cell, Document, Table, Tone};
use super::terminal::{safe, safe_lines};
use crate::run::answer::fenced_verbatim;

pub fn render(document: &Document) -> String {
    let blocks: Vec<String> = document.blocks.iter().map(block).collect();
    blocks.join("\n\n") + "\n"
}

fn block(block: &Block) -> String {
    let lines = |lines: Vec<String>| lines.join("\n");
    match block {
        Block::Heading(text) => format!("## {}", escape(text)),
        Block::Paragraph(cell) => toned(cell),
        Block::Facts(facts) => lines(facts.iter().map(fact).collect()),
        Block::Bullets(bullets) => lines(
            bullets
                .iter()
                .map(|text| format!("- {}", escape(text)))
                .collect(),
        ),
        Block::Entry { title, details } => {
            let details = details.iter().map(|text| format!("- {}", escape(text)));
            format!("{}\n\n{}", toned(title), lines(details.collect()))
                .trim_end()
                .to_owned()
        }
        Block::Code(text) => fenced_verbatim(&safe_lines(text)),
        Block::Table(rows) => table(rows),
    }
}

fn fact((label, value): &(Cell, Cell)) -> String {
    let lines: Vec<String> = value
        .text
        .lines()
        .map(|line| toned(&value.tone.on(line)))
        .collect();
    format!("- **{}:** {}", escape(&label.text), lines.join("<br>"))
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let titles = table.columns.iter().map(|column| escape(&column.title));
    let rules = table
        .columns
        .iter()
        .map(|column| if column.right_aligned { "--:" } else { "---" }.to_owned());
    // A table splits its cells before it reads code spans, so a bar is escaped inside them too.
    let cell = |cell: &Cell| toned(cell).replace('|', "\\|");
    let rows = table
        .rows
        .iter()
        .map(|row| line(row.iter().map(cell).collect()));
    let lines: Vec<String> = [line(titles.collect()), line(rules.collect())]
        .into_iter()
        .chain(rows)
        .collect();
    lines.join("\n")
}

fn toned(cell: &Cell) -> String {
    let text = escape(&cell.text);
    match cell.tone {
        Tone::Strong | Tone::Caution | Tone::Bad if !text.is_empty() => format!("**{text}**"),
        _ => text,
    }
}

/// `text` on one line, in which only `code spans` are still markup.
pub fn escape(text: &str) -> String {
    let text = safe(text);
    let text = text.trim();
    let spans_are_sound = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    let mut escaped = String::with_capacity(text.len());
    let (mut in_span, mut previous) = (false, None);
    for c in text.chars() {
        let is_markup = match c {
            '`' if spans_are_sound => {
                in_span = !in_span;
                false
            }
            _ if in_span => false,
            '#' | '-' | '+' | '>' => previous.is_none(),
            '_' => !previous.is_some_and(char::is_alphanumeric),
            other => "\\`*[]<&~".contains(other),
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(c);
        previous = Some(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;
    use crate::report::Column;

    #[test]
    fn a_fact_keeps_its_lines() {
        let mut document = Document::default();
        document.fact("Quota", "9% used\n<b>20% used");
        assert_eq!(render(&document), "- **Quota:** 9% used<br>\\<b>20% used\n");
    }

    proptest! { #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn text_in_a_cell_stays_text(text in r"[a-c `*_|<>\[\]()!#\\\n]{0,24}") {
            let mut rows = Table::new([Column::text("A"), Column::text("B")]);
            rows.row([text.as_str(), "end"]);
            let markdown = table(&rows);
            let events: Vec<_> = Parser::new_ext(&markdown, Options::ENABLE_TABLES).collect();
            prop_assert!(events.contains(&Event::Text("end".into())), "{markdown}");
            let is_markup = |event: &Event| matches!(
                event,
                Event::Html(_)
                    | Event::InlineHtml(_)
                    | Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::Emphasis | Tag::Strong)
            );
            prop_assert!(!events.iter().any(is_markup), "{markdown}");
        }
    }
}
