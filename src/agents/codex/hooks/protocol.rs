//! Codex's tools, as a hook sees and rewrites their calls.

use std::fs::File;
use std::io::BufReader;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::agents::hook::Call;
pub use crate::agents::hook::{HookInput, PRE_TOOL_USE, STOP, USER_PROMPT_SUBMIT};
use crate::model::{History, SpawnRequest, SpawnTool};

// A hook sees a tool's namespace and its name run together, except for the V1 spawn.
pub const SPAWN_V1: &str = "spawn_agent";
pub const SPAWN_V2: &str = "collaborationspawn_agent";
pub const FOLLOWUP_V1: &str = "multi_agent_v1send_input";
const FOLLOWUP_V2_ENDING: &str = "followup_task";
pub const WAIT_ENDING: &str = "wait_agent";
/// How long a wait lasts if it gives no timeout.
const DEFAULT_WAIT_MS: u64 = 30_000;

/// How the calling thread was started. Only the first line of its log says.
#[derive(Debug, Default, Deserialize)]
pub struct ThreadStart {
    #[serde(rename = "cli_version")]
    pub version: Option<String>,
    /// It differs from the configured one under `--profile`, `--oss` or `-c`.
    #[serde(rename = "model_provider")]
    pub provider: Option<String>,
}

impl SpawnTool {
    /// The `tool_name` that a hook receives for a spawn.
    pub fn hook_name(self) -> &'static str {
        match self {
            Self::V1 => SPAWN_V1,
            Self::V2 => SPAWN_V2,
        }
    }

    /// The `tool_name` of the tool that waits for its children.
    pub fn wait_hook_name(self) -> &'static str {
        match self {
            Self::V1 => "multi_agent_v1wait_agent",
            Self::V2 => "collaborationwait_agent",
        }
    }
}

impl HookInput {
    /// `None` for input in a form that we do not know.
    pub fn codex_call(&self) -> Option<Call> {
        match self.hook_event_name.as_str() {
            USER_PROMPT_SUBMIT => Some(Call::Prompt),
            STOP => Some(Call::Stop),
            _ if self.tool_name.is_empty() => None,
            _ => Some(self.tool_call())
                .filter(|call| *call == Call::OtherTool || self.tool_input.is_object()),
        }
    }

    fn tool_call(&self) -> Call {
        let tool = match self.tool_name.as_str() {
            SPAWN_V1 => SpawnTool::V1,
            // The V2 namespace can be renamed in `config.toml`.
            name if name.ends_with(SPAWN_V1) && !name.starts_with("mcp__") => SpawnTool::V2,
            name if name == FOLLOWUP_V1 || name.ends_with(FOLLOWUP_V2_ENDING) => {
                return Call::FollowUp;
            }
            name if name.ends_with(WAIT_ENDING) && !name.starts_with("mcp__") => {
                let asked = self.tool_input.get("timeout_ms").and_then(Value::as_f64);
                return Call::Wait(asked.map_or(DEFAULT_WAIT_MS, |asked| asked as u64));
            }
            _ => return Call::OtherTool,
        };
        Call::Spawn(SpawnRequest::from_arguments(tool, &self.tool_input))
    }

    /// Empty if the calling thread has no log.
    pub fn codex_start(&self) -> ThreadStart {
        #[derive(Deserialize)]
        struct Record {
            payload: ThreadStart,
        }
        let read = || {
            let log = BufReader::new(File::open(self.transcript_path.as_ref()?).ok()?);
            Record::deserialize(&mut serde_json::Deserializer::from_reader(log)).ok()
        };
        read().map(|first| first.payload).unwrap_or_default()
    }

    /// The whole input of a wait, with another timeout.
    pub fn with_timeout(&self, milliseconds: u64) -> Map<String, Value> {
        let mut input = self.tool_input.as_object().cloned().unwrap_or_default();
        input.insert("timeout_ms".to_owned(), milliseconds.into());
        input
    }

    /// The whole input, changed to ask for `request`. The message and unknown arguments stay.
    pub fn rewritten(&self, request: &SpawnRequest) -> Map<String, Value> {
        let mut input = self.tool_input.as_object().cloned().unwrap_or_default();
        write_arguments(request, &mut input);
        input
    }
}

/// Sets the arguments that `request` gives, and removes those that it leaves out.
pub fn write_arguments(request: &SpawnRequest, arguments: &mut Map<String, Value>) {
    let text = |text: &Option<String>| text.clone().map(Value::from);
    let history = match request.tool {
        SpawnTool::V1 => (
            "fork_context",
            request
                .history
                .map(|history| (history != History::None).into()),
        ),
        SpawnTool::V2 => (
            "fork_turns",
            request.history.map(|history| history.to_string().into()),
        ),
    };
    let values = [
        ("task_name", text(&request.task_name)),
        ("agent_type", text(&request.agent_type)),
        ("model", text(&request.model)),
        ("reasoning_effort", text(&request.effort)),
        history,
    ];
    for (name, value) in values {
        match value {
            Some(value) => arguments.insert(name.to_owned(), value),
            None => arguments.shift_remove(name),
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::option;
    use proptest::prelude::*;
    use proptest::sample::select;
    use serde_json::json;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn a_rewrite_reads_back_as_written_and_keeps_the_message(
            (tool, tool_name) in select(vec![(SpawnTool::V1, SPAWN_V1), (SpawnTool::V2, SPAWN_V2)]),
            [task_name, agent_type, model, effort] in prop::array::uniform4(option::of("[a-z]{1,6}")),
            history in option::of(select(vec![History::None, History::All])),
        ) {
            let tool_input = serde_json::from_value(json!({"message": "m", "model": "old"})).unwrap();
            let mut input = HookInput { tool_name: tool_name.into(), tool_input, ..HookInput::default() };
            let request = SpawnRequest { tool, task_name, agent_type, model, effort, history };
            input.tool_input = input.rewritten(&request).into();
            prop_assert_eq!(input.codex_call(), Some(Call::Spawn(request)));
            prop_assert_eq!(&input.tool_input["message"], "m");
        }
    }
}
