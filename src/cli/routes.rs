//! `spawnwise routes`, with `upgrade` and `tune`.

use super::output::{self, Format, FormatArgs, offer};
use super::prices::today;
use super::probe::Programs;
use super::{Answer, CommandResult, Context, apply, setup};
use crate::agents::codex::config::Config;
use crate::agents::codex::program::{Program, ProgramError};
use crate::catalog::successors::Offer;
use crate::catalog::{PriceList, Usd};
use crate::model::Agent;
use crate::model::attempt::Attempt;
use crate::policy::Scope;
use crate::policy::amend::{self, Edit};
use crate::report::changes::ChangeReport;
use crate::report::routes::{TuningReport, UpgradeReport};
use crate::run::history::AttemptHistory;
use crate::sys::edit::Changes;
use crate::sys::paths::real_path;
use crate::tune;
use crate::workspace::{ApplyOptions, RenderPlan, Workspace};

/// List the routes with their prices, benchmark scores and pass rates
#[derive(Debug, clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    mut_arg("format", offer(&[Format::Table, Format::Json, Format::Csv, Format::Markdown])),
    after_help = "\
Examples:
  spawnwise routes
  spawnwise routes upgrade --dry-run
  spawnwise routes tune"
)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    jobs: JobArgs,
    #[command(flatten)]
    output: FormatArgs,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    Upgrade(UpgradeArgs),
    Tune(TuneArgs),
}

#[derive(Debug, clap::Args)]
struct JobArgs {
    /// Count the jobs of all your projects, not only this one's
    #[arg(long)]
    all_projects: bool,
}

/// Move the routes to newer models that your account has
///
/// It shows prices, scores and the diff, and asks before it changes the policy. Then it applies
/// the policy and probes it. It exits with 1 if you decline, or if the probe fails.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise routes upgrade --dry-run
  spawnwise routes upgrade --global --yes")]
struct UpgradeArgs {
    /// Upgrade your own policy, in the Codex home
    #[arg(long)]
    global: bool,
    /// Accept a newer model whose price is higher or unknown
    #[arg(long)]
    any_price: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Show the prices, scores and changes, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: FormatArgs,
}

/// Advise which route a job should start on, and how many attempts each route should get
///
/// The advice minimises the expected cost of a passed job. It is based on your past jobs from
/// `exec`, `plan run` and `bench`.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise routes tune
  spawnwise routes tune tier-cheap --usd-per-hour 20
  spawnwise routes tune --apply")]
struct TuneArgs {
    /// Advise only on jobs that are given to these routes
    #[arg(value_name = "ROUTE")]
    routes: Vec<String>,
    /// Also count time: what an hour of waiting for an agent costs you
    #[arg(long, value_name = "USD")]
    usd_per_hour: Option<Usd>,
    /// Write the advised changes to the policy
    #[arg(long)]
    apply: bool,
    /// Show the changes without making them, even with --apply
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    jobs: JobArgs,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let workspace = Workspace::load(context.home(), &context.folder)?;
    super::run_args::warn_of_untrusted_routes(&workspace);
    let prices = context.prices()?;
    let offer = Offer {
        models: &workspace.models(context.codex.as_deref())?,
        prices: &prices,
        day: today(),
    };
    match args.action {
        Some(Action::Upgrade(args)) => upgrade(&args, &workspace, offer, context),
        Some(Action::Tune(args)) => tune(&args, &workspace, offer, context),
        None => {
            let policy = workspace.policy_or_default(offer.models);
            let attempts = args.jobs.attempts(&workspace.config, &prices, context);
            args.output
                .emit(&tune::record::records(&policy, &attempts, offer))?;
            Ok(Answer::Yes)
        }
    }
}

fn upgrade(
    args: &UpgradeArgs,
    workspace: &Workspace,
    offer: Offer,
    context: &Context,
) -> CommandResult {
    let config = &workspace.config;
    let scope = if args.global {
        Scope::User
    } else {
        Scope::nearest(config)
    };
    // The user's policy is upgraded as it stands on its own, without this project's routes.
    let apply = |changes| {
        RenderPlan::apply(
            config,
            &context.claude_home(),
            scope,
            changes,
            ApplyOptions::default(),
        )
    };
    let (_, policy) = apply(Changes::default())?;
    let proposal =
        tune::upgrade::propose(&policy, &scope.policy_path(config), offer, args.any_price);
    let report = |changes, probed| UpgradeReport {
        proposal: &proposal,
        changes,
        probed,
    };
    if proposal.upgrades.is_empty() {
        args.output.emit(&report(None, None))?;
        return Ok(Answer::Yes);
    }

    let edits = proposal.upgrades.iter().map(|found| {
        (
            found.route.as_str(),
            Edit::Setting(found.to.setting.clone()),
        )
    });
    let (plan, _) = apply(amend::edit_routes(&policy, edits)?)?;
    let preview = report(
        Some(ChangeReport::planned(&plan.changes, &context.folder)),
        None,
    );
    if args.dry_run {
        args.output.emit(&preview)?;
        return Ok(Answer::Yes);
    }
    if !args.yes && !setup::is_accepted(&preview, args.output.format())? {
        output::inform("Nothing was changed.");
        return Ok(Answer::No);
    }

    let program = match Program::find(context.codex.as_deref()) {
        Err(ProgramError::NotInstalled) => {
            output::warn(
                "Codex was not found, so nothing is probed; run `spawnwise probe` where it is installed",
            );
            args.output
                .emit(&report(Some(apply::carry_out(&plan, None, context)?), None))?;
            return Ok(Answer::Yes);
        }
        found => found?,
    };
    // Only Codex's settings have changed.
    let programs = Programs {
        codex: plan.agents.includes(Agent::Codex).then_some(program),
        claude: None,
    };
    let probed = setup::carry_out_and_probe(&plan, &programs, context)?;
    let ok = probed.ok;
    if args.yes {
        args.output.emit(&report(None, Some(probed)))?;
    } else {
        args.output.emit(&probed)?;
    }
    Ok(ok.into())
}

fn tune(args: &TuneArgs, workspace: &Workspace, offer: Offer, context: &Context) -> CommandResult {
    let policy = workspace.policy_or_default(offer.models);
    let named = args
        .routes
        .iter()
        .map(|name| policy.route(name))
        .collect::<Result<Vec<_>, _>>()?;
    let attempts = args.jobs.attempts(&workspace.config, offer.prices, context);
    let firsts = policy
        .routes
        .values()
        .filter(|route| named.is_empty() || named.contains(route));
    let ladders: Vec<_> = firsts
        .map(|first| tune::ladder::advise(&policy, first, &attempts, args.usd_per_hour))
        .collect();

    let edits: Vec<_> = ladders
        .iter()
        .filter_map(|ladder| Some((ladder.route.as_str(), ladder.edit()?)))
        .collect();
    let writes = args.apply && !args.dry_run;
    let changes = if edits.is_empty() {
        None
    } else if writes {
        let changes = amend::edit_routes(&policy, edits)?;
        changes.commit()?;
        Some(ChangeReport::written(&changes, &context.folder))
    } else if workspace.policy.is_some() {
        let planned = ChangeReport::planned(&amend::edit_routes(&policy, edits)?, &context.folder);
        Some(planned.with_notes(["Add `--apply` to make this change."]))
    } else {
        output::inform("There is no policy to change: run `spawnwise init`, then add --apply.");
        None
    };
    args.output.emit(&TuningReport {
        ladders,
        usd_per_hour: args.usd_per_hour,
        changes,
    })?;
    Ok(Answer::Yes)
}

impl JobArgs {
    fn attempts(&self, config: &Config, prices: &PriceList, context: &Context) -> Vec<Attempt> {
        let project = &config.project;
        let AttemptHistory {
            mut attempts,
            warnings,
        } = AttemptHistory::read(
            context.data_folder().as_deref(),
            &project.root,
            context.home(),
            prices,
        );
        warnings.iter().for_each(output::warn);
        let roots: Vec<_> = project
            .main_checkout
            .iter()
            .chain([&project.root])
            .map(|root| real_path(root))
            .collect();
        attempts.retain(|attempt| {
            self.all_projects || roots.contains(&real_path(&attempt.task.project))
        });
        attempts
    }
}
