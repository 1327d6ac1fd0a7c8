//! A review for a pull request: GitHub's annotations, and SARIF.

use std::path::Path;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::ReviewReport;
use crate::report::annotations::{Annotation, github, sarif};
use crate::review::{Certainty, ReviewFinding, ReviewVerdict, Severity};
use crate::rule::Severity as Level;

impl ReviewReport<'_> {
    /// Ends with the verdict, so that a job that fails without findings says why.
    pub fn github(&self, root: &Path) -> String {
        let findings = self.result.findings.iter();
        let mut annotations: Vec<_> = findings.map(|finding| self.annotation(finding)).collect();
        let mut message = vec![format!("Verdict: {}", self.verdict())];
        message.extend(self.failures());
        message.extend(self.not_examined());
        annotations.push(Annotation {
            rule: "review".to_owned(),
            level: if self.result.verdict == ReviewVerdict::Yes {
                Level::Note
            } else {
                Level::Error
            },
            file: None,
            line: None,
            message,
        });
        github::render(&annotations, root)
    }

    /// `first_file` gets the findings that have no place, since code scanning refuses those.
    pub fn sarif(&self, root: &Path, first_file: Option<&Path>) -> Value {
        let place = |finding| {
            let annotation = self.annotation(finding);
            Annotation {
                file: annotation.file.or(first_file),
                ..annotation
            }
        };
        let annotations: Vec<_> = self.result.findings.iter().map(place).collect();
        let ids: IndexSet<_> = annotations
            .iter()
            .map(|annotation| &annotation.rule)
            .collect();
        let rule = |id| json!({"id": id, "shortDescription": {"text": format!("A reviewer's finding ({id})")}});
        let mut log = sarif::log(
            &Vec::from_iter(ids.into_iter().map(rule)),
            &annotations,
            root,
        );

        let notification = |level, text| json!({"level": level, "message": {"text": text}});
        let failures = self.failures().map(|text| notification(Level::Error, text));
        let gaps = self
            .not_examined()
            .map(|text| notification(Level::Note, text));
        // Without this, a review that failed would read as one that found nothing.
        log["runs"][0]["invocations"] = json!([{
            "executionSuccessful": self.result.failure().is_none(),
            "toolExecutionNotifications": Value::from_iter(failures.chain(gaps)),
        }]);
        log["runs"][0]["properties"] = json!({"verdict": self.result.verdict});
        log
    }

    fn annotation<'a>(&self, finding: &'a ReviewFinding) -> Annotation<'a> {
        let level = match (finding.severity, finding.certainty) {
            (Severity::Minor, _) => Level::Note,
            (_, Certainty::Guess) => Level::Warning,
            (_, Certainty::Confirmed) => Level::Error,
        };
        let guess = if finding.certainty == Certainty::Guess {
            " (a guess)"
        } else {
            ""
        };
        let mut message = vec![format!("{}{guess}", self.title(finding))];
        message.extend(self.details(finding));
        let file = finding
            .file
            .as_ref()
            .filter(|_| finding.missing_place.is_none());
        Annotation {
            rule: format!(
                "review/{}",
                json!(finding.category).as_str().unwrap_or_default()
            ),
            level,
            file: file.map(Path::new),
            line: file.and(finding.line).map(|line| line as usize),
            message,
        }
    }

    fn failures(&self) -> impl Iterator<Item = String> {
        let of_runs = self.result.runs.iter().filter_map(|run| {
            Some(format!(
                "{} gave no review ({})",
                run.name,
                run.failure.as_ref()?
            ))
        });
        of_runs.chain(self.result.tree_changed.iter().map(ToString::to_string))
    }

    fn not_examined(&self) -> impl Iterator<Item = String> {
        self.result
            .not_examined
            .iter()
            .map(|item| format!("Not examined: {item}"))
    }
}
