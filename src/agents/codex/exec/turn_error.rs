//! Why a turn failed. `codex exec` prints only a sentence; the thread's log has the kind.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use memchr::memmem;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TurnError {
    /// The provider's last answer had this status.
    Http(u16),
    Unauthorized,
    UsageLimit,
    Overloaded,
    /// The provider never answered, or broke off.
    Connection,
    Other,
}

impl TurnError {
    /// The last error in `log`.
    pub fn last_in(log: &Path) -> Option<Self> {
        let lines = BufReader::new(File::open(log).ok()?).split(b'\n');
        lines
            .map_while(Result::ok)
            .filter(|line| memmem::find(line, b"codex_error_info").is_some())
            .filter_map(|line| Self::of_record(&serde_json::from_slice(&line).ok()?))
            .last()
    }

    fn of_record(record: &Value) -> Option<Self> {
        let info = record.pointer("/payload/error/codex_error_info")?;
        // The kind is a bare name, or the only key of an object that holds its details.
        let (name, status) = match info.as_object().and_then(|info| info.iter().next()) {
            Some((name, details)) => (name.as_str(), details["http_status_code"].as_u64()),
            None => (info.as_str().unwrap_or_default(), None),
        };
        if let Some(status) = status.and_then(|status| status.try_into().ok()) {
            return Some(Self::Http(status));
        }
        Some(match name {
            "unauthorized" => Self::Unauthorized,
            "usage_limit_exceeded" | "rate_limit_exceeded" => Self::UsageLimit,
            "server_overloaded" | "internal_server_error" => Self::Overloaded,
            "http_connection_failed"
            | "response_stream_connection_failed"
            | "response_stream_disconnected" => Self::Connection,
            _ => Self::Other,
        })
    }
}
