//! JSON Lines, from logs that grow while `watch` runs.

use std::fs;

use super::*;
use crate::claude_logs::Transcript;
use crate::logs::LUNA;
use crate::support::repository;

const YEAR: i64 = 365 * 24 * 3600;

#[test]
fn each_change_is_one_event() {
    let sandbox = Sandbox::new();
    let mut stream = Stream::start(&sandbox, &[]);
    stream.next(json!({ "event": "warning", "code": "no-logs" }));
    stream.next(json!({ "event": "waiting" }));

    let mut root = session(sandbox.project().join("web"), 60);
    grow(&sandbox, &[&root]);
    stream.next(json!({ "event": "session", "session": root.id, "budget_usd": null }));
    stream.next(json!({ "event": "agent", "path": "/root", "model": SOL, "state": "working" }));

    let mut fork = root.spawn(json!({ "task_name": "fork", "model": LUNA }));
    grow(&sandbox, &[&root, fork.turn(LUNA, "medium")]);
    stream.next(json!({
        "event": "agent", "session": root.id, "parent": root.id, "thread": fork.id, "model": LUNA,
        "effort": "medium", "history": "all", "model_source": "asked", "own": { "requests": 0 },
    }));

    let reset = Timestamp::now() + SignedDuration::from_hours(2);
    fork.quota((34.0, reset), (12.0, reset));
    grow(&sandbox, &[fork.request(1000, 0, 10).end_turn()]);
    stream.next(json!({ "event": "usage", "thread": fork.id, "own": { "input_tokens": 1000 } }));
    stream.next(json!({ "event": "state", "thread": fork.id, "state": "idle" }));
    let total = stream.next(json!({ "event": "total" }));
    assert_eq!(total["total"], sandbox.json(&["usage"])["totals"]);
    assert_eq!(total["subagents"], total["total"]);
    let quota = stream.next(json!({ "event": "quota" }));
    assert_eq!(quota["windows"][0]["used_percent"], 34.0);

    grow(&sandbox, &[root.end_turn()]);
    stream.next(json!({ "event": "state", "thread": root.id }));
    assert_eq!(stream.seen.len(), 10, "{:#}", json!(stream.seen));
}

#[test]
fn a_child_off_policy_and_a_spent_budget_are_announced() {
    let sandbox = Sandbox::new();
    set_policy(&sandbox);
    let mut root = session(sandbox.project(), 60);
    let good = child(&mut root, "good", LUNA, "low");
    let mut stray = child(&mut root, "stray", SOL, "high");
    grow(&sandbox, &[&root, &good, &stray]);
    let mut stream = Stream::start(&sandbox, &[]);
    stream.next(json!({ "event": "agent", "thread": good.id, "off_policy": null }));
    let departure = "ran on gpt-6.1-sol:high, not gpt-6-luna:low";
    stream.next(json!({ "event": "off_policy", "thread": stray.id, "off_policy": departure }));

    grow(&sandbox, &[stray.request(9_000_000, 0, 100_000)]);
    stream.next(json!({ "event": "budget", "budget_usd": 5.0, "reached": true }));

    // No log changes here. The new policy is younger than the child, which stays marked.
    sandbox.write(
        "project/.codex/spawnwise.toml",
        POLICY.replace("= 5", "= 500"),
    );
    stream.next(json!({ "event": "budget", "budget_usd": 500.0, "reached": false }));
    grow(&sandbox, &[stray.end_turn()]);
    stream.next(json!({ "event": "state", "off_policy": departure }));
    assert_eq!(stream.count(json!({ "event": "off_policy" })), 1);
}

#[test]
fn it_moves_on_to_the_session_that_was_prompted_last() {
    let sandbox = Sandbox::new();
    let mut first = session(sandbox.project(), 200);
    grow(&sandbox, &[&first]);
    let mut stream = Stream::start(&sandbox, &[]);
    stream.next(json!({ "event": "session", "session": first.id }));

    let (mut second, elsewhere) = (session(sandbox.project(), 150), session("/code/shop", 100));
    grow(&sandbox, &[&elsewhere, &second]);
    stream.next(json!({ "event": "left", "session": first.id }));
    stream.next(json!({ "event": "session", "session": second.id }));

    // The first works on, and gets the screen back only when the second has finished.
    grow(
        &sandbox,
        &[
            first.pause(120).request(500, 0, 5),
            second.request(700, 0, 7),
        ],
    );
    stream.next(json!({ "event": "usage", "thread": second.id }));
    assert_eq!(stream.count(json!({ "event": "left" })), 1);
    grow(&sandbox, &[second.end_turn()]);
    stream.next(json!({ "event": "session", "session": first.id, "total": { "requests": 1 } }));
    assert_eq!(stream.count(json!({ "session": elsewhere.id })), 0);
}

#[test]
fn an_old_session_comes_back_whole_when_it_is_resumed() {
    let sandbox = Sandbox::new();
    let mut root = session(sandbox.project(), YEAR);
    let mut scout = child(&mut root, "scout", LUNA, "low");
    let mut nested = child(&mut scout, "nested", LUNA, "low");
    nested.request(300, 0, 3).end_turn();
    root.request(1000, 0, 10).end_turn();
    // The file of this one is new, as after a copy.
    let copied = session(sandbox.project(), YEAR / 2);
    grow(&sandbox, &[&root, &scout, &nested, &copied]);
    for log in [&root, &scout, &nested] {
        backdate(sandbox.codex_home().join(log.file()), log.now);
    }
    let mut stream = Stream::start(&sandbox, &[]);
    stream.next(json!({ "event": "waiting" }));

    grow(&sandbox, &[root.pause(YEAR - 60).turn(SOL, "high")]);
    stream
        .next(json!({ "event": "session", "session": root.id, "total": { "input_tokens": 1300 } }));
    stream.next(json!({ "path": "/root", "state": "working" }));
    stream.next(json!({ "path": "/root/scout", "state": "silent" }));
    stream.next(json!({ "path": "/root/scout/nested", "state": "idle", "depth": 2 }));
}

#[test]
fn all_follows_the_active_sessions_of_every_project_and_home() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let (shop, stale) = (session("/code/shop", 90), session("/code/old", 2 * 3600));
    grow(&sandbox, &[&shop, &stale]);
    let [own, others] = [&sandbox, &other].map(|it| it.codex_home().display().to_string());
    let args = ["--all", "--codex-home", &own, "--codex-home", &others];
    let mut stream = Stream::start(&sandbox, &args);
    stream.next(json!({ "event": "session", "project": "/code/shop" }));

    // The log of this child's root is missing.
    let mut root = session("/code/blog", 60);
    grow(&other, &[&child(&mut root, "orphan", LUNA, "low")]);
    stream.next(json!({ "event": "session", "session": root.id, "project": "/code/blog" }));
    stream.next(json!({ "event": "warning", "code": "missing-parent" }));

    fs::remove_file(sandbox.codex_home().join(shop.file())).unwrap();
    stream.next(json!({ "event": "left", "session": shop.id }));
    assert_eq!(stream.count(json!({ "session": stale.id })), 0);
}

#[test]
fn part_of_any_id_names_a_session() {
    let sandbox = Sandbox::new();
    let mut root = session("/code/shop", YEAR);
    let mut scout = child(&mut root, "scout", LUNA, "low");
    let newer = session(sandbox.project(), 60);
    grow(&sandbox, &[&root, &scout, &newer]);
    let mut stream = Stream::start(&sandbox, &[&scout.id[26..].to_uppercase()]);
    stream.next(json!({ "event": "session", "session": root.id }));
    grow(&sandbox, &[scout.request(100, 0, 1)]);
    stream.next(json!({ "event": "total" }));
    assert_eq!(stream.count(json!({ "session": newer.id })), 0);

    sandbox
        .run(&["watch", "zzz"])
        .exits(2)
        .says("no thread has an id that contains `zzz`");
    sandbox
        .run(&["watch", "0"])
        .exits(2)
        .says("in the ids of several sessions");
    sandbox
        .run(&["watch", "0", "--all"])
        .exits(2)
        .says("cannot be used with");
}

#[test]
fn torn_lines_and_a_moved_log_are_counted_once() {
    let sandbox = Sandbox::new();
    let mut root = session(sandbox.project(), 60);
    root.request(1000, 0, 10);
    let whole = root.text().len();
    root.request(2000, 0, 20);
    let file = sandbox.write_log(root.file(), &root.text()[..whole + 70]);
    let mut stream = Stream::start(&sandbox, &[]);
    stream.next(json!({ "event": "session", "total": { "input_tokens": 1000 } }));
    grow(&sandbox, &[&root]);
    stream.next(json!({ "event": "total", "total": { "input_tokens": 3000 } }));

    let archived = format!("archived_sessions/{}", file.file_name().unwrap().display());
    sandbox.write_log(archived, root.request(4000, 0, 40).text());
    fs::remove_file(file).unwrap();
    stream.next(json!({ "event": "total", "total": { "input_tokens": 7000, "requests": 3 } }));
    assert_eq!(stream.count(json!({ "event": "warning" })), 0);
}

#[test]
fn only_what_was_appended_is_read() {
    let sandbox = Sandbox::new();
    let mut root = session(sandbox.project(), 60);
    root.request(1111, 0, 10)
        .request(10, 0, 1)
        .request(10, 0, 1);
    grow(&sandbox, &[&root]);
    let mut stream = Stream::start(&sandbox, &[]);
    stream.next(json!({ "event": "session", "total": { "input_tokens": 1131 } }));

    // The first request changes in a way that only a second reading could notice.
    let altered = root.request(9, 0, 1).text().replacen(
        r#""input_tokens":1111"#,
        r#""input_tokens":5555"#,
        1,
    );
    let draft = sandbox.write("draft", altered);
    fs::rename(draft, sandbox.codex_home().join(root.file())).unwrap();
    let total = stream.next(json!({ "event": "total" }));
    assert_eq!(total["total"]["input_tokens"], 1140);
}

#[test]
#[cfg(unix)]
fn it_ends_when_the_pipe_closes_though_nothing_changes() {
    let sandbox = Sandbox::new();
    let mut watch = Running::watch(&sandbox, &[]);
    let mut lines = BufReader::new(watch.0.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("waiting")));
    drop(lines);
    assert_eq!(watch.status(), Some(0));
}

#[test]
fn recorded_sessions_cost_what_tree_says() {
    let recorded = repository("tests/fixtures/recorded");
    let sandbox = Sandbox::new();
    for case in fs::read_dir(recorded)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|case| case.is_dir())
    {
        let home = case.display().to_string();
        let root = &sandbox.json(&["tree", "--codex-home", &home])["root"];
        let args = [root["thread"].as_str().unwrap(), "--codex-home", &home];
        let session = Stream::start(&sandbox, &args).next(json!({ "event": "session" }));
        assert_eq!(session["total"], root["total"], "{home}");
    }
}

#[test]
fn a_limit_that_comes_near_runs_the_command_once_and_the_forecast_follows() {
    let sandbox = Sandbox::new();
    set_policy(&sandbox);
    let (mut root, now) = (session(sandbox.project(), 600), Timestamp::now());
    let resets = [4, 100].map(|hours| now + SignedDuration::from_hours(hours));
    let mut work = |used: f64, input| {
        root.quota((used, resets[0]), (5.0, resets[1]))
            .request(input, 0, 0);
        grow(&sandbox, &[&root]);
    };
    work(50.0, 1000);
    let stream = &mut Stream::start(
        &sandbox,
        &[
            "--on-limit",
            r#"echo "$SPAWNWISE_LIMIT $SPAWNWISE_PERCENT" >> alerts"#,
        ],
    );
    assert_eq!(
        stream.next(json!({ "event": "agent" }))["context_tokens"],
        1000
    );
    work(70.0, 1000);
    work(81.0, 1000);
    assert_eq!(
        stream.next(json!({ "event": "forecast" }))["windows"][0]["minutes"],
        300
    );
    stream.next(json!({ "event": "near_limit", "limit": "quota", "minutes": 300 }));
    work(85.0, 1_000_000);
    stream.next(json!({ "event": "near_limit", "limit": "budget" }));
    let alerts = eventually(|| {
        fs::read_to_string(sandbox.path("project/alerts"))
            .ok()
            .filter(|text| text.lines().count() > 1)
            .ok_or(String::new())
    });
    let mut alerts: Vec<&str> = alerts.lines().collect();
    alerts.sort_unstable();
    assert_eq!(alerts, ["5-hour 81", "budget 80"]);
}

#[test]
fn the_daily_budget_is_near_by_what_all_sessions_have_spent() {
    let mut sandbox = Sandbox::new();
    sandbox.make_it_noon();
    sandbox.write(
        "home/.codex/spawnwise.toml",
        "version = 1\n[enforce]\ndaily_budget_usd = 1\n",
    );
    let (mut other, mut root) = (session("/elsewhere", 60), session(sandbox.project(), 60));
    grow(
        &sandbox,
        &[other.request(250_000, 0, 0), root.request(200_000, 0, 0)],
    );
    let event = Stream::start(&sandbox, &["--near", "80"])
        .next(json!({ "event": "near_limit", "limit": "daily_budget" }));
    assert_eq!(event["percent"].as_f64().unwrap().round(), 90.0);
}

#[test]
fn a_session_of_claude_code_is_followed_too() {
    let sandbox = Sandbox::new();
    let mut stream = Stream::start(&sandbox, &["--agent", "claude", "--all"]);
    stream.next(json!({ "event": "waiting" }));
    let mut main = Transcript::new(1, Timestamp::now() - SignedDuration::from_mins(1));
    let mut child = main.spawn(json!({ "subagent_type": "Explore", "model": "haiku" }));
    main.save(&sandbox);
    stream.next(json!({ "event": "session", "session": main.session, "agent": "claude" }));
    stream.next(json!({ "event": "agent", "path": "/root", "state": "working" }));

    child.request(0, 997, 10).save(&sandbox);
    stream.next(json!({
        "event": "agent", "parent": main.session, "role": "Explore", "model_source": "asked",
        "state": "idle", "own": { "input_tokens": 1000 },
    }));
    main.request(1100, 10, 10).save(&sandbox);
    stream.next(json!({ "event": "state", "thread": main.session, "state": "idle" }));
}
