//! Keeps the ledger of a few sessions up to date, and leaves every other log unread.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use rayon::prelude::*;

use super::headers::Headers;
use super::listing::Listing;
use crate::agents::{Home, LogFile, Scan};
use crate::catalog::PriceList;
use crate::ledger::Ledger;
use crate::ledger::lookup::{LookupError, part_of_id};
use crate::model::{Header, Warning};

/// Any log that is younger than a resumed session may be part of it. The search goes on for this
/// long at a time, oldest first, so that the session shows at once in a home of any size.
const SEARCH_SLICE: Duration = Duration::from_millis(100);

pub struct Follower {
    headers: Headers,
    /// The logs that were read last.
    scans: BTreeMap<LogFile, Scan>,
    listing: Listing,
    /// The sessions that were read last.
    roots: BTreeSet<String>,
    /// Their logs, unless a log has since come or gone.
    members: Option<Vec<LogFile>>,
    has_news: bool,
    has_read: bool,
}

impl Follower {
    pub fn new(homes: &[Home]) -> Self {
        let mut listing = Listing::new(homes);
        listing.poll();
        Self {
            headers: Headers::default(),
            scans: BTreeMap::new(),
            listing,
            roots: BTreeSet::new(),
            members: None,
            has_news: true,
            has_read: false,
        }
    }

    /// Whether any log has changed since the last poll, or there is more to read.
    pub fn poll(&mut self) -> bool {
        let changed = self.listing.poll();
        for log in &changed {
            if self.headers.get(log).is_none() || !self.listing.has(log) {
                self.headers.retry(log);
                self.members = None;
            }
            self.has_news |= self.members.as_ref().is_none_or(|own| own.contains(log));
        }
        self.has_news || !changed.is_empty()
    }

    /// The sessions in which a log was written within `period`: the folder of each, by its root.
    pub fn written_within(&mut self, period: Duration) -> BTreeMap<String, String> {
        self.sessions_of(self.listing.written_within(period))
    }

    /// The root of the one session in which some thread's id contains `part`.
    pub fn find_session(&mut self, part: &str) -> Result<String, LookupError> {
        let part = part_of_id(part);
        let mut logs: Vec<LogFile> = self.listing.logs().collect();
        let headers = &mut self.headers;
        headers.load(logs.iter().filter(|log| log.named_thread().is_none()));
        logs.retain(|log| {
            let thread = headers.thread(log);
            thread.is_some_and(|id| id.to_lowercase().contains(&part))
        });
        let mut sessions: Vec<String> = self.sessions_of(logs).into_keys().collect();
        match sessions.len() {
            0 => Err(LookupError::NoMatch(part)),
            1 => Ok(sessions.remove(0)),
            _ => Err(LookupError::Ambiguous { part, sessions }),
        }
    }

    /// The ledger of the sessions of `roots`, or `None` if the last one still holds.
    pub fn read(&mut self, roots: BTreeSet<String>, prices: &PriceList) -> Option<Ledger> {
        if roots != self.roots {
            (self.roots, self.members, self.has_news) = (roots, None, true);
        }
        if !std::mem::take(&mut self.has_news) {
            return None;
        }
        let logs = self.members.clone().unwrap_or_else(|| self.find_members());
        let mut known = std::mem::take(&mut self.scans);
        let with_scan = |log: LogFile| {
            let scan = known.remove(&log);
            let scan = scan.unwrap_or_else(|| Scan::new(log.agent, false));
            (log, scan)
        };
        self.scans = logs.into_iter().map(with_scan).collect();
        self.scans.par_iter_mut().for_each(|(log, scan)| {
            scan.refresh(log);
        });
        Some(super::assemble(
            self.scans
                .iter()
                .map(|(log, scan)| (log.path.as_path(), scan)),
            prices,
        ))
    }

    fn find_members(&mut self) -> Vec<LogFile> {
        // The first ledger is always complete, because some callers read only once.
        let is_first = !std::mem::replace(&mut self.has_read, true);
        let deadline = (!is_first).then(|| Instant::now() + SEARCH_SLICE);
        let roots: Vec<&str> = self.roots.iter().map(String::as_str).collect();
        let mut logs = self.listing.logs().collect();
        let is_whole = self.headers.keep_members(&roots, &mut logs, deadline);
        (self.members, self.has_news) = (is_whole.then(|| logs.clone()), !is_whole);
        logs
    }

    /// Any errors in finding logs.
    pub fn warnings(&self) -> &[Warning] {
        &self.listing.warnings
    }

    /// Climbs from each of `logs` to its root, reading the first lines on the way.
    fn sessions_of(&mut self, logs: Vec<LogFile>) -> BTreeMap<String, String> {
        let headers = &mut self.headers;
        headers.load(&logs);
        let mut waiting: Vec<Header> = logs
            .iter()
            .filter_map(|log| headers.get(log).cloned())
            .collect();
        let mut seen: HashSet<String> = waiting.iter().map(|header| header.id.clone()).collect();
        let mut sessions = BTreeMap::new();
        let mut by_thread: Option<HashMap<String, LogFile>> = None;
        let index = || {
            let named = |log: LogFile| Some((log.named_thread()?.to_owned(), log));
            self.listing.logs().filter_map(named).collect()
        };
        while let Some(header) = waiting.pop() {
            let folder = header.folder.path;
            let Some(parent) = header.parent else {
                sessions.insert(header.id, folder);
                continue;
            };
            let root = header.session.filter(|root| *root != header.id);
            let owner = root.unwrap_or(parent);
            if !seen.insert(owner.clone()) {
                continue;
            }
            let log = by_thread.get_or_insert_with(index).get(&owner);
            headers.load(log);
            match log.and_then(|log| headers.get(log)) {
                Some(header) => waiting.push(header.clone()),
                // Its log is gone, and its children are still a session.
                None => drop(sessions.insert(owner, folder)),
            }
        }
        sessions
    }
}
