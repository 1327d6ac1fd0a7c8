//! Our entries in the `hooks` object of a JSON file, which both agents lay out the same way.

use serde_json::{Value, json};

use super::RenderError;
use crate::agents::hook::{PRE_TOOL_USE, STOP, USER_PROMPT_SUBMIT};
use crate::model::Agent;
use crate::policy::{Enforce, Mode};
use crate::sys::edit::Change;
use crate::sys::json::JsonFile;
use crate::sys::text;

/// The agent shows this while the hook runs. JSON has no comments, so it is also what tells our
/// entry from one that was written by hand. It must stay the same in every release.
pub const MARK: &str = "Routing by the spawnwise policy";

pub const EVENTS: [&str; 3] = [PRE_TOOL_USE, USER_PROMPT_SUBMIT, STOP];

/// Whether the hook has work to do on an event that is not about a tool.
fn needs_event(event: &str, enforce: &Enforce) -> bool {
    enforce.asks_to_stop_sessions()
        || (event == STOP && enforce.notices && enforce.mode != Mode::Off)
}

/// Edits `file` as JSON, and deletes it if the edit leaves nothing.
///
/// A file that was there but blank gets a blank line before our JSON, so that it is not deleted.
pub fn edit_json<T>(
    file: &mut Change,
    edit: impl FnOnce(&mut JsonFile) -> Result<T, text::Error>,
) -> Result<T, RenderError> {
    let before = file.text();
    let mut json = JsonFile::parse(file.path(), before.clone())?;
    let result = edit(&mut json)?;
    let blank_lines = &before[..before.len() - before.trim_start().len()];
    match (json.text(), blank_lines.strip_suffix('\n')) {
        (text, _) if text == before => {}
        ("", Some(original)) => file.set(original),
        ("", None) => file.delete(),
        (text, _) if file.exists() && before == blank_lines => {
            file.set(format!("{before}\n{text}"))
        }
        (text, _) => file.set(text),
    }
    Ok(result)
}

/// The entries that run `command`.
pub struct Entries<'a> {
    pub agent: Agent,
    pub command: &'a str,
    /// The tools that the hook has to see.
    pub matcher: &'a str,
    pub enforce: &'a Enforce,
}

impl Entries<'_> {
    /// Puts in the entries that the policy needs, and takes out those that it no longer needs.
    pub fn put(&self, json: &mut JsonFile) -> Result<(), text::Error> {
        for event in EVENTS {
            match self.entry(event) {
                Some(entry) => self.put_entry(json, event, &entry)?,
                None => drop(take_out_of(json, event, self.agent)?),
            }
        }
        Ok(())
    }

    /// Codex's trust covers these bytes, so they depend only on what the hook has to see.
    fn entry(&self, event: &str) -> Option<Value> {
        let hooks = json!([
            { "type": "command", "command": self.command, "timeout": 30, "statusMessage": MARK }
        ]);
        match event {
            PRE_TOOL_USE => Some(json!({ "matcher": self.matcher, "hooks": hooks })),
            _ => needs_event(event, self.enforce).then(|| json!({ "hooks": hooks })),
        }
    }

    fn put_entry(
        &self,
        json: &mut JsonFile,
        event: &str,
        entry: &Value,
    ) -> Result<(), text::Error> {
        if let Some(found) = find(json, event) {
            let is_current = json.get(&found.entry)["matcher"] == entry["matcher"]
                && *json.get(&found.handler) == entry["hooks"][0];
            if is_current {
                return Ok(());
            } else if !found.is_shared {
                return json.set(&found.entry, entry);
            }
            take_out_of(json, event, self.agent)?;
        }
        json.set(&format!("/hooks/{event}/-"), entry)
    }
}

/// Returns true if an empty entry had to stay in the place of one of ours.
pub fn take_out(json: &mut JsonFile, agent: Agent) -> Result<bool, text::Error> {
    // In reverse, so that each container is as it was when its entry went in.
    let mut events = EVENTS.into_iter().rev();
    events.try_fold(false, |stays, event| {
        Ok(take_out_of(json, event, agent)? || stays)
    })
}

fn take_out_of(json: &mut JsonFile, event: &str, agent: Agent) -> Result<bool, text::Error> {
    let mut left_placeholder = false;
    // A merge can leave a second copy.
    while let Some(found) = find(json, event) {
        if found.is_shared {
            json.remove(&found.handler)?;
        } else if agent == Agent::Codex && !found.is_last {
            // Codex stores a hook's trust under its position, so later entries must not move.
            json.set(&found.entry, &json!({ "hooks": [] }))?;
            left_placeholder = true;
        } else {
            json.remove(&found.entry)?;
        }
    }
    Ok(left_placeholder)
}

/// Where our command is, as JSON Pointers.
struct Found {
    entry: String,
    handler: String,
    /// The entry runs other commands too.
    is_shared: bool,
    is_last: bool,
}

/// Our last entry for `event`.
fn find(json: &JsonFile, event: &str) -> Option<Found> {
    let entries = json.get(&format!("/hooks/{event}")).as_array()?;
    entries.iter().enumerate().rev().find_map(|(index, entry)| {
        let handlers = entry["hooks"].as_array()?;
        let ours = handlers
            .iter()
            .position(|one| one["statusMessage"] == MARK)?;
        Some(Found {
            entry: format!("/hooks/{event}/{index}"),
            handler: format!("/hooks/{event}/{index}/hooks/{ours}"),
            is_shared: handlers.len() > 1,
            is_last: index + 1 == entries.len(),
        })
    })
}
