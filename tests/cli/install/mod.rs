//! The ways to install spawnwise, and what a newcomer meets first: help, completions, man pages
//! and schemas.

#[cfg(target_os = "linux")]
mod packages;
#[cfg(target_os = "linux")]
mod plugin;

use crate::support::{Sandbox, assert_generated};

#[test]
fn the_help_leads_with_three_commands_and_groups_the_rest() {
    let help = Sandbox::new().run(&["--help"]).success().stdout;
    let headings = help
        .lines()
        .filter(|line| line.ends_with(':') && !line.starts_with(' '));
    let first_words = Vec::from_iter(headings.filter_map(|line| line.split([' ', ':']).next()));
    let expected = "Start See Route Prove Decide Dispatch Other Options Examples";
    assert_eq!(first_words.join(" "), expected);
    assert!(!help.contains("\n  hook "), "{help}");
    assert!(help.lines().all(|line| line.len() <= 80), "{help}");
}

#[test]
fn a_command_from_another_tool_gets_the_name_that_it_has_here() {
    let sandbox = Sandbox::new();
    for (typed, suggested) in [
        ("doctor", "`spawnwise check`"),
        ("uninstall", "`spawnwise remove`"),
        ("daily", "`spawnwise usage --by day`"),
        ("audti", "'audit'"),
    ] {
        sandbox.run(&[typed]).exits(2).says(suggested);
    }
}

#[test]
fn bash_completes_commands_and_values() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "project/complete.bash",
        sandbox.run(&["completions", "bash"]).success().stdout,
    );
    let script = r#"source complete.bash; COMP_WORDS=(spawnwise audit --rule cache); COMP_CWORD=3
        _spawnwise spawnwise cache --rule; echo "${COMPREPLY[@]}""#;
    assert_eq!(
        sandbox
            .finish(sandbox.command("bash").args(["-c", script]))
            .stdout,
        "cache-lost\n"
    );
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        sandbox
            .run(&["completions", shell])
            .success()
            .says("fail-over");
    }
}

#[test]
fn there_is_a_man_page_for_every_command() {
    let sandbox = Sandbox::new();
    sandbox.run(&["man"]).success().says(".TH spawnwise 1");
    sandbox.run(&["man", "--out", "man1"]).success();
    assert!(
        sandbox
            .read("project/man1/spawnwise-bench-run.1")
            .contains(r"\-\-shard")
    );
}

#[test]
fn the_committed_schemas_are_current() {
    for file in ["policy", "experiment"] {
        let schema = Sandbox::new().run(&["schema", file]).success();
        assert_eq!(schema.json()["additionalProperties"], false);
        assert_generated(&format!("schemas/{file}.json"), &schema.stdout);
    }
}
