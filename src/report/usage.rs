//! `usage` as a table.

use clap::ValueEnum;

use super::{Column, Document, Report, Table, words};
use crate::ledger::usage::{Dimension, Usage, UsageRow};
use crate::model::Tally;

impl Report for Usage {
    fn document(&self) -> Document {
        let mut document = Document::default();
        if self.totals.requests == 0 {
            document.paragraph(words::nothing_found(&self.coverage));
            return document;
        }
        // A row that names a session needs the room for that.
        let spare = |column: Column| {
            if self.rows.first().and_then(UsageRow::session).is_some() {
                column.optional()
            } else {
                column
            }
        };
        let figures = [
            spare(Column::number("Requests")),
            spare(Column::number("Input")),
            Column::number("Cached").optional(),
            spare(Column::number("Output")),
            Column::number("Reasoning").optional(),
            Column::number("Cost"),
            Column::number(if self.totals.unpriced_models.is_empty() {
                "Share"
            } else {
                "Of tokens"
            })
            .optional(),
        ];
        let fields = self.fields();
        let mut table = Table::new(fields.iter().map(|field| field.column()).chain(figures));
        for row in &self.rows {
            let names = fields.iter().map(|field| field.text(row));
            table.row(names.chain(cells(&row.tally, &self.totals)));
        }
        let label =
            (0..fields.len()).map(|position| if position == 0 { "Total" } else { "" }.to_owned());
        table.strong_row(label.chain(cells(&self.totals, &self.totals)));
        document.table(table);
        if self.omitted_rows > 0 {
            document.note(format!(
                "The total includes {} not shown.",
                words::count(self.omitted_rows, "row")
            ));
        }
        document.note(words::small_print(&self.coverage, &self.totals));
        document
    }
}

/// A column that says what a row is.
#[derive(Clone, Copy)]
enum Field {
    Key(Dimension),
    /// One of a row's labels, by its name and its column's title.
    Label(&'static str, &'static str),
}

impl Usage {
    fn fields(&self) -> Vec<Field> {
        let labels = [
            (
                "path",
                if self.by.contains(&Dimension::Agent) {
                    "Name"
                } else {
                    "Agent"
                },
            ),
            ("title", "Title"),
            ("repo", "Repo"),
            ("branch", "Branch"),
        ];
        let is_known = |(name, _): &(&str, &str)| {
            let mut texts = self.rows.iter().filter_map(|row| row.labels.get(*name));
            texts.any(|text| !text.is_empty() && text != "none")
        };
        let labels = labels
            .into_iter()
            .filter(is_known)
            .map(|(name, title)| Field::Label(name, title));
        self.by
            .iter()
            .copied()
            .map(Field::Key)
            .chain(labels)
            .collect()
    }
}

impl Field {
    fn column(self) -> Column {
        let dimension = match self {
            Self::Key(dimension) => dimension,
            Self::Label("title", title) => return Column::text(title).cut_short(),
            Self::Label(_, title) => return Column::text(title).elided(),
        };
        let name = dimension.to_possible_value();
        let mut title = name
            .map(|name| name.get_name().to_owned())
            .unwrap_or_default();
        title[..1].make_ascii_uppercase();
        match dimension {
            Dimension::Project
            | Dimension::Repo
            | Dimension::Branch
            | Dimension::Role
            | Dimension::Model => Column::text(title).elided(),
            _ => Column::text(title),
        }
    }

    fn text(self, row: &UsageRow) -> String {
        match self {
            Self::Key(id @ (Dimension::Session | Dimension::Thread)) => {
                words::short_id(&row.keys[&id]).to_owned()
            }
            Self::Key(dimension) => row.keys[&dimension].clone(),
            Self::Label(name @ "repo", _) => words::last_name(&row.labels[name]).to_owned(),
            Self::Label(name @ "title", _) => words::title(&row.labels[name]),
            Self::Label(name, _) => row.labels[name].clone(),
        }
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
        words::percent(match totals.unpriced_models.is_empty() {
            true => tally.cost.ratio(totals.cost),
            false => Some(tally.tokens.total() as f64 / totals.tokens.total().max(1) as f64),
        }),
    ]
}
