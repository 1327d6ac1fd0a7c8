//! Why a policy is not in force. Codex itself says nothing in any of these cases.

use std::path::PathBuf;

use serde::{Serialize, Serializer};

use super::Setup;
use crate::agents::codex::config::Trust;
use crate::agents::codex::hooks::{Hook, HookStatus};
use crate::catalog::models::{Models, Source};
use crate::error::Hinted;
use crate::model::{SpawnRequest, SpawnTool};
use crate::policy::{Decision, Mode, PolicyError, Verdict};
use crate::sys::text::{self, Place};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("The project is untrusted, so Codex loads nothing from its `.codex/`")]
    ProjectUntrusted(PathBuf),
    #[error("The hook is not installed")]
    HookMissing,
    #[error("Codex drops every hook of a file with a mistake: {cause}")]
    HooksUnreadable { place: Place, cause: String },
    #[error("The hook is untrusted, so Codex skips it")]
    HookUntrusted(Place),
    #[error("The hook has changed since it was trusted, so it is untrusted again")]
    HookModified(Place),
    #[error("The hook is switched off")]
    HookDisabled(Place),
    #[error("The hook's matcher never fires for `{tool_name}`")]
    MatcherMisses {
        place: Place,
        tool_name: &'static str,
    },
    #[error("The hook's command, `{program}`, is not on PATH")]
    CommandMissing { place: Place, program: String },
    #[error("The policy has a mistake, so the hook lets such spawns through: {cause}")]
    BrokenRoute {
        place: Place,
        cause: String,
        cure: Option<String>,
    },
    #[error("The preset `{preset}` would override a route, so the hook refuses spawns on it")]
    PresetWins { place: Place, preset: String },
    #[error("The policy's mode is `{mode}`, so the hook changes nothing")]
    NotEnforced {
        place: Option<Place>,
        mode: &'static str,
    },
}

impl Setup {
    /// What keeps Codex from running our hook on a spawn through `tool`. Empty if nothing does.
    pub(super) fn hook_obstacles(&self, tool: SpawnTool) -> Vec<Obstacle> {
        let of_each = self.our_hooks().map(|hook| self.obstacles_of(hook, tool));
        of_each.min_by_key(Vec::len).unwrap_or_else(|| {
            let unreadable = self.hooks.unreadable.iter().find_map(|error| match error {
                text::Error::Invalid { place, cause } => Some(Obstacle::HooksUnreadable {
                    place: place.clone(),
                    cause: cause.clone(),
                }),
                _ => None,
            });
            vec![unreadable.unwrap_or(Obstacle::HookMissing)]
        })
    }

    fn obstacles_of(&self, hook: &Hook, tool: SpawnTool) -> Vec<Obstacle> {
        let place = || hook.place.clone();
        let status = match hook.status {
            HookStatus::Trusted => None,
            HookStatus::NotLoaded => {
                Some(Obstacle::ProjectUntrusted(self.config.project.root.clone()))
            }
            HookStatus::Untrusted => Some(Obstacle::HookUntrusted(place())),
            HookStatus::Modified => Some(Obstacle::HookModified(place())),
            HookStatus::Disabled => {
                let all_off = self.config.feature("hooks").filter(|hooks| !hooks.value);
                Some(Obstacle::HookDisabled(
                    all_off.map_or_else(place, |hooks| hooks.place),
                ))
            }
        };
        let tool_name = tool.hook_name();
        let matcher = (!hook.fires_for(tool_name)).then(|| Obstacle::MatcherMisses {
            place: place(),
            tool_name,
        });
        let missing = hook
            .program()
            .filter(|program| which::which(program).is_err());
        let command = missing.map(|program| Obstacle::CommandMissing {
            place: place(),
            program,
        });
        let unapproved = (hook.status == HookStatus::NotLoaded && !hook.is_approved)
            .then(|| Obstacle::HookUntrusted(place()));
        [status, unapproved, matcher, command]
            .into_iter()
            .flatten()
            .collect()
    }

    /// Set if the project has settings of its own that Codex leaves out.
    pub(super) fn untrusted_project(&self) -> Option<Obstacle> {
        let left_out = self.config.layers.iter().any(|layer| !layer.loaded);
        (left_out && self.config.trust != Trust::Trusted)
            .then(|| Obstacle::ProjectUntrusted(self.config.project.root.clone()))
    }

    /// Set if the hook stands aside, having found that Codex lacks the setting it would give.
    pub(super) fn broken_route(&self, decision: &Decision) -> Option<Obstacle> {
        // The hook asks Codex only about what the built-in catalog lacks.
        if decision.is_within(&Models::built_in())
            || matches!(self.models.source, Source::BuiltIn { .. })
        {
            return None;
        }
        let policy = self
            .policy
            .as_ref()
            .filter(|policy| policy.enforce.mode != Mode::Off)?;
        let error = policy.check_decision(decision, &self.models).err()?;
        let cure = error.hint();
        let PolicyError::Mistake { place, mistake } = error else {
            return None;
        };
        Some(Obstacle::BrokenRoute {
            place,
            cause: mistake.to_string(),
            cure,
        })
    }

    /// Set if the hook has to refuse `request` because a preset would undo the decision.
    pub(super) fn overriding_preset(
        &self,
        request: &SpawnRequest,
        decision: &Decision,
    ) -> Option<Obstacle> {
        let is_cause =
            matches!(&decision.verdict, Verdict::Refuse(why) if why.code() == "preset-wins");
        let preset = self.presets.applying_to(request).filter(|_| is_cause)?;
        Some(Obstacle::PresetWins {
            place: preset.place.clone(),
            preset: preset.name.clone(),
        })
    }

    pub(super) fn not_enforced(&self) -> Option<Obstacle> {
        let policy = self.policy.as_ref()?;
        let mode = match policy.enforce.mode {
            Mode::Off => "off",
            Mode::Warn => "warn",
            Mode::Rewrite | Mode::Deny => return None,
        };
        Some(Obstacle::NotEnforced {
            place: policy.place(&["enforce", "mode"]),
            mode,
        })
    }
}

impl Obstacle {
    pub fn code(&self) -> &'static str {
        match self {
            Self::ProjectUntrusted(_) => "project-untrusted",
            Self::HookMissing => "hook-missing",
            Self::HooksUnreadable { .. } => "hooks-unreadable",
            Self::HookUntrusted(_) => "hook-untrusted",
            Self::HookModified(_) => "hook-modified",
            Self::HookDisabled(_) => "hook-disabled",
            Self::MatcherMisses { .. } => "matcher-misses",
            Self::CommandMissing { .. } => "command-missing",
            Self::BrokenRoute { .. } => "broken-policy",
            Self::PresetWins { .. } => "preset-wins",
            Self::NotEnforced { .. } => "not-enforced",
        }
    }

    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::ProjectUntrusted(_) | Self::HookMissing => None,
            Self::HookUntrusted(place)
            | Self::HookModified(place)
            | Self::HookDisabled(place)
            | Self::HooksUnreadable { place, .. }
            | Self::MatcherMisses { place, .. }
            | Self::BrokenRoute { place, .. }
            | Self::PresetWins { place, .. }
            | Self::CommandMissing { place, .. } => Some(place),
            Self::NotEnforced { place, .. } => place.as_ref(),
        }
    }
}

impl Hinted for Obstacle {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::ProjectUntrusted(root) => {
                return Some(format!(
                    "start `codex` in {} and trust the folder",
                    root.display()
                ));
            }
            Self::HookMissing | Self::MatcherMisses { .. } => "run `spawnwise apply --trust-hook`",
            Self::HooksUnreadable { .. } => {
                "correct that file, then run `spawnwise apply --trust-hook`"
            }
            Self::HookUntrusted(_) | Self::HookModified(_) => {
                "run `spawnwise apply --trust-hook`, or trust it under `/hooks` in Codex"
            }
            Self::HookDisabled(_) => {
                "switch it on under `/hooks` in Codex, and remove any `features.hooks = false`"
            }
            Self::BrokenRoute { cure, .. } => return cure.clone(),
            Self::PresetWins { .. } => "rename that preset, or run `spawnwise apply --presets`",
            Self::CommandMissing { .. } => "add its folder to the PATH that Codex starts with",
            Self::NotEnforced { .. } => "set `mode = \"rewrite\"` under `[enforce]`",
        };
        Some(hint.to_owned())
    }
}

impl Serialize for Obstacle {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            code: &'a str,
            message: String,
            help: Option<String>,
            #[serde(flatten)]
            place: Option<&'a Place>,
        }
        Fields {
            code: self.code(),
            message: self.to_string(),
            help: self.hint(),
            place: self.place(),
        }
        .serialize(serializer)
    }
}
