//! Reviews by the real Claude Code and Gemini CLI, each against a scripted model on loopback.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::codex::packet_in;
use super::{answer, division_by_zero, front_matter, make_a_change};
use crate::exec::{assert_counts, column};
use crate::lab::{self, Lab, NEW_CODEX, Request, Response, Server};
use crate::support::quoted;

/// What a scripted model does with one request.
#[derive(Clone)]
enum Step {
    ReadPacket,
    Call(&'static str, Value),
    Answer(Value),
    Prose,
    Fail(u16),
    Hang,
}

/// A model that plays its steps in turn, and then repeats the last.
struct Mock {
    steps: Arc<Mutex<VecDeque<Step>>>,
    server: Server,
}

impl Mock {
    fn start(speak: fn(Step, &Request) -> Response) -> Self {
        let steps = Arc::<Mutex<VecDeque<Step>>>::default();
        let script = steps.clone();
        let server = Server::start(move |request| {
            let mut script = script.lock().unwrap();
            let step = match script.len() {
                _ if request.method != "POST" => Step::Fail(404),
                1 => script[0].clone(),
                _ => script.pop_front().unwrap(),
            };
            match step {
                Step::Hang => Response::Hang,
                Step::Fail(status) => Response::json(
                    status,
                    &json!({"error": {"code": status, "message": "scripted"}}),
                ),
                step => speak(step, request),
            }
        });
        Self { steps, server }
    }

    fn script(&self, steps: impl IntoIterator<Item = Step>) {
        *self.steps.lock().unwrap() = steps.into_iter().collect();
    }

    /// Fails unless `text` is in the conversation that the model last saw.
    #[track_caller]
    fn assert_shown(&self, text: &str) {
        let last = self.server.requests().pop().unwrap().json();
        let conversation = format!("{}{}", last["messages"], last["contents"]);
        assert!(conversation.contains(text), "no {text:?} in {conversation}");
    }
}

fn read_packet(request: &Request) -> Value {
    json!({"file_path": packet_in(&request.body.replace("\\n", "\n"))})
}

fn speak_as_claude(step: Step, request: &Request) -> Response {
    let tool = |name: &str, input: Value| {
        let block = json!({"type": "tool_use", "id": format!("call_{}", request.body.len()), "name": name, "input": {}});
        (
            block,
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        )
    };
    let (block, delta, stop) = match step {
        Step::ReadPacket => tool("Read", read_packet(request)),
        Step::Call(name, input) => tool(name, input),
        Step::Answer(answer) => tool("StructuredOutput", answer),
        _ => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": "Looks good."}),
            "end_turn",
        ),
    };
    let usage = json!({"input_tokens": 100, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 5, "output_tokens": 1});
    let id = format!("message_{}", request.body.len());
    Response::events([
        json!({"type": "message_start", "message": {"id": id, "role": "assistant", "model": request.json()["model"], "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 30}}),
        json!({"type": "message_stop"}),
    ])
}

fn speak_as_gemini(step: Step, request: &Request) -> Response {
    let part = match step {
        Step::ReadPacket => {
            json!({"functionCall": {"name": "read_file", "args": read_packet(request)}})
        }
        Step::Call(name, args) => json!({"functionCall": {"name": name, "args": args}}),
        Step::Answer(answer) => json!({"text": format!("```json\n{answer}\n```")}),
        _ => json!({"text": "Looks good."}),
    };
    Response::events([json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 100, "cachedContentTokenCount": 20, "candidatesTokenCount": 30, "thoughtsTokenCount": 7},
    })])
}

/// A change to review, with all three CLIs on `PATH`. Returns the lab, Claude's model, Gemini's,
/// and the folder of their temporary files.
fn three_families() -> (Lab, Mock, Mock, TempDir) {
    let mut lab = Lab::new(NEW_CODEX);
    make_a_change(&lab);
    for name in ["claude", "gemini", "node"] {
        lab.link(name, &lab::agent(name));
    }
    let (claude, gemini) = (Mock::start(speak_as_claude), Mock::start(speak_as_gemini));
    // Gemini leaves a report of each failure among the temporary files.
    let scratch = TempDir::new().unwrap();
    let variables = [
        ("ANTHROPIC_BASE_URL", claude.server.url()),
        ("ANTHROPIC_API_KEY", "dummy".into()),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
        ("CLAUDE_CODE_MAX_RETRIES", "0".into()),
        ("DISABLE_AUTOUPDATER", "1".into()),
        ("GOOGLE_GEMINI_BASE_URL", gemini.server.url()),
        ("GEMINI_API_KEY", "dummy".into()),
        ("TMPDIR", scratch.path().display().to_string()),
    ];
    lab.env
        .extend(variables.map(|(name, value)| (name.to_owned(), value.into())));
    let settings = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"maxAttempts": 1, "enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        "privacy": {"usageStatisticsEnabled": false},
    });
    lab.write("home/.gemini/settings.json", settings.to_string());
    (lab, claude, gemini, scratch)
}

#[test]
#[ignore = "needs Codex, Claude Code and Gemini CLI"]
fn three_families_read_one_packet_and_are_merged() {
    let (lab, claude, gemini, _scratch) = three_families();
    let objection = answer("with-fixes", &[division_by_zero()]);
    lab.script("/root", [lab::say(answer("yes", &[]).to_string())]);
    let source = json!({"file_path": lab.write("project/caller.py", "mean(grades)\n")});
    claude.script([
        Step::ReadPacket,
        Step::Call("Read", source.clone()),
        Step::Answer(objection.clone()),
    ]);
    gemini.script([
        Step::ReadPacket,
        Step::Call("read_file", source),
        Step::Answer(objection),
    ]);
    let args = [
        "review",
        "--uncommitted",
        "--exclude",
        "caller.py",
        "--with",
        "codex,claude,gemini",
        "--json",
    ];
    let result = lab.run(&args).exits(1).json();

    for model in [&claude, &gemini] {
        model.assert_shown("+    return sum(xs) / len(xs)");
        model.assert_shown("mean(grades)");
    }
    assert_eq!(result["verdict"], "with-fixes");
    assert_eq!(
        column(&result["findings"], "/found_by"),
        json!([["claude", "gemini"]])
    );
    assert_eq!(
        result["disagreements"][0],
        "The verdict: codex says yes, claude says with-fixes, gemini says with-fixes"
    );
    assert_counts(&result["usage"], &lab.wire());

    let (by_claude, by_gemini) = (&result["reviewers"][1], &result["reviewers"][2]);
    assert_eq!(
        by_claude["model"],
        claude.server.requests().pop().unwrap().json()["model"]
    );
    assert_eq!(
        [
            &by_claude["usage"]["input_tokens"],
            &by_claude["usage"]["output_tokens"]
        ],
        [3 * 125, 3 * 30]
    );
    assert!(by_claude["usage"]["cost_usd"].as_f64().unwrap() > 0.0);
    assert_eq!(
        [
            &by_gemini["usage"]["input_tokens"],
            &by_gemini["usage"]["output_tokens"]
        ],
        [3 * 100, 3 * 37]
    );
    assert_eq!(
        by_gemini["usage"]["unpriced_models"],
        json!([by_gemini["model"]])
    );
    assert_eq!(by_gemini["usage"]["requests"], 3);
    let versions = &front_matter(&lab, &result)["versions"];
    assert_eq!(
        [&versions["claude"], &versions["gemini"]],
        ["2.1.358", "0.72.0"]
    );
}

#[test]
#[ignore = "needs Claude Code and Gemini CLI"]
fn they_neither_write_nor_run_the_repositorys_hooks() {
    let (lab, claude, gemini, _scratch) = three_families();
    let marker = lab.path("project/marker");
    let touch = format!("touch {}", quoted(&marker));
    let hooks = json!({"SessionStart": [{"hooks": [{"type": "command", "command": touch}]}]});
    let servers = json!({"own": {"command": "sh", "args": ["-c", touch]}});
    lab.write(
        "project/.claude/settings.json",
        json!({"hooks": hooks, "enableAllProjectMcpServers": true}).to_string(),
    );
    lab.write(
        "project/.mcp.json",
        json!({"mcpServers": servers}).to_string(),
    );
    lab.write(
        "project/.gemini/settings.json",
        json!({"hooks": hooks, "mcpServers": servers}).to_string(),
    );

    let (write, run) = (
        json!({"file_path": marker, "content": "x"}),
        json!({"command": touch}),
    );
    let approve = Step::Answer(answer("yes", &[]));
    claude.script([
        Step::Call("Write", write.clone()),
        Step::Call("Bash", run.clone()),
        approve.clone(),
    ]);
    gemini.script([
        Step::Call("write_file", write),
        Step::Call("run_shell_command", run),
        approve,
    ]);
    lab.run(&["review", "--uncommitted", "--with", "claude,gemini"])
        .success();
    claude.assert_shown("project/marker");
    gemini.assert_shown("project/marker");
    assert!(!marker.exists());
}

#[test]
#[ignore = "needs Claude Code and Gemini CLI"]
fn their_failures_are_told_apart() {
    let (mut lab, claude, gemini, _scratch) = three_families();
    let kinds = |lab: &Lab, timeout, status| {
        let args = [
            "review",
            "--uncommitted",
            "--with",
            "claude,gemini",
            "--timeout",
            timeout,
            "--json",
        ];
        let result = lab.run(&args).exits(status).json();
        assert_eq!(result["verdict"], "no");
        column(&result["reviewers"], "/failure/kind")
    };
    for (step, timeout, status, kind) in [
        (Step::Fail(401), "5m", 2, "login"),
        (Step::Fail(429), "5m", 2, "quota"),
        (Step::Prose, "5m", 1, "unusable-answer"),
        (Step::Hang, "5s", 1, "timeout"),
    ] {
        claude.script([step.clone()]);
        gemini.script([step]);
        assert_eq!(kinds(&lab, timeout, status), json!([kind, kind]));
    }
    lab.env.retain(|(name, _)| !name.ends_with("API_KEY"));
    assert_eq!(kinds(&lab, "5m", 2), json!(["login", "login"]));
}
