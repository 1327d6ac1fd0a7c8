//! Folds the records of one log into its digest. The state is stored, to go on when the log grows.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::response::{ResponseLine, Usage, text};
use super::tools::{self, WEB_TOOLS};
use crate::agents::claude::hook::WORKFLOW_TOOL;
use crate::agents::claude::spawn_arguments::{self, SPAWN_TOOLS};
use crate::agents::skim::Json;
use crate::model::{Digest, Edit, Kind, LoggedRequest, LoggedSpawn, SideRequest, Span, stable_key};

/// The model of the line that stands for a failed request.
const NO_MODEL: &str = "<synthetic>";
/// The lines of one response are merged if they are this near. The ledger merges any others.
const NEAR_REQUESTS: usize = 16;
/// A forked session copies its source from the start, or from a little before a compaction. So the
/// requests at those places, and a sample of the rest, show which logs must be counted together.
const SHARED_AROUND_COMPACTION: usize = 8;
const SHARED_ONE_IN: u64 = 32;
/// A limit on the state, for logs in which calls get no result.
const MOST_OPEN: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Digester {
    #[serde(skip)]
    pub digest: Digest,
    /// The time of the log's first line, in milliseconds. What is older was copied into it.
    pub began: Option<i64>,
    /// The log is a fork's, and its task has not come yet.
    pub is_before_task: bool,
    has_own_request: bool,
    /// The number of requests before the latest compaction.
    compacted_at: Option<usize>,
    open_calls: Vec<OpenCall>,
}

/// A call whose result matters and has not come yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct OpenCall {
    id: u64,
    /// `None` for a spawn.
    edited_file: Option<String>,
    is_workflow: bool,
}

impl Digester {
    /// Returns whether the line is a copy of another thread's.
    pub fn response(&mut self, line: &ResponseLine<'_>) -> bool {
        let (at, message) = (line.timestamp, &line.message);
        let is_copy = self.is_copy(line);
        let usage = (message.usage.as_ref()).filter(|_| text(&message.model) != Some(NO_MODEL));
        let known = self.digest.requests.len();
        if let Some(usage) = usage {
            let conditions = self.count(line, usage, is_copy).conditions;
            line.tool_calls()
                .for_each(|call| self.called(call, conditions));
            self.identify(line);
        }
        let digest = &mut self.digest;
        digest.lived_at(at);
        if is_copy && !self.has_own_request {
            digest.timeline.turns.clear();
            digest.timeline.edits.clear();
            (
                digest.compactions_logged_elsewhere,
                digest.unlogged_tool_requests,
            ) = (0, 0);
            digest.in_turn = false;
            return true;
        }
        self.has_own_request |= usage.is_some();
        if !digest.in_turn && digest.requests.len() > known {
            digest.timeline.turns.push(Span::instant(at));
        }
        if let Some(turn) = digest.timeline.turns.last_mut() {
            turn.end = turn.end.max(at);
        }
        digest.in_turn = matches!(
            text(&message.stop_reason),
            None | Some("tool_use" | "pause_turn")
        );
        is_copy
    }

    pub fn prompt(&mut self, at: Timestamp) {
        self.is_before_task = false;
        self.digest.lived_at(at);
        if !std::mem::replace(&mut self.digest.in_turn, true) {
            self.digest.timeline.turns.push(Span::instant(at));
        }
    }

    pub fn awaits_result(&self) -> bool {
        !self.open_calls.is_empty()
    }

    /// Takes a `tool_result` block of `record`.
    pub fn result(&mut self, block: Json<'_>, record: Json<'_>) {
        let call = block.raw_at("tool_use_id");
        let id = stable_key(call, &[]);
        let Some(open) = self.open_calls.extract_if(.., |open| open.id == id).last() else {
            return;
        };
        if block.is_true("is_error") {
            return;
        }
        let mut spawns = self.digest.spawns.iter_mut();
        if let Some(file) = open.edited_file {
            let at = record.text_at("timestamp").and_then(|at| at.parse().ok());
            let edit = at.map(|at| Edit {
                at,
                file: file.into(),
            });
            self.digest.timeline.edits.extend(edit);
        } else if let Some(spawn) = spawns.rfind(|spawn| spawn.call.as_bytes() == call) {
            let result = record.get("toolUseResult");
            let text = |key| Some(result?.text_at(key)?.into_owned());
            (spawn.child, spawn.child_path) = (text("agentId"), text("runId"));
            // A subagent's log has no such result. Its child's own files name the call instead.
            let is_nested = (self.digest.header.as_ref()).is_some_and(|header| header.depth > 0);
            if result.is_none() && is_nested && !open.is_workflow {
                spawn.child_path = Some(spawn.call.clone());
            }
        }
    }

    /// Takes the notice that a background task has ended. A workflow in which no agent ran has no
    /// logs to miss.
    pub fn task_notice(&mut self, notice: &str) {
        if notice.contains("<subagent_tokens>0</subagent_tokens>") {
            let is_its_call = |call: &str| notice.contains(&format!(">{call}</tool-use-id>"));
            self.digest.spawns.retain(|spawn| !is_its_call(&spawn.call));
        }
    }

    pub fn compacted(&mut self) {
        let digest = &mut self.digest;
        digest.compactions_logged_elsewhere += 1;
        self.compacted_at = Some(digest.requests.len());
        let latest = digest.requests.iter().rev().take(SHARED_AROUND_COMPACTION);
        digest.shared_keys.extend(latest.map(|request| request.key));
    }

    /// Also notes the session that a copy is from, where the line names it.
    fn is_copy(&mut self, line: &ResponseLine<'_>) -> bool {
        let maker = text(&line.request_session_id).or(text(&line.session_id));
        let main = (self.digest.header.as_mut()).filter(|header| header.kind == Kind::Main);
        if let Some((header, maker)) = main.zip(maker).filter(|(own, maker)| own.id != *maker) {
            if !self.has_own_request {
                header.forked_from = Some(maker.to_owned());
            }
            let key = stable_key(maker.as_bytes(), &[]);
            if !self.digest.shared_keys.contains(&key) {
                self.digest.shared_keys.push(key);
            }
            return true;
        }
        let is_older = Some(line.timestamp.as_millisecond()) < self.began;
        self.is_before_task || (is_older && !self.has_own_request)
    }

    /// Of the lines of one response, the one with the most output counts.
    fn count(
        &mut self,
        line: &ResponseLine<'_>,
        usage: &Usage<'_>,
        is_copy: bool,
    ) -> LoggedRequest {
        let (digest, at, key) = (&mut self.digest, line.timestamp, line.key());
        let setting = (text(&line.message.model), line.effort());
        let position = digest.requests.len();
        let request = LoggedRequest {
            follows_compaction: self.compacted_at == Some(position),
            may_be_copied: is_copy,
            is_undercounted: line.message.stop_reason.is_none(),
            ..usage.request((at, key), setting, digest)
        };
        let mut near = digest.requests.iter_mut().rev().take(NEAR_REQUESTS);
        if let Some(known) = near.find(|known| known.key == key) {
            known.complete_with(&request);
        } else if request.tokens.total() > 0 {
            let is_main = (digest.header.as_ref()).is_some_and(|header| header.kind == Kind::Main);
            let is_shared = position == 0
                || key % SHARED_ONE_IN == 0
                || (self.compacted_at).is_some_and(|at| position < at + SHARED_AROUND_COMPACTION);
            digest
                .shared_keys
                .extend((is_main && is_shared).then_some(key));
            digest.requests.push(request);
        }

        for (number, advice) in (0..).zip(usage.advice()) {
            let key = stable_key(b"advisor", &[key, number]);
            let mut advice = advice.request((at, key), (text(&advice.model), None), digest);
            advice.may_be_copied = is_copy;
            advice.extras.is_us_only = request.extras.is_us_only;
            let mut near = digest.side_requests.iter_mut().rev().take(NEAR_REQUESTS);
            match near.find(|known| known.request.key == key) {
                Some(known) => known.request.complete_with(&advice),
                None => digest.side_requests.push(SideRequest {
                    request: advice,
                    kind: Kind::Advisor,
                    thread: None,
                }),
            }
        }
        request
    }

    /// Fills in what only a response says about its thread.
    fn identify(&mut self, line: &ResponseLine<'_>) {
        let Some(header) = &mut self.digest.header else {
            return;
        };
        if header.role.is_none() && header.kind == Kind::Subagent {
            header.role = text(&line.attribution_agent).map(str::to_owned);
        }
        if header.provider.is_none() {
            let id = text(&line.message.id).unwrap_or_default();
            let provider = match text(&line.request_id) {
                _ if id.starts_with("msg_bdrk_") => Some("bedrock"),
                _ if id.starts_with("msg_vrtx_") => Some("vertex"),
                request => request
                    .filter(|id| id.starts_with("req_"))
                    .and(Some("anthropic")),
            };
            header.provider = provider.map(str::to_owned);
        }
    }

    fn called(&mut self, call: Json<'_>, conditions: u32) {
        let (name, edited_file) = (call.text_at("name"), tools::edited_file(call));
        let name = name.as_deref().unwrap_or_default();
        self.digest.unlogged_tool_requests += u32::from(WEB_TOOLS.contains(&name));
        if SPAWN_TOOLS.contains(&name) || name == WORKFLOW_TOOL {
            let input = call.get("input").and_then(Json::whole).unwrap_or_default();
            let input = serde_json::from_slice(input).unwrap_or_default();
            self.digest.spawns.push(LoggedSpawn {
                call: call.text_at("id").unwrap_or_default().into_owned(),
                request: spawn_arguments::request(&input),
                tier: None,
                conditions,
                child: None,
                child_path: None,
            });
        } else if edited_file.is_none() {
            return;
        }
        let excess = self.open_calls.len().saturating_sub(MOST_OPEN);
        self.open_calls.drain(..excess);
        self.open_calls.push(OpenCall {
            id: stable_key(call.raw_at("id"), &[]),
            edited_file,
            is_workflow: name == WORKFLOW_TOOL,
        });
    }
}
