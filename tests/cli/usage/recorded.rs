//! The ledger against logs that real Codex releases wrote, whose true usage is known.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::logs::column;
use crate::support::{Sandbox, repository, shared_data};

const TRUTH_FIELDS: [&str; 5] = ["input", "cached", "cache_write", "output", "reasoning"];
const OUR_FIELDS: [&str; 5] = [
    "input_tokens",
    "cached_input_tokens",
    "cache_write_input_tokens",
    "output_tokens",
    "reasoning_output_tokens",
];

fn truth(case: &Path) -> Value {
    serde_json::from_slice(&fs::read(case.join("truth.json")).unwrap()).unwrap()
}

/// The usage without a cache, after checking that a cold and a warm cache give the same.
fn usage(case: &Path) -> Value {
    let sandbox = Sandbox::new();
    let run = |flags: &[&str]| {
        sandbox
            .run_on(
                case,
                &[&["usage", "--by", "thread,model,effort", "--json"], flags].concat(),
            )
            .success()
            .json()
    };
    let uncached = run(&["--no-cache"]);
    assert_eq!(
        [run(&[]), run(&[])],
        [uncached.clone(), uncached.clone()],
        "{}",
        case.display()
    );
    uncached
}

fn sums(rows: &Value, fields: [&str; 5]) -> BTreeMap<String, [u64; 6]> {
    let mut sums = BTreeMap::new();
    for row in rows.as_array().unwrap() {
        let sum: &mut [u64; 6] = sums
            .entry(format!(
                "{} {} {}",
                row["thread"], row["model"], row["effort"]
            ))
            .or_default();
        for (part, field) in fields.into_iter().enumerate() {
            sum[part] += row[field].as_u64().unwrap();
        }
        sum[5] += row["requests"].as_u64().unwrap_or(1);
    }
    sums
}

#[test]
fn each_recording_matches_the_wire() {
    assert_cases(&repository("tests/fixtures/recorded"));
}

#[test]
#[ignore = "needs ../shared/data"]
fn each_recording_in_shared_data_matches_the_wire() {
    assert_cases(&shared_data("recorded").unwrap());
}

fn assert_cases(cases: &Path) {
    for case in fs::read_dir(cases)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|case| case.is_dir())
    {
        let (usage, truth) = (usage(&case), truth(&case));
        let name = case.file_name().unwrap().to_str().unwrap();
        let logs_compactions = truth["unlogged"].is_null();
        let says_lower_bound = column(&usage["warnings"], "code").contains(&"lower-bound".into());
        assert_eq!(says_lower_bound, !logs_compactions, "{name}");
        if logs_compactions {
            assert_eq!(
                sums(&usage["rows"], OUR_FIELDS),
                sums(&truth["requests"], TRUTH_FIELDS),
                "{name}"
            );
        }
        assert_totals(&usage, &truth);
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_public_logs_in_shared_data_match_their_totals() {
    let home = shared_data("public-logs").unwrap();
    assert_totals(&usage(&home), &truth(&home));
}

#[track_caller]
fn assert_totals(usage: &Value, truth: &Value) {
    for (ours, true_name) in [
        ("input_tokens", "input"),
        ("cached_input_tokens", "cached"),
        ("output_tokens", "output"),
    ] {
        assert_eq!(usage["totals"][ours], truth["totals"][true_name]);
    }
}
