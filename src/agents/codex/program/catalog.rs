//! A catalog of models in Codex's own format, and the files that may hold one.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::ProgramError;
use crate::agents::codex::Home;
use crate::agents::codex::config::Config;
use crate::catalog::models::{CatalogSource, Models, Provider};
use crate::sys::text;

/// Entries keep all their fields, so that the catalog can be given to another Codex process.
#[derive(Debug, Deserialize, Serialize)]
pub struct Catalog {
    #[serde(default, skip_serializing)]
    client_version: String,
    #[serde(default, skip_serializing)]
    pub fetched_at: Option<Timestamp>,
    models: Vec<Box<RawValue>>,
    #[serde(skip)]
    is_accounts: bool,
}

impl Catalog {
    pub fn parse(json: &str, origin: &str, version: &str) -> Result<Self, ProgramError> {
        let catalog = serde_json::from_str(json).map_err(|source| ProgramError::Catalog {
            origin: origin.to_owned(),
            source,
        })?;
        Ok(Self {
            client_version: version.to_owned(),
            ..catalog
        })
    }

    /// The file that `model_catalog_json` names, which replaces every other catalog.
    pub fn configured(config: &Config, version: &str) -> Result<Option<Self>, ProgramError> {
        let Some(path) = config.string(&["model_catalog_json"]).map(|own| own.path()) else {
            return Ok(None);
        };
        Self::parse(&text::read(&path)?, &path.display().to_string(), version).map(Some)
    }

    /// What any release of Codex last fetched for the account. Codex too ignores a damaged cache.
    pub fn fetched(home: &Home) -> Option<Self> {
        let json = text::read_verbatim(&home.path().join("models_cache.json")).ok()?;
        let cache: Self = serde_json::from_str(&json).ok()?;
        (!cache.models.is_empty()).then_some(Self {
            is_accounts: true,
            ..cache
        })
    }

    /// The cache records an alpha build under its release's version.
    pub fn is_of(&self, version: &str) -> bool {
        self.client_version.split('-').next() == version.split('-').next()
    }

    /// This catalog with the entries of `newer`, which replace those of the same name.
    pub fn extended(mut self, newer: Option<Self>) -> Self {
        #[derive(Deserialize, PartialEq)]
        struct Named {
            slug: String,
        }
        let name = |entry: &RawValue| serde_json::from_str::<Named>(entry.get()).ok();
        for entry in newer.into_iter().flat_map(|newer| newer.models) {
            let replaced = name(&entry);
            self.models.retain(|older| name(older) != replaced);
            self.models.push(entry);
        }
        self
    }

    pub fn models(&self, config: &Config) -> Result<Models, ProgramError> {
        let version = self.client_version.clone();
        let source = if self.is_accounts {
            CatalogSource::Account { version }
        } else {
            CatalogSource::Installed { version }
        };
        let entries = self
            .models
            .iter()
            .map(|entry| serde_json::from_str(entry.get()));
        let models = entries
            .collect::<Result<_, _>>()
            .map_err(|source| ProgramError::Catalog {
                origin: "what Codex lists".into(),
                source,
            })?;
        Ok(with_provider(Models::new(source, models), config))
    }
}

/// The catalog that is built into spawnwise, for machines without Codex.
pub fn built_in_models(config: &Config) -> Models {
    with_provider(Models::built_in(), config)
}

fn with_provider(mut models: Models, config: &Config) -> Models {
    let lists_main =
        |models: &Models| (config.model()).is_none_or(|model| models.get(&model.value).is_some());
    let is_known = lists_main(&models);
    // A base URL is often only a proxy for OpenAI, so it counts only with a model of another maker.
    let has_own_server =
        || config.has_own_base_url() && !is_known && !lists_main(&Models::built_in());
    if config.custom_provider().is_none() && !has_own_server() {
        return models;
    }
    models.main_model = config.model().map(|model| model.value);
    // One Azure deployment may be named after a model, but that does not mean that other models
    // exist.
    models.provider = if is_known && !config.is_azure(&config.provider()) {
        Provider::Compatible
    } else {
        Provider::OwnNames
    };
    models
}

/// Checks only whether a login could be stored. The login itself is never read.
pub(super) fn may_be_signed_in(config: &Config) -> bool {
    let store = config.string(&["cli_auth_credentials_store"]);
    config.home.path().join("auth.json").exists()
        || store.is_some_and(|store| ["keyring", "auto"].contains(&store.value.as_str()))
}

/// Whether the catalog that was fetched for the account replaces the bundled one.
pub fn uses_account(config: &Config) -> bool {
    config.custom_provider().is_none() || may_be_signed_in(config)
}
