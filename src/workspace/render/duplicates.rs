//! Running the hook once where both the user and a project have installed it.
//!
//! Codex runs every entry. A project's has to stay in its `hooks.json` for teammates, so it is
//! switched off in this user's `config.toml`, for as long as their own entry sees the same calls.

use toml_edit::Item;

use super::marked_toml::{end_of_values, has_header};
use super::{RenderError, RenderPlan, hook_entry};
use crate::agents::codex::app_server::moved_key;
use crate::agents::codex::config::{self, Config};
use crate::agents::codex::hooks::{Hook, HookStatus};
use crate::policy::Scope;
use crate::policy::amend::parse;
use crate::sys::edit::{Change, Changes};
use crate::sys::paths::real_path;

const SWITCH: &str = "enabled = false # spawnwise: the same hook runs from the Codex home\n";

/// Switches off each trusted entry that the user's own covers, and switches every other on again.
pub fn switch_off(config: &Config) -> Result<(), RenderError> {
    let home = config.home.path();
    let mut file = Change::open(home.join(config::FILE_NAME))?;
    let mut text = file.text().replace(SWITCH, "");
    for own in
        hook_entry::our_hooks(config, Scope::User).filter(|own| own.status == HookStatus::Trusted)
    {
        let document = parse(file.path(), &text)?;
        let states = document
            .get("hooks")
            .and_then(|hooks| hooks.get("state")?.as_table());
        let covered = hook_entry::hashes_covered_by(&own);
        let mut ends: Vec<_> = (states.into_iter().flatten())
            .filter(|(key, _)| moved_key(key, &real_path(home), home) != own.key)
            .filter_map(|(_, state)| state.as_table())
            .filter(|state| has_header(state) && !state.contains_key("enabled"))
            .filter(|state| {
                let hash = state.get("trusted_hash").and_then(Item::as_str);
                covered.iter().any(|covered| hash == Some(covered))
            })
            .map(|state| end_of_values(&text, state))
            .collect();
        ends.sort_unstable();
        for end in ends.into_iter().rev() {
            text.insert_str(end, SWITCH);
        }
    }
    if text != file.text() {
        file.set(text);
    }
    Ok(Changes::from(file).commit()?)
}

/// Whether it was we who switched `hook` off.
pub fn is_switched_off(hook: &Hook, config: &Config) -> bool {
    config.user_file().is_some_and(|file| {
        let line = file.place(&["hooks", "state", &hook.key, "enabled"]).line;
        file.text.lines().nth(line - 1) == Some(SWITCH.trim_end())
    })
}

/// With the user's own entry gone, each project's has to run again.
pub fn take_out(plan: &mut RenderPlan, config: &Config) -> Result<(), RenderError> {
    if plan.scope == Scope::User {
        let file = plan
            .changes
            .file(&config.home.path().join(config::FILE_NAME))?;
        if file.text().contains(SWITCH) {
            file.set(file.text().replace(SWITCH, ""));
        }
    }
    Ok(())
}
