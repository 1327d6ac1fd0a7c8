//! The arguments of the tool that starts a child.

use serde_json::Value;

use crate::model::{History, SpawnRequest, SpawnTool};

/// The tool's name, and its older one.
pub const SPAWN_TOOLS: [&str; 2] = ["Agent", "Task"];
/// The `subagent_type` of a child that begins with its parent's conversation.
pub const FORK: &str = "fork";
const LONGEST_ROUTE: usize = 64;

pub fn request(input: &Value) -> SpawnRequest {
    let text = |key: &str| input[key].as_str().filter(|text| !text.is_empty());
    SpawnRequest {
        // Like that version of Codex's tool, it gives a child no history unless it is asked to.
        tool: SpawnTool::V1,
        task_name: text("description")
            .and_then(route_prefix)
            .map(str::to_owned),
        agent_type: text("subagent_type").map(str::to_owned),
        model: text("model").map(str::to_owned),
        effort: text("effort").map(str::to_owned),
        history: (text("subagent_type") == Some(FORK)).then_some(History::All),
    }
}

/// The `ROUTE__` that begins a description. The rest is conversation, which we never store.
fn route_prefix(description: &str) -> Option<&str> {
    let (route, _) = description.split_once("__")?;
    let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    ((1..=LONGEST_ROUTE).contains(&route.len()) && route.bytes().all(is_name))
        .then(|| &description[..route.len() + "__".len()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_route_is_kept_of_a_description() {
        let prefixes = ["search__find the key", "fix __init__.py", "__", "find it"];
        assert_eq!(
            prefixes.map(route_prefix),
            [Some("search__"), None, None, None]
        );
    }
}
