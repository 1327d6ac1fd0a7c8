//! Reads a line on the fast path if it can, and with a real parser if not.

use super::record::{Broken, TimedRecord};
use super::{shapes, sniff};
use crate::agents::lines::LogLine;

/// Reads a line, giving `None` for one that is of no use to us.
///
/// Tool outputs are half of a log, so they are read only when `outputs_matter`.
pub(super) fn parse(
    line: LogLine<'_>,
    outputs_matter: bool,
) -> Result<Option<TimedRecord<'_>>, Broken> {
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
    use crate::agents::codex::log::record::Record;

    const ENVELOPE: &str = r#"{"timestamp":"2026-10-02T09:30:00.000Z","ordinal":7,"type":"#;
    const SAMPLES: &[&str] = &[
        r#""event_msg","payload":{"type":"token_count","info":{"total_token_usage":{"input_tokens":30,"cached_input_tokens":20,"cache_write_input_tokens":1,"output_tokens":9,"reasoning_output_tokens":4,"total_tokens":39},"last_token_usage":{"input_tokens":12,"cached_input_tokens":8,"output_tokens":3,"reasoning_output_tokens":0,"total_tokens":15},"model_context_window":400},"rate_limits":null}}"#,
        r#""event_msg","payload":{"type":"task_complete","turn_id":"t"}}"#,
        r#""event_msg","payload":{"type":"item_completed","thread_id":"a","turn_id":"t","item":{"type":"FileChange","changes":{"/a":{}},"status":"completed"}}}"#,
        r#""response_item","payload":{"type":"function_call","id":"f","name":"spawn_agent","arguments":"{\"task_name\":\"a\"}","call_id":"c"}}"#,
        r#""response_item","payload":{"type":"function_call","name":"exec_command","arguments":"{\"cmd\":\"spawn_agent\"}","call_id":"c"}}"#,
        r#""response_item","payload":{"type":"message","content":"\"type\":\"token_count\""}}"#,
        r#""response_item","payload":{"id":"r","more":{"type":"function_call"},"type":"reasoning"}}"#,
        r#""compacted","payload":{"message":"","replacement_history":[]}}"#,
        r#""compacted","payload":{"message":"summary"}}"#,
        r#""compacted","payload":{"window_id":"w","message":""}}"#,
    ];

    fn read(text: &[u8]) -> Result<Option<TimedRecord<'_>>, Broken> {
        let mut entry = parse(
            LogLine {
                text,
                is_cut: false,
                is_last: false,
                length: 0,
            },
            true,
        );
        if let Ok(Some(TimedRecord {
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
