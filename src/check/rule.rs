//! The catalogue of rules. `check --explain`, the SARIF output and the manual all come from it.

use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// A kind of fault. Its name is a promise: policies and code-scanning dashboards refer to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    InvalidConfig,
    InvalidPolicy,
    InvalidPreset,
    UnknownModel,
    UnsupportedEffort,
    RetiredModel,
    HalfPinned,
    UnpinnedSubagents,
    IgnoredSandbox,
    IneffectiveSwitch,
    ShadowedPreset,
    UnusedPreset,
    SharedInstructions,
    DelegationTrigger,
    ForkByDefault,
    InstructionsTruncated,
    InstructionsShadowed,
    HookInactive,
    HookWarning,
    ProjectUntrusted,
    PolicyDrift,
    UltraEffort,
    WeakRoute,
    IgnoredKey,
    NewerModel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

/// What the manual says about a rule.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub rule: Rule,
    /// The usual one. A diagnostic may have another where its case is milder or worse.
    pub severity: Severity,
    pub finds: String,
    /// One sentence, shown with the diagnostic.
    pub why: String,
    pub details: String,
    pub remedy: String,
    pub example: Option<String>,
    /// What `--fix` repairs.
    pub repairs: Option<String>,
}

/// Every rule, in the order of [`Rule`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Catalogue {
    pub rules: Vec<Description>,
}

impl Catalogue {
    pub fn built_in() -> &'static Self {
        static BUILT_IN: LazyLock<Catalogue> = LazyLock::new(|| {
            toml::from_str(include_str!("../../data/rules.toml")).expect("a test parses this file")
        });
        &BUILT_IN
    }
}

impl Rule {
    pub fn named(name: &str) -> Option<Self> {
        Self::deserialize(toml::Value::from(name)).ok()
    }

    pub fn description(self) -> &'static Description {
        &Catalogue::built_in().rules[self as usize]
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_is_described_in_its_place() {
        let rules = &Catalogue::built_in().rules;
        assert_eq!(rules.len(), Rule::NewerModel as usize + 1);
        for (place, description) in rules.iter().enumerate() {
            assert_eq!(description.rule as usize, place, "{}", description.rule);
            assert_eq!(
                Rule::named(&description.rule.to_string()),
                Some(description.rule)
            );
        }
    }
}
