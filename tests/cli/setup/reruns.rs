//! `setup`, `apply` and `remove` on a machine that has seen them before.

use std::fs;

use serde_json::json;

use crate::lab::{Lab, NEW_CODEX, say, spawn};
use crate::support::Sandbox;

const POLICY: &str = "project/.codex/spawnwise.toml";

#[test]
#[ignore = "needs Codex"]
fn flags_change_an_existing_policy() {
    let lab = Lab::new(NEW_CODEX);
    lab.write(POLICY, "# Ours\r\ninvite = true # why\r\n");
    lab.run(&["setup", "--yes", "--superpowers", "--no-invite"])
        .success()
        .says("Updating the policy");
    assert_eq!(
        lab.read(POLICY),
        "# Ours\r\nsuperpowers = true\r\ninvite = false # why\r\n"
    );
    assert!(lab.read("project/AGENTS.md").contains("Superpowers"));
}

#[test]
#[ignore = "needs Codex"]
fn remove_takes_out_the_trust_of_hooks_that_came_and_went() {
    let lab = Lab::new(NEW_CODEX);
    let config = lab.read("home/.codex/config.toml");
    for limit in ["", "budget_usd = 50\nat_limit = 'stop-session'", ""] {
        lab.write(POLICY, format!("[enforce]\n{limit}"));
        lab.run(&["apply", "--trust-hook"]).success();
    }
    lab.run(&["remove"]).success();
    assert_eq!(lab.read("home/.codex/config.toml"), config);
}

#[test]
#[ignore = "needs Codex"]
fn a_global_and_a_project_setup_run_the_hook_once_in_either_order() {
    let (global, project) = (&["setup", "--yes", "--global"][..], &["setup", "--yes"][..]);
    let ceiling = "[enforce]\nbudget_usd = 50\nat_limit = 'stop-session'";
    for (order, users_policy) in [
        ([global, project], None),
        ([project, global], None),
        ([global, project], Some(ceiling)),
        ([project, global], Some("context.min_wait_seconds = 300")),
    ] {
        let lab = Lab::new(NEW_CODEX);
        let config = lab.read("home/.codex/config.toml");
        let calls_after_a_spawn = || {
            lab.clear_wire();
            let child = spawn("search", json!({"fork_turns": "none"}));
            lab.script("/root", [child, say("done").after_children(1)]);
            lab.codex(&["exec", "go"]).success();
            assert_eq!(lab.children()["/root/search"], "gpt-6-luna:low");
            lab.read("home/.codex/spawnwise/hook-calls-v1.jsonl")
                .lines()
                .count()
        };
        for setup in order {
            if let Some(policy) = users_policy.filter(|_| setup == global) {
                lab.write("home/.codex/spawnwise.toml", policy);
            }
            lab.run(setup).success();
        }
        assert_eq!(calls_after_a_spawn(), 1);
        assert!(lab.wire()[0].mentions("follow that one and ignore all of this one"));
        lab.run(&["check", "--strict"]).success();

        lab.run(&["remove", "--global"]).success();
        assert_eq!(calls_after_a_spawn(), 2);
        lab.run(&["remove"]).success();
        assert_eq!(lab.read("home/.codex/config.toml"), config);
    }
}

#[test]
#[ignore = "needs Codex"]
fn where_a_projects_hook_sees_more_than_the_users_both_route_and_one_speaks() {
    let lab = Lab::new(NEW_CODEX);
    lab.run(&["setup", "--yes", "--global"]).success();
    let policy = "context.min_wait_seconds = 300\nenforce.notices = true";
    lab.write("project/.codex/spawnwise.toml", policy);
    lab.run(&["setup", "--yes"]).success();
    let input = json!({
        "hook_event_name": "PreToolUse", "session_id": "s", "tool_use_id": "a", "cwd": lab.project(),
        "tool_name": "collaborationspawn_agent",
        "tool_input": {"task_name": "search", "message": "go", "fork_turns": "none"},
    });
    let answers = [(); 2].map(|()| lab.run_with_input(&["hook"], input.to_string()).stdout);
    assert!(answers.iter().all(|answer| answer.contains("updatedInput")));
    assert_eq!(
        answers.map(|it| it.contains("search runs on")),
        [true, false]
    );
}

#[test]
#[ignore = "needs Codex"]
fn the_footer_goes_into_the_users_config_and_comes_out_again() {
    Lab::new(crate::lab::OLD_CODEX)
        .run(&["setup", "--yes", "--footer"])
        .exits(2)
        .says("0.171");
    let lab = Lab::new(NEW_CODEX);
    let config = lab.read("home/.codex/config.toml");
    lab.run(&["setup", "--yes", "--footer"])
        .success()
        .says("experimental");
    assert!(lab.read("home/.codex/config.toml").contains("--mcp"));
    lab.run(&["setup", "--dry-run", "--footer"])
        .says("Nothing to change.");
    lab.run(&["remove"]).success();
    assert_eq!(lab.read("home/.codex/config.toml"), config);
}

#[test]
fn after_remove_check_does_not_ask_for_apply() {
    for flags in [&[][..], &["--global"]] {
        let sandbox = Sandbox::new();
        for command in ["init", "apply", "remove"] {
            sandbox.run(&[&[command], flags].concat()).success();
        }
        let check = sandbox
            .run(&["check"])
            .success()
            .says("this policy is not applied");
        assert!(!check.stdout.contains("spawnwise apply"), "{check}");
    }
}

#[test]
fn what_a_killed_apply_left_is_swept_and_what_a_live_one_holds_is_not() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init"]).success();
    let [dead, live] = ["dead", "live"]
        .map(|name| sandbox.write(format!("project/.spawnwise-{name}.tmp"), "half"));
    let held = fs::File::open(&live).unwrap();
    held.lock().unwrap();
    sandbox.run(&["apply"]).success();
    assert_eq!([dead.exists(), live.exists()], [false, true]);
}

#[test]
#[cfg(unix)]
#[ignore = "needs root"]
fn root_leaves_each_file_to_its_owner() {
    use std::os::unix::fs::{MetadataExt, chown};

    let sandbox = Sandbox::new();
    chown(
        sandbox.write("project/AGENTS.md", "Rules\n"),
        Some(1001),
        Some(1001),
    )
    .unwrap();
    chown(sandbox.project(), Some(1000), Some(1000)).unwrap();
    sandbox.run(&["init"]).success();
    sandbox.run(&["apply"]).success();
    let owners = ["AGENTS.md", ".codex", ".codex/hooks.json"]
        .map(|path| sandbox.project().join(path).metadata().unwrap().uid());
    assert_eq!(owners, [1001, 1000, 1000]);
}
