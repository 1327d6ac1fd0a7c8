//! A results folder that the first release wrote, with the report that it gave of it.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;
use crate::support::repository;

/// Solves the task, and leaves a line in `~/runs`.
const AGENT: &str = r#"#!/bin/sh
test "$1" = exec || exit 1
cat > /dev/null; echo >> ~/runs; echo 42 > src/value
echo '{"type":"thread.started","thread_id":"01900000-0000-7000-8000-000000000000"}'
echo '{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}'
echo '{"type":"turn.completed"}'
"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let fixture = repository("tests/fixtures/bench-first-release");
    for entry in walkdir::WalkDir::new(&fixture).into_iter().flatten() {
        if let Ok(content) = std::fs::read(entry.path()) {
            sandbox.write(
                sandbox
                    .project()
                    .join(entry.path().strip_prefix(&fixture).unwrap()),
                content,
            );
        }
    }
    let agent = sandbox.write("bin/codex", AGENT);
    std::fs::set_permissions(agent, PermissionsExt::from_mode(0o755)).unwrap();
    sandbox.write("home/runs", "");
    sandbox
}

#[track_caller]
fn assert_includes(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, then)| assert_includes(&now[key], then, &format!("{path}/{key}"))),
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{path}");
            items
                .iter()
                .enumerate()
                .for_each(|(index, then)| assert_includes(&now[index], then, path));
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn its_report_has_every_figure_that_it_had() {
    let sandbox = sandbox();
    let report = report(&sandbox);
    assert_includes(
        &report,
        &serde_json::from_str(&sandbox.read("project/report.json")).unwrap(),
        "",
    );
    assert_eq!(column(&report["settings"], "/tests_added"), json!([0, 1]));
    assert_eq!(column(&report["settings"], "/tests_edited"), json!([0, 1]));
    assert_eq!(
        column(&report["settings"], "/long_context_requests"),
        json!([0, 0])
    );
}

#[test]
fn it_goes_on_grows_and_is_judged_again() {
    let sandbox = sandbox();
    let run = || sandbox.run(&["bench", "run", "--out", "results"]);
    let edit = |from, to| {
        sandbox.write(
            "project/bench.toml",
            sandbox.read("project/bench.toml").replace(from, to),
        )
    };
    let spent = report(&sandbox)["usage"].clone();

    edit("scope =", "related = ['tests']\nscope =");
    run()
        .success()
        .says("an older spawnwise cannot show how")
        .says("Judged again 3 saved diffs");
    let judged = report(&sandbox);
    assert_eq!(
        column(&judged["settings"], "/complete_with_related"),
        json!([0, 1])
    );
    assert_eq!(
        (&judged["usage"], sandbox.read("home/runs").len()),
        (&spent, 0)
    );

    edit("settings = [", "settings = ['gpt-6.1-sol:low', ");
    run()
        .success()
        .says("3 of 3 trials, 2 of them before this run");
    assert_eq!(
        (
            report(&sandbox)["blocks"].as_u64(),
            sandbox.read("home/runs").len()
        ),
        (Some(1), 1)
    );

    edit("setup = \"true\"", "setup = ':'");
    run()
        .exits(2)
        .says("`setup`, `ignore` or `timeout` of the task `answer`");
}

#[test]
fn unchanged_it_has_nothing_to_run_or_judge() {
    let sandbox = sandbox();
    let ran = sandbox.json(&["bench", "run", "--out", "results"]);
    assert_eq!([&ran["resumed"], &ran["judged_again"]], [2, 0]);
    assert_eq!(sandbox.read("home/runs"), "");
}
