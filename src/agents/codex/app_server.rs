//! A client for `codex app-server`, Codex's own interface to its settings.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::Home;
use super::hooks::{Hook, HookStatus};
use super::program::{Program, last_error};
use crate::error::Hinted;
use crate::sys::paths::{self, real_path};
use crate::sys::text;

const TIMEOUT: Duration = Duration::from_secs(60);
/// How long the server may take to close its databases after its input ends.
const GRACE: Duration = Duration::from_secs(5);

/// With these settings the server needs no login and does not use the network.
const OFFLINE: [&str; 2] = [
    "features.plugins=false",
    "cli_auth_credentials_store=\"ephemeral\"",
];

#[derive(Debug, thiserror::Error)]
pub enum AppServerError {
    #[error("cannot start `codex app-server`")]
    Start(#[from] io::Error),
    #[error("`codex app-server` stopped: {0}")]
    Stopped(String),
    #[error("`codex app-server` did not answer `{0}` in time")]
    TimedOut(&'static str),
    #[error("Codex refused `{method}`: {message}")]
    Refused {
        method: &'static str,
        message: String,
    },
    #[error("cannot parse the answer of `codex app-server`")]
    Unexpected(#[from] serde_json::Error),
    #[error("Codex does not list the hook {0}")]
    NoSuchHook(String),
}

impl Hinted for AppServerError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NoSuchHook(_) => {
                "start Codex in the project, trust the folder, and look under `/hooks`"
            }
            _ => "check that `codex` starts in this folder, and that it is up to date",
        };
        Some(hint.to_owned())
    }
}

/// A hook as Codex lists it.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedHook {
    pub key: String,
    current_hash: String,
}

pub struct AppServer {
    child: Child,
    lines: Receiver<String>,
    stderr: Option<JoinHandle<io::Result<String>>>,
    cwd: PathBuf,
    last_id: u32,
}

impl AppServer {
    /// Starts `codex`, a command from [`Program::command`], to answer for the folder `cwd`.
    /// It writes its databases into its home, and starts no MCP server.
    pub fn start(mut codex: Command, flags: &[String], cwd: &Path) -> Result<Self, AppServerError> {
        codex
            .arg("app-server")
            .args(flags)
            .args(OFFLINE.iter().flat_map(|setting| ["-c", setting]));
        codex
            .current_dir(cwd)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = codex.spawn()?;

        let (sender, lines) = mpsc::channel();
        if let Some(stdout) = child.stdout.take() {
            let mut lines = BufReader::new(stdout).lines().map_while(Result::ok);
            thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        }
        let stderr = child
            .stderr
            .take()
            .map(|stderr| thread::spawn(|| io::read_to_string(stderr)));

        let mut server = Self {
            child,
            lines,
            stderr,
            cwd: cwd.to_owned(),
            last_id: 0,
        };
        let client = json!({"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")});
        server.call("initialize", &json!({"clientInfo": client}))?;
        Ok(server)
    }

    /// The effective configuration, with all layers merged.
    pub fn config(&mut self) -> Result<Value, AppServerError> {
        Ok(
            self.call("config/read", &json!({"cwd": self.cwd.to_string_lossy()}))?["config"]
                .clone(),
        )
    }

    /// The hooks of the layers that Codex loads, trusted or not.
    pub fn hooks(&mut self) -> Result<Vec<ListedHook>, AppServerError> {
        let answer = self.call("hooks/list", &json!({"cwds": [self.cwd.to_string_lossy()]}))?;
        Ok(Vec::deserialize(&answer["data"][0]["hooks"])?)
    }

    /// Pauses the thread's goal, and returns false if it has none that is active.
    pub fn pause_goal(&mut self, thread: &str) -> Result<bool, AppServerError> {
        let is_active = self.call("thread/goal/get", &json!({"threadId": thread}))?["goal"]["status"]
            == "active";
        if is_active {
            self.call(
                "thread/goal/set",
                &json!({"threadId": thread, "status": "paused"}),
            )?;
        }
        Ok(is_active)
    }

    fn store_trust(&mut self, keys: &[&str], hash: &str) -> Result<(), AppServerError> {
        let value: Value = keys
            .iter()
            .map(|key| (*key, json!({"trusted_hash": hash})))
            .collect();
        let edit = json!({"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": value});
        self.call("config/batchWrite", &json!({"edits": [edit]}))
            .map(drop)
    }

    fn call(&mut self, method: &'static str, params: &Value) -> Result<Value, AppServerError> {
        self.last_id += 1;
        let request = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(stdin) = &mut self.child.stdin {
            // If the server has stopped, its stderr explains more than a broken pipe, and is
            // reported below.
            let _ = stdin.write_all(format!("{request}\n").as_bytes());
        }
        let deadline = Instant::now() + TIMEOUT;
        loop {
            let line = match self
                .lines
                .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            {
                Ok(line) => line,
                Err(RecvTimeoutError::Timeout) => return Err(AppServerError::TimedOut(method)),
                Err(RecvTimeoutError::Disconnected) => {
                    let stderr = self
                        .stderr
                        .take()
                        .and_then(|reader| reader.join().ok()?.ok());
                    return Err(AppServerError::Stopped(last_error(
                        &stderr.unwrap_or_default(),
                    )));
                }
            };
            let message: Value = serde_json::from_str(&line)?;
            if message["id"] != self.last_id || message.get("method").is_some() {
                continue;
            }
            return match message["error"]["message"].as_str() {
                Some(message) => Err(AppServerError::Refused {
                    method,
                    message: last_error(message),
                }),
                None => Ok(message["result"].clone()),
            };
        }
    }
}

impl Drop for AppServer {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        while self.lines.recv_timeout(GRACE).is_ok() {}
        // The server has exited or is stuck. If these calls fail, nothing more can be done.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Trusts these hooks, as `/hooks` would.
///
/// Codex rewrites the user's `config.toml` with its comments, but with LF line ends and mode 0600.
pub fn trust_hooks(
    program: &Program,
    home: &Home,
    cwd: &Path,
    hooks: &[Hook],
) -> Result<(), AppServerError> {
    let mut server = AppServer::start(program.command(home), &[], cwd)?;
    let listed = server.hooks()?;
    for hook in hooks {
        let key = hook.key.as_str();
        // Codex does not list the hooks of an untrusted project, so we store the hash that we
        // computed.
        if hook.status == HookStatus::NotLoaded {
            server.store_trust(&[key], &hook.hash)?;
            continue;
        }
        // Codex resolves symlinks in `$CODEX_HOME`, but not in the default `~/.codex`.
        let resolved = moved_key(key, home.path(), &real_path(home.path()));
        let own = listed
            .iter()
            .find(|hook| hook.key == key || hook.key == resolved);
        let own = own.ok_or_else(|| AppServerError::NoSuchHook(key.to_owned()))?;
        server.store_trust(&[key, &own.key], &own.current_hash)?;
    }
    Ok(())
}

/// The `PATH` of the daemon that the terminal UI leaves running. Hooks in the terminal UI get this
/// one, and not the `PATH` of the terminal.
pub fn daemon_search_path(home: &Home) -> Option<OsString> {
    #[derive(Deserialize)]
    struct Daemon {
        pid: u32,
    }
    ["daemon.pid", "app-server.pid"].iter().find_map(|name| {
        let json = text::read(&home.path().join("app-server-daemon").join(name)).ok()?;
        paths::search_path_of(
            serde_json::from_str::<Daemon>(&json).ok()?.pid,
            "app-server",
        )
    })
}

/// The hook's key after moving its file from the folder `from` to `to`. Other keys are unchanged.
pub fn moved_key(key: &str, from: &Path, to: &Path) -> String {
    match Path::new(key).strip_prefix(from) {
        Ok(rest) if rest.components().count() == 1 => to.join(rest).display().to_string(),
        _ => key.to_owned(),
    }
}
