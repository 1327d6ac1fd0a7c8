//! Codex's configuration: the layers of `config.toml`, and which of them it trusts.
//!
//! The configuration is read from the files, because asking Codex would be too slow for the hook.

mod file;
mod managed;
mod overrides;
mod project;
mod trust;

use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

pub use file::{Located, TomlFile, without_values};
pub use managed::Managed;
pub use overrides::Override;
pub use project::ProjectFolders;
use serde::Serialize;
pub use trust::{Trust, trust_override};

use super::Home;
use crate::sys::paths::{self, real_path};
use crate::sys::text;

pub const FILE_NAME: &str = "config.toml";
/// The id of the default provider.
pub const OPENAI: &str = "openai";
const PROFILE_ENDING: &str = ".config.toml";

/// Whose settings a file holds, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ConfigScope {
    System,
    User,
    Project,
}

/// A folder that may hold `config.toml`, `hooks.json` and `agents/`.
#[derive(Clone, Debug)]
pub struct Layer {
    pub scope: ConfigScope,
    pub folder: PathBuf,
    /// False for the `.codex/` of a project that is not trusted.
    pub loaded: bool,
    pub file: Option<TomlFile>,
}

/// The configuration of a Codex that is started in one folder.
#[derive(Clone, Debug)]
pub struct Config {
    pub home: Home,
    pub project: ProjectFolders,
    /// The trust of the project's root.
    pub trust: Trust,
    /// From the weakest to the strongest.
    pub layers: Vec<Layer>,
    /// What `-c` sets, above every layer. The last is the strongest.
    pub overrides: Vec<Override>,
    pub managed: Managed,
}

impl Layer {
    fn read(scope: ConfigScope, folder: PathBuf, loaded: bool) -> Result<Self, text::Error> {
        let file = match text::optional(TomlFile::read(&folder.join(FILE_NAME))) {
            Err(_) if !loaded => None,
            other => other?,
        };
        Ok(Self {
            scope,
            folder,
            loaded,
            file,
        })
    }
}

impl Config {
    /// Fails if a file that Codex loads does not parse. Codex would not start either.
    pub fn load(home: &Home, cwd: &Path) -> Result<Self, text::Error> {
        let (mut layers, mut managed) = (Vec::new(), Managed::default());
        if let Some(folder) = paths::system_config("codex") {
            managed = Managed::read(&folder)?;
            layers.push(Layer::read(ConfigScope::System, folder, true)?);
        }
        layers.push(Layer::read(
            ConfigScope::User,
            home.path().to_owned(),
            true,
        )?);

        let mut strongest_first = layers.iter().rev().filter_map(|layer| layer.file.as_ref());
        let markers = strongest_first
            .find_map(|file| file.strings(&["project_root_markers"]))
            .map_or_else(|| vec![".git".to_owned()], |markers| markers.value);
        let project = ProjectFolders::find(cwd, &markers);
        let mut config = Self {
            home: home.clone(),
            project: project.clone(),
            trust: Trust::Unknown,
            layers,
            overrides: Vec::new(),
            managed,
        };
        config.trust = config.trust_of(&project.root);

        for folder in project.folders() {
            let own = folder.join(".codex");
            // In the user's home folder, `.codex/` is the Codex home and not a project layer.
            if own.is_dir() && real_path(&own) != real_path(home.path()) {
                let loaded = config.trust_of(folder) == Trust::Trusted;
                config
                    .layers
                    .push(Layer::read(ConfigScope::Project, own, loaded)?);
            }
        }
        Ok(config)
    }

    /// The files that Codex loads, from the strongest to the weakest.
    pub fn files(&self) -> impl Iterator<Item = &TomlFile> {
        let loaded = self.layers.iter().rev().filter(|layer| layer.loaded);
        let overrides = self.overrides.iter().rev().map(Override::as_file);
        let layers = loaded.filter_map(|layer| layer.file.as_ref());
        self.managed.config.iter().chain(overrides).chain(layers)
    }

    /// The `config.toml` in the Codex home.
    pub fn user_file(&self) -> Option<&TomlFile> {
        let user = self
            .layers
            .iter()
            .find(|layer| layer.scope == ConfigScope::User);
        user?.file.as_ref()
    }

    /// The user's and the system's files, for settings that a project cannot change.
    pub fn own_files(&self) -> impl Iterator<Item = &TomlFile> {
        let own = self
            .layers
            .iter()
            .rev()
            .filter(|layer| layer.scope != ConfigScope::Project);
        own.filter_map(|layer| layer.file.as_ref())
    }

    pub fn string(&self, keys: &[&str]) -> Option<Located<String>> {
        self.files().find_map(|file| file.string(keys))
    }

    pub fn boolean(&self, keys: &[&str]) -> Option<Located<bool>> {
        self.files().find_map(|file| file.boolean(keys))
    }

    pub fn integer(&self, keys: &[&str]) -> Option<Located<i64>> {
        self.files().find_map(|file| file.integer(keys))
    }

    pub fn strings(&self, keys: &[&str]) -> Option<Located<Vec<String>>> {
        self.files().find_map(|file| file.strings(keys))
    }

    /// A switch under `[features]`. A requirement outranks every setting.
    pub fn feature(&self, name: &str) -> Option<Located<bool>> {
        let mut files = self.managed.requirements.iter().chain(self.files());
        files.find_map(|file| file.feature(name))
    }

    pub fn model(&self) -> Option<Located<String>> {
        self.string(&["model"])
    }

    pub fn effort(&self) -> Option<Located<String>> {
        self.string(&["model_reasoning_effort"])
    }

    pub fn default_subagent_model(&self) -> Option<Located<String>> {
        self.string(&["agents", "default_subagent_model"])
    }

    pub fn default_subagent_effort(&self) -> Option<Located<String>> {
        self.string(&["agents", "default_subagent_reasoning_effort"])
    }

    /// A provider other than OpenAI, which may serve models that the catalog lacks.
    pub fn custom_provider(&self) -> Option<Located<String>> {
        let provider = self
            .own_files()
            .find_map(|file| file.string(&["model_provider"]));
        provider.filter(|provider| provider.value != OPENAI)
    }

    /// Whether the built-in provider is pointed at another server.
    pub fn has_own_base_url(&self) -> bool {
        self.own_files()
            .any(|file| file.string(&["openai_base_url"]).is_some())
    }

    /// The id of the provider, as logs name it.
    pub fn provider(&self) -> String {
        self.custom_provider()
            .map_or_else(|| OPENAI.to_owned(), |provider| provider.value)
    }

    /// The profiles, for `codex --profile`, that choose another provider or server than this
    /// configuration. Each has its name, and the configuration that it makes.
    pub fn profiles_on_other_providers(&self) -> Vec<(String, Self)> {
        let server = |config: &Self| {
            let url = config
                .own_files()
                .find_map(|file| file.string(&["openai_base_url"]));
            (config.provider(), url.map(|url| url.value))
        };
        let profile = |entry: DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let name = name.strip_suffix(PROFILE_ENDING)?;
            let config = self.with_profile(TomlFile::read(&entry.path()).ok()?);
            (server(&config) != server(self)).then(|| (name.to_owned(), config))
        };
        let entries = fs::read_dir(self.home.path()).into_iter().flatten();
        let mut profiles = Vec::from_iter(entries.flatten().filter_map(profile));
        profiles.sort_by(|(left, _), (right, _)| left.cmp(right));
        profiles
    }

    /// A profile's file lies just above the user's own.
    fn with_profile(&self, file: TomlFile) -> Self {
        let mut config = self.clone();
        let below = config
            .layers
            .partition_point(|layer| layer.scope != ConfigScope::Project);
        let layer = Layer {
            scope: ConfigScope::User,
            folder: self.home.path().to_owned(),
            loaded: true,
            file: Some(file),
        };
        config.layers.insert(below, layer);
        config
    }

    /// Whether the models of `provider` are Azure's deployments, whose names their owner chooses.
    pub fn is_azure(&self, provider: &str) -> bool {
        let details =
            ["name", "base_url"].map(|key| self.string(&["model_providers", provider, key]));
        let mut names = details
            .iter()
            .flatten()
            .map(|name| name.value.as_str())
            .chain([provider]);
        names.any(|name| name.to_lowercase().contains("azure"))
    }
}

impl Located<String> {
    /// The value as a path, which Codex takes to be relative to the file that names it.
    pub fn path(&self) -> PathBuf {
        let in_home = self
            .value
            .strip_prefix("~/")
            .and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        in_home.unwrap_or_else(|| self.place.file.with_file_name("").join(&self.value))
    }
}

/// A Codex home and a project in a scratch folder, for unit tests.
#[cfg(test)]
pub mod fixture {
    use super::*;

    pub struct Fixture(tempfile::TempDir);

    impl Fixture {
        /// Writes `files`, such as `home/config.toml` and `project/AGENTS.md`. The project is trusted.
        pub fn new(files: &[(&str, &str)]) -> Self {
            let fixture = Self(tempfile::tempdir().unwrap());
            let project = toml::Value::from(fixture.path("project").to_str().unwrap());
            let own = files.iter().find(|(path, _)| *path == "home/config.toml");
            let own = own.map_or("", |(_, text)| text);
            for (path, text) in files {
                fixture.write(path, text);
            }
            fixture.write("project/.git/HEAD", "");
            fixture.write(
                "home/config.toml",
                &format!("{own}\n[projects.{project}]\ntrust_level = 'trusted'\n"),
            );
            fixture
        }

        pub fn path(&self, path: &str) -> PathBuf {
            real_path(self.0.path()).join(path)
        }

        pub fn write(&self, path: &str, text: &str) {
            fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
            fs::write(self.path(path), text).unwrap();
        }

        pub fn config(&self, cwd: &str) -> Config {
            Config::load(&Home::new(self.path("home")), &self.path(cwd)).unwrap()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::fixture::Fixture;
    use super::*;

    #[test]
    fn the_deepest_trusted_layer_wins_but_cannot_choose_the_provider() {
        let fixture = Fixture::new(&[
            (
                "home/config.toml",
                "model = 'user'\nmodel_reasoning_effort = 'low'",
            ),
            (
                "project/.codex/config.toml",
                "model = 'root'\nmodel_provider = 'other'",
            ),
            ("project/sub/.codex/config.toml", "\nmodel = 'sub'"),
        ]);
        let config = fixture.config("project/sub");
        let model = config.model().unwrap();
        assert_eq!((model.value.as_str(), model.place.line), ("sub", 2));
        assert_eq!(config.effort().unwrap().value, "low");
        assert_eq!(config.custom_provider(), None);
    }

    #[test]
    fn a_project_cannot_trust_itself_or_break_what_is_not_loaded() {
        let fixture = Fixture::new(&[("project/sub/.codex/config.toml", "not toml")]);
        let project = toml::Value::from(fixture.path("project").to_str().unwrap());
        let own_trust = format!("model = 'root'\nprojects.{project}.trust_level = 'trusted'");
        fixture.write("project/.codex/config.toml", &own_trust);
        fixture.write("home/config.toml", "");
        let config = fixture.config("project/sub");
        assert_eq!((config.trust, config.model()), (Trust::Unknown, None));
    }

    #[test]
    fn a_worktree_has_the_trust_of_its_main_checkout() {
        let fixture = Fixture::new(&[
            ("project/.git/worktrees/side/HEAD", ""),
            ("side/.git", "gitdir: ../project/.git/worktrees/side\n"),
        ]);
        let config = fixture.config("side");
        assert_eq!(config.project.main_checkout, Some(fixture.path("project")));
        assert_eq!(config.trust, Trust::Trusted);
    }
}
