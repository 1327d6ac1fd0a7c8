//! `audit` on one screen, or every finding of one rule.

use jiff::Timestamp;

use super::{Column, Document, Report, Table, Tone, words};
use crate::audit::{
    Audit, CHEAP_MODEL_TURNS, Finding, Overview, QuotaReading, Routed, Rule, RuleTotal,
    SessionTotal,
};
use crate::catalog::Usd;
use crate::ledger::{Kind, names};

const SESSIONS_SHOWN: usize = 5;
/// With more rules than this, the screen has no room for an example of each.
const RULES_WITH_EXAMPLES: usize = 4;
const TRIGGERS_SHOWN: usize = 3;

impl Report for Audit {
    const CSV_ROWS: &str = "findings";

    fn document(&self) -> Document {
        let mut document = Document::default();
        match self.rule {
            Some(rule) => self.list(rule, &mut document),
            None if self.overview.totals.requests == 0 => {
                document.paragraph("No requests found.");
            }
            None => {
                self.overview
                    .describe(&mut document, self.on_routes.as_ref());
                self.overview.list_sessions(&mut document);
                self.summarise_findings(&mut document);
                document.note(self.small_print());
            }
        }
        document
    }
}

impl Audit {
    pub(super) fn findings_of(&self, rule: Rule) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(move |finding| finding.rule == rule)
    }

    fn summarise_findings(&self, document: &mut Document) {
        if self.rules.is_empty() {
            document.paragraph(Tone::Good.on("No findings: no rule saw anything to change."));
            return;
        }
        let claimed: Usd = self.rules.iter().map(|total| total.cost_usd).sum();
        document.heading(format!(
            "Findings: {claimed} at stake, each dollar counted once"
        ));
        for total in &self.rules {
            let dearest = self
                .findings_of(total.rule)
                .next()
                .filter(|_| self.rules.len() <= RULES_WITH_EXAMPLES)
                .map(|finding| {
                    format!(
                        "{} {} (session {}).",
                        finding.path,
                        finding.message,
                        words::short_id(&finding.session)
                    )
                });
            let lines = [headline(total)]
                .into_iter()
                .chain(dearest)
                .chain(self.remedy(total.rule));
            let cost = if total.gross_cost_usd == Usd::ZERO {
                words::NONE.to_owned()
            } else {
                total.cost_usd.to_string()
            };
            document.fact(Tone::Strong.on(cost), lines.collect::<Vec<_>>().join("\n"));
        }
    }

    pub(super) fn remedy(&self, rule: Rule) -> Vec<String> {
        let triggers = self
            .findings_of(rule)
            .flat_map(|finding| &finding.delegation_triggers);
        let places: indexmap::IndexSet<String> = triggers.map(ToString::to_string).collect();
        let shown: Vec<&str> = places
            .iter()
            .take(TRIGGERS_SHOWN)
            .map(String::as_str)
            .collect();
        let more = if places.len() > shown.len() {
            " and more; `spawnwise check` shows all"
        } else {
            ""
        };
        let triggers = (!shown.is_empty())
            .then(|| format!("Codex is asked to delegate at {}{more}.", shown.join(", ")));
        triggers
            .into_iter()
            .chain([format!("Fix: {}", rule.description().remedy)])
            .collect()
    }

    /// What the dollars and the estimates rest on.
    pub(super) fn caveats(&self) -> Vec<String> {
        let mut sentences = vec![words::price_basis(&self.overview.totals)];
        if self
            .overview
            .sessions
            .iter()
            .any(|session| session.quota_points.is_some())
        {
            sentences.push(
                "Quota points are estimates: the rise of the logged readings while a session ran."
                    .to_owned(),
            );
        }
        if self
            .on_routes
            .as_ref()
            .is_some_and(|routed| routed.high_usd > routed.low_usd)
        {
            sentences.push(format!(
                "The range on routes allows a cheaper model {CHEAP_MODEL_TURNS} times the turns."
            ));
        }
        sentences
    }

    fn small_print(&self) -> String {
        let mut sentences = self.caveats();
        let rule = self.rules.first().map(|total| total.rule.name());
        sentences.extend(
            rule.map(|rule| {
                format!("\nEvery case and its method: `spawnwise audit --rule {rule}`")
            }),
        );
        let session = self
            .overview
            .sessions
            .first()
            .map(|session| words::short_id(&session.session));
        sentences.extend(
            session.map(|session| {
                format!("\nOne session, agent by agent: `spawnwise tree {session}`")
            }),
        );
        sentences.join(" ")
    }

    fn list(&self, rule: Rule, document: &mut Document) {
        let Some(total) = self.rules.first() else {
            document.paragraph(format!("No findings of {}.", rule.name()));
            return;
        };
        let mut table = Table::new([
            Column::number("Cost"),
            Column::text("When"),
            Column::text("Session"),
            Column::text("Project").optional(),
            Column::text("What happened").wrapped(),
        ]);
        for finding in &self.findings {
            table.row([
                finding.gross_cost_usd.to_string(),
                finding
                    .at
                    .map(|at| self.overview.minute(at))
                    .unwrap_or_default(),
                words::short_id(&finding.session).to_owned(),
                last_name(&finding.project).to_owned(),
                format!("{} {}", finding.path, finding.message),
            ]);
        }
        document.heading(headline(total)).table(table);
        document
            .fact("Total", total.gross_cost_usd.to_string())
            .fact("Method", total.method);
        document.paragraph(self.remedy(rule).join("\n"));
    }
}

pub(super) fn headline(total: &RuleTotal) -> String {
    let description = total.rule.description();
    let subject = description.subject[usize::from(total.count != 1)];

    let is_visible = total.gross_cost_usd.to_string() != total.cost_usd.to_string();
    let elsewhere = if is_visible {
        format!(" ({} in all)", total.gross_cost_usd)
    } else {
        String::new()
    };
    format!(
        "{}: {} {subject} {}{elsewhere}.",
        description.name,
        words::thousands(total.count),
        description.predicate
    )
}

pub(super) fn last_name(path: &str) -> &str {
    names(path).next_back().unwrap_or(path)
}

impl Overview {
    fn day(&self, at: Timestamp) -> String {
        self.zone.to_datetime(at).date().to_string()
    }

    pub(super) fn minute(&self, at: Timestamp) -> String {
        self.zone
            .to_datetime(at)
            .strftime("%Y-%m-%d %H:%M")
            .to_string()
    }

    pub(super) fn period(&self) -> String {
        let mut days: Vec<String> = self
            .first_request
            .into_iter()
            .chain(self.last_request)
            .map(|at| self.day(at))
            .collect();
        days.dedup();
        days.join(" to ")
    }

    fn describe(&self, document: &mut Document, routed: Option<&Routed>) {
        document.heading(format!("Codex usage, {}", self.period()));
        let total = format!(
            "{} for {} tokens, {} in {}",
            words::cost(&self.totals),
            words::tokens(self.totals.tokens.total()),
            words::count(self.totals.requests as usize, "request"),
            words::count(self.sessions.len(), "session"),
        );
        document.fact("Total", Tone::Strong.on(total));
        let subagents = match self.subagent_threads {
            0 => "none".to_owned(),
            threads => format!(
                "{}, {} of the total, in {}",
                words::cost(&self.subagents),
                words::percent(self.subagents.cost.ratio(self.totals.cost)),
                words::count(threads, "thread"),
            ),
        };
        document.fact("Subagents", subagents);
        if let Some(routed) = routed.filter(|routed| routed.actual_usd > Usd::ZERO) {
            document.fact("Routed", on_routes(routed));
        }
        let others = [
            (Kind::Review, "reviews"),
            (Kind::Guardian, "approval reviews"),
            (Kind::Compaction, "compactions"),
        ];
        let other = |(kind, name)| Some(format!("{name} {}", words::cost(self.kinds.get(&kind)?)));
        let others: Vec<String> = others.into_iter().filter_map(other).collect();
        if !others.is_empty() {
            document.fact("Also", others.join(", "));
        }
        document.fact(
            "Cache",
            format!(
                "{} of input was read from the cache",
                words::percent(self.cache_hit_rate)
            ),
        );
        if let Some(quota) = &self.quota {
            document.fact("Quota", self.quota_lines(quota));
        }
    }

    pub(super) fn quota_lines(&self, quota: &QuotaReading) -> String {
        let windows = quota.windows.iter().map(|window| {
            let verb = if window.has_reset {
                "was reset"
            } else {
                "resets"
            };
            let reset = window
                .resets_at
                .map(|at| format!(", {verb} {}", self.minute(at)))
                .unwrap_or_default();
            format!(
                "{:.0}% of the {} limit{reset}",
                window.used_percent,
                words::window(window.minutes)
            )
        });
        let read = format!("as last read, {}", self.minute(quota.at));
        windows.chain([read]).collect::<Vec<_>>().join("\n")
    }

    fn list_sessions(&self, document: &mut Document) {
        let shown = &self.sessions[..self.sessions.len().min(SESSIONS_SHOWN)];
        let mut columns = vec![
            Column::text("Session"),
            Column::text("Last used"),
            Column::text("Project").elided(),
            Column::number("Cost"),
            Column::number("Subagents"),
            Column::number("Tokens").optional(),
        ];
        if shown.iter().any(|session| session.quota_points.is_some()) {
            columns.extend([
                Column::number("Week pts"),
                Column::number("5h pts").optional(),
            ]);
        }
        let mut table = Table::new(columns);
        for session in shown {
            let [week, five_hours] = session.points();
            table.row([
                words::short_id(&session.session).to_owned(),
                self.day(session.last_request),
                last_name(&session.project).to_owned(),
                words::cost(&session.total),
                session.subagent_share(),
                words::tokens(session.total.tokens.total()),
                week,
                five_hours,
            ]);
        }
        document.heading("Costliest sessions").table(table);
    }
}

impl SessionTotal {
    pub(super) fn subagent_share(&self) -> String {
        let share = self.subagents.cost.ratio(self.total.cost);
        words::percent(share.filter(|_| self.subagents.requests > 0))
    }

    /// Of the weekly quota, then of the five-hour one.
    pub(super) fn points(&self) -> [String; 2] {
        match self.quota_points {
            Some(points) => [points.weekly, points.five_hour].map(|points| format!("~{points:.0}")),
            None => [words::NONE; 2].map(str::to_owned),
        }
    }
}

pub(super) fn on_routes(routed: &Routed) -> String {
    let routes = if routed.default_routes {
        "the default routes"
    } else {
        "your policy's routes"
    };
    let range = match (routed.low_usd, routed.high_usd) {
        (low, _) if low == routed.actual_usd => {
            return format!(
                "the same price a token on {routes}; a lower effort and a clean context would use fewer"
            );
        }
        (low, high) if low == high => low.to_string(),
        (low, high) => format!("{low} to {high}"),
    };
    format!("{range} for the same subagent tokens on {routes}")
}
