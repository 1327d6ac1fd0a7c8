//! `bench report` and `bench recommend`: reading the results.

use std::path::PathBuf;

use super::policy;
use crate::bench::recommend::{DEFAULT_LEAST_PERCENT, DEFAULT_MARGIN_POINTS, Standard};
use crate::bench::results::Results;
use crate::bench::summary::Weights;
use crate::bench::trial::ScopeRule;
use crate::catalog::Setting;
use crate::cli::destination::DestinationArgs;
use crate::cli::output::FormatArgs;
use crate::cli::{Answer, CommandResult, Context};
use crate::policy::{Policy, Route, set_route};
use crate::report::bench::{Advice, BenchReport};
use crate::report::changes::ChangeReport;
use crate::report::html;
use crate::sys::edit::Changes;

/// Show an experiment's results, and which conclusions they support
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise bench report results
  spawnwise bench report results --format html --output results.html
  spawnwise bench report results-1 results-2 --format markdown
  spawnwise bench report results --weights cost=30,time=0")]
pub struct ReportArgs {
    /// The results folder, or the folder of each shard
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// Compare every pair of settings, and show every table for each task
    #[arg(long)]
    full: bool,
    /// Add an exploratory weighted total
    #[arg(long)]
    weighted: bool,
    /// Add that total with other weights. The defaults are function=25, regression=15, scope=15, completion=15,
    /// time=10, tokens=10, cost=10
    #[arg(long, value_name = "NAME=N,...")]
    weights: Option<Weights>,
    #[command(flatten)]
    destination: DestinationArgs,
}

pub fn report(args: ReportArgs) -> CommandResult {
    let results = Results::gather(&args.folders[0], &args.folders[1..])?;
    let weights = args
        .weights
        .or_else(|| args.weighted.then(Weights::default));
    let findings = BenchReport {
        summary: results.summary(weights),
        full: args.full,
    };
    args.destination
        .emit(&findings, || html::bench::page(&findings))?;
    Ok(Answer::Yes)
}

/// Recommend the cheapest setting that is good enough, and optionally apply it to a route
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Exits with 1 if no setting is shown to be enough.

Examples:
  spawnwise bench recommend results --route tier-standard
  spawnwise bench recommend results --route tier-standard --margin 10 --apply")]
pub struct RecommendArgs {
    /// The results folder, or the folder of each shard
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// The route that would get the recommended setting
    #[arg(long, value_name = "NAME")]
    route: String,
    /// How many percentage points a setting's completion rate may be below the best
    #[arg(long, value_name = "POINTS", default_value_t = DEFAULT_MARGIN_POINTS, value_parser = clap::value_parser!(u8).range(1..100))]
    margin: u8,
    /// The lowest acceptable completion rate
    #[arg(long, value_name = "PERCENT", default_value_t = DEFAULT_LEAST_PERCENT, value_parser = clap::value_parser!(u8).range(0..100))]
    at_least: u8,
    /// Count a change to a related file as a failure
    #[arg(long)]
    strict_scope: bool,
    /// Make the change to the policy
    #[arg(long)]
    apply: bool,
    /// Only show the change (the default)
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn recommend(args: RecommendArgs, context: &Context) -> CommandResult {
    let results = Results::gather(&args.folders[0], &args.folders[1..])?;
    let policy = policy(context)?;
    let route = policy.route(&args.route)?;
    let scope = if args.strict_scope {
        ScopeRule::Strict
    } else {
        ScopeRule::Related
    };
    let recommendation = results.recommend(Standard::new(scope, args.margin, args.at_least));

    let writes = args.apply && !args.dry_run;
    let mut change = None;
    // A default route is not in any policy file. That is an error only with `--apply`.
    if let Some(setting) = recommendation
        .setting
        .as_ref()
        .filter(|setting| **setting != route.setting && (writes || route.file.is_some()))
    {
        let mut changes = Changes::default();
        changes.push(set_route(&policy, &route.name, setting)?);
        change = Some(if writes {
            changes.commit()?;
            ChangeReport::written(&changes, &context.folder).with_notes([
                "Run `spawnwise apply` to update the files that are generated from the policy.",
            ])
        } else {
            ChangeReport::planned(&changes, &context.folder)
                .with_notes(["Add `--apply` to make this change."])
        });
    }
    let advice = Advice {
        ok: recommendation.setting.is_some(),
        route: &route.name,
        current: &route.setting,
        same_setting_escalations: recommendation
            .setting
            .as_ref()
            .map_or(Vec::new(), |setting| {
                same_setting_escalations(&policy, route, setting)
            }),
        recommendation,
        change,
    };
    args.output.emit(&advice)?;
    Ok(advice.ok.into())
}

/// The escalations from and to `route` that would stay on one setting if it ran on `setting`.
fn same_setting_escalations<'a>(
    policy: &'a Policy,
    route: &Route,
    setting: &Setting,
) -> Vec<[&'a str; 2]> {
    let steps = policy
        .routes
        .values()
        .filter_map(|from| Some([from, policy.escalation(from)?]));
    steps
        .filter(|ends| ends.iter().any(|end| end.name == route.name))
        .filter(|ends| {
            ends.iter()
                .all(|end| end.name == route.name || end.setting == *setting)
        })
        .map(|ends| ends.map(|end| end.name.as_str()))
        .collect()
}
