//! Codex's trust in our hook, which it keeps in the user's `config.toml`.

use toml_edit::{Key, Table};

use super::marked_toml::{self, OUR_FILE, OUR_TABLE};
use super::{Plan, RenderError, hook_entry};
use crate::codex::app_server;
use crate::codex::config::{self, Config, TomlFile};
use crate::codex::hooks::{Hook, HookStatus, Hooks};
use crate::codex::program::Program;
use crate::policy::Scope;
use crate::sys::edit;

const STATES: [&str; 2] = ["hooks", "state"];

/// Has Codex trust the entry that `apply` wrote, and no other. Returns false if that entry is
/// trusted already or switched off. In a project that Codex does not trust, this counts once it does.
pub fn trust_hook(program: &Program, config: &Config, scope: Scope) -> Result<bool, RenderError> {
    // A worktree runs the main checkout's entry, which `apply` has not put right.
    let wants_trust = |hook: &Hook| {
        hook.command == hook_entry::COMMAND
            && !hook.is_approved
            && hook.status != HookStatus::Disabled
    };
    let Some(hook) = our_hook(config, scope).filter(wants_trust) else {
        return Ok(false);
    };
    let trust = || app_server::trust_hook(program, &config.home, &config.project.cwd, &hook);
    let path = config.home.path().join(config::FILE_NAME);
    if !path.exists() {
        edit::write(&path, OUR_FILE)?;
    }
    refuse_inline_states(&TomlFile::read(&path)?)?;
    edit::keeping_style(&path, trust, with_new_trust)??;
    Ok(true)
}

/// Codex would spread such a table over several, which `remove` could not undo.
fn refuse_inline_states(file: &TomlFile) -> Result<(), RenderError> {
    let mut tables = [&STATES[..1], &STATES]
        .into_iter()
        .filter_map(|keys| file.item(keys));
    match tables.find(|table| table.is_inline_table()) {
        Some(table) => Err(RenderError::InlineTrust(file.place_of(table.span()))),
        None => Ok(()),
    }
}

/// Codex lays parts of the file out anew when it stores trust, which `remove` could not undo. This
/// is `before` with only the new tables added, if that means the same as what Codex wrote.
fn with_new_trust(before: &str, after: &str) -> Option<String> {
    let (old, new): (toml::Value, toml::Value) =
        (toml::from_str(before).ok()?, toml::from_str(after).ok()?);
    let old_states = old.get("hooks").and_then(|hooks| hooks.get("state"));
    let mut text = before.to_owned();
    for (key, state) in new.get("hooks")?.get("state")?.as_table()? {
        if old_states.and_then(|states| states.get(key)).is_none() {
            let (key, state) = (Key::new(key), state.as_table()?);
            text += &format!("\n[hooks.state.{key}]{OUR_TABLE}\n{state}");
        }
    }
    (toml::from_str::<toml::Value>(&text).ok()? == new).then_some(text)
}

pub fn take_out(plan: &mut Plan, config: &Config) -> Result<(), RenderError> {
    // In a worktree the hook that Codex runs is the main checkout's, which stays.
    let is_removed = |hook: &Hook| hook.place.file == hook_entry::path(config, plan.scope);
    let Some(hook) = our_hook(config, plan.scope).filter(is_removed) else {
        return Ok(());
    };
    let home = config.home.path();
    let real_home = dunce::canonicalize(home).unwrap_or(home.to_owned());
    let by_real_path = hook
        .key
        .replacen(&*home.to_string_lossy(), &real_home.to_string_lossy(), 1);

    let file = plan.changes.file(&home.join(config::FILE_NAME))?;
    for key in [&hook.key, &by_real_path] {
        let Some(removed) = marked_toml::remove_table(file, &["hooks", "state", key], |_| true)?
        else {
            continue;
        };
        // Codex writes an empty header above the trust that it stores. We write none.
        if !removed.contains(OUR_TABLE) {
            marked_toml::remove_table(file, &STATES, Table::is_empty)?;
        }
        if file.text() == OUR_FILE {
            file.delete();
        }
    }
    Ok(())
}

pub fn our_hook(config: &Config, scope: Scope) -> Option<Hook> {
    let written = hook_entry::path(config, scope);
    let read = match scope {
        Scope::User => written,
        Scope::Project => config.project.in_main_checkout(&written),
    };
    let mut hooks = Hooks::load(config).entries.into_iter();
    hooks.find(|hook| hook.place.file == read && hook_entry::is_rendered_hook(hook))
}
