//! `spawnwise explain`: what a spawn would run on here, and why.

use clap::builder::NonEmptyStringValueParser as NonEmpty;
use jiff::Timestamp;
use serde_json::json;

use super::output::FormatArgs;
use super::{Answer, CommandResult, Context, Failure};
use crate::agents::claude::{self, spawn_arguments};
use crate::agents::codex::config::Config;
use crate::agents::spawn::Parent;
use crate::catalog::Setting;
use crate::model::{Agent, AgentChoice, History, SpawnRequest};
use crate::policy::Policy;
use crate::probe::{self, AssumedSpending, CodexRules, Explanation};
use crate::workspace::hook::SpendingReader;
use crate::workspace::{ClaudeWorkspace, Workspace};

/// Say what a subagent would run on here, and which line decides it
///
/// The flags are the arguments that the parent gives to Codex's `spawn_agent` or to Claude Code's
/// `Agent`. The answer follows the agent's own precedence, after the hook if that runs. No agent is
/// started.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise explain --task-name tier_cheap__parser --fork-turns none
  spawnwise explain --agent-type reviewer --parent gpt-6.1-sol:xhigh
  spawnwise explain --agent claude --description 'search__Find the parser'")]
pub struct Args {
    /// The agent that spawns [default: claude if the policy is only for that or there is no Codex home; else codex]
    #[arg(long, value_name = "AGENT")]
    agent: Option<Agent>,
    /// The task's name or description; ROUTE__rest names a route
    #[arg(long, visible_alias = "description", value_name = "NAME", value_parser = NonEmpty::new())]
    task_name: Option<String>,
    /// The preset or the type of agent that it names
    #[arg(long, visible_alias = "subagent-type", value_name = "TYPE", value_parser = NonEmpty::new())]
    agent_type: Option<String>,
    /// The model that it asks for
    #[arg(long, value_parser = NonEmpty::new())]
    model: Option<String>,
    /// The reasoning effort that it asks for
    #[arg(long, value_parser = NonEmpty::new())]
    effort: Option<String>,
    /// The history that it asks for: all, none or a number of turns
    #[arg(long, value_name = "TURNS")]
    fork_turns: Option<History>,
    /// What the parent runs on [default: the configured model and effort]
    #[arg(long, value_name = "MODEL:EFFORT")]
    parent: Option<Setting>,
    /// Judge the budget and quota as in this session: its id, or `last` [default: a new session]
    #[arg(long, value_name = "ID", value_parser = NonEmpty::new())]
    session: Option<String>,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let config = Config::load(context.home(), &context.folder)?;
    let explanation = match (args.agent, super::agent::of_setup(&config, context)) {
        (Some(Agent::Claude), _) | (None, AgentChoice::Claude) => {
            in_claude(&args, &config, context)
        }
        _ => in_codex(&args, &config, context),
    }?;
    args.output.emit(&explanation)?;
    Ok(Answer::Yes)
}

fn in_codex(args: &Args, config: &Config, context: &Context) -> Result<Explanation, Failure> {
    let workspace = &Workspace::tolerant(config.clone()).without_faults()?;
    let models = &workspace.models(context.codex.as_deref())?;
    let parent =
        (args.parent.clone()).map_or_else(|| Parent::configured(config, models), Parent::on);
    let policy = workspace.enforced_policy();
    let spending = spending(Agent::Codex, policy, args, config, context)?;
    let request = SpawnRequest {
        task_name: args.task_name.clone(),
        agent_type: args.agent_type.clone(),
        model: args.model.clone(),
        effort: args.effort.clone(),
        history: args.fork_turns,
        ..SpawnRequest::default()
    };
    Ok(probe::explain(
        CodexRules { workspace, models },
        parent,
        request,
        spending,
    ))
}

fn in_claude(args: &Args, config: &Config, context: &Context) -> Result<Explanation, Failure> {
    if args
        .fork_turns
        .is_some_and(|history| history != History::None)
    {
        return Err(Failure::new(
            "a call in Claude Code has no --fork-turns",
            "for a fork, use --subagent-type fork",
        ));
    }
    let workspace = &ClaudeWorkspace::tolerant(config, &context.claude_home()).without_faults()?;
    let version = claude::program::Program::installed_version(context.claude.as_deref())?;
    let main_agent = || claude::spawn::main_agent(&workspace.config);
    let parent = args.parent.clone().map_or_else(main_agent, Parent::on);
    let spending = spending(
        Agent::Claude,
        workspace.policy.as_ref(),
        args,
        config,
        context,
    )?;
    let request = spawn_arguments::request(&json!({
        "description": args.task_name,
        "subagent_type": args.agent_type,
        "model": args.model,
        "effort": args.effort,
    }));
    Ok(probe::explain_claude(
        workspace,
        version.as_deref(),
        parent,
        &request,
        spending,
    ))
}

fn spending(
    agent: Agent,
    policy: Option<&Policy>,
    args: &Args,
    config: &Config,
    context: &Context,
) -> Result<AssumedSpending, Failure> {
    let Some(policy) = policy.filter(|policy| policy.enforce.limits_spending()) else {
        return Ok(AssumedSpending::default());
    };
    let data_folder = context.data_folder();
    let reader = SpendingReader {
        agent,
        codex_home: context.home(),
        claude_home: &context.claude_home(),
        folder: data_folder.as_deref(),
        prices: &context.prices()?,
        now: Timestamp::now(),
    };
    Ok(AssumedSpending::read(
        reader,
        &config.project.root,
        policy,
        args.session.as_deref(),
    )?)
}
