//! Runs every rule on every thread, and ranks what they find.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::Rule;
use super::bill::{Bill, Claim};
use super::case::Case;
use super::configurations::Configurations;
use super::observation::{About, Observation, Topic};
use super::rules;
use super::session::AuditedSession;
use crate::catalog::{PriceList, Usd};
use crate::ledger::Selection;
use crate::model::decision::Rulings;
use crate::model::{Agent, Thread};
use crate::profile::{Sources, Trace};
use crate::rule::Remedy;
use crate::sys::text::Place;

/// A change of habit is not worth making for less than this part of the total.
const LEAST_SHARE: f64 = 0.01;
/// Another model has to be tried out first, which costs more than this many dollars.
const LEAST_FOR_ANOTHER_MODEL: f64 = 0.5;

/// Its fields are the columns of the CSV, so new ones go last.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub rule: Rule,
    pub thread: Arc<str>,
    pub session: Arc<str>,
    pub path: Arc<str>,
    pub project: Arc<str>,
    pub at: Option<Timestamp>,
    /// The dollars that no other finding has, so these can be added up.
    pub cost_usd: Usd,
    /// All the dollars that it concerns.
    pub gross_cost_usd: Usd,
    pub message: Box<str>,
    pub advice: &'static str,
    /// For a child that nobody may have wanted, the instructions that ask for delegation.
    pub delegation_triggers: Vec<Place>,
    pub catch: &'static str,
    pub policy_lines: Option<&'static str>,
    /// The command, file or setting that it is about. Such a finding covers all threads, and the
    /// fields above name the one in which it cost most.
    pub topic: Option<String>,
    pub cause_unknown: bool,
    pub agent: Agent,
}

#[derive(Debug, Serialize)]
pub struct RuleTotal {
    pub rule: Rule,
    pub count: usize,
    pub cost_usd: Usd,
    pub gross_cost_usd: Usd,
    /// The part of `cost_usd` that the remedy may not reach.
    pub cause_unknown_usd: Usd,
    pub method: &'static str,
    /// Those that its findings are about.
    pub agents: BTreeSet<Agent>,
    /// For the agent of its most expensive finding.
    #[serde(flatten)]
    pub remedy: &'static Remedy,
}

/// What the rules found in some sessions. It merges with what they found in others.
#[derive(Debug, Default)]
pub(super) struct Findings {
    pub sources: Sources,
    of_threads: Vec<Finding>,
    of_topics: BTreeMap<(Rule, Agent, String), TopicTotal>,
}

/// The findings of one thread share these, since a long history has many.
#[derive(Clone)]
struct Names {
    thread: Arc<str>,
    session: Arc<str>,
    path: Arc<str>,
    project: Arc<str>,
}

#[derive(Debug)]
struct TopicTotal {
    topic: Topic,
    claim: Claim,
    /// The finding of the thread in which it cost most.
    costliest: Finding,
}

impl Finding {
    /// What happened, as a sentence without its full stop.
    pub fn sentence(&self) -> String {
        match self.topic {
            Some(_) => self.message.to_string(),
            None => format!("{} {}", self.path, self.message),
        }
    }

    /// By rule, and most expensive first within a rule.
    fn rank(&self) -> impl Ord {
        let size = Reverse((self.cost_usd, self.gross_cost_usd));
        (self.rule, size, self.at, &self.thread, &self.message)
    }

    fn new(rule: Rule, thread: &Thread, names: Names, claim: Claim) -> Self {
        let remedy = rule.definition().remedy(thread.agent);
        Self {
            rule,
            agent: thread.agent,
            topic: None,
            thread: names.thread,
            session: names.session,
            path: names.path,
            project: names.project,
            at: thread.started(),
            cost_usd: claim.net,
            gross_cost_usd: claim.gross,
            message: Box::default(),
            cause_unknown: false,
            advice: &remedy.advice,
            catch: &remedy.catch,
            policy_lines: remedy.policy_lines.as_deref(),
            delegation_triggers: Vec::new(),
        }
    }
}

impl Findings {
    /// With `only`, the other rules still claim their share, so a finding costs the same either way.
    pub fn of(
        selection: Selection<'_>,
        configurations: &Configurations<'_>,
        rulings: &Rulings,
        prices: &PriceList,
        typical_opening: u64,
        only: Option<Rule>,
    ) -> Self {
        let mut findings = Self::default();
        for root in selection.ledger.threads().filter(|thread| thread.is_root()) {
            if !selection.is_in_project(root) {
                continue;
            }
            let (session, configuration) = (
                AuditedSession::new(selection, root),
                configurations.of(root),
            );
            let (family, root_id) = (selection.ledger.family(root), Arc::from(root.id.as_str()));
            for thread in family.filter(|thread| !selection.positions(thread).is_empty()) {
                let names = Names {
                    thread: thread.id.as_str().into(),
                    session: Arc::clone(&root_id),
                    path: thread.path.as_str().into(),
                    project: Arc::clone(&root.project.name),
                };
                let trace = Trace::new(selection, thread, prices);
                findings.sources.add(&trace);
                let mut bill = Bill::new(thread, prices);
                let applying =
                    Rule::all().filter(|rule| rule.definition().applies_to(thread.agent));
                for rule in
                    applying.filter(|rule| only == Some(*rule) || !configuration.silences(*rule))
                {
                    let case = Case {
                        selection,
                        thread,
                        trace: &trace,
                        session: &session,
                        bill: &bill,
                        configuration: &configuration,
                        rulings,
                        prices,
                        typical_opening,
                    };
                    for observation in rules::observe(rule, &case) {
                        let claim = bill.claim(&observation.alternative);
                        if only.is_some_and(|only| only != rule) {
                            continue;
                        }
                        let mut finding = Finding::new(rule, thread, names.clone(), claim);
                        if matches!(rule, Rule::SpawnInExec | Rule::InheritedSettings) {
                            finding.delegation_triggers =
                                configuration.delegation_triggers().to_vec();
                        }
                        findings.add(finding, observation, thread, claim);
                    }
                }
            }
        }
        findings
    }

    pub fn merge(&mut self, other: Self) {
        self.sources += other.sources;
        self.of_threads.extend(other.of_threads);
        other
            .of_topics
            .into_values()
            .for_each(|total| self.add_topic(total));
    }

    /// The totals of the rules, most expensive first, and their findings in that order. Unless one
    /// rule was `asked_for`, those that concern too little of `spent` are left out.
    pub fn rank(self, spent: Usd, asked_for: bool) -> (Vec<RuleTotal>, Vec<Finding>) {
        // A long history has many findings, so they are sorted where they are.
        let mut findings = self.of_threads;
        findings.extend(self.of_topics.into_values().map(TopicTotal::finding));
        findings.sort_unstable_by(|left, right| left.rank().cmp(&right.rank()));
        let of_each_rule = findings.chunk_by(|left, right| left.rule == right.rule);
        let mut totals = Vec::from_iter(of_each_rule.map(RuleTotal::of));
        totals.retain(|total| asked_for || !total.is_noise(spent));
        totals.sort_by_key(|total| Reverse((total.cost_usd, total.gross_cost_usd)));
        let place = |finding: &Finding| totals.iter().position(|total| total.rule == finding.rule);
        findings.retain(|finding| place(finding).is_some());
        findings.sort_by_cached_key(place);
        (totals, findings)
    }

    fn add(
        &mut self,
        mut finding: Finding,
        observation: Observation,
        thread: &Thread,
        claim: Claim,
    ) {
        let first_change = observation.alternative.changes.first();
        let first_request = first_change.map(|&(position, _)| thread.requests[position].at);
        finding.at = observation.at.or(first_request).or(finding.at);
        finding.cause_unknown = observation.cause_unknown;
        match observation.about {
            About::Thread(message) => self.of_threads.push(Finding {
                message: message.into(),
                ..finding
            }),
            About::Topic(topic) => self.add_topic(TopicTotal {
                topic,
                claim,
                costliest: finding,
            }),
        }
    }

    fn add_topic(&mut self, new: TopicTotal) {
        match self.of_topics.entry((
            new.costliest.rule,
            new.costliest.agent,
            new.topic.name.clone(),
        )) {
            Entry::Vacant(entry) => drop(entry.insert(new)),
            Entry::Occupied(mut entry) => entry.get_mut().absorb(new),
        }
    }
}

impl TopicTotal {
    fn absorb(&mut self, other: Self) {
        self.topic.count += other.topic.count;
        self.topic.tokens = self.topic.tokens.max(other.topic.tokens);
        self.claim.net += other.claim.net;
        self.claim.gross += other.claim.gross;
        let (own, new) = (&self.costliest, &other.costliest);
        if (new.gross_cost_usd, &new.thread) > (own.gross_cost_usd, &own.thread) {
            self.costliest = other.costliest;
        }
    }

    fn finding(self) -> Finding {
        Finding {
            message: rules::describe(self.costliest.rule, &self.topic).into(),
            topic: Some(self.topic.name),
            cost_usd: self.claim.net,
            gross_cost_usd: self.claim.gross,
            ..self.costliest
        }
    }
}

impl RuleTotal {
    /// `findings` are all of one rule, most expensive first.
    fn of(findings: &[Finding]) -> Self {
        let Finding { rule, agent, .. } = findings[0];
        let unexplained = findings.iter().filter(|finding| finding.cause_unknown);
        Self {
            rule,
            count: findings.len(),
            cost_usd: findings.iter().map(|finding| finding.cost_usd).sum(),
            gross_cost_usd: findings.iter().map(|finding| finding.gross_cost_usd).sum(),
            cause_unknown_usd: unexplained.map(|finding| finding.cost_usd).sum(),
            method: &rule.definition().details,
            agents: findings.iter().map(|finding| finding.agent).collect(),
            remedy: rule.definition().remedy(agent),
        }
    }

    fn is_noise(&self, spent: Usd) -> bool {
        let is_small = self.gross_cost_usd < spent.scaled(LEAST_SHARE);
        match self.rule {
            Rule::OutclassedSetting => {
                is_small || f64::from(self.gross_cost_usd) < LEAST_FOR_ANOTHER_MODEL
            }
            Rule::LargeOutput
            | Rule::HeavyInstructions
            | Rule::CommandPolling
            | Rule::LongThread
            | Rule::DelegableReading => is_small,
            _ => false,
        }
    }
}
