//! `spawnwise tree`

use super::logs::LogArgs;
use super::output::FormatArgs;
use super::{Answer, CommandResult, Context};
use crate::ledger::tree::Tree;
use crate::ledger::{Detail, Selection};
use crate::workspace;

/// Show one session's agents: what each ran on, why, and what it cost
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise tree             The latest session in this project
  spawnwise tree 07428f9     The session of the thread whose id contains this")]
pub struct Args {
    /// The id of any thread of the session, or a unique part of one [default: the latest here]
    id: Option<String>,
    #[command(flatten)]
    output: FormatArgs,
    #[command(flatten)]
    logs: LogArgs,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let (filter, prices) = (args.logs.filter()?, context.prices()?);
    let session = args
        .logs
        .session(context, &prices, Detail::Requests, args.id.as_deref())?;
    let root = session.root();
    let titles = args
        .logs
        .titles(context, args.output.format(), |id| id == root.id);
    let title = titles.and_then(|mut titles| titles.remove(&root.id));
    let selection = Selection::new(&session.ledger, &filter);
    let rulings = workspace::rulings(context.homes(), context.data_folder().as_deref());
    args.output.emit(&Tree::new(
        selection,
        root,
        title,
        session.coverage.clone(),
        &rulings,
    ))?;
    Ok(Answer::Yes)
}
