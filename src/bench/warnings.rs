//! What a reader must know before trusting the figures.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::results::Results;
use super::sample::{Series, pairs_of};
use super::trial::{Instructions, ScopeRule, Trial, TrialAttempt};

/// A block that just runs past midnight does not count as running on different days.
const LEAST_GAP: SignedDuration = SignedDuration::from_hours(6);

#[derive(Debug, Serialize)]
pub struct Warning {
    pub code: &'static str,
    pub message: String,
}

pub fn instructions_warning(instructions: &Instructions) -> String {
    format!(
        "Codex gives {} ({} bytes) to every trial, and has no option to skip it. To leave it out, set a separate `home` under [codex].",
        instructions.path.display(),
        instructions.bytes
    )
}

impl Results {
    pub(in crate::bench) fn warnings(&self, balanced: &[Series]) -> Vec<Warning> {
        let attempts: Vec<&TrialAttempt> = self.trials.values().flat_map(Trial::attempts).collect();
        let instructions = attempts
            .iter()
            .find_map(|attempt| attempt.conditions.global_instructions.as_ref());
        let all = [
            ("scope-dependent-ranking", scope_dependence(balanced)),
            ("complete-without-change", complete_without_change(&attempts)),
            ("incomplete", self.incompleteness(balanced)),
            ("verdicts-pending", self.pending_verdicts()),
            ("judged-again", judged_again(&attempts)),
            ("different-days", different_days(balanced)),
            ("parallel-trials", self.ran_in_parallel.then(|| {
                "Trials ran at the same time (`--jobs`), which disturbs their model time and whole time. Compare times only from a run with `--jobs 1`.".to_owned()
            })),
            ("trials-removed", (!self.removed.is_empty()).then(|| {
                format!("Trials of removed tasks or settings: {}. They count only in the total spent.", self.removed.len())
            })),
            ("repairs-pending", self.pending_repairs()),
            ("global-instructions", instructions.map(instructions_warning)),
            ("conditions-differ", varied_conditions(&attempts)),
            ("prices-differ", self.prices_differ.then(|| "The shards started with different prices. Each trial uses the prices of its own shard.".to_owned())),
            ("unpriced", unpriced(&attempts)),
            ("setting-ignored", substitution(&attempts)),
        ];
        all.into_iter()
            .filter_map(|(code, message)| {
                Some(Warning {
                    code,
                    message: message?,
                })
            })
            .collect()
    }

    fn incompleteness(&self, balanced: &[Series]) -> Option<String> {
        let (judged, planned) = (self.planned(None, None).len(), self.planned_trials());
        let compared: usize = balanced.iter().map(|series| series.outcomes.len()).sum();
        (judged < planned).then(|| {
            format!(
                "Only {judged} of the {planned} planned trials have a verdict, and settings are compared on the {compared} \
                 in complete blocks. Run `bench run` again, or add the folders of the other shards."
            )
        })
    }

    fn pending_verdicts(&self) -> Option<String> {
        let waiting = self
            .trials
            .values()
            .filter(|trial| trial.is_outdated || trial.unverified.is_some())
            .count();
        (waiting > 0).then(|| format!("Trials with a saved diff that still has to be judged: {waiting}. `bench run` does that for no tokens."))
    }

    fn pending_repairs(&self) -> Option<String> {
        let waits = |trial: &&Trial| {
            trial.judged_first().is_some() && trial.next_attempt(&self.manifest.design).is_some()
        };
        let waiting = self.trials.values().filter(waits).count();
        (waiting > 0).then(|| format!("Trials that still wait for a repair: {waiting}. They count as not repaired until you run `bench run` again."))
    }
}

/// Only results of version 1 can have such attempts.
fn complete_without_change(attempts: &[&TrialAttempt]) -> Option<String> {
    let unearned = attempts
        .iter()
        .filter(|attempt| attempt.passes_unchanged() && attempt.axes.complete(ScopeRule::Related))
        .count();
    (unearned > 0).then(|| {
        format!("Attempts that count as complete although they changed nothing: {unearned}. Do not trust these results; `bench validate` looks for the cause.")
    })
}

fn judged_again(attempts: &[&TrialAttempt]) -> Option<String> {
    let again = attempts
        .iter()
        .filter(|attempt| attempt.judged_again)
        .count();
    (again > 0).then(|| {
        format!(
            "The scope or the checks changed after trials had run, so {again} of the {} saved diffs were judged again, for no tokens.",
            attempts.len()
        )
    })
}

fn different_days(balanced: &[Series]) -> Option<String> {
    let day = |attempt: &TrialAttempt| TimeZone::UTC.to_datetime(attempt.started_at).date();
    let is_split = pairs_of(balanced).any(|(first, second)| {
        let mut blocks = first
            .outcomes
            .iter()
            .zip(&second.outcomes)
            .map(|(ours, theirs)| (ours.last, theirs.last));
        blocks.any(|(ours, theirs)| {
            day(ours) != day(theirs)
                && ours.started_at.duration_since(theirs.started_at).abs() >= LEAST_GAP
        })
    });
    let days_of = |series: &Series| {
        let days: BTreeSet<_> = series
            .outcomes
            .iter()
            .map(|outcome| day(outcome.last))
            .collect();
        Some(match (days.first()?, days.last()?) {
            (first, last) if first == last => format!("on {first}"),
            (first, last) => format!("from {first} to {last}"),
        })
    };
    let mut arms_by_days = BTreeMap::<_, Vec<_>>::new();
    for series in balanced {
        arms_by_days
            .entry(days_of(series)?)
            .or_default()
            .push(series.arm.to_string());
    }
    let groups: Vec<_> = arms_by_days
        .iter()
        .map(|(days, arms)| format!("{} {days}", arms.join(", ")))
        .collect();
    is_split.then(|| {
        format!("The settings ran on different days (UTC), so a change at the provider could look like a difference: {}.", groups.join("; "))
    })
}

/// Among the pairs of arms whose order depends on the scope rule, names the pair with the largest
/// change.
fn scope_dependence(balanced: &[Series]) -> Option<String> {
    let changes = pairs_of(balanced).filter_map(|(first, second)| {
        let counts = [ScopeRule::Strict, ScopeRule::Related]
            .map(|rule| (first.completions(rule), second.completions(rule)));
        let [strict, related] = counts.map(|(ours, theirs)| ours as i64 - theirs as i64);
        // A reversed order counts as a larger change than a tie that appears or disappears.
        let size = (strict * related < 0, strict.abs_diff(related));
        (strict.signum() != related.signum()).then_some((size, first, second, counts))
    });
    let (_, first, second, [strict, related]) = changes.max_by_key(|change| change.0)?;
    Some(format!(
        "The ranking depends on the scope rule: {} and {} complete {} and {} trials under the strict scope, but {} and {} with related files allowed.",
        first.arm, second.arm, strict.0, strict.1, related.0, related.1
    ))
}

fn varied_conditions(attempts: &[&TrialAttempt]) -> Option<String> {
    let comparable = |attempt: &&TrialAttempt| {
        let conditions = attempt.conditions.clone();
        (
            conditions.codex_version,
            conditions.global_instructions.map(|file| file.digest),
        )
    };
    let distinct: BTreeSet<_> = attempts.iter().map(comparable).collect();
    (distinct.len() > 1).then(|| {
        "The trials did not all have the same release of Codex and the same global AGENTS.md."
            .to_owned()
    })
}

fn unpriced(attempts: &[&TrialAttempt]) -> Option<String> {
    let models: BTreeSet<&str> = attempts
        .iter()
        .flat_map(|attempt| &attempt.usage.unpriced_models)
        .map(AsRef::as_ref)
        .collect();
    (!models.is_empty()).then(|| {
        format!(
            "Costs leave out {}, which had no price when the experiment began.",
            Vec::from_iter(models).join(", ")
        )
    })
}

fn substitution(attempts: &[&TrialAttempt]) -> Option<String> {
    attempts.iter().find_map(|attempt| {
        let ran = attempt
            .ran
            .as_ref()
            .filter(|ran| **ran != attempt.setting)?;
        Some(format!(
            "Codex's log says that an attempt on {} really ran on {ran}.",
            attempt.setting
        ))
    })
}
