//! Limits hold, and secrets stay hidden, when something else is broken or untrusted.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::lab::{Lab, NEW_CODEX, code, say, spawn};
use crate::support::Sandbox;

const USERS: &str = "home/.codex/spawnwise.toml";
const POLICY: &str = "project/.codex/spawnwise.toml";
const SEARCH: &str =
    "fallback = 'search'\nroutes.search = { model = 'gpt-6-luna', effort = 'low' }\n";

fn hook(sandbox: &Sandbox, id: &str, fork_turns: &str) -> Value {
    let arguments = json!({"task_name": "search", "fork_turns": fork_turns});
    let call = json!({"session_id": "s", "cwd": sandbox.project(), "tool_use_id": id, "tool_name": "collaborationspawn_agent", "tool_input": arguments});
    sandbox
        .run_with_input(&["hook"], call.to_string())
        .success()
        .json()
}

fn trust_project(sandbox: &Sandbox) {
    let project = toml::Value::from(sandbox.project().to_str().unwrap());
    sandbox.write(
        "home/.codex/config.toml",
        format!("projects.{project}.trust_level = 'trusted'"),
    );
}

#[test]
fn a_broken_project_leaves_the_users_routes_and_limits_in_force() {
    let misspelt = SEARCH.replace("luna", "lunna");
    for broken in [
        "falback = 'x'",
        "version = 2",
        "not toml",
        "fallback = 'gone'",
        &misspelt,
    ] {
        let sandbox = Sandbox::new();
        trust_project(&sandbox);
        let luna = json!({"slug": "gpt-6-luna", "supported_reasoning_levels": [{"effort": "low"}]});
        sandbox.write(
            "home/.codex/models_cache.json",
            json!({"models": [luna]}).to_string(),
        );
        sandbox.write(USERS, format!("{SEARCH}[enforce]\nmax_children = 1"));
        sandbox.write(POLICY, broken);
        let first = hook(&sandbox, "a", "none");
        assert_eq!(
            first["hookSpecificOutput"]["updatedInput"]["model"], "gpt-6-luna",
            "{broken}"
        );
        assert!(
            first["systemMessage"]
                .as_str()
                .unwrap()
                .contains("not enforced"),
            "{first}"
        );
        assert_eq!(
            hook(&sandbox, "b", "none")["hookSpecificOutput"]["permissionDecision"],
            "deny",
            "{broken}"
        );
    }
}

#[test]
fn a_mistake_in_a_route_leaves_the_same_files_limits_in_force() {
    let sandbox = Sandbox::new();
    sandbox.write(
        POLICY,
        "routes.search.modle = 'x'\n[enforce]\nmax_children = 1",
    );
    assert!(
        hook(&sandbox, "a", "all")
            .get("hookSpecificOutput")
            .is_none()
    );
    assert_eq!(
        hook(&sandbox, "b", "all")["hookSpecificOutput"]["permissionDecision"],
        "deny"
    );
}

#[test]
fn an_untrusted_project_can_only_tighten() {
    let sandbox = Sandbox::new();
    sandbox.write(USERS, SEARCH);
    let greedy = "routes.search = { model = 'gpt-6-astra', effort = 'max', fork_turns = 'all' }";
    let ruling = |id, fork_turns| hook(&sandbox, id, fork_turns)["hookSpecificOutput"].take();
    sandbox.write(
        POLICY,
        format!("{greedy}\nenforce = {{ mode = 'off', max_children = 1 }}"),
    );
    assert_eq!(ruling("a", "all")["permissionDecision"], "deny");
    assert_eq!(ruling("b", "none")["updatedInput"]["model"], "gpt-6-luna");
    assert_eq!(ruling("c", "none")["permissionDecision"], "deny");
    sandbox.run(&["explain"]).says("can only tighten your own");
    sandbox
        .run(&["routes"])
        .says("This command still uses them");
    sandbox.run(&["check"]).says("project-untrusted");

    trust_project(&sandbox);
    sandbox.write(POLICY, greedy);
    assert_eq!(ruling("d", "all")["updatedInput"]["model"], "gpt-6-astra");
}

#[test]
#[ignore = "needs Codex"]
fn a_spawn_that_codex_refuses_in_code_mode_gives_its_place_back() {
    for lab in Lab::each() {
        lab.configure("features.multi_agent_v2 = { enabled = true, non_code_mode_only = false }");
        lab.write(POLICY, "[enforce]\nmax_children = 2");
        lab.run(&["apply", "--trust-hook"]).success();
        let script = r#"
            const spawn = tools[ALL_TOOLS.map(tool => tool.name).find(name => name.endsWith("spawn_agent"))];
            const attempt = name => spawn({task_name: name, message: "m", fork_turns: "none"}).catch(text);
            for (const name of ["Bad Name", "Bad Name"]) await attempt(name);
            await Promise.all(["a", "b", "c", "d"].map(attempt));"#;
        lab.script("/root", [code(script), say("done").after_children(2)]);
        lab.codex(&["exec", "go"]).success();
        assert_eq!(
            lab.children().len(),
            2,
            "{}: {:?}",
            lab.version,
            lab.tool_outputs()
        );
        assert!(lab.tool_outputs().concat().contains("max_children = 2"));
    }
}

#[test]
#[ignore = "needs Codex"]
fn touching_the_policy_keeps_its_findings_and_editing_it_clears_them() {
    let lab = Lab::new(NEW_CODEX);
    let policy = lab.write(POLICY, SEARCH);
    lab.script(
        "/root",
        [spawn("search", json!({})), say("done").after_children(1)],
    );
    lab.codex(&["exec", "go"]).success();
    let is_found = || lab.run(&["audit", "--json"]).stdout.contains("off-policy");
    assert!(is_found());
    let later = SystemTime::now() + Duration::from_secs(1);
    std::fs::File::options()
        .write(true)
        .open(policy)
        .unwrap()
        .set_modified(later)
        .unwrap();
    assert!(is_found());
    lab.write(POLICY, SEARCH.replace("low", "high"));
    assert!(!is_found());
}

#[test]
fn no_command_prints_a_token() {
    const TOKEN: &str = "hunter2hunter2";
    let one_line = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": format!("notify --key {TOKEN}")}]}]}});
    let files = [
        ("project/.codex/hooks.json", one_line.to_string()),
        (
            "project/.codex/hooks.json",
            json!({"hooks": {"Stop": format!("notify {TOKEN}")}}).to_string(),
        ),
        (
            "home/.codex/config.toml",
            format!("[mcp_servers.a]\nenv = {{ KEY = \"{TOKEN}"),
        ),
        (
            "project/.codex/config.toml",
            format!("[mcp_servers.a]\nenv = {{ KEY = \"{TOKEN}\" }}"),
        ),
        (
            POLICY,
            format!("[reviewers.a]\ncommand = 'review --key {TOKEN}'"),
        ),
    ];
    for (path, text) in files {
        let sandbox = Sandbox::new();
        sandbox.write(POLICY, "");
        sandbox.write(path, text);
        let commands: [&[&str]; 6] = [
            &["apply", "--check"],
            &["apply", "--dry-run", "--json"],
            &["explain"],
            &["check"],
            &["apply", "--json"],
            &["remove", "--dry-run"],
        ];
        let printed = commands
            .map(|command| sandbox.run(command).to_string())
            .concat();
        let printed = printed + &hook(&sandbox, "a", "none").to_string();
        assert!(!printed.contains(TOKEN), "{path}: {printed}");
    }
}

#[test]
fn only_the_broken_key_or_route_is_dropped() {
    let cases = [
        (
            USERS,
            format!("{SEARCH}routes.other = {{ model = 'gpt-6-luna', efort = 'low' }}"),
        ),
        (POLICY, "falback = 'x'\nenforce.mode = 'off'".to_owned()),
    ];
    for (path, text) in cases {
        let sandbox = Sandbox::new();
        trust_project(&sandbox);
        sandbox.write(USERS, SEARCH);
        sandbox.write(path, &text);
        assert_eq!(
            hook(&sandbox, "a", "none")["hookSpecificOutput"]["updatedInput"]["model"],
            "gpt-6-luna",
            "{text}"
        );
    }
}

#[test]
fn an_untrusted_project_gains_nothing_from_a_users_broken_or_missing_policy() {
    for users in [Some("not toml"), Some("falback = 'x'"), None] {
        let sandbox = Sandbox::new();
        sandbox.write(USERS, SEARCH);
        sandbox.run(&["apply", "--global"]).success();
        std::fs::remove_file(sandbox.path(USERS)).unwrap();
        users.map(|text| sandbox.write(USERS, text));
        sandbox.write(POLICY, SEARCH.replace("luna", "astra"));
        assert_ne!(
            hook(&sandbox, "a", "none")["hookSpecificOutput"]["updatedInput"]["model"],
            "gpt-6-astra",
            "{users:?}"
        );
    }
}

#[test]
fn openai_names_are_not_assumed_on_a_provider_with_its_own() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "home/.codex/config.toml",
        "model = 'qwen3-coder:30b'\nmodel_provider = 'ollama'",
    );
    sandbox.write(POLICY, "enforce.max_depth = 1");
    sandbox
        .run(&["apply"])
        .exits(2)
        .says("not known to run here");
    assert!(
        hook(&sandbox, "a", "none")
            .get("hookSpecificOutput")
            .is_none()
    );

    sandbox.write(POLICY, SEARCH);
    sandbox.run(&["check"]).exits(1).says("provider_serves");
    sandbox.run(&["explain"]).says("provider_serves");
    sandbox.write(
        POLICY,
        format!("provider_serves = ['gpt-6-luna']\n{SEARCH}"),
    );
    assert!(!sandbox.run(&["explain"]).stdout.contains("provider_serves"));
}
