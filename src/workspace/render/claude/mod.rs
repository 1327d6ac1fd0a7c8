//! The files that Claude Code reads: the hook and the variables in `settings.json`, and the block.

mod instructions;
mod variables;

use std::path::PathBuf;

use super::hook_list::{self, Entries, MARK, edit_json};
use super::{RenderError, RenderPlan};
use crate::agents::claude::Home;
use crate::agents::claude::config::{
    FOLDER, HOOK_COMMAND, SETTINGS_FILE, SUBAGENT_EFFORT, SUBAGENT_MODEL,
};
use crate::agents::claude::hook::{MESSAGE_TOOL, SPAWN_TOOL, WORKFLOW_TOOL};
use crate::agents::codex::config::Config;
use crate::model::Agent;
use crate::policy::{Enforce, Policy, PolicyContents, Scope};

/// Where the files of one scope are.
pub struct Folders<'a> {
    config: &'a Config,
    /// The home, or the project's `.claude`.
    settings: PathBuf,
    /// The folder of the usual CLAUDE.md.
    instructions: PathBuf,
}

impl<'a> Folders<'a> {
    pub fn of(scope: Scope, config: &'a Config, home: &Home) -> Self {
        let root = &config.project.root;
        let (settings, instructions) = match scope {
            Scope::User => (home.path().to_owned(), home.path().to_owned()),
            Scope::Project => (root.join(FOLDER), root.clone()),
        };
        Self {
            config,
            settings,
            instructions,
        }
    }
}

/// `own` is the policy file of this scope, and `policy` comes from [`Policy::for_claude`].
pub fn put(
    plan: &mut RenderPlan,
    folders: &Folders,
    own: &PolicyContents,
    policy: &Policy,
) -> Result<(), RenderError> {
    let enforce = &Enforce::from(own.enforce.unwrap_or_default());
    let tools = [SPAWN_TOOL, MESSAGE_TOOL, WORKFLOW_TOOL].join("|");
    let entries = Entries {
        agent: Agent::Claude,
        command: HOOK_COMMAND,
        matcher: if enforce.asks_to_stop_sessions() {
            "*"
        } else {
            &tools
        },
        enforce,
    };
    let fallback = &policy.fallback().setting;
    let file = plan.changes.file(&folders.settings.join(SETTINGS_FILE))?;
    edit_json(file, |json| {
        entries.put(json)?;
        // These reach the agents of a workflow, and any spawn on which the hook does not run.
        variables::set(json, SUBAGENT_MODEL, &fallback.model)?;
        variables::set(json, SUBAGENT_EFFORT, &fallback.effort)
    })?;
    instructions::put(plan, folders, policy)
}

pub fn take_out(plan: &mut RenderPlan, folders: &Folders) -> Result<(), RenderError> {
    instructions::take_out(plan, folders)?;
    let file = plan.changes.file(&folders.settings.join(SETTINGS_FILE))?;
    // A file with nothing of ours in it need not even parse.
    if file.text().contains(MARK) || file.text().contains(variables::MARK_PREFIX) {
        edit_json(file, |json| {
            variables::unset(json, SUBAGENT_EFFORT)?;
            variables::unset(json, SUBAGENT_MODEL)?;
            hook_list::take_out(json, Agent::Claude)
        })?;
    }
    Ok(())
}
