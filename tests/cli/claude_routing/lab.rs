//! The real Claude Code against a scripted model on loopback.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use regex::Regex;
use serde_json::{Value, json};

use crate::lab::{self, Request, Response, Server};
use crate::support::{Run, Sandbox};

/// The output of each response. On Opus it costs $0.40.
pub const OUTPUT_TOKENS: u64 = 20_000;
const MAIN: &str = "main";

/// A tool's name and input.
pub type Call = (&'static str, Value);

/// Starts a subagent that is known as `label`, and waits for it.
pub fn spawn(label: &str, mut input: Value) -> Call {
    input["prompt"] = format!("<<{label}>>").into();
    input["run_in_background"] = false.into();
    if input["description"].is_null() {
        input["description"] = "Some work".into();
    }
    ("Agent", input)
}

/// Runs a workflow with one agent for each label and its options.
pub fn workflow(agents: &[(&str, Value)]) -> Call {
    let calls = agents.iter();
    let calls = calls.map(|(label, options)| format!("await agent('<<{label}>>', {options})\n"));
    let meta = "export const meta = { name: 'w', description: 'd' }\n";
    let script = meta.to_owned() + &calls.collect::<String>();
    ("Workflow", json!({ "script": script }))
}

pub struct ClaudeLab {
    sandbox: Sandbox,
    server: Server,
    scripts: Arc<Mutex<HashMap<String, VecDeque<Vec<Call>>>>>,
}

impl ClaudeLab {
    pub fn new() -> Self {
        let mut sandbox = super::project();
        let scripts = Arc::<Mutex<HashMap<_, VecDeque<_>>>>::default();
        let (remaining, count) = (scripts.clone(), Mutex::new(0..));
        let server = Server::start(move |request| {
            let Some(label) = label(request) else {
                return Response::json(404, &json!({}));
            };
            let mut scripts = remaining.lock().unwrap();
            let calls = scripts.get_mut(&label).and_then(VecDeque::pop_front);
            let number = count.lock().unwrap().next().unwrap();
            respond(request, number, calls.unwrap_or_default())
        });
        let claude = dunce::canonicalize(lab::agent("claude")).unwrap();
        let folders = [
            sandbox.path("bin"),
            claude.with_file_name(""),
            "/usr/bin".into(),
            "/bin".into(),
        ];
        sandbox.write("tmp/.keep", "");
        sandbox.env.extend([
            ("PATH".into(), std::env::join_paths(folders).unwrap()),
            ("TMPDIR".into(), sandbox.path("tmp").into()),
        ]);
        Self {
            sandbox,
            server,
            scripts,
        }
    }

    /// The calls in each response of one agent. After the last, it ends its turn.
    pub fn script<const N: usize>(&self, label: &str, responses: [Vec<Call>; N]) {
        let mut scripts = self.scripts.lock().unwrap();
        scripts.insert(label.to_owned(), responses.into());
    }

    /// Runs one prompt whose main agent makes these calls.
    pub fn claude<const N: usize>(&self, flags: &[&str], responses: [Vec<Call>; N]) -> Run {
        self.script(MAIN, responses);
        let mut command = self.command(lab::agent("claude"));
        command
            .args([
                "--print",
                "go",
                "--permission-mode=default",
                "--allowedTools=Workflow,Bash",
            ])
            .args(flags)
            .env("ANTHROPIC_BASE_URL", self.server.url())
            .env("ANTHROPIC_API_KEY", "dummy")
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
            .env("CLAUDE_CODE_MAX_RETRIES", "0")
            .env("DISABLE_AUTOUPDATER", "1");
        self.finish(&mut command)
    }

    /// The label and the body of each request.
    pub fn wire(&self) -> Vec<(String, Value)> {
        let requests = self.server.requests().into_iter();
        requests
            .filter_map(|it| Some((label(&it)?, it.json())))
            .collect()
    }

    /// What each subagent ran on, as `family:effort`.
    pub fn children(&self) -> BTreeMap<String, String> {
        let setting = |body: &Value| {
            let family = body["model"].as_str().unwrap().split('-').nth(1).unwrap();
            let effort = body["output_config"]["effort"].as_str();
            format!("{family}:{}", effort.unwrap_or_default())
        };
        let children = self.wire().into_iter().filter(|(label, _)| label != MAIN);
        children
            .map(|(label, body)| (label, setting(&body)))
            .collect()
    }

    /// The conversation of an agent's latest request.
    pub fn shown_to(&self, agent: &str) -> String {
        let (_, body) = self
            .wire()
            .into_iter()
            .rfind(|(label, _)| label == agent)
            .unwrap();
        body["messages"].to_string()
    }
}

fn label(request: &Request) -> Option<String> {
    let body = request.json();
    body["tools"].as_array()?.first()?;
    if request.header("x-claude-code-agent-id").is_none() {
        return Some(MAIN.to_owned());
    }
    let messages = body["messages"].as_array()?.iter();
    let told: String = messages
        .filter(|message| message["role"] == "user")
        .map(|message| message["content"].to_string())
        .collect();
    let labels = Regex::new(r"<<([\w-]+)>>").unwrap();
    Some(labels.captures_iter(&told).last()?[1].to_owned())
}

fn respond(request: &Request, number: usize, calls: Vec<Call>) -> Response {
    let stop = if calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    };
    let mut blocks = vec![(
        json!({"type": "text", "text": ""}),
        json!({"type": "text_delta", "text": "Done."}),
    )];
    blocks.extend(calls.into_iter().enumerate().map(|(index, (name, input))| {
        let id = format!("toolu_{number}_{index}");
        (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
        )
    }));
    let message = json!({
        "id": format!("msg_{number}"), "type": "message", "role": "assistant", "content": [],
        "model": request.json()["model"], "usage": {"input_tokens": 10, "output_tokens": 1},
    });
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, (block, delta)) in blocks.into_iter().enumerate() {
        events.extend([
            json!({"type": "content_block_start", "index": index, "content_block": block}),
            json!({"type": "content_block_delta", "index": index, "delta": delta}),
            json!({"type": "content_block_stop", "index": index}),
        ]);
    }
    events.extend([
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        json!({"type": "message_stop"}),
    ]);
    Response::events(events)
}

impl Deref for ClaudeLab {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for ClaudeLab {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}
