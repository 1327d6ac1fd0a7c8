//! Accounts whose true weights, resets and outside use are known. `docs/quota.md` has the figures,
//! which `cargo test quota::simulation -- --nocapture` prints.

use fastrand::Rng;
use jiff::Timestamp;

use super::spending::{QuotaSpending, Spend};
use super::{Period, periods};
use crate::ledger::QuotaReadings;
use crate::model::{Quota, Window};

const ACCOUNTS: u64 = 40;
const WEEKS: i64 = 6;
const DAY: i64 = 86_400;
const START: i64 = 1_800_000_000;
/// Dollars for a point. The second model takes more of the quota than its price says.
const WORTH: [f64; 2] = [2.0, 1.3];

#[derive(Clone, Copy, Default)]
struct Habits {
    /// The user moves between the two models from week to week.
    switches_models: bool,
    /// The share of the pauses in which somebody uses the account elsewhere.
    elsewhere_between: f64,
    /// The share of the sessions during which somebody uses as much again elsewhere.
    elsewhere_during: f64,
    /// What becomes of the worth from the fourth week on.
    factor: Option<f64>,
}

/// The periods as we report them, each with the points that were truly used elsewhere.
fn account(seed: u64, habits: Habits) -> Vec<(Period, f64)> {
    let mut random = Rng::with_seed(seed);
    let (mut quotas, mut spending, mut truths) = (Vec::new(), QuotaSpending::default(), Vec::new());
    let models = ["first", "second"].map(|name| spending.number_of(name));
    for week in 0..WEEKS {
        let (mut used, mut elsewhere) = (0.0, 0.0);
        let factor = habits.factor.filter(|_| week >= 3).unwrap_or(1.0);
        let second_share = if habits.switches_models {
            random.f64()
        } else {
            0.0
        };
        for session in 0..10 {
            let mut second = START + week * 7 * DAY + session * DAY / 2 + random.i64(0..DAY / 4);
            if random.f64() < habits.elsewhere_between {
                let points = 4.0 * random.f64();
                (used, elsewhere) = (used + points, elsewhere + points);
            }
            let (model, is_shared) = (
                usize::from(random.f64() < second_share),
                random.f64() < habits.elsewhere_during,
            );
            for _ in 0..random.u32(20..110) {
                // Most requests are small, and a few lose their cache.
                let usd =
                    (0.02 + 0.12 * random.f64()) * if random.f64() < 0.03 { 8.0 } else { 1.0 };
                second += random.i64(5..60);
                spending.spends.push(Spend {
                    millisecond: second * 1000,
                    usd,
                    tokens: 1,
                    model: models[model],
                    session: 0,
                });
                // A reading arrives before its own request is counted.
                let window = Window {
                    used_percent: f64::floor(used).min(100.0),
                    minutes: Some(10_080),
                    resets: Some(START + (week + 1) * 7 * DAY),
                };
                quotas.push(Quota {
                    at: Timestamp::from_second(second).unwrap(),
                    plan: None,
                    windows: [Some(window), None],
                });
                let points = usd / (WORTH[model] * factor);
                let other = if is_shared {
                    2.0 * points * random.f64()
                } else {
                    0.0
                };
                (used, elsewhere) = (used + points + other, elsewhere + other);
            }
        }
        truths.push(elsewhere);
    }
    let mut readings = QuotaReadings::of_session("s", quotas.into_iter());
    periods(&readings.periods(), &spending, None, Timestamp::MAX)
        .into_iter()
        .zip(truths)
        .collect()
}

fn all_periods(habits: Habits) -> Vec<(Period, f64)> {
    (0..ACCOUNTS)
        .flat_map(|seed| account(seed, habits))
        .collect()
}

fn share<T>(items: &[T], test: impl Fn(&T) -> bool) -> f64 {
    items.iter().filter(|item| test(item)).count() as f64 / items.len() as f64
}

#[allow(clippy::print_stdout, reason = "the manual quotes these figures")]
fn report(what: &str, share: f64, of: usize) -> f64 {
    println!("{what}: {:.1}% of {of}", 100.0 * share);
    share
}

const SWITCHING: Habits = Habits {
    switches_models: true,
    elsewhere_between: 0.0,
    elsewhere_during: 0.0,
    factor: None,
};

#[test]
fn the_range_holds_the_true_worth_of_each_model() {
    for (name, habits) in [("one model", Habits::default()), ("two models", SWITCHING)] {
        let periods = all_periods(habits);
        let worths: Vec<_> = periods
            .iter()
            .flat_map(|(period, _)| &period.models)
            .collect();
        let truth = |model: &str| WORTH[usize::from(model == "second")];
        let held = share(&worths, |worth| {
            (worth.usd_per_point_range[0]..=worth.usd_per_point_range[1])
                .contains(&truth(&worth.model))
        });
        let close = share(&worths, |worth| {
            (worth.usd_per_point / truth(&worth.model) - 1.0).abs() < 0.1
        });
        assert!(worths.len() >= periods.len());
        assert!(report(&format!("{name}: in range"), held, worths.len()) >= 0.9);
        assert!(report(&format!("{name}: within 10%"), close, worths.len()) >= 0.85);
    }
}

#[test]
fn false_alarms_are_rare() {
    for (name, habits, most) in [
        ("one model", Habits::default(), 0.01),
        ("a changing mix", SWITCHING, 0.02),
        (
            "use elsewhere between sessions",
            Habits {
                elsewhere_between: 0.5,
                ..SWITCHING
            },
            0.02,
        ),
        (
            "use elsewhere during a third of them",
            Habits {
                elsewhere_during: 0.33,
                ..SWITCHING
            },
            0.15,
        ),
    ] {
        let mut periods = all_periods(habits);
        periods.retain(|(period, _)| period.change_percent.is_some());
        let alarms = share(&periods, |(period, _)| period.changed);
        assert!(report(&format!("{name}: false alarms"), alarms, periods.len()) <= most);
    }
}

#[test]
fn a_real_change_is_found_in_its_first_week() {
    for (name, habits, least) in [
        (
            "one model, 30% less",
            Habits {
                factor: Some(0.7),
                ..Habits::default()
            },
            0.9,
        ),
        (
            "one model, 20% less",
            Habits {
                factor: Some(0.8),
                ..Habits::default()
            },
            0.5,
        ),
        (
            "a changing mix, 30% less",
            Habits {
                factor: Some(0.7),
                ..SWITCHING
            },
            0.7,
        ),
    ] {
        let accounts: Vec<_> = (0..ACCOUNTS).map(|seed| account(seed, habits)).collect();
        let found = share(&accounts, |weeks| {
            weeks[3].0.changed && weeks[3].0.change_percent < Some(0.0)
        });
        assert!(report(&format!("{name}: found"), found, accounts.len()) >= least);
    }
}

#[test]
fn use_elsewhere_is_measured_and_not_made_up() {
    let none = all_periods(SWITCHING);
    assert!(
        report(
            "no use elsewhere: said so",
            share(&none, |(period, _)| period.elsewhere_points == Some(0.0)),
            none.len()
        ) >= 0.95
    );
    let mut some = all_periods(Habits {
        elsewhere_between: 0.7,
        ..SWITCHING
    });
    some.retain(|(_, truth)| *truth >= 8.0);
    let close = share(&some, |(period, truth)| {
        period
            .elsewhere_points
            .is_some_and(|points| (points - truth).abs() <= 3.0)
    });
    assert!(
        report(
            "8 points or more elsewhere: within 3 points",
            close,
            some.len()
        ) >= 0.85
    );
}
