//! The commented policy that `init` writes.

use askama::Template;
use toml_edit::Value;

use super::amend::parse;
use super::defaults::{DEFAULTS, fit};
use super::format::VERSION;
use super::{Language, PolicyError, Route, Scope};
use crate::agents::codex::config::Config;
use crate::catalog::Setting;
use crate::catalog::models::{Models, Provider};
use crate::model::{Agent, AgentChoice};
use crate::sys::edit::{Change, EditError};

/// What the user has asked for on the command line. `None` is the default, or the value that an
/// existing policy has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Choices {
    /// Only for a new policy.
    pub agent: Option<AgentChoice>,
    pub language: Option<Language>,
    pub superpowers: Option<bool>,
    pub invite: Option<bool>,
}

/// A new policy file, not yet written.
pub struct Starter {
    pub file: Change,
    /// How its models were chosen, if they are not simply the default ones.
    pub note: Option<String>,
}

#[derive(Template)]
#[template(path = "policy.toml.txt", escape = "none")]
struct Text {
    version: u32,
    /// `None` for a policy that is only for Codex.
    agent: Option<AgentChoice>,
    language: &'static str,
    superpowers: bool,
    invite: bool,
    fallback: &'static str,
    main: Setting,
    routes: Vec<Route>,
}

/// The default routes, each on a model that can run under `config`. An existing file is an error.
pub fn starter(
    config: &Config,
    scope: Scope,
    choices: Choices,
    models: &Models,
) -> Result<Starter, PolicyError> {
    let path = scope.policy_path(config);
    if path.symlink_metadata().is_ok() {
        return Err(EditError::Exists { path }.into());
    }
    let own_model = config
        .model()
        .filter(|_| models.provider == Provider::OwnNames);
    let runnable = |wanted: &Setting| match &own_model {
        Some(own) => on_own_model(&own.value, wanted, config, models),
        None => fit(wanted, models),
    };
    let language = choices.language.unwrap_or_default();
    let mut routes: Vec<_> = DEFAULTS.routes(language).collect();
    let agent = choices.agent.filter(|agent| agent.includes(Agent::Claude));
    let mut replaced = Vec::new();
    for route in &mut routes {
        let setting = runnable(&route.setting);
        let replacement = format!("{} in place of {}", setting.model, route.setting.model);
        if setting.model != route.setting.model && !replaced.contains(&replacement) {
            replaced.push(replacement);
        }
        route.setting = setting;
        route.claude = agent.and(DEFAULTS.claude_setting(&route.name)).cloned();
    }
    let note = match (config.custom_provider(), &own_model) {
        (Some(provider), Some(own)) => Some(format!(
            "Every route runs on {}, the only model that the provider `{}` is known to serve. Name its other models in the policy to save money.",
            own.value, provider.value
        )),
        (None, Some(own)) => Some(format!(
            "Every route runs on {}, the only model that the server at `openai_base_url` is known to serve. Name its other models in the policy to save money.",
            own.value
        )),
        _ if !replaced.is_empty() => Some(format!(
            "The routes use {}, because {} lacks the default.",
            replaced.join(" and "),
            models.source
        )),
        (Some(provider), None) => Some(format!(
            "The provider `{}` uses OpenAI's name for your main model. Check that it also serves the routes' models: `probe` cannot.",
            provider.value
        )),
        (None, None) => None,
    };

    let text = Text {
        version: VERSION,
        agent,
        language: language.code(),
        superpowers: choices.superpowers.unwrap_or(false),
        invite: choices.invite.unwrap_or(scope == Scope::Project),
        fallback: &DEFAULTS.fallback,
        main: runnable(&Setting::new(&DEFAULTS.main.model, &DEFAULTS.main.effort)),
        routes,
    };
    let mut file = Change::open(&path)?;
    file.set(text.to_string());
    Ok(Starter { file, note })
}

/// Where the catalog does not say which efforts a model takes, only the user's own is known to work.
fn on_own_model(model: &str, wanted: &Setting, config: &Config, models: &Models) -> Setting {
    let is_supported = models
        .describing(model)
        .is_some_and(|entry| entry.supports(&wanted.effort));
    let usual = || {
        let mut routes = DEFAULTS.routes(Language::default());
        Some(
            routes
                .find(|route| route.name == DEFAULTS.fallback)?
                .setting
                .effort,
        )
    };
    let own = || config.effort().map(|effort| effort.value).or_else(usual);
    let effort = (!is_supported).then(own).flatten();
    Setting::new(model, effort.unwrap_or_else(|| wanted.effort.clone()))
}

impl Choices {
    /// Writes what was asked for into an existing policy, and leaves the rest of it as it is.
    pub fn write_into(self, file: &mut Change) -> Result<(), PolicyError> {
        let values = [
            (
                "language",
                self.language.map(|language| Value::from(language.code())),
            ),
            ("superpowers", self.superpowers.map(Value::from)),
            ("invite", self.invite.map(Value::from)),
        ];
        for (key, value) in values {
            let Some(value) = value else { continue };
            let mut text = file.text();
            match parse(file.path(), &text)?
                .get(key)
                .and_then(|old| old.span())
            {
                Some(old) => text.replace_range(old, &value.to_string()),
                None => {
                    // After the comments at the top, which may hold an editor's `#:schema` line.
                    let comments = text
                        .split_inclusive('\n')
                        .take_while(|line| line.starts_with('#'));
                    text.insert_str(comments.map(str::len).sum(), &format!("{key} = {value}\n"));
                }
            }
            file.set(text);
        }
        Ok(())
    }
}
