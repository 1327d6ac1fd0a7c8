//! Sessions that show what Codex does to a long output, a long thread and a short wait.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use super::model::{Reply, Script, SentRequest, call};
use super::{ScriptedCodex, ScriptedError, spawns};
use crate::model::{SpawnRequest, SpawnTool};
use crate::sys::process::Cancel;

/// An upper bound on the tokens that Codex adds to the reported size for one call and its output.
const MARGIN_TOKENS: u64 = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compaction {
    Earlier,
    AtLimit,
    Never,
}

/// The main agent gives these replies in turn, and then ends.
struct Steps {
    replies: Mutex<Vec<Reply>>,
    /// The main agent's requests, including compactions.
    requests: Mutex<Vec<SentRequest>>,
}

impl Steps {
    fn new(replies: impl DoubleEndedIterator<Item = Reply>) -> Self {
        Self {
            replies: Mutex::new(replies.rev().collect()),
            requests: Mutex::default(),
        }
    }

    fn requests(&self) -> MutexGuard<'_, Vec<SentRequest>> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn output_of(&self, index: usize) -> Option<String> {
        Some(
            self.requests()
                .iter()
                .find_map(|request| request.output_of(index))?
                .to_owned(),
        )
    }
}

impl Script for Steps {
    fn answer(&self, request: SentRequest) -> Reply {
        if request.is_child {
            return Reply::done();
        }
        let mut replies = self.replies.lock().unwrap_or_else(PoisonError::into_inner);
        let reply = (!request.is_compaction).then(|| replies.pop()).flatten();
        self.requests().push(request);
        reply.unwrap_or_else(Reply::done)
    }
}

/// A call of a tool that does not exist. Codex repeats the name in its answer, which makes an output
/// of any length without running anything, whichever tools the model has.
fn call_answered_with(index: usize, bytes: usize) -> Reply {
    Reply::calls(vec![call(index, None, &"x".repeat(bytes), &json!({}))])
}

impl ScriptedCodex<'_> {
    /// How much of a tool's output of this size reaches the model.
    pub fn output_bytes_sent(&self, bytes: usize, cancel: &Cancel) -> Result<usize, ScriptedError> {
        let steps = Steps::new([call_answered_with(0, bytes)].into_iter());
        self.session(steps, 0, cancel, |steps| Some(steps.output_of(0)?.len()))
    }

    /// Grows a thread to just under `tokens`, and then to that size.
    pub fn compaction_near(
        &self,
        tokens: u64,
        cancel: &Cancel,
    ) -> Result<Compaction, ScriptedError> {
        let sizes = [tokens.saturating_sub(MARGIN_TOKENS), tokens]
            .into_iter()
            .enumerate();
        let steps = Steps::new(sizes.map(|(index, size)| {
            let mut reply = call_answered_with(index, 1);
            reply.input_tokens = size;
            reply
        }));
        self.session(steps, 0, cancel, |steps| {
            let requests = steps.requests();
            match requests.iter().position(|request| request.is_compaction) {
                Some(2) => Some(Compaction::AtLimit),
                Some(_) => Some(Compaction::Earlier),
                None => (requests.len() > 2).then_some(Compaction::Never),
            }
        })
    }

    /// Whether a hook replaces a short timeout. The script asks for a fractional timeout, which
    /// Codex cannot parse, so the wait succeeds only if it was replaced. The subagent from `spawn`
    /// then ends the wait at once.
    pub fn wait_is_rewritten(
        &self,
        spawn: &SpawnRequest,
        cancel: &Cancel,
    ) -> Result<bool, ScriptedError> {
        let v2_namespace = self.v2_namespace();
        let arguments = match spawn.tool {
            // This tool waits for named children, and returns at once for one that does not exist.
            SpawnTool::V1 => json!({"timeout_ms": 0.5, "targets": [uuid::Uuid::max()]}),
            SpawnTool::V2 => json!({"timeout_ms": 0.5}),
        };
        let wait = call(
            1,
            Some(spawns::namespace(spawn.tool, &v2_namespace)),
            "wait_agent",
            &arguments,
        );
        let calls = vec![spawns::call(0, spawn, &v2_namespace), wait];
        self.session(
            Steps::new([Reply::calls(calls)].into_iter()),
            0,
            cancel,
            |steps| {
                let answer: Value = serde_json::from_str(&steps.output_of(1)?).unwrap_or_default();
                Some(answer.get("timed_out").is_some())
            },
        )
    }
}
