//! The findings of `audit`: the main ones for the screen, or every one of a rule.

use std::cmp::Reverse;

use indexmap::IndexSet;

use crate::audit::{Audit, Finding, Rule, RuleTotal};
use crate::catalog::Usd;
use crate::report::words::{self, last_name};
use crate::report::{Column, Document, Table, Tone};

/// So many rules get an example and a remedy on the screen, and so many more get a mention.
const RULES_IN_FULL: usize = 3;
const RULES_MENTIONED: usize = 2;
const TRIGGERS_SHOWN: usize = 3;

impl Audit {
    pub(in crate::report) fn findings_of(&self, rule: Rule) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(move |finding| finding.rule == rule)
    }

    /// The rules in the order of the dollars that their remedies can reach.
    pub(super) fn rules_by_saving(&self) -> Vec<&RuleTotal> {
        let mut rules = Vec::from_iter(&self.rules);
        rules.sort_by_key(|total| Reverse(total.cost_usd - total.cause_unknown_usd));
        rules
    }

    pub(super) fn summarise_findings(&self, document: &mut Document) {
        if self.rules.is_empty() {
            document.paragraph(Tone::Good.on("No findings: no rule saw anything to change."));
            return;
        }
        document.heading(format!(
            "What to change (these findings cover {} of the total)",
            self.at_stake()
        ));
        let ranked = self.rules_by_saving();
        let (main, others) = match self.in_full {
            true => (&ranked[..], &[][..]),
            false => ranked.split_at(RULES_IN_FULL.min(ranked.len())),
        };
        for total in main {
            let explained = self
                .findings_of(total.rule)
                .min_by_key(|finding| finding.cause_unknown);
            let example = explained.map(|finding| match finding.topic {
                Some(_) => format!("{}.", finding.sentence()),
                None => format!(
                    "In {}, {}.",
                    words::short_id(&finding.session),
                    finding.sentence()
                ),
            });
            let title = format!(
                "{}: {}{}.",
                total.rule.name(),
                total.clause(),
                total.unknown_part()
            );
            let summary = Vec::from_iter([title].into_iter().chain(example)).join(" ");
            let lines = [summary].into_iter().chain(self.remedy(total.rule));
            document.fact(
                Tone::Strong.on(total.figure()),
                Vec::from_iter(lines).join("\n"),
            );
        }
        if !others.is_empty() {
            let mention = |total: &&RuleTotal| match total.cost_usd {
                Usd::ZERO => total.rule.name().to_owned(),
                cost => format!("{} {cost}{}", total.rule.name(), total.unknown_part()),
            };
            let (named, rest) = others.split_at(RULES_MENTIONED.min(others.len()));
            let rest = (!rest.is_empty()).then(|| format!("and {} more", rest.len()));
            let mentions = Vec::from_iter(named.iter().map(mention).chain(rest)).join(", ");
            let is_told = main.iter().any(|total| self.triggers(total.rule).is_some());
            let triggers = others
                .iter()
                .find_map(|total| self.triggers(total.rule))
                .filter(|_| !is_told);
            let lines = Vec::from_iter([mentions].into_iter().chain(triggers));
            document.fact(Tone::Strong.on("Also"), lines.join("\n"));
        }
    }

    /// What to do about a rule's findings, and what that risks.
    pub(in crate::report) fn remedy(&self, rule: Rule) -> Vec<String> {
        let total = self.rules.iter().find(|total| total.rule == rule);
        let mut agents = Vec::from_iter(total.into_iter().flat_map(|total| &total.agents));
        let definition = rule.definition();
        agents.dedup_by_key(|agent| &definition.remedy(**agent).advice);
        let names_agent = self.coverage.agents.len() > 1 && definition.claude_remedy.is_some();
        let lines = agents.into_iter().flat_map(|agent| {
            let (remedy, of_agent) = (definition.remedy(*agent), format!(" in {agent}"));
            let of_agent = if names_agent { &of_agent } else { "" };
            [
                format!("Fix{of_agent}: {}", remedy.advice),
                format!("Catch: {}", remedy.catch),
            ]
        });
        self.triggers(rule).into_iter().chain(lines).collect()
    }

    /// The lines of the user's instructions that led to a rule's findings.
    fn triggers(&self, rule: Rule) -> Option<String> {
        let triggers = self
            .findings_of(rule)
            .flat_map(|finding| &finding.delegation_triggers);
        let places: IndexSet<String> = triggers.map(ToString::to_string).collect();
        let shown = Vec::from_iter(places.iter().take(TRIGGERS_SHOWN).map(String::as_str));
        let more = if places.len() > shown.len() {
            " and more; `spawnwise check` shows all"
        } else {
            ""
        };
        (!shown.is_empty()).then(|| {
            format!(
                "The instructions mention subagents at {}{more}.",
                shown.join(", ")
            )
        })
    }

    pub(super) fn list(&self, rule: Rule, document: &mut Document) {
        let Some(total) = self.rules.first() else {
            document.paragraph(format!("No findings of {}.", rule.name()));
            return;
        };
        let spans_sessions = self.findings.iter().any(|finding| finding.topic.is_some());
        let mut table = Table::new([
            Column::number("Cost"),
            Column::text("When").optional(),
            Column::text(if spans_sessions {
                "Top session"
            } else {
                "Session"
            }),
            Column::text("Project").optional(),
            Column::text("What happened").wrapped(),
        ]);
        let mut findings = Vec::from_iter(&self.findings);
        findings.sort_by_key(|finding| Reverse(finding.gross_cost_usd));
        for finding in findings {
            table.row([
                finding.gross_cost_usd.to_string(),
                finding
                    .at
                    .map(|at| self.overview.minute(at))
                    .unwrap_or_default(),
                words::short_id(&finding.session).to_owned(),
                last_name(&finding.project).to_owned(),
                finding.sentence(),
            ]);
        }
        document
            .heading(format!("{}: {}.", rule.name(), total.clause()))
            .table(table);
        document
            .fact(
                "Total",
                format!("{}, if this is your only change", total.gross_cost_usd),
            )
            .fact("Method", total.method);
        document.paragraph(self.remedy(rule).join("\n"));
        if let Some(lines) = &total.remedy.policy_lines {
            document
                .heading("For .codex/spawnwise.toml, which `spawnwise init` creates")
                .code(lines);
        }
    }
}

impl RuleTotal {
    /// What it adds to the dollars at stake, if it is about money at all.
    pub(in crate::report) fn figure(&self) -> String {
        match self.gross_cost_usd {
            Usd::ZERO => words::NONE.to_owned(),
            _ => self.cost_usd.to_string(),
        }
    }

    fn unknown_part(&self) -> String {
        match self.cause_unknown_usd {
            Usd::ZERO => String::new(),
            cost => format!(" ({cost} of unknown cause)"),
        }
    }

    fn clause(&self) -> String {
        let headline = &self.rule.definition().extra;
        let subject = &headline.subject[usize::from(self.count != 1)];
        format!(
            "{} {subject} {}",
            words::thousands(self.count),
            headline.predicate
        )
    }

    /// What it found, and its dollars without the other rules where those differ.
    pub(in crate::report) fn sentence(&self) -> String {
        if self.gross_cost_usd.to_string() == self.cost_usd.to_string() {
            return format!("{}{}.", self.clause(), self.unknown_part());
        }
        format!(
            "{} ({} if it is your only change).",
            self.clause(),
            self.gross_cost_usd
        )
    }
}
