//! `bench add`, `bench draft` and `bench validate`.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::Serialize;

use crate::bench::author::{Drafts, PromptReview, RejectionReason, Scan, TaskProposal};
use crate::bench::validate::{Proofs, Validation};
use crate::catalog::Setting;
use crate::model::Tally;
use crate::report::changes::ChangeReport;
use crate::report::exec::spending;
use crate::report::words::count;
use crate::report::{Cell, Column, Document, Report, Table, Tone};

#[derive(Debug, Serialize)]
pub struct Added {
    pub task: TaskProposal,
    #[serde(flatten)]
    pub experiment: ChangeReport,
}

/// The example experiment, once it is written. Only the JSON lists its many files.
#[derive(Debug, Serialize)]
pub struct Examples {
    #[serde(flatten)]
    pub changes: ChangeReport,
    #[serde(skip)]
    pub file: PathBuf,
    #[serde(skip)]
    pub next_step: String,
}

#[derive(Debug, Serialize)]
pub struct Scanned {
    pub written: bool,
    #[serde(flatten)]
    pub scan: Scan,
    /// What to do next.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Drafted {
    pub ok: bool,
    pub dry_run: bool,
    pub setting: Setting,
    #[serde(flatten)]
    pub drafts: Drafts,
}

impl Report for Added {
    fn document(&self) -> Document {
        let TaskProposal {
            task,
            prompt,
            notes,
        } = &self.task;
        let mut document = Document::default();
        document
            .fact("Task", Tone::Strong.on(&task.name))
            .fact("Start", &task.start)
            .fact("Hidden", task.hidden_files.join(", "))
            .fact(
                "Checks",
                format!(
                    "{} and {}",
                    count(task.contracts, "contract"),
                    count(task.regressions, "regression")
                ),
            )
            .fact("Prompt", describe_prompt(prompt));
        for note in notes {
            with_output(&mut document, Tone::Caution, note);
        }
        self.experiment.describe(&mut document);
        document
    }
}

impl Report for Examples {
    fn document(&self) -> Document {
        let mut document = Document::default();
        let created = format!(
            "Created {}, with the example tasks next to it.",
            self.file.display()
        );
        document.paragraph(created).bullet(&self.next_step);
        document
    }
}

impl Report for Scanned {
    fn document(&self) -> Document {
        let Scan {
            commits,
            added,
            dropped,
            ..
        } = &self.scan;
        let mut document = Document::default();
        let verb = if self.written { "Added" } else { "Would add" };
        document.paragraph(Tone::Strong.on(format!(
            "{verb} {} from {}.",
            count(added.len(), "task"),
            count(*commits, "commit")
        )));
        if !added.is_empty() {
            let mut table = Table::new([
                Column::text("Task").elided(),
                Column::text("Commit"),
                Column::number("Contracts"),
                Column::number("Regressions"),
                Column::text("Prompt").wrapped(),
            ]);
            for TaskProposal { task, prompt, .. } in added {
                let cells = [
                    task.name.clone(),
                    task.commit[..7].to_owned(),
                    task.contracts.to_string(),
                    task.regressions.to_string(),
                ];
                table.row(
                    cells
                        .map(Cell::from)
                        .into_iter()
                        .chain([describe_prompt(prompt)]),
                );
            }
            document.table(table);
        }
        for TaskProposal { task, notes, .. } in added {
            notes.iter().for_each(|note| {
                with_output(
                    &mut document,
                    Tone::Caution,
                    &format!("{}: {note}", task.name),
                )
            });
        }
        if !dropped.is_empty() {
            document.heading("Skipped commits");
        }
        for (reason, words) in [
            (RejectionReason::NoTests, "No test changed"),
            (RejectionReason::NoSource, "No source changed"),
            (RejectionReason::NoParent, "No parent commit"),
            (RejectionReason::AlreadyAdded, "Already a task"),
            (RejectionReason::Invalid, "Failed validation"),
        ] {
            match dropped
                .iter()
                .filter(|commit| commit.reason == reason)
                .count()
            {
                0 => {}
                commits => drop(document.fact(words, count(commits, "commit"))),
            }
        }
        // A broken command fails every commit in the same way, so each kind of problem shows its
        // output only once.
        let mut shown = HashSet::new();
        for commit in dropped {
            if let Some(problem) = &commit.problem {
                let sentence = problem.lines().next().unwrap_or_default();
                let problem = if shown.insert(sentence) {
                    problem
                } else {
                    sentence.trim_end_matches(':')
                };
                with_output(
                    &mut document,
                    Tone::Plain,
                    &format!("{} \"{}\": {problem}", &commit.commit[..7], commit.subject),
                );
            }
        }
        if !self.notes.is_empty() {
            self.notes
                .iter()
                .fold(document.heading("Next"), Document::bullet);
        }
        document
    }
}

impl Report for Drafted {
    fn document(&self) -> Document {
        let mut document = Document::default();
        if self.drafts.tasks.is_empty() {
            document.paragraph(
                "No prompt is too thin. To rewrite one anyway, name its task with `--task`.",
            );
            return document;
        }
        if self.dry_run {
            document.paragraph(format!("{} would draft these prompts:", self.setting));
            for draft in &self.drafts.tasks {
                match &draft.problem {
                    Some(problem) => {
                        document.fact(&draft.name, Tone::Bad.on(format!("skipped: {problem}")))
                    }
                    None => document.fact(&draft.name, describe_prompt(&draft.review)),
                };
            }
            return document;
        }
        for draft in &self.drafts.tasks {
            document.heading(&draft.name);
            if let Some(prompt) = &draft.prompt {
                document
                    .paragraph("Before:")
                    .code(&draft.old_prompt)
                    .paragraph("Now:")
                    .code(prompt.trim_end())
                    .fact("Prompt", describe_prompt(&draft.review));
            } else {
                let problem = draft.problem.as_deref().unwrap_or("it was not tried");
                document.paragraph(Tone::Bad.on(format!("Not rewritten: {problem}")));
            }
        }
        spending(
            &mut document,
            "Spent",
            &self.drafts.usage,
            &Tally::default(),
        );
        if self.drafts.tasks.iter().any(|draft| draft.prompt.is_some()) {
            document.bullet("The drafts are saved. Read them: the model did not see the solution, but may have worked it out.");
        }
        document
    }
}

fn describe_prompt(review: &PromptReview) -> Cell {
    const MOST_NAMES: usize = 4;
    let words = count(review.words, "word");
    match &review.missing_names[..] {
        [] if review.is_thin => Tone::Caution.on(format!("thin: {words}")),
        [] => words.into(),
        names => {
            let more = if names.len() > MOST_NAMES {
                " and more"
            } else {
                ""
            };
            Tone::Caution.on(format!(
                "thin: does not mention {}{more}",
                names[..names.len().min(MOST_NAMES)].join(", ")
            ))
        }
    }
}

/// A sentence, and below it any further lines, which are a command's output.
fn with_output(document: &mut Document, tone: Tone, text: &str) {
    let (sentence, output) = text.split_once('\n').unwrap_or((text, ""));
    document.paragraph(tone.on(sentence));
    if !output.is_empty() {
        document.code(output);
    }
}

impl Report for Validation {
    fn document(&self) -> Document {
        let proofs = [
            "Fails at start",
            "Solution passes",
            "Repeatable",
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
                ..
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
                with_output(
                    &mut document,
                    Tone::Bad,
                    &format!("{}: {problem}", task.name),
                );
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
