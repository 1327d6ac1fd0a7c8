//! Finds logs, brings their scans up to date in parallel, and makes a ledger of them.

mod follower;
mod headers;
mod listing;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

pub use follower::Follower;
use headers::Headers;

use super::cache::{Cache, Scans};
use crate::agents::codex::Home;
use crate::agents::codex::log::Scan;
use crate::agents::codex::log::{self, LogFile};
use crate::catalog::PriceList;
use crate::ledger::{Ledger, assemble};
use crate::model::Warning;

/// Reads some logs, as often as wanted. Each time it reads only what was appended.
#[derive(Debug)]
pub struct Reader {
    homes: Vec<Home>,
    /// With this, only the logs of this root's session are read.
    session: Option<String>,
    headers: Headers,
    cache: Option<Cache>,
    scans: Scans,
}

/// How far a read has come, in files.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub done: usize,
    pub total: usize,
}

impl Reader {
    /// A reader of every log in `homes`.
    pub fn everything(homes: &[Home], cache_folder: Option<&Path>) -> Self {
        let paths: Vec<&Path> = homes.iter().map(Home::path).collect();
        Self::new(
            homes,
            None,
            cache_folder.map(|folder| Cache::new(folder, paths)),
        )
    }

    /// A reader of the thread `root` and its descendants.
    pub fn session(home: &Home, root: &str, cache_folder: Option<&Path>) -> Self {
        let cache = cache_folder.map(|folder| Cache::new(folder, (home.path(), root)));
        Self::new(std::slice::from_ref(home), Some(root.to_owned()), cache)
    }

    fn new(homes: &[Home], session: Option<String>, cache: Option<Cache>) -> Self {
        Self {
            homes: homes.to_vec(),
            session,
            headers: Headers::default(),
            cache,
            scans: Scans::default(),
        }
    }

    pub fn read(&mut self, prices: &PriceList) -> Ledger {
        self.read_with_progress(prices, &|_| {})
    }

    pub fn read_with_progress(
        &mut self,
        prices: &PriceList,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Ledger {
        let cache = self.cache.as_ref().filter(|_| self.scans.is_empty());
        let (cached, (mut logs, warnings)) = rayon::join(|| cache?.load(), || find(&self.homes));
        if let Some(cached) = cached {
            self.scans = cached;
        }
        if let Some(root) = &self.session {
            logs.iter().for_each(|log| self.headers.retry(log));
            self.headers.keep_members(&[root], &mut logs, None);
        }
        self.read_logs(logs, warnings, prices, progress)
    }

    /// Makes a ledger of `logs`, and forgets all others.
    fn read_logs(
        &mut self,
        logs: Vec<LogFile>,
        mut warnings: Vec<Warning>,
        prices: &PriceList,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Ledger {
        let mut known = std::mem::take(&mut self.scans);
        let key = |log: &LogFile| log.path.to_string_lossy().into_owned();
        let scan_of = |log: LogFile| (known.remove(&key(&log)).unwrap_or_default(), log);
        let mut scans: Vec<(Scan, LogFile)> = logs.into_iter().map(scan_of).collect();
        let (done, total) = (AtomicUsize::new(0), scans.len());
        let refresh = |(scan, log): &mut (Scan, LogFile)| {
            let has_changed = scan.refresh(log);
            progress(Progress {
                done: done.fetch_add(1, Ordering::Relaxed) + 1,
                total,
            });
            has_changed
        };
        // Logs differ a thousandfold in size, so they are dealt out in small batches.
        let changed = scans
            .par_iter_mut()
            .with_max_len(8)
            .map(refresh)
            .filter(|has| *has)
            .count();

        warnings.extend(scans.iter().flat_map(|(scan, log)| scan.warnings(log)));
        let digests = scans
            .iter()
            .map(|(scan, log)| (log.path.as_path(), scan.digest()));
        let mut ledger = assemble::ledger(digests, prices, warnings);
        self.scans = scans
            .into_iter()
            .map(|(scan, log)| (key(&log), scan))
            .collect();
        if let Some(cache) = self
            .cache
            .as_ref()
            .filter(|_| changed > 0 || !known.is_empty())
            && let Err(error) = cache.store(&self.scans)
        {
            ledger.warnings.push(Warning::CacheUnwritable {
                file: cache.file.clone(),
                cause: error.to_string(),
            });
        }
        ledger
    }
}

/// The logs of `homes`, in an order that does not depend on the file system.
fn find(homes: &[Home]) -> (Vec<LogFile>, Vec<Warning>) {
    let (mut logs, mut warnings) = (Vec::new(), Vec::new());
    for home in homes {
        let (found, errors) = log::list(home);
        if found.is_empty() {
            warnings.push(Warning::NoLogs {
                searched: home.log_folders().into(),
            });
        }
        logs.extend(found);
        warnings.extend(errors.into_iter().map(|error| {
            Warning::Unreadable {
                file: error.path().unwrap_or(home.path()).to_owned(),
                cause: error
                    .io_error()
                    .map_or_else(|| error.to_string(), ToString::to_string),
            }
        }));
    }
    logs.sort_unstable_by(|left, right| left.path.as_os_str().cmp(right.path.as_os_str()));
    logs.dedup_by(|left, right| left.path.as_os_str() == right.path.as_os_str());
    (logs, warnings)
}
