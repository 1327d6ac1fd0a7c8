//! Worktrees and nested repositories. An agent treats each as a project of its own, so a policy guards
//! only those that have its files.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Cause, Obstacle};
use crate::agents::codex::config::Config;
use crate::policy::Scope;
use crate::sys::paths::real_path;
use crate::sys::text;

/// Nested repositories are looked for only near the root, so that a large tree costs little.
const SEARCH_DEPTH: usize = 3;
const SEARCH_ENTRIES: usize = 5000;

/// Set if this checkout lacks the policy of its main checkout, or of a repository around it.
pub fn policy_elsewhere(config: &Config) -> Option<Obstacle> {
    let project = &config.project;
    if Scope::Project.has_policy(config) {
        return None;
    }
    let users = real_path(&Scope::User.policy_path(config));
    let around = project.root.ancestors().skip(1);
    let policy = (project.main_checkout.as_deref().into_iter().chain(around))
        .map(Scope::project_policy)
        .find(|policy| policy.is_file() && real_path(policy) != users)?;
    let advice = match project.main_checkout {
        Some(_) => {
            "commit the policy and the files that `apply` wrote in the main checkout, and bring that commit here"
        }
        None => "copy that policy here and run `spawnwise setup`",
    };
    Some(Cause::PolicyElsewhere(policy).at(None, advice))
}

/// A sentence on the project's worktrees and nested repositories that lack its policy.
pub fn unguarded_checkouts(config: &Config) -> Option<String> {
    const NAMED: usize = 3;
    let root = &config.project.root;
    Scope::Project.has_policy(config).then_some(())?;
    let nested = nested_repositories(root);
    let mut bare: Vec<_> = worktrees(root).chain(nested).collect();
    bare.retain(|checkout| checkout.is_dir() && !Scope::project_policy(checkout).exists());
    bare.sort();
    bare.dedup();
    let names = bare
        .iter()
        .take(NAMED)
        .map(|checkout| checkout.display().to_string());
    let names = names.reduce(|list, name| format!("{list}, {name}"))?;
    let more = (bare.len() > NAMED).then(|| format!(" and {} more", bare.len() - NAMED));
    Some(format!(
        "The policy does not apply in {names}{}: a worktree or nested repository needs its own copy of the policy and of the files that `apply` wrote.",
        more.unwrap_or_default()
    ))
}

/// Git keeps the path of each worktree's `.git` file.
fn worktrees(root: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(root.join(".git/worktrees"))
        .into_iter()
        .flatten()
        .flatten();
    entries.filter_map(|entry| {
        let pointer = text::read(&entry.path().join("gitdir")).ok()?;
        Some(real_path(entry.path().join(pointer.trim()).parent()?))
    })
}

fn nested_repositories(root: &Path) -> impl Iterator<Item = PathBuf> {
    WalkDir::new(root)
        .min_depth(1)
        .max_depth(SEARCH_DEPTH)
        .into_iter()
        .filter_entry(|entry| entry.file_type().is_dir() && entry.file_name() != ".git")
        .flatten()
        .take(SEARCH_ENTRIES)
        .map(walkdir::DirEntry::into_path)
        .filter(|folder| folder.join(".git").exists())
}
