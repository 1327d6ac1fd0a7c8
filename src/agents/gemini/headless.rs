//! Gemini CLI without a terminal: how to keep a run read-only, and the result that it prints.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::catalog::prices::price_day;
use crate::catalog::{PriceList, Tier, Tokens};
use crate::model::Tally;
use crate::model::attempt::{Failure, FailureKind};
use crate::sys::process::Finished;

const READING_TOOLS: [&str; 5] = [
    "read_file",
    "read_many_files",
    "list_directory",
    "glob",
    "grep_search",
];
const WEB_TOOLS: [&str; 2] = ["google_web_search", "web_fetch"];
const POLICY_FILE: &str = "policy.toml";
const ISOLATION: [&str; 4] = [
    "--skip-trust",
    "--approval-mode=default",
    "--extensions=none",
    "--allowed-mcp-server-names=none",
];
/// The exit code for a missing login.
const NO_LOGIN: u64 = 41;

/// One run that can only read, and that takes its prompt from standard input.
///
/// It starts in a temporary folder, because Gemini runs the hooks of the repository that it starts
/// in. A policy file there denies all tools but the reading ones. `--approval-mode plan` is not
/// enough, since the model can leave that mode.
pub struct ReadOnlyRun {
    folder: TempDir,
}

impl ReadOnlyRun {
    pub fn new(allow_web: bool) -> io::Result<Self> {
        let web = WEB_TOOLS.iter().filter(|_| allow_web);
        let allowed = json!(Vec::from_iter(READING_TOOLS.iter().chain(web)));
        let policy = format!(
            "[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 900\n\n\
             [[rule]]\ntoolName = {allowed}\ndecision = \"allow\"\npriority = 950\n"
        );
        let folder = TempDir::with_prefix("spawnwise-gemini-")?;
        fs::write(folder.path().join(POLICY_FILE), policy)?;
        Ok(Self { folder })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The command that runs `model` with access to the `readable` folders.
    pub fn command(
        &self,
        program: &Path,
        model: &str,
        readable: &[&Path],
    ) -> Result<Command, Failure> {
        let policy = self.folder().join(POLICY_FILE);
        let mut command = Command::new(program);
        command
            .current_dir(self.folder())
            .args(["--output-format=json", &format!("--model={model}")])
            .args(ISOLATION)
            .arg("--admin-policy")
            .arg(&policy)
            .arg("--policy")
            .arg(&policy);
        for folder in readable {
            if folder.to_string_lossy().contains(',') {
                let why = format!(
                    "Gemini cannot read {}, because the path has a comma",
                    folder.display()
                );
                return Err(Failure::new(FailureKind::Crashed, why));
            }
            command.arg("--include-directories").arg(folder);
        }
        Ok(command)
    }
}

/// Gemini replaces `@name` with any file that it matches, and has no switch for that. It leaves
/// `\@` alone, backslash included.
pub fn without_mentions(prompt: &str) -> String {
    if !prompt.contains('@') {
        return prompt.to_owned();
    }
    let note =
        "One backslash was put before each at sign in this message. The work does not have it.";
    format!("{note}\n\n{}", prompt.replace('@', "\\@"))
}

/// What `--output-format json` prints.
#[derive(Deserialize)]
pub struct Printed {
    #[serde(default)]
    response: String,
    #[serde(default)]
    pub stats: Stats,
    error: Option<Problem>,
}

#[derive(Default, Deserialize)]
pub struct Stats {
    models: BTreeMap<String, ModelStats>,
}

#[derive(Deserialize)]
struct ModelStats {
    api: Calls,
    tokens: Counts,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Calls {
    total_requests: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts {
    prompt: u64,
    cached: u64,
    candidates: u64,
    thoughts: u64,
}

#[derive(Deserialize)]
struct Problem {
    message: String,
    /// An HTTP status, one of Gemini's exit codes, or a name.
    #[serde(default)]
    code: Value,
}

impl Printed {
    /// After a failure the object is the last thing on stderr, below a stack trace.
    pub fn parse(finished: &Finished) -> Option<Self> {
        let last_object = finished.stderr.rfind("\n{").unwrap_or(0);
        [&finished.stdout, &finished.stderr[last_object..]]
            .into_iter()
            .find_map(|text| serde_json::from_str(text).ok())
    }

    pub fn into_answer(self) -> Result<String, Failure> {
        self.error
            .map_or(Ok(self.response), |problem| Err(problem.into()))
    }
}

impl Stats {
    /// The model that wrote the most output.
    pub fn main_model(&self) -> Option<String> {
        let busiest = self
            .models
            .iter()
            .max_by_key(|(_, stats)| stats.tokens.candidates);
        busiest.map(|(model, _)| model.clone())
    }

    pub fn usage(&self, prices: &PriceList) -> Tally {
        let mut tally = Tally::default();
        for (model, ModelStats { tokens, .. }) in &self.models {
            let tokens = Tokens {
                input: tokens.prompt,
                cached: tokens.cached,
                cache_write: 0,
                output: tokens.candidates.saturating_add(tokens.thoughts),
                reasoning: tokens.thoughts,
            };
            // A total does not show which requests paid the long-context rate.
            let price = prices.price(model, price_day(Timestamp::now()));
            tally.add(
                model,
                tokens,
                price.map(|price| price.cost_of_part(tokens, Tier::Standard, false)),
            );
        }
        let requests = self
            .models
            .values()
            .map(|stats| stats.api.total_requests)
            .sum();
        Tally { requests, ..tally }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        let kind = match problem.code.as_u64() {
            Some(NO_LOGIN) => FailureKind::Login,
            Some(status @ 400..600) => FailureKind::of_http_status(status as u16),
            _ => FailureKind::Crashed,
        };
        Self::new(kind, problem.message)
    }
}
