//! The rules, in families by what they look at.

mod cache;
mod carrying;
mod length;
mod loops;
mod origin;
mod published;
mod reading;
mod settings;

use super::Rule;
use super::case::Case;
use super::observation::{Observation, Topic};
use crate::catalog::thousands;

pub(super) fn observe(rule: Rule, case: &Case<'_>) -> Vec<Observation> {
    let once = match rule {
        Rule::CacheLost => return cache::cache_lost(case),
        Rule::ParallelWriters => return case.session.clashes_of(case.thread),
        Rule::LargeOutput => return carrying::large_output(case),
        Rule::HeavyInstructions => return carrying::heavy_instructions(case),
        Rule::OutclassedSetting => return published::outclassed_setting(case),
        Rule::FullHistoryFork => carrying::full_history_fork,
        Rule::LongContext => length::long_context,
        Rule::LongThread => length::long_thread,
        Rule::WaitPolling => loops::wait_polling,
        Rule::CommandPolling => loops::command_polling,
        Rule::GoalLoop => loops::goal_loop,
        Rule::CompactionLoop => loops::compaction_loop,
        Rule::DelegableReading => reading::delegable_reading,
        Rule::FastTierChild => settings::fast_tier_child,
        Rule::OffPolicy => settings::off_policy,
        Rule::RequestIgnored => settings::request_ignored,
        Rule::InheritedSettings => settings::inherited_settings,
        Rule::ModelWithoutEffort => settings::model_without_effort,
        Rule::UltraFanout => origin::ultra_fanout,
        Rule::SpawnInExec => origin::spawn_in_exec,
        Rule::ApprovalReviews => origin::approval_reviews,
    };
    once(case).into_iter().collect()
}

/// The message of a finding about a topic, once all threads are summed.
pub(super) fn describe(
    rule: Rule,
    Topic {
        name,
        count,
        tokens,
        detail,
    }: &Topic,
) -> String {
    let (count, tokens) = (*count as usize, thousands(tokens));
    match rule {
        Rule::LargeOutput => format!(
            "`{name}` gave {} (up to {tokens} tokens)",
            counted(count, "large output")
        ),
        Rule::HeavyInstructions => format!(
            "{name} took up to {tokens} tokens in each of {}",
            counted(count, "request")
        ),
        Rule::OutclassedSetting => format!("{name} made {}; {detail}", counted(count, "request")),
        _ => detail.clone(),
    }
}

/// `1 request`, `2 requests`.
fn counted(count: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        thousands(count),
        if count == 1 { "" } else { "s" }
    )
}

fn requests(positions: &[usize]) -> String {
    counted(positions.len(), "request")
}
