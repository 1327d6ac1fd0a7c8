//! What the real Claude Code sends under a policy.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::lab::{Call, ClaudeLab, OUTPUT_TOKENS, spawn, workflow};
use super::{LOCAL_SETTINGS, USER_SETTINGS, apply, define};

fn settings<const N: usize>(expected: [(&str, &str); N]) -> BTreeMap<String, String> {
    expected
        .map(|(label, setting)| (label.to_owned(), setting.to_owned()))
        .into()
}

fn bare(label: &str) -> Call {
    spawn(label, json!({}))
}

/// Takes long enough for Claude Code to write its log, which it does with a delay.
fn pause() -> Vec<Call> {
    vec![("Bash", json!({"command": "sleep 1"}))]
}

#[test]
#[ignore = "needs Claude Code"]
fn subagents_run_on_their_routes_and_the_ledger_agrees_with_the_wire() {
    let lab = ClaudeLab::new();
    lab.write("project/AGENTS.md", "Indent with tabs.\n");
    define(&lab, "pinned", "model: haiku\neffort: low");
    apply(&lab, "");
    lab.script(
        "bare",
        [vec![spawn(
            "nested",
            json!({"description": "search__secret words"}),
        )]],
    );
    let calls = vec![
        bare("bare"),
        spawn(
            "described",
            json!({"description": "tier_max__Design", "model": "haiku"}),
        ),
        spawn("typed", json!({"subagent_type": "tier-cheap"})),
        spawn("explore", json!({"subagent_type": "Explore"})),
        spawn("pinned", json!({"subagent_type": "pinned"})),
        spawn("by-name", json!({"model": "fable"})),
        spawn("fork", json!({"subagent_type": "fork"})),
        workflow(&[
            ("in-workflow", json!({})),
            ("by-script", json!({"model": "opus", "effort": "max"})),
        ]),
    ];
    lab.claude(&[], [calls]).success();
    let expected = [
        ("bare", "sonnet:high"),
        ("nested", "haiku:low"),
        ("described", "opus:xhigh"),
        ("typed", "haiku:high"),
        ("explore", "haiku:high"),
        ("pinned", "haiku:low"),
        ("by-name", "fable:medium"),
        ("in-workflow", "sonnet:high"),
        ("by-script", "opus:max"),
    ];
    assert_eq!(lab.children(), settings(expected));
    let shown = lab.shown_to("main");
    for words in [
        "Subagents in Claude Code",
        "Indent with tabs.",
        "a self-contained message",
    ] {
        assert!(shown.contains(words), "{words}");
    }
    assert!(
        !lab.read("home/.codex/spawnwise/hook-calls-v1.jsonl")
            .contains("secret")
    );

    let usage = |by| {
        let report = lab.run(&["usage", "--by", by, "--json"]).success().json();
        let rows = report["rows"].as_array().unwrap().iter();
        let row = |row: &Value| {
            (
                row[by].as_str().unwrap().to_owned(),
                row["output_tokens"].as_u64().unwrap(),
            )
        };
        BTreeMap::from_iter(rows.map(row))
    };
    let mut by_model = BTreeMap::new();
    for (_, body) in lab.wire() {
        *by_model
            .entry(body["model"].as_str().unwrap().to_owned())
            .or_default() += OUTPUT_TOKENS;
    }
    assert_eq!(usage("model"), by_model);
    assert_eq!(usage("route")["tier-max"], OUTPUT_TOKENS);
}

#[test]
#[ignore = "needs Claude Code"]
fn a_rewrite_approves_nothing_and_can_turn_a_fork_into_a_clean_subagent() {
    let lab = ClaudeLab::new();
    define(&lab, "guarded", "");
    let permissions = json!({"permissions": {"deny": ["Agent(guarded)"]}});
    lab.write(LOCAL_SETTINGS, permissions.to_string());
    apply(&lab, "enforce.on_fork = 'rewrite'");
    let calls = ["fork", "guarded"].map(|name| spawn(name, json!({"subagent_type": name})));
    lab.claude(&[], [calls.into()]).success();
    assert_eq!(lab.children(), settings([("fork", "sonnet:high")]));
    assert!(!lab.shown_to("fork").contains("<<guarded>>"));
}

#[test]
#[ignore = "needs Claude Code"]
fn the_depth_and_the_number_of_subagents_are_limited() {
    let lab = ClaudeLab::new();
    apply(&lab, "enforce = { max_depth = 2, max_children = 4 }");
    lab.script("child", [vec![bare("grandchild")]]);
    lab.script("grandchild", [vec![bare("too-deep")]]);
    let responses = [
        vec![
            bare("child"),
            spawn("failed", json!({"subagent_type": "absent"})),
        ],
        pause(),
        ["a", "b", "c", "d"].map(bare).into(),
        vec![workflow(&[("in-workflow", json!({}))])],
    ];
    lab.claude(&[], responses).success();
    let children = lab.children();
    assert_eq!(children.len(), 4, "{children:?}");
    assert!(!children.contains_key("too-deep") && !children.contains_key("in-workflow"));
    assert!(lab.shown_to("grandchild").contains("max_depth = 2"));
    assert_eq!(lab.shown_to("main").matches("max_children = 4").count(), 3);
}

#[test]
#[ignore = "needs Claude Code"]
fn a_budget_stops_subagents_and_workflows_and_the_daily_one_reaches_a_new_session() {
    let mut lab = ClaudeLab::new();
    lab.make_it_noon();
    apply(&lab, "enforce.budget_usd = 0.9");
    let late = vec![bare("late"), workflow(&[("in-workflow", json!({}))])];
    lab.claude(&[], [vec![bare("early")], pause(), late])
        .success();
    assert_eq!(
        lab.shown_to("main")
            .matches("its budget_usd is $0.90")
            .count(),
        2
    );

    apply(&lab, "enforce.daily_budget_usd = 1");
    lab.claude(&[], [vec![bare("next-session")]]).success();
    assert!(lab.shown_to("main").contains("daily_budget_usd is $1.00"));
    assert_eq!(lab.children(), settings([("early", "sonnet:high")]));
    let explained = lab.run(&["explain", "--session", "last"]).success();
    explained.says("Refused by the hook");
}

#[test]
#[ignore = "needs Claude Code"]
fn stop_session_refuses_tools_and_prompts_and_beats_a_hook_that_would_go_on() {
    let lab = ClaudeLab::new();
    let go_on = json!({"type": "command", "command": r#"echo '{"decision": "block", "reason": "Go on."}'"#});
    lab.write(
        USER_SETTINGS,
        json!({"hooks": {"Stop": [{"hooks": [go_on]}]}}).to_string(),
    );
    apply(
        &lab,
        "enforce = { budget_usd = 0.7, at_limit = 'stop-session' }",
    );
    let touch = vec![("Bash", json!({"command": "touch late"}))];
    lab.claude(&[], [pause(), pause(), touch]);
    assert!(!lab.path("project/late").exists());
    assert!(lab.shown_to("main").contains("Call no more tools"));
    assert_eq!(lab.wire().len(), 4);

    lab.claude(&["--continue"], [])
        .says("This prompt was not sent");
    assert_eq!(lab.wire().len(), 4);
}

#[test]
#[ignore = "needs Claude Code"]
fn subagents_that_ran_without_the_hook_are_reported() {
    let lab = ClaudeLab::new();
    apply(&lab, "");
    lab.claude(&["--safe-mode"], [vec![bare("unseen")]])
        .success();
    let check = || lab.run(&["check", "--strict"]);
    check().exits(1).says("1 subagent ran without the hook");
    lab.run(&["probe", "--agent", "claude"])
        .says("but not in your latest real sessions");
    lab.claude(&[], [vec![bare("seen")]]).success();
    check().success();
}

#[test]
#[ignore = "needs Claude Code"]
fn explain_agrees_with_the_wire() {
    let worlds = [
        json!({}),
        json!({"model": "fable"}),
        json!({"env": {"CLAUDE_CODE_SUBAGENT_MODEL": "sonnet", "CLAUDE_CODE_SUBAGENT_EFFORT": "xhigh"}}),
        json!({"env": {"CLAUDE_CODE_SUBAGENT_MODEL": "sonnet", "CLAUDE_CODE_SUBAGENT_MODEL_FORCE": "1", "CLAUDE_CODE_EFFORT_LEVEL": "high"}}),
        json!({"availableModels": ["opus", "sonnet"], "maxEffortLevel": "high"}),
    ];
    let calls = [
        json!({}),
        json!({"model": "haiku"}),
        json!({"effort": "max"}),
        json!({"subagent_type": "Explore"}),
        json!({"subagent_type": "Plan"}),
        json!({"subagent_type": "fork", "model": "haiku"}),
        json!({"subagent_type": "pinned"}),
        json!({"subagent_type": "pinned", "model": "sonnet", "effort": "high"}),
        json!({"subagent_type": "sloppy"}),
        json!({"subagent_type": "short"}),
        json!({"subagent_type": "absent"}),
    ];
    for world in worlds {
        let lab = ClaudeLab::new();
        lab.write(USER_SETTINGS, world.to_string());
        define(&lab, "pinned", "model: Haiku\neffort: LOW");
        define(&lab, "sloppy", "model: inherit\neffort: hihg");
        define(&lab, "short", "effort: med");
        let labelled = || {
            calls
                .iter()
                .enumerate()
                .map(|(index, call)| (index.to_string(), call))
        };
        let spawns = labelled().map(|(label, call)| spawn(&label, call.clone()));
        lab.claude(&[], [spawns.collect()]).success();
        let children = lab.children();
        for (label, call) in labelled() {
            let mut args = vec![
                "explain".to_owned(),
                "--agent=claude".into(),
                "--json".into(),
            ];
            for (name, value) in call.as_object().unwrap() {
                args.push(format!(
                    "--{}={}",
                    name.replace('_', "-"),
                    value.as_str().unwrap()
                ));
            }
            let answer = lab
                .run(&Vec::from_iter(args.iter().map(String::as_str)))
                .success()
                .json();
            let value = |key: &str| answer[key]["value"].as_str();
            let explained = value("model").map(|it| format!("{it}:{}", value("effort").unwrap()));
            assert_eq!(
                explained.as_ref(),
                children.get(&label),
                "{call} under {world}"
            );
        }
    }
}
