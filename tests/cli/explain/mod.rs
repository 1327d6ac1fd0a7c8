//! `explain`: its sources and its words. `matrix` holds it against the wire.

mod matrix;

use serde_json::json;

use crate::lab::{Lab, NEW_CODEX};
use crate::support::Sandbox;

const CONFIG: &str = "\
model = 'gpt-6.1-sol'
model_reasoning_effort = 'xhigh'
";

fn preset(name: &str, pins: &str) -> String {
    format!("name = '{name}'\ndescription = 'd'\ndeveloper_instructions = 'i'\n{pins}\n")
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("home/.codex/config.toml", CONFIG);
    sandbox.write(
        "home/.codex/agents/scout.toml",
        preset("scout", "model = 'gpt-6-luna'"),
    );
    sandbox
}

#[test]
fn each_value_has_its_file_and_line() {
    // From the sandbox's root the paths are relative, and so wrap alike in every checkout.
    insta::assert_snapshot!(sandbox().run(&["-C", "..", "explain", "--agent-type", "scout"]), @"
    status: 0
    --- stdout
    Model    gpt-6-luna, from the preset `scout`
               home/.codex/agents/scout.toml:4
    Effort   xhigh, from the parent
               home/.codex/config.toml:2
    History  all, from the default of the V2 spawn tool

    The parent is gpt-6.1-sol:xhigh, with the V2 spawn tool. There is no policy;
    `spawnwise setup` makes one.

    Codex is not on PATH, so this rests on the built-in catalog of Codex 0.177.3.
    --- stderr
    ");
}

#[test]
fn the_parent_can_be_named() {
    let explained = sandbox()
        .run(&["explain", "--json", "--parent", "gpt-5.6-luna:low"])
        .success()
        .json();
    assert_eq!(
        explained["effort"],
        json!({"value": "low", "source": "the parent"})
    );
    assert_eq!(
        (&explained["tool"], &explained["history"]["value"]),
        (&json!("v1"), &json!("none"))
    );
}

#[test]
fn a_refusal_has_its_cause_and_cure() {
    let sandbox = sandbox();
    sandbox.write(
        "home/.codex/agents/slip.toml",
        preset("slip", "reasoning_effort = 'low'"),
    );
    let explain = |args: &[&str]| sandbox.run(&[&["explain"], args].concat()).success();
    explain(&["--model", "gpt-6-lunna"]).says("did you mean `gpt-6-luna`?");
    explain(&["--agent-type", "scuot"]).says("did you mean `scout`?");
    explain(&["--agent-type", "slip"])
        .says("slip.toml:4")
        .says("`model_reasoning_effort`");
    explain(&["--agent-type", "scout", "--parent", "gpt-6.1-sol:ultra"])
        .says("comes from the parent");

    let refused = explain(&["--task-name", "tier-cheap", "--json"]).json();
    assert_eq!(refused["refused"], "`tier-cheap` cannot be a task name");
    assert!(refused.get("model").is_none());
}

#[test]
fn a_slip_in_the_parent_is_pointed_out() {
    let explain = |parent| sandbox().run(&["explain", "--parent", parent]).success();
    explain("gpt-6-lunna:low").says("Did you mean `gpt-6-luna`?");
    explain("gpt-6-luna:High").says("`High`, is not one that `gpt-6-luna` takes");
}

#[test]
fn bad_input_names_its_place() {
    let sandbox = sandbox();
    sandbox
        .run(&["explain", "--fork-turns", "some"])
        .exits(2)
        .says("`all`, `none` or a number");
    sandbox
        .run(&["explain", "--parent", "gpt-6-luna"])
        .exits(2)
        .says("MODEL:EFFORT");
    sandbox.write(
        "home/.codex/config.toml",
        "\u{feff}# mine\r\nmodel = gpt\r\n",
    );
    sandbox.run(&["explain"]).exits(2).says("config.toml:2");
}

#[test]
#[ignore = "needs Codex"]
fn the_policy_counts_once_its_hook_is_trusted() {
    let lab = Lab::new(NEW_CODEX);
    let explain = || {
        lab.run(&[
            "explain",
            "--task-name",
            "search__x",
            "--fork-turns",
            "none",
            "--json",
        ])
        .json()
    };
    lab.run(&["init"]).success();
    lab.run(&["apply"]).success();
    assert_eq!(explain()["model"]["value"], "gpt-6.2-sol");
    assert_eq!(explain()["reasons"][0]["code"], "hook-untrusted");

    lab.run(&["apply", "--trust-hook"]).success();
    let model = &explain()["model"];
    let policy = lab.read(model["file"].as_str().unwrap());
    let line = usize::try_from(model["line"].as_u64().unwrap()).unwrap();
    assert_eq!(policy.lines().nth(line - 1), Some("model = \"gpt-6-luna\""));
    lab.run(&["explain", "--task-name", "search"])
        .success()
        .says("Refused by the hook")
        .says("low, from the hook");
}

#[test]
#[ignore = "needs Codex"]
fn the_models_that_codex_fetched_for_the_account_count() {
    let lab = Lab::new(NEW_CODEX);
    let cache = |version: &str| {
        let model = json!({"slug": "newer", "default_reasoning_level": "high"});
        lab.write(
            "home/.codex/models_cache.json",
            json!({"client_version": version, "models": [model]}).to_string(),
        );
        lab.run(&["explain", "--model", "newer"]).success()
    };
    cache(NEW_CODEX).says("high, from the default of `newer`");
    cache("0.1.0").says("knows no model");
}
