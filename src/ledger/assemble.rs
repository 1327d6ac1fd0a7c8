//! Joins the digests of some logs into threads, counting each request once and pricing it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::projects::Projects;
use super::{Ledger, flaws, lineage, pricing};
use crate::catalog::PriceList;
use crate::model::{
    Compaction, Digest, Evidence, Header, History, Kind, LogPlace, LoggedContext, LoggedRequest,
    LoggedSpawn, OWN_PERSON, Provenance, Request, Span, Spawn, Thread, Warning,
};

/// What was read from one log, and where that log is.
#[derive(Clone, Copy)]
pub(super) struct Log<'a> {
    pub path: &'a Path,
    pub provenance: Provenance,
    pub person: Option<&'a Arc<str>>,
    pub digest: &'a Digest,
    pub context: &'a LoggedContext,
}

/// The logs of one thread: copies in several places, or the further files of a reverted thread.
struct ThreadLogs<'a> {
    header: &'a Header,
    logs: Vec<Log<'a>>,
}

type AllLogs<'a> = BTreeMap<&'a str, ThreadLogs<'a>>;

pub(super) fn ledger(mut logs: Vec<Log<'_>>, projects: &Projects, prices: &PriceList) -> Ledger {
    logs.sort_by_key(|log| (log.provenance, log.path.as_os_str()));
    let on_disk = logs
        .iter()
        .filter(|log| log.provenance == Provenance::LogOnDisk);
    let mut warnings: Vec<Warning> = on_disk
        .flat_map(|log| flaws::warnings(log.path, log.digest))
        .collect();
    let mut all = AllLogs::new();
    for log in logs {
        let Some(header) = log
            .digest
            .header
            .as_ref()
            .filter(|_| log.digest.life.is_some())
        else {
            continue;
        };
        let own = all.entry(&header.id).or_insert(ThreadLogs {
            header,
            logs: Vec::new(),
        });
        // A copy whose first line is broken knows only its id.
        if own.header.folder.path.is_empty() {
            own.header = header;
        }
        own.logs.push(log);
    }

    let owners = response_owners(&all);
    let mut threads: Vec<Thread> = all
        .values()
        .map(|logs| logs.thread(&all, &owners))
        .collect();
    warnings.extend(all.values().filter_map(|logs| logs.doubt(&all)));
    let headers: Vec<&Header> = all.values().map(|logs| logs.header).collect();
    lineage::link(&mut threads, &headers, &mut warnings);
    lineage::name_sessions(&mut threads, &headers, projects);
    pricing::price(&mut threads, prices);
    Ledger { threads, warnings }
}

/// The thread to which each recorded response is charged. A guardian's own log beats its parent's.
fn response_owners<'a>(all: &AllLogs<'a>) -> HashMap<u64, &'a str> {
    let mut owners = HashMap::default();
    let lists: [fn(&Digest) -> &[LoggedRequest]; 2] = [
        |digest| &digest.requests,
        |digest| &digest.guardian_requests,
    ];
    for list in lists {
        for (id, logs) in all {
            let requests = logs.digests().flat_map(list);
            for request in requests.filter(|request| request.evidence == Evidence::Record) {
                owners.entry(request.key).or_insert(*id);
            }
        }
    }
    owners
}

impl<'a> ThreadLogs<'a> {
    fn digests(&self) -> impl Iterator<Item = &'a Digest> + Clone {
        self.logs.iter().map(|log| log.digest)
    }

    fn thread(&self, all: &AllLogs<'a>, owners: &HashMap<u64, &str>) -> Thread {
        let header = self.header;
        let latest = self.logs.iter().max_by_key(|log| {
            (
                log.provenance == Provenance::LogOnDisk,
                log.digest.life.map(|life| life.end),
            )
        });
        let life = self
            .digests()
            .filter_map(|digest| digest.life)
            .reduce(Span::union);
        let spawn = header
            .parent
            .as_deref()
            .and_then(|parent| all.get(parent)?.spawn_of(header));
        let requests = self.distinct_requests(all, owners);
        let first_request = requests.iter().find(|request| request.kind == header.kind);
        let first_set = || self.digests().find_map(|digest| digest.conditions.first());
        let person = self.logs[0].person;
        // Another person's quota is not the user's.
        let with_quota = self
            .digests()
            .filter(|_| person.is_none_or(|person| **person == *OWN_PERSON));
        Thread {
            id: header.id.clone(),
            kind: header.kind,
            role: header.role.clone(),
            folder: header.folder.path.clone(),
            provider: header.provider.clone(),
            person: person.cloned(),
            log: latest.map(|log| log.path.to_path_buf()).unwrap_or_default(),
            unattended: header.unattended,
            is_spawned: header.depth > 0,
            history: self.history(spawn.as_ref()),
            spawn,
            first_conditions: first_request
                .map(|request| &request.conditions)
                .or_else(first_set)
                .cloned(),
            requests,
            life,
            turns: self.turns(life),
            in_turn: latest.is_some_and(|log| log.digest.in_turn),
            edits: self.merged(|digest| &digest.timeline.edits),
            quotas: with_quota
                .flat_map(|digest| digest.timeline.quotas.iter().copied())
                .collect(),
            contexts: self.logs.iter().map(|log| log.context.clone()).collect(),
            unlogged_compactions: self
                .digests()
                .map(|digest| digest.unlogged_compactions)
                .max()
                .unwrap_or(0),
            ..Thread::default()
        }
    }

    /// In order of time, and not yet priced.
    fn distinct_requests(&self, all: &AllLogs<'a>, owners: &HashMap<u64, &str>) -> Vec<Request> {
        let mut distinct = Vec::with_capacity(self.logs[0].digest.requests.len());
        let mut seen = HashSet::default();
        for (number, log) in (0..).zip(&self.logs) {
            let copied = self.keys_before(log.digest, all);
            // Totals that restart can truly repeat within a file, so the n-th matches only the n-th.
            let mut repeats: HashMap<u64, u32> = HashMap::default();
            let own = (0..)
                .map(|position| {
                    Some(LogPlace {
                        log: number,
                        position,
                    })
                })
                .zip(&log.digest.requests);
            let guardians = log
                .digest
                .guardian_requests
                .iter()
                .map(|request| (None, request));
            for (place, request) in own.chain(guardians) {
                let counts = match request.evidence {
                    Evidence::Retracted => false,
                    Evidence::Record => {
                        owners[&request.key] == self.header.id && seen.insert((request.key, 0))
                    }
                    _ if request.may_be_copied && copied.contains(&request.key) => false,
                    _ if self.logs.len() == 1 => true,
                    _ => {
                        let nth = repeats.entry(request.key).and_modify(|nth| *nth += 1);
                        seen.insert((request.key, *nth.or_default()))
                    }
                };
                if counts {
                    distinct.push(self.request(log, place, request));
                }
            }
        }
        distinct.sort_by_key(|request| request.at);
        distinct
    }

    fn request(&self, log: &Log<'_>, place: Option<LogPlace>, logged: &LoggedRequest) -> Request {
        let is_poll = |place: LogPlace| {
            log.digest
                .idle_polls
                .binary_search(&(place.position as usize))
                .is_ok()
        };
        Request {
            at: logged.at,
            tokens: logged.tokens,
            cost: None,
            conditions: Arc::clone(&log.digest.conditions[logged.conditions as usize]),
            kind: match place {
                None => Kind::Guardian,
                Some(_) if logged.compaction.is_some() => Kind::Compaction,
                Some(_) => self.header.kind,
            },
            is_idle_poll: place.is_some_and(is_poll),
            follows_compaction: logged.follows_compaction,
            is_outside_total: place.is_none() || logged.compaction == Some(Compaction::Server),
            is_inferred: logged.evidence == Evidence::Growth,
            provenance: log.provenance,
            place,
        }
    }

    /// Where a log cannot tell its copies itself, they are compared with the history that it
    /// continues: the thread that it was forked from, and this thread's earlier files.
    fn keys_before(&self, digest: &Digest, all: &AllLogs<'a>) -> HashSet<u64> {
        if !digest.may_hold_copies() {
            return HashSet::default();
        }
        let began = |digest: &Digest| digest.life.map(|life| life.start);
        let earlier = self.digests().filter(|other| began(other) < began(digest));
        let source = self
            .header
            .forked_from
            .as_deref()
            .and_then(|source| all.get(source));
        source
            .into_iter()
            .flat_map(Self::digests)
            .chain(earlier)
            .flat_map(Digest::repeatable_keys)
            .collect()
    }

    fn doubt(&self, all: &AllLogs<'a>) -> Option<Warning> {
        let source = self.header.forked_from.as_ref()?;
        let is_in_doubt =
            !all.contains_key(source.as_str()) && self.digests().any(Digest::may_hold_copies);
        is_in_doubt.then(|| Warning::UncertainFork {
            thread: self.header.id.clone(),
            source_thread: source.clone(),
        })
    }

    /// The call in this thread that started `child`.
    fn spawn_of(&self, child: &Header) -> Option<Spawn> {
        let calls = self
            .digests()
            .flat_map(|digest| digest.spawns.iter().map(move |call| (digest, call)));
        let by_id = |call: &LoggedSpawn| call.child.as_ref() == Some(&child.id);
        let by_path = |call: &LoggedSpawn| {
            call.child.is_none() && child.path.is_some() && call.child_path == child.path
        };
        let (digest, call) = calls
            .clone()
            .find(|(_, call)| by_id(call))
            .or_else(|| calls.clone().find(|(_, call)| by_path(call)))?;
        Some(Spawn {
            request: call.request.clone(),
            tier: call.tier,
            parent: Arc::clone(&digest.conditions[call.conditions as usize]),
        })
    }

    fn history(&self, spawn: Option<&Spawn>) -> History {
        // Some releases accept a number of turns and then copy everything.
        let copied_all = self.digests().any(|digest| digest.has_whole_copy);
        match spawn.and_then(|spawn| spawn.request.history) {
            _ if self.header.forked_from.is_none() => History::None,
            Some(turns @ History::Turns(_)) if !copied_all => turns,
            _ => History::All,
        }
    }

    /// The oldest releases do not log turns, and their threads count as at work throughout.
    fn turns(&self, life: Option<Span>) -> Vec<Span> {
        let mut turns = self.merged(|digest| &digest.timeline.turns);
        turns.dedup_by(|later, earlier| {
            let is_same_turn = later.start == earlier.start;
            if is_same_turn {
                *earlier = *later;
            }
            is_same_turn
        });
        if turns.is_empty() {
            life.into_iter().collect()
        } else {
            turns
        }
    }

    fn merged<T: Clone + Ord + 'a>(&self, list: impl Fn(&'a Digest) -> &'a Vec<T>) -> Vec<T> {
        let mut merged: Vec<T> = self.digests().flat_map(list).cloned().collect();
        merged.sort_unstable();
        merged.dedup();
        merged
    }
}
