//! The shape of an `assistant` line, and of the usage that the API reports.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::agents::skim::Json;
use crate::catalog::{BillingExtras, Tier, Tokens};
use crate::model::{Conditions, Digest, Evidence, LoggedRequest, stable_key};

/// Text that is borrowed from the line where it has no escapes, also inside an `Option`.
#[derive(Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

pub(super) fn text<'a>(field: &'a Option<Text<'_>>) -> Option<&'a str> {
    field.as_ref().map(|text| &*text.0)
}

/// One block of a response.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct ResponseLine<'a> {
    pub timestamp: Timestamp,
    pub message: Message<'a>,
    pub request_id: Option<Text<'a>>,
    uuid: Option<Text<'a>>,
    pub session_id: Option<Text<'a>>,
    /// In a forked session, the session that really made the request.
    pub request_session_id: Option<Text<'a>>,
    pub attribution_agent: Option<Text<'a>>,
    pub cwd: Option<Text<'a>>,
    /// A level's name, or a number.
    effort: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(super) struct Message<'a> {
    pub id: Option<Text<'a>>,
    pub model: Option<Text<'a>>,
    pub stop_reason: Option<Text<'a>>,
    pub usage: Option<Usage<'a>>,
    content: Option<&'a RawValue>,
}

/// The three counts of input do not overlap.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(super) struct Usage<'a> {
    input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    output_tokens_details: Option<Details>,
    cache_creation: Option<Details>,
    server_tool_use: Option<Details>,
    speed: Option<Text<'a>>,
    inference_geo: Option<Text<'a>>,
    iterations: Option<Vec<Usage<'a>>>,
    /// Only an iteration has these two.
    #[serde(rename = "type")]
    iteration_type: Option<Text<'a>>,
    pub model: Option<Text<'a>>,
}

/// The one count that we need from each of the nested objects.
#[derive(Clone, Copy, Deserialize)]
struct Details {
    #[serde(
        rename = "thinking_tokens",
        alias = "ephemeral_1h_input_tokens",
        alias = "web_search_requests"
    )]
    count: Option<u64>,
}

impl<'a> ResponseLine<'a> {
    /// The same in every copy. A replay has a new `requestId`, so that only stands in for a missing id.
    pub fn key(&self) -> u64 {
        let ids = [&self.message.id, &self.request_id, &self.uuid];
        match ids.into_iter().filter_map(text).find(|id| !id.is_empty()) {
            Some(id) => stable_key(id.as_bytes(), &[]),
            None => stable_key(b"", &[self.timestamp.as_millisecond().cast_unsigned()]),
        }
    }

    pub fn effort(&self) -> Option<&str> {
        self.effort.map(|effort| effort.get().trim_matches('"'))
    }

    pub fn tool_calls(&self) -> impl Iterator<Item = Json<'a>> + use<'a> {
        let content = self.message.content.map_or("", RawValue::get);
        let blocks = Json::new(content.as_bytes()).elements();
        blocks.filter(|block| block.raw_at("type") == b"tool_use")
    }
}

impl Usage<'_> {
    /// The request that used this. Its conditions are added to `digest`.
    pub fn request(
        &self,
        (at, key): (Timestamp, u64),
        (model, effort): (Option<&str>, Option<&str>),
        digest: &mut Digest,
    ) -> LoggedRequest {
        let detail = |details: Option<Details>| details.and_then(|own| own.count).unwrap_or(0);
        let tier = Some(text(&self.speed).map_or(Tier::Standard, Tier::named));
        let is_same = |known: &Conditions| {
            (known.model.as_deref(), known.effort.as_deref(), known.tier) == (model, effort, tier)
        };
        let known = digest.conditions.iter().rposition(|known| is_same(known));
        let conditions = known.unwrap_or_else(|| {
            let (model, effort) = (model.map(str::to_owned), effort.map(str::to_owned));
            let new = Conditions {
                model,
                effort,
                tier,
            };
            digest.conditions.push(new.into());
            digest.conditions.len() - 1
        });
        let cached = self.cache_read_input_tokens.unwrap_or(0);
        let cache_write = self.cache_creation_input_tokens.unwrap_or(0);
        let output = self.output_tokens.unwrap_or(0);
        let plain = self.input_tokens.unwrap_or(0);
        LoggedRequest {
            at,
            tokens: Tokens {
                input: plain.saturating_add(cached).saturating_add(cache_write),
                cached,
                cache_write,
                output,
                reasoning: detail(self.output_tokens_details).min(output),
            },
            extras: BillingExtras {
                cache_write_1h: (detail(self.cache_creation).try_into()).unwrap_or(u32::MAX),
                web_searches: (detail(self.server_tool_use).try_into()).unwrap_or(u16::MAX),
                is_us_only: text(&self.inference_geo) == Some("us"),
            },
            key,
            conditions: conditions as u32,
            evidence: Evidence::Record,
            compaction: None,
            follows_compaction: false,
            may_be_copied: false,
            is_undercounted: false,
        }
    }

    /// What an advisor used. The counts of the request itself leave that out.
    pub fn advice(&self) -> impl Iterator<Item = &Self> {
        let iterations = self.iterations.iter().flatten();
        iterations.filter(|iteration| text(&iteration.iteration_type) == Some("advisor_message"))
    }
}
