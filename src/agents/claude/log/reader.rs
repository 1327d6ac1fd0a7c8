//! Takes the lines of one log, in order.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::context::{self, ContextReader};
use super::digester::Digester;
use super::files::Location;
use super::header::header_of;
use super::model_calls::ModelCalls;
use super::response::ResponseLine;
use crate::agents::files;
use crate::agents::lines::{Lines, LogLine, Unfinished};
use crate::agents::skim::Json;
use crate::model::context::{Content, Sink};
use crate::model::{Digest, Header, LoggedContext};

/// A log names its folder within so many lines, if it ever does.
const MOST_HEADER_LINES: u64 = 64;
/// How the messages begin that say that no answer is coming.
const TURN_ENDINGS: [&[u8]; 3] = [
    b"[Request interrupted",
    b"<local-command-std",
    b"<bash-stdout>",
];

/// Its state is stored, to go on when the log grows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reader {
    /// Where the next line begins.
    offset: u64,
    digester: Digester,
    context_reader: ContextReader,
    /// Only for the file that holds them.
    model_calls: Option<ModelCalls>,
    /// Who served the requests, where the release logs it.
    provider: Option<String>,
}

/// Why a line says nothing.
enum Broken {
    Malformed,
    TooLong,
    /// Valid JSON that is no record.
    NoType,
}

/// Reads the log at `path` until it has named its folder.
pub fn header(path: &Path) -> Option<Header> {
    let (mut reader, mut number) = (Reader::default(), 0);
    let visited = Lines::new(files::open(path, 0).ok()?).visit(|line| {
        number += 1;
        let _ = reader.take(line, number, path, None);
        match reader.has_header() || number == MOST_HEADER_LINES {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    });
    let is_whole = visited.is_ok() && reader.has_header();
    reader.digester.digest.header.filter(|_| is_whole)
}

impl Reader {
    pub fn digest(&self) -> &Digest {
        &self.digester.digest
    }

    pub fn digest_mut(&mut self) -> &mut Digest {
        &mut self.digester.digest
    }

    /// Takes line `number` of `log`. Without a `context`, it only counts.
    pub fn take(
        &mut self,
        line: LogLine<'_>,
        number: u64,
        log: &Path,
        mut context: Option<&mut LoggedContext>,
    ) -> Result<(), Unfinished> {
        // No beginning of a JSON object is valid JSON, so a last line that parses is whole.
        if line.is_last && !line.text.is_empty() && !is_json(line.text) {
            return Err(Unfinished);
        }
        let taken = self.record(line, log, context.as_deref_mut());
        let flaws = &mut self.digester.digest.flaws;
        match taken {
            Ok(()) => {}
            Err(Broken::TooLong) => flaws.too_long.note(number),
            Err(Broken::NoType) => flaws.other_format.note(number),
            Err(Broken::Malformed) => {
                flaws.broken.note(number);
                // After a crash, the next record is appended to the torn line.
                let start = memchr::memmem::rfind(line.text, br#"{"parentUuid":"#);
                if let Some(text) = start
                    .filter(|start| *start > 0)
                    .map(|start| &line.text[start..])
                {
                    let _ = self.record(LogLine { text, ..line }, log, context);
                }
            }
        }
        self.offset += line.length;
        Ok(())
    }

    fn has_header(&self) -> bool {
        (self.digest().header.as_ref()).is_some_and(|header| !header.folder.path.is_empty())
    }

    fn record(
        &mut self,
        line: LogLine<'_>,
        log: &Path,
        context: Option<&mut LoggedContext>,
    ) -> Result<(), Broken> {
        if line.text.is_empty() {
            return Ok(());
        }
        let record = Json::new(line.text);
        if !self.has_header() && self.digest().requests.is_empty() {
            self.begin(record, log);
        }
        if !line.is_cut && !line.text.ends_with(b"}") {
            return Err(Broken::Malformed);
        }
        if let Some(calls) = &mut self.model_calls {
            return (calls.take(record, &mut self.digester.digest)).ok_or(Broken::Malformed);
        }
        let request = self.digest().requests.len() as u32;
        let mut sink = context.map(|context| Sink { context, request });
        match record_type(record) {
            b"assistant" if line.is_cut => return Err(Broken::TooLong),
            b"assistant" => {
                let response: ResponseLine<'_> = match serde_json::from_slice(line.text) {
                    Ok(response) => response,
                    // The record of a request repeats the model's earlier messages.
                    Err(_) if record.raw_at("type") == b"api-request-blob" => return Ok(()),
                    Err(_) => return Err(Broken::Malformed),
                };
                let is_copy = self.digester.response(&response);
                if let Some(Sink { context, .. }) = sink {
                    context.inherits |= is_copy && request == 0;
                    (self.context_reader).response(&response, self.offset, &mut context.names);
                }
            }
            b"user" => self.user(record, sink),
            b"attachment" => {
                if let Some((sink, attachment)) = sink
                    .as_mut()
                    .and_then(|sink| Some((sink, record.get("attachment")?)))
                {
                    context::attachment(attachment, record, sink);
                }
            }
            b"system" => match record.raw_at("subtype") {
                b"compact_boundary" => {
                    self.digester.compacted();
                    sink.iter_mut()
                        .for_each(|sink| sink.add(Content::Compaction, 0));
                }
                b"turn_duration" => self.digester.digest.in_turn = false,
                _ => {}
            },
            b"api-request-shape" => {
                if let Some((sink, shape)) = sink
                    .as_mut()
                    .and_then(|sink| Some((sink, record.get("shape")?)))
                {
                    self.context_reader.system_prompt(shape, sink);
                }
            }
            b"cost-state" => self.digester.digest.agents_own_total = own_total(record),
            b"queue-operation" => {
                let notice = record.text_at("content").unwrap_or_default();
                self.digester.task_notice(&notice);
            }
            b"fork-context-ref" => self.digester.is_before_task = true,
            b"" if line.is_cut => return Err(Broken::TooLong),
            b"" if is_json(line.text) => return Err(Broken::NoType),
            b"" => return Err(Broken::Malformed),
            // There are dozens of other types, and more with each release. None has requests.
            _ => {}
        }
        Ok(())
    }

    /// Takes one of the first lines, which say whose log this is.
    fn begin(&mut self, record: Json<'_>, log: &Path) {
        let digester = &mut self.digester;
        // This record may be written ahead of the earlier lines that still wait in a buffer.
        let at = time_of(record).filter(|_| record.raw_at("type") != b"call-started");
        let at = at.map(Timestamp::as_millisecond);
        digester.began = digester.began.or(at);
        if record.raw_at("type") == b"api-request-route" {
            self.provider = record.text_at("provider").map(|name| match &*name {
                "firstParty" => "anthropic".to_owned(),
                _ => name.into_owned(),
            });
        }
        if matches!(Location::of(log), Location::ModelCalls { .. }) {
            self.model_calls.get_or_insert_default();
        }
        let mut header = header_of(log, record);
        header.provider.clone_from(&self.provider);
        if digester.is_before_task {
            header.forked_from.clone_from(&header.parent);
        }
        digester.digest.header = Some(header);
    }

    fn user(&mut self, record: Json<'_>, mut sink: Option<Sink<'_>>) {
        let Some(content) = record
            .get("message")
            .and_then(|message| message.get("content"))
        else {
            return;
        };
        let is_result = |block: &Json<'_>| block.raw_at("type") == b"tool_result";
        // A fork's task comes in one message with the result of the call that made the fork.
        if !self.digester.is_before_task
            && content
                .elements()
                .next()
                .is_some_and(|first| is_result(&first))
        {
            // Results are most of a log, so they are passed over where nothing needs them.
            if sink.is_none() && !self.digester.awaits_result() {
                return;
            }
            for block in content.elements().filter(is_result) {
                self.digester.result(block, record);
                if let Some(sink) = &mut sink {
                    self.context_reader.result(block, sink);
                }
            }
        } else if record.is_true("isCompactSummary") {
            // The next request measures the summary.
        } else if record.is_true("isMeta") {
            sink.iter_mut()
                .for_each(|sink| context::injected(content, sink));
        } else if let Some(at) = time_of(record) {
            self.digester.prompt(at);
            let text = context::first_text(content);
            self.digester.digest.in_turn =
                !TURN_ENDINGS.iter().any(|start| text.starts_with(start));
            sink.iter_mut()
                .for_each(|sink| context::prompt(content, sink));
        }
    }
}

/// `type` often comes after the record's content, so the content's own key is used where it is first.
fn record_type<'a>(record: Json<'a>) -> &'a [u8] {
    let by_member = |(key, value): (&[u8], Json<'a>)| match key {
        b"type" => value.raw(),
        b"attachment" => Some(&b"attachment"[..]),
        b"message" => Some(value.raw_at("role")).filter(|role| *role == b"assistant"),
        _ => None,
    };
    record.members().find_map(by_member).unwrap_or_default()
}

fn time_of(record: Json<'_>) -> Option<Timestamp> {
    record.text_at("timestamp")?.parse().ok()
}

fn is_json(text: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(text).is_ok()
}

/// The tokens in a `cost-state` record, which Claude Code writes when it leaves a session.
fn own_total(record: Json<'_>) -> u64 {
    const KINDS: [&str; 4] = [
        "inputTokens",
        "cacheReadInputTokens",
        "cacheCreationInputTokens",
        "outputTokens",
    ];
    let by_model = record.get("modelUsage").and_then(Json::whole);
    let by_model: BTreeMap<String, Value> =
        serde_json::from_slice(by_model.unwrap_or_default()).unwrap_or_default();
    let counts = (by_model.values()).flat_map(|usage| KINDS.map(|kind| usage[kind].as_u64()));
    counts.flatten().fold(0, u64::saturating_add)
}
