//! What Codex tells a hook on stdin, and what the hook may answer on stdout.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::model::{History, SpawnRequest, SpawnTool};

pub const PRE_TOOL_USE: &str = "PreToolUse";
pub const USER_PROMPT_SUBMIT: &str = "UserPromptSubmit";
pub const STOP: &str = "Stop";

// A hook sees a tool's namespace and its name run together, except for the V1 spawn.
pub const SPAWN_V1: &str = "spawn_agent";
pub const SPAWN_V2: &str = "collaborationspawn_agent";
pub const FOLLOWUP_V1: &str = "multi_agent_v1send_input";
const FOLLOWUP_V2_ENDING: &str = "followup_task";
pub const WAIT_ENDING: &str = "wait_agent";
/// How long a wait lasts if it gives no timeout.
const DEFAULT_WAIT_MS: u64 = 30_000;

impl SpawnTool {
    /// The `tool_name` by which a hook knows it.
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

#[derive(Clone, Debug, Default, Deserialize)]
pub struct HookInput {
    /// The root thread, whichever thread is calling.
    pub session_id: String,
    /// The log of the calling thread. `None` under `--ephemeral`.
    pub transcript_path: Option<PathBuf>,
    pub cwd: PathBuf,
    #[serde(default)]
    pub hook_event_name: String,
    /// What the calling thread runs on.
    pub model: Option<String>,
    /// Empty for an event that is not about a tool.
    #[serde(default)]
    pub tool_name: String,
    /// Any JSON, for a tool that we do not know.
    #[serde(default)]
    pub tool_input: Value,
    #[serde(default)]
    pub tool_use_id: String,
    /// The calling thread, if it is a child.
    pub agent_id: Option<String>,
}

/// What an agent is about to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Call {
    Spawn(SpawnRequest),
    /// Set an existing child to work again.
    FollowUp,
    /// Wait for news from children, for at most this many milliseconds.
    Wait(u64),
    OtherTool,
    /// The user has sent a prompt.
    Prompt,
    /// The main agent has ended its turn.
    Stop,
}

impl HookInput {
    /// `None` for input in a form that we do not know.
    pub fn call(&self) -> Option<Call> {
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

    /// The release that began the calling thread, which only its log tells.
    pub fn codex_version(&self) -> Option<String> {
        let mut log = BufReader::new(File::open(self.transcript_path.as_ref()?).ok()?);
        let header =
            Value::deserialize(&mut serde_json::Deserializer::from_reader(&mut log)).ok()?;
        Some(header["payload"]["cli_version"].as_str()?.to_owned())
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

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HookOutput {
    #[serde(skip_serializing_if = "Option::is_none")]
    hook_specific_output: Option<Ruling>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_message: Option<String>,
    #[serde(flatten)]
    block: Option<Block>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "decision", rename = "block")]
struct Block {
    reason: String,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Ruling {
    hook_event_name: &'static str,
    #[serde(flatten)]
    permission: Permission,
}

#[derive(Clone, Debug, Serialize)]
#[serde(
    tag = "permissionDecision",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
enum Permission {
    Allow { updated_input: Map<String, Value> },
    Deny { permission_decision_reason: String },
}

impl HookOutput {
    /// Lets the call go ahead as it is.
    pub fn pass() -> Self {
        Self::default()
    }

    /// Refuses the call. The model reads `reason`.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::ruling(Permission::Deny {
            permission_decision_reason: reason.into(),
        })
    }

    /// Refuses a prompt before any request is made. The user reads `reason`.
    pub fn block(reason: String) -> Self {
        Self {
            block: Some(Block { reason }),
            ..Self::default()
        }
    }

    /// Lets the call go ahead with another input.
    pub fn rewrite(updated_input: Map<String, Value>) -> Self {
        Self::ruling(Permission::Allow { updated_input })
    }

    /// Adds a line for the user, which the interactive Codex shows and `codex exec` does not.
    pub fn with_message(self, message: impl Into<String>) -> Self {
        let lines = Vec::from_iter(self.system_message.into_iter().chain([message.into()]));
        Self {
            system_message: Some(lines.join("\n")),
            ..self
        }
    }

    fn ruling(permission: Permission) -> Self {
        let ruling = Ruling {
            hook_event_name: PRE_TOOL_USE,
            permission,
        };
        Self {
            hook_specific_output: Some(ruling),
            ..Self::default()
        }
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
            prop_assert_eq!(input.call(), Some(Call::Spawn(request)));
            prop_assert_eq!(&input.tool_input["message"], "m");
        }
    }
}
