//! Exports the user's own history as a file, and imports such files from other machines and people.
//!
//! An export is JSON Lines: a heading, one line for each log, and a line that marks the end.

use std::borrow::Cow;
use std::io::{self, BufRead, Read, Write};
use std::ops::ControlFlow;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::LedgerStore;
use super::view::{DecodedLog, View, query_of, settle_copies};
use crate::error::Hinted;
use crate::ledger::{Filter, Ledger, Selection};
use crate::model::{Agent, Digest, LoggedContext, Timeline};
use crate::store::StoreError;
use crate::store::logs::{Arrival, NewLog};

const FORMAT: &str = "spawnwise-ledger";
const VERSION: u32 = 1;
/// A log of a million requests makes a line of about this size.
const MOST_LINE_MIB: u64 = 256;
const MOST_HEADING_BYTES: u64 = 1024;

#[derive(Debug, thiserror::Error)]
pub enum ExchangeError {
    #[error("it is not an export of a ledger")]
    NotAnExport,
    #[error("it has version {0}, and this spawnwise reads version {VERSION}")]
    TooNew(u32),
    #[error("line {line} is damaged: {cause}")]
    Damaged { line: usize, cause: String },
    #[error("it ends too early")]
    CutShort,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Hinted for ExchangeError {
    fn hint(&self) -> Option<String> {
        let step = match self {
            Self::NotAnExport => "make one with `spawnwise ledger export --output FILE`",
            Self::TooNew(_) => "upgrade spawnwise",
            Self::Damaged { .. } | Self::CutShort => "export it again, and copy the file whole",
            Self::Io(_) => "check the path and its permissions",
            Self::Store(error) => return error.hint(),
        };
        Some(format!("nothing was imported; {step}"))
    }
}

#[derive(Serialize, Deserialize)]
struct Heading<'a> {
    format: Cow<'a, str>,
    version: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ExportLine {
    Log(Box<ExportedLog>),
    End { logs: usize },
}

#[derive(Serialize, Deserialize)]
struct ExportedLog {
    /// Within its home.
    path: String,
    length: u64,
    digest: Digest,
    timeline: Timeline,
    context: LoggedContext,
}

/// What an import added, in logs.
#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub person: String,
    pub new_logs: usize,
    /// They replaced an earlier import of the same log.
    pub updated_logs: usize,
    pub known_logs: usize,
    pub dry_run: bool,
}

impl View<'_> {
    /// Writes each of the user's own sessions of which `filter` selects a request, whole.
    /// Returns the number of logs.
    pub fn export(
        &self,
        filter: &Filter,
        out: &mut dyn Write,
    ) -> Result<io::Result<usize>, StoreError> {
        let heading = Heading {
            format: FORMAT.into(),
            version: VERSION,
        };
        let mut written = write_line(out, &heading).map(|()| 0);
        let select = |mut logs: Vec<DecodedLog>, ledger: Ledger| {
            settle_copies(&mut logs);
            let selection = Selection::new(&ledger, filter);
            let roots: HashSet<&str> = selection
                .threads()
                .map(|thread| ledger.root(thread).id.as_str())
                .collect();
            let threads = ledger
                .threads()
                .filter(|thread| roots.contains(ledger.root(thread).id.as_str()));
            let ids: HashSet<&str> = threads.map(|thread| thread.id.as_str()).collect();
            let is_wanted = |log: &DecodedLog| {
                !log.is_imported() && log.digest.thread().is_some_and(|id| ids.contains(id))
            };
            Vec::from_iter(logs.into_iter().filter(is_wanted).map(|mut log| {
                ExportLine::Log(Box::new(ExportedLog {
                    path: log.row.path,
                    length: log.row.length,
                    timeline: std::mem::take(&mut log.digest.timeline),
                    digest: Digest {
                        flaws: Default::default(),
                        ..log.digest
                    },
                    context: log.context,
                }))
            }))
        };
        self.each_family(query_of(filter), select, |lines| {
            let Ok(count) = written else {
                return ControlFlow::Break(());
            };
            let wrote = lines.iter().try_for_each(|line| write_line(out, line));
            written = wrote.map(|()| count + lines.len());
            ControlFlow::Continue(())
        })?;
        Ok(written.and_then(|logs| write_line(out, &ExportLine::End { logs }).map(|()| logs)))
    }
}

fn write_line(out: &mut dyn Write, line: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, line)?;
    writeln!(out)
}

/// Whether `file` is empty or an earlier export. A typing mistake must not overwrite a log or the
/// ledger.
pub fn may_be_replaced_by_export(file: &std::path::Path) -> bool {
    let mut start = Vec::new();
    let read = std::fs::File::open(file)
        .and_then(|file| file.take(MOST_HEADING_BYTES).read_to_end(&mut start));
    let heading = serde_json::Deserializer::from_slice(&start)
        .into_iter::<Heading<'_>>()
        .next();
    read.is_ok()
        && heading.is_none_or(|heading| heading.is_ok_and(|heading| heading.format == FORMAT))
}

/// Imports all of `export` under the name of `person`, or nothing.
pub fn import(
    ledger: &mut LedgerStore<'_>,
    export: impl BufRead,
    person: &str,
    dry_run: bool,
) -> Result<Imported, ExchangeError> {
    let mut lines = ExportLines {
        export,
        number: 0,
        text: Vec::new(),
    };
    let heading = lines
        .next(MOST_HEADING_BYTES)?
        .and_then(|line| serde_json::from_slice::<Heading<'_>>(line).ok());
    match heading.filter(|heading| heading.format == FORMAT) {
        None => return Err(ExchangeError::NotAnExport),
        Some(Heading { version, .. }) if version > VERSION => {
            return Err(ExchangeError::TooNew(version));
        }
        Some(_) => {}
    }

    ledger.ask(|_| Ok(()))?;
    let store = ledger.on_disk()?;
    let mut origins = Vec::new();
    for agent in Agent::ALL {
        origins.push(store.person_origin(agent, person)?);
    }
    let changes = store.change_logs()?;
    let mut imported = Imported {
        person: person.to_owned(),
        dry_run,
        ..Imported::default()
    };
    for count in 0.. {
        let line = lines
            .next(MOST_LINE_MIB << 20)?
            .ok_or(ExchangeError::CutShort)?;
        let mut log = match serde_json::from_slice(line) {
            Ok(ExportLine::Log(log)) if log.digest.is_consistent() && log.digest.life.is_some() => {
                log
            }
            Ok(ExportLine::Log(_)) => {
                return Err(lines.damaged("it refers to a setting that it does not have"));
            }
            Ok(ExportLine::End { logs }) if logs == count => break,
            Ok(ExportLine::End { logs }) => {
                return Err(
                    lines.damaged(format!("it counts {logs} logs, and the file has {count}"))
                );
            }
            Err(_) if line.len() as u64 >= MOST_LINE_MIB << 20 => {
                return Err(lines.damaged(format!("it is longer than {MOST_LINE_MIB} MiB")));
            }
            Err(error) if error.is_eof() => return Err(ExchangeError::CutShort),
            Err(error) => return Err(lines.damaged(error)),
        };
        log.digest.timeline = log.timeline;
        let agent = log.digest.header.as_ref().map(|header| header.agent);
        match changes.import(
            origins[agent.unwrap_or_default() as usize],
            &NewLog::new(log.path, None, log.length, &log.digest, &log.context),
        )? {
            Arrival::New => imported.new_logs += 1,
            Arrival::Longer => imported.updated_logs += 1,
            Arrival::Known => imported.known_logs += 1,
        }
    }
    if lines.next(MOST_HEADING_BYTES)?.is_some() {
        return Err(
            lines.damaged("it comes after the end. Import each export as a file of its own")
        );
    }
    changes.remove_unused()?;
    if !dry_run {
        changes.commit()?;
    }
    Ok(imported)
}

struct ExportLines<R> {
    export: R,
    number: usize,
    text: Vec<u8>,
}

impl<R: BufRead> ExportLines<R> {
    /// The next line that is not blank, or its first `most_bytes`.
    fn next(&mut self, most_bytes: u64) -> io::Result<Option<&[u8]>> {
        self.text.clear();
        while self.text.trim_ascii().is_empty() {
            self.number += 1;
            self.text.clear();
            if (&mut self.export)
                .take(most_bytes)
                .read_until(b'\n', &mut self.text)?
                == 0
            {
                return Ok(None);
            }
        }
        Ok(Some(
            self.text
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(&self.text),
        ))
    }

    fn damaged(&self, cause: impl ToString) -> ExchangeError {
        ExchangeError::Damaged {
            line: self.number,
            cause: cause.to_string(),
        }
    }
}
