//! What Claude Code's tools do, as far as their arguments say.

use crate::agents::claude::spawn_arguments::SPAWN_TOOLS;
use crate::agents::shell::{self, Command};
use crate::agents::skim::Json;
use crate::model::context::{Activity, SUBAGENT_REPORTS};

/// Each call makes a request to a model, which no log has.
pub(super) const WEB_TOOLS: [&str; 2] = ["WebSearch", "WebFetch"];
const SHELL_TOOLS: [&str; 2] = ["Bash", "PowerShell"];
const EDITING_TOOLS: [&str; 4] = ["Edit", "MultiEdit", "NotebookEdit", "Write"];
const LONGEST_LABEL: usize = 120;

/// What produces the output of a `tool_use` block: at least one tool or command. It ran in `folder`.
pub(super) fn producers(call: Json<'_>, folder: &str) -> Vec<Command> {
    if let Some(line) = command_line(call) {
        return shell::commands(&line, folder);
    }
    let name = call.text_at("name").unwrap_or_default();
    let activity = match &*name {
        "Read" | "Grep" | "Glob" | "LS" | "ToolSearch" => Activity::Read,
        // Models keep their plan up to date as they read, and that does not end the reading.
        "TodoWrite" | "TaskCreate" | "TaskUpdate" | "TaskGet" | "TaskList" => Activity::Read,
        "BashOutput" | "TaskOutput" => Activity::Poll,
        name if EDITING_TOOLS.contains(&name) => Activity::Edit,
        _ => Activity::Other,
    };
    vec![Command {
        label: match SPAWN_TOOLS.contains(&&*name) {
            true => SUBAGENT_REPORTS.to_owned(),
            false => name.chars().take(LONGEST_LABEL).collect(),
        },
        file: argument(call, &["Read"], "file_path"),
        activity,
    }]
}

pub(super) fn edited_file(call: Json<'_>) -> Option<String> {
    ["file_path", "notebook_path"]
        .into_iter()
        .find_map(|key| argument(call, &EDITING_TOOLS, key))
}

/// The command lines that a line of the log runs.
pub fn commands_in(line: &[u8]) -> Vec<String> {
    let content = Json::new(line)
        .get("message")
        .and_then(|message| message.get("content"));
    let blocks = content.into_iter().flat_map(Json::elements);
    blocks.filter_map(command_line).collect()
}

fn command_line(call: Json<'_>) -> Option<String> {
    argument(call, &SHELL_TOOLS, "command")
}

/// The argument `key` of a call to one of `tools`.
fn argument(call: Json<'_>, tools: &[&str], key: &str) -> Option<String> {
    let name = call.text_at("name")?;
    let input = tools.contains(&&*name).then(|| call.get("input"))??;
    Some(input.text_at(key)?.into_owned())
}
