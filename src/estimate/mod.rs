//! What work would cost before it is done, from published benchmarks or the user's own logs.

use crate::catalog::benchmarks::Benchmarks;
use crate::catalog::{Setting, Usd};

/// The published cost of one coding task on `setting`, if there is one.
pub fn task_cost(setting: &Setting) -> Option<Usd> {
    Some(Benchmarks::built_in().deepswe.get(setting)?.cost)
}

/// The sentence that belongs with every figure made from [`task_cost`].
pub fn task_cost_basis() -> String {
    format!(
        "An estimate: each agent run is taken to cost as much as one task of {}. \
         Your tasks may be much larger or smaller.",
        Benchmarks::built_in().deepswe.citation()
    )
}
