//! What goes into `config.toml`: the main agent's setting, the limits on the context, and the
//! defaults that catch a spawn when the hook does not run.

use toml_edit::Value;

use super::marked_toml::{self, Key};
use super::{RenderError, RenderPlan};
use crate::agents::codex::config::{self, Config};
use crate::catalog::Setting;
use crate::policy::Contents;

const AGENTS: &str = "agents";

/// This one is a key of the policy file.
pub const PRESETS: Key = Key::top("presets");

const KEYS: [Key; 6] = [
    Key::top("model"),
    Key::top("model_reasoning_effort"),
    Key::top("tool_output_token_limit"),
    Key::top("model_auto_compact_token_limit"),
    Key {
        table: Some(AGENTS),
        name: "default_subagent_model",
    },
    Key {
        table: Some(AGENTS),
        name: "default_subagent_reasoning_effort",
    },
];

/// `own` is the policy file of this scope. `fallback` is `None` where Codex would refuse its model
/// as a default, and with that every spawn that names no model.
pub fn put(
    plan: &mut RenderPlan,
    config: &Config,
    own: &Contents,
    fallback: Option<&Setting>,
) -> Result<(), RenderError> {
    let file = plan
        .changes
        .file(&plan.scope.folder(config).join(config::FILE_NAME))?;
    let main = own.main.as_ref();
    let tokens = |count: u32| Value::from(i64::from(count));
    let values = [
        main.map(|main| Value::from(&main.model)),
        main.map(|main| Value::from(&main.effort)),
        own.context.tool_output_tokens.map(tokens),
        own.context.compact_at_tokens.map(tokens),
        fallback.map(|fallback| Value::from(&fallback.model)),
        fallback.map(|fallback| Value::from(&fallback.effort)),
    ];
    for (key, value) in KEYS.into_iter().zip(values) {
        match value {
            Some(value) => marked_toml::set(file, key, value)?,
            None => marked_toml::unset(file, key)?,
        }
    }
    Ok(())
}

pub fn take_out(plan: &mut RenderPlan, config: &Config) -> Result<(), RenderError> {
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
