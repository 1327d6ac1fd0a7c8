//! Limits on spending, and what each value of `at_limit` stops.

use serde_json::{Value, json};

use crate::lab::{Lab, NEW_CODEX, say, shell, spawn};
use crate::support::Sandbox;

const POLICY: &str = "project/.codex/spawnwise.toml";

pub fn lab_enforcing(table: &str) -> Lab {
    let lab = Lab::new(NEW_CODEX);
    enforce(&lab, table);
    lab
}

/// Also makes each request of the main agent cost a little over a dollar.
pub fn enforce(lab: &Lab, table: &str) {
    let price =
        "version = 1\n[[price]]\nmodels = ['gpt-6.1-sol']\ninput = 100\ncached = 100\noutput = 100";
    lab.write("home/.codex/spawnwise-prices.toml", price);
    lab.write(POLICY, format!("[enforce]\n{table}"));
    lab.run(&["apply", "--trust-hook"]).success();
}

fn events(sandbox: &Sandbox) -> Vec<String> {
    let hooks: Value = sandbox.read("project/.codex/hooks.json").parse().unwrap();
    hooks["hooks"]
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect()
}

#[test]
fn extra_hooks_are_registered_only_while_they_are_needed() {
    let sandbox = Sandbox::new();
    let cases: [(&str, &[&str]); 4] = [
        ("budget_usd = 5", &["PreToolUse"]),
        (
            "at_limit = 'stop-session'\nbudget_usd = 5",
            &["PreToolUse", "UserPromptSubmit", "Stop"],
        ),
        ("notices = true", &["PreToolUse", "Stop"]),
        ("", &["PreToolUse"]),
    ];
    for (table, expected) in cases {
        sandbox.write(POLICY, format!("[enforce]\n{table}"));
        sandbox.run(&["apply"]).success();
        assert_eq!(events(&sandbox), expected, "{table}");
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_ceiling_that_was_not_applied_is_reported_at_its_own_line() {
    let lab = lab_enforcing("mode = 'rewrite'\nbudget_usd = 5\n");
    lab.write(POLICY, lab.read(POLICY) + "at_limit = 'stop-session'");
    lab.run(&["check"]).says("spawnwise.toml:4:");
}

#[test]
fn a_fault_of_ours_never_blocks_a_prompt_or_a_tool() {
    let ceiling = "[enforce]\nat_limit = 'stop-session'\nbudget_usd = 0\n";
    let calls = [
        json!({"hook_event_name": "UserPromptSubmit"}),
        json!({"tool_name": "Bash", "tool_input": "text"}),
    ];
    for mut call in calls {
        let sandbox = Sandbox::new();
        (call["session_id"], call["cwd"]) = ("s".into(), json!(sandbox.project()));
        let is_stopped = |policy: &str| {
            sandbox.write(POLICY, policy);
            let answer = sandbox
                .run_with_input(&["hook"], call.to_string())
                .success()
                .json();
            answer["decision"] == "block"
                || answer["hookSpecificOutput"]["permissionDecision"] == "deny"
        };
        assert!(is_stopped(ceiling));
        for fault in ["mdoe = 'off'", "[enforce", "mode = 'warn'"] {
            assert!(!is_stopped(&format!("{ceiling}{fault}")), "{fault}");
        }
    }
}

#[test]
#[ignore = "needs Codex"]
fn stop_session_refuses_tools_and_then_prompts_until_the_limit_is_raised() {
    let lab = lab_enforcing("budget_usd = 2\nat_limit = 'stop-session'");
    lab.run(&["probe"]).success();
    lab.script("/root", (0..5).map(|step| shell(&format!("touch {step}"))));
    lab.codex(&["exec", "-s", "workspace-write", "go"])
        .success();
    assert!(lab.path("project/0").exists() && !lab.path("project/3").exists());
    assert!(lab.tool_outputs()[4].contains("Sum up what is done"));

    lab.clear_wire();
    lab.codex(&["exec", "resume", "--last", "more"]);
    assert!(lab.wire().is_empty());
    lab.write(POLICY, lab.read(POLICY).replace("= 2", "= 200"));
    lab.codex(&["exec", "resume", "--last", "more"]).success();
    assert_eq!(lab.wire().len(), 1);
}

#[test]
#[ignore = "needs Codex"]
fn the_daily_budget_counts_other_sessions_and_by_default_stops_only_spawns() {
    let lab = lab_enforcing("daily_budget_usd = 1");
    lab.codex(&["exec", "first"]).success();
    let child = spawn("search", json!({"fork_turns": "none"}));
    lab.script("/root", [child, shell("echo still works"), say("done")]);
    lab.codex(&["exec", "second"]).success();
    let outputs = lab.tool_outputs();
    assert!(
        outputs[0].contains("daily_budget_usd is $1") && outputs[1].contains("still works"),
        "{outputs:?}"
    );
    lab.run(&["explain"])
        .says("Refused by the hook")
        .says("Today's sessions have cost");
}

#[test]
#[ignore = "needs Codex"]
fn the_advice_puts_a_ceiling_in_force_whichever_policy_sets_each_part() {
    let (budget, stop) = ("budget_usd = 2", "at_limit = 'stop-session'");
    for (users, projects, apply) in [
        (
            format!("{budget}\n{stop}"),
            "",
            "apply --global --trust-hook",
        ),
        (stop.to_owned(), budget, "apply --global --trust-hook"),
        (budget.to_owned(), stop, "apply --trust-hook"),
    ] {
        let lab = lab_enforcing("");
        lab.run(&["setup", "--yes", "--global"]).success();
        lab.write("home/.codex/spawnwise.toml", format!("[enforce]\n{users}"));
        lab.write(POLICY, format!("[enforce]\n{projects}"));
        (lab.run(&["probe"]).exits(1)).says(&format!("run `spawnwise {apply}`"));
        lab.run(&Vec::from_iter(apply.split(' '))).success();
        lab.run(&["probe"]).success();
    }
}
