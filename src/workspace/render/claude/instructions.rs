//! Which of Claude Code's instruction files gets the block.

use std::path::{Path, PathBuf};

use super::Folders;
use crate::agents::claude::instructions::{FILE_NAME, RULES_FOLDER, imports};
use crate::agents::codex;
use crate::agents::codex::instructions::FILE_NAME as AGENTS_FILE;
use crate::model::Agent;
use crate::policy::{Policy, Scope};
use crate::sys::edit::Change;
use crate::workspace::render::block::{self, Variant};
use crate::workspace::render::instructions::{folder, is_same_file};
use crate::workspace::render::{Notice, RenderError, RenderPlan, markers};

pub fn put(plan: &mut RenderPlan, folders: &Folders, policy: &Policy) -> Result<(), RenderError> {
    let path = choose_file(plan, folders)?;
    let variant = Variant {
        by_preset: &[],
        yields_to_project: plan.scope == Scope::User,
    };
    let mut body = block::text(policy, Agent::Claude, variant);
    if needs_import(plan, &path, folders)? {
        body = format!("@{AGENTS_FILE}\n\n{body}");
        plan.notices.push(Notice::ImportsAgentsFile);
    }
    for other in candidates(folders) {
        if other.is_file() && !is_same_file(&other, &path) {
            take_out_of(plan, other)?;
        }
    }
    markers::put(plan.changes.file(&path)?, Agent::Claude, &body)?;
    plan.notices.push(Notice::on_invite(policy, Agent::Claude));
    Ok(())
}

pub fn take_out(plan: &mut RenderPlan, folders: &Folders) -> Result<(), RenderError> {
    (candidates(folders).into_iter()).try_for_each(|path| take_out_of(plan, path))
}

/// If `path` is a link to a file that the plan already edits, both edits have to go to that file.
fn take_out_of(plan: &mut RenderPlan, path: PathBuf) -> Result<(), RenderError> {
    let edited = plan.changes.iter().map(Change::path);
    let same_file = edited.filter(|it| is_same_file(it, &path)).last();
    let path = same_file.map_or(path, Path::to_owned);
    markers::take_out(plan.changes.file(&path)?, Agent::Claude)
}

/// The usual file, the one in `.claude`, and a file of our own among the rules.
fn candidates(folders: &Folders) -> [PathBuf; 3] {
    [
        folders.instructions.join(FILE_NAME),
        folders.settings.join(FILE_NAME),
        folders.settings.join(RULES_FOLDER).join("spawnwise.md"),
    ]
}

/// The file that has the block, or else the first that exists. Codex must not read it too.
fn choose_file(plan: &mut RenderPlan, folders: &Folders) -> Result<PathBuf, RenderError> {
    let [usual, nested, own] = candidates(folders);
    let codex_folder = folder(folders.config, plan.scope);
    let read_by_codex = codex::instructions::file_read_in(codex_folder, folders.config);
    let is_shared = |path: &Path| {
        let links_to_agents_file = path.read_link().is_ok_and(|it| it.ends_with(AGENTS_FILE));
        links_to_agents_file || read_by_codex.iter().any(|read| is_same_file(read, path))
    };
    let mut existing = vec![&usual, &nested, &own];
    existing.retain(|path| path.is_file() && !is_shared(path));
    for path in &existing {
        if markers::find(plan.changes.file(path)?, Agent::Claude)?.is_some() {
            return Ok((*path).clone());
        }
    }
    Ok(match existing.first() {
        Some(path) => (*path).clone(),
        None if is_shared(&usual) || is_shared(&nested) => {
            plan.notices.push(Notice::UsesRulesFile(own.clone()));
            own
        }
        None => usual,
    })
}

/// Claude Code reads a project's AGENTS.md only while there is no CLAUDE.md, so a CLAUDE.md that is
/// there only for our block has to import it. The import stays when the user adds their own text.
fn needs_import(
    plan: &mut RenderPlan,
    path: &Path,
    folders: &Folders,
) -> Result<bool, RenderError> {
    let agents_file = folders.instructions.join(AGENTS_FILE);
    if plan.scope == Scope::User || *path != folders.instructions.join(FILE_NAME) {
        return Ok(false);
    }
    let (block, rest) = split(plan, path, Agent::Claude)?;
    let is_imported = imports(&block).iter().any(|(_, file)| *file == AGENTS_FILE);
    let has_other_file = folders.settings.join(FILE_NAME).is_file();
    let would_hide = rest.trim().is_empty() && !has_other_file;
    Ok(agents_file.is_file()
        && (is_imported
            || (would_hide && !split(plan, &agents_file, Agent::Codex)?.1.trim().is_empty())))
}

/// The block for `agent` in a file, and the rest of the file.
fn split(
    plan: &mut RenderPlan,
    path: &Path,
    agent: Agent,
) -> Result<(String, String), RenderError> {
    let file = plan.changes.file(path)?;
    let mut text = file.text();
    let block = text
        .drain(markers::find(file, agent)?.unwrap_or_default())
        .collect();
    Ok((block, text))
}
