//! `[context]`: rendered, undone, and proved on the wire.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::support::Sandbox;

const POLICY: &str = "project/.codex/spawnwise.toml";
const CONFIG: &str = "project/.codex/config.toml";
const LIMITS: &str =
    "[context]\ntool_output_tokens = 4000\ncompact_at_tokens = 150000\nmin_wait_seconds = 300\n";

#[test]
fn limits_are_rendered_and_come_out_again() {
    let sandbox = Sandbox::new();
    let own = "tool_output_token_limit = 9_000 # mine\n";
    sandbox.write(CONFIG, own);
    sandbox.write(POLICY, LIMITS);
    sandbox.run(&["apply"]).success();
    let config: toml::Table = sandbox.read(CONFIG).parse().unwrap();
    assert_eq!(config["tool_output_token_limit"].as_integer(), Some(4000));
    assert_eq!(
        config["model_auto_compact_token_limit"].as_integer(),
        Some(150_000)
    );
    sandbox.run(&["apply", "--check"]).success();

    sandbox.write(POLICY, "");
    sandbox.run(&["apply"]).success();
    assert!(
        sandbox.read(CONFIG).starts_with(own)
            && !sandbox.read("project/.codex/hooks.json").contains("wait")
    );
    sandbox.write(POLICY, LIMITS);
    sandbox.run(&["apply"]).success();
    sandbox.run(&["remove"]).success();
    assert_eq!(sandbox.read(CONFIG), own);

    sandbox.write(POLICY, "[context]\nmin_wait_seconds = 300000");
    sandbox
        .run(&["apply"])
        .exits(2)
        .says("spawnwise.toml:2")
        .says("from 1 to 3600");
}

#[test]
fn only_a_short_wait_is_lengthened_and_only_if_asked() {
    let sandbox = Sandbox::new();
    let timeout = |arguments: Value| {
        let call = json!({"session_id": "s", "cwd": sandbox.project(), "tool_name": "collaborationwait_agent", "tool_input": arguments});
        let mut answer = sandbox
            .run_with_input(&["hook"], call.to_string())
            .success()
            .json();
        answer["hookSpecificOutput"]["updatedInput"]["timeout_ms"].take()
    };
    sandbox.write(POLICY, "");
    assert_eq!(timeout(json!({})), Value::Null);
    sandbox.write(POLICY, LIMITS);
    assert_eq!(timeout(json!({})), 300_000);
    assert_eq!(timeout(json!({"timeout_ms": 10_000})), 300_000);
    assert_eq!(timeout(json!({"timeout_ms": 600_000})), Value::Null);
}

#[test]
#[ignore = "needs Codex"]
fn the_probe_tells_limits_that_hold_from_limits_that_were_not_applied() {
    for lab in Lab::each() {
        let limits = |flags: &[&str]| {
            let probe = lab.run(&[&["probe", "--json"], flags].concat()).json();
            let cases = probe["cases"].as_array().unwrap();
            ["long output", "long thread", "short wait"].map(|name| {
                cases
                    .iter()
                    .find(|case| case["name"] == name)
                    .unwrap_or_else(|| panic!("{probe:#}"))["ok"]
                    == true
            })
        };
        lab.write(POLICY, "");
        lab.run(&["apply", "--trust-hook"]).success();
        lab.write(POLICY, LIMITS);
        assert_eq!(limits(&[]), [false; 3], "{}", lab.version);
        lab.run(&["setup", "--yes"]).success();
        assert_eq!(
            limits(&["--set", "model=gpt-5.6-luna"]),
            [true; 3],
            "{}",
            lab.version
        );
    }
}
