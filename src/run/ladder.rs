//! The routes that a task escalates through while its attempts fail.

use std::iter;

use serde::Serialize;

use crate::catalog::Setting;
use crate::model::attempt::Dispatcher;
use crate::policy::{Policy, Route};

/// The attempts on each route where neither the user nor the policy gives a number.
pub const DEFAULT_ATTEMPTS: u8 = 2;
/// `plan run` follows Superpowers: the task's own route implements it and makes three fixes.
pub const PLAN_ATTEMPTS_ON_FIRST_ROUTE: u8 = 4;
/// A task of a plan gets this many attempts over all routes.
pub const PLAN_ATTEMPTS: u8 = 6;

/// The attempts that `source` makes on a rung for which the policy gives no number.
pub fn default_attempts(source: Dispatcher, is_first_rung: bool) -> u8 {
    match source {
        Dispatcher::Plan if is_first_rung => PLAN_ATTEMPTS_ON_FIRST_ROUTE,
        _ => DEFAULT_ATTEMPTS,
    }
}

/// The most attempts that `source` really makes on each rung, given the `configured` numbers.
/// `plan run` cuts a long ladder short, and stays on the last rung of a short one.
pub fn effective_attempts(source: Dispatcher, configured: &[u8]) -> Vec<u8> {
    let mut attempts = configured.to_vec();
    if source == Dispatcher::Plan {
        let mut left = PLAN_ATTEMPTS;
        for count in &mut attempts {
            *count = left.min(*count);
            left -= *count;
        }
        if let Some(last) = attempts.iter_mut().rfind(|count| **count > 0) {
            *last += left;
        }
    }
    attempts
}

/// A setting to try, and the route that it comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Rung {
    pub route: Option<String>,
    pub setting: Setting,
}

impl From<&Route> for Rung {
    fn from(route: &Route) -> Self {
        Self {
            route: Some(route.name.clone()),
            setting: route.setting.clone(),
        }
    }
}

/// The route of each attempt: `first`, then each route that it escalates to, as often as
/// `attempts_on` says. If that skips them all, the task stays on `first`.
pub fn schedule<'a>(
    policy: &'a Policy,
    first: &'a Route,
    attempts_on: impl Fn(&Route) -> u8,
) -> Vec<&'a Route> {
    let schedule: Vec<_> = iter::successors(Some(first), |route| policy.escalation(route))
        .take(policy.routes.len())
        .flat_map(|route| iter::repeat_n(route, attempts_on(route).into()))
        .collect();
    if schedule.is_empty() {
        return vec![first; DEFAULT_ATTEMPTS.into()];
    }
    schedule
}
