//! Our entries in Codex's `hooks.json`.

use std::path::PathBuf;

use super::RenderError;
use super::hook_list::{self, EVENTS, Entries, MARK, edit_json};
use crate::agents::codex::config::Config;
use crate::agents::codex::hooks::{FILE_NAME, FOLLOWUP_V1, Hook, Hooks, WAIT_ENDING};
use crate::model::Agent;
use crate::policy::{Enforce, PolicyContents, Scope};
use crate::sys::edit::Change;

/// Found on `PATH`, so that a committed file works on every machine.
pub const COMMAND: &str = "spawnwise hook";

pub fn path(config: &Config, scope: Scope) -> PathBuf {
    scope.folder(config).join(FILE_NAME)
}

/// Whether `apply` wrote this hook, and so keeps it up to date.
pub fn is_rendered_hook(hook: &Hook) -> bool {
    EVENTS.contains(&hook.event.as_str())
        && hook.place.file.ends_with(FILE_NAME)
        && hook.status_message.as_deref() == Some(MARK)
}

/// The command has to match exactly: a worktree runs the main checkout's entry, which `apply` has
/// not put right.
pub fn our_hooks(config: &Config, scope: Scope) -> impl Iterator<Item = Hook> + use<> {
    let written = path(config, scope);
    let read = match scope {
        Scope::User => written,
        Scope::Project => config.project.in_main_checkout(&written),
    };
    Hooks::load(config).entries.into_iter().filter(move |hook| {
        hook.place.file == read && is_rendered_hook(hook) && hook.command == COMMAND
    })
}

/// Each matches every tool that the one before it matches.
fn matchers() -> [String; 3] {
    let spawns = format!(".*spawn_agent$|.*followup_task$|^{FOLLOWUP_V1}$");
    let with_waits = format!("{spawns}|.*{WAIT_ENDING}$");
    [spawns, with_waits, ".*".to_owned()]
}

/// The hashes of the entries that `apply` can write and that see no call that `hook` misses.
pub fn hashes_covered_by(hook: &Hook) -> Vec<String> {
    let matchers = matchers();
    let own = matchers
        .iter()
        .position(|it| Some(it) == hook.matcher.as_ref());
    let narrower = matchers[..own.unwrap_or(0)].iter();
    (narrower.map(|matcher| hook.hash_with_matcher(matcher)))
        .chain([hook.hash.clone()])
        .collect()
}

pub fn put(file: &mut Change, policy: &PolicyContents) -> Result<(), RenderError> {
    if file.has_bom() {
        return Err(RenderError::HooksWithBom(file.path().to_owned()));
    }
    let enforce = &Enforce::from(policy.enforce.unwrap_or_default());
    let [spawns, with_waits, all_tools] = matchers();
    let matcher = &match policy.context.min_wait_seconds {
        _ if enforce.asks_to_stop_sessions() => all_tools,
        Some(_) => with_waits,
        None => spawns,
    };
    let entries = Entries {
        agent: Agent::Codex,
        command: COMMAND,
        matcher,
        enforce,
    };
    edit_json(file, |json| entries.put(json))
}

/// Returns true if an empty entry had to stay in the place of one of ours.
pub fn take_out(file: &mut Change) -> Result<bool, RenderError> {
    // A file with nothing of ours in it need not even parse.
    Ok(file.text().contains(MARK)
        && edit_json(file, |json| hook_list::take_out(json, Agent::Codex))?)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::workspace::render::testing::edited;

    const THEIRS: &str =
        r#"{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}"#;
    const BY_HAND: &str =
        r#"{"hooks": [{"type": "command", "command": "spawnwise hook", "timeout": 30}]}"#;

    fn entry() -> Value {
        entries(&edited("{}", put))[0].take()
    }

    fn put(file: &mut Change) -> Result<(), RenderError> {
        super::put(file, &PolicyContents::default())
    }

    fn entries(text: &str) -> Value {
        serde_json::from_str::<Value>(text).unwrap_or_default()["hooks"]["PreToolUse"].take()
    }

    #[test]
    fn the_entry_goes_last_and_comes_out_without_a_trace() {
        let originals = [
            String::new(),
            " \n\n".to_owned(),
            "{}".to_owned(),
            "{\n}\n".to_owned(),
            r#"{"description":"mine"}"#.to_owned(),
            "{\n\t\"hooks\": {}\n}".to_owned(),
            "{\r\n  \"hooks\": {\r\n    \"PreToolUse\": [ ]\r\n  }\r\n}\r\n".to_owned(),
            format!("{{ \"hooks\": {{ \"Stop\": [{THEIRS}] }} }}"),
            format!("{{\"hooks\":{{\"PreToolUse\":[{BY_HAND}]}}}}"),
            format!("{{\"hooks\":{{\"PreToolUse\":[\n  {THEIRS},\n  {THEIRS}\n],\"Stop\":[]}}}}\n"),
        ];
        for original in originals {
            let applied = edited(&original, put);
            let mut expected = entries(&original).as_array().cloned().unwrap_or_default();
            expected.push(entry());
            assert_eq!(entries(&applied), json!(expected));
            assert_eq!(edited(&applied, put), applied);
            assert_eq!(edited(&applied, take_out), original);

            let strict =
                toml::from_str("enforce = { budget_usd = 1, at_limit = 'stop-session' }").unwrap();
            let with_all = edited(&original, |file| super::put(file, &strict));
            assert_eq!(with_all.matches(MARK).count(), EVENTS.len());
            assert_eq!(edited(&with_all, take_out), original);
        }
    }

    #[test]
    fn later_entries_keep_their_positions() {
        let theirs: Value = serde_json::from_str(THEIRS).unwrap();
        let mut stale = entry();
        stale["hooks"][0]["command"] = "/opt/spawnwise hook".into();
        let file = json!({ "hooks": { "PreToolUse": [stale, theirs] } }).to_string();
        assert_eq!(entries(&edited(&file, put)), json!([entry(), theirs]));
        assert_eq!(
            entries(&edited(&file, take_out)),
            json!([{ "hooks": [] }, theirs])
        );
    }

    #[test]
    fn every_copy_comes_out_however_it_was_edited() {
        let mut changed = entry();
        changed["matcher"] = "Agent".into();
        changed["hooks"][0]["command"] = "spawnwise hook --codex-home x".into();
        let theirs: Value = serde_json::from_str(THEIRS).unwrap();
        let file = json!({ "hooks": { "PreToolUse": [theirs, entry(), changed] } }).to_string();
        assert_eq!(entries(&edited(&file, take_out)), json!([theirs]));
    }

    #[test]
    fn a_command_that_shares_our_entry_stays() {
        let shared =
            json!({ "matcher": "Agent", "hooks": [entry()["hooks"][0], { "command": "log" }] });
        let file = json!({ "hooks": { "PreToolUse": [shared] } }).to_string();
        let rest = json!({ "matcher": "Agent", "hooks": [{ "command": "log" }] });
        assert_eq!(entries(&edited(&file, put)), json!([rest, entry()]));
    }
}
