//! What goes into `config.toml`: the main agent's setting, the limits on the context, and the
//! defaults that catch a spawn when the hook does not run.

use toml_edit::Value;

use super::marked_toml::{self, Key};
use super::{Notice, RenderError, RenderPlan};
use crate::agents::codex::config::{self, Config, TomlFile};
use crate::catalog::Setting;
use crate::policy::amend::parse;
use crate::policy::{PolicyContents, PolicyFile, Scope};

const AGENTS: &str = "agents";

// These two are keys of the policy file.
pub const PRESETS: Key = Key::top("presets");
const SUBAGENT_DEFAULTS: Key = Key::top("subagent_defaults");

const DEFAULT_MODEL: Key = Key {
    table: Some(AGENTS),
    name: "default_subagent_model",
};

const KEYS: [Key; 6] = [
    Key::top("model"),
    Key::top("model_reasoning_effort"),
    Key::top("tool_output_token_limit"),
    Key::top("model_auto_compact_token_limit"),
    DEFAULT_MODEL,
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
    own: &PolicyContents,
    fallback: Option<&Setting>,
) -> Result<(), RenderError> {
    let fallback = match fallback {
        Some(fallback) if wants_defaults(plan, config, own)? => Some(fallback),
        _ => None,
    };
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

/// Codex sends its default for subagents to any provider that a session is started on, so a user
/// of several providers gets none unasked. The policy records that, so that every clone renders the
/// same files. Defaults that are already there stay, for the same reason.
fn wants_defaults(
    plan: &mut RenderPlan,
    config: &Config,
    own: &PolicyContents,
) -> Result<bool, RenderError> {
    if let Some(stated) = own.subagent_defaults {
        return Ok(stated);
    }
    let path = plan.scope.folder(config).join(config::FILE_NAME);
    let settings = parse(&path, &plan.changes.file(&path)?.text())?;
    let agents = settings.get(AGENTS);
    if agents.is_some_and(|agents| agents.get(DEFAULT_MODEL.name).is_some()) {
        return Ok(true);
    }
    let profiles = config.profiles_on_other_providers().into_iter();
    let profile = profiles.map(|(name, _)| name).next();
    let users = PolicyFile::read(Scope::User, config)?;
    if profile.is_none() && users.is_none_or(|file| file.contents.subagent_defaults != Some(false))
    {
        return Ok(true);
    }
    let policy = plan.changes.file(&plan.scope.policy_path(config))?;
    marked_toml::set(policy, SUBAGENT_DEFAULTS, false)?;
    plan.notices.extend(profile.map(Notice::NoSubagentDefaults));
    Ok(false)
}

/// The default model for subagents, where `apply` wrote the one in force.
pub struct RenderedDefaults {
    pub model: String,
    /// How to take out each that `apply` wrote, as a sentence without a final stop.
    pub advice: String,
}

pub fn rendered_defaults(config: &Config) -> Option<RenderedDefaults> {
    let is_ours = |file: &&TomlFile| marked_toml::is_set_by_us(file, DEFAULT_MODEL);
    let ours = Vec::from_iter(config.files().filter(is_ours).map(|file| &file.path));
    let model = config
        .default_subagent_model()
        .filter(|model| ours.contains(&&model.place.file))?;
    let scopes = [Scope::User, Scope::Project].into_iter();
    let scopes =
        scopes.filter(|scope| ours.contains(&&scope.folder(config).join(config::FILE_NAME)));
    let steps = Vec::from_iter(scopes.map(|scope| {
        format!(
            "set `subagent_defaults = false` at the top of {} and run `spawnwise apply{}`",
            scope.policy_path(config).display(),
            scope.flag()
        )
    }));
    Some(RenderedDefaults {
        model: model.value,
        advice: steps.join(", then "),
    })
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
        .map(|policy| [SUBAGENT_DEFAULTS, PRESETS].map(|key| marked_toml::unset(policy, key)));
    Ok(())
}
