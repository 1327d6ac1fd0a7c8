//! A route, and how a spawn names one.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::format::RouteTable;
use crate::catalog::Setting;
use crate::model::History;

/// Separates the route from the rest of a task's name.
pub const SEPARATOR: &str = "__";

/// A kind of work, and what it runs on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub name: String,
    pub use_for: String,
    /// What it runs on in the agent that the policy is for, which is Codex unless
    /// [`super::Policy::for_claude`] made the policy.
    pub setting: Setting,
    /// Its own `claude` table.
    pub claude: Option<Setting>,
    /// The most history that a child may inherit.
    pub fork_turns: History,
    pub read_only: bool,
    pub cite_sources: bool,
    pub escalate_to: Option<String>,
    /// For a job that starts here, the attempts on each route of its ladder.
    pub attempts: IndexMap<String, u8>,
    /// The policy file that defines it; `None` for a default route.
    pub file: Option<PathBuf>,
}

impl Route {
    pub(super) fn new(
        name: &str,
        table: &RouteTable,
        setting: Setting,
        file: Option<&Path>,
    ) -> Self {
        Self {
            name: name.to_owned(),
            use_for: table.use_for.clone(),
            setting,
            claude: (table.claude.as_ref()).map(|it| Setting::new(&it.model, &it.effort)),
            fork_turns: table.fork_turns.unwrap_or(History::None),
            read_only: table.read_only,
            cite_sources: table.cite_sources,
            escalate_to: table.escalate_to.clone(),
            attempts: table.attempts.clone(),
            file: file.map(Path::to_owned),
        }
    }

    /// The attempts that a job which starts on this route gets on `rung`, if the policy says.
    pub fn attempts_on(&self, rung: &Route) -> Option<u8> {
        let mut attempts = self.attempts.iter();
        attempts.find_map(|(name, count)| rung.is_called(name).then_some(*count))
    }

    /// The name as it begins a `task_name`, in which Codex allows no hyphens.
    pub fn task_prefix(&self) -> String {
        self.name.replace('-', "_")
    }

    /// Whether this is the route's name, with `-` and `_` taken as the same.
    pub fn is_called(&self, name: &str) -> bool {
        same_name(&self.name, name)
    }
}

pub fn same_name(left: &str, right: &str) -> bool {
    left.split(['-', '_']).eq(right.split(['-', '_']))
}

/// Whether the name can begin a `task_name` and be told from the rest of it.
pub fn is_valid_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.split(['-', '_'])
        .all(|word| !word.is_empty() && word.chars().all(is_allowed))
}
