//! Presets that Codex drops, replaces or is never told to use.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::agents::codex::config::{self, TomlFile, Trust};
use crate::agents::codex::presets::{BUILT_IN, DropReason, Dropped, Preset};
use crate::check::text::words::words;
use crate::check::{Diagnostic, Inputs, Repair, Rule};
use crate::error::Hinted;
use crate::sys::paths::real_path;
use crate::sys::text;
use crate::workspace;

pub const EFFORT_KEY: &str = "model_reasoning_effort";

/// The file of each preset. Dropped presets count too, so that one run shows all that is wrong.
pub fn files(inputs: &Inputs) -> impl Iterator<Item = TomlFile> {
    let active = inputs
        .presets
        .active
        .iter()
        .filter_map(|preset| preset.file.clone());
    let dropped = inputs.presets.dropped.iter().filter_map(intended_file);
    active
        .chain(dropped)
        .filter_map(|path| TomlFile::read(&path).ok())
}

/// The file that a dropped preset was meant to be read from.
fn intended_file(dropped: &Dropped) -> Option<PathBuf> {
    match &dropped.reason {
        DropReason::MissingFile(path) => {
            let folder = dropped.place.file.parent()?;
            let from_root = folder.parent()?.join(path.strip_prefix(folder).ok()?);
            from_root.is_file().then_some(from_root)
        }
        _ => Some(dropped.place.file.clone()).filter(|file| !file.ends_with(config::FILE_NAME)),
    }
}

pub fn invalid(inputs: &Inputs) -> Vec<Diagnostic> {
    let diagnostic = |dropped: &Dropped| {
        let preset = dropped
            .name
            .as_ref()
            .map_or("this preset".to_owned(), |name| {
                format!("the preset `{name}`")
            });
        let message = format!("Codex drops {preset}: {}", dropped.reason);
        let diagnostic = Rule::InvalidPreset
            .at(
                &dropped.place,
                message,
                dropped.reason.hint().unwrap_or_default(),
            )
            .with_group_message(format!(
                "Codex drops each of these presets: {}",
                dropped.reason
            ));
        match (repair(dropped), &dropped.reason) {
            (Some((old, new)), _) => Diagnostic {
                help: format!("write `{new}`"),
                ..diagnostic
            }
            .marking(&old)
            .repaired_by(Repair::replace(old, new)),
            (None, DropReason::UnknownKey { key, .. }) => diagnostic.marking(key),
            (None, DropReason::MissingFile(_)) => Diagnostic {
                help: "create the file, or correct its path, which is relative to this config.toml"
                    .to_owned(),
                ..diagnostic
            },
            (None, _) => diagnostic,
        }
    };
    // If a `config_file` path is wrong, Codex also finds the file on its own and drops it for having
    // no name. Correcting the path fixes both, so only the path is reported.
    let dropped = || inputs.presets.dropped.iter();
    let misdirected =
        dropped().filter(|dropped| matches!(dropped.reason, DropReason::MissingFile(_)));
    let missed: Vec<_> = misdirected.filter_map(intended_file).collect();
    let is_consequence = |dropped: &&Dropped| {
        matches!(dropped.reason, DropReason::MissingField(_))
            && missed.contains(&dropped.place.file)
    };
    dropped()
        .filter(|dropped| !is_consequence(dropped))
        .map(diagnostic)
        .collect()
}

/// The words to replace, and their replacement.
fn repair(dropped: &Dropped) -> Option<(String, String)> {
    match &dropped.reason {
        DropReason::UnknownKey { key, .. }
            if ["reasoning_effort", "effort"].contains(&key.as_str()) =>
        {
            let taken = TomlFile::read(&dropped.place.file)
                .ok()?
                .item(&[EFFORT_KEY])
                .is_some();
            (!taken).then(|| (key.clone(), EFFORT_KEY.to_owned()))
        }
        DropReason::MissingFile(path) => {
            let folder = dropped.place.file.parent()?;
            let relative = |path: &Path| Some(path.strip_prefix(folder).ok()?.to_str()?.to_owned());
            Some((relative(path)?, relative(&intended_file(dropped)?)?))
        }
        _ => None,
    }
}

pub fn shadowed(inputs: &Inputs) -> Vec<Diagnostic> {
    let diagnostic = |preset: &Preset| {
        let winner = inputs.presets.get(&preset.name)?;
        if real_path(&winner.place.file) == real_path(&preset.place.file)
            && winner.place.line == preset.place.line
        {
            return None;
        }
        let message = format!(
            "Codex uses the preset `{}` at {} instead of this one",
            preset.name, winner.place
        );
        let diagnostic =
            Rule::ShadowedPreset.at(&preset.place, message, "rename or delete one of them");
        let folder = winner.place.file.parent()?.display();
        Some(diagnostic.with_group_message(format!(
            "Codex uses presets of the same names in {folder} instead of these"
        )))
    };
    inputs
        .presets
        .shadowed
        .iter()
        .filter(|preset| !is_rendered(preset))
        .filter_map(diagnostic)
        .collect()
}

pub fn unused(inputs: &Inputs) -> Vec<Diagnostic> {
    let own = |preset: &&Preset| !BUILT_IN.contains(&preset.name.as_str()) && !is_rendered(preset);
    let mut presets: Vec<_> = inputs.presets.active.iter().filter(own).collect();
    // An untrusted project's instructions are not read, so we cannot tell what they name.
    if presets.is_empty() || inputs.actual.trust == Trust::Untrusted {
        return Vec::new();
    }
    let chain = inputs
        .instructions
        .iter()
        .map(|file| file.text_read().to_owned());
    let developer = inputs
        .config
        .string(&["developer_instructions"])
        .map(|text| text.value);
    let of_presets = inputs.presets.active.iter().filter_map(|preset| {
        let text = TomlFile::read(preset.file.as_ref()?)
            .ok()?
            .string(&["developer_instructions"])?;
        Some((text.value, Some(&preset.name)))
    });
    let base = inputs.config.string(&["model_instructions_file"]);
    let base = base.and_then(|file| text::read(&file.path()).ok());
    let general = chain.chain(developer).chain(base).chain(skills(inputs));
    for (text, author) in general.map(|text| (text, None)).chain(of_presets) {
        let text = text.to_lowercase();
        let words: HashSet<_> = words(&text, 0..text.len())
            .into_iter()
            .map(|word| word.text)
            .collect();
        presets.retain(|preset| {
            let name = preset.name.to_lowercase();
            let is_one_word = name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            if author == Some(&preset.name) {
                true
            } else if is_one_word {
                !words.contains(name.as_str())
            } else {
                !text.contains(&name)
            }
        });
        if presets.is_empty() {
            break;
        }
    }
    let diagnostic = |preset: &Preset| {
        let message = format!(
            "no instruction that Codex reads here names the preset `{}`",
            preset.name
        );
        Rule::UnusedPreset
            .at(
                &preset.place,
                message,
                "say in AGENTS.md when to use it, or delete it",
            )
            .with_group_message("no instruction that Codex reads here names these presets")
    };
    presets.into_iter().map(diagnostic).collect()
}

fn is_rendered(preset: &Preset) -> bool {
    let text = preset.file.as_ref().and_then(|file| text::read(file).ok());
    text.is_some_and(|text| workspace::is_rendered_preset(&text))
}

/// The texts of the user's and the project's skills, read as they are needed.
fn skills(inputs: &Inputs) -> impl Iterator<Item = String> {
    const DEEPEST: usize = 3;
    let layers = inputs
        .config
        .layers
        .iter()
        .map(|layer| layer.folder.clone());
    let shared = inputs
        .config
        .project
        .folders()
        .into_iter()
        .chain(inputs.surroundings.user_folder);
    let folders = layers.chain(shared.map(|folder| folder.join(".agents")));
    folders
        .flat_map(|folder| {
            WalkDir::new(folder.join("skills"))
                .follow_links(true)
                .max_depth(DEEPEST)
        })
        .flatten()
        .filter(|entry| entry.file_name() == "SKILL.md" && entry.file_type().is_file())
        .filter_map(|entry| text::read(entry.path()).ok())
}
