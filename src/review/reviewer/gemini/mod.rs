//! Gemini CLI as a reviewer.

mod chat;

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;

use chat::Chat;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::assignment::Assignment;
use crate::catalog::prices::price_day;
use crate::catalog::{PriceList, Tier, Tokens, Usd};
use crate::model::Tally;
use crate::review::part::Part;
use crate::run::progress::{Step, Update};
use crate::run::runner::{RunError, Runner};
use crate::run::{Failure, FailureKind};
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
    step: &Step<'_>,
    part: &mut Part,
) -> Result<String, Failure> {
    let Assignment { runner, .. } = assignment;
    if assignment.repository.to_string_lossy().contains(',') {
        let why = "Gemini splits a path at its commas, and the repository's path has one";
        return Err(Failure::new(FailureKind::Crashed, why));
    }
    let folder = working_folder(assignment.allow_web).map_err(RunError::from)?;
    let policy = folder.path().join(POLICY_FILE);
    let mut command = Command::new(program);
    command
        .current_dir(folder.path())
        .args(["--output-format=json", &format!("--model={model}")])
        .args(SEALED)
        .arg("--admin-policy")
        .arg(&policy)
        .arg("--policy")
        .arg(&policy)
        .arg("--include-directories")
        .arg(assignment.repository)
        .arg("--include-directories")
        .arg(assignment.packet_folder);

    let mut meter = Meter {
        runner,
        step,
        chat: Chat::of(assignment.environment.gemini_home.as_deref(), folder.path()),
        usage: Tally::default(),
    };
    let input = without_mentions(&assignment.prompt_with_schema());
    let finished = assignment.supervise(command, input, || meter.follow());
    let printed = finished.as_ref().ok().and_then(printed);
    meter.finish(printed.as_ref().map(|printed| &printed.stats), part);

    let finished = finished?;
    let printed = printed.ok_or_else(|| Failure::crashed(&finished))?;
    match printed.error {
        Some(problem) => Err(problem.into()),
        None if finished.ending.success() => {
            part.version = assignment.version_of(program);
            Ok(printed.response)
        }
        None => Err(Failure::crashed(&finished)),
    }
}

/// A folder with only the policy in it. Started in the repository, Gemini would run its hooks, and
/// its own `--approval-mode plan` is not read-only when headless: the model can leave it.
fn working_folder(allow_web: bool) -> io::Result<TempDir> {
    let web = WEB_TOOLS.iter().filter(|_| allow_web);
    let allowed = json!(Vec::from_iter(READING_TOOLS.iter().chain(web)));
    let policy = format!(
        "[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 900\n\n\
         [[rule]]\ntoolName = {allowed}\ndecision = \"allow\"\npriority = 950\n"
    );
    let folder = tempfile::Builder::new()
        .prefix("spawnwise-gemini-")
        .tempdir()?;
    fs::write(folder.path().join(POLICY_FILE), policy)?;
    Ok(folder)
}

/// Gemini replaces `@name` with any file that it matches, and has no switch for that. It leaves
/// `\@` alone, backslash included.
fn without_mentions(prompt: &str) -> String {
    if !prompt.contains('@') {
        return prompt.to_owned();
    }
    let note =
        "One backslash was put before each at sign in this message. The work does not have it.";
    format!("{note}\n\n{}", prompt.replace('@', "\\@"))
}

/// Charges the budget as Gemini spends.
struct Meter<'a> {
    runner: &'a Runner,
    step: &'a Step<'a>,
    chat: Chat,
    usage: Tally,
}

impl Meter<'_> {
    fn follow(&mut self) -> ControlFlow<()> {
        self.chat.read_on();
        let mut usage = Tally::default();
        for reply in self.chat.replies() {
            let cost = cost(self.runner.prices(), &reply.model, reply.tokens(), true);
            usage.add(&reply.model, reply.tokens(), cost);
        }
        self.settle(usage);
        // An answer that is paid for already is worth waiting for.
        if self.chat.is_going_on() && self.runner.halted().is_some() {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }

    /// Gemini's own totals also hold the requests that it keeps out of its log, such as summaries.
    fn finish(mut self, stats: Option<&Stats>, part: &mut Part) {
        let _ = self.follow();
        let printed = stats.map(|stats| stats.usage(self.runner.prices()));
        if let Some(usage) =
            printed.filter(|usage| usage.tokens.total() > self.usage.tokens.total())
        {
            self.settle(usage);
        }
        let logged = self.chat.replies().last().map(|reply| reply.model.clone());
        part.model = stats.and_then(Stats::busiest_model).or(logged);
        if self.runner.remaining().is_some() {
            for model in &self.usage.unpriced_models {
                self.runner.note(&format!(
                    "`{model}` has no price, so the budget did not count it"
                ));
            }
        }
        part.usage = part.model.is_some().then_some(self.usage);
    }

    fn settle(&mut self, usage: Tally) {
        if usage != self.usage {
            self.runner.charge(usage.cost - self.usage.cost);
            self.step.tell(Update::Spent(&usage));
            self.usage = usage;
        }
    }
}

/// Only of a single request can it be known whether it pays the rate for a long context.
fn cost(prices: &PriceList, model: &str, tokens: Tokens, is_one_request: bool) -> Option<Usd> {
    let price = prices.price(model, price_day(Timestamp::now()))?;
    Some(match is_one_request {
        true => price.cost(tokens, Tier::Standard),
        false => price.cost_of_part(tokens, Tier::Standard, false),
    })
}

/// After a failure the object is the last thing on stderr, below a stack trace.
fn printed(finished: &Finished) -> Option<Printed> {
    let last_object = finished.stderr.rfind("\n{").unwrap_or(0);
    [&finished.stdout, &finished.stderr[last_object..]]
        .into_iter()
        .find_map(|text| serde_json::from_str(text).ok())
}

impl Stats {
    fn busiest_model(&self) -> Option<String> {
        let busiest = self
            .models
            .iter()
            .max_by_key(|(_, stats)| stats.tokens.candidates);
        busiest.map(|(model, _)| model.clone())
    }

    fn usage(&self, prices: &PriceList) -> Tally {
        let mut tally = Tally::default();
        for (model, ModelStats { tokens, .. }) in &self.models {
            let tokens = Tokens {
                input: tokens.prompt,
                cached: tokens.cached,
                cache_write: 0,
                output: tokens.candidates.saturating_add(tokens.thoughts),
                reasoning: tokens.thoughts,
            };
            tally.add(model, tokens, cost(prices, model, tokens, false));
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
