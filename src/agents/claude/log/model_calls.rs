//! The requests that Claude Code makes on its own account, such as compactions.
//!
//! Each is a chain of lines in one file for the whole session: what was `sent`, its messages, and
//! what `came` back. Chains may overlap.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::response::Usage;
use crate::agents::skim::Json;
use crate::model::{Digest, Kind, SideRequest, stable_key};

/// A call that failed has no answer, and is dropped after so many later ones.
const MOST_OPEN: usize = 32;
/// The `agentId` of the lines of this file itself.
const OWN_AGENT: &str = "model-calls";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ModelCalls(Vec<Sent>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Sent {
    /// A hash of the `uuid` of the chain's latest line.
    last_line: u64,
    model: Option<String>,
    effort: Option<String>,
    /// The child whose conversation was sent.
    child: Option<String>,
}

impl ModelCalls {
    /// `None` if the line is damaged.
    pub fn take(&mut self, record: Json<'_>, digest: &mut Digest) -> Option<()> {
        let at: Timestamp = record.text_at("timestamp")?.parse().ok()?;
        let [own_line, parent_line] =
            ["uuid", "parentUuid"].map(|key| stable_key(record.raw_at(key), &[]));
        let chain = (self.0.iter()).rposition(|sent| sent.last_line == parent_line);
        let part = |key| record.get("attachment")?.get(key);
        if let Some(sent) = part("sent") {
            self.0.drain(..self.0.len().saturating_sub(MOST_OPEN));
            self.0.push(Sent::new(sent, own_line));
        } else if let Some(came) = part("came") {
            let chain = chain.or(self.0.len().checked_sub(1));
            let sent = chain.map(|chain| self.0.remove(chain)).unwrap_or_default();
            let Some(usage) = came.get("usage") else {
                return Some(());
            };
            let usage: Option<Usage<'_>> = serde_json::from_slice(usage.whole()?).ok()?;
            let key = match came.raw_at("requestId") {
                b"" => own_line,
                id => stable_key(id, &[]),
            };
            let setting = (sent.model.as_deref(), sent.effort.as_deref());
            let request = usage.map(|usage| usage.request((at, key), setting, digest));
            let kind = match part("source").and_then(Json::raw) {
                Some(b"compact") => Kind::Compaction,
                _ if sent.child.is_some() => Kind::Subagent,
                _ => Kind::Main,
            };
            let used = request.filter(|request| request.tokens.total() > 0);
            digest.side_requests.extend(used.map(|request| SideRequest {
                request,
                kind,
                thread: sent.child,
            }));
            digest.lived_at(at);
        } else if let Some(chain) = chain {
            self.0[chain].last_line = own_line;
        }
        Some(())
    }
}

impl Sent {
    fn new(sent: Json<'_>, last_line: u64) -> Self {
        let text = |value: Option<Json<'_>>, key| Some(value?.text_at(key)?.into_owned());
        let runs = sent.get("from").and_then(|from| from.get("runs"));
        let agents =
            (runs.into_iter().flat_map(Json::elements)).map(|run| text(Some(run), "agentId"));
        Self {
            last_line,
            model: text(Some(sent), "model"),
            effort: text(sent.get("output_config"), "effort"),
            // A fork's conversation begins with a run of its parent's.
            child: agents.flatten().filter(|agent| agent != OWN_AGENT).last(),
        }
    }
}
