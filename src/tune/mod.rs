//! Learns from past attempts.
//!
//! [`record`] counts each route's results, [`ladder`] advises how many attempts each route should
//! get, and [`upgrade`] proposes newer models.

mod evidence;
pub mod ladder;
pub mod record;
mod search;
#[cfg(test)]
mod simulation;
pub mod upgrade;

use indexmap::IndexMap;

use crate::catalog::Setting;
use crate::model::attempt::Attempt;

/// The attempts at each task, in the order in which they were made.
fn by_task<'a>(attempts: impl IntoIterator<Item = &'a Attempt>) -> Vec<Vec<&'a Attempt>> {
    let mut tasks: IndexMap<&str, Vec<&Attempt>> = IndexMap::new();
    for attempt in attempts {
        tasks.entry(&attempt.task.id).or_default().push(attempt);
    }
    tasks.into_values().collect()
}

/// What the attempt ran on, which is not always what was asked for.
fn setting_of(attempt: &Attempt) -> &Setting {
    attempt.ran.as_ref().unwrap_or(&attempt.asked)
}
