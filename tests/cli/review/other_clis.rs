//! Reviews by the real Claude Code and Gemini CLI, each against a scripted model on loopback.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{answer, division_by_zero, front_matter, make_a_change};
use crate::exec::{assert_counts, column};
use crate::lab::{self, Lab, NEW_CODEX, Request, Response, Server};
use crate::support::quoted;

/// What a scripted model does with one request.
#[derive(Clone)]
enum Reply {
    Call(&'static str, Value),
    Answer(Value),
    Say(String),
    Fail(u16),
    Hang,
}

/// A model that plays its steps in turn, and then repeats the last.
struct Mock {
    replies: Arc<Mutex<VecDeque<Reply>>>,
    server: Server,
}

impl Mock {
    fn start(speak: fn(Reply, &Request) -> Response) -> Self {
        let replies = Arc::<Mutex<VecDeque<Reply>>>::default();
        let script = replies.clone();
        let server = Server::start(move |request| {
            let mut script = script.lock().unwrap();
            let reply = match script.len() {
                _ if request.method != "POST" => Reply::Fail(404),
                1 => script[0].clone(),
                _ => script.pop_front().unwrap(),
            };
            match reply {
                Reply::Hang => Response::Hang,
                Reply::Fail(status) => Response::json(
                    status,
                    &json!({"error": {"code": status, "message": "scripted"}}),
                ),
                reply => speak(reply, request),
            }
        });
        Self { replies, server }
    }

    fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        *self.replies.lock().unwrap() = replies.into_iter().collect();
    }

    /// The bodies of the requests for a reply.
    fn posts(&self) -> Vec<Value> {
        let posts = self
            .server
            .requests()
            .into_iter()
            .filter(|request| request.method == "POST");
        posts.map(|request| request.json()).collect()
    }

    /// Fails unless `text` is in the conversation that the model last saw.
    #[track_caller]
    fn assert_shown(&self, text: &str) {
        let last = self.server.requests().pop().unwrap().json();
        let conversation = format!("{}{}", last["messages"], last["contents"]);
        assert!(conversation.contains(text), "no {text:?} in {conversation}");
    }
}

fn speak_as_claude(reply: Reply, request: &Request) -> Response {
    let tool = |name: &str, input: Value| {
        let block = json!({"type": "tool_use", "id": format!("call_{}", request.body.len()), "name": name, "input": {}});
        (
            block,
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        )
    };
    let (block, delta, stop) = match reply {
        Reply::Call(name, input) => tool(name, input),
        Reply::Answer(answer) => tool("StructuredOutput", answer),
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

fn speak_as_gemini(reply: Reply, _: &Request) -> Response {
    let part = match reply {
        Reply::Call(name, args) => json!({"functionCall": {"name": name, "args": args}}),
        Reply::Answer(answer) => json!({"text": format!("```json\n{answer}\n```")}),
        Reply::Say(text) => json!({"text": text}),
        Reply::Fail(_) | Reply::Hang => unreachable!(),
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
        Reply::Call("Read", source.clone()),
        Reply::Answer(objection.clone()),
    ]);
    gemini.script([Reply::Call("read_file", source), Reply::Answer(objection)]);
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
        [2 * 125, 2 * 30]
    );
    assert!(by_claude["usage"]["cost_usd"].as_f64().unwrap() > 0.0);
    assert_eq!(
        [
            &by_gemini["usage"]["input_tokens"],
            &by_gemini["usage"]["output_tokens"]
        ],
        [2 * 100, 2 * 37]
    );
    for field in ["total_tokens", "cost_usd"] {
        let parts = result["reviewers"].as_array().unwrap().iter();
        let sum: f64 = parts
            .map(|part| part["usage"][field].as_f64().unwrap())
            .sum();
        assert!((result["total_usage"][field].as_f64().unwrap() - sum).abs() < 1e-9);
    }
    assert_eq!(by_gemini["usage"]["requests"], 2);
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
    let approve = Reply::Answer(answer("yes", &[]));
    claude.script([
        Reply::Call("Write", write.clone()),
        Reply::Call("Bash", run.clone()),
        approve.clone(),
    ]);
    gemini.script([
        Reply::Call("write_file", write),
        Reply::Call("run_shell_command", run),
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
    for (reply, timeout, status, kind) in [
        (Reply::Fail(401), "5m", 2, "login"),
        (Reply::Fail(429), "5m", 2, "quota"),
        (Reply::Say("Looks good.".into()), "5m", 1, "unusable-answer"),
        (Reply::Hang, "5s", 1, "timeout"),
    ] {
        claude.script([reply.clone()]);
        gemini.script([reply]);
        assert_eq!(kinds(&lab, timeout, status), json!([kind, kind]));
    }
    lab.env.retain(|(name, _)| !name.ends_with("API_KEY"));
    assert_eq!(kinds(&lab, "5m", 2), json!(["login", "login"]));
}

#[test]
#[ignore = "needs Claude Code and Gemini CLI"]
fn they_get_the_whole_change_and_neither_the_web_nor_files_that_it_mentions() {
    let (lab, claude, gemini, _scratch) = three_families();
    lab.write("project/.gitignore", "notes.txt\n");
    lab.write("project/notes.txt", "Private remarks");
    lab.write("project/view.py", "# See @notes.txt and @.gitignore\n");
    claude.script([Reply::Answer(answer("yes", &[]))]);
    gemini.script([Reply::Say(format!(
        "Here is my review.\n{}",
        answer("yes", &[])
    ))]);
    for (flags, has_web) in [(&[][..], false), (&["--allow-web"], true)] {
        let review = ["review", "--uncommitted", "--with", "claude,gemini"];
        lab.run(&[&review, flags].concat()).success();
        for (model, search) in [
            (&claude, "\"WebSearch\""),
            (&gemini, "\"google_web_search\""),
        ] {
            model.assert_shown("+    return sum(xs) / len(xs)");
            model.assert_shown("@notes.txt");
            let request = model.posts().pop().unwrap();
            assert_eq!(
                request["tools"].to_string().contains(search),
                has_web,
                "{search}"
            );
            let request = request.to_string();
            assert!(!request.contains("Private remarks") && !request.contains("referenced files"));
        }
    }
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_takes_its_key_and_gateway_from_the_users_settings_but_not_their_hooks() {
    let (mut lab, claude, _gemini, _scratch) = three_families();
    lab.env.retain(|(name, _)| !name.starts_with("ANTHROPIC_"));
    claude.script([Reply::Answer(answer("yes", &[]))]);
    let marker = lab.path("hooked");
    let hook = json!({"type": "command", "command": format!("touch {}", quoted(&marker))});
    let url = claude.server.url();
    for mut settings in [
        json!({"env": {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"}}),
        json!({"env": {"ANTHROPIC_BASE_URL": url}, "apiKeyHelper": "echo dummy", "verbose": true}),
    ] {
        settings["hooks"] = json!({"SessionStart": [{"hooks": [hook]}]});
        lab.write("home/.claude/settings.json", settings.to_string());
        let result = lab
            .run(&["review", "--uncommitted", "--with", "claude", "--json"])
            .success()
            .json();
        assert_eq!(result["total_usage"]["output_tokens"], 30);
    }
    assert!(!marker.exists());
}

#[test]
#[ignore = "needs Claude Code and Gemini CLI"]
fn one_budget_stops_gemini_as_it_goes_and_is_not_given_to_claude_twice() {
    let (lab, claude, gemini, _scratch) = three_families();
    let prices = "version = 1\n[[price]]\nmodels = ['gemini-2.5-pro']\ninput = 0\noutput = 10000\n";
    lab.write("home/.codex/spawnwise-prices.toml", prices);
    let list = |at| Reply::Call("glob", json!({"pattern": format!("*.{at}")}));
    gemini.script([list(1), list(2), list(3), Reply::Hang]);
    claude.script([Reply::Answer(answer("yes", &[]))]);
    let review = |flags: &[&str]| {
        lab.run(&[&["review", "--uncommitted", "--json"], flags].concat())
            .exits(1)
            .json()
    };

    let result = review(&[
        "--with",
        "claude,gemini:gemini-2.5-pro",
        "--budget-usd",
        "1",
    ]);
    assert_eq!(
        column(&result["reviewers"], "/failure/kind"),
        json!(["budget", "budget"])
    );
    assert_eq!(result["total_usage"]["cost_usd"], 1.11);
    assert!(claude.posts().is_empty());

    let result = review(&[
        "--with",
        "claude",
        "--lens",
        "security,tests",
        "--budget-usd",
        "0.0001",
    ]);
    assert_eq!(result["reviewers"][1]["failure"]["kind"], "budget");
    assert_eq!(claude.posts().len(), 1);
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_is_charged_for_what_it_spent_before_a_timeout() {
    let (lab, claude, _gemini, _scratch) = three_families();
    claude.script([Reply::Call("Glob", json!({"pattern": "*.py"})), Reply::Hang]);
    let review = [
        "review",
        "--uncommitted",
        "--with",
        "claude",
        "--timeout",
        "20s",
        "--json",
    ];
    let result = lab.run(&review).exits(1).json();
    assert_eq!(result["reviewers"][0]["failure"]["kind"], "timeout");
    assert_eq!(result["total_usage"]["output_tokens"], 30);
    assert!(result["total_usage"]["cost_usd"].as_f64().unwrap() > 0.0);
}
