//! Where the tokens went, and what to change.
//!
//! Each rule looks at one thread, a [`Case`], and says which part of its bill it concerns. The
//! `bill` then shares the money out, so that no dollar is claimed twice.

mod bill;
mod case;
mod configuration;
mod configurations;
mod findings;
mod observation;
mod overview;
mod policy_record;
mod routed;
mod rule;
mod rules;
mod session;
mod writers;

use std::path::Path;

use serde::Serialize;

pub use configuration::Configuration;
pub use configurations::{Configurations, Homes};
use findings::Findings;
pub use findings::{Finding, RuleTotal};
use overview::Totals;
pub use overview::{Overview, QuotaReading, QuotaWindow, SessionTotal};
pub use policy_record::PolicyRecord;
pub use routed::{CHEAP_MODEL_TURNS, Routed};
pub use rule::Rule;

use crate::catalog::{PriceList, Usd};
use crate::ledger::{Coverage, Filter, Selection, View};
use crate::model::Agent;
use crate::model::decision::Rulings;
use crate::profile::SourceRow;
use crate::store::StoreError;
use crate::workspace;

#[derive(Debug, Serialize)]
pub struct Audit {
    #[serde(flatten)]
    pub overview: Overview,
    /// Where the cost went, most expensive first. They add up to the total.
    pub sources: Vec<SourceRow>,
    /// `None` if no child was spawned.
    pub on_routes: Option<Routed>,
    pub policy: PolicyRecord,
    #[serde(skip)]
    pub rulings: Rulings,
    /// The rule that the findings are limited to.
    pub rule: Option<Rule>,
    /// Every rule is described, and not only those that fit on a screen.
    #[serde(skip)]
    pub in_full: bool,
    /// One for each rule that has findings, most expensive first.
    pub rules: Vec<RuleTotal>,
    /// In the order of `rules`, and most expensive first within a rule.
    pub findings: Vec<Finding>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

/// What an audit needs besides the logs.
#[derive(Clone, Copy, Debug)]
pub struct Surroundings<'a> {
    pub prices: &'a PriceList,
    pub homes: Homes<'a>,
    /// Where the user is. Its policy stands in for that of a project that has none.
    pub folder: &'a Path,
}

/// The audit of some of the sessions.
#[derive(Default)]
struct Part {
    totals: Totals,
    routed: Option<Routed>,
    policy: PolicyRecord,
    findings: Findings,
}

impl Part {
    fn merge(&mut self, other: Self) {
        self.totals.merge(other.totals);
        self.routed = self
            .routed
            .take()
            .into_iter()
            .chain(other.routed)
            .reduce(Routed::plus);
        self.policy += other.policy;
        self.findings.merge(other.findings);
    }
}

impl Audit {
    /// Reads a few sessions at a time, so memory grows only with what the audit reports.
    pub fn new(
        view: &View<'_>,
        filter: &Filter,
        surroundings: Surroundings<'_>,
        only: Option<Rule>,
    ) -> Result<Self, StoreError> {
        let (configurations, prices) =
            (Configurations::new(surroundings.homes), surroundings.prices);
        let rulings = workspace::rulings(surroundings.homes.codex, surroundings.homes.data_folder);
        // A mistake in the policy here is reported even if no session ran here.
        configurations.in_folder(Agent::Codex, surroundings.folder);
        let typical_opening = view.typical_opening()?;
        let analyse = |selection: Selection<'_>| Part {
            totals: Totals::of(selection),
            policy: PolicyRecord::of(selection, &rulings, prices),
            routed: Routed::new(selection, &configurations, surroundings.folder, prices),
            findings: Findings::of(
                selection,
                &configurations,
                &rulings,
                prices,
                typical_opening,
                only,
            ),
        };
        let (all, mut coverage) = view.fold(filter, analyse, Part::merge)?;
        let overview = all.totals.overview(filter.zone.clone());
        let sources = all.findings.sources.rows();
        let (rules, findings) = all.findings.rank(overview.totals.cost, only.is_some());
        let covers = |agent, at| coverage.agents.contains(&agent) && filter.period().contains(at);
        let warnings = configurations.warnings(covers);
        coverage.warnings.extend(warnings);
        Ok(Self {
            overview,
            sources,
            on_routes: all.routed,
            rulings,
            policy: all.policy,
            rule: only,
            in_full: false,
            rules,
            findings,
            coverage,
        })
    }

    /// The dollars of all findings, each counted once.
    pub fn at_stake(&self) -> Usd {
        self.rules.iter().map(|total| total.cost_usd).sum()
    }
}
