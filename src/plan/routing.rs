//! The route that a task should start on, and why.

use std::sync::LazyLock;

use regex::Regex;

use super::assertions::Tests;
use super::markdown::without_spans;
use super::pattern;
use super::task::Task;
use crate::policy::{Policy, Route};

pub const CHEAP: &str = "tier-cheap";
pub const STANDARD: &str = "tier-standard";
pub const MAX: &str = "tier-max";

/// More source files than this make a task one of coordination.
const FEW_FILES: usize = 2;

pub struct Proposal<'a> {
    pub route: &'a str,
    pub reason: String,
}

/// The route that plays the part of a tier. A policy with routes of its own may lack some.
pub fn tier<'a>(policy: &'a Policy, name: &str) -> &'a Route {
    let route = policy.route(name).or_else(|_| policy.route(STANDARD));
    route.unwrap_or_else(|_| policy.fallback())
}

pub fn propose(task: &Task, has_undecided_lines: bool) -> Proposal<'_> {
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
    let (route, reason) = match (task.route.as_deref(), risk(task)) {
        (Some(CHEAP), _) if tests != Tests::Fixed => {
            (STANDARD, format!("asks for {CHEAP}, but fixes no test"))
        }
        (Some(route), _) => (route, "the plan asks for it".into()),
        (None, Some(word)) => (MAX, format!("risky: speaks of \"{word}\"")),
        _ if task.files.is_empty() => (STANDARD, "lists no files".into()),
        _ if tests == Tests::None => (STANDARD, "has no test".into()),
        _ if tests != Tests::Fixed => (STANDARD, "its tests are not written out".into()),
        _ if has_undecided_lines => (STANDARD, "leaves something undecided".into()),
        _ if sources > FEW_FILES => (STANDARD, format!("spans {sources} source files")),
        _ => (CHEAP, "tests are fixed, few files".into()),
    };
    Proposal { route, reason }
}

/// A word that points to design judgement, concurrency, security or loss of data. Any such word
/// counts in the title; the steps use many of them in passing, so only the sharpest count there.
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
