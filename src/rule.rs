//! How `check`, `audit` and `plan check` define their rules.
//!
//! A rule is a variant of an enum that [`define_rules`] makes, and a table with the same name in a
//! file under `data/rules/`. The table's keys are the fields of [`RuleDefinition`]. Users write rule
//! names in policies and dashboards, so a released name never changes.

use std::collections::BTreeMap;
use std::fmt;

use clap::ValueEnum;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::Agent;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

/// The text of one rule. Reports and the manual both take their words from it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleDefinition<Extra> {
    #[serde(skip)]
    pub name: String,
    /// The agents that the rule applies to.
    pub agents: Vec<Agent>,
    /// How the rule decides, and when it stays silent.
    pub details: String,
    remedy: Remedy,
    /// Replaces `remedy` for Claude Code, where the steps differ.
    pub claude_remedy: Option<Remedy>,
    /// The keys that only one command's rules have.
    #[serde(flatten)]
    pub extra: Extra,
}

/// What to do about a finding.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remedy {
    pub advice: String,
    /// What following the advice risks. It is empty if there is no risk.
    #[serde(default)]
    pub catch: String,
    /// The lines to add to the policy, where that is the fix.
    pub policy_lines: Option<String>,
    /// Lines for any other file, shown after the advice.
    #[serde(skip_serializing)]
    pub example: Option<String>,
}

impl<Extra> RuleDefinition<Extra> {
    pub fn applies_to(&self, agent: Agent) -> bool {
        self.agents.contains(&agent)
    }

    pub fn remedy(&self, agent: Agent) -> &Remedy {
        match (agent, &self.claude_remedy) {
            (Agent::Claude, Some(remedy)) => remedy,
            _ => &self.remedy,
        }
    }

    /// The agents' product names, for a sentence.
    pub fn agent_names(&self) -> String {
        Vec::from_iter(self.agents.iter().map(Agent::to_string)).join(" and ")
    }
}

/// The definitions in `source`, in the order of the variants of `Rule`.
pub fn parse<Rule: ValueEnum, Extra: DeserializeOwned>(
    source: &str,
) -> Result<Vec<RuleDefinition<Extra>>, String> {
    let mut tables: BTreeMap<String, RuleDefinition<Extra>> =
        toml::from_str(source).map_err(|error| error.to_string())?;
    let values = Rule::value_variants().iter();
    let definitions = values
        .filter_map(Rule::to_possible_value)
        .map(|value| match tables.remove_entry(value.get_name()) {
            Some((name, table)) => Ok(RuleDefinition { name, ..table }),
            None => Err(format!("the rule `{}` has no table", value.get_name())),
        })
        .collect::<Result<Vec<_>, _>>()?;
    if let Some(name) = tables.keys().next() {
        return Err(format!("the table `{name}` has no rule"));
    }
    let has_unused_remedy = |rule: &&RuleDefinition<Extra>| {
        rule.claude_remedy.is_some() && !rule.applies_to(Agent::Claude)
    };
    match definitions.iter().find(has_unused_remedy) {
        Some(rule) => Err(format!("`{}` does not apply to Claude Code", rule.name)),
        None => Ok(definitions),
    }
}

/// Defines an enum of rules whose texts are in a file under `data/rules/`. The type after `with`
/// holds the keys that only these rules have.
macro_rules! define_rules {
    (
        $(#[$attribute:meta])*
        pub enum $rule:ident in $file:literal with $extra:ty { $($variant:ident,)+ }
    ) => {
        $(#[$attribute])*
        #[derive(
            Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, clap::ValueEnum,
        )]
        #[serde(rename_all = "kebab-case")]
        pub enum $rule { $($variant,)+ }

        impl $rule {
            #[allow(dead_code, reason = "not every command lists its rules")]
            pub fn all() -> impl Iterator<Item = Self> {
                [$(Self::$variant,)+].into_iter()
            }

            pub fn name(self) -> &'static str {
                &self.definition().name
            }

            pub fn definition(self) -> &'static $crate::rule::RuleDefinition<$extra> {
                const SOURCE: &str =
                    include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/data/rules/", $file));
                static DEFINITIONS: std::sync::LazyLock<Vec<$crate::rule::RuleDefinition<$extra>>> =
                    std::sync::LazyLock::new(|| {
                        $crate::rule::parse::<$rule, $extra>(SOURCE)
                            .expect("the test that generates the manual parses this file")
                    });
                &DEFINITIONS[self as usize]
            }
        }

        impl std::fmt::Display for $rule {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}
pub(crate) use define_rules;

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, ValueEnum)]
    enum Example {
        SlowChild,
    }

    #[derive(Debug, Deserialize)]
    struct NoExtra {}

    const RULE: &str =
        "[slow-child]\nagents = ['codex', 'claude']\ndetails = ''\nremedy.advice = 'wait'\n";
    const FOR_CLAUDE: &str = "claude_remedy.advice = 'retry'\n";

    fn parsed(source: &str) -> Result<RuleDefinition<NoExtra>, String> {
        parse::<Example, _>(source).map(|mut rules| rules.remove(0))
    }

    #[test]
    fn claude_code_gets_its_own_remedy_where_there_is_one() {
        assert_eq!(parsed(RULE).unwrap().remedy(Agent::Claude).advice, "wait");
        let rule = parsed(&format!("{RULE}{FOR_CLAUDE}")).unwrap();
        assert_eq!(rule.remedy(Agent::Codex).advice, "wait");
        assert_eq!(rule.remedy(Agent::Claude).advice, "retry");
    }

    #[test]
    fn a_file_that_does_not_match_its_enum_is_refused() {
        let other = RULE.replace("slow-child", "other");
        for (source, complaint) in [
            (other.clone(), "`slow-child` has no table"),
            (format!("{RULE}{other}"), "`other` has no rule"),
            (
                format!("{RULE}claude.advice = ''"),
                "unknown field `claude`",
            ),
            (
                RULE.replace(", 'claude'", "") + FOR_CLAUDE,
                "does not apply",
            ),
        ] {
            let error = parsed(&source).unwrap_err();
            assert!(error.contains(complaint), "{error}");
        }
    }
}
