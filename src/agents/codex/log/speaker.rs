//! Tells whether a line of the conversation is from the model or to it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::sniff;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Speaker {
    Model,
    /// The user, or Codex in the user's name.
    User,
}

pub(super) fn of(line: &[u8]) -> Option<Speaker> {
    #[derive(Deserialize)]
    struct Envelope<'a> {
        #[serde(borrow)]
        payload: Item<'a>,
    }
    #[derive(Deserialize)]
    struct Item<'a> {
        #[serde(rename = "type", borrow)]
        item_type: Cow<'a, str>,
        #[serde(default, borrow)]
        role: Cow<'a, str>,
    }
    let speaker = |item_type: &[u8], role: &[u8]| match (item_type, role) {
        (b"message", b"user") => Some(Speaker::User),
        (b"message", b"assistant") | (b"reasoning", _) => Some(Speaker::Model),
        (call, _) if call.ends_with(b"_call") => Some(Speaker::Model),
        _ => None,
    };
    if let Some((item_type, role)) = sniff::item_and_role(line) {
        return speaker(item_type, role);
    }
    let Envelope { payload } = serde_json::from_slice(line).ok()?;
    speaker(payload.item_type.as_bytes(), payload.role.as_bytes())
}
