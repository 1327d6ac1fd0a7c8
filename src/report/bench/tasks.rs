//! `bench add` and `bench validate`.

use serde::Serialize;

use crate::bench::author::NewTask;
use crate::bench::validate::{Proofs, Validation};
use crate::report::changes::ChangeReport;
use crate::report::words::count;
use crate::report::{Column, Document, Report, Table, Tone};

#[derive(Debug, Serialize)]
pub struct Added {
    pub task: NewTask,
    #[serde(flatten)]
    pub experiment: ChangeReport,
}

impl Report for Added {
    fn document(&self) -> Document {
        let mut document = Document::default();
        document
            .fact("Task", Tone::Strong.on(&self.task.name))
            .fact("Start", &self.task.start)
            .fact("Hidden", self.task.hidden_files.join(", "));
        self.experiment.describe(&mut document);
        document
    }
}

impl Report for Validation {
    fn document(&self) -> Document {
        let proofs = [
            "Fails at start",
            "Solution passes",
            "Same twice",
            "In scope",
        ];
        let mut table = Table::new(
            [Column::text("Task").elided()]
                .into_iter()
                .chain(proofs.map(Column::text)),
        );
        for task in &self.tasks {
            let Proofs {
                fails_at_start,
                passes_with_solution,
                repeatable,
                within_scope,
            } = task.proofs;
            let answers = [
                fails_at_start,
                passes_with_solution,
                repeatable,
                within_scope,
            ]
            .map(|proof| match proof {
                Some(true) => Tone::Good.on("yes"),
                Some(false) => Tone::Bad.on("NO"),
                None => Tone::Quiet.on("not tried"),
            });
            table.row([task.name.as_str().into()].into_iter().chain(answers));
        }

        let mut document = Document::default();
        document.table(table);
        for task in &self.tasks {
            for problem in &task.problems {
                let (sentence, output) = problem.split_once('\n').unwrap_or((problem, ""));
                document.paragraph(Tone::Bad.on(format!("{}: {sentence}", task.name)));
                if !output.is_empty() {
                    document.code(output);
                }
            }
            for note in &task.notes {
                document.paragraph(Tone::Caution.on(format!("{}: {note}", task.name)));
            }
        }
        let ready = self.tasks.iter().filter(|task| task.ok).count();
        document.paragraph(format!(
            "{ready} of {} ready to run. No tokens were spent.",
            count(self.tasks.len(), "task")
        ));
        document
    }
}
