//! One Codex preset for each route.

use std::fs;
use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, value};

use super::{Notice, RenderError, RenderPlan};
use crate::agents::codex::config::{Config, TomlFile};
use crate::agents::codex::presets::{FOLDER, Presets};
use crate::agents::codex::program::{self, Catalog};
use crate::catalog::models::Provider;
use crate::model::{History, SpawnRequest};
use crate::policy::{Language, Policy, Route, Scope};
use crate::sys::edit::Change;

const HEADER: &str = "# Written by `spawnwise apply`; edit spawnwise.toml instead. Checksum: ";
const PROVIDERS_MODEL: &str = "# Codex accepts this model only from a preset.\n";

/// Whether this is the text of a preset that `apply` wrote.
pub fn is_rendered_preset(text: &str) -> bool {
    text.starts_with(HEADER)
}

/// The routes on a model of the user's own provider, which Codex accepts only from a preset. Where
/// no provider is configured, as in CI, the presets that were written tell.
pub fn needed_by<'a>(policy: &'a Policy, config: &Config, scope: Scope) -> Vec<&'a Route> {
    let configured = Catalog::configured(config, "").ok().flatten();
    let configured = configured.and_then(|catalog| catalog.models(config).ok());
    let models = configured.unwrap_or_else(|| program::built_in_models(config));
    let was_needed = |route: &Route| {
        let file = TomlFile::read(&path(&scope.folder(config), route)).ok()?;
        Some(
            file.text.contains(PROVIDERS_MODEL)
                && file.string(&["model"])?.value == route.setting.model,
        )
    };
    let is_needed = |route: &&Route| match models.provider {
        Provider::OpenAi => was_needed(route).unwrap_or(false),
        _ => models.is_providers_own(&route.setting.model),
    };
    policy.routes.values().filter(is_needed).collect()
}

fn path(folder: &Path, route: &Route) -> PathBuf {
    folder.join(FOLDER).join(format!("{}.toml", route.name))
}

/// Writes a preset for each route if the policy asks for that, and otherwise for those in `needed`.
pub fn put(
    plan: &mut RenderPlan,
    config: &Config,
    policy: &Policy,
    needed: &[&Route],
) -> Result<(), RenderError> {
    let folder = plan.scope.folder(config);
    let existing = presets_in(&folder, config);
    let mut written = Vec::new();
    for route in policy
        .routes
        .values()
        .filter(|route| policy.presets || needed.contains(route))
    {
        let path = path(&folder, route);
        let namesakes = existing
            .active
            .iter()
            .chain(&existing.shadowed)
            .filter(|preset| preset.name == route.name);
        for taken in namesakes.map(|preset| &preset.place.file).chain([&path]) {
            let file = Change::open(taken)?;
            if file.exists() && !is_rendered_preset(&file.text()) {
                return Err(RenderError::ForeignPreset {
                    file: taken.clone(),
                    route: route.name.clone(),
                });
            }
        }
        rescue_edits(plan, &path)?;
        let reason = if needed.contains(&route) {
            PROVIDERS_MODEL
        } else {
            ""
        };
        let body = format!("{reason}{}", body(route, policy.language));
        plan.changes.file(&path)?.set(signed(&body));
        written.push(path);
    }
    let loaded = Presets::load(config);
    let unnamed = SpawnRequest {
        history: Some(History::None),
        ..SpawnRequest::default()
    };
    if let Some(preset) = loaded.applying_to(&unnamed).filter(|_| !policy.presets)
        && (preset.model.is_some() || preset.effort.is_some())
    {
        plan.notices
            .push(Notice::DefaultPreset(preset.place.clone()));
    }
    take_out(plan, config, &written)
}

/// Keeps a copy of a preset that the user has edited, under a name that Codex does not load.
fn rescue_edits(plan: &mut RenderPlan, preset: &Path) -> Result<(), RenderError> {
    let file = Change::open(preset)?;
    if !file.exists() || is_as_written(&file.text()) {
        return Ok(());
    }
    let mut copy = preset.with_extension("toml.edited");
    while copy.symlink_metadata().is_ok() {
        copy.as_mut_os_string().push("~");
    }
    plan.rescued.file(&copy)?.set(file.text());
    let preset = preset.to_owned();
    plan.notices.push(Notice::EditSetAside { preset, copy });
    Ok(())
}

/// Deletes our presets, apart from `wanted`. One that the user has edited or copied is theirs now.
pub fn take_out(
    plan: &mut RenderPlan,
    config: &Config,
    wanted: &[PathBuf],
) -> Result<(), RenderError> {
    let entries = fs::read_dir(plan.scope.folder(config).join(FOLDER))
        .into_iter()
        .flatten()
        .flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| {
        path.extension().is_some_and(|kind| kind == "toml") && !wanted.contains(path)
    });
    paths.sort();
    // What cannot be read as text is not ours.
    for mut file in paths.into_iter().filter_map(|path| Change::open(path).ok()) {
        let text = file.text();
        if is_as_written(&text) {
            file.delete();
            plan.changes.push(file);
        } else if is_rendered_preset(&text) {
            plan.notices
                .push(Notice::EditedPreset(file.path().to_owned()));
        }
    }
    Ok(())
}

/// The presets of one folder, whether or not Codex trusts it yet.
fn presets_in(folder: &Path, config: &Config) -> Presets {
    let mut alone = config.clone();
    alone.layers.retain(|layer| layer.folder == folder);
    alone
        .layers
        .iter_mut()
        .for_each(|layer| layer.loaded = true);
    Presets::load(&alone)
}

fn is_as_written(text: &str) -> bool {
    text.split_once('\n')
        .is_some_and(|(_, body)| signed(body) == text)
}

fn signed(body: &str) -> String {
    format!("{HEADER}{:08x}\n{body}", crc32fast::hash(body.as_bytes()))
}

/// There is no `sandbox_mode`, because Codex ignores it in a preset.
fn body(route: &Route, language: Language) -> String {
    let [always, read_only, cite] = match language {
        Language::En => [
            "Keep to the scope of your task, and answer in the form that it asks for. Keep facts apart from guesses.",
            "Change no file.",
            "Give the address and date of each source.",
        ],
        Language::Ko => [
            "맡은 작업의 범위를 지키고 요청받은 형식으로 답한다. 사실과 추측을 구분한다.",
            "어떤 파일도 바꾸지 않는다.",
            "출처마다 주소와 날짜를 적는다.",
        ],
    };
    let rules = [
        Some(always),
        route.read_only.then_some(read_only),
        route.cite_sources.then_some(cite),
    ];
    // Codex drops a preset whose description is blank.
    let words: Vec<_> = route.use_for.split_whitespace().collect();
    let description = if words.is_empty() {
        route.name.clone()
    } else {
        words.join(" ")
    };

    let mut preset = DocumentMut::new();
    preset["name"] = value(&route.name);
    preset["description"] = value(description);
    preset["model"] = value(&route.setting.model);
    preset["model_reasoning_effort"] = value(&route.setting.effort);
    preset["developer_instructions"] =
        value(rules.into_iter().flatten().collect::<Vec<_>>().join(" "));
    preset.to_string()
}
