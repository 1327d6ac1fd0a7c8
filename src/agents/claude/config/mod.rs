//! What Claude Code loads when it starts in one folder: settings, variables and agent definitions.

mod definitions;
mod hooks;
mod variables;

use std::fs;
use std::path::{Path, PathBuf};

pub use definitions::{AgentDefinition, Definitions, GENERAL_PURPOSE, INHERIT};
pub use hooks::{HOOK_COMMAND, Hook};
use serde_json::Value;
pub use variables::{
    SHELL_PREFIX, SUBAGENT_EFFORT, SUBAGENT_MODEL, Variable, WORKFLOW_MODEL, alias_variable,
};

use super::Home;
use crate::sys::json::JsonFile;
use crate::sys::paths::{self, real_path};
use crate::sys::text::{self, Place};

/// A project's folder for Claude Code.
pub const FOLDER: &str = ".claude";
pub const SETTINGS_FILE: &str = "settings.json";
const LOCAL_SETTINGS_FILE: &str = "settings.local.json";

/// Whose settings a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Administrator,
    /// A project's shared file, or one person's local file in it.
    Project,
    User,
}

#[derive(Clone, Debug)]
pub struct SettingsFile {
    pub owner: Owner,
    pub json: JsonFile,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub home: Home,
    /// The folder that Claude Code starts in.
    pub cwd: PathBuf,
    /// The root of the repository, or else `cwd`.
    pub root: PathBuf,
    /// From the strongest to the weakest.
    pub files: Vec<SettingsFile>,
    /// The settings files that Claude Code skips, because they are not JSON.
    pub unreadable: Vec<(Place, String)>,
    pub definitions: Definitions,
    /// `.claude.json`, whose `env` is weaker than the settings'. We use nothing else of it.
    own_state: Option<JsonFile>,
    /// The `hooks.json` of each enabled plugin.
    plugin_files: Vec<SettingsFile>,
}

impl Config {
    pub fn load(home: &Home, cwd: &Path, root: &Path) -> Self {
        // The shared file counts only in the folder where Claude Code starts. The local one is also
        // read at the root.
        let of_project = [
            (cwd, LOCAL_SETTINGS_FILE),
            (root, LOCAL_SETTINGS_FILE),
            (cwd, SETTINGS_FILE),
        ];
        let of_project = of_project
            .into_iter()
            .map(|(folder, name)| (Owner::Project, folder.join(FOLDER).join(name)));
        let users = home.path().join(SETTINGS_FILE);
        let mut paths: Vec<_> = managed_files(home)
            .map(|path| (Owner::Administrator, path))
            .chain(of_project.filter(|(_, path)| real_path(path) != real_path(&users)))
            .chain([(Owner::User, users.clone())])
            .collect();
        paths.dedup();

        let (mut files, mut unreadable) = (Vec::new(), Vec::new());
        for (owner, path) in paths {
            match read_json(&path) {
                Ok(json) => files.extend(json.map(|json| SettingsFile { owner, json })),
                Err(text::Error::Invalid { place, cause }) => unreadable.push((place, cause)),
                Err(error) => unreadable.push((Place::at(&path, "", 0), error.to_string())),
            }
        }
        let mut config = Self {
            home: home.clone(),
            cwd: cwd.to_owned(),
            root: root.to_owned(),
            files,
            unreadable,
            definitions: Definitions::default(),
            own_state: read_own_state(home),
            plugin_files: Vec::new(),
        };
        for (_, folder) in definitions::enabled_plugins(&config) {
            let json = read_json(&folder.join("hooks/hooks.json")).ok().flatten();
            let owner = Owner::User;
            config
                .plugin_files
                .extend(json.map(|json| SettingsFile { owner, json }));
        }
        config.definitions = Definitions::load(&config);
        config
    }

    /// The strongest value at a JSON Pointer, and its line.
    pub fn setting(&self, pointer: &str) -> Option<(&Value, Place)> {
        let mut files = self.files.iter().map(|file| &file.json);
        let json = files.find(|json| !json.get(pointer).is_null())?;
        Some((json.get(pointer), json.place(pointer)))
    }

    /// Every folder from the working folder up to the root.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        let upwards = self.cwd.ancestors();
        upwards.take_while(|folder| folder.starts_with(&self.root))
    }

    fn files_of(&self, owner: Owner) -> impl Iterator<Item = &JsonFile> {
        let files = self.files.iter().filter(move |file| file.owner == owner);
        files.map(|file| &file.json)
    }
}

/// It is inside a home that `CLAUDE_CONFIG_DIR` names, and beside the usual one.
fn read_own_state(home: &Home) -> Option<JsonFile> {
    const NAME: &str = ".claude.json";
    let beside = home
        .path()
        .ends_with(FOLDER)
        .then(|| home.path().with_file_name(NAME));
    let mut paths = [home.path().join(NAME)].into_iter().chain(beside);
    paths.find_map(|path| read_json(&path).ok()?)
}

fn read_json(path: &Path) -> Result<Option<JsonFile>, text::Error> {
    let text = text::optional(text::read(path))?;
    text.map(|text| JsonFile::parse(path, text)).transpose()
}

/// From the strongest to the weakest. Settings in the Windows registry or in a macOS profile are
/// not files, so only a probe shows what they do.
fn managed_files(home: &Home) -> impl Iterator<Item = PathBuf> {
    let folder = paths::claude_managed_folder();
    let entries = fs::read_dir(folder.join("managed-settings.d"));
    let mut additions: Vec<_> = (entries.into_iter().flatten().flatten())
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|kind| kind == "json"))
        .collect();
    additions.sort();
    let from_server = home.path().join("remote-settings.json");
    [from_server]
        .into_iter()
        .chain(additions.into_iter().rev())
        .chain([folder.join("managed-settings.json")])
}
