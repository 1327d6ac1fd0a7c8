//! `spawnwise ledger`

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use clap::Subcommand;
use tempfile::NamedTempFile;

use super::agent::{LogHomes, of_named_home};
use super::failure::OutputError;
use super::logs::{self, FilterArgs};
use super::output::{self, FormatArgs};
use super::{Answer, CommandResult, Context, Failure};
use crate::error::Hinted;
use crate::ledger::{self, Bound, Detail, ExchangeError, Forgetting, LedgerStore};
use crate::model::{AgentChoice, Notice, OWN_PERSON};
use crate::report::ledger::{Exported, LedgerContents};
use crate::store::Store;

/// Show where the ledger is and what it holds; forget, export or import history
///
/// The ledger keeps the counts of your logs, also after the logs are deleted. It needs no set-up.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise ledger
  spawnwise ledger forget --before 2026-01-01
  spawnwise ledger export --output laptop.jsonl
  spawnwise ledger import laptop.jsonl --person me")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Whose logs to take in, forget or export [default: all, or the agent of a named home]
    #[arg(long, global = true, value_name = "AGENT")]
    agent: Option<AgentChoice>,
    #[command(flatten)]
    output: FormatArgs,
}

#[derive(Debug, Subcommand)]
enum Action {
    Forget(ForgetArgs),
    Export(ExportArgs),
    Import(ImportArgs),
}

/// Remove history from the ledger by date, session, project or person
///
/// Only what meets every condition is removed. Logs are never touched, so one that is still on disk
/// is counted again by the next report.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise ledger forget --before 2026-01-01 --dry-run
  spawnwise ledger forget --project old-client")]
struct ForgetArgs {
    /// Everything before this day or time
    #[arg(long, value_name = "WHEN", conflicts_with = "until")]
    before: Option<Bound>,
    /// The session of the thread whose id contains this
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// What was imported under this name
    #[arg(long, value_name = "NAME", value_parser = person)]
    person: Option<String>,
    #[command(flatten)]
    filter: FilterArgs,
    /// Show what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: FormatArgs,
}

/// Write your own history to a file that another ledger can import
///
/// The file has ids, counts, and the names of folders, files, repositories and branches. A session
/// is exported whole if any of its requests is selected. What you imported is left out.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise ledger export --output laptop.jsonl
  spawnwise ledger export --project shop --since 1mo --output shop.jsonl")]
struct ExportArgs {
    /// The file to write, or - for standard output
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    filter: FilterArgs,
    /// Show what would be exported, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: FormatArgs,
}

/// Add the export of another machine or person; what is already there counts once
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise ledger import laptop.jsonl --person me
  spawnwise ledger import backend.jsonl --person backend-team")]
struct ImportArgs {
    /// A file from `spawnwise ledger export`, or - for standard input
    file: PathBuf,
    /// Whose work it is, for `usage --by person`. Use `me` for your other machines
    #[arg(long, value_name = "NAME", value_parser = person)]
    person: String,
    /// Check the file and show what it would add, and store nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: FormatArgs,
}

fn person(name: &str) -> Result<String, &'static str> {
    let name = match name.trim() {
        own if own.eq_ignore_ascii_case(OWN_PERSON) => OWN_PERSON,
        other => other,
    };
    (!name.is_empty())
        .then(|| name.to_owned())
        .ok_or("a name cannot be empty")
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let folder = context.data_folder().ok_or_else(|| {
        Failure::new(
            "cannot find your data folder",
            "name one in SPAWNWISE_DATA_DIR",
        )
    })?;
    // `ledger --json forget` is as good as `ledger forget --json`.
    let format = |own: FormatArgs| {
        if own.stated().is_some() {
            own
        } else {
            args.output.clone()
        }
    };
    let agent = (args.agent.or_else(|| of_named_home(context))).unwrap_or(AgentChoice::All);
    logs::with_ledger(
        context,
        &LogHomes::of(agent, context),
        &context.prices()?,
        Detail::Context,
        true,
        |ledger| {
            let mut warnings: Vec<Notice> =
                ledger.ask(|view| Ok(view.warnings().iter().map(Notice::from).collect()))?;
            if matches!(args.action, Some(Action::Import(_))) {
                warnings.retain(|warning| warning.code != "no-logs");
            }
            logs::warn(&warnings);
            match args.action {
                None => {
                    let summaries = ledger.ask(|view| view.summaries())?;
                    ledger.close();
                    let (file, bytes) = (Store::file(&folder), Store::size(&folder));
                    args.output
                        .emit(&LedgerContents::new(file, bytes, summaries, warnings))
                }
                Some(Action::Forget(own)) => {
                    format(own.output.clone()).emit(&forget(&own, ledger)?)
                }
                Some(Action::Import(own)) => {
                    format(own.output.clone()).emit(&import(&own, ledger)?)
                }
                Some(Action::Export(own)) => match export(&own, ledger)? {
                    _ if is_standard_stream(&own.output) && !own.dry_run => Ok(()),
                    exported => format(own.format).emit(&exported),
                },
            }
        },
    )?;
    Ok(Answer::Yes)
}

fn forget(args: &ForgetArgs, ledger: &mut LedgerStore<'_>) -> Result<ledger::Forgotten, Failure> {
    let mut filter = args.filter.filter()?;
    if let Some(minutes) = args
        .before
        .into_iter()
        .chain(args.filter.bounds())
        .find_map(Bound::as_few_minutes)
    {
        return Err(Failure::new(
            format!("`{minutes}` means minutes, and forgetting cannot be undone"),
            format!("write `{minutes}o` for months, or give a day and a time"),
        ));
    }
    if let Some(before) = args.before {
        let first_kept = before.first_instant(jiff::Timestamp::now(), &filter.zone);
        filter.until = Some(
            first_kept
                .checked_sub(jiff::SignedDuration::from_nanos(1))
                .unwrap_or(first_kept),
        );
    }
    if !filter.is_narrowed() && args.session.is_none() && args.person.is_none() {
        return Err(Failure::new(
            "nothing was named to forget",
            "give --before, --since, --until, --session, --project or --person",
        ));
    }
    let session = match &args.session {
        Some(id) => Some(ledger.ask(|view| view.find_session(id))??.1),
        None => None,
    };
    Ok(ledger.forget(Forgetting {
        filter: &filter,
        session: session.as_deref(),
        person: args.person.as_deref(),
        dry_run: args.dry_run,
    })?)
}

fn export(args: &ExportArgs, ledger: &mut LedgerStore<'_>) -> Result<Exported, Failure> {
    let filter = args.filter.filter()?;
    if args.output.is_file() && !ledger::may_be_replaced_by_export(&args.output) {
        return Err(Failure::new(
            format!(
                "{} is there already, and is not an export",
                args.output.display()
            ),
            "give --output another name",
        ));
    }
    // A first pass finds any damage, while the export can still be begun again.
    let logs = ledger
        .ask(|view| view.export(&filter, &mut io::sink()))?
        .map_err(OutputError)?;
    let mut write = |out: &mut dyn Write| {
        let exported = ledger.ask(|view| Ok(view.export(&filter, out)));
        exported
            .flatten()
            .map_err(io::Error::other)
            .flatten()
            .map(drop)
    };
    match args.output.as_path() {
        _ if args.dry_run => {}
        file if is_standard_stream(file) => output::stream(write)?,
        file => save(file, &mut write).map_err(|error| {
            Failure::new(
                format!("cannot write {}: {error}", file.display()),
                "give --output a file in a folder that exists and has room",
            )
        })?,
    }
    Ok(Exported {
        file: args.output.clone(),
        logs,
        dry_run: args.dry_run,
    })
}

/// The file appears whole or not at all, and only its owner can read it.
fn save(file: &Path, write: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    // A pipe or a device is written to, and never replaced.
    if file.metadata().is_ok_and(|found| !found.is_file()) {
        let mut out = BufWriter::new(File::options().write(true).open(file)?);
        return write(&mut out).and_then(|()| out.flush());
    }
    let file = std::path::absolute(crate::sys::paths::real_path(file))?;
    let mut draft = BufWriter::new(NamedTempFile::new_in(file.parent().unwrap_or(&file))?);
    write(&mut draft)?;
    draft.into_inner()?.persist(file)?;
    Ok(())
}

fn import(args: &ImportArgs, ledger: &mut LedgerStore<'_>) -> Result<ledger::Imported, Failure> {
    let mut read = || {
        let export: Box<dyn io::Read> = match is_standard_stream(&args.file) {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(&args.file)?),
        };
        ledger::import(ledger, BufReader::new(export), &args.person, args.dry_run)
    };
    read().map_err(|error: ExchangeError| {
        Failure::new(
            format!("cannot import {}: {error}", args.file.display()),
            error.hint().unwrap_or_default(),
        )
    })
}

fn is_standard_stream(file: &Path) -> bool {
    file == Path::new("-")
}
