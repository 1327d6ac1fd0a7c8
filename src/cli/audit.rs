//! `spawnwise audit`

use foldhash::HashSet;

use super::destination::DestinationArgs;
use super::logs::{self, LogArgs};
use super::output::Format;
use super::{Answer, CommandResult, Context, output};
use crate::audit::{Audit, Homes, Rule, Surroundings};
use crate::catalog::Usd;
use crate::ledger::{Detail, Selection};
use crate::report::audit::SESSIONS_SHOWN;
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
    /// Describe every rule that found something, and not only the three that save most
    #[arg(long, conflicts_with = "rule")]
    all: bool,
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

pub fn run(args: Args, context: &Context) -> CommandResult {
    let (filter, prices) = (args.logs.filter()?, context.prices()?);
    let (data_folder, claude_home) = (context.data_folder(), context.claude_home());
    let surroundings = Surroundings {
        prices: &prices,
        homes: Homes {
            codex: context.homes(),
            claude: &claude_home,
            data_folder: data_folder.as_deref(),
        },
        folder: &context.folder,
    };
    let format = args.destination.format();
    let (mut audit, ledger) =
        args.logs
            .with_ledger(context, &prices, Detail::Context, |ledger| {
                Ok(ledger.ask(|view| {
                    // Only the page shows every session in full.
                    let ledger = (format == Format::Html)
                        .then(|| view.load(&filter))
                        .transpose()?;
                    Ok((
                        Audit::new(view, &filter, surroundings, args.rule)?,
                        ledger.unwrap_or_default(),
                    ))
                })?)
            })?;
    audit.in_full = args.all;
    logs::warn(&audit.coverage.warnings);
    // Each title of Claude Code takes a read of its log, so only those that show are fetched.
    let sessions = audit.overview.sessions.iter();
    let shown = sessions.take(if format == Format::Table {
        SESSIONS_SHOWN
    } else {
        usize::MAX
    });
    let shown: HashSet<String> = shown.map(|session| session.session.clone()).collect();
    if let Some(mut titles) = args.logs.titles(context, format, |id| shown.contains(id)) {
        for session in &mut audit.overview.sessions {
            session.title = titles.remove(&session.session);
        }
    }
    args.destination.emit(&audit, || {
        html::audit::page(&audit, Selection::new(&ledger, &filter), &prices)
    })?;

    let total = audit.overview.totals.cost;
    let Some(limit) = args.fail_over.filter(|limit| total > *limit) else {
        return Ok(Answer::Yes);
    };
    output::inform(format!(
        "The total of {total} is over the limit of {limit:#}."
    ));
    Ok(Answer::No)
}
