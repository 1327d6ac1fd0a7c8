//! The models that Codex offers, and the efforts that each one takes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error;

/// A catalog, in the order in which Codex offers its models.
#[derive(Clone, Debug)]
pub struct Models {
    pub source: CatalogSource,
    pub provider: Provider,
    /// The one model that a provider with its own names is known to serve.
    pub main_model: Option<String>,
    models: Vec<Model>,
}

/// Who serves the models.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    OpenAi,
    /// Another provider, on which the main agent runs under a name from the catalog.
    Compatible,
    /// A provider with names of its own, such as a local server, a gateway or Azure's deployments.
    OwnNames,
}

/// Which release of Codex a catalog describes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum CatalogSource {
    BuiltIn {
        version: String,
    },
    Installed {
        version: String,
    },
    /// What the installed Codex fetched for the user's login, which replaces its bundled catalog.
    #[serde(rename = "installed")]
    Account {
        version: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "CatalogEntry")]
pub struct Model {
    pub name: String,
    pub default_effort: Option<String>,
    /// From least to most.
    pub efforts: Vec<String>,
    /// The generation of the spawn tool that it is offered, `v1` or `v2`, if the catalog says.
    pub multi_agent_version: Option<String>,
    /// The model that Codex asks its users to move to.
    pub upgrade: Option<String>,
    /// Whether the model picker shows it.
    pub listed: bool,
    priority: i64,
}

/// A model in Codex's own format, with only the fields that we use.
#[derive(Deserialize)]
struct CatalogEntry {
    slug: String,
    default_reasoning_level: Option<String>,
    #[serde(default)]
    supported_reasoning_levels: Vec<Level>,
    multi_agent_version: Option<String>,
    upgrade: Option<Upgrade>,
    visibility: Option<String>,
    #[serde(default)]
    priority: i64,
}

#[derive(Deserialize)]
struct Level {
    effort: String,
}

#[derive(Deserialize)]
struct Upgrade {
    model: String,
}

impl From<CatalogEntry> for Model {
    fn from(entry: CatalogEntry) -> Self {
        let levels = entry.supported_reasoning_levels;
        Self {
            name: entry.slug,
            default_effort: entry.default_reasoning_level,
            efforts: levels.into_iter().map(|level| level.effort).collect(),
            multi_agent_version: entry.multi_agent_version,
            upgrade: entry.upgrade.map(|upgrade| upgrade.model),
            listed: entry
                .visibility
                .is_none_or(|visibility| visibility == "list"),
            priority: entry.priority,
        }
    }
}

impl Model {
    pub fn supports(&self, effort: &str) -> bool {
        self.efforts.iter().any(|supported| supported == effort)
    }
}

impl Models {
    /// The built-in catalog, in Codex's format.
    pub const SNAPSHOT: &str = include_str!("../../data/models.json");

    pub fn new(source: CatalogSource, mut models: Vec<Model>) -> Self {
        models.sort_by_key(|model| model.priority);
        Self {
            source,
            provider: Provider::OpenAi,
            main_model: None,
            models,
        }
    }

    /// The catalog of the latest Codex that we have tested. It is used when no Codex is installed.
    pub fn built_in() -> Self {
        #[derive(Deserialize)]
        struct Snapshot {
            client_version: String,
            models: Vec<Model>,
        }
        let Snapshot {
            client_version: version,
            models,
        } = serde_json::from_str(Self::SNAPSHOT).expect("the snapshot is checked by a test");
        Self::new(CatalogSource::BuiltIn { version }, models)
    }

    /// Codex has no aliases: a name matches exactly or not at all.
    pub fn get(&self, name: &str) -> Option<&Model> {
        self.iter().find(|model| model.name == name)
    }

    /// The entry that gives a running model its tools and efforts. Codex describes a name such as
    /// `gateway/MODEL` by the entry of `MODEL`.
    pub fn describing(&self, name: &str) -> Option<&Model> {
        self.get(name).or_else(|| self.get(name.split_once('/')?.1))
    }

    /// Whether `name` is taken to be a model of the user's own provider, and not a typing mistake.
    pub fn is_providers_own(&self, name: &str) -> bool {
        self.get(name).is_none()
            && match self.provider {
                Provider::OpenAi => false,
                Provider::Compatible => name.contains(['/', ':']) || self.nearest(name).is_none(),
                Provider::OwnNames => true,
            }
    }

    /// Whether `name` is from the catalog, and nothing says that the provider serves it.
    pub fn is_doubtful(&self, name: &str) -> bool {
        self.provider == Provider::OwnNames
            && self.get(name).is_some()
            && self.main_model.as_deref() != Some(name)
    }

    pub fn can_run(&self, model: &str, effort: &str) -> bool {
        self.is_providers_own(model) || self.get(model).is_some_and(|model| model.supports(effort))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Model> {
        self.models.iter()
    }

    /// The model of a main agent whose configuration names none.
    pub fn default_model(&self) -> Option<&Model> {
        self.iter()
            .find(|model| model.listed)
            .or(self.models.first())
    }

    /// The model that the user most likely meant by `typed`, which may be misspelt or shortened.
    pub fn nearest(&self, typed: &str) -> Option<&str> {
        let typed = typed.to_lowercase();
        let names = || self.iter().map(|model| model.name.as_str());
        names()
            .find(|name| name.rsplit('-').next() == Some(&typed))
            .or_else(|| error::nearest(&typed, names()))
    }
}

impl CatalogSource {
    pub fn version(&self) -> &str {
        let (Self::BuiltIn { version } | Self::Installed { version } | Self::Account { version }) =
            self;
        version
    }

    pub fn is_built_in(&self) -> bool {
        matches!(self, Self::BuiltIn { .. })
    }
}

impl fmt::Display for CatalogSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn { version } => write!(f, "the built-in catalog of Codex {version}"),
            Self::Account { version } => write!(f, "your account's catalog in Codex {version}"),
            Self::Installed { version } => write!(f, "the catalog of Codex {version}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_snapshot_is_consistent() {
        let models = Models::built_in();
        assert!(models.default_model().unwrap().listed);
        for model in models.iter() {
            assert!(
                model.supports(model.default_effort.as_ref().unwrap()),
                "{model:?}"
            );
            assert!(
                model.upgrade.iter().all(|name| models.get(name).is_some()),
                "{model:?}"
            );
        }
    }

    #[test]
    fn slips_and_short_names_find_their_model() {
        let models = Models::built_in();
        assert_eq!(models.nearest("gpt-6-lunna"), Some("gpt-6-luna"));
        assert_eq!(models.nearest("Luna"), Some("gpt-6-luna"));
        assert_eq!(models.nearest("qwen3"), None);
    }
}
