//! The page of `audit`.

mod quota;
mod sessions;
mod spending;
mod timeline;

use super::table::{Layout, Rich};
use super::{Block, Cell, Page, Table, Tile};
use crate::audit::{Audit, RuleTotal};
use crate::catalog::Usd;
use crate::ledger::Selection;
use crate::report::audit::{on_routes, share_of_total};
use crate::report::words::last_name;
use crate::report::{Column, Report, Tone, words};

/// `selection` is what `audit` was made from.
pub fn page(audit: &Audit, selection: Selection<'_>) -> Page {
    let overview = &audit.overview;
    let mut page = Page::new("Codex usage", period(audit), &audit.document());
    if overview.totals.requests == 0 {
        page.push(Block::paragraph(Tone::Plain, "No requests found."));
    } else {
        page.push(tiles(audit));
        spending::by_day(&mut page, selection);
        spending::by_kind(&mut page, selection, &overview.totals);
        if let Some(routed) = audit
            .on_routes
            .as_ref()
            .filter(|routed| routed.actual_usd > Usd::ZERO)
        {
            page.push(Block::facts([("Routed", on_routes(routed))]));
        }
        quota::over_time(&mut page, selection, overview);
        spending::by_setting(&mut page, &overview.settings);
        findings(&mut page, audit);
        page.section("Sessions")
            .push(sessions::table(audit, selection))
            .push(Block::note(sessions::LEGEND))
            .push(Block::note(audit.caveats().join(" ")));
    }
    if !audit.coverage.warnings.is_empty() {
        let mut table = Table::new(
            "warnings",
            Layout::List,
            [Column::text("Code"), Column::text("Warning").wrapped()],
        );
        for notice in &audit.coverage.warnings {
            table.row([notice.code.to_owned(), notice.message.clone()]);
        }
        page.section("Warnings").push(Block::Table(table));
    }
    page
}

fn period(audit: &Audit) -> String {
    let overview = &audit.overview;
    match (overview.period(), overview.zone.iana_name()) {
        (days, Some(zone)) if !days.is_empty() => format!("{days} ({zone})"),
        (days, _) => days,
    }
}

fn tiles(audit: &Audit) -> Block {
    let overview = &audit.overview;
    let totals = &overview.totals;

    let threads = words::count(overview.subagent_threads, "thread");
    let tiles = vec![
        Tile {
            label: "Cost at list prices",
            figure: words::cost(totals),
            note: format!(
                "{} in {}",
                words::count(totals.requests as usize, "request"),
                words::count(overview.sessions.len(), "session")
            ),
        },
        Tile {
            label: "Subagents",
            figure: words::cost(&overview.subagents),
            note: format!(
                "{}, in {threads}",
                share_of_total(&overview.subagents, totals)
            ),
        },
        Tile {
            label: "At stake",
            figure: audit.at_stake().to_string(),
            note: format!(
                "{} under {}",
                words::count(audit.findings.len(), "finding"),
                words::count(audit.rules.len(), "rule")
            ),
        },
        Tile {
            label: "Tokens",
            figure: words::tokens(totals.tokens.total()),
            note: format!(
                "{} of input from the cache",
                words::percent(overview.cache_hit_rate)
            ),
        },
    ];
    Block::Tiles { tiles }
}

fn findings(page: &mut Page, audit: &Audit) {
    page.section("Findings")
        .push(match (audit.rule, audit.rules.is_empty()) {
            (Some(rule), _) => Block::note(format!("Only those of {} are shown.", rule.name())),
            (None, true) => Block::paragraph(Tone::Good, "No rule saw anything to change."),
            (None, false) => {
                Block::note("Dearest first. Each dollar is counted once, so the amounts add up.")
            }
        });
    for total in &audit.rules {
        let remedy = audit.remedy(total.rule).into_iter();
        let cases = Block::fold(
            format!("{} and the method", words::count(total.count, "case")),
            vec![Block::note(total.method), cases(audit, total)],
        );

        page.push(Block::Card {
            figure: total.figure(),
            tone: Tone::Plain,
            title: total.rule.name().to_owned(),
            blocks: [total.sentence()]
                .into_iter()
                .chain(remedy)
                .map(|line| Block::paragraph(Tone::Plain, line))
                .chain([cases])
                .collect(),
        });
    }
}

fn cases(audit: &Audit, total: &RuleTotal) -> Block {
    let columns = [
        Column::text("Session"),
        Column::text("When").optional(),
        Column::text("Project").optional(),
        Column::text("What happened").wrapped(),
        Column::number("Cost"),
    ];
    let mut table = Table::new("cases", Layout::List, columns);
    for finding in audit.findings_of(total.rule) {
        let session = Rich {
            link: finding.session.clone(),
            ..Rich::new(words::short_id(&finding.session))
        };
        let rest = [
            finding
                .at
                .map(|at| audit.overview.minute(at))
                .unwrap_or_default(),
            last_name(&finding.project).to_owned(),
            format!("{} {}", finding.path, finding.message),
            finding.gross_cost_usd.to_string(),
        ];
        table.row(
            [Cell::from(session)]
                .into_iter()
                .chain(rest.map(Cell::from)),
        );
    }
    Block::Table(table)
}
