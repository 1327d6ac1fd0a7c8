//! Every session as a row that opens into its tree of agents.

use std::time::Duration;

use foldhash::HashMap;
use indexmap::IndexSet;

use super::timeline::Timeline;
use crate::audit::{Audit, Finding, Overview, SessionTotal};
use crate::ledger::Selection;
use crate::ledger::tree::Node;
use crate::model::Thread;
use crate::report::audit::{limits_of, points_column};
use crate::report::html::table::{Layout, Rich};
use crate::report::html::{Block, Cell, Table};
use crate::report::words::last_name;
use crate::report::{Column, document, words};

pub(super) const LEGEND: &str = "Open a session to see its agents. Under a child's model and effort stands where \
    each came from. A timeline's bars are turns, and a dashed line is a long pause that was left out.";

pub(super) fn table(audit: &Audit, selection: Selection<'_>) -> Block {
    let overview = &audit.overview;
    let threads: HashMap<&str, &Thread> = selection
        .ledger
        .threads()
        .map(|thread| (thread.id.as_str(), thread))
        .collect();
    let mut findings: HashMap<&str, Vec<&Finding>> = HashMap::default();
    for finding in &audit.findings {
        findings.entry(&finding.session).or_default().push(finding);
    }

    let mut columns = vec![
        Column::text("Session"),
        Column::text("Last used").optional(),
        Column::text("Project").elided(),
        Column::number("Agents").optional(),
        Column::number("Findings").optional(),
        Column::number("Tokens").optional(),
        Column::number("Subagents").optional(),
        Column::number("Cost"),
    ];
    let limits = limits_of(&overview.sessions);
    columns.extend(limits.iter().map(|limit| points_column(*limit).optional()));
    let mut table = Table::new("sessions", Layout::List, columns);
    for session in &overview.sessions {
        let id = session.session.as_str();
        if let Some(root) = threads.get(id) {
            let findings = findings.remove(id).unwrap_or_default();
            let opener = opener(overview, selection, root, &findings);
            let figures = figures(overview, session, findings.len()).into_iter();
            let figures = figures.chain(session.points(&limits)).map(Cell::from);
            table.row([Cell::from(opener)].into_iter().chain(figures));
        }
    }
    Block::Table(table)
}

fn figures(overview: &Overview, session: &SessionTotal, findings: usize) -> [String; 7] {
    [
        overview.minute(session.last_request),
        last_name(&session.project).to_owned(),
        words::thousands(session.threads),
        words::thousands(findings),
        words::tokens(session.total.tokens.total()),
        session.subagent_share(),
        words::cost(&session.total),
    ]
}

fn opener(
    overview: &Overview,
    selection: Selection<'_>,
    root: &Thread,
    findings: &[&Finding],
) -> Rich {
    let family = || selection.ledger.family(root);
    let timeline = Timeline::new(family().flat_map(|thread| &thread.turns).copied().collect());
    let ran = timeline.extent().map(|extent| {
        (
            "Ran",
            format!(
                "{} to {}",
                overview.minute(extent.start),
                overview.minute(extent.end)
            ),
        )
    });
    let facts = [
        ("Session", root.id.clone()),
        ("Project", root.folder.clone()),
    ];
    let mut opens = vec![
        Block::facts(facts.into_iter().chain(ran)),
        agents(selection, root, &timeline),
    ];
    if !findings.is_empty() {
        let line = |finding: &&Finding| {
            format!(
                "{}: {} {}",
                finding.rule.name(),
                finding.path,
                finding.message
            )
        };
        let items = findings.iter().map(line).collect();
        opens.push(Block::fold(
            words::count(findings.len(), "finding"),
            vec![Block::Bullets { items }],
        ));
    }
    let models = family().filter_map(|thread| Some(thread.last_conditions()?.model()));
    let rules = findings.iter().map(|finding| finding.rule.name());
    let keywords: IndexSet<&str> = models.chain(rules).chain([root.folder.as_str()]).collect();
    Rich {
        opens,
        anchor: root.id.clone(),
        keywords: Vec::from_iter(keywords).join(" "),
        ..Rich::new(words::short_id(&root.id))
    }
}

fn agents(selection: Selection<'_>, root: &Thread, timeline: &Timeline) -> Block {
    let columns = [
        Column::text("Agent").elided(),
        Column::text("Timeline"),
        Column::number("Time").optional(),
        Column::number("Tokens").optional(),
        Column::number("Cost"),
        Column::text("Model"),
        Column::text("Effort"),
        Column::text("History"),
    ];
    let mut table = Table::new("agents", Layout::Tree, columns);
    let top = Node::new(selection, root);
    let mut waiting = vec![(&top, root, 0)];
    while let Some((node, thread, depth)) = waiting.pop() {
        let children: Vec<_> = node
            .children
            .iter()
            .zip(selection.ledger.children(thread))
            .collect();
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
        let [model, effort] = node.setting_cells();
        let [model_source, effort_source] = node.source_cells();
        table.row([
            Cell::from(Rich {
                depth,
                note: node.purpose(name).to_owned(),
                ..Rich::new(name)
            }),
            Cell::from(Rich {
                spans: timeline.spans(&thread.turns),
                cuts: timeline.cuts(),
                ..Rich::default()
            }),
            words::duration(Duration::from_secs_f64(node.duration_seconds)).into(),
            words::tokens(node.own.tokens.total()).into(),
            words::cost(&node.own).into(),
            sourced(model, model_source),
            sourced(effort, effort_source),
            node.history_cell().into(),
        ]);
    }
    Block::Table(table)
}

fn sourced(value: String, source: document::Cell) -> Cell {
    if source.text.is_empty() {
        return value.into();
    }
    Cell::from(Rich {
        tone: source.tone,
        note: source.text,
        ..Rich::new(value)
    })
}
