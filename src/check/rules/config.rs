//! Settings in `config.toml` that do not do what they seem to.

use crate::agents::codex::config::{self, Trust};
use crate::agents::codex::{hooks, instructions, presets};
use crate::check::{Diagnostic, Inputs, Rule};
use crate::policy;
use crate::workspace::Workspace;

pub fn ineffective_switches(inputs: &Inputs) -> Vec<Diagnostic> {
    if !inputs.can_spawn() {
        return Vec::new();
    }
    let config = &inputs.config;
    let v2 = config.feature("multi_agent_v2");
    let forced = v2.as_ref().filter(|v2| v2.value);
    let help = match forced {
        Some(_) => {
            "to stop them, set `enabled = false` under `[agents]` and remove `features.multi_agent_v2`"
        }
        None => "to stop them, set `enabled = false` under `[agents]`",
    };
    let booleans = [
        ("agents.enabled", config.boolean(&["agents", "enabled"])),
        ("features.collab", config.feature("collab")),
        ("features.multi_agent", config.feature("multi_agent")),
        ("features.multi_agent_v2", v2.clone()),
    ];
    let booleans = booleans.into_iter().filter_map(|(key, switch)| {
        let off = switch.filter(|switch| !switch.value)?;
        Some((
            format!("`{key} = false` does not stop subagents"),
            off.place,
        ))
    });
    let limits = [
        ("max_depth", 0, "does not stop subagents"),
        ("max_threads", 1, "still allows one subagent at a time"),
    ];
    let limits = limits.into_iter().filter_map(|(key, value, effect)| {
        let limit = config
            .integer(&["agents", key])
            .filter(|limit| limit.value == value)?;
        Some((format!("`agents.{key} = {value}` {effect}"), limit.place))
    });
    let diagnostic = |(message, place)| Rule::IneffectiveSwitch.at(&place, message, help);
    booleans.chain(limits).map(diagnostic).collect()
}

pub fn untrusted_project(inputs: &Inputs) -> Vec<Diagnostic> {
    let config = inputs.actual;
    let root = &config.project.root;
    let refused = config.trust_of(&config.project.cwd) == Trust::Untrusted;
    let layers = config.layers.iter().filter(|layer| !layer.loaded);
    let settings = layers.flat_map(|layer| {
        [config::FILE_NAME, hooks::FILE_NAME].map(|name| layer.folder.join(name))
    });
    let dropped = inputs
        .presets
        .dropped
        .iter()
        .map(|preset| preset.place.file.clone());
    let presets = inputs
        .presets
        .active
        .iter()
        .filter_map(|preset| preset.file.clone())
        .chain(dropped);
    let presets = presets.filter(|file| {
        config
            .layers
            .iter()
            .any(|layer| !layer.loaded && file.starts_with(layer.folder.join(presets::FOLDER)))
    });
    let folders = config.project.folders().into_iter().filter(|_| refused);
    let instructions = folders.filter_map(|folder| instructions::file_read_in(folder, config));
    let has_ignored_routes = Workspace::tolerant(config.clone())
        .ignored_routes()
        .is_some();
    let lost = settings
        .filter(|file| file.is_file())
        .chain(presets)
        .chain(instructions)
        .chain(has_ignored_routes.then(|| policy::Scope::Project.policy_path(config)))
        .next();
    let message = if refused {
        "this project is marked untrusted, so Codex loads neither its `.codex/` nor its AGENTS.md"
    } else {
        "this project is not trusted yet, so Codex does not load its `.codex/`"
    };
    let help = format!(
        "set `trust_level = \"trusted\"` under `[projects.{}]` in {}",
        toml::Value::from(root.to_string_lossy().as_ref()),
        config.home.path().join(config::FILE_NAME).display(),
    );
    Vec::from_iter(lost.map(|file| Rule::ProjectUntrusted.in_file(&file, message, help)))
}
