//! What is installed beside the binary: completions, man pages and schemas.

use crate::support::{Sandbox, assert_generated};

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
