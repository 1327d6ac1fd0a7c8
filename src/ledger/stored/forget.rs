//! Removes history from the database. The logs themselves are never touched.

use std::ops::ControlFlow;

use foldhash::HashSet;
use jiff::Timestamp;
use serde::Serialize;

use super::LedgerStore;
use super::view::{DecodedLog, query_of, settle_copies};
use crate::ledger::{Filter, Ledger, Selection};
use crate::model::{Digest, LoggedContext, OWN_PERSON, Span, Tally, Thread};
use crate::store::StoreError;
use crate::store::logs::{LogId, LogQuery, NewLog, OriginId, STALE_STAMP};

/// What to forget: all that meets every condition.
#[derive(Clone, Copy, Debug)]
pub struct Forgetting<'a> {
    pub filter: &'a Filter,
    /// The id of a root.
    pub session: Option<&'a str>,
    pub person: Option<&'a str>,
    pub dry_run: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Forgotten {
    pub sessions: usize,
    pub totals: Tally,
    /// These are read again by the next report, unless the user deletes them.
    pub logs_still_on_disk: usize,
    pub dry_run: bool,
}

/// One log's row, and what stays of it.
struct Removal {
    log: LogId,
    origin: OriginId,
    kept: Option<NewLog>,
    thread: String,
}

impl LedgerStore<'_> {
    pub fn forget(&mut self, what: Forgetting<'_>) -> Result<Forgotten, StoreError> {
        let (forgotten, removals) = self.ask(|view| {
            let (mut all, mut removals) = (Forgotten::default(), Vec::new());
            let query = what
                .session
                .map_or_else(|| query_of(what.filter), LogQuery::Thread);
            view.each_family(
                query,
                |logs, ledger| what.within(logs, &ledger),
                |(part, its_removals)| {
                    all.sessions += part.sessions;
                    all.totals += part.totals;
                    all.logs_still_on_disk += part.logs_still_on_disk;
                    removals.extend(its_removals);
                    ControlFlow::Continue(())
                },
            )?;
            Ok((all, removals))
        })?;
        if !what.dry_run {
            let store = self.on_disk()?;
            let origins = store.snapshot()?.origins()?;
            let changes = store.change_logs()?;
            for Removal {
                log,
                origin,
                kept,
                thread,
            } in removals
            {
                changes.forget(log, origin, kept.as_ref())?;
                if kept.is_none() {
                    changes.forget_records(&thread)?;
                }
            }
            // A folder that is only cached may hold the same sessions.
            for cached in origins.iter().filter(|origin| !origin.keeps_history) {
                changes.forget_origin(cached.id)?;
            }
            changes.remove_unused()?;
            changes.commit()?;
            store.compact()?;
        }
        Ok(Forgotten {
            dry_run: what.dry_run,
            ..forgotten
        })
    }
}

impl Forgetting<'_> {
    fn within(self, mut logs: Vec<DecodedLog>, ledger: &Ledger) -> (Forgotten, Vec<Removal>) {
        let selection = Selection::new(ledger, self.filter);
        let is_meant = |thread: &&Thread| {
            selection.is_in_project(thread)
                && self
                    .session
                    .is_none_or(|root| ledger.root(thread).id == root)
                && self
                    .person
                    .is_none_or(|person| thread.person.as_deref().unwrap_or(OWN_PERSON) == person)
        };
        let threads: Vec<&Thread> = ledger.threads().filter(is_meant).collect();
        let spenders = threads
            .iter()
            .filter(|thread| !selection.positions(thread).is_empty());
        let mut forgotten = Forgotten {
            sessions: HashSet::from_iter(spenders.map(|thread| &ledger.root(thread).id)).len(),
            totals: threads
                .iter()
                .flat_map(|thread| selection.requests_of(thread))
                .sum(),
            ..Forgotten::default()
        };

        let ids: HashSet<&str> = threads.iter().map(|thread| thread.id.as_str()).collect();
        let period = self.filter.period();
        let overlaps = |life: &Span| life.start <= period.end && period.start <= life.end;
        let is_meant = |digest: &Digest| {
            digest.life.as_ref().is_some_and(overlaps)
                && digest.thread().is_some_and(|id| ids.contains(id))
        };
        // A fork that stays must not be billed for what it copied from a source that goes.
        let settled = match logs.iter().any(|log| is_meant(&log.digest)) {
            true => settle_copies(&mut logs),
            false => Vec::new(),
        };
        let mut removals = Vec::new();
        for DecodedLog {
            row,
            mut digest,
            context,
            ..
        } in logs
        {
            let (thread, stamp) = (
                digest.thread().unwrap_or_default().to_owned(),
                row.has_file.then_some(STALE_STAMP),
            );
            let kept = if is_meant(&digest) {
                forgotten.logs_still_on_disk += usize::from(row.has_file);
                cut_out(&mut digest, period);
                // The context names files, and its later part makes no sense without its start.
                digest
                    .life
                    .map(|_| NewLog::new(row.path, stamp, 0, &digest, &LoggedContext::default()))
            } else if settled.contains(&row.id) && !row.has_file {
                Some(NewLog::new(row.path, None, row.length, &digest, &context))
            } else {
                continue;
            };
            removals.push(Removal {
                log: row.id,
                origin: row.origin,
                kept,
                thread,
            });
        }
        (forgotten, removals)
    }
}

/// Takes all that happened in `period` out of `digest`. If nothing is left, it has no life.
fn cut_out(digest: &mut Digest, period: Span) {
    let stays = |at: Timestamp| !period.contains(at);
    let staying = digest
        .requests
        .iter()
        .enumerate()
        .filter(|(_, request)| stays(request.at));
    let polls = staying
        .enumerate()
        .filter(|(_, (old, _))| digest.idle_polls.contains(old));
    digest.idle_polls = polls.map(|(new, _)| new).collect();
    digest.requests.retain(|request| stays(request.at));
    digest.side_requests.retain(|side| stays(side.request.at));
    digest
        .timeline
        .turns
        .retain(|turn| stays(turn.start) || stays(turn.end));
    digest.timeline.edits.retain(|edit| stays(edit.at));
    digest.timeline.quotas.retain(|reading| stays(reading.at));
    let times = digest.request_span().into_iter();
    let ends = digest
        .life
        .into_iter()
        .flat_map(|life| [life.start, life.end]);
    digest.life = times
        .chain(ends.filter(|at| stays(*at)).map(Span::instant))
        .reduce(Span::union);
}
