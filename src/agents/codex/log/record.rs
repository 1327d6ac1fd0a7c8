//! What a line of a log means.

use std::borrow::Cow;

use jiff::Timestamp;

use super::counter::Count;
use super::header::Beginning;
use super::{Line, shapes, sniff};
use crate::catalog::{Tier, Tokens};
use crate::model::{Header, SpawnRequest};

/// A record and the time at which it was written.
#[derive(Debug, PartialEq)]
pub(super) struct Entry<'a> {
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

/// Why a line says nothing.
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

/// Reads a line, giving `None` for one that is of no use to us.
///
/// Tool outputs are half of a log, so they are read only when `outputs_matter`.
pub(super) fn parse(line: Line<'_>, outputs_matter: bool) -> Result<Option<Entry<'_>>, Broken> {
    if line.text.is_empty() {
        return Ok(None);
    }
    if line.is_cut {
        // The outputs that matter are short.
        return match sniff::sniff(line.text, false) {
            Some(sniff::Sniffed::Settled(entry)) => Ok(entry),
            _ => Err(Broken::TooLong),
        };
    }
    // Sniffing does not look at the end of a line, so it would take a torn one for whole.
    let may_be_torn = line.is_last || !line.text.ends_with(b"}");
    let sniffed = if may_be_torn {
        None
    } else {
        sniff::sniff(line.text, outputs_matter)
    };
    match sniffed {
        Some(sniff::Sniffed::Settled(entry)) => Ok(entry),
        Some(sniff::Sniffed::NeedsParse(sort)) => shapes::parse_as(sort, line.text),
        None => shapes::parse(line.text, outputs_matter),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ENVELOPE: &str = r#"{"timestamp":"2026-10-02T09:30:00.000Z","ordinal":7,"type":"#;
    const SAMPLES: &[&str] = &[
        r#""event_msg","payload":{"type":"token_count","info":{"total_token_usage":{"input_tokens":30,"cached_input_tokens":20,"cache_write_input_tokens":1,"output_tokens":9,"reasoning_output_tokens":4,"total_tokens":39},"last_token_usage":{"input_tokens":12,"cached_input_tokens":8,"output_tokens":3,"reasoning_output_tokens":0,"total_tokens":15},"model_context_window":400},"rate_limits":null}}"#,
        r#""event_msg","payload":{"type":"task_complete","turn_id":"t"}}"#,
        r#""event_msg","payload":{"type":"item_completed","thread_id":"a","turn_id":"t","item":{"type":"FileChange","changes":{"/a":{}},"status":"completed"}}}"#,
        r#""response_item","payload":{"type":"function_call","id":"f","name":"spawn_agent","arguments":"{\"task_name\":\"a\"}","call_id":"c"}}"#,
        r#""response_item","payload":{"type":"function_call","name":"exec_command","arguments":"{\"cmd\":\"spawn_agent\"}","call_id":"c"}}"#,
        r#""response_item","payload":{"type":"message","content":"\"type\":\"token_count\""}}"#,
        r#""compacted","payload":{"message":"","replacement_history":[]}}"#,
        r#""compacted","payload":{"message":"summary"}}"#,
        r#""compacted","payload":{"window_id":"w","message":""}}"#,
    ];

    fn read(text: &[u8]) -> Result<Option<Entry<'_>>, Broken> {
        let mut entry = parse(
            Line {
                text,
                is_cut: false,
                is_last: false,
                length: 0,
            },
            true,
        );
        if let Ok(Some(Entry {
            record: Record::TokenCount { limits, .. },
            ..
        })) = &mut entry
        {
            *limits = b"";
        }
        entry
    }

    #[test]
    fn the_fast_path_agrees_with_a_real_parse() {
        for sample in SAMPLES {
            let compact = format!("{ENVELOPE}{sample}");
            let mut json: serde_json::Value = serde_json::from_str(&compact).unwrap();
            json.sort_all_objects();
            let reordered = serde_json::to_string_pretty(&json).unwrap();
            assert!(sniff::sniff(compact.as_bytes(), true).is_some(), "{sample}");
            assert!(sniff::sniff(reordered.as_bytes(), true).is_none());
            assert_eq!(
                read(compact.as_bytes()).unwrap(),
                read(reordered.as_bytes()).unwrap()
            );
        }
    }

    #[test]
    fn a_count_that_is_torn_anywhere_is_broken() {
        let line = format!("{ENVELOPE}{}", SAMPLES[0]);
        for end in 1..line.len() {
            assert_eq!(
                read(&line.as_bytes()[..end]),
                Err(Broken::Malformed),
                "{}",
                &line[..end]
            );
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2048))]

        #[test]
        fn what_still_parses_after_damage_means_the_same_on_both_paths(
            sample in prop::sample::select(SAMPLES),
            position: prop::sample::Index,
            byte: u8,
        ) {
            let mut line = format!("{ENVELOPE}{sample}").into_bytes();
            *position.get_mut(&mut line) = byte;
            let fast = read(&line);
            let spaced = [b"{ ", &line[1..]].concat();
            if let (b'{', Ok(Some(slow))) = (line[0], read(&spaced)) {
                prop_assert_eq!(fast, Ok(Some(slow)));
            }
        }
    }
}
