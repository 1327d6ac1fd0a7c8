//! The agents that a `subagent_type` can name: built in, in `agents/*.md`, or from a plugin.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Config, FOLDER, read_json};
use crate::agents::claude::facts::FACTS;
use crate::sys::text::{self, Place};

/// The type of a call that names none.
pub const GENERAL_PURPOSE: &str = "general-purpose";
/// The model of a definition that asks for its parent's.
pub const INHERIT: &str = "inherit";

/// From the strongest to the weakest.
#[derive(Clone, Debug, Default)]
pub struct Definitions(Vec<AgentDefinition>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AgentDefinition {
    pub name: String,
    /// `None` for a built-in agent.
    pub file: Option<PathBuf>,
    pub is_from_plugin: bool,
    pub model: Option<Field>,
    /// As it is written. [`Self::pinned_effort`] is what Claude Code makes of it.
    pub effort: Option<Field>,
    /// The most expensive model that it inherits.
    pub at_most: Option<String>,
}

/// A value in the front matter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub value: String,
    line: usize,
}

impl Definitions {
    pub(super) fn load(config: &Config) -> Self {
        let own = config.folders().map(|folder| folder.join(FOLDER));
        let own = own.chain([config.home.path().to_owned()]);
        let of_plugins = enabled_plugins(config)
            .into_iter()
            .flat_map(|(plugin, folder)| {
                in_folder(&folder).map(move |definition| AgentDefinition {
                    name: format!("{plugin}:{}", definition.name),
                    is_from_plugin: true,
                    ..definition
                })
            });
        let own = own.flat_map(|folder| in_folder(&folder));
        Self::from_iter(own.chain(of_plugins))
    }

    /// Claude Code accepts a type in any letter case, and with `_` for `-`.
    pub fn get(&self, agent_type: &str) -> Option<&AgentDefinition> {
        let plain = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
        let exact = self.iter().find(|one| one.name == agent_type);
        exact.or_else(|| {
            self.iter()
                .find(|one| plain(&one.name) == plain(agent_type))
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &AgentDefinition> {
        self.0.iter()
    }
}

/// These definitions, over the built-in ones.
impl FromIterator<AgentDefinition> for Definitions {
    fn from_iter<T: IntoIterator<Item = AgentDefinition>>(own: T) -> Self {
        let built_in = FACTS.built_in_agents.iter().map(|agent| AgentDefinition {
            name: agent.name.clone(),
            model: agent.model.clone().map(|value| Field { value, line: 0 }),
            at_most: agent.at_most.clone(),
            ..AgentDefinition::default()
        });
        Self(own.into_iter().chain(built_in).collect())
    }
}

impl AgentDefinition {
    /// `None` for a file that Claude Code does not load as an agent.
    ///
    /// Claude Code accepts front matter that is not valid YAML, such as a description with a colon
    /// in it, so this reads lines and not YAML.
    pub fn parse(file: &Path, text: &str) -> Option<Self> {
        let mut lines = text.lines().map(str::trim_end);
        lines.next().filter(|first| *first == "---")?;
        let length = lines.clone().position(|line| line == "---")?;
        let front_matter: Vec<_> = lines.take(length).collect();
        let field = |key: &str| {
            let mut numbered = front_matter.iter().enumerate().rev();
            numbered.find_map(|(index, line)| {
                let value = line.strip_prefix(key)?.trim_start().strip_prefix(':')?;
                let value = value.split(" #").next()?.trim().trim_matches(['"', '\'']);
                Some(Field {
                    value: value.to_owned(),
                    line: index + 2,
                })
            })
        };
        let filled = |key| field(key).filter(|it| !["", "null", "~"].contains(&it.value.as_str()));
        field("description")?;
        Some(Self {
            name: filled("name")?.value,
            file: Some(file.to_owned()),
            model: filled("model"),
            effort: filled("effort"),
            ..Self::default()
        })
    }

    /// The model, unless it is the parent's. An alias is in lower case.
    pub fn pinned_model(&self) -> Option<&str> {
        let model = &self.model.as_ref()?.value;
        let alias = (FACTS.aliases.iter()).find(|alias| alias.eq_ignore_ascii_case(model));
        (!model.eq_ignore_ascii_case(INHERIT)).then(|| alias.unwrap_or(model).as_str())
    }

    /// The effort, unless Claude Code drops it.
    pub fn pinned_effort(&self) -> Option<&str> {
        let effort = &self.effort.as_ref()?.value;
        let is_number = effort.parse::<u32>().is_ok();
        FACTS.effort_named(effort).or(is_number.then_some(effort))
    }

    pub fn place_of(&self, field: &Field) -> Option<Place> {
        Some(Place {
            file: self.file.clone()?,
            line: field.line,
        })
    }
}

fn in_folder(folder: &Path) -> impl Iterator<Item = AgentDefinition> + use<> {
    let entries = WalkDir::new(folder.join("agents")).follow_links(true);
    let paths = entries.sort_by_file_name().into_iter().flatten();
    paths
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.extension().is_some_and(|kind| kind == "md") && path.is_file())
        .filter_map(|path| AgentDefinition::parse(&path, &text::read(&path).ok()?))
}

/// The name and the folder of each.
pub(super) fn enabled_plugins(config: &Config) -> Vec<(String, PathBuf)> {
    let list = config.home.path().join("plugins/installed_plugins.json");
    let Ok(Some(list)) = read_json(&list) else {
        return Vec::new();
    };
    let is_enabled = |id: &str| {
        let files = config.files.iter();
        let mut switches = files.map(|file| &file.json.get("/enabledPlugins")[id]);
        switches
            .find(|on| !on.is_null())
            .is_some_and(|on| *on != false)
    };
    let installed = list.get("/plugins").as_object().into_iter().flatten();
    installed
        .filter(|(id, _)| is_enabled(id))
        .filter_map(|(id, copies)| {
            let folder = copies[0]["installPath"].as_str()?;
            Some((id.split('@').next()?.to_owned(), folder.into()))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(text: &str) -> Option<AgentDefinition> {
        AgentDefinition::parse(Path::new("a.md"), text)
    }

    #[test]
    fn only_top_level_keys_of_whole_front_matter_count() {
        let nested = "---\nname: a\ndescription: |\n  model: opus\n---\nmodel: haiku\n";
        assert_eq!(parse(nested).unwrap().model, None);
        for ignored in ["---\nname: a\n---\n", "---\nname: a\ndescription: d\n", ""] {
            assert_eq!(parse(ignored), None, "{ignored}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn a_value_reads_the_same_however_it_is_saved(
            model in "[sS]onne[tT]",
            quote in "['\"]?",
            comment in "( # why)?",
            end in " ?\r?\n",
            description in "[a-z:#\"가 ]{1,12}",
        ) {
            let lines = [
                "---".to_owned(),
                "name: a".to_owned(),
                format!("description: {description}"),
                format!("model: {quote}{model}{quote}{comment}"),
                "effort: hihg".to_owned(),
                "---".to_owned(),
            ];
            let definition = parse(&lines.join(&end)).unwrap();
            prop_assert_eq!(definition.pinned_model(), Some("sonnet"));
            prop_assert_eq!(definition.pinned_effort(), None);
            prop_assert_eq!(definition.effort.map(|effort| effort.line), Some(5));
        }
    }
}
