//! `spawnwise watch`

mod screen;

use std::io::{self, IsTerminal, Write};
use std::process::Stdio;
use std::{env, thread};

use jiff::Timestamp;

use super::agent::AgentArg;
use super::{Answer, CommandResult, Context, Failure, logs, output, status};
use crate::audit::Homes;
use crate::report::{json, words};
use crate::sys::{process, stdout};
use crate::watch::{self, Alert, Board, NearLimit, TICK, Watch, WatchOptions, WatchScope};

const USUAL_NEAR_PERCENT: u8 = 80;

/// Follow agents as they run: what each is on, its state, and its cost so far
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Keys: q or Esc quits; the arrows, PgUp, PgDn and Home scroll; End follows the newest agent.

Examples:
  spawnwise watch            The current session in this project, and each one after it
  spawnwise watch --all      Every session that was active in the last half hour
  spawnwise watch --on-limit 'notify-send \"$SPAWNWISE_MESSAGE\"'
  spawnwise watch | jq 'select(.event == \"off_policy\")'")]
pub struct Args {
    /// The id of any thread of the session, or a unique part of one [default: the current one here]
    id: Option<String>,
    /// Follow every active session, in any project
    #[arg(long, conflicts_with = "id")]
    all: bool,
    #[command(flatten)]
    agent: AgentArg,
    /// Print JSON Lines, one event for each change [default: unless the output is a terminal]
    #[arg(long)]
    json: bool,
    /// Run this shell command when a budget or a quota limit comes near, once for each limit and period
    ///
    /// It gets SPAWNWISE_LIMIT, SPAWNWISE_PERCENT and SPAWNWISE_MESSAGE in its environment.
    #[arg(long, value_name = "COMMAND")]
    on_limit: Option<String>,
    /// The percentage from which a limit is near [default: 80 with --on-limit]
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(1..=100))]
    near: Option<u8>,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let scope = match args.id {
        Some(id) => WatchScope::Session(id),
        None if args.all => WatchScope::All,
        None => WatchScope::Project(context.project()),
    };
    let (prices, homes) = (context.prices()?, args.agent.homes(context));
    let extras = WatchOptions {
        account: &|logs| status::account(context, &homes, logs),
        homes: Homes {
            codex: context.homes(),
            claude: &context.claude_home(),
            // The hook's journal alone has all that is recent.
            data_folder: None,
        },
        near_percent: args
            .near
            .or(args.on_limit.as_ref().map(|_| USUAL_NEAR_PERCENT))
            .map(f64::from),
        on_alert: &|alert| {
            args.on_limit
                .iter()
                .for_each(|command| notify(command, alert))
        },
    };
    let mut watch = Watch::new(&homes.homes, &prices, scope, extras)?;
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

/// `watch` is using the terminal, so the command's output is discarded. It runs on its own thread.
fn notify(command: &str, alert: &Alert) {
    let limit = match &alert.limit {
        NearLimit::Budget { .. } => "budget".to_owned(),
        NearLimit::DailyBudget => "daily budget".to_owned(),
        NearLimit::Quota { minutes } => words::window(*minutes),
    };
    let noun = if matches!(alert.limit, NearLimit::Quota { .. }) {
        " limit"
    } else {
        ""
    };
    let mut command = process::shell(command);
    command
        .env(
            "SPAWNWISE_MESSAGE",
            format!("{:.0}% of the {limit}{noun} is used", alert.percent),
        )
        .env("SPAWNWISE_PERCENT", format!("{:.0}", alert.percent))
        .env("SPAWNWISE_LIMIT", limit);
    thread::spawn(move || command.stdin(Stdio::null()).output());
}
