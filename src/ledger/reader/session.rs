//! Reads one session, at a cost that does not grow with the size of the home.
//!
//! The log of a Codex child does not show in its name whose it is, and reading every first line is
//! slow. But a child is created while its parent is working, and a folder that has not changed has
//! no new log.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use foldhash::HashSet;
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;

use super::headers::Headers;
use crate::agents::codex::log::birth;
use crate::agents::{Home, LogFile, RULES_VERSION, Scan};
use crate::catalog::PriceList;
use crate::ledger::Ledger;
use crate::ledger::stored::intake;
use crate::model::{Digest, Span};
use crate::store::logs::{LogOrigin, LogQuery, LogScope};
use crate::store::{Store, StoreError};

/// A spawn is waiting for the hook, so we do not wait long for a busy database.
const PATIENCE: Duration = Duration::from_millis(20);
/// Clocks get set, and a log may appear some time after its first line was made.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_hours(1);
/// With no more new logs than this, it is quick to read all their first lines.
const FEW_LOGS: usize = 64;
/// Storing takes longer than reading so many bytes again.
const WORTH_STORING_BYTES: u64 = 1 << 20;

/// Reads the thread `root` and its descendants, as often as wanted. Each time it reads only what is new.
#[derive(Debug)]
pub struct SessionReader {
    home: Home,
    root: String,
    data_folder: Option<PathBuf>,
    headers: Headers,
    members: BTreeMap<PathBuf, Member>,
    /// The stored history of the session's deleted logs.
    deleted: Vec<Scan>,
    /// Every log of the session that existed at this time is among `members`.
    searched_at: Option<Timestamp>,
}

#[derive(Debug)]
struct Member {
    scan: Scan,
    /// The length that the database has.
    stored_length: Option<u64>,
}

impl SessionReader {
    /// With a `data_folder`, it goes on from what the ledger has, and stores what it reads.
    pub fn session(home: &Home, root: &str, data_folder: Option<&Path>) -> Self {
        Self {
            home: home.clone(),
            root: root.to_owned(),
            data_folder: data_folder.map(Path::to_owned),
            headers: Headers::default(),
            members: BTreeMap::new(),
            deleted: Vec::new(),
            searched_at: None,
        }
    }

    /// The answer is right without the database, so a database error only makes this slower.
    pub fn read(&mut self, prices: &PriceList) -> Ledger {
        let stored = self
            .data_folder
            .clone()
            .and_then(|folder| self.load(&folder).ok());
        let (last_search, now) = (self.searched_at, Timestamp::now());
        self.refresh();
        self.find_new_members();
        self.searched_at = Some(now);
        if let Some((mut store, origin)) = stored {
            let unstored = |member: &Member| {
                member
                    .scan
                    .length()
                    .abs_diff(member.stored_length.unwrap_or(0))
            };
            if self.members.values().map(unstored).sum::<u64>() >= WORTH_STORING_BYTES
                || last_search.is_none_or(|at| now.duration_since(at) > CLOCK_SLACK)
            {
                let _ = self.store(&mut store, &origin, now);
            }
            store.skip_checkpoint();
        }
        let on_disk = self
            .members
            .iter()
            .map(|(path, member)| (path.as_path(), &member.scan));
        super::assemble(
            on_disk.chain(self.deleted.iter().map(|scan| (Path::new(""), scan))),
            prices,
        )
    }

    fn load(&mut self, folder: &Path) -> Result<(Store, LogOrigin), StoreError> {
        let mut store = Store::open(folder, PATIENCE)?;
        let origin = intake::origin_of(&mut store, &self.home, true)?;
        if self.searched_at.is_some() {
            return Ok((store, origin));
        }
        let snapshot = store.snapshot()?;
        let scope = LogScope {
            origins: vec![origin.id],
            with_history: true,
        };
        let mut family = Vec::new();
        for id in snapshot
            .families(&scope, LogQuery::Thread(&self.root))?
            .concat()
        {
            let stored = snapshot.resumable_log(id)?;
            family.push((intake::resume(self.home.agent(), &stored)?, stored));
        }
        self.searched_at = snapshot.searched_at(origin.id, &self.root)?;
        drop(snapshot);

        // A family may also hold the session that this one was forked from.
        let headers = family
            .iter()
            .filter_map(|(scan, _)| scan.digest().header.as_ref());
        let own: HashSet<String> = super::headers::descendants(&[&self.root], headers)
            .into_iter()
            .map(str::to_owned)
            .collect();
        family.retain(|(scan, _)| scan.digest().thread().is_some_and(|id| own.contains(id)));
        for (scan, stored) in family {
            if stored.has_file {
                let member = Member {
                    scan,
                    stored_length: Some(stored.length),
                };
                self.members
                    .insert(self.home.path().join(stored.path), member);
            } else {
                self.deleted.push(scan);
            }
        }
        Ok((store, origin))
    }

    fn store(
        &mut self,
        store: &mut Store,
        origin: &LogOrigin,
        searched_at: Timestamp,
    ) -> Result<(), StoreError> {
        let changes = store.change_logs()?;
        for (
            path,
            Member {
                scan,
                stored_length,
            },
        ) in &mut self.members
        {
            if scan.stamp().is_some() && stored_length.replace(scan.length()) != Some(scan.length())
            {
                let log = intake::encode(&self.home, &self.home.log(path), scan);
                changes.put(origin, &log.with_reader(RULES_VERSION, scan))?;
            }
        }
        changes.finish_search(origin.id, &self.root, searched_at)?;
        changes.commit()
    }

    fn refresh(&mut self) {
        self.members.par_iter_mut().for_each(|(path, member)| {
            member.scan.refresh(&self.home.log(path));
        });
    }

    /// Each log that is found may lead to more.
    fn find_new_members(&mut self) {
        let since = self
            .searched_at
            .and_then(|at| at.checked_sub(intake::FOLDER_SLACK).ok());
        let mut others = self.home.logs_near(&self.root, since);
        others.retain(|log| !self.members.contains_key(&log.path));
        self.headers.retry_all();
        let are_few = others.len() <= FEW_LOGS;
        let with_birth = |log: LogFile| (log.named_thread().and_then(birth), log);
        let mut others: Vec<_> = others.into_par_iter().map(with_birth).collect();
        let mut candidates = Vec::new();
        loop {
            let digests = || {
                self.members
                    .values()
                    .map(|member| member.scan.digest())
                    .chain(self.deleted.iter().map(Scan::digest))
            };
            let children = digests()
                .flat_map(|digest| &digest.spawns)
                .filter_map(|spawn| spawn.child.as_deref());
            let named = (digests().filter_map(Digest::thread))
                .chain(children)
                .chain([self.root.as_str()]);
            let births: HashSet<u64> = named.filter_map(birth).collect();
            let times = working_times(digests());
            let may_belong = |(born, _): &mut (Option<u64>, LogFile)| {
                are_few || born.is_none_or(|born| births.contains(&born) || is_during(born, &times))
            };
            candidates.extend(others.extract_if(.., may_belong).map(|(_, log)| log));
            self.headers.load(&candidates);

            let headers = self
                .headers
                .all()
                .chain(digests().filter_map(|digest| digest.header.as_ref()));
            let own = super::headers::descendants(&[&self.root], headers);
            let belongs =
                |log: &mut LogFile| self.headers.thread(log).is_some_and(|id| own.contains(id));
            let found: Vec<LogFile> = candidates.extract_if(.., belongs).collect();
            if found.is_empty() {
                return;
            }
            let member = || Member {
                scan: Scan::new(self.home.agent(), self.data_folder.is_some()),
                stored_length: None,
            };
            let found: Vec<_> = found.into_iter().map(|log| (log.path, member())).collect();
            self.members.extend(found);
            self.refresh();
        }
    }
}

/// The periods in which any of the threads was working, in milliseconds. They are widened by the
/// slack, sorted and merged.
fn working_times<'a>(digests: impl Iterator<Item = &'a Digest>) -> Vec<(i64, i64)> {
    let slack = CLOCK_SLACK.as_millis() as i64;
    let spans = digests.flat_map(|digest| match digest.timeline.turns.as_slice() {
        [] => digest.life.as_slice(),
        turns => turns,
    });
    let widened = |span: &Span| {
        (
            span.start.as_millisecond() - slack,
            span.end.as_millisecond() + slack,
        )
    };
    let mut times: Vec<(i64, i64)> = spans.map(widened).collect();
    times.sort_unstable();
    times.dedup_by(|later, earlier| {
        let overlaps = later.0 <= earlier.1;
        if overlaps {
            earlier.1 = earlier.1.max(later.1);
        }
        overlaps
    });
    times
}

fn is_during(millisecond: u64, times: &[(i64, i64)]) -> bool {
    let at = millisecond.cast_signed();
    times
        .get(times.partition_point(|(_, end)| *end < at))
        .is_some_and(|(start, _)| *start <= at)
}
