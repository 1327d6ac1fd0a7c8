//! A stand-in for the model, on loopback. As the main agent it makes a list of spawns, waits for
//! the children to call, and ends. As a child it ends at once. Every request costs no tokens.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::Attempt;
use crate::agents::codex::hooks::write_arguments;
use crate::model::{History, SpawnRequest, SpawnTool};

/// The main agent's prompt. A child whose request holds it has inherited the conversation.
pub(super) const PROMPT: &str = "This is spawnwise's probe, in the conversation of the parent.";
/// A child that Codex has accepted calls within a moment. This only keeps a fault from hanging us.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct ScriptedModel {
    http: Arc<tiny_http::Server>,
    script: Arc<Script>,
}

struct Script {
    calls: Vec<Value>,
    requests: Mutex<Vec<Request>>,
    arrived: Condvar,
}

/// What we keep of a request.
struct Request {
    thread: String,
    /// Such as `/root/scout`, for a child of the V2 tool.
    path: String,
    is_child: bool,
    /// A fork onto some models begins by summarising its history on the parent's.
    is_compaction: bool,
    model: String,
    effort: Option<String>,
    input: Vec<Value>,
}

impl ScriptedModel {
    /// `namespace` is that of the V2 tools.
    pub fn start(spawns: &[SpawnRequest], namespace: &str) -> io::Result<Self> {
        let http = Arc::new(tiny_http::Server::http("127.0.0.1:0").map_err(io::Error::other)?);
        let calls = spawns
            .iter()
            .enumerate()
            .map(|(index, spawn)| call(index, spawn, namespace));
        let script = Arc::new(Script {
            calls: calls.collect(),
            requests: Mutex::default(),
            arrived: Condvar::new(),
        });
        let (listener, serving) = (http.clone(), script.clone());
        thread::spawn(move || {
            for request in listener.incoming_requests() {
                let script = serving.clone();
                // The main agent's request is held until the children have made theirs.
                thread::spawn(move || script.serve(request));
            }
        });
        Ok(Self { http, script })
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.http.server_addr())
    }

    /// What became of each spawn, or `None` if Codex never got as far as answering them.
    pub fn attempts(&self) -> Option<Vec<Attempt>> {
        self.script.attempts(&self.script.requests())
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.http.unblock();
    }
}

impl Script {
    fn requests(&self) -> MutexGuard<'_, Vec<Request>> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, mut http: tiny_http::Request) -> io::Result<()> {
        match Request::read(&mut http) {
            Some(request) => respond(http, "200 OK", &events(self.answer(request))),
            None => respond(http, "404 Not Found", ""),
        }
    }

    fn answer(&self, request: Request) -> Vec<Value> {
        let is_main = !request.is_child && !request.is_compaction;
        let has_spawned = request.output_of(0).is_some();
        let mut requests = self.requests();
        requests.push(request);
        self.arrived.notify_all();
        if is_main && !has_spawned {
            return self.calls.clone();
        }
        if is_main {
            // Codex would abort the children that are still on their way.
            let awaited = |requests: &mut Vec<Request>| {
                self.attempts(requests)
                    .is_some_and(|attempts| attempts.contains(&Attempt::Silent))
            };
            drop(self.arrived.wait_timeout_while(requests, PATIENCE, awaited));
        }
        let content = json!([{"type": "output_text", "text": "Done."}]);
        vec![json!({"type": "message", "role": "assistant", "content": content})]
    }

    fn attempts(&self, requests: &[Request]) -> Option<Vec<Attempt>> {
        let main = requests.iter().rfind(|request| !request.is_child)?;
        (0..self.calls.len())
            .map(|index| Some(attempt(main.output_of(index)?, requests)))
            .collect()
    }
}

/// `output` is what the spawn tool told the parent: JSON that names the child, or else a refusal.
fn attempt(output: &str, requests: &[Request]) -> Attempt {
    let accepted: Value = serde_json::from_str(output).unwrap_or_default();
    let Some(name) = accepted["agent_id"]
        .as_str()
        .or(accepted["task_name"].as_str())
    else {
        return Attempt::Refused(output.to_owned());
    };
    let own = || {
        requests
            .iter()
            .filter(|request| request.thread == name || request.path == name)
    };
    let inherited = own()
        .flat_map(|request| &request.input)
        .any(|item| item.to_string().contains(PROMPT));
    own()
        .find(|request| !request.is_compaction)
        .map_or(Attempt::Silent, |first| Attempt::Ran {
            model: first.model.clone(),
            effort: first.effort.clone(),
            history: if inherited {
                History::All
            } else {
                History::None
            },
        })
}

impl Request {
    fn read(http: &mut tiny_http::Request) -> Option<Self> {
        let mut body: Value = serde_json::from_reader(io::BufReader::new(http.as_reader())).ok()?;
        let header = |name| {
            Some(
                http.headers()
                    .iter()
                    .find(|header| header.field.equiv(name))?
                    .value
                    .as_str(),
            )
        };
        let metadata =
            header("x-codex-turn-metadata").and_then(|json| serde_json::from_str(json).ok());
        let metadata: Value = metadata.unwrap_or_default();
        let text = |value: &Value| value.as_str().map(str::to_owned);
        Some(Self {
            thread: header("thread-id").unwrap_or_default().to_owned(),
            path: text(&metadata["agent_name"]).unwrap_or_default(),
            is_child: header("x-codex-parent-thread-id").is_some(),
            is_compaction: metadata["request_kind"] == "compaction",
            model: text(&body["model"])?,
            // The body has another word for `ultra`, so only the header can be compared with a policy.
            effort: text(&metadata["reasoning_effort"])
                .or_else(|| text(&body["reasoning"]["effort"])),
            input: std::mem::take(body["input"].as_array_mut()?),
        })
    }

    fn output_of(&self, index: usize) -> Option<&str> {
        let outputs = self
            .input
            .iter()
            .filter(|item| item["call_id"] == call_id(index));
        outputs.filter_map(|item| item["output"].as_str()).next()
    }
}

fn call_id(index: usize) -> String {
    format!("spawn_{index}")
}

fn call(index: usize, spawn: &SpawnRequest, v2_namespace: &str) -> Value {
    let mut arguments = Map::from_iter([("message".to_owned(), "Say that you are done.".into())]);
    write_arguments(spawn, &mut arguments);
    json!({
        "type": "function_call",
        "call_id": call_id(index),
        "namespace": if spawn.tool == SpawnTool::V1 { "multi_agent_v1" } else { v2_namespace },
        "name": "spawn_agent",
        "arguments": Value::from(arguments).to_string(),
    })
}

/// A whole response of the Responses API, as server-sent events.
fn events(items: Vec<Value>) -> String {
    let usage = json!({"input_tokens": 0, "output_tokens": 0, "total_tokens": 0});
    let created = json!({"type": "response.created", "response": {"id": "probe"}});
    let items = items
        .into_iter()
        .map(|item| json!({"type": "response.output_item.done", "item": item}));
    let completed =
        json!({"type": "response.completed", "response": {"id": "probe", "usage": usage}});
    let events = [created].into_iter().chain(items).chain([completed]);
    events.map(|event| format!("data: {event}\n\n")).collect()
}

/// Written by hand for the sake of `connection: close`, which `tiny_http` will not send. In a burst
/// it can queue a new connection behind an idle one, for as long as that stays open.
fn respond(http: tiny_http::Request, status: &str, body: &str) -> io::Result<()> {
    let mut socket = http.into_writer();
    let headers = format!(
        "content-type: text/event-stream\r\ncontent-length: {}\r\nconnection: close",
        body.len()
    );
    write!(socket, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}")?;
    socket.flush()
}
