//! The `[enforce]` table, and the rule that a project can only tighten the user's.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::catalog::Usd;

// The variants of these enums go from the loosest to the tightest.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Do nothing.
    Off,
    /// Let every spawn through, and report those that are off policy.
    Warn,
    /// Correct the model and the effort.
    #[default]
    Rewrite,
    /// Refuse whatever `rewrite` would have changed.
    Deny,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnFork {
    /// Let the child have the history.
    Allow,
    /// Cut the history, although the parent's message may rely on it.
    Rewrite,
    /// Refuse, and tell the parent to send a message that stands alone.
    #[default]
    Bounce,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Explicit {
    /// Keep them. This is how a user asks for the strongest model once.
    #[default]
    Allow,
    /// Refuse the spawn.
    Deny,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AtLimit {
    /// Refuse spawns and follow-up tasks. Running agents keep spending.
    #[default]
    StopSpawns,
    /// Also refuse tool calls and new prompts, and pause a running goal.
    StopSession,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct EnforceTable {
    /// What happens to a spawn that is off policy. Default: `rewrite`.
    pub mode: Option<Mode>,
    /// What happens to a spawn that would inherit more history than its route allows. Default: `bounce`.
    pub on_fork: Option<OnFork>,
    /// What happens to a model and an effort, both given, that match no route. Default: `allow`.
    pub explicit: Option<Explicit>,
    /// How deep agents may nest. At 1, children cannot have children.
    pub max_depth: Option<u32>,
    /// The most children in one session, grandchildren included.
    pub max_children: Option<u32>,
    /// The cost of a session at list prices, children included, that stops spawns and follow-up tasks.
    pub budget_usd: Option<Usd>,
    /// The subscription's last quota reading that stops spawns and follow-up tasks.
    #[schemars(range(min = 0, max = 100))]
    pub max_quota_percent: Option<f64>,
    /// The cost of all of today's sessions at list prices that stops spawns and follow-up tasks.
    pub daily_budget_usd: Option<Usd>,
    /// What a budget or the quota limit stops. Default: `stop-spawns`.
    pub at_limit: Option<AtLimit>,
    /// Show a line in the agent for each rewrite, after a costly turn, and near a limit. Default: false.
    pub notices: Option<bool>,
}

/// The `[enforce]` values in force, with the defaults filled in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Enforce {
    pub mode: Mode,
    pub on_fork: OnFork,
    pub explicit: Explicit,
    pub max_depth: Option<u32>,
    pub max_children: Option<u32>,
    pub budget_usd: Option<Usd>,
    pub max_quota_percent: Option<f64>,
    pub daily_budget_usd: Option<Usd>,
    pub at_limit: AtLimit,
    pub notices: bool,
}

impl From<EnforceTable> for Enforce {
    fn from(table: EnforceTable) -> Self {
        Self {
            mode: table.mode.unwrap_or_default(),
            on_fork: table.on_fork.unwrap_or_default(),
            explicit: table.explicit.unwrap_or_default(),
            max_depth: table.max_depth,
            max_children: table.max_children,
            budget_usd: table.budget_usd,
            max_quota_percent: table.max_quota_percent,
            daily_budget_usd: table.daily_budget_usd,
            at_limit: table.at_limit.unwrap_or_default(),
            notices: table.notices.unwrap_or(false),
        }
    }
}

impl Enforce {
    /// Whether a limit depends on what the logs say has been spent.
    pub fn limits_spending(&self) -> bool {
        self.budget_usd.is_some()
            || self.daily_budget_usd.is_some()
            || self.max_quota_percent.is_some()
    }

    /// Whether reaching such a limit stops more than spawns.
    pub fn stops_sessions(&self) -> bool {
        self.asks_to_stop_sessions() && self.limits_spending() && self.mode >= Mode::Rewrite
    }

    /// One policy file may ask for that while the other sets the limit or the mode.
    pub fn asks_to_stop_sessions(&self) -> bool {
        self.at_limit == AtLimit::StopSession
    }

    /// Takes the project's tighter values, and returns the keys of its looser ones.
    pub(super) fn tighten(&mut self, project: EnforceTable) -> Vec<&'static str> {
        let quota = project.max_quota_percent;
        self.notices = project.notices.unwrap_or(self.notices);
        let accepted = [
            ("at_limit", raise(&mut self.at_limit, project.at_limit)),
            (
                "daily_budget_usd",
                lower(&mut self.daily_budget_usd, project.daily_budget_usd),
            ),
            ("mode", raise(&mut self.mode, project.mode)),
            ("on_fork", raise(&mut self.on_fork, project.on_fork)),
            ("explicit", raise(&mut self.explicit, project.explicit)),
            ("max_depth", lower(&mut self.max_depth, project.max_depth)),
            (
                "max_children",
                lower(&mut self.max_children, project.max_children),
            ),
            (
                "budget_usd",
                lower(&mut self.budget_usd, project.budget_usd),
            ),
            (
                "max_quota_percent",
                lower(&mut self.max_quota_percent, quota),
            ),
        ];
        accepted
            .into_iter()
            .filter(|(_, accepted)| !accepted)
            .map(|(key, _)| key)
            .collect()
    }
}

/// Returns false if `wanted` is looser than `level`, which then stays.
fn raise<T: Ord + Copy>(level: &mut T, wanted: Option<T>) -> bool {
    let wanted = wanted.unwrap_or(*level);
    *level = wanted.max(*level);
    *level == wanted
}

/// Returns false if `wanted` is looser than `limit`, which then stays.
fn lower<T: PartialOrd + Copy>(limit: &mut Option<T>, wanted: Option<T>) -> bool {
    let looser = limit
        .zip(wanted)
        .is_some_and(|(limit, wanted)| wanted > limit);
    if !looser {
        *limit = wanted.or(*limit);
    }
    !looser
}
