//! Brings the database up to date with the logs on disk, reading only what has changed.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::{HashMap, HashSet};
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;

use super::{Detail, Sources, Urgency};
use crate::agents::{Home, LogFile, RULES_VERSION, Scan, Stamp};
use crate::model::{Agent, Warning};
use crate::store::logs::{LogId, LogOrigin, LogScope, NewLog, STALE_STAMP, StoredLog};
use crate::store::{Store, StoreError};
use crate::sys::paths::real_path;

/// So many logs are stored at a time. This limits both the work that a kill loses and the time that
/// other writers wait.
const BATCH: usize = 256;

/// A session that has been quiet for longer is looked at only by a full listing.
const RESUMED_WITHIN: SignedDuration = SignedDuration::from_hours(3 * 24);
/// A folder's time is coarse, and a new log's first line may be unfinished at first.
pub const FOLDER_SLACK: SignedDuration = SignedDuration::from_mins(1);

/// Reading the context takes as long again as counting. So a report that only counts leaves it to
/// the first one that needs it, if there is more than this to read.
const MOST_BYTES_WITH_CONTEXT: u64 = 500_000_000;

/// How far a read has come, in files.
#[derive(Clone, Copy, Debug)]
pub struct IntakeProgress {
    pub done: usize,
    pub total: usize,
}

/// Returns the logs that count for `sources`, and any errors in finding them. A database that
/// `is_kept` gets all that a later run may need.
pub(super) fn update(
    store: &mut Store,
    sources: Sources<'_>,
    is_kept: bool,
) -> Result<(LogScope, Vec<Warning>), StoreError> {
    let (mut origins, mut warnings) = (Vec::new(), Vec::new());
    for home in sources.homes {
        let origin = origin_of(store, home, sources.with_history)?;
        origins.push(origin.id);
        let mut intake = Intake {
            store,
            home,
            origin,
            is_kept,
            sources,
        };
        match sources.urgency {
            Urgency::OnlyRecent {
                since,
                logs,
                skipped,
            } => intake.take_recent(since, logs, skipped)?,
            _ => warnings.extend(intake.take_all()?),
        }
    }
    let known = store.snapshot()?.origins()?;
    let is_asked_for = |agent| sources.homes.iter().any(|home| home.agent() == agent);
    for origin in known {
        match &origin.home {
            None if sources.with_history && is_asked_for(origin.agent) => origins.push(origin.id),
            // A folder that is not the user's own home is stored only as a cache.
            Some(home)
                if !origin.keeps_history
                    && !origins.contains(&origin.id)
                    && !Path::new(home).exists() =>
            {
                let changes = store.change_logs()?;
                changes.forget_origin(origin.id)?;
                changes.remove_unused()?;
                changes.commit()?;
            }
            _ => {}
        }
    }
    let scope = LogScope {
        origins,
        with_history: sources.with_history,
    };
    Ok((scope, warnings))
}

pub fn origin_of(store: &mut Store, home: &Home, is_own: bool) -> Result<LogOrigin, StoreError> {
    let place = real_path(home.path());
    let (known, name) = (store.snapshot()?.origins()?, place.to_string_lossy());
    let agent = home.agent();
    if !known.iter().any(|origin| origin.is_home(agent, &name)) {
        // The home may have been moved, and a link left in its place.
        let leads_here = |origin: &&LogOrigin| {
            let old = origin.home.as_ref().filter(|_| origin.agent == agent);
            old.is_some_and(|old| real_path(old.as_ref()) == place)
        };
        if let Some(moved) = known.iter().find(leads_here) {
            store.move_home(moved.id, &name)?;
        }
    }
    store.home_origin(agent, &name, is_own)
}

/// A scan that goes on from what was stored. Under other rules it starts again.
pub fn resume(agent: Agent, stored: &StoredLog) -> Result<Scan, StoreError> {
    let scan = stored
        .reader(RULES_VERSION)
        .unwrap_or_else(|| Scan::new(agent, true));
    Ok(scan.resumed(stored.digest()?, stored.context()?))
}

pub fn encode(home: &Home, log: &LogFile, scan: &Scan) -> NewLog {
    let path = path_in(home, log);
    let stamp = scan
        .stamp()
        .map_or(STALE_STAMP, |stamp| stamp.key(path, scan.reads_context()));
    let path = path.to_string_lossy().into_owned();
    NewLog::new(
        path,
        Some(stamp),
        scan.length(),
        scan.digest(),
        scan.context(),
    )
}

/// Paths are stored within their home, which may be reached under several names.
fn path_in<'a>(home: &Home, log: &'a LogFile) -> &'a Path {
    // Every log is checked on every run, and comparing paths by their parts is slow.
    let as_text = || {
        let rest = log.path.to_str()?.strip_prefix(home.path().to_str()?)?;
        Some(Path::new(rest.strip_prefix(MAIN_SEPARATOR)?))
    };
    as_text().unwrap_or_else(|| log.path.strip_prefix(home.path()).unwrap_or(&log.path))
}

struct Intake<'a> {
    store: &'a mut Store,
    home: &'a Home,
    origin: LogOrigin,
    is_kept: bool,
    sources: Sources<'a>,
}

impl Intake<'_> {
    fn take_all(&mut self) -> Result<Vec<Warning>, StoreError> {
        // This comes before the listing, so a log that another process adds meanwhile is not taken for gone.
        let stored = self.store.snapshot()?.stamps(self.origin.id)?;
        let listed_at = Timestamp::now();
        let (mut logs, warnings) = self.home.logs(None);

        let known: HashSet<u64> = stored.iter().map(|(stamp, _)| *stamp).collect();
        let (home, needs_context) = (self.home, self.sources.detail == Detail::Context);
        // The stamp of a log's row if that is up to date, and otherwise the bytes to read.
        let state = |log: &LogFile| {
            let (stamp, path) = (Stamp::of(log).map_err(|_| 0_u64)?, path_in(home, log));
            let mut keys = [true, needs_context]
                .into_iter()
                .map(|with_context| stamp.key(path, with_context));
            keys.find(|key| known.contains(key)).ok_or(stamp.length())
        };
        let states: Vec<Result<u64, u64>> = logs.par_iter().map(state).collect();
        let mut has_changed = states.iter().map(Result::is_err);
        logs.retain(|_| has_changed.next() == Some(true));
        logs.shrink_to_fit();
        let bytes: u64 = states.iter().filter_map(|state| state.err()).sum();
        if logs.is_empty() && states.len() == stored.len() {
            return Ok(warnings);
        }
        let current: HashSet<u64> = states.into_iter().flatten().collect();
        let outdated = stored
            .into_iter()
            .filter(|(stamp, _)| !current.contains(stamp));
        let mut outdated: HashMap<LogId, u64> = outdated.map(|(stamp, id)| (id, stamp)).collect();

        let with_context = needs_context || (self.is_kept && bytes <= MOST_BYTES_WITH_CONTEXT);
        self.read(&logs, with_context, &mut outdated)?;
        let changes = self.store.change_logs()?;
        for (id, stamp) in outdated {
            changes.mark_gone(id, stamp)?;
        }
        changes.finish_listing(self.origin.id, listed_at)?;
        changes.commit()?;
        Ok(warnings)
    }

    fn take_recent(
        &mut self,
        since: Timestamp,
        named: &[PathBuf],
        skipped: &[PathBuf],
    ) -> Result<(), StoreError> {
        let (home, origin) = (self.home, self.origin.id);
        let snapshot = self.store.snapshot()?;
        let earlier = since.checked_sub(RESUMED_WITHIN).unwrap_or(since);
        let listed_at = snapshot
            .listed_at(origin)?
            .and_then(|at| at.checked_sub(FOLDER_SLACK).ok());
        let (mut logs, _) = home.logs(listed_at.max(Some(earlier)));
        let known = snapshot
            .paths_written_since(origin, earlier)?
            .into_iter()
            .map(|path| home.path().join(path));
        let named = named
            .iter()
            .filter(|path| path.starts_with(home.path()))
            .cloned();
        logs.extend(known.chain(named).map(|path| home.log(path)));
        logs.sort_unstable_by(|left, right| left.path.as_os_str().cmp(right.path.as_os_str()));
        logs.dedup();
        logs.retain(|log| !skipped.contains(&log.path));

        let most_age = Timestamp::now().duration_since(since).unsigned_abs();
        let mut changed = Vec::new();
        for log in logs {
            if let Ok(stamp) = Stamp::of(&log)
                && stamp.age() <= most_age
                && let path = path_in(home, &log)
                && !snapshot.has_stamp(origin, stamp.key(path, true))?
                && !snapshot.has_stamp(origin, stamp.key(path, false))?
            {
                changed.push(log);
            }
        }
        drop(snapshot);
        self.read(&changed, self.is_kept, &mut HashMap::default())
    }

    /// Reads and stores `logs`, and takes their earlier rows off `outdated`.
    fn read(
        &mut self,
        logs: &[LogFile],
        with_context: bool,
        outdated: &mut HashMap<LogId, u64>,
    ) -> Result<(), StoreError> {
        let (home, is_kept, sources) = (self.home, self.is_kept, self.sources);
        let done = AtomicUsize::new(0);
        let read = |(log, stored): (&LogFile, Option<StoredLog>)| {
            let mut scan = match &stored {
                Some(stored) => resume(log.agent, stored)?,
                None if is_kept => Scan::new(log.agent, with_context),
                None => Scan::new(log.agent, with_context).for_once(),
            };
            if sources.detail == Detail::Context {
                scan = scan.with_context();
            }
            scan.refresh(log);
            (sources.progress)(IntakeProgress {
                done: done.fetch_add(1, Ordering::Relaxed) + 1,
                total: logs.len(),
            });
            let encoded = encode(home, log, &scan);
            Ok(if is_kept {
                encoded.with_reader(RULES_VERSION, &scan)
            } else {
                encoded
            })
        };
        let mut unstored = Vec::new();
        for batch in logs.chunks(BATCH) {
            let earlier = self.earlier_rows(batch)?;
            for stored in earlier.iter().flatten() {
                outdated.remove(&stored.id);
            }
            let (store, origin) = (&mut *self.store, &self.origin);
            // Logs differ a thousandfold in size, so the threads take them one at a time.
            let (stored, next) = rayon::join(
                || put(store, origin, &unstored),
                || {
                    batch
                        .par_iter()
                        .zip(earlier)
                        .with_max_len(1)
                        .map(read)
                        .collect::<Result<_, StoreError>>()
                },
            );
            unstored = stored.and(next)?;
        }
        put(self.store, &self.origin, &unstored)
    }

    fn earlier_rows(&mut self, logs: &[LogFile]) -> Result<Vec<Option<StoredLog>>, StoreError> {
        let snapshot = self.store.snapshot()?;
        let row = |log| {
            let id = snapshot.log_at(self.origin.id, &path_in(self.home, log).to_string_lossy())?;
            id.map(|id| snapshot.resumable_log(id)).transpose()
        };
        logs.iter().map(row).collect()
    }
}

fn put(store: &mut Store, origin: &LogOrigin, logs: &[NewLog]) -> Result<(), StoreError> {
    if logs.is_empty() {
        return Ok(());
    }
    let changes = store.change_logs()?;
    logs.iter().try_for_each(|log| changes.put(origin, log))?;
    changes.commit()
}
