//! The script of a session that spawns. The main agent makes a list of spawns, waits for each
//! subagent's first request, and ends. Each subagent ends at once.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Map, Value};

use super::SpawnOutcome;
use super::model::{self, PROMPT, Reply, Script, SentRequest};
use crate::agents::codex::hooks::write_arguments;
use crate::model::{History, SpawnRequest, SpawnTool};

/// An accepted subagent makes its request within moments. This limit only prevents a hang.
const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Spawns {
    calls: Vec<Value>,
    requests: Mutex<Vec<SentRequest>>,
    arrived: Condvar,
}

impl Spawns {
    /// `namespace` is the namespace of the V2 tools.
    pub fn new(spawns: &[SpawnRequest], namespace: &str) -> Self {
        let calls = spawns
            .iter()
            .enumerate()
            .map(|(index, spawn)| call(index, spawn, namespace));
        Self {
            calls: calls.collect(),
            requests: Mutex::default(),
            arrived: Condvar::new(),
        }
    }

    /// What became of each spawn, or `None` if Codex never got as far as answering them.
    pub fn outcomes(&self) -> Option<Vec<SpawnOutcome>> {
        self.outcomes_in(&self.requests())
    }

    fn requests(&self) -> MutexGuard<'_, Vec<SentRequest>> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn outcomes_in(&self, requests: &[SentRequest]) -> Option<Vec<SpawnOutcome>> {
        let main = requests.iter().rfind(|request| !request.is_child)?;
        (0..self.calls.len())
            .map(|index| Some(outcome(main.output_of(index)?, requests)))
            .collect()
    }
}

impl Script for Spawns {
    fn answer(&self, request: SentRequest) -> Reply {
        let is_main = !request.is_child && !request.is_compaction;
        let has_spawned = request.output_of(0).is_some();
        let mut requests = self.requests();
        requests.push(request);
        self.arrived.notify_all();
        if is_main && !has_spawned {
            return Reply::calls(self.calls.clone());
        }
        if is_main {
            // If the main agent ended now, Codex would abort the subagents that have not started
            // yet.
            let awaited = |requests: &mut Vec<SentRequest>| {
                self.outcomes_in(requests)
                    .is_some_and(|outcomes| outcomes.contains(&SpawnOutcome::Silent))
            };
            drop(self.arrived.wait_timeout_while(requests, TIMEOUT, awaited));
        }
        Reply::done()
    }
}

/// `output` is what the spawn tool told the parent: JSON that names the child, or else a refusal.
fn outcome(output: &str, requests: &[SentRequest]) -> SpawnOutcome {
    let accepted: Value = serde_json::from_str(output).unwrap_or_default();
    let Some(name) = accepted["agent_id"]
        .as_str()
        .or(accepted["task_name"].as_str())
    else {
        return SpawnOutcome::Refused(output.to_owned());
    };
    let own = || {
        requests
            .iter()
            .filter(|request| request.thread == name || request.path == name)
    };
    let inherited = own()
        .flat_map(|request| &request.input)
        .any(|item| item.to_string().contains(PROMPT));
    own()
        .find(|request| !request.is_compaction)
        .map_or(SpawnOutcome::Silent, |first| SpawnOutcome::Ran {
            model: first.model.clone(),
            effort: first.effort.clone(),
            history: if inherited {
                History::All
            } else {
                History::None
            },
        })
}

pub(super) fn call(index: usize, spawn: &SpawnRequest, v2_namespace: &str) -> Value {
    let mut arguments = Map::from_iter([("message".to_owned(), "Say that you are done.".into())]);
    write_arguments(spawn, &mut arguments);
    model::call(
        index,
        Some(namespace(spawn.tool, v2_namespace)),
        "spawn_agent",
        &arguments.into(),
    )
}

pub(super) fn namespace(tool: SpawnTool, v2_namespace: &str) -> &str {
    match tool {
        SpawnTool::V1 => "multi_agent_v1",
        SpawnTool::V2 => v2_namespace,
    }
}
