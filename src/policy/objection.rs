//! Why a spawn is refused. The parent agent reads these words, so each says what to do instead.

use std::fmt;

use crate::catalog::{Setting, Usd};

/// Everything that is wrong with one call, so that a single resend can put it right.
#[derive(Clone, Debug, PartialEq)]
pub struct Objection(Vec<Reason>);

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Depth {
        limit: u32,
    },
    Children {
        limit: u32,
    },
    Budget {
        spent: Usd,
        limit: Usd,
    },
    DailyBudget {
        spent: Usd,
        limit: Usd,
    },
    Quota {
        used: f64,
        limit: f64,
    },
    Explicit {
        setting: Setting,
        routes: Vec<String>,
    },
    PresetWins {
        preset: String,
        pinned: String,
        wanted: String,
        was_named: bool,
    },
    /// The session is on another provider, and Codex would ask it for a model that `apply` wrote.
    NotServed {
        model: String,
        remedy: String,
    },
    /// The argument that names a preset or an agent has the name of a route.
    NotAType {
        route: String,
        argument: &'static str,
    },
    /// Only this preset can give the route's model.
    NeedsPreset {
        agent_type: String,
    },
    OffRoute {
        model: String,
        /// The name of the argument, and its value.
        effort: Option<(&'static str, String)>,
    },
    Fork {
        /// The argument that asks for the history that is allowed.
        argument: String,
    },
}

impl Objection {
    /// `None` if there is no reason.
    pub(super) fn new(reasons: Vec<Reason>) -> Option<Self> {
        (!reasons.is_empty()).then_some(Self(reasons))
    }

    /// The reason that counts most.
    pub fn reason(&self) -> &Reason {
        &self.0[0]
    }

    /// A stable name for that reason, for files and JSON.
    pub fn code(&self) -> &'static str {
        match self.reason() {
            Reason::Depth { .. } => "max-depth",
            Reason::Children { .. } => "max-children",
            Reason::Budget { .. } => "budget",
            Reason::DailyBudget { .. } => "daily-budget",
            Reason::Quota { .. } => "quota",
            Reason::Explicit { .. } => "explicit",
            Reason::PresetWins { .. } => "preset-wins",
            Reason::NotAType { .. } | Reason::NeedsPreset { .. } | Reason::OffRoute { .. } => {
                "off-route"
            }
            Reason::NotServed { .. } => "other-provider",
            Reason::Fork { .. } => "fork",
        }
    }
}

impl From<Reason> for Objection {
    fn from(reason: Reason) -> Self {
        Self(vec![reason])
    }
}

impl Reason {
    /// The key under `[enforce]` of the limit that was reached. `None` for a reason that the parent
    /// can remove by resending the call.
    pub fn limit_key(&self) -> Option<&'static str> {
        match self {
            Self::Depth { .. } => Some("max_depth"),
            Self::Children { .. } => Some("max_children"),
            Self::Budget { .. } => Some("budget_usd"),
            Self::DailyBudget { .. } => Some("daily_budget_usd"),
            Self::Quota { .. } => Some("max_quota_percent"),
            _ => None,
        }
    }

    /// For a limit on spending, a sentence with the figure and the limit.
    pub fn reading(&self) -> Option<String> {
        match self {
            Self::Budget { spent, limit } => Some(format!(
                "This session has cost {spent}, and its budget_usd is {limit}."
            )),
            Self::DailyBudget { spent, limit } => Some(format!(
                "Today's sessions have cost {spent}, and daily_budget_usd is {limit}."
            )),
            Self::Quota { used, limit } => Some(format!(
                "The quota is {used}% used, and max_quota_percent is {limit}."
            )),
            _ => None,
        }
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reasons: Vec<_> = self.0.iter().map(Reason::to_string).collect();
        f.write_str(&reasons.join(" "))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const STOP: &str = "Start no more subagent work, and tell the user what remains.";
        match self {
            Self::Depth { limit } => write!(
                f,
                "This child would be nested deeper than max_depth = {limit}. Do the work yourself."
            ),
            Self::Children { limit } => write!(
                f,
                "This session has reached max_children = {limit}. Do the work yourself, or give it \
                 to a child that you already have."
            ),
            Self::Budget { .. } | Self::DailyBudget { .. } | Self::Quota { .. } => {
                write!(f, "{} {STOP}", self.reading().unwrap_or_default())
            }
            Self::Explicit { setting, routes } => write!(
                f,
                "No route runs on {setting}, and the policy allows no other setting. Resend it on \
                 one of: {}.",
                routes.join(", ")
            ),
            Self::PresetWins {
                preset,
                pinned,
                wanted,
                was_named,
            } => {
                write!(
                    f,
                    "The preset `{preset}` pins {pinned}, which would override the policy's {wanted}. "
                )?;
                f.write_str(if *was_named {
                    "Resend it without agent_type, or tell the user that the preset and the route disagree."
                } else {
                    "It applies to spawns without an agent_type, so resend it with agent_type: \"worker\"."
                })
            }
            Self::NotServed { model, remedy } => write!(
                f,
                "This child would run on {model}, which this session's provider may not serve. {remedy}"
            ),
            Self::NotAType { route, argument } => write!(
                f,
                "`{route}` is a route and not a type of agent. Leave out {argument}."
            ),
            Self::NeedsPreset { agent_type } => write!(
                f,
                "Resend it with agent_type: \"{agent_type}\", and without model and reasoning_effort."
            ),
            Self::OffRoute { model, effort } => {
                write!(
                    f,
                    "The policy gives this work another setting. Resend it with model: \"{model}\""
                )?;
                if let Some((argument, effort)) = effort {
                    write!(f, " and {argument}: \"{effort}\"")?;
                }
                f.write_str(".")
            }
            Self::Fork { argument } => {
                write!(
                    f,
                    "This child would inherit more of the conversation than its route allows. Resend \
                     it with {argument} and a self-contained message: the goal, the files, what you \
                     know so far and the form of the answer."
                )
            }
        }
    }
}
