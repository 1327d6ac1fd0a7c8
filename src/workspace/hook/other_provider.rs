//! A session that is not on the provider that the routes were chosen for, as after
//! `codex --profile`, `--oss` or `-m`.

use crate::agents::codex::config::OPENAI;
use crate::agents::codex::program;
use crate::catalog::models::{Models, Provider};
use crate::model::SpawnRequest;
use crate::policy::{Policy, Reason};
use crate::sys::text;
use crate::workspace::{Workspace, is_rendered_preset, rendered_defaults};

pub(super) struct OtherProvider<'a> {
    pub main_model: &'a str,
    /// OpenAI's models, if the provider is taken to serve them.
    catalog: Vec<String>,
}

impl<'a> OtherProvider<'a> {
    /// `models` are those of the configured provider, and `logged` is the session's provider.
    pub fn of_session(
        workspace: &Workspace,
        models: &Models,
        logged: Option<&str>,
        main_model: &'a str,
    ) -> Option<Self> {
        let config = &workspace.config;
        let provider = logged.map_or_else(|| config.provider(), str::to_owned);
        let is_configured = provider == config.provider();
        if is_configured && models.describing(main_model).is_some() {
            return None;
        }
        let profiles = config.profiles_on_other_providers();
        let profile = profiles.iter().map(|(_, profile)| profile).find(|profile| {
            let model = profile.model();
            profile.provider() == provider
                && (!is_configured || model.is_some_and(|model| model.value == main_model))
        });
        let is_known_model = match is_configured {
            true => {
                let mut routes = workspace.enforced_policy()?.routes.values();
                models.provider != Provider::Compatible
                    || !models.is_providers_own(main_model)
                    || routes.any(|route| route.setting.model == main_model)
            }
            // `-c` may give the configured provider another id, as `probe` does.
            false => {
                config
                    .model()
                    .is_some_and(|model| model.value == main_model)
                    && !config.is_azure(&provider)
            }
        };
        if is_known_model && profile.is_none() {
            return None;
        }

        // As for the configured provider, a main model from the catalog vouches for the others.
        let config = profile.unwrap_or(config);
        let built_in = program::built_in_models(config);
        let mut catalog = Vec::from_iter(
            models
                .iter()
                .chain(built_in.iter())
                .map(|it| it.name.clone()),
        );
        let is_openai = provider == OPENAI && !config.has_own_base_url();
        let is_compatible =
            catalog.iter().any(|name| name == main_model) && !config.is_azure(&provider);
        if !is_openai && !is_compatible {
            catalog.clear();
        }
        Some(Self {
            main_model,
            catalog,
        })
    }

    pub fn serves(&self, model: &str, policy: &Policy) -> bool {
        model == self.main_model
            || policy.provider_serves(model)
            || self.catalog.iter().any(|name| name == model)
    }

    /// Set if a file that `apply` wrote would put the child on a model that is not served. No
    /// rewrite can give the child its parent's model, since Codex accepts only its catalog's names.
    pub fn objection(
        &self,
        workspace: &Workspace,
        policy: &Policy,
        request: &SpawnRequest,
    ) -> Option<Reason> {
        let preset = workspace.presets.applying_to(request);
        let pinned = preset.and_then(|preset| preset.model.clone());
        let (model, remedy) = match (pinned, request.model.clone()) {
            (Some(pinned), _) => {
                let file = text::read(&pinned.place.file);
                let is_ours = file.is_ok_and(|text| is_rendered_preset(&text));
                (
                    is_ours.then_some(pinned.value)?,
                    "Resend it without agent_type.".to_owned(),
                )
            }
            // The routing table tells the parent to ask for these.
            (None, Some(asked)) => {
                let is_routed = policy
                    .routes
                    .values()
                    .any(|route| route.setting.model == asked);
                (
                    is_routed.then_some(asked)?,
                    "Resend it without model and reasoning_effort.".to_owned(),
                )
            }
            (None, None) => {
                let defaults = rendered_defaults(&workspace.config)?;
                let remedy = format!(
                    "Do the work yourself. Tell the user to {}.",
                    defaults.advice
                );
                (defaults.model, remedy)
            }
        };
        (!self.serves(&model, policy)).then_some(Reason::NotServed { model, remedy })
    }
}
