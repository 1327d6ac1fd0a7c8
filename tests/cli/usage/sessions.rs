//! Telling sessions apart: titles, repositories, branches and worktrees.

use serde_json::{Value, json};

use crate::logs::{Log, SOL, column};
use crate::support::Sandbox;

fn session(folder: impl Into<Value>, git: Value) -> Log {
    let meta = json!({ "cwd": folder.into(), "git": git, "model_provider": "azure" });
    let mut log = Log::new("2026-12-10T09:00:00Z".parse().unwrap(), meta);
    log.turn(SOL, "high").request(1000, 0, 0);
    log
}

#[test]
fn a_title_shows_in_tables_and_elsewhere_only_on_request() {
    let git = json!({ "repository_url": "https://dev:hunter2@example.com/acme/shop.git", "branch": "fix-cart" });
    let mut root = session("/code/shop", git);
    let mut child = root.spawn(json!({ "task_name": "parser", "fork_turns": "none" }));
    let sandbox = Sandbox::new();
    sandbox.save(&[&root, child.turn(SOL, "low").request(1, 0, 0)]);
    let naming = |title| json!({ "id": root.id, "thread_name": title });
    sandbox.write_log(
        "session_index.jsonl",
        format!("{}\nbroken\n{}\n", naming("Old"), naming("Fix\nthe cart")),
    );

    for command in [&["usage", "--by", "session"][..], &["tree"], &["audit"]] {
        sandbox
            .run(command)
            .says("Fix the cart")
            .says("shop")
            .says("fix-cart");
        for format in ["json", "markdown"] {
            let shown = |flags: &[&str]| {
                sandbox
                    .run(&[command, &["--format", format], flags].concat())
                    .success()
                    .stdout
            };
            assert!(!shown(&[]).contains("the cart") && !shown(&[]).contains("hunter2"));
            assert!(shown(&["--titles"]).contains("Fix the cart"));
        }
    }
    sandbox
        .run(&["usage", "--by", "thread"])
        .says("/root/parser");
    sandbox
        .run(&["usage", "--requests"])
        .says("cost_usd,repo,branch,provider,person,agent 2026")
        .says(",example.com/acme/shop,fix-cart,azure,me");
    sandbox
        .run(&["usage", "--requests", "--titles"])
        .says("agent,title 2026")
        .says(",me,codex,Fix the cart");
}

#[test]
fn worktrees_and_subfolders_stay_one_repo_after_the_worktree_is_deleted() {
    let sandbox = Sandbox::new();
    sandbox.write("project/web/a", "");
    sandbox.git(&["add", "."]);
    sandbox.git(&["commit", "-qm", "Start"]);
    sandbox.git(&["worktree", "add", "-q", "../feature"]);
    sandbox.git(&["clone", "-q", ".", "../unrelated"]);
    let logs = ["project", "project/web", "feature/web", "unrelated"]
        .map(|folder| session(sandbox.path(folder).to_str(), json!({})));
    sandbox.save(&Vec::from_iter(&logs));
    for _ in ["before", "after"] {
        assert_eq!(
            column(
                &sandbox.json(&["usage", "--by", "repo"])["rows"],
                "requests"
            ),
            [3, 1]
        );
        let requests =
            |project| sandbox.json(&["usage", "--project", project])["totals"]["requests"].clone();
        assert_eq!([".", "web", "../unrelated"].map(requests), [3, 2, 1]);
        let _ = std::fs::remove_dir_all(sandbox.path("feature"));
    }
}

#[test]
fn clones_are_one_repo_under_any_address() {
    let logs = [
        ("/code/shop", "git@example.com:acme/shop.git"),
        (r"C:\shop2", "https://example.com/Acme/shop"),
    ];
    let logs = logs.map(|(folder, address)| session(folder, json!({ "repository_url": address })));
    let usage = Sandbox::new().save(&Vec::from_iter(&logs)).json(&[
        "usage",
        "--by",
        "repo,branch,provider,person",
    ]);
    assert_eq!(column(&usage["rows"], "repo"), ["example.com/acme/shop"]);
    assert_eq!(column(&usage["rows"], "provider"), ["azure"]);
}

#[test]
fn a_minute_that_may_have_been_meant_as_a_month_is_pointed_out() {
    let sandbox = Sandbox::new();
    sandbox
        .save(&[&session("/a", json!({}))])
        .run(&["usage", "--since", "1m"])
        .success()
        .says("`1m` means minutes. For months, write `1mo`");
}

#[test]
fn the_value_of_a_flag_is_never_taken_for_the_command() {
    let sandbox = Sandbox::new();
    sandbox.write("project/hook/a", "");
    for args in [
        &["-C", "hook", "audit", "--fail-over", "1O"][..],
        &["--project", "hook", "--fail-over", "1O"],
    ] {
        sandbox.run(args).exits(2).says("`1O` is not an amount");
    }
    sandbox.run(&["-C", "hook", "hook", "--unknown"]).success();
}
