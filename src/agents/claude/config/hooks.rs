//! The hooks in Claude Code's settings, and the switches that turn them off.

use std::path::Path;

use regex::Regex;
use serde_json::Value;

use super::variables::NO_HOOKS;
use super::{Config, Owner, SettingsFile};
use crate::agents::claude::spawn_arguments::SPAWN_TOOLS;
use crate::sys::text::Place;

/// Found on `PATH`, so that a committed file works on every machine.
pub const HOOK_COMMAND: &str = "spawnwise hook --agent claude";

/// One handler of one entry.
#[derive(Clone, Debug)]
pub struct Hook<'a> {
    pub file: &'a SettingsFile,
    pub event: &'a str,
    pub matcher: &'a str,
    pub handler: &'a Value,
    pointer: String,
}

impl Config {
    /// From the strongest file to the weakest, and then the plugins'.
    pub fn hooks(&self) -> Vec<Hook<'_>> {
        fn items(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
            list.as_array().into_iter().flatten().enumerate()
        }
        let mut hooks = Vec::new();
        for file in self.files.iter().chain(&self.plugin_files) {
            for (event, entries) in file.json.get("/hooks").as_object().into_iter().flatten() {
                for (entry_index, entry) in items(entries) {
                    hooks.extend(items(&entry["hooks"]).map(|(index, handler)| Hook {
                        file,
                        event,
                        matcher: entry["matcher"].as_str().unwrap_or_default(),
                        handler,
                        pointer: format!("/hooks/{event}/{entry_index}/hooks/{index}"),
                    }));
                }
            }
        }
        hooks
    }

    /// The administrator's setting that turns off the hooks of `owner`.
    pub fn managed_hook_ban(&self, owner: Owner) -> Option<(&'static str, Place)> {
        let bans = [
            "disableAllHooks",
            "allowManagedHooksOnly",
            "strictPluginOnlyCustomization",
        ];
        let bans = &bans[..if owner == Owner::Administrator { 1 } else { 3 }];
        self.files_of(Owner::Administrator).find_map(|json| {
            bans.iter().find_map(|key| {
                let pointer = format!("/{key}");
                let value = json.get(&pointer);
                let names_hooks = |kinds: &Vec<Value>| kinds.contains(&"hooks".into());
                (*value == true || value.as_array().is_some_and(names_hooks))
                    .then(|| (*key, json.place(&pointer)))
            })
        })
    }

    /// The user's or the project's setting, or the variable, that turns off the hooks of `owner`.
    pub fn hook_switch(&self, owner: Owner) -> Option<(String, Option<Place>)> {
        const KEY: &str = "/disableAllHooks";
        // A project cannot switch on again what the user has switched off.
        let setting = [Owner::User, Owner::Project].into_iter().find_map(|owner| {
            let strongest = self.files_of(owner).find(|json| !json.get(KEY).is_null())?;
            (*strongest.get(KEY) == true).then(|| (KEY[1..].to_owned(), Some(strongest.place(KEY))))
        });
        let variable = || NO_HOOKS.iter().find_map(|name| self.switch(name));
        setting
            .or_else(|| variable().map(|switch| (switch.name, switch.place)))
            .filter(|_| owner != Owner::Administrator)
    }
}

impl Hook<'_> {
    pub fn place(&self) -> Place {
        self.file.json.place(&self.pointer)
    }

    pub fn command(&self) -> &str {
        self.handler["command"].as_str().unwrap_or_default()
    }

    pub fn is_async(&self) -> bool {
        self.handler["async"] == true || self.handler["asyncRewake"] == true
    }

    pub fn has_condition(&self) -> bool {
        !self.handler["if"].is_null()
    }

    pub fn is_spawnwise(&self) -> bool {
        let words = shlex::split(self.command()).unwrap_or_default();
        let is_ours = |word: &String| Path::new(word).file_stem() == Some("spawnwise".as_ref());
        let mut from_program = words.iter().skip_while(|word| !is_ours(word));
        from_program.any(|word| word == "hook")
    }

    /// A matcher of plain words is a list of whole names. Any other is a regular expression.
    pub fn fires_for(&self, tool: &str) -> bool {
        let names: &[&str] = match SPAWN_TOOLS.contains(&tool) {
            true => &SPAWN_TOOLS,
            false => &[tool],
        };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_|, ".contains(c);
        match self.matcher {
            "" | "*" => true,
            list if list.chars().all(is_plain) => {
                let mut words = list.split(['|', ',']);
                words.any(|word| names.contains(&word.trim()))
            }
            pattern => Regex::new(pattern)
                .is_ok_and(|pattern| names.iter().any(|name| pattern.is_match(name))),
        }
    }
}
