//! Joins each output to its call, and shares it between the commands that the call ran.

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::size::Size;
use super::tools::{self, Invocation, SCRIPT_TOOL};
use crate::agents::shell;
use crate::agents::skim::Json;
use crate::model::context::{
    Activity, Content, IMAGE_BYTES, Name, Names, Output, SUBAGENT_REPORTS, Sink,
};

/// What the results of one web search are taken to weigh against text.
const SEARCH_BYTES: usize = 8000;
/// By default Codex shows a script no more than this of one command's output.
const LONGEST_RESULT: usize = 40_000;
/// An output says within so many bytes that its command is still running.
const STATUS_BYTES: usize = 256;
/// Limits on the state, for logs in which calls get no output and for scripts that loop.
const MOST_OPEN: usize = 256;
const MOST_RUNNING: usize = 16;
const MOST_SHARES: usize = 32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Calls {
    open: Vec<OpenCall>,
    /// Commands and scripts that had not ended when their call returned, oldest first.
    running: Vec<(u64, Share)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct OpenCall {
    id: u64,
    is_script: bool,
    /// What its arguments say that it does.
    declared: Vec<Share>,
    /// What a script was seen to do. This beats `declared`, and has the sizes of the results.
    observed: Vec<Share>,
}

/// One of the producers of an output.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Share {
    output: Output,
    weight: u32,
}

impl Share {
    fn new(tool: Name, activity: Activity, call_offset: u64) -> Self {
        let output = Output {
            tool,
            file: Name::default(),
            activity,
            is_opaque: false,
            continues: false,
            call_offset,
        };
        Self { output, weight: 1 }
    }
}

impl Calls {
    pub fn called(&mut self, call: Json<'_>, offset: u64, names: &mut Names) {
        let name = call.text_at("name").unwrap_or_default();
        let mut declared = Vec::new();
        for invocation in tools::of_call(&name, call).into_iter().take(MOST_SHARES) {
            self.add_shares(invocation, offset, names, &mut declared);
        }
        if declared.is_empty() {
            declared.push(Share::new(names.intern(&name), Activity::Other, offset));
        }
        if self.open.len() == MOST_OPEN {
            self.open.remove(0);
        }
        self.open.push(OpenCall {
            id: xxh3_64(call.raw_at("call_id")),
            is_script: name == SCRIPT_TOOL,
            declared,
            observed: Vec::new(),
        });
    }

    /// Takes an `item_completed` event, which tells what an open script has really run.
    pub fn completed(&mut self, event: Json<'_>, offset: u64, names: &mut Names) {
        let has_room = |call: &OpenCall| call.is_script && call.observed.len() < MOST_SHARES;
        let Some(script) = self.open.iter().rposition(has_room) else {
            return;
        };
        let Some(item) = event.get("item") else {
            return;
        };
        let Some(invocation) = tools::of_completed(item) else {
            return;
        };
        let is_command = matches!(invocation, Invocation::Command { .. });
        let process = is_command
            .then(|| tools::leading_number(item.raw_at("process_id")))
            .flatten();
        // An earlier call started this command, and it happens to end now.
        if self.running.iter().any(|(id, _)| Some(*id) == process) {
            return;
        }
        let result = item.get(if is_command {
            "aggregated_output"
        } else {
            "result"
        });
        let bytes = result.map_or(0, |result| result.rest().len().min(LONGEST_RESULT));
        let mut shares = Vec::new();
        self.add_shares(invocation, offset, names, &mut shares);
        let weight = (bytes / shares.len().max(1)).max(1) as u32;
        self.open[script]
            .observed
            .extend(shares.into_iter().map(|share| Share { weight, ..share }));
    }

    pub fn answered(&mut self, item: Json<'_>, sink: &mut Sink<'_>) {
        let Some(output) = item.get("output") else {
            return;
        };
        let id = xxh3_64(item.raw_at("call_id"));
        let call = self
            .open
            .iter()
            .position(|call| call.id == id)
            .map(|position| self.open.remove(position));
        let call = call.unwrap_or_else(|| OpenCall {
            id,
            is_script: false,
            declared: vec![Share::new(
                sink.context.names.intern("unknown tool"),
                Activity::Other,
                0,
            )],
            observed: Vec::new(),
        });
        if let Some((id, share)) = running_id(output.rest()).zip(call.declared.last()) {
            self.running.retain(|(known, _)| *known != id);
            self.running
                .drain(..self.running.len().saturating_sub(MOST_RUNNING));
            self.running.push((id, *share));
        }
        let shares = if call.observed.is_empty() {
            call.declared
        } else {
            call.observed
        };
        add_output(&shares, Size::of_output(item, output), sink);
    }

    pub fn forget_open(&mut self) {
        self.open.clear();
    }

    fn add_shares(
        &self,
        invocation: Invocation,
        offset: u64,
        names: &mut Names,
        shares: &mut Vec<Share>,
    ) {
        let mut share = |label: &str, file: &str, activity| {
            let mut share = Share::new(names.intern(label), activity, offset);
            share.output.file = names.intern(file);
            share
        };
        match invocation {
            Invocation::Command { line, folder } => {
                for run in shell::commands(&line, &folder) {
                    let file = run.file.unwrap_or_default();
                    shares.push(share(&run.label, &file, run.activity));
                }
            }
            // More output of a command belongs to that command.
            Invocation::Resume {
                tool,
                id,
                sends_input,
            } => {
                let running = self
                    .running
                    .iter()
                    .rfind(|(known, _)| id.is_none_or(|id| id == *known));
                let mut resumed =
                    running.map_or_else(|| share(tool, "", Activity::Other), |(_, share)| *share);
                resumed.output.activity = if sends_input {
                    Activity::Other
                } else {
                    Activity::Poll
                };
                shares.push(resumed);
            }
            Invocation::Image { path } => {
                let mut image = share("view_image", &path, Activity::Read);
                image.output.is_opaque = true;
                shares.push(image);
            }
            Invocation::Patch => shares.push(share("apply_patch", "", Activity::Edit)),
            // Models keep their plan up to date as they read, and that does not end the reading.
            Invocation::Other { label } if label == "update_plan" => {
                shares.push(share(&label, "", Activity::Read))
            }
            Invocation::Other { label } => shares.push(share(&label, "", Activity::Other)),
        }
    }
}

/// The id under which a command or a script goes on, if the start of its output gives one.
fn running_id(output: &[u8]) -> Option<u64> {
    let status = &output[..output.len().min(STATUS_BYTES)];
    memchr::memchr2_iter(b'D', b':', status).find_map(|position| {
        let (before, after) = status.split_at(position + 1);
        let marks = [
            "running with session ID",
            "running with cell ID",
            r#"\"session_id\":"#,
        ];
        let is_marked = marks.iter().any(|mark| before.ends_with_str(mark));
        is_marked.then(|| tools::leading_number(after.trim_ascii_start()))?
    })
}

/// Images go to the calls that asked for one, if there are any, and text goes to all by weight.
fn add_output(shares: &[Share], size: Size, sink: &mut Sink<'_>) {
    let total_weight: u64 = shares.iter().map(|share| u64::from(share.weight)).sum();
    let viewers = shares.iter().filter(|share| share.output.is_opaque).count();
    for (position, share) in shares.iter().enumerate() {
        let text = size.text_bytes as u64 * u64::from(share.weight) / total_weight.max(1);
        let images = match viewers {
            0 => size.images * IMAGE_BYTES / shares.len(),
            _ if share.output.is_opaque => size.images * IMAGE_BYTES / viewers,
            _ => 0,
        };
        let output = Output {
            is_opaque: images > 0,
            continues: position > 0,
            ..share.output
        };
        sink.add(Content::Output(output), text as usize + images);
    }
}

pub(super) fn web_search(sink: &mut Sink<'_>) {
    let share = Share::new(sink.context.names.intern("web_search"), Activity::Other, 0);
    sink.add(
        Content::Output(Output {
            is_opaque: true,
            ..share.output
        }),
        SEARCH_BYTES,
    );
}

pub(super) fn subagent_report(bytes: usize, sink: &mut Sink<'_>) {
    let share = Share::new(
        sink.context.names.intern(SUBAGENT_REPORTS),
        Activity::Other,
        0,
    );
    sink.add(Content::Output(share.output), bytes);
}
