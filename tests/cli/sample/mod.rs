//! The sample home in `examples/`: a made-up week that these modules write.

mod agent;
mod text;
mod week;

use std::fs;

use serde_json::json;

use crate::logs::{Log, column};
use crate::support::SCREEN_LINES;
use crate::support::{Sandbox, assert_generated, repository};

pub const HOME: &str = "examples/sample-home";

/// Compares the text and not the bytes, which differ between releases of zstd.
fn assert_stored(log: &Log) {
    let path = repository(HOME).join(log.file() + ".zst");
    let is_current = || {
        let stored = fs::File::open(&path).and_then(zstd::decode_all);
        stored.is_ok_and(|stored| stored == log.text().as_bytes())
    };
    if std::env::var_os("UPDATE_GENERATED").is_some() && !is_current() {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, zstd::encode_all(log.text().as_bytes(), 9).unwrap()).unwrap();
    }
    assert!(
        is_current(),
        "{} is stale: run the tests with UPDATE_GENERATED=1",
        path.display()
    );
}

#[test]
fn the_sample_home_is_as_written_here_and_shows_the_main_rules() {
    let sessions = week::sessions();
    let logs = || sessions.iter().flat_map(|(_, logs)| logs);
    logs().for_each(assert_stored);
    let index = sessions.iter().map(|(title, logs)| {
        let (id, at) = (&logs[0].id, logs[0].now.to_string());
        json!({ "id": id, "thread_name": title, "updated_at": at }).to_string() + "\n"
    });
    assert_generated(
        &format!("{HOME}/session_index.jsonl"),
        &index.collect::<String>(),
    );

    let audit = Sandbox::new()
        .run_on(&repository(HOME), &["audit", "--json"])
        .success()
        .json();
    assert_eq!(
        audit["totals"]["input_tokens"],
        logs().map(|log| log.spent).sum::<u64>()
    );
    assert_eq!(audit["warnings"], json!([]));
    let rules = column(&audit["rules"], "rule");
    for rule in [
        "full-history-fork",
        "inherited-settings",
        "cache-lost",
        "wait-polling",
        "long-context",
        "model-without-effort",
        "spawn-in-exec",
        "parallel-writers",
    ] {
        assert!(rules.contains(&json!(rule)), "{rule} is not in {rules:?}");
    }
}

#[test]
fn the_text_of_the_sample_explains_its_token_counts() {
    let profile = Sandbox::new()
        .run_on(&repository(HOME), &["profile", "--json"])
        .success()
        .json();
    let sources = profile["sources"].as_array().unwrap();
    assert_eq!(sources[0]["source"], "tool-output");
    let mut unattributed = sources.iter().filter(|row| row["source"] == "unattributed");
    assert_eq!(unattributed.next().unwrap()["cost_usd"], 0.0);
}

#[test]
fn the_screens_fit_80_columns() {
    let sandbox = Sandbox::new();
    let audit = sandbox
        .run_on(&repository(HOME), &["audit", "--json"])
        .json();
    let costliest = audit["sessions"][0]["session"].as_str().unwrap();
    let screens: [(&str, &[&str]); 4] = [
        ("audit", &[]),
        ("rule", &["audit", "--rule", "full-history-fork"]),
        ("usage", &["usage", "--by", "model,effort"]),
        ("tree", &["tree", costliest]),
    ];
    for (name, args) in screens {
        let run = sandbox.run_on(&repository(HOME), args).success();
        assert!(
            run.stdout.lines().all(|line| line.chars().count() <= 80),
            "{run}"
        );
        assert!(run.stdout.lines().count() <= SCREEN_LINES, "{run}");
        insta::assert_snapshot!(name, run);
    }
    let all = sandbox
        .run_on(&repository(HOME), &["audit", "--all"])
        .stdout;
    let audit = sandbox
        .run_on(&repository(HOME), &["audit", "--json"])
        .json();
    assert_eq!(
        all.matches("Catch:").count(),
        audit["rules"].as_array().unwrap().len()
    );
}
