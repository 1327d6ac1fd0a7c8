//! `probe`: what was expected, beside what the agent really sent.

use indexmap::IndexSet;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::changes::ChangeReport;
use super::explain::describe_obstacles;
use super::{Cell, Column, Document, Report, Table, Tone};
use crate::probe::{Probe, Question, Version};
use crate::workspace::MissedSpawns;

const HISTORY_LEGEND: &str = "+history: the child starts with the parent's conversation.";

/// The probe of each agent, Codex first.
pub struct ProbeReport(pub Vec<Probe>);

/// What `setup` wrote, and the probe of it.
#[derive(Serialize)]
pub struct SetupReport {
    pub ok: bool,
    #[serde(flatten)]
    pub changes: ChangeReport,
    pub probe: ProbeReport,
}

impl ProbeReport {
    pub fn ok(&self) -> bool {
        self.0.iter().all(|probe| probe.ok)
    }
}

/// The fields of the first probe, with any other under its agent's name, and one `ok` for all.
impl Serialize for ProbeReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = json!(self.0.first());
        for other in self.0.iter().skip(1) {
            fields[other.agent.id()] = json!(other);
        }
        fields["ok"] = self.ok().into();
        fields.serialize(serializer)
    }
}

impl Report for SetupReport {
    fn document(&self) -> Document {
        let mut document = self.changes.document();
        for probe in &self.probe.0 {
            // A newcomer needs the cause, which the cases would only bury.
            if probe.reasons.is_empty() {
                probe.describe(&mut document);
                continue;
            }
            document.paragraph(Tone::Caution.on(format!(
                "The files are written, but the policy is not in force yet in {}. Fix the problem below, then run `spawnwise probe`.",
                probe.agent
            )));
            describe_obstacles(&mut document, &probe.reasons, &probe.cwd);
        }
        document
    }
}

impl Report for ProbeReport {
    fn document(&self) -> Document {
        let mut document = Document::default();
        for probe in &self.0 {
            probe.describe(&mut document);
        }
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
        let (agent, parent) = (self.agent, &self.parent);
        let (Version::Codex(version) | Version::Claude(version)) = &self.version;
        document.heading(format!("{agent} {version}, parent {parent}{settings}"));

        let mut table = Table::new([
            Column::text("Case").elided(),
            Column::text("Expected").wrapped(),
            Column::text("Observed").wrapped(),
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
        document.table(table).paragraph(match self.missed_spawns {
            Some(missed) => Tone::Caution.on(format!(
                "The policy held in this test, but not in your latest real sessions: {missed}. \
                 If you have not done so since, {}.",
                MissedSpawns::advice(agent)
            )),
            None if self.ok => Tone::Good.on(self.answer()),
            None => Tone::Bad.on(self.answer()),
        });
        describe_obstacles(document, &self.reasons, &self.cwd);

        let unexpected = self.cases.iter().filter(|case| !case.ok);
        for said in unexpected
            .filter_map(|case| case.said.as_ref())
            .collect::<IndexSet<_>>()
        {
            document.bullet(format!("{agent} told the parent: {said}"));
        }
        for note in &self.notes {
            document.paragraph(note);
        }
        let inherits = self
            .cases
            .iter()
            .any(|case| case.expected.inherits() || case.observed.inherits());
        let legend = if inherits { HISTORY_LEGEND } else { "" };
        let off_policy = match self.question {
            Question::Policy => {
                "The cases below the routes break the policy on purpose, to test the hook. "
            }
            _ => "",
        };
        document.note(format!(
            "{off_policy}The model was a local script, so no tokens were spent. {legend}"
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
                "There is no policy, so this is what the agent does by itself. `spawnwise setup` makes one."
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
