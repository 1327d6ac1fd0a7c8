//! The scripted model. As the main agent it starts subagents, waits for their first requests, and
//! ends. As a subagent it ends at once.

use std::io::BufReader;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};

use crate::agents::claude::hook::{self, SPAWN_TOOL, WORKFLOW_TOOL};
use crate::model::SpawnRequest;

/// The main agent's prompt. A subagent whose request holds it has inherited the conversation.
pub(super) const PROMPT: &str =
    "This is the probe of spawnwise, in the conversation of the parent.";
/// A subagent that has started calls within a moment. This only keeps a fault from hanging us.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// A call that starts a subagent.
#[derive(Clone, Debug)]
pub enum Start {
    Agent(SpawnRequest),
    /// A workflow with one agent, for which its script names no model and no effort.
    Workflow,
}

/// What became of a [`Start`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Started {
    Ran {
        model: String,
        effort: Option<String>,
        inherits: bool,
    },
    /// With the words that the parent was given.
    Refused(String),
    /// Claude Code accepted the call, but the subagent made no request.
    Silent,
    /// This Claude Code does not offer the tool.
    NoTool,
}

/// What one session sent.
pub struct ScriptedSession {
    pub main_model: String,
    pub main_effort: Option<String>,
    pub results: Vec<Started>,
}

pub(super) struct Script {
    /// The name and the input of each tool call.
    calls: Vec<(&'static str, Value)>,
    requests: Mutex<Vec<SentRequest>>,
    arrived: Condvar,
}

struct SentRequest {
    /// The index of the call that started the subagent. `None` for the main agent.
    caller: Option<usize>,
    body: Value,
}

impl Script {
    pub fn new(starts: &[Start]) -> Self {
        let call = |(index, start): (usize, &Start)| match start {
            Start::Agent(request) => {
                let route = request.task_name.as_deref().unwrap_or_default();
                let input =
                    json!({ "description": format!("{route}probe"), "prompt": task(index) });
                (SPAWN_TOOL, hook::rewritten(&input, request).into())
            }
            Start::Workflow => {
                let meta = r#"export const meta = { name: "probe", description: "probe" }"#;
                let script = format!("{meta}\nawait agent({})", json!(task(index)));
                (WORKFLOW_TOOL, json!({ "script": script }))
            }
        };
        Self {
            calls: starts.iter().enumerate().map(call).collect(),
            requests: Mutex::default(),
            arrived: Condvar::new(),
        }
    }

    /// `None` if Claude Code never got as far as answering the calls.
    pub fn session(&self) -> Option<ScriptedSession> {
        self.session_in(&self.requests())
    }

    pub fn answer(&self, http: &mut tiny_http::Request) -> Option<String> {
        (http.url().split('?').next() == Some("/v1/messages")).then_some(())?;
        let body: Value = serde_json::from_reader(BufReader::new(http.as_reader())).ok()?;
        let model = body["model"].clone();
        // A request without tools is Claude Code's own, as for a title.
        if body["tools"].as_array().is_none_or(Vec::is_empty) {
            return Some(events(&model, 0, &[]));
        }
        let caller = (0..self.calls.len()).find(|index| is_told(&body, &task(*index)));
        let mut requests = self.requests();
        let is_first = requests.is_empty();
        requests.push(SentRequest { caller, body });
        self.arrived.notify_all();
        let number = requests.len();
        if caller.is_none() && !is_first {
            // Claude Code may end the subagents that have not made a request yet.
            let is_awaited = |requests: &mut Vec<SentRequest>| {
                let session = self.session_in(requests);
                session.is_some_and(|session| session.results.contains(&Started::Silent))
            };
            drop(
                self.arrived
                    .wait_timeout_while(requests, LONGEST_WAIT, is_awaited),
            );
        }
        Some(events(
            &model,
            number,
            if is_first { &self.calls } else { &[] },
        ))
    }

    fn requests(&self) -> MutexGuard<'_, Vec<SentRequest>> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn session_in(&self, requests: &[SentRequest]) -> Option<ScriptedSession> {
        let first_of = |caller| requests.iter().find(|request| request.caller == caller);
        let main = &first_of(None)?.body;
        let latest = &requests.iter().rfind(|it| it.caller.is_none())?.body;
        let result = |(index, (tool, _)): (usize, &(&str, Value))| {
            let answer = user_blocks(latest).find(|it| it["tool_use_id"] == call_id(index))?;
            let is_offered = main["tools"]
                .as_array()?
                .iter()
                .any(|it| it["name"] == *tool);
            Some(match first_of(Some(index)) {
                Some(SentRequest { body, .. }) => Started::Ran {
                    model: body["model"].as_str()?.to_owned(),
                    effort: effort(body),
                    inherits: is_told(body, PROMPT),
                },
                None if answer["is_error"] != true => Started::Silent,
                None if !is_offered => Started::NoTool,
                None => Started::Refused(answer["content"].as_str().unwrap_or_default().to_owned()),
            })
        };
        Some(ScriptedSession {
            main_model: main["model"].as_str()?.to_owned(),
            main_effort: effort(main),
            results: (self.calls.iter().enumerate().map(result)).collect::<Option<_>>()?,
        })
    }
}

/// The prompt of a subagent, by which its requests are recognised.
fn task(index: usize) -> String {
    format!("Say that task {index} of the probe is done.")
}

fn call_id(index: usize) -> String {
    format!("toolu_probe_{index}")
}

fn effort(body: &Value) -> Option<String> {
    body["output_config"]["effort"].as_str().map(str::to_owned)
}

/// The content of the user's messages. Each is a block, or a bare string.
fn user_blocks(body: &Value) -> impl Iterator<Item = &Value> {
    let messages = body["messages"].as_array().into_iter().flatten();
    messages
        .filter(|message| message["role"] == "user")
        .flat_map(|message| match &message["content"] {
            Value::Array(blocks) => blocks.as_slice(),
            text => std::slice::from_ref(text),
        })
}

fn is_told(body: &Value, words: &str) -> bool {
    user_blocks(body)
        .filter_map(|block| block.as_str().or(block["text"].as_str()))
        .any(|text| text.contains(words))
}

/// A whole response of the Messages API, as server-sent events. Without calls it ends the turn.
fn events(model: &Value, number: usize, calls: &[(&str, Value)]) -> String {
    let mut blocks: Vec<_> = (calls.iter().enumerate())
        .map(|(index, (name, input))| {
            (
                json!({ "type": "tool_use", "id": call_id(index), "name": name, "input": {} }),
                json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            )
        })
        .collect();
    let mut stop_reason = "tool_use";
    if calls.is_empty() {
        stop_reason = "end_turn";
        blocks.push((
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": "Done." }),
        ));
    }
    let usage = json!({ "input_tokens": 0, "output_tokens": 0 });
    let message = json!({
        "id": format!("msg_probe_{number}"), "type": "message", "role": "assistant",
        "model": model, "content": [], "usage": usage,
    });
    let mut events = vec![json!({ "type": "message_start", "message": message })];
    for (index, (block, delta)) in blocks.into_iter().enumerate() {
        events.extend([
            json!({ "type": "content_block_start", "index": index, "content_block": block }),
            json!({ "type": "content_block_delta", "index": index, "delta": delta }),
            json!({ "type": "content_block_stop", "index": index }),
        ]);
    }
    events.extend([
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]);
    let frame = |event: &Value| {
        let name = event["type"].as_str().unwrap_or_default();
        format!("event: {name}\ndata: {event}\n\n")
    };
    events.iter().map(frame).collect()
}
