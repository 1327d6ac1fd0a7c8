//! Runs the user's own Codex and setup against a scripted model, to see what becomes of a spawn.
//!
//! It runs in the real project, read-only, with a scratch home that has no login. MCP servers,
//! notifications and every hook that the caller does not keep are switched off.

mod context;
mod home;
mod model;
mod spawns;

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

pub use context::Compaction;
use home::{ScratchHome, path_value};
use model::{PROMPT, Script};
use spawns::Spawns;
use toml::{Table, Value, toml};

use super::app_server::{AppServer, AppServerError};
use super::config::Config;
use super::hooks::Hook;
use super::program::{Catalog, Program, last_error};
use crate::error::Hinted;
use crate::model::{History, SpawnRequest};
use crate::sys::paths;
use crate::sys::process::{Cancel, Ending, ProcessError, Supervised};
use crate::sys::text::Place;

const TIMEOUT: Duration = Duration::from_secs(90);
const PROVIDER: &str = "spawnwise-probe";
/// Variables through which Codex would find a login, or write to the real home.
const WITHHELD_VARIABLES: [&str; 4] = [
    "OPENAI_API_KEY",
    "CODEX_API_KEY",
    "CODEX_ACCESS_TOKEN",
    "CODEX_SQLITE_HOME",
];

#[derive(Debug, thiserror::Error)]
pub enum ScriptedError {
    #[error("cannot make a scratch home for Codex")]
    Scratch(#[source] io::Error),
    #[error("cannot start the scripted model on 127.0.0.1")]
    Listen(#[source] io::Error),
    #[error(transparent)]
    AppServer(#[from] AppServerError),
    #[error(transparent)]
    Process(#[from] ProcessError),
    #[error("Codex stopped before it had tried a spawn: {0}")]
    Stopped(String),
    #[error("Codex had not finished after {} seconds", TIMEOUT.as_secs())]
    TimedOut,
    #[error(
        "the managed configuration at {0} chooses the provider, so Codex would not use the scripted model"
    )]
    ManagedProvider(Place),
    #[error("interrupted")]
    Cancelled,
}

impl Hinted for ScriptedError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Scratch(_) => "check that the temporary folder exists and has room",
            Self::Listen(_) => "run this outside any sandbox that forbids sockets",
            Self::Stopped(_) => "correct the setting that Codex names",
            Self::TimedOut => "check that nothing keeps Codex from reaching 127.0.0.1",
            Self::ManagedProvider(_) => {
                "use `spawnwise check` and `spawnwise explain`, which start no agent"
            }
            Self::Cancelled => return None,
            Self::AppServer(error) => return error.hint(),
            Self::Process(error) => return error.hint(),
        };
        Some(hint.to_owned())
    }
}

/// What became of one spawn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SpawnOutcome {
    /// The conversation is one turn long, so the history is all of it or none.
    Ran {
        model: String,
        effort: Option<String>,
        history: History,
    },
    /// Holds the message that the parent received.
    Refused(String),
    /// Codex accepted it, but the child made no request.
    Silent,
}

/// A copy of the user's setup, ready for any number of scripted sessions.
pub struct ScriptedCodex<'a> {
    program: &'a Program,
    config: &'a Config,
    scratch: ScratchHome,
    /// Set above every layer, so that a project's own settings cannot undo them.
    settings: Table,
}

impl<'a> ScriptedCodex<'a> {
    /// Only the hooks in `kept` can run, and only if they would run in a real session. `files`
    /// lists the files of the real home that those hooks need.
    pub fn prepare(
        program: &'a Program,
        config: &'a Config,
        catalog: &Catalog,
        kept: &[&Hook],
        files: &[PathBuf],
    ) -> Result<Self, ScriptedError> {
        // A managed provider overrides our flags, so the scripted prompt would go to a real model.
        if let Some(provider) = config
            .managed
            .config
            .as_ref()
            .and_then(|file| file.string(&["model_provider"]))
        {
            return Err(ScriptedError::ManagedProvider(provider.place));
        }
        let scratch = ScratchHome::new(config, catalog, files).map_err(ScriptedError::Scratch)?;
        let state = path_value(scratch.home.path());
        let mut settings = toml! {
            notify = []
            check_for_update_on_startup = false
            cli_auth_credentials_store = "ephemeral"
        };
        settings.extend([
            ("features.plugins".to_owned(), false.into()),
            ("analytics.enabled".to_owned(), false.into()),
            ("sqlite_home".to_owned(), state.clone()),
            ("log_dir".to_owned(), state),
        ]);
        let mut codex = Self {
            program,
            config,
            scratch,
            settings,
        };

        // Only Codex knows every server and hook that it would start, so it is asked.
        let mut server = AppServer::start(
            codex.command(),
            &codex.flags(&Table::new()),
            &config.project.cwd,
        )?;
        let effective = server.config()?;
        let servers = effective["mcp_servers"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name.clone());
        let kept: Vec<String> = kept
            .iter()
            .map(|hook| codex.scratch.hook_key(&hook.key))
            .collect();
        let others = server
            .hooks()?
            .into_iter()
            .map(|hook| hook.key)
            .filter(|key| !kept.contains(key));
        codex
            .settings
            .insert("mcp_servers".into(), switched_off(servers));
        codex
            .settings
            .insert("hooks.state".into(), switched_off(others));
        Ok(codex)
    }

    /// Runs one session whose main agent makes `spawns`, all in one response.
    pub fn run(
        &self,
        spawns: &[SpawnRequest],
        cancel: &Cancel,
    ) -> Result<Vec<SpawnOutcome>, ScriptedError> {
        // Codex's limit on concurrent agents is raised only if this script's own spawns could reach
        // it.
        let are_many = spawns.windows(2).any(|pair| pair[0].tool == pair[1].tool);
        let at_once = if are_many { spawns.len() } else { 0 };
        self.session(
            Spawns::new(spawns, &self.v2_namespace()),
            at_once,
            cancel,
            Spawns::outcomes,
        )
    }

    fn v2_namespace(&self) -> String {
        let renamed = self
            .config
            .string(&["features", "multi_agent_v2", "tool_namespace"]);
        renamed.map_or_else(|| "collaboration".to_owned(), |name| name.value)
    }

    /// Runs Codex against `script`, with room for `at_once` children unless that is 0. `outcome`
    /// gives `None` if Codex stopped too early.
    fn session<S: Script, T>(
        &self,
        script: S,
        at_once: usize,
        cancel: &Cancel,
        outcome: impl FnOnce(&S) -> Option<T>,
    ) -> Result<T, ScriptedError> {
        let script = Arc::new(script);
        let model = model::serve(script.clone()).map_err(ScriptedError::Listen)?;
        let url = format!("{}/v1", model.url());
        let provider = toml! {
            name = PROVIDER
            base_url = url
            wire_api = "responses"
            request_max_retries = 0
            stream_max_retries = 0
        };
        let mut session = Table::from_iter([
            ("model_provider".to_owned(), PROVIDER.into()),
            (format!("model_providers.{PROVIDER}"), provider.into()),
        ]);
        if at_once > 0 {
            let all_at_once = i64::try_from(at_once).unwrap_or(i64::MAX);
            session.insert(
                "agents.max_concurrent_threads_per_session".into(),
                all_at_once.into(),
            );
        }

        let mut command = self.command();
        command.args(["exec", "--sandbox", "read-only", "--skip-git-repo-check"]);
        command
            .args(self.flags(&session))
            .arg(PROMPT)
            .current_dir(&self.config.project.cwd);
        let finished = Supervised::new(command)
            .timeout(TIMEOUT)
            .cancel(cancel)
            .run()?;
        match finished.ending {
            Ending::Cancelled => Err(ScriptedError::Cancelled),
            Ending::TimedOut => Err(ScriptedError::TimedOut),
            _ => {
                outcome(&script).ok_or_else(|| ScriptedError::Stopped(last_error(&finished.stderr)))
            }
        }
    }

    fn command(&self) -> Command {
        let mut command = self.program.command(&self.scratch.home);
        for name in WITHHELD_VARIABLES {
            command.env_remove(name);
        }
        // A program that only `npx` put on `PATH` must be missing here, as it will be in a real
        // session.
        command.envs(paths::search_path().map(|path| ("PATH", path)));
        command.envs(["NO_PROXY", "no_proxy"].map(|name| (name, "127.0.0.1")));
        // Our hook would otherwise store the scripted sessions beside the real ones.
        let own_folder = self.scratch.home.state_folder();
        command.envs(["SPAWNWISE_CACHE_DIR", "SPAWNWISE_DATA_DIR"].map(|name| (name, &own_folder)));
        command
    }

    /// The user's overrides come first, so that ours win.
    fn flags(&self, more: &Table) -> Vec<String> {
        let users = self.config.overrides.iter().map(ToString::to_string);
        let ours = self
            .settings
            .iter()
            .chain(more)
            .map(|(key, value)| format!("{key}={value}"));
        users
            .chain(ours)
            .map(|setting| format!("--config={setting}"))
            .collect()
    }
}

/// An empty table would merge with the others and change nothing, so each has to be named.
fn switched_off(names: impl Iterator<Item = String>) -> Value {
    Value::Table(
        names
            .map(|name| (name, toml! { enabled = false }.into()))
            .collect(),
    )
}
