//! The hook's answers to Claude Code, and `explain`, without running Claude Code.

use serde_json::{Value, json};

use super::{LOCAL_SETTINGS, POLICY, SETTINGS, USER_SETTINGS, applied, codes, define, edit_json};
use crate::support::Sandbox;

fn answer(sandbox: &Sandbox, arguments: Value) -> Value {
    let input = json!({
        "session_id": "s", "cwd": ".", "hook_event_name": "PreToolUse", "model": "claude-opus-5-6",
        "tool_name": "Agent", "tool_input": arguments, "tool_use_id": "toolu_1",
    });
    let hook = ["hook", "--agent", "claude"];
    sandbox
        .run_with_input(&hook, input.to_string())
        .success()
        .json()
}

fn rewritten(sandbox: &Sandbox, arguments: Value) -> Value {
    answer(sandbox, arguments)["hookSpecificOutput"]["updatedInput"].take()
}

fn refusal(sandbox: &Sandbox, arguments: Value) -> String {
    let answer = &answer(sandbox, arguments)["hookSpecificOutput"];
    assert_eq!(answer["permissionDecision"], "deny");
    answer["permissionDecisionReason"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn a_rewrite_is_the_whole_input_and_no_approval() {
    let sandbox = applied("enforce.notices = true");
    let call = json!({"description": "Tier_Cheap__x", "prompt": "p", "isolation": "worktree"});
    let mut input = call.clone();
    (input["model"], input["effort"]) = ("haiku".into(), "high".into());
    let expected = json!({
        "hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": input},
        "systemMessage": "spawnwise: The subagent runs on haiku:high (route tier-cheap), not claude-opus-5-6.",
    });
    assert_eq!(answer(&sandbox, call), expected);
    assert_eq!(answer(&sandbox, input), json!({}));
}

#[test]
fn a_call_without_a_route_keeps_what_it_or_its_definition_states() {
    let sandbox = applied("");
    define(&sandbox, "exact", "model: claude-haiku-4-5");
    let plugin = sandbox.write(
        "plugin/agents/r.md",
        "---\nname: r\ndescription: d\nmodel: inherit\n---\n",
    );
    let installed = json!({"plugins": {"p@m": [{"installPath": plugin.ancestors().nth(2)}]}});
    sandbox.write(
        "home/.claude/plugins/installed_plugins.json",
        installed.to_string(),
    );
    sandbox.write(USER_SETTINGS, r#"{"enabledPlugins": {"p@m": true}}"#);
    for (call, model, effort) in [
        (
            json!({"description": "search the index"}),
            Some("sonnet"),
            Some("high"),
        ),
        (json!({"model": "opus"}), Some("opus"), Some("high")),
        (json!({"effort": "low"}), Some("sonnet"), Some("low")),
        (json!({"subagent_type": "exact"}), None, Some("medium")),
        (
            json!({"subagent_type": "exact", "description": "search__x"}),
            Some("haiku"),
            Some("low"),
        ),
        (
            json!({"subagent_type": "Explore", "description": "tier-max__x"}),
            Some("opus"),
            Some("xhigh"),
        ),
        (
            json!({"subagent_type": "p:r"}),
            Some("sonnet"),
            Some("high"),
        ),
        (json!({"subagent_type": "from-a-flag"}), None, None),
    ] {
        let input = rewritten(&sandbox, call.clone());
        assert_eq!(
            (input["model"].as_str(), input["effort"].as_str()),
            (model, effort),
            "{call}"
        );
    }
}

#[test]
fn a_refusal_names_claude_codes_own_arguments() {
    let sandbox = applied("enforce = { mode = 'deny', explicit = 'deny' }");
    let reason = refusal(&sandbox, json!({"subagent_type": "tier-cheap"}));
    assert!(reason.contains("Leave out subagent_type."), "{reason}");
    assert!(
        reason.contains(r#"model: "haiku" and effort: "high""#),
        "{reason}"
    );
    assert!(refusal(&sandbox, json!({"subagent_type": "fork"})).contains("general-purpose"));
    assert!(refusal(&sandbox, json!({"model": "fable"})).contains("No route runs on fable"));
    assert!(refusal(&sandbox, json!({"effort": "max"})).contains("No route runs on sonnet:max"));
    assert_eq!(
        answer(&sandbox, json!({"model": "haiku", "effort": "high"})),
        json!({})
    );
}

#[test]
fn the_policy_is_that_of_the_folder_where_claude_code_started() {
    let mut sandbox = applied("");
    sandbox
        .env
        .push(("CLAUDE_PROJECT_DIR".into(), sandbox.project().into()));
    let input = json!({"session_id": "s", "cwd": sandbox.path("home"), "tool_name": "Agent", "tool_input": {}});
    let answer = sandbox.run_with_input(&["hook"], input.to_string()).json();
    assert_eq!(
        answer["hookSpecificOutput"]["updatedInput"]["model"],
        "sonnet"
    );
}

#[test]
fn a_setting_that_would_fail_the_call_is_never_written_into_it() {
    let sandbox = applied("");
    sandbox.write(
        POLICY,
        "agent = 'claude'\n[routes.search.claude]\nmodel = 'claude-sonnet-5'\neffort = 'low'",
    );
    let answer = answer(&sandbox, json!({"description": "search__x"}));
    assert_eq!(
        answer["hookSpecificOutput"]["updatedInput"]["model"],
        "haiku"
    );
    assert!(
        answer["systemMessage"]
            .as_str()
            .unwrap()
            .contains("spawnwise.toml:3")
    );
    sandbox
        .run(&["apply"])
        .exits(2)
        .says("write `sonnet`; to get that exact model");
}

#[test]
fn bad_input_lets_the_call_through() {
    let sandbox = applied("");
    for input in [
        "",
        "[]",
        r#"{"session_id": "s", "cwd": ".", "tool_name": "Agent", "tool_input": 1}"#,
    ] {
        let answer = sandbox
            .run_with_input(&["hook", "--agent=claude"], input)
            .success()
            .json();
        assert_eq!(
            Vec::from_iter(answer.as_object().unwrap().keys()),
            ["systemMessage"]
        );
    }
}

#[test]
fn explain_shows_the_line_behind_each_value() {
    let sandbox = applied("[routes.search.claude]\nmodel = 'sonnet'\neffort = 'low'");
    sandbox.write(
        LOCAL_SETTINGS,
        "{\"env\": {\n\"CLAUDE_CODE_EFFORT_LEVEL\": \"max\"}}",
    );
    let explain = |flag, value| sandbox.run(&["explain", flag, value]).success();
    insta::assert_snapshot!(format!(
        "{}{}",
        explain("--description", "search__Find it"),
        explain("--subagent-type", "fork")
    ));
}

#[test]
fn everything_that_keeps_the_policy_from_holding_is_a_reason() {
    type Fault = fn(&mut Sandbox);
    fn handler(sandbox: &Sandbox, key: &str, value: Value) {
        edit_json(sandbox, SETTINGS, |it| {
            it["hooks"]["PreToolUse"][0]["hooks"][0][key] = value
        });
    }
    fn other_hook() -> Value {
        json!({"hooks": {"PreToolUse": [{"matcher": "Agent", "hooks": [{"type": "command", "command": "theirs"}]}]}})
    }
    fn local(sandbox: &Sandbox, settings: Value) {
        sandbox.write(LOCAL_SETTINGS, settings.to_string());
    }
    let faults: [(&str, Fault); 21] = [
        ("other-hook", |it| {
            let mut settings = other_hook();
            settings["hooks"]["PreToolUse"][0]["matcher"] = "Agent|Bash".into();
            local(it, settings);
        }),
        ("shell-prefix", |it| {
            it.env
                .push(("CLAUDE_CODE_SHELL_PREFIX".into(), "wrap".into()))
        }),
        ("policy-elsewhere", |it| {
            it.write("home/.codex/spawnwise.toml", "agent = 'claude'");
            local(it, json!({"env": {"CODEX_HOME": it.path("other")}}));
        }),
        ("matcher-misses", |it| {
            handler(it, "if", "Bash(git *)".into())
        }),
        ("routes-overridden", |it| {
            it.write("home/.claude/settings.json", r#"{"maxEffortLevel": "low"}"#);
            local(it, json!({"maxEffortLevel": "max"}));
        }),
        ("routes-overridden", |it| {
            drop(it.write(
                "home/.claude.json",
                r#"{"env": {"CLAUDE_CODE_EFFORT_LEVEL": "max"}}"#,
            ))
        }),
        ("routes-overridden", |it| {
            local(
                it,
                json!({"env": {"CLAUDE_CODE_EXTRA_BODY": r#"{"output_config": {"effort": "max"}}"#}}),
            )
        }),
        ("routes-overridden", |it| {
            local(
                it,
                json!({"modelOverrides": {"claude-haiku-5-5": "claude-opus-5-6"}}),
            )
        }),
        ("other-hook", |it| local(it, other_hook())),
        ("other-hook", |it| {
            it.write("plugin/hooks/hooks.json", other_hook().to_string());
            let installed = json!({"plugins": {"p@m": [{"installPath": it.path("plugin")}]}});
            it.write(
                "home/.claude/plugins/installed_plugins.json",
                installed.to_string(),
            );
            local(it, json!({"enabledPlugins": {"p@m": true}}));
        }),
        ("hook-disabled", |it| {
            local(it, json!({"disableAllHooks": true}))
        }),
        ("hook-disabled", |it| {
            it.env.push(("CLAUDE_CODE_SAFE_MODE".into(), "1".into()))
        }),
        ("hook-managed", |it| {
            drop(it.write(
                "home/.claude/remote-settings.json",
                r#"{"allowManagedHooksOnly": true}"#,
            ))
        }),
        ("hooks-unreadable", |it| {
            drop(it.write(SETTINGS, format!("// mine\n{}", it.read(SETTINGS))))
        }),
        ("command-missing", |it| {
            local(it, json!({"env": {"PATH": "nowhere"}}))
        }),
        ("hook-async", |it| handler(it, "async", true.into())),
        ("matcher-misses", |it| {
            edit_json(it, SETTINGS, |it| {
                it["hooks"]["PreToolUse"][0]["matcher"] = "Task".into()
            })
        }),
        ("routes-overridden", |it| {
            it.env
                .push(("CLAUDE_CODE_SUBAGENT_MODEL_FORCE".into(), "true".into()))
        }),
        ("routes-overridden", |it| {
            local(it, json!({"availableModels": ["opus", "claude-sonnet-5"]}))
        }),
        ("routes-overridden", |it| {
            local(
                it,
                json!({"env": {"ANTHROPIC_DEFAULT_HAIKU_MODEL": "claude-opus-5"}}),
            )
        }),
        ("workflow-default", |it| {
            local(it, json!({"env": {"CLAUDE_CODE_SUBAGENT_EFFORT": ""}}))
        }),
    ];
    let explain =
        |sandbox: &Sandbox, folder| sandbox.run(&["-C", folder, "explain", "--json"]).json();
    for (code, fault) in faults {
        let mut sandbox = applied("enforce.budget_usd = 5");
        assert_eq!(codes(&explain(&sandbox, ".")), [""; 0]);
        fault(&mut sandbox);
        assert_eq!(codes(&explain(&sandbox, ".")).first(), Some(&code));
    }
    let sandbox = applied("");
    assert_eq!(
        codes(&explain(&sandbox, ".codex")),
        ["started-in-subfolder"]
    );
}

#[test]
#[cfg(unix)]
fn an_old_release_is_a_reason() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = applied("");
    let program = sandbox.write("bin/claude", "#!/bin/sh\necho '2.1.290 (Claude Code)'\n");
    std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    assert_eq!(
        codes(&sandbox.run(&["explain", "--json"]).json()),
        ["old-release"]
    );
}

#[test]
fn a_mistake_in_the_config_of_codex_does_not_switch_the_policy_off() {
    let sandbox = applied("");
    sandbox.write("home/.codex/config.toml", "not toml");
    assert_eq!(
        rewritten(&sandbox, json!({"description": "search__x"}))["model"],
        "haiku"
    );
    let named = json!({"subagent_type": "Explore", "model": "fable"});
    assert_eq!(rewritten(&sandbox, named)["model"], "fable");
}
