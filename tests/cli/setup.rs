//! `setup`, from an empty project to a policy in force.

mod ceiling;
mod compatibility;
mod context;
mod leaks;
mod machines;
mod record;
mod reruns;
pub mod terminal;

use crate::lab::{Lab, NEW_CODEX};
use crate::support::Sandbox;

#[test]
fn without_codex_nothing_is_written() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["setup", "--yes"])
        .exits(2)
        .says("`codex` is not on PATH");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
#[ignore = "needs Codex"]
fn one_command_puts_a_policy_in_force_and_a_second_run_changes_nothing() {
    for lab in Lab::each() {
        let run = lab
            .run_with_input(&["setup", "--language", "ko"], "y\n")
            .success();
        run.says("Would create .codex/hooks.json")
            .says("Go ahead?")
            .says("The policy is in force.");
        assert!(
            lab.read("project/.codex/spawnwise.toml")
                .contains("language = \"ko\"")
        );

        let again = lab
            .run(&["setup", "--yes", "--json"])
            .success()
            .says("Keeping the policy")
            .json();
        assert_eq!(again["changes"], serde_json::json!([]));
        assert_eq!(again["probe"]["ok"], true);
    }
}

#[test]
#[ignore = "needs Codex"]
fn nothing_is_written_without_a_yes() {
    let lab = Lab::new(NEW_CODEX);
    let config = lab.read("home/.codex/config.toml");
    lab.run_with_input(&["setup"], "\n")
        .exits(1)
        .says("Nothing was changed.");
    lab.run(&["setup"]).exits(2).says("add --yes");
    lab.run(&["setup", "--json"]).exits(2).says("add --yes");
    lab.run(&["setup", "--yes", "--dry-run"])
        .success()
        .says("Would create AGENTS.md");
    assert_eq!(lab.git(&["status", "--porcelain"]), "");
    assert_eq!(lab.read("home/.codex/config.toml"), config);
}

#[test]
#[ignore = "needs Codex"]
fn an_untrusted_project_is_left_for_the_user_to_trust() {
    let lab = Lab::new(NEW_CODEX);
    lab.trust(None);
    let run = lab
        .run(&["setup", "--yes"])
        .exits(1)
        .says("The project is untrusted");
    assert!(
        !run.stdout.contains("WRONG") && run.stdout.trim_end().ends_with("folder"),
        "{run}"
    );
    assert!(!lab.read("home/.codex/config.toml").contains("trust_level"));

    // A hook in the Codex home does not depend on the project.
    lab.run(&["setup", "--global", "--yes"]).success();
}

#[test]
#[cfg(unix)]
#[ignore = "needs Codex"]
fn a_linked_home_works_whether_or_not_codex_is_told_where_it_is() {
    use crate::lab::{say, spawn};

    let mut lab = Lab::new(NEW_CODEX);
    std::fs::rename(lab.codex_home(), lab.path("dotfiles")).unwrap();
    std::os::unix::fs::symlink(lab.path("dotfiles"), lab.codex_home()).unwrap();
    lab.run(&["setup", "--global", "--yes"]).success();
    for _ in 0..2 {
        lab.clear_wire();
        let search = spawn("search", serde_json::json!({"fork_turns": "none"}));
        lab.script("/root", [search, say("done").after_children(1)]);
        lab.codex(&["exec", "go"]).success();
        assert_eq!(lab.children()["/root/search"], "gpt-6-luna:low");
        lab.env.retain(|(name, _)| name != "CODEX_HOME");
    }
}
