//! The list of agents in `watch`, as trees under one set of column titles.

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use unicode_width::UnicodeWidthStr;

use super::{Row, summary};

use crate::ledger::tree::LoggedSource;
use crate::model::names;
use crate::report::terminal::{GAP, elide, fit, safe};
use crate::report::{Cell, Column, Table, Tone, tree, words};
use crate::watch::{AgentRow, AgentState, Board, WatchScope, WatchedSession};

/// What stands before a child that is off policy, and before every other line.
const MARKS: [&str; 2] = ["! ", "  "];
/// In fewer columns than this, even the effort and the history may have to go.
const NARROW: usize = 60;

#[derive(Default)]
pub(super) struct List {
    pub titles: Row,
    pub rows: Vec<Row>,
    /// The rows of the agent that started last.
    pub newest: Range<usize>,
}

impl List {
    pub fn new(board: &Board, scope: &WatchScope, width: usize, now: Timestamp) -> Self {
        let mut list = Self::default();
        let Some(newest) = board.agents().max_by_key(|agent| agent.started) else {
            return list;
        };
        let [mark, margin] = MARKS;
        let mut table = Table::new(columns(width));
        for session in &board.sessions {
            for (agent, branch) in session.agents.iter().zip(branches(&session.agents)) {
                table.row(cells(agent, &branch, now));
            }
        }
        let shown = fit(&table, width.saturating_sub(margin.len()));
        let lay_out = |lead: Cell, cells: &[Cell]| -> Row {
            let padded = shown.iter().map(|&(index, width)| {
                let text = elide(&safe(&cells[index].text), width);
                let space = " ".repeat(width.saturating_sub(text.width()));
                cells[index]
                    .tone
                    .on(match table.columns[index].right_aligned {
                        true => space + &text + GAP,
                        false => text + &space + GAP,
                    })
            });
            [lead].into_iter().chain(padded).collect()
        };
        let titles = table
            .columns
            .iter()
            .map(|column| Tone::Quiet.on(&column.title));
        list.titles = lay_out(margin.into(), &Vec::from_iter(titles));

        let mut cells = table.rows.iter();
        for session in &board.sessions {
            if matches!(scope, WatchScope::All) {
                list.rows.extend((!list.rows.is_empty()).then(Row::new));
                list.rows.push(heading(session, width));
            }
            for (agent, cells) in session.agents.iter().zip(&mut cells) {
                let start = list.rows.len();
                let lead = if agent.off_policy.is_some() {
                    mark
                } else {
                    margin
                };
                list.rows.push(lay_out(Tone::Bad.on(lead), cells));
                list.rows.extend(objection(agent, width));
                if agent.thread == newest.thread {
                    list.newest = start..list.rows.len();
                }
            }
            let stopped = tree::stopped_lines(&session.stopped).into_iter();
            list.rows.extend(stopped.map(|line| {
                vec![Tone::Caution.on(elide(&safe(&format!("{margin}{line}")), width))]
            }));
        }
        list
    }
}

fn columns(width: usize) -> [Column; 9] {
    let setting = |title| match width {
        ..NARROW => Column::text(title).optional(),
        _ => Column::text(title),
    };
    [
        Column::text("Agent").elided(),
        Column::text("Model").elided(),
        setting("Effort"),
        setting("History"),
        Column::text("Source").optional(),
        Column::text("State"),
        Column::number("Time").optional(),
        Column::number("Tokens").optional(),
        Column::number("Cost"),
    ]
}

fn cells(agent: &AgentRow, branch: &str, now: Timestamp) -> [Cell; 9] {
    let tone = if agent.off_policy.is_some() {
        Tone::Bad
    } else {
        Tone::Plain
    };
    let name = match agent.depth {
        0 => &agent.path,
        _ => names(&agent.path).next_back().unwrap_or_default(),
    };
    [
        tone.on(format!("{branch}{name}")),
        tone.on(words::model(agent.model.as_deref(), agent.tier)),
        tone.on(agent.effort.as_deref().unwrap_or(words::NONE)),
        tree::history(agent.history, agent.model_source.is_some()),
        source(agent),
        agent.state.cell(),
        clock(agent.duration(now)).into(),
        words::tokens(agent.own.tokens.total()).into(),
        words::cost(&agent.own).into(),
    ]
}

impl AgentState {
    pub(super) fn cell(self) -> Cell {
        match self {
            Self::Working => Tone::Good.on("working"),
            Self::Idle => Tone::Quiet.on("idle"),
            Self::Silent => Tone::Caution.on("silent"),
        }
    }
}

/// Whole seconds, since the screen is drawn once in each.
fn clock(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..10 => format!("{seconds}s"),
        _ => words::duration(duration),
    }
}

fn source(agent: &AgentRow) -> Cell {
    let word = |source| match source {
        LoggedSource::Asked => "asked",
        LoggedSource::Inherited => "inherited",
        LoggedSource::Default => "default",
        LoggedSource::Overridden => "overridden",
        LoggedSource::Unknown => "unknown",
    };
    match agent.model_source.zip(agent.effort_source) {
        None => Cell::default(),
        Some((LoggedSource::Inherited, LoggedSource::Inherited)) => Tone::Caution.on("inherited"),
        Some((model, effort)) if model == effort => Tone::Quiet.on(word(model)),
        Some((model, effort)) => Tone::Quiet.on(format!("{}:{}", word(model), word(effort))),
    }
}

/// The lines that join each of `agents` to its parent.
fn branches(agents: &[AgentRow]) -> Vec<String> {
    // From the bottom up, it is known at which depths another agent follows.
    let mut goes_on: Vec<bool> = Vec::new();
    let branch = |agent: &AgentRow| {
        goes_on.resize(agent.depth as usize, false);
        let Some((has_sibling, ancestors)) = goes_on.split_last_mut() else {
            return String::new();
        };
        let stems = ancestors
            .iter()
            .map(|&goes_on| if goes_on { "│  " } else { "   " });
        let twig = if std::mem::replace(has_sibling, true) {
            "├─ "
        } else {
            "└─ "
        };
        stems.chain([twig]).collect()
    };
    let mut branches: Vec<String> = agents.iter().rev().map(branch).collect();
    branches.reverse();
    branches
}

fn objection(agent: &AgentRow, width: usize) -> Vec<Row> {
    let Some(departure) = &agent.off_policy else {
        return Vec::new();
    };
    let indent = format!("{}{}", MARKS[0], "   ".repeat(agent.depth as usize));
    let options = textwrap::Options::new(width)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .initial_indent(&indent)
        .subsequent_indent(&indent);
    let text = format!("off policy: {departure}");
    let lines = textwrap::wrap(&text, options).into_iter();
    lines.map(|line| vec![Tone::Bad.on(line)]).collect()
}

/// With several sessions, each has its own total and budget above its agents.
fn heading(session: &WatchedSession, width: usize) -> Row {
    let cost = format!("{GAP}{}{GAP}", words::cost(&session.total));
    let budget = summary::budget(session).unwrap_or_default();
    let name = summary::name(
        session,
        width.saturating_sub(cost.width() + budget.text.width()),
    );
    vec![Tone::Strong.on(name + &cost), budget]
}
