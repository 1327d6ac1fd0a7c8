//! The files that the agents read, rendered from the policy, and how to undo them.
//!
//! Whatever is needed to undo an edit is written into the edited file. There is no other record, so
//! `apply --check` and `remove` work on any clone.

mod agent_key;
mod block;
mod claude;
mod duplicates;
mod error;
mod footer;
mod hook_entry;
mod hook_list;
mod instructions;
mod marked_toml;
mod markers;
mod notice;
mod presets;
mod settings;
#[cfg(test)]
mod testing;
mod trust;

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

pub use error::RenderError;
pub use hook_entry::is_rendered_hook;
pub use markers::{block_range, claude_block_range};
pub use notice::Notice;
pub use presets::is_rendered_preset;
pub use settings::rendered_defaults;
pub use trust::{check_trust_fits, trust_hook};

use crate::agents::claude::Home as ClaudeHome;
use crate::agents::claude::config::FOLDER as CLAUDE_FOLDER;
use crate::agents::claude::instructions::RULES_FOLDER;
use crate::agents::codex::config::Config;
use crate::agents::codex::plugin;
use crate::agents::codex::presets as codex_presets;
use crate::model::{Agent, AgentChoice};
use crate::policy::{Policy, PolicyContents, PolicyFile, Scope};
use crate::sys::edit::{Action, Changes, EditError};

/// What `apply` or `remove` would do.
#[derive(Debug)]
pub struct RenderPlan {
    pub scope: Scope,
    pub agents: AgentChoice,
    pub changes: Changes,
    pub notices: Vec<Notice>,
    /// Copies of the user's edits that `changes` would overwrite.
    rescued: Changes,
    /// The file that marks this checkout as one that `remove` was run in, and whether it is to.
    removal_mark: Option<(PathBuf, bool)>,
}

/// What the command line adds to a policy. The policy remembers both.
#[derive(Clone, Copy, Debug, Default)]
pub struct ApplyOptions {
    /// `None` is the agents that the policy names.
    pub agent: Option<AgentChoice>,
    pub presets: bool,
}

/// A rendered file that does not match the policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drift {
    pub path: PathBuf,
    /// Completes a sentence about the file.
    pub what: &'static str,
    pub scope: Scope,
}

impl RenderPlan {
    fn new(scope: Scope, agents: AgentChoice, changes: Changes) -> Self {
        Self {
            scope,
            agents,
            changes,
            notices: Vec::new(),
            rescued: Changes::default(),
            removal_mark: None,
        }
    }

    /// Renders the policy of `scope`, and returns the policy in force beside it.
    ///
    /// `changes` may hold a policy file that has yet to be written.
    pub fn apply(
        config: &Config,
        claude_home: &ClaudeHome,
        scope: Scope,
        mut changes: Changes,
        options: ApplyOptions,
    ) -> Result<(Self, Policy), RenderError> {
        let file = changes.file(&scope.policy_path(config))?;
        if !file.exists() {
            return Err(RenderError::NoPolicy {
                path: file.path().to_owned(),
                scope,
            });
        }
        let mut own = PolicyFile::parse(scope, file.path(), file.text())?;
        if options.presets {
            marked_toml::set(file, settings::PRESETS, true)?;
            own.contents.presets = Some(true);
        }
        let stated = own.contents.agent;
        let agents = options.agent.or(stated).unwrap_or(AgentChoice::Codex);
        let has_codex_files = agents == AgentChoice::Claude && has_codex_files(config, scope)?;
        if let Some(added) = options.agent {
            let current = stated.or(has_codex_files.then_some(AgentChoice::Codex));
            agent_key::add(file, current, added)?;
        }
        let mut plan = Self::new(scope, agents, changes);
        plan.removal_mark = removal_mark(config, scope).map(|mark| (mark, false));
        let users = match scope {
            Scope::User => None,
            Scope::Project => PolicyFile::read(Scope::User, config)?,
        };
        let in_force = Policy::merge(users.into_iter().chain([own.clone()]).collect())?;
        let policy = plan.choose_what_to_show(&own, &in_force);

        // With `--agent`, the other agent's files stay. Without it, they follow the policy.
        let follows_policy = options.agent.is_none();
        if agents.includes(Agent::Codex) {
            in_force.check_codex_settings()?;
            plan.put_codex(config, &own.contents, &policy)?;
        } else if follows_policy && has_codex_files {
            plan.take_out_codex(config)?;
        }
        let folders = claude::Folders::of(scope, config, claude_home);
        if agents.includes(Agent::Claude) {
            if let Some(mistake) = in_force.for_claude().1.into_iter().next() {
                return Err(mistake.into());
            }
            claude::put(&mut plan, &folders, &own.contents, &policy.for_claude().0)?;
        } else if follows_policy && (stated.is_some() || scope == Scope::Project) {
            // A user's files for Claude Code may come from the policy of another Codex home.
            plan.take_out_claude(&folders)?;
        }
        Ok((plan, in_force))
    }

    fn put_codex(
        &mut self,
        config: &Config,
        own: &PolicyContents,
        policy: &Policy,
    ) -> Result<(), RenderError> {
        let by_preset = presets::needed_by(policy, config, self.scope);
        presets::put(self, config, policy, &by_preset)?;
        let fallback = Some(policy.fallback()).filter(|route| !by_preset.contains(route));
        settings::put(self, config, own, fallback.map(|route| &route.setting))?;
        hook_entry::put(
            self.changes.file(&hook_entry::path(config, self.scope))?,
            own,
        )?;
        // The block comes last, so that a kill never leaves it naming presets that are not there.
        instructions::put(self, config, policy, &by_preset)
    }

    /// Undoes `apply` for `agents`. It does not need the policy, which may be broken or gone.
    pub fn remove(
        config: &Config,
        claude_home: &ClaudeHome,
        scope: Scope,
        agents: AgentChoice,
    ) -> Result<Self, RenderError> {
        let mut plan = Self::new(scope, agents, Changes::default());
        if agents.includes(Agent::Codex) {
            plan.take_out_codex(config)?;
        }
        if agents.includes(Agent::Claude) {
            plan.take_out_claude(&claude::Folders::of(scope, config, claude_home))?;
        }
        if !plan.changes.is_empty() {
            // A policy that no longer parses keeps its key, which is no reason to keep the rest.
            let policy = plan.changes.file(&scope.policy_path(config)).ok();
            let _ = (policy.filter(|policy| policy.exists()))
                .map(|policy| agent_key::take_out(policy, scope, agents));
            plan.removal_mark = removal_mark(config, scope).map(|mark| (mark, true));
        }
        if agents.includes(Agent::Codex)
            && plugin::enabled_at(config).is_some()
            && scope.has_policy(config)
        {
            plan.notices.push(Notice::PluginStillOn);
        }
        Ok(plan)
    }

    fn take_out_codex(&mut self, config: &Config) -> Result<(), RenderError> {
        instructions::take_out(self, config)?;
        let hooks = self.changes.file(&hook_entry::path(config, self.scope))?;
        if hook_entry::take_out(hooks)? {
            self.notices
                .push(Notice::Placeholder(hooks.path().to_owned()));
        }
        duplicates::take_out(self, config)?;
        trust::take_out(self, config)?;
        footer::take_out(self, config)?;
        settings::take_out(self, config)?;
        presets::take_out(self, config, &[])
    }

    /// A file that cannot be read as text has nothing of ours, and must not stop a user of Codex alone.
    fn take_out_claude(&mut self, folders: &claude::Folders) -> Result<(), RenderError> {
        match claude::take_out(self, folders) {
            Err(RenderError::Edit(EditError::Read(_))) if self.agents != AgentChoice::Claude => {
                Ok(())
            }
            result => result,
        }
    }

    /// Has the user's own block, if an earlier release wrote it, yield to this project's.
    pub fn reconcile_with_user(&mut self, config: &Config) -> Result<(), RenderError> {
        match PolicyFile::read(Scope::User, config)?.map(|file| Policy::merge(vec![file])) {
            Some(Ok(users))
                if self.scope == Scope::Project && self.agents.includes(Agent::Codex) =>
            {
                instructions::let_users_block_yield(self, config, &users)
            }
            _ => Ok(()),
        }
    }

    pub fn commit(&self) -> Result<(), EditError> {
        self.rescued.commit()?;
        self.changes.commit()?;
        self.remove_emptied_folders();
        // The mark only changes the wording of `check`, so a failure here does no harm.
        let _ = match &self.removal_mark {
            Some((mark, true)) => fs::write(mark, ""),
            Some((mark, false)) => fs::remove_file(mark),
            None => Ok(()),
        };
        Ok(())
    }

    fn remove_emptied_folders(&self) {
        const CREATED_BY_US: [&str; 3] = [codex_presets::FOLDER, RULES_FOLDER, CLAUDE_FOLDER];
        // The user's `.claude` is Claude Code's home, which stays.
        let names = &CREATED_BY_US[..if self.scope == Scope::User { 2 } else { 3 }];
        for change in self.changes.iter() {
            let folders = change.path().ancestors().skip(1);
            let folders = folders.take_while(|it| names.iter().any(|name| it.ends_with(name)));
            for folder in folders.filter(|_| change.action() == Some(Action::Delete)) {
                // This fails, as it should, if anything else is in there.
                let _ = fs::remove_dir(folder);
            }
        }
    }

    /// A project's files are committed and checked in CI, so they show its own policy alone
    /// whenever that is complete.
    fn choose_what_to_show(&mut self, own: &PolicyFile, in_force: &Policy) -> Policy {
        let overruled = in_force.overruled.iter().cloned();
        self.notices
            .extend(overruled.map(|(key, place)| Notice::Overruled { key, place }));
        let alone = Policy::merge(vec![own.clone()]).ok().filter(|alone| {
            let is_as_shown = |route| in_force.routes.values().any(|other| other == route);
            alone.fallback() == in_force.fallback() && alone.routes.values().all(is_as_shown)
        });
        alone.unwrap_or_else(|| {
            self.notices.push(Notice::DependsOnUser);
            in_force.clone()
        })
    }
}

/// Whether the user has chosen not to apply the nearest policy to Codex. `remove` leaves no trace in any file, so a
/// mark in git's folder tells it from a policy that has yet to be applied. Where there is no place
/// for a mark, every unapplied policy counts.
pub fn was_removed(config: &Config) -> bool {
    let scope = Scope::nearest(config);
    let is_chosen = removal_mark(config, scope).is_none_or(|mark| mark.exists());
    is_chosen && scope.has_policy(config) && has_codex_files(config, scope).is_ok_and(|has| !has)
}

fn has_codex_files(config: &Config, scope: Scope) -> Result<bool, RenderError> {
    let mut plan = RenderPlan::new(scope, AgentChoice::Codex, Changes::default());
    plan.take_out_codex(config)?;
    Ok(!plan.changes.is_empty())
}

fn removal_mark(config: &Config, scope: Scope) -> Option<PathBuf> {
    let git = config
        .project
        .git_folder()
        .filter(|_| scope == Scope::Project)?;
    Some(git.join("spawnwise-removed"))
}

/// The rendered files that `apply` would change. The user's policy counts only if it is the only
/// one or has been applied, since it may serve merely as a base for projects.
pub fn drift(config: &Config, claude_home: &ClaudeHome) -> Result<Vec<Drift>, RenderError> {
    let mut drift = Vec::new();
    for scope in [Scope::User, Scope::Project]
        .into_iter()
        .filter(|scope| scope.has_policy(config))
    {
        let may_be_unapplied = scope != Scope::nearest(config) || was_removed(config);
        let removal = || RenderPlan::remove(config, claude_home, scope, AgentChoice::All);
        if may_be_unapplied && removal()?.changes.is_empty() {
            continue;
        }
        let (plan, _) = RenderPlan::apply(
            config,
            claude_home,
            scope,
            Changes::default(),
            ApplyOptions::default(),
        )?;
        drift.extend(plan.changes.iter().map(|change| Drift {
            path: change.path().to_owned(),
            what: match change.action() {
                Some(Action::Create) => "is missing",
                Some(Action::Delete) => "is left over from an earlier policy",
                _ => "does not match the policy",
            },
            scope,
        }));
    }
    Ok(drift)
}

/// `text` without some whole lines, and without the blank line that set them apart.
fn without_paragraph(text: &str, lines: Range<usize>) -> String {
    let before = &text[..lines.start];
    let before = before
        .strip_suffix('\n')
        .filter(|rest| rest.is_empty() || rest.ends_with('\n'))
        .unwrap_or(before);
    [before, &text[lines.end..]].concat()
}
