//! The cheapest setting that the evidence shows to be enough, or how much more evidence it takes.

use serde::Serialize;

use super::stats::{Proportion, SIGNIFICANCE, sign_test};
use super::store::Results;
use super::summary::sample::{Arm, whole_cost};
use super::summary::{Warning, Wins};
use super::trial::{ScopeRule, Trial};
use crate::catalog::{Setting, Usd};

/// How probable each part of "enough" must be.
pub const CONFIDENCE: f64 = 0.95;
/// The further repeats that are worth suggesting. Past the last, settings are too close to tell.
const FURTHER_REPEATS: [u32; 16] = [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 60, 100];

/// What "enough" means.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Standard {
    pub scope: ScopeRule,
    /// How far a setting's completion rate may be below that of any other.
    pub margin: f64,
    /// The rate that it must pass, however the others do.
    pub at_least: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Enough,
    Undecided,
    NotEnough,
}

#[derive(Debug, Serialize)]
pub struct Recommendation {
    /// `None` when no setting is shown to be enough, or while more trials could show that of a cheaper one.
    pub setting: Option<Setting>,
    pub standard: Standard,
    pub blocks: usize,
    /// The cheapest first, and those without a price last.
    pub candidates: Vec<Candidate>,
    /// What could decide on the cheapest setting that is still open, if that matters.
    pub more: Option<MoreTrials>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Serialize)]
pub struct Candidate {
    pub setting: Setting,
    pub complete: usize,
    pub interval: [f64; 2],
    pub cost_per_trial_usd: Option<Usd>,
    pub verdict: Verdict,
}

/// A projection that assumes that the rates seen so far will hold.
#[derive(Debug, Serialize)]
pub struct MoreTrials {
    pub decides: Setting,
    /// The value for `bench run --repeats`.
    pub repeats: u32,
    pub trials: usize,
    pub estimated_cost_usd: Option<Usd>,
}

impl Results {
    pub fn recommend(&self, standard: Standard) -> Recommendation {
        let mut arms = self.balanced(None);
        let mut warnings = self.warnings(&arms);
        arms.sort_by_cached_key(|arm| whole_cost(&arm.usage()).ok_or(()));
        let blocks = arms.first().map_or(0, |arm| arm.outcomes.len());

        let choice = |standard: Standard| {
            arms.iter()
                .position(|arm| standard.judge(arm, &arms, 1.0) == Verdict::Enough)
        };
        let chosen = choice(standard);
        let [strict, related] = [ScopeRule::Strict, ScopeRule::Related]
            .map(|scope| choice(Standard { scope, ..standard }));
        if strict != related {
            let [strict, related] = [strict, related].map(|index| {
                index.map_or("none".to_owned(), |index| arms[index].setting.to_string())
            });
            let message = format!(
                "The answer depends on the scope rule: it is {strict} strictly, and {related} with related files allowed."
            );
            warnings.push(Warning {
                code: "scope-dependent-answer",
                message,
            });
        }
        let candidates: Vec<_> = arms
            .iter()
            .map(|arm| standard.candidate(arm, &arms))
            .collect();
        let cheaper = arms
            .iter()
            .zip(&candidates)
            .take(chosen.unwrap_or(arms.len()));
        let mut open = cheaper.filter(|(_, candidate)| candidate.verdict == Verdict::Undecided);
        let more = open.find_map(|(arm, _)| self.more_trials(standard, arm, &arms));
        Recommendation {
            setting: chosen
                .filter(|_| more.is_none())
                .map(|index| arms[index].setting.clone()),
            standard,
            blocks,
            more,
            candidates,
            warnings,
        }
    }

    fn more_trials(&self, standard: Standard, arm: &Arm, arms: &[Arm]) -> Option<MoreTrials> {
        let design = &self.manifest.design;
        let blocks_at = |repeats: u32| design.tasks.len() * repeats as usize;
        let decides = |repeats: &u32| {
            let factor = blocks_at(*repeats) as f64 / arm.outcomes.len() as f64;
            factor.is_finite() && standard.judge(arm, arms, factor) != Verdict::Undecided
        };
        // With no further repeats at all, finishing the planned trials may do.
        let repeats = [0]
            .into_iter()
            .chain(FURTHER_REPEATS)
            .map(|further| self.manifest.repeats + further)
            .find(decides)?;
        let done = self.outcomes(|slot| slot.repeat <= repeats).len();
        let trials = (blocks_at(repeats) * design.settings.len()).saturating_sub(done);
        let spent = self.trials.values().map(Trial::usage).sum();
        let each = whole_cost(&spent).and_then(|cost| cost / self.outcomes(|_| true).len() as u64);
        Some(MoreTrials {
            decides: arm.setting.clone(),
            repeats,
            trials,
            estimated_cost_usd: each.map(|each| each * trials as u64),
        })
    }
}

impl Standard {
    fn candidate(self, arm: &Arm, arms: &[Arm]) -> Candidate {
        Candidate {
            setting: arm.setting.clone(),
            complete: arm.completions(self.scope),
            interval: self.rate(arm).interval(),
            cost_per_trial_usd: whole_cost(&arm.usage())
                .and_then(|cost| cost / arm.outcomes.len() as u64),
            verdict: self.judge(arm, arms, 1.0),
        }
    }

    /// The verdict on `arm` in a sample `factor` times the size of this one, with the same rates.
    fn judge(self, arm: &Arm, arms: &[Arm], factor: f64) -> Verdict {
        let own = self.rate(arm).scaled(factor);
        let rivals = || arms.iter().filter(|rival| rival.setting != arm.setting);
        let scaled = |count: usize| (count as f64 * factor).round() as usize;
        let beaten = rivals()
            .filter_map(|rival| Wins::on_completion(&arm.outcomes, &rival.outcomes, self.scope))
            .any(|Wins { wins, losses, .. }| {
                losses > wins && sign_test(scaled(wins), scaled(losses)) < SIGNIFICANCE
            });
        let keeps_up =
            |rival: &Arm| own.chance_within(self.margin, self.rate(rival).scaled(factor));
        let weakest_chance = rivals()
            .map(keeps_up)
            .fold(own.chance_above(self.at_least), f64::min);
        if arm.outcomes.is_empty() {
            Verdict::Undecided
        } else if beaten || weakest_chance <= 1.0 - CONFIDENCE {
            Verdict::NotEnough
        } else if weakest_chance >= CONFIDENCE {
            Verdict::Enough
        } else {
            Verdict::Undecided
        }
    }

    fn rate(self, arm: &Arm) -> Proportion {
        Proportion::new(arm.completions(self.scope), arm.outcomes.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::testing::results;

    const STANDARD: Standard = Standard {
        scope: ScopeRule::Related,
        margin: 0.2,
        at_least: 0.5,
    };

    fn advise(cheap: &str, dear: &str) -> Recommendation {
        results(&[("dear:high", dear, 10), ("cheap:low", cheap, 1)]).recommend(STANDARD)
    }

    fn model(recommendation: &Recommendation) -> Option<&str> {
        recommendation
            .setting
            .as_ref()
            .map(|setting| setting.model.as_str())
    }

    #[test]
    fn the_cheaper_of_two_that_are_enough_is_chosen() {
        let recommendation = advise("+++++++++", "+++++++++");
        assert_eq!(model(&recommendation), Some("cheap"));
        assert!(recommendation.more.is_none());
    }

    #[test]
    fn a_cheap_setting_that_fails_is_passed_over() {
        let recommendation = advise("--+------", "+++++++++");
        assert_eq!(model(&recommendation), Some("dear"));
        assert_eq!(recommendation.candidates[0].verdict, Verdict::NotEnough);
    }

    #[test]
    fn a_route_does_not_go_to_the_dearer_setting_while_the_cheaper_is_open() {
        let recommendation = advise("+++-", "++++");
        assert_eq!(recommendation.candidates[1].verdict, Verdict::Enough);
        assert_eq!(model(&recommendation), None);
        assert_eq!(recommendation.more.unwrap().decides.model, "cheap");
    }

    #[test]
    fn the_suggested_trials_do_decide_a_small_sample() {
        let recommendation = advise("+++", "+++");
        assert_eq!(model(&recommendation), None);
        let more = recommendation.more.unwrap();
        assert_eq!((more.repeats, more.trials), (7, 8));
        assert_eq!(more.estimated_cost_usd, "0.44".parse().ok());
        // SciPy puts the chance of keeping within the margin at 0.941 with six, and 0.955 with seven.
        assert_eq!(model(&advise("++++++", "++++++")), None);
        assert_eq!(model(&advise("+++++++", "+++++++")), Some("cheap"));
    }

    #[test]
    fn one_lucky_trial_decides_nothing() {
        assert_eq!(model(&advise("+", "-")), None);
    }

    #[test]
    fn settings_that_all_fail_are_not_enough_however_alike() {
        let recommendation = advise("---------", "---------");
        assert!(
            recommendation
                .candidates
                .iter()
                .all(|candidate| candidate.verdict == Verdict::NotEnough)
        );
        assert!(recommendation.more.is_none());
    }

    #[test]
    fn editing_related_files_is_not_held_against_a_setting() {
        let recommendation = advise("rrrrrrrrr", "+++++++++");
        assert_eq!(model(&recommendation), Some("cheap"));
        assert_eq!(
            recommendation.warnings.last().unwrap().code,
            "scope-dependent-answer"
        );
    }
}
