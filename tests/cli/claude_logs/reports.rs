//! What `audit`, `profile`, `status` and `quota` make of Claude Code's sessions.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Transcript, report, saved, usage};
use crate::logs::{Log, SOL, column};

#[test]
fn output_is_traced_to_its_command_and_its_file() {
    let mut log = Transcript::started(1);
    let [diff, source] = [40_000, 8000].map(|bytes| "x".repeat(bytes));
    log.call(
        usage(0, 5000, 10),
        "Bash",
        json!({ "command": "git diff --stat secret" }),
        &diff,
        json!({}),
    );
    let file = json!({ "file_path": "/code/shop/src/cart.rs" });
    log.call(usage(5000, 10_010, 10), "Read", file, &source, json!({}));
    log.request(15_010, 2010, 10);
    log.lines
        .push(json!({ "type": "ai-title", "aiTitle": "Fix the cart" }));
    let sandbox = saved([&log]);

    let profile = report(&sandbox, &["profile", &log.session]);
    assert_eq!(column(&profile["tools"], "label"), ["git diff", "Read"]);
    assert_eq!(column(&profile["tools"], "tokens"), [10_000, 2000]);
    assert_eq!(column(&profile["files"], "path"), ["src/cart.rs"]);
    assert!(!profile.to_string().contains("secret") && profile["title"].is_null());
    let screen = sandbox.run(&["profile", &log.session, "--agent", "claude"]);
    screen.says("Fix the cart").says("git diff --stat secret");
}

#[test]
fn each_agent_gets_the_remedy_in_its_own_terms() {
    let mut main = Transcript::started(1);
    let mut child = main.spawn(json!({ "subagent_type": "general-purpose" }));
    child.request(0, 90_000, 900);
    let sandbox = saved([&main, &child]);
    let mut root = Log::started(SOL, "high");
    let mut other = root
        .request(1000, 0, 10)
        .spawn(json!({ "task_name": "a", "fork_turns": "none" }));
    sandbox.save(&[&root, other.turn(SOL, "high").request(90_000, 0, 900)]);

    let args = ["audit", "--rule", "inherited-settings", "--agent", "all"];
    (sandbox
        .run(&args)
        .says("Fix in Codex: Run `spawnwise setup` to"))
    .says("Fix in Claude Code: Run `spawnwise setup --agent claude`");
    let findings = &sandbox.json(&args)["findings"];
    assert_eq!(column(findings, "agent"), ["claude", "codex"]);
    assert!(
        findings[0]["advice"]
            .as_str()
            .unwrap()
            .contains("CLAUDE_CODE_SUBAGENT_MODEL")
    );
}

#[test]
fn a_pause_explains_a_lost_cache_only_if_it_is_longer_than_the_cache_lasts() {
    let cause_unknown = |hourly: u64| {
        let mut counts = usage(0, 50_000, 10);
        counts["cache_creation"] = json!({ "ephemeral_1h_input_tokens": hourly });
        let mut log = Transcript::started(1);
        log.respond(counts, json!({ "type": "text" }));
        log.pause(10).prompt().request(0, 50_100, 10);
        column(
            &report(&saved([&log]), &["audit", "--rule", "cache-lost"])["findings"],
            "cause_unknown",
        )
    };
    assert_eq!([cause_unknown(0), cause_unknown(50_000)], [[false], [true]]);
}

#[test]
fn status_takes_the_session_and_the_quota_from_claude_codes_input() {
    let now = Timestamp::now();
    let [mut own, mut later] = [(1, 9), (2, 5)]
        .map(|(number, minutes)| Transcript::new(number, now - SignedDuration::from_mins(minutes)));
    let mut child = own.spawn(json!({}));
    child.request(0, 200_000, 0);
    later.request(0, 400_000, 0);
    let mut sandbox = saved([&own, &child, &later]);
    sandbox.make_it_noon();
    let input = |session: &str, percent: f64| {
        let window = |percent, hours: i64| json!({ "used_percentage": percent, "resets_at": now.as_second() + hours * 3600 });
        let limits = json!({ "five_hour": window(percent, 2), "seven_day": window(8.0, 100) });
        json!({ "session_id": session, "rate_limits": limits }).to_string()
    };
    let args = ["status", "--agent", "claude", "--timeout", "60000"];
    assert_eq!(
        sandbox
            .run_with_input(&args, input(&own.session, 41.6))
            .stdout,
        "session $1.00 ($1.00 subagents) | today $3.00 | 5-hour 42%, weekly 8%\n"
    );
    let unlogged = sandbox.run_with_input(&args, input("new", 43.0));
    assert_eq!(unlogged.stdout, "today $3.00 | 5-hour 43%, weekly 8%\n");
    sandbox
        .run_with_input(&args, "not json")
        .success()
        .says("today $3.00");

    let used = |quota: Value| column(&quota["windows"], "used_percent").len();
    assert_eq!(used(report(&sandbox, &["quota"])), 2);
    assert_eq!(used(sandbox.json(&["quota", "--agent", "all"])), 0);
}

#[test]
fn children_are_judged_by_the_policy_only_if_it_is_for_claude_code() {
    let sandbox = saved([]);
    let (project, hour) = (sandbox.project(), SignedDuration::from_hours(1));
    let mut main = Transcript::new(1, Timestamp::now() + hour);
    let mut inherited = main.spawn(json!({ "description": "search__find it" }));
    let mut pinned = main.spawn(json!({ "subagent_type": "planner" }));
    inherited.request(0, 90_000, 900);
    pinned.request(0, 9000, 900);
    for log in [&main, &inherited, &pinned] {
        let text = log
            .text()
            .replace("\"/code/shop\"", &json!(project).to_string());
        log.save_text(&sandbox, text);
    }
    let definition = "---\nname: planner\ndescription: plans\nmodel: opus\n---\n";
    sandbox.write("project/.claude/agents/planner.md", definition);
    let found = |rule: &str| {
        column(
            &report(&sandbox, &["audit", "--rule", rule])["findings"],
            "thread",
        )
    };
    assert_eq!(found("inherited-settings"), [inherited.id()]);
    let routed = &report(&sandbox, &["audit"])["on_routes"];
    assert!(
        routed["low_usd"].as_f64() < routed["actual_usd"].as_f64(),
        "{routed}"
    );
    assert_eq!(routed["unpriced_requests"], 0);

    sandbox.run(&["init"]).success();
    assert!(found("off-policy").is_empty());
    sandbox.write(
        "project/.codex/spawnwise.toml",
        "version = 1\nagent = 'claude'\n",
    );
    assert!(found("off-policy").contains(&json!(inherited.id())));
}
