//! Estimates as people read them: the ratio first, then the figures, then what they assume.

use super::words::{NONE, count, percent, thousands};
use super::{Column, Document, Report, Table, Tone};
use crate::catalog::Usd;
use crate::estimate::Basis;
use crate::estimate::context::ContextEstimate;
use crate::estimate::plan::PlanEstimate;
use crate::estimate::retries::RetriesEstimate;

impl Report for PlanEstimate {
    fn document(&self) -> Document {
        let [solo, inherited, routed] = &self.scenarios;
        // A benchmark's dollars are for work of another size, so they come only after the ratios.
        let is_own_cost = self.basis == Basis::History;
        let columns = [
            Column::text("Scenario"),
            Column::text("Who works").wrapped(),
            Column::number("Relative cost"),
        ];
        let mut totals = Table::new(
            columns
                .into_iter()
                .chain(is_own_cost.then(|| Column::number("Cost"))),
        );
        let workers = [
            "the main agent alone, with no review",
            "subagents on the main agent's setting",
            "subagents on their routes",
        ];
        for (scenario, who) in self.scenarios.iter().zip(workers) {
            let relative = times(scenario.cost, inherited.cost);
            let cells = [scenario.name.to_owned(), who.to_owned(), relative];
            totals.row(
                cells
                    .into_iter()
                    .chain(is_own_cost.then(|| scenario.cost.to_string())),
            );
        }
        let mut units = Table::new([
            Column::text("Work"),
            Column::text("Route"),
            Column::text("Setting"),
            Column::number("Per run"),
            Column::text("Source").wrapped(),
        ]);
        for job in solo.jobs.iter().chain(&routed.jobs) {
            units.row([
                job.route
                    .as_ref()
                    .map_or("main agent", |_| job.job)
                    .to_owned(),
                job.route.as_deref().unwrap_or(NONE).to_owned(),
                job.each.setting.to_string(),
                times(job.each.cost, solo.jobs[0].each.cost),
                match &job.each.stand_in {
                    Some(earlier) => format!("the figure of {}", earlier.model),
                    None => job.each.source.clone(),
                },
            ]);
        }
        let mut document = Document::default();
        document.paragraph(Tone::Strong.on(format!(
            "For {}, routed subagents cost {} inherited ones, and {} working solo.",
            count(self.tasks as usize, "task"),
            compared(routed.cost, inherited.cost),
            compared(routed.cost, solo.cost),
        )));
        document
            .table(totals)
            .heading("Cost of one run, relative to the main agent's")
            .table(units);
        let mut document = assuming(document, &self.assumptions);
        if !is_own_cost {
            document.bullet(format!(
                "In the benchmark's dollars, solo costs {}, inherited {} and routed {}.",
                solo.cost, inherited.cost, routed.cost
            ));
        }
        document
    }
}

impl Report for RetriesEstimate {
    fn document(&self) -> Document {
        let (cheap, expensive) = (&self.cheap, &self.versus);
        let mut document = Document::default();
        document.paragraph(Tone::Strong.on(format!(
            "One attempt on {} costs as much as {:.places$} attempts on {}.",
            expensive.setting,
            self.attempts,
            cheap.setting,
            places = if self.attempts < 1.0 { 2 } else { 1 },
        )));
        let mut settings = Table::new([
            Column::text("Setting"),
            Column::number("Per attempt"),
            Column::number("Solved"),
            Column::text("Source").wrapped(),
        ]);
        for unit in [cheap, expensive] {
            settings.row([
                unit.setting.to_string(),
                unit.cost.to_string(),
                percent(unit.solved),
                unit.source.clone(),
            ]);
        }
        document
            .table(settings)
            .paragraph(if self.break_even < 1.0 {
                format!(
                    "Trying cheap first pays if it solves more than {:.1}% of tasks.",
                    self.break_even * 100.0
                )
            } else {
                format!(
                    "{} is not the cheaper of the two, so trying it first never pays.",
                    cheap.setting
                )
            });
        if self.cheap_first.is_empty() {
            document.note(
                "This basis has no success rates. `--basis deepswe` gives the expected cost.",
            );
        } else {
            let mut strategies = Table::new([
                Column::text("Cheap tries, then escalate"),
                Column::number("If independent"),
                Column::number("If failures repeat"),
            ]);
            let relative = |cost: Usd| format!("{} ({cost})", times(cost, expensive.cost));
            strategies.row([
                "0".to_owned(),
                relative(expensive.cost),
                relative(expensive.cost),
            ]);
            for strategy in &self.cheap_first {
                strategies.row([
                    strategy.tries.to_string(),
                    relative(strategy.expected_cost_usd),
                    relative(strategy.pessimistic_cost_usd),
                ]);
            }
            document
                .heading("Expected cost of a task")
                .table(strategies);
        }
        assuming(document, &self.assumptions)
    }
}

impl Report for ContextEstimate {
    fn document(&self) -> Document {
        let [full, clean] = &self.scenarios;
        let mut table = Table::new([
            Column::text("Fork"),
            Column::number("Input tokens"),
            Column::number("All cached"),
            Column::number("None cached"),
        ]);
        for reading in &self.scenarios {
            table.row([
                reading.name.to_owned(),
                thousands(reading.input_tokens),
                reading.cached_cost_usd.to_string(),
                reading.uncached_cost_usd.to_string(),
            ]);
        }
        let mut document = Document::default();
        document.paragraph(Tone::Strong.on(format!(
            "Over {} on {}, full forks read {:.1} times the input of clean ones.",
            count(self.tasks as usize, "task"),
            self.rate.model,
            full.input_tokens as f64 / clean.input_tokens as f64,
        )));
        document.table(table);
        assuming(document, &self.assumptions)
    }
}

fn assuming(mut document: Document, assumptions: &[String]) -> Document {
    document.heading("Assumptions");
    for assumption in assumptions {
        document.bullet(assumption);
    }
    document
}

fn times(cost: Usd, whole: Usd) -> String {
    cost.ratio(whole)
        .map_or(NONE.to_owned(), |ratio| format!("{ratio:.2}x"))
}

/// `69% less than`, `the same as`, `20% more than`.
fn compared(cost: Usd, other: Usd) -> String {
    match cost.ratio(other) {
        Some(ratio) if cost < other => format!("{} less than", percent(1.0 - ratio)),
        Some(ratio) if cost > other => format!("{:.0}% more than", (ratio - 1.0) * 100.0),
        None if cost > other => "more than".to_owned(),
        _ => "the same as".to_owned(),
    }
}
