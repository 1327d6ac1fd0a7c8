//! Reads what each line of a log adds to the context.

use serde::{Deserialize, Serialize};

use super::response::{ResponseLine, text};
use super::tools;
use crate::agents::skim::Json;
use crate::model::context::{
    Activity, Content, IMAGE_BYTES, Names, Output, Part, SUBAGENT_REPORTS, Sink,
};
use crate::model::{names, stable_key};

/// A limit on the state, for logs in which calls get no result.
const MOST_OPEN: usize = 256;
/// The line that stands before the text of a skill, and names its folder.
const SKILL_HEADING: &str = "Base directory for this skill: ";
/// The message that a background task has ended. The id of a command begins with `b`.
const TASK_ENDED: &[u8] = b"<task-notification>";
const COMMAND_ENDED: &[u8] = br"<task-notification>\n<task-id>b";

/// Its state is stored, to go on when the log grows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ContextReader {
    /// The calls that have no result yet, by a hash of their id, each with what produces its output.
    open_calls: Vec<(u64, Vec<Output>)>,
    has_system_prompt: bool,
}

impl ContextReader {
    /// `offset` is where the line begins in the log.
    pub fn response(&mut self, line: &ResponseLine<'_>, offset: u64, names: &mut Names) {
        for call in line.tool_calls() {
            let producers = tools::producers(call, text(&line.cwd).unwrap_or_default());
            let outputs = producers.into_iter().map(|producer| Output {
                file: names.intern(&producer.file.unwrap_or_default()),
                activity: producer.activity,
                call_offset: offset,
                ..output_of(&producer.label, names)
            });
            let excess = self.open_calls.len().saturating_sub(MOST_OPEN);
            self.open_calls.drain(..excess);
            self.open_calls
                .push((stable_key(call.raw_at("id"), &[]), outputs.collect()));
        }
    }

    /// The commands of one call share its output equally, since nothing says which printed what.
    pub fn result(&mut self, block: Json<'_>, sink: &mut Sink<'_>) {
        let id = stable_key(block.raw_at("tool_use_id"), &[]);
        let outputs = match self.open_calls.iter().position(|(open, _)| *open == id) {
            Some(position) => self.open_calls.remove(position).1,
            None => vec![output_of("unknown tool", &mut sink.context.names)],
        };
        let (bytes, is_opaque) = block.get("content").map_or((0, false), size_of);
        for (position, output) in outputs.iter().enumerate() {
            let output = Output {
                is_opaque,
                continues: position > 0,
                ..*output
            };
            sink.add(Content::Output(output), bytes / outputs.len());
        }
    }

    /// Takes the `shape` of a request, which newer releases log. It leads the context.
    pub fn system_prompt(&mut self, shape: Json<'_>, sink: &mut Sink<'_>) {
        if std::mem::replace(&mut self.has_system_prompt, true) || sink.request > 0 {
            return;
        }
        let before = sink.context.items.len();
        let tools = shape.get("tools").into_iter().flat_map(Json::elements);
        let mut sizes = indexmap::IndexMap::<String, usize>::new();
        for tool in tools.filter(|tool| !tool.is_true("defer_loading")) {
            let name = tool.text_at("name").unwrap_or_default();
            let server = name
                .strip_prefix("mcp__")
                .and_then(|name| name.split("__").next());
            *sizes
                .entry(server.unwrap_or_default().to_owned())
                .or_default() += tool.size().unwrap_or(0);
        }
        for (server, bytes) in sizes {
            let part = if server.is_empty() {
                Part::BuiltInTools
            } else {
                Part::McpServer
            };
            sink.add_instructions(part, &server, bytes);
        }
        sink.add_instructions(
            Part::Base,
            "",
            shape.get("system").map_or(0, |system| size_of(system).0),
        );
        sink.context.items.rotate_left(before);
    }
}

/// A message that starts a turn.
pub(super) fn prompt(content: Json<'_>, sink: &mut Sink<'_>) {
    sink.add(Content::TurnStart { is_goal: false }, 0);
    message(content, sink);
}

/// A message that Claude Code wrote in the user's name.
pub(super) fn injected(content: Json<'_>, sink: &mut Sink<'_>) {
    let text = String::from_utf8_lossy(first_text(content));
    let heading = text.split(r"\n").next().unwrap_or_default();
    let (part, name) = match heading.strip_prefix(SKILL_HEADING) {
        Some(folder) => (Part::Skill, names(folder).next_back().unwrap_or_default()),
        None if heading.starts_with('<') => (Part::Environment, ""),
        None => (Part::Developer, ""),
    };
    sink.add_instructions(part, name, size_of(content).0);
}

/// Newer releases log the text that was `rendered` for the model. In older ones the data stands in for it.
pub(super) fn attachment(attachment: Json<'_>, record: Json<'_>, sink: &mut Sink<'_>) {
    let content = attachment.get("content");
    let bytes = || match record.get("rendered") {
        Some(parts) => (parts.elements().filter_map(|part| part.get("content")))
            .map(|text| size_of(text).0)
            .sum(),
        None => (content
            .or(attachment.get("addedLines"))
            .unwrap_or(attachment))
        .size()
        .unwrap_or(0),
    };
    let part = match attachment.raw_at("type") {
        b"instructions" | b"nested_memory" => {
            let files = attachment.get("files").into_iter().flat_map(Json::elements);
            for file in files.chain(content) {
                let path = file.text_at("path").unwrap_or_default();
                sink.add_instructions(Part::InstructionFile, &path, file.raw_at("content").len());
            }
            return;
        }
        b"mcp_instructions_delta" => {
            let list = |key| attachment.get(key).into_iter().flat_map(Json::elements);
            for (server, block) in list("addedNames").zip(list("addedBlocks")) {
                let server = server.text().unwrap_or_default();
                sink.add_instructions(Part::McpServer, &server, size_of(block).0);
            }
            return;
        }
        b"queued_command" => {
            return attachment
                .get("prompt")
                .into_iter()
                .for_each(|prompt| message(prompt, sink));
        }
        b"file" | b"edited_text_file" => {
            let names = &mut sink.context.names;
            let output = Output {
                file: names.intern(&attachment.text_at("filename").unwrap_or_default()),
                ..output_of("attached file", names)
            };
            return sink.add(Content::Output(output), bytes());
        }
        b"skill_listing" => Part::SkillList,
        b"invoked_skills" => Part::Skill,
        b"deferred_tools_delta" | b"agent_listing_delta" => Part::BuiltInTools,
        b"hook_additional_context" | b"hook_success" | b"hook_blocking_error" => Part::Developer,
        // The model is not shown these.
        b"prompt_snapshot" | b"command_permissions" | b"goal_status" => return,
        other if other.starts_with(b"hook_") => return,
        _ => Part::Environment,
    };
    sink.add_instructions(part, "", bytes());
}

/// The first text of a message, with its escapes.
pub(super) fn first_text(content: Json<'_>) -> &[u8] {
    let in_block = || {
        content
            .elements()
            .find_map(|block| block.get("text")?.raw())
    };
    content.raw().or_else(in_block).unwrap_or_default()
}

fn message(content: Json<'_>, sink: &mut Sink<'_>) {
    let (bytes, has_image) = size_of(content);
    let content = match first_text(content) {
        text if text.starts_with(COMMAND_ENDED) => {
            Content::Output(output_of("background command", &mut sink.context.names))
        }
        text if text.starts_with(TASK_ENDED) => {
            Content::Output(output_of(SUBAGENT_REPORTS, &mut sink.context.names))
        }
        _ => Content::Prompt { has_image },
    };
    sink.add(content, bytes);
}

fn output_of(label: &str, names: &mut Names) -> Output {
    Output {
        tool: names.intern(label),
        file: Default::default(),
        activity: Activity::Other,
        is_opaque: false,
        continues: false,
        call_offset: 0,
    }
}

/// The bytes of a text or of a list of blocks, and whether that is a guess: the size in the log says
/// nothing of the tokens of an image, a document or a tool that was loaded.
fn size_of(content: Json<'_>) -> (usize, bool) {
    if content.rest().starts_with(b"\"") {
        // A line that was too long to keep ends within the text.
        return (content.raw().unwrap_or(content.rest()).len(), false);
    }
    let add = |(bytes, is_guess), block: Json<'_>| match block.raw_at("type") {
        b"text" => (bytes + block.raw_at("text").len(), is_guess),
        b"tool_result" => (bytes, is_guess),
        _ => (bytes + IMAGE_BYTES, true),
    };
    content.elements().fold((0, false), add)
}
