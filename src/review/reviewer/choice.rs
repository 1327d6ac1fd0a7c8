//! Parses the reviewer names that the user typed.

use std::path::PathBuf;

use serde::Deserialize;

use super::Reviewer;
use crate::agents::claude;
use crate::catalog::Setting;
use crate::error::{Hinted, nearest};
use crate::policy::{Policy, PolicyError};

const BUILT_IN: [&str; 3] = ["codex", "claude", "gemini"];

#[derive(Debug, thiserror::Error)]
pub enum ChoiceError {
    #[error("no reviewer is called `{typed}`")]
    Unknown { typed: String, known: Vec<String> },
    #[error("`{0}` is not a valid reviewer and model")]
    Malformed(String),
    #[error(transparent)]
    Policy(#[from] PolicyError),
}

impl Hinted for ChoiceError {
    fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Unknown { typed, known } => match nearest(typed, known.iter().map(String::as_str)) {
                Some(name) => format!("did you mean `{name}`?"),
                None => format!("choose from {}, or add `[reviewers.{typed}]` with a `command` to the policy", known.join(", ")),
            },
            Self::Malformed(_) => {
                "write claude:MODEL[:EFFORT] or gemini:MODEL; for Codex, choose the model with --route".to_owned()
            }
            Self::Policy(error) => return error.hint(),
        })
    }
}

/// Where the other CLIs keep their settings and logs.
pub struct Homes {
    pub claude: claude::Home,
    pub gemini: PathBuf,
}

#[derive(Deserialize)]
struct Defaults {
    claude: Setting,
    gemini: String,
}

impl Defaults {
    fn built_in() -> Self {
        toml::from_str(include_str!("../../../data/reviewers.toml"))
            .expect("a test reads this file")
    }
}

impl Reviewer {
    /// Reads `NAME` or `NAME:MODEL`. `locate` finds a program by its name.
    pub fn choose(
        typed: &str,
        codex: &Setting,
        policy: &Policy,
        homes: &Homes,
        locate: impl Fn(&str) -> PathBuf,
    ) -> Result<Self, ChoiceError> {
        let words: Vec<_> = typed.split(':').map(str::trim).collect();
        let malformed = || ChoiceError::Malformed(typed.to_owned());
        let (&name, runs_on) = words
            .split_first()
            .filter(|(_, rest)| !rest.contains(&""))
            .ok_or_else(malformed)?;
        if let Some(named) = policy.reviewer(name)? {
            let (program, arguments) = named
                .command
                .split_first()
                .filter(|_| runs_on.is_empty())
                .ok_or_else(malformed)?;
            return Ok(Self::Command {
                name: name.to_owned(),
                program: locate(program),
                arguments: arguments.to_vec(),
            });
        }
        let defaults = Defaults::built_in();
        let claude = |setting| Self::Claude {
            program: locate(name),
            home: homes.claude.clone(),
            setting,
        };
        let gemini = |model| Self::Gemini {
            program: locate(name),
            home: homes.gemini.clone(),
            model,
        };
        match (name, runs_on) {
            ("codex", []) => Ok(Self::Codex(codex.clone())),
            ("claude", []) => Ok(claude(defaults.claude)),
            ("claude", &[model]) => Ok(claude(Setting::new(model, defaults.claude.effort))),
            ("claude", &[model, effort]) => Ok(claude(Setting::new(model, effort))),
            ("gemini", []) => Ok(gemini(defaults.gemini)),
            ("gemini", &[model]) => Ok(gemini(model.to_owned())),
            _ if BUILT_IN.contains(&name) => Err(malformed()),
            _ => Err(ChoiceError::Unknown {
                typed: name.to_owned(),
                known: BUILT_IN
                    .into_iter()
                    .chain(policy.reviewer_names())
                    .map(str::to_owned)
                    .collect(),
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_carry_a_model() {
        let choose = |typed| {
            Reviewer::choose(
                typed,
                &Setting::new("m", "low"),
                &Policy::built_in(),
                &Homes {
                    claude: claude::Home::new(""),
                    gemini: PathBuf::new(),
                },
                |name| name.into(),
            )
        };
        let chosen = [
            "codex",
            "claude",
            "claude:sonnet",
            "claude:sonnet:max",
            "gemini",
            "gemini:flash",
        ];
        assert_eq!(
            chosen.map(|typed| choose(typed).unwrap().to_string()),
            [
                "codex:m:low",
                "claude:opus:high",
                "claude:sonnet:high",
                "claude:sonnet:max",
                "gemini:pro",
                "gemini:flash"
            ]
        );
        for typed in ["codex:m", "claude:", "gemini:pro:high"] {
            assert!(
                matches!(choose(typed), Err(ChoiceError::Malformed(_))),
                "{typed}"
            );
        }
        assert_eq!(
            choose("cluade").unwrap_err().hint().unwrap(),
            "did you mean `claude`?"
        );
    }
}
