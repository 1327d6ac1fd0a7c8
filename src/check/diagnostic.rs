//! One fault at one line, with what to do about it.

use std::path::Path;

use serde::{Serialize, Serializer};

use super::{Repair, Rule, Severity};
use crate::error::Hinted;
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
    /// The words of the line that are at fault, if not all of them.
    #[serde(skip)]
    pub culprit: Option<String>,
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
        let description = self.description();
        Diagnostic {
            rule: self,
            severity: description.severity,
            place: place.clone(),
            message: message.into(),
            why: &description.why,
            help: help.into(),
            repair: None,
            culprit: None,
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
            text::Error::Invalid { place, cause } => self.at(place, cause, help),
            text::Error::Unreadable { path, .. }
            | text::Error::TooLarge(path)
            | text::Error::NotUtf8(path) => self.in_file(path, error.to_string(), help),
        }
    }
}

impl Diagnostic {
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

    pub(super) fn marking(self, culprit: impl Into<String>) -> Self {
        Self {
            culprit: Some(culprit.into()),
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

pub(super) fn top_of(file: &Path) -> Place {
    Place {
        file: file.to_owned(),
        line: 1,
    }
}

fn is_some<S: Serializer>(repair: &Option<Repair>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(repair.is_some())
}
