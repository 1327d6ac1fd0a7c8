//! The reports on Claude Code's logs. This file writes such logs.

mod choosing;
mod counting;
mod properties;
mod recorded;
mod reports;

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::Sandbox;

const OPUS: &str = "claude-opus-5-6";
const HAIKU: &str = "claude-haiku-5-5";
const PROJECT: &str = "home/.claude/projects/-code-shop";

/// The log of a main agent or of a child.
#[derive(Clone, Debug)]
pub struct Transcript {
    pub session: String,
    child: Option<String>,
    /// A child's `.meta.json`.
    meta: Value,
    pub lines: Vec<Value>,
    now: Timestamp,
    model: &'static str,
    /// The input and output of the requests that it made itself.
    pub spent: u64,
}

impl Transcript {
    /// Session `number`, after its first prompt.
    pub fn new(number: u32, now: Timestamp) -> Self {
        let mut log = Self {
            session: format!("{number:08}-0000-4000-8000-{number:012}"),
            child: None,
            meta: Value::Null,
            lines: Vec::new(),
            now,
            model: OPUS,
            spent: 0,
        };
        log.prompt();
        log
    }

    fn started(number: u32) -> Self {
        Self::new(number, "2026-12-01T09:00:00Z".parse().unwrap())
    }

    fn id(&self) -> &str {
        self.child.as_ref().unwrap_or(&self.session)
    }

    fn add(&mut self, fields: Value) -> &mut Self {
        self.now += SignedDuration::from_secs(1);
        let mut line = json!({ "parentUuid": null, "isSidechain": self.child.is_some() });
        let envelope = json!({
            "timestamp": self.now, "cwd": "/code/shop", "sessionId": self.session, "gitBranch": "main",
        });
        for part in [fields, envelope] {
            (line.as_object_mut().unwrap()).extend(part.as_object().unwrap().clone());
        }
        self.lines.push(line);
        self
    }

    fn pause(&mut self, minutes: i64) -> &mut Self {
        self.now += SignedDuration::from_mins(minutes);
        self
    }

    fn prompt(&mut self) -> &mut Self {
        self.add(
            json!({ "type": "user", "message": { "role": "user", "content": "secret words" } }),
        )
    }

    /// A response with a thought and then `block`. Only its last line has the final output count.
    fn respond(&mut self, mut usage: Value, block: Value) -> &mut Self {
        let id = format!("msg_{}_{}", self.id(), self.lines.len());
        let counts = usage
            .as_object()
            .unwrap()
            .values()
            .filter_map(Value::as_u64);
        self.spent += counts.sum::<u64>();
        let stop = if block["type"] == "tool_use" {
            "tool_use"
        } else {
            "end_turn"
        };
        let output = usage["output_tokens"].as_u64().unwrap();
        let thought = json!({ "type": "thinking", "thinking": "\"usage\":{\"output_tokens\":9}" });
        for (block, stop, output) in [(thought, None, output.min(1)), (block, Some(stop), output)] {
            usage["output_tokens"] = output.into();
            let message = json!({
                "id": id, "role": "assistant", "model": self.model, "content": [block],
                "stop_reason": stop, "usage": usage,
            });
            self.add(json!({ "message": message, "requestId": "req_1", "type": "assistant", "effort": "high" }));
        }
        self
    }

    /// A response that ends the turn.
    pub fn request(&mut self, cached: u64, written: u64, output: u64) -> &mut Self {
        self.respond(
            usage(cached, written, output),
            json!({ "type": "text", "text": "done" }),
        )
    }

    /// A response that calls `tool`, and the call's result.
    fn call(
        &mut self,
        usage: Value,
        tool: &str,
        input: Value,
        output: &str,
        result: Value,
    ) -> &mut Self {
        let id = format!("toolu_{}", self.lines.len());
        self.respond(
            usage,
            json!({ "type": "tool_use", "id": id, "name": tool, "input": input }),
        );
        let block = json!({ "tool_use_id": id, "type": "tool_result", "content": output });
        let message = json!({ "role": "user", "content": [block] });
        self.add(json!({ "type": "user", "message": message, "toolUseResult": result }))
    }

    /// A fork's log begins with an unfinished copy of the response that started it.
    pub fn spawn(&mut self, input: Value) -> Self {
        let (call, is_fork) = (
            format!("toolu_{}", self.lines.len()),
            input["subagent_type"] == "fork",
        );
        let id = format!("a{}x{}", self.id().replace('-', ""), self.lines.len());
        let mut child = Self {
            meta: json!({ "toolUseId": call, "parentAgentId": self.child, "agentType": input["subagent_type"], "isFork": is_fork }),
            child: Some(id.clone()),
            lines: Vec::new(),
            model: if input["model"] == "haiku" {
                HAIKU
            } else {
                self.model
            },
            spent: 0,
            ..self.clone()
        };
        self.call(
            usage(1000, 100, 50),
            "Agent",
            input,
            "started",
            json!({ "agentId": id }),
        );
        child.now = self.now;
        if is_fork {
            let copy = self.lines[self.lines.len() - 3].clone();
            child.lines = vec![json!({ "type": "fork-context-ref", "agentId": id }), copy];
        }
        child.prompt();
        child
    }

    /// `--fork-session`. Only newer releases mark what they copy.
    fn fork_session(&self, number: u32, marks_copies: bool) -> Self {
        let mut fork = Self::new(number, self.now);
        let is_boundary = |line: &Value| line["subtype"] == "compact_boundary";
        let start = self.lines.iter().rposition(is_boundary).unwrap_or(0);
        let copies = self.lines[start..].iter().cloned().map(|mut line| {
            line["sessionId"] = json!(fork.session);
            if marks_copies && line["type"] == "assistant" && line["requestSessionId"].is_null() {
                line["requestSessionId"] = json!(self.session);
            }
            line
        });
        let copies = Vec::from_iter(copies);
        fork.lines.splice(..0, copies);
        fork
    }

    fn compact(&mut self) -> &mut Self {
        self.add(json!({ "type": "system", "subtype": "compact_boundary" }))
    }

    fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{line}\n")).collect()
    }

    fn file(&self) -> PathBuf {
        PathBuf::from(PROJECT).join(match &self.child {
            Some(id) => format!("{}/subagents/agent-{id}.jsonl", self.session),
            None => format!("{}.jsonl", self.session),
        })
    }

    fn save_text(&self, sandbox: &Sandbox, text: impl AsRef<[u8]>) {
        if !self.meta.is_null() {
            sandbox.write(
                self.file().with_extension("meta.json"),
                self.meta.to_string(),
            );
        }
        sandbox.write(self.file(), text);
    }

    pub fn save(&self, sandbox: &Sandbox) {
        self.save_text(sandbox, self.text());
    }
}

fn usage(cached: u64, written: u64, output: u64) -> Value {
    json!({
        "input_tokens": 3, "cache_read_input_tokens": cached, "cache_creation_input_tokens": written,
        "output_tokens": output,
    })
}

fn saved<'a>(logs: impl IntoIterator<Item = &'a Transcript>) -> Sandbox {
    let sandbox = Sandbox::new();
    logs.into_iter().for_each(|log| log.save(&sandbox));
    sandbox
}

/// The JSON of a report on Claude Code's logs.
fn report(sandbox: &Sandbox, args: &[&str]) -> Value {
    sandbox.json(&[args, &["--agent", "claude"]].concat())
}

fn messages(report: &Value) -> Vec<String> {
    let warnings = report["warnings"].as_array().unwrap().iter();
    Vec::from_iter(warnings.map(|warning| warning["message"].as_str().unwrap().to_owned()))
}
