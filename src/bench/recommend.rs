//! The cheapest setting that the evidence shows to be enough, or how much more evidence it takes.

use serde::Serialize;

use super::store::Results;
use super::summary::sample::{Arm, whole_cost};
use super::summary::{Warning, Wins};
use super::trial::{ScopeRule, Trial};
use crate::catalog::{Setting, Usd};
use crate::stats::{Proportion, SIGNIFICANCE, sign_test};

/// How probable each part of "enough" must be.
pub const CONFIDENCE: f64 = 0.95;
/// The further repeats that are worth suggesting. With none, finishing the plan may do.
const FURTHER_REPEATS: [u32; 17] = [0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 60, 100];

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
    /// Present whenever the sample cannot tell.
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

#[derive(Debug, Serialize)]
pub struct MoreTrials {
    /// The setting whose verdict is wanted.
    pub decides: Setting,
    pub outlook: Outlook,
    /// The value for `bench run --repeats`.
    pub repeats: u32,
    pub trials: usize,
    pub estimated_cost_usd: Option<Usd>,
}

/// What to expect of more trials.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outlook {
    /// They are the rest of the plan, since the setting is in no whole block yet.
    Untried,
    /// They decide if the rates seen so far hold.
    Decisive,
    /// The rates are at the very edge of the standard. Twice the sample may move them off it.
    Borderline,
}

impl Results {
    pub fn recommend(&self, standard: Standard) -> Recommendation {
        let mut arms = self.balanced(None);
        let mut warnings = self.warnings(&arms);
        arms.sort_by_cached_key(|arm| whole_cost(&arm.usage()).ok_or(()));
        let [strict, related] = [ScopeRule::Strict, ScopeRule::Related]
            .map(|scope| self.decide(Standard { scope, ..standard }, &arms));
        if strict.0 != related.0 {
            let [strict, related] = [strict.0, related.0]
                .map(|setting| setting.map_or("no setting".to_owned(), Setting::to_string));
            warnings.push(Warning {
                code: "scope-dependent-answer",
                message: format!(
                    "The answer depends on the scope rule: {strict} is named strictly, and {related} with related files allowed."
                ),
            });
        }
        let (setting, more) = match standard.scope {
            ScopeRule::Strict => strict,
            ScopeRule::Related => related,
        };
        Recommendation {
            setting: setting.cloned(),
            standard,
            blocks: arms.first().map_or(0, |arm| arm.outcomes.len()),
            more,
            candidates: arms
                .iter()
                .map(|arm| standard.candidate(arm, &arms))
                .collect(),
            warnings,
        }
    }

    /// The setting to name or the trials to run, and neither if no setting is enough. `arms` has
    /// the cheapest first.
    fn decide<'a>(
        &self,
        standard: Standard,
        arms: &[Arm<'a>],
    ) -> (Option<&'a Setting>, Option<MoreTrials>) {
        let planned = self.manifest.repeats;
        let is_untried = |setting: &&Setting| {
            arms.iter()
                .all(|arm| arm.setting != *setting || arm.outcomes.is_empty())
        };
        if let Some(untried) = self.manifest.design.settings.iter().find(is_untried) {
            return (
                None,
                Some(self.more_trials(untried, planned, Outlook::Untried)),
            );
        }
        let mut borderline = None;
        for arm in arms {
            match standard.judge(arm, arms, 1.0) {
                Verdict::Enough => return (Some(arm.setting), None),
                Verdict::NotEnough => {}
                Verdict::Undecided => match self.repeats_to_decide(standard, arm, arms) {
                    Some(repeats) => {
                        return (
                            None,
                            Some(self.more_trials(arm.setting, repeats, Outlook::Decisive)),
                        );
                    }
                    None => borderline = borderline.or(Some(arm.setting)),
                },
            }
        }
        let doubled = |setting| self.more_trials(setting, planned * 2, Outlook::Borderline);
        (None, borderline.map(doubled))
    }

    fn repeats_to_decide(&self, standard: Standard, arm: &Arm, arms: &[Arm]) -> Option<u32> {
        let decides = |repeats: &u32| {
            let factor = self.blocks_at(*repeats) as f64 / arm.outcomes.len() as f64;
            standard.judge(arm, arms, factor) != Verdict::Undecided
        };
        FURTHER_REPEATS
            .into_iter()
            .map(|further| self.manifest.repeats + further)
            .find(decides)
    }

    fn more_trials(&self, setting: &Setting, repeats: u32, outlook: Outlook) -> MoreTrials {
        let done = self.outcomes(|slot| slot.repeat <= repeats).len();
        let trials =
            (self.blocks_at(repeats) * self.manifest.design.settings.len()).saturating_sub(done);
        let spent = self.trials.values().map(Trial::usage).sum();
        let each = whole_cost(&spent).and_then(|cost| cost / self.outcomes(|_| true).len() as u64);
        MoreTrials {
            decides: setting.clone(),
            outlook,
            repeats,
            trials,
            // What other settings cost says little about one that has not run.
            estimated_cost_usd: each
                .filter(|_| outlook != Outlook::Untried)
                .map(|each| each * trials as u64),
        }
    }

    fn blocks_at(&self, repeats: u32) -> usize {
        self.manifest.design.tasks.len() * repeats as usize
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
    fn a_setting_that_never_ran_keeps_the_question_open() {
        for (cheap, dear, trials) in [
            ("....", "++++", 4),
            ("++..", "..++", 4),
            ("....", "....", 8),
        ] {
            let recommendation = advise(cheap, dear);
            assert_eq!(model(&recommendation), None);
            let more = recommendation.more.unwrap();
            assert_eq!((more.outlook, more.trials), (Outlook::Untried, trials));
        }
    }

    #[test]
    fn rates_on_the_edge_still_get_a_number_of_trials() {
        let more = advise("+-+-", "-+-+").more.unwrap();
        assert_eq!(
            (more.outlook, more.repeats, more.trials),
            (Outlook::Borderline, 8, 8)
        );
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
