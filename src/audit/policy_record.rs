//! What the hook did in the period, by its own record.

use std::ops::AddAssign;

use serde::Serialize;

use crate::catalog::{PriceList, Usd};
use crate::ledger::Selection;
use crate::model::Request;
use crate::model::decision::{Handling, Rulings};
use crate::profile::hypothetical_price;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PolicyRecord {
    pub rewritten: u64,
    pub bounced: u64,
    pub refused: u64,
    /// An estimate: the rewritten children's real tokens on the models that they would have run on,
    /// less what they cost. It is negative where the routes cost more.
    pub saving_usd: Usd,
    /// Left out of the saving, because one of the two models has no price.
    pub unpriced_requests: u64,
}

impl PolicyRecord {
    pub(super) fn of(selection: Selection<'_>, rulings: &Rulings, prices: &PriceList) -> Self {
        let (ledger, mut record) = (selection.ledger, Self::default());
        let roots = ledger
            .threads()
            .filter(|thread| thread.is_root() && selection.is_in_project(thread));
        let calls = roots.flat_map(|root| rulings.of_session(&root.id));
        for (_, ruling) in calls.filter(|(call, _)| selection.covers(call.at)) {
            match ruling.outcome {
                Handling::Rewritten => record.rewritten += 1,
                Handling::Bounced => record.bounced += 1,
                Handling::Refused => record.refused += 1,
                Handling::Allowed | Handling::Warned => {}
            }
        }

        for child in selection.threads() {
            let ruling = ledger.ruling_on(child, rulings);
            let Some(unaided) = ruling.and_then(|ruling| ruling.unaided_model.as_deref()) else {
                continue;
            };
            let saving = |request: &Request| {
                let price = hypothetical_price(prices, unaided, request.price_day())?;
                Some(request.cost_at(price, request.tier(), request.tokens) - request.cost?)
            };
            // Approval reviews run on a model of their own, whatever the child's.
            for request in selection
                .requests_of(child)
                .iter()
                .filter(|request| request.kind == child.kind)
            {
                match saving(request) {
                    Some(saving) => record.saving_usd += saving,
                    None => record.unpriced_requests += 1,
                }
            }
        }
        record
    }
}

impl AddAssign for PolicyRecord {
    fn add_assign(&mut self, other: Self) {
        self.rewritten += other.rewritten;
        self.bounced += other.bounced;
        self.refused += other.refused;
        self.saving_usd += other.saving_usd;
        self.unpriced_requests += other.unpriced_requests;
    }
}
