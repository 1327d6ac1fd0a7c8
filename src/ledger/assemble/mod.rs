//! Joins the digests of some logs into threads, counting each request once and pricing it.

mod unlogged;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::projects::Projects;
use super::{Ledger, flaws, lineage, pricing};
use crate::catalog::PriceList;
use crate::model::{
    Agent, Compaction, Digest, Evidence, Header, History, Kind, LogPlace, LoggedContext,
    LoggedRequest, LoggedSpawn, OWN_PERSON, Provenance, Quota, Request, SideRequest, Span, Spawn,
    StartedBy, Thread, Warning,
};

/// What was read from one log, and where that log is.
#[derive(Clone, Copy)]
pub(super) struct Log<'a> {
    pub path: &'a Path,
    pub provenance: Provenance,
    pub person: Option<&'a Arc<str>>,
    pub digest: &'a Digest,
    pub context: &'a LoggedContext,
    /// Readings that the agent gave to its status line instead of its log.
    pub reported_quotas: &'a [Quota],
}

/// How much of what belongs together is at hand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// All logs that share a request. A copy whose original is not among them counts.
    Families,
    /// Only the logs of some sessions. What they copied from other sessions does not count.
    Sessions,
}

/// The logs of one thread: copies in several places, or the further files of a reverted thread.
struct ThreadLogs<'a> {
    header: &'a Header,
    logs: Vec<Log<'a>>,
    /// Those that were made for this thread, in whichever log they are.
    side_requests: Vec<(Log<'a>, &'a SideRequest)>,
}

type AllLogs<'a> = BTreeMap<&'a str, ThreadLogs<'a>>;

/// A response that may be recorded in several logs.
struct Response<'a> {
    /// The thread that made it, and its record there.
    owner: &'a ThreadLogs<'a>,
    record: &'a LoggedRequest,
    /// The record with the final counts.
    fullest: &'a LoggedRequest,
}

pub(super) fn ledger(
    mut logs: Vec<Log<'_>>,
    extent: Extent,
    projects: &Projects,
    prices: &PriceList,
) -> Ledger {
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
            side_requests: Vec::new(),
        });
        // A copy whose first line is broken knows only its id.
        if own.header.folder.path.is_empty() {
            own.header = header;
        }
        own.logs.push(log);
    }

    assign_side_requests(&mut all);

    let responses = responses(&all, extent);
    let mut threads: Vec<Thread> = all
        .values()
        .map(|logs| logs.thread(&all, &responses))
        .collect();
    for (thread, logs) in threads.iter_mut().zip(all.values()) {
        warnings.extend(logs.doubt(&all, extent));
        // A session that is read while it runs may have a child whose log has yet to begin.
        if extent == Extent::Families || !thread.in_turn {
            thread.missing_children = logs.missing_children(&all);
        }
    }
    let headers: Vec<&Header> = all.values().map(|logs| logs.header).collect();
    lineage::link(&mut threads, &headers, &mut warnings);
    lineage::name_sessions(&mut threads, &headers, projects);
    pricing::price(&mut threads, prices);
    let mut ledger = Ledger { threads, warnings };
    for (position, logs) in all.values().enumerate() {
        ledger.threads[position].unexplained_tokens =
            logs.unexplained_tokens(&ledger, &ledger.threads[position]);
    }
    ledger
}

/// A request for a thread whose log is missing stays with the thread that logged it.
fn assign_side_requests(all: &mut AllLogs<'_>) {
    let mut assigned = Vec::new();
    for (&id, own) in all.iter() {
        for log in &own.logs {
            assigned.extend(log.digest.side_requests.iter().map(|side| {
                let named = side.thread.as_deref();
                let thread = named.filter(|named| all.contains_key(named));
                (thread.unwrap_or(id), (*log, side))
            }));
        }
    }
    for (thread, request) in assigned {
        (all.entry(thread)).and_modify(|own| own.side_requests.push(request));
    }
}

/// Each recorded response, by its key. An ordinary request beats a side request with the same key.
fn responses<'a>(all: &'a AllLogs<'a>, extent: Extent) -> HashMap<u64, Response<'a>> {
    let ordinary = all.values().flat_map(|own| {
        let requests = own.digests().flat_map(|digest| &digest.requests);
        requests.map(move |request| (own, request, true))
    });
    let side = all.values().flat_map(|own| {
        (own.side_requests.iter()).map(move |(_, side)| (own, &side.request, false))
    });
    let records = ordinary.clone().map(|(_, request, _)| request);
    let records = records.filter(|request| request.evidence == Evidence::Record);
    let mut responses: HashMap<u64, Response<'a>> = HashMap::default();
    responses.reserve(records.count());
    for (owner, record, is_ordinary) in ordinary.chain(side) {
        if record.evidence != Evidence::Record
            || (record.may_be_copied && extent == Extent::Sessions)
        {
            continue;
        }
        let known = responses.entry(record.key).or_insert(Response {
            owner,
            record,
            fullest: record,
        });
        if std::ptr::eq(known.record, record) {
            continue;
        }
        if record.completeness() > known.fullest.completeness() {
            known.fullest = record;
        }
        let is_first_maker = match is_ordinary {
            true => owner.claim_to(record) < known.owner.claim_to(known.record),
            false => known.record.may_be_copied && !record.may_be_copied,
        };
        if is_first_maker {
            (known.owner, known.record) = (owner, record);
        }
    }
    responses
}

impl<'a> ThreadLogs<'a> {
    fn digests(&self) -> impl Iterator<Item = &'a Digest> + Clone {
        self.logs.iter().map(|log| log.digest)
    }

    fn life(&self) -> Option<Span> {
        let lives = self.digests().filter_map(|digest| digest.life);
        lives.reduce(Span::union)
    }

    /// The thread with the lowest claim made the response. Where a copy is not marked and keeps its
    /// time, the original is taken to be in the parent, or else in the thread that ended first.
    fn claim_to(&self, record: &LoggedRequest) -> impl PartialOrd + use<'a> {
        let end = self.life().map(|life| life.end);
        (record.may_be_copied, record.at, self.header.depth, end)
    }

    fn thread(&self, all: &AllLogs<'a>, responses: &HashMap<u64, Response<'_>>) -> Thread {
        let header = self.header;
        let latest = self.logs.iter().max_by_key(|log| {
            (
                log.provenance == Provenance::LogOnDisk,
                log.digest.side_requests.is_empty() || !log.digest.requests.is_empty(),
                log.digest.life.map(|life| life.end),
            )
        });
        let life = self.life();
        let spawn = header
            .parent
            .as_deref()
            .and_then(|parent| all.get(parent)?.spawn_of(header));
        let requests = self.distinct_requests(all, responses);
        let first_request = requests.iter().find(|request| request.kind == header.kind);
        let first_set = || self.digests().find_map(|digest| digest.conditions.first());
        let person = self.logs[0].person;
        // Another person's quota is not the user's.
        let with_quota =
            (self.logs.iter()).filter(|_| person.is_none_or(|person| **person == *OWN_PERSON));
        let reported = with_quota.clone().take(1).map(|log| log.reported_quotas);
        let logged = with_quota.map(|log| log.digest.timeline.quotas.as_slice());
        let asked_role = || spawn.as_ref()?.request.agent_type.clone();
        Thread {
            id: header.id.clone(),
            agent: header.agent,
            kind: header.kind,
            role: match header.agent {
                Agent::Codex => header.role.clone(),
                // Older releases name the role only in the parent's call.
                Agent::Claude => header.role.clone().or_else(asked_role),
            },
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
            unlogged_compactions: self.unlogged_compactions(&requests),
            unlogged_tool_requests: (self.digests().map(|digest| digest.unlogged_tool_requests))
                .max()
                .unwrap_or(0),
            requests,
            life,
            turns: self.turns(life),
            in_turn: latest.is_some_and(|log| log.digest.in_turn),
            edits: self.merged(|digest| &digest.timeline.edits),
            quotas: logged.chain(reported).flatten().copied().collect(),
            contexts: self.logs.iter().map(|log| log.context.clone()).collect(),
            ..Thread::default()
        }
    }

    /// In order of time, and not yet priced.
    fn distinct_requests(
        &self,
        all: &AllLogs<'a>,
        responses: &HashMap<u64, Response<'_>>,
    ) -> Vec<Request> {
        // The record with the final counts, if `record` is the one that stands for its response.
        let counted = |record: &LoggedRequest| {
            let response = responses.get(&record.key)?;
            std::ptr::eq(response.record, record).then_some(response.fullest)
        };
        let mut distinct = Vec::with_capacity(self.logs[0].digest.requests.len());
        let mut seen = HashSet::default();
        for (number, log) in (0..).zip(&self.logs) {
            let copied = self.keys_before(log.digest, all);
            // Totals that restart can truly repeat within a file, so the n-th matches only the n-th.
            let mut repeats: HashMap<u64, u32> = HashMap::default();
            for (position, logged) in (0..).zip(&log.digest.requests) {
                let counts = match logged.evidence {
                    Evidence::Retracted => None,
                    Evidence::Record => counted(logged),
                    _ if logged.may_be_copied && copied.contains(&logged.key) => None,
                    _ if self.logs.len() == 1 => Some(logged),
                    _ => {
                        let nth = repeats.entry(logged.key).and_modify(|nth| *nth += 1);
                        seen.insert((logged.key, *nth.or_default()))
                            .then_some(logged)
                    }
                };
                let Some(counts) = counts else { continue };
                let polls = &log.digest.idle_polls;
                distinct.push(Request {
                    is_idle_poll: polls.binary_search(&(position as usize)).is_ok(),
                    is_outside_total: logged.compaction == Some(Compaction::Server),
                    place: Some(LogPlace {
                        log: number,
                        position,
                    }),
                    ..request(log, logged, counts, self.header.kind)
                });
            }
        }
        for (log, side) in &self.side_requests {
            let counts = counted(&side.request);
            distinct.extend(counts.map(|counts| request(log, &side.request, counts, side.kind)));
        }
        // A stable sort allocates a second list, even for one that is in order.
        if !distinct.is_sorted_by_key(|request| request.at) {
            distinct.sort_by_key(|request| request.at);
        }
        distinct
    }

    /// If a log does not mark its copied requests, they are compared with the history that it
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

    fn doubt(&self, all: &AllLogs<'a>, extent: Extent) -> Option<Warning> {
        let source = self.header.forked_from.as_ref()?;
        let is_counted_copy = |request: &LoggedRequest| {
            request.may_be_copied
                && (extent == Extent::Families || request.evidence != Evidence::Record)
        };
        let mut requests = self.digests().flat_map(|digest| &digest.requests);
        let is_in_doubt = !all.contains_key(source.as_str()) && requests.any(is_counted_copy);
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
        let by_id = |call: &LoggedSpawn| match &child.started_by {
            Some(StartedBy::Call(id)) => call.call == *id,
            Some(StartedBy::Workflow { run, .. }) => call.child_path.as_ref() == Some(run),
            None => call.child.as_ref() == Some(&child.id),
        };
        let by_path = |call: &LoggedSpawn| {
            call.child.is_none() && child.path.is_some() && call.child_path == child.path
        };
        let (digest, call) = calls
            .clone()
            .find(|(_, call)| by_id(call))
            .or_else(|| calls.clone().find(|(_, call)| by_path(call)))?;
        Some(Spawn {
            call: call.call.clone(),
            request: match &child.started_by {
                Some(StartedBy::Workflow { request, .. }) => request.clone(),
                _ => call.request.clone(),
            },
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

/// A request that has no place in a conversation yet. Its usage is that of `counts`.
fn request(log: &Log<'_>, logged: &LoggedRequest, counts: &LoggedRequest, kind: Kind) -> Request {
    Request {
        at: logged.at,
        tokens: counts.tokens,
        extras: counts.extras,
        cost: None,
        conditions: Arc::clone(&log.digest.conditions[logged.conditions as usize]),
        kind: logged.compaction.map_or(kind, |_| Kind::Compaction),
        is_idle_poll: false,
        follows_compaction: logged.follows_compaction,
        is_outside_total: true,
        is_inferred: logged.evidence == Evidence::Growth,
        is_undercounted: counts.is_undercounted,
        provenance: log.provenance,
        place: None,
    }
}
