//! A scratch Codex home with the part of the user's setup that affects spawning.
//!
//! The real home holds a login, and its `config.toml` can hold secrets, so only what is listed
//! here is copied.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempDir};
use toml::{Table, Value};
use walkdir::WalkDir;

use crate::agents::codex::app_server::moved_key;
use crate::agents::codex::config::{self, Config, TomlFile};
use crate::agents::codex::program::Catalog;
use crate::agents::codex::{Home, hooks, presets};
use crate::sys::paths::real_path;

const COPIED_KEYS: [&str; 11] = [
    "model_auto_compact_token_limit",
    "model_context_window",
    "tool_output_token_limit",
    "model",
    "model_reasoning_effort",
    "agents",
    "features",
    "hooks",
    "profile",
    "projects",
    "project_root_markers",
];
/// Features that would use the network or the user's shell, and do not affect a spawn.
const DISABLED_FEATURES: [&str; 4] = ["apps", "memories", "plugins", "shell_snapshot"];

pub(super) struct ScratchHome {
    pub home: Home,
    real: PathBuf,
    _folder: TempDir,
}

impl ScratchHome {
    /// `files` are further files of the real home to copy, if they exist.
    pub fn new(config: &Config, catalog: &Catalog, files: &[PathBuf]) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("spawnwise-probe-")
            .tempdir()?;
        let real = config.home.path();
        let scratch = Self {
            home: Home::new(real_path(folder.path())),
            real: real.to_owned(),
            _folder: folder,
        };

        let presets = WalkDir::new(real.join(presets::FOLDER))
            .follow_links(true)
            .into_iter()
            .flatten();
        let presets = presets.map(walkdir::DirEntry::into_path).filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "toml")
        });
        for file in presets
            .chain([real.join(hooks::FILE_NAME)])
            .chain(files.iter().cloned())
        {
            // An unreadable file is skipped, because Codex could not read it in the real home
            // either.
            if let (Ok(name), Ok(bytes)) = (file.strip_prefix(real), fs::read(&file)) {
                scratch.write(name, &bytes)?;
            }
        }

        let mut settings = config
            .user_file()
            .map(|file| scratch.copy_settings(file))
            .unwrap_or_default();
        if config.custom_provider().is_some() {
            settings.extend(provider_placeholder(config));
        }
        if config.has_own_base_url() {
            settings.insert("openai_base_url".into(), "never-called".into());
        }
        let catalog = scratch.write(Path::new("models.json"), &serde_json::to_vec(catalog)?)?;
        settings.insert("model_catalog_json".into(), path_value(&catalog));
        if let Some(features) = settings
            .entry("features")
            .or_insert(Table::new().into())
            .as_table_mut()
        {
            features.extend(DISABLED_FEATURES.map(|name| (name.to_owned(), false.into())));
        }
        scratch.write(
            Path::new(config::FILE_NAME),
            settings.to_string().as_bytes(),
        )?;
        Ok(scratch)
    }

    /// The key that one of the user's hooks has here.
    pub fn hook_key(&self, key: &str) -> String {
        let moved = moved_key(key, &self.real, self.home.path());
        moved_key(&moved, &real_path(&self.real), self.home.path())
    }

    fn copy_settings(&self, file: &TomlFile) -> Table {
        let mut settings: Table = file.text.parse().unwrap_or_default();
        let servers = settings.remove("mcp_servers");
        settings.retain(|key, _| COPIED_KEYS.contains(&key));
        settings.extend(servers.map(|servers| ("mcp_servers".to_owned(), placeholders(&servers))));

        for (name, preset) in settings
            .get_mut("agents")
            .and_then(Value::as_table_mut)
            .into_iter()
            .flatten()
        {
            if let (Some(path), Some(preset)) = (
                file.string(&["agents", name, "config_file"]),
                preset.as_table_mut(),
            ) {
                preset.insert("config_file".into(), path_value(&path.path()));
            }
        }
        // A trust key holds the path of the hook's file, so it must move. The hash stays valid.
        let state = settings
            .get_mut("hooks")
            .and_then(|hooks| hooks.get_mut("state")?.as_table_mut());
        if let Some(state) = state {
            *state = std::mem::take(state)
                .into_iter()
                .map(|(key, trust)| (self.hook_key(&key), trust))
                .collect();
        }
        settings
    }

    /// A temporary file is readable by its owner alone, and stays so when it is given a name.
    fn write(&self, name: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
        let path = self.home.path().join(name);
        fs::create_dir_all(path.with_file_name(""))?;
        let mut file = NamedTempFile::new_in(self.home.path())?;
        file.write_all(bytes)?;
        file.persist(&path)?;
        Ok(path)
    }
}

/// Tells our hook what kind of provider the user has, without its address or its keys. Each session
/// replaces it with the scripted model.
fn provider_placeholder(config: &Config) -> Table {
    let name = if config.is_azure(&config.provider()) {
        "azure-placeholder"
    } else {
        "placeholder"
    };
    let provider = toml::toml! {
        name = name
        base_url = "never-called"
    };
    let providers = Table::from_iter([(name.to_owned(), provider.into())]);
    Table::from_iter([
        ("model_provider".to_owned(), name.into()),
        ("model_providers".to_owned(), providers.into()),
    ])
}

/// The user's MCP servers by name alone, since a project's settings may refer to them.
fn placeholders(servers: &Value) -> Value {
    let placeholder = |(name, server): (&String, &Value)| {
        let transport = if server.get("url").is_some() {
            "url"
        } else {
            "command"
        };
        let fields = [
            (transport.to_owned(), "never-started".into()),
            ("enabled".to_owned(), false.into()),
        ];
        (name.clone(), Table::from_iter(fields).into())
    };
    Value::Table(
        servers
            .as_table()
            .into_iter()
            .flatten()
            .map(placeholder)
            .collect(),
    )
}

pub(super) fn path_value(path: &Path) -> Value {
    path.to_string_lossy().as_ref().into()
}
