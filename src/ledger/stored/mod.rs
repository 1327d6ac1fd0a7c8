//! The ledger in its database: brought up to date with the logs, then read a few sessions at a time.
//!
//! A report never fails for the database's sake. A damaged one is set aside, and one that cannot be
//! written is copied into memory. `--no-cache` is the same code on an empty database in memory.

mod exchange;
mod forget;
pub(super) mod intake;
mod salvage;
mod settled;
mod view;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

pub use exchange::{ExchangeError, Imported, import, may_be_replaced_by_export};
pub use forget::{Forgetting, Forgotten};
pub use intake::IntakeProgress;
pub use view::View;

use super::{Coverage, Filter, Ledger, Selection};
use crate::agents::Home;
use crate::catalog::PriceList;
use crate::model::{Agent, Quota, Tally, Thread, Warning};
pub use crate::store::logs::Detail;
use crate::store::logs::{LogQuery, LogScope};
use crate::store::{Store, StoreError};

/// Where a ledger comes from.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    /// Quotas cannot be added up, so only those of the first one's agent are read.
    pub homes: &'a [Home],
    /// See [`Coverage::left_out_agent`].
    pub left_out_agent: Option<Agent>,
    /// Without one, nothing is stored.
    pub data_folder: Option<&'a Path>,
    /// The home is the user's own, so its deleted logs and the user's imports count too.
    pub with_history: bool,
    pub prices: &'a PriceList,
    pub detail: Detail,
    pub urgency: Urgency<'a>,
    pub progress: &'a (dyn Fn(IntakeProgress) + Sync),
}

/// How long the caller can wait.
#[derive(Clone, Copy, Debug)]
pub enum Urgency<'a> {
    Patient,
    /// The caller would rather go without the database than wait for another process.
    Hurried,
    /// Like `Hurried`, for a caller that asks only about the time `since`. Only new logs, logs
    /// written in the days before, and `logs` are checked. Any other old session that was resumed
    /// is missed.
    OnlyRecent {
        since: Timestamp,
        logs: &'a [PathBuf],
        /// Logs that the caller has read by itself, and that are left as they are stored.
        skipped: &'a [PathBuf],
    },
}

impl Urgency<'_> {
    fn patience(self) -> Duration {
        match self {
            // Twenty first runs at once take turns within this.
            Self::Patient => Duration::from_secs(20),
            Self::Hurried | Self::OnlyRecent { .. } => Duration::from_millis(20),
        }
    }
}

/// The user's own logs from a recent time on, at a cost that hardly grows with the home's size.
#[derive(Clone, Copy)]
pub struct Recent<'a> {
    pub home: &'a Home,
    pub data_folder: Option<&'a Path>,
    pub prices: &'a PriceList,
    pub since: Timestamp,
}

impl<'a> Recent<'a> {
    fn ledger(self, detail: Detail, skipped: &'a [PathBuf]) -> LedgerStore<'a> {
        LedgerStore::new(Sources {
            homes: std::slice::from_ref(self.home),
            left_out_agent: None,
            data_folder: self.data_folder,
            with_history: true,
            prices: self.prices,
            detail,
            urgency: Urgency::OnlyRecent {
                since: self.since,
                logs: &[],
                skipped,
            },
            progress: &|_| {},
        })
    }

    pub fn latest_quota(self) -> Result<Option<Quota>, StoreError> {
        (self.ledger(Detail::Requests, &[])).ask(|view| view.latest_quota(self.since))
    }

    /// `known` is a session that the caller has just read, and which is not read again.
    pub fn total(self, known: &Ledger) -> Result<Tally, StoreError> {
        let filter = Filter {
            since: Some(self.since),
            ..Filter::everything()
        };
        let of_others = |selection: Selection<'_>| -> Tally {
            let is_other =
                |thread: &&Thread| thread.is_users_own() && known.thread(&thread.id).is_none();
            let threads = selection.threads().filter(is_other);
            threads
                .flat_map(|thread| selection.requests_of(thread))
                .sum()
        };
        let root = known.threads().find(|thread| thread.is_root());
        let query = LogQuery::During {
            period: filter.period(),
            apart_from: root.map(|root| root.id.as_str()),
        };
        let logs = Vec::from_iter(known.threads().map(|thread| thread.log.clone()));
        let own = Selection::new(known, &filter).requests();
        let own: Tally = own.map(|(_, request)| request).sum();
        self.ledger(Detail::Totals, &logs).ask(|view| {
            let mut total = own.clone();
            let analyse = |_, ledger| of_others(Selection::new(&ledger, &filter));
            view.each_family(query, analyse, |part| {
                total += part;
                ControlFlow::Continue(())
            })?;
            Ok(total)
        })
    }
}

pub struct LedgerStore<'a> {
    sources: Sources<'a>,
    location: Location<'a>,
    /// Once the database is open and up to date.
    ready: Option<(Store, LogScope)>,
    /// Warnings about the database.
    warnings: Vec<Warning>,
    /// Warnings from the search for logs.
    listing_warnings: Vec<Warning>,
}

/// Where the database is. If one location fails, the next one is used.
enum Location<'a> {
    Disk {
        folder: &'a Path,
        /// `None` once a damaged database has been set aside.
        name_if_damaged: Option<PathBuf>,
    },
    CopyInMemory(&'a Path),
    Memory,
}

impl<'a> LedgerStore<'a> {
    pub fn new(sources: Sources<'a>) -> Self {
        let on_disk = |folder| Location::Disk {
            folder,
            name_if_damaged: Some(Store::name_if_damaged(folder)),
        };
        Self {
            location: sources.data_folder.map_or(Location::Memory, on_disk),
            sources,
            ready: None,
            warnings: Vec::new(),
            listing_warnings: Vec::new(),
        }
    }

    /// Answers `question` from a ledger that is up to date. It is asked again if the database fails.
    pub fn ask<T>(
        &mut self,
        mut question: impl FnMut(&View<'_>) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        loop {
            match self.try_ask(&mut question) {
                Err(error) => self.fall_back(error)?,
                answer => return answer,
            }
        }
    }

    /// Merges what `analyse` makes of each few sessions. Memory does not grow with the history.
    pub fn fold<Sum: Default, Part: Send>(
        &mut self,
        filter: &Filter,
        analyse: impl Fn(Selection<'_>) -> Part + Sync,
        mut merge: impl FnMut(&mut Sum, Part),
    ) -> Result<(Sum, Coverage), StoreError> {
        self.ask(|view| view.fold(filter, &analyse, &mut merge))
    }

    /// Keeps a reading of the quota that the agent of `session` does not log.
    pub fn add_reported_quota(&mut self, session: &str, reading: &Quota) -> Result<(), StoreError> {
        self.on_disk()?.add_reported_quota(session, reading)
    }

    /// Closes the database, which folds its write-ahead log into it. The next question opens it again.
    pub fn close(&mut self) {
        self.ready = None;
    }

    fn try_ask<T>(
        &mut self,
        question: impl FnOnce(&View<'_>) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let (store, scope) = match &mut self.ready {
            Some(ready) => ready,
            None => {
                let ready = self.open()?;
                self.ready.insert(ready)
            }
        };
        let warnings = [self.warnings.as_slice(), &self.listing_warnings].concat();
        question(&View::new(
            store.snapshot()?,
            scope,
            self.sources,
            warnings,
        )?)
    }

    fn open(&mut self) -> Result<(Store, LogScope), StoreError> {
        let mut store = match self.location {
            Location::Disk { folder, .. } => Store::open(folder, self.sources.urgency.patience())?,
            Location::CopyInMemory(folder) => Store::copy_of(&Store::file(folder))?,
            Location::Memory => Store::in_memory()?,
        };
        let is_kept = matches!(self.location, Location::Disk { .. });
        let (scope, warnings) = intake::update(&mut store, self.sources, is_kept)?;
        self.listing_warnings = warnings;
        if !matches!(self.sources.urgency, Urgency::Patient) {
            store.skip_checkpoint();
        }
        Ok((store, scope))
    }

    fn fall_back(&mut self, error: StoreError) -> Result<(), StoreError> {
        self.ready = None;
        let cause = error.to_string();
        // Only a report can tell the user that the database was set aside.
        let can_warn = matches!(self.sources.urgency, Urgency::Patient);
        let unwritable = |folder, has_history| Warning::LedgerUnwritable {
            file: Store::file(folder),
            cause: cause.clone(),
            has_history,
        };
        self.location = match std::mem::replace(&mut self.location, Location::Memory) {
            Location::Disk {
                folder,
                name_if_damaged,
            } => match name_if_damaged {
                Some(file)
                    if error.is_damage()
                        && can_warn
                        && Store::set_aside(folder, &file, self.sources.urgency.patience())
                            .is_ok() =>
                {
                    // What cannot be read stays in the old file, which the warning names.
                    let _ = Store::open(folder, self.sources.urgency.patience())
                        .and_then(|mut new| salvage::salvage(&file, &mut new));
                    self.warnings.push(Warning::LedgerDamaged { file, cause });
                    Location::Disk {
                        folder,
                        name_if_damaged: None,
                    }
                }
                _ => {
                    self.warnings.push(unwritable(folder, true));
                    match self.sources.urgency {
                        // The copy would take longer than the recent logs do.
                        Urgency::OnlyRecent { .. } => Location::Memory,
                        _ => Location::CopyInMemory(folder),
                    }
                }
            },
            Location::CopyInMemory(folder) => {
                self.warnings.pop();
                self.warnings.push(unwritable(folder, false));
                Location::Memory
            }
            Location::Memory => return Err(error),
        };
        Ok(())
    }

    /// The database itself, for a change that must last.
    fn on_disk(&mut self) -> Result<&mut Store, StoreError> {
        let folder = self.sources.data_folder;
        match (&self.location, &mut self.ready) {
            (Location::Disk { .. }, Some((store, _))) => Ok(store),
            _ => {
                let file = folder.map(Store::file).unwrap_or_default();
                Err(
                    std::io::Error::other(format!("cannot write the ledger {}", file.display()))
                        .into(),
                )
            }
        }
    }
}
