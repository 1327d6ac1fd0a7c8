//! Logs that the real Claude Code wrote, against what went over the wire.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use walkdir::WalkDir;

use super::messages;
use crate::logs::column;
use crate::support::{Sandbox, repository, shared_data};

const COUNTS: [(&str, &str); 4] = [
    ("input", "input_tokens"),
    ("cached", "cached_input_tokens"),
    ("cache_write", "cache_write_input_tokens"),
    ("output", "output_tokens"),
];

fn recording(name: &str) -> PathBuf {
    repository("tests/fixtures/recorded-claude").join(name)
}

fn report(home: &Path, args: &[&str]) -> Value {
    Sandbox::new().json(&[args, &["--claude-home", home.to_str().unwrap()]].concat())
}

fn truth(home: &Path) -> Value {
    serde_json::from_slice(&fs::read(home.join("truth.json")).unwrap()).unwrap()
}

fn by_thread_and_model(rows: &Value, fields: [&str; 4]) -> BTreeMap<String, [u64; 4]> {
    let mut sums = BTreeMap::<_, [u64; 4]>::new();
    for row in rows.as_array().unwrap() {
        let sum = sums
            .entry(format!("{} {}", row["thread"], row["model"]))
            .or_default();
        for (sum, field) in sum.iter_mut().zip(fields) {
            *sum += row[field].as_u64().unwrap();
        }
    }
    sums
}

/// The highest total that Claude Code itself worked out. A forked session's includes its source's.
fn own_total(home: &Path) -> f64 {
    let files = WalkDir::new(home.join("projects")).into_iter().flatten();
    let text = String::from_iter(files.flat_map(|file| fs::read_to_string(file.path())));
    let lines = text
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines
        .filter_map(|line| line["totalCostUSD"].as_f64())
        .fold(0.0, f64::max)
}

#[test]
fn each_agent_and_model_matches_the_wire_and_the_cost_is_claude_codes_own() {
    for home in ["2.1.358-children", "2.1.358-extras"].map(recording) {
        let usage = report(&home, &["usage", "--by", "thread,model"]);
        assert_eq!(
            by_thread_and_model(&usage["rows"], COUNTS.map(|(_, ours)| ours)),
            by_thread_and_model(&truth(&home)["requests"], COUNTS.map(|(theirs, _)| theirs)),
        );
        assert_eq!(usage["warnings"], json!([]));
        let cost = usage["totals"]["cost_usd"].as_f64().unwrap();
        assert!((cost - own_total(&home)).abs() < 1e-9, "{cost}");
        let sources = column(&report(&home, &["profile"])["sources"], "cost_usd");
        assert!((cost - sources.iter().filter_map(Value::as_f64).sum::<f64>()).abs() < 1e-9);
    }
}

#[test]
fn the_missing_log_of_a_grandchild_or_of_one_workflow_agent_makes_a_lower_bound() {
    let home = recording("2.1.358-children");
    let [grandchild, first, second] = [
        "a35705930759c1929",
        "aeb57654523a61743",
        "aeea2e2debe1f2af2",
    ];
    for lost in [
        &[][..],
        &[grandchild],
        &[first],
        &[second],
        &[second, grandchild],
    ] {
        let sandbox = Sandbox::new();
        let is_lost = |file: &Path| {
            lost.iter()
                .any(|id| file.ends_with(format!("agent-{id}.jsonl")))
        };
        for entry in WalkDir::new(&home).into_iter().flatten() {
            if entry.path().is_file() && !is_lost(entry.path()) {
                let copy = Path::new("copy").join(entry.path().strip_prefix(&home).unwrap());
                sandbox.write(copy, fs::read(entry.path()).unwrap());
            }
        }
        let run =
            |command: &[&str]| sandbox.run(&[command, &["--claude-home", "../copy"]].concat());
        let status = [
            "status",
            "a07117fc",
            "--timeout=60000",
            "--template={session}",
        ];
        assert_eq!(run(&status).stdout.ends_with("+\n"), !lost.is_empty());
        if !lost.is_empty() {
            run(&["usage"]).says(&format!("some subagents are missing ({} here)", lost.len()));
        }
    }
}

#[test]
fn the_tree_says_where_each_childs_setting_came_from() {
    let home = recording("2.1.358-children");
    let session = truth(&home)["requests"][0]["thread"].clone();
    let args = [
        "tree",
        session.as_str().unwrap(),
        "--claude-home",
        home.to_str().unwrap(),
    ];
    insta::assert_snapshot!(Sandbox::new().run(&args).success().stdout);
}

#[test]
fn an_older_release_gives_a_lower_bound_and_says_why() {
    let home = recording("2.1.290-children");
    let usage = report(&home, &["usage", "--by", "thread,model"]);
    let ours = by_thread_and_model(&usage["rows"], COUNTS.map(|(_, ours)| ours));
    let wire = by_thread_and_model(&truth(&home)["requests"], COUNTS.map(|(theirs, _)| theirs));
    // Only the forked session is exact. The main agent compacted, and a child's count is unfinished.
    assert!(ours.keys().eq(wire.keys()));
    assert_eq!(
        ours.iter()
            .filter(|(key, sums)| wire[*key] == **sums)
            .count(),
        1
    );
    assert!(ours.iter().all(|(key, sums)| sums[3] <= wire[key][3]));
    assert_eq!(column(&usage["warnings"], "code"), ["lower-bound"; 2]);
}

#[test]
#[ignore = "needs ../shared/data"]
fn shared_data_real_sessions_match_their_totals_and_miss_their_children() {
    let home = shared_data("claude-logs").unwrap();
    let profile = report(&home, &["profile"]);
    for (theirs, ours) in COUNTS {
        assert_eq!(profile["totals"][ours], truth(&home)["totals"][theirs]);
    }
    assert!(messages(&profile)[0].contains("the logs of some subagents are missing"));
    let mut sources = profile["sources"].as_array().unwrap().iter();
    let unattributed = sources.find(|row| row["source"] == "unattributed").unwrap();
    let dollars = |row: &Value| row["cost_usd"].as_f64().unwrap();
    assert!(dollars(unattributed) < 0.03 * dollars(&profile["totals"]));
}
