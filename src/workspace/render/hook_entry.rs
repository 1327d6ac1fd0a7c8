//! Our entries in `hooks.json`.
//!
//! Codex files a hook's trust under its position, so no edit here moves anyone else's entry.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::RenderError;
use super::json_text::Container;
use crate::agents::codex::config::Config;
use crate::agents::codex::hooks::{
    FILE_NAME, FOLLOWUP_V1, Hook, PRE_TOOL_USE, STOP, USER_PROMPT_SUBMIT, WAIT_ENDING,
};
use crate::policy::{Contents, Enforce, Mode, Scope};
use crate::sys::edit::Change;
use crate::sys::text::{self, Place};

/// Found on `PATH`, so that a committed file works on every machine.
pub const COMMAND: &str = "spawnwise hook";
/// Codex shows this while the hook runs. JSON has no comments, so it is also what tells our entry
/// from one that was written by hand. It must stay the same in every release.
const MARK: &str = "Routing by the spawnwise policy";

pub const EVENTS: [&str; 3] = [PRE_TOOL_USE, USER_PROMPT_SUBMIT, STOP];

/// The keys from the top of the file to the list of an event's entries.
type Keys<'a> = [&'a str; 2];

pub fn path(config: &Config, scope: Scope) -> PathBuf {
    scope.folder(config).join(FILE_NAME)
}

/// The entry for `event`, if the policy needs one. Codex's trust covers these bytes, so they depend
/// only on what the hook has to see.
fn entry(event: &str, policy: &Contents) -> Option<Value> {
    let enforce = Enforce::from(policy.enforce.unwrap_or_default());
    let hooks =
        json!([{ "type": "command", "command": COMMAND, "timeout": 30, "statusMessage": MARK }]);
    if event != PRE_TOOL_USE {
        return needs_event(event, &enforce).then(|| json!({ "hooks": hooks }));
    }
    let spawns = format!(".*spawn_agent$|.*followup_task$|^{FOLLOWUP_V1}$");
    let matcher = match policy.context.min_wait_seconds {
        _ if enforce.stops_sessions() => ".*".to_owned(),
        Some(_) => format!("{spawns}|.*{WAIT_ENDING}$"),
        None => spawns,
    };
    Some(json!({ "matcher": matcher, "hooks": hooks }))
}

/// Whether the hook has work to do on an event that is not about a tool.
pub fn needs_event(event: &str, enforce: &Enforce) -> bool {
    enforce.stops_sessions() || (event == STOP && enforce.notices && enforce.mode != Mode::Off)
}

/// Whether `apply` wrote this hook, and so looks after it.
pub fn is_rendered_hook(hook: &Hook) -> bool {
    EVENTS.contains(&hook.event.as_str())
        && hook.place.file.ends_with(FILE_NAME)
        && hook.status_message.as_deref() == Some(MARK)
}

/// Puts in the entries that `policy` needs, and takes out those that it no longer does.
pub fn put(file: &mut Change, policy: &Contents) -> Result<(), RenderError> {
    for event in EVENTS {
        match entry(event, policy) {
            Some(entry) => put_at(file, ["hooks", event], &entry)?,
            None => drop(take_out_at(file, ["hooks", event])?),
        }
    }
    Ok(())
}

/// Returns true if an empty entry had to stay in the place of one of ours.
pub fn take_out(file: &mut Change) -> Result<bool, RenderError> {
    // In reverse, so that each container is as it was when its entry went in.
    let mut events = EVENTS.into_iter().rev();
    events.try_fold(false, |stays, event| {
        Ok(take_out_at(file, ["hooks", event])? || stays)
    })
}

fn put_at(file: &mut Change, keys: Keys, entry: &Value) -> Result<(), RenderError> {
    if !file.exists() {
        file.set(format!("{:#}", nest(&keys, entry)));
        return Ok(());
    }
    if file.has_bom() {
        return Err(RenderError::HooksWithBom(file.path().to_owned()));
    }
    let text = file.text();
    let containers = descend(file.path(), &text, keys)?;
    let (depth, last) = (containers.len() - 1, &containers[containers.len() - 1]);
    let edited = match (keys.get(depth), ours_in(last)) {
        (Some(missing), _) => last.append(Some(missing), &nest(&keys[depth + 1..], entry)),
        (None, None) => last.append(None, entry),
        (None, Some((index, _))) if is_current(&last.value(index), entry) => return Ok(()),
        (None, Some((index, None))) => last.replace(index, entry),
        (None, Some(_)) => {
            take_out_at(file, keys)?;
            return put_at(file, keys, entry);
        }
    };
    file.set(edited);
    Ok(())
}

fn take_out_at(file: &mut Change, keys: Keys) -> Result<bool, RenderError> {
    let text = file.text();
    if !text.contains(MARK) {
        return Ok(false);
    }
    let containers = descend(file.path(), &text, keys)?;
    let [top, events, entries] = &containers[..] else {
        return Ok(false);
    };
    let edited = match ours_in(entries) {
        None => return Ok(false),
        Some((_, Some((handlers, index)))) => Some(handlers.remove(index)),
        Some((index, None)) if index + 1 < entries.len() => {
            file.set(entries.replace(index, &json!({ "hooks": [] })));
            return take_out_at(file, keys).map(|_| true);
        }
        Some((index, None)) => {
            let members = [
                (entries, Some(index)),
                (events, events.position(keys[1])),
                (top, top.position(keys[0])),
            ];
            let stays =
                |container: &Container| container.len() > 1 || container.hugs_first_member();
            let innermost = members.into_iter().find(|(container, _)| stays(container));
            innermost.and_then(|(container, index)| Some(container.remove(index?)))
        }
    };
    match edited {
        Some(text) => file.set(text),
        None => file.delete(),
    }
    // A merge can leave a second copy.
    take_out_at(file, keys)
}

/// Our entry inside new containers with these keys.
fn nest(keys: &[&str], entry: &Value) -> Value {
    keys.iter()
        .rfold(json!([entry]), |inner, key| json!({ *key: inner }))
}

/// The containers along `keys`, as far as they exist. There is always the top one.
fn descend<'a>(file: &Path, text: &'a str, keys: Keys) -> Result<Vec<Container<'a>>, text::Error> {
    let invalid = |line, cause| text::Error::Invalid {
        place: Place {
            file: file.to_owned(),
            line,
        },
        cause,
    };
    serde_json::from_str::<Value>(text)
        .map_err(|error| invalid(error.line(), format!("not JSON: {error}")))?;
    let mut containers = Vec::new();
    let mut next = Some(0..text.len());
    while let Some(span) = next {
        let line = Place::at(file, text, span.start).line;
        let key = keys.get(containers.len());
        let container = match key {
            Some(_) => Container::object(text, span).ok_or("an object"),
            None => Container::array(text, span).ok_or("a list"),
        };
        let container =
            container.map_err(|kind| invalid(line, format!("Codex expects {kind} here")))?;
        next = key
            .and_then(|key| container.position(key))
            .map(|index| container.span(index));
        containers.push(container);
    }
    Ok(containers)
}

/// The index of our last entry. If it runs other commands too, also their list and our index in it.
fn ours_in<'a>(entries: &Container<'a>) -> Option<(usize, Option<(Container<'a>, usize)>)> {
    (0..entries.len()).rev().find_map(|index| {
        let handlers = entries.array_in(index, "hooks")?;
        let ours =
            (0..handlers.len()).find(|index| handlers.value(*index)["statusMessage"] == MARK)?;
        Some((index, (handlers.len() > 1).then_some((handlers, ours))))
    })
}

fn is_current(found: &Value, wanted: &Value) -> bool {
    let has_handler = |handlers: &Vec<Value>| handlers.contains(&wanted["hooks"][0]);
    found["matcher"] == wanted["matcher"] && found["hooks"].as_array().is_some_and(has_handler)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::render::testing::edited;

    const THEIRS: &str =
        r#"{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}"#;
    const BY_HAND: &str =
        r#"{"hooks": [{"type": "command", "command": "spawnwise hook", "timeout": 30}]}"#;

    fn entry() -> Value {
        super::entry(PRE_TOOL_USE, &Contents::default()).unwrap()
    }

    fn put(file: &mut Change) -> Result<(), RenderError> {
        super::put(file, &Contents::default())
    }

    fn entries(text: &str) -> Value {
        serde_json::from_str::<Value>(text).unwrap()["hooks"]["PreToolUse"].take()
    }

    #[test]
    fn the_entry_goes_last_and_comes_out_without_a_trace() {
        let originals = [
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
