//! `spawnwise audit`

use super::destination::DestinationArgs;
use super::logs::{self, LogArgs};
use super::{Answer, Context, Outcome, output};
use crate::audit::{Audit, Rule, Surroundings};
use crate::catalog::Usd;
use crate::ledger::Selection;
use crate::report::html;

/// Show where the tokens went, subagents included, and what to change
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise audit --since 7d
  spawnwise audit --format html --output audit.html
  spawnwise audit --rule full-history-fork
  spawnwise audit --since 1d --fail-over 50")]
pub struct Args {
    /// List every finding of one rule
    #[arg(long, value_name = "NAME")]
    rule: Option<Rule>,
    /// Exit with status 1 if the total cost is over this many dollars
    #[arg(long, value_name = "USD")]
    fail_over: Option<Usd>,
    #[command(flatten)]
    destination: DestinationArgs,
    #[command(flatten)]
    logs: LogArgs,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    let (filter, prices) = (args.logs.filter()?, context.prices()?);
    let ledger = args.logs.read(context, &prices);
    let surroundings = Surroundings {
        prices: &prices,
        homes: context.homes(),
        folder: &context.folder,
    };
    let selection = Selection::new(ledger, &filter);
    let audit = Audit::new(selection, surroundings, args.rule);
    logs::warn(&audit.warnings);
    args.destination
        .emit(&audit, || html::audit::page(&audit, selection))?;

    let total = audit.overview.totals.cost;
    let Some(limit) = args.fail_over.filter(|limit| total > *limit) else {
        return Ok(Answer::Yes);
    };
    output::inform(format!(
        "The total of {total} is over the limit of {limit:#}."
    ));
    Ok(Answer::No)
}
