//! The page of `audit`.

mod agents;
mod context;
mod lower_bounds;
mod profile;
mod quota;
mod sessions;
mod short_ids;
mod spending;
mod timeline;

use super::{CellExtras, Layout, Page, PageBlock, PageCell, PageTable, Tile};
use crate::audit::{Audit, RuleTotal};
use crate::catalog::{PriceList, Usd};
use crate::ledger::Selection;
use crate::model::Agent;
use crate::report::audit::{on_routes, share_of_total};
use crate::report::words::last_name;
use crate::report::{Column, Report, Tone, words};
use short_ids::ShortIds;

/// `selection` is what `audit` was made from.
pub fn page(audit: &Audit, selection: Selection<'_>, prices: &PriceList) -> Page {
    let overview = &audit.overview;
    let mut page = Page::new(
        format!("{} usage", words::agents(&audit.coverage)),
        period(audit),
        &audit.document(),
    );
    if overview.totals.requests == 0 {
        page.push(PageBlock::paragraph(
            Tone::Plain,
            words::nothing_found(&audit.coverage),
        ));
    } else {
        let ids = ShortIds::new(overview.sessions.iter().map(|total| total.session.as_str()));
        page.sources = context::layers();
        page.push(tiles(audit, selection));
        if let reasons @ [_, ..] = &lower_bounds::of_total(audit)[..] {
            let text = format!("The total is a lower bound: {}.", reasons.join("; "));
            page.push(PageBlock::paragraph(Tone::Caution, text));
        }
        for sentence in words::coverage(&audit.coverage) {
            page.push(PageBlock::note(sentence));
        }
        if audit.coverage.agents.len() > 1 {
            spending::by_agent(&mut page, selection, &overview.totals);
        }
        profile::icicle(&mut page, selection, prices);
        context::of_most_expensive(&mut page, selection, audit, prices, &ids);
        spending::by_day(&mut page, selection);
        spending::by_kind(&mut page, selection, &overview.totals);
        if let Some(routed) = audit
            .on_routes
            .as_ref()
            .filter(|routed| routed.actual_usd > Usd::ZERO)
        {
            page.push(PageBlock::facts([("If routed", on_routes(routed))]));
        }
        quota::over_time(&mut page, selection, audit, &ids);
        spending::by_setting(&mut page, &overview.settings);
        findings(&mut page, audit, &ids);
        page.section("Sessions")
            .push(sessions::table(audit, selection, prices, &ids))
            .push(PageBlock::note(sessions::LEGEND))
            .push(PageBlock::note(audit.caveats().join(" ")));
    }
    if !audit.coverage.warnings.is_empty() {
        let mut table = PageTable::new([Column::text("Code"), Column::text("Warning").wrapped()]);
        for notice in &audit.coverage.warnings {
            table.row([notice.code.to_owned(), notice.message.clone()]);
        }
        page.section("Warnings")
            .push(table.into_block("warnings", Layout::List));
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

/// Names the agent under a session's id, and lets a table be filtered by it. A page of one agent needs neither.
fn agent_label(audit: &Audit, agent: Agent) -> CellExtras {
    let name = match audit.coverage.agents.len() {
        0 | 1 => String::new(),
        _ => agent.to_string(),
    };
    CellExtras {
        note: name.clone(),
        agent: name,
        ..CellExtras::default()
    }
}

fn tiles(audit: &Audit, selection: Selection<'_>) -> PageBlock {
    let overview = &audit.overview;
    let totals = &overview.totals;
    let subagents_are_incomplete = lower_bounds::applies_to_subagents(selection);
    let subagents = match (overview.subagent_threads, subagents_are_incomplete) {
        (0, false) => "No session used subagents".to_owned(),
        (0, true) => "Their logs are missing".to_owned(),
        (threads, _) => format!(
            "{}, in {}",
            share_of_total(&overview.subagents, totals),
            words::count(threads, "thread")
        ),
    };
    let tiles = vec![
        Tile {
            is_lower_bound: !lower_bounds::of_total(audit).is_empty(),
            ..Tile::new(
                "Cost at list prices",
                words::cost(totals),
                format!(
                    "{} in {}",
                    words::count(totals.requests as usize, "request"),
                    words::count(overview.sessions.len(), "session")
                ),
            )
        },
        Tile {
            is_lower_bound: subagents_are_incomplete,
            ..Tile::new("Subagents", words::cost(&overview.subagents), subagents)
        },
        Tile::new(
            "At stake",
            audit.at_stake().to_string(),
            format!(
                "the cost in {} from {}",
                words::count(audit.findings.len(), "finding"),
                words::count(audit.rules.len(), "rule")
            ),
        ),
        Tile::new(
            "Tokens",
            words::tokens(totals.tokens.total()),
            format!(
                "{} of input from the cache",
                words::percent(overview.cache_hit_rate)
            ),
        ),
    ];
    PageBlock::Tiles { tiles }
}

fn findings(page: &mut Page, audit: &Audit, ids: &ShortIds<'_>) {
    page.section("Findings")
        .push(match (audit.rule, audit.rules.is_empty()) {
            (Some(rule), _) => {
                PageBlock::note(format!("Only the findings of {} are shown.", rule.name()))
            }
            (None, true) => PageBlock::paragraph(Tone::Good, "No rule found anything to change."),
            (None, false) => PageBlock::note(
                "Most expensive first. Each dollar is counted once, so the amounts add up.",
            ),
        });
    for total in &audit.rules {
        let remedy = audit.remedy(total.rule).into_iter();
        // Below the remedies of two agents, it would be unclear whose lines these are.
        let policy_lines = total
            .remedy
            .policy_lines
            .as_ref()
            .filter(|_| total.agents.len() == 1);
        let policy_lines = policy_lines.map(|lines| PageBlock::Code {
            text: lines.to_owned(),
        });
        let cases = PageBlock::fold(
            format!(
                "{}, and how the cost is calculated",
                words::count(total.count, "case")
            ),
            cases(audit, total, ids),
        );

        page.push(PageBlock::Card {
            figure: total.figure(),
            tone: Tone::Plain,
            title: total.rule.name().to_owned(),
            blocks: [total.sentence()]
                .into_iter()
                .chain(remedy)
                .map(|line| PageBlock::paragraph(Tone::Plain, line))
                .chain(policy_lines)
                .chain([cases])
                .collect(),
        });
    }
}

/// The method of a rule, and its cases. Their column `Cost` adds up to the rule's figure.
fn cases(audit: &Audit, total: &RuleTotal, ids: &ShortIds<'_>) -> Vec<PageBlock> {
    let mut blocks = vec![PageBlock::note(total.method)];
    let mut columns = vec![
        Column::text("Session"),
        Column::text("When").optional(),
        Column::text("Project").optional(),
        Column::text("What happened").wrapped(),
        Column::number("Cost"),
    ];
    if total.gross_cost_usd != total.cost_usd {
        columns.push(Column::number("In other findings").optional());
        blocks.push(PageBlock::note(format!(
            "The costs below add up to {}, apart from rounding. Another {} of these cases is already counted in other findings.",
            total.cost_usd,
            total.gross_cost_usd - total.cost_usd
        )));
    }
    if audit
        .findings_of(total.rule)
        .any(|finding| finding.topic.is_some())
    {
        blocks.push(PageBlock::note(
            "Each case is a total over all sessions. The link leads to the session where it cost most.",
        ));
    }
    let mut table = PageTable::new(columns);
    for finding in audit.findings_of(total.rule) {
        let rest = [
            finding
                .at
                .map(|at| audit.overview.minute(at))
                .unwrap_or_default(),
            last_name(&finding.project).to_owned(),
            finding.sentence(),
            finding.cost_usd.to_string(),
            (finding.gross_cost_usd - finding.cost_usd).to_string(),
        ];
        let session = ids.link(&finding.session, agent_label(audit, finding.agent));
        table.row([session].into_iter().chain(rest.map(PageCell::from)));
    }
    blocks.push(table.into_block("cases", Layout::List));
    blocks
}
