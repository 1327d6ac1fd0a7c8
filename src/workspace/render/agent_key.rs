//! Keeping the policy's `agent` key true, so that a later `apply` or `check` needs no `--agent`.

use super::RenderError;
use super::marked_toml::{self, Key};
use crate::model::AgentChoice::{self, All, Claude, Codex};
use crate::policy::{PolicyFile, Scope};
use crate::sys::edit::Change;

const KEY: Key = Key::top("agent");

/// Adds `added` to the agents that the policy is already applied to, if there are any.
pub fn add(
    policy: &mut Change,
    current: Option<AgentChoice>,
    added: AgentChoice,
) -> Result<(), RenderError> {
    match (current, added) {
        (None, Codex) | (Some(All), _) => Ok(()),
        (None, _) => marked_toml::set(policy, KEY, added.id()),
        (Some(current), _) if current == added => Ok(()),
        (Some(_), _) => marked_toml::set(policy, KEY, All.id()),
    }
}

/// Undoes `add`. If the other agent stays, the key is left naming that one.
pub fn take_out(
    policy: &mut Change,
    scope: Scope,
    removed: AgentChoice,
) -> Result<(), RenderError> {
    let stated = |policy: &Change| -> Result<_, RenderError> {
        let file = PolicyFile::parse(scope, policy.path(), policy.text())?;
        Ok(file.contents.agent.unwrap_or(Codex))
    };
    let remaining = match (removed, stated(policy)?) {
        (Codex, All | Claude) => Some(Claude),
        (Claude, All | Codex) => Some(Codex),
        _ => None,
    };
    marked_toml::unset(policy, KEY)?;
    match remaining {
        Some(agent) if stated(policy)? != agent => marked_toml::set(policy, KEY, agent.id()),
        _ => Ok(()),
    }
}
