//! `spawnwise usage`

use super::logs::{self, LogArgs};
use super::output::{self, Format, FormatArgs, offer};
use super::{Answer, Context, Failure, Outcome};
use crate::ledger::Selection;
use crate::ledger::usage::{self, Dimension, Order, RequestRow, Usage};
use crate::report::{csv, json};

/// Add up tokens and cost by day, model, project and more
#[derive(Debug, clap::Args)]
#[command(
    mut_arg("format", offer(&[Format::Table, Format::Json, Format::Jsonl, Format::Csv, Format::Markdown])),
    after_help = "\
Examples:
  spawnwise usage --by model,effort --since 30d
  spawnwise usage --by session,project --top 10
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

pub fn run(args: Args, context: &Context) -> Outcome {
    let format = args.output.format();
    if args.requests && format == Format::Markdown {
        return Err(Failure::new(
            "--requests has no Markdown form",
            "use --format csv or --format jsonl",
        ));
    }
    let (filter, prices) = (args.logs.filter()?, context.prices()?);
    let ledger = args.logs.read(context, &prices);
    let selection = Selection::new(ledger, &filter);
    let warnings = selection.warnings(selection.threads(), &prices);
    logs::warn(&warnings);

    if args.requests {
        let mut rows = usage::request_rows(selection).peekable();
        output::stream(|out| match format {
            Format::Json | Format::Jsonl => json::write_lines(out, rows),
            // Tools that load a folder of exports refuse a file without a header.
            _ if rows.peek().is_none() => csv::write_header(out, RequestRow::default()),
            _ => csv::write(out, rows),
        })?;
        return Ok(Answer::Yes);
    }
    let by: Vec<Dimension> = indexmap::IndexSet::<Dimension>::from_iter(args.by)
        .into_iter()
        .collect();
    let is_timeline = by.first().is_some_and(|first| first.is_time()) && args.top.is_none();
    let order = args
        .sort
        .unwrap_or(if is_timeline { Order::Key } else { Order::Cost });
    let mut rows = usage::group(selection, &by, order);
    let totals = rows.iter().map(|row| &row.tally).sum();
    let omitted_rows = rows
        .drain(args.top.unwrap_or(usize::MAX).min(rows.len())..)
        .count();
    match format {
        Format::Jsonl => output::stream(|out| json::write_lines(out, rows))?,
        _ => args.output.emit(&Usage {
            by,
            totals,
            rows,
            omitted_rows,
            warnings,
        })?,
    }
    Ok(Answer::Yes)
}
