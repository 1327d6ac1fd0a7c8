//! Codex's trust in our hook, which it keeps in the user's `config.toml`.

use toml_edit::{Key, Table};

use super::{Plan, RenderError, hook_entry, marked_toml};
use crate::codex::app_server;
use crate::codex::config::{self, Config};
use crate::codex::hooks::{Hook, HookStatus, Hooks, PRE_TOOL_USE};
use crate::codex::program::Program;
use crate::policy::Scope;
use crate::sys::edit;

/// Has Codex trust the entry that `apply` wrote, and no other. Returns false if that entry is
/// trusted already or switched off. In a project that Codex does not trust, this counts once it does.
pub fn trust_hook(program: &Program, config: &Config, scope: Scope) -> Result<bool, RenderError> {
    let wants_trust = |hook: &Hook| !hook.is_approved && hook.status != HookStatus::Disabled;
    let Some(hook) = our_hook(config, scope).filter(wants_trust) else {
        return Ok(false);
    };
    let trust = || app_server::trust_hook(program, &config.home, &config.project.cwd, &hook);
    let path = config.home.path().join(config::FILE_NAME);
    if !path.exists() {
        edit::write(&path, marked_toml::OUR_FILE)?;
    }
    edit::keeping_style(&path, trust, with_new_trust)??;
    Ok(true)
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
            text += &format!("\n[hooks.state.{}]\n{}", Key::new(key), state.as_table()?);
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
    let before = file.text();
    for key in [&hook.key, &by_real_path] {
        marked_toml::remove_table(file, &["hooks", "state", key], |_| true)?;
    }
    if file.text() != before {
        marked_toml::remove_table(file, &["hooks", "state"], Table::is_empty)?;
        if file.text() == marked_toml::OUR_FILE {
            file.delete();
        }
    }
    Ok(())
}

/// The command has to match exactly: a cloned project may have an entry that runs us and more.
pub fn our_hook(config: &Config, scope: Scope) -> Option<Hook> {
    let written = hook_entry::path(config, scope);
    let read = match scope {
        Scope::User => written,
        Scope::Project => config.project.in_main_checkout(&written),
    };
    let mut hooks = Hooks::load(config).entries.into_iter();
    hooks.find(|hook| {
        hook.place.file == read && hook.command == hook_entry::COMMAND && hook.event == PRE_TOOL_USE
    })
}
