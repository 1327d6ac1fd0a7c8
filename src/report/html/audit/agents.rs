//! The threads of one session, as a tree with a timeline.

use std::time::Duration;

use indexmap::IndexSet;
use jiff::Timestamp;

use super::lower_bounds;
use super::timeline::Timeline;
use crate::ledger::Selection;
use crate::ledger::tree::Node;
use crate::model::decision::Rulings;
use crate::model::{Span, Thread};
use crate::report::html::{CellExtras, Layout, PageBlock, PageCell, PageTable};
use crate::report::words::last_name;
use crate::report::{Cell, Column, Tone, words};

pub(super) fn table(
    selection: Selection<'_>,
    root: &Thread,
    timeline: &Timeline,
    rulings: &Rulings,
) -> PageBlock {
    let columns = [
        Column::text("Thread").elided(),
        Column::text("Timeline"),
        Column::number("Time").optional(),
        Column::number("Tokens").optional(),
        Column::number("Cost"),
        Column::text("Model"),
        Column::text("Effort"),
        Column::text("History"),
    ];
    let mut table = PageTable::new(columns);
    let local = |at: Timestamp| selection.zone().to_datetime(at);
    let is_one_day = timeline
        .extent()
        .is_none_or(|extent| local(extent.start).date() == local(extent.end).date());
    let clock = |at| {
        local(at)
            .strftime(if is_one_day { "%H:%M" } else { "%b %-d %H:%M" })
            .to_string()
    };
    let times = [0.0, 0.5, 1.0]
        .into_iter()
        .filter_map(|fraction| timeline.time_at(fraction));
    let layout = Layout::Tree {
        clock: times.map(clock).collect(),
    };

    let top = Node::new(selection, root, rulings);
    let mut waiting = vec![(&top, root, 0)];
    while let Some((node, thread, depth)) = waiting.pop() {
        let children = Vec::from_iter(node.children.iter().zip(selection.ledger.children(thread)));
        waiting.extend(
            children
                .into_iter()
                .rev()
                .map(|(node, thread)| (node, thread, depth + 1)),
        );

        let name = if depth == 0 {
            &node.path
        } else {
            last_name(&node.path)
        };
        let at_work = thread.turns.iter().copied().reduce(Span::union);
        let [model, effort] = setting_cells(selection, node, thread);
        table.row([
            CellExtras {
                depth,
                note: node.purpose(name).to_owned(),
                ..CellExtras::default()
            }
            .on(name),
            CellExtras {
                spans: timeline.spans(&thread.turns),
                cuts: timeline.cuts(),
                note: at_work
                    .map(|span| format!("{} to {}", clock(span.start), clock(span.end)))
                    .unwrap_or_default(),
                ..CellExtras::default()
            }
            .on(""),
            words::duration(Duration::from_secs_f64(node.duration_seconds)).into(),
            words::tokens(node.own.tokens.total()).into(),
            PageCell::noted(
                words::cost(&node.own),
                lower_bounds::applies_to_thread(selection, thread).then_some(lower_bounds::MARK),
            ),
            model,
            effort,
            node.history_cell().into(),
        ]);
    }
    table.into_block("threads", layout)
}

/// Each model and effort that a thread's selected requests ran on, in the order of first use.
pub(super) fn settings(selection: Selection<'_>, thread: &Thread) -> IndexSet<[String; 2]> {
    let own = thread.requests[selection.positions(thread)]
        .iter()
        .filter(|request| request.kind == thread.kind);
    let distinct: IndexSet<_> = own
        .map(|request| (request.model(), request.tier(), request.effort()))
        .collect();
    let named = distinct
        .into_iter()
        .map(|(model, tier, effort)| [words::model(Some(model), tier), effort.to_owned()]);
    named.collect()
}

/// The model and the effort, with a line for each setting of an agent that switched.
fn setting_cells(selection: Selection<'_>, node: &Node, thread: &Thread) -> [PageCell; 2] {
    let settings = settings(selection, thread);
    let lines = |column: usize| {
        Vec::from_iter(settings.iter().map(|setting| setting[column].as_str())).join("\n")
    };
    if node.other_settings.is_empty() {
        let ([model, effort], [model_source, effort_source]) =
            (node.setting_cells(), node.source_cells());
        return [noted(model, model_source), noted(effort, effort_source)];
    }
    [
        noted(lines(0), Tone::Caution.on("switched")),
        lines(1).into(),
    ]
}

/// A value, with a word under it in that word's tone.
fn noted(value: String, note: Cell) -> PageCell {
    let text = Some(note.text).filter(|text| !text.is_empty());
    PageCell::noted(note.tone.on(value), text)
}
