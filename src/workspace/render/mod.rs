//! The files that Codex reads, rendered from the policy, and how to undo them.
//!
//! Whatever is needed to undo an edit is written into the edited file. There is no other record, so
//! `apply --check` and `remove` work on any clone.

mod block;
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
pub use hook_list::needs_event;
pub use markers::block_range;
pub use notice::Notice;
pub use presets::is_rendered_preset;
pub use trust::{check_trust_fits, trust_hook};

use crate::agents::codex::config::Config;
use crate::agents::codex::plugin;
use crate::policy::{Policy, PolicyFile, Scope};
use crate::sys::edit::{Action, Changes, EditError};

/// What `apply` or `remove` would do.
#[derive(Debug)]
pub struct Plan {
    pub scope: Scope,
    pub changes: Changes,
    pub notices: Vec<Notice>,
    /// Copies of the user's edits that `changes` would overwrite.
    rescued: Changes,
    /// The file that marks this checkout as one that `remove` was run in, and whether it is to.
    removal_mark: Option<(PathBuf, bool)>,
}

/// A rendered file that does not match the policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drift {
    pub path: PathBuf,
    /// Completes a sentence about the file.
    pub what: &'static str,
    pub scope: Scope,
}

impl Plan {
    fn new(scope: Scope, changes: Changes) -> Self {
        Self {
            scope,
            changes,
            notices: Vec::new(),
            rescued: Changes::default(),
            removal_mark: None,
        }
    }

    /// Renders the policy of `scope`, and returns the policy in force beside it.
    ///
    /// `changes` may hold a policy file that has yet to be written. `with_presets` turns presets on
    /// in that file.
    pub fn apply(
        config: &Config,
        scope: Scope,
        changes: Changes,
        with_presets: bool,
    ) -> Result<(Self, Policy), RenderError> {
        let mut plan = Self::new(scope, changes);
        plan.removal_mark = removal_mark(config, scope).map(|mark| (mark, false));
        let file = plan.changes.file(&scope.policy_path(config))?;
        if !file.exists() {
            return Err(RenderError::NoPolicy {
                path: file.path().to_owned(),
                scope,
            });
        }
        let mut own = PolicyFile::parse(scope, file.path(), file.text())?;
        if with_presets {
            marked_toml::set(file, settings::PRESETS, true)?;
            own.contents.presets = Some(true);
        }
        let users = match scope {
            Scope::User => None,
            Scope::Project => PolicyFile::read(Scope::User, config)?,
        };
        let in_force = Policy::merge(users.into_iter().chain([own.clone()]).collect())?;
        let policy = plan.choose_what_to_show(&own, &in_force);

        // The block comes last, so that a kill never leaves it naming presets that are not there.
        let by_preset = presets::needed_by(&policy, config, scope);
        presets::put(&mut plan, config, &policy, &by_preset)?;
        let fallback = Some(policy.fallback()).filter(|route| !by_preset.contains(route));
        settings::put(
            &mut plan,
            config,
            &own.contents,
            fallback.map(|route| &route.setting),
        )?;
        hook_entry::put(
            plan.changes.file(&hook_entry::path(config, scope))?,
            &own.contents,
        )?;
        instructions::put(&mut plan, config, &policy, &by_preset)?;
        Ok((plan, in_force))
    }

    /// Undoes `apply`. It does not read the policy, which may be broken or gone.
    pub fn remove(config: &Config, scope: Scope) -> Result<Self, RenderError> {
        let mut plan = Self::new(scope, Changes::default());
        instructions::take_out(&mut plan, config)?;
        let hooks = plan.changes.file(&hook_entry::path(config, scope))?;
        if hook_entry::take_out(hooks)? {
            plan.notices
                .push(Notice::Placeholder(hooks.path().to_owned()));
        }
        duplicates::take_out(&mut plan, config)?;
        trust::take_out(&mut plan, config)?;
        footer::take_out(&mut plan, config)?;
        settings::take_out(&mut plan, config)?;
        presets::take_out(&mut plan, config, &[])?;
        if plugin::enabled_at(config).is_some() && scope.has_policy(config) {
            plan.notices.push(Notice::PluginStillOn);
        }
        let removes_any = !plan.changes.is_empty();
        plan.removal_mark = removal_mark(config, scope)
            .filter(|_| removes_any)
            .map(|mark| (mark, true));
        Ok(plan)
    }

    /// Has the user's own block, if an earlier release wrote it, yield to this project's.
    pub fn reconcile_with_user(&mut self, config: &Config) -> Result<(), RenderError> {
        match PolicyFile::read(Scope::User, config)?.map(|file| Policy::merge(vec![file])) {
            Some(Ok(users)) if self.scope == Scope::Project => {
                instructions::let_users_block_yield(self, config, &users)
            }
            _ => Ok(()),
        }
    }

    pub fn commit(&self) -> Result<(), EditError> {
        self.rescued.commit()?;
        self.changes.commit()?;
        presets::prune_folder(&self.changes);
        // The mark only words what `check` says, so its loss does no harm.
        let _ = match &self.removal_mark {
            Some((mark, true)) => fs::write(mark, ""),
            Some((mark, false)) => fs::remove_file(mark),
            None => Ok(()),
        };
        Ok(())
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
            self.notices.push(Notice::LeansOnUser);
            in_force.clone()
        })
    }
}

/// Whether the nearest policy is unapplied by choice. `remove` leaves no trace in any file, so a
/// mark in git's folder tells it from a policy that has yet to be applied. Where there is no place
/// for a mark, every unapplied policy counts.
pub fn was_removed(config: &Config) -> bool {
    let scope = Scope::nearest(config);
    let is_chosen = removal_mark(config, scope).is_none_or(|mark| mark.exists());
    is_chosen
        && scope.has_policy(config)
        && Plan::remove(config, scope).is_ok_and(|plan| plan.changes.is_empty())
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
pub fn drift(config: &Config) -> Result<Vec<Drift>, RenderError> {
    let mut drift = Vec::new();
    for scope in [Scope::User, Scope::Project]
        .into_iter()
        .filter(|scope| scope.has_policy(config))
    {
        let may_be_unapplied = scope != Scope::nearest(config) || was_removed(config);
        if may_be_unapplied && Plan::remove(config, scope)?.changes.is_empty() {
            continue;
        }
        let (plan, _) = Plan::apply(config, scope, Changes::default(), false)?;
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
