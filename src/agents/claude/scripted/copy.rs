//! A scratch home and project with the part of the user's setup that decides what subagents run on.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::agents::claude::Home;
use crate::agents::claude::config::{
    AgentDefinition, Config, HOOK_COMMAND, Hook, Owner, SETTINGS_FILE, SettingsFile,
};
use crate::agents::hook::PRE_TOOL_USE;
use crate::sys::paths::real_path;
use crate::sys::private;

/// Besides these, every switch and number is copied, since neither can be a command or a secret.
const COPIED_KEYS: [&str; 6] = [
    "availableModels",
    "effortLevel",
    "maxEffortLevel",
    "model",
    "modelOverrides",
    "modelSettings",
];

/// The files that our hook reads.
#[derive(Clone, Copy)]
pub struct PolicyFiles<'a> {
    pub codex_home: &'a Path,
    pub files: &'a [PathBuf],
}

#[derive(Clone, Copy)]
pub(super) enum CopyPurpose<'a> {
    /// No command but our hook, and no credential.
    ForRunning(PolicyFiles<'a>),
    /// The whole settings, apart from their variables.
    ForValidating,
}

pub(super) struct ScratchCopy {
    pub home: Home,
    pub codex_home: PathBuf,
    pub cwd: PathBuf,
    pub temporary: PathBuf,
    /// Each real settings file, and its copy.
    pub settings_files: Vec<(PathBuf, PathBuf)>,
    _folder: TempDir,
}

impl ScratchCopy {
    pub fn new(config: &Config, contents: CopyPurpose) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("spawnwise-probe-")
            .tempdir()?;
        let top = real_path(folder.path()).join("own");
        private::create_folder(&top)?;
        let root = top.join("project");
        let moved =
            |path: &Path, from: &Path, to: &Path| Some(to.join(path.strip_prefix(from).ok()?));
        let in_project = |path: &Path| moved(path, &config.root, &root);
        let mut copy = Self {
            home: Home::new(top.join("claude")),
            codex_home: top.join("codex"),
            cwd: in_project(&config.cwd).unwrap_or_else(|| root.clone()),
            temporary: top.join("tmp"),
            settings_files: Vec::new(),
            _folder: folder,
        };
        for folder in [
            copy.home.path(),
            &copy.codex_home,
            &copy.cwd,
            &copy.temporary,
        ] {
            fs::create_dir_all(folder)?;
        }
        // Both programs find the project's root by this.
        write(&root.join(".git/HEAD"), "ref: refs/heads/main\n")?;

        for file in &config.files {
            let path = match file.owner {
                // Claude Code reads the administrator's files where they are.
                Owner::Administrator => None,
                Owner::Project => in_project(&file.json.path),
                Owner::User => Some(copy.home.path().join(SETTINGS_FILE)),
            };
            let Some(path) = path else { continue };
            let settings = match contents {
                CopyPurpose::ForRunning(_) => for_running(file, config),
                CopyPurpose::ForValidating => without_variables(file),
            };
            write(&path, settings.to_string())?;
            copy.settings_files.push((file.json.path.clone(), path));
        }
        if let CopyPurpose::ForRunning(PolicyFiles { codex_home, files }) = contents {
            for file in files {
                let path = moved(file, codex_home, &copy.codex_home).or_else(|| in_project(file));
                path.map_or(Ok(()), |path| write(&path, fs::read(file)?))?;
            }
            let is_in_use = |one: &&AgentDefinition| {
                one.file.is_some() && config.definitions.get(&one.name) == Some(one)
            };
            let own = config.definitions.iter().filter(|one| !one.is_from_plugin);
            for (index, definition) in own.filter(is_in_use).enumerate() {
                let path = copy.home.path().join(format!("agents/{index}.md"));
                write(&path, front_matter(definition))?;
            }
        }
        Ok(copy)
    }
}

fn for_running(file: &SettingsFile, config: &Config) -> Value {
    let mut settings = file.json.get("").as_object().cloned().unwrap_or_default();
    let env = settings.remove("env").unwrap_or_default();
    settings.retain(|key, value| {
        value.is_boolean() || value.is_number() || COPIED_KEYS.contains(&key.as_str())
    });
    let variables: Map<_, _> = Config::routing_variables()
        .filter_map(|name| Some((name.clone(), env.get(&name)?.clone())))
        .collect();
    // A project's files may come from anyone, so there only the command that we write is run.
    let is_kept = |hook: &Hook| {
        let may_run = match file.owner {
            Owner::User => hook.is_spawnwise(),
            _ => HOOK_COMMAND.starts_with(hook.command()) && hook.is_spawnwise(),
        };
        hook.file.json.path == file.json.path && hook.event == PRE_TOOL_USE && may_run
    };
    let entries: Vec<_> = (config.hooks().into_iter().filter(is_kept))
        .map(|hook| json!({ "matcher": hook.matcher, "hooks": [hook.handler] }))
        .collect();
    let denied = file.json.get("/permissions/deny").as_array().cloned();
    let mut settings = Value::from(settings);
    settings["env"] = variables.into();
    settings["hooks"] = json!({ PRE_TOOL_USE: entries });
    settings["permissions"] = json!({ "deny": denied.unwrap_or_default() });
    settings
}

fn without_variables(file: &SettingsFile) -> Value {
    let mut settings = file.json.get("").clone();
    if let Some(variables) = settings.get_mut("env").and_then(Value::as_object_mut) {
        variables.clear();
    }
    if settings.is_null() {
        json!({})
    } else {
        settings
    }
}

/// A definition without its tools, hooks and prompt. A JSON string is also a YAML string.
fn front_matter(definition: &AgentDefinition) -> String {
    let fields = [
        ("name", Some(&definition.name)),
        ("description", Some(&definition.name)),
        ("model", definition.model.as_ref().map(|it| &it.value)),
        ("effort", definition.effort.as_ref().map(|it| &it.value)),
    ];
    let lines: String = fields
        .into_iter()
        .filter_map(|(key, value)| Some(format!("{key}: {}\n", json!(value?))))
        .collect();
    format!("---\n{lines}---\nDo the task.\n")
}

fn write(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    fs::create_dir_all(path.with_file_name(""))?;
    fs::write(path, content)
}
