//! Claude Code's model names, efforts and built-in agents, from `data/claude-code.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::agents::release;
use crate::error::nearest;

pub static FACTS: LazyLock<Facts> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../data/claude-code.toml")).expect("a test parses this file")
});

#[derive(Deserialize)]
pub struct Facts {
    oldest_release: Vec<u64>,
    /// From the cheapest to the most expensive.
    pub aliases: Vec<String>,
    other_model_names: Vec<String>,
    /// From the lowest to the highest.
    pub efforts: Vec<String>,
    effort_short_forms: BTreeMap<String, String>,
    pub default_model: String,
    pub default_effort: String,
    pub(super) built_in_agents: Vec<BuiltInAgent>,
}

#[derive(Deserialize)]
pub(super) struct BuiltInAgent {
    pub name: String,
    pub model: Option<String>,
    pub at_most: Option<String>,
}

impl Facts {
    pub fn is_alias(&self, model: &str) -> bool {
        self.aliases.iter().any(|alias| alias == model)
    }

    pub fn effort_rank(&self, effort: &str) -> Option<usize> {
        self.efforts.iter().position(|known| known == effort)
    }

    /// The effort that a person means by `typed`, if Claude Code understands it.
    pub fn effort_named(&self, typed: &str) -> Option<&str> {
        let typed = typed.to_lowercase();
        let whole = self.efforts.iter().find(|effort| **effort == typed);
        Some(whole.or(self.effort_short_forms.get(&typed))?)
    }

    /// The alias that is a word of `model`, as in a full model id on any provider.
    pub fn family(&self, model: &str) -> Option<&str> {
        let words = || model.split(|c: char| !c.is_ascii_alphanumeric());
        let mut aliases = self.aliases.iter().map(String::as_str);
        aliases.find(|alias| words().any(|word| word.eq_ignore_ascii_case(alias)))
    }

    /// Whether Claude Code turns this name into a model id. It sends any other name as it is.
    pub fn is_model_name(&self, model: &str) -> bool {
        self.model_names()
            .any(|name| name.eq_ignore_ascii_case(without_suffix(model)))
    }

    pub fn nearest_model_name(&self, typed: &str) -> Option<&str> {
        // In a full id, the family is the word after the maker.
        let typed = typed.to_lowercase();
        let word = typed.trim_start_matches("claude-").split('-').next()?;
        (self.family(&typed)).or_else(|| nearest(word, self.model_names()))
    }

    /// The oldest release that we support, if `version` is older.
    pub fn needed_release(&self, version: &str) -> Option<String> {
        let numbers = self.oldest_release.iter().map(u64::to_string);
        (!release::is_since(version, &self.oldest_release))
            .then(|| Vec::from_iter(numbers).join("."))
    }

    fn model_names(&self) -> impl Iterator<Item = &str> {
        let names = self.aliases.iter().chain(&self.other_model_names);
        names.map(String::as_str)
    }
}

/// A model without the `[1m]` that asks for a larger context.
pub fn without_suffix(model: &str) -> &str {
    model.split('[').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_is_a_whole_word_of_a_model_id() {
        let models = ["us.anthropic.claude-haiku-5-5-v1:0", "Opus[1m]", "octopus"];
        assert_eq!(
            models.map(|model| FACTS.family(model)),
            [Some("haiku"), Some("opus"), None]
        );
        assert!(FACTS.is_alias(&FACTS.default_model));
        assert!(FACTS.effort_rank(&FACTS.default_effort).is_some());
    }
}
