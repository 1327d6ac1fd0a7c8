//! What each part of the context cost.
//!
//! A [`Trace`] follows one thread's context and charges each segment for the requests that read it.
//! A [`Profiler`] sums the traces of whole sessions, and merges with others, so a long period is
//! profiled in parallel and in bounded memory.

mod breakdown;
mod fresh;
mod rates;
mod replay;
mod session;
mod source;
mod stack;
mod trace;
mod what_if;

use jiff::tz::TimeZone;
use serde::Serialize;

pub use breakdown::{Breakdown, FileRow, InstructionRow, SourceRow, Sources, ToolRow};
pub use fresh::{BRIEFING_TOKENS, FreshStart};
pub use rates::{hypothetical_price, prices_of};
pub use replay::{Limits, replay};
pub use session::{ContextPoint, CostlyOutput, SessionProfile, TurnCost};
pub use source::{BySource, CostSource};
pub use stack::{ContextOrigin, Segment};
pub use trace::{Trace, TraceStep};
pub use what_if::{Scenario, WhatIf, WhatIfSetting};

use crate::catalog::{PriceList, Usd};
use crate::ledger::{Coverage, Selection};
use crate::model::{Span, Tally, Thread};
use what_if::ReplayTotals;

#[derive(Debug, Serialize)]
pub struct Profile {
    pub totals: Tally,
    /// From the first selected request to the last.
    #[serde(skip)]
    pub period: Option<Span>,
    pub sessions: usize,
    pub costliest_session: Option<String>,
    /// Every source. They add up to the total. All lists are most expensive first.
    pub sources: Vec<SourceRow>,
    /// They add up to the source `tool-output`.
    pub tools: Vec<ToolRow>,
    /// The part of `tools` that showed a file.
    pub files: Vec<FileRow>,
    /// They add up to the source `instructions`.
    pub instructions: Vec<InstructionRow>,
    #[serde(flatten)]
    pub session: Option<SessionProfile>,
    pub what_if: Option<WhatIf>,
    #[serde(flatten)]
    pub coverage: Coverage,
    #[serde(skip)]
    pub zone: TimeZone,
}

/// A profile that is still being added up.
#[derive(Debug, Default)]
pub struct Profiler {
    breakdown: Breakdown,
    replay: ReplayTotals,
    period: Option<Span>,
    sessions: usize,
    costliest_session: Option<(Usd, String)>,
    session: Option<SessionProfile>,
}

impl Profiler {
    /// Profiles every session of `selection`.
    pub fn of_period(
        selection: Selection<'_>,
        prices: &PriceList,
        scenario: Option<&Scenario>,
    ) -> Self {
        let mut profiler = Self::default();
        for root in selection.ledger.threads().filter(|thread| thread.is_root()) {
            profiler.add(
                selection,
                root,
                &traces(selection, root, prices),
                prices,
                scenario,
            );
        }
        profiler
    }

    /// Profiles the session of `root`, with its turns and its context over time.
    pub fn of_session<'a>(
        selection: Selection<'a>,
        root: &'a Thread,
        prices: &PriceList,
        scenario: Option<&Scenario>,
    ) -> Self {
        let traces = traces(selection, root, prices);
        let mut profiler = Self {
            session: Some(SessionProfile::new(root, &traces)),
            ..Self::default()
        };
        profiler.add(selection, root, &traces, prices, scenario);
        profiler
    }

    pub fn merge(&mut self, other: Self) {
        self.breakdown.merge(other.breakdown);
        self.replay += other.replay;
        self.period = self
            .period
            .into_iter()
            .chain(other.period)
            .reduce(Span::union);
        self.sessions += other.sessions;
        self.costliest_session = self.costliest_session.take().max(other.costliest_session);
    }

    pub fn finish(
        self,
        scenario: Option<&Scenario>,
        zone: TimeZone,
        coverage: Coverage,
    ) -> Profile {
        let breakdown = self.breakdown;
        Profile {
            period: self.period,
            sessions: self.sessions,
            costliest_session: self.costliest_session.map(|(_, id)| id),
            sources: breakdown.sources.rows(),
            tools: breakdown.tools(),
            files: breakdown.files(),
            instructions: breakdown.instructions(),
            session: self.session,
            what_if: scenario.map(|scenario| scenario.report(self.replay, breakdown.totals.cost)),
            totals: breakdown.totals,
            coverage,
            zone,
        }
    }

    fn add(
        &mut self,
        selection: Selection<'_>,
        root: &Thread,
        traces: &[Trace<'_>],
        prices: &PriceList,
        scenario: Option<&Scenario>,
    ) {
        if traces.is_empty() {
            return;
        }
        let before = self.breakdown.totals.cost;
        for trace in traces {
            self.breakdown.add(trace);
            let requests = &trace.thread.requests[trace.selected.clone()];
            let ends = requests.first().into_iter().chain(requests.last());
            self.period = ends
                .map(|request| Span::instant(request.at))
                .chain(self.period)
                .reduce(Span::union);
        }
        if let Some(scenario) = scenario {
            self.replay += scenario.run(traces, selection.ledger, prices);
        }
        self.sessions += 1;
        let own = (self.breakdown.totals.cost - before, root.id.clone());
        self.costliest_session = self.costliest_session.take().max(Some(own));
    }
}

/// The traces of a session's threads that have a selected request, each before its children's.
fn traces<'a>(selection: Selection<'a>, root: &'a Thread, prices: &PriceList) -> Vec<Trace<'a>> {
    let selected = selection
        .ledger
        .family(root)
        .filter(|thread| !selection.positions(thread).is_empty());
    selected
        .map(|thread| Trace::new(selection, thread, prices))
        .collect()
}
