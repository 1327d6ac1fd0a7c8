//! Hooks as they are written, in `hooks.json` or under `[hooks]` in `config.toml`.

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::agents::codex::config::{self, TomlFile};
use crate::sys::Platform;
use crate::sys::text::{self, Place};

/// The events that Codex has. It skips the hooks of any other, such as those of Claude Code.
const EVENTS: [&str; 12] = [
    "Interrupt",
    "PermissionRequest",
    "PostCompact",
    "PostToolUse",
    "PreCompact",
    "PreToolUse",
    "SessionEnd",
    "SessionStart",
    "Stop",
    "SubagentStart",
    "SubagentStop",
    "UserPromptSubmit",
];
const EVENTS_WITHOUT_MATCHER: [&str; 3] = ["Interrupt", "Stop", "UserPromptSubmit"];
const EVENTS_WITH_CONTEXT: [&str; 5] = [
    "PostToolUse",
    "PreToolUse",
    "SessionStart",
    "SubagentStart",
    "UserPromptSubmit",
];
const DEFAULT_CONTEXT_LIMIT: u64 = 2500;

/// A command, with its position in its file.
#[derive(Clone, Debug)]
pub(super) struct HookDefinition {
    pub event: String,
    pub matcher: Option<String>,
    pub place: Place,
    /// The index of its group, and its index in the group.
    position: (usize, usize),
    pub handler: Handler,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Handler {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    pub command: String,
    #[serde(alias = "command_windows")]
    command_windows: Option<String>,
    timeout: Option<u64>,
    #[serde(default, rename = "async")]
    pub in_background: bool,
    pub status_message: Option<String>,
    additional_context_limit: Option<u64>,
}

#[derive(Deserialize)]
struct Group<H> {
    matcher: Option<String>,
    #[serde(default = "Vec::new")]
    hooks: Vec<H>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonFile<H> {
    #[serde(default, rename = "description")]
    _description: IgnoredAny,
    #[serde(default = "IndexMap::new")]
    hooks: IndexMap<String, Vec<Group<H>>>,
}

impl Handler {
    /// On Windows, `commandWindows` replaces `command`, in the trusted hash too.
    fn for_platform(mut self, platform: Platform) -> Self {
        if let (Platform::Windows, Some(command)) = (platform, self.command_windows.take()) {
            self.command = command;
        }
        self
    }
}

impl HookDefinition {
    /// The key under which Codex stores trust in this hook, if the hook's file is at `path`.
    pub fn key(&self, path: &Path) -> String {
        let (group, index) = self.position;
        format!(
            "{}:{}:{group}:{index}",
            path.display(),
            snake_case(&self.event)
        )
    }

    /// What Codex stores as `trusted_hash`: a digest of the entry as it takes effect.
    pub fn hash(&self) -> String {
        let without_nulls = |mut object: Value| {
            if let Some(fields) = object.as_object_mut() {
                fields.retain(|_, value| !value.is_null());
            }
            object
        };
        let event = self.event.as_str();
        let timeout = match event {
            "Interrupt" | "SessionEnd" => self.handler.timeout.unwrap_or(1).clamp(1, 3),
            _ => self.handler.timeout.unwrap_or(600).max(1),
        };
        let context_limit = self.handler.additional_context_limit.filter(|limit| {
            EVENTS_WITH_CONTEXT.contains(&event) && *limit != DEFAULT_CONTEXT_LIMIT
        });
        // The keys are in the alphabetical order that the digest depends on.
        let handler = without_nulls(json!({
            "additionalContextLimit": context_limit,
            "async": self.handler.in_background,
            "command": self.handler.command,
            "statusMessage": self.handler.status_message,
            "timeout": timeout,
            "type": self.handler.kind,
        }));
        let entry = without_nulls(json!({
            "event_name": snake_case(&self.event),
            "hooks": [handler],
            "matcher": self.matcher.as_ref().filter(|_| !EVENTS_WITHOUT_MATCHER.contains(&event)),
        }));
        let digest = Sha256::digest(entry.to_string());
        digest.iter().fold("sha256:".to_owned(), |hash, byte| {
            format!("{hash}{byte:02x}")
        })
    }
}

/// Codex drops the whole file for any mistake, a byte-order mark included.
pub(super) fn from_json(path: &Path) -> Result<Vec<HookDefinition>, text::Error> {
    let Some(text) = text::optional(text::read_verbatim(path))? else {
        return Ok(Vec::new());
    };
    let invalid = |line: usize, cause| text::Error::Invalid {
        place: Place {
            file: path.to_owned(),
            line: line.max(1),
        },
        cause,
    };
    if text.starts_with('\u{feff}') {
        return Err(invalid(
            1,
            "Codex cannot read JSON that starts with a byte-order mark".into(),
        ));
    }
    let malformed = |error: serde_json::Error| {
        invalid(error.line(), config::without_values(&error.to_string()))
    };
    let typed: JsonFile<Handler> = serde_json::from_str(&text).map_err(malformed)?;
    // A raw value is a slice of the text, which tells where the entry is.
    let raw: JsonFile<&RawValue> = serde_json::from_str(&text).map_err(malformed)?;
    let place = |event: &str, (group, index): (usize, usize)| {
        let entry = raw.hooks[event][group].hooks[index].get();
        let start = entry.as_ptr().addr() - text.as_ptr().addr();
        Place::at(path, &text, start + entry.find("\"command\":").unwrap_or(0))
    };
    Ok(flatten(typed.hooks, place))
}

pub(super) fn from_toml(file: &TomlFile) -> Result<Vec<HookDefinition>, text::Error> {
    #[derive(Deserialize)]
    struct Config {
        hooks: Events,
    }
    #[derive(Deserialize)]
    struct Events {
        #[serde(default, rename = "state")]
        _state: IgnoredAny,
        #[serde(default, rename = "managed_dir")]
        _folder: IgnoredAny,
        #[serde(default, rename = "windows_managed_dir")]
        _windows_folder: IgnoredAny,
        #[serde(flatten)]
        groups: IndexMap<String, Vec<Group<Handler>>>,
    }
    if file.keys(&["hooks"]).all(|key| key == "state") {
        return Ok(Vec::new());
    }
    let config: Config = text::parse_toml(&file.path, &file.text).map_err(|error| match error {
        text::Error::Invalid { place, cause } => text::Error::Invalid {
            place,
            cause: config::without_values(&cause),
        },
        other => other,
    })?;
    let place = |event: &str, (group, index): (usize, usize)| {
        let command = || {
            file.item(&["hooks", event])?
                .get(group)?
                .get("hooks")?
                .get(index)?
                .get("command")
        };
        file.place_of(command().and_then(toml_edit::Item::span))
    };
    Ok(flatten(config.hooks.groups, place))
}

fn flatten(
    events: IndexMap<String, Vec<Group<Handler>>>,
    place: impl Fn(&str, (usize, usize)) -> Place,
) -> Vec<HookDefinition> {
    let mut written = Vec::new();
    for (event, groups) in events
        .into_iter()
        .filter(|(event, _)| EVENTS.contains(&event.as_str()))
    {
        for (group, Group { matcher, hooks }) in groups.into_iter().enumerate() {
            let handlers = hooks
                .into_iter()
                .map(|handler| handler.for_platform(Platform::CURRENT));
            let commands = handlers.enumerate().filter(|(_, handler)| {
                handler.kind == "command" && !handler.command.trim().is_empty()
            });
            written.extend(commands.map(|(index, handler)| HookDefinition {
                event: event.clone(),
                matcher: matcher.clone(),
                place: place(&event, (group, index)),
                position: (group, index),
                handler,
            }));
        }
    }
    written
}

fn snake_case(event: &str) -> String {
    let mut name = String::new();
    for letter in event.chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_runs_its_own_command_if_there_is_one() {
        let command = |key: &str, platform| {
            let entry = json!({"type": "command", "command": "guard.sh", key: "guard.cmd"});
            let handler = Handler::deserialize(entry).unwrap();
            handler.for_platform(platform).command
        };
        assert_eq!(command("commandWindows", Platform::Windows), "guard.cmd");
        assert_eq!(command("command_windows", Platform::Windows), "guard.cmd");
        assert_eq!(command("statusMessage", Platform::Windows), "guard.sh");
        assert_eq!(command("commandWindows", Platform::Unix), "guard.sh");
    }
}
