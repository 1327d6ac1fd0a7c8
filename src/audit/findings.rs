//! Runs every rule on every thread, and ranks what they find.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::bill::Bill;
use super::case::Case;
use super::setup::Setups;
use super::{Rule, rules};
use crate::catalog::{PriceList, Usd};
use crate::ledger::Selection;
use crate::sys::text::Place;

#[derive(Debug, Serialize)]
pub struct Finding {
    pub rule: Rule,
    pub thread: String,
    pub session: String,
    pub path: String,
    pub project: String,
    pub at: Option<Timestamp>,
    /// The dollars that no other finding has, so these can be added up.
    pub cost_usd: Usd,
    /// All the dollars that it concerns.
    pub gross_cost_usd: Usd,
    pub message: String,
    pub advice: &'static str,
    /// For a child that nobody may have wanted, the instructions that ask for delegation.
    pub delegation_triggers: Vec<Place>,
}

#[derive(Debug, Serialize)]
pub struct RuleTotal {
    pub rule: Rule,
    pub count: usize,
    pub cost_usd: Usd,
    pub gross_cost_usd: Usd,
    pub method: &'static str,
    pub advice: &'static str,
}

/// With `only`, the other rules still claim their share, so a finding costs the same either way.
pub(super) fn find(
    selection: Selection<'_>,
    setups: &Setups<'_>,
    prices: &PriceList,
    typical_opening: u64,
    only: Option<Rule>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for thread in selection.threads() {
        let setup = setups.of(selection.ledger.root(thread));
        let case = Case {
            selection,
            thread,
            setup: &setup,
            prices,
            typical_opening,
        };
        let mut bill = Bill::new(thread, prices);
        for rule in Rule::all().filter(|rule| only == Some(*rule) || !case.setup.silences(*rule)) {
            for observation in rules::observe(rule, &case) {
                let claim = bill.claim(&observation.positions, observation.relief);
                let first_request = observation
                    .positions
                    .first()
                    .map(|&position| thread.requests[position].at);
                let may_be_unwanted = matches!(rule, Rule::SpawnInExec | Rule::InheritedSettings);
                findings.push(Finding {
                    rule,
                    thread: thread.id.clone(),
                    session: case.root().id.clone(),
                    path: thread.path.clone(),
                    project: selection.project(thread).to_owned(),
                    at: observation.at.or(first_request).or(thread.started()),
                    cost_usd: claim.net,
                    gross_cost_usd: claim.gross,
                    message: observation.message,
                    advice: rule.description().remedy,
                    delegation_triggers: if may_be_unwanted {
                        case.setup.delegation_triggers().to_vec()
                    } else {
                        Vec::new()
                    },
                });
            }
        }
    }
    findings.retain(|finding| only.is_none_or(|only| only == finding.rule));
    findings
}

pub(super) fn rank(findings: Vec<Finding>) -> (Vec<RuleTotal>, Vec<Finding>) {
    let mut by_rule: BTreeMap<Rule, Vec<Finding>> = BTreeMap::new();
    for finding in findings {
        by_rule.entry(finding.rule).or_default().push(finding);
    }
    let total = |(rule, mut findings): (Rule, Vec<Finding>)| {
        findings.sort_by_key(|finding| Reverse((finding.cost_usd, finding.gross_cost_usd)));
        let total = RuleTotal {
            rule,
            count: findings.len(),
            cost_usd: findings.iter().map(|finding| finding.cost_usd).sum(),
            gross_cost_usd: findings.iter().map(|finding| finding.gross_cost_usd).sum(),
            method: rule.description().method,
            advice: rule.description().remedy,
        };
        (total, findings)
    };
    let mut groups: Vec<_> = by_rule.into_iter().map(total).collect();
    groups.sort_by_key(|(total, _)| Reverse((total.cost_usd, total.gross_cost_usd)));
    let (totals, findings): (Vec<_>, Vec<_>) = groups.into_iter().unzip();
    (totals, findings.into_iter().flatten().collect())
}
