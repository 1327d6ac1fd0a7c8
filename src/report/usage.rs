//! `usage` as a table.

use clap::ValueEnum;

use super::{Column, Document, Report, Table, words};
use crate::ledger::usage::{Dimension, Usage};
use crate::model::Tally;

impl Report for Usage {
    fn document(&self) -> Document {
        let mut document = Document::default();
        if self.totals.requests == 0 {
            document.paragraph("No requests found.");
            return document;
        }
        let figures = [
            Column::number("Requests"),
            Column::number("Input"),
            Column::number("Cached").optional(),
            Column::number("Output"),
            Column::number("Reasoning").optional(),
            Column::number("Cost"),
            Column::number("Share").optional(),
        ];
        let mut table = Table::new(
            self.by
                .iter()
                .map(|dimension| column(*dimension))
                .chain(figures),
        );
        for row in &self.rows {
            table.row(
                row.keys
                    .values()
                    .cloned()
                    .chain(cells(&row.tally, &self.totals)),
            );
        }
        let label = self
            .by
            .iter()
            .enumerate()
            .map(|(position, _)| if position == 0 { "Total" } else { "" }.to_owned());
        table.strong_row(label.chain(cells(&self.totals, &self.totals)));
        document.table(table);
        if self.omitted_rows > 0 {
            document.note(format!(
                "The total includes {} not shown.",
                words::count(self.omitted_rows, "row")
            ));
        }
        document.note(words::price_basis(&self.totals));
        document
    }
}

fn column(dimension: Dimension) -> Column {
    let mut title = dimension
        .to_possible_value()
        .map(|value| value.get_name().to_owned())
        .unwrap_or_default();
    title[..1].make_ascii_uppercase();
    match dimension {
        Dimension::Session
        | Dimension::Thread
        | Dimension::Project
        | Dimension::Role
        | Dimension::Model => Column::text(title).elided(),
        _ => Column::text(title),
    }
}

fn cells(tally: &Tally, totals: &Tally) -> [String; 7] {
    [
        words::thousands(tally.requests),
        words::tokens(tally.tokens.input),
        words::percent(tally.tokens.cache_share()),
        words::tokens(tally.tokens.output),
        words::tokens(tally.tokens.reasoning),
        words::cost(tally),
        words::percent(tally.cost.ratio(totals.cost)),
    ]
}
