//! Codex's trust in our hook, which it keeps in the user's `config.toml`.

use toml_edit::{Key, Table};

use super::marked_toml::{self, OUR_FILE, OUR_TABLE};
use super::{RenderError, RenderPlan, duplicates, hook_entry};
use crate::agents::codex::app_server;
use crate::agents::codex::config::{self, Config};
use crate::agents::codex::hooks::{Hook, HookStatus, Hooks};
use crate::agents::codex::program::Program;
use crate::policy::Scope;
use crate::sys::edit;
use crate::sys::paths::real_path;

const STATES: [&str; 2] = ["hooks", "state"];

/// Has Codex trust the entries that `apply` wrote, and no other. Returns false if each is
/// trusted already or switched off. In a project that Codex does not trust, this counts once it does.
pub fn trust_hook(program: &Program, config: &Config, scope: Scope) -> Result<bool, RenderError> {
    let wants_trust = |hook: &Hook| {
        !hook.is_approved
            && (hook.status != HookStatus::Disabled || duplicates::is_switched_off(hook, config))
    };
    let untrusted: Vec<_> = hook_entry::our_hooks(config, scope)
        .filter(wants_trust)
        .collect();
    if !untrusted.is_empty() {
        store_trust(program, config, &untrusted)?;
    }
    duplicates::switch_off(&Config::load(&config.home, &config.project.cwd)?)?;
    Ok(!untrusted.is_empty())
}

fn store_trust(program: &Program, config: &Config, hooks: &[Hook]) -> Result<(), RenderError> {
    let trust = || app_server::trust_hooks(program, &config.home, &config.project.cwd, hooks);
    let path = config.home.path().join(config::FILE_NAME);
    if !path.exists() {
        edit::write(&path, OUR_FILE)?;
    }
    Ok(edit::keeping_style(&path, trust, with_new_trust)??)
}

/// Refuses an inline table, which Codex would spread over several and `remove` could not restore.
pub fn check_trust_fits(config: &Config) -> Result<(), RenderError> {
    let Some(file) = config.user_file() else {
        return Ok(());
    };
    let mut tables = [&STATES[..1], &STATES]
        .into_iter()
        .filter_map(|keys| file.item(keys));
    match tables.find(|table| table.is_inline_table()) {
        Some(table) => Err(RenderError::InlineTrust(file.place_of(table.span()))),
        None => Ok(()),
    }
}

/// Codex lays parts of the file out anew when it stores trust, which `remove` could not undo. This
/// is `before` with only the new tables and hashes, if that means the same as what Codex wrote.
fn with_new_trust(before: &str, after: &str) -> Option<String> {
    let (old, new): (toml::Value, toml::Value) =
        (toml::from_str(before).ok()?, toml::from_str(after).ok()?);
    let old_states = old.get("hooks").and_then(|hooks| hooks.get("state"));
    let mut text = before.to_owned();
    for (key, state) in new.get("hooks")?.get("state")?.as_table()? {
        let Some(old_state) = old_states.and_then(|states| states.get(key)) else {
            let (key, state) = (Key::new(key), state.as_table()?);
            text += &format!("\n[hooks.state.{key}]{OUR_TABLE}\n{state}");
            continue;
        };
        if old_state != state {
            let [old_hash, hash] = [old_state, state].map(|it| it.get("trusted_hash")?.as_str());
            let (above, table) = text.split_at(text.find(&Key::new(key).to_string())?);
            text = above.to_owned() + &table.replacen(old_hash?, hash?, 1);
        }
    }
    (toml::from_str::<toml::Value>(&text).ok()? == new).then_some(text)
}

/// Takes out the trust in our entry, and any that we stored for it at an earlier position.
///
/// In a worktree no trust is removed: the hook that Codex runs there is the main checkout's, which stays.
pub fn take_out(plan: &mut RenderPlan, config: &Config) -> Result<(), RenderError> {
    let source = format!("{}:", hook_entry::path(config, plan.scope).display());
    let hooks = Hooks::load(config).entries;
    let home = config.home.path();
    let real_home = real_path(home);
    for key in config
        .user_file()
        .into_iter()
        .flat_map(|file| file.keys(&STATES))
    {
        // Codex may have resolved the links in its home.
        let known_as = app_server::moved_key(key, &real_home, home);
        if !known_as.starts_with(&source) {
            continue;
        }
        let file = plan.changes.file(&home.join(config::FILE_NAME))?;
        let hook = hooks.iter().find(|hook| hook.key == known_as);
        let is_ours = |_: &Table, lines: &str| match hook {
            Some(hook) if hook_entry::is_rendered_hook(hook) => true,
            // Codex keeps our comment when the user trusts another hook in that position.
            Some(hook) if hook.is_approved => false,
            _ => lines.contains(OUR_TABLE),
        };
        let Some(removed) = marked_toml::remove_table(file, &["hooks", "state", key], is_ours)?
        else {
            continue;
        };
        // Codex writes a bare header above the trust that it stores. We write none.
        if !removed.contains(OUR_TABLE) {
            let is_bare = |table: &Table, lines: &str| table.is_empty() && !lines.contains('#');
            marked_toml::remove_table(file, &STATES, is_bare)?;
        }
        if file.text() == OUR_FILE {
            file.delete();
        }
    }
    Ok(())
}
