//! `review` as the real Codex calls it, from inside its sandbox and from outside.

use super::{answer, make_a_change};
use crate::lab::{Lab, say, shell};
use crate::support::repository;

/// What a Codex in `sandbox` is told when it runs `command`.
fn output_of(lab: &Lab, sandbox: &str, command: &str) -> String {
    let command = command.to_owned();
    lab.respond(move |wire| match wire.step {
        _ if wire.mentions("You are reviewing") => say(answer("yes", &[]).to_string()),
        0 => shell(&command),
        _ => say("done"),
    });
    lab.codex(&["exec", "--sandbox", sandbox, "go"]).success();
    lab.tool_outputs().concat()
}

#[test]
#[ignore = "needs Codex"]
fn inside_the_sandbox_it_says_at_once_what_to_do() {
    for lab in Lab::each() {
        make_a_change(&lab);
        lab.write("project/new.py", "x = 1\n");
        // The lab's Codex home is a temporary folder, which the sandbox would leave writable.
        let outside = "exclude_slash_tmp = true\nexclude_tmpdir_env_var = true";
        for (sandbox, settings, cause) in [
            ("read-only", String::new(), "has no network"),
            ("workspace-write", String::new(), "has no network"),
            (
                "workspace-write",
                format!("network_access = true\n{outside}"),
                ".codex, which is read-only here",
            ),
        ] {
            lab.configure(&format!("[sandbox_workspace_write]\n{settings}"));
            let output = output_of(&lab, sandbox, "spawnwise review --uncommitted");
            assert!(
                output.contains(cause) && output.contains("escalated permissions"),
                "{output}"
            );
        }
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_dry_run_needs_no_write_to_the_repository() {
    for lab in Lab::each() {
        make_a_change(&lab);
        lab.write("project/new.py", "x = 1\n");
        let output = output_of(
            &lab,
            "workspace-write",
            "spawnwise review --uncommitted --dry-run",
        );
        assert!(output.contains("2 files"), "{output}");
    }
}

#[test]
#[ignore = "needs Codex"]
fn the_rule_in_the_guide_lets_it_out_of_the_sandbox() {
    let guide = std::fs::read_to_string(repository("docs/guides/automation.md")).unwrap();
    let rule = guide
        .lines()
        .find(|line| line.starts_with("prefix_rule("))
        .unwrap();
    for lab in Lab::each() {
        make_a_change(&lab);
        lab.write("home/.codex/rules/spawnwise.rules", rule);
        let output = output_of(&lab, "workspace-write", "spawnwise review --uncommitted");
        assert!(output.contains("yes (no findings)"), "{output}");
    }
}
