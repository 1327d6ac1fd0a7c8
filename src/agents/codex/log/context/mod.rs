//! Reads what each line of a log adds to the context.
//!
//! A response is a run of the model's items, and whatever else was logged before the first of them
//! is new in its request. The response's usage may be logged before its items, after them, or after
//! the outputs of its calls, so the reader keeps track of which has come.

mod calls;
mod instructions;
mod size;
mod tools;

use serde::{Deserialize, Serialize};

use crate::agents::lines::LogLine;
use crate::agents::skim::Json;
use crate::model::context::{Content, Item, Sink};
use crate::model::{Digest, LoggedContext};
use calls::Calls;
pub use tools::commands_in;

/// Its state is stored, to go on when the log grows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ContextReader {
    /// Where the next line begins.
    offset: u64,
    /// The requests that the digest had after the last line.
    requests: u32,
    response: Response,
    /// The model has written something, so the instructions that a thread begins with are complete.
    has_begun: bool,
    /// The release logs the start of each turn. In older ones, each prompt starts one.
    logs_turns: bool,
    calls: Calls,
}

/// How much of the current response has been logged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Response {
    #[default]
    Nothing,
    ItemsOnly,
    UsageOnly,
}

impl ContextReader {
    /// Takes a line that `digest` has just taken. `is_copied` marks an ancestor's history.
    pub fn take(
        &mut self,
        line: LogLine<'_>,
        digest: &Digest,
        is_copied: bool,
        context: &mut LoggedContext,
    ) {
        let offset = self.offset;
        self.offset += line.length;
        let requests = digest.requests.len() as u32;
        if requests < self.requests || (is_copied && !context.inherits) {
            self.forget_copied(context);
        } else if requests > self.requests {
            self.response = match self.response {
                Response::ItemsOnly => Response::Nothing,
                _ => Response::UsageOnly,
            };
        }
        self.requests = requests;

        let record = Json::new(line.text);
        let record_type = record.raw_at("type");
        let Some(payload) = record.get("payload") else {
            return;
        };
        match record_type {
            b"session_meta" if offset == 0 => {
                instructions::header(payload, &mut self.sink(context))
            }
            b"response_item" if is_copied => self.copied_item(payload, context),
            b"compacted" if is_copied => context.inherited_bytes = 0,
            _ if is_copied => {}
            b"response_item" => self.item(payload, offset, context),
            b"event_msg" => match payload.raw_at("type") {
                b"task_started" | b"turn_started" => {
                    let trigger = payload
                        .get("turn_attribution")
                        .map(|turn| turn.raw_at("turn_trigger"));
                    self.logs_turns = true;
                    self.start_turn(trigger == Some(b"goal"), context);
                }
                b"item_completed" => self.calls.completed(payload, offset, &mut context.names),
                _ => {}
            },
            b"inter_agent_communication" => {
                instructions::agent_message(payload, &mut self.input_sink(context))
            }
            b"compacted" => {
                self.abandon_response(context);
                self.sink(context).add(Content::Compaction, 0);
            }
            _ => {}
        }
    }

    fn item(&mut self, item: Json<'_>, offset: u64, context: &mut LoggedContext) {
        match item.raw_at("type") {
            b"reasoning" | b"tool_search_call" | b"image_generation_call" => self.model_wrote(),
            b"message" if item.raw_at("role") == b"assistant" => self.model_wrote(),
            b"function_call" | b"custom_tool_call" | b"local_shell_call" => {
                self.model_wrote();
                self.calls.called(item, offset, &mut context.names);
            }
            b"web_search_call" => {
                self.model_wrote();
                // The server reads the results within the same request.
                let request = self.requests - u32::from(self.response == Response::UsageOnly);
                calls::web_search(&mut Sink { context, request });
            }
            b"function_call_output" | b"custom_tool_call_output" => {
                let mut sink = self.input_sink(context);
                self.calls.answered(item, &mut sink);
            }
            b"message" => {
                let before = context.items.len();
                instructions::message(item, &mut self.input_sink(context));
                let is_prompt = |item: &Item| matches!(item.content, Content::Prompt { .. });
                if !self.logs_turns && context.items[before..].iter().any(is_prompt) {
                    self.start_turn(false, context);
                }
            }
            b"agent_message" => instructions::agent_message(item, &mut self.input_sink(context)),
            b"additional_tools" | b"tool_search_output" => {
                instructions::tool_definitions(item, &mut self.input_sink(context))
            }
            _ => {}
        }
    }

    /// Of an ancestor's history, only the instructions at its start are listed.
    fn copied_item(&mut self, item: Json<'_>, context: &mut LoggedContext) {
        if !self.has_begun {
            self.item(item, 0, context);
            self.forget_copied(context);
        } else if item.raw_at("type") == b"message" {
            let texts = item.get("content").into_iter().flat_map(Json::elements);
            context.inherited_bytes += texts
                .map(|part| part.raw_at("text").len() as u64)
                .sum::<u64>();
        }
    }

    fn forget_copied(&mut self, context: &mut LoggedContext) {
        context.inherits = true;
        let prompts = context
            .items
            .iter()
            .filter(|item| matches!(item.content, Content::Prompt { .. }));
        context.inherited_bytes += prompts.map(|item| u64::from(item.bytes)).sum::<u64>();
        context.items.retain(|item| {
            item.request == 0 && matches!(item.content, Content::Instructions { .. })
        });
        self.response = Response::Nothing;
        self.calls = Calls::default();
    }

    fn model_wrote(&mut self) {
        self.has_begun = true;
        if self.response == Response::Nothing {
            self.response = Response::ItemsOnly;
        }
    }

    fn start_turn(&mut self, is_goal: bool, context: &mut LoggedContext) {
        self.abandon_response(context);
        self.calls.forget_open();
        self.sink(context).add(Content::TurnStart { is_goal }, 0);
    }

    /// An interrupted response is never counted, so what followed it is new in the next request.
    fn abandon_response(&mut self, context: &mut LoggedContext) {
        self.response = Response::Nothing;
        let ahead = context
            .items
            .iter_mut()
            .rev()
            .take_while(|item| item.request > self.requests);
        ahead.for_each(|item| item.request = self.requests);
    }

    /// For input to the model, which also ends the response before it.
    fn input_sink<'a>(&mut self, context: &'a mut LoggedContext) -> Sink<'a> {
        if self.response == Response::UsageOnly {
            self.response = Response::Nothing;
        }
        self.sink(context)
    }

    fn sink<'a>(&self, context: &'a mut LoggedContext) -> Sink<'a> {
        let request = self.requests + u32::from(self.response == Response::ItemsOnly);
        Sink { context, request }
    }
}
