//! Values in `config.toml` with which Codex does not start. Only the keys that bear on subagents
//! are known here.

use toml_edit::Item;

use crate::agents::codex::config::TomlFile;
use crate::check::{Diagnostic, Rule, Setup};

/// A kind of value, as the user is told of it.
struct Kind(&'static str, fn(&Item) -> bool);

const TEXT: Kind = Kind("text in quotes", Item::is_str);
const SWITCH: Kind = Kind("`true` or `false`, without quotes", Item::is_bool);
const NUMBER: Kind = Kind("a whole number, without quotes", Item::is_integer);
const THREADS: Kind = Kind("a number of at least 1", |item| {
    item.as_integer() >= Some(1)
});

const KEYS: &[(&[&str], Kind)] = &[
    (&["model"], TEXT),
    (&["model_reasoning_effort"], TEXT),
    (&["project_doc_max_bytes"], NUMBER),
    (&["agents", "enabled"], SWITCH),
    (&["agents", "default_subagent_model"], TEXT),
    (&["agents", "default_subagent_reasoning_effort"], TEXT),
    (&["agents", "max_depth"], NUMBER),
    (&["agents", "max_threads"], THREADS),
    (&["agents", "max_concurrent_threads_per_session"], THREADS),
];

pub fn refused_values(setup: &Setup) -> Vec<Diagnostic> {
    let config = &setup.config;
    let profile = config
        .own_files()
        .find_map(|file| file.string(&["profile"]));
    let profile = profile.map(|profile| {
        Rule::InvalidConfig.at(
            &profile.place,
            "Codex refuses to start with a top-level `profile`",
            "remove the line, and start Codex with `--profile` instead",
        )
    });
    let values = KEYS.iter().filter_map(|(keys, kind)| {
        let strongest = config.files().find(|file| file.item(keys).is_some())?;
        wrong_kind(strongest, keys, kind)
    });
    let strays = config.files().flat_map(|file| {
        file.keys(&["agents"])
            .filter_map(|key| stray_key(file, key))
    });
    profile.into_iter().chain(values).chain(strays).collect()
}

fn wrong_kind(file: &TomlFile, keys: &[&str], Kind(kind, fits): &Kind) -> Option<Diagnostic> {
    let item = file.item(keys).filter(|item| !fits(item))?;
    let message = format!(
        "Codex refuses to start with this value of `{}`",
        keys.join(".")
    );
    let help = if item.as_integer() == Some(0) && *kind == THREADS.0 {
        "to stop subagents, set `enabled = false` under `[agents]` instead".to_owned()
    } else {
        format!("write {kind}")
    };
    Some(Rule::InvalidConfig.at(&file.place(keys), message, help))
}

/// Codex takes any key of `[agents]` that it does not know for a preset's table. Releases add
/// switches and limits, so only text is sure to be wrong, or a near miss of a known key.
fn stray_key(file: &TomlFile, key: &str) -> Option<Diagnostic> {
    let known = || KEYS.iter().filter_map(|(keys, _)| keys.get(1).copied());
    let item = file.item(&["agents", key])?;
    if item.is_table_like() || known().any(|name| name == key) {
        return None;
    }
    let meant = |name: &&str| name.ends_with(key) || strsim::osa_distance(name, key) <= 2;
    let help = match known().find(meant) {
        Some(near) => format!("did you mean `{near}`?"),
        None if item.is_str() => {
            "move it above `[agents]`, or into the table of one preset, `[agents.NAME]`".to_owned()
        }
        None => return None,
    };
    let message = format!("Codex refuses to start with `{key}` under `[agents]`");
    Some(
        Rule::InvalidConfig
            .at(&file.place(&["agents", key]), message, help)
            .marking(key),
    )
}
