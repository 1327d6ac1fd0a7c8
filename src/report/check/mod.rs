//! The results of `check`: diagnostics in four forms, the instruction chain and the rules' manual.

mod chain;
pub mod github;
mod manual;
pub mod sarif;
pub mod snippets;

use std::path::Path;

use serde::Serialize;

pub use chain::ChainReport;
pub use manual::Manual;

use super::annotations::Annotation;
use super::changes::ChangeReport;
use super::words::count;
use super::{Document, Report, Tone};
use crate::check::{Diagnosis, Diagnostic};
use crate::rule::Severity;

#[derive(Serialize)]
pub struct CheckReport<'a> {
    pub ok: bool,
    #[serde(flatten)]
    pub findings: &'a Diagnosis,
    /// What `--fix` did, or would do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<ChangeReport>,
    /// Paths are shown from here.
    #[serde(skip)]
    pub folder: &'a Path,
}

impl Report for CheckReport<'_> {
    fn document(&self) -> Document {
        let mut document = Document::default();
        for diagnostic in &self.findings.diagnostics {
            let place = format!(
                "{}:{}",
                shown(&diagnostic.place.file, self.folder),
                diagnostic.place.line
            );
            let title = format!("{} `{}` at `{place}`", diagnostic.severity, diagnostic.rule);
            let details = [&diagnostic.message, diagnostic.why, &diagnostic.help];
            document.entry(
                Tone::Strong.on(title),
                details.map(|text| self.shortened(text)).into_iter().chain(
                    self.other_places(diagnostic)
                        .map(|places| format!("Also at {places}")),
                ),
            );
        }
        self.conclude(&mut document);
        document
    }
}

impl CheckReport<'_> {
    /// Adds what follows the diagnostics: the repairs, the totals and the next step.
    pub fn conclude(&self, document: &mut Document) {
        let findings = self.findings;
        if let Some(fix) = &self.fix {
            fix.describe(document);
        }
        let severities = [Severity::Error, Severity::Warning, Severity::Note];
        let totals =
            severities.map(|severity| count(findings.count(severity), &severity.to_string()));
        let mut summary = match findings.diagnostics.len() {
            0 => "No problems found".to_owned(),
            _ => totals.join(", "),
        };
        if findings.silenced > 0 {
            summary += &format!(" ({} silenced)", findings.silenced);
        }
        document.paragraph(if self.ok { Tone::Good } else { Tone::Bad }.on(summary + "."));

        let fixable = findings
            .diagnostics
            .iter()
            .flat_map(Diagnostic::occurrences)
            .filter(|diagnostic| diagnostic.repair.is_some())
            .count();
        let steps = [
            (fixable > 0).then(|| format!("`spawnwise check --fix` repairs {fixable}.")),
            findings.diagnostics.first().map(|first| {
                format!(
                    "To read about a rule: `spawnwise check --explain {}`.",
                    first.rule
                )
            }),
            findings
                .catalog
                .as_ref()
                .map(|catalog| format!("Models were checked against {catalog}.")),
        ];
        document.note(Vec::from_iter(steps.into_iter().flatten()).join("\n"));
    }

    /// The other places of a merged diagnostic. A file in the same folder is shown by its name only.
    fn other_places(&self, diagnostic: &Diagnostic) -> Option<String> {
        let first = &diagnostic.place.file;
        let places = diagnostic.also.iter().map(|other| {
            let file = &other.place.file;
            let beside = first.parent().filter(|_| file.parent() == first.parent());
            format!(
                "{}:{}",
                shown(file, beside.unwrap_or(self.folder)),
                other.place.line
            )
        });
        Some(Vec::from_iter(places).join(", ")).filter(|places| !places.is_empty())
    }

    /// `text` with the paths in it written from the working folder.
    fn shortened(&self, text: &str) -> String {
        let prefix = format!(" {}", self.folder.join("").display());
        if self.folder.parent().is_some() {
            text.replace(&prefix, " ")
        } else {
            text.to_owned()
        }
    }
}

fn shown(file: &Path, folder: &Path) -> String {
    file.strip_prefix(folder)
        .unwrap_or(file)
        .display()
        .to_string()
}

fn annotation<'a>(diagnostic: &'a Diagnostic, why: Option<&str>) -> Annotation<'a> {
    let help = format!("Help: {}", diagnostic.help);
    let message = [
        Some(diagnostic.message.clone()),
        why.map(str::to_owned),
        Some(help),
    ];
    Annotation {
        rule: diagnostic.rule.to_string(),
        level: diagnostic.severity,
        file: Some(&diagnostic.place.file),
        line: Some(diagnostic.place.line),
        message: message.into_iter().flatten().collect(),
    }
}
