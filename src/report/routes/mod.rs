//! The results of `routes`: each route's price and record, an upgrade, and the advice of `tune`.

mod tuning;
mod upgrade;

pub use tuning::TuningReport;
pub use upgrade::UpgradeReport;

use super::prices::exact;
use super::words::{NONE, count, duration, percent};
use super::{Column, Document, Report, Table};
use crate::tune::record::{Record, Records, Row};

impl Report for Records {
    const CSV_ROWS: &str = "routes";

    fn document(&self) -> Document {
        let mut document = Document::default();
        let current = || self.routes.iter().filter(|row| row.current);
        document.table(settings(current())).note(format!(
            "Input and Output are API list prices for a million tokens. Score and Task ({}) are from {}.",
            self.benchmark.cost_is,
            self.benchmark.citation(),
        ));
        results(&mut document, &self.routes);
        let names = |holds: fn(&&Row) -> bool| {
            let names = current()
                .filter(holds)
                .filter_map(|row| row.route.as_deref());
            Some(Vec::from_iter(names).join(", ")).filter(|names| !names.is_empty())
        };
        if let Some(routes) = names(|row| !row.available) {
            document.bullet(format!(
                "The setting is not in {} for: {routes}.",
                self.catalog
            ));
        }
        if let Some(routes) = names(|row| row.successor.is_some()) {
            document.bullet(format!(
                "A newer model is available for: {routes}. See `spawnwise routes upgrade`."
            ));
        }
        document
    }
}

fn settings<'a>(rows: impl Iterator<Item = &'a Row>) -> Table {
    let mut table = Table::new([
        Column::text("Route"),
        Column::text("Setting"),
        Column::number("Input"),
        Column::number("Output"),
        Column::number("Score"),
        Column::number("Task"),
        Column::text("Escalates to").optional(),
    ]);
    for row in rows {
        table.row([
            or_none(row.route.clone()),
            format!("{}:{}", row.model, row.effort),
            or_none(row.input_usd.map(exact)),
            or_none(row.output_usd.map(exact)),
            or_none(row.score.map(|score| format!("{score:.1}"))),
            or_none(row.task_cost_usd),
            or_none(row.escalate_to.clone()),
        ]);
    }
    table
}

fn results(document: &mut Document, rows: &[Row]) {
    let unjudged = match rows.iter().map(|row| row.record.unjudged).sum() {
        0 => String::new(),
        jobs => format!(
            " Left out, with no verdict on the model: {}.",
            count(jobs, "job")
        ),
    };
    let is_used = |row: &&Row| row.record.first_attempts + row.record.later_attempts > 0;
    if !rows.iter().any(|row| is_used(&row)) {
        document.paragraph(format!(
            "No job has been judged yet. `spawnwise exec --gate` and `spawnwise plan run` record which route passes.{unjudged}"
        ));
        return;
    }
    let mut table = Table::new([
        Column::text("Route and setting").wrapped(),
        Column::number("First try"),
        Column::number("95% range"),
        Column::number("Escalated"),
        Column::number("Cost"),
        Column::number("Time"),
        Column::number("Later tries").optional(),
    ]);
    for row in rows.iter().filter(is_used) {
        let Record {
            first_attempts,
            first_passes,
            later_attempts,
            later_passes,
            ..
        } = row.record;
        let record = &row.record;
        let range = |[low, high]: [f64; 2]| format!("{}-{}", percent(low), percent(high));
        table.row([
            format!(
                "{} {}:{}",
                row.route.as_deref().unwrap_or("(none)"),
                row.model,
                row.effort
            ),
            passes(first_passes, first_attempts),
            or_none(record.first_pass_interval.map(range)),
            or_none((first_attempts > 0).then_some(record.escalations)),
            or_none(record.cost_per_pass_usd),
            or_none(record.seconds_per_pass.map(duration)),
            passes(later_passes, later_attempts),
        ]);
    }
    document.heading("Your jobs").table(table).note(format!(
        "Cost and Time are for one pass, failures and escalations included. Later tries follow a \
         failure, so they are the harder tasks: do not compare them with first tries.{unjudged} \
         `spawnwise routes tune` advises on the ladders."
    ));
}

/// `3/4`, or a dash if there was no attempt.
fn passes(passes: usize, attempts: usize) -> String {
    or_none((attempts > 0).then(|| format!("{passes}/{attempts}")))
}

fn or_none(figure: Option<impl ToString>) -> String {
    figure.map_or(NONE.to_owned(), |figure| figure.to_string())
}
