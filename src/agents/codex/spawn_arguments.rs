//! The arguments of a `spawn_agent` call.

use serde::Deserialize;

use crate::model::{History, SpawnRequest, SpawnTool};

impl SpawnRequest {
    /// Reads the arguments as the model wrote them. As in Codex, a blank one counts as left out.
    pub fn from_arguments(tool: SpawnTool, arguments: &serde_json::Value) -> Self {
        let text = |name: &str| {
            let text = arguments[name].as_str()?.trim();
            (!text.is_empty()).then(|| text.to_owned())
        };
        let history = match tool {
            SpawnTool::V1 => arguments["fork_context"]
                .as_bool()
                .map(|fork| if fork { History::All } else { History::None }),
            SpawnTool::V2 => History::deserialize(&arguments["fork_turns"]).ok(),
        };
        Self {
            tool,
            task_name: text("task_name"),
            agent_type: text("agent_type"),
            model: text("model"),
            effort: text("reasoning_effort"),
            history,
        }
    }
}
