//! `claude --print`: the arguments that keep a run read-only, and the result that it prints.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;

use super::Home;
use crate::catalog::{Setting, Tokens, Usd};
use crate::model::Tally;
use crate::model::attempt::{Failure, FailureKind};
use crate::sys::process;

const READING_TOOLS: &str = "Read,Grep,Glob";
const WEB_TOOLS: &str = "WebSearch,WebFetch";
/// Otherwise each `@name` in the diff would pull that file into the prompt.
const NO_FILE_MENTIONS: [(&str, &str); 2] = [
    ("CLAUDE_CODE_DISABLE_FILE_MENTIONS", "1"),
    ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
];
/// Without these, the reviewed repository's hooks and MCP servers run.
const ISOLATION: [&str; 4] = [
    "--restricted",
    "--safe-mode",
    "--strict-mcp-config",
    "--no-session-persistence",
];

/// By default Claude Code retries even a refused login for three minutes. The user's own limit stays.
pub fn limit_retries(command: &mut Command) {
    const VARIABLE: &str = "CLAUDE_CODE_MAX_RETRIES";
    if process::inherited(VARIABLE).is_none() {
        command.env(VARIABLE, "4");
    }
}

/// One run that can only read, and that takes its prompt from standard input.
pub struct ReadOnlyRun<'a> {
    pub setting: &'a Setting,
    pub folder: &'a Path,
    /// A second folder that it may read.
    pub extra_folder: &'a Path,
    /// The JSON Schema of the answer.
    pub schema: &'a Value,
    pub allow_web: bool,
    pub budget: Option<Usd>,
    pub home: &'a Home,
}

impl ReadOnlyRun<'_> {
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder)
            .args(["--print", "--output-format", "json"])
            .arg(format!("--model={}", self.setting.model))
            .arg(format!("--effort={}", self.setting.effort))
            .arg("--permission-mode=dontAsk")
            .envs(NO_FILE_MENTIONS)
            .args(ISOLATION)
            .arg("--add-dir")
            .arg(self.extra_folder)
            .args(["--json-schema", &self.schema.to_string()]);
        limit_retries(&mut command);
        if self.allow_web {
            command.arg(format!("--tools={READING_TOOLS},{WEB_TOOLS}"));
            command.arg(format!("--allowedTools={WEB_TOOLS}"));
        } else {
            command.args(["--tools", READING_TOOLS]);
        }
        // `--restricted` ignores the user's settings, which may hold their key, gateway or cloud
        // provider. `--settings` brings those back, and `--safe-mode` keeps hooks and plugins off.
        let settings = self.home.path().join("settings.json");
        if settings.is_file() {
            command.arg("--settings").arg(settings);
        }
        if let Some(budget) = self.budget {
            command.arg(format!("--max-budget-usd={}", f64::from(budget)));
        }
        command
    }
}

/// What `--output-format json` prints, also after SIGINT. Its `subtype` says `success` even after a 401.
#[derive(Deserialize)]
pub struct Printed {
    is_error: bool,
    subtype: Option<String>,
    api_error: Option<String>,
    api_error_status: Option<u16>,
    result: Option<String>,
    structured_output: Option<Value>,
    #[serde(default, rename = "modelUsage")]
    models: BTreeMap<String, ModelUsage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ModelUsage {
    input_tokens: u64,
    cache_read_input_tokens: u64,
    cache_creation_input_tokens: u64,
    output_tokens: u64,
    thinking_tokens: u64,
    #[serde(rename = "costUSD")]
    cost: Option<f64>,
}

impl Printed {
    /// With `"verbose": true` in the user's settings, the result is one of an array of messages.
    pub fn parse(stdout: &str) -> Option<Self> {
        let result = match serde_json::from_str(stdout).ok()? {
            Value::Array(messages) => messages
                .into_iter()
                .rfind(|message| message["type"] == "result")?,
            result => result,
        };
        serde_json::from_value(result).ok()
    }

    /// The model that wrote the most output.
    pub fn main_model(&self) -> Option<String> {
        let models = self.models.iter();
        let (model, _) = models.max_by_key(|(_, usage)| usage.output_tokens)?;
        Some(model.clone())
    }

    pub fn usage(&self) -> Tally {
        let mut tally = Tally::default();
        for (model, usage) in &self.models {
            let (cached, cache_write) = (
                usage.cache_read_input_tokens,
                usage.cache_creation_input_tokens,
            );
            let tokens = Tokens {
                // Claude counts the cache apart from the input; we count it within, as Codex does.
                input: usage
                    .input_tokens
                    .saturating_add(cached)
                    .saturating_add(cache_write),
                cached,
                cache_write,
                output: usage.output_tokens,
                reasoning: usage.thinking_tokens,
            };
            // It sums its costs as floats, whose last digits are noise.
            let cost = usage
                .cost
                .and_then(|cost| format!("{cost:.9}").parse::<Usd>().ok());
            tally.add(model, tokens, cost);
        }
        // Claude does not say how many requests it made.
        Tally {
            requests: 0,
            ..tally
        }
    }

    pub fn into_answer(self) -> Result<String, Failure> {
        if !self.is_error {
            let structured = self.structured_output.map(|answer| answer.to_string());
            return Ok(structured.or(self.result).unwrap_or_default());
        }
        let kind = match (
            self.api_error_status,
            self.api_error.as_deref(),
            self.subtype.as_deref(),
        ) {
            (Some(status), ..) => FailureKind::of_http_status(status),
            (_, Some("no_credential"), _) => FailureKind::Login,
            (_, Some("connection_failed"), _) => FailureKind::Network,
            (.., Some("error_max_budget_usd")) => FailureKind::Budget,
            (.., Some("error_max_structured_output_retries")) => FailureKind::UnusableAnswer,
            _ => FailureKind::Crashed,
        };
        Err(Failure::new(
            kind,
            self.result.or(self.subtype).unwrap_or_default(),
        ))
    }
}
