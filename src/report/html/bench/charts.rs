//! The settings of an experiment side by side.

use crate::bench::summary::{BenchSummary, TrialFigures};
use crate::bench::trial::ScopeRule;
use crate::catalog::Usd;
use crate::report::bench::{interval, seconds};
use crate::report::html::PageBlock;
use crate::report::html::chart::{Chart, Point, Range, RangeRow, Unit};
use crate::stats::Spread;

pub(super) fn completion(summary: &BenchSummary) -> PageBlock {
    PageBlock::Chart(Chart::Ranges {
        title: "The share of trials that were complete, with its 95% interval",
        unit: Unit::Share,
        series: ["Strict scope", "Related files allowed"],
        rows: rows(summary, |figures| {
            Some([ScopeRule::Strict, ScopeRule::Related].map(|rule| rate(figures, rule)))
        }),
    })
}

pub(super) fn time(summary: &BenchSummary) -> PageBlock {
    let range = |spread: Spread| Range {
        low: spread.q1,
        middle: spread.median,
        high: spread.q3,
        text: seconds(spread.median),
    };
    PageBlock::Chart(Chart::Ranges {
        title: "The median time of a trial, with its quartiles",
        unit: Unit::Seconds,
        series: ["Model time", "Whole time, with the checks"],
        rows: rows(summary, |figures| {
            Some([figures.model_seconds?, figures.whole_seconds?].map(range))
        }),
    })
}

pub(super) fn frontier(summary: &BenchSummary, rule: ScopeRule) -> PageBlock {
    let mut priced: Vec<_> = summary
        .settings
        .iter()
        .filter_map(|row| {
            Some((
                &row.arm,
                row.figures.cost_per_trial_usd?,
                rate(&row.figures, rule),
            ))
        })
        .collect();
    priced.sort_by_key(|(_, cost, _)| *cost);
    let rivals: Vec<_> = priced
        .iter()
        .map(|(_, cost, rate)| (*cost, rate.middle))
        .collect();
    let points = priced.into_iter().map(|(setting, cost, rate)| Point {
        label: setting.to_string(),
        cost,
        on_frontier: is_on_frontier((cost, rate.middle), &rivals),
        completion: Range {
            text: format!("{cost} a trial, {}", rate.text),
            ..rate
        },
    });
    PageBlock::Chart(Chart::Frontier {
        title: "The share of trials that were complete, against the cost of one trial",
        points: points.collect(),
    })
}

/// Whether no rival is better in cost or in completion without being worse in the other.
fn is_on_frontier(own: (Usd, f64), rivals: &[(Usd, f64)]) -> bool {
    !rivals
        .iter()
        .any(|rival| *rival != own && rival.0 <= own.0 && rival.1 >= own.1)
}

/// One for each setting that has trials.
fn rows(
    summary: &BenchSummary,
    ranges: impl Fn(&TrialFigures) -> Option<[Range; 2]>,
) -> Vec<RangeRow> {
    let tried = summary.settings.iter().filter(|row| row.figures.trials > 0);
    tried
        .filter_map(|row| {
            Some(RangeRow {
                label: row.arm.to_string(),
                ranges: ranges(&row.figures)?,
            })
        })
        .collect()
}

fn rate(figures: &TrialFigures, rule: ScopeRule) -> Range {
    let (complete, [low, high]) = match rule {
        ScopeRule::Strict => (figures.complete, figures.interval),
        ScopeRule::Related => (figures.complete_with_related, figures.interval_with_related),
    };
    Range {
        low,
        middle: complete as f64 / figures.trials as f64,
        high,
        text: format!("{complete}/{} ({})", figures.trials, interval([low, high])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_frontier_keeps_ties_and_drops_what_is_beaten_on_one_side() {
        let points = [("1", 0.5), ("1", 0.5), ("1", 0.4), ("2", 0.5), ("3", 0.9)];
        let points = points.map(|(cost, rate)| (cost.parse().unwrap(), rate));
        assert_eq!(
            points.map(|point| is_on_frontier(point, &points)),
            [true, true, false, false, true]
        );
    }
}
