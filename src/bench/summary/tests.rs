//! Summaries of made-up trials, against figures worked out by hand.

use super::*;
use crate::bench::experiment::Repairer;
use crate::bench::testing::{attempt, results};

fn codes(summary: &BenchSummary) -> Vec<&'static str> {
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
    let [cheap, costly] = [&summary.settings[0], &summary.settings[1]];
    assert_eq!(
        (cheap.figures.complete, cheap.figures.complete_with_related),
        (2, 3)
    );
    assert_eq!(cheap.figures.contract_share, Some(0.875));
    assert_eq!(cheap.figures.cost_per_completion_usd, "0.02".parse().ok());
    let Efficiency { time, tokens, cost } = costly.efficiency;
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
    let [cheap, costly] = [0, 1].map(|index| results.manifest.design.settings[index].clone());
    results.manifest.design.repair = vec![Repairer::Same, Repairer::Other(costly.clone())];
    results.trials.values_mut().next().unwrap().repairs =
        vec![attempt(&cheap, '-', 1), attempt(&costly, '+', 2)];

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
fn the_scope_warning_names_the_largest_change() {
    let results = results(&[
        ("a:low", "++-", 1),
        ("b:low", "+r-", 1),
        ("c:high", "rrr", 2),
    ]);
    let summary = results.summary(None);
    assert_eq!(codes(&summary)[0], "scope-dependent-ranking");
    assert!(
        summary.warnings[0].message.contains(
            "a:low and c:high complete 2 and 0 trials under the strict scope, but 2 and 3"
        )
    );
}

#[test]
fn conclusions_claim_only_what_chance_would_not_give() {
    let conclusions = |cheap, costly| {
        results(&[("a:low", cheap, 1), ("b:high", costly, 2)])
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
            "a:low is faster in model time (6 to 0), is faster in whole time (6 to 0), uses fewer tokens (6 to 0) and costs less (6 to 0) than b:high."
        ]
    );
    assert_eq!(
        close.unsupported[0],
        "A difference between a:low and b:high in completion."
    );
}

#[test]
fn the_first_sentence_names_a_setting_or_what_would_settle_it() {
    let sentence = |cheap, costly| {
        results(&[("a:low", cheap, 1), ("b:high", costly, 4)])
            .summary(None)
            .answer
            .sentence
    };
    assert_eq!(
        sentence("+++++++", "+++++++"),
        "Use a:low: it completed 7 of 7 trials at $0.01 each and is the cheapest setting shown to be enough."
    );
    assert_eq!(
        sentence("+++", "+++"),
        "There is no clear winner yet: 8 more trials (about $0.20) with `bench run --repeats 7` would show whether a:low is enough, if the completion rates stay the same."
    );
    assert!(sentence("+++-", "++++").ends_with("would show whether the cheaper a:low is too."));
    assert!(sentence("r++++++", "+++++++").contains("7 of 7 trials (with related files allowed)"));
    assert!(sentence("------", "------").starts_with("No setting"));
    let alike = results(&[("a:low", "+++++++", 1), ("b:high", "+++++++", 1)]);
    assert!(
        alike
            .summary(None)
            .answer
            .sentence
            .ends_with("its saving over b:high may be chance.")
    );
}

#[test]
fn model_time_is_claimed_where_whole_time_shows_nothing() {
    let mut results = results(&[("a:low", "++++++", 1), ("b:high", "++++++", 2)]);
    for attempt in results
        .trials
        .values_mut()
        .flat_map(|trial| &mut trial.first)
    {
        attempt.whole_seconds = 60.0;
    }
    let conclusions = results.summary(None).conclusions;
    assert!(conclusions.supported[0].starts_with("a:low is faster in model time (6 to 0), uses"));
    assert!(conclusions.unsupported[0].ends_with("in completion or whole time."));
}

#[test]
fn arms_of_different_days_are_flagged_but_not_a_run_over_midnight() {
    for (later, expected) in [
        ("1970-01-01T23:59:00Z", vec![]),
        ("1969-12-31T23:59:00Z", vec![]),
        ("1970-01-03T00:00:00Z", vec!["different-days"]),
    ] {
        let mut results = results(&[("a:low", "+", 1), ("b:high", "+", 2)]);
        let last = results.trials.values_mut().last().unwrap();
        last.first.as_mut().unwrap().started_at = later.parse().unwrap();
        assert_eq!(codes(&results.summary(None)), expected, "{later}");
    }
}

#[test]
fn the_main_conclusions_are_about_the_best_arm() {
    let all = "+++++++";
    let results = results(&[
        ("a:low", all, 3),
        ("b:low", all, 1),
        ("c:low", all, 2),
        ("d:low", all, 4),
    ]);
    let summary = results.summary(None);
    assert_eq!(summary.conclusions.supported.len(), 6);
    let main = &summary.main_conclusions.supported;
    assert!(main.len() == 3 && main.iter().all(|claim| claim.starts_with("b:low")));
}
