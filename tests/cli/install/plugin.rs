//! The Codex plugin, installed from this repository. With plugins on, Codex tries to reach the
//! internet, so it runs in a network namespace.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::lab::{Isolated, Lab, NEW_CODEX, OLD_CODEX, isolated, say, shell, spawn};
use crate::setup::terminal::Terminal;
use crate::support::{BINARY, Sandbox, quoted, repository};

fn lab_with_plugin(_: Isolated, version: &'static str) -> Lab {
    let lab = Lab::new(version);
    lab.configure("features.plugins = true");
    let marketplace = repository("").display().to_string();
    lab.codex(&["plugin", "marketplace", "add", &marketplace])
        .success();
    lab.codex(&["plugin", "add", "spawnwise@spawnwise"])
        .success();
    lab.trust_all_hooks();
    lab
}

/// Wraps the `spawnwise` on the lab's `PATH`, so that each hook's answer is also kept in a file.
fn record_hook_answers(lab: &Lab) {
    let (binary, answers) = (quoted(Path::new(BINARY)), quoted(&lab.path("answers")));
    fs::remove_file(lab.path("bin/spawnwise")).unwrap();
    let script = format!(
        "#!/bin/sh\n[ \"$1\" = hook ] || exec {binary} \"$@\"\n{binary} \"$@\" | tee -a {answers}\n"
    );
    let wrapper = lab.write("bin/spawnwise", script);
    fs::set_permissions(wrapper, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Runs one spawn. Returns what the child ran on, and how many hooks had something to say.
fn spawn_a_search(lab: &Lab) -> (String, usize) {
    lab.clear_wire();
    lab.write("answers", "");
    let search = spawn("search", json!({"fork_turns": "none"}));
    lab.script("/root", [search, say("done").after_children(1)]);
    lab.codex(&["exec", "go"]).success();
    let answers = lab.read("answers");
    let rulings = answers.lines().filter(|answer| *answer != "{}").count();
    (lab.children()["/root/search"].clone(), rulings)
}

#[test]
#[ignore = "needs Codex and unshare"]
fn the_plugin_routes_a_spawn_and_leaves_it_to_an_applied_hook() {
    isolated(|namespace| {
        for version in [OLD_CODEX, NEW_CODEX] {
            let lab = lab_with_plugin(namespace, version);
            record_hook_answers(&lab);
            assert_eq!(spawn_a_search(&lab), ("gpt-6.1-sol:xhigh".into(), 0));

            let routed_once = ("gpt-6-luna:low".to_owned(), 1);
            lab.run(&["init"]).success();
            assert_eq!(spawn_a_search(&lab), routed_once, "the plugin alone");
            lab.run(&["probe"])
                .exits(1)
                .says("Only the Codex plugin has the hook");
            lab.run(&["apply"]).success();
            assert_eq!(
                spawn_a_search(&lab),
                routed_once,
                "beside an untrusted hook"
            );
            lab.run(&["setup", "--yes"]).success();
            assert_eq!(spawn_a_search(&lab), routed_once, "beside a trusted hook");
            lab.run(&["remove"])
                .success()
                .says("may still enforce the policy");
            assert_eq!(spawn_a_search(&lab), routed_once, "after remove");
            lab.run(&["check"]).says("the Codex plugin has the hook");

            // The plugin runs in every folder, so it must not let any folder choose the models.
            lab.trust(None);
            assert_eq!(spawn_a_search(&lab).0, "gpt-6.1-sol:xhigh");
        }
    });
}

#[test]
#[ignore = "needs Codex and unshare"]
fn every_command_of_a_skill_works_in_the_read_only_sandbox() {
    isolated(|namespace| {
        let lab = lab_with_plugin(namespace, NEW_CODEX);
        let bin = quoted(&lab.path("bin"));
        for (skill, expected) in [
            ("session-cost", "gpt-6.1-sol"),
            ("quota-left", "quota"),
            ("cut-cost", "Total"),
        ] {
            let file = repository(&format!("plugins/spawnwise/skills/{skill}/SKILL.md"));
            let text = fs::read_to_string(file).unwrap();
            let commands =
                Vec::from_iter(text.lines().filter_map(|line| line.strip_prefix("    ")));
            let script = format!(
                "PATH={bin}:$PATH; {} && echo exit=$?",
                commands.join(" && ")
            );
            lab.clear_wire();
            lab.script("/root", [shell("true"), shell(&script)]);
            lab.codex(&["exec", "-s", "read-only", &format!("$spawnwise:{skill}")])
                .success();
            assert!(
                lab.wire()[0].mentions("Do not estimate the figures"),
                "{skill}"
            );
            let output = lab.tool_outputs().concat();
            assert!(
                output.contains(expected) && output.contains("exit=0"),
                "{output}"
            );
        }
    });
}

#[test]
#[ignore = "needs Codex, tmux and unshare"]
fn the_plugins_server_draws_the_footer() {
    isolated(|namespace| {
        let lab = lab_with_plugin(namespace, NEW_CODEX);
        lab.configure(
            "features.tui_extensions_statusline = true
            tui.status_line_provider = { server = 'spawnwise', tool = 'footer' }",
        );
        Terminal::start(&lab).shows("today $");
    });
}

#[test]
fn the_plugin_has_the_version_and_the_hook_entries_of_the_program() {
    let read = |file: &str| -> Value {
        let text = fs::read_to_string(repository("plugins/spawnwise").join(file));
        text.unwrap().parse().unwrap()
    };
    assert_eq!(
        read(".codex-plugin/plugin.json")["version"],
        env!("CARGO_PKG_VERSION")
    );

    let sandbox = Sandbox::new();
    let policy = "enforce.notices = true\ncontext.min_wait_seconds = 60";
    sandbox.write("project/.codex/spawnwise.toml", policy);
    sandbox.run(&["apply"]).success();
    let matchers = |file: Value| {
        let events = file["hooks"].as_object().unwrap().iter();
        Vec::from_iter(events.map(|(event, groups)| format!("{event} {}", groups[0]["matcher"])))
    };
    let applied = sandbox.read("project/.codex/hooks.json").parse().unwrap();
    assert_eq!(matchers(read("hooks/hooks.json")), matchers(applied));
}
