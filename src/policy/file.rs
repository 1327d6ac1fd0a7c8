//! One policy file: where it is, what it says, and the line of each value.

use std::path::{Path, PathBuf};

use super::error::{Mistake, PolicyError, Unknown};
use super::format::{MOST_ROUTES, PolicyContents, VERSION};
use super::route;
use crate::agents::codex::config::{Config, without_values};
use crate::catalog::models::Models;
use crate::model::AgentChoice;
use crate::sys::paths::real_path;
use crate::sys::text::{self, Place};
use crate::sys::versioned;

const FILE_NAME: &str = "spawnwise.toml";

/// Whose policy it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    User,
    Project,
}

impl Scope {
    /// The project's, unless only the user has a policy.
    pub fn nearest(config: &Config) -> Self {
        let is_users = Self::User.has_policy(config) && !Self::Project.has_policy(config);
        if is_users || !Self::Project.exists(config) {
            Self::User
        } else {
            Self::Project
        }
    }

    pub fn has_policy(self, config: &Config) -> bool {
        self.exists(config) && self.policy_path(config).exists()
    }

    /// The agents that this scope's own file is for. A project's files are committed, so they must
    /// not depend on the user's policy. A file with mistakes is read line by line, so that its
    /// mistakes are reported for the right agent.
    pub fn agents(self, config: &Config) -> AgentChoice {
        self.stated_agents(config).unwrap_or(AgentChoice::Codex)
    }

    /// The same, or `None` if the file has no `agent` key.
    pub fn stated_agents(self, config: &Config) -> Option<AgentChoice> {
        let text = text::read(&self.policy_path(config)).unwrap_or_default();
        let agent = |text: &str| toml::from_str::<PolicyContents>(text).ok()?.agent;
        agent(&text).or_else(|| text.lines().find_map(agent))
    }

    /// What to add to a command so that it works on this scope.
    pub fn flag(self) -> &'static str {
        match self {
            Self::User => " --global",
            Self::Project => "",
        }
    }

    /// The folder of this scope's Codex settings. A project's is the one at its root, which Codex's
    /// sandbox keeps read-only; an agent could write to one in a subfolder.
    pub fn folder(self, config: &Config) -> PathBuf {
        match self {
            Self::User => config.home.path().to_owned(),
            Self::Project => config.project.root.join(".codex"),
        }
    }

    pub fn policy_path(self, config: &Config) -> PathBuf {
        self.folder(config).join(FILE_NAME)
    }

    /// Where the project at `root` keeps its policy.
    pub fn project_policy(root: &Path) -> PathBuf {
        root.join(".codex").join(FILE_NAME)
    }

    /// False for the "project" that is the user's home folder, whose `.codex` is the Codex home.
    pub fn exists(self, config: &Config) -> bool {
        let real = |scope: Self| real_path(&scope.folder(config));
        self == Self::User || real(self) != real(Self::User)
    }
}

#[derive(Clone, Debug)]
pub struct PolicyFile {
    pub scope: Scope,
    pub path: PathBuf,
    pub contents: PolicyContents,
    text: String,
}

impl PolicyFile {
    pub fn read(scope: Scope, config: &Config) -> Result<Option<Self>, PolicyError> {
        if !scope.exists(config) {
            return Ok(None);
        }
        let path = scope.policy_path(config);
        let text = text::optional(text::read(&path))?;
        text.map(|text| Self::parse(scope, &path, text)).transpose()
    }

    pub fn parse(scope: Scope, path: &Path, text: String) -> Result<Self, PolicyError> {
        let parsed = versioned::parse_toml(path, &text, VERSION);
        let mut file = Self {
            scope,
            path: path.to_owned(),
            contents: PolicyContents::default(),
            text,
        };
        file.contents = parsed.map_err(|error| match error {
            text::Error::Invalid { place, cause } => PolicyError::Mistake {
                place,
                mistake: Mistake::from_serde(without_values(&cause)).into(),
            },
            other => other.into(),
        })?;
        file.check_values()?;
        Ok(file)
    }

    /// A file that has mistakes, without each key, route or reviewer that holds one. `None` if it is
    /// not TOML, or is of another version, in which its keys may mean something else.
    pub(super) fn sound_parts(scope: Scope, config: &Config) -> Option<Self> {
        const TABLES: [&str; 5] = ["routes", "enforce", "context", "roles", "reviewers"];
        let path = scope.policy_path(config);
        let text = text::read(&path).ok()?;
        let mut whole: toml::Table = text.parse().ok()?;
        if whole
            .get("version")
            .is_some_and(|version| *version != VERSION.into())
        {
            return None;
        }
        let checked = |table: toml::Table| {
            let file = Self {
                scope,
                path: path.clone(),
                contents: table.try_into().ok()?,
                text: text.clone(),
            };
            file.check_values().is_ok().then_some(file)
        };
        let alone =
            |key: &str, value: toml::Value| toml::Table::from_iter([(key.to_owned(), value)]);
        whole.retain(|key, value| {
            if let Some(table) = value.as_table_mut().filter(|_| TABLES.contains(&key)) {
                table.retain(|name, part| {
                    checked(alone(key, alone(name, part.clone()).into())).is_some()
                });
            }
            checked(alone(key, value.clone())).is_some()
        });
        let mut file = checked(whole)?;
        // A mistake must never lock the user out of their session.
        file.contents
            .enforce
            .iter_mut()
            .for_each(|enforce| enforce.at_limit = None);
        Some(file)
    }

    /// Changes when the file's text does, but not with its line ends.
    pub fn digest(&self) -> String {
        let lines: Vec<_> = self.text.lines().collect();
        format!(
            "{:032x}",
            xxhash_rust::xxh3::xxh3_128(lines.join("\n").as_bytes())
        )
    }

    /// The line of a key, such as `["enforce", "mode"]`.
    pub fn place(&self, keys: &[&str]) -> Option<Place> {
        let document = toml_edit::Document::parse(self.text.as_str()).ok()?;
        let (last, tables) = keys.split_last()?;
        let table = tables
            .iter()
            .try_fold(document.as_item(), |table, key| table.get(key))?;
        let (key, _) = table.as_table_like()?.get_key_value(last)?;
        Some(Place::at(&self.path, &self.text, key.span()?.start))
    }

    pub fn mistake(&self, keys: &[&str], mistake: Mistake) -> PolicyError {
        let place = self
            .place(keys)
            .unwrap_or_else(|| Place::at(&self.path, "", 0));
        PolicyError::Mistake {
            place,
            mistake: mistake.into(),
        }
    }

    /// Fails on the first model or effort that Codex would refuse, in the tables that are `wanted`.
    pub fn check_models(
        &self,
        models: &Models,
        wanted: impl Fn(&[&str]) -> bool,
    ) -> Result<(), PolicyError> {
        for (table, name, effort) in self.settings().filter(|(table, ..)| wanted(table)) {
            let wrong = |key, mistake| Err(self.mistake(&[&table[..], &[key]].concat(), mistake));
            if models.is_providers_own(name) {
                continue;
            }
            let Some(model) = models.get(name) else {
                let (model, catalog) = (Unknown::model(name, models), models.source.to_string());
                return wrong("model", Mistake::Model { model, catalog });
            };
            if !model.supports(effort) {
                let (model, effort) = (name.to_owned(), Unknown::new(effort, &model.efforts));
                return wrong("effort", Mistake::Effort { model, effort });
            }
        }
        Ok(())
    }

    /// Every Codex model and effort in the file, after the keys of the table that holds them.
    fn settings(&self) -> impl Iterator<Item = (Vec<&str>, &str, &str)> {
        let main = self
            .contents
            .main
            .iter()
            .map(|main| (vec!["main"], &*main.model, &*main.effort));
        let routes = self.contents.routes.iter();
        main.chain(routes.filter_map(|(name, route)| {
            let (model, effort) = (route.model.as_deref()?, route.effort.as_deref()?);
            Some((vec!["routes", name.as_str()], model, effort))
        }))
    }

    /// Finds the mistakes that need no other file to be seen.
    fn check_values(&self) -> Result<(), PolicyError> {
        let PolicyContents {
            routes,
            enforce,
            reviewers,
            ..
        } = &self.contents;
        if routes.len() > MOST_ROUTES {
            return Err(self.mistake(&["routes"], Mistake::TooManyRoutes));
        }
        for (index, (name, route)) in routes.iter().enumerate() {
            let wrong = |mistake| Err(self.mistake(&["routes", name], mistake));
            if !route::is_valid_name(name) {
                return wrong(Mistake::RouteName(name.clone()));
            }
            match (&route.model, &route.effort, &route.claude) {
                (None, Some(_), _) | (None, None, None) => return wrong(Mistake::Missing("model")),
                (Some(_), None, _) => return wrong(Mistake::Missing("effort")),
                _ => {}
            }
            if let Some(twin) = routes
                .keys()
                .take(index)
                .find(|twin| route::same_name(twin, name))
            {
                return wrong(Mistake::SameName(twin.clone(), name.clone()));
            }
        }
        for (table, model, effort) in self.settings() {
            for (key, value) in [("model", model), ("effort", effort)] {
                if !is_word(value) {
                    return Err(
                        self.mistake(&[&table[..], &[key]].concat(), Mistake::NotAWord(key))
                    );
                }
            }
        }
        let quota = enforce.and_then(|enforce| enforce.max_quota_percent);
        if quota.is_some_and(|percent| !(0.0..=100.0).contains(&percent)) {
            return Err(self.mistake(&["enforce", "max_quota_percent"], Mistake::Percent));
        }
        if let Some((key, range)) = self.contents.context.out_of_range() {
            return Err(self.mistake(&["context", key], Mistake::OutOfRange(key, range)));
        }
        for (name, reviewer) in reviewers {
            if reviewer
                .command
                .first()
                .is_none_or(|program| program.trim().is_empty())
            {
                let keys = ["reviewers", name, "command"];
                return Err(self.mistake(&keys, Mistake::EmptyCommand(name.clone())));
            }
        }
        Ok(())
    }
}

/// Such a name needs no escaping in any file that we render.
fn is_word(name: &str) -> bool {
    !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.:/@+".contains(c))
}
