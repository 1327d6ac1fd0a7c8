//! The `ROUTE|MODEL:EFFORT` argument.

use crate::agents::codex::config::Config;
use crate::agents::codex::program;
use crate::catalog::Setting;
use crate::catalog::models::Provider;
use crate::cli::{Context, Failure, output};
use crate::policy::{Policy, Route};

pub struct Choice<'a> {
    pub route: Option<&'a Route>,
    pub setting: Setting,
}

impl<'a> Choice<'a> {
    pub fn parse(typed: &str, policy: &'a Policy) -> Result<Self, Failure> {
        if typed.contains(':') {
            let setting = typed.parse::<Setting>().map_err(|error| {
                Failure::new(
                    error,
                    "`spawnwise models` lists the models and their efforts",
                )
            })?;
            return Ok(Self {
                route: None,
                setting,
            });
        }
        let route = policy.route(typed)?;
        Ok(Self {
            route: Some(route),
            setting: route.setting.clone(),
        })
    }
}

/// Refuses a model or an effort that Codex does not offer, before any attempt is paid for. Another
/// provider may have models of its own.
pub fn check_settings<'a>(
    settings: impl IntoIterator<Item = &'a Setting>,
    context: &Context,
    config: &Config,
) -> Result<(), Failure> {
    // If the models cannot be listed, skip the check. The run itself will report a broken Codex.
    let Ok(models) = program::models(context.codex.as_deref(), config) else {
        return Ok(());
    };
    for Setting {
        model: name,
        effort,
    } in settings
    {
        match models.get(name) {
            Some(model) if model.supports(effort) => {}
            Some(model) => {
                let hint = format!("use one of: {}", model.efforts.join(", "));
                return Err(Failure::new(
                    format!("`{name}` does not support the effort `{effort}`"),
                    hint,
                ));
            }
            None => {
                let cause = format!("`{name}` is not a model in {}", models.source);
                let hint = models
                    .nearest(name)
                    .map_or("`spawnwise models` lists them".to_owned(), |nearest| {
                        format!("did you mean `{nearest}`?")
                    });
                if models.provider == Provider::OpenAi {
                    return Err(Failure::new(cause, hint));
                }
                output::warn(format_args!("{cause}; {hint}"));
            }
        }
    }
    Ok(())
}
