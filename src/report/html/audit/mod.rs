//! The page of `audit`.

mod agents;
mod context;
mod profile;
mod quota;
mod sessions;
mod short_ids;
mod spending;
mod timeline;

use super::{Block, Layout, Page, PageCell, PageTable, Tile};
use crate::audit::{Audit, RuleTotal};
use crate::catalog::{PriceList, Usd};
use crate::ledger::Selection;
use crate::report::audit::{on_routes, share_of_total};
use crate::report::words::last_name;
use crate::report::{Column, Report, Tone, words};
use short_ids::ShortIds;

/// `selection` is what `audit` was made from.
pub fn page(audit: &Audit, selection: Selection<'_>, prices: &PriceList) -> Page {
    let overview = &audit.overview;
    let mut page = Page::new("Codex usage", period(audit), &audit.document());
    if overview.totals.requests == 0 {
        page.push(Block::paragraph(Tone::Plain, "No requests found."));
    } else {
        let ids = ShortIds::new(overview.sessions.iter().map(|total| total.session.as_str()));
        page.sources = context::layers();
        page.push(tiles(audit));
        if let omissions @ [_, ..] = &omissions(audit)[..] {
            let text = format!("The total is a lower bound: {}.", omissions.join("; "));
            page.push(Block::paragraph(Tone::Caution, text));
        }
        for sentence in words::coverage(&audit.coverage) {
            page.push(Block::note(sentence));
        }
        profile::icicle(&mut page, selection, prices);
        context::of_most_expensive(&mut page, selection, overview, prices, &ids);
        spending::by_day(&mut page, selection);
        spending::by_kind(&mut page, selection, &overview.totals);
        if let Some(routed) = audit
            .on_routes
            .as_ref()
            .filter(|routed| routed.actual_usd > Usd::ZERO)
        {
            page.push(Block::facts([("If routed", on_routes(routed))]));
        }
        quota::over_time(&mut page, selection, overview, &ids);
        spending::by_setting(&mut page, &overview.settings);
        findings(&mut page, audit, &ids);
        page.section("Sessions")
            .push(sessions::table(audit, selection, prices, &ids))
            .push(Block::note(sessions::LEGEND))
            .push(Block::note(audit.caveats().join(" ")));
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

/// What was spent and is missing from the total.
fn omissions(audit: &Audit) -> Vec<String> {
    const LEFT_OUT: [(&[&str], &str); 3] = [
        (
            &["lower-bound"],
            "older Codex releases did not log what compactions used",
        ),
        (&["missing-parent"], "the log of a parent thread is missing"),
        (
            &["unreadable-file", "broken-line", "no-usage-format"],
            "some logs could not be read in full (see Warnings)",
        ),
    ];
    let warnings = &audit.coverage.warnings;
    let was_given = |codes: &[&str]| warnings.iter().any(|notice| codes.contains(&notice.code));
    let unpriced = audit.overview.totals.unpriced_models.iter();
    let unlogged = LEFT_OUT.into_iter().filter(|(codes, _)| was_given(codes));
    unpriced
        .map(|model| format!("`{model}` has no price"))
        .chain(unlogged.map(|(_, reason)| reason.to_owned()))
        .collect()
}

fn tiles(audit: &Audit) -> Block {
    let overview = &audit.overview;
    let totals = &overview.totals;

    let threads = words::count(overview.subagent_threads, "thread");
    let tiles = vec![
        Tile {
            is_lower_bound: !omissions(audit).is_empty(),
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
        Tile::new(
            "Subagents",
            words::cost(&overview.subagents),
            match overview.subagent_threads {
                0 => "No session used subagents".to_owned(),
                _ => format!(
                    "{}, in {threads}",
                    share_of_total(&overview.subagents, totals)
                ),
            },
        ),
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
    Block::Tiles { tiles }
}

fn findings(page: &mut Page, audit: &Audit, ids: &ShortIds<'_>) {
    page.section("Findings")
        .push(match (audit.rule, audit.rules.is_empty()) {
            (Some(rule), _) => {
                Block::note(format!("Only the findings of {} are shown.", rule.name()))
            }
            (None, true) => Block::paragraph(Tone::Good, "No rule found anything to change."),
            (None, false) => Block::note(
                "Most expensive first. Each dollar is counted once, so the amounts add up.",
            ),
        });
    for total in &audit.rules {
        let remedy = audit.remedy(total.rule).into_iter();
        let policy_lines = total.remedy.policy_lines.as_ref().map(|lines| Block::Code {
            text: lines.to_owned(),
        });
        let cases = Block::fold(
            format!(
                "{}, and how the cost is calculated",
                words::count(total.count, "case")
            ),
            cases(audit, total, ids),
        );

        page.push(Block::Card {
            figure: total.figure(),
            tone: Tone::Plain,
            title: total.rule.name().to_owned(),
            blocks: [total.sentence()]
                .into_iter()
                .chain(remedy)
                .map(|line| Block::paragraph(Tone::Plain, line))
                .chain(policy_lines)
                .chain([cases])
                .collect(),
        });
    }
}

/// The method of a rule, and its cases. Their column `Cost` adds up to the rule's figure.
fn cases(audit: &Audit, total: &RuleTotal, ids: &ShortIds<'_>) -> Vec<Block> {
    let mut blocks = vec![Block::note(total.method)];
    let mut columns = vec![
        Column::text("Session"),
        Column::text("When").optional(),
        Column::text("Project").optional(),
        Column::text("What happened").wrapped(),
        Column::number("Cost"),
    ];
    if total.gross_cost_usd != total.cost_usd {
        columns.push(Column::number("In other findings").optional());
        blocks.push(Block::note(format!(
            "The costs below add up to {}, apart from rounding. Another {} of these cases is already counted in other findings.",
            total.cost_usd,
            total.gross_cost_usd - total.cost_usd
        )));
    }
    if audit
        .findings_of(total.rule)
        .any(|finding| finding.topic.is_some())
    {
        blocks.push(Block::note(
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
        let session = ids.link(&finding.session);
        table.row([session].into_iter().chain(rest.map(PageCell::from)));
    }
    blocks.push(table.into_block("cases", Layout::List));
    blocks
}
