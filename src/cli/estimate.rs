//! `spawnwise estimate`

use std::cmp::min_by_key;

use clap::value_parser;

use super::output::{self, FormatArgs};
use super::prices::today;
use super::{Answer, CommandResult, Context, Failure, logs};
use crate::agents::codex::config::Config;
use crate::agents::codex::program;
use crate::agents::codex::spawn::Parent;
use crate::catalog::{PriceList, Setting};
use crate::estimate::plan::Team;
use crate::estimate::{self, Basis, Costs, Need, SettingOrigin};
use crate::policy::{Policy, Role, Route};
use crate::workspace::Workspace;

const MOST_TASKS: u64 = 10_000;
const MOST_TOKENS: u64 = 10_000_000;

const AFTER_HELP: &str = "\
A SETTING is MODEL:EFFORT; `spawnwise models` lists those with data.

Examples:
  spawnwise estimate plan --tasks 5 --main gpt-6.2-sol:xhigh
  spawnwise estimate retries --cheap gpt-6-luna:high --versus gpt-6-astra:xhigh
  spawnwise estimate context --tasks 5 --tokens 40000";

/// Estimate what a way of working costs, before you spend anything
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    #[command(subcommand)]
    question: Question,
}

#[derive(Debug, clap::Subcommand)]
enum Question {
    Plan(PlanArgs),
    Retries(RetriesArgs),
    Context(ContextArgs),
}

/// Compare a plan's cost: without subagents, with subagents on the main model, and with routed subagents
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  spawnwise estimate plan --tasks 5 --basis history")]
struct PlanArgs {
    /// How many tasks, each with an implementer and a reviewer
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u64).range(1..=MOST_TASKS))]
    tasks: u64,
    /// The main agent's MODEL:EFFORT [default: what Codex would use in this folder]
    #[arg(long, value_name = "SETTING")]
    main: Option<Setting>,
    /// Where the costs come from [default: the first of index, index-v5 and history with figures]
    #[arg(long)]
    basis: Option<BasisArg>,
    /// The route that implements each task [default: the policy's implementer]
    #[arg(long, value_name = "ROUTE")]
    implementer: Option<String>,
    /// The route that reviews each task [default: the policy's task reviewer]
    #[arg(long, value_name = "ROUTE")]
    reviewer: Option<String>,
    /// The route of the final review [default: the policy's final reviewer]
    #[arg(long, value_name = "ROUTE")]
    final_reviewer: Option<String>,
    #[command(flatten)]
    output: FormatArgs,
}

/// Work out whether it pays to try a cheap model first, and escalate when it fails
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  spawnwise estimate retries --cheap gpt-6-luna:high --versus gpt-6-astra:xhigh"
)]
struct RetriesArgs {
    /// The MODEL:EFFORT to try first
    #[arg(long, value_name = "SETTING")]
    cheap: Setting,
    /// The MODEL:EFFORT to escalate to
    #[arg(long, value_name = "SETTING")]
    versus: Setting,
    /// Where the costs come from [default: the first of deepswe, index-v5 and history with figures]
    #[arg(long)]
    basis: Option<BasisArg>,
    #[command(flatten)]
    output: FormatArgs,
}

/// Compare the cost of copying the conversation to each subagent with that of a clean context
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  spawnwise estimate context --tasks 5 --tokens 40000")]
struct ContextArgs {
    /// How many tasks, each with one subagent
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u64).range(1..=MOST_TASKS))]
    tasks: u64,
    /// The tokens that each task adds to the conversation
    #[arg(long, default_value_t = 40_000, value_parser = value_parser!(u64).range(1..=MOST_TOKENS))]
    tokens: u64,
    /// The subagents' model [default: the main agent's model]
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    output: FormatArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum BasisArg {
    /// The output cost of one run of Artificial Analysis's Intelligence Index v4
    Index,
    /// The cost of one task of that index's v5
    IndexV5,
    /// The cost of a DeepSWE coding task
    Deepswe,
    /// Your own median subagent, from the logs
    History,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let prices = context.prices()?;
    match args.question {
        Question::Plan(args) => plan(args, &prices, context)?,
        Question::Retries(args) => {
            let needs = [&args.cheap, &args.versus].map(|setting| Need {
                setting,
                origin: SettingOrigin::Question,
            });
            let usual = [Basis::Deepswe, Basis::IndexV5];
            let costs = costs(args.basis, usual, &needs, &prices, context)?;
            let [cheap, versus] = needs;
            args.output
                .emit(&estimate::retries::estimate(cheap, versus, &costs)?)?;
        }
        Question::Context(args) => {
            let model = args.model.map_or_else(
                || main_setting("--model", context).map(|main| main.model),
                Ok,
            )?;
            args.output.emit(&estimate::context::estimate(
                args.tasks,
                args.tokens,
                &model,
                &prices,
                today(),
            )?)?;
        }
    }
    Ok(Answer::Yes)
}

fn plan(args: PlanArgs, prices: &PriceList, context: &Context) -> Result<(), Failure> {
    let workspace = Workspace::load(context.home(), &context.folder)?;
    let policy = workspace.policy_or_default(&workspace.models(context.codex.as_deref())?);
    let team = Team {
        implementer: route(&policy, args.implementer.as_deref(), Role::Implementer)?,
        reviewer: route(&policy, args.reviewer.as_deref(), Role::TaskReviewer)?,
        final_reviewer: route(&policy, args.final_reviewer.as_deref(), Role::FinalReviewer)?,
        origin: if workspace.policy.is_none() {
            SettingOrigin::Default
        } else {
            SettingOrigin::Policy
        },
    };
    let is_chosen = args.main.is_some() || workspace.config.model().is_some();
    let main = Need {
        setting: &args
            .main
            .map_or_else(|| main_setting("--main", context), Ok)?,
        origin: if is_chosen {
            SettingOrigin::Question
        } else {
            SettingOrigin::Default
        },
    };
    let needs = [&[main], &team.needs()[..]].concat();
    let usual = [Basis::Index, Basis::IndexV5];
    let costs = costs(args.basis, usual, &needs, prices, context)?;
    args.output
        .emit(&estimate::plan::estimate(args.tasks, main, &team, &costs)?)
}

/// The route that the user named, or else the one that has `role` in the policy.
fn route<'a>(policy: &'a Policy, named: Option<&str>, role: Role) -> Result<&'a Route, Failure> {
    if let Some(name) = named {
        return Ok(policy.route(name)?);
    }
    let (route, usual) = (policy.route_for(role), role.usual_route());
    if policy.route(usual).is_err() {
        output::inform(format_args!(
            "The policy has no route `{usual}`, so the estimate uses `{}`.",
            route.name
        ));
    }
    Ok(route)
}

/// The main agent's setting in this folder, for when the user did not give `flag`.
fn main_setting(flag: &str, context: &Context) -> Result<Setting, Failure> {
    let config = Config::load(context.home(), &context.folder)?;
    let main = Parent::configured(
        &config,
        &program::models(context.codex.as_deref(), &config)?,
    );
    let effort = main
        .effort
        .map_or_else(|| "default".to_owned(), |effort| effort.value);
    let main = Setting::new(main.model.value, effort);
    output::inform(format_args!(
        "The main agent here runs on {main}; use {flag} to change that."
    ));
    Ok(main)
}

/// Chooses one basis for the whole estimate: the one asked for, or else the first `usual` one that
/// covers the settings, then the user's history, then the one with the fewest gaps.
fn costs<'a>(
    asked: Option<BasisArg>,
    usual: [Basis; 2],
    needs: &[Need],
    prices: &'a PriceList,
    context: &Context,
) -> Result<Costs<'a>, Failure> {
    let load = |basis| match Costs::published(basis, prices, today()) {
        Some(costs) => Ok::<_, Failure>(costs),
        None => {
            let config = Config::load(context.home(), &context.folder)?;
            let models = program::models(context.codex.as_deref(), &config)?;
            Ok(Costs::history(
                &logs::load_all(context)?,
                models,
                prices,
                today(),
            )?)
        }
    };
    if let Some(basis) = asked {
        return load(basis.into());
    }
    let [first, second] = [load(usual[0])?, load(usual[1])?];
    let suits = |costs: &Costs| costs.suits(needs);
    if suits(&first) || suits(&second) {
        return Ok(if suits(&first) { first } else { second });
    }
    if let Some(history) = load(Basis::History).ok().filter(suits) {
        output::inform(
            "No benchmark has all these settings, so this estimate uses your own history.",
        );
        return Ok(history);
    }
    Ok(min_by_key(first, second, |costs| costs.gaps(needs)))
}

impl From<BasisArg> for Basis {
    fn from(basis: BasisArg) -> Self {
        match basis {
            BasisArg::Index => Self::Index,
            BasisArg::IndexV5 => Self::IndexV5,
            BasisArg::Deepswe => Self::Deepswe,
            BasisArg::History => Self::History,
        }
    }
}
