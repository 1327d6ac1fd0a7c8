//! Where the money went: by day, by kind of agent, and by model and effort.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use jiff::civil::Date;

use super::lower_bounds;
use crate::catalog::Usd;
use crate::catalog::models::Models;
use crate::ledger::Selection;
use crate::ledger::usage::{Dimension, Order, UsageRow, group};
use crate::model::{Agent, Kind, Tally, Thread};
use crate::report::html::chart::{Chart, Day, Series, Shares};
use crate::report::html::{CellExtras, Layout, Page, PageBlock, PageCell, PageTable};
use crate::report::{Column, words};

/// The number of patterns for models. Any further models share the last pattern.
const MOST_SERIES: usize = 6;

pub(super) fn by_day(page: &mut Page, selection: Selection<'_>) {
    let models = group(selection, &[Dimension::Model], Order::Cost);
    let series_of = |model: &str| {
        let rank = models.iter().position(|row| row.keys[0] == model);
        rank.unwrap_or_default().min(MOST_SERIES - 1)
    };
    let series: Vec<Series> = models
        .chunk_by(|left, right| series_of(&left.keys[0]) == series_of(&right.keys[0]))
        .map(|rows| Series {
            name: match rows {
                [only] => only.keys[0].clone(),
                _ => words::count(rows.len(), "other model"),
            },
            text: words::cost(&sum(rows)),
        })
        .collect();

    let titles = series.iter().map(|series| series.name.as_str());
    // The total comes first, so that a narrow screen shows it without scrolling.
    let figures = ["Total"].into_iter().chain(titles).map(Column::number);
    let mut table = PageTable::new([Column::text("Day")].into_iter().chain(figures));
    let mut days = Vec::new();
    let rows = group(selection, &[Dimension::Day, Dimension::Model], Order::Key);
    for rows in rows.chunk_by(|left, right| left.keys[0] == right.keys[0]) {
        let (day, total) = (&rows[0].keys[0], words::cost(&sum(rows)));
        let mut parts = vec![Tally::default(); series.len()];
        for row in rows {
            parts[series_of(&row.keys[1])] += &row.tally;
        }
        let used = series
            .iter()
            .zip(&parts)
            .filter(|(_, part)| part.requests > 0);
        let used: Vec<_> = used
            .map(|(series, part)| format!("{} {}", series.name, words::cost(part)))
            .collect();
        days.extend(day.parse::<Date>().map(|date| Day {
            at: date.at(0, 0, 0, 0).into(),
            values: parts.iter().map(|part| part.cost.into()).collect(),
            total: total.clone(),
            text: format!("{day}: {total} ({})", used.join(", ")),
        }));
        let costs = parts.iter().map(cost_if_any);
        table.row([day.clone(), total].into_iter().chain(costs));
    }
    let title = "Cost by day";
    page.section(title)
        .push(PageBlock::Chart(Chart::Days {
            title,
            series,
            days,
        }))
        .push(PageBlock::fold(
            "As a table",
            vec![table.into_block("days", Layout::List)],
        ));
}

/// What a group of threads spent.
#[derive(Default)]
struct Group {
    tally: Tally,
    is_lower_bound: bool,
}

/// By the kind of each thread, so that a subagent's compactions are its own, as in the totals.
pub(super) fn by_kind(page: &mut Page, selection: Selection<'_>, totals: &Tally) {
    let mut kinds = grouped(selection, |thread| thread.kind);
    kinds.entry(Kind::Main).or_default();
    kinds.entry(Kind::Subagent).or_default().is_lower_bound =
        lower_bounds::applies_to_subagents(selection);
    page.section("Main agent and subagents").half().push(shares(
        &kinds,
        |kind| kind.name().to_owned(),
        totals,
    ));
}

pub(super) fn by_agent(page: &mut Page, selection: Selection<'_>, totals: &Tally) {
    let mut agents = grouped(selection, |thread| thread.agent);
    for parent in selection
        .threads()
        .filter(|thread| thread.missing_children > 0)
    {
        agents.entry(parent.agent).or_default().is_lower_bound = true;
    }
    page.section("Cost by agent")
        .push(shares(&agents, Agent::to_string, totals));
}

fn grouped<K: Ord>(selection: Selection<'_>, key: fn(&Thread) -> K) -> BTreeMap<K, Group> {
    let mut groups: BTreeMap<K, Group> = BTreeMap::new();
    for thread in selection.threads() {
        let requests = selection.requests_of(thread);
        if !requests.is_empty() {
            let group = groups.entry(key(thread)).or_default();
            group.tally += &requests.iter().sum::<Tally>();
            group.is_lower_bound |= lower_bounds::applies_to_thread(selection, thread);
        }
    }
    groups
}

/// How the `groups` divide the cost, the tokens and the requests of `totals`.
fn shares<K>(groups: &BTreeMap<K, Group>, name: fn(&K) -> String, totals: &Tally) -> PageBlock {
    let series = groups.iter().map(|(key, group)| Series {
        name: name(key),
        text: lower_bounds::cost(&group.tally, group.is_lower_bound),
    });
    let bar = |label, measure: fn(&Tally) -> f64| {
        let part = |Group { tally, .. }: &Group| {
            let share = measure(tally) / measure(totals);
            (share, words::percent(share))
        };
        (measure(totals) > 0.0).then(|| Shares {
            label,
            parts: groups.values().map(part).collect(),
        })
    };
    let bars = [
        bar("Cost", |tally| tally.cost.into()),
        bar("Tokens", |tally| tally.tokens.total() as f64),
        bar("Requests", |tally| tally.requests as f64),
    ];
    PageBlock::Chart(Chart::Shares {
        series: series.collect(),
        bars: bars.into_iter().flatten().collect(),
    })
}

/// `rows` are by model and effort, most expensive first.
pub(super) fn by_setting(page: &mut Page, rows: &[UsageRow]) {
    let highest = rows.first().map_or(Usd::ZERO, |row| row.tally.cost);
    let models: IndexSet<&String> = rows.iter().map(|row| &row.keys[0]).collect();
    let efforts = in_rising_order(rows.iter().map(|row| row.keys[1].as_str()).collect());

    let titles = efforts.iter().copied().map(Column::number);
    let columns = [Column::text("Model").elided()].into_iter().chain(titles);
    let mut table = PageTable::new(columns);
    for model in models {
        let cell = |effort: &&str| {
            let Some(UsageRow { tally, .. }) = rows
                .iter()
                .find(|row| row.keys[0] == *model && row.keys[1] == *effort)
            else {
                return PageCell::from(words::NONE.to_owned());
            };
            CellExtras {
                note: format!("{} tokens", words::tokens(tally.tokens.total())),
                share: Some(tally.cost.ratio(highest).unwrap_or_default()),
                ..CellExtras::default()
            }
            .on(words::cost(tally))
        };
        table.row(
            [model.clone().into()]
                .into_iter()
                .chain(efforts.iter().map(cell)),
        );
    }
    page.section("Cost by model and effort")
        .push(table.into_block("models", Layout::Grid));
}

/// From the lowest effort to the highest, as the catalog lists them. Unknown ones come last.
fn in_rising_order(mut efforts: IndexSet<&str>) -> IndexSet<&str> {
    let catalog = Models::built_in();
    let known: IndexSet<&str> = catalog
        .iter()
        .flat_map(|model| &model.efforts)
        .map(String::as_str)
        .collect();
    efforts.sort_by_cached_key(|effort| known.get_index_of(effort).unwrap_or(usize::MAX));
    efforts
}

fn sum(rows: &[UsageRow]) -> Tally {
    rows.iter().map(|row| &row.tally).sum()
}

fn cost_if_any(tally: &Tally) -> String {
    match tally.requests {
        0 => words::NONE.to_owned(),
        _ => words::cost(tally),
    }
}
