//! Summaries of made-up trials, against figures worked out by hand.

use super::*;
use crate::bench::experiment::Repairer;
use crate::bench::testing::{attempt, results};

fn codes(summary: &Summary) -> Vec<&'static str> {
    summary
        .warnings
        .iter()
        .map(|warning| warning.code)
        .collect()
}

fn score(wins: Wins) -> (usize, usize, usize) {
    (wins.wins, wins.losses, wins.ties)
}

#[test]
fn a_setting_has_its_counts_costs_and_scores() {
    let results = results(&[("a:low", "++-r", 1), ("b:high", "++++", 4)]);
    let summary = results.summary(None);
    let [cheap, dear] = [&summary.settings[0], &summary.settings[1]];
    assert_eq!(
        (cheap.figures.complete, cheap.figures.complete_with_related),
        (2, 3)
    );
    assert_eq!(cheap.figures.contract_share, Some(0.875));
    assert_eq!(cheap.figures.cost_per_completion_usd, "0.02".parse().ok());
    let Efficiency { time, tokens, cost } = dear.efficiency;
    assert_eq!([time, tokens, cost], [Some(40.0), Some(25.0), Some(25.0)]);
    assert_eq!(cheap.efficiency.cost, Some(100.0));
    assert_eq!(score(summary.pairs[0].paired.completion), (0, 2, 2));
    assert!(summary.exploratory.is_none() && summary.warnings.is_empty());
}

#[test]
fn the_weighted_total_uses_the_default_weights() {
    let results = results(&[("a:low", "++-r", 1), ("b:high", "++++", 4)]);
    let totals = |weights| -> Vec<_> {
        results
            .summary(Some(weights))
            .exploratory
            .unwrap()
            .totals
            .iter()
            .map(|row| row.total)
            .collect()
    };
    // 25 * 0.875 + 15 + 15 * 0.75 + 15 * 0.5 + 30, and 70 + 4 + 2.5 + 2.5.
    assert_eq!(totals(Weights::default()), [Some(85.625), Some(79.0)]);
    assert_eq!(
        totals("time=0, tokens=0, cost=0".parse().unwrap())[1],
        Some(100.0)
    );
    assert!("speed=1".parse::<Weights>().is_err());
}

#[test]
fn extra_trials_enter_no_comparison() {
    let results = results(&[("a:low", "+-+++", 1), ("b:high", "-+", 2)]);
    let summary = results.summary(None);
    assert_eq!((summary.blocks, summary.settings[0].figures.trials), (2, 2));
    assert_eq!(summary.settings[1].efficiency.tokens, Some(50.0));
    assert_eq!(
        summary.cells[0]
            .extended
            .as_ref()
            .map(|all| (all.complete, all.trials)),
        Some((4, 5))
    );
    assert_eq!(summary.usage.cost.to_string(), "$0.09");
}

#[test]
fn only_whole_blocks_are_compared() {
    let results = results(&[
        ("a:low", "+.-", 1),
        ("b:high", ".++", 2),
        ("c:max", "...", 3),
    ]);
    let summary = results.summary(None);
    assert_eq!(score(summary.pairs[0].paired.completion), (0, 1, 0));
    assert_eq!(codes(&summary), ["incomplete"]);
}

#[test]
fn each_strategy_pays_for_the_first_attempt_and_the_total_once() {
    let mut results = results(&[("a:low", "-", 1), ("b:high", "+", 4)]);
    let [cheap, dear] = [0, 1].map(|index| results.manifest.design.settings[index].clone());
    results.manifest.design.repair = vec![Repairer::Same, Repairer::Other(dear.clone())];
    results.trials.values_mut().next().unwrap().repairs =
        vec![attempt(&cheap, '-', 1), attempt(&dear, '+', 2)];

    let summary = results.summary(None);
    let rows: Vec<_> = summary
        .strategies
        .iter()
        .map(|row| {
            (
                row.figures.usage.cost.to_string(),
                row.repairs.tried,
                row.repairs.converted,
            )
        })
        .collect();
    assert_eq!(
        rows,
        [
            ("$0.02".to_owned(), 1, 0),
            ("$0.03".to_owned(), 1, 1),
            ("$0.04".to_owned(), 0, 0)
        ]
    );
    assert_eq!(summary.usage.cost.to_string(), "$0.08");
    assert_eq!(
        summary.strategies[1]
            .versus_at_once
            .as_ref()
            .and_then(|paired| paired.cost)
            .map(score),
        Some((1, 0, 0))
    );
}

#[test]
fn a_ranking_that_rests_on_the_scope_rule_is_flagged() {
    let results = results(&[("a:low", "++-", 1), ("b:high", "rr+", 2)]);
    assert_eq!(codes(&results.summary(None)), ["scope-dependent-ranking"]);
}

#[test]
fn conclusions_claim_only_what_chance_would_not_give() {
    let conclusions = |cheap, dear| {
        results(&[("a:low", cheap, 1), ("b:high", dear, 2)])
            .summary(None)
            .conclusions
    };
    assert!(conclusions("-----", "+++++").supported.is_empty());
    assert_eq!(
        conclusions("------", "++++++").supported[1],
        "b:high completes more often (6 to 0) than a:low."
    );

    let close = conclusions("+++---", "++++++");
    assert_eq!(
        close.supported,
        [
            "a:low is faster (6 to 0), uses fewer tokens (6 to 0) and costs less (6 to 0) than b:high."
        ]
    );
    assert_eq!(
        close.unsupported[0],
        "A difference between a:low and b:high in completion."
    );
}
