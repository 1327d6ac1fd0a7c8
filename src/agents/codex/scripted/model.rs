//! A stand-in for the model, on loopback, that answers from a script.

use std::io;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::agents::loopback::ModelServer;

/// The main agent's prompt. A child whose request holds it has inherited the conversation.
pub(super) const PROMPT: &str = "This is spawnwise's probe, in the conversation of the parent.";

pub(super) trait Script: Send + Sync + 'static {
    /// May block: each request has a thread of its own.
    fn answer(&self, request: SentRequest) -> Reply;
}

pub(super) struct Reply {
    items: Vec<Value>,
    /// The size of the context, as the model reports it.
    pub input_tokens: u64,
}

impl Reply {
    pub fn calls(items: Vec<Value>) -> Self {
        Self {
            items,
            input_tokens: 0,
        }
    }

    pub fn done() -> Self {
        let content = json!([{"type": "output_text", "text": "Done."}]);
        Self::calls(vec![
            json!({"type": "message", "role": "assistant", "content": content}),
        ])
    }
}

/// What we keep of a request.
pub(super) struct SentRequest {
    pub thread: String,
    /// Such as `/root/scout`, for a child of the V2 tool.
    pub path: String,
    pub is_child: bool,
    /// A fork onto some models first summarises its history, using the parent's model.
    pub is_compaction: bool,
    pub model: String,
    pub effort: Option<String>,
    pub input: Vec<Value>,
}

pub(super) fn serve(script: Arc<impl Script>) -> io::Result<ModelServer> {
    ModelServer::start(move |http| Some(events(script.answer(SentRequest::read(http)?))))
}

impl SentRequest {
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
            // The body reports `ultra` as another effort, so only the header can be compared with a
            // policy.
            effort: text(&metadata["reasoning_effort"])
                .or_else(|| text(&body["reasoning"]["effort"])),
            input: std::mem::take(body["input"].as_array_mut()?),
        })
    }

    /// What the tool answered to the call with this index.
    pub fn output_of(&self, index: usize) -> Option<&str> {
        let outputs = self
            .input
            .iter()
            .filter(|item| item["call_id"] == call_id(index));
        outputs.filter_map(|item| item["output"].as_str()).next()
    }
}

fn call_id(index: usize) -> String {
    format!("call_{index}")
}

pub(super) fn call(index: usize, namespace: Option<&str>, name: &str, arguments: &Value) -> Value {
    json!({
        "type": "function_call",
        "call_id": call_id(index),
        "namespace": namespace,
        "name": name,
        "arguments": arguments.to_string(),
    })
}

/// A whole response of the Responses API, as server-sent events.
fn events(
    Reply {
        items,
        input_tokens,
    }: Reply,
) -> String {
    let usage =
        json!({"input_tokens": input_tokens, "output_tokens": 0, "total_tokens": input_tokens});
    let created = json!({"type": "response.created", "response": {"id": "probe"}});
    let items = items
        .into_iter()
        .map(|item| json!({"type": "response.output_item.done", "item": item}));
    let completed =
        json!({"type": "response.completed", "response": {"id": "probe", "usage": usage}});
    let events = [created].into_iter().chain(items).chain([completed]);
    events.map(|event| format!("data: {event}\n\n")).collect()
}
