//! Questions to the database. Each reads only the families of logs that it needs.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use rayon::prelude::*;

use super::{Detail, Sources};
use crate::agents::Home;
use crate::catalog::PriceList;
use crate::ledger::assemble::{self, Extent, Log};
use crate::ledger::coverage::Gaps;
use crate::ledger::lookup::{LookupError, part_of_id};
use crate::ledger::projects::Projects;
use crate::ledger::{Coverage, Filter, Ledger, ProjectFilter, Selection};
use crate::model::{Agent, Digest, Evidence, LoggedContext, Provenance, Quota, Warning};
use crate::store::StoreError;
use crate::store::logs::{
    LogId, LogQuery, LogScope, OriginId, OriginSummary, StoreSnapshot, StoredFolder, StoredLog,
};
use crate::sys::paths::real_path;

/// So many stored bytes are in memory at a time, unless one family is larger.
const BATCH_BYTES: usize = 512 << 10;
/// A part of an id that is in more families than this is refused without reading them all.
const MOST_MATCHES: usize = 100;

/// The ledger at one moment.
pub struct View<'a> {
    pub(super) snapshot: StoreSnapshot<'a>,
    pub(super) scope: &'a LogScope,
    pub(super) sources: Sources<'a>,
    pub(super) work_folders: Vec<StoredFolder>,
    decoder: Decoder<'a>,
    warnings: Vec<Warning>,
}

/// Makes a ledger of a stored family. Unlike the database, it can be shared between threads.
struct Decoder<'a> {
    homes: HashMap<OriginId, PathBuf>,
    people: HashMap<OriginId, Arc<str>>,
    projects: Projects,
    /// The agent whose quota is reported.
    quota_agent: Option<Agent>,
    prices: &'a PriceList,
}

/// A stored log, decoded.
pub(super) struct DecodedLog {
    pub row: StoredLog,
    pub digest: Digest,
    pub context: LoggedContext,
    file: PathBuf,
}

impl DecodedLog {
    pub fn is_imported(&self) -> bool {
        self.file.as_os_str().is_empty()
    }
}

impl<'a> View<'a> {
    pub(super) fn new(
        snapshot: StoreSnapshot<'a>,
        scope: &'a LogScope,
        sources: Sources<'a>,
        mut warnings: Vec<Warning>,
    ) -> Result<Self, StoreError> {
        let work_folders = snapshot.work_folders(scope)?;
        let (mut homes, mut people) = (HashMap::default(), HashMap::default());
        for origin in snapshot.origins()? {
            let is_its = |home: &&Home| {
                origin.is_home(home.agent(), &real_path(home.path()).to_string_lossy())
            };
            homes.extend(
                sources
                    .homes
                    .iter()
                    .find(is_its)
                    .map(|home| (origin.id, home.path().to_owned())),
            );
            people.extend(origin.person.map(|person| (origin.id, person.into())));
        }
        // A home without logs needs no warning if the ledger has its history or imports.
        if !work_folders.is_empty() && scope.with_history {
            warnings.retain(|warning| !matches!(warning, Warning::NoLogs { .. }));
        }
        // Neither does a Claude Code home that does not exist, when all agents are asked for.
        let is_unused = |warning: &Warning| matches!(warning, Warning::NoLogs { agent: Agent::Claude, searched } if !searched.iter().any(|folder| folder.exists()));
        if scope.with_history && sources.homes.len() > 1 {
            warnings.retain(|warning| !is_unused(warning));
        }
        let decoder = Decoder {
            homes,
            people,
            projects: Projects::new(
                work_folders
                    .iter()
                    .map(|stored| (&stored.folder, stored.is_imported)),
            ),
            quota_agent: sources.homes.first().map(Home::agent),
            prices: sources.prices,
        };
        Ok(Self {
            snapshot,
            scope,
            sources,
            work_folders,
            decoder,
            warnings,
        })
    }

    /// See [`LedgerStore::fold`](super::LedgerStore::fold).
    pub fn fold<Sum: Default, Part: Send>(
        &self,
        filter: &Filter,
        analyse: impl Fn(Selection<'_>) -> Part + Sync,
        mut merge: impl FnMut(&mut Sum, Part),
    ) -> Result<(Sum, Coverage), StoreError> {
        let (mut sum, mut gaps, prices) = (Sum::default(), Gaps::default(), self.decoder.prices);
        let with_gaps = |selection: Selection<'_>| {
            (
                analyse(selection),
                Gaps::of(selection, selection.threads(), prices),
            )
        };
        self.each(filter, with_gaps, |(part, its_gaps)| {
            merge(&mut sum, part);
            gaps.merge(its_gaps);
            ControlFlow::Continue(())
        })?;
        Ok((sum, self.finish(gaps, filter)?))
    }

    /// Hands `consume` what `analyse` makes of each few sessions, in the order of their ids.
    pub fn each<Part: Send>(
        &self,
        filter: &Filter,
        analyse: impl Fn(Selection<'_>) -> Part + Sync,
        consume: impl FnMut(Part) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        self.each_family(
            query_of(filter),
            |_, ledger| analyse(Selection::new(&ledger, filter)),
            consume,
        )
    }

    /// Every session that `filter` may select, all in memory.
    pub fn load(&self, filter: &Filter) -> Result<Ledger, StoreError> {
        self.load_families(&self.families(query_of(filter))?)
    }

    /// The one session in which some thread's id contains `part`, and the id of its root.
    pub fn find_session(
        &self,
        part: &str,
    ) -> Result<Result<(Ledger, String), LookupError>, StoreError> {
        let part = part_of_id(part);
        let mut families = self.families(LogQuery::IdContains(&part))?;
        families.truncate(MOST_MATCHES);
        let ledger = self.load_families(&families)?;
        let root = ledger.find_session(&part).map(|root| root.id.clone());
        Ok(root.map(|root| (ledger, root)))
    }

    /// The user's own session that made the latest request that `filter` selects, and the id of its root.
    pub fn latest_session(&self, filter: &Filter) -> Result<Option<(Ledger, String)>, StoreError> {
        let is_wanted =
            |project: &ProjectFilter, folder| project.covers(&self.decoder.projects.of(folder));
        let folders = self.work_folders.iter();
        let folders = folders.filter(|stored| {
            filter
                .project
                .as_ref()
                .is_none_or(|project| is_wanted(project, &stored.folder))
        });
        let folders: Vec<i64> = folders.map(|stored| stored.key).collect();
        let mut latest: Option<(Timestamp, Ledger, String)> = None;
        let mut seen = HashSet::default();
        let consider = |log, last_request| {
            if latest.as_ref().map(|(at, ..)| *at).max(filter.since) > Some(last_request) {
                return Ok(ControlFlow::Break(()));
            }
            if seen.contains(&log) {
                return Ok(ControlFlow::Continue(()));
            }
            let family = self.snapshot.family_of(self.scope, log)?;
            seen.extend(family.iter().copied());
            let (_, ledger) = self.decoder.family(self.fetch(&family)?)?;
            let last = Selection::new(&ledger, filter)
                .requests()
                .filter(|(thread, _)| thread.is_users_own())
                .max_by_key(|(_, request)| request.at);
            if let Some((at, root)) =
                last.map(|(thread, request)| (request.at, ledger.root(thread).id.clone()))
                && latest.as_ref().is_none_or(|(known, ..)| at > *known)
            {
                latest = Some((at, ledger, root));
            }
            Ok(ControlFlow::Continue(()))
        };
        (self.snapshot).visit_latest_logs(self.scope, &folders, consider)?;
        Ok(latest.map(|(_, ledger, root)| (ledger, root)))
    }

    /// The last reading in the latest log that has one, and that has a request from `since` on.
    pub fn latest_quota(&self, since: Timestamp) -> Result<Option<Quota>, StoreError> {
        let folders = Vec::from_iter(self.work_folders.iter().map(|stored| stored.key));
        let mut latest = None;
        let consider = |log, last_request| {
            if last_request >= since {
                latest = self.decoder.family(self.fetch(&[log])?)?.1.quota();
            }
            Ok(match last_request < since || latest.is_some() {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            })
        };
        (self.snapshot).visit_latest_logs(self.scope, &folders, consider)?;
        Ok(latest)
    }

    /// What a report of the session of `root` leaves out, or has from elsewhere than the disk.
    pub fn coverage(
        &self,
        selection: Selection<'_>,
        root: Option<&str>,
    ) -> Result<Coverage, StoreError> {
        let root = root.and_then(|root| selection.ledger.thread(root));
        let threads = root
            .into_iter()
            .flat_map(|root| selection.ledger.family(root));
        self.finish(
            Gaps::of(selection, threads, self.decoder.prices),
            selection.filter(),
        )
    }

    /// The first input of a typical thread without history: instructions, tools and one message.
    pub fn typical_opening(&self) -> Result<u64, StoreError> {
        self.snapshot.typical_opening(self.scope)
    }

    /// What the database holds, also of homes that this view leaves out.
    pub fn summaries(&self) -> Result<Vec<OriginSummary>, StoreError> {
        self.snapshot.summaries()
    }

    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    pub(super) fn finish(&self, gaps: Gaps, filter: &Filter) -> Result<Coverage, StoreError> {
        let mut warnings = self.warnings.clone();
        if gaps.is_without_requests() && filter.is_narrowed() {
            let day = |at| filter.zone.to_datetime(at).date();
            warnings.extend(self.snapshot.request_span(self.scope)?.map(|span| {
                Warning::NothingSelected {
                    first: day(span.start),
                    last: day(span.end),
                }
            }));
            warnings.extend(filter.since_minutes.clone().map(Warning::MinutesNotMonths));
        }
        let mut coverage = gaps.finish(warnings);
        coverage.left_out_agent = self.sources.left_out_agent;
        if coverage.agents.is_empty() {
            coverage.agents = self.sources.homes.iter().map(Home::agent).collect();
        }
        Ok(coverage)
    }

    pub(super) fn families(&self, query: LogQuery<'_>) -> Result<Vec<Vec<LogId>>, StoreError> {
        self.snapshot.families(self.scope, query)
    }

    fn load_families(&self, families: &[Vec<LogId>]) -> Result<Ledger, StoreError> {
        let mut all = Ledger::default();
        let append = |ledger| {
            all.append(ledger);
            ControlFlow::Continue(())
        };
        self.each_of(families, |_, ledger| ledger, append)?;
        Ok(all)
    }

    pub(super) fn each_family<Part: Send>(
        &self,
        query: LogQuery<'_>,
        analyse: impl Fn(Vec<DecodedLog>, Ledger) -> Part + Sync,
        consume: impl FnMut(Part) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        self.each_of(&self.families(query)?, analyse, consume)
    }

    /// This thread fetches the next batch and consumes the last one while others analyse.
    pub(super) fn each_of<Part: Send>(
        &self,
        families: &[Vec<LogId>],
        analyse: impl Fn(Vec<DecodedLog>, Ledger) -> Part + Sync,
        mut consume: impl FnMut(Part) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        let (decoder, mut families) = (&self.decoder, families.iter());
        let analyse = |family| {
            decoder
                .family(family)
                .map(|(logs, ledger)| analyse(logs, ledger))
        };
        let (mut batch, mut parts) = (self.fetch_batch(&mut families)?, Vec::new());
        while !(batch.is_empty() && parts.is_empty()) {
            let mut analysed = Ok(Vec::new());
            let (flow, next) = rayon::in_place_scope(|scope| {
                scope.spawn(|_| analysed = batch.into_par_iter().map(analyse).collect());
                (
                    parts.into_iter().try_for_each(&mut consume),
                    self.fetch_batch(&mut families),
                )
            });
            if flow.is_break() {
                break;
            }
            (batch, parts) = (next?, analysed?);
        }
        Ok(())
    }

    fn fetch_batch(
        &self,
        families: &mut std::slice::Iter<'_, Vec<LogId>>,
    ) -> Result<Vec<Vec<StoredLog>>, StoreError> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(family) = families.next()
        {
            let logs = self.fetch(family)?;
            bytes += logs.iter().map(StoredLog::size).sum::<usize>();
            batch.push(logs);
        }
        Ok(batch)
    }

    fn fetch(&self, family: &[LogId]) -> Result<Vec<StoredLog>, StoreError> {
        let detail = self.sources.detail;
        // Codex logs its quota, and Claude Code gives it only to the status line.
        let needs_reported =
            detail != Detail::Totals && self.decoder.quota_agent == Some(Agent::Claude);
        let fetch = |&id: &LogId| {
            let mut log = self.snapshot.log(id, detail)?;
            if needs_reported {
                log.reported_quotas = self.snapshot.reported_quotas(id)?;
            }
            Ok(log)
        };
        family.iter().map(fetch).collect()
    }
}

/// Where a fork's copies are known only by comparing it with its source, writes the result into
/// the fork, so that it holds without the source. Returns the logs that this has changed.
pub(super) fn settle_copies(logs: &mut [DecodedLog]) -> Vec<LogId> {
    let mut settled = Vec::new();
    for position in 0..logs.len() {
        let fork = &logs[position].digest;
        let source = fork
            .header
            .as_ref()
            .and_then(|header| header.forked_from.as_deref());
        let sources = logs.iter().filter(|log| {
            fork.may_hold_copies() && source.is_some() && log.digest.thread() == source
        });
        let copied: HashSet<u64> = sources
            .flat_map(|log| log.digest.repeatable_keys())
            .collect();
        if !copied.is_empty() {
            for request in &mut logs[position].digest.requests {
                if std::mem::take(&mut request.may_be_copied) && copied.contains(&request.key) {
                    request.evidence = Evidence::Retracted;
                }
            }
            settled.push(logs[position].row.id);
        }
    }
    settled
}

pub(super) fn query_of(filter: &Filter) -> LogQuery<'_> {
    filter
        .period_with_margin()
        .map_or(LogQuery::All, |period| LogQuery::During {
            period,
            apart_from: None,
        })
}

impl Decoder<'_> {
    fn family(&self, rows: Vec<StoredLog>) -> Result<(Vec<DecodedLog>, Ledger), StoreError> {
        let decode = |row: StoredLog| {
            Ok(DecodedLog {
                digest: row.digest()?,
                context: row.context()?,
                file: self
                    .homes
                    .get(&row.origin)
                    .map(|home| home.join(&row.path))
                    .unwrap_or_default(),
                row,
            })
        };
        let decoded: Vec<DecodedLog> = rows
            .into_iter()
            .map(decode)
            .collect::<Result<_, StoreError>>()?;
        let logs = decoded.iter().map(|log| {
            let person = self.people.get(&log.row.origin);
            Log {
                path: &log.file,
                provenance: match (person, log.row.has_file) {
                    (Some(_), _) => Provenance::Import,
                    (None, true) => Provenance::LogOnDisk,
                    (None, false) => Provenance::DeletedLog,
                },
                person,
                digest: &log.digest,
                context: &log.context,
                reported_quotas: &log.row.reported_quotas,
            }
        });
        let mut ledger = assemble::ledger(
            logs.collect(),
            Extent::Families,
            &self.projects,
            self.prices,
        );
        ledger.keep_quota_of(self.quota_agent);
        Ok((decoded, ledger))
    }
}
