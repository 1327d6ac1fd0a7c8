//! The price list for a day, and what an update changes in it.

use indexmap::IndexSet;
use serde::Serialize;

use super::words::{NONE, count, thousands};
use super::{Column, Document, Report, Table, Tone};
use crate::catalog::litellm::{PriceChange, Update};
use crate::catalog::prices::{Price, Surcharge};
use crate::catalog::{Factor, Usd};
use crate::estimate::rates::{Rate, Rates};

impl Report for Rates {
    fn document(&self) -> Document {
        let sources: IndexSet<String> = self.rows.iter().map(Rate::citation).collect();
        let mut table = Table::new([
            Column::text("Model").elided(),
            Column::number("Input"),
            Column::number("Cached"),
            Column::number("Write"),
            Column::number("Output"),
            Column::text("Long"),
            Column::number("Fast").optional(),
            Column::number("Flex").optional(),
            Column::number("1h write").optional(),
            Column::number("Ultrafast").optional(),
            Column::text("Since").optional(),
        ]);
        for rate in &self.rows {
            let source = sources.get_index_of(&rate.citation()).unwrap_or_default();
            let prices = [
                rate.input_usd,
                rate.cached_input_usd,
                rate.cache_write_usd,
                rate.output_usd,
            ];
            table.row(
                [format!("{}{}", rate.model, footnote(source))]
                    .into_iter()
                    .chain(prices.map(exact))
                    .chain([if rate.long_context { "yes" } else { NONE }.to_owned()])
                    .chain([rate.fast, rate.flex].map(multiple))
                    .chain([
                        exact_if_listed(rate.cache_write_1h_usd),
                        multiple(rate.ultrafast),
                    ])
                    .chain([rate.from.map_or(NONE.to_owned(), |day| day.to_string())]),
            );
        }
        let mut document = Document::default();
        document
            .heading(format!(
                "API list prices on {}, for a million tokens",
                self.date
            ))
            .table(table);
        document.note(format!(
            "Write: input written to the cache. 1h write: the same, kept for an hour. Long: a very long request costs more, usually from {} input tokens on.",
            thousands(Surcharge::usual().above)
        ));
        cite(&mut document, &sources);
        for notice in &self.notices {
            document.paragraph(Tone::Caution.on(notice));
        }
        document
    }
}

/// The mark of a figure that comes from a source other than the first.
pub(super) fn footnote(source: usize) -> String {
    if source == 0 {
        String::new()
    } else {
        format!(" [{source}]")
    }
}

pub(super) fn cite(document: &mut Document, sources: &IndexSet<String>) {
    for (number, source) in sources.iter().enumerate() {
        document.fact(format!("Prices{}", footnote(number)), source);
    }
}

pub(super) fn exact(price: Usd) -> String {
    format!("{price:#}")
}

fn exact_if_listed(price: Option<Usd>) -> String {
    price.map_or(NONE.to_owned(), exact)
}

fn multiple(factor: Option<Factor>) -> String {
    factor.map_or(NONE.to_owned(), |factor| format!("{}x", f64::from(factor)))
}

/// An update, and whether it was stored.
#[derive(Serialize)]
pub struct Updated<'a> {
    #[serde(flatten)]
    pub update: &'a Update,
    pub dry_run: bool,
}

impl Report for Updated<'_> {
    fn document(&self) -> Document {
        let update = self.update;
        let (changed, added): (Vec<_>, Vec<_>) = update
            .changes
            .iter()
            .partition(|change| change.old.is_some());
        let mut document = Document::default();
        document.paragraph(Tone::Strong.on(format!(
            "{} changed, {} new, {} unchanged.",
            count(changed.len(), "price"),
            added.len(),
            update.unchanged
        )));
        for change in changed {
            document.bullet(format!(
                "{}: {}",
                change.model,
                differences(change).join(", ")
            ));
        }
        let added: Vec<_> = added.iter().map(|change| change.model.as_str()).collect();
        if !added.is_empty() {
            document.fact("New", added.join(", "));
        }
        if !update.skipped.is_empty() {
            document.fact(
                "Skipped",
                format!("{} (no believable price)", update.skipped.join(", ")),
            );
        }
        document.fact("Source", &update.source);
        document.fact(
            "From",
            format!("{} (UTC). Earlier days keep their prices.", update.from),
        );
        if self.dry_run {
            document.paragraph(
                "Nothing was written. Run again without `--dry-run` to store these prices.",
            );
        }
        document
    }
}

fn differences(change: &PriceChange) -> Vec<String> {
    use crate::catalog::Tier::{Fast, Flex, Ultrafast};
    let parts = |price: &Price| {
        [
            ("input", exact(price.input)),
            ("cached", exact(price.cached.unwrap_or(price.input))),
            (
                "cache write",
                exact(price.cache_write.unwrap_or(price.input)),
            ),
            (
                "one-hour cache write",
                exact_if_listed(price.cache_write_1h),
            ),
            ("output", exact(price.output)),
            ("US only", multiple(price.us_only)),
            ("web search", exact_if_listed(price.web_search)),
            (
                "long-context rates",
                price.surcharge().map_or(
                    "off".to_owned(),
                    |Surcharge {
                         above,
                         input,
                         output,
                     }| {
                        let [input, output] = [input, output].map(|factor| multiple(Some(factor)));
                        format!(
                            "{input} input and {output} output above {}",
                            thousands(above)
                        )
                    },
                ),
            ),
            ("fast", multiple(price.factor(Fast))),
            ("flex", multiple(price.factor(Flex))),
            ("ultrafast", multiple(price.factor(Ultrafast))),
        ]
    };
    let pairs = change.old.iter().flat_map(parts).zip(parts(&change.new));
    pairs
        .filter(|(old, new)| old != new)
        .map(|((name, old), (_, new))| format!("{name} {old} to {new}"))
        .collect()
}
