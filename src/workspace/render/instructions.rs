//! Which of Codex's instruction files gets the block.

use std::fs;
use std::path::{Path, PathBuf};

use super::block::Variant;
use super::{Notice, RenderError, RenderPlan, block, markers};
use crate::agents::claude::instructions::FILE_NAME as CLAUDES_FILE;
use crate::agents::codex::config::Config;
use crate::agents::codex::instructions::{self, FILE_NAME, OVERRIDE_NAME};
use crate::model::Agent;
use crate::policy::{Policy, Route, Scope};

pub fn put(
    plan: &mut RenderPlan,
    config: &Config,
    policy: &Policy,
    by_preset: &[&Route],
) -> Result<(), RenderError> {
    let folder = folder(config, plan.scope);
    let read = instructions::file_read_in(folder, config).unwrap_or_else(|| folder.join(FILE_NAME));
    if is_claudes(&read) {
        return Err(RenderError::SharedWithClaude {
            link: read.is_symlink().then_some(read),
        });
    }
    let text = |yields_to_project| {
        block::text(
            policy,
            Agent::Codex,
            Variant {
                by_preset,
                yields_to_project,
            },
        )
    };
    let mut body = text(false);
    // The first release wrote the user's block without that sentence, and its files stay current.
    if plan.scope == Scope::User && !markers::holds(plan.changes.file(&read)?, &body) {
        body = text(true);
    }
    // An override is often one person's own, and the file that it hides is what teammates read.
    for hidden in other_files(&read, config) {
        let file = plan.changes.file(&hidden)?;
        if markers::find(file, Agent::Codex)?.is_some() {
            markers::put(file, Agent::Codex, &body)?;
        }
    }
    let file = plan.changes.file(&read)?;
    markers::put(file, Agent::Codex, &body)?;

    let last_line = markers::find(file, Agent::Codex)?
        .map_or(0, |block| file.text()[..block.end].lines().count());
    let end = file.bytes_in_lines(last_line);
    let budget = instructions::budget(config);
    if plan.scope == Scope::Project && end > budget {
        plan.notices.push(Notice::BeyondBudget {
            file: read.clone(),
            end,
            budget,
        });
    }
    if is_same_file(&folder.join(CLAUDES_FILE), &read) {
        plan.notices.push(Notice::ClaudeReadsIt);
    }
    plan.notices.push(Notice::on_invite(policy, Agent::Codex));
    Ok(())
}

/// Adds the sentence by which the user's block yields to a project's, if it is current but for that.
pub fn let_users_block_yield(
    plan: &mut RenderPlan,
    config: &Config,
    users: &Policy,
) -> Result<(), RenderError> {
    let Some(path) = instructions::global_file(&config.home) else {
        return Ok(());
    };
    let text = |yields_to_project| {
        block::text(
            users,
            Agent::Codex,
            Variant {
                by_preset: &[],
                yields_to_project,
            },
        )
    };
    let file = plan.changes.file(&path)?;
    if markers::holds(file, &text(false)) {
        markers::put(file, Agent::Codex, &text(true))?;
    }
    Ok(())
}

pub fn take_out(plan: &mut RenderPlan, config: &Config) -> Result<(), RenderError> {
    let usual = folder(config, plan.scope).join(FILE_NAME);
    for path in other_files(&usual, config).into_iter().chain([usual]) {
        markers::take_out(plan.changes.file(&path)?, Agent::Codex)?;
    }
    Ok(())
}

pub fn folder(config: &Config, scope: Scope) -> &Path {
    match scope {
        Scope::User => config.home.path(),
        Scope::Project => &config.project.root,
    }
}

/// The other files beside `file` that Codex may have read when the block was written.
fn other_files(file: &Path, config: &Config) -> Vec<PathBuf> {
    let fallbacks = config
        .strings(&["project_doc_fallback_filenames"])
        .map(|names| names.value);
    let names = [OVERRIDE_NAME, FILE_NAME]
        .map(str::to_owned)
        .into_iter()
        .chain(fallbacks.into_iter().flatten());
    let paths = names.map(|name| file.with_file_name(name));
    paths
        .filter(|other| other.is_file() && !is_same_file(other, file))
        .collect()
}

/// Whether `path` is a CLAUDE.md, or leads to the same file as one.
fn is_claudes(path: &Path) -> bool {
    let names = [
        Ok(path.to_owned()),
        fs::read_link(path),
        fs::canonicalize(path),
    ];
    let mut names = names.iter().flatten().filter_map(|path| path.file_name());
    names.any(|name| name.eq_ignore_ascii_case(CLAUDES_FILE))
}

pub fn is_same_file(left: &Path, right: &Path) -> bool {
    matches!((fs::canonicalize(left), fs::canonicalize(right)), (Ok(left), Ok(right)) if left == right)
}
