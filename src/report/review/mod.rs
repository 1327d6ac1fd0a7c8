//! A review as people read it, and as it is saved.

mod code_host;
mod front_matter;
mod preview;

use std::path::Path;

use serde::Serialize;

pub use preview::ReviewPreview;

use super::exec::spending;
use super::{Cell, Column, Document, Report, Table, Tone, markdown, words};
use crate::review::{
    Certainty, Review, ReviewFinding, ReviewResult, ReviewVerdict, ReviewerRun, Severity,
};

#[derive(Serialize)]
pub struct ReviewReport<'a> {
    ok: bool,
    /// Where the Markdown is saved.
    path: &'a Path,
    target: String,
    commit: Option<&'a str>,
    base: Option<&'a str>,
    /// The saved review that this one continues.
    resumed: Option<&'a Path>,
    #[serde(flatten)]
    result: &'a ReviewResult,
}

impl<'a> ReviewReport<'a> {
    pub fn new(review: &'a Review, result: &'a ReviewResult, path: &'a Path) -> Self {
        Self {
            ok: result.verdict == ReviewVerdict::Yes,
            path,
            target: review.packet.target.to_string(),
            commit: review.packet.commit.as_deref(),
            base: review.packet.base.as_deref(),
            resumed: review
                .earlier
                .as_ref()
                .map(|earlier| earlier.report.as_path()),
            result,
        }
    }

    /// The file that is saved: front matter for scripts, then the review.
    pub fn markdown(&self) -> String {
        let mut body = self.body();
        for run in &self.result.runs {
            if let Some(answer) = run
                .unread_answer
                .as_ref()
                .filter(|answer| !answer.is_empty())
            {
                body.heading(format!("What {} said instead of an answer", run.name))
                    .code(answer);
            }
        }
        let title = markdown::escape(&self.target);
        format!(
            "{}\n# Review: {title}\n\n{}",
            front_matter::render(self),
            markdown::render(&body)
        )
    }

    fn body(&self) -> Document {
        let result = self.result;
        let mut document = Document::default();
        for (certainty, heading) in [
            (Certainty::Confirmed, "Confirmed"),
            (Certainty::Guess, "Guesses"),
        ] {
            let mut findings = result
                .findings
                .iter()
                .filter(|finding| finding.certainty == certainty)
                .peekable();
            if findings.peek().is_some() {
                document.heading(heading);
            }
            for finding in findings {
                document.entry(
                    severity_tone(finding.severity).on(self.title(finding)),
                    self.details(finding),
                );
            }
        }
        let summary = |run: &ReviewerRun| match &run.failure {
            Some(failure) => Some(format!("{} gave no review ({failure})", run.name)),
            None => (!run.summary.is_empty()).then(|| format!("{}: {}", run.name, run.summary)),
        };
        let summaries: Vec<_> = result.runs.iter().filter_map(summary).collect();
        for (heading, items) in [
            ("Fixed since the last review", &result.fixed),
            ("Disagreement", &result.disagreements),
            ("Not examined", &result.not_examined),
            ("Summary", &summaries),
        ] {
            if !items.is_empty() {
                document.heading(heading);
            }
            for item in items {
                document.bullet(item);
            }
        }
        document
            .table(reviewers(&result.runs))
            .fact("Verdict", tone(result.verdict).on(self.verdict()));
        if let Some(changed) = &result.tree_changed {
            document.fact("Changed during review", Tone::Bad.on(&changed.message));
        }
        if result.total_usage.tokens.total() > 0 {
            spending(
                &mut document,
                "Spent",
                &result.total_usage,
                &result.children_usage,
            );
            if !result.uncounted.is_empty() {
                let names = result.uncounted.join(", ");
                document.fact(
                    "Not counted",
                    Tone::Caution.on(format!("{names}: no usage is known")),
                );
            }
        }
        document
    }

    fn verdict(&self) -> String {
        let ReviewResult {
            verdict, findings, ..
        } = self.result;
        let count = |severity| {
            let count = findings
                .iter()
                .filter(|finding| finding.severity == severity)
                .count();
            (count > 0).then(|| format!("{count} {severity}"))
        };
        let failed = self
            .result
            .runs
            .iter()
            .filter(|run| run.failure.is_some())
            .count();
        let mut reasons: Vec<_> = [Severity::Critical, Severity::Important, Severity::Minor]
            .into_iter()
            .filter_map(count)
            .collect();
        reasons
            .extend((failed > 0).then(|| format!("{} failed", words::count(failed, "reviewer"))));
        reasons.extend(
            self.result
                .tree_changed
                .as_ref()
                .map(|changed| changed.kind.to_string()),
        );
        if reasons.is_empty() {
            reasons.push("no findings".to_owned());
        }
        format!("{verdict} ({})", reasons.join(", "))
    }

    fn title(&self, finding: &ReviewFinding) -> String {
        let age = match (self.resumed, finding.remains) {
            (None, _) => "",
            (Some(_), true) => " (remains)",
            (Some(_), false) => " (new)",
        };
        format!("{}{age}: {}", finding.severity, finding.title)
    }

    fn details(&self, finding: &ReviewFinding) -> Vec<String> {
        let place = finding.place().map(|place| match &finding.missing_place {
            Some(why) => format!("`{place}` DOES NOT EXIST: {why}"),
            None => format!("`{place}`"),
        });
        let labelled =
            |label: &str, text: &str| (!text.trim().is_empty()).then(|| format!("{label}: {text}"));
        let finders = labelled("Found by", &finding.found_by.join(", "))
            .filter(|_| self.result.runs.len() > 1);
        let others = finding
            .also
            .iter()
            .filter(|other| other.evidence != finding.evidence);
        [
            place,
            labelled("Evidence", &finding.evidence),
            labelled("Fix", &finding.fix),
            finders,
        ]
        .into_iter()
        .flatten()
        .chain(others.map(|other| {
            format!(
                "From {}: {}. {}",
                other.reviewer, other.title, other.evidence
            )
        }))
        .collect()
    }
}

impl Report for ReviewReport<'_> {
    fn document(&self) -> Document {
        let mut document = self.body();
        document.fact("Saved", format!("`{}`", self.path.display()));
        document
    }
}

fn severity_tone(severity: Severity) -> Tone {
    match severity {
        Severity::Critical => Tone::Bad,
        Severity::Important => Tone::Caution,
        Severity::Minor => Tone::Strong,
    }
}

fn tone(verdict: ReviewVerdict) -> Tone {
    match verdict {
        ReviewVerdict::Yes => Tone::Good,
        ReviewVerdict::WithFixes => Tone::Caution,
        ReviewVerdict::No => Tone::Bad,
    }
}

fn reviewers(runs: &[ReviewerRun]) -> Table {
    let mut table = Table::new([
        Column::text("Reviewer"),
        Column::text("Ran on").elided(),
        Column::text("Verdict"),
        Column::number("Cost"),
        Column::number("Tokens").optional(),
        Column::number("Time").optional(),
    ]);
    let or_none = |text: Option<String>| Cell::from(text.unwrap_or_else(|| words::NONE.to_owned()));
    for run in runs {
        let failure = run
            .failure
            .as_ref()
            .map(|failure| Tone::Bad.on(failure.kind.to_string()));
        let verdict = run
            .verdict
            .map(|verdict| tone(verdict).on(verdict.to_string()));
        table.row([
            run.name.as_str().into(),
            or_none(run.ran().map(String::from).or_else(|| run.model.clone())),
            failure.or(verdict).unwrap_or_default(),
            or_none(run.usage.as_ref().map(words::cost)),
            or_none(
                run.usage
                    .as_ref()
                    .map(|usage| words::tokens(usage.tokens.total())),
            ),
            words::duration(run.duration).into(),
        ]);
    }
    table
}
