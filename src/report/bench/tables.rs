//! The tables of `bench report`, which serve settings, tasks, cells and strategies alike.

use super::{dollars, interval, seconds};
use crate::bench::summary::{Conversions, Pair, Paired, SettingRow, TrialFigures, Wins};
use crate::report::words::{self, NONE, percent, tokens};
use crate::report::{Column, Table};
use crate::stats::Spread;

/// A titled column, and how to fill it from a row's figures.
pub type Measure = (&'static str, fn(&TrialFigures) -> String);

pub const COMPLETE: Measure = ("Complete", |row| share(row.complete, row));
pub const INTERVAL: Measure = ("95% interval", |row| interval(row.interval));
pub const WITH_RELATED: Measure = ("With related", |row| share(row.complete_with_related, row));
pub const MEDIAN_TIME: Measure = ("Whole time", |row| {
    row.whole_seconds
        .map_or(NONE.to_owned(), |time| seconds(time.median))
});
const WHOLE_TIME: Measure = ("Whole time", |row| times(row.whole_seconds));
pub const COST: Measure = ("Cost", |row| words::cost(&row.usage));
pub const PER_COMPLETION: Measure = ("Per completion", |row| dollars(row.cost_per_completion_usd));
pub const PER_RELATED_COMPLETION: Measure = ("With related", |row| {
    dollars(row.cost_per_completion_with_related_usd)
});

pub const COMPLETION: [Measure; 4] = [
    COMPLETE,
    INTERVAL,
    WITH_RELATED,
    ("95% interval", |row| interval(row.interval_with_related)),
];
pub const AXES: [Measure; 6] = [
    ("Function", |row| share(row.axes.function, row)),
    ("Contracts", |row| {
        format!("{}/{}", row.contracts_met, row.contracts)
    }),
    ("Regression", |row| share(row.axes.regression, row)),
    ("Scope", |row| share(row.axes.scope, row)),
    ("Process", |row| share(row.axes.process, row)),
    ("Integrity", |row| share(row.axes.integrity, row)),
];
pub const TIMES: [Measure; 4] = [
    ("Model time", |row| times(row.model_seconds)),
    ("Total", |row| seconds(row.total_model_seconds)),
    WHOLE_TIME,
    ("Total", |row| seconds(row.total_whole_seconds)),
];
pub const COSTS: [Measure; 4] = [
    COST,
    ("Per trial", |row| dollars(row.cost_per_trial_usd)),
    PER_COMPLETION,
    PER_RELATED_COMPLETION,
];
pub const TOKENS: [Measure; 6] = [
    ("Input", |row| tokens(row.usage.tokens.input)),
    ("Cached", |row| tokens(row.usage.tokens.cached)),
    ("Cache write", |row| tokens(row.usage.tokens.cache_write)),
    ("Output", |row| tokens(row.usage.tokens.output)),
    ("Reasoning", |row| tokens(row.usage.tokens.reasoning)),
    ("Total", |row| tokens(row.usage.tokens.total())),
];
pub const CALLS: [Measure; 4] = [
    ("Agent calls", |row| row.agent_calls.to_string()),
    ("Requests", |row| row.usage.requests.to_string()),
    ("Long-context", |row| known(row.long_context_requests)),
    ("Cache share", |row| percent(row.cache_share)),
];
pub const CHANGES: [Measure; 4] = [
    ("Files", |row| median(row.files_changed)),
    ("Lines", |row| median(row.lines_changed)),
    ("New tests", |row| known(row.tests_added)),
    ("Edited tests", |row| known(row.tests_edited)),
];

pub fn pairs_table(pairs: &[Pair]) -> Table {
    wins_table(pairs.iter().map(|pair| {
        (
            format!("{} against {}", pair.first, pair.second),
            &pair.paired,
        )
    }))
}

pub fn efficiency_table<'a>(rows: impl IntoIterator<Item = &'a SettingRow>) -> Table {
    let mut table = Table::new(columns("Setting", ["Whole time", "Tokens", "Cost"]));
    for SettingRow {
        arm, efficiency, ..
    } in rows
    {
        let scores = [efficiency.time, efficiency.tokens, efficiency.cost].map(score);
        table.row([arm.to_string()].into_iter().chain(scores));
    }
    table
}

pub fn columns(
    label: &str,
    titles: impl IntoIterator<Item = &'static str>,
) -> impl Iterator<Item = Column> {
    [Column::text(label).wrapped()]
        .into_iter()
        .chain(titles.into_iter().map(Column::number))
}

pub fn table<'a>(
    label: &str,
    rows: impl IntoIterator<Item = (String, &'a TrialFigures)>,
    measures: &[Measure],
) -> Table {
    let mut table = Table::new(columns(label, measures.iter().map(|measure| measure.0)));
    for (name, figures) in rows {
        table.row(
            [name]
                .into_iter()
                .chain(measures.iter().map(|measure| measure.1(figures))),
        );
    }
    table
}

pub fn wins_table<'a>(pairs: impl IntoIterator<Item = (String, &'a Paired)>) -> Table {
    let mut table = Table::new(columns(
        "Pair",
        [
            "Complete",
            "Related",
            "Model time",
            "Whole time",
            "Tokens",
            "Cost",
        ],
    ));
    let split = |wins: Wins| {
        format!(
            "{}-{}{}",
            wins.wins,
            wins.losses,
            if wins.is_shown() { "*" } else { "" }
        )
    };
    for (name, paired) in pairs {
        let known = [
            paired.completion,
            paired.completion_with_related,
            paired.model_time,
            paired.whole_time,
            paired.tokens,
        ]
        .map(split);
        table.row(
            [name]
                .into_iter()
                .chain(known)
                .chain([paired.cost.map_or(NONE.to_owned(), split)]),
        );
    }
    table
}

fn share(part: usize, figures: &TrialFigures) -> String {
    format!("{part}/{}", figures.trials)
}

pub fn converted(repairs: Conversions) -> String {
    format!("{}/{}", repairs.converted, repairs.tried)
}

pub fn score(points: Option<f64>) -> String {
    points.map_or(NONE.to_owned(), |points| format!("{points:.1}"))
}

fn known(figure: Option<impl ToString>) -> String {
    figure.map_or(NONE.to_owned(), |figure| figure.to_string())
}

fn median(spread: Option<Spread>) -> String {
    known(spread.map(|spread| spread.median))
}

fn times(spread: Option<Spread>) -> String {
    spread.map_or(NONE.to_owned(), |spread| {
        format!("{} ({})", seconds(spread.median), seconds(spread.iqr))
    })
}
