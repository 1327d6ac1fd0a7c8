//! Keeps what a question came to over the sessions that have been quiet for a day, so that asking it
//! again reads only the recent ones.

use std::env;
use std::ops::ControlFlow;

use foldhash::HashSet;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::LedgerStore;
use super::view::View;
use crate::ledger::coverage::Gaps;
use crate::ledger::{Coverage, Filter, Selection};
use crate::model::{Span, stable_key};
use crate::store::StoreError;
use crate::store::logs::{AnswerKey, LogId, LogQuery, NewAnswer};

const DAY_IN_SECONDS: i64 = 24 * 3600;

impl LedgerStore<'_> {
    /// Like [`Self::fold`]. `question` must name all that `analyse` depends on besides its
    /// selection, and the order in which parts are merged must not matter.
    pub fn fold_and_keep<Sum: Default + Send + Serialize + DeserializeOwned>(
        &mut self,
        question: &str,
        filter: &Filter,
        analyse: impl Fn(Selection<'_>) -> Sum + Sync,
        merge: impl Fn(&mut Sum, Sum),
    ) -> Result<(Sum, Coverage), StoreError> {
        // A narrow question reads little anyway, and one about the last days never comes twice.
        if filter.is_narrowed() {
            return self.fold(filter, analyse, merge);
        }
        let prices = self.sources.prices;
        let (sum, coverage, new) = self.ask(|view| {
            let add = |(sum, gaps): &mut (Sum, Gaps), families: &[Vec<LogId>]| {
                let analyse = |_, ledger| {
                    let selection = Selection::new(&ledger, filter);
                    let gaps = Gaps::of(selection, selection.threads(), prices);
                    (analyse(selection), gaps)
                };
                view.each_of(families, analyse, |(part, its_gaps)| {
                    merge(sum, part);
                    gaps.merge(its_gaps);
                    ControlFlow::Continue(())
                })
            };
            let recent = view.families(recent())?;
            let recent_logs = HashSet::from_iter(recent.iter().flatten().copied());
            let key = view.key(question, &filter.zone, &recent_logs)?;
            let (mut all, new) = match view.snapshot.answer(key)? {
                Some(kept) => (kept, None),
                None => {
                    let (mut settled, mut families) =
                        (Default::default(), view.families(LogQuery::All)?);
                    families.retain(|family| !recent_logs.contains(&family[0]));
                    add(&mut settled, &families)?;
                    let new = NewAnswer::new(key, &settled).filter(|_| !families.is_empty());
                    (settled, new)
                }
            };
            add(&mut all, &recent)?;
            Ok((all.0, view.finish(all.1, filter)?, new))
        })?;
        if let Some(new) = new {
            // Without it, the next report only takes as long as this one.
            let _ = self.on_disk().and_then(|store| store.keep_answer(new));
        }
        Ok((sum, coverage))
    }
}

/// From yesterday's start in UTC on, so that the settled sessions stay the same for a day.
fn recent() -> LogQuery<'static> {
    let yesterday = Timestamp::now().as_second() / DAY_IN_SECONDS - 1;
    LogQuery::During {
        period: Span {
            start: Timestamp::from_second(yesterday * DAY_IN_SECONDS).unwrap_or_default(),
            end: Timestamp::MAX,
        },
        apart_from: None,
    }
}

impl View<'_> {
    fn key(
        &self,
        question: &str,
        zone: &TimeZone,
        recent: &HashSet<LogId>,
    ) -> Result<AnswerKey, StoreError> {
        // Another build may count in another way, even under the same version.
        let program = env::current_exe().and_then(|file| file.metadata());
        let program = program.map(|file| (file.len(), file.modified().ok())).ok();
        let folders = Vec::from_iter(self.work_folders.iter().map(|it| (it.key, it.is_imported)));
        let inputs = format!(
            "{:?}",
            (
                (env!("CARGO_PKG_VERSION"), program),
                (self.sources.homes, self.snapshot.origins()?, folders),
                Vec::from_iter(self.sources.prices.files()),
                offsets(zone),
            )
        );
        let logs = self.snapshot.fingerprint(self.scope, recent)?;
        Ok(AnswerKey {
            question: stable_key(format!("{question} {:?}", self.scope).as_bytes(), &[]),
            inputs: stable_key(inputs.as_bytes(), &[logs]),
        })
    }
}

/// All that `zone` says about the days of any log. Its name would not do, since its rules can change.
fn offsets(zone: &TimeZone) -> Vec<(i64, i32)> {
    let changes = zone
        .following(Timestamp::UNIX_EPOCH)
        .map(|change| change.timestamp());
    let now = Timestamp::now();
    let starts = [Timestamp::UNIX_EPOCH]
        .into_iter()
        .chain(changes.take_while(|at| *at <= now));
    Vec::from_iter(starts.map(|at| (at.as_second(), zone.to_offset(at).seconds())))
}
