//! `spawnwise quota`

use jiff::Timestamp;

use super::logs::{self, LogArgs};
use super::output::{Format, FormatArgs, offer};
use super::{Answer, CommandResult, Context, Failure};
use crate::ledger::Detail;
use crate::quota::QuotaReport;

/// Show whether your subscription's limits will last, and what 1% of a limit is worth
#[derive(Debug, clap::Args)]
#[command(
    mut_arg("format", offer(&[Format::Table, Format::Json, Format::Csv, Format::Markdown])),
    mut_arg("project", |project| project.hide(true)),
    after_help = "\
Examples:
  spawnwise quota
  spawnwise quota --until 2026-10-02    The quota at the end of that day"
)]
pub struct Args {
    #[command(flatten)]
    output: FormatArgs,
    #[command(flatten)]
    logs: LogArgs,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let (filter, prices) = (args.logs.filter()?, context.prices()?);
    if filter.project.is_some() {
        return Err(Failure::new(
            "a quota is the whole account's, so it cannot be shown for one project",
            "`spawnwise audit --project NAME` shows the points that its sessions took",
        ));
    }
    let now = filter.period().end.min(Timestamp::now());
    let mut report = args
        .logs
        .with_ledger(context, &prices, Detail::Requests, |ledger| {
            Ok(ledger.ask(|view| QuotaReport::new(view, &filter, now))?)
        })?;
    logs::warn(&report.coverage.warnings);
    if let Some(titles) = args.logs.titles(context, args.output.format(), |_| true) {
        for share in report
            .windows
            .iter_mut()
            .flat_map(|window| &mut window.sessions)
        {
            share.title = titles.get(&share.session).cloned();
        }
    }
    args.output.emit(&report)?;
    Ok(Answer::Yes)
}
