//! Prices each request by its own model, day, tier and size.

use std::sync::Arc;

use crate::catalog::{BillingExtras, PriceList, Tier};
use crate::model::{Conditions, Request, Thread};

/// `threads` must be linked, since a child whose log names no tier ran on its parent's.
pub(super) fn price(threads: &mut [Thread], prices: &PriceList) {
    let mut parents_first: Vec<usize> = (0..threads.len()).collect();
    parents_first.sort_by_key(|&position| threads[position].depth);
    for position in parents_first {
        settle_tier(threads, position);
        price_requests(&mut threads[position].requests, prices);
    }
}

fn settle_tier(threads: &mut [Thread], position: usize) {
    let thread = &threads[position];
    let parent = thread.links.parent.filter(|_| thread.is_spawned);
    let asked = thread.spawn.as_ref().and_then(|spawn| spawn.tier);
    let parents = parent.and_then(|parent| tier_at_spawn(&threads[parent], thread));

    let own = |request: &&Request| request.place.is_some();
    let first_logged = thread
        .requests
        .iter()
        .filter(own)
        .find_map(|request| request.conditions.tier);
    let is_special = first_logged.is_some_and(|tier| tier != Tier::Standard);
    let given = asked.or(parents);
    // A tier that nothing explains was probably set all along, also where it was not logged.
    if is_special && given.is_none() {
        let lacks_tier = |thread: &Thread| {
            thread
                .requests
                .iter()
                .filter(own)
                .any(|request| request.conditions.tier.is_none())
        };
        let doubtful = parent
            .into_iter()
            .chain([position])
            .find(|&at| lacks_tier(&threads[at]));
        if let Some(doubtful) = doubtful {
            threads[doubtful].has_doubtful_tier = true;
        }
    }

    // Whether a review or a guardian takes its parent's tier is not known.
    let thread = &threads[position];
    let owner = thread
        .links
        .parent
        .filter(|_| !thread.is_spawned && first_logged.is_none() && !thread.requests.is_empty());
    let is_owner_special = owner
        .and_then(|owner| tier_at_spawn(&threads[owner], thread))
        .is_some_and(|tier| tier != Tier::Standard);

    let thread = &mut threads[position];
    thread.has_doubtful_tier |= is_owner_special;
    if let Some(spawn) = &mut thread.spawn {
        fill_tier([&mut spawn.parent], parents);
    }
    let requests = thread
        .requests
        .iter_mut()
        .filter(|request| request.place.is_some());
    fill_tier(
        requests
            .map(|request| &mut request.conditions)
            .chain(&mut thread.first_conditions),
        given,
    );
}

fn tier_at_spawn(parent: &Thread, child: &Thread) -> Option<Tier> {
    let logged = child.spawn.as_ref().map(|spawn| spawn.parent.tier);
    let by_time = || {
        let mut own = parent
            .requests
            .iter()
            .filter(|request| request.place.is_some());
        own.rfind(|request| Some(request.at) <= child.started())?
            .conditions
            .tier
    };
    // The parent may itself be a child that logs no tier.
    logged.unwrap_or_else(by_time).or_else(|| {
        let given = parent.spawn.as_ref()?;
        given.tier.or(given.parent.tier)
    })
}

/// Gives `tier` to those of `conditions` that have none. Neighbours that shared an `Arc` still
/// share one.
fn fill_tier<'a>(
    conditions: impl IntoIterator<Item = &'a mut Arc<Conditions>>,
    tier: Option<Tier>,
) {
    let mut last: Option<(Arc<Conditions>, Arc<Conditions>)> = None;
    for own in conditions
        .into_iter()
        .filter(|own| own.tier.is_none() && tier.is_some())
    {
        last = last.filter(|(old, _)| Arc::ptr_eq(old, own));
        let filled = || {
            (
                Arc::clone(own),
                Arc::new(Conditions {
                    tier,
                    ..Conditions::clone(own)
                }),
            )
        };
        *own = Arc::clone(&last.get_or_insert_with(filled).1);
    }
}

fn price_requests(requests: &mut [Request], prices: &PriceList) {
    let day = |request: &Request| request.at.as_second().div_euclid(24 * 3600);
    let have_one_price = |left: &Request, right: &Request| {
        Arc::ptr_eq(&left.conditions, &right.conditions) && day(left) == day(right)
    };
    for run in requests.chunk_by_mut(have_one_price) {
        let Some(price) = prices.price(run[0].model(), run[0].price_day()) else {
            continue;
        };
        let ordinary = price.token_rates(run[0].tier(), false);
        for request in run {
            let is_ordinary =
                request.extras == BillingExtras::default() && !price.is_long(request.tokens.input);
            request.cost = Some(match is_ordinary {
                true => ordinary.cost(request.tokens),
                false => request.cost_at(price, request.tier(), request.tokens),
            });
        }
    }
}
