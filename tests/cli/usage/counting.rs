//! Logs in which a naive count goes wrong.

use serde_json::{Value, json};

use crate::logs::{Log, SOL, column};
use crate::support::Sandbox;

fn input_by(sandbox: &Sandbox, dimension: &str) -> Vec<Value> {
    column(
        &sandbox.json(&["usage", "--by", dimension, "--sort", "key"])["rows"],
        "input_tokens",
    )
}

fn old_release() -> Log {
    Log::started(SOL, "high").without_records()
}

#[test]
fn copied_history_is_not_counted_even_without_the_parents_log() {
    let mut root = old_release();
    let mut child = root.request(1000, 0, 1).spawn(json!({ "task_name": "a" }));
    let mut grandchild = child
        .turn(SOL, "high")
        .request(1000, 0, 1)
        .spawn(json!({ "task_name": "b" }));
    grandchild
        .turn(SOL, "high")
        .request(1000, 0, 1)
        .request(7, 0, 1);

    assert_eq!(
        input_by(Sandbox::new().save(&[&root, &child, &grandchild]), "thread"),
        [1000, 1000, 1007]
    );
    let usage = Sandbox::new()
        .save(&[&grandchild])
        .json(&["usage", "--by", "session"]);
    assert_eq!(usage["totals"]["input_tokens"], 1007);
    assert_eq!(column(&usage["warnings"], "code"), ["missing-parent"]);
}

#[test]
fn a_fork_without_turn_ids_is_compared_with_its_source() {
    let mut source = Log::root("2026-01-10T09:00:00Z", "/code/shop", "cli").without_records();
    source
        .record("turn_context", json!({ "model": SOL }))
        .request(1000, 0, 1)
        .request(2000, 0, 1);
    let mut fork = Log::new(source.now, json!({ "forked_from_id": source.id })).without_records();
    fork.copy_history(&source);
    fork.request(30, 0, 1);

    assert_eq!(
        input_by(Sandbox::new().save(&[&source, &fork]), "session"),
        [3000, 30]
    );
    assert_eq!(
        column(
            &Sandbox::new().save(&[&fork]).json(&["usage"])["warnings"],
            "code"
        ),
        ["uncertain-fork"]
    );
}

#[test]
fn every_file_of_a_reverted_thread_was_paid_for() {
    let mut first = old_release();
    let mut second = first.request(1000, 0, 1).clone();
    second.now = first.turn(SOL, "high").request(200, 0, 1).now;
    second.lines.truncate(1);
    second.turn(SOL, "high").request(200, 0, 1);
    let sandbox = Sandbox::new();
    let further = first
        .file()
        .replace(".jsonl", "_01a2ae3f-0000-7000-8000-000000000000.jsonl");
    sandbox.save(&[&first]).write_log(further, second.text());
    assert_eq!(input_by(&sandbox, "thread"), [1400]);
}

#[test]
fn an_imported_session_is_not_codex_spend() {
    let mut log = Log::root("2026-12-10T09:00:00Z", "/code/shop", "cli");
    let usage = json!({ "total_tokens": 90_000 });
    log.named_turn("external-import-turn-1", SOL, "high");
    log.event(json!({ "type": "token_count", "info": { "total_token_usage": usage, "last_token_usage": usage } }));
    log.has_records = false;
    log.turn(SOL, "high").request(500, 0, 1);
    assert_eq!(
        Sandbox::new().save(&[&log]).json(&["usage"])["totals"]["total_tokens"],
        501
    );
}

#[test]
fn a_guardian_is_counted_once_from_whichever_log_is_left() {
    let mut root = Log::started(SOL, "high");
    let meta =
        json!({ "parent_thread_id": root.id, "source": { "subagent": { "other": "guardian" } } });
    let mut guardian = Log::new(root.now, meta);
    let record = guardian.turn(SOL, "low").request(70, 0, 1).lines[3]["payload"].clone();
    root.request(1000, 0, 1).event(json!({
        "type": "raw_response_completed", "response_id": record["response_id"],
        "guardian": { "model": SOL }, "token_usage": record["usage"],
    }));
    for logs in [&[&root, &guardian][..], &[&root]] {
        assert_eq!(input_by(Sandbox::new().save(logs), "kind"), [70, 1000]);
    }
}

#[test]
fn a_compaction_on_the_server_is_a_kind_of_its_own_or_a_lower_bound() {
    let compacted = |mut log: Log| {
        log.request(1000, 0, 1)
            .compact_on_server(1200, 0, 1)
            .request(300, 0, 1);
        Sandbox::new()
            .save(&[&log])
            .json(&["usage", "--by", "kind"])
    };
    assert_eq!(
        column(
            &compacted(Log::started(SOL, "high"))["rows"],
            "input_tokens"
        ),
        [1300, 1200]
    );
    let old = compacted(old_release());
    assert_eq!(column(&old["rows"], "kind"), ["main"]);
    assert_eq!(column(&old["warnings"], "code"), ["lower-bound"]);
}

#[test]
fn the_plain_log_beats_its_compressed_twin_and_homes_do_not_add_up_copies() {
    let mut log = old_release();
    let stale = zstd::encode_all(log.request(1000, 0, 1).text().as_bytes(), 0).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write_log(log.file() + ".zst", &stale);
    assert_eq!(input_by(&sandbox, "thread"), [1000]);
    sandbox
        .save(&[log.request(20, 0, 1)])
        .write(format!("laptop/{}.zst", log.file()), stale);
    let usage = sandbox.json(&[
        "usage",
        "--codex-home",
        "../home/.codex",
        "--codex-home",
        "../laptop",
    ]);
    assert_eq!(usage["totals"]["input_tokens"], 1020);
}

#[test]
fn each_request_is_priced_on_its_own_day_and_tier() {
    let mut log = Log::root("2026-11-30T23:00:00Z", "/code/shop", "cli");
    log.turn("gpt-5.6-sol", "high")
        .request(100_000, 0, 0)
        .pause(7200)
        .request(100_000, 0, 0);
    log.tier("priority").request(100_000, 0, 0);
    let usage = Sandbox::new()
        .save(&[&log])
        .json(&["usage", "--by", "day,tier"]);
    assert_eq!(column(&usage["rows"], "cost_usd"), [0.4, 1.0, 0.5]);
}
