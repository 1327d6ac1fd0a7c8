//! A plan before anything is spent: its faults, its routes and its likely cost.

use crate::plan::Assessment;
use crate::report::words::{NONE, count};
use crate::report::{Column, Document, Report, Table, Tone};
use crate::rule::Severity;

impl Report for Assessment {
    fn document(&self) -> Document {
        let mut document = Document::default();
        document.heading(
            self.title
                .clone()
                .unwrap_or_else(|| self.plan.display().to_string()),
        );
        faults(&mut document, self);
        routes(&mut document, self);
        let tally = [Severity::Error, Severity::Warning, Severity::Note]
            .map(|severity| count(self.count(severity), &severity.to_string()));
        document.paragraph(match (self.diagnostics.is_empty(), self.ok) {
            (true, _) => Tone::Good.on("No faults found."),
            (false, true) => Tone::Strong.on(format!("{}.", tally.join(", "))),
            (false, false) => Tone::Bad.on(format!(
                "{}. Fix the errors before `plan run`.",
                tally.join(", ")
            )),
        });
        document
    }
}

fn faults(document: &mut Document, assessment: &Assessment) {
    for found in &assessment.diagnostics {
        let tone = match found.severity {
            Severity::Error => Tone::Bad,
            Severity::Warning => Tone::Caution,
            Severity::Note => Tone::Strong,
        };
        let title = format!("{}[{}] `{}`", found.severity, found.rule, found.place);
        document.entry(
            tone.on(title),
            [found.message.clone(), format!("help: {}", found.help)],
        );
    }
}

fn routes(document: &mut Document, assessment: &Assessment) {
    let mut table = Table::new([
        Column::number("#"),
        Column::text("Task").wrapped(),
        Column::text("Route"),
        Column::text("Runs on").optional(),
        Column::text("Why").wrapped(),
        Column::number("Cost"),
    ]);
    for task in &assessment.tasks {
        table.row([
            task.id.clone(),
            task.title.replace('`', ""),
            task.route.clone(),
            task.setting.to_string(),
            task.reason.clone(),
            task.cost_usd
                .map_or(NONE.to_owned(), |cost| cost.to_string()),
        ]);
    }
    let together = assessment
        .waves
        .iter()
        .filter(|wave| wave.len() > 1)
        .map(|wave| {
            let tasks = assessment
                .tasks
                .iter()
                .filter(|task| wave.contains(&task.number));
            let ids: Vec<_> = tasks.map(|task| task.id.as_str()).collect();
            format!("tasks {}", ids.join(", "))
        });
    let together = together.reduce(|all, wave| format!("{all}; then {wave}"));
    let estimate = &assessment.estimate;
    let unknown: Vec<_> = estimate
        .unestimated_settings
        .iter()
        .map(ToString::to_string)
        .collect();
    let cost = match unknown.as_slice() {
        [] => format!("about {}, reviews included", estimate.cost_usd),
        unknown => format!(
            "{}, without the runs on {}, which have no published cost",
            estimate.cost_usd,
            unknown.join(", ")
        ),
    };
    document
        .table(table)
        .fact("Independent", together.unwrap_or_else(|| "none".to_owned()))
        .fact(
            "Reviews",
            format!(
                "each task on {}, the branch on {}",
                estimate.task_review, estimate.final_review
            ),
        )
        .fact("Estimate", cost);
    if let Some(coverage) = &assessment.coverage {
        let compared = format!(
            "{} of {} compared by id or name; to check the meaning, use `review --plan`",
            coverage.compared,
            count(coverage.requirements, "requirement")
        );
        document.fact("Spec", compared);
    }
    document.note(&estimate.basis);
}
