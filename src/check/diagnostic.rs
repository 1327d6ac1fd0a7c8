//! One fault at one line, with what to do about it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Serialize, Serializer};

use super::{Repair, Rule, Severity};
use crate::error::Hinted;
use crate::sys::edit::{Changes, EditError};
use crate::sys::text::{self, Place};

#[derive(Clone, Debug, Serialize)]
pub struct Diagnostic {
    pub rule: Rule,
    pub severity: Severity,
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
    pub why: &'static str,
    pub help: String,
    #[serde(rename = "fixable", serialize_with = "is_some")]
    pub repair: Option<Repair>,
    /// The other places with this same fault, where there are too many to show one by one.
    #[serde(serialize_with = "places")]
    pub also: Vec<Diagnostic>,
    /// The message for several places, if `message` is specific to this one.
    #[serde(skip)]
    pub(super) group_message: Option<String>,
    /// The words of the line that are at fault, if not all of them.
    #[serde(skip)]
    pub marked_words: Option<String>,
    /// The line, with possible credentials hidden. It stays out of the JSON, which is often uploaded.
    #[serde(skip)]
    pub source: Option<String>,
    /// Whether the fault lies in the whole file, so that no line is worth showing.
    #[serde(skip)]
    pub(super) whole_file: bool,
}

impl Rule {
    pub(super) fn at(
        self,
        place: &Place,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Diagnostic {
        let summary = &self.definition().extra;
        Diagnostic {
            rule: self,
            severity: summary.severity,
            place: place.clone(),
            message: message.into(),
            why: &summary.why,
            help: help.into(),
            repair: None,
            also: Vec::new(),
            group_message: None,
            marked_words: None,
            source: None,
            whole_file: false,
        }
    }

    pub(super) fn in_file(
        self,
        file: &Path,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Diagnostic {
        Diagnostic {
            whole_file: true,
            ..self.at(&top_of(file), message, help)
        }
    }

    /// A file that cannot be read or parsed.
    pub(super) fn for_file(self, error: &text::Error) -> Diagnostic {
        let help = error.hint().unwrap_or_default();
        match error {
            text::Error::Invalid { place, cause } | text::Error::Version { place, cause } => {
                self.at(place, cause, help)
            }
            text::Error::Unreadable { path, .. }
            | text::Error::TooLarge(path)
            | text::Error::NotUtf8(path) => self.in_file(path, error.to_string(), help),
        }
    }
}

impl Diagnostic {
    /// This one, and those that were folded into it.
    pub fn occurrences(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.also)
    }

    pub(super) fn with_group_message(self, message: impl Into<String>) -> Self {
        Self {
            group_message: Some(message.into()),
            ..self
        }
    }

    pub(super) fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub(super) fn severity_if(self, applies: bool, severity: Severity) -> Self {
        if applies {
            self.with_severity(severity)
        } else {
            self
        }
    }

    pub(super) fn marking(self, marked_words: impl Into<String>) -> Self {
        Self {
            marked_words: Some(marked_words.into()),
            ..self
        }
    }

    pub(super) fn repaired_by(self, repair: impl Into<Option<Repair>>) -> Self {
        Self {
            repair: repair.into(),
            ..self
        }
    }
}

/// The edits that repair `diagnostics`. No line moves, so one repair cannot misplace the next.
pub fn repairs(diagnostics: &[Diagnostic]) -> Result<Changes, EditError> {
    let mut changes = Changes::default();
    for diagnostic in diagnostics.iter().flat_map(Diagnostic::occurrences) {
        let Some(repair) = &diagnostic.repair else {
            continue;
        };
        let file = changes.file(&diagnostic.place.file)?;
        let text = file.text();
        let lines = text.lines().zip(1..).map(|(line, number)| {
            let repaired = (number == diagnostic.place.line).then(|| repair.applied_to(line));
            repaired.flatten().unwrap_or_else(|| line.to_owned()) + "\n"
        });
        file.set(String::from_iter(lines));
    }
    Ok(changes)
}

/// Merges a fault that occurs in many places into its first diagnostic.
pub(super) fn fold_repeats(diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    const MOST_SHOWN_APART: usize = 4;
    let fact = |one: &Diagnostic| {
        let message = one.group_message.as_ref().unwrap_or(&one.message);
        (one.rule, one.severity, message.clone(), one.help.clone())
    };
    let mut counts = BTreeMap::new();
    for diagnostic in &diagnostics {
        *counts.entry(fact(diagnostic)).or_insert(0) += 1;
    }
    let (mut folded, mut firsts) = (Vec::<Diagnostic>::new(), BTreeMap::<_, usize>::new());
    for mut diagnostic in diagnostics {
        let fact = fact(&diagnostic);
        let count = counts[&fact];
        if let Some(&first) = firsts.get(&fact) {
            folded[first].also.push(diagnostic);
            continue;
        }
        if count > MOST_SHOWN_APART {
            diagnostic.message = format!("{} ({count} places)", fact.2);
            firsts.insert(fact, folded.len());
        }
        folded.push(diagnostic);
    }
    folded
}

pub(super) fn top_of(file: &Path) -> Place {
    Place {
        file: file.to_owned(),
        line: 1,
    }
}

fn places<S: Serializer>(others: &[Diagnostic], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(others.iter().map(|other| &other.place))
}

fn is_some<S: Serializer>(repair: &Option<Repair>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(repair.is_some())
}
