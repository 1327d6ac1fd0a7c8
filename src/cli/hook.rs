//! `spawnwise hook`: what an agent runs before a spawn. It always exits with 0, since both agents
//! take 2 as a refusal.

use std::env;
use std::io::{self, IsTerminal, Read};
use std::panic;
use std::process::ExitCode;

use jiff::Timestamp;

use super::{Answer, CommandResult, Context, Failure, SharedArgs, output};
use crate::agents::claude::spawn_arguments::SPAWN_TOOLS;
use crate::agents::codex::Home;
use crate::agents::hook::{HookInput, HookOutput};
use crate::model::Agent;
use crate::workspace::hook::{self, HookContext};
use crate::workspace::warnings::{HookProblem, HookWarning};

/// Far above the longest message that a model can write.
const MOST_INPUT_BYTES: u64 = 16 << 20;

/// Enforce the policy on one call; the agent runs this, with the call on stdin
///
/// It always exits with 0. When it cannot decide, it lets the call through and stores a warning
/// for `check` and `audit`. To see what a spawn would get, use `explain`.
#[derive(Debug, clap::Args)]
#[command(after_help = r#"Examples:
  echo '{"session_id": "s", "cwd": ".", "tool_name": "spawn_agent", "tool_input": {}}' |
    spawnwise hook"#)]
pub struct Args {
    /// The agent that makes the call [default: claude for its Agent tool, or else codex]
    #[arg(long, value_name = "AGENT")]
    agent: Option<Agent>,
    /// Run as the Codex plugin's hook: do nothing if there is no policy, or an applied hook runs too
    #[arg(long)]
    plugin: bool,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    if io::stdin().is_terminal() {
        output::inform(
            "The agent runs this command. To see what a spawn would get, use `spawnwise explain`.",
        );
        return Ok(Answer::Yes);
    }
    panic::catch_unwind(|| serve(&args, context))
        .map(|()| Answer::Yes)
        .map_err(|_| Failure::new("it panicked", "report this as a bug"))
}

fn serve(args: &Args, context: &Context) {
    let mut input = read_input(context);
    let is_claudes = |input: &HookInput| SPAWN_TOOLS.contains(&input.tool_name.as_str());
    let agent = args
        .agent
        .unwrap_or(match input.as_ref().is_some_and(is_claudes) {
            true => Agent::Claude,
            false => Agent::Codex,
        });
    // Claude Code's `cwd` follows each `cd`, even out of the project. Its settings stay as they were.
    let start_folder = env::var_os("CLAUDE_PROJECT_DIR").filter(|folder| !folder.is_empty());
    if let (Agent::Claude, Some(input), Some(folder)) = (agent, &mut input, start_folder) {
        input.cwd = folder.into();
    }
    let (cache_folder, data_folder) = (context.cache_folder(), context.data_folder());
    let hook_context = HookContext {
        agent,
        home: context.home(),
        claude_home: &context.claude_home(),
        codex: context.codex.as_deref(),
        cache_folder: cache_folder.as_deref(),
        data_folder: data_folder.as_deref(),
        prices: &|| context.prices(),
        now: Timestamp::now(),
    };
    let (answer, problems) = match &input {
        Some(input) if args.plugin && !hook::is_plugin_needed(input, context.home()) => {
            (HookOutput::pass(), Vec::new())
        }
        Some(input) => hook::answer(input, &hook_context),
        None => (HookOutput::pass(), vec![HookProblem::UnknownInput]),
    };
    reply(
        answer,
        &problems,
        agent,
        input.as_ref(),
        Some(context.home()),
    );
}

/// Reports why the hook could not run, and lets the call through.
pub fn let_through(failure: &Failure) -> ExitCode {
    let cause = failure
        .message()
        .lines()
        .next()
        .unwrap_or_default()
        .trim_start_matches("error: ")
        .to_owned();
    // The command line may be what failed to parse.
    let agent = match env::args_os().any(|word| word == Agent::Claude.id()) {
        true => Agent::Claude,
        false => Agent::Codex,
    };
    let context = Context::new(SharedArgs::default()).ok();
    reply(
        HookOutput::pass(),
        &[HookProblem::Failed(cause)],
        agent,
        None,
        context.as_ref().map(Context::home),
    );
    ExitCode::SUCCESS
}

/// The parser's own error is dropped, because it may quote a prompt.
fn read_input(context: &Context) -> Option<HookInput> {
    let mut bytes = Vec::new();
    io::stdin()
        .take(MOST_INPUT_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    let mut input: HookInput = serde_json::from_slice(&bytes).ok()?;
    input.cwd = context.folder.join(&input.cwd).components().collect();
    Some(input)
}

fn reply(
    mut answer: HookOutput,
    problems: &[HookProblem],
    agent: Agent,
    input: Option<&HookInput>,
    home: Option<&Home>,
) {
    let mut messages = Vec::new();
    for problem in problems {
        let warning = HookWarning::new(problem, agent, input, Timestamp::now());
        let message = format!(
            "{} ({})",
            warning.message,
            warning.hint.as_deref().unwrap_or_default()
        );
        output::warn(&message);
        messages.push(format!("spawnwise: {message}"));
        if let Some(Err(error)) = home.map(|home| warning.store(home)) {
            output::warn(format_args!("cannot store the warning: {error}"));
        }
    }
    if !messages.is_empty() {
        answer = answer.with_message(messages.join("\n"));
    }
    if let Err(failure) = output::stream(|out| writeln!(out, "{}", serde_json::to_string(&answer)?))
    {
        output::fail(&failure);
    }
}
