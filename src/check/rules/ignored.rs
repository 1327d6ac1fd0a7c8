//! Keys that Codex accepts and does nothing with.

use super::presets::files;
use crate::agents::codex::config::{ConfigScope, TomlFile};
use crate::agents::codex::keys::{self, KEYS};
use crate::check::{Diagnostic, Inputs, Repair, Rule, Severity};
use crate::sys::paths::real_path;

const SANDBOX_KEY: &str = "sandbox_mode";

pub fn in_presets(inputs: &Inputs) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for file in files(inputs) {
        found.extend(sandbox(&file, inputs));
        let is_ignored = |key: &&str| {
            KEYS.top_level().any(|known| known == *key)
                && !is_among(key, &KEYS.used_in_presets)
                && *key != SANDBOX_KEY
        };
        found.extend(file.keys(&[]).filter(is_ignored).map(|key| {
            let message =
                format!("Codex ignores `{key}` in a preset: the child gets its parent's value");
            let help = "remove it, or set it for the whole session in config.toml";
            let parents = inputs.config.string(&[key]).map(|text| text.value);
            let is_inherited =
                parents.is_some() && parents == file.string(&[key]).map(|text| text.value);
            ignored(&file, &[key], message, help).severity_if(is_inherited, Severity::Note)
        }));
        let takes_effect = |name: &&str| {
            let is_off = file
                .boolean(&["features", name])
                .is_some_and(|on| !on.value);
            is_off && is_among(name, &KEYS.features_in_presets)
        };
        found.extend(
            file.keys(&["features"])
                .filter(|name| !takes_effect(name))
                .map(|name| {
                    let message = format!("Codex ignores this `features.{name}` in a preset");
                    let help = format!(
                        "remove it: a preset can only switch off `{}`",
                        KEYS.features_in_presets.join("`, `")
                    );
                    ignored(&file, &["features", name], message, help)
                }),
        );
    }
    found
}

fn sandbox(file: &TomlFile, inputs: &Inputs) -> Option<Diagnostic> {
    let mode = file.string(&[SANDBOX_KEY])?;
    let parents = inputs.config.string(&[SANDBOX_KEY]).map(|mode| mode.value);
    let message = format!(
        "Codex ignores `{}` here: the child gets its parent's sandbox",
        mode.value
    );
    let help = "for a real sandbox, use `spawnwise exec` on a `read_only` route; remove this line";
    let diagnostic = Rule::IgnoredSandbox
        .at(&mode.place, message, help)
        .with_group_message(
            "Codex ignores `sandbox_mode` in a preset: the child gets its parent's sandbox",
        )
        .severity_if(parents == Some(mode.value), Severity::Note)
        .repaired_by(Repair::CommentOut {
            reason: "Codex ignores this in a preset",
        });
    Some(diagnostic)
}

pub fn in_config(inputs: &Inputs) -> Vec<Diagnostic> {
    let config = &inputs.config;
    let users_file = config.user_file().map(|file| real_path(&file.path));
    let mut found = Vec::new();
    for layer in &config.layers {
        let Some(file) = &layer.file else { continue };
        // In a repository of dotfiles, the project's file is the user's own, through a link.
        let is_projects =
            layer.scope == ConfigScope::Project && Some(real_path(&file.path)) != users_file;
        found.extend(file.keys(&[]).filter_map(|key| {
            if is_projects && is_among(key, &KEYS.ignored_in_projects) {
                let message = format!("Codex ignores `{key}` in a project's config");
                return Some(ignored(
                    file,
                    &[key],
                    message,
                    "move it to the config.toml in your Codex home",
                ));
            }
            unknown(file, key)
        }));
        found.extend(
            file.keys(&["agents"])
                .flat_map(|name| in_preset_table(file, name)),
        );
    }
    found
}

/// Releases add keys, and Codex itself leaves old ones behind, so only a likely typo is a warning.
fn unknown(file: &TomlFile, key: &str) -> Option<Diagnostic> {
    let known = || {
        KEYS.top_level()
            .filter(|key| !is_among(key, &KEYS.only_in_presets))
    };
    if known().any(|known| known == key) {
        return None;
    }
    let help = if KEYS.under("agents.").any(|known| known == key) {
        Some("move it under `[agents]`".to_owned())
    } else {
        keys::closest_key(key, known()).map(|near| format!("did you mean `{near}`?"))
    };
    let is_typo = help.is_some();
    let message = format!(
        "Codex {} does not know the key `{key}`, and ignores it",
        KEYS.release
    );
    let help = help.unwrap_or_else(|| "remove it, unless a newer Codex reads it".to_owned());
    Some(ignored(file, &[key], message, help).severity_if(!is_typo, Severity::Note))
}

fn in_preset_table(file: &TomlFile, name: &str) -> Vec<Diagnostic> {
    let keys = file.keys(&["agents", name]);
    keys.filter(|key| !is_among(key, &KEYS.used_in_preset_tables))
        .map(|key| {
            let help = if is_among(key, &KEYS.used_in_presets) && key != "name" {
                "move it into the file that `config_file` names"
            } else {
                "remove it"
            };
            ignored(
                file,
                &["agents", name, key],
                format!("Codex ignores `{key}` under `[agents.{name}]`"),
                help,
            )
            .with_group_message(format!("Codex ignores `{key}` under `[agents.NAME]`"))
        })
        .collect()
}

fn ignored(file: &TomlFile, path: &[&str], message: String, help: impl Into<String>) -> Diagnostic {
    Rule::IgnoredKey
        .at(&file.place(path), message, help)
        .marking(path[path.len() - 1])
}

fn is_among(key: &str, keys: &[String]) -> bool {
    keys.iter().any(|known| known == key)
}
