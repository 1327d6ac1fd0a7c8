//! The MCP server from which Codex reads its footer, about once a second.
//!
//! The official Rust SDK would bring an async runtime for the sake of five methods on one pipe.

use std::io::{self, BufRead, Read};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Args, Subject, read};
use crate::agents::codex::footer::{self, FooterRequest};
use crate::cli::agent::LogHomes;
use crate::cli::{Context, Failure, output};
use crate::ledger::Urgency;
use crate::model::AgentChoice;
use crate::report::status::line;

/// The line is worked out again after this many times as long as that took, or after ten seconds.
const REST_FACTOR: u32 = 100;
/// Far above any request of Codex's.
const MOST_REQUEST_BYTES: u64 = 1 << 20;

struct Shown {
    thread: Option<String>,
    line: String,
    until: Instant,
}

pub(super) fn serve(args: &Args, context: &Context) -> Result<(), Failure> {
    let mut shown: Option<Shown> = None;
    let mut line_for = |thread: Option<String>| {
        shown = shown
            .take()
            .filter(|shown| shown.thread == thread && Instant::now() < shown.until);
        let work_out = || {
            let began = Instant::now();
            // After an error Codex never asks again, so a failure is an empty footer.
            let subject = Subject {
                id: thread.clone(),
                is_from_agent: true,
                ..Subject::latest(LogHomes::of(
                    args.agent.agent.unwrap_or(AgentChoice::Codex),
                    context,
                ))
            };
            let status = read(args, context, &subject, Urgency::Hurried);
            Shown {
                line: status
                    .map(|status| line(&status, args.template.as_ref()))
                    .unwrap_or_default(),
                until: Instant::now()
                    + (began.elapsed() * REST_FACTOR).min(Duration::from_secs(10)),
                thread,
            }
        };
        shown.get_or_insert_with(work_out).line.clone()
    };
    output::stream(|out| {
        let (mut input, mut text) = (io::stdin().lock(), Vec::new());
        while (&mut input)
            .take(MOST_REQUEST_BYTES)
            .read_until(b'\n', &mut text)?
            > 0
        {
            let message: Value =
                serde_json::from_slice(&std::mem::take(&mut text)).unwrap_or_default();
            // A notification has no id, and gets no answer.
            let Some((id, method)) = message.get("id").zip(message["method"].as_str()) else {
                continue;
            };
            let answer = match FooterRequest::parse(method, &message["params"]) {
                Some(FooterRequest::Line { thread }) => {
                    json!({ "jsonrpc": "2.0", "id": id, "result": footer::contents(&line_for(thread)) })
                }
                Some(FooterRequest::Fixed(result)) => {
                    json!({ "jsonrpc": "2.0", "id": id, "result": result })
                }
                None => {
                    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "unknown method" } })
                }
            };
            writeln!(out, "{answer}")?;
            out.flush()?;
        }
        Ok(())
    })
}
