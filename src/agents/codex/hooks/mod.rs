//! The hooks that Codex finds, and whether it would run them.
//!
//! Codex gives no warning for a hook that is untrusted, never matches or cannot start, so this
//! module detects those cases.

mod file;
mod protocol;

use file::HookDefinition;
pub use protocol::*;
use regex::Regex;
use serde::Serialize;

use super::config::{self, Config, ConfigScope, Layer, TomlFile};
use crate::sys::paths::real_path;
use crate::sys::text::{self, Place};
use crate::sys::{Platform, shell};

pub const FILE_NAME: &str = "hooks.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum HookStatus {
    Trusted,
    Untrusted,
    /// It was trusted, but its entry has changed since.
    Modified,
    /// Disabled individually, by `features.hooks = false`, or by an administrator.
    Disabled,
    /// It is in a project that Codex does not trust.
    NotLoaded,
}

/// One command that is to run on an event.
#[derive(Clone, Debug)]
pub struct Hook {
    /// As written, such as `PreToolUse`.
    pub event: String,
    pub matcher: Option<String>,
    pub command: String,
    /// What Codex shows while it runs.
    pub status_message: Option<String>,
    pub scope: ConfigScope,
    /// Codex does not wait for its answer.
    pub in_background: bool,
    /// The line of its command.
    pub place: Place,
    /// Its name under `[hooks.state]` in the user's `config.toml`.
    pub key: String,
    /// The digest of its entry, which Codex stores when the user trusts it.
    pub hash: String,
    /// Whether `hash` is stored as trusted. Something else may still keep the hook from running.
    pub is_approved: bool,
    pub status: HookStatus,
    written: HookDefinition,
}

#[derive(Debug, Default)]
pub struct Hooks {
    pub entries: Vec<Hook>,
    /// Files that do not parse. Codex loads none of their hooks.
    pub unreadable: Vec<text::Error>,
}

impl Hooks {
    pub fn load(config: &Config) -> Self {
        let mut hooks = Self::default();
        for layer in &config.layers {
            for found in written_in(layer, config) {
                match found {
                    Ok(written) => hooks
                        .entries
                        .extend(written.into_iter().map(|one| Hook::new(one, layer, config))),
                    Err(error) => hooks.unreadable.push(error),
                }
            }
        }
        // An administrator may also define hooks in the managed files, and those need no trust.
        let managed = [&config.managed.config, &config.managed.requirements];
        for file in managed.into_iter().flatten() {
            let layer = Layer {
                scope: ConfigScope::System,
                folder: file.path.with_file_name(""),
                loaded: true,
                file: None,
            };
            let written = file::from_toml(file).unwrap_or_default().into_iter();
            hooks
                .entries
                .extend(written.map(|one| Hook::new(one, &layer, config)));
        }
        hooks
    }
}

fn written_in(layer: &Layer, config: &Config) -> [Result<Vec<HookDefinition>, text::Error>; 2] {
    let folder = match layer.scope {
        ConfigScope::Project => config.project.in_main_checkout(&layer.folder),
        _ => layer.folder.clone(),
    };
    let inline = |file: Option<&TomlFile>| file.map_or(Ok(Vec::new()), file::from_toml);
    let inline = if folder == layer.folder {
        inline(layer.file.as_ref())
    } else {
        text::optional(TomlFile::read(&folder.join(config::FILE_NAME)))
            .and_then(|file| inline(file.as_ref()))
    };
    [file::from_json(&folder.join(FILE_NAME)), inline]
}

impl Hook {
    fn new(written: HookDefinition, layer: &Layer, config: &Config) -> Self {
        // Codex resolves the links in `$CODEX_HOME`, but not those in `~/.codex`.
        let file = &written.place.file;
        let resolved = file
            .strip_prefix(&layer.folder)
            .map(|name| real_path(&layer.folder).join(name));
        let keys = [
            written.key(file),
            written.key(resolved.as_ref().unwrap_or(file)),
        ];
        let state = |field| {
            config.own_files().find_map(|file| {
                keys.iter()
                    .find_map(|key| file.item(&["hooks", "state", key, field]))
            })
        };
        let all_off = config.feature("hooks").is_some_and(|hooks| !hooks.value)
            || config
                .managed
                .hook_ban(layer.scope == ConfigScope::System)
                .is_some();
        let off = state("enabled").and_then(toml_edit::Item::as_bool) == Some(false);
        let (hash, stored) = (
            written.hash(),
            state("trusted_hash").and_then(toml_edit::Item::as_str),
        );
        let is_approved = stored == Some(&hash);
        let status = match stored {
            _ if !layer.loaded => HookStatus::NotLoaded,
            _ if all_off => HookStatus::Disabled,
            _ if layer.scope == ConfigScope::System => HookStatus::Trusted,
            _ if off => HookStatus::Disabled,
            None => HookStatus::Untrusted,
            Some(_) if is_approved => HookStatus::Trusted,
            Some(_) => HookStatus::Modified,
        };
        let [key, _] = keys;
        let HookDefinition {
            event,
            matcher,
            place,
            handler,
            ..
        } = written.clone();
        Self {
            event,
            matcher,
            command: handler.command,
            status_message: handler.status_message,
            scope: layer.scope,
            in_background: handler.in_background,
            place,
            key,
            hash,
            is_approved,
            status,
            written,
        }
    }

    /// The `hash` of an entry that differs from this one only in its matcher.
    pub fn hash_with_matcher(&self, matcher: &str) -> String {
        let mut written = self.written.clone();
        written.matcher = Some(matcher.to_owned());
        written.hash()
    }

    /// Whether it is called before the tool that hooks know as `tool_name`.
    pub fn fires_for(&self, tool_name: &str) -> bool {
        self.event == PRE_TOOL_USE
            && matches(self.matcher.as_deref().unwrap_or_default(), tool_name)
    }

    /// Whether its command runs `spawnwise hook`, by whatever path.
    pub fn is_spawnwise(&self) -> bool {
        runs_spawnwise_hook(&self.command, Platform::CURRENT)
    }
}

fn runs_spawnwise_hook(command: &str, platform: Platform) -> bool {
    shell::words(command, platform)
        .iter()
        .skip_while(|word| shell::program_name(word) != "spawnwise")
        .any(|word| word == "hook")
}

/// A matcher of plain words is a list of exact names, and any other matcher is a regular
/// expression. That is why `spawn_agent|Agent` misses the V2 tool.
fn matches(matcher: &str, tool_name: &str) -> bool {
    let names: &[&str] = if tool_name == SPAWN_V1 {
        &[SPAWN_V1, "Agent"]
    } else {
        &[tool_name]
    };
    if matcher.is_empty() || matcher == "*" {
        true
    } else if matcher
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "_|".contains(letter))
    {
        matcher.split('|').any(|word| names.contains(&word))
    } else {
        Regex::new(matcher).is_ok_and(|pattern| names.iter().any(|name| pattern.is_match(name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::codex::config::fixture::Fixture;

    #[test]
    fn a_list_of_words_misses_the_v2_tool() {
        let fires = |matcher| [SPAWN_V1, SPAWN_V2].map(|tool| matches(matcher, tool));
        assert_eq!(fires("spawn_agent|Agent"), [true, false]);
        assert_eq!(
            ["", "*", ".*spawn_agent$", "(spawn_agent)"].map(fires),
            [[true; 2]; 4]
        );
        assert_eq!(["Bash", "("].map(fires), [[false; 2]; 2]);
    }

    #[test]
    fn our_command_is_recognised_by_the_rules_of_its_platform() {
        for command in [
            r"C:\Users\o'neil\.cargo\bin\spawnwise.exe hook",
            r#"& "C:\Program Files\Spawnwise.EXE" hook"#,
            "spawnwise hook",
        ] {
            assert!(runs_spawnwise_hook(command, Platform::Windows), "{command}");
        }
        let on_unix = |command| runs_spawnwise_hook(command, Platform::Unix);
        assert!(on_unix(r"/my\ bin/spawnwise hook"));
        assert!(!on_unix("/opt/spawnwise/guard hook"));
    }

    #[test]
    fn trust_holds_until_the_entry_changes() {
        let entry = r#"{"hooks": {"PreToolUse": [{"matcher": ".*spawn_agent$", "hooks": [
            {"type": "command", "command": "spawnwise hook"}]}]}}"#;
        let fixture = Fixture::new(&[("home/hooks.json", entry)]);
        let hook = || Hooks::load(&fixture.config("project")).entries.remove(0);
        assert_eq!(
            (hook().status, hook().place.line),
            (HookStatus::Untrusted, 2)
        );
        assert!(hook().is_spawnwise());

        // As Codex 0.159.2 and 0.177.3 list it.
        let hash = "sha256:98209597c8b0a2d0d41c84149b4a722843ba8e85d076f9ce0e69262f302964b6";
        fixture.write(
            "home/config.toml",
            &format!("hooks.state.'{}'.trusted_hash = '{hash}'", hook().key),
        );
        assert_eq!(hook().status, HookStatus::Trusted);
        fixture.write("home/hooks.json", &entry.replace(".*", ""));
        assert_eq!(hook().status, HookStatus::Modified);
    }

    #[test]
    fn hooks_in_config_toml_count_and_a_marked_json_file_does_not() {
        let inline = "[[hooks.PreToolUse]]\n[[hooks.PreToolUse.hooks]]\ntype = 'command'\ncommand = 'A=1 guard'";
        let fixture = Fixture::new(&[
            ("home/config.toml", inline),
            ("home/hooks.json", "\u{feff}{}"),
        ]);
        let hooks = Hooks::load(&fixture.config("project"));
        assert_eq!(hooks.unreadable.len(), 1);
        let hook = &hooks.entries[0];
        assert_eq!((hook.command.as_str(), hook.place.line), ("A=1 guard", 4));
        assert!(hook.key.ends_with("config.toml:pre_tool_use:0:0"));
    }
}
