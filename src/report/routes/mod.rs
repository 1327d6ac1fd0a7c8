//! The results of `routes`: each route's price and record, an upgrade, and the advice of `tune`.

mod tuning;
mod upgrade;

pub use tuning::TuningReport;
pub use upgrade::UpgradeReport;

use super::prices::exact;
use super::words::{NONE, count, duration, percent};
use super::{Column, Document, Report, Table};
use crate::tune::record::{Records, RouteRow};

impl Report for Records {
    const CSV_ROWS: &str = "routes";

    fn document(&self) -> Document {
        let mut document = Document::default();
        let current = || self.routes.iter().filter(|row| row.current);
        document.table(settings(current())).note(format!(
            "Input and Output are API list prices for a million tokens. Score and $/task are from {}.",
            self.benchmark.citation(),
        ));
        in_claude(&mut document, current());
        results(&mut document, &self.routes);
        let names = |holds: fn(&&RouteRow) -> bool| {
            let names = current()
                .filter(holds)
                .filter_map(|row| row.route.as_deref());
            Some(Vec::from_iter(names).join(", ")).filter(|names| !names.is_empty())
        };
        if let Some(routes) = names(|row| !row.available) {
            document.bullet(format!(
                "These routes use a setting that is not in {}: {routes}.",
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

fn settings<'a>(rows: impl Iterator<Item = &'a RouteRow>) -> Table {
    let mut table = Table::new([
        Column::text("Route"),
        Column::text("Setting"),
        Column::number("Input"),
        Column::number("Output"),
        Column::number("Score"),
        Column::number("$/task"),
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

fn in_claude<'a>(document: &mut Document, rows: impl Iterator<Item = &'a RouteRow>) {
    let mut settings = rows
        .filter_map(|row| row.route.as_ref().zip(row.claude.as_ref()))
        .peekable();
    if settings.peek().is_some() {
        let mut table = Table::new([Column::text("Route"), Column::text("In Claude Code")]);
        for (route, setting) in settings {
            table.row([route.clone(), setting.to_string()]);
        }
        document.table(table);
    }
}

fn results(document: &mut Document, rows: &[RouteRow]) {
    let unjudged = match rows.iter().map(|row| row.record.unjudged).sum() {
        0 => String::new(),
        jobs => format!(
            " Left out, because they neither passed nor failed: {}.",
            count(jobs, "job")
        ),
    };
    let is_used = |row: &&RouteRow| row.record.first_attempts + row.record.later_attempts > 0;
    if !rows.iter().any(|row| is_used(&row)) {
        document.paragraph(format!(
            "No jobs are recorded yet. After you use `spawnwise exec --gate` or `spawnwise plan run`, this shows how often each route passes.{unjudged}"
        ));
        return;
    }
    let mut table = Table::new([
        Column::text("Route"),
        Column::text("Setting").elided(),
        Column::number("1st try"),
        Column::number("95% range"),
        Column::number("Escalated"),
        Column::number("Cost"),
        Column::number("Time"),
    ]);
    for row in rows.iter().filter(|row| row.record.first_attempts > 0) {
        let record = &row.record;
        let range = |[low, high]: [f64; 2]| format!("{}-{}", percent(low), percent(high));
        table.row([
            or_none(row.route.clone()),
            format!("{}:{}", row.model, row.effort),
            passes(record.first_passes, record.first_attempts),
            or_none(record.first_pass_interval.map(range)),
            record.escalations.to_string(),
            or_none(record.cost_per_pass_usd),
            or_none(record.seconds_per_pass.map(duration)),
        ]);
    }
    document.heading("Your jobs").table(table).note(format!(
        "1st try: the jobs that passed at the first attempt. Cost and Time are per passed job, including failures and escalations.{unjudged} For advice, run `spawnwise routes tune`."
    ));
    let later = rows
        .iter()
        .filter(|row| row.record.later_attempts > 0)
        .map(|row| {
            let name = row.route.clone().filter(|_| row.current);
            let name = name.unwrap_or_else(|| format!("{}:{}", row.model, row.effort));
            format!(
                "{name} {}",
                passes(row.record.later_passes, row.record.later_attempts)
            )
        });
    let later = Vec::from_iter(later).join(", ");
    if !later.is_empty() {
        document.paragraph(format!(
            "Passes among retries and escalated attempts: {later}. These are the harder tasks, so do not compare them with first attempts."
        ));
    }
}

/// `3/4`, or a dash if there was no attempt.
fn passes(passes: usize, attempts: usize) -> String {
    or_none((attempts > 0).then(|| format!("{passes}/{attempts}")))
}

fn or_none(figure: Option<impl ToString>) -> String {
    figure.map_or(NONE.to_owned(), |figure| figure.to_string())
}
