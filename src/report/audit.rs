//! `audit` on one screen, or every finding of one rule.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::words::last_name;
use super::{Column, Document, Report, Table, Tone, words};
use crate::audit::{
    Audit, CHEAP_MODEL_TURNS, Finding, Overview, QuotaReading, Routed, Rule, RuleTotal,
    SessionTotal,
};
use crate::catalog::Usd;
use crate::ledger::Limit;
use crate::ledger::usage::Row;
use crate::model::{Kind, Tally};

const SESSIONS_SHOWN: usize = 5;
const SETTINGS_SHOWN: usize = 3;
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
                self.close(&mut document);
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
        let claimed = self.at_stake();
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
                        "{}{} {} (session {}).",
                        if total.count > 1 { "Example: " } else { "" },
                        finding.path,
                        finding.message,
                        words::short_id(&finding.session)
                    )
                });
            let lines = [format!("{}: {}", total.rule.name(), total.sentence())]
                .into_iter()
                .chain(dearest)
                .chain(self.remedy(total.rule));

            document.fact(
                Tone::Strong.on(total.figure()),
                lines.collect::<Vec<_>>().join("\n"),
            );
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
        let mut sentences = Vec::from_iter(words::coverage(&self.coverage));
        sentences.push(words::price_basis(&self.overview.totals));
        if self
            .overview
            .sessions
            .iter()
            .any(|session| session.quota_points.is_some())
        {
            sentences.push(
                "Quota points (pts) are estimates: the rise of the logged readings while a session ran."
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

    /// The small print, and the commands that show more.
    fn close(&self, document: &mut Document) {
        document.note(self.caveats().join(" "));
        if let Some(total) = self.rules.first() {
            let command = format!("`spawnwise audit --rule {}`", total.rule.name());
            document.fact("Every case, with the method", command);
        }
        if let Some(dearest) = self.overview.sessions.first() {
            let command = format!("`spawnwise tree {}`", words::short_id(&dearest.session));
            document.fact("One session, agent by agent", command);
        }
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
        let title = format!("{}: {}.", rule.name(), total.clause());
        document.heading(title).table(table);
        document
            .fact("Total", total.gross_cost_usd.to_string())
            .fact("Method", total.method);
        document.paragraph(self.remedy(rule).join("\n"));
    }
}

impl RuleTotal {
    /// What it adds to the dollars at stake, if it is about money at all.
    pub(super) fn figure(&self) -> String {
        match self.gross_cost_usd {
            Usd::ZERO => words::NONE.to_owned(),
            _ => self.cost_usd.to_string(),
        }
    }

    fn clause(&self) -> String {
        let description = self.rule.description();
        let subject = description.subject[usize::from(self.count != 1)];
        format!(
            "{} {subject} {}",
            words::thousands(self.count),
            description.predicate
        )
    }

    /// What it found, and the dollars of that which its figure leaves to other rules.
    pub(super) fn sentence(&self) -> String {
        if self.gross_cost_usd.to_string() == self.cost_usd.to_string() {
            return format!("{}.", self.clause());
        }
        let rest = self.gross_cost_usd - self.cost_usd;
        format!("{} (plus {rest} in other findings).", self.clause())
    }
}

/// By cost, or by tokens where some of `whole` has no price.
fn share(part: &Tally, whole: &Tally) -> String {
    let of_tokens = || part.tokens.total() as f64 / whole.tokens.total().max(1) as f64;
    let of_cost = part
        .cost
        .ratio(whole.cost)
        .filter(|_| whole.unpriced_models.is_empty());
    words::percent(of_cost.unwrap_or_else(of_tokens))
}

/// `40% of the total`, or `40% of all tokens` where the total leaves a model out.
pub(super) fn share_of_total(part: &Tally, whole: &Tally) -> String {
    let basis = if whole.unpriced_models.is_empty() {
        "the total"
    } else {
        "all tokens"
    };
    format!("{} of {basis}", share(part, whole))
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
                "{}, {}, in {}",
                words::cost(&self.subagents),
                share_of_total(&self.subagents, &self.totals),
                words::count(threads, "thread"),
            ),
        };
        document.fact("Subagents", subagents);
        if let Some(routed) = routed.filter(|routed| routed.actual_usd > Usd::ZERO) {
            document.fact("Routed", on_routes(routed));
        }
        document.fact("Models", self.main_settings());
        let others = [
            (Kind::Review, "reviews"),
            (Kind::Guardian, "approval reviews"),
            (Kind::Compaction, "compactions"),
        ];
        let other = |(kind, name)| Some(format!("{name} {}", words::cost(self.kinds.get(&kind)?)));
        let others: Vec<String> = others.into_iter().filter_map(other).collect();
        if !others.is_empty() {
            document.fact("Overhead", others.join(", "));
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

    fn main_settings(&self) -> String {
        let part = |row: &Row| {
            format!(
                "{}:{} {}",
                row.keys[0],
                row.keys[1],
                share(&row.tally, &self.totals)
            )
        };
        let mut settings: Vec<&Row> = self.settings.iter().collect();
        let is_by_tokens = !self.totals.unpriced_models.is_empty();
        if is_by_tokens {
            settings.sort_by_key(|row| std::cmp::Reverse(row.tally.tokens.total()));
        }
        let parts: Vec<String> = settings
            .into_iter()
            .take(SETTINGS_SHOWN)
            .map(part)
            .collect();
        parts.join(", ") + if is_by_tokens { " (of all tokens)" } else { "" }
    }

    pub(super) fn quota_lines(&self, quota: &QuotaReading) -> String {
        let windows = quota.windows.iter().map(|window| {
            let verb = if window.has_reset {
                "which was reset"
            } else {
                "which resets"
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
            Column::text(if shown.iter().any(|session| session.title.is_some()) {
                "Repo and title"
            } else {
                "Repo"
            })
            .elided(),
            Column::number("Cost"),
            Column::number("Subagents"),
            Column::number("Tokens").optional(),
        ];
        let limits = limits_of(shown);
        columns.extend(
            limits
                .iter()
                .enumerate()
                .map(|(position, limit)| match position {
                    0 => points_column(*limit),
                    _ => points_column(*limit).optional(),
                }),
        );
        let mut table = Table::new(columns);
        for session in shown {
            let figures = [
                words::short_id(&session.session).to_owned(),
                self.day(session.last_request),
                session.name(),
                words::cost(&session.total),
                session.subagent_share(),
                words::tokens(session.total.tokens.total()),
            ];
            table.row(figures.into_iter().chain(session.points(&limits)));
        }
        document.heading("Costliest sessions").table(table);
    }
}

impl SessionTotal {
    /// `shop@fix-cart: Fix the cart total`
    pub(super) fn name(&self) -> String {
        let branch = self
            .branch
            .as_ref()
            .map(|branch| format!("@{branch}"))
            .unwrap_or_default();
        let title = self
            .title
            .as_ref()
            .map(|title| format!(": {}", words::title(title)));
        format!(
            "{}{branch}{}",
            last_name(&self.repo),
            title.unwrap_or_default()
        )
    }

    pub(super) fn subagent_share(&self) -> String {
        match self.subagents.requests {
            0 => words::NONE.to_owned(),
            _ => share(&self.subagents, &self.total),
        }
    }

    pub(super) fn points(&self, limits: &BTreeSet<Limit>) -> impl Iterator<Item = String> {
        limits.iter().map(|limit| {
            let points = self.quota_points.as_ref().and_then(|all| all.get(limit));
            points.map_or(words::NONE.to_owned(), |points| format!("~{points:.0}"))
        })
    }
}

/// The limits of which any of `sessions` has readings.
pub(super) fn limits_of(sessions: &[SessionTotal]) -> BTreeSet<Limit> {
    let points = sessions.iter().flat_map(|session| &session.quota_points);
    points.flat_map(|points| points.keys().copied()).collect()
}

pub(super) fn points_column(limit: Limit) -> Column {
    Column::number(match limit {
        Limit::Weekly => "Week pts",
        Limit::FiveHour => "5h pts",
        Limit::Monthly => "Month pts",
    })
}

pub(super) fn on_routes(routed: &Routed) -> String {
    let routes = if routed.default_routes {
        "the default routes"
    } else {
        "your policy's routes"
    };
    let (low, high) = (routed.low_usd, routed.high_usd);
    let mut text = if low == high {
        format!(
            "{low} for the same subagent tokens on {routes}, which give no child a cheaper model"
        )
    } else {
        format!("{low} to {high} for the same subagent tokens on {routes}")
    };
    if routed.unpriced_requests > 0 {
        let requests = words::count(routed.unpriced_requests as usize, "request");
        text += &format!(" (leaving out {requests} without a price)");
    }
    text
}
