//! The sample home in `examples/`: a made-up week that is written by this file.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::logs::{LUNA, Log, SOL, column};
use crate::support::{Sandbox, assert_generated, repository};

pub const HOME: &str = "examples/sample-home";
const ASTRA: &str = "gpt-6-astra";
/// The instructions and tools with which every thread begins.
const OPENING: u64 = 12_000;

/// Makes `requests`, whose input grows from `from` to `to` tokens. `cached` of it is warm at first.
fn work(log: &mut Log, requests: u64, (from, to): (u64, u64), mut cached: u64) -> &mut Log {
    for step in 0..requests {
        let input = from + (to - from) * step / (requests - 1).max(1);
        log.pause(45)
            .request(input, cached / 128 * 128, 900 + input * 7 % 2300);
        cached = input;
    }
    log
}

fn child(
    parent: &mut Log,
    arguments: serde_json::Value,
    (model, effort): (&str, &str),
    span: (u64, u64),
) -> Log {
    let mut child = parent.spawn(arguments);
    work(child.turn(model, effort), 6, span, 0);
    child
}

/// A subscriber's readings so far this week.
fn quota(log: &mut Log, five_hour: f64, weekly: f64) -> &mut Log {
    let day: Timestamp = format!("{}T09:00:00Z", log.now.strftime("%F"))
        .parse()
        .unwrap();
    log.quota(
        (five_hour, day + SignedDuration::from_hours(5)),
        (weekly, "2026-12-21T08:00:00Z".parse().unwrap()),
    )
}

/// Three children that inherit everything, and a parent that polls them.
fn checkout_rewrite() -> Vec<Log> {
    let mut root = Log::root("2026-12-14T09:12:00Z", "/sample/storefront", "cli");
    work(
        quota(&mut root, 1.0, 2.0)
            .turn(ASTRA, "xhigh")
            .tier("default"),
        6,
        (OPENING, 96_000),
        0,
    );
    let mut children = ["cart_totals", "tax_rules", "find_callers"].map(|name| {
        child(
            &mut root,
            json!({ "task_name": name }),
            (ASTRA, "xhigh"),
            (97_000, 131_000),
        )
    });
    for (writer, other) in [(0, 1), (1, 0)] {
        children[writer].now = children[writer].now.max(children[other].now);
        children[writer].edit("/sample/storefront/src/checkout.ts");
    }
    for child in &mut children {
        child.pause(20).end_turn();
    }
    for poll in 0..8 {
        quota(
            &mut root,
            14.0 + 6.0 * f64::from(poll),
            4.0 + f64::from(poll),
        )
        .wait(poll < 7, 97_500, 96_000);
    }
    work(quota(&mut root, 64.0, 13.0), 3, (101_000, 112_000), 97_500).end_turn();
    [root].into_iter().chain(children).collect()
}

/// One long thread that goes over the long-context limit, and over lunch.
fn ledger_migration() -> Vec<Log> {
    let mut root = Log::root("2026-12-15T10:05:00Z", "/sample/billing-api", "cli");
    work(
        quota(&mut root, 0.0, 13.0).turn(SOL, "high"),
        5,
        (OPENING, 150_000),
        0,
    );
    work(quota(&mut root, 5.0, 14.0), 4, (170_000, 250_000), 150_000)
        .end_turn()
        .pause(75 * 60);
    work(root.turn(SOL, "high"), 3, (255_000, 290_000), 0);
    work(quota(&mut root, 19.0, 16.0), 4, (300_000, 345_000), 290_000)
        .compact_on_server(350_000, 345_000, 2_400);
    work(&mut root, 3, (21_000, 38_000), 0).end_turn();
    vec![root]
}

/// A script's review, which delegates without its caller knowing.
fn nightly_review() -> Vec<Log> {
    let mut root = Log::root("2026-12-16T09:30:00Z", "/sample/billing-api", "exec");
    work(
        quota(&mut root, 0.0, 16.0).turn(SOL, "xhigh"),
        4,
        (OPENING, 58_000),
        0,
    );
    let mut security = child(
        &mut root,
        json!({ "task_name": "security_pass" }),
        (SOL, "xhigh"),
        (59_000, 88_000),
    );
    let arguments = json!({ "task_name": "test_gaps", "fork_turns": "none", "model": SOL });
    let mut tests = child(&mut root, arguments, (SOL, "low"), (OPENING, 47_000));
    security.end_turn();
    tests.end_turn();
    quota(&mut root, 7.0, 17.0)
        .pause(280)
        .wait(false, 60_000, 58_000)
        .request(64_000, 60_000, 2_100)
        .end_turn();
    vec![root, security, tests]
}

/// Delegation as it should be.
fn search_page() -> Vec<Log> {
    let mut root = Log::root("2026-12-17T11:20:00Z", "/sample/storefront", "cli");
    work(
        quota(&mut root, 0.0, 17.0).turn(SOL, "high"),
        4,
        (OPENING, 44_000),
        0,
    );
    let mut children = [("explore__search", "high"), ("search__old_names", "low")].map(|(name, effort)| {
        let arguments = json!({ "task_name": name, "fork_turns": "none", "model": LUNA, "reasoning_effort": effort });
        child(&mut root, arguments, (LUNA, effort), (OPENING, 71_000))
    });
    for child in &mut children {
        child.end_turn();
    }
    work(
        quota(&mut root, 3.0, 18.0).pause(280),
        4,
        (47_000, 69_000),
        44_000,
    )
    .end_turn();
    [root].into_iter().chain(children).collect()
}

/// A change of model in the middle of a session.
fn release_notes() -> Vec<Log> {
    let mut root = Log::root("2026-12-18T09:45:00Z", "/sample/docs-site", "cli");
    work(
        quota(&mut root, 0.0, 18.0).turn(SOL, "medium"),
        4,
        (OPENING, 62_000),
        0,
    )
    .end_turn();
    work(
        quota(&mut root, 9.0, 20.0).turn(ASTRA, "low"),
        2,
        (64_000, 70_000),
        0,
    )
    .end_turn();
    vec![root]
}

#[test]
fn the_sample_home_is_as_written_here_and_shows_the_main_rules() {
    let logs = [
        checkout_rewrite,
        ledger_migration,
        nightly_review,
        search_page,
        release_notes,
    ]
    .map(|session| session());
    for log in logs.iter().flatten() {
        assert_generated(&format!("{HOME}/{}", log.file()), &log.text());
    }
    let audit = Sandbox::new()
        .run_on(&repository(HOME), &["audit", "--json"])
        .success()
        .json();
    assert_eq!(
        audit["totals"]["input_tokens"],
        logs.iter().flatten().map(|log| log.spent).sum::<u64>()
    );
    assert_eq!(audit["warnings"], json!([]));
    assert_eq!(column(&audit["rules"], "rule").len(), 8);
}

#[test]
fn the_screens_fit_80_columns() {
    let sandbox = Sandbox::new();
    let audit = sandbox
        .run_on(&repository(HOME), &["audit", "--json"])
        .json();
    let dearest = audit["sessions"][0]["session"].as_str().unwrap();
    let screens: [(&str, &[&str]); 4] = [
        ("audit", &[]),
        ("rule", &["audit", "--rule", "full-history-fork"]),
        ("usage", &["usage", "--by", "model,effort"]),
        ("tree", &["tree", dearest]),
    ];
    for (name, args) in screens {
        let run = sandbox.run_on(&repository(HOME), args).success();
        assert!(
            run.stdout.lines().all(|line| line.chars().count() <= 80),
            "{run}"
        );
        insta::assert_snapshot!(name, run);
    }
}
