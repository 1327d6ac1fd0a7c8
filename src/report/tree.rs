//! `tree` as an indented table.

use std::time::Duration;

use indexmap::IndexMap;

use super::{Cell, Column, Document, Report, Table, Tone, words};
use crate::catalog::Usd;
use crate::ledger::tree::{LoggedSource, Node, Tree};
use crate::model::decision::{Handling, StoppedCall};
use crate::model::{Agent, History, Kind, names};

impl Report for Tree {
    fn document(&self) -> Document {
        let mut table = Table::new([
            Column::text("Agent").elided(),
            Column::text("Model"),
            Column::text("Effort"),
            Column::text("History"),
            Column::number("Time"),
            Column::number("Tokens"),
            Column::number("Cost"),
        ]);
        let mut agents = Vec::new();
        add_rows(
            &mut table,
            &self.root,
            ["", ""].map(str::to_owned),
            &mut agents,
        );

        let has = |source| {
            agents
                .iter()
                .any(|agent| [agent.model_source, agent.effort_source].contains(&Some(source)))
        };
        let legend = LEGEND.iter().filter(|(source, _)| has(*source));
        let notes: Vec<String> = agents
            .iter()
            .filter_map(|agent| agent.switches())
            .chain(legend.map(|(_, text)| (*text).to_owned()))
            .chain([words::small_print(&self.coverage, &self.root.total)])
            .collect();
        let mut document = Document::default();
        document.fact("Session", &self.root.thread);
        if let Some(title) = &self.title {
            document.fact("Title", title);
        }
        document.fact("Project", &self.project);
        if self.repo != self.project {
            document.fact("Repo", &self.repo);
        }
        if let Some(branch) = &self.branch {
            document.fact("Branch", branch);
        }
        document.table(table);
        for line in stopped_lines(&self.stopped) {
            document.bullet(line);
        }
        document
            .note(notes.join("\n"))
            .paragraph(Tone::Strong.on(self.verdict()));
        document
    }
}

/// One line for each reason for which the hook stopped calls, with the first few tasks.
pub(super) fn stopped_lines(calls: &[StoppedCall]) -> Vec<String> {
    const NAMED: usize = 3;
    let mut by_reason: IndexMap<_, Vec<&str>> = IndexMap::new();
    for StoppedCall { ruling, .. } in calls {
        let verb = if ruling.outcome == Handling::Bounced {
            "Bounced"
        } else {
            "Refused"
        };
        let name = ruling.asked.as_ref().map_or("a follow-up task", |asked| {
            asked
                .task_name
                .as_deref()
                .or(asked.agent_type.as_deref())
                .unwrap_or("a spawn")
        });
        by_reason
            .entry((verb, ruling.reason.as_deref().unwrap_or_default()))
            .or_default()
            .push(name);
    }
    let line = |((verb, reason), names): ((&str, &str), Vec<&str>)| {
        let more = (names.len() > NAMED).then(|| format!(" and {} more", names.len() - NAMED));
        let named = names[..names.len().min(NAMED)].join(", ");
        format!(
            "{verb} by the hook ({reason}): {named}{}",
            more.unwrap_or_default()
        )
    };
    by_reason.into_iter().map(line).collect()
}

const LEGEND: [(LoggedSource, &str); 3] = [
    (
        LoggedSource::Default,
        "default: not asked for; a preset, a hook or a default chose it.",
    ),
    (
        LoggedSource::Overridden,
        "not …: the spawn asked for that, and a preset or a hook changed it.",
    ),
    (
        LoggedSource::Unknown,
        "unknown: the parent's log does not have the spawn.",
    ),
];

impl Tree {
    fn verdict(&self) -> String {
        // Claude Code's total has the children in it, and does not say how much they took.
        let subject = match (self.agent, self.hidden.requests) {
            (Agent::Codex, 0) => return "No subagents: Codex's own total is complete.".to_owned(),
            (Agent::Claude, 0) => return "No subagent's requests are in the logs.".to_owned(),
            (Agent::Codex, _) => "Codex's own total leaves out",
            (Agent::Claude, _) => "Work outside the main agent's conversation took",
        };
        let tokens = format!(
            "{subject} {} of this session's tokens",
            words::percent(self.hidden_share)
        );
        if self.hidden.cost == Usd::ZERO {
            return format!("{tokens}.");
        }
        format!(
            "{tokens} and {} of its cost: {} of {}.",
            words::percent(self.hidden.cost.ratio(self.root.total.cost)),
            words::cost(&self.hidden),
            words::cost(&self.root.total),
        )
    }
}

/// Each agent takes two lines: its own figures, then where its setting came from and its family's totals.
fn add_rows<'a>(
    table: &mut Table,
    node: &'a Node,
    [branch, stem]: [String; 2],
    agents: &mut Vec<&'a Node>,
) {
    let name = if branch.is_empty() {
        &node.path
    } else {
        names(&node.path).next_back().unwrap_or_default()
    };
    let [model, effort] = node.setting_cells();
    table.row([
        Cell::from(format!("{branch}{name}")),
        model.into(),
        effort.into(),
        node.history_cell(),
        words::duration(Duration::from_secs_f64(node.duration_seconds)).into(),
        words::tokens(node.own.tokens.total()).into(),
        words::cost(&node.own).into(),
    ]);

    let has_children = !node.children.is_empty();
    let purpose = node.purpose(name);
    if has_children || node.model_source.is_some() || !purpose.is_empty() {
        let [model_source, effort_source] = node.source_cells();
        let total = |text: String| Tone::Quiet.on(if has_children { text } else { String::new() });
        let purpose = if purpose.is_empty() {
            String::new()
        } else {
            format!("({purpose})")
        };
        table.row([
            Cell::from(format!(
                "{stem}{}{purpose}",
                if has_children { "│ " } else { "" }
            )),
            model_source,
            effort_source,
            Cell::default(),
            total("total".to_owned()),
            total(words::tokens(node.total.tokens.total())),
            total(words::cost(&node.total)),
        ]);
    }
    agents.push(node);

    for (position, child) in node.children.iter().enumerate() {
        let marks = if position + 1 == node.children.len() {
            ["└─ ", "   "]
        } else {
            ["├─ ", "│  "]
        };
        add_rows(
            table,
            child,
            marks.map(|mark| format!("{stem}{mark}")),
            agents,
        );
    }
}

impl Node {
    /// Its model, with any tier but the standard one, and its effort.
    pub(super) fn setting_cells(&self) -> [String; 2] {
        let effort = self.effort.as_deref().unwrap_or(words::NONE);
        [
            words::model(self.model.as_deref(), self.tier),
            effort.to_owned(),
        ]
    }

    /// Its row has room for one setting, and its cost may be that of several.
    fn switches(&self) -> Option<String> {
        let others = Vec::from_iter(self.other_settings.iter().map(String::as_str));
        (!others.is_empty()).then(|| format!("{} also ran on {}.", self.path, others.join(", ")))
    }

    /// Where its model and its effort came from.
    pub(super) fn source_cells(&self) -> [Cell; 2] {
        let asked = self.asked.clone().unwrap_or_default();
        [
            source(self.model_source, asked.model),
            source(self.effort_source, asked.effort),
        ]
    }

    pub(super) fn history_cell(&self) -> Cell {
        history(self.history, self.model_source.is_some())
    }

    /// What it is for, where its `name` does not say so.
    pub(super) fn purpose(&self, name: &str) -> &str {
        match self.kind {
            _ if self.started.is_none() => "log missing",
            // A name that we made up is the role, followed by the end of the id.
            Kind::Subagent
                if name
                    .rsplit_once('-')
                    .is_some_and(|(_, end)| end.len() == 4 && self.thread.ends_with(end)) =>
            {
                ""
            }
            Kind::Main | Kind::Subagent => self.role.as_deref().unwrap_or_default(),
            other if other.name() == name => "",
            other => other.name(),
        }
    }
}

pub(super) fn history(history: History, is_spawned: bool) -> Cell {
    match history {
        History::None if !is_spawned => Cell::default(),
        History::All if is_spawned => Tone::Caution.on(history.to_string()),
        History::Turns(turns) => words::count(turns.get() as usize, "turn").into(),
        other => other.to_string().into(),
    }
}

fn source(source: Option<LoggedSource>, asked: Option<String>) -> Cell {
    match source {
        None => Cell::default(),
        Some(LoggedSource::Asked) => Tone::Quiet.on("asked"),
        Some(LoggedSource::Inherited) => Tone::Caution.on("inherited"),
        Some(LoggedSource::Default) => Tone::Quiet.on("default"),
        Some(LoggedSource::Overridden) => {
            Tone::Quiet.on(format!("not {}", asked.unwrap_or_default()))
        }
        Some(LoggedSource::Unknown) => Tone::Quiet.on("unknown"),
    }
}
