//! Why a policy is not in force, and what to do about it. The agents report none of these.

use std::fmt;
use std::path::PathBuf;

use serde::{Serialize, Serializer};

use crate::error::Hinted;
use crate::policy::{Mode, Policy, PolicyError};
use crate::sys::text::{self, Place};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub cause: Cause,
    pub place: Option<Place>,
    /// The next step, as a sentence without a final stop.
    pub advice: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("The project is untrusted, so Codex loads nothing from its `.codex/`")]
    ProjectUntrusted,
    #[error("The hook is not installed")]
    HookMissing,
    #[error(
        "Only the Codex plugin has the hook, and spawnwise cannot verify that Codex runs a plugin's hook"
    )]
    OnlyPlugin,
    #[error("The hook is not installed for `{0}`, which `at_limit = \"stop-session\"` needs")]
    EventMissing(&'static str),
    #[error("Codex drops every hook of a file with a mistake: {0}")]
    HooksUnreadable(String),
    #[error("The hook is untrusted, so Codex skips it")]
    HookUntrusted,
    #[error("The hook has changed since it was trusted, so it is untrusted again")]
    HookModified,
    #[error("The hook is switched off")]
    HookDisabled,
    #[error("The managed configuration switches the hook off with `{0}`")]
    Managed(&'static str),
    #[error("The hook is registered for `{0}`, so it never fires before a spawn")]
    WrongEvent(String),
    #[error("The hook is `async`, so the agent does not wait for its answer")]
    InBackground,
    #[error("The hook's matcher never fires for `{0}`")]
    MatcherMisses(&'static str),
    #[error("The hook's command, `{0}`, is not on PATH")]
    CommandMissing(String),
    #[error(
        "The hook's command, `{0}`, is not on the PATH of Codex's running daemon, so the terminal UI skips the hook"
    )]
    DaemonLacksCommand(String),
    #[error("This checkout has no policy, so {} does not apply to its spawns", .0.display())]
    PolicyElsewhere(PathBuf),
    #[error("The policy has a mistake, so that part of it is not enforced: {0}")]
    BrokenPolicy(String),
    #[error("The preset `{0}` would override a route, so the hook refuses spawns on it")]
    PresetWins(String),
    #[error("Codex accepts the model `{0}` only from a preset, and no preset here gives it")]
    PresetMissing(String),
    #[error("A route uses `{0}`, and nothing says that your provider serves OpenAI's models")]
    ProviderMayLack(String),
    #[error("The policy's mode is `{0}`, so the hook changes nothing")]
    NotEnforced(&'static str),
    #[error("Claude Code ignores this whole settings file, because of a mistake in it: {0}")]
    SettingsIgnored(String),
    #[error(
        "Claude Code loads a project's `.claude/settings.json` only if it starts in that folder"
    )]
    StartedInSubfolder,
    #[error("All hooks are switched off by `{0}`")]
    AllHooksOff(String),
    #[error("{0}")]
    RoutesOverridden(String),
    #[error("Workflow agents do not default to the fallback route, because `{0}` is {1}")]
    WorkflowDefault(&'static str, String),
    #[error("Claude Code {0} is too old to give each subagent its route's model and effort")]
    OldRelease(String),
    #[error(
        "Another hook runs for the Agent tool. If it rewrites a call, it can undo the route, so the policy cannot be proved"
    )]
    OtherHook,
    #[error("`{0}` cannot count what `{1}` spends, because that model has no price")]
    Unpriced(&'static str, String),
    #[error("The hook has an `if` condition, so it does not see every spawn")]
    Conditional,
    #[error(
        "`{0}` wraps the hook's command. If the wrapper fails or prints anything, the route is lost, so the policy cannot be proved"
    )]
    ShellPrefix(String),
    #[error("Claude Code gives the hook another `CODEX_HOME`, so the hook does not find {}", .0.display())]
    OtherCodexHome(PathBuf),
}

impl Cause {
    pub fn at(self, place: impl Into<Option<Place>>, advice: impl Into<String>) -> Obstacle {
        Obstacle {
            cause: self,
            place: place.into(),
            advice: advice.into(),
        }
    }

    /// The cause without its lead-in, to follow a file and line.
    pub(super) fn detail(&self) -> String {
        match self {
            Self::BrokenPolicy(mistake) => format!("{mistake}, so that route is not enforced"),
            other => other.to_string(),
        }
    }

    /// A stable name, for JSON.
    pub(super) fn code(&self) -> &'static str {
        match self {
            Self::ProjectUntrusted => "project-untrusted",
            Self::HookMissing | Self::EventMissing(_) => "hook-missing",
            Self::OnlyPlugin => "only-plugin",
            Self::HooksUnreadable(_) | Self::SettingsIgnored(_) => "hooks-unreadable",
            Self::HookUntrusted => "hook-untrusted",
            Self::HookModified => "hook-modified",
            Self::HookDisabled | Self::AllHooksOff(_) => "hook-disabled",
            Self::Managed(_) => "hook-managed",
            Self::InBackground => "hook-async",
            Self::WrongEvent(_) | Self::MatcherMisses(_) | Self::Conditional => "matcher-misses",
            Self::CommandMissing(_) => "command-missing",
            Self::DaemonLacksCommand(_) => "daemon-path",
            Self::PolicyElsewhere(_) | Self::OtherCodexHome(_) => "policy-elsewhere",
            Self::BrokenPolicy(_) => "broken-policy",
            Self::PresetWins(_) => "preset-wins",
            Self::PresetMissing(_) => "preset-missing",
            Self::ProviderMayLack(_) => "provider-may-lack",
            Self::NotEnforced(_) => "not-enforced",
            Self::RoutesOverridden(_) => "routes-overridden",
            Self::StartedInSubfolder => "started-in-subfolder",
            Self::WorkflowDefault(..) => "workflow-default",
            Self::OldRelease(_) => "old-release",
            Self::OtherHook => "other-hook",
            Self::Unpriced(..) => "unpriced",
            Self::ShellPrefix(_) => "shell-prefix",
        }
    }
}

impl Obstacle {
    /// If the hook is not installed for some calls, gives `advice`, and without a hook entry to
    /// point at, points at the policy's line that needs those calls.
    pub(super) fn for_gap(mut self, needed_at: Option<&Place>, advice: &str) -> Self {
        if matches!(self.cause, Cause::EventMissing(_) | Cause::MatcherMisses(_)) {
            self.place = self.place.or_else(|| needed_at.cloned());
            advice.clone_into(&mut self.advice);
        }
        self
    }

    /// Set if the policy's mode lets every spawn through.
    pub(super) fn of_mode(policy: &Policy) -> Option<Self> {
        let mode = match policy.enforce.mode {
            Mode::Off => "off",
            Mode::Warn => "warn",
            Mode::Rewrite | Mode::Deny => return None,
        };
        let advice = "set `mode = \"rewrite\"` under `[enforce]`";
        Some(Cause::NotEnforced(mode).at(policy.place(&["enforce", "mode"]), advice))
    }
}

impl From<&PolicyError> for Obstacle {
    fn from(error: &PolicyError) -> Self {
        let (place, cause) = match error {
            PolicyError::Mistake { place, mistake } => (Some(place.clone()), mistake.to_string()),
            PolicyError::Read(
                text::Error::Invalid { place, cause } | text::Error::Version { place, cause },
            ) => (Some(place.clone()), cause.clone()),
            other => (None, other.to_string()),
        };
        Cause::BrokenPolicy(cause).at(place, error.hint().unwrap_or_default())
    }
}

/// The cause and the advice, as two sentences.
impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.place.as_ref().map(|place| format!(" ({place})"));
        write!(
            f,
            "{}{}. To fix it, {}.",
            self.cause,
            place.unwrap_or_default(),
            self.advice
        )
    }
}

impl Serialize for Obstacle {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            code: &'a str,
            message: String,
            help: &'a str,
            #[serde(flatten)]
            place: &'a Option<Place>,
        }
        Fields {
            code: self.cause.code(),
            message: self.cause.to_string(),
            help: &self.advice,
            place: &self.place,
        }
        .serialize(serializer)
    }
}
