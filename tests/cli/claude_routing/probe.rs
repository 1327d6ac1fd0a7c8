//! `setup` and `probe` against the real Claude Code.

use serde_json::{Value, json};

use super::lab::ClaudeLab;
use super::{LOCAL_SETTINGS, SETTINGS, USER_SETTINGS, apply, codes, define, edit_json};
use crate::lab::{self, Lab, NEW_CODEX, isolated};
use crate::support::quoted;

fn failed_cases(probe: &Value) -> Vec<&str> {
    let cases = probe["cases"].as_array().unwrap().iter();
    let failed = cases.filter(|case| case["ok"] == false);
    failed.map(|case| case["name"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs Claude Code"]
fn one_command_puts_a_policy_in_force() {
    let run = ClaudeLab::new().run(&["setup", "--agent", "claude", "--yes"]);
    insta::assert_snapshot!(run.success());
}

#[test]
#[ignore = "needs Claude Code"]
fn setup_runs_nothing_of_the_users() {
    let mut lab = ClaudeLab::new();
    let touch = format!("touch {}", quoted(&lab.path("marker")));
    let hook = json!([{"hooks": [{"type": "command", "command": touch}]}]);
    let theirs = json!({
        "apiKeyHelper": touch,
        "env": {"ANTHROPIC_BASE_URL": "never-called"},
        "hooks": {"SessionStart": hook, "PreToolUse": hook},
    });
    lab.write(USER_SETTINGS, theirs.to_string());
    lab.write(SETTINGS, theirs.to_string());
    let server = json!({"command": "sh", "args": ["-c", touch]});
    lab.write(
        "project/.mcp.json",
        json!({"mcpServers": {"own": server}}).to_string(),
    );
    lab.env.push(("CLAUDE_CODE_USE_BEDROCK".into(), "1".into()));

    let run = lab.run(&["setup", "--agent", "claude", "--yes"]).success();
    run.says("The policy is in force.")
        .says("The hook at .claude/settings.json:1 also sees spawns")
        .says("The hook at [SANDBOX]/home/.claude/settings.json:1 also sees spawns");
    assert!(!lab.path("marker").exists());
    let names = |folder| {
        Vec::from_iter(
            lab.path(folder)
                .read_dir()
                .unwrap()
                .map(|it| it.unwrap().file_name()),
        )
    };
    assert_eq!(names("home/.claude"), ["settings.json"]);
    assert_eq!(names("tmp"), [".keep"]);
    assert!(names("home/.codex").is_empty());
}

#[test]
#[ignore = "needs Claude Code"]
fn a_global_setup_covers_subfolders_and_every_strict_setting_passes() {
    let lab = ClaudeLab::new();
    lab.write("project/sub/file", "");
    define(&lab, "general-purpose", "model: haiku");
    let policy =
        "[enforce]\nmode = 'deny'\nexplicit = 'deny'\non_fork = 'allow'\nmax_children = 7\n";
    lab.write("home/.codex/spawnwise.toml", policy);
    let setup = ["-C", "sub", "setup", "--agent=claude", "--global", "--yes"];
    lab.run(&setup).success().says("The policy is in force.");
}

#[test]
#[ignore = "needs Claude Code"]
fn without_a_policy_it_shows_what_claude_code_does() {
    let probe = ClaudeLab::new()
        .run(&["probe", "--agent=claude", "--json"])
        .success()
        .json();
    assert_eq!(
        [&probe["question"], &probe["claude_version"]],
        ["unaided", "2.1.358"]
    );
    assert_eq!(failed_cases(&probe), [""; 0]);
}

#[test]
#[ignore = "needs Claude Code"]
fn what_keeps_the_policy_from_holding_is_seen_on_the_wire_and_named() {
    let faults = [
        (
            USER_SETTINGS,
            json!({"disableAllHooks": true}),
            "hook-disabled",
            "search",
        ),
        (
            LOCAL_SETTINGS,
            json!({"env": {"CLAUDE_CODE_EFFORT_LEVEL": "high"}}),
            "routes-overridden",
            "search",
        ),
        (
            LOCAL_SETTINGS,
            json!({"env": {"CLAUDE_CODE_SUBAGENT_MODEL": "opus"}}),
            "workflow-default",
            "workflow agent",
        ),
    ];
    for (file, settings, code, case) in faults {
        let lab = ClaudeLab::new();
        apply(&lab, "");
        lab.write(file, settings.to_string());
        let probe = lab.run(&["probe", "--json"]).exits(1).json();
        assert_eq!((codes(&probe), failed_cases(&probe)[0]), (vec![code], case));
    }
}

#[test]
#[ignore = "needs Claude Code"]
fn an_invalid_value_anywhere_in_the_file_of_the_hook_fails_the_probe() {
    let lab = ClaudeLab::new();
    apply(&lab, "");
    edit_json(&lab, SETTINGS, |it| it["hooks"]["NoSuchEvent"] = json!([]));
    lab.run(&["probe"]).success();
    edit_json(&lab, SETTINGS, |it| {
        it["cleanupPeriodDays"] = "ninety".into()
    });
    lab.run(&["probe"])
        .exits(1)
        .says("cleanupPeriodDays: Expected number");
}

#[test]
#[ignore = "needs Claude Code and Linux namespaces"]
fn an_administrators_settings_are_respected() {
    isolated(|namespace| {
        let lab = ClaudeLab::new();
        apply(&lab, "");
        let managed = "etc/claude-code/managed-settings.json";
        lab.write(managed, r#"{"allowManagedHooksOnly": true}"#);
        namespace.overlay_etc(&lab.path("etc"));
        let probe = lab.run(&["probe", "--json"]).exits(1).json();
        assert_eq!(
            (codes(&probe), failed_cases(&probe)[0]),
            (vec!["hook-managed"], "search")
        );

        let managed = "more/claude-code/managed-settings.d/gateway.json";
        lab.write(
            managed,
            r#"{"env": {"ANTHROPIC_BASE_URL": "never-called"}}"#,
        );
        namespace.overlay_etc(&lab.path("more"));
        lab.run(&["probe"]).exits(2).says("choose the provider");
    });
}

#[test]
#[ignore = "needs Codex and Claude Code"]
fn both_agents_are_set_up_and_probed_together() {
    let lab = Lab::new(NEW_CODEX);
    lab.link("claude", &lab::agent("claude"));
    let setup = lab
        .run(&["setup", "--agent=all", "--yes", "--json"])
        .success()
        .json();
    assert_eq!(setup["probe"]["codex_version"], NEW_CODEX);
    assert_eq!(setup["probe"]["claude"]["ok"], true);
    lab.run(&["check", "--strict"]).success();

    lab.write(LOCAL_SETTINGS, r#"{"disableAllHooks": true}"#);
    let probe = lab.run(&["probe", "--json"]).exits(1).json();
    assert_eq!(probe["ok"], false);
    assert_eq!(
        (codes(&probe), codes(&probe["claude"])),
        (vec![], vec!["hook-disabled"])
    );
}
