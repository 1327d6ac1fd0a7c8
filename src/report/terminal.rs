//! Lays a document out for a terminal of a given width.

use std::borrow::Cow;

use anstyle::{AnsiColor, Style};
use textwrap::{Options, WordSplitter};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::document::{Block, Cell, Document, Squeeze, Table, Tone};

pub(super) const GAP: &str = "  ";
/// Sentences are hard to read on longer lines, however wide the window.
const WIDEST_PROSE: usize = 100;
/// Columns shrink to the first width. Then optional columns are hidden, and the rest shrink to the second.
const SQUEEZED_WIDTHS: [usize; 2] = [24, 10];

/// `text` on one line, without control characters or characters that reorder text.
pub fn safe(text: &str) -> Cow<'_, str> {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_unsafe = |c: char| c.is_control() || reorders(c);
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let visible = |c: char| match c {
        '\t' | '\n' | '\r' => ' ',
        c if is_unsafe(c) => char::REPLACEMENT_CHARACTER,
        c => c,
    };
    text.chars().map(visible).collect()
}

/// Like [`safe`], but keeps the line breaks.
pub fn safe_lines(text: &str) -> String {
    let lines: Vec<_> = text
        .lines()
        .map(|line| safe(&line.replace('\t', "    ")).into_owned())
        .collect();
    lines.join("\n")
}

/// `text` in the colour of `tone`. The stream that prints it drops the colour where unwanted.
pub fn paint(text: &str, tone: Tone) -> String {
    let style = match tone {
        Tone::Plain => Style::new(),
        Tone::Strong => Style::new().bold(),
        Tone::Quiet => Style::new().dimmed(),
        Tone::Good => AnsiColor::Green.on_default(),
        Tone::Caution => AnsiColor::Yellow.on_default().bold(),
        Tone::Bad => AnsiColor::Red.on_default().bold(),
    };
    format!("{style}{text}{style:#}")
}

pub fn render(document: &Document, width: usize) -> String {
    let mut lines = Vec::new();
    let mut previous: Option<&Block> = None;
    for block in &document.blocks {
        if previous.is_some_and(|previous| !matches!(previous, Block::Heading(_))) {
            lines.push(String::new());
        }
        lines.extend(block_lines(block, width));
        previous = Some(block);
    }
    lines
        .iter()
        .flat_map(|line| [line.trim_end(), "\n"])
        .collect()
}

fn block_lines(block: &Block, width: usize) -> Vec<String> {
    let prose =
        |lead: &str, text: &str, tone| hanging_indent(lead, text, tone, width.min(WIDEST_PROSE));
    match block {
        Block::Heading(text) => prose("", text, Tone::Strong),
        Block::Paragraph(cell) => prose("", &cell.text, cell.tone),
        Block::Facts(facts) => {
            let widest = facts
                .iter()
                .map(|(label, _)| safe(&label.text).width())
                .max()
                .unwrap_or(0);
            let lead = |label: &Cell| pad(&safe(&label.text), widest, false, label.tone) + GAP;
            facts
                .iter()
                .flat_map(|(label, value)| prose(&lead(label), &value.text, value.tone))
                .collect()
        }
        Block::Bullets(bullets) => bullets
            .iter()
            .flat_map(|text| prose("- ", text, Tone::Plain))
            .collect(),
        Block::Entry { title, details } => {
            let details = details
                .iter()
                .flat_map(|text| prose(GAP, text, Tone::Plain));
            prose("", &title.text, title.tone)
                .into_iter()
                .chain(details)
                .collect()
        }
        Block::Code(text) => safe_lines(text)
            .lines()
            .map(|line| format!("{GAP}{line}"))
            .collect(),
        Block::Table(table) => table_lines(table, width),
    }
}

/// Wraps `text` after `lead`, and indents the later lines to match.
fn hanging_indent(lead: &str, text: &str, tone: Tone, width: usize) -> Vec<String> {
    let indent = " ".repeat(textwrap::core::display_width(lead));
    let room = width.saturating_sub(indent.len()).max(SQUEEZED_WIDTHS[1]);
    let leads = std::iter::once(lead).chain(std::iter::repeat(indent.as_str()));
    let lines = wrap(&safe_lines(text), room, false);
    leads
        .zip(lines)
        .map(|(lead, line)| format!("{lead}{}", paint(&line, tone)))
        .collect()
}

fn wrap(text: &str, width: usize, break_words: bool) -> Vec<String> {
    const TIE: &str = "\u{a0}";
    // A command that is broken over two lines cannot be copied.
    let tie = |(position, piece): (usize, &str)| {
        let is_short_span = position % 2 == 1 && piece.width() <= width * 2 / 3;
        piece.replace(' ', if is_short_span { TIE } else { " " })
    };
    let pieces: Vec<String> = text.split('`').enumerate().map(tie).collect();
    // A break between the indent and a long first word, such as a path, would leave an empty line.
    let tie_indent = |line: &str| {
        let words = line.trim_start_matches(' ');
        TIE.repeat(line.len() - words.len()) + words
    };
    let tied: String = pieces
        .join("`")
        .split_inclusive('\n')
        .map(tie_indent)
        .collect();
    let options = Options::new(width)
        .word_splitter(WordSplitter::NoHyphenation)
        .break_words(break_words);
    textwrap::wrap(&tied, options)
        .iter()
        .map(|line| line.replace(TIE, " "))
        .collect()
}

fn table_lines(table: &Table, width: usize) -> Vec<String> {
    let shown = fit(table, width);
    let titles: Vec<Cell> = table
        .columns
        .iter()
        .map(|column| Tone::Quiet.on(&column.title))
        .collect();
    let mut lines = Vec::new();
    for row in std::iter::once(&titles).chain(&table.rows) {
        let pieces = |&(index, width): &(usize, usize)| match table.columns[index].squeeze {
            Squeeze::Wrap => wrap(&safe_lines(&row[index].text), width, true),
            _ if table.columns[index].keeps_start => {
                vec![shorten(&safe(&row[index].text), width, 0)]
            }
            _ => vec![elide(&safe(&row[index].text), width)],
        };
        let cells: Vec<Vec<String>> = shown.iter().map(pieces).collect();
        for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let padded = cells.iter().zip(&shown).map(|(cell, &(index, width))| {
                let text = cell.get(line).map_or("", String::as_str);
                pad(
                    text,
                    width,
                    table.columns[index].right_aligned,
                    row[index].tone,
                )
            });
            lines.push(padded.collect::<Vec<_>>().join(GAP));
        }
    }
    lines
}

/// The index and width of each column that is shown. Figures are never cut, even if they overflow.
pub(super) fn fit(table: &Table, width: usize) -> Vec<(usize, usize)> {
    let natural = |index: usize| {
        let cells = table.rows.iter().map(|row| safe(&row[index].text).width());
        cells
            .chain([safe(&table.columns[index].title).width()])
            .max()
            .unwrap_or(0)
    };
    let mut shown: Vec<_> = (0..table.columns.len())
        .map(|index| (index, natural(index)))
        .collect();
    let squeeze = |index: usize| table.columns[index].squeeze;
    let can_shrink = |index| matches!(squeeze(index), Squeeze::Elide | Squeeze::Wrap);
    let needed = |shown: &[(usize, usize)], cap: usize| {
        let widths = shown.iter().map(|&(index, width)| {
            if can_shrink(index) {
                width.min(cap)
            } else {
                width
            }
        });
        widths.sum::<usize>() + GAP.len() * shown.len().saturating_sub(1)
    };
    let [comfortable, narrowest] = SQUEEZED_WIDTHS;
    while needed(&shown, comfortable) > width
        && let Some(last) = shown
            .iter()
            .rposition(|&(index, _)| squeeze(index) == Squeeze::Hide)
    {
        shown.remove(last);
    }
    let widest = shown
        .iter()
        .map(|&(_, width)| width)
        .max()
        .unwrap_or(0)
        .min(width);
    let cap = (narrowest..=widest)
        .rfind(|&cap| needed(&shown, cap) <= width)
        .unwrap_or(narrowest);
    for (index, width) in &mut shown {
        if can_shrink(*index) {
            *width = cap.min(*width);
        }
    }
    shown
}

/// Cuts the middle out of `text` until it takes `width` columns at most.
pub fn elide(text: &str, width: usize) -> String {
    shorten(text, width, width / 2)
}

/// `text` in `width` columns, of which `tail_width` are from its end.
fn shorten(text: &str, width: usize, tail_width: usize) -> String {
    fn take(chars: impl Iterator<Item = char>, mut room: usize) -> impl Iterator<Item = char> {
        chars.map_while(move |c| {
            room = room.checked_sub(c.width().unwrap_or(0))?;
            Some(c)
        })
    }
    if text.width() <= width {
        return text.to_owned();
    }
    let tail: Vec<char> = take(text.chars().rev(), tail_width).collect();
    take(text.chars(), width.saturating_sub(1 + tail_width))
        .chain(['…'])
        .chain(tail.into_iter().rev())
        .collect()
}

fn pad(text: &str, width: usize, right_aligned: bool, tone: Tone) -> String {
    let space = " ".repeat(width.saturating_sub(text.width()));
    let text = if text.is_empty() {
        String::new()
    } else {
        paint(text, tone)
    };
    if right_aligned {
        space + &text
    } else {
        text + &space
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::report::Column;

    fn plain(document: &Document, width: usize) -> String {
        anstream::adapter::strip_str(&render(document, width)).to_string()
    }

    fn sample(name: &str) -> Document {
        let columns = [
            Column::text("Name").elided(),
            Column::number("Spare").optional(),
            Column::number("Cost"),
        ];
        let mut table = Table::new(columns);
        table.row([name, "12", "$1.00"]);
        let mut document = Document::default();
        document.table(table);
        document
    }

    #[test]
    fn a_narrow_table_hides_a_column_and_then_elides() {
        let document = sample("/home/someone/code/storefront");
        assert_eq!(
            plain(&document, 20),
            "Name            Cost\n/home/…efront  $1.00\n"
        );
        assert!(plain(&document, 80).contains("/home/someone/code/storefront     12  $1.00"));
    }

    #[test]
    fn a_command_stays_on_one_line() {
        assert_eq!(
            wrap("To mend it, run `spawnwise setup` now", 30, false),
            ["To mend it, run", "`spawnwise setup` now"]
        );
    }

    #[test]
    fn a_word_too_long_for_the_line_keeps_its_indent() {
        assert_eq!(
            wrap("From\n  /a/long/path/config.toml", 20, false),
            ["From", "  /a/long/path/config.toml"]
        );
    }

    #[test]
    fn escapes_cannot_reach_the_terminal() {
        assert_eq!(
            safe("a\x1b[2Jb\u{9b}c\u{202e}d\ne"),
            "a\u{fffd}[2Jb\u{fffd}c\u{fffd}d e"
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn a_table_keeps_to_the_width(name in "[a-z가-힣/ \x1b]{0,90}", width in 20..120usize) {
            for line in plain(&sample(&name), width).lines() {
                prop_assert!(line.width() <= width, "{line}");
            }
        }
    }
}
