//! `watch`: its `events` in a pipe, its `screen` in tmux, and both beside the real `codex`.

mod codex;
mod events;
mod screen;

use std::fs::OpenOptions;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::logs::{Log, SOL};
use crate::support::{BINARY, Sandbox};

/// Only a test that is failing anyway waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

/// Children are to run on `gpt-6-luna:low`, and nothing stops one that does not.
const POLICY: &str = r#"version = 1
fallback = "cheap"

[routes.cheap]
use_for = "Anything"
model = "gpt-6-luna"
effort = "low"
fork_turns = "none"

[enforce]
mode = "warn"
budget_usd = 5
"#;

/// A session in `folder`, in a first turn that began so many seconds ago.
fn session(folder: impl Into<PathBuf>, seconds_ago: i64) -> Log {
    let born = Timestamp::now() - SignedDuration::from_secs(seconds_ago);
    let mut log = Log::new(born, json!({ "cwd": folder.into(), "source": "cli" }));
    log.turn(SOL, "high");
    log
}

fn child(parent: &mut Log, name: &str, model: &str, effort: &str) -> Log {
    let mut child = parent.spawn(json!({ "task_name": name, "fork_turns": "none" }));
    child.turn(model, effort);
    child
}

/// Appends what each log has gained, as Codex does.
fn grow(sandbox: &Sandbox, logs: &[&Log]) {
    for log in logs {
        let path = sandbox.codex_home().join(log.file());
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)
            .unwrap();
        let written = file.metadata().unwrap().len() as usize;
        file.write_all(&log.text().as_bytes()[written..]).unwrap();
    }
}

/// Sets the time at which a file was last written.
fn backdate(file: PathBuf, to: Timestamp) {
    let file = OpenOptions::new().write(true).open(file).unwrap();
    file.set_modified(to.try_into().unwrap()).unwrap();
}

/// Writes [`POLICY`] as of an hour ago.
fn set_policy(sandbox: &Sandbox) {
    let file = sandbox.write("project/.codex/spawnwise.toml", POLICY);
    backdate(file, Timestamp::now() - SignedDuration::from_hours(1));
}

/// Tries until `attempt` succeeds, and fails with what it last saw.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt() {
            Ok(result) => return result,
            Err(seen) => assert!(Instant::now() < deadline, "{seen}"),
        }
        thread::sleep(Duration::from_millis(100));
    }
}

/// A program that ends with the test.
struct Running(Child);

impl Running {
    fn watch(sandbox: &Sandbox, args: &[&str]) -> Self {
        let mut command = sandbox.command(BINARY);
        command.arg("watch").args(args).stdout(Stdio::piped());
        Self(command.spawn().unwrap())
    }

    #[track_caller]
    fn status(&mut self) -> Option<i32> {
        eventually(|| self.0.try_wait().unwrap().ok_or("it still runs".into())).code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// `watch`, piped.
struct Stream {
    seen: Vec<Value>,
    events: Receiver<Value>,
    _watch: Running,
}

impl Stream {
    fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        let mut watch = Running::watch(sandbox, args);
        let lines = BufReader::new(watch.0.stdout.take().unwrap()).lines();
        let (sender, events) = mpsc::channel();
        let mut parsed = lines.map_while(|line| line.ok()?.parse().ok());
        thread::spawn(move || parsed.try_for_each(|event| sender.send(event)));
        Self {
            seen: Vec::new(),
            events,
            _watch: watch,
        }
    }

    /// Reads on to the next event that has all of `fields`.
    #[track_caller]
    fn next(&mut self, fields: Value) -> Value {
        while let Ok(event) = self.events.recv_timeout(PATIENCE) {
            assert_eq!(event["schema"], 1);
            self.seen.push(event.clone());
            if has(&event, &fields) {
                return event;
            }
        }
        panic!("no {fields} after {:#}", json!(self.seen));
    }

    /// Like [`Self::next`], for an event that may have come already.
    #[track_caller]
    fn any(&mut self, fields: Value) -> Value {
        match self.seen.iter().find(|event| has(event, &fields)) {
            Some(event) => event.clone(),
            None => self.next(fields),
        }
    }

    fn count(&self, fields: Value) -> usize {
        self.seen.iter().filter(|event| has(event, &fields)).count()
    }
}

fn has(value: &Value, wanted: &Value) -> bool {
    match wanted.as_object() {
        Some(fields) => fields.iter().all(|(name, field)| has(&value[name], field)),
        None => value == wanted,
    }
}
