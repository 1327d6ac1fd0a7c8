//! The policy file as it is typed. The doc comments here become the JSON Schema's descriptions.

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use super::enforce::EnforceTable;
use super::{ContextLimits, Role};
use crate::catalog::Setting;
use crate::model::{AgentChoice, History};

pub const VERSION: u32 = 1;
/// Far more than a parent agent could choose among.
pub const MOST_ROUTES: usize = 100;

/// How spawnwise routes the subagents of Codex and Claude Code: `.codex/spawnwise.toml` at a project's root, over
/// `spawnwise.toml` in the Codex home.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a policy")]
#[schemars(title = "spawnwise policy")]
pub struct PolicyContents {
    /// The version of this format.
    #[schemars(range(min = 1, max = VERSION))]
    pub version: Option<u32>,
    /// The agents that this policy is applied to, and that reports cover by default. Default: `codex`.
    pub agent: Option<AgentChoice>,
    /// The language of the routing table in AGENTS.md and CLAUDE.md. Default: `en`.
    pub language: Option<Language>,
    /// Add the table that maps Superpowers' tiers to routes. Default: false.
    pub superpowers: Option<bool>,
    /// Whether the routing table asks the agent to use subagents, or only routes those that are asked for. Default: true
    /// for a project, false for the user.
    pub invite: Option<bool>,
    /// Write one Codex preset for each route, and route by `agent_type`. Default: false.
    pub presets: Option<bool>,
    /// The route of a subagent that names no route. Default: `tier-standard`.
    pub fallback: Option<String>,
    /// Models of Codex's catalog that your own provider also serves, where your main model is not one of them.
    pub provider_serves: Vec<String>,
    /// Write the fallback route to config.toml as Codex's default for subagents. Set this to false if you also start Codex on
    /// another provider. Default: true.
    pub subagent_defaults: Option<bool>,
    /// The main agent's own setting, which `apply` writes to config.toml.
    pub main: Option<MainTable>,
    /// The kinds of work, by name. A project's route replaces the user's of the same name.
    pub routes: IndexMap<String, RouteTable>,
    /// The route for each job of `review`, `plan` and `estimate`. Default: by the default routes' names, or else the fallback.
    pub roles: IndexMap<Role, String>,
    /// Limits on the size of the context, for Codex. Each is off unless it is set.
    pub context: ContextLimits,
    /// What the hook does. A project can only tighten the user's table.
    pub enforce: Option<EnforceTable>,
    /// Settings of `check` and `audit`.
    pub check: CheckTable,
    /// Commands that `review --with NAME` may run. A project's run only if Codex trusts it.
    pub reviewers: IndexMap<String, ReviewerTable>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    /// English.
    #[default]
    En,
    /// Korean.
    Ko,
}

impl Language {
    pub(super) fn code(self) -> &'static str {
        match self {
            Self::En => "en",
            Self::Ko => "ko",
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `model` and `effort`")]
pub struct MainTable {
    /// A model of Codex's catalog.
    pub model: String,
    /// A reasoning effort that the model supports.
    pub effort: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `model` and `effort`")]
pub struct RouteTable {
    /// The work that belongs on this route. The parent agent chooses by this text.
    #[serde(default)]
    pub use_for: String,
    /// A model of Codex's catalog. It may be left out, with `effort`, if the route has `claude`.
    pub model: Option<String>,
    /// A reasoning effort that the model supports.
    pub effort: Option<String>,
    /// What the route runs on in Claude Code. Default: the setting of the default route with this name.
    pub claude: Option<ClaudeTable>,
    /// The most history that a child may inherit: `none`, `all` or a number of turns. Default: `none`.
    #[serde(default)]
    #[schemars(schema_with = "history_schema")]
    pub fork_turns: Option<History>,
    /// The child changes nothing. This is a sandbox under `exec`, and inside an agent only an instruction.
    #[serde(default)]
    pub read_only: bool,
    /// The child cites and dates each source.
    #[serde(default)]
    pub cite_sources: bool,
    /// The route to try when this one fails.
    pub escalate_to: Option<String>,
    /// For `exec` and `plan run` jobs that start on this route: the attempts that each route of its ladder gets, such as `{ tier-cheap = 1 }`. 0 skips a route. `routes tune --apply` writes this.
    #[serde(default)]
    pub attempts: IndexMap<String, u8>,
}

impl RouteTable {
    pub fn codex_setting(&self) -> Option<Setting> {
        Some(Setting::new(self.model.as_ref()?, self.effort.as_ref()?))
    }

    /// Whether the table has nothing but `claude`, and so can add that to a route from elsewhere.
    pub(super) fn has_only_claude(&self) -> bool {
        let claude = self.claude.clone();
        *self
            == Self {
                claude,
                ..Self::default()
            }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `model` and `effort`")]
pub struct ClaudeTable {
    /// One of Claude Code's aliases for its models. A call cannot name a full model id.
    pub model: String,
    /// An effort that Claude Code accepts in a call.
    pub effort: String,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table with `ignore`")]
pub struct CheckTable {
    /// The names of rules to silence.
    pub ignore: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `command`")]
pub struct ReviewerTable {
    /// The program and its arguments. No shell is involved.
    #[schemars(length(min = 1))]
    pub command: Vec<String>,
}

fn history_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "anyOf": [
        { "type": "string", "pattern": "^(none|all|[1-9][0-9]*)$" },
        { "type": "integer", "minimum": 1 },
    ] })
}

/// The JSON Schema of the policy file, for editors.
pub fn schema() -> Schema {
    schemars::schema_for!(PolicyContents)
}

/// The tables in which `key` is valid.
pub fn places_for(key: &str) -> Vec<&'static str> {
    let places = [
        (schema(), "above the first [table]"),
        (schemars::schema_for!(MainTable), "under [main]"),
        (schemars::schema_for!(RouteTable), "under [routes.NAME]"),
        (schemars::schema_for!(EnforceTable), "under [enforce]"),
        (schemars::schema_for!(ContextLimits), "under [context]"),
        (schemars::schema_for!(CheckTable), "under [check]"),
        (
            schemars::schema_for!(ReviewerTable),
            "under [reviewers.NAME]",
        ),
    ];
    let has_key = |table: &Schema| table.as_value()["properties"].get(key).is_some();
    places
        .into_iter()
        .filter_map(|(table, place)| has_key(&table).then_some(place))
        .collect()
}
