//! Runs a real Codex against a scripted model on loopback, and keeps what went over the wire.
//!
//! ```ignore
//! for lab in Lab::each() {
//!     lab.script("/root", [spawn("scout", json!({})), say("done").after_children(1)]);
//!     lab.codex(&["exec", "go"]).success();
//!     assert_eq!(lab.children()["/root/scout"], "gpt-6.1-sol:xhigh");
//! }
//! ```
//!
//! Tests that use it are `#[ignore = "needs Codex"]`, and `scripts/install-agents` installs it.

mod isolation;
mod script;
mod server;
mod signed_in;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::{BufRead, BufReader, Write};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{fs, thread};

pub use isolation::{Isolated, isolated};
pub use script::*;
use serde_json::{Value, json};
pub use server::{Request, Response, Server};
use walkdir::WalkDir;

use crate::support::{BINARY, Run, Sandbox, repository};

pub const OLD_CODEX: &str = "0.159.2";
pub const NEW_CODEX: &str = "0.177.3";

/// Only a test that is failing anyway waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// A program that `scripts/install-agents` has installed: `claude`, `gemini`, or Gemini's `node`.
pub fn agent(name: &str) -> PathBuf {
    match name {
        "claude" => installed("claude-2.1.358", name),
        _ => installed("gemini-0.72.0", name),
    }
}

fn installed(folder: &str, name: &str) -> PathBuf {
    let program = repository(&format!("target/agents/{folder}/bin/{name}"));
    assert!(
        program.exists(),
        "{} is missing: run scripts/install-agents",
        program.display()
    );
    program
}

type Responder = Arc<dyn Fn(&Wire) -> Reply + Send + Sync>;

#[derive(Default)]
struct State {
    scripts: HashMap<String, VecDeque<Reply>>,
    responder: Option<Responder>,
    wire: Vec<Wire>,
    /// The thread of each reply that ended a child's turn.
    finished_children: Vec<String>,
    /// What a signed-in Codex is told that its account has.
    catalog: Option<Value>,
    quota_headers: Vec<(String, String)>,
}

/// The scripted model, shared between the test and the server's threads.
struct Model {
    sessions_folder: PathBuf,
    state: Mutex<State>,
    changed: Condvar,
}

impl Model {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn wait_until(&self, done: impl Fn(&State) -> bool) -> bool {
        let waited = self
            .changed
            .wait_timeout_while(self.state(), PATIENCE, |state| !done(state));
        !waited.unwrap().1.timed_out()
    }

    /// When the main agent ends, Codex aborts a child that is still reading its last reply, and never
    /// logs that reply's usage. The wait is bounded, since a child may have been given another turn.
    fn let_children_log(&self) {
        let threads = self.state().finished_children.clone();
        let is_in_turn = |log: &walkdir::DirEntry| {
            let name = log.file_name().to_string_lossy();
            threads.iter().any(|thread| name.contains(thread))
                && fs::read_to_string(log.path()).is_ok_and(|text| {
                    text.rfind(r#""task_complete""#) <= text.rfind(r#""task_started""#)
                })
        };
        let deadline = Instant::now() + Duration::from_secs(10);
        let logs = || WalkDir::new(&self.sessions_folder).into_iter().flatten();
        while logs().any(|log| is_in_turn(&log)) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(20));
        }
    }

    fn answer(&self, request: &Request) -> Response {
        if request.method != "POST" || !request.path.ends_with("/responses") {
            return signed_in::answer_account(request, self.state().catalog.as_ref());
        }
        let mut state = self.state();
        let wire = Wire::new(request, &state.wire);
        state.wire.push(wire.clone());
        self.changed.notify_all();
        if wire.kind == "compaction" {
            return say("A summary.").into_response(&wire);
        }
        let scripted = state
            .scripts
            .get_mut(&wire.agent)
            .and_then(VecDeque::pop_front);
        let responder = state.responder.clone();
        drop(state);

        let reply = scripted
            .or_else(|| responder.map(|respond| respond(&wire)))
            .unwrap_or_else(|| say("done"));
        if let Reply::AfterChildren(count, _) = reply {
            if !self.wait_until(|state| state.finished_children.len() >= count) {
                return fail(400).into_response(&wire);
            }
            self.let_children_log();
        }
        if wire.parent.is_some() && reply.is_last() {
            self.state().finished_children.push(wire.thread.clone());
            self.changed.notify_all();
        }
        reply
            .into_response(&wire)
            .with_headers(self.state().quota_headers.clone())
    }
}

/// A [`Sandbox`] with `codex` and `spawnwise` on its `PATH`. The main agent is `gpt-6.1-sol:xhigh`,
/// the project is trusted, and an agent with nothing left in its script says "done".
pub struct Lab {
    pub version: &'static str,
    sandbox: Sandbox,
    model: Arc<Model>,
    server: Server,
}

impl Lab {
    /// A fresh lab for each supported release of Codex.
    pub fn each() -> impl Iterator<Item = Self> {
        [OLD_CODEX, NEW_CODEX].into_iter().map(Self::new)
    }

    pub fn new(version: &'static str) -> Self {
        let sandbox = Sandbox::new();
        let model = Arc::new(Model {
            sessions_folder: sandbox.codex_home().join("sessions"),
            state: Mutex::default(),
            changed: Condvar::new(),
        });
        let answering = model.clone();
        let server = Server::start(move |request| answering.answer(request));
        let url = server.url();
        let lab = Self {
            version,
            sandbox,
            model,
            server,
        };
        lab.link("codex", &installed(&format!("codex-{version}"), "codex"));
        lab.link("spawnwise", Path::new(BINARY));
        let config = format!(
            r#"model = "gpt-6.1-sol"
model_reasoning_effort = "xhigh"
model_provider = "lab"
approval_policy = "never"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
plugins = false

[model_providers.lab]
name = "lab"
base_url = "{url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"#
        );
        lab.write("home/.codex/config.toml", config);
        lab.trust(Some("trusted"));
        lab
    }

    /// Puts `program` on the sandbox's `PATH`.
    pub fn link(&self, name: &str, program: &Path) {
        #[cfg(unix)]
        use std::os::unix::fs::symlink;
        #[cfg(windows)]
        use std::os::windows::fs::symlink_file as symlink;
        symlink(program, self.path("bin").join(name)).unwrap();
    }

    /// Merges `settings`, which are TOML, into the user's `config.toml`.
    pub fn configure(&self, settings: &str) {
        fn merge(into: &mut toml::Table, from: toml::Table) {
            for (key, value) in from {
                match (into.get_mut(&key), value) {
                    (Some(toml::Value::Table(old)), toml::Value::Table(new)) => merge(old, new),
                    (_, value) => drop(into.insert(key, value)),
                }
            }
        }
        self.edit_config(|config| merge(config, settings.parse().unwrap()));
    }

    /// Marks the project `trusted` or `untrusted`. With `None`, Codex has never heard of it.
    pub fn trust(&self, level: Option<&str>) {
        self.edit_config(|config| drop(config.remove("projects")));
        if let Some(level) = level {
            let project = toml::Value::from(self.project().to_str().unwrap());
            self.configure(&format!("projects.{project}.trust_level = '{level}'"));
        }
    }

    /// Trusts every hook that Codex lists in the project, as a user would under `/hooks`.
    pub fn trust_all_hooks(&self) {
        let mut command = self.command(self.path("bin/codex"));
        command
            .arg("app-server")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut server = command.spawn().unwrap();
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut call = |method: &str, params: Value| {
            let request = json!({"id": method, "method": method, "params": params});
            writeln!(server.stdin.as_mut().unwrap(), "{request}").unwrap();
            let mut messages = lines
                .by_ref()
                .map(|line| line.unwrap().parse::<Value>().unwrap());
            messages.find(|message| message["id"] == method).unwrap()
        };
        call(
            "initialize",
            json!({"clientInfo": {"name": "lab", "version": "1"}}),
        );
        let listed = call("hooks/list", json!({"cwds": [self.project()]}));
        server.wait().unwrap();
        for hook in listed["result"]["data"][0]["hooks"].as_array().unwrap() {
            // A plugin's hook has a second hash, of the plugin's files.
            let hashes = hook["currentHash"].as_str().unwrap().split('/');
            for (field, hash) in ["trusted_hash", "trusted_content_hash"].iter().zip(hashes) {
                self.configure(&format!("hooks.state.{}.{field} = '{hash}'", hook["key"]));
            }
        }
    }

    pub fn edit_config(&self, edit: impl FnOnce(&mut toml::Table)) {
        let mut config = self.read("home/.codex/config.toml").parse().unwrap();
        edit(&mut config);
        self.write("home/.codex/config.toml", config.to_string());
    }

    /// Queues replies, one a request, for the agent at a path such as `/root` or `/root/scout`.
    pub fn script(&self, agent: &str, replies: impl IntoIterator<Item = Reply>) {
        self.model
            .state()
            .scripts
            .entry(agent.to_owned())
            .or_default()
            .extend(replies);
    }

    /// Answers every request that has no queued reply. `respond` may block.
    pub fn respond(&self, respond: impl Fn(&Wire) -> Reply + Send + Sync + 'static) {
        self.model.state().responder = Some(Arc::new(respond));
    }

    /// Runs Codex in the project.
    pub fn codex(&self, args: &[&str]) -> Run {
        self.finish(self.command(self.path("bin/codex")).args(args))
    }

    /// Every request so far, in the order of arrival.
    pub fn wire(&self) -> Vec<Wire> {
        self.model.state().wire.clone()
    }

    /// Forgets the requests so far, and how many children have finished.
    pub fn clear_wire(&self) {
        let mut state = self.model.state();
        state.wire.clear();
        state.finished_children.clear();
    }

    /// Blocks until a request for which `wanted` holds has arrived.
    #[track_caller]
    pub fn wait_for(&self, wanted: impl Fn(&Wire) -> bool) {
        let arrived = self
            .model
            .wait_until(|state| state.wire.iter().any(&wanted));
        assert!(arrived, "the request never came");
    }

    /// The `model:effort` that each child really ran on, by its path.
    pub fn children(&self) -> BTreeMap<String, String> {
        let state = self.model.state();
        let turns = state
            .wire
            .iter()
            .filter(|wire| wire.parent.is_some() && wire.kind == "turn");
        turns
            .map(|wire| (wire.agent.clone(), wire.setting()))
            .collect()
    }

    /// What the tools had told the main agent by its latest request.
    pub fn tool_outputs(&self) -> Vec<String> {
        let state = self.model.state();
        let latest = state.wire.iter().rfind(|wire| wire.parent.is_none());
        latest.map(Wire::tool_outputs).unwrap_or_default()
    }

    /// The token counts that the model has reported, over all threads.
    pub fn usage(&self) -> Usage {
        self.model
            .state()
            .wire
            .iter()
            .fold(Usage::default(), |sum, wire| Usage {
                input: sum.input + wire.usage.input,
                cached: sum.cached + wire.usage.cached,
                output: sum.output + wire.usage.output,
            })
    }
}

impl Deref for Lab {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Lab {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}

mod tests {
    use super::*;

    #[test]
    #[ignore = "needs Codex"]
    fn the_wire_shows_children_commands_and_failures() {
        for lab in Lab::each() {
            let scout = spawn(
                "scout",
                json!({"model": "gpt-6-luna", "fork_turns": "none"}),
            );
            let write = shell("echo hello > note && cat note");
            lab.script("/root", [scout, write, say("finished").after_children(1)]);
            lab.codex(&["exec", "-s", "workspace-write", "go"])
                .success()
                .says("finished");
            assert_eq!(lab.children()["/root/scout"], "gpt-6-luna:medium");
            assert_eq!(lab.wire()[0].prompt(), "go");
            assert_eq!(lab.read("project/note"), "hello\n");
            assert!(lab.tool_outputs()[1].contains("hello"));

            lab.script("/root", [fail(401), fail(429), out_of_quota()]);
            for words in ["401", "429", "usage limit"] {
                lab.codex(&["exec", "go"]).exits(1).says(words);
            }
        }
    }
}
