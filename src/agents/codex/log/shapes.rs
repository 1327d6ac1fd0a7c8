//! The real parse: the JSON shape of each record that matters, in any key order and spacing.

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::abridge::abridge;
use super::counter::Count;
use super::header::SessionMeta;
use super::record::{Broken, Record, Response, Sort, TimedRecord};
use crate::agents::skim::Json;
use crate::catalog::{Tier, Tokens};
use crate::model::{SpawnRequest, SpawnTool};

pub(super) const SPAWN_ITEM: &str = "SubAgentActivity";
pub(super) const EDIT_ITEM: &str = "FileChange";

/// In bytes. A longer string is prose, which we never read.
const LONGEST_PATH: usize = 4096;
const LONGEST_NAME: usize = 256;

type Parsed<'a> = Result<Option<TimedRecord<'a>>, Broken>;

/// Whether `name` is a tool whose calls we follow. `wait` is the oldest name of `wait_agent`.
pub(super) fn is_agent_tool(name: &[u8]) -> bool {
    matches!(name, b"spawn_agent" | b"wait_agent" | b"wait")
}

/// Parses a line of which nothing is known yet.
pub(super) fn parse(line: &[u8], outputs_matter: bool) -> Parsed<'_> {
    #[derive(Deserialize)]
    struct Outline<'a> {
        #[serde(rename = "type", borrow)]
        record_type: Option<Cow<'a, str>>,
        #[serde(borrow)]
        payload: Option<&'a RawValue>,
    }
    let outline: Outline<'_> = serde_json::from_slice(line).map_err(|_| Broken::Malformed)?;
    let (record_type, payload) = outline
        .record_type
        .zip(outline.payload)
        .ok_or(Broken::NoEnvelope)?;
    let subtype = Json::new(payload.get().as_bytes()).text_at("type");
    match Sort::of(
        record_type.as_bytes(),
        subtype.unwrap_or_default().as_bytes(),
        outputs_matter,
    ) {
        Sort::Unknown => read(line, |_: IgnoredAny| Some(Record::Unknown(record_type))),
        sort => parse_as(sort, line),
    }
}

pub(super) fn parse_as(sort: Sort, line: &[u8]) -> Parsed<'_> {
    match sort {
        Sort::Header => read(&abridge(line, LONGEST_PATH), |meta: SessionMeta| {
            let beginning = meta.beginning();
            Some(Record::Header(Box::new(meta.into()), beginning))
        }),
        Sort::TurnStarted => read(line, |turn: Turn| {
            Some(Record::TurnStarted {
                turn: turn.turn_id,
                second: turn.started_at.as_u64(),
            })
        }),
        Sort::TurnEnded => read(line, |_: IgnoredAny| Some(Record::TurnEnded)),
        Sort::Context => read(&abridge(line, LONGEST_NAME), Turn::context),
        Sort::Settings => read(line, Settings::record),
        Sort::Usage => read(line, UsageRecord::record),
        Sort::GuardianUsage => read(line, RawResponse::record),
        Sort::TokenCount => read(line, TokenCount::record),
        Sort::Call => read(line, Call::record),
        Sort::CallOutput => read(line, CallOutput::record),
        Sort::Item => read(line, |completed: Completed| completed.item.record()),
        Sort::Activity => read(line, Item::child_started),
        Sort::Patch => read(line, Item::edited),
        Sort::Compacted => read(&abridge(line, LONGEST_NAME), Compacted::record),
        Sort::Irrelevant | Sort::Unknown => Ok(None),
    }
}

fn read<'line, 'a, P: Deserialize<'line>>(
    line: &'line [u8],
    meaning: impl FnOnce(P) -> Option<Record<'a>>,
) -> Parsed<'a> {
    #[derive(Deserialize)]
    struct Envelope<P> {
        timestamp: Timestamp,
        payload: P,
    }
    let Envelope { timestamp, payload } =
        serde_json::from_slice(line).map_err(|_| Broken::Malformed)?;
    Ok(meaning(payload).map(|record| TimedRecord {
        at: timestamp,
        record,
    }))
}

#[derive(Deserialize)]
struct Turn {
    #[serde(default)]
    started_at: Value,
    turn_id: Option<String>,
    model: Option<String>,
    effort: Option<String>,
}

impl Turn {
    fn context<'a>(self) -> Option<Record<'a>> {
        Some(Record::Context {
            turn: self.turn_id,
            model: self.model,
            effort: self.effort,
        })
    }
}

#[derive(Deserialize)]
struct Settings {
    thread_id: Option<String>,
    thread_settings: ThreadSettings,
}

#[derive(Deserialize)]
struct ThreadSettings {
    model: Option<String>,
    service_tier: Option<String>,
}

impl Settings {
    fn record<'a>(self) -> Option<Record<'a>> {
        let ThreadSettings {
            model,
            service_tier,
        } = self.thread_settings;
        let tier = service_tier.map_or(Tier::Standard, |name| Tier::named(&name));
        Some(Record::Settings {
            thread: self.thread_id,
            model,
            tier,
        })
    }
}

/// Older releases lack some counts, and imported sessions lack all.
#[derive(Deserialize)]
struct Usage {
    input_tokens: Option<u64>,
    cached_input_tokens: Option<u64>,
    cache_write_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    reasoning_output_tokens: Option<u64>,
}

impl From<Usage> for Tokens {
    fn from(usage: Usage) -> Self {
        Self {
            input: usage.input_tokens.unwrap_or(0),
            cached: usage.cached_input_tokens.unwrap_or(0),
            cache_write: usage.cache_write_input_tokens.unwrap_or(0),
            output: usage.output_tokens.unwrap_or(0),
            reasoning: usage.reasoning_output_tokens.unwrap_or(0),
        }
    }
}

#[derive(Deserialize)]
struct UsageRecord {
    thread_id: Option<String>,
    response_id: Option<String>,
    model: Option<String>,
    usage: Usage,
}

impl UsageRecord {
    fn record<'a>(self) -> Option<Record<'a>> {
        let id = self.response_id.unwrap_or_default();
        let response = Response {
            id,
            model: self.model,
            tokens: self.usage.into(),
        };
        Some(Record::Usage {
            thread: self.thread_id,
            response,
        })
    }
}

#[derive(Deserialize)]
struct RawResponse {
    response_id: String,
    guardian: Option<Turn>,
    token_usage: Option<Usage>,
}

impl RawResponse {
    fn record<'a>(self) -> Option<Record<'a>> {
        let (model, tokens) = (self.guardian?.model, self.token_usage?.into());
        Some(Record::GuardianUsage(Response {
            id: self.response_id,
            model,
            tokens,
        }))
    }
}

#[derive(Deserialize)]
struct TokenCount<'a> {
    info: Option<TokenInfo>,
    #[serde(borrow)]
    rate_limits: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct TokenInfo {
    total_token_usage: Option<Usage>,
    last_token_usage: Option<Usage>,
    model_context_window: Option<i64>,
}

impl<'a> TokenCount<'a> {
    fn record(self) -> Option<Record<'a>> {
        let info = self.info.unwrap_or_default();
        Some(Record::TokenCount {
            count: info.total_token_usage.map(|total| Count {
                total: total.into(),
                last: info.last_token_usage.map(Tokens::from),
                context_window: info.model_context_window.map(i64::unsigned_abs),
            }),
            limits: self.rate_limits.unwrap_or(RawValue::NULL).get().as_bytes(),
        })
    }
}

#[derive(Deserialize)]
struct Call {
    name: String,
    call_id: String,
    #[serde(default)]
    arguments: String,
}

impl Call {
    fn record<'a>(self) -> Option<Record<'a>> {
        if self.name != "spawn_agent" {
            return is_agent_tool(self.name.as_bytes())
                .then_some(Record::WaitCall { call: self.call_id });
        }
        // Arguments that are not JSON are the model's mistake, and start no child.
        let arguments: Value = serde_json::from_str(&self.arguments).ok()?;
        let tool = if arguments.get("task_name").is_some() {
            SpawnTool::V2
        } else {
            SpawnTool::V1
        };
        Some(Record::SpawnCall {
            call: self.call_id,
            request: SpawnRequest::from_arguments(tool, &arguments),
            tier: arguments["service_tier"]
                .as_str()
                .filter(|name| !name.is_empty())
                .map(Tier::named),
        })
    }
}

#[derive(Deserialize)]
struct CallOutput {
    call_id: Option<String>,
    #[serde(default)]
    output: Value,
}

impl CallOutput {
    fn record<'a>(self) -> Option<Record<'a>> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Answer {
            agent_id: Option<String>,
            task_name: Option<String>,
            timed_out: bool,
        }
        let text = self
            .output
            .as_str()
            .or(self.output[0]["text"].as_str())
            .unwrap_or_default();
        // A refusal is prose.
        let Answer {
            agent_id,
            task_name,
            timed_out,
        } = serde_json::from_str(text).unwrap_or_default();
        Some(Record::CallOutput {
            call: self.call_id?,
            child: agent_id,
            child_path: task_name,
            timed_out,
        })
    }
}

#[derive(Deserialize)]
struct Completed {
    item: Item,
}

/// A completed item, or the event in which older releases said the same.
#[derive(Deserialize)]
struct Item {
    #[serde(rename = "type")]
    item_type: String,
    #[serde(alias = "event_id")]
    id: Option<String>,
    #[serde(default)]
    kind: Value,
    agent_thread_id: Option<String>,
    changes: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(default)]
    status: Value,
    success: Option<bool>,
}

impl Item {
    fn record<'a>(self) -> Option<Record<'a>> {
        match self.item_type.as_str() {
            SPAWN_ITEM => self.child_started(),
            EDIT_ITEM => self.edited(),
            _ => None,
        }
    }

    fn child_started<'a>(self) -> Option<Record<'a>> {
        let (call, child) = self.id.zip(self.agent_thread_id)?;
        (self.kind == "started").then_some(Record::ChildStarted { call, child })
    }

    fn edited<'a>(self) -> Option<Record<'a>> {
        let failed =
            self.success == Some(false) || self.status == "failed" || self.status == "declined";
        let files = self.changes?.into_keys().collect();
        (!failed).then_some(Record::Edited { files })
    }
}

#[derive(Deserialize)]
struct Compacted {
    #[serde(default)]
    message: String,
}

impl Compacted {
    /// A summary made on the server is encrypted, and leaves the message empty.
    fn record<'a>(self) -> Option<Record<'a>> {
        Some(Record::Compacted {
            on_server: self.message.is_empty(),
        })
    }
}
