//! `spawnwise watch`

mod screen;

use std::io::{self, IsTerminal, Write};
use std::{env, thread};

use jiff::Timestamp;

use super::{Answer, Context, Failure, Outcome, logs, output};
use crate::report::json;
use crate::sys::stdout;
use crate::watch::{self, Board, Scope, TICK, Watch};

/// Follow agents as they run: what each is on, its state, and its cost so far
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Keys: q or Esc quits; the arrows, PgUp, PgDn and Home scroll; End follows the newest agent.

Examples:
  spawnwise watch            The current session in this project, and each one after it
  spawnwise watch --all      Every session that was active in the last half hour
  spawnwise watch | jq 'select(.event == \"off_policy\")'")]
pub struct Args {
    /// The id of any thread of the session, or a unique part of one [default: the current one here]
    id: Option<String>,
    /// Follow every active session, in any project
    #[arg(long, conflicts_with = "id")]
    all: bool,
    /// Print JSON Lines, one event for each change [default: unless the output is a terminal]
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    let scope = match args.id {
        Some(id) => Scope::Session(id),
        None if args.all => Scope::All,
        None => Scope::Project(context.project()),
    };
    let prices = context.prices()?;
    let mut watch = Watch::new(context.homes(), &prices, scope)?;
    let can_draw =
        io::stdout().is_terminal() && env::var_os("TERM").is_none_or(|term| term != "dumb");
    if args.json || !can_draw {
        output::stream(|out| print_events(&mut watch, out))?;
    } else {
        screen::show(&mut watch).map_err(|error| {
            Failure::new(
                format!("cannot draw on this terminal: {error}"),
                "`spawnwise watch --json` prints plain lines",
            )
        })?;
        logs::warn(&watch.board().warnings);
    }
    Ok(Answer::Yes)
}

fn print_events(watch: &mut Watch<'_>, out: &mut dyn Write) -> io::Result<()> {
    let mut print = |old: Option<&Board>, new: &Board| {
        json::write_lines(&mut *out, watch::events(old, new, Timestamp::now()))?;
        out.flush()
    };
    // Signals keep their usual effect, which ends even a write to a pipe that nobody empties.
    print(None, watch.board())?;
    while !stdout::is_closed() {
        thread::sleep(TICK);
        if let Some(old) = watch.poll() {
            print(Some(&old), watch.board())?;
        }
    }
    Ok(())
}
