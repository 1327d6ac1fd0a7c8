//! `tree`

use serde_json::json;

use crate::logs::{LUNA, Log, SOL, column};
use crate::support::Sandbox;

#[test]
fn each_child_says_where_its_setting_came_from() {
    let mut root = Log::started(SOL, "xhigh");
    root.request(10_000, 0, 0);
    let children = [
        (json!({ "task_name": "bare" }), SOL, "xhigh"),
        (
            json!({ "task_name": "both", "fork_turns": "none", "model": LUNA, "reasoning_effort": "high" }),
            LUNA,
            "high",
        ),
        (
            json!({ "task_name": "model", "fork_turns": "none", "model": LUNA }),
            LUNA,
            "medium",
        ),
        (
            json!({ "task_name": "hooked", "fork_turns": "none", "model": SOL }),
            LUNA,
            "low",
        ),
    ];
    let sandbox = Sandbox::new();
    for (arguments, model, effort) in children {
        sandbox.save(&[root
            .spawn(arguments)
            .turn(model, effort)
            .request(10_000, 0, 0)]);
    }
    let tree = sandbox.save(&[&root]).json(&["tree"]);
    let children = &tree["root"]["children"];
    assert_eq!(
        column(children, "path"),
        ["/root/bare", "/root/both", "/root/model", "/root/hooked"]
    );
    assert_eq!(
        column(children, "model_source"),
        ["inherited", "asked", "asked", "overridden"]
    );
    assert_eq!(
        column(children, "effort_source"),
        ["inherited", "asked", "default", "default"]
    );
    assert_eq!(column(children, "history"), ["all", "none", "none", "none"]);
    assert_eq!(
        (
            &tree["root"]["own"]["requests"],
            &tree["root"]["total"]["requests"]
        ),
        (&json!(1), &json!(5))
    );
    sandbox
        .run(&["tree"])
        .says("leaves out 80% of this session's tokens and 53% of its cost");
}

#[test]
fn an_agent_that_switched_names_every_setting_and_the_hidden_share_comes_last() {
    let mut root = Log::started(SOL, "high");
    root.request(1000, 0, 0)
        .turn(LUNA, "low")
        .request(1000, 0, 0);
    let run = Sandbox::new()
        .save(&[&root])
        .run(&["tree"])
        .says("/root also ran on gpt-6.1-sol:high.");
    assert!(run.stdout.ends_with("total is complete.\n"), "{run}");
}

#[test]
fn children_without_names_can_be_told_apart() {
    let mut root = Log::started(SOL, "high");
    let sandbox = Sandbox::new();
    let paths = [1, 2].map(|seconds| {
  let meta = json!({ "source": { "subagent": { "thread_spawn": { "parent_thread_id": root.id } } } });
  let child = Log::new(root.pause(seconds).now, meta);
  sandbox.save(&[&child]);
  format!("/root/subagent-{}", &child.id[32..])
 });
    let tree = sandbox.save(&[root.request(1, 0, 0)]).json(&["tree"]);
    assert_eq!(column(&tree["root"]["children"], "path"), paths);
}

#[test]
fn a_compaction_on_the_server_is_hidden_too() {
    let mut root = Log::started(SOL, "high");
    root.request(3000, 0, 0).compact_on_server(1000, 0, 0);
    assert_eq!(
        Sandbox::new().save(&[&root]).json(&["tree"])["hidden_share"],
        0.25
    );
}

#[test]
fn a_session_is_found_by_its_project_or_by_part_of_any_id() {
    let sandbox = Sandbox::new();
    let mut here = Log::root(
        "2026-12-01T09:00:00Z",
        sandbox.project().join("web").to_str().unwrap(),
        "cli",
    );
    let mut child = here
        .turn(SOL, "high")
        .request(1, 0, 0)
        .spawn(json!({ "task_name": "a" }));
    let mut later = Log::started(SOL, "high");
    sandbox.save(&[&here, child.turn(SOL, "high"), later.request(1, 0, 0)]);

    let root = |args: &[&str]| sandbox.json(&[&["tree"], args].concat())["root"]["thread"].clone();
    assert_eq!(root(&[]), here.id);
    assert_eq!(root(&["--project", "shop"]), later.id);
    assert_eq!(
        root(&[&format!("{}…{}", &later.id[..5], &later.id[28..])]),
        later.id
    );
    assert_eq!(root(&[&child.id[28..].to_uppercase()]), here.id);
    sandbox.git(&["init", "--quiet", "../other"]);
    sandbox
        .run(&["tree", "-C", "../other"])
        .success()
        .says("so this is the latest session of any project")
        .says(&later.id);
    sandbox
        .run(&["tree", "01"])
        .exits(2)
        .says("is in the ids of several sessions")
        .says(&here.id);
    sandbox
        .run(&["tree", "zz"])
        .exits(2)
        .says("no thread has an id that contains `zz`");
}
