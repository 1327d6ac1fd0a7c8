//! What `plan run` settles before it makes a branch or starts an agent.

use serde_json::json;

use super::team::{BRANCH, GATE, PLAN, commit_plan, run};
use crate::support::Sandbox;

fn assert_untouched(sandbox: &Sandbox) {
    assert_eq!(sandbox.git(&["branch", "--list", "spawnwise/*"]), "");
    assert!(!sandbox.path("project/.spawnwise").exists());
}

#[test]
fn a_dry_run_shows_the_branch_and_the_routes() {
    let sandbox = Sandbox::new();
    commit_plan(&sandbox);
    let report = run(&sandbox, &["--gate", GATE, "--dry-run", "--json"])
        .success()
        .json();
    assert_eq!(report["branch"], BRANCH);
    assert_eq!(
        crate::exec::column(&report["tasks"], "/route"),
        json!(["tier-cheap", "tier-standard"])
    );
    assert_untouched(&sandbox);
}

#[test]
fn mistakes_are_refused_with_nothing_made() {
    let sandbox = Sandbox::new();
    sandbox.write("project/plan.md", PLAN);
    run(&sandbox, &["--gate", GATE]).exits(2).says("no commit");
    commit_plan(&sandbox);
    for (flags, why) in [
        (&[][..], "--gate"),
        (&["--gate", " "], "must not be empty"),
        (&["--gate", "carg test"], "carg"),
        (&["--resume"], "no run of plan.md to resume"),
        (
            &["--gate", GATE, "--branch", "main"],
            "`main` exists already",
        ),
        (
            &["--gate", GATE, "--branch", "a..b"],
            "cannot be the name of a branch",
        ),
        (&["--gate", GATE], "`codex` is not on PATH"),
    ] {
        run(&sandbox, flags).exits(2).says(why);
    }
    for (line, why) in [
        ("The limit is TBD.", "the plan has 1 error"),
        ("**Route:** search", "read-only"),
        ("**Route:** tier-mx", "tier-max"),
    ] {
        sandbox.write("project/plan.md", format!("{PLAN}\n{line}\n"));
        run(&sandbox, &["--gate", GATE]).exits(2).says(why);
    }
    assert_untouched(&sandbox);
}

#[test]
fn a_state_that_cannot_be_read_is_named_and_kept() {
    let sandbox = Sandbox::new();
    commit_plan(&sandbox);
    let file = "project/.spawnwise/plans/plan/state.json";
    for (state, why) in [
        (r#"{"version": 99}"#, "a newer spawnwise"),
        (r#"{"version": 1, "pl"#, "is damaged"),
    ] {
        sandbox.write(file, state);
        run(&sandbox, &["--resume"]).exits(2).says(why);
        assert_eq!(sandbox.read(file), state);
    }
}
