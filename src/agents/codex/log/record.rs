//! What a line of a log means.

use std::borrow::Cow;

use jiff::Timestamp;

use super::counter::Count;
use super::header::Beginning;
use crate::catalog::{Tier, Tokens};
use crate::model::{Header, SpawnRequest};

/// A record and the time at which it was written.
#[derive(Debug, PartialEq)]
pub(super) struct TimedRecord<'a> {
    pub at: Timestamp,
    pub record: Record<'a>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Record<'a> {
    Header(Box<Header>, Beginning),
    TurnStarted {
        turn: Option<String>,
        /// When it first began, in seconds since 1970, which a copy keeps.
        second: Option<u64>,
    },
    TurnEnded,
    Context {
        turn: Option<String>,
        model: Option<String>,
        effort: Option<String>,
    },
    Settings {
        thread: Option<String>,
        model: Option<String>,
        tier: Tier,
    },
    Usage {
        thread: Option<String>,
        response: Response,
    },
    /// A guardian's usage, repeated in its parent's log.
    GuardianUsage(Response),
    /// A running total. `limits` begins with the JSON of the rate limits.
    TokenCount {
        count: Option<Count>,
        limits: &'a [u8],
    },
    SpawnCall {
        call: String,
        request: SpawnRequest,
        tier: Option<Tier>,
    },
    WaitCall {
        call: String,
    },
    CallOutput {
        call: String,
        child: Option<String>,
        child_path: Option<String>,
        timed_out: bool,
    },
    ChildStarted {
        call: String,
        child: String,
    },
    Edited {
        files: Vec<String>,
    },
    Compacted {
        on_server: bool,
    },
    /// A type of record that no release known to us writes.
    Unknown(Cow<'a, str>),
}

/// One response of the model.
#[derive(Debug, PartialEq)]
pub struct Response {
    pub id: String,
    pub model: Option<String>,
    pub tokens: Tokens,
}

/// Why a line could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Broken {
    Malformed,
    TooLong,
    /// Valid JSON that is not wrapped as a record, as in the logs of early 2025.
    NoEnvelope,
}

/// The sorts of record, as far as their types tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sort {
    Header,
    TurnStarted,
    TurnEnded,
    Context,
    Settings,
    Usage,
    GuardianUsage,
    TokenCount,
    Call,
    CallOutput,
    Item,
    Activity,
    Patch,
    Compacted,
    Irrelevant,
    Unknown,
}

impl Sort {
    /// `subtype` is the payload's own `type`.
    pub(super) fn of(record_type: &[u8], subtype: &[u8], outputs_matter: bool) -> Self {
        match (record_type, subtype) {
            (b"response_item", b"function_call") => Self::Call,
            (b"response_item", b"function_call_output") if outputs_matter => Self::CallOutput,
            (b"event_msg", b"token_count") => Self::TokenCount,
            (b"event_msg", b"task_started" | b"turn_started") => Self::TurnStarted,
            (b"event_msg", b"task_complete" | b"turn_complete" | b"turn_aborted") => {
                Self::TurnEnded
            }
            (b"event_msg", b"thread_settings_applied") => Self::Settings,
            (b"event_msg", b"raw_response_completed") => Self::GuardianUsage,
            (b"event_msg", b"item_completed") => Self::Item,
            (b"event_msg", b"sub_agent_activity") => Self::Activity,
            (b"event_msg", b"patch_apply_end") => Self::Patch,
            (b"session_meta", _) => Self::Header,
            (b"turn_context", _) => Self::Context,
            (b"token_usage_record", _) => Self::Usage,
            (b"compacted", _) => Self::Compacted,
            (
                b"response_item"
                | b"event_msg"
                | b"world_state"
                | b"inter_agent_communication"
                | b"inter_agent_communication_metadata"
                | b"dynamic_tools_updated"
                | b"retained_context"
                | b"security_risk_score"
                | b"realtime_item",
                _,
            ) => Self::Irrelevant,
            _ => Self::Unknown,
        }
    }
}
