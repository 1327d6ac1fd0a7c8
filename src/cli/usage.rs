//! `spawnwise usage`

use std::io;
use std::ops::ControlFlow;

use foldhash::HashSet;

use super::logs::{self, LogArgs};
use super::output::{self, Format, FormatArgs, offer};
use super::{Answer, CommandResult, Context, Failure};
use crate::catalog::PriceList;
use crate::ledger::usage::{self, Dimension, Groups, Order, RequestRow, Usage, UsageRow};
use crate::ledger::{Detail, Filter, Selection};
use crate::report::{csv, json};
use crate::workspace;

/// Add up tokens and cost by day, model, project and more
#[derive(Debug, clap::Args)]
#[command(
    mut_arg("format", offer(&[Format::Table, Format::Json, Format::Jsonl, Format::Csv, Format::Markdown])),
    after_help = "\
Examples:
  spawnwise usage --by model,effort --since 30d
  spawnwise usage --by session --top 10
  spawnwise usage --requests > requests.csv"
)]
pub struct Args {
    /// What to group by; separate several with commas
    #[arg(long, value_name = "DIM", value_delimiter = ',', default_value = "day")]
    by: Vec<Dimension>,
    /// The order of the rows [default: by time if grouped by it, and otherwise or with --top by cost]
    #[arg(long, value_name = "ORDER")]
    sort: Option<Order>,
    /// Show only the first N rows; the total still covers all
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Stream one row for each request, as CSV or, with --json, as JSON Lines
    #[arg(long, conflicts_with_all = ["by", "sort", "top"])]
    requests: bool,
    #[command(flatten)]
    output: FormatArgs,
    #[command(flatten)]
    logs: LogArgs,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let format = args.output.format();
    if args.requests && format == Format::Markdown {
        return Err(Failure::new(
            "--requests has no Markdown form",
            "use --format csv or --format jsonl",
        ));
    }
    let (filter, prices) = (args.logs.filter()?, context.prices()?);
    if args.requests {
        return list_requests(&args, context, &filter, &prices);
    }
    let by: Vec<Dimension> = indexmap::IndexSet::<Dimension>::from_iter(args.by)
        .into_iter()
        .collect();
    let is_timeline = by.first().is_some_and(|first| first.is_time()) && args.top.is_none();
    let order = args
        .sort
        .unwrap_or(if is_timeline { Order::Key } else { Order::Cost });
    let rulings = by
        .contains(&Dimension::Route)
        .then(|| workspace::rulings(context.homes(), context.data_folder().as_deref()));
    let rulings = rulings.unwrap_or_default();
    let (groups, coverage) = args
        .logs
        .with_ledger(context, &prices, Detail::Totals, |ledger| {
            let group = |selection: Selection<'_>| Groups::with_routes(selection, &by, &rulings);
            Ok(match by.contains(&Dimension::Route) {
                // The hook's record can change while the logs stay the same.
                true => ledger.fold(&filter, group, Groups::merge),
                false => {
                    ledger.fold_and_keep(&format!("usage {by:?}"), &filter, group, Groups::merge)
                }
            }?)
        })?;
    logs::warn(&coverage.warnings);
    let mut rows = groups.rows(&by, order);
    let totals = rows.iter().map(|row| &row.tally).sum();
    let omitted_rows = rows
        .drain(args.top.unwrap_or(usize::MAX).min(rows.len())..)
        .count();
    let sessions: HashSet<&str> = rows.iter().filter_map(UsageRow::session).collect();
    if !sessions.is_empty()
        && let Some(titles) = args
            .logs
            .titles(context, format, |id| sessions.contains(id))
    {
        for row in &mut rows {
            let title = row.session().and_then(|id| titles.get(id)).cloned();
            row.labels.insert("title".into(), title.unwrap_or_default());
        }
    }
    match format {
        Format::Jsonl => output::stream(|out| json::write_lines(out, rows))?,
        _ => args.output.emit(&Usage {
            by,
            totals,
            rows,
            omitted_rows,
            coverage,
        })?,
    }
    Ok(Answer::Yes)
}

fn list_requests(
    args: &Args,
    context: &Context,
    filter: &Filter,
    prices: &PriceList,
) -> CommandResult {
    let is_json = matches!(args.output.format(), Format::Json | Format::Jsonl);
    let titles = args.logs.titles(context, Format::Csv, |_| true);
    let lines = |selection: Selection<'_>| {
        let (rows, mut lines) = (usage::request_rows(selection, titles.as_ref()), Vec::new());
        match is_json {
            true => json::write_lines(&mut lines, rows),
            false => csv::write_rows(&mut lines, rows),
        }
        .map(|()| lines)
    };
    args.logs
        .with_ledger(context, prices, Detail::Totals, |ledger| {
            // A first pass finds any damage, while the answer can still be begun again.
            let ((), coverage) = ledger.fold(filter, |_| (), |(), ()| ())?;
            logs::warn(&coverage.warnings);
            output::stream(|out| {
                if !is_json {
                    csv::write_header(&mut *out, RequestRow::example(titles.is_some()))?;
                }
                let mut written = Ok(());
                let mut write = |lines: io::Result<Vec<u8>>| {
                    written = lines.and_then(|lines| out.write_all(&lines));
                    if written.is_ok() {
                        ControlFlow::Continue(())
                    } else {
                        ControlFlow::Break(())
                    }
                };
                let read = ledger.ask(|view| Ok(view.each(filter, lines, &mut write)));
                read.flatten().map_err(io::Error::other).and(written)
            })?;
            Ok(Answer::Yes)
        })
}
