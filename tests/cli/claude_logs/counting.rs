//! Layouts, copies, gaps and damage.

use std::fs;

use serde_json::{Value, json};

use super::{PROJECT, Transcript, messages, report, saved, usage};
use crate::logs::column;
use crate::support::Sandbox;

fn total(sandbox: &Sandbox) -> Value {
    report(sandbox, &["usage"])["totals"]["total_tokens"].clone()
}

#[test]
fn one_hour_writes_cost_more_than_five_minute_writes() {
    let mut log = Transcript::started(1);
    let mut counts = usage(0, 1_000_000, 0);
    counts["input_tokens"] = json!(0);
    counts["cache_creation"] =
        json!({ "ephemeral_5m_input_tokens": 250_000, "ephemeral_1h_input_tokens": 750_000 });
    log.respond(counts, json!({ "type": "text" }));
    log.lines.remove(1);
    let totals = &report(&saved([&log]), &["usage"])["totals"];
    assert_eq!(totals["cost_usd"], 0.25 * 5.0 + 0.75 * 8.0);
}

#[test]
fn children_beside_their_parent_and_without_a_meta_file_are_found_by_its_calls() {
    let mut main = Transcript::started(1);
    let mut child = main.spawn(json!({ "subagent_type": "Explore", "model": "haiku" }));
    child.request(0, 500, 20);
    let sandbox = saved([&main]);
    sandbox.write(
        format!("{PROJECT}/agent-{}.jsonl", child.id()),
        child.text(),
    );
    let tree = report(&sandbox, &["tree"]);
    let node = &tree["root"]["children"][0];
    assert_eq!([&node["role"], &node["model_source"]], ["Explore", "asked"]);
    assert_eq!(node["own"]["total_tokens"], child.spent);
    assert_eq!(tree["warnings"], json!([]));
}

#[test]
fn claude_codes_own_count_shows_requests_that_it_did_not_log() {
    for (own_count, is_short) in [
        (0, false),
        (10_000, false),
        (10_100, false),
        (11_100, false),
        (14_616, true),
    ] {
        let mut main = Transcript::started(1);
        main.call(
            usage(0, 9, 9),
            "Workflow",
            json!({}),
            "",
            json!({ "runId": "wf_1" }),
        );
        let call = main.lines.last().unwrap()["message"]["content"][0]["tool_use_id"].clone();
        let notice = format!(
            "<tool-use-id>{}</tool-use-id> <subagent_tokens>0</subagent_tokens>",
            call.as_str().unwrap()
        );
        main.add(json!({ "type": "queue-operation", "content": notice }));
        main.request(
            0,
            10_000 - main.spent - usage(0, 0, 0)["input_tokens"].as_u64().unwrap(),
            0,
        );
        let by_model = json!({ "one": { "inputTokens": own_count / 2 }, "other": { "outputTokens": own_count / 2 } });
        main.add(json!({ "type": "cost-state", "modelUsage": by_model }));
        let early = json!({ "type": "call-started", "timestamp": main.now });
        main.lines.insert(0, early);
        let run = saved([&main])
            .run(&["usage", "--agent", "claude"])
            .success();
        assert_eq!(run.stdout.contains("More was spent"), is_short, "{run}");
        if is_short {
            run.says("Claude Code counted 4,616 more tokens than its logs show");
        }
    }
}

#[test]
fn what_is_known_to_be_missing_makes_a_lower_bound() {
    let mut main = Transcript::started(1);
    main.spawn(json!({}));
    main.call(
        usage(0, 9, 9),
        "Workflow",
        json!({}),
        "",
        json!({ "runId": "wf_1" }),
    );
    main.call(usage(0, 9, 9), "WebSearch", json!({}), "", json!({}));
    main.compact().request(0, 9, 9);
    let sandbox = saved([&main]);
    let audit = sandbox.run(&["audit", "--agent", "claude"]).success();
    (audit.says("Total At least $"))
        .says("the logs of some subagents are missing (2 here)")
        .says("WebSearch and WebFetch tools (1 here)")
        .says("did not log what a compaction used (1 here)");
}

#[test]
fn a_fork_whose_source_is_gone_counts_its_copies_unless_the_ledger_has_the_source() {
    let mut source = Transcript::started(1);
    source.request(0, 5000, 100);
    let mut fork = source.fork_session(2, true);
    fork.request(5000, 70, 10);
    let sandbox = saved([&source, &fork]);
    assert_eq!(total(&sandbox), source.spent + fork.spent);

    fs::remove_file(sandbox.path(source.file())).unwrap();
    let by_session =
        |more: &[&str]| report(&sandbox, &[&["usage", "--by", "session"], more].concat());
    assert_eq!(
        column(&by_session(&[])["rows"], "total_tokens"),
        [source.spent, fork.spent]
    );
    let on_disk = by_session(&["--no-cache"]);
    assert_eq!(
        column(&on_disk["rows"], "total_tokens"),
        [source.spent + fork.spent]
    );
    assert_eq!(column(&on_disk["warnings"], "code"), ["uncertain-fork"]);
}

#[test]
fn a_replay_much_later_and_a_failed_request_add_nothing() {
    let mut log = Transcript::started(1);
    for _ in 0..40 {
        log.request(1000, 10, 77).prompt();
    }
    let mut replay = log.lines[2].clone();
    replay["requestId"] = json!("req_2");
    let mut failure = replay.clone();
    (failure["message"]["id"], failure["message"]["model"]) =
        (json!("other"), json!("<synthetic>"));
    log.lines.extend([replay, failure]);
    let usage = report(&saved([&log]), &["usage"]);
    assert_eq!(usage["totals"]["total_tokens"], log.spent);
    assert_eq!(
        (&usage["totals"]["requests"], &usage["warnings"]),
        (&json!(40), &json!([]))
    );
}

#[test]
fn a_log_as_an_editor_saves_it_counts_the_same() {
    let mut log = Transcript::started(1);
    log.request(1000, 10, 77);
    let sandbox = Sandbox::new();
    let resaved = |line: &Value| {
        let mut line = line.clone();
        line.sort_all_objects();
        format!("{line:#}").replace('\n', " ") + "\r\n\r\n"
    };
    let text = String::from_iter(log.lines.iter().map(resaved));
    log.save_text(&sandbox, format!("\u{feff}{}", text.trim_end()));
    assert_eq!(total(&sandbox), log.spent);
    assert_eq!(report(&sandbox, &["profile"])["warnings"], json!([]));
}

#[test]
fn damage_is_named_and_the_rest_is_counted() {
    let mut log = Transcript::started(1);
    log.request(1000, 10, 77).prompt().request(1000, 10, 77);
    let mut lines = Vec::from_iter(
        log.lines
            .iter()
            .map(|line| format!("{line}\n").into_bytes()),
    );
    // A crash tore one line, and the next was appended to it.
    lines[4].truncate(150);
    let huge = "x".repeat(9 << 20);
    let block = json!({ "type": "tool_result", "content": huge });
    let result = json!({ "type": "user", "message": { "content": [block] } });
    lines.extend([
        b"\xff\x00 not json\n".into(),
        b"{\"a\":1}\n".into(),
        format!("{result}\n").into_bytes(),
    ]);
    let sandbox = Sandbox::new();
    log.save_text(&sandbox, lines.concat());
    sandbox.write(format!("{PROJECT}/empty.jsonl"), "");
    let profile = report(&sandbox, &["profile"]);
    assert_eq!(profile["totals"]["total_tokens"], log.spent);
    assert_eq!(
        column(&profile["warnings"], "code"),
        ["empty-file", "broken-line"]
    );
    assert!(messages(&profile)[1].starts_with("skipped line 5 and 2 more"));
}

#[test]
fn a_deleted_worktree_is_still_part_of_its_repository() {
    let [mut main, mut in_worktree] = [1, 2].map(Transcript::started);
    main.request(0, 9, 9);
    in_worktree.request(0, 9, 9);
    let sandbox = saved([&main]);
    let text = in_worktree
        .text()
        .replace("/code/shop", "/code/shop/.claude/worktrees/fix");
    in_worktree.save_text(&sandbox, text);
    let usage = report(&sandbox, &["usage", "--by", "repo", "--project", "shop"]);
    assert_eq!(column(&usage["rows"], "requests"), [2]);
}
