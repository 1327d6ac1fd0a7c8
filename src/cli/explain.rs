//! `spawnwise explain`: what a spawn would run on here, and why.

use clap::builder::NonEmptyStringValueParser as NonEmpty;
use jiff::Timestamp;

use super::output::FormatArgs;
use super::{Answer, CommandResult, Context};
use crate::agents::codex::spawn::Parent;
use crate::catalog::Setting;
use crate::model::{History, SpawnRequest};
use crate::probe::{self, Scene, Spending};
use crate::workspace::Workspace;
use crate::workspace::hook::Meter;

/// Say what a spawn would run on here, and which line decides it
///
/// The flags are the arguments that the parent gives to `spawn_agent`. The answer follows Codex's
/// own precedence, after the hook if that is installed and trusted. No agent is started.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise explain --task-name tier_cheap__parser --fork-turns none
  spawnwise explain --agent-type reviewer --parent gpt-6.1-sol:xhigh")]
pub struct Args {
    /// The task's name; ROUTE__rest names a route
    #[arg(long, value_name = "NAME", value_parser = NonEmpty::new())]
    task_name: Option<String>,
    /// The preset that it names
    #[arg(long, value_name = "TYPE", value_parser = NonEmpty::new())]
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
    let workspace = &Workspace::load(context.home(), &context.folder)?;
    let models = &workspace.models(context.codex.as_deref())?;
    let parent = args
        .parent
        .map_or_else(|| Parent::configured(&workspace.config, models), Parent::on);
    let spending = match workspace.enforced_policy() {
        Some(policy) if policy.enforce.limits_spending() => {
            let data_folder = context.data_folder();
            let meter = Meter {
                home: context.home(),
                folder: data_folder.as_deref(),
                prices: &context.prices()?,
                now: Timestamp::now(),
            };
            Spending::read(meter, workspace, &policy.enforce, args.session.as_deref())?
        }
        _ => Spending::default(),
    };
    let request = SpawnRequest {
        task_name: args.task_name,
        agent_type: args.agent_type,
        model: args.model,
        effort: args.effort,
        history: args.fork_turns,
        ..SpawnRequest::default()
    };
    args.output.emit(&probe::explain(
        Scene { workspace, models },
        parent,
        request,
        spending,
    ))?;
    Ok(Answer::Yes)
}
