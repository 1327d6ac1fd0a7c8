//! Writes logs in Codex's format, for cases whose true usage is known by construction.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Run, Sandbox};

pub const SOL: &str = "gpt-6.1-sol";
pub const LUNA: &str = "gpt-6-luna";

/// One thread's log. Its clock moves on a second with each record.
#[derive(Clone, Debug)]
pub struct Log {
    pub id: String,
    pub now: Timestamp,
    pub lines: Vec<Value>,
    /// Whether it has the usage records of newer releases, or only running totals.
    pub has_records: bool,
    /// The input tokens of the requests that this thread truly made.
    pub spent: u64,
    born: Timestamp,
    turn: String,
    total: [u64; 4],
    limits: Value,
}

/// A UUIDv7 of the time `at`, whose other bits follow from `seed`.
fn uuid(at: Timestamp, seed: &str) -> String {
    let hash = Sha256::digest(format!("{at}{seed}"));
    let millis = at.as_millisecond().try_into().unwrap();
    uuid::Builder::from_unix_timestamp_millis(millis, &hash[..10].try_into().unwrap())
        .into_uuid()
        .to_string()
}

fn usage([input, cached, output, reasoning]: [u64; 4]) -> Value {
    json!({
        "input_tokens": input, "cached_input_tokens": cached, "output_tokens": output,
        "reasoning_output_tokens": reasoning, "total_tokens": input + output,
    })
}

impl Log {
    /// A session begun at `at`. `source` is `cli` or `exec`.
    pub fn root(at: &str, folder: &str, source: &str) -> Self {
        Self::new(
            at.parse().unwrap(),
            json!({ "cwd": folder, "source": source }),
        )
    }

    /// An interactive session, in its first turn.
    pub fn started(model: &str, effort: &str) -> Self {
        let mut log = Self::root("2026-12-10T09:00:00Z", "/code/shop", "cli");
        log.turn(model, effort);
        log
    }

    /// A thread with `meta` in its header, to which its id is added.
    pub fn new(born: Timestamp, mut meta: Value) -> Self {
        let id = uuid(born, &meta.to_string());
        meta["id"] = id.clone().into();
        let mut log = Self {
            id,
            now: born,
            lines: Vec::new(),
            has_records: true,
            spent: 0,
            born,
            turn: String::new(),
            total: [0; 4],
            limits: Value::Null,
        };
        log.record("session_meta", meta);
        log
    }

    pub fn without_records(self) -> Self {
        Self {
            has_records: false,
            ..self
        }
    }

    pub fn record(&mut self, record_type: &str, payload: Value) -> &mut Self {
        self.lines.push(json!({ "timestamp": format!("{:.3}", self.now), "type": record_type, "payload": payload }));
        self.now += SignedDuration::from_secs(1);
        self
    }

    pub fn event(&mut self, payload: Value) -> &mut Self {
        self.record("event_msg", payload)
    }

    pub fn pause(&mut self, seconds: i64) -> &mut Self {
        self.now += SignedDuration::from_secs(seconds);
        self
    }

    pub fn turn(&mut self, model: &str, effort: &str) -> &mut Self {
        self.named_turn(&uuid(self.now, &self.id), model, effort)
    }

    pub fn named_turn(&mut self, turn: &str, model: &str, effort: &str) -> &mut Self {
        self.turn = turn.to_owned();
        self.event(json!({ "type": "task_started", "turn_id": turn }));
        self.record(
            "turn_context",
            json!({ "turn_id": turn, "model": model, "effort": effort }),
        )
    }

    pub fn end_turn(&mut self) -> &mut Self {
        self.event(json!({ "type": "task_complete", "turn_id": self.turn }))
    }

    pub fn tier(&mut self, tier: &str) -> &mut Self {
        self.event(json!({ "type": "thread_settings_applied", "thread_settings": { "service_tier": tier } }))
    }

    /// The readings that the next requests carry, each a percentage and a reset time.
    pub fn quota(&mut self, five_hour: (f64, Timestamp), weekly: (f64, Timestamp)) -> &mut Self {
        let window = |(used, reset): (f64, Timestamp), minutes: u32| json!({ "used_percent": used, "window_minutes": minutes, "resets_at": reset.as_second() });
        self.limits =
            json!({ "primary": window(five_hour, 300), "secondary": window(weekly, 10_080) });
        self
    }

    pub fn request(&mut self, input: u64, cached: u64, output: u64) -> &mut Self {
        self.count([input, cached, output, output / 2])
    }

    /// Logs a request's input, cached, output and reasoning tokens.
    pub fn count(&mut self, last: [u64; 4]) -> &mut Self {
        self.usage_record(last);
        self.total = std::array::from_fn(|part| self.total[part] + last[part]);
        let info = json!({
            "total_token_usage": usage(self.total), "last_token_usage": usage(last), "model_context_window": 475_000,
        });
        self.event(json!({ "type": "token_count", "info": info, "rate_limits": self.limits }))
    }

    fn usage_record(&mut self, tokens: [u64; 4]) {
        self.spent += tokens[0];
        if self.has_records {
            let response = format!("resp_{}", &uuid(self.now, &self.id)[24..]);
            let record =
                json!({ "thread_id": self.id, "response_id": response, "usage": usage(tokens) });
            self.record("token_usage_record", record);
        }
    }

    pub fn compact_on_server(&mut self, input: u64, cached: u64, output: u64) -> &mut Self {
        self.usage_record([input, cached, output, output / 2]);
        self.record("compacted", json!({ "message": "" }))
    }

    pub fn call(&mut self, name: &str, arguments: &Value) -> String {
        let call = format!("call_{}", self.lines.len());
        let arguments = arguments.to_string();
        self.record("response_item", json!({ "type": "function_call", "name": name, "arguments": arguments, "call_id": call }));
        call
    }

    fn output(&mut self, call: &str, output: &Value) -> &mut Self {
        self.record("response_item", json!({ "type": "function_call_output", "call_id": call, "output": output.to_string() }))
    }

    /// Calls `spawn_agent`, and returns the child's log before its first turn. A fork begins with
    /// a copy of this log, running totals included.
    pub fn spawn(&mut self, arguments: Value) -> Self {
        let call = self.call("spawn_agent", &arguments);
        let meta = &self.lines[0]["payload"];
        let own = &meta["source"]["subagent"]["thread_spawn"];
        let path = format!(
            "{}/{}",
            own["agent_path"].as_str().unwrap_or("/root"),
            arguments["task_name"].as_str().unwrap()
        );
        let spawn = json!({
            "parent_thread_id": self.id, "depth": own["depth"].as_u64().unwrap_or(0) + 1,
            "agent_path": path, "agent_role": arguments["agent_type"],
        });
        let forks = arguments["fork_turns"] != "none";
        let mut child = Self::new(
            self.now,
            json!({
                "cwd": meta["cwd"], "forked_from_id": forks.then_some(&self.id),
                "source": { "subagent": { "thread_spawn": spawn } },
            }),
        );
        child.has_records = self.has_records;
        if forks {
            child.copy_history(self);
        }
        let item = json!({ "type": "SubAgentActivity", "id": call, "kind": "started", "agent_thread_id": child.id });
        self.event(json!({ "type": "item_completed", "item": item }))
            .output(&call, &json!({ "task_name": path }));
        child
    }

    pub fn copy_history(&mut self, source: &Self) {
        let stamp = self.lines[0]["timestamp"].clone();
        self.lines
            .extend(source.lines.iter().cloned().map(|mut line| {
                line["timestamp"] = stamp.clone();
                line
            }));
        self.total = source.total;
    }

    /// A request that calls `wait_agent`.
    pub fn wait(&mut self, timed_out: bool, input: u64, cached: u64) -> &mut Self {
        let call = self.call("wait_agent", &json!({ "timeout_ms": 30_000 }));
        self.request(input, cached, 40)
            .pause(30)
            .output(&call, &json!({ "timed_out": timed_out }))
    }

    pub fn edit(&mut self, file: &str) -> &mut Self {
        let item = json!({ "type": "FileChange", "changes": { file: { "type": "update" } }, "status": "completed" });
        self.event(json!({ "type": "item_completed", "item": item }))
    }

    pub fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{line}\n")).collect()
    }

    /// Its place in a Codex home.
    pub fn file(&self) -> String {
        format!(
            "sessions/{}-{}.jsonl",
            self.born.strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S"),
            self.id
        )
    }
}

impl Sandbox {
    pub fn save(&self, logs: &[&Log]) -> &Self {
        for log in logs {
            self.write_log(log.file(), log.text());
        }
        self
    }

    pub fn write_log(
        &self,
        file: impl AsRef<Path>,
        content: impl AsRef<[u8]>,
    ) -> std::path::PathBuf {
        self.write(self.codex_home().join(file), content)
    }

    /// Runs a command with `--json`, and expects it to succeed.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.run(&[args, &["--json"]].concat()).success().json()
    }

    /// Runs a command on the logs in `home`.
    pub fn run_on(&self, home: &Path, args: &[&str]) -> Run {
        self.run(&[args, &["--codex-home", home.to_str().unwrap()]].concat())
    }
}

/// The value of `field` in each item of `list`.
pub fn column(list: &Value, field: &str) -> Vec<Value> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}
