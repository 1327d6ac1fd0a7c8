//! The fast path: recognises a line by the exact layout in which Codex writes it.
//!
//! Every step matches from the start of the line, so text inside a value is never mistaken for a
//! key. The first byte that is not as expected hands the line to the real parser.

use jiff::fmt::temporal::DateTimeParser;

use super::counter::Count;
use super::record::{Record, Sort, TimedRecord};
use super::shapes::{EDIT_ITEM, SPAWN_ITEM, is_agent_tool};
use crate::agents::skim::Json;
use crate::catalog::Tokens;

pub(super) enum Sniffed<'a> {
    /// Nothing more needs to be read.
    Settled(Option<TimedRecord<'a>>),
    NeedsParse(Sort),
}

pub(super) fn sniff(line: &[u8], outputs_matter: bool) -> Option<Sniffed<'_>> {
    let mut cursor = Cursor(line);
    let [timestamp, record_type, subtype] = cursor.envelope()?;
    let settled = |record| {
        let at = DateTimeParser::new().parse_timestamp(timestamp).ok()?;
        Some(Sniffed::Settled(Some(TimedRecord { at, record })))
    };
    let sort = Sort::of(record_type, subtype, outputs_matter);
    let matters = match sort {
        Sort::TokenCount => {
            return cursor
                .token_count()
                .map_or(Some(Sniffed::NeedsParse(sort)), settled);
        }
        Sort::TurnEnded => return settled(Record::TurnEnded),
        Sort::Compacted if cursor.skip(br#""message":""#).is_some() => {
            return settled(Record::Compacted {
                on_server: cursor.skip(b"\"").is_some(),
            });
        }
        Sort::Call => {
            cursor.text(br#","id":""#);
            cursor.text(br#","name":""#).is_none_or(is_agent_tool)
        }
        Sort::Item => {
            cursor.text(br#","thread_id":""#);
            cursor.text(br#","turn_id":""#);
            let item = cursor.text(br#","item":{"type":""#);
            item.is_none_or(|item| [SPAWN_ITEM, EDIT_ITEM].map(str::as_bytes).contains(&item))
        }
        Sort::Unknown => return None,
        other => other != Sort::Irrelevant,
    };
    Some(if matters {
        Sniffed::NeedsParse(sort)
    } else {
        Sniffed::Settled(None)
    })
}

/// The type and the role of a line's conversation item. Both are empty for any other record.
pub(super) fn item_and_role(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut cursor = Cursor(line);
    match cursor.envelope()? {
        [_, b"response_item", item @ b"message"] => {
            cursor.text(br#","id":""#);
            Some((item, cursor.text(br#","role":""#)?))
        }
        [_, b"response_item", item] => Some((item, b"")),
        _ => Some((b"", b"")),
    }
}

/// The unread part of a line. A method that finds no match leaves it as it was.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    /// A record's timestamp, its type, and its payload's type if that has one.
    #[inline]
    fn envelope(&mut self) -> Option<[&'a [u8]; 3]> {
        let timestamp = self.text(br#"{"timestamp":""#)?;
        self.number(br#","ordinal":"#);
        let record_type = self.text(br#","type":""#)?;
        self.skip(br#","payload":"#)?;
        let payload = Json::new(self.0);
        self.skip(b"{")?;
        // Some releases put the type of a reasoning item last.
        let further_on = || {
            payload
                .get("type")?
                .raw()
                .filter(|raw| *raw == b"reasoning")
        };
        let subtype = match record_type {
            b"event_msg" | b"response_item" => self.text(br#""type":""#).or_else(further_on)?,
            _ => b"",
        };
        Some([timestamp, record_type, subtype])
    }

    #[inline]
    fn skip(&mut self, literal: &[u8]) -> Option<()> {
        self.0 = self.0.strip_prefix(literal)?;
        Some(())
    }

    /// The string that `opening` begins, if it has no escapes.
    #[inline]
    fn text(&mut self, opening: &[u8]) -> Option<&'a [u8]> {
        let rest = self.0.strip_prefix(opening)?;
        let end = memchr::memchr2(b'"', b'\\', rest).filter(|&end| rest[end] == b'"')?;
        self.0 = &rest[end + 1..];
        Some(&rest[..end])
    }

    /// The whole number that follows `key`.
    #[inline]
    fn number(&mut self, key: &[u8]) -> Option<u64> {
        const MOST_DIGITS: usize = 12;
        let rest = self.0.strip_prefix(key)?;
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        if !(1..=MOST_DIGITS).contains(&digits) {
            return None;
        }
        self.0 = &rest[digits..];
        Some(
            rest[..digits]
                .iter()
                .fold(0, |number, digit| number * 10 + u64::from(digit - b'0')),
        )
    }

    fn tokens(&mut self) -> Option<Tokens> {
        let tokens = Tokens {
            input: self.number(br#"{"input_tokens":"#)?,
            cached: self.number(br#","cached_input_tokens":"#)?,
            cache_write: self.number(br#","cache_write_input_tokens":"#).unwrap_or(0),
            output: self.number(br#","output_tokens":"#)?,
            reasoning: self.number(br#","reasoning_output_tokens":"#)?,
        };
        self.number(br#","total_tokens":"#)?;
        self.skip(b"}")?;
        Some(tokens)
    }

    /// These lines are nine tenths of all that matter, and serde takes ten times as long over one.
    fn token_count(&mut self) -> Option<Record<'a>> {
        self.skip(br#","info":{"total_token_usage":"#)?;
        let total = self.tokens()?;
        self.skip(br#","last_token_usage":"#)?;
        let last = self.tokens()?;
        self.skip(br#","last_usage_includes_reasoning":true"#);
        let context_window = Some(self.number(br#","model_context_window":"#)?);
        self.skip(br#"},"rate_limits":"#)?;
        // A line that was torn within its limits does not close its payload and its envelope.
        let limits = self
            .0
            .strip_suffix(b"}}")
            .filter(|limits| *limits == b"null" || limits.ends_with(b"}"))?;
        Some(Record::TokenCount {
            count: Some(Count {
                total,
                last: Some(last),
                context_window,
            }),
            limits,
        })
    }
}
