//! `watch` on the whole terminal: a `summary` on top, and under it the `agents`, which scroll.

mod agents;
mod summary;

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthStr;

use super::terminal::{elide, safe};
use super::{Cell, Tone, words};
use crate::watch::{Board, WatchScope};

/// In a low window, the summary gives way to leave this many lines for the agents.
const LEAST_LIST_LINES: u16 = 3;

/// One line of the screen. Control characters have not been removed from it yet.
type Row = Vec<Cell>;

#[derive(Clone, Copy, Debug)]
pub enum Scroll {
    Lines(isize),
    Pages(isize),
    Top,
    /// To the newest agent, and on to each one that starts.
    Newest,
}

#[derive(Debug)]
pub struct View {
    has_colour: bool,
    /// The first line of the list that is shown, and how many are.
    top: usize,
    page: usize,
    follows_newest: bool,
}

impl View {
    pub fn new(has_colour: bool) -> Self {
        Self {
            has_colour,
            top: 0,
            page: 0,
            follows_newest: true,
        }
    }

    pub fn scroll(&mut self, scroll: Scroll) {
        self.follows_newest = matches!(scroll, Scroll::Newest);
        self.top = match scroll {
            Scroll::Lines(lines) => self.top.saturating_add_signed(lines),
            Scroll::Pages(pages) => self.top.saturating_add_signed(pages * self.page as isize),
            Scroll::Top => 0,
            Scroll::Newest => self.top,
        };
    }

    pub fn draw(
        &mut self,
        frame: &mut Frame<'_>,
        board: &Board,
        scope: &WatchScope,
        now: Timestamp,
    ) {
        let area = frame.area();
        let width = usize::from(area.width);
        let list = agents::List::new(board, scope, width, now);
        let mut head = summary::rows(board, scope, width, now);
        let mut foot = remarks(board, width);
        // The titles and the keys take a line each.
        let spare = usize::from(area.height.saturating_sub(LEAST_LIST_LINES + 2));
        head.push(Row::new());
        head.truncate(spare);
        foot.truncate(spare - head.len());
        head.push(list.titles);

        let [above, middle, below] = area.layout(&Layout::vertical([
            Constraint::Length(head.len() as u16),
            Constraint::Fill(1),
            Constraint::Length(foot.len() as u16 + 1),
        ]));
        self.page = middle.height.into();
        if self.follows_newest {
            let least = list.newest.end.saturating_sub(self.page);
            self.top = self.top.max(least).min(list.newest.start);
        }
        self.top = self.top.min(list.rows.len().saturating_sub(self.page));
        foot.push(vec![Tone::Quiet.on(self.keys(list.rows.len()))]);

        let shown = list.rows.into_iter().skip(self.top).take(self.page);
        for (rows, area) in [(head, above), (shown.collect(), middle), (foot, below)] {
            let lines: Vec<Line<'_>> = rows.iter().map(|row| self.line(row, width)).collect();
            frame.render_widget(Paragraph::new(lines), area);
        }
    }

    fn keys(&self, lines: usize) -> String {
        if lines <= self.page {
            return "q quit   Dollars are API list prices, not a subscription's bill.".to_owned();
        }
        format!(
            "q quit   lines {}-{} of {lines}   ↑↓ PgUp PgDn Home scroll   End newest agent",
            self.top + 1,
            self.top + self.page,
        )
    }

    /// A row that is too wide loses whole words, since part of a figure would read as another.
    fn line(&self, row: &Row, width: usize) -> Line<'static> {
        let (mut line, mut used) = (Line::default(), 0);
        for cell in row {
            for word in safe(&cell.text).split_inclusive(' ') {
                if used + word.trim_end().width() > width {
                    line.push_span(Span::raw("…"));
                    return line;
                }
                used += word.width();
                line.push_span(Span::styled(word.to_owned(), self.style(cell.tone)));
            }
        }
        line
    }

    fn style(&self, tone: Tone) -> Style {
        let plain = Style::new();
        let tinted = |colour| {
            if self.has_colour {
                plain.fg(colour)
            } else {
                plain
            }
        };
        match tone {
            Tone::Plain => plain,
            Tone::Strong => plain.bold(),
            Tone::Quiet => plain.dim(),
            Tone::Good => tinted(Color::Green),
            Tone::Caution => tinted(Color::Yellow).bold(),
            Tone::Bad => tinted(Color::Red).bold(),
        }
    }
}

/// What the screen leaves out.
fn remarks(board: &Board, width: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    if let [first, rest @ ..] = &board.warnings[..] {
        let more = match rest.len() {
            0 => String::new(),
            more => format!(" (and {more} more, listed when you quit)"),
        };
        let warning = format!("warning: {}{more}", first.message);
        let lines = textwrap::wrap(&warning, width.max(1)).into_iter().take(3);
        rows.extend(lines.map(|line| vec![Tone::Caution.on(line)]));
    }
    if board.others_at_work > 0 {
        let others = words::count(board.others_at_work, "other session");
        let remark = format!("{others} at work here: see `spawnwise watch --all`");
        rows.push(vec![Tone::Quiet.on(elide(&remark, width))]);
    }
    rows
}
