//! A session that is not on the provider that the routes were chosen for, as after
//! `codex --profile`, `--oss` or `-m`.

use super::{Workspace, is_rendered_preset, rendered_defaults};
use crate::agents::codex::config::{Config, OPENAI};
use crate::agents::codex::program;
use crate::agents::codex::spawn::Parent;
use crate::catalog::models::{Models, Provider};
use crate::model::SpawnRequest;
use crate::policy::{Decision, Mode, Policy, Reason, Verdict};
use crate::sys::text;

pub struct OtherProvider<'a> {
    workspace: &'a Workspace,
    pub main_model: &'a str,
    /// The configuration with the session's profile, if it can be told.
    profile: Option<Config>,
    /// OpenAI's models, if the provider is taken to serve them.
    catalog: Vec<String>,
}

impl<'a> OtherProvider<'a> {
    /// Set if the session's provider may not serve some route. `models` are those of the configured
    /// provider, and `logged` is the session's provider if it has a log.
    pub fn of_session(
        workspace: &'a Workspace,
        models: &Models,
        logged: Option<&str>,
        main_model: &'a str,
    ) -> Option<Self> {
        let (config, policy) = (&workspace.config, workspace.enforced_policy()?);
        let runs_main_model = |config: &Config| {
            config
                .model()
                .is_some_and(|model| model.value == main_model)
        };
        let mut routed = policy.routes.values().map(|route| &route.setting.model);
        let is_configured = logged.is_none_or(|logged| logged == config.provider());
        // A profile that changes only the server looks the same, so the session is taken as plain.
        if is_configured && (runs_main_model(config) || models.describing(main_model).is_some()) {
            return None;
        }
        let profiles = config.profiles_on_other_providers().into_iter();
        let profile = profiles.map(|(_, profile)| profile).find(|profile| {
            logged.is_none_or(|logged| logged == profile.provider())
                && (!is_configured || runs_main_model(profile))
        });
        let provider = (logged.map(str::to_owned))
            .unwrap_or_else(|| profile.as_ref().unwrap_or(config).provider());
        let is_known_model = match is_configured {
            true => {
                models.provider != Provider::Compatible
                    || !models.is_providers_own(main_model)
                    || routed.clone().any(|model| model == main_model)
            }
            // `-c` may give the configured provider another id, as `probe` does.
            false => runs_main_model(config) && !config.is_azure(&provider),
        };
        if is_known_model && profile.is_none() {
            return None;
        }

        // As for the configured provider, a main model from the catalog vouches for the others.
        let config = profile.as_ref().unwrap_or(config);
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
        let other = Self {
            workspace,
            main_model,
            profile,
            catalog,
        };
        routed
            .any(|model| !other.serves(model, policy))
            .then_some(other)
    }

    /// Refuses a spawn that `decision` allows and that the provider would fail.
    pub fn overrule(&self, decision: &mut Decision, policy: &Policy, request: &SpawnRequest) {
        if policy.enforce.mode != Mode::Warn
            && !matches!(decision.verdict, Verdict::Refuse(_))
            && let Some(reason) = self.objection(policy, request)
        {
            decision.verdict = Verdict::Refuse(reason.into());
        }
    }

    fn serves(&self, model: &str, policy: &Policy) -> bool {
        model == self.main_model
            || policy.provider_serves(model)
            || self.catalog.iter().any(|name| name == model)
    }

    /// Set if a file that `apply` wrote would put the child on a model that is not served. No
    /// rewrite can give the child its parent's model, since Codex accepts only its catalog's names.
    fn objection(&self, policy: &Policy, request: &SpawnRequest) -> Option<Reason> {
        let preset = self.workspace.presets.applying_to(request);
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
                let defaults =
                    rendered_defaults(self.profile.as_ref().unwrap_or(&self.workspace.config))?;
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

/// What the hook does under each profile that is on another provider than the configured one.
pub fn profile_notes(workspace: &Workspace, models: &Models) -> Vec<String> {
    let note = |(name, profile): (String, Config)| {
        let model = Parent::configured(&profile, models).model.value;
        let start = format!("`codex --profile {name}` uses another provider");
        if OtherProvider::of_session(workspace, models, Some(&profile.provider()), &model).is_none()
        {
            return format!(
                "{start}, and its subagents are routed as usual. Check that it serves the routes' models."
            );
        }
        let refusal = rendered_defaults(&profile).map(|defaults| {
            format!(
                " A spawn that would get the default, `{}`, is refused. To allow it, {}.",
                defaults.model, defaults.advice
            )
        });
        format!(
            "{start}, which may not serve the routes' models, so only the limits apply there.{}",
            refusal.unwrap_or_default()
        )
    };
    let profiles = workspace.config.profiles_on_other_providers();
    profiles.into_iter().map(note).collect()
}
