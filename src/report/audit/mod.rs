//! `audit` on one screen, or every finding of one rule.

mod findings;

use std::cmp::Ordering;
use std::collections::BTreeSet;

use jiff::Timestamp;

use super::words::last_name;
use super::{Column, Document, Report, Table, Tone, profile, words};
use crate::audit::{
    Audit, CHEAP_MODEL_TURNS, Overview, PolicyRecord, QuotaReading, QuotaWindow, Routed,
    SessionTotal,
};
use crate::catalog::Usd;
use crate::ledger::usage::UsageRow;
use crate::ledger::{Coverage, Limit};
use crate::model::{Agent, Kind, Tally};

pub const SESSIONS_SHOWN: usize = 3;
const SETTINGS_SHOWN: usize = 3;
const SOURCES_SHOWN: usize = 3;

impl Report for Audit {
    const CSV_ROWS: &str = "findings";

    fn document(&self) -> Document {
        let mut document = Document::default();
        match self.rule {
            Some(rule) => self.list(rule, &mut document),
            None if self.overview.totals.requests == 0 => {
                document.paragraph(words::nothing_found(&self.coverage));
            }
            None => {
                let (agents, period) = (words::agents(&self.coverage), self.overview.period());
                document.heading(format!("{agents} usage, {period}"));
                self.overview
                    .describe(&mut document, self.on_routes.as_ref(), &self.coverage);
                self.policy.describe(&mut document);
                document.table(self.where_it_went());
                self.summarise_findings(&mut document);
                self.overview.list_sessions(&mut document);
                self.close(&mut document);
            }
        }
        document
    }
}

impl PolicyRecord {
    fn describe(&self, document: &mut Document) {
        let Self {
            rewritten,
            bounced,
            refused,
            saving_usd,
            unpriced_requests,
        } = *self;
        if rewritten + bounced + refused == 0 {
            return;
        }
        let mut line = format!("{rewritten} rewritten");
        line.extend((bounced > 0).then(|| format!(", {bounced} bounced")));
        line.extend((refused > 0).then(|| format!(", {refused} refused")));
        line.extend(match saving_usd.cmp(&Usd::ZERO) {
            Ordering::Greater => Some(format!(", about {saving_usd} saved (an estimate)")),
            Ordering::Less => Some(format!(
                ", about {} more spent (an estimate)",
                Usd::ZERO - saving_usd
            )),
            Ordering::Equal => None,
        });
        let unpriced = words::count(unpriced_requests as usize, "request");
        line.extend(
            (unpriced_requests > 0).then(|| format!(", leaving out {unpriced} without a price")),
        );
        document.fact("Policy", line);
    }
}

impl Audit {
    /// The largest sources. `profile` has the rest.
    fn where_it_went(&self) -> Table {
        let totals = &self.overview.totals;
        let mut table = Table::new([
            Column::text("Where it went").wrapped(),
            Column::number("Cost"),
            Column::number("Share"),
        ]);
        let rows = self
            .sources
            .iter()
            .filter(|row| row.cost_usd > Usd::ZERO || row.tokens_read > 0);
        for row in rows.take(SOURCES_SHOWN) {
            let [cost, share] = profile::cost_cells(row.cost_usd, row.tokens_read, totals);
            table.row([profile::source_name(row.source).to_owned(), cost, share]);
        }
        table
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
            sentences.push("~ is an estimate.".to_owned());
        }
        if self
            .on_routes
            .as_ref()
            .is_some_and(|routed| routed.high_usd > routed.low_usd)
        {
            sentences.push(format!(
                "The upper \"If routed\" figure assumes that a cheaper model needs {CHEAP_MODEL_TURNS} times the turns."
            ));
        }
        sentences
    }

    /// The small print, and the commands that show more.
    fn close(&self, document: &mut Document) {
        let rule = self
            .rules_by_saving()
            .first()
            .map(|total| total.rule.name());
        let costliest = self.overview.sessions.first();
        let commands = [
            rule.map(|rule| match self.in_full {
                true => format!("spawnwise audit --rule {rule}"),
                false => "spawnwise audit --all".to_owned(),
            }),
            costliest.map(|it| format!("spawnwise profile {}", words::short_id(&it.session))),
            self.setup_command().map(str::to_owned),
        ];
        let commands = Vec::from_iter(commands.into_iter().flatten()).join("`, `");
        document.note(format!("{}\nNext: `{commands}`", self.caveats().join(" ")));
    }

    /// Set if subagents ran without a policy.
    fn setup_command(&self) -> Option<&'static str> {
        let routed = self.on_routes.as_ref()?;
        routed
            .default_routes
            .then(|| match Vec::from_iter(&self.coverage.agents)[..] {
                [Agent::Claude] => "spawnwise setup --agent claude",
                [_, _] => "spawnwise setup --agent all",
                _ => "spawnwise setup",
            })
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

    fn describe(&self, document: &mut Document, routed: Option<&Routed>, coverage: &Coverage) {
        let total = format!(
            "{}{} for {} tokens, {} in {}",
            if coverage.is_lower_bound() {
                "At least "
            } else {
                ""
            },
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
            document.fact("If routed", on_routes(routed));
        }
        document.fact("Models", self.main_settings());
        let others = [
            (Kind::Review, "reviews"),
            (Kind::Guardian, "approval reviews"),
            (Kind::Compaction, "compactions"),
            (Kind::Advisor, "advisor"),
        ];
        let other = |(kind, name)| Some(format!("{name} {}", words::cost(self.kinds.get(&kind)?)));
        let others: Vec<String> = others.into_iter().filter_map(other).collect();
        if !others.is_empty() {
            document.fact("Overhead", others.join(", "));
        }
        let average = words::tokens(self.totals.tokens.input / self.totals.requests.max(1));
        document.fact(
            "Context",
            format!(
                "{average} tokens in the average request, {} of them cached",
                words::percent(self.cache_hit_rate)
            ),
        );
        if let Some(quota) = &self.quota {
            let has_reset = quota.windows.iter().all(|window| window.has_reset);
            document.fact(
                "Quota",
                if has_reset {
                    self.expired_quota(quota)
                } else {
                    self.quota_lines(quota)
                },
            );
        }
    }

    fn main_settings(&self) -> String {
        let part = |row: &UsageRow| {
            format!(
                "{}:{} {}",
                row.keys[0],
                row.keys[1],
                share(&row.tally, &self.totals)
            )
        };
        let mut settings: Vec<&UsageRow> = self.settings.iter().collect();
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

    /// A reading that no longer holds is worth only one line.
    fn expired_quota(&self, quota: &QuotaReading) -> String {
        let used = |window: &QuotaWindow| {
            format!(
                "{:.0}% of {}",
                window.used_percent,
                words::window(window.minutes)
            )
        };
        let windows = Vec::from_iter(quota.windows.iter().map(used));
        format!(
            "{} limit on {} (reset since then)",
            windows.join(", "),
            self.day(quota.at)
        )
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
        // A title says most, so in a narrow terminal the repo and the day give way to it.
        let has_titles = shown.iter().any(|session| session.title.is_some());
        let repo = Column::text("Repo");
        let mut columns = vec![Column::text("Top sessions")];
        columns.extend(has_titles.then(|| Column::text("Title").cut_short()));
        columns.extend([
            if has_titles {
                repo.optional()
            } else {
                repo.elided()
            },
            Column::text("Last used").optional(),
            Column::number("Cost"),
            Column::number("Subagents"),
        ]);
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
            let mut cells = vec![words::short_id(&session.session).to_owned()];
            let title = session.title.as_deref().unwrap_or(last_name(&session.repo));
            cells.extend(has_titles.then(|| words::title(title)));
            cells.extend([
                session.place(),
                self.day(session.last_request),
                words::cost(&session.total),
                session.subagent_share(),
            ]);
            table.row(cells.into_iter().chain(session.points(&limits)));
        }
        document.table(table);
    }
}

impl SessionTotal {
    /// `shop@fix-cart`
    pub(super) fn place(&self) -> String {
        let branch = self.branch.as_ref().map(|branch| format!("@{branch}"));
        format!("{}{}", last_name(&self.repo), branch.unwrap_or_default())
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
        Limit::Weekly => "% of week",
        Limit::FiveHour => "% of 5h",
        Limit::Monthly => "% of month",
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
            "the subagents would have cost {low} on {routes}, which give none of them a cheaper model"
        )
    } else {
        format!("the subagents would have cost {low} to {high} on {routes}")
    };
    if routed.unpriced_requests > 0 {
        let requests = words::count(routed.unpriced_requests as usize, "request");
        text += &format!(" (leaving out {requests} without a price)");
    }
    text
}
