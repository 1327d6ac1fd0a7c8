//! The page of `bench report`: the terminal's report, with charts and every trial put in.

mod charts;
mod trials;

use super::{Page, PageBlock, Tile};
use crate::bench::summary::BenchSummary;
use crate::bench::trial::ScopeRule;
use crate::report::Report;
use crate::report::bench::{BenchReport, seconds, warn};
use crate::report::words::{self, count};

pub fn page(findings: &BenchReport) -> Page {
    let summary = &findings.summary;
    let design = format!(
        "{} on {}",
        count(summary.settings.len(), "setting"),
        count(summary.tasks.len(), "task")
    );
    let mut page = Page::new("Bench results", design, &findings.document());
    page.include(|document| summary.headline(document))
        .push(tiles(summary))
        .include(|document| warn(document, &summary.warnings));
    if !summary.trials.is_empty() {
        page.include(|document| summary.completion(document))
            .replace_with_chart(charts::completion(summary))
            .half()
            .include(|document| summary.time_and_cost(document))
            .replace_with_chart(charts::time(summary))
            .half();
        cost_against_completion(&mut page, summary);
        page.section("Task by setting")
            .push(PageBlock::note("Each cell shows how many trials were complete at the first attempt. Open a cell for each trial's findings and diff."))
            .push(trials::grid(summary));
    }
    page.include(|document| summary.conclusions(findings.full, document));
    page.include(|document| summary.details(findings.full, document));
    page
}

fn tiles(summary: &BenchSummary) -> PageBlock {
    let planned = || summary.trials.iter().filter(|trial| !trial.extra);
    let extra = summary.trials.len() - planned().count();
    let further = if extra == 0 {
        String::new()
    } else {
        format!(", and {extra} extra")
    };
    let tiles = vec![
        Tile::new(
            "Trials",
            words::thousands(planned().count()),
            format!(
                "of {} planned{further}; {} compared",
                summary.planned_trials,
                count(summary.blocks, "whole block")
            ),
        ),
        Tile::new(
            "Complete",
            words::thousands(planned().filter(|trial| trial.complete).count()),
            format!(
                "at the first attempt; {} with related files",
                planned()
                    .filter(|trial| trial.complete_with_related)
                    .count()
            ),
        ),
        Tile::new(
            "Spent at list prices",
            words::cost(&summary.usage),
            format!(
                "in {}, repairs and setbacks included",
                count(summary.agent_calls, "agent call")
            ),
        ),
        Tile::new(
            "Time",
            seconds(summary.whole_seconds),
            format!("of which {} is model time", seconds(summary.model_seconds)),
        ),
    ];
    PageBlock::Tiles { tiles }
}

/// One chart, or one for each scope rule where they differ.
fn cost_against_completion(page: &mut Page, summary: &BenchSummary) {
    let (placed, unplaced): (Vec<_>, Vec<_>) = summary
        .settings
        .iter()
        .partition(|row| row.figures.cost_per_trial_usd.is_some());
    page.section("Cost against completion");
    if !placed.is_empty() {
        page.push(charts::frontier(summary, ScopeRule::Strict)).push(PageBlock::note(
            "Filled points are the frontier: in this sample, no other setting completed more for the same cost \
             or as much for less. The vertical lines are 95% intervals.",
        ));
    }
    if !unplaced.is_empty() {
        let names: Vec<_> = unplaced.iter().map(|row| row.arm.to_string()).collect();
        page.push(PageBlock::note(format!(
            "Not shown, since they have no price or no trial: {}.",
            names.join(", ")
        )));
    }
    if placed
        .iter()
        .any(|row| row.figures.complete != row.figures.complete_with_related)
    {
        page.half()
            .section("With related files allowed")
            .push(charts::frontier(summary, ScopeRule::Related))
            .half();
    }
}
