//! Claude Code's tools, as a hook sees and rewrites their calls.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};
use walkdir::WalkDir;

use super::config::GENERAL_PURPOSE;
use super::spawn_arguments::{self, SPAWN_TOOLS};
use crate::agents::hook::{Call, HookInput, STOP, USER_PROMPT_SUBMIT};
use crate::model::SpawnRequest;
use crate::sys::text;

pub const SPAWN_TOOL: &str = SPAWN_TOOLS[0];
/// A message to a subagent that has finished starts it again.
pub const MESSAGE_TOOL: &str = "SendMessage";
pub const WORKFLOW_TOOL: &str = "Workflow";
const RECORD_ENDING: &str = ".meta.json";

/// `None` for input in a form that we do not know.
pub fn call(input: &HookInput) -> Option<Call> {
    let arguments = &input.tool_input;
    Some(match (&*input.hook_event_name, &*input.tool_name) {
        (USER_PROMPT_SUBMIT, _) => Call::Prompt,
        (STOP, _) => Call::Stop,
        (_, "") => return None,
        (_, tool) if SPAWN_TOOLS.contains(&tool) => {
            arguments.as_object()?;
            Call::Spawn(spawn_arguments::request(arguments))
        }
        (_, WORKFLOW_TOOL) => Call::Workflow,
        // A subagent's message may be its report, and one that is not text is about shutting down.
        (_, MESSAGE_TOOL) if input.agent_id.is_none() && arguments["message"].is_string() => {
            Call::FollowUp
        }
        _ => Call::OtherTool,
    })
}

/// The whole input of a call, changed to ask for `request`. The prompt and unknown arguments stay.
pub fn rewritten(arguments: &Value, request: &SpawnRequest) -> Map<String, Value> {
    let mut arguments = arguments.as_object().cloned().unwrap_or_default();
    let had_type = arguments.contains_key("subagent_type");
    let agent_type = request.agent_type.as_deref();
    let values = [
        (
            "subagent_type",
            agent_type.or(had_type.then_some(GENERAL_PURPOSE)),
        ),
        ("model", request.model.as_deref()),
        ("effort", request.effort.as_deref()),
    ];
    for (name, value) in values {
        match value {
            Some(value) => arguments.insert(name.to_owned(), value.into()),
            None => arguments.shift_remove(name),
        };
    }
    arguments
}

/// The file that Claude Code writes for each subagent as it starts, even if it keeps no logs.
pub fn child_records(main_log: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(children_folder(main_log))
        .into_iter()
        .flatten();
    entries
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.to_string_lossy().ends_with(RECORD_ENDING))
}

/// Whether a record is of a workflow's agent, which starts without a call to the hook.
pub fn is_of_workflow(record: &Path) -> bool {
    let run = record.parent().and_then(Path::parent);
    run.is_some_and(|runs| runs.ends_with("workflows"))
}

/// How deep the calling subagent is nested. A child of the main agent has the depth 1.
pub fn caller_depth(input: &HookInput) -> Option<u32> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Record {
        spawn_depth: u32,
    }
    let name = format!("agent-{}{RECORD_ENDING}", input.agent_id.as_ref()?);
    let path = child_records(input.transcript_path.as_ref()?).find(|path| path.ends_with(&name))?;
    let record: Record = serde_json::from_str(&text::read(&path).ok()?).ok()?;
    Some(record.spawn_depth)
}

/// The log in which the result of this call will appear.
pub fn caller_log(input: &HookInput) -> Option<PathBuf> {
    let main_log = input.transcript_path.as_ref()?;
    Some(match &input.agent_id {
        Some(id) => children_folder(main_log).join(format!("agent-{id}.jsonl")),
        None => main_log.clone(),
    })
}

/// Whether this line of a log says that the call failed, or that the user or a rule refused it.
pub fn is_failure(line: &Value, call_id: &str) -> bool {
    let mut blocks = line["message"]["content"].as_array().into_iter().flatten();
    blocks.any(|block| block["tool_use_id"] == call_id && block["is_error"] == true)
}

fn children_folder(main_log: &Path) -> PathBuf {
    main_log.with_extension("").join("subagents")
}
