//! Gemini CLI as a reviewer.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;
use tempfile::{NamedTempFile, TempPath};

use super::Assignment;
use crate::catalog::Tokens;
use crate::model::Tally;
use crate::review::Part;
use crate::run::runner::RunError;
use crate::run::{Failure, FailureKind};
use crate::sys::process::Finished;

/// Gemini's own `--approval-mode plan` is not read-only when headless: the model can leave it.
const READ_ONLY_POLICY: &str = r#"
[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "read_many_files", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 950
"#;
const SEALED: [&str; 4] = [
    "--skip-trust",
    "--approval-mode=default",
    "--extensions=none",
    "--allowed-mcp-server-names=none",
];
const NO_LOGIN: u64 = 41;

#[derive(Deserialize)]
struct Printed {
    #[serde(default)]
    response: String,
    #[serde(default)]
    stats: Stats,
    error: Option<Problem>,
}

#[derive(Default, Deserialize)]
struct Stats {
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

pub fn ask(
    program: &Path,
    model: &str,
    assignment: &Assignment<'_>,
    part: &mut Part,
) -> Result<String, Failure> {
    if assignment.repository().to_string_lossy().contains(',') {
        let why = "Gemini splits a path at its commas, and the repository's path has one";
        return Err(Failure::new(FailureKind::Crashed, why));
    }
    let policy = policy_file().map_err(RunError::from)?;
    let mut command = Command::new(program);
    command
        // Started in the repository, it would run that repository's hooks.
        .current_dir(assignment.packet_folder())
        .args(["--output-format=json", &format!("--model={model}")])
        .args(SEALED)
        .arg("--admin-policy")
        .arg(&policy)
        .arg("--policy")
        .arg(&policy)
        .arg("--include-directories")
        .arg(assignment.repository());
    let finished = assignment.supervise(command, assignment.prompt_with_schema())?;
    let printed = printed(&finished).ok_or_else(|| Failure::crashed(&finished))?;

    let models = &printed.stats.models;
    let busiest = models
        .iter()
        .max_by_key(|(_, stats)| stats.tokens.candidates);
    part.model = busiest.map(|(model, _)| model.clone());
    part.usage = busiest.map(|_| printed.stats.usage());
    match printed.error {
        Some(problem) => Err(problem.into()),
        None if finished.ending.success() => {
            part.version = assignment.version_of(program);
            Ok(printed.response)
        }
        None => Err(Failure::crashed(&finished)),
    }
}

fn policy_file() -> io::Result<TempPath> {
    let mut file = NamedTempFile::with_suffix(".toml")?;
    file.write_all(READ_ONLY_POLICY.as_bytes())?;
    Ok(file.into_temp_path())
}

/// After a failure the object is the last thing on stderr, below a stack trace.
fn printed(finished: &Finished) -> Option<Printed> {
    let last_object = finished.stderr.rfind("\n{").unwrap_or(0);
    [&finished.stdout, &finished.stderr[last_object..]]
        .into_iter()
        .find_map(|text| serde_json::from_str(text).ok())
}

impl Stats {
    fn usage(&self) -> Tally {
        let mut tally = Tally::default();
        for (model, ModelStats { tokens, .. }) in &self.models {
            let tokens = Tokens {
                input: tokens.prompt,
                cached: tokens.cached,
                cache_write: 0,
                output: tokens.candidates.saturating_add(tokens.thoughts),
                reasoning: tokens.thoughts,
            };
            tally.add(model, tokens, None);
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
