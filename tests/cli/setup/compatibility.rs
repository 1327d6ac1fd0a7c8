//! What release 0.1.0 rendered stays current until its policy changes.

use std::collections::BTreeMap;

use crate::support::Sandbox;

/// The files, by case and then by path, as that release's `init` and `apply` wrote them.
fn rendered() -> BTreeMap<String, BTreeMap<String, String>> {
    serde_json::from_str(include_str!("../../data/rendered-by-0.1.0.json")).unwrap()
}

#[test]
fn files_from_the_first_release_pass_the_check_and_come_out_again() {
    for (case, files) in rendered() {
        let sandbox = Sandbox::new();
        for (path, text) in &files {
            sandbox.write(path, text);
        }
        for (folder, flags) in [("home", &["--global"][..]), ("project", &[])] {
            if files.contains_key(&format!("{folder}/.codex/spawnwise.toml")) {
                let run = |command: &[&str]| sandbox.run(&[command, flags].concat()).success();
                run(&["apply", "--check"]);
                run(&["apply"]).says("Nothing to change.");
                run(&["remove"]);
                assert!(
                    !sandbox.path(format!("{folder}/.codex/hooks.json")).exists(),
                    "{case}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_projects_setup_has_an_older_global_block_yield_to_it() {
    let lab = crate::lab::Lab::new(crate::lab::NEW_CODEX);
    let files = &rendered()["user and project, with implied routes"];
    for path in ["home/.codex/spawnwise.toml", "home/.codex/AGENTS.md"] {
        lab.write(path, &files[path]);
    }
    lab.run(&["setup", "--yes"]).success();
    assert!(
        lab.read("home/.codex/AGENTS.md")
            .contains("follow that one")
    );
}
