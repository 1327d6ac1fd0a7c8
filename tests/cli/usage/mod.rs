//! `usage`: its flags and output, then how the ledger counts.

mod counting;
mod damage;
mod forks;
mod properties;
mod recorded;
mod sessions;

use serde_json::json;

use crate::logs::{LUNA, Log, SOL, column};
use crate::support::{BINARY, Sandbox};

/// Two days of a shop, and a child that worked in another folder.
fn two_days() -> Sandbox {
    let mut root = Log::root("2026-12-13T23:30:00Z", "/code/shop", "cli");
    root.turn(SOL, "high")
        .request(100_000, 0, 1000)
        .pause(3600)
        .request(200_000, 100_000, 1000);
    let mut child =
        root.spawn(json!({ "task_name": "a", "fork_turns": "none", "agent_type": "finder" }));
    child.lines[0]["payload"]["cwd"] = "/elsewhere".into();
    child.turn(LUNA, "low").request(50_000, 0, 2000);
    let sandbox = Sandbox::new();
    sandbox.save(&[&root, &child]);
    sandbox
}

#[test]
fn days_follow_the_time_zone_and_both_ends_are_included() {
    let sandbox = two_days();
    let days = |args: &[&str]| column(&sandbox.json(&[&["usage"], args].concat())["rows"], "day");
    assert_eq!(days(&[]), ["2026-12-13", "2026-12-14"]);
    assert_eq!(days(&["--timezone", "Asia/Seoul"]), ["2026-12-14"]);
    assert_eq!(days(&["--since", "20261214"]), ["2026-12-14"]);
    assert_eq!(days(&["--until", "2026-12-13"]), ["2026-12-13"]);
    let weeks = sandbox.json(&["usage", "--by", "week,month"]);
    assert_eq!(column(&weeks["rows"], "week"), ["2026-12-07", "2026-12-14"]);
    assert_eq!(column(&weeks["rows"], "month"), ["2026-12", "2026-12"]);
}

#[test]
fn a_child_belongs_to_the_project_of_its_session() {
    let usage = two_days().json(&["usage", "--by", "project,kind,role", "--project", "shop"]);
    assert_eq!(
        column(&usage["rows"], "project"),
        ["/code/shop", "/code/shop"]
    );
    assert_eq!(column(&usage["rows"], "kind"), ["main", "subagent"]);
    assert_eq!(column(&usage["rows"], "role"), ["none", "finder"]);
    assert_eq!(column(&usage["rows"], "cost_usd"), [0.43, 0.006]);
}

#[test]
fn top_cuts_the_rows_and_not_the_total() {
    let usage = two_days().json(&["usage", "--by", "model", "--top", "1", "--sort", "key"]);
    assert_eq!(column(&usage["rows"], "model"), [LUNA]);
    assert_eq!(
        (&usage["schema"], &usage["totals"]["cost_usd"]),
        (&json!(1), &json!(0.436))
    );
}

#[test]
fn requests_stream_as_csv_and_as_json_lines() {
    let sandbox = two_days();
    let csv = sandbox.run(&["usage", "--requests"]).success().stdout;
    assert_eq!(csv.lines().count(), 4);
    assert!(csv.starts_with("timestamp,day,session,thread,"), "{csv}");
    assert!(csv.ends_with(",/root/a,/code/shop,subagent,finder,gpt-6-luna,low,standard,50000,0,0,2000,1000,52000,0.006,/code/shop,none,unknown,me,codex\n"), "{csv}");
    let lines = sandbox
        .run(&["usage", "--requests", "--format", "jsonl"])
        .success()
        .stdout;
    let rows = lines
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap())
        .collect();
    assert_eq!(column(&rows, "cost_usd"), [0.21, 0.22, 0.006]);
}

#[test]
fn an_unknown_model_is_unpriced_until_the_user_maps_it() {
    let sandbox = Sandbox::new();
    sandbox.save(&[Log::started("in-house", "low").request(100_000, 0, 0)]);
    let usage = sandbox.json(&["usage"]);
    assert_eq!(usage["totals"]["unpriced_models"], json!(["in-house"]));
    assert_eq!(column(&usage["warnings"], "code"), ["unpriced-model"]);

    let prices = "home/.codex/spawnwise-prices.toml";
    sandbox.write(
        prices,
        "\u{feff}version = 1\r\n[aliases]\r\nin-house = 'gpt-6.1-sol'",
    );
    assert_eq!(sandbox.json(&["usage"])["totals"]["cost_usd"], 0.2);
    sandbox.write(
        prices,
        "version = 1\n[[price]]\nmodels = ['in-house']\ninput = -3\noutput = 1\n",
    );
    sandbox
        .run(&["usage"])
        .exits(2)
        .says("spawnwise-prices.toml:4: `-3` is not an amount");
}

#[test]
fn a_mistyped_flag_is_refused_with_what_was_expected() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["usage", "--by", "modle"])
        .exits(2)
        .says("'model'");
    sandbox
        .run(&["usage", "--since", "02/10/2026"])
        .exits(2)
        .says("such as 2026-10-02");
    sandbox
        .run(&["usage", "--timezone", "Mars/Base"])
        .exits(2)
        .says("Asia/Seoul");
    sandbox
        .run(&["usage", "--since", "1d", "--until", "2d"])
        .exits(2)
        .says("later than --until");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = two_days();
    for args in [
        &["usage"][..],
        &["usage", "--requests"],
        &["audit", "--json"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(
            sandbox
                .finish(sandbox.command(BINARY).args(args).stdout(writer))
                .success()
                .stderr,
            ""
        );
    }
}
