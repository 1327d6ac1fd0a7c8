//! What the hook could not do, stored for `check` and `audit`, since an unattended run shows none of it.

use std::io;
use std::path::PathBuf;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::agents::codex::Home;
use crate::agents::hook::HookInput;
use crate::error::Hinted;
use crate::model::Agent;
use crate::policy::{Objection, PolicyError};
use crate::sys::text;
use crate::workspace::Obstacle;
use crate::workspace::journal::Journal;

const JOURNAL: Journal = Journal {
    name: "hook-warnings-v1",
    rotate_at_bytes: 128 << 10,
};

/// Why the policy was not fully enforced on a call. None of these quotes a prompt.
#[derive(Debug, thiserror::Error)]
pub enum HookProblem {
    #[error("a broken part of the policy is not enforced: {0}")]
    BrokenPolicy(PolicyError),
    #[error("{}{}", .0.place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default(), .0.cause.detail())]
    Obstacle(Obstacle),
    #[error(
        "`max_quota_percent` is not enforced, because this session has no recent reading of the general quota"
    )]
    NoQuota,
    #[error("a running goal could not be paused at the limit: {0}")]
    GoalNotPaused(String),
    #[error(
        "a spawn was given `{0}` or an effort that the built-in catalog lacks, and no Codex could be asked about it"
    )]
    Unconfirmed(String),
    #[error(
        "the routes are not applied, because this session runs on `{0}`, and its provider may not serve their models"
    )]
    OtherCaller(String),
    #[error("the policy is not enforced: {0}")]
    BrokenConfig(text::Error),
    #[error("the hook is installed, and there is no policy")]
    NoPolicy,
    #[error("a call was let through, because the hook's input is not in a form that it knows")]
    UnknownInput,
    #[error("a call was let through, because the hook could not run: {0}")]
    Failed(String),
    #[error(
        "an off-policy call was let through under mode = \"warn\". A refusal would have said: {0}"
    )]
    OffPolicy(Objection),
    #[error("`{0}` is not enforced, because the session has no log")]
    NoLog(&'static str),
    #[error("`budget_usd` leaves out what has no price: {}", .0.join(", "))]
    Unpriced(Vec<String>),
    #[error("the built-in prices are used: {0}")]
    BrokenPrices(text::Error),
    #[error("`max_children` is not enforced, because its count cannot be kept: {0}")]
    Uncounted(io::Error),
}

impl HookProblem {
    fn code(&self) -> &'static str {
        match self {
            Self::BrokenPolicy(_) => "broken-policy",
            Self::Obstacle(obstacle) => obstacle.cause.code(),
            Self::NoQuota => "no-quota",
            Self::Unconfirmed(_) => "unconfirmed-model",
            Self::OtherCaller(_) => "other-provider",
            Self::GoalNotPaused(_) => "goal-not-paused",
            Self::BrokenConfig(_) => "broken-config",
            Self::NoPolicy => "no-policy",
            Self::UnknownInput => "unknown-input",
            Self::Failed(_) => "hook-failed",
            Self::OffPolicy(objection) => objection.code(),
            Self::NoLog(_) => "no-log",
            Self::Unpriced(_) => "unpriced",
            Self::BrokenPrices(_) => "broken-prices",
            Self::Uncounted(_) => "uncounted",
        }
    }
}

impl Hinted for HookProblem {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::BrokenPolicy(error) => return error.hint(),
            Self::BrokenConfig(error) | Self::BrokenPrices(error) => return error.hint(),
            Self::Obstacle(obstacle) => &obstacle.advice,
            Self::NoQuota => {
                "set `budget_usd` too: Codex logs no quota under an API key, and only the last limit family of a response that has several"
            }
            Self::GoalNotPaused(_) => "if a goal is running, pause it with /goal pause",
            Self::Unconfirmed(_) => "run `spawnwise probe`, and put `codex` on the hook's PATH",
            Self::OtherCaller(_) => {
                "to route its subagents, name that model in config.toml and in the routes"
            }
            Self::NoPolicy => "run `spawnwise init`, or take the hook out with `spawnwise remove`",
            Self::UnknownInput => "upgrade spawnwise, then test it with `spawnwise probe`",
            Self::Failed(_) => "run `spawnwise apply`, then `spawnwise probe`",
            Self::OffPolicy(_) => "set mode = \"rewrite\" to enforce the policy",
            Self::NoLog(_) => {
                "run Codex without --ephemeral, and Claude Code without --no-session-persistence"
            }
            Self::Unpriced(_) => {
                "run `spawnwise prices update`, or add the price to your own price file"
            }
            Self::Uncounted(_) => "check that the Codex home is writable",
        };
        Some(hint.to_owned())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookWarning {
    pub at: Timestamp,
    #[serde(default)]
    pub agent: Agent,
    pub code: String,
    pub message: String,
    pub hint: Option<String>,
    /// The folder that the agent was working in, if the input could be read.
    pub project: Option<PathBuf>,
    pub session: Option<String>,
}

impl HookWarning {
    pub fn new(
        problem: &HookProblem,
        agent: Agent,
        input: Option<&HookInput>,
        at: Timestamp,
    ) -> Self {
        Self {
            at,
            agent,
            code: problem.code().to_owned(),
            message: problem.to_string(),
            hint: problem.hint(),
            project: input.map(|input| input.cwd.clone()),
            session: input.map(|input| input.session_id.clone()),
        }
    }

    pub fn store(&self, home: &Home) -> io::Result<()> {
        JOURNAL.append(home, self)
    }
}

/// The stored warnings, oldest first. Of those that say the same about one project, only the latest.
pub fn read(home: &Home) -> Vec<HookWarning> {
    let warnings = JOURNAL.read::<HookWarning>(home).into_iter();
    let latest: IndexMap<_, _> = warnings
        .map(|warning| {
            (
                (
                    warning.agent,
                    warning.project.clone(),
                    warning.message.clone(),
                ),
                warning,
            )
        })
        .collect();
    let mut latest: Vec<_> = latest.into_values().collect();
    latest.sort_by_key(|warning| warning.at);
    latest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_read_as_one_and_the_store_stays_small() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::new(folder.path());
        let at = |second| Timestamp::from_second(second).unwrap();
        for second in 0..3000 {
            HookWarning::new(&HookProblem::NoPolicy, Agent::Codex, None, at(second))
                .store(&home)
                .unwrap();
        }
        assert_eq!(
            read(&home),
            [HookWarning::new(
                &HookProblem::NoPolicy,
                Agent::Codex,
                None,
                at(2999)
            )]
        );
        let stored = JOURNAL
            .files(&home)
            .map(|file| file.metadata().unwrap().len());
        assert!(
            stored
                .iter()
                .all(|bytes| *bytes < JOURNAL.rotate_at_bytes + 1024)
        );
    }
}
