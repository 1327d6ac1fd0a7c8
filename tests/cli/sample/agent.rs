//! An agent at work. Its token counts follow from the text that it logs, and its quota from those.

use std::cell::RefCell;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::text::{self, filler};
use crate::logs::Log;

const BASE_TOKENS: u64 = 4_200;
/// The built-in tools are in every request and not in the log.
const BUILT_IN_TOOL_TOKENS: u64 = 3_100;
const CACHE_BLOCK: u64 = 128;
const WEEK_ENDS: &str = "2026-12-21T08:00:00Z";

#[derive(Clone, Copy)]
pub struct Model {
    pub name: &'static str,
    /// Points of the five-hour limit for a million tokens of uncached input.
    pub quota_weight: f64,
}

pub struct Repository {
    pub name: &'static str,
    /// What its files look like.
    pub code: &'static str,
    pub agents_md_tokens: u64,
    /// The tools of an MCP server that its config names, if any.
    pub tracker_tokens: Option<u64>,
}

/// When each request of a subscriber was made, and its points of the five-hour limit.
pub type Account = Rc<RefCell<Vec<(Timestamp, f64)>>>;

pub struct Agent {
    pub log: Log,
    repository: &'static Repository,
    account: Account,
    /// Only a main agent logs the quota.
    five_hours_began: Option<Timestamp>,
    setting: (Model, &'static str),
    context: u64,
    cached: u64,
    opening: u64,
}

impl Agent {
    /// A main agent. `source` is `cli` or `exec`.
    pub fn start(
        account: &Account,
        at: &str,
        source: &str,
        (repository, branch): (&'static Repository, &str),
        setting: (Model, &'static str),
    ) -> Self {
        let url = format!("https://git.example.com/sample/{}.git", repository.name);
        let meta = json!({
            "cwd": repository.folder(), "source": source, "model_provider": "openai",
            "git": { "branch": branch, "repository_url": url },
        });
        let log = Log::new(at.parse().unwrap(), meta);
        let mut agent = Self {
            five_hours_began: Some(log.now),
            log,
            repository,
            account: Rc::clone(account),
            setting,
            context: 0,
            cached: 0,
            opening: 0,
        };
        agent.instruct().log.tier("default");
        agent
    }

    fn instruct(&mut self) -> &mut Self {
        let base = filler(text::BASE_INSTRUCTIONS, BASE_TOKENS);
        self.context = text::tokens(&base) + BUILT_IN_TOOL_TOKENS;
        self.log.lines[0]["payload"]["base_instructions"] = json!({ "text": base });
        if let Some(tokens) = self.repository.tracker_tokens {
            let description = filler(text::TOOL_DESCRIPTION, tokens);
            let tools = json!([{ "name": "mcp__tracker__", "description": description }]);
            self.context += text::tokens(&tools.to_string());
            self.item(json!({ "type": "additional_tools", "tools": tools }));
        }
        let (folder, skills) = (self.repository.folder(), filler(text::SKILLS, 900));
        let rules = filler(text::PROJECT_RULES, self.repository.agents_md_tokens);
        self.message(
            "developer",
            &format!("<skills_instructions>\n{skills}</skills_instructions>"),
        )
        .message(
            "user",
            &format!("# AGENTS.md instructions for {folder}\n\n{rules}"),
        )
        .message(
            "user",
            &format!("<environment_context><cwd>{folder}</cwd></environment_context>"),
        );
        self.opening = self.context;
        self
    }

    fn item(&mut self, item: Value) -> &mut Self {
        self.log.record("response_item", item);
        self
    }

    fn message(&mut self, role: &str, text: &str) -> &mut Self {
        self.context += text::tokens(text);
        let content = json!([{ "type": "input_text", "text": text }]);
        self.item(json!({ "type": "message", "role": role, "content": content }))
    }

    pub fn prompt(&mut self, text: &str) -> &mut Self {
        let (model, effort) = self.setting;
        self.log.turn(model.name, effort);
        self.message("user", text)
    }

    /// Ends the turn. The user then takes a few minutes over the reply.
    pub fn reply(&mut self) -> &mut Self {
        let reply = filler(text::REPORT, 320);
        let content = json!([{ "type": "output_text", "text": reply }]);
        self.item(json!({ "type": "message", "role": "assistant", "content": content }));
        self.request(text::tokens(&reply), self.reasoning());
        self.log.end_turn().pause(150);
        self
    }

    /// A pause that outlasts the cache.
    pub fn rest(&mut self, minutes: i64) -> &mut Self {
        self.log.pause(minutes * 60);
        self.cached = 0;
        self
    }

    pub fn switch_to(&mut self, setting: (Model, &'static str)) -> &mut Self {
        (self.setting, self.cached) = (setting, 0);
        self
    }

    /// It varies from request to request, and rises with the effort.
    fn reasoning(&self) -> u64 {
        let most = match self.setting.1 {
            "low" => 120,
            "medium" => 300,
            "high" => 600,
            _ => 1_100,
        };
        40 + self.context * 7 % most
    }

    fn request(&mut self, visible: u64, reasoning: u64) -> &mut Self {
        let (input, output) = (self.context, visible + reasoning);
        let cached = self.cached / CACHE_BLOCK * CACHE_BLOCK;
        self.log.pause(4 + output as i64 / 40);
        self.take_quota(input - cached + cached / 10 + output * 5);
        self.log.count([input, cached, output, reasoning]);
        (self.cached, self.context) = (input, input + output);
        self
    }

    fn take_quota(&mut self, weighted_tokens: u64) {
        let (now, mut account) = (self.log.now, self.account.borrow_mut());
        let points = weighted_tokens as f64 / 1e6 * self.setting.0.quota_weight;
        account.push((now, points));
        let used_since = |start| {
            let requests = account.iter().filter(|(at, _)| (start..=now).contains(at));
            requests.map(|(_, points)| points).sum::<f64>()
        };
        if let Some(began) = self.five_hours_began {
            self.log.quota(
                (
                    used_since(began).round(),
                    began + SignedDuration::from_hours(5),
                ),
                (
                    (used_since(Timestamp::MIN) / 3.0).round(),
                    WEEK_ENDS.parse().unwrap(),
                ),
            );
        }
    }

    fn call(
        &mut self,
        tool: &str,
        arguments: &Value,
        reasoning: u64,
        seconds: i64,
        output: &str,
    ) -> &mut Self {
        let call = self.log.call(tool, arguments);
        self.request(text::tokens(&arguments.to_string()) + 10, reasoning);
        self.log.pause(seconds);
        self.context += text::tokens(output);
        self.item(json!({ "type": "function_call_output", "call_id": call, "output": output }))
    }

    fn execute(&mut self, command: &str, output: &str) -> &mut Self {
        let arguments = json!({ "cmd": command, "workdir": self.repository.folder() });
        self.call("exec_command", &arguments, self.reasoning(), 1, output)
    }

    pub fn run(&mut self, command: &str, pattern: &str, tokens: u64) -> &mut Self {
        self.execute(command, &filler(pattern, tokens))
    }

    pub fn search(&mut self, word: &str, tokens: u64) -> &mut Self {
        self.run(&format!("rg -n {word}"), text::MATCHES, tokens)
    }

    pub fn diff(&mut self, tokens: u64) -> &mut Self {
        self.run("git diff main", text::DIFF, tokens)
    }

    /// Shows each file, of so many tokens. A short one is shown whole.
    pub fn read(&mut self, files: &[(&str, u64)]) -> &mut Self {
        for &(file, tokens) in files {
            let command = match tokens {
                ..2_000 => format!("cat {file}"),
                _ => format!("sed -n '1,{}p' {file}", tokens / 10),
            };
            self.run(&command, self.repository.code, tokens);
        }
        self
    }

    pub fn look_up_ticket(&mut self, ticket: &str, tokens: u64) -> &mut Self {
        let (arguments, output) = (json!({ "id": ticket }), filler(text::ISSUE, tokens));
        self.call(
            "mcp__tracker__get_ticket",
            &arguments,
            self.reasoning(),
            2,
            &output,
        )
    }

    /// Starts a slow test run, and asks so many times whether it has ended.
    pub fn test(&mut self, command: &str, polls: u32, tokens: u64) -> &mut Self {
        let process = 1000 + self.log.lines.len();
        let running = format!("Process running with session ID {process}\n");
        let arguments = json!({ "session_id": process, "chars": "", "yield_time_ms": 10_000 });
        self.execute(command, &running);
        for _ in 1..polls {
            self.call("write_stdin", &arguments, 0, 10, &running);
        }
        self.call(
            "write_stdin",
            &arguments,
            0,
            6,
            &filler(text::TEST_RESULTS, tokens),
        )
    }

    pub fn edit(&mut self, file: &str, tokens: u64) -> &mut Self {
        let patch =
            json!({ "input": format!("*** Update File: {file}\n{}", filler(text::DIFF, tokens)) });
        self.call(
            "apply_patch",
            &patch,
            self.reasoning(),
            0,
            &format!("Updated {file}"),
        );
        self.log
            .edit(&format!("{}/{file}", self.repository.folder()));
        self
    }

    pub fn compact(&mut self) -> &mut Self {
        let summary = text::tokens(&filler(text::SUMMARY, 5_200));
        self.log
            .pause(70)
            .compact_on_server(self.context, self.cached, summary);
        (self.context, self.cached) = (self.opening + summary, 0);
        self
    }

    /// A child that has been given `task`. It begins with a copy of this context, unless
    /// `arguments` say otherwise.
    pub fn spawn(
        &mut self,
        mut arguments: Value,
        setting: (Model, &'static str),
        task: &str,
    ) -> Self {
        arguments["message"] = task.into();
        self.request(text::tokens(&arguments.to_string()), self.reasoning());
        let is_fresh = arguments["fork_turns"] == "none";
        let mut child = Self {
            log: self.log.spawn(arguments),
            account: Rc::clone(&self.account),
            five_hours_began: None,
            setting,
            cached: 0,
            ..*self
        };
        self.context += 10;
        if is_fresh {
            child.instruct();
        } else {
            let base = self.log.lines[0]["payload"]["base_instructions"].clone();
            child.log.lines[0]["payload"]["base_instructions"] = base;
        }
        child.prompt(task);
        child
    }

    /// Waits `seconds` at a time until `children` have ended, and takes their reports.
    pub fn wait_for(&mut self, children: &[&Self], seconds: i64) -> &mut Self {
        let ended = children
            .iter()
            .map(|child| child.last_record())
            .max()
            .unwrap();
        let arguments = json!({ "timeout_ms": seconds * 1000 });
        loop {
            let left = ended.duration_since(self.log.now).as_secs().max(0);
            let output = json!({ "timed_out": left > seconds }).to_string();
            self.call("wait_agent", &arguments, 0, left.min(seconds), &output);
            if left <= seconds {
                break;
            }
        }
        let report = format!("<subagent_notification>\n{}", filler(text::REPORT, 320));
        for _ in children {
            self.message("user", &report);
        }
        self
    }

    fn last_record(&self) -> Timestamp {
        let at = &self.log.lines.last().unwrap()["timestamp"];
        at.as_str().unwrap().parse().unwrap()
    }
}

impl Repository {
    fn folder(&self) -> String {
        format!("/sample/{}", self.name)
    }
}
