//! `spawnwise profile`

use jiff::Timestamp;

use super::logs::{self, LogArgs};
use super::output::{self, Format, FormatArgs};
use super::{Answer, CommandResult, Context, Failure};
use crate::catalog::PriceList;
use crate::catalog::prices::price_day;
use crate::ledger::{Detail, Selection};
use crate::profile::{CostlyOutput, Profiler, Scenario, WhatIfSetting, hypothetical_price};
use crate::report::profile::ProfileReport;

/// Show what filled the context, and what each part cost
#[derive(Debug, clap::Args)]
#[command(
    mut_arg("format", output::offer(&[Format::Table, Format::Json, Format::Csv, Format::Markdown])),
    after_help = "\
Examples:
  spawnwise profile --since 7d
  spawnwise profile 07428f9     One session, with its turns and its largest outputs
  spawnwise profile --what-if tool_output_token_limit=4000
  spawnwise profile --what-if model_auto_compact_token_limit=120000"
)]
pub struct Args {
    /// The id of any thread of one session, or a unique part of one [default: all sessions]
    id: Option<String>,
    /// Replay the same work under tool_output_token_limit, model_auto_compact_token_limit or model
    #[arg(long, value_name = "KEY=VALUE")]
    what_if: Vec<WhatIfSetting>,
    /// The rows to show in each table. JSON has them all
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    top: u32,
    #[command(flatten)]
    output: FormatArgs,
    #[command(flatten)]
    logs: LogArgs,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let (filter, prices) = (args.logs.filter()?, context.prices()?);
    let scenario = scenario(&args.what_if, &prices)?;
    let scenario = scenario.as_ref();
    let (profiler, coverage) = match &args.id {
        Some(id) => {
            let session = args
                .logs
                .session(context, &prices, Detail::Context, Some(id))?;
            let selection = Selection::new(&session.ledger, &filter);
            (
                Profiler::of_session(selection, session.root(), &prices, scenario),
                session.coverage,
            )
        }
        None => args
            .logs
            .with_ledger(context, &prices, Detail::Context, |ledger| {
                let of_period =
                    |selection: Selection<'_>| Profiler::of_period(selection, &prices, scenario);
                let (profiler, coverage) = ledger.fold(&filter, of_period, Profiler::merge)?;
                logs::warn(&coverage.warnings);
                Ok((profiler, coverage))
            })?,
    };
    let mut profile = profiler.finish(scenario, filter.zone.clone(), coverage);
    if let Some(session) = &mut profile.session
        && let Some(mut titles) = args
            .logs
            .titles(context, args.output.format(), |id| id == session.session)
    {
        session.title = titles.remove(&session.session);
        session.outputs.iter_mut().for_each(read_command);
    }
    args.output.emit(&ProfileReport {
        profile,
        rows: args.top as usize,
    })?;
    Ok(Answer::Yes)
}

fn scenario(changes: &[WhatIfSetting], prices: &PriceList) -> Result<Option<Scenario>, Failure> {
    let scenario = Scenario::from_iter(changes.iter().cloned());
    match &scenario.model {
        Some(model) if hypothetical_price(prices, model, price_day(Timestamp::now())).is_none() => {
            Err(Failure::new(
                format!("`{model}` has no price, so the work cannot be replayed on it"),
                "`spawnwise prices` lists the models that have one",
            ))
        }
        _ => Ok((!changes.is_empty()).then_some(scenario)),
    }
}

/// Whole commands are never stored, so they come from the logs that are still there.
fn read_command(output: &mut CostlyOutput) {
    let (log, offset) = &output.call;
    output.command = log.command_at(*offset, &output.label);
}
