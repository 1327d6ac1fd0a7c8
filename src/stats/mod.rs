//! The statistics of small samples. The tests compare each with SciPy's answer.

use std::f64::consts::FRAC_PI_2;

use serde::Serialize;
use statrs::distribution::{Beta, Binomial, ContinuousCDF, DiscreteCDF};

/// A paired difference counts as shown when its p-value is below this.
pub const SIGNIFICANCE: f64 = 0.05;

/// Successes among trials. The counts are fractional so that a sample can be projected to a larger one.
#[derive(Clone, Copy, Debug)]
pub struct Proportion {
    successes: f64,
    failures: f64,
}

impl Proportion {
    pub fn new(successes: usize, trials: usize) -> Self {
        Self {
            successes: successes as f64,
            failures: trials.saturating_sub(successes) as f64,
        }
    }

    /// The same rate in a sample `factor` times the size.
    pub fn scaled(self, factor: f64) -> Self {
        Self {
            successes: self.successes * factor,
            failures: self.failures * factor,
        }
    }

    /// The Jeffreys 95% interval, which reaches 0 or 1 when the sample does (Brown, Cai and
    /// DasGupta, "Interval Estimation for a Binomial Proportion", 2001).
    pub fn interval(self) -> [f64; 2] {
        let rate = self.posterior();
        [
            if self.successes > 0.0 {
                rate.inverse_cdf(0.025)
            } else {
                0.0
            },
            if self.failures > 0.0 {
                rate.inverse_cdf(0.975)
            } else {
                1.0
            },
        ]
    }

    /// The probability that the true rate is above `floor`.
    pub fn chance_above(self, floor: f64) -> f64 {
        self.posterior().sf(floor)
    }

    /// The probability that the true rate is at most `margin` below that of `rival`.
    pub fn chance_within(self, margin: f64, rival: Self) -> f64 {
        const STEPS: u16 = 500;
        let (own, rival) = (self.posterior(), rival.posterior());
        // The densities are infinite at 0 and 1, so this sums slices of mass, which narrow towards the ends.
        let edge = |step: f64| (1.0 - margin) * (FRAC_PI_2 * step / f64::from(STEPS)).sin().powi(2);
        let beyond_margin = (0..STEPS).map(f64::from).map(|step| {
            let mass = rival.cdf(margin + edge(step + 1.0)) - rival.cdf(margin + edge(step));
            mass * own.sf(edge(step + 0.5))
        });
        rival.cdf(margin) + beyond_margin.sum::<f64>()
    }

    fn posterior(self) -> Beta {
        Beta::new(self.successes + 0.5, self.failures + 0.5).expect("both shapes are positive")
    }
}

/// The two-sided p-value of the exact sign test. On paired passes and failures it is McNemar's test.
pub fn sign_test(wins: usize, losses: usize) -> f64 {
    Binomial::new(0.5, (wins + losses) as u64).map_or(1.0, |coin| {
        (2.0 * coin.cdf(wins.min(losses) as u64)).min(1.0)
    })
}

/// The middle of a sample and its interquartile range.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    pub median: f64,
    pub q1: f64,
    pub q3: f64,
    pub iqr: f64,
}

impl Spread {
    /// Interpolates linearly between ranks, as R and NumPy do by default. `None` for an empty sample.
    pub fn of(sample: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut sorted: Vec<f64> = sample.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len().checked_sub(1)?;
        let [q1, median, q3] = [0.25, 0.5, 0.75].map(|share| {
            let rank = share * last as f64;
            let (below, above) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
            below + (above - below) * rank.fract()
        });
        Some(Self {
            median,
            q1,
            q3,
            iqr: q3 - q1,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde::Deserialize;

    use super::*;

    type Counts = (usize, usize);

    /// What `scripts/statistics_reference.py` printed.
    #[derive(Deserialize)]
    struct Reference {
        intervals: Vec<(usize, usize, [f64; 2])>,
        above_half: Vec<(usize, usize, f64)>,
        quartiles: Vec<(Vec<f64>, [f64; 3])>,
        sign_tests: Vec<(usize, usize, f64)>,
        within: Vec<(Counts, Counts, f64, f64)>,
    }

    fn scipy() -> Reference {
        serde_json::from_str(include_str!("../../tests/data/statistics-reference.json")).unwrap()
    }

    #[track_caller]
    fn assert_near(ours: f64, theirs: f64, tolerance: f64) {
        assert!(
            (ours - theirs).abs() < tolerance,
            "ours is {ours}, and SciPy's {theirs}"
        );
    }

    #[test]
    fn four_in_five_is_the_worked_example() {
        assert_eq!(
            format!("{:.3?}", Proportion::new(4, 5).interval()),
            "[0.371, 0.977]"
        );
    }

    #[test]
    fn intervals_agree_with_scipy() {
        for (successes, trials, [low, high]) in scipy().intervals {
            let ours = Proportion::new(successes, trials).interval();
            assert_near(ours[0], low, 1e-9);
            assert_near(ours[1], high, 1e-9);
        }
    }

    #[test]
    fn chances_agree_with_scipy() {
        for (successes, trials, chance) in scipy().above_half {
            assert_near(
                Proportion::new(successes, trials).chance_above(0.5),
                chance,
                1e-9,
            );
        }
        for (own, rival, margin, chance) in scipy().within {
            let [own, rival] =
                [own, rival].map(|(successes, trials)| Proportion::new(successes, trials));
            assert_near(own.chance_within(margin, rival), chance, 1e-4);
        }
    }

    #[test]
    fn sign_tests_agree_with_scipy() {
        for (wins, losses, p) in scipy().sign_tests {
            assert_near(sign_test(wins, losses), p, 1e-9);
        }
    }

    #[test]
    fn quartiles_agree_with_numpy() {
        for (sample, [q1, median, q3]) in scipy().quartiles {
            let ours = Spread::of(sample).unwrap();
            assert_near(ours.q1, q1, 1e-9);
            assert_near(ours.median, median, 1e-9);
            assert_near(ours.iqr, q3 - q1, 1e-9);
        }
    }

    #[test]
    fn no_data_shows_nothing() {
        assert_eq!(Proportion::new(0, 0).interval(), [0.0, 1.0]);
        assert_eq!(sign_test(0, 0), 1.0);
        assert_eq!(Spread::of([]), None);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn an_interval_holds_the_observed_rate(successes in 0..300usize, failures in 1..300usize) {
            let trials = successes + failures;
            let [low, high] = Proportion::new(successes, trials).interval();
            prop_assert!((low..=high).contains(&(successes as f64 / trials as f64)));
        }
    }
}
