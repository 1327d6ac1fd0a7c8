//! The routes that a task climbs while its attempts fail.

use std::iter;

use serde::Serialize;

use crate::catalog::Setting;
use crate::policy::{Policy, Route};

/// The attempts on each route where neither the user nor the policy gives a number.
pub const DEFAULT_ATTEMPTS: u8 = 2;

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
