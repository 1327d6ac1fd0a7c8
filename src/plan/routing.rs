//! The route that a task should start on, and why.

use std::sync::LazyLock;

use regex::Regex;

use super::assertions::Tests;
use super::markdown::without_spans;
use super::task::Task;
use crate::policy::{Policy, PolicyError, Role, Route};
use crate::sys::pattern;

/// A task with more source files than this needs a stronger route.
const FEW_FILES: usize = 2;

pub struct RouteProposal<'a> {
    pub route: &'a Route,
    pub reason: String,
}

/// Fails if the task asks for a route that the policy lacks.
pub fn propose<'a>(
    task: &Task,
    has_undecided_lines: bool,
    policy: &'a Policy,
) -> Result<RouteProposal<'a>, PolicyError> {
    let Some(name) = &task.route else {
        let (role, reason) = role(task, has_undecided_lines);
        return Ok(RouteProposal {
            route: policy.route_for(role),
            reason,
        });
    };
    let asked = policy.route(name)?;
    let [cheap, standard] =
        [Role::Implementer, Role::Integrator].map(|role| policy.route_for(role));
    let is_too_cheap =
        asked.name == cheap.name && cheap.name != standard.name && task.tests() != Tests::Fixed;
    let (route, reason) = match is_too_cheap {
        true => (
            standard,
            format!("asks for {name}, but its tests are not written out"),
        ),
        false => (asked, "the plan asks for it".into()),
    };
    Ok(RouteProposal { route, reason })
}

fn role(task: &Task, has_undecided_lines: bool) -> (Role, String) {
    let tests = task.tests();
    let sources = task
        .paths()
        .iter()
        .filter(|&path| {
            !task
                .files
                .iter()
                .any(|file| file.path == *path && file.is_test())
        })
        .count();
    let reason = match risk(task) {
        Some(word) => return (Role::Architect, format!("risky: mentions \"{word}\"")),
        None if task.files.is_empty() => "lists no files".into(),
        None if tests == Tests::None => "has no test".into(),
        None if tests != Tests::Fixed => "its tests are not written out".into(),
        None if has_undecided_lines => "leaves something undecided".into(),
        None if sources > FEW_FILES => format!("spans {sources} source files"),
        None => return (Role::Implementer, "tests written out, few files".into()),
    };
    (Role::Integrator, reason)
}

/// A word that suggests design, concurrency, security or data loss. Any such word counts in the
/// title. Steps often use them in passing, so only the most specific ones count there.
fn risk(task: &Task) -> Option<String> {
    static IN_TITLE: LazyLock<Regex> = pattern!(
        r"(?ix)\b(^design|architecture|concurren(t|cy)|race|locking|thread.safe(ty)?|security|auth(entication|orization)?|oauth
          |passwords?|credentials?|crypto(graphy)?|(en|de)crypt(ion)?|migrations?|migrate)\b"
    );
    static IN_STEPS: LazyLock<Regex> = pattern!(
        r"(?i)\b(race conditions?|data races?|deadlocks?|data loss|constant.time|(sql|command) injection|privilege escalation)\b"
    );
    let found = |pattern: &Regex, text: &str| {
        pattern
            .find(&without_spans(text))
            .map(|word| word.as_str().to_lowercase())
    };
    found(&IN_TITLE, &task.title)
        .or_else(|| found(&IN_STEPS, &task.title))
        .or_else(|| task.prose().find_map(|block| found(&IN_STEPS, &block.text)))
}
