//! What can be wrong with a policy, and how to put it right.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::format::{MOST_ROUTES, places_for};
use crate::agents::claude::FACTS;
use crate::agents::claude::config::alias_variable;
use crate::catalog::models::Models;
use crate::error::{Hinted, nearest};
use crate::model::Agent;
use crate::sys::edit::EditError;
use crate::sys::text::{self, Place};

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error(transparent)]
    Read(#[from] text::Error),
    #[error(transparent)]
    Edit(#[from] EditError),
    #[error("{place}: {mistake}")]
    Mistake { place: Place, mistake: Box<Mistake> },
    #[error("the policy has no route `{}`", .0.typed)]
    NoSuchRoute(Unknown),
    #[error("the reviewer `{name}` is a command from {}, and Codex does not trust this project", file.display())]
    UntrustedReviewer { name: String, file: PathBuf },
    #[error("`{0}` is a default route, which no policy file defines")]
    DefaultRoute(String),
}

/// A fault at one line of a policy file.
#[derive(Debug, thiserror::Error)]
pub enum Mistake {
    #[error("{0}")]
    Syntax(String),
    #[error("unknown {kind} `{}`", name.typed)]
    Unknown { kind: &'static str, name: Unknown },
    #[error("`{key}` is in the wrong part of the file")]
    Misplaced {
        key: String,
        places: Vec<&'static str>,
    },
    #[error("`{}` is not a model in {catalog}", model.typed)]
    Model { model: Unknown, catalog: String },
    #[error("`{model}` does not support the effort `{}`", effort.typed)]
    Effort { model: String, effort: Unknown },
    #[error("missing field `{0}`")]
    Missing(&'static str),
    #[error("the route `{route}` has no model and effort for {agent}")]
    NoSetting { route: String, agent: Agent },
    #[error("a call in Claude Code cannot name the model `{}`", .0.typed)]
    ClaudeModel(Unknown),
    #[error("a policy can have at most {MOST_ROUTES} routes")]
    TooManyRoutes,
    #[error("`{0}` cannot be the name of a route")]
    RouteName(String),
    #[error("the routes `{0}` and `{1}` would have the same task names")]
    SameName(String, String),
    #[error("`{0}` must be one word, without spaces, quotes or `|`")]
    NotAWord(&'static str),
    #[error(
        "the policy defines no routes, and the default route `{route}` needs `{model}`, which is not known to run here"
    )]
    ImpliedRoute { route: String, model: String },
    #[error("`{0}` escalates back to itself")]
    Cycle(String),
    #[error("the policy has routes and no `fallback`")]
    NoFallback,
    #[error("`max_quota_percent` is not between 0 and 100")]
    Percent,
    #[error("`{0}` is out of range")]
    OutOfRange(&'static str, RangeInclusive<u32>),
    #[error("the reviewer `{0}` has an empty command")]
    EmptyCommand(String),
}

/// A name that is not one of the valid ones.
#[derive(Debug)]
pub struct Unknown {
    typed: String,
    nearest: Option<String>,
    valid: Vec<String>,
}

impl Unknown {
    pub(super) fn new(typed: &str, valid: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let valid: Vec<String> = valid.into_iter().map(Into::into).collect();
        let lower = typed.to_lowercase();
        // `reasoning_effort` is far from `effort` letter by letter.
        let ending = valid
            .iter()
            .map(String::as_str)
            .find(|name| lower.ends_with(&format!("_{name}")));
        let nearest = ending.or_else(|| nearest(&lower, valid.iter().map(String::as_str)));
        Self {
            typed: typed.to_owned(),
            nearest: nearest.map(str::to_owned),
            valid,
        }
    }

    pub(super) fn model(typed: &str, models: &Models) -> Self {
        let nearest = models.nearest(typed).map(str::to_owned);
        Self {
            nearest,
            ..Self::new(typed, models.iter().map(|model| &model.name))
        }
    }

    fn hint(&self) -> String {
        match &self.nearest {
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("use one of: {}", self.valid.join(", ")),
        }
    }
}

impl Mistake {
    /// Picks the names out of serde's "unknown field `x`, expected one of `a`, `b`", which it gives
    /// in no other form.
    pub(super) fn from_serde(message: String) -> Self {
        let unknown = |(prefix, kind)| {
            let (typed, expected) = message.strip_prefix(prefix)?.rsplit_once("`, expected ")?;
            let name = Unknown::new(typed, expected.split('`').skip(1).step_by(2));
            let places = places_for(typed);
            let is_misplaced = kind == "key" && !places.is_empty();
            Some(if is_misplaced {
                Self::Misplaced {
                    key: name.typed,
                    places,
                }
            } else {
                Self::Unknown { kind, name }
            })
        };
        let without_rusts_types = || {
            let message = message.replace("expected u8", "expected a whole number from 0 to 255");
            let message = message.replace(
                "expected f64",
                "expected a number, without quotes or a unit",
            );
            Self::Syntax(message.replace("expected u32", "expected a whole number, 0 or more"))
        };
        let kinds = [("unknown field `", "key"), ("unknown variant `", "value")];
        kinds
            .into_iter()
            .find_map(unknown)
            .unwrap_or_else(without_rusts_types)
    }

    fn hint(&self) -> String {
        let hint = match self {
            Self::Unknown { name, .. }
            | Self::Model { model: name, .. }
            | Self::Effort { effort: name, .. } => return name.hint(),
            Self::ClaudeModel(name) => {
                return match FACTS
                    .family(&name.typed)
                    .filter(|alias| *alias != name.typed.to_lowercase())
                {
                    Some(alias) => format!(
                        "write `{alias}`; to get that exact model, also set {} in Claude Code's settings",
                        alias_variable(alias)
                    ),
                    None => name.hint(),
                };
            }
            Self::NoSetting { route, agent } => {
                let table = if *agent == Agent::Claude {
                    ".claude"
                } else {
                    ""
                };
                return format!("add `model` and `effort` under `[routes.{route}{table}]`");
            }
            Self::Missing(_) => "give the route both `model` and `effort`",
            Self::Misplaced { places, .. } => return format!("it belongs {}", places.join(" or ")),
            Self::Syntax(_) => "correct that line and run the command again",
            Self::NotAWord(_) => "write it as `spawnwise models` lists it",
            Self::RouteName(_) => {
                "use lower-case letters and digits, joined by single `-` or `_`: the name has to \
                 fit in a task name"
            }
            Self::TooManyRoutes => "merge the routes that run on the same setting",
            Self::SameName(..) => "rename one of them; `-` and `_` count as the same",
            Self::ImpliedRoute { .. } => {
                "add routes of your own, or move this file aside, run `spawnwise init` and copy your settings into the new one"
            }
            Self::Cycle(_) => "take `escalate_to` out of the strongest route",
            Self::NoFallback => {
                "above the first table, add `fallback = \"ROUTE\"` for subagents that name no route"
            }
            Self::OutOfRange(_, range) => {
                return format!(
                    "write a number from {} to {}, or remove the line",
                    range.start(),
                    range.end()
                );
            }
            Self::Percent => "write 90 for 90%",
            Self::EmptyCommand(_) => {
                "list the program and its arguments: [\"program\", \"--flag\"]"
            }
        };
        hint.to_owned()
    }
}

impl Hinted for PolicyError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::Read(error) => error.hint(),
            Self::Edit(error) => error.hint(),
            Self::Mistake { mistake, .. } => Some(mistake.hint()),
            Self::NoSuchRoute(name) => Some(name.hint()),
            Self::UntrustedReviewer { .. } => Some(
                "read that command, then start Codex here and trust the project, or copy the \
                 reviewer to your own policy"
                    .to_owned(),
            ),
            Self::DefaultRoute(_) => Some("write a policy with `spawnwise init`".to_owned()),
        }
    }
}
