//! `spawnwise status`

mod footer;

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::output::{self, Format, FormatArgs, offer};
use super::{Answer, CommandResult, Context, Failure, logs};
use crate::ledger::{Detail, Filter, LedgerStore, ProjectFilter, Sources, Urgency};
use crate::quota::{RECENT, Status};
use crate::report::json;
use crate::report::status::{Template, line};
use crate::sys::detach;
use crate::sys::lock::Lock;
use crate::watch::Account;

/// Prompts give up on a command after about half a second.
const USUAL_TIMEOUT_MS: u64 = 400;
/// What stands in for the line while the ledger is being filled.
const NOT_READY: &str = "…";

/// Print one short line for a prompt, tmux or a menu bar: this session, today and the quota
///
/// The line never waits and never shows an error: it is empty if it cannot be made. Use --json to see why.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(
    mut_arg("format", offer(&[Format::Table, Format::Json])),
    after_help = "\
Fields: {session}, {subagents}, {today}, {quota}, {five_hour}, {weekly}, {forecast}, {context}, {id}

Examples:
  spawnwise status
  spawnwise status --template '{session} | {weekly} {forecast}'"
)]
pub struct Args {
    /// The id of any thread of the session, or a unique part of one [default: the latest in this project]
    id: Option<String>,
    /// Show the latest session of any project
    #[arg(long, conflicts_with = "id")]
    all: bool,
    /// The line, with fields in braces
    #[arg(long, value_name = "TEXT")]
    template: Option<Template>,
    /// Print `…` after so many milliseconds, and go on reading in the background [default: 400; none for JSON]
    #[arg(long, value_name = "MS")]
    timeout: Option<u64>,
    /// The time zone of today, such as UTC or Asia/Seoul [default: the system's]
    #[arg(long, value_name = "ZONE", value_parser = logs::time_zone, allow_hyphen_values = true)]
    timezone: Option<TimeZone>,
    /// Count the logs as they are on disk, without the ledger
    #[arg(long)]
    no_cache: bool,
    /// Serve the line to Codex's footer, as an MCP server; `setup --footer` sets that up
    #[arg(long, conflicts_with_all = ["id", "all", "json", "format"])]
    mcp: bool,
    /// Only bring the ledger up to date, unless another process is doing that.
    #[arg(long, hide = true)]
    catch_up: bool,
    #[command(flatten)]
    output: FormatArgs,
}

impl Args {
    /// Whether its output goes where an error must not.
    pub fn is_for_a_prompt(&self) -> bool {
        self.output.format() != Format::Json && !self.mcp
    }
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    if args.mcp {
        footer::serve(&args, context)?;
    } else if args.catch_up {
        let lock = context
            .data_folder()
            .map(|folder| Lock::attempt(&folder.join("catch-up.lock")));
        if let Some(Ok(Some(_held))) = lock {
            read(&args, context, None, Urgency::Patient)?;
        }
    } else if args.is_for_a_prompt() {
        let text = match read_in_time(&args, context) {
            Some(status) => line(&status?, args.template.as_ref()),
            None => NOT_READY.to_owned(),
        };
        output::stream(|out| writeln!(out, "{text}"))?;
    } else {
        let late = || {
            Failure::new(
                "the ledger is still being read",
                "try again, or leave out --timeout",
            )
        };
        let status = read_in_time(&args, context).ok_or_else(late)??;
        output::stream(|out| json::write(out, &status))?;
    }
    Ok(Answer::Yes)
}

/// The forecasts and today's cost, or nothing if they cannot be read. `logs` are being written.
pub fn account(context: &Context, logs: &[PathBuf]) -> Account {
    let args = Args {
        all: true,
        ..Args::default()
    };
    let since = Timestamp::now().checked_sub(RECENT).unwrap_or_default();
    let status = read(&args, context, None, Urgency::OnlyRecent { since, logs });
    status
        .map(|status| Account {
            forecasts: status.quota,
            today: status.today.cost,
        })
        .unwrap_or_default()
}

fn read_in_time(args: &Args, context: &Context) -> Option<Result<Status, Failure>> {
    let timeout = args
        .timeout
        .or(args.is_for_a_prompt().then_some(USUAL_TIMEOUT_MS));
    let (sender, answer) = mpsc::channel();
    let (own_args, own_context) = (args.clone(), context.clone());
    thread::spawn(move || {
        sender.send(read(
            &own_args,
            &own_context,
            own_args.id.as_deref(),
            Urgency::Hurried,
        ))
    });
    let status = answer
        .recv_timeout(timeout.map_or(Duration::MAX, Duration::from_millis))
        .ok();
    if status.is_none() && !args.no_cache {
        catch_up_in_background(context);
    }
    status
}

/// If this fails, the next report fills the ledger.
fn catch_up_in_background(context: &Context) {
    let Ok(program) = env::current_exe() else {
        return;
    };
    let mut command = Command::new(program);
    command.args(["status", "--catch-up"]);
    for home in context.homes().iter().filter(|_| !context.is_own_home) {
        command.arg("--codex-home").arg(home.path());
    }
    let _ = detach::spawn(
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null()),
    );
}

fn read(
    args: &Args,
    context: &Context,
    id: Option<&str>,
    urgency: Urgency<'_>,
) -> Result<Status, Failure> {
    let zone = args.timezone.clone().unwrap_or_else(TimeZone::system);
    let here = Filter {
        project: (!args.all).then(|| ProjectFilter {
            typed: String::new(),
            folder: Some(context.project()),
        }),
        ..Filter::everything()
    };
    let data_folder = context.data_folder().filter(|_| !args.no_cache);
    let prices = context.prices()?;
    let mut ledger = LedgerStore::new(Sources {
        homes: context.homes(),
        data_folder: data_folder.as_deref(),
        with_history: context.is_own_home,
        prices: &prices,
        detail: Detail::Requests,
        urgency,
        progress: &|_| {},
    });
    ledger.ask(|view| {
        let found = match id.map(|id| view.find_session(id)).transpose()? {
            Some(Ok(found)) => Some(found),
            // Codex asks about a new thread before it has a log.
            Some(Err(_)) if args.mcp => None,
            Some(Err(error)) => return Ok(Err(error.into())),
            None => view.latest_session(&here)?,
        };
        let session = found
            .as_ref()
            .and_then(|(ledger, root)| Some((ledger, ledger.thread(root)?)));
        Status::new(view, session, &zone, Timestamp::now()).map(Ok)
    })?
}
