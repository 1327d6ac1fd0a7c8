//! `spawnwise status`

mod footer;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::agent::{AgentArg, LogHomes};
use super::output::{self, Format, FormatArgs, offer};
use super::{Answer, CommandResult, Context, Failure, logs};
use crate::agents::claude::status_line;
use crate::ledger::{Detail, Filter, LedgerStore, ProjectFilter, Sources, Urgency};
use crate::model::{Agent, AgentChoice};
use crate::quota::{RECENT, Status};
use crate::report::json;
use crate::report::status::{Template, line};
use crate::sys::detach;
use crate::sys::lock::Lock;
use crate::watch::Account;

/// Prompts give up on a command after about half a second.
const USUAL_TIMEOUT_MS: u64 = 400;
/// Claude Code writes its input as it starts us. Another caller may leave a pipe open and write nothing.
const INPUT_WAIT: Duration = Duration::from_millis(5);
const INPUT_WAIT_UNDER_CLAUDE: Duration = Duration::from_millis(200);
/// What is printed while the ledger is being filled.
const NOT_READY: &str = "…";

/// Print one short line for a prompt, tmux or a menu bar: this session, today and the quota
///
/// The line never waits and never shows an error: it is empty if it cannot be made. Use --json to see why.
/// As Claude Code's status line, it takes the session and the quota from its standard input.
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
    #[command(flatten)]
    agent: AgentArg,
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

/// The session that a line is about, and where to look for it.
#[derive(Clone)]
struct Subject {
    homes: LogHomes,
    /// Without it, the latest session.
    id: Option<String>,
    /// The agent itself has asked, and its session may have no log yet.
    is_from_agent: bool,
    input: Option<status_line::Input>,
}

impl Subject {
    fn latest(homes: LogHomes) -> Self {
        Self {
            homes,
            id: None,
            is_from_agent: false,
            input: None,
        }
    }

    fn of(args: &Args, context: &Context) -> Self {
        let Some(input) = status_line_input(args) else {
            return Self {
                id: args.id.clone(),
                ..Self::latest(args.agent.homes(context))
            };
        };
        let mut homes = LogHomes::of(args.agent.agent.unwrap_or(AgentChoice::Claude), context);
        // The quota is that of the first home's agent.
        homes
            .homes
            .sort_by_key(|home| home.agent() != Agent::Claude);
        Self {
            homes,
            id: Some(input.session_id.clone()),
            is_from_agent: true,
            input: Some(input),
        }
    }
}

fn status_line_input(args: &Args) -> Option<status_line::Input> {
    let agent = args.agent.agent;
    if args.id.is_some()
        || args.all
        || agent == Some(AgentChoice::Codex)
        || io::stdin().is_terminal()
    {
        return None;
    }
    let (sender, input) = mpsc::channel();
    thread::spawn(move || sender.send(status_line::Input::read(io::stdin().lock())));
    let is_expected = agent.is_some() || env::var_os("CLAUDECODE").is_some();
    let wait = if is_expected {
        INPUT_WAIT_UNDER_CLAUDE
    } else {
        INPUT_WAIT
    };
    input.recv_timeout(wait).ok()?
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
            .map(|folder| Lock::try_acquire(&folder.join("catch-up.lock")));
        if let Some(Ok(Some(_held))) = lock {
            read(
                &args,
                context,
                &Subject::latest(args.agent.homes(context)),
                Urgency::Patient,
            )?;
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
pub fn account(context: &Context, homes: &LogHomes, logs: &[PathBuf]) -> Account {
    let args = Args {
        all: true,
        ..Args::default()
    };
    let since = Timestamp::now().checked_sub(RECENT).unwrap_or_default();
    let subject = Subject::latest(homes.clone());
    let status = read(
        &args,
        context,
        &subject,
        Urgency::OnlyRecent {
            since,
            logs,
            skipped: &[],
        },
    );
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
    let subject = Subject::of(args, context);
    let (own_args, own_context, own_subject) = (args.clone(), context.clone(), subject.clone());
    thread::spawn(move || {
        let status = read(&own_args, &own_context, &own_subject, Urgency::Hurried);
        // The receiver is gone once the timeout has passed.
        let _ = sender.send(status);
    });
    let status = answer
        .recv_timeout(timeout.map_or(Duration::MAX, Duration::from_millis))
        .ok();
    if status.is_none() && !args.no_cache {
        catch_up_in_background(&subject.homes);
    }
    status
}

/// If this fails, the next report fills the ledger.
fn catch_up_in_background(homes: &LogHomes) {
    let Ok(program) = env::current_exe() else {
        return;
    };
    let mut command = Command::new(program);
    let agent = match &homes.homes[..] {
        [first, .., last] if first.agent() != last.agent() => "all",
        homes => homes[0].agent().id(),
    };
    command.args(["status", "--catch-up", "--agent", agent]);
    for home in homes.homes.iter().filter(|_| !homes.with_history) {
        command
            .arg(format!("--{}-home", home.agent().id()))
            .arg(home.path());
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
    subject: &Subject,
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
        homes: &subject.homes.homes,
        left_out_agent: None,
        data_folder: data_folder.as_deref(),
        with_history: subject.homes.with_history,
        prices: &prices,
        detail: Detail::Requests,
        urgency,
        progress: &|_| {},
    });
    let (id, now) = (subject.id.as_deref(), Timestamp::now());
    let reading = id.zip(subject.input.as_ref().and_then(|input| input.quota(now)));
    let status = ledger.ask(|view| {
        let found = match id.map(|id| view.find_session(id)).transpose()? {
            Some(Ok(found)) => Some(found),
            Some(Err(_)) if subject.is_from_agent => None,
            Some(Err(error)) => return Ok(Err(error.into())),
            None => view.latest_session(&here)?,
        };
        let session = found
            .as_ref()
            .and_then(|(ledger, root)| Some((ledger, ledger.thread(root)?)));
        Status::new(view, session, reading, &zone, now).map(Ok)
    })?;
    if let Some((session, reading)) = reading {
        // A forecast needs several readings. Losing one does no harm.
        let _ = ledger.add_reported_quota(session, &reading);
    }
    status
}
