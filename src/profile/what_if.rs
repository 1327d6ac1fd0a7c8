//! The cost of the same work under other settings.

use std::str::FromStr;

use foldhash::HashMap;
use serde::Serialize;

use super::replay::{Limits, MOST_SUMMARY_TOKENS, Replayed, replay};
use super::{Trace, hypothetical_price};
use crate::catalog::prices::Price;
use crate::catalog::{PriceList, Usd, thousands};
use crate::ledger::Ledger;
use crate::ledger::tree::LoggedSource;
use crate::model::{Kind, Request, Thread};

const TOOL_OUTPUT: &str = "tool_output_token_limit";
const COMPACT_AT: &str = "model_auto_compact_token_limit";
const MODEL: &str = "model";

/// One `KEY=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WhatIfSetting {
    ToolOutput(u64),
    CompactAt(u64),
    Model(String),
}

#[derive(Debug, thiserror::Error)]
pub enum NotAChange {
    #[error("expected {TOOL_OUTPUT}=TOKENS, {COMPACT_AT}=TOKENS or {MODEL}=NAME")]
    Key,
    #[error("`{0}` is not a number of tokens above zero, such as 4000 or 150k")]
    Tokens(String),
}

impl FromStr for WhatIfSetting {
    type Err = NotAChange;

    /// Takes a line as config.toml has it, and the names that the policy has for the limits.
    fn from_str(text: &str) -> Result<Self, NotAChange> {
        let (key, value) = text.split_once('=').ok_or(NotAChange::Key)?;
        let value = value.trim().trim_matches(['"', '\'']);
        let tokens = || {
            let mut digits = value.replace(['_', ','], "");
            if let Some(thousands) = digits.strip_suffix(['k', 'K']) {
                digits = format!("{thousands}000");
            }
            let tokens = digits.parse::<u32>().ok().filter(|tokens| *tokens > 0);
            tokens
                .map(u64::from)
                .ok_or_else(|| NotAChange::Tokens(value.to_owned()))
        };
        match key.trim() {
            TOOL_OUTPUT | "tool_output_tokens" => tokens().map(Self::ToolOutput),
            COMPACT_AT | "compact_at_tokens" => tokens().map(Self::CompactAt),
            MODEL if !value.is_empty() => Ok(Self::Model(value.to_owned())),
            _ => Err(NotAChange::Key),
        }
    }
}

/// The settings to replay under. Of two values for one key, the later holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scenario {
    pub limits: Limits,
    pub model: Option<String>,
}

impl FromIterator<WhatIfSetting> for Scenario {
    fn from_iter<T: IntoIterator<Item = WhatIfSetting>>(changes: T) -> Self {
        let mut scenario = Self::default();
        for change in changes {
            match change {
                WhatIfSetting::ToolOutput(tokens) => scenario.limits.tool_output = Some(tokens),
                WhatIfSetting::CompactAt(tokens) => scenario.limits.compact_at = Some(tokens),
                WhatIfSetting::Model(model) => scenario.model = Some(model),
            }
        }
        scenario
    }
}

/// The sums of a replay. Requests without a price are left out, as they are from the actual cost.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct ReplayTotals {
    pub cost_usd: Usd,
    /// Compactions that the replay adds, and logged ones that it no longer needs.
    pub added_compactions: u64,
    pub avoided_compactions: u64,
}

impl std::ops::AddAssign for ReplayTotals {
    fn add_assign(&mut self, other: Self) {
        self.cost_usd += other.cost_usd;
        self.added_compactions += other.added_compactions;
        self.avoided_compactions += other.avoided_compactions;
    }
}

#[derive(Debug, Serialize)]
pub struct WhatIf {
    /// Each as `KEY=VALUE`.
    pub settings: Vec<String>,
    #[serde(flatten)]
    pub outcome: ReplayTotals,
    /// Negative if the replay costs more.
    pub saving_usd: Usd,
    pub assumptions: Vec<String>,
}

impl Scenario {
    /// Replays the threads of one session. A parent comes before its children in `traces`.
    pub(super) fn run(
        &self,
        traces: &[Trace<'_>],
        ledger: &Ledger,
        prices: &PriceList,
    ) -> ReplayTotals {
        let mut outcome = ReplayTotals::default();
        let mut done: HashMap<&str, (&Trace<'_>, Vec<Replayed>)> = HashMap::default();
        for trace in traces {
            let thread = trace.thread;
            let parent = ledger
                .parent(thread)
                .and_then(|parent| done.get(parent.id.as_str()));
            let inherited_cut = parent.and_then(|(parent, replayed)| {
                let before = parent
                    .steps
                    .partition_point(|step| Some(step.request.at) <= thread.started());
                Some(replayed[..before].last()?.cut)
            });
            let replayed = replay(trace, self.limits, inherited_cut.unwrap_or(0));
            let model = self
                .model
                .as_deref()
                .filter(|_| follows_main_model(thread, ledger));
            outcome += priced(trace, &replayed, model, prices);
            done.insert(&thread.id, (trace, replayed));
        }
        outcome
    }

    pub(super) fn report(&self, outcome: ReplayTotals, actual: Usd) -> WhatIf {
        let Limits {
            tool_output,
            compact_at,
            ..
        } = self.limits;
        let mut settings = Vec::new();
        let mut assumptions =
            vec!["The model makes the same calls and writes the same output.".to_owned()];
        if let Some(limit) = tool_output {
            settings.push(format!("{TOOL_OUTPUT}={limit}"));
            assumptions.push("The model does not read a cut output again in pieces, so the saving is an upper bound. What the agent had already cut stays cut.".to_owned());
        }
        if let Some(limit) = compact_at {
            settings.push(format!("{COMPACT_AT}={limit}"));
            assumptions.push(format!(
                "Each compaction costs one request and loses the cache of all but the instructions. Its summary is as large as the thread's logged ones, or else up to {} tokens. The model does not read again what the summary left out. A higher limit than the one in force changes nothing.",
                thousands(MOST_SUMMARY_TOKENS)
            ));
        }
        if let Some(model) = &self.model {
            settings.push(format!("{MODEL}={model}"));
            assumptions.push(format!("{model} runs the main agent and the subagents that inherited its model, with the same tokens. A weaker model may need more turns, or fail."));
        }
        WhatIf {
            settings,
            outcome,
            saving_usd: actual - outcome.cost_usd,
            assumptions,
        }
    }
}

/// Whether the main agent's model decides this thread's.
fn follows_main_model(thread: &Thread, ledger: &Ledger) -> bool {
    let mut lineage = std::iter::successors(Some(thread), |&child| ledger.parent(child));
    lineage.all(|thread| {
        thread.kind == Kind::Main
            || thread
                .sources()
                .is_some_and(|(model, _)| model == LoggedSource::Inherited)
    })
}

fn priced(
    trace: &Trace<'_>,
    replayed: &[Replayed],
    model: Option<&str>,
    prices: &PriceList,
) -> ReplayTotals {
    let mut outcome = ReplayTotals::default();
    let mut steps = trace
        .steps
        .iter()
        .map(|step| step.position)
        .zip(replayed)
        .peekable();
    let mut last: Option<(&Request, Option<&Price>)> = None;
    for (position, request) in trace.thread.requests.iter().enumerate() {
        let step = steps
            .next_if(|(own, _)| *own == position)
            .map(|(_, step)| step);
        if request.cost.is_none() || !trace.selected.contains(&position) {
            continue;
        }
        let is_alike = |(other, _): &(&Request, _)| {
            (other.model(), other.kind, other.price_day())
                == (request.model(), request.kind, request.price_day())
        };
        let price = last
            .filter(is_alike)
            .map_or_else(|| price_of(request, model, prices), |(_, price)| price);
        last = Some((request, price));
        let tokens = step.map_or(request.tokens, |step| step.tokens);
        let compaction = step.and_then(|step| step.compaction);
        let cost = |tokens| Some(request.cost_at(price?, request.tier(), tokens));
        outcome.cost_usd += compaction
            .into_iter()
            .chain([tokens])
            .filter_map(cost)
            .sum();
        outcome.added_compactions += u64::from(compaction.is_some());
        outcome.avoided_compactions +=
            u64::from(request.kind == Kind::Compaction && tokens.total() == 0);
    }
    outcome
}

fn price_of<'a>(
    request: &Request,
    model: Option<&str>,
    prices: &'a PriceList,
) -> Option<&'a Price> {
    let model = model
        .filter(|_| !request.kind.is_consultation())
        .unwrap_or(request.model());
    hypothetical_price(prices, model, request.price_day())
}
