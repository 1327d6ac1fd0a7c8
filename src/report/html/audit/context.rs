//! A thread's context from request to request, stacked by source.

use std::collections::BTreeSet;

use super::profile::SERIES;
use super::{ShortIds, agent_label, lower_bounds};
use crate::audit::Audit;
use crate::catalog::PriceList;
use crate::ledger::Selection;
use crate::model::Thread;
use crate::profile::{Trace, TraceStep};
use crate::report::html::chart::Chart;
use crate::report::html::{Page, PageBlock};
use crate::report::profile::source_name;
use crate::report::words;

/// The most expensive sessions have detailed charts. The others have coarse ones, which keeps the
/// page of a year quick to open.
const DETAILED_SESSIONS: usize = 200;
const DETAILED_SLICES: usize = 300;
const COARSE_SLICES: usize = 20;

/// The name and the series of each layer, from the bottom.
pub(super) fn layers() -> Vec<(&'static str, usize)> {
    Vec::from(SERIES.map(|(source, series)| (source_name(source), series)))
}

pub(super) fn of_most_expensive(
    page: &mut Page,
    selection: Selection<'_>,
    audit: &Audit,
    prices: &PriceList,
    ids: &ShortIds<'_>,
) {
    let Some(session) = audit.overview.sessions.first() else {
        return;
    };
    if let Some(root) = selection.ledger.thread(&session.session)
        && let Some(chart) = chart(selection, root, prices, 0)
    {
        let is_lower_bound = !lower_bounds::of_session(selection, root).is_empty();
        let facts = [
            (
                "Session",
                ids.link(&session.session, agent_label(audit, session.agent)),
            ),
            ("Repo", words::last_name(&session.repo).into()),
            (
                "Cost",
                lower_bounds::cost(&session.total, is_lower_bound).into(),
            ),
        ];
        page.section("The most expensive session")
            .push(PageBlock::facts(facts))
            .push(chart)
            .push(PageBlock::note(
                "Open any row under Sessions to see the same chart for that session.",
            ));
    }
}

/// A long thread is cut into slices, and a few requests stand for each. `rank` is the place of its
/// session by cost, from 0.
pub(super) fn chart(
    selection: Selection<'_>,
    thread: &Thread,
    prices: &PriceList,
    rank: usize,
) -> Option<PageBlock> {
    let trace = Trace::new(selection, thread, prices);
    let steps = trace.selected_steps();
    if steps.len() < 2 {
        return None;
    }
    let slices = if rank < DETAILED_SESSIONS {
        DETAILED_SLICES
    } else {
        COARSE_SLICES
    };
    let width = steps.len().div_ceil(slices);
    let marked = |has_mark: fn(&TraceStep<'_>) -> bool| {
        let mut marked = Vec::from_iter((0..steps.len()).filter(|&index| has_mark(&steps[index])));
        marked.dedup_by_key(|index| *index / width);
        marked
    };
    let (prompts, compactions) = (
        marked(|step| step.starts_turn),
        marked(|step| step.follows_compaction),
    );
    let inputs = Vec::from_iter(steps.iter().map(|step| step.request.tokens.input));
    let mut kept = peaks_and_ends(&inputs, width);
    kept.extend(&compactions);

    let point = |index: usize| {
        let step = &steps[index];
        let mut sizes = Vec::from(SERIES.map(|(source, _)| step.sizes[source]));
        sizes.truncate(
            sizes
                .iter()
                .rposition(|size| *size > 0)
                .map_or(0, |last| last + 1),
        );
        (
            index + 1,
            selection.zone().to_datetime(step.request.at).into(),
            sizes,
        )
    };
    let numbers = |indices: Vec<usize>| indices.into_iter().map(|index| index + 1).collect();
    Some(PageBlock::Chart(Chart::Context {
        points: kept.into_iter().map(point).collect(),
        prompts: numbers(prompts),
        compactions: numbers(compactions),
    }))
}

/// The positions of the first and the last value, and of the highest in each slice of `width`.
fn peaks_and_ends(values: &[u64], width: usize) -> BTreeSet<usize> {
    let slices = (0..values.len())
        .step_by(width)
        .map(|start| start..values.len().min(start + width));
    slices
        .filter_map(|slice| slice.max_by_key(|&index| values[index]))
        .chain([0, values.len().saturating_sub(1)])
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(64))]

        #[test]
        fn thinning_keeps_the_peak_and_both_ends(values in prop::collection::vec(any::<u64>(), 2..500), slices in 1..50usize) {
            let kept = peaks_and_ends(&values, values.len().div_ceil(slices));
            prop_assert_eq!(kept.iter().map(|&index| &values[index]).max(), values.iter().max());
            prop_assert!(kept.contains(&0) && kept.contains(&(values.len() - 1)));
            prop_assert!(kept.len() <= slices + 2);
        }
    }
}
