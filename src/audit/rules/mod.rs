//! The rules, in families by what they look at.

mod context;
mod origin;
mod settings;
mod teamwork;

use super::Rule;
use super::case::{Case, Observation};

pub(super) fn observe(rule: Rule, case: &Case<'_>) -> Vec<Observation> {
    let once = match rule {
        Rule::CacheLost => return context::cache_lost(case),
        Rule::ParallelWriters => return teamwork::parallel_writers(case),
        Rule::LongContext => context::long_context,
        Rule::FullHistoryFork => context::full_history_fork,
        Rule::WaitPolling => teamwork::wait_polling,
        Rule::FastTierChild => settings::fast_tier_child,
        Rule::OffPolicy => settings::off_policy,
        Rule::RequestIgnored => settings::request_ignored,
        Rule::InheritedSettings => settings::inherited_settings,
        Rule::ModelWithoutEffort => settings::model_without_effort,
        Rule::UltraFanout => origin::ultra_fanout,
        Rule::SpawnInExec => origin::spawn_in_exec,
    };
    once(case).into_iter().collect()
}

/// `1 request`, `2 requests`.
fn requests(positions: &[usize]) -> String {
    let plural = if positions.len() == 1 { "" } else { "s" };
    format!(
        "{} request{plural}",
        crate::catalog::thousands(positions.len())
    )
}
