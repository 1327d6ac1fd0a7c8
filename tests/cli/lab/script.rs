//! What the scripted model says, and the record of what it was asked.

use serde_json::{Value, json};

use super::server::{Request, Response};

/// One request from Codex: what a provider would have seen and billed.
#[derive(Clone, Debug)]
pub struct Wire {
    pub thread: String,
    /// The parent's thread, for a child.
    pub parent: Option<String>,
    /// `/root`, `/root/NAME` and so on. Children of the V1 tool have no name, and are all `child`.
    pub agent: String,
    /// `turn` or `compaction`.
    pub kind: String,
    pub model: String,
    /// Empty if the request names none.
    pub effort: String,
    /// How many requests this thread made before.
    pub step: usize,
    pub usage: Usage,
    pub body: Value,
}

/// The token counts that the scripted model reported. Input includes the cached part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

impl Wire {
    pub(super) fn new(request: &Request, earlier: &[Wire]) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let body = request.json();
        let metadata = request.header("x-codex-turn-metadata").unwrap_or("{}");
        let metadata: Value = serde_json::from_str(metadata).unwrap();
        let thread = request.header("thread-id").unwrap().to_owned();
        let parent = request
            .header("x-codex-parent-thread-id")
            .map(str::to_owned);
        let step = earlier.iter().filter(|wire| wire.thread == thread).count();
        let input = request.body.len() as u64 / 4;
        Self {
            agent: match metadata["agent_name"].as_str() {
                Some(path) if path != "/root" => path,
                _ if parent.is_some() => "child",
                _ => "/root",
            }
            .to_owned(),
            kind: text(&metadata["request_kind"]),
            model: text(&body["model"]),
            effort: text(&body["reasoning"]["effort"]),
            usage: Usage {
                input,
                cached: if step == 0 { 0 } else { input / 2 },
                output: 120 + 30 * (earlier.len() as u64 % 16),
            },
            thread,
            parent,
            step,
            body,
        }
    }

    /// `model:effort`
    pub fn setting(&self) -> String {
        format!("{}:{}", self.model, self.effort)
    }

    /// Whether `text` is in any string of the conversation that the model was shown.
    pub fn mentions(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        self.body["input"]
            .to_string()
            .contains(&quoted[1..quoted.len() - 1])
    }

    /// The latest user message.
    pub fn prompt(&self) -> String {
        let latest = self.items().rfind(|item| item["role"] == "user");
        latest
            .map(|item| text_of(&item["content"]))
            .unwrap_or_default()
    }

    /// What the tools have answered so far, oldest first.
    pub fn tool_outputs(&self) -> Vec<String> {
        self.items()
            .filter(|item| {
                item["type"]
                    .as_str()
                    .is_some_and(|kind| kind.ends_with("call_output"))
            })
            .map(|item| text_of(&item["output"]))
            .collect()
    }

    fn items(&self) -> impl DoubleEndedIterator<Item = &Value> {
        self.body["input"].as_array().into_iter().flatten()
    }
}

fn text_of(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts
            .iter()
            .filter_map(|part| part["text"].as_str())
            .collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

/// The model's answer to one request.
#[derive(Clone, Debug)]
pub enum Reply {
    Items(Vec<Value>),
    /// An HTTP failure with this status and `error` object.
    Failure(u16, Value),
    /// No answer, ever.
    Hang,
    /// The reply, once this many children have given their last answer. Unlike [`wait`], it covers
    /// several children and both tools.
    AfterChildren(usize, Box<Reply>),
}

impl Reply {
    pub fn after_children(self, count: usize) -> Self {
        Self::AfterChildren(count, Box::new(self))
    }

    /// Whether the agent's turn ends with this reply.
    pub(super) fn is_last(&self) -> bool {
        match self {
            Self::Items(items) => items.iter().all(|item| item["type"] == "message"),
            Self::Failure(..) => true,
            Self::Hang => false,
            Self::AfterChildren(_, reply) => reply.is_last(),
        }
    }

    pub(super) fn into_response(self, wire: &Wire) -> Response {
        let items = match self {
            Self::Items(items) => items,
            Self::Failure(status, error) => {
                return Response::json(status, &json!({"error": error}));
            }
            Self::Hang => return Response::Hang,
            Self::AfterChildren(_, reply) => return reply.into_response(wire),
        };
        let id = format!("{}_{}", wire.thread, wire.step);
        let Usage {
            input,
            cached,
            output,
        } = wire.usage;
        let usage = json!({
            "input_tokens": input,
            "input_tokens_details": {"cached_tokens": cached},
            "output_tokens": output,
            "output_tokens_details": {"reasoning_tokens": output / 3},
            "total_tokens": input + output,
        });
        let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
        for (index, mut item) in items.into_iter().enumerate() {
            if item["type"] != "message" {
                item["call_id"] = format!("call_{id}_{index}").into();
            }
            events.push(json!({"type": "response.output_item.done", "item": item}));
        }
        events.push(json!({"type": "response.completed", "response": {"id": id, "usage": usage}}));
        Response::events(events)
    }
}

/// Several calls in one response.
impl FromIterator<Reply> for Reply {
    fn from_iter<T: IntoIterator<Item = Reply>>(replies: T) -> Self {
        let items = |reply| match reply {
            Self::Items(items) => items,
            other => panic!("{other:?} cannot share a response"),
        };
        Self::Items(replies.into_iter().flat_map(items).collect())
    }
}

/// A final message.
pub fn say(text: impl Into<String>) -> Reply {
    let content = json!([{"type": "output_text", "text": text.into()}]);
    Reply::Items(vec![
        json!({"type": "message", "role": "assistant", "content": content}),
    ])
}

pub fn call(namespace: &str, name: &str, arguments: &Value) -> Reply {
    Reply::Items(vec![json!({
        "type": "function_call",
        "namespace": namespace,
        "name": name,
        "arguments": arguments.to_string(),
    })])
}

/// A spawn through the V2 tool, with further `arguments` such as `json!({"fork_turns": "none"})`.
pub fn spawn(task_name: &str, mut arguments: Value) -> Reply {
    arguments["task_name"] = task_name.into();
    arguments["message"] = "Do the task.".into();
    call("collaboration", "spawn_agent", &arguments)
}

/// A spawn through the V1 tool. The child has no name, but finds `message` in [`Wire::prompt`].
pub fn spawn_v1(message: &str, mut arguments: Value) -> Reply {
    arguments["message"] = message.into();
    call("multi_agent_v1", "spawn_agent", &arguments)
}

pub fn follow_up(task_name: &str) -> Reply {
    call(
        "collaboration",
        "followup_task",
        &json!({"target": task_name, "message": "Go on."}),
    )
}

/// Waits for the next message from a V2 child.
pub fn wait() -> Reply {
    call(
        "collaboration",
        "wait_agent",
        &json!({"timeout_ms": 60_000}),
    )
}

/// Runs a shell command in the agent's sandbox.
pub fn shell(command: &str) -> Reply {
    let arguments = json!({"cmd": command, "login": false, "yield_time_ms": 30_000});
    code(&format!("text(await tools.exec_command({arguments}))"))
}

/// Runs JavaScript in code mode.
pub fn code(input: &str) -> Reply {
    Reply::Items(vec![
        json!({"type": "custom_tool_call", "name": "exec", "input": input}),
    ])
}

/// An HTTP failure, such as 401 or 429.
pub fn fail(status: u16) -> Reply {
    Reply::Failure(status, json!({"message": "scripted failure"}))
}

/// The failure of a subscription whose quota is used up.
pub fn out_of_quota() -> Reply {
    Reply::Failure(
        429,
        json!({"type": "usage_limit_reached", "message": "scripted failure"}),
    )
}

pub fn hang() -> Reply {
    Reply::Hang
}
