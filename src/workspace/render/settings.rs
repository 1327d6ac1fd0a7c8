//! What goes into `config.toml`: the main agent's setting, and the defaults that catch a spawn when
//! the hook does not run.

use super::marked_toml::{self, Key};
use super::{Plan, RenderError};
use crate::agents::codex::config::{self, Config};
use crate::policy::{Contents, Policy};

const AGENTS: &str = "agents";

/// This one is a key of the policy file.
pub const PRESETS: Key = Key {
    table: None,
    name: "presets",
};

const KEYS: [Key; 4] = [
    Key {
        table: None,
        name: "model",
    },
    Key {
        table: None,
        name: "model_reasoning_effort",
    },
    Key {
        table: Some(AGENTS),
        name: "default_subagent_model",
    },
    Key {
        table: Some(AGENTS),
        name: "default_subagent_reasoning_effort",
    },
];

pub fn put(
    plan: &mut Plan,
    config: &Config,
    policy: &Policy,
    own: &Contents,
) -> Result<(), RenderError> {
    let file = plan
        .changes
        .file(&plan.scope.folder(config).join(config::FILE_NAME))?;
    let main = own.main.as_ref();
    let fallback = &policy.fallback().setting;
    let values = [
        main.map(|main| &main.model),
        main.map(|main| &main.effort),
        Some(&fallback.model),
        Some(&fallback.effort),
    ];
    for (key, value) in KEYS.into_iter().zip(values) {
        match value {
            Some(value) => marked_toml::set(file, key, value)?,
            None => marked_toml::unset(file, key)?,
        }
    }
    Ok(())
}

pub fn take_out(plan: &mut Plan, config: &Config) -> Result<(), RenderError> {
    let file = plan
        .changes
        .file(&plan.scope.folder(config).join(config::FILE_NAME))?;
    KEYS.into_iter()
        .try_for_each(|key| marked_toml::unset(file, key))?;
    marked_toml::tidy(file, AGENTS)?;

    // A policy that no longer parses keeps our mark, which is no reason to keep everything else.
    let _ = plan
        .changes
        .file(&plan.scope.policy_path(config))
        .map(|policy| marked_toml::unset(policy, PRESETS));
    Ok(())
}
