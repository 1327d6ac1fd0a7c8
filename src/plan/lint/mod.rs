//! The faults that can be found in a plan by reading it.

mod interfaces;
mod spec;
mod structure;
mod wording;

use std::path::Path;

use serde::Serialize;

pub use wording::leaves_open;

use super::{Plan, Spec};
use crate::check::Severity;
use crate::sys::text::Place;

/// It has the JSON fields of a diagnostic of `spawnwise check`.
#[derive(Debug, Serialize)]
pub struct Fault {
    pub rule: &'static str,
    pub severity: Severity,
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
    pub help: String,
}

/// Every fault, in the order of the plan's lines and then the spec's.
pub fn lint(plan: &Plan, spec: Option<&Spec>, root: &Path) -> Vec<Fault> {
    let mut lint = Lint {
        plan,
        found: Vec::new(),
    };
    structure::fences(&mut lint);
    structure::numbering(&mut lint);
    structure::unread_headings(&mut lint);
    structure::review_focus(&mut lint);
    structure::files_and_tests(&mut lint);
    wording::undecided(&mut lint);
    wording::needs_a_person(&mut lint);
    interfaces::unproduced(&mut lint, root);
    match spec {
        Some(spec) => {
            spec::length(&mut lint, spec);
            spec::coverage(&mut lint, spec);
        }
        None => spec::missing(&mut lint),
    }
    lint.found
        .sort_by_key(|found| (found.place.file != plan.path, found.place.line));
    lint.found
}

struct Lint<'a> {
    plan: &'a Plan,
    found: Vec<Fault>,
}

impl Lint<'_> {
    fn report(
        &mut self,
        rule: &'static str,
        severity: Severity,
        line: usize,
        message: String,
        help: &str,
    ) {
        self.report_in(&self.plan.path, rule, severity, line, message, help);
    }

    fn report_in(
        &mut self,
        file: &Path,
        rule: &'static str,
        severity: Severity,
        line: usize,
        message: String,
        help: &str,
    ) {
        self.found.push(Fault {
            rule,
            severity,
            place: Place {
                file: file.to_owned(),
                line,
            },
            message,
            help: help.to_owned(),
        });
    }
}
