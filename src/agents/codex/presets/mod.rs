//! Presets: the custom agents that a spawn names by `agent_type`.

mod file;

use std::path::{Path, PathBuf};

pub use file::DropReason;
use file::filled;
use walkdir::WalkDir;

use super::config::{Config, Layer, Located, TomlFile};
use crate::model::{History, SpawnRequest};
use crate::sys::paths::real_path;
use crate::sys::text::Place;

/// The folder of preset files in each layer.
pub const FOLDER: &str = "agents";
/// The preset of a spawn that names none, unless it is a full fork.
const DEFAULT: &str = "default";
/// These need no file, and pin nothing.
pub const BUILT_IN: [&str; 3] = [DEFAULT, "explorer", "worker"];

#[derive(Clone, Debug)]
pub struct Preset {
    pub name: String,
    /// The line that names the preset: in its own file, or `[agents.NAME]` in a `config.toml`.
    pub place: Place,
    /// `None` for an `[agents.NAME]` without a `config_file`.
    pub file: Option<PathBuf>,
    pub model: Option<Located<String>>,
    pub effort: Option<Located<String>>,
    described: bool,
}

/// A preset that Codex ignores. Its warning is easy to miss in `codex exec`.
#[derive(Clone, Debug)]
pub struct Dropped {
    pub name: Option<String>,
    pub place: Place,
    pub reason: DropReason,
}

#[derive(Clone, Debug, Default)]
pub struct Presets {
    pub active: Vec<Preset>,
    /// Valid presets that are hidden by another of the same name.
    pub shadowed: Vec<Preset>,
    pub dropped: Vec<Dropped>,
}

impl Presets {
    pub fn load(config: &Config) -> Self {
        let mut presets = Self::default();
        for layer in config.layers.iter().filter(|layer| layer.loaded) {
            // Within a layer the first of a name wins; between layers, the last.
            let mut seen = Vec::new();
            for found in presets_of(layer) {
                match found {
                    Err(dropped) => presets.leave_out(dropped),
                    Ok(preset) if seen.contains(&preset.name) => presets.shadowed.push(preset),
                    Ok(preset) => {
                        seen.push(preset.name.clone());
                        presets.add(preset);
                    }
                }
            }
        }
        presets
    }

    /// A symlinked preset replaces a weaker preset of the same name, even though spawning it fails.
    fn leave_out(&mut self, dropped: Dropped) {
        if dropped.reason == DropReason::Link {
            self.active
                .retain(|weaker| Some(&weaker.name) != dropped.name.as_ref());
        }
        self.dropped.push(dropped);
    }

    /// A preset without a description or a file inherits it from the preset that it replaces.
    fn add(&mut self, mut preset: Preset) {
        match self
            .active
            .iter_mut()
            .find(|weaker| weaker.name == preset.name)
        {
            Some(_) if preset.file.is_none() => {}
            Some(weaker) => {
                preset.described = true;
                self.shadowed.push(std::mem::replace(weaker, preset));
            }
            None if preset.described => self.active.push(preset),
            None => self.dropped.push(Dropped {
                name: Some(preset.name),
                place: preset.place,
                reason: DropReason::MissingField("description"),
            }),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Preset> {
        self.active.iter().find(|preset| preset.name == name)
    }

    /// Every `agent_type` that Codex accepts.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let built_in = BUILT_IN.into_iter().filter(|name| self.get(name).is_none());
        self.active
            .iter()
            .map(|preset| preset.name.as_str())
            .chain(built_in)
    }

    pub fn knows(&self, name: &str) -> bool {
        self.names().any(|known| known == name)
    }

    /// The preset that applies to `request`.
    pub fn applying_to(&self, request: &SpawnRequest) -> Option<&Preset> {
        match &request.agent_type {
            Some(name) => self.get(name),
            None if request.history_or_default() == History::All => None,
            None => self.get(DEFAULT),
        }
    }
}

impl Preset {
    fn new(name: String, place: Place, file: Option<&TomlFile>) -> Self {
        let pin = |key| file?.string(&[key]);
        Self {
            name,
            place,
            file: file.map(|file| file.path.clone()),
            model: pin("model"),
            effort: pin("model_reasoning_effort"),
            described: pin("description").is_some(),
        }
    }
}

/// The presets that the layer's `config.toml` declares, then the other files of its folder.
fn presets_of(layer: &Layer) -> Vec<Result<Preset, Dropped>> {
    let mut presets = Vec::new();
    let mut declared_files = Vec::new();
    if let Some(config) = &layer.file {
        let is_table = |name: &&str| {
            config
                .item(&["agents", name])
                .is_some_and(toml_edit::Item::is_table_like)
        };
        for name in config.keys(&["agents"]).filter(is_table) {
            let path = config.string(&["agents", name, "config_file"]);
            declared_files.extend(path.as_ref().map(|path| real_path(&path.path())));
            presets.push(declared(config, name, path));
        }
    }
    let files = WalkDir::new(layer.folder.join(FOLDER))
        .follow_links(true)
        .sort_by_file_name();
    let files = files.into_iter().filter_map(|entry| match entry {
        Ok(entry) => entry.file_type().is_file().then(|| entry.into_path()),
        Err(error) => error
            .path()
            .filter(|path| path.is_symlink())
            .map(Path::to_owned),
    });
    let undeclared = files.filter(|path| {
        path.extension()
            .is_some_and(|extension| extension == "toml")
            && (declared_files.is_empty() || !declared_files.contains(&real_path(path)))
    });
    presets.extend(undeclared.map(|path| discovered(&path)));
    presets
}

fn declared(
    config: &TomlFile,
    name: &str,
    path: Option<Located<String>>,
) -> Result<Preset, Dropped> {
    if let Some((place, reason)) = file::table_fault(config, name) {
        let name = Some(name.to_owned());
        return Err(Dropped {
            name,
            place,
            reason,
        });
    }
    let file = match path {
        None => None,
        Some(path) if !path.path().is_file() => {
            let reason = DropReason::MissingFile(path.path());
            return Err(Dropped {
                name: Some(name.to_owned()),
                place: path.place,
                reason,
            });
        }
        Some(path) => Some(file::read(&path.path()).map_err(|mut dropped| {
            dropped.name.get_or_insert_with(|| name.to_owned());
            dropped
        })?),
    };
    // A name in the file replaces the name of the table.
    let (own_name, place) = file
        .as_ref()
        .and_then(|file| Some((filled(file, &["name"])?, file.place(&["name"]))))
        .unwrap_or_else(|| (name.to_owned(), config.place(&["agents", name])));
    let mut preset = Preset::new(own_name, place, file.as_ref());
    preset.described |= config.item(&["agents", name, "description"]).is_some();
    Ok(preset)
}

fn discovered(path: &Path) -> Result<Preset, Dropped> {
    let file = file::read(path)?;
    let required = |key| {
        filled(&file, &[key]).ok_or_else(|| Dropped {
            name: filled(&file, &["name"]),
            place: file.place(&[key]),
            reason: DropReason::MissingField(key),
        })
    };
    required("developer_instructions")?;
    Ok(Preset::new(
        required("name")?,
        file.place(&["name"]),
        Some(&file),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::codex::config::fixture::Fixture;

    fn preset(name: &str, rest: &str) -> String {
        format!("name = '{name}'\ndescription = 'd'\ndeveloper_instructions = 'i'\n{rest}")
    }

    #[test]
    fn the_first_in_a_layer_and_the_last_layer_win() {
        let fixture = Fixture::new(&[
            ("home/agents/a.toml", &preset("scout", "model = 'user'")),
            (
                "project/.codex/agents/a.toml",
                &preset("scout", "model = 'first'"),
            ),
            (
                "project/.codex/agents/b.toml",
                &preset("scout", "model = 'second'"),
            ),
        ]);
        let presets = Presets::load(&fixture.config("project"));
        let model = |preset: &Preset| preset.model.clone().unwrap().value;
        assert_eq!(model(presets.get("scout").unwrap()), "first");
        assert_eq!(
            presets.shadowed.iter().map(model).collect::<Vec<_>>(),
            ["user", "second"]
        );
    }

    #[test]
    fn a_dropped_preset_has_its_line_and_reason() {
        let fixture = Fixture::new(&[
            (
                "home/config.toml",
                "[agents.gone]\nconfig_file = 'gone.toml'",
            ),
            (
                "home/agents/a.toml",
                &preset("slip", "reasoning_effort = 'low'"),
            ),
            ("home/agents/b.toml", "name = 'mute'\ndescription = 'd'"),
        ]);
        let dropped = Presets::load(&fixture.config("project")).dropped;
        let found: Vec<_> = dropped
            .into_iter()
            .map(|dropped| (dropped.place.line, dropped.reason))
            .collect();
        let slip = DropReason::UnknownKey {
            key: "reasoning_effort".into(),
            nearest: Some("model_reasoning_effort"),
        };
        let gone = DropReason::MissingFile(fixture.path("home/gone.toml"));
        assert_eq!(
            found,
            [
                (2, gone),
                (4, slip),
                (1, DropReason::MissingField("developer_instructions"))
            ]
        );
    }
}
