//! `spawnwise estimate`

use clap::value_parser;

use super::output::{self, FormatArgs};
use super::prices::today;
use super::{Answer, Context, Failure, Outcome, logs};
use crate::agents::codex::config::Config;
use crate::agents::codex::program;
use crate::agents::codex::spawn::Parent;
use crate::catalog::{PriceList, Setting};
use crate::estimate::plan::Team;
use crate::estimate::{self, Costs};
use crate::policy::{DEFAULTS, Policy, Route};

const MOST_TASKS: u64 = 10_000;
const MOST_TOKENS: u64 = 10_000_000;

const AFTER_HELP: &str = "\
A SETTING is MODEL:EFFORT; `spawnwise models` lists those with data.

Examples:
  spawnwise estimate plan --tasks 5 --main gpt-6.1-sol:xhigh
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

/// A plan done solo, by subagents that inherit the main setting, and by routed subagents
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  spawnwise estimate plan --tasks 5 --basis history")]
struct PlanArgs {
    /// How many tasks, each with an implementer and a reviewer
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u64).range(1..=MOST_TASKS))]
    tasks: u64,
    /// The main agent's MODEL:EFFORT [default: Codex's own here]
    #[arg(long, value_name = "SETTING")]
    main: Option<Setting>,
    /// Where the costs come from
    #[arg(long, default_value = "index")]
    basis: Basis,
    /// The route that implements each task [default: tier-cheap]
    #[arg(long, value_name = "ROUTE")]
    implementer: Option<String>,
    /// The route that reviews each task [default: tier-standard]
    #[arg(long, value_name = "ROUTE")]
    reviewer: Option<String>,
    /// The route of the last review [default: tier-max]
    #[arg(long, value_name = "ROUTE")]
    final_reviewer: Option<String>,
    #[command(flatten)]
    output: FormatArgs,
}

/// How many cheap attempts one dear attempt buys, and what trying cheap first costs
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
    /// Where the costs come from
    #[arg(long, default_value = "deepswe")]
    basis: Basis,
    #[command(flatten)]
    output: FormatArgs,
}

/// The input that full forks read, against subagents with a clean context
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  spawnwise estimate context --tasks 5 --tokens 40000")]
struct ContextArgs {
    /// How many tasks, each with one subagent
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u64).range(1..=MOST_TASKS))]
    tasks: u64,
    /// The tokens that each task adds to the conversation
    #[arg(long, default_value_t = 40_000, value_parser = value_parser!(u64).range(1..=MOST_TOKENS))]
    tokens: u64,
    /// The subagents' model [default: the main agent's here]
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    output: FormatArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Basis {
    /// The output cost of Artificial Analysis's Intelligence Index
    Index,
    /// The cost of a DeepSWE coding task
    Deepswe,
    /// Your own median subagent, from the logs
    History,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    let prices = context.prices()?;
    match args.question {
        Question::Plan(args) => plan(args, &prices, context)?,
        Question::Retries(args) => {
            let costs = args.basis.costs(&prices, context)?;
            args.output.emit(&estimate::retries::estimate(
                &args.cheap,
                &args.versus,
                &costs,
            )?)?;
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
    let config = Config::load(context.home(), &context.folder)?;
    let policy = Policy::load_or_default(&config)?;
    let team = Team {
        implementer: route(&policy, args.implementer.as_deref(), "tier-cheap")?,
        reviewer: route(&policy, args.reviewer.as_deref(), "tier-standard")?,
        final_reviewer: route(&policy, args.final_reviewer.as_deref(), "tier-max")?,
    };
    let costs = args.basis.costs(prices, context)?;
    let main = match args.main {
        Some(main) => main,
        None => or_advised(main_setting("--main", context)?, &config, &costs),
    };
    args.output
        .emit(&estimate::plan::estimate(args.tasks, &main, &team, &costs)?)
}

/// A route that the user names must exist. A usual one that their policy lacks gives way to its fallback.
fn route<'a>(policy: &'a Policy, named: Option<&str>, usual: &str) -> Result<&'a Route, Failure> {
    match policy.route(named.unwrap_or(usual)) {
        Err(_) if named.is_none() => {
            let fallback = policy.fallback();
            output::warn(format_args!(
                "the policy has no route `{usual}`, so `{}` stands in",
                fallback.name
            ));
            Ok(fallback)
        }
        found => Ok(found?),
    }
}

/// Codex defaults to its newest model, which is seldom measured yet. A model that the user chose is
/// never replaced.
fn or_advised(main: Setting, config: &Config, costs: &Costs) -> Setting {
    if config.model().is_some() || costs.of(&main).is_ok() {
        return main;
    }
    let advised = Setting::new(&DEFAULTS.main.model, &DEFAULTS.main.effort);
    output::warn(format_args!(
        "the basis `{}` has no figure for {main}, so {advised} stands in",
        costs.basis
    ));
    advised
}

/// Codex's own choice here, for a user who has not given `flag`.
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
        "The main agent here runs on {main}; {flag} names another."
    ));
    Ok(main)
}

impl Basis {
    fn costs<'a>(self, prices: &'a PriceList, context: &Context) -> Result<Costs<'a>, Failure> {
        Ok(match self {
            Self::Index => Costs::index(),
            Self::Deepswe => Costs::deepswe(),
            Self::History => {
                let config = Config::load(context.home(), &context.folder)?;
                let models = program::models(context.codex.as_deref(), &config)?;
                Costs::history(logs::read_all(context)?, models, prices, today())?
            }
        })
    }
}
