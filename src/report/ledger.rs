//! What the ledger holds, and what `ledger forget`, `export` and `import` did.

use std::path::PathBuf;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::words::{self, count, shell_word, thousands};
use super::{Column, Document, Report, Table, Tone};
use crate::ledger::{Forgotten, Imported};
use crate::model::{Agent, Notice};
use crate::store::Store;
use crate::store::logs::OriginSummary;

#[derive(Debug, Serialize)]
pub struct LedgerContents {
    path: PathBuf,
    size_bytes: u64,
    /// Of the database's format.
    version: usize,
    first_request: Option<Timestamp>,
    last_request: Option<Timestamp>,
    origins: Vec<OriginRow>,
    warnings: Vec<Notice>,
}

/// A home or a person.
#[derive(Debug, Serialize)]
struct OriginRow {
    agent: Agent,
    home: Option<String>,
    person: Option<String>,
    keeps_history: bool,
    logs: u64,
    deleted_logs: u64,
    first_request: Option<Timestamp>,
    last_request: Option<Timestamp>,
}

impl LedgerContents {
    pub fn new(
        path: PathBuf,
        size_bytes: u64,
        summaries: Vec<OriginSummary>,
        warnings: Vec<Notice>,
    ) -> Self {
        let origin = |summary: OriginSummary| OriginRow {
            deleted_logs: if summary.origin.home.is_some() {
                summary.logs_without_file
            } else {
                0
            },
            agent: summary.origin.agent,
            home: summary.origin.home,
            person: summary.origin.person,
            keeps_history: summary.origin.keeps_history,
            logs: summary.logs,
            first_request: summary.requests.map(|span| span.start),
            last_request: summary.requests.map(|span| span.end),
        };
        let origins: Vec<OriginRow> = summaries.into_iter().map(origin).collect();
        let history = || origins.iter().filter(|origin| origin.keeps_history);
        Self {
            path,
            size_bytes,
            version: Store::VERSION,
            first_request: history().filter_map(|origin| origin.first_request).min(),
            last_request: history().filter_map(|origin| origin.last_request).max(),
            origins,
            warnings,
        }
    }
}

fn days(first: Option<Timestamp>, last: Option<Timestamp>) -> String {
    let day = |at| TimeZone::system().to_datetime(at).date();
    first
        .zip(last)
        .map_or(words::NONE.to_owned(), |(first, last)| {
            format!("{} to {}", day(first), day(last))
        })
}

impl Report for LedgerContents {
    fn document(&self) -> Document {
        let mut document = Document::default();
        document
            .fact("Ledger", self.path.display().to_string())
            .fact("Size", format!("{:.1} MB", self.size_bytes as f64 / 1e6))
            .fact("History", days(self.first_request, self.last_request));
        if self.origins.is_empty() {
            document.paragraph("It holds no logs yet. Every report adds the logs that it reads.");
            return document;
        }
        let mut table = Table::new([
            Column::text("From").elided(),
            Column::text("Agent"),
            Column::text("Kept as"),
            Column::number("Logs"),
            Column::number("Deleted"),
            Column::text("Dates"),
        ]);
        for origin in &self.origins {
            let kind = match (&origin.person, origin.keeps_history) {
                (Some(_), _) => "import",
                (None, true) => "history",
                (None, false) => "cache",
            };
            table.row([
                origin
                    .home
                    .clone()
                    .or(origin.person.clone())
                    .unwrap_or_default(),
                origin.agent.id().to_owned(),
                kind.to_owned(),
                thousands(origin.logs),
                thousands(origin.deleted_logs),
                days(origin.first_request, origin.last_request),
            ]);
        }
        document.table(table).note(
            "Sessions from your own homes stay in reports after their logs are deleted. A folder that you name with \
             --codex-home or --claude-home is only cached.",
        );
        document
    }
}

impl Report for Forgotten {
    fn document(&self) -> Document {
        let mut document = Document::default();
        if self.totals.requests == 0 {
            document.paragraph("No request in the ledger matches.");
            return document;
        }
        document.paragraph(format!(
            "{} {} of {}, which cost {}.",
            if self.dry_run {
                "Would forget"
            } else {
                "Forgot"
            },
            count(self.totals.requests as usize, "request"),
            count(self.sessions, "session"),
            words::cost(&self.totals),
        ));
        if self.logs_still_on_disk > 0 {
            document.paragraph(Tone::Caution.on(format!(
                "Logs still on disk: {}. The next report counts those again, unless you delete them first.",
                thousands(self.logs_still_on_disk)
            )));
        }
        document
    }
}

#[derive(Debug, Serialize)]
pub struct Exported {
    pub file: PathBuf,
    pub logs: usize,
    pub dry_run: bool,
}

impl Report for Exported {
    fn document(&self) -> Document {
        let (logs, file) = (count(self.logs, "log"), shell_word(&self.file));
        let mut document = Document::default();
        document.paragraph(match self.dry_run {
            true => format!("Would write the counts of {logs} to {file}."),
            false => format!("Wrote the counts of {logs} to {file}. On the other machine, run `spawnwise ledger import {file} --person NAME`."),
        });
        document
    }
}

impl Report for Imported {
    fn document(&self) -> Document {
        let mut document = Document::default();
        document.paragraph(format!(
            "{} for {}: {}, {} updated, {} already there.",
            if self.dry_run {
                "Would import"
            } else {
                "Imported"
            },
            self.person,
            count(self.new_logs, "new log"),
            thousands(self.updated_logs),
            thousands(self.known_logs),
        ));
        document.note("`spawnwise usage --by person` shows each person's part.");
        document
    }
}
