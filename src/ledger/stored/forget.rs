//! Removes history from the database. The logs themselves are never touched.

use std::ops::ControlFlow;

use foldhash::HashSet;
use jiff::Timestamp;
use serde::Serialize;

use super::LedgerStore;
use super::view::{DecodedLog, query_of};
use crate::ledger::{Filter, Ledger, Selection};
use crate::model::{Digest, LoggedContext, Span, Tally, Thread};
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
        if !what.dry_run && !removals.is_empty() {
            let store = self.on_disk()?;
            let changes = store.change_logs()?;
            for Removal { log, origin, kept } in removals {
                changes.forget(log, origin, kept.as_ref())?;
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
    fn within(self, logs: Vec<DecodedLog>, ledger: &Ledger) -> (Forgotten, Vec<Removal>) {
        let selection = Selection::new(ledger, self.filter);
        let is_meant = |thread: &&Thread| {
            selection.is_in_project(thread)
                && self
                    .session
                    .is_none_or(|root| ledger.root(thread).id == root)
                && self
                    .person
                    .is_none_or(|person| thread.person.as_deref() == Some(person))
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
        let mut removals = Vec::new();
        for DecodedLog {
            row, mut digest, ..
        } in logs
        {
            let overlaps = |life: &Span| life.start <= period.end && period.start <= life.end;
            let Some(life) = digest.life.filter(overlaps) else {
                continue;
            };
            if !digest.thread().is_some_and(|id| ids.contains(id)) {
                continue;
            }
            forgotten.logs_still_on_disk += usize::from(row.has_file);
            let is_partly_kept = !(period.contains(life.start) && period.contains(life.end));
            let kept = is_partly_kept.then(|| {
                cut_out(&mut digest, period);
                // The context names files, and its later part makes no sense without its start.
                let stamp = row.has_file.then_some(STALE_STAMP);
                NewLog::new(row.path, stamp, 0, &digest, &LoggedContext::default())
            });
            removals.push(Removal {
                log: row.id,
                origin: row.origin,
                kept,
            });
        }
        (forgotten, removals)
    }
}

/// Takes all that happened in `period` out of `digest`.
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
    digest.guardian_requests.retain(|request| stays(request.at));
    digest
        .turns
        .retain(|turn| stays(turn.start) || stays(turn.end));
    digest.edits.retain(|edit| stays(edit.at));
    digest.quotas.retain(|reading| stays(reading.at));
    let times = digest.request_span().into_iter();
    let ends = digest
        .life
        .into_iter()
        .flat_map(|life| [life.start, life.end]);
    digest.life = times
        .chain(ends.filter(|at| stays(*at)).map(Span::instant))
        .reduce(Span::union);
}
