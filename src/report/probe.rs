//! `probe`: what was expected, beside what went over the wire.

use indexmap::IndexSet;
use serde::Serialize;

use super::changes::ChangeReport;
use super::explain::describe_obstacles;
use super::{Cell, Column, Document, Report, Table, Tone};
use crate::probe::{Probe, Question};

const HISTORY_LEGEND: &str = "+history: the child starts with the parent's conversation.";

/// What `setup` wrote, and the probe of it.
#[derive(Serialize)]
pub struct SetupReport {
    pub ok: bool,
    #[serde(flatten)]
    pub changes: ChangeReport,
    pub probe: Probe,
}

impl Report for SetupReport {
    fn document(&self) -> Document {
        let mut document = self.changes.document();
        // A newcomer needs the cause, which the cases would only bury.
        if self.probe.reasons.is_empty() {
            self.probe.describe(&mut document);
        } else {
            document.paragraph(Tone::Caution.on("The files are written, but the policy is not in force yet. Do what follows, then confirm it with `spawnwise probe`."));
            describe_obstacles(&mut document, &self.probe.reasons, &self.probe.cwd);
        }
        document
    }
}

impl Report for Probe {
    fn document(&self) -> Document {
        let mut document = Document::default();
        self.describe(&mut document);
        document
    }
}

impl Probe {
    fn describe(&self, document: &mut Document) {
        let settings: String = self
            .settings
            .iter()
            .map(|setting| format!(", with `{setting}`"))
            .collect();
        document.heading(format!(
            "Codex {}, parent {}{settings}",
            self.codex_version, self.parent
        ));

        let mut table = Table::new([
            Column::text("Case").elided(),
            Column::text("Expected").wrapped(),
            Column::text("On the wire").wrapped(),
            Column::text(""),
        ]);
        for case in &self.cases {
            let mark = if case.ok {
                Tone::Good.on("ok")
            } else {
                Tone::Bad.on("WRONG")
            };
            let texts = [
                case.name.clone(),
                case.expected.to_string(),
                case.observed.to_string(),
            ];
            table.row(texts.into_iter().map(Cell::from).chain([mark]));
        }
        document
            .table(table)
            .paragraph(if self.ok { Tone::Good } else { Tone::Bad }.on(self.answer()));
        describe_obstacles(document, &self.reasons, &self.cwd);

        let unexpected = self.cases.iter().filter(|case| !case.ok);
        for said in unexpected
            .filter_map(|case| case.said.as_ref())
            .collect::<IndexSet<_>>()
        {
            document.bullet(format!("Codex told the parent: {said}"));
        }
        for note in &self.notes {
            document.paragraph(note);
        }
        let inherits = self
            .cases
            .iter()
            .any(|case| case.expected.inherits() || case.observed.inherits());
        let legend = if inherits { HISTORY_LEGEND } else { "" };
        document.note(format!(
            "The model was a script on loopback, so no tokens were spent. {legend}"
        ));
    }

    fn answer(&self) -> &'static str {
        match (self.question, self.ok) {
            (Question::Policy, true) => "The policy is in force.",
            (Question::Policy, false) if self.reasons.is_empty() => {
                "The policy is not in force. `spawnwise explain` says where each value comes from."
            }
            (Question::Policy, false) => "The policy is not in force.",
            (Question::Unaided, _) => {
                "There is no policy, so this is what Codex does unaided. `spawnwise setup` makes one."
            }
            (Question::NoSpawn, true) => "Subagents are stopped: no child ran.",
            (Question::NoSpawn, false) => {
                "Subagents still run. What stops them is `agents.enabled = false`, as long as \
                 `features.multi_agent_v2` is not on."
            }
            (Question::Spawn, true) => "Subagents run.",
            (Question::Spawn, false) => "A spawn was stopped.",
        }
    }
}
