//! Whether it pays to try a cheap setting first and escalate when it fails.

use serde::Serialize;

use super::{Basis, Costs, Error, Need, UnitCost};
use crate::catalog::Usd;

/// After three failures a fourth try tells nothing new.
const MOST_TRIES: u32 = 3;

#[derive(Debug, Serialize)]
pub struct RetriesEstimate {
    pub basis: Basis,
    pub cheap: UnitCost,
    pub versus: UnitCost,
    /// How many cheap attempts cost as much as one expensive attempt.
    pub attempts: f64,
    /// The share of tasks that one cheap try must solve to pay for itself.
    pub break_even: f64,
    /// Empty unless the basis says how often the cheap setting succeeds.
    pub cheap_first: Vec<CheapFirst>,
    pub assumptions: Vec<String>,
}

/// Up to `tries` cheap attempts, then one expensive attempt.
#[derive(Debug, Serialize)]
pub struct CheapFirst {
    pub tries: u32,
    /// If every try has the same chance, whatever happened before.
    pub expected_cost_usd: Usd,
    /// If a task that fails once fails every cheap try.
    pub pessimistic_cost_usd: Usd,
}

impl CheapFirst {
    fn new(tries: u32, cheap: Usd, expensive: Usd, solved: f64) -> Self {
        let fails = 1.0 - solved;
        let tries_made: f64 = (0..tries).map(|earlier| fails.powf(earlier.into())).sum();
        Self {
            tries,
            expected_cost_usd: cheap.scaled(tries_made)
                + expensive.scaled(fails.powf(tries.into())),
            pessimistic_cost_usd: cheap + (cheap * u64::from(tries - 1) + expensive).scaled(fails),
        }
    }
}

pub fn estimate(cheap: Need, versus: Need, costs: &Costs) -> Result<RetriesEstimate, Error> {
    let (cheap, versus) = (costs.of(cheap)?, costs.of(versus)?);
    let strategies = cheap.solved.into_iter().flat_map(|solved| {
        (1..=MOST_TRIES).map(move |tries| CheapFirst::new(tries, cheap.cost, versus.cost, solved))
    });
    let limits = [
        "Retries are not independent: a model that fails a task once tends to fail it again, and some tasks it will never solve.",
        "Trying cheap first pays only where a test catches the failure. The estimate assumes that testing is free.",
        "Cheap models need two to three times as many turns, so expect to wait longer.",
    ];
    Ok(RetriesEstimate {
        basis: costs.basis,
        attempts: versus.cost.ratio(cheap.cost).unwrap_or(f64::INFINITY),
        break_even: cheap.cost.ratio(versus.cost).unwrap_or(f64::INFINITY),
        cheap_first: strategies.collect(),
        assumptions: [costs.assumption()]
            .into_iter()
            .chain(limits.map(String::from))
            .collect(),
        cheap,
        versus,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cents(cents: u64) -> Usd {
        "0.01".parse::<Usd>().unwrap() * cents
    }

    #[test]
    fn two_tries_at_even_odds() {
        let strategy = CheapFirst::new(2, cents(100), cents(1000), 0.5);
        assert_eq!(strategy.expected_cost_usd.to_string(), "$4.00");
        assert_eq!(strategy.pessimistic_cost_usd.to_string(), "$6.50");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn the_costs_lie_between_the_best_and_the_worst_case(
            tries in 1..=MOST_TRIES, cheap in 1..1000u64, expensive in 1..1000u64, solved in 0.0..=1.0,
        ) {
            let strategy = CheapFirst::new(tries, cents(cheap), cents(expensive), solved);
            let costs = [
                cents(cheap),
                strategy.expected_cost_usd,
                strategy.pessimistic_cost_usd,
                cents(cheap * u64::from(tries) + expensive),
            ];
            prop_assert!(costs.map(f64::from).is_sorted_by(|low, high| *low <= high + 1e-9));
        }
    }
}
