//! Tells the text that Codex injects from what the user wrote, and names its parts.

use bstr::ByteSlice;

use super::calls;
use crate::agents::shell;
use crate::agents::skim::Json;
use crate::model::context::{Content, IMAGE_BYTES, Part, Sink};

/// Codex joins the user's own AGENTS.md and the project's with this line.
const PROJECT_SEPARATOR: &str = "--- project-doc ---";
const GLOBAL_FILE: &str = "$CODEX_HOME/AGENTS.md";
const LONGEST_NAME: usize = 512;

pub(super) fn header(meta: Json<'_>, sink: &mut Sink<'_>) {
    if let Some(base) = meta.get("base_instructions") {
        let text = base.raw().unwrap_or_else(|| base.raw_at("text"));
        sink.add_instructions(Part::Base, "", text.len());
    }
    // A thread's later file, or a fork that refers to its source instead of copying it.
    let base = meta.get("history_base");
    sink.context.inherits |= base.is_some_and(|base| base.rest().starts_with(b"{"));
}

/// A message from the user or from Codex. Each element of its content is classified separately.
pub(super) fn message(message: Json<'_>, sink: &mut Sink<'_>) {
    let is_from_user = message.raw_at("role") == b"user";
    let metadata = message.get("internal_chat_message_metadata_passthrough");
    let kinds = metadata.and_then(|metadata| metadata.get("content_item_kinds"));
    let mut kinds = kinds.into_iter().flat_map(Json::elements);
    for element in message.get("content").into_iter().flat_map(Json::elements) {
        let kind = kinds.next().and_then(Json::raw).unwrap_or(b"unknown");
        match element.get("text").and_then(Json::raw) {
            Some(text) if kind == b"model.base_instructions" => base_instructions(text, sink),
            Some(text) => message_text(text, kind, is_from_user, sink),
            None => sink.add(Content::Prompt { has_image: true }, IMAGE_BYTES),
        }
    }
}

/// Newer releases log these as a message as well as in the header.
fn base_instructions(text: &[u8], sink: &mut Sink<'_>) {
    if sink.request == 0 {
        let is_base = |content| {
            matches!(
                content,
                Content::Instructions {
                    part: Part::Base,
                    ..
                }
            )
        };
        sink.context.items.retain(|item| !is_base(item.content));
    }
    sink.add_instructions(Part::Base, "", text.len());
}

/// `kind` is Codex's own label, which only newer releases log. `text` still has its JSON escapes.
fn message_text(text: &[u8], kind: &[u8], is_from_user: bool, sink: &mut Sink<'_>) {
    if let Some(heading) = text.strip_prefix(b"# AGENTS.md instructions") {
        return instruction_files(heading, text, sink);
    }
    let tag = text
        .strip_prefix(b"<")
        .map(|rest| &rest[..rest.find_byteset(b"> ").unwrap_or(0)]);
    let is_labelled_as_injected = kind != b"unknown" && !kind.starts_with(b"user.");
    let part = match tag.unwrap_or_default() {
        b"user_instructions" => return instruction_files(b"", text, sink),
        b"subagent_notification" => return calls::subagent_report(text.len(), sink),
        b"skill" => {
            return sink.add_instructions(
                Part::Skill,
                &between(text, "<name>", "</name>"),
                text.len(),
            );
        }
        b"goal_context" => return goal(text, sink),
        b"codex_internal_context" if text[..text.len().min(64)].contains_str("goal") => {
            return goal(text, sink);
        }
        b"model_instructions" => Part::Base,
        b"skills_instructions" => Part::SkillList,
        b"plugins_instructions" | b"apps_instructions" | b"recommended_plugins" => Part::Plugins,
        b"environment_context"
        | b"permissions"
        | b"collaboration_mode"
        | b"turn_aborted"
        | b"model_switch"
        | b"personality_spec"
        | b"tools"
        | b"multi_agent_role"
        | b"multi_agent_mode"
        | b"codex_internal_context" => Part::Environment,
        _ if kind.contains_str("hook") || kind.contains_str("developer") => Part::Developer,
        _ if is_labelled_as_injected => Part::Environment,
        _ if is_from_user => return sink.add(Content::Prompt { has_image: false }, text.len()),
        _ => Part::Developer,
    };
    sink.add_instructions(part, "", text.len());
}

/// The message with which Codex continues a goal. Older releases mark the turn in no other way.
fn goal(text: &[u8], sink: &mut Sink<'_>) {
    let new_items = sink.context.items.iter_mut().rev();
    for item in new_items.take_while(|item| item.request == sink.request) {
        if let Content::TurnStart { is_goal } = &mut item.content {
            *is_goal = true;
            break;
        }
    }
    sink.add(Content::Prompt { has_image: false }, text.len());
}

/// `heading` goes on with ` for FOLDER`, unless only the user's own file was found. The files of
/// the folders above FOLDER are joined to its own with nothing between them, so they count as one.
fn instruction_files(heading: &[u8], text: &[u8], sink: &mut Sink<'_>) {
    let heading = between(heading, "", "\\n\\n");
    let folder = heading
        .trim_start()
        .split_once(' ')
        .map(|(_, folder)| folder);
    let global = match text.find(PROJECT_SEPARATOR) {
        None if folder.is_none() => text.len(),
        position => position.unwrap_or(0),
    };
    let project_file = shell::joined(folder.unwrap_or_default(), "AGENTS.md");
    for (file, bytes) in [(GLOBAL_FILE, global), (&project_file, text.len() - global)] {
        if bytes > 0 {
            sink.add_instructions(Part::InstructionFile, file, bytes);
        }
    }
}

/// The name between two marks near the start of `text`, or nothing.
fn between(text: &[u8], opening: &str, closing: &str) -> String {
    let start = &text[..text.len().min(LONGEST_NAME)];
    let name = || start.split_once_str(opening)?.1.split_once_str(closing);
    name().map_or_else(String::new, |(name, _)| {
        name.to_str_lossy().replace(r"\\", r"\")
    })
}

/// A message from another agent is a task if it comes from an ancestor, and otherwise a report.
pub(super) fn agent_message(message: Json<'_>, sink: &mut Sink<'_>) {
    let bytes = message.get("content").and_then(Json::size).unwrap_or(0);
    if message
        .raw_at("recipient")
        .starts_with(message.raw_at("author"))
    {
        sink.add(Content::Prompt { has_image: false }, bytes);
    } else {
        calls::subagent_report(bytes, sink);
    }
}

/// The definitions that a thread begins with, or that a tool search has loaded.
pub(super) fn tool_definitions(item: Json<'_>, sink: &mut Sink<'_>) {
    for tool in item.get("tools").into_iter().flat_map(Json::elements) {
        let name = tool.text_at("name").unwrap_or_default();
        let bytes = tool.size().unwrap_or(0);
        match name.strip_prefix("mcp__") {
            Some(server) => {
                sink.add_instructions(Part::McpServer, server.trim_end_matches('_'), bytes)
            }
            None => {
                let nested = tool.get("tools").into_iter().flat_map(Json::elements);
                let described = nested
                    .chain([tool])
                    .map(|tool| described_servers(tool.raw_at("description"), sink));
                let own = bytes.saturating_sub(described.sum());
                sink.add_instructions(Part::BuiltInTools, "", own);
            }
        }
    }
}

/// In code mode, each tool that is not deferred has a section in the description of `exec`. Adds
/// those of MCP servers, and returns their size.
fn described_servers(description: &[u8], sink: &mut Sink<'_>) -> usize {
    let mut total = 0;
    for section in description
        .split_str(r"\n### `")
        .filter(|section| section.starts_with(b"mcp__"))
    {
        let name = between(section, "mcp__", "`");
        let server = name.rsplit_once("__").map_or(&*name, |(server, _)| server);
        sink.add_instructions(Part::McpServer, server, section.len());
        total += section.len();
    }
    total
}
