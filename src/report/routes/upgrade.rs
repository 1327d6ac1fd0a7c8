//! The later models that `routes upgrade` proposes, the evidence, and what became of the change.

use indexmap::IndexSet;
use serde::Serialize;

use super::or_none;
use crate::catalog::successors::Drawback;
use crate::report::changes::ChangeReport;
use crate::report::prices::exact;
use crate::report::probe::SetupReport;
use crate::report::{Column, Document, Report, Table};
use crate::tune::upgrade::{Move, Side, UpgradeProposal};

#[derive(Serialize)]
pub struct UpgradeReport<'a> {
    #[serde(flatten)]
    pub proposal: &'a UpgradeProposal,
    /// The changes, unless they have been probed too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<ChangeReport>,
    #[serde(flatten)]
    pub probed: Option<SetupReport>,
}

impl Report for UpgradeReport<'_> {
    fn document(&self) -> Document {
        let mut document = Document::default();
        evidence(&mut document, self.proposal);
        if let Some(changes) = &self.changes {
            changes.describe(&mut document);
        }
        if let Some(probed) = &self.probed {
            document.blocks.extend(probed.document().blocks);
        }
        document
    }
}

fn evidence(document: &mut Document, proposal: &UpgradeProposal) {
    if proposal.upgrades.is_empty() {
        document.paragraph(format!(
            "Nothing to upgrade in this policy, according to {}.",
            proposal.catalog
        ));
    } else {
        let benchmarks: IndexSet<_> = proposal
            .upgrades
            .iter()
            .filter_map(|found| found.benchmark.as_deref())
            .collect();
        let scores = benchmarks
            .iter()
            .map(|benchmark| format!(" Scores are from {benchmark}."));
        document.table(table(&proposal.upgrades)).note(format!(
            "The models are in {}. Input and Output are API list prices for a million tokens.{}",
            proposal.catalog,
            String::from_iter(scores),
        ));
    }
    let unmeasured = proposal.upgrades.iter().filter(|found| found.benchmark.is_none()).map(|found| {
        format!(
            "No benchmark compares {} with {}. `spawnwise bench` compares them on your own code.",
            found.from.setting.model, found.to.setting.model,
        )
    });
    let cautions = proposal.cautions.iter().map(ToString::to_string);
    let held_back = proposal.held_back.iter().filter_map(held_back);
    for note in IndexSet::<_>::from_iter(unmeasured.chain(cautions).chain(held_back)) {
        document.bullet(note);
    }
    if !proposal.inherited.is_empty() {
        document.bullet(format!(
            "These routes come from your own policy: {}. Run `spawnwise routes upgrade --global`, then `spawnwise apply` here.",
            proposal.inherited.join(", "),
        ));
    }
}

fn table(upgrades: &[Move]) -> Table {
    let mut table = Table::new([
        Column::text("Route"),
        Column::text("Setting"),
        Column::number("Input"),
        Column::number("Output"),
        Column::number("Score"),
        Column::number("Cost"),
    ]);
    let row = |label: &str, side: &Side| {
        [
            label.to_owned(),
            side.setting.to_string(),
            or_none(side.input_usd.map(exact)),
            or_none(side.output_usd.map(exact)),
            or_none(side.score.map(|score| format!("{score:.1}"))),
            or_none(side.benchmark_cost_usd),
        ]
    };
    for found in upgrades {
        table
            .row(row(&found.route, &found.from))
            .strong_row(row("  becomes", &found.to));
    }
    table
}

fn held_back(found: &Move) -> Option<String> {
    let reason = match found.drawback? {
        Drawback::CostsMore => "costs more. `--any-price` accepts that",
        Drawback::Unpriced => {
            "cannot be compared in price. Run `spawnwise prices update`, or add `--any-price`"
        }
        Drawback::ScoresLower => "has a lower published score",
        Drawback::LacksEffort => "does not offer this effort",
    };
    let (from, to) = (&found.from.setting, &found.to.setting.model);
    Some(format!(
        "{} stays on {from}: its successor, {to}, {reason}.",
        found.route
    ))
}
