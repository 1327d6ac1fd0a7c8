//! The faults that can be found in a plan by reading it.

mod coverage;
mod interfaces;
mod rule;
mod spec;
mod structure;
mod wording;

use std::collections::HashSet;
use std::path::Path;

use serde::Serialize;

pub use coverage::Coverage;
use rule::Rule;
pub use wording::leaves_open;

use super::{Plan, Spec};
use crate::model::Agent;
use crate::rule::Severity;
use crate::sys::git::Git;
use crate::sys::text::Place;

/// It has the JSON fields of a diagnostic of `spawnwise check`.
#[derive(Debug, Serialize)]
pub struct Fault {
    pub rule: Rule,
    pub severity: Severity,
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
    pub help: String,
}

/// Every fault, in the order of the plan's lines and then the spec's, and how much of the spec
/// could be compared.
pub fn lint(plan: &Plan, spec: Option<&Spec>, root: &Path) -> (Vec<Fault>, Option<Coverage>) {
    let mut lint = Lint {
        plan,
        root,
        found: Vec::new(),
    };
    structure::fences(&mut lint);
    structure::numbering(&mut lint);
    structure::unread_headings(&mut lint);
    structure::review_focus(&mut lint);
    structure::files_and_tests(&mut lint);
    wording::undecided(&mut lint);
    wording::needs_a_person(&mut lint);
    interfaces::unproduced(&mut lint);
    match spec {
        Some(spec) => spec::length(&mut lint, spec),
        None => spec::missing(&mut lint),
    }
    let coverage = spec.map(|spec| coverage::check(&mut lint, spec));
    lint.found
        .sort_by_key(|found| (found.place.file != plan.path, found.place.line));
    (lint.found, coverage)
}

struct Lint<'a> {
    plan: &'a Plan,
    /// The project that the plan changes.
    root: &'a Path,
    found: Vec<Fault>,
}

impl Lint<'_> {
    /// Those of the names that occur in the repository, outside Markdown such as the plan itself.
    fn find_in_code<'n>(&self, names: impl Iterator<Item = &'n str>) -> HashSet<String> {
        let names = Vec::from_iter(names).join("\n");
        if names.is_empty() {
            return HashSet::new();
        }
        let grep = "grep --untracked --no-color --no-line-number --no-column -IFwho -f - -- :!*.md";
        // `git grep` fails both when nothing matches and outside a repository. Both mean that
        // nothing was found.
        let found = Git::at(self.root).feed(grep.split(' '), names.as_bytes());
        let found = found.unwrap_or_default();
        String::from_utf8_lossy(&found)
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// Adds a fault at a line of the plan, with the rule's usual severity and advice.
    fn report(&mut self, rule: Rule, line: usize, message: impl Into<String>) -> &mut Fault {
        let definition = rule.definition();
        self.found.push_mut(Fault {
            rule,
            severity: definition.extra.severity,
            place: Place {
                file: self.plan.path.clone(),
                line,
            },
            message: message.into(),
            help: definition.remedy(Agent::Codex).advice.clone(),
        })
    }
}

impl Fault {
    fn with_severity(&mut self, severity: Severity) -> &mut Self {
        self.severity = severity;
        self
    }

    fn with_help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = help.into();
        self
    }

    fn in_file(&mut self, file: &Path) -> &mut Self {
        file.clone_into(&mut self.place.file);
        self
    }
}
