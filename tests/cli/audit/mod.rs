//! `audit`: each rule with the dollars that it must come to, and the cases that it must leave alone.

mod context;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::logs::{LUNA, Log, SOL, column};
use crate::support::{Sandbox, repository};

/// The rule and the cost of each finding.
fn findings(sandbox: &Sandbox) -> Value {
    let audit = sandbox.json(&["audit"]);
    audit["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| json!([finding["rule"], finding["cost_usd"]]))
        .collect()
}

/// A spawn without history, with any further `arguments`.
fn clean(mut arguments: Value) -> Value {
    let defaults = json!({ "task_name": "job", "fork_turns": "none" });
    for (name, value) in defaults.as_object().unwrap() {
        arguments
            .as_object_mut()
            .unwrap()
            .entry(name)
            .or_insert(value.clone());
    }
    arguments
}

/// A session in the sandbox's project, begun `hours` from now, in which one child makes one
/// request. That costs $0.20 on Sol and $0.01 on Luna.
fn delegate(sandbox: &Sandbox, hours: i64, arguments: Value, (model, effort): (&str, &str)) {
    let start = Timestamp::now() + SignedDuration::from_hours(hours);
    let mut root = Log::root(
        &start.to_string(),
        sandbox.project().to_str().unwrap(),
        "cli",
    );
    let mut child = root
        .turn(SOL, "xhigh")
        .request(100_000, 0, 0)
        .spawn(arguments);
    sandbox.save(&[&root, child.turn(model, effort).request(100_000, 0, 0)]);
}

fn findings_of_child(files: &[(&str, &str)], arguments: Value, got: (&str, &str)) -> Value {
    let sandbox = Sandbox::new();
    for (path, text) in files {
        sandbox.write(path, text);
    }
    delegate(&sandbox, 1, arguments, got);
    findings(&sandbox)
}

const POLICY: (&str, &str) = ("project/.codex/spawnwise.toml", "version = 1\n");
const PINNED: (&str, &str) = (
    "home/.codex/agents/deep.toml",
    "name = 'deep'\ndescription = 'd'\ndeveloper_instructions = 'd'\nmodel = 'gpt-6.1-sol'\nmodel_reasoning_effort = 'xhigh'\n",
);
const UNPINNED: (&str, &str) = (
    PINNED.0,
    "name = 'deep'\ndescription = 'd'\ndeveloper_instructions = 'd'\n",
);

#[test]
fn inherited_settings_needs_nothing_to_have_chosen() {
    let inherited = json!([["inherited-settings", 0.2]]);
    let same = (SOL, "xhigh");
    assert_eq!(findings_of_child(&[], clean(json!({})), same), inherited);
    assert_eq!(
        findings_of_child(&[UNPINNED], clean(json!({ "agent_type": "deep" })), same),
        inherited
    );
    assert_eq!(
        findings_of_child(&[PINNED], clean(json!({ "agent_type": "deep" })), same),
        json!([])
    );
    assert_eq!(
        findings_of_child(
            &[POLICY],
            clean(json!({ "task_name": "tier_max__a" })),
            same
        ),
        json!([])
    );
    assert_eq!(
        findings_of_child(
            &[],
            clean(json!({ "model": SOL, "reasoning_effort": "xhigh" })),
            same
        ),
        json!([])
    );
    assert_eq!(
        findings_of_child(&[], clean(json!({})), (LUNA, "high")),
        json!([])
    );
}

#[test]
fn a_model_without_an_effort_says_what_effort_it_got() {
    let sandbox = Sandbox::new();
    delegate(
        &sandbox,
        1,
        clean(json!({ "model": LUNA })),
        (LUNA, "medium"),
    );
    assert_eq!(findings(&sandbox), json!([["model-without-effort", 0.01]]));
    sandbox
        .run(&["--rule", "model-without-effort"])
        .says("got effort medium");
    assert_eq!(
        findings_of_child(&[POLICY], clean(json!({ "model": LUNA })), (LUNA, "high")),
        json!([])
    );
}

#[test]
fn a_request_is_ignored_only_if_no_preset_and_no_hook_explains_it() {
    let asked = json!({ "model": LUNA, "reasoning_effort": "low" });
    let with = |name: &str, value: &str| {
        let mut arguments = asked.clone();
        arguments[name] = value.into();
        clean(arguments)
    };
    assert_eq!(
        findings_of_child(&[], clean(asked.clone()), (SOL, "xhigh")),
        json!([["request-ignored", 0.2]])
    );
    assert_eq!(
        findings_of_child(&[PINNED], with("agent_type", "deep"), (SOL, "xhigh")),
        json!([])
    );
    assert_eq!(
        findings_of_child(&[POLICY], with("task_name", "tier_max"), (SOL, "xhigh")),
        json!([])
    );
}

#[test]
fn off_policy_leaves_sessions_older_than_the_policy_alone() {
    for (hours, rule) in [(1, "off-policy"), (-1, "inherited-settings")] {
        let sandbox = Sandbox::new();
        sandbox.write(POLICY.0, POLICY.1);
        delegate(
            &sandbox,
            hours,
            clean(json!({ "task_name": "search__logs" })),
            (SOL, "xhigh"),
        );
        let audit = sandbox.json(&["audit"]);
        assert_eq!(
            (
                &audit["findings"][0]["rule"],
                &audit["findings"][0]["cost_usd"]
            ),
            (&json!(rule), &json!(0.2))
        );
        let expected = json!({
            "default_routes": false, "actual_usd": 0.2, "low_usd": 0.01, "high_usd": 0.03, "unpriced_requests": 0,
        });
        assert_eq!(audit["on_routes"], expected);
    }
}

#[test]
fn a_broken_policy_is_a_warning_and_a_policy_can_silence_a_rule() {
    let sandbox = Sandbox::new();
    delegate(&sandbox, -1, clean(json!({})), (SOL, "xhigh"));
    sandbox.write(POLICY.0, "version = 1\nfallback = \n");
    assert_eq!(
        column(&sandbox.json(&["audit"])["warnings"], "code"),
        ["broken-policy"]
    );
    sandbox.run_with_input(&["hook"], "not json").success();
    assert_eq!(
        column(&sandbox.json(&["audit"])["warnings"], "code"),
        ["broken-policy", "hook"]
    );
    sandbox.write(
        POLICY.0,
        "version = 1\n[check]\nignore = ['inherited-settings']\n",
    );
    assert_eq!(findings(&sandbox), json!([]));
}

#[test]
fn a_fork_pays_for_its_history_at_the_rates_it_really_paid_until_a_compaction() {
    let mut root = Log::started(SOL, "high");
    root.request(10_000, 0, 0).request(110_000, 10_000, 0);
    let mut child =
        root.spawn(json!({ "task_name": "a", "model": SOL, "reasoning_effort": "low" }));
    // 100,000 tokens of history: none cached ($0.20), half cached ($0.105), all cached ($0.01).
    child
        .turn(SOL, "low")
        .request(110_000, 0, 0)
        .request(120_000, 60_000, 0)
        .compact_on_server(130_000, 120_000, 0);
    child.request(20_000, 0, 0);
    assert_eq!(
        findings(Sandbox::new().save(&[&root, &child])),
        json!([["full-history-fork", 0.315]])
    );
}

#[test]
fn rules_that_overlap_share_the_money_and_point_to_the_lines_that_ask_for_children() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "project/AGENTS.md",
        "# Rules\n\nAlways delegate reviews to a subagent.\n",
    );
    let mut root = Log::root(
        "2026-12-10T09:00:00Z",
        sandbox.project().to_str().unwrap(),
        "exec",
    );
    let mut child = root
        .turn(SOL, "ultra")
        .tier("default")
        .request(10_000, 0, 0)
        .spawn(json!({ "task_name": "a" }));
    child
        .turn(SOL, "ultra")
        .tier("priority")
        .request(300_000, 0, 0);
    let expected = json!([
        ["long-context", 1.2],
        ["fast-tier-child", 0.6],
        ["full-history-fork", 0.58],
        ["inherited-settings", 0.02],
        ["ultra-fanout", 0.0],
        ["spawn-in-exec", 0.0],
    ]);
    assert_eq!(findings(sandbox.save(&[&root, &child])), expected);
    let audit = sandbox.json(&["audit", "--rule", "spawn-in-exec"]);
    assert_eq!(
        (
            &audit["subagents"]["cost_usd"],
            &audit["findings"][0]["gross_cost_usd"]
        ),
        (&json!(2.4), &json!(2.4))
    );
    sandbox
        .run(&[])
        .says("mention subagents at [SANDBOX]/project/AGENTS.md:3");
}

#[test]
fn a_tier_that_only_the_child_logged_is_not_taken_for_dearer() {
    let mut root = Log::started(SOL, "high");
    let mut child = root.spawn(clean(json!({ "model": LUNA, "reasoning_effort": "low" })));
    child.tier("priority").turn(LUNA, "low").request(1000, 0, 0);
    assert_eq!(findings(Sandbox::new().save(&[&root, &child])), json!([]));
}

#[test]
fn only_waits_that_timed_out_are_polling() {
    let mut root = Log::started(SOL, "high");
    root.request(900, 0, 0)
        .wait(true, 100_000, 100_000)
        .wait(true, 100_000, 100_000)
        .wait(false, 200_000, 100_000);
    assert_eq!(
        findings(Sandbox::new().save(&[&root])),
        json!([["wait-polling", 0.0208]])
    );
}

#[test]
fn a_lost_cache_needs_a_miss_and_says_its_cause_if_known() {
    let after = |change: fn(&mut Log) -> &mut Log, cached| {
        let mut log = Log::started(SOL, "high");
        change(log.request(100_000, 0, 0)).request(105_000, cached, 0);
        findings(Sandbox::new().save(&[&log]))
    };
    assert_eq!(
        after(|log| log.turn(SOL, "low"), 0),
        json!([["cache-lost", 0.19]])
    );
    assert_eq!(
        after(|log| log.turn(LUNA, "high"), 0),
        json!([["cache-lost", 0.009]])
    );
    assert_eq!(
        after(|log| log.pause(3600), 10_000),
        json!([["cache-lost", 0.171]])
    );
    assert_eq!(after(|log| log.pause(3600), 99_000), json!([]));
    assert_eq!(
        after(|log| log.pause(600), 0),
        json!([["cache-lost", 0.19]])
    );
    assert_eq!(
        after(
            |log| log.compact_on_server(100_000, 100_000, 0).pause(3600),
            0
        ),
        json!([])
    );
}

#[test]
fn writers_clash_only_on_one_file_while_both_are_at_work() {
    let clashes = |file: &str, delay: i64| {
        let mut root = Log::started(SOL, "high");
        let mut child = root
            .request(1, 0, 0)
            .spawn(clean(json!({ "model": LUNA, "reasoning_effort": "low" })));
        child
            .turn(LUNA, "low")
            .request(1, 0, 0)
            .edit("/code/shop/a.rs")
            .pause(60)
            .end_turn();
        root.pause(delay).edit(file).pause(60).end_turn();
        findings(Sandbox::new().save(&[&root, &child]))
    };
    assert_eq!(
        clashes("/code/shop/a.rs", 30),
        json!([["parallel-writers", 0.0]])
    );
    assert_eq!(clashes("/code/shop/b.rs", 30), json!([]));
    assert_eq!(clashes("/code/shop/a.rs", 300), json!([]));
}

#[test]
fn sessions_side_by_side_share_the_rise_of_the_quota() {
    let resets: [Timestamp; 2] =
        ["2026-12-10T13:00:00Z", "2099-01-01T00:00:00Z"].map(|time| time.parse().unwrap());
    let read = |log: &mut Log, seconds, used: f64, input| {
        log.pause(seconds)
            .quota((used * 4.0, resets[0]), (used, resets[1]))
            .request(input, input, 0);
    };
    let (mut first, mut second) = (
        Log::started(SOL, "high"),
        Log::root("2026-12-10T09:00:30Z", "/code/other", "cli"),
    );
    second.turn(SOL, "high");
    for (own, others) in [(10.0, 11.0), (14.0, 15.0)] {
        read(&mut first, 60, own, 2000);
        read(&mut second, 60, others, 1000);
    }
    // What was used during two hours of silence was used somewhere else.
    read(&mut second, 7200, 22.0, 1000);
    let sandbox = Sandbox::new();
    let points = column(
        &sandbox.save(&[&first, &second]).json(&["audit"])["sessions"],
        "quota_points",
    );
    assert_eq!(
        points,
        [
            json!({ "five_hour": 12.0, "weekly": 3.0 }),
            json!({ "five_hour": 8.0, "weekly": 2.0 })
        ]
    );
    sandbox
        .run(&[])
        .says("22% of the weekly limit, which resets 2099-01-01 00:00");
}

#[test]
fn siblings_clash_if_one_edits_what_the_other_is_still_working_on() {
    let clashes = |first_goes_on: i64| {
        let asked =
            |name| clean(json!({ "task_name": name, "model": LUNA, "reasoning_effort": "low" }));
        let mut root = Log::started(SOL, "high");
        // The root hands the file over, which is no clash.
        let mut first = root
            .request(1, 0, 0)
            .edit("/code/shop/a.rs")
            .spawn(asked("first"));
        let mut second = root.pause(60).spawn(asked("second"));
        for (child, rest) in [(&mut first, first_goes_on), (&mut second, 0)] {
            child
                .turn(LUNA, "low")
                .request(1, 0, 0)
                .edit("/code/shop/a.rs")
                .pause(rest)
                .end_turn();
        }
        root.pause(600).end_turn();
        column(
            &Sandbox::new()
                .save(&[&root, &first, &second])
                .json(&["audit"])["findings"],
            "message",
        )
    };
    assert_eq!(clashes(300), ["and /root/first both edited a.rs"]);
    assert_eq!(clashes(0).len(), 0);
}

#[test]
fn points_of_a_monthly_limit_are_not_weekly_ones() {
    let mut log = Log::started(SOL, "high");
    for used in [55, 75] {
        let limits = json!({ "primary": { "used_percent": used, "window_minutes": 43_200 } });
        log.request(1000, 0, 0)
            .event(json!({ "type": "token_count", "rate_limits": limits }));
    }
    let sandbox = Sandbox::new();
    let audit = sandbox.save(&[&log]).json(&["audit"]);
    assert_eq!(
        audit["sessions"][0]["quota_points"],
        json!({ "monthly": 20.0 })
    );
    sandbox.run(&[]).says("% of month");
}

#[test]
fn children_beyond_the_limit_are_off_policy() {
    let sandbox = Sandbox::new();
    sandbox.write(POLICY.0, "version = 1\n[enforce]\nmax_children = 1\n");
    let start = (Timestamp::now() + SignedDuration::from_hours(1)).to_string();
    let mut root = Log::root(&start, sandbox.project().to_str().unwrap(), "cli");
    root.turn(SOL, "high");
    for name in ["search__a", "search__b"] {
        let mut child = root.spawn(clean(json!({ "task_name": name })));
        sandbox.save(&[child.turn(LUNA, "low").request(1000, 0, 0)]);
    }
    let audit = sandbox.save(&[&root]).json(&["audit"]);
    assert_eq!(
        column(&audit["findings"], "message"),
        ["was child 2, beyond max_children"]
    );
}

#[test]
fn editing_a_route_does_not_turn_what_the_hook_did_into_ignored_requests() {
    let sandbox = Sandbox::new();
    let asked = json!({ "task_name": "search__a", "model": SOL, "reasoning_effort": "high" });
    delegate(&sandbox, -1, clean(asked), (LUNA, "medium"));
    assert_eq!(findings(&sandbox), json!([["request-ignored", 0.01]]));
    sandbox.write(POLICY.0, POLICY.1);
    assert_eq!(findings(&sandbox), json!([]));
}

#[test]
fn a_history_that_was_withheld_is_ignored_unless_the_policy_withholds_it() {
    let sandbox = Sandbox::new();
    let mut root = Log::root(
        "2026-12-10T09:00:00Z",
        sandbox.project().to_str().unwrap(),
        "cli",
    );
    let asked = clean(json!({ "model": LUNA, "reasoning_effort": "low" }));
    let mut child = root.turn(SOL, "high").spawn(asked);
    sandbox.save(&[child.turn(LUNA, "low").request(1000, 0, 0)]);
    sandbox.write_log(root.file(), root.text().replace("none", "all"));
    assert_eq!(findings(&sandbox), json!([["request-ignored", 0.0]]));
    sandbox.write(POLICY.0, POLICY.1);
    assert_eq!(findings(&sandbox), json!([]));
}

#[test]
fn shares_are_of_tokens_where_nothing_has_a_price() {
    let mut root = Log::started("in-house", "high");
    let mut child = root.request(3000, 0, 0).spawn(clean(json!({})));
    child.turn("in-house", "high").request(1000, 0, 0);
    Sandbox::new()
        .save(&[&root, &child])
        .run(&[])
        .says("Subagents unpriced, 25% of all tokens");
}

#[test]
fn a_filter_that_leaves_nothing_says_what_there_is() {
    let sandbox = Sandbox::new();
    sandbox.save(&[Log::started(SOL, "high").request(1, 0, 0)]);
    sandbox
        .run(&["audit", "--project", "shoop"])
        .success()
        .says("the logs run from 2026-12-10 to 2026-12-10");
    let export = |project| {
        sandbox
            .run(&["usage", "--requests", "--project", project])
            .stdout
    };
    assert_eq!(
        export("shoop").lines().collect::<Vec<_>>(),
        export("shop").lines().take(1).collect::<Vec<_>>()
    );
}

#[test]
fn fail_over_compares_the_exact_total() {
    let sandbox = Sandbox::new();
    delegate(&sandbox, -1, clean(json!({})), (SOL, "xhigh"));
    sandbox.run(&["audit", "--fail-over", "0.4"]).success();
    sandbox
        .run(&["--fail-over", "0.399999"])
        .exits(1)
        .says("over the limit of $0.399999");
    sandbox
        .run(&["audit", "--rule", "cache-lots"])
        .exits(2)
        .says("'cache-lost'");
}

#[test]
fn a_real_session_gets_the_findings_that_its_script_earns() {
    let home = repository("tests/fixtures/recorded/0.177.3-subagents");
    let audit = Sandbox::new()
        .run_on(&home, &["audit", "--json"])
        .success()
        .json();
    let found = |finding: &Value| {
        format!(
            "{} {}",
            finding["rule"].as_str().unwrap(),
            finding["path"].as_str().unwrap()
        )
    };
    let mut found: Vec<String> = audit["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(found)
        .collect();
    found.sort();
    // Its one large output costs under 1% of the total, which is too little to report.
    let expected = [
        "full-history-fork /root/fresh_review",
        "inherited-settings /root/fresh_review",
        "model-without-effort /root/model_only",
        "spawn-in-exec /root/fresh_review",
        "spawn-in-exec /root/model_only",
        "spawn-in-exec /root/tier_cheap_fix",
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_loss_of_unknown_cause_says_so_unless_the_provider_never_caches() {
    let audit = |cached| {
        let mut log = Log::started(SOL, "medium");
        log.request(20_000, 0, 0)
            .request(21_000, cached, 0)
            .request(22_000, 0, 0)
            .request(23_000, cached, 0);
        Sandbox::new().save(&[&log]).run(&["audit"]).success()
    };
    audit(20_000)
        .says("($0.04 of unknown cause)")
        .says("21,000 tokens, cause unknown");
    audit(0).says("No findings");
}

#[test]
fn many_writers_of_one_file_are_one_finding() {
    let sandbox = Sandbox::new();
    let mut root = Log::started(SOL, "high");
    for number in 0..300 {
        let asked = json!({ "task_name": format!("job{number}"), "model": LUNA, "reasoning_effort": "low" });
        let mut child = root.spawn(clean(asked));
        child
            .turn(LUNA, "low")
            .request(1, 0, 0)
            .edit("/code/shop/a.rs");
        sandbox.save(&[child
            .edit(&format!("/code/shop/{number}.rs"))
            .pause(3600)
            .end_turn()]);
    }
    let audit = sandbox.save(&[&root]).json(&["audit"]);
    assert_eq!(
        column(&audit["findings"], "message"),
        ["and 299 other agents edited a.rs"]
    );
}

#[test]
fn a_child_under_exec_is_not_blamed_if_the_policy_invited_and_routed_it() {
    let is_blamed = |policy: &str, model| {
        let sandbox = Sandbox::new();
        sandbox.write(POLICY.0, policy);
        let start = (Timestamp::now() + SignedDuration::from_hours(1)).to_string();
        let mut root = Log::root(&start, sandbox.project().to_str().unwrap(), "exec");
        let mut child = root
            .turn(SOL, "high")
            .spawn(clean(json!({ "task_name": "search__a" })));
        sandbox.save(&[&root, child.turn(model, "low").request(1000, 0, 0)]);
        findings(&sandbox).to_string().contains("spawn-in-exec")
    };
    assert!(!is_blamed(POLICY.1, LUNA));
    assert!(is_blamed(POLICY.1, SOL));
    assert!(is_blamed("version = 1\ninvite = false\n", LUNA));
}

#[test]
fn approval_reviews_matter_from_a_tenth_of_a_session() {
    let audit = |model, own_tokens| {
        let mut root = Log::started(LUNA, "high");
        root.request(own_tokens, 0, 0);
        let meta = json!({ "cwd": "/code/shop", "parent_thread_id": root.id, "source": { "subagent": { "other": "guardian" } } });
        let mut guardian = Log::new("2026-12-10T09:01:00Z".parse().unwrap(), meta);
        guardian.turn(model, "low");
        for _ in 0..4 {
            guardian.request(1000, 0, 0);
        }
        column(
            &Sandbox::new().save(&[&root, &guardian]).json(&["audit"])["findings"],
            "message",
        )
    };
    assert_eq!(
        audit(LUNA, 12_000),
        ["Approval reviews took 25% of the session's cost, in 4 requests"]
    );
    assert_eq!(
        audit("unlisted", 12_000),
        ["Approval reviews took 25% of the session's tokens, in 4 requests"]
    );
    assert_eq!(audit(LUNA, 100_000).len(), 0);
}

#[test]
fn a_main_setting_is_outclassed_only_on_published_results() {
    let audit = |model, effort| {
        let mut log = Log::started(model, effort);
        let sandbox = Sandbox::new();
        sandbox
            .save(&[log.request(1000, 0, 1_000_000)])
            .json(&["audit"])
    };
    let outclassed = audit(SOL, "xhigh");
    let finding = &outclassed["findings"][0];
    assert_eq!(finding["topic"], "gpt-6.1-sol:xhigh");
    assert!(
        finding["message"]
            .as_str()
            .unwrap()
            .contains("gpt-6.2-sol:medium scores 52.7 to its 52.5")
    );
    let saved =
        finding["cost_usd"].as_f64().unwrap() / outclassed["totals"]["cost_usd"].as_f64().unwrap();
    assert!((saved - (1.0 - 0.41 / 0.76)).abs() < 1e-4);
    for (model, effort) in [("gpt-6.2-sol", "high"), ("gpt-5.5", "high")] {
        assert_eq!(audit(model, effort)["findings"], json!([]));
    }
}
