//! What a reader must know before trusting the figures.

use std::collections::BTreeSet;

use serde::Serialize;

use super::couples;
use super::sample::Arm;
use crate::bench::store::Results;
use crate::bench::trial::{Attempt, Instructions, ScopeRule, Trial};

#[derive(Debug, Serialize)]
pub struct Warning {
    pub code: &'static str,
    pub message: String,
}

pub fn instructions_warning(instructions: &Instructions) -> String {
    format!(
        "Codex shows {} ({} bytes) to every trial, and no option keeps it out. To do without it, name a dedicated `home` under [codex].",
        instructions.path.display(),
        instructions.bytes
    )
}

impl Results {
    pub(in crate::bench) fn warnings(&self, balanced: &[Arm]) -> Vec<Warning> {
        let attempts: Vec<&Attempt> = self.trials.values().flat_map(Trial::attempts).collect();
        let instructions = attempts
            .iter()
            .find_map(|attempt| attempt.conditions.global_instructions.as_ref());
        let all = [
            ("scope-dependent-ranking", scope_dependence(balanced)),
            ("incomplete", self.incompleteness(balanced)),
            ("repairs-pending", self.pending_repairs()),
            ("global-instructions", instructions.map(instructions_warning)),
            ("conditions-differ", varied_conditions(&attempts)),
            ("prices-differ", self.prices_differ.then(|| "The shards froze different prices, and each trial keeps those of its shard.".to_owned())),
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

    fn incompleteness(&self, balanced: &[Arm]) -> Option<String> {
        let (judged, planned) = (self.planned(None, None).len(), self.planned_trials());
        let compared: usize = balanced.iter().map(|arm| arm.outcomes.len()).sum();
        (judged < planned).then(|| {
            format!(
                "Only {judged} of the {planned} planned trials have a verdict, and settings are compared on the {compared} \
                 in whole blocks. Run `bench run` again, or name the other shards."
            )
        })
    }

    fn pending_repairs(&self) -> Option<String> {
        let waits = |trial: &&Trial| {
            trial.first.is_some() && trial.next_step(&self.manifest.design).is_some()
        };
        let waiting = self.trials.values().filter(waits).count();
        (waiting > 0).then(|| format!("Trials that still wait for a repair count as not repaired: {waiting}. Run `bench run` again."))
    }
}

fn scope_dependence(balanced: &[Arm]) -> Option<String> {
    let rules = [ScopeRule::Strict, ScopeRule::Related];
    couples(balanced).find_map(|(first, second)| {
        let [strict, related] = rules.map(|rule| (first.completions(rule), second.completions(rule)));
        (strict.0.cmp(&strict.1) != related.0.cmp(&related.1)).then(|| {
            format!(
                "The ranking depends on the scope rule: {} and {} complete {} and {} trials strictly, but {} and {} with related files allowed.",
                first.setting, second.setting, strict.0, strict.1, related.0, related.1
            )
        })
    })
}

fn varied_conditions(attempts: &[&Attempt]) -> Option<String> {
    let essence = |attempt: &&Attempt| {
        let conditions = attempt.conditions.clone();
        (
            conditions.codex_version,
            conditions.global_instructions.map(|file| file.digest),
        )
    };
    let distinct: BTreeSet<_> = attempts.iter().map(essence).collect();
    (distinct.len() > 1).then(|| {
        "The trials did not all have the same release of Codex and the same global AGENTS.md."
            .to_owned()
    })
}

fn unpriced(attempts: &[&Attempt]) -> Option<String> {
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

fn substitution(attempts: &[&Attempt]) -> Option<String> {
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
