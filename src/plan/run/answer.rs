//! What an implementer says when it ends. Its doc comments are the schema that the model reads.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::plan::markdown::excerpt;
use crate::sys::pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    Done,
    DoneWithConcerns,
    NeedsContext,
    Blocked,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ImplementerReport {
    pub status: Status,
    /// With NEEDS_CONTEXT or BLOCKED: what you need from a person, and why. Otherwise empty.
    #[serde(default)]
    pub question: String,
    /// Each choice that the task left open and you made, with your reason.
    #[serde(default)]
    pub decisions: Vec<String>,
    /// Each thing that you did otherwise than the task says, or left undone, with your reason.
    #[serde(default)]
    pub departures: Vec<String>,
    /// Each file that you had to change although the task does not list it.
    #[serde(default)]
    pub extra_files: Vec<ExtraFile>,
    /// Doubts about the result that a person should hear before merging.
    #[serde(default)]
    pub concerns: Vec<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ExtraFile {
    /// Relative to the repository's root.
    pub path: String,
    pub reason: String,
}

impl Status {
    pub const ALL: [Self; 4] = [
        Self::Done,
        Self::DoneWithConcerns,
        Self::NeedsContext,
        Self::Blocked,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::DoneWithConcerns => "done-with-concerns",
            Self::NeedsContext => "needs-context",
            Self::Blocked => "blocked",
        }
    }

    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::NeedsContext | Self::Blocked)
    }
}

impl ImplementerReport {
    pub fn of(answer: &str) -> Self {
        crate::run::answer::parse(answer).unwrap_or_else(|_| Self::from_prose(answer))
    }

    /// Reads the answer of a provider that ignores the schema. The run continues, since the gate
    /// and the review check the work. A request for a person is still recognised, and the missing
    /// report is noted as a concern.
    fn from_prose(answer: &str) -> Self {
        static STOP: LazyLock<Regex> = pattern!(r"\b(NEEDS_CONTEXT|BLOCKED)\b");
        let status = match STOP.find(answer).map(|word| word.as_str()) {
            Some("BLOCKED") => Status::Blocked,
            Some(_) => Status::NeedsContext,
            None => Status::DoneWithConcerns,
        };
        Self {
            status,
            question: answer.trim().to_owned(),
            decisions: Vec::new(),
            departures: Vec::new(),
            extra_files: Vec::new(),
            concerns: vec![format!(
                "the implementer listed no decisions or departures, and said: {}",
                excerpt(answer)
            )],
        }
    }
}
