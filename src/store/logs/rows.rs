//! The rows of a log as they go into the database and come out of it, and their encoding.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::packed;
use crate::model::{Agent, Digest, LoggedContext, Quota, Span, stable_key};
use crate::store::StoreError;

pub type LogId = i64;
pub type OriginId = i64;

/// The stamp of a file that must be read again, whatever its state.
pub const STALE_STAMP: u64 = 0;

/// How much of each thread a report needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Only what it spent.
    Totals,
    /// Also its turns, edits and quota readings.
    Requests,
    /// Also what filled its context.
    Context,
}

/// Where some logs come from.
#[derive(Clone, Debug)]
pub struct LogOrigin {
    pub id: OriginId,
    pub agent: Agent,
    pub home: Option<String>,
    pub person: Option<String>,
    pub keeps_history: bool,
}

impl LogOrigin {
    pub fn is_home(&self, agent: Agent, home: &str) -> bool {
        self.agent == agent && self.home.as_deref() == Some(home)
    }
}

/// A log that is ready to be stored. Encoding it needs no database, so any thread can do that.
#[derive(Debug)]
pub struct NewLog {
    pub(super) path: String,
    /// `None` if there is no file.
    pub(super) stamp: Option<u64>,
    pub(super) length: u64,
    pub(super) family_keys: Vec<u64>,
    pub(super) thread: Option<String>,
    pub(super) owner: Option<String>,
    pub(super) work_folder: Option<Vec<u8>>,
    pub(super) life: Option<Span>,
    pub(super) requests: Option<Span>,
    pub(super) opening: Option<u64>,
    pub(super) digest: Vec<u8>,
    pub(super) timeline: Vec<u8>,
    pub(super) context: Vec<u8>,
    pub(super) reader: Option<Vec<u8>>,
}

impl NewLog {
    /// `length` is the bytes of the log's text.
    pub fn new(
        path: String,
        stamp: Option<u64>,
        length: u64,
        digest: &Digest,
        context: &LoggedContext,
    ) -> Self {
        let header = digest.header.as_ref();
        let is_fresh = header.is_some_and(|header| header.forked_from.is_none());
        Self {
            path,
            stamp,
            length,
            family_keys: digest.family_keys(),
            thread: digest.thread().map(str::to_owned),
            owner: header.and_then(|header| header.session.clone().or(header.parent.clone())),
            work_folder: header.map(|header| encode(&header.folder)),
            life: digest.life,
            requests: digest.request_span(),
            opening: digest
                .requests
                .first()
                .filter(|_| is_fresh)
                .map(|first| first.tokens.input),
            digest: encode_digest(digest),
            timeline: encode(&digest.timeline),
            context: encode(context),
            reader: None,
        }
    }

    /// Adds the state of the reader, which only the same `rules` can take up again.
    pub fn with_reader(mut self, rules: u64, reader: &impl Serialize) -> Self {
        self.reader = Some(encode(&(rules, reader)));
        self
    }

    pub(super) fn name(&self) -> &str {
        let name = Path::new(&self.path)
            .file_name()
            .and_then(|name| name.to_str());
        name.unwrap_or_default().trim_end_matches(".zst")
    }
}

/// A log as it comes from the database. Decoding it needs none, so any thread can do that.
#[derive(Debug)]
pub struct StoredLog {
    pub id: LogId,
    pub origin: OriginId,
    pub path: String,
    pub has_file: bool,
    pub length: u64,
    /// Empty unless they were asked for.
    pub reported_quotas: Vec<Quota>,
    pub(super) digest: Vec<u8>,
    pub(super) timeline: Option<Vec<u8>>,
    pub(super) context: Option<Vec<u8>>,
    pub(super) reader: Option<Vec<u8>>,
}

impl StoredLog {
    pub fn size(&self) -> usize {
        self.digest.len() + self.context.as_ref().map_or(0, Vec::len)
    }

    /// Its timeline is empty unless it was asked for.
    pub fn digest(&self) -> Result<Digest, StoreError> {
        let timeline = self.timeline.as_deref().map(decode).transpose()?;
        Ok(Digest {
            timeline: timeline.unwrap_or_default(),
            ..decode_digest(&self.digest)?
        })
    }

    /// Empty unless it was asked for.
    pub fn context(&self) -> Result<LoggedContext, StoreError> {
        self.context
            .as_deref()
            .map_or_else(|| Ok(LoggedContext::default()), decode)
    }

    /// The state of the reader, if it was asked for and was stored under these `rules`.
    pub fn reader<T: DeserializeOwned>(&self, rules: u64) -> Option<T> {
        let (stored_rules, reader): (u64, T) = decode(self.reader.as_deref()?).ok()?;
        (stored_rules == rules).then_some(reader)
    }
}

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    try_encode(value, &[]).expect("a log's types have known lengths, and no paths")
}

/// SQLite notices damage to its own structure, and not to the values in it. So each has a checksum.
pub(super) fn try_encode(value: &impl Serialize, appendix: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = postcard::to_extend(value, vec![0; 8]).ok()?;
    bytes.extend(appendix);
    let checksum = xxhash_rust::xxh3::xxh3_64(&bytes[8..]);
    bytes[..8].copy_from_slice(&checksum.to_le_bytes());
    Some(bytes)
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, StoreError> {
    decode_with_appendix(bytes).map(|(value, _)| value)
}

fn decode_with_appendix<T: DeserializeOwned>(bytes: &[u8]) -> Result<(T, &[u8]), StoreError> {
    let (checksum, body) = bytes.split_first_chunk().ok_or(StoreError::BadRecord)?;
    if u64::from_le_bytes(*checksum) != xxhash_rust::xxh3::xxh3_64(body) {
        return Err(StoreError::BadRecord);
    }
    postcard::take_from_bytes(body).map_err(|_| StoreError::BadRecord)
}

/// The requests follow the rest of the digest, unless they cannot be packed.
fn encode_digest(digest: &Digest) -> Vec<u8> {
    let packed = packed::pack(&digest.requests).and_then(|requests| {
        let rest = Digest {
            requests: Vec::new(),
            ..digest.clone()
        };
        try_encode(&rest, &requests)
    });
    packed.unwrap_or_else(|| encode(digest))
}

fn decode_digest(bytes: &[u8]) -> Result<Digest, StoreError> {
    let (mut digest, requests): (Digest, _) = decode_with_appendix(bytes)?;
    if !requests.is_empty() {
        digest.requests = packed::unpack(requests).ok_or(StoreError::BadRecord)?;
    }
    Ok(digest)
}

/// The key of the family that a thread's logs are in, as SQLite holds it.
pub(super) fn thread_key(thread: &str) -> i64 {
    stable_key(thread.as_bytes(), &[]).cast_signed()
}
