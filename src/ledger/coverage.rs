//! What a report's total rests on: what it leaves out, what it assumes, and what is not on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Selection;
use crate::catalog::{PriceList, Tier};
use crate::model::{
    Agent, ExactTally, Notice, Omission, Provenance, Request, Tally, Thread, Warning,
};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Coverage {
    /// Those whose requests are in the total. If there is no request, those that were asked for.
    pub agents: BTreeSet<Agent>,
    /// An agent that has logs here too, and that the user may not know to be left out.
    pub left_out_agent: Option<Agent>,
    /// The part of the total whose logs have been deleted, and which only the ledger still has.
    pub from_deleted_logs: Tally,
    pub from_imports: Tally,
    /// Sorted.
    pub warnings: Vec<Notice>,
}

/// A [`Coverage`] that is still being added up.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Gaps {
    agents: BTreeSet<Agent>,
    #[serde(with = "ExactTally")]
    from_deleted_logs: Tally,
    #[serde(with = "ExactTally")]
    from_imports: Tally,
    omissions: BTreeMap<Omission, u64>,
    sessions_with_doubtful_tier: u64,
    warnings: BTreeSet<Warning>,
}

impl Coverage {
    /// Whether the logs show that more was spent than they count.
    pub fn is_lower_bound(&self) -> bool {
        self.warnings
            .iter()
            .any(|notice| notice.code == Warning::LOWER_BOUND)
    }
}

impl<'a> Selection<'a> {
    /// What was skipped in reading, and what the cost of `threads` leaves out. Sorted.
    pub fn warnings(
        self,
        threads: impl Iterator<Item = &'a Thread>,
        prices: &PriceList,
    ) -> Vec<Notice> {
        Gaps::of(self, threads, prices).finish(Vec::new()).warnings
    }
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
            gaps.agents.extend(requests.first().map(|_| thread.agent));
            let undercounted = requests.iter().filter(|request| request.is_undercounted);
            gaps.note_omissions([
                (
                    Omission::Compaction(thread.agent),
                    thread.unlogged_compactions.into(),
                ),
                (Omission::WebTool, thread.unlogged_tool_requests.into()),
                (Omission::ChildLog, thread.missing_children.into()),
                (Omission::Unexplained, thread.unexplained_tokens),
                (Omission::FinalOutputCount, undercounted.count() as u64),
            ]);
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

    fn note_omissions(&mut self, omissions: impl IntoIterator<Item = (Omission, u64)>) {
        for (omission, count) in omissions.into_iter().filter(|(_, count)| *count > 0) {
            *self.omissions.entry(omission).or_default() += count;
        }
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
        self.agents.is_empty()
    }

    pub fn merge(&mut self, other: Self) {
        self.agents.extend(other.agents);
        self.from_deleted_logs += other.from_deleted_logs;
        self.from_imports += other.from_imports;
        self.note_omissions(other.omissions);
        self.sessions_with_doubtful_tier += other.sessions_with_doubtful_tier;
        self.warnings.extend(other.warnings);
    }

    pub fn finish(mut self, more: Vec<Warning>) -> Coverage {
        self.warnings.extend(more);
        let omissions = self.omissions.into_iter();
        (self.warnings)
            .extend(omissions.map(|(omission, count)| Warning::LowerBound { omission, count }));
        if let count @ 1.. = self.sessions_with_doubtful_tier {
            self.warnings.insert(Warning::UnknownTier { count });
        }
        let mut warnings = Vec::from_iter(self.warnings);
        warnings.dedup_by(|later, first| {
            matches!((later, first), (Warning::UnknownRecord { name, .. }, Warning::UnknownRecord { name: known, .. }) if name == known)
        });
        Coverage {
            agents: self.agents,
            left_out_agent: None,
            from_deleted_logs: self.from_deleted_logs,
            from_imports: self.from_imports,
            warnings: warnings.iter().map(Notice::from).collect(),
        }
    }
}
