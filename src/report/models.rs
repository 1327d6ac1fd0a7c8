//! Models side by side: their prices, then their results on each benchmark.

use indexmap::IndexSet;

use super::prices::{cite, exact, footnote};
use super::words::{NONE, percent};
use super::{Column, Document, Report, Table, Tone};
use crate::catalog::benchmarks::Benchmark;
use crate::estimate::models::{Comparison, ModelRow, Standing, Successor};

impl Report for Comparison {
    fn document(&self) -> Document {
        let mut document = Document::default();
        prices(&mut document, self);
        results(
            &mut document,
            &self.benchmarks.index_v5,
            &self.rows,
            |row| &row.index_v5,
        );
        results(&mut document, &self.benchmarks.index, &self.rows, |row| {
            &row.index
        });
        results(&mut document, &self.benchmarks.deepswe, &self.rows, |row| {
            &row.deepswe
        });
        let advice = self
            .successors
            .iter()
            .map(successor)
            .chain(self.notices.iter().cloned());
        for (number, text) in advice.enumerate() {
            if number == 0 {
                document.heading("Notes");
            }
            document.bullet(text);
        }
        document
    }
}

fn prices(document: &mut Document, comparison: &Comparison) {
    let rows = &comparison.rows;
    let sources: IndexSet<String> = rows
        .iter()
        .filter_map(|row| row.price_source.clone())
        .collect();
    let mut table = Table::new([
        Column::text("Model"),
        Column::number("Input"),
        Column::number("Cached"),
        Column::number("Output"),
        Column::text("Efforts (default)").wrapped(),
    ]);
    let mut unmeasured = Vec::new();
    for efforts in rows.chunk_by(|a, b| a.model == b.model) {
        let model = &efforts[0];
        let source = model
            .price_source
            .as_ref()
            .and_then(|source| sources.get_index_of(source));
        let name = |row: &ModelRow| {
            if row.default_effort {
                format!("({})", row.effort)
            } else {
                row.effort.clone()
            }
        };
        let prices = [model.input_usd, model.cached_input_usd, model.output_usd];
        table.row(
            [format!(
                "{}{}",
                model.model,
                footnote(source.unwrap_or_default())
            )]
            .into_iter()
            .chain(prices.map(|price| price.map_or(NONE.to_owned(), exact)))
            .chain([efforts.iter().map(name).collect::<Vec<_>>().join(" ")]),
        );
        if efforts.iter().all(|row| {
            [&row.index_v5, &row.index, &row.deepswe]
                .iter()
                .all(|on| on.score.is_none())
        }) {
            unmeasured.push(model.model.as_str());
        }
    }
    document
        .heading("API list prices, for a million tokens")
        .table(table);
    document.fact("Models", &comparison.catalog);
    cite(document, &sources);
    if !unmeasured.is_empty() {
        document.fact("No scores", unmeasured.join(", "));
    }
}

fn results(
    document: &mut Document,
    benchmark: &Benchmark,
    rows: &[ModelRow],
    standing: fn(&ModelRow) -> &Standing,
) {
    let mut table = Table::new([
        Column::text("Setting"),
        Column::number("Score"),
        Column::number("Cost"),
        Column::number("+1 point"),
        Column::text("Better and cheaper"),
        Column::text("Routes").optional(),
    ]);
    let (mut dates, mut ties) = (IndexSet::new(), false);
    let places = usize::from(
        benchmark
            .results
            .iter()
            .any(|result| result.score.fract() != 0.0),
    );
    for row in rows {
        let standing = standing(row);
        let (Some(score), Some(cost), Some(date)) =
            (standing.score, standing.cost_usd, standing.date)
        else {
            continue;
        };
        dates.insert(if date == benchmark.date {
            date.to_string()
        } else {
            format!("{date} for {}", row.model)
        });
        ties |= standing.beaten_by.is_none() && standing.matched_by.is_some();
        table.row([
            format!("{}:{}", row.model, row.effort),
            format!("{score:.places$}"),
            cost.to_string(),
            match (standing.point_cost_usd, standing.gain) {
                (Some(cost), _) => cost.to_string(),
                (None, Some(_)) => "no gain".to_owned(),
                (None, None) => NONE.to_owned(),
            },
            match (&standing.beaten_by, &standing.matched_by) {
                (Some(better), _) => better.to_string(),
                (None, Some(equal)) => format!("= {equal}"),
                (None, None) => NONE.to_owned(),
            },
            row.routes.join(", "),
        ]);
    }
    if dates.is_empty() {
        return;
    }
    document.heading(&benchmark.title).table(table).paragraph(Tone::Quiet.on(format!(
        "Source: {}, {}. Score: {}. Cost: {}. +1 point: the extra cost of each extra point, compared with the next lower effort.{}",
        benchmark.source,
        Vec::from_iter(dates).join("; "),
        benchmark.score_is,
        benchmark.cost_is,
        if ties { " =: as good, and cheaper." } else { "" },
    )));
}

fn successor(found: &Successor) -> String {
    let price = match (found.input_price_ratio, found.output_price_ratio) {
        (Some(1.0), Some(1.0)) => "at the same price".to_owned(),
        (Some(input), Some(output)) => format!(
            "at {} of its input price and {} of its output price",
            percent(input),
            percent(output)
        ),
        _ => "whose price cannot be compared".to_owned(),
    };
    format!(
        "{} ({}) has a successor, {}, {price}.{}",
        found.model,
        found.routes.join(", "),
        found.successor,
        if found.benchmarked {
            ""
        } else {
            " It has no scores yet: try it with `spawnwise bench`."
        },
    )
}
