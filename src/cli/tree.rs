//! `spawnwise tree`

use std::path::Path;

use super::logs::{self, LogArgs};
use super::output::{self, FormatArgs};
use super::{Answer, Context, Failure, Outcome};
use crate::ledger::Selection;
use crate::ledger::tree::Tree;
use crate::model::Thread;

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

pub fn run(args: Args, context: &Context) -> Outcome {
    let (filter, prices) = (args.logs.filter()?, context.prices()?);
    let ledger = args.logs.read(context, &prices);
    let selection = Selection::new(ledger, &filter);
    let found = match &args.id {
        Some(id) => ledger.find_session(id).map_err(Failure::from),
        None if filter.project.is_some() => {
            selection.latest_session(|_| true).ok_or_else(no_session)
        }
        None => latest_session(selection, context).ok_or_else(no_session),
    };
    let root =
        found.inspect_err(|_| logs::warn(&selection.warnings(std::iter::empty(), &prices)))?;
    let warnings = selection.warnings(ledger.family(root), &prices);
    logs::warn(&warnings);
    args.output.emit(&Tree::new(selection, root, warnings))?;
    Ok(Answer::Yes)
}

/// The latest session in the user's project, or else anywhere.
fn latest_session<'a>(selection: Selection<'a>, context: &Context) -> Option<&'a Thread> {
    let project = context.project();
    selection
        .latest_session(|root| Path::new(&root.folder).starts_with(&project))
        .or_else(|| {
            let latest = selection.latest_session(|_| true)?;
            output::inform(format!(
                "No session ran in {}, so this is the latest of all.",
                project.display()
            ));
            Some(latest)
        })
}

fn no_session() -> Failure {
    Failure::new(
        "found no session to show",
        "`spawnwise usage --by session,project` lists the sessions",
    )
}
