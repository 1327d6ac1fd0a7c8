//! What a report's total rests on: what it leaves out, what it assumes, and what is not on disk.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;

use super::Selection;
use crate::catalog::{PriceList, Tier};
use crate::model::{Notice, Provenance, Request, Tally, Thread, Warning};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Coverage {
    /// The part of the total whose logs have been deleted, and which only the ledger still has.
    pub from_deleted_logs: Tally,
    pub from_imports: Tally,
    /// Sorted.
    pub warnings: Vec<Notice>,
}

/// A [`Coverage`] that is still being added up.
#[derive(Debug, Default)]
pub(super) struct Gaps {
    has_requests: bool,
    from_deleted_logs: Tally,
    from_imports: Tally,
    unlogged_compactions: u64,
    sessions_with_doubtful_tier: u64,
    warnings: BTreeSet<Warning>,
}

impl Gaps {
    /// What was skipped in reading, and what the cost of `threads` leaves out.
    pub fn of<'a>(
        selection: Selection<'a>,
        threads: impl Iterator<Item = &'a Thread>,
        prices: &PriceList,
    ) -> Self {
        let mut gaps = Self {
            warnings: selection.ledger.warnings.iter().cloned().collect(),
            ..Self::default()
        };
        let mut doubtful = BTreeSet::new();
        for thread in threads {
            let requests = selection.requests_of(thread);
            gaps.has_requests |= !requests.is_empty();
            gaps.unlogged_compactions += u64::from(thread.unlogged_compactions);
            doubtful.extend(thread.has_doubtful_tier.then_some(thread.links.root));
            for request in requests {
                match request.provenance {
                    Provenance::LogOnDisk => {}
                    Provenance::DeletedLog => gaps.from_deleted_logs += request,
                    Provenance::Import => gaps.from_imports += request,
                }
            }
            for run in
                requests.chunk_by(|left, right| Arc::ptr_eq(&left.conditions, &right.conditions))
            {
                gaps.note_price(&run[0], prices);
            }
        }
        gaps.sessions_with_doubtful_tier = doubtful.len() as u64;
        gaps
    }

    fn note_price(&mut self, request: &Request, prices: &PriceList) {
        let (model, tier) = (|| request.model().to_owned(), request.tier());
        let Some(quote) = prices.quote(request.model(), request.price_day()) else {
            self.warnings
                .insert(Warning::UnpricedModel { model: model() });
            return;
        };
        if tier != Tier::Standard && quote.price.factor(tier).is_none() {
            self.warnings.insert(Warning::UnpricedTier {
                model: model(),
                tier,
            });
        }
        self.warnings
            .extend(quote.assumed_from.map(|other| Warning::AssumedPrice {
                model: model(),
                priced_as: other.to_owned(),
            }));
    }

    pub fn is_without_requests(&self) -> bool {
        !self.has_requests
    }

    pub fn merge(&mut self, other: Self) {
        self.has_requests |= other.has_requests;
        self.from_deleted_logs += other.from_deleted_logs;
        self.from_imports += other.from_imports;
        self.unlogged_compactions += other.unlogged_compactions;
        self.sessions_with_doubtful_tier += other.sessions_with_doubtful_tier;
        self.warnings.extend(other.warnings);
    }

    pub fn finish(mut self, more: Vec<Warning>) -> Coverage {
        self.warnings.extend(more);
        if let count @ 1.. = self.unlogged_compactions {
            self.warnings.insert(Warning::UnloggedCompactions { count });
        }
        if let count @ 1.. = self.sessions_with_doubtful_tier {
            self.warnings.insert(Warning::UnknownTier { count });
        }
        let mut warnings = Vec::from_iter(self.warnings);
        warnings.dedup_by(|later, first| {
            matches!((later, first), (Warning::UnknownRecord { name, .. }, Warning::UnknownRecord { name: known, .. }) if name == known)
        });
        Coverage {
            from_deleted_logs: self.from_deleted_logs,
            from_imports: self.from_imports,
            warnings: warnings.iter().map(Notice::from).collect(),
        }
    }
}
