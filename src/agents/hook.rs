//! What an agent tells a hook on stdin, and what the hook may answer on stdout. Codex and Claude
//! Code use the same fields, and differ in their tools.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::model::{Agent, SpawnRequest};

/// A name that only a matcher for every tool fits.
pub const NO_SUCH_TOOL: &str = "NoSuchTool";
pub const PRE_TOOL_USE: &str = "PreToolUse";
pub const USER_PROMPT_SUBMIT: &str = "UserPromptSubmit";
pub const STOP: &str = "Stop";

#[derive(Clone, Debug, Default, Deserialize)]
pub struct HookInput {
    /// The root thread, whichever thread is calling.
    pub session_id: String,
    /// In Codex the calling thread's log, and `None` under `--ephemeral`. In Claude Code the root's log.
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
    /// Run a script that starts children without calling the hook.
    Workflow,
    OtherTool,
    /// The user has sent a prompt.
    Prompt,
    /// The main agent has ended its turn.
    Stop,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HookOutput {
    #[serde(skip_serializing_if = "Option::is_none")]
    hook_specific_output: Option<ToolAnswer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_message: Option<String>,
    #[serde(flatten)]
    block: Option<Block>,
    #[serde(flatten)]
    halt: Option<Halt>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Halt {
    r#continue: bool,
    stop_reason: String,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "decision", rename = "block")]
struct Block {
    reason: String,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolAnswer {
    hook_event_name: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    permission_decision: Option<&'static str>,
    #[serde(flatten)]
    detail: Detail,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
enum Detail {
    UpdatedInput(Map<String, Value>),
    PermissionDecisionReason(String),
}

impl HookOutput {
    /// Lets the call go ahead as it is.
    pub fn pass() -> Self {
        Self::default()
    }

    /// Refuses the call. The model reads `reason`.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::about_tool(
            Some("deny"),
            Detail::PermissionDecisionReason(reason.into()),
        )
    }

    /// Refuses a prompt before any request is made. The user reads `reason`.
    pub fn block(reason: String) -> Self {
        Self {
            block: Some(Block { reason }),
            ..Self::default()
        }
    }

    /// Ends Claude Code's turn, whatever other hooks answer. The user reads `reason`.
    pub fn halt(reason: String) -> Self {
        Self {
            halt: Some(Halt {
                r#continue: false,
                stop_reason: reason,
            }),
            ..Self::default()
        }
    }

    /// Lets the call go ahead with another input. Codex takes the input only with `allow`. In Claude
    /// Code `allow` would also approve the call, which is the user's decision and not ours.
    pub fn rewrite(agent: Agent, input: Map<String, Value>) -> Self {
        let decision = (agent == Agent::Codex).then_some("allow");
        Self::about_tool(decision, Detail::UpdatedInput(input))
    }

    /// Adds a line for the user, which only an interactive session shows.
    pub fn with_message(self, message: impl Into<String>) -> Self {
        let lines = Vec::from_iter(self.system_message.into_iter().chain([message.into()]));
        Self {
            system_message: Some(lines.join("\n")),
            ..self
        }
    }

    fn about_tool(permission_decision: Option<&'static str>, detail: Detail) -> Self {
        Self {
            hook_specific_output: Some(ToolAnswer {
                hook_event_name: PRE_TOOL_USE,
                permission_decision,
                detail,
            }),
            ..Self::default()
        }
    }
}
