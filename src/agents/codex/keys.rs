//! The keys of `config.toml` and of presets: which values Codex takes, and where it ignores a key.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use serde::Deserialize;
use toml_edit::{Item, Value};

use super::config::TomlFile;
use crate::error;

pub static KEYS: LazyLock<Keys> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../data/config-keys.toml")).expect("a test parses this file")
});

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keys {
    /// The Codex release against which these keys were tested.
    pub release: String,
    pub only_in_presets: Vec<String>,
    pub used_in_presets: Vec<String>,
    /// The features that a preset can switch off. It can switch none on.
    pub features_in_presets: Vec<String>,
    pub used_in_preset_tables: Vec<String>,
    pub ignored_in_projects: Vec<String>,
    pub built_in_providers: Vec<String>,
    /// By dotted path, in which `*` stands for any name that has no entry of its own.
    values: BTreeMap<String, Shape>,
}

/// What a key may hold.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    Any,
    Text,
    TextOrList,
    Number,
    Positive,
    Switch,
    SwitchOrTable,
    List,
    Table,
    Tables,
    #[serde(untagged)]
    OneOf(Vec<String>),
}

/// A value that Codex refuses.
#[derive(Debug)]
pub struct InvalidValue<'a> {
    pub path: Vec<&'a str>,
    pub expected: &'static Shape,
}

impl Keys {
    pub fn top_level(&self) -> impl Iterator<Item = &str> {
        self.under("")
    }

    /// The known keys that follow `prefix`, such as `agents.`.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        let rests = self
            .values
            .keys()
            .filter_map(move |path| path.strip_prefix(prefix));
        rests.filter(|key| !key.contains(['.', '*']))
    }

    /// Every value in `file` that has the wrong type. Unknown keys are not checked.
    pub fn invalid_values<'a>(&'static self, file: &'a TomlFile) -> Vec<InvalidValue<'a>> {
        let mut found = Vec::new();
        self.visit(file, &[], "", &mut found);
        found
    }

    fn visit<'a>(
        &'static self,
        file: &'a TomlFile,
        table: &[&'a str],
        prefix: &str,
        found: &mut Vec<InvalidValue<'a>>,
    ) {
        for key in file.keys(table) {
            // A quoted key with a dot in it is one name, not a path.
            let names = [key, "*"].into_iter().filter(|name| !name.contains('.'));
            let mut entries =
                names.filter_map(|name| self.values.get_key_value(&format!("{prefix}{name}")));
            let path = [table, &[key]].concat();
            match entries.next().zip(file.item(&path)) {
                Some(((pattern, shape), item)) if shape.fits(item) => {
                    self.visit(file, &path, &format!("{pattern}."), found);
                }
                Some(((_, expected), _)) => found.push(InvalidValue { path, expected }),
                None => {}
            }
        }
    }
}

/// The key among `known` that `typed` was meant to be. People leave off the start of a key, as in
/// `reasoning_effort`, more often than they mistype it.
pub fn closest_key<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    const MAX_TYPOS: usize = 2;
    let known: Vec<_> = known.collect();
    let longer = known
        .iter()
        .filter(|key| key.ends_with(&format!("_{typed}")));
    let near = || error::nearest(typed, known.iter().copied());
    let longer = longer.min_by_key(|key| key.len()).copied();
    longer.or_else(|| near().filter(|key| strsim::osa_distance(key, typed) <= MAX_TYPOS))
}

/// The servers under `mcp_servers` for which none of `files` says how to reach them.
pub fn servers_without_transport<'a>(file: &'a TomlFile, files: &[&TomlFile]) -> Vec<&'a str> {
    let has = |name, key| {
        files
            .iter()
            .any(|file| file.item(&["mcp_servers", name, key]).is_some())
    };
    let is_table = |name| {
        file.item(&["mcp_servers", name])
            .is_some_and(Item::is_table_like)
    };
    let names = file.keys(&["mcp_servers"]);
    names
        .filter(|name| is_table(name) && !has(name, "command") && !has(name, "url"))
        .collect()
}

impl Shape {
    fn fits(&self, item: &Item) -> bool {
        let is_list_of =
            |is: fn(&Value) -> bool| item.as_array().is_some_and(|list| list.iter().all(is));
        match self {
            Self::Any => true,
            Self::Text => item.is_str(),
            Self::TextOrList => item.is_str() || is_list_of(Value::is_str),
            Self::Number => item.is_integer(),
            Self::Positive => item.as_integer() >= Some(1),
            Self::Switch => item.is_bool(),
            Self::SwitchOrTable => item.is_bool() || item.is_table_like(),
            Self::List => is_list_of(Value::is_str),
            Self::Table => item.is_table_like(),
            Self::Tables => item.is_array_of_tables() || is_list_of(Value::is_inline_table),
            // A choice that has settings of its own is written as a table of that name.
            Self::OneOf(words) => words
                .iter()
                .any(|word| item.as_str() == Some(word) || item.get(word).is_some()),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Any => "any value",
            Self::Text => "text in quotes",
            Self::TextOrList => "text in quotes, or a list of such texts",
            Self::Number => "a whole number, without quotes",
            Self::Positive => "a number of at least 1",
            Self::Switch => "`true` or `false`, without quotes",
            Self::SwitchOrTable => "`true`, `false` or a table",
            Self::List => "a list of texts in quotes",
            Self::Table => "one table, as `[NAME]` and not `[[NAME]]`",
            Self::Tables => "a list of tables, each as `[[NAME]]`",
            Self::OneOf(words) => return write!(f, "one of `{}`", words.join("`, `")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::codex::config::fixture::Fixture;

    fn invalid_values(text: &str) -> Vec<String> {
        let fixture = Fixture::new(&[("file.toml", text)]);
        let file = TomlFile::read(&fixture.path("file.toml")).unwrap();
        KEYS.invalid_values(&file)
            .iter()
            .map(|invalid| invalid.path.join("/"))
            .collect()
    }

    #[test]
    fn a_named_key_wins_over_the_wildcard() {
        let text = "agents = { enabled = true, scout = { description = 5 }, stray = 1 }\n\
                    features = { multi_agent_v2 = {}, hooks = {} }\nunknown.model = 5";
        assert_eq!(
            invalid_values(text),
            ["agents/scout/description", "agents/stray", "features/hooks"]
        );
    }

    #[test]
    fn a_choice_may_be_a_table_and_a_name_may_have_dots() {
        let text = "approval_policy.granular.rules = true\nprojects.'/a.b'.trust_level = 'yes'";
        assert_eq!(invalid_values(text), ["projects//a.b/trust_level"]);
    }

    #[test]
    fn every_listed_key_has_a_shape() {
        let lists = [
            &KEYS.only_in_presets,
            &KEYS.used_in_presets,
            &KEYS.ignored_in_projects,
        ];
        for key in lists.into_iter().flatten() {
            assert!(KEYS.top_level().any(|known| known == key), "{key}");
        }
    }
}
