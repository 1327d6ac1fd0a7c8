//! The cheapest setting that the evidence shows to be enough, or how much more evidence it takes.

use serde::Serialize;

use super::arm::Arm;
use super::results::Results;
use super::sample::{Series, Wins, whole_cost};
use super::trial::{ScopeRule, Trial};
use super::warnings::Warning;
use crate::catalog::{Setting, Usd};
use crate::stats::{Proportion, SIGNIFICANCE, sign_test};

/// How probable each part of "enough" must be.
pub const CONFIDENCE: f64 = 0.95;
pub const DEFAULT_MARGIN_POINTS: u8 = 20;
pub const DEFAULT_LEAST_PERCENT: u8 = 50;
/// The numbers of extra repeats to consider. 0 means just finishing the planned trials.
const FURTHER_REPEATS: [u32; 17] = [0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 60, 100];

/// What "enough" means.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Standard {
    pub scope: ScopeRule,
    /// How far a setting's completion rate may be below that of any other.
    pub margin: f64,
    /// The lowest acceptable completion rate.
    pub at_least: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sufficiency {
    Enough,
    Undecided,
    NotEnough,
}

#[derive(Debug, Serialize)]
pub struct Recommendation {
    /// The cheapest arm that is shown to be enough.
    #[serde(skip)]
    pub winner: Option<Arm>,
    /// The winner's setting. `arm` is the name of its arm.
    pub setting: Option<Setting>,
    pub arm: Option<String>,
    pub standard: Standard,
    pub blocks: usize,
    /// The cheapest first, and those without a price last.
    pub candidates: Vec<CandidateArm>,
    /// Present if there is no winner yet, or if more trials could show that a cheaper arm is
    /// enough.
    pub more: Option<MoreTrials>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Serialize)]
pub struct CandidateArm {
    #[serde(flatten)]
    pub arm: Arm,
    pub complete: usize,
    pub interval: [f64; 2],
    /// The probability that its rate is above the standard's `at_least`.
    pub chance_above: f64,
    /// The lowest probability, over the other arms, that its rate is within the margin of theirs.
    pub chance_within: Option<f64>,
    pub cost_per_trial_usd: Option<Usd>,
    pub verdict: Sufficiency,
}

#[derive(Debug, Serialize)]
pub struct MoreTrials {
    /// The arm that these trials would decide on.
    #[serde(serialize_with = "Arm::serialize_label")]
    pub decides: Arm,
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
    /// The arm is in no complete block yet, so the planned trials must be finished first.
    Untried,
    /// The trials will decide, if the completion rates stay the same.
    Decisive,
    /// The rates are almost exactly at the threshold. Doubling the sample may move them off it.
    Borderline,
}

impl MoreTrials {
    /// `8 more trials (about $0.44)`
    pub fn amount(&self) -> String {
        let plural = if self.trials == 1 { "" } else { "s" };
        let cost = self
            .estimated_cost_usd
            .map_or(String::new(), |cost| format!(" (about {cost})"));
        format!("{} more trial{plural}{cost}", self.trials)
    }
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
                .map(|arm| arm.map_or("no setting".to_owned(), Arm::to_string));
            warnings.push(Warning {
                code: "scope-dependent-answer",
                message: format!(
                    "The answer depends on the scope rule: it is {strict} under the strict scope, and {related} with related files allowed."
                ),
            });
        }
        let (winner, more) = match standard.scope {
            ScopeRule::Strict => strict,
            ScopeRule::Related => related,
        };
        let mut candidates: Vec<_> = arms
            .iter()
            .map(|arm| standard.candidate(arm, &arms))
            .collect();
        // No arm can be called enough while another arm has not run.
        if more
            .as_ref()
            .is_some_and(|more| more.outlook == Outlook::Untried)
        {
            let enough = candidates
                .iter_mut()
                .filter(|candidate| candidate.verdict == Sufficiency::Enough);
            enough.for_each(|candidate| candidate.verdict = Sufficiency::Undecided);
        }
        Recommendation {
            winner: winner.cloned(),
            setting: winner.map(|arm| arm.setting.clone()),
            arm: winner.and_then(|arm| arm.name.clone()),
            standard,
            blocks: arms.first().map_or(0, |arm| arm.outcomes.len()),
            more,
            candidates,
            warnings,
        }
    }

    /// The winning arm, and the trials that would decide on a cheaper one. `arms` is sorted by
    /// cost.
    fn decide<'a>(
        &self,
        standard: Standard,
        arms: &'a [Series],
    ) -> (Option<&'a Arm>, Option<MoreTrials>) {
        let planned = self.manifest.repeats;
        let is_untried = |arm: &Arm| {
            arms.iter()
                .all(|series| series.arm != *arm || series.outcomes.is_empty())
        };
        if let Some(untried) = self.manifest.design.arms().into_iter().find(is_untried) {
            return (
                None,
                Some(self.more_trials(&untried, planned, Outlook::Untried)),
            );
        }
        let (mut decisive, mut borderline) = (None, None);
        for series in arms {
            match standard.judge(series, arms, 1.0) {
                Sufficiency::Enough => return (Some(&series.arm), decisive),
                Sufficiency::Undecided if decisive.is_none() => {
                    let repeats = self.repeats_to_decide(standard, series, arms);
                    decisive = repeats
                        .map(|repeats| self.more_trials(&series.arm, repeats, Outlook::Decisive));
                    borderline = borderline.or(Some(&series.arm));
                }
                Sufficiency::Undecided | Sufficiency::NotEnough => {}
            }
        }
        let doubled = |arm| self.more_trials(arm, planned * 2, Outlook::Borderline);
        (None, decisive.or_else(|| borderline.map(doubled)))
    }

    fn repeats_to_decide(&self, standard: Standard, arm: &Series, arms: &[Series]) -> Option<u32> {
        let decides = |repeats: &u32| {
            let factor = self.blocks_at(*repeats) as f64 / arm.outcomes.len() as f64;
            standard.judge(arm, arms, factor) != Sufficiency::Undecided
        };
        FURTHER_REPEATS
            .into_iter()
            .map(|further| self.manifest.repeats + further)
            .find(decides)
    }

    fn more_trials(&self, arm: &Arm, repeats: u32, outlook: Outlook) -> MoreTrials {
        let done = self.outcomes(|slot| slot.repeat <= repeats).len();
        let trials =
            (self.blocks_at(repeats) * self.manifest.design.arms().len()).saturating_sub(done);
        let spent = self.trials.values().map(Trial::usage).sum();
        let each = whole_cost(&spent).and_then(|cost| cost / self.outcomes(|_| true).len() as u64);
        MoreTrials {
            decides: arm.clone(),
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
    pub fn new(scope: ScopeRule, margin_points: u8, least_percent: u8) -> Self {
        Self {
            scope,
            margin: f64::from(margin_points) / 100.0,
            at_least: f64::from(least_percent) / 100.0,
        }
    }

    fn candidate(self, arm: &Series, arms: &[Series]) -> CandidateArm {
        CandidateArm {
            arm: arm.arm.clone(),
            chance_above: self.rate(arm).chance_above(self.at_least),
            chance_within: self.chance_within(arm, arms, 1.0),
            complete: arm.completions(self.scope),
            interval: self.rate(arm).interval(),
            cost_per_trial_usd: whole_cost(&arm.usage())
                .and_then(|cost| cost / arm.outcomes.len() as u64),
            verdict: self.judge(arm, arms, 1.0),
        }
    }

    /// The verdict on `arm` in a sample `factor` times the size of this one, with the same rates.
    fn judge(self, arm: &Series, arms: &[Series], factor: f64) -> Sufficiency {
        let own = self.rate(arm).scaled(factor);
        let rivals = || arms.iter().filter(|rival| rival.arm != arm.arm);
        let scaled = |count: usize| (count as f64 * factor).round() as usize;
        let beaten = rivals()
            .filter_map(|rival| Wins::on_completion(&arm.outcomes, &rival.outcomes, self.scope))
            .any(|Wins { wins, losses, .. }| {
                losses > wins && sign_test(scaled(wins), scaled(losses)) < SIGNIFICANCE
            });
        let weakest_chance = own
            .chance_above(self.at_least)
            .min(self.chance_within(arm, arms, factor).unwrap_or(1.0));
        if arm.outcomes.is_empty() {
            Sufficiency::Undecided
        } else if beaten || weakest_chance <= 1.0 - CONFIDENCE {
            Sufficiency::NotEnough
        } else if weakest_chance >= CONFIDENCE {
            Sufficiency::Enough
        } else {
            Sufficiency::Undecided
        }
    }

    fn chance_within(self, arm: &Series, arms: &[Series], factor: f64) -> Option<f64> {
        let own = self.rate(arm).scaled(factor);
        let rivals = arms.iter().filter(|rival| rival.arm != arm.arm);
        rivals
            .map(|rival| own.chance_within(self.margin, self.rate(rival).scaled(factor)))
            .reduce(f64::min)
    }

    fn rate(self, arm: &Series) -> Proportion {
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

    fn advise(cheap: &str, costly: &str) -> Recommendation {
        results(&[("costly:high", costly, 10), ("cheap:low", cheap, 1)]).recommend(STANDARD)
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
        assert_eq!(model(&recommendation), Some("costly"));
        assert_eq!(recommendation.candidates[0].verdict, Sufficiency::NotEnough);
    }

    #[test]
    fn a_setting_that_is_enough_is_named_while_a_cheaper_one_is_open() {
        let recommendation = advise("+++-", "++++");
        assert_eq!(recommendation.candidates[1].verdict, Sufficiency::Enough);
        assert_eq!(model(&recommendation), Some("costly"));
        assert_eq!(recommendation.more.unwrap().decides.setting.model, "cheap");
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
        for (cheap, costly, trials) in [
            ("....", "++++", 4),
            ("++..", "..++", 4),
            ("....", "....", 8),
        ] {
            let recommendation = advise(cheap, costly);
            assert_eq!(model(&recommendation), None);
            assert!(
                recommendation
                    .candidates
                    .iter()
                    .all(|candidate| candidate.verdict != Sufficiency::Enough)
            );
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
                .all(|candidate| candidate.verdict == Sufficiency::NotEnough)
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
