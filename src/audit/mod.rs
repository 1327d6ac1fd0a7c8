//! Where the tokens went, and what to change.
//!
//! Each rule looks at one thread, a [`Case`], and says which part of its bill it concerns. The
//! `bill` then shares the money out, so that no dollar is claimed twice.

mod bill;
mod case;
mod findings;
mod overview;
mod routed;
mod rule;
mod rules;
mod setup;

use std::path::Path;

use serde::Serialize;

pub use findings::{Finding, RuleTotal};
pub use overview::{Overview, QuotaReading, QuotaWindow, SessionTotal};
pub use routed::{CHEAP_MODEL_TURNS, Routed};
pub use rule::Rule;
pub use setup::Setup;
use setup::Setups;

use crate::agents::codex::Home;
use crate::catalog::{PriceList, Usd};
use crate::ledger::Selection;
use crate::model::Notice;

#[derive(Debug, Serialize)]
pub struct Audit {
    #[serde(flatten)]
    pub overview: Overview,
    /// `None` if no child was spawned.
    pub on_routes: Option<Routed>,
    /// The rule that the findings are limited to.
    pub rule: Option<Rule>,
    /// One for each rule that has findings, dearest first.
    pub rules: Vec<RuleTotal>,
    /// In the order of `rules`, and dearest first within a rule.
    pub findings: Vec<Finding>,
    pub warnings: Vec<Notice>,
}

/// What an audit needs besides the logs.
#[derive(Clone, Copy, Debug)]
pub struct Surroundings<'a> {
    pub prices: &'a PriceList,
    pub homes: &'a [Home],
    /// Where the user is. Its policy stands in for that of a project that has none.
    pub folder: &'a Path,
}

impl Audit {
    pub fn new(
        selection: Selection<'_>,
        surroundings: Surroundings<'_>,
        only: Option<Rule>,
    ) -> Self {
        let setups = Setups::load(selection, surroundings);
        let findings = findings::find(selection, &setups, surroundings.prices, only);
        let (rules, findings) = findings::rank(findings);
        let mut warnings = selection.warnings(selection.threads(), surroundings.prices);
        warnings.extend(setups.warnings.iter().cloned());
        Self {
            overview: Overview::new(selection),
            on_routes: Routed::new(selection, &setups, surroundings.prices),
            rule: only,
            rules,
            findings,
            warnings,
        }
    }

    /// The dollars of all findings, each counted once.
    pub fn at_stake(&self) -> Usd {
        self.rules.iter().map(|total| total.cost_usd).sum()
    }
}
