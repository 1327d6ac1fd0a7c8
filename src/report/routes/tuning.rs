//! The advice of `routes tune`: each ladder's evidence and verdict, then the change to the policy.

use serde::Serialize;

use super::passes;
use crate::catalog::Usd;
use crate::model::attempt::Dispatcher;
use crate::report::changes::ChangeReport;
use crate::report::words::{count, percent};
use crate::report::{Column, Document, Report, Table, Tone};
use crate::run::ladder::PLAN_ATTEMPTS;
use crate::tune::ladder::{Advice, Experiment, LEAST_JOBS, LadderVerdict, Passes, Rung};

#[derive(Serialize)]
pub struct TuningReport {
    pub ladders: Vec<Advice>,
    /// What an hour of running time was taken to be worth.
    pub usd_per_hour: Option<Usd>,
    /// `None` if there is nothing to change, or no policy file to change.
    pub changes: Option<ChangeReport>,
}

impl Report for TuningReport {
    fn document(&self) -> Document {
        let mut document = Document::default();
        let (used, unused): (Vec<_>, Vec<_>) = self
            .ladders
            .iter()
            .partition(|ladder| ladder.jobs + ladder.left_out > 0);
        for ladder in &used {
            describe(&mut document, ladder);
        }
        let names = Vec::from_iter(unused.iter().map(|ladder| ladder.route.as_str())).join(", ");
        if used.is_empty() {
            document.paragraph(format!(
                "Too little evidence: no job has passed or failed on the current settings of {names}. Advice for a route needs {LEAST_JOBS} jobs, from `spawnwise exec --gate`, `spawnwise plan run` or `spawnwise bench`."
            ));
            let experiments = unused
                .iter()
                .filter_map(|ladder| Some((ladder.rungs.len(), ladder.bench.as_ref()?)));
            if let Some((_, experiment)) = experiments.max_by_key(|(rungs, _)| *rungs) {
                suggest(&mut document, experiment);
            }
            return document;
        }
        let time = self.usd_per_hour.map_or_else(
            || {
                "Costs are at API list prices; `--usd-per-hour` adds the cost of waiting."
                    .to_owned()
            },
            |hour| {
                format!(
                    "Costs are at API list prices, plus {hour} for each hour that an agent runs."
                )
            },
        );
        let idle = if unused.is_empty() {
            String::new()
        } else {
            format!(" No jobs yet: {names}.")
        };
        document.note(format!(
            "The counts are passes/attempts. Escalated attempts and retries get the harder tasks, so they are counted separately. {time}{idle}"
        ));
        if let Some(changes) = &self.changes {
            changes.describe(&mut document);
        }
        document
    }
}

fn describe(document: &mut Document, ladder: &Advice) {
    let mut table = Table::new([
        Column::text("Route"),
        Column::text("Setting").optional(),
        Column::number("First try"),
        Column::number("Escalated"),
        Column::number("Retries"),
        Column::number("Attempts"),
    ]);
    for rung in &ladder.rungs {
        let counts = |of: &Passes| passes(of.passes, of.attempts);
        let changed = proposed(rung).filter(|_| ladder.verdict == LadderVerdict::Change);
        table.row([
            rung.route.clone(),
            rung.setting.to_string(),
            counts(&rung.first),
            counts(&rung.escalated),
            counts(&rung.retries),
            changed.map_or(rung.attempts.to_string(), |new| {
                format!("{} -> {new}", rung.attempts)
            }),
        ]);
    }
    document
        .heading(format!("{}: {}", ladder.route, count(ladder.jobs, "job")))
        .table(table)
        .paragraph(Tone::Strong.on(verdict(ladder)));
    if ladder.source == Dispatcher::Plan {
        document.note(format!("Most of these jobs are tasks of `plan run`, which makes {PLAN_ATTEMPTS} attempts over all routes."));
    }
    if ladder.left_out > 0 {
        document.note(format!(
            "Left out, because their price or time is unknown: {}.",
            count(ladder.left_out, "attempt")
        ));
    }
    if let Some(experiment) = &ladder.bench {
        suggest(document, experiment);
    }
}

fn verdict(ladder: &Advice) -> String {
    let Some(today) = ladder.today else {
        return format!(
            "Too little evidence: advice needs {LEAST_JOBS} jobs that passed or failed on the current settings."
        );
    };
    let Some((new, confidence)) = ladder.proposed.zip(ladder.confidence) else {
        return match ladder.verdict {
            LadderVerdict::Keep => format!(
                "No change is advised: keep starting on {}. A passed job costs about {}, and the evidence shows no clearly cheaper choice.",
                ladder.start, today.cost_per_pass_usd,
            ),
            _ => "Too little evidence: many jobs fail on the first route, and few have been tried on the next route.".to_owned(),
        };
    };
    let changes = ladder.rungs.iter().filter_map(|rung| {
        Some(match proposed(rung)? {
            0 => format!("skip {}", rung.route),
            attempts => format!("give {} {}", rung.route, count(attempts.into(), "attempt")),
        })
    });
    let changes = Vec::from_iter(changes).join(" and ");
    let effect = format!(
        "A passed job would cost about {} instead of {}, and {} of jobs would pass, against {} now. The probability of a saving is {}.",
        new.cost_per_pass_usd,
        today.cost_per_pass_usd,
        percent(new.pass_rate),
        percent(today.pass_rate),
        // The probability comes from a finite number of draws.
        percent(confidence.min(0.995)),
    );
    match ladder.verdict {
        LadderVerdict::Change => format!("Start on {}: {changes}. {effect}", ladder.start),
        _ => format!("Too little evidence yet, though it may pay to {changes}. {effect}"),
    }
}

/// The proposed attempts, if they differ from today's.
fn proposed(rung: &Rung) -> Option<u8> {
    rung.proposed_attempts.filter(|&new| new != rung.attempts)
}

fn suggest(document: &mut Document, experiment: &Experiment) {
    let keys = toml::to_string(experiment).unwrap_or_default();
    document
        .paragraph(format!(
            "To get the evidence, create about {LEAST_JOBS} tasks like these jobs with `spawnwise bench add --scan 100 --test CMD`. Then set these keys in bench.toml, and run `spawnwise bench run bench.toml --out results`:"
        ))
        .code(keys.trim_end());
}
