//! Joins the digests of all logs into threads, counting each request once and pricing it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::catalog::PriceList;
use crate::catalog::prices::Price;
use crate::ledger::{Ledger, lineage};
use crate::model::{
    Compaction, Digest, Evidence, Header, History, Kind, LoggedRequest, LoggedSpawn, Request, Span,
    Spawn, Thread, Warning,
};

/// The logs of one thread: copies in several homes, or the further files of a reverted thread.
struct Logs<'a> {
    header: &'a Header,
    files: Vec<(&'a Path, &'a Digest)>,
}

type AllLogs<'a> = BTreeMap<&'a str, Logs<'a>>;

/// A request, with the digest that it is from and its position there.
type Located<'a> = (&'a Digest, Option<usize>, &'a LoggedRequest);

pub(super) fn ledger<'a>(
    digests: impl Iterator<Item = (&'a Path, &'a Digest)>,
    prices: &PriceList,
    mut warnings: Vec<Warning>,
) -> Ledger {
    let mut all = AllLogs::new();
    let mut unknown_records = HashSet::default();
    for (path, digest) in digests {
        let new_types = digest
            .unknown_records
            .iter()
            .filter(|name| unknown_records.insert(*name));
        warnings.extend(new_types.map(|name| Warning::UnknownRecord {
            name: name.clone(),
            file: path.to_owned(),
        }));
        let Some(header) = digest.header.as_ref().filter(|_| digest.life.is_some()) else {
            continue;
        };
        let logs = all.entry(&header.id).or_insert(Logs {
            header,
            files: Vec::new(),
        });
        // A copy whose first line is broken knows only its id.
        if logs.header.folder.is_none() {
            logs.header = header;
        }
        logs.files.push((path, digest));
    }

    let owners = response_owners(&all);
    let logs: Vec<&Logs<'_>> = all.values().collect();
    let mut threads: Vec<Thread> = logs
        .par_iter()
        .map(|logs| logs.thread(&all, &owners, prices))
        .collect();
    warnings.extend(logs.iter().filter_map(|logs| logs.doubt(&all)));
    let headers: Vec<&Header> = logs.iter().map(|logs| logs.header).collect();
    lineage::link(&mut threads, &headers, &mut warnings);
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
            for request in logs
                .digests()
                .flat_map(list)
                .filter(|request| request.evidence == Evidence::Record)
            {
                owners.entry(request.key).or_insert(*id);
            }
        }
    }
    owners
}

impl<'a> Logs<'a> {
    fn digests(&self) -> impl Iterator<Item = &'a Digest> + Clone {
        self.files.iter().map(|(_, digest)| *digest)
    }

    fn thread(&self, all: &AllLogs<'a>, owners: &HashMap<u64, &str>, prices: &PriceList) -> Thread {
        let header = self.header;
        let latest = self
            .files
            .iter()
            .max_by_key(|(_, digest)| digest.life.map(|life| life.end));
        let life = self
            .digests()
            .filter_map(|digest| digest.life)
            .reduce(Span::union);
        let spawn = header
            .parent
            .as_deref()
            .and_then(|parent| all.get(parent)?.spawn_of(header));
        let requests = self.priced(self.distinct_requests(all, owners), prices);
        let first_request = requests.iter().find(|request| request.kind == header.kind);
        let first_set = || self.digests().find_map(|digest| digest.conditions.first());
        Thread {
            id: header.id.clone(),
            kind: header.kind,
            role: header.role.clone(),
            folder: header.folder.clone().unwrap_or_default(),
            log: latest
                .map(|(path, _)| path.to_path_buf())
                .unwrap_or_default(),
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
            in_turn: latest.is_some_and(|(_, digest)| digest.in_turn),
            edits: self.merged(|digest| &digest.edits),
            quotas: self
                .digests()
                .flat_map(|digest| digest.quotas.iter().copied())
                .collect(),
            contexts: self
                .digests()
                .map(|digest| digest.context.clone())
                .collect(),
            unlogged_compactions: self
                .digests()
                .map(|digest| digest.unlogged_compactions)
                .max()
                .unwrap_or(0),
            ..Thread::default()
        }
    }

    fn distinct_requests(
        &self,
        all: &AllLogs<'a>,
        owners: &HashMap<u64, &str>,
    ) -> Vec<Located<'a>> {
        let copied = self.keys_of_source(all);
        let mut distinct = Vec::with_capacity(
            self.digests()
                .map(|digest| digest.requests.len())
                .max()
                .unwrap_or(0),
        );
        let mut seen = HashSet::default();
        for digest in self.digests() {
            // Totals that restart can truly repeat within a file, so the n-th matches only the n-th.
            let mut repeats: HashMap<u64, u32> = HashMap::default();
            let own = digest
                .requests
                .iter()
                .enumerate()
                .map(|(position, request)| (digest, Some(position), request));
            let guardians = digest
                .guardian_requests
                .iter()
                .map(|request| (digest, None, request));
            distinct.extend(own.chain(guardians).filter(
                |(_, _, request)| match request.evidence {
                    Evidence::Retracted => false,
                    Evidence::Record => {
                        owners[&request.key] == self.header.id && seen.insert((request.key, 0))
                    }
                    _ if request.may_be_copied && copied.contains(&request.key) => false,
                    _ if self.files.len() == 1 => true,
                    _ => {
                        let nth = repeats
                            .entry(request.key)
                            .and_modify(|nth| *nth += 1)
                            .or_default();
                        seen.insert((request.key, *nth))
                    }
                },
            ));
        }
        distinct.sort_by_key(|(_, _, request)| request.at);
        distinct
    }

    fn has_doubtful_requests(&self) -> bool {
        self.header.forked_from.is_some()
            && self
                .digests()
                .flat_map(|digest| &digest.requests)
                .any(|request| request.may_be_copied)
    }

    /// Without turn ids, a copy is told by comparing it with the very thread that it is from.
    fn keys_of_source(&self, all: &AllLogs<'a>) -> HashSet<u64> {
        let source = self
            .header
            .forked_from
            .as_deref()
            .filter(|_| self.has_doubtful_requests());
        let digests = source
            .and_then(|source| all.get(source))
            .into_iter()
            .flat_map(Logs::digests);
        digests
            .flat_map(|digest| &digest.requests)
            .map(|request| request.key)
            .collect()
    }

    fn doubt(&self, all: &AllLogs<'a>) -> Option<Warning> {
        let source = self
            .header
            .forked_from
            .as_ref()
            .filter(|source| !all.contains_key(source.as_str()))?;
        let warning = || Warning::UncertainFork {
            thread: self.header.id.clone(),
            source_thread: source.clone(),
        };
        self.has_doubtful_requests().then(warning)
    }

    fn priced(&self, requests: Vec<Located<'a>>, prices: &PriceList) -> Vec<Request> {
        let mut priced: Vec<Request> = Vec::with_capacity(requests.len());
        let mut price: Option<&Price> = None;
        for (digest, position, logged) in requests {
            let mut request = Request {
                at: logged.at,
                tokens: logged.tokens,
                cost: None,
                conditions: Arc::clone(&digest.conditions[logged.conditions as usize]),
                kind: match position {
                    None => Kind::Guardian,
                    Some(_) if logged.compaction.is_some() => Kind::Compaction,
                    Some(_) => self.header.kind,
                },
                is_idle_poll: position
                    .is_some_and(|position| digest.idle_polls.binary_search(&position).is_ok()),
                follows_compaction: logged.follows_compaction,
                is_outside_total: position.is_none()
                    || logged.compaction == Some(Compaction::Server),
                is_inferred: logged.evidence == Evidence::Growth,
                place: position
                    .zip(self.digests().position(|own| std::ptr::eq(own, digest)))
                    .map(|(position, log)| crate::model::LogPlace {
                        log: log as u32,
                        position: position as u32,
                    }),
            };
            let day = |request: &Request| request.at.as_second().div_euclid(24 * 3600);
            let same_price = |last: &Request| {
                Arc::ptr_eq(&last.conditions, &request.conditions) && day(last) == day(&request)
            };
            if !priced.last().is_some_and(same_price) {
                price = prices.price(request.model(), request.price_day());
            }
            request.cost = price.map(|price| price.cost(request.tokens, request.tier()));
            priced.push(request);
        }
        priced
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
            parent: Arc::clone(&digest.conditions[call.conditions as usize]),
        })
    }

    fn history(&self, spawn: Option<&Spawn>) -> History {
        // Some releases accept a number of turns and then copy everything, header included.
        let copied_all = self.digests().any(|digest| digest.has_copied_header);
        match spawn.and_then(|spawn| spawn.request.history) {
            _ if self.header.forked_from.is_none() => History::None,
            Some(turns @ History::Turns(_)) if !copied_all => turns,
            _ => History::All,
        }
    }

    /// The oldest releases do not log turns, and their threads count as at work throughout.
    fn turns(&self, life: Option<Span>) -> Vec<Span> {
        let mut turns = self.merged(|digest| &digest.turns);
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
