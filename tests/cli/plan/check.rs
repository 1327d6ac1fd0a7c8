//! `plan check`, on plans of our own and on real ones.

use std::fs;

use serde_json::{Value, json};

use crate::exec::column;
use crate::support::{Sandbox, repository, shared_data};

const TEST: &str = "```python\nassert f() == 1\n```";

/// A plan that has no faults but those of its `tasks`, each a title and a body.
fn plan(tasks: &[(&str, &str)]) -> String {
    let head = "# Plan\n\n## Review Focus\n\n- Empty input.\n".to_owned();
    (1..)
        .zip(tasks)
        .fold(head, |plan, (number, (title, body))| {
            format!("{plan}\n### Task {number}: {title}\n\n{body}\n")
        })
}

fn body(file: &str, interfaces: &str) -> String {
    format!(
        "**Files:**\n- Create: `{file}`\n\n**Interfaces:**\n{interfaces}\n\n- [ ] Test it\n\n{TEST}"
    )
}

fn check_in(sandbox: &Sandbox, plan: &str) -> Value {
    sandbox.write("project/plan.md", plan);
    let run = sandbox.run(&["plan", "check", "plan.md", "--json"]);
    let report = run.json();
    run.exits(if report["ok"] == true { 0 } else { 1 });
    report
}

fn check(plan: &str) -> Value {
    check_in(&Sandbox::new(), plan)
}

/// `severity: message` for each diagnostic of `rule`.
fn found(report: &Value, rule: &str) -> Vec<String> {
    let all = report["diagnostics"].as_array().unwrap().iter();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    all.filter(|fault| fault["rule"] == rule)
        .map(|fault| format!("{}: {}", text(&fault["severity"]), text(&fault["message"])))
        .collect()
}

#[test]
fn a_plan_reads_the_same_however_it_was_saved() {
    let text = fs::read_to_string(repository("examples/plan/plan.md")).unwrap();
    let windows = format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    let clean = check(&text);
    for saved in [
        windows,
        text.replace('\n', "\r"),
        text.replace(' ', "\u{a0}"),
    ] {
        assert_eq!(check(&saved), clean);
    }
}

#[test]
fn the_example_gets_the_routes_order_and_cost_that_the_manual_shows() {
    let sandbox = Sandbox::new();
    for file in ["examples/plan/plan.md", "examples/plan/spec.md"] {
        sandbox.write(
            format!("project/{file}"),
            fs::read(repository(file)).unwrap(),
        );
    }
    let shown = sandbox
        .run(&["plan", "check", "examples/plan/plan.md"])
        .success()
        .stdout;
    let manual = fs::read_to_string(repository("docs/plan-check.md")).unwrap();
    assert!(manual.replace("\r\n", "\n").contains(&shown), "{shown}");
    let report = sandbox
        .run(&[
            "plan",
            "check",
            "examples/plan/plan.md",
            "--strict",
            "--json",
        ])
        .exits(1)
        .json();
    assert_eq!(
        report["tasks"][0]["files"],
        json!(["wordcount/ranking.py", "test_ranking.py"])
    );
    assert_eq!(report["waves"], json!([[1, 2], [3]]));
    // Two cheap implementers, four runs on tier-standard, and the final review.
    assert_eq!(report["estimate"]["cost_usd"], 2.638);
}

#[test]
fn undecided_lines_are_found_but_talk_of_them_is_not() {
    let lines = "The limit is TBD.\nKeep the todo list and its `TODO` state.\nRemove the TODO: it is done.\n\
        Add appropriate error handling.\nSimilar to Task 1.\n\n```js\n// TODO: retry\nconst TODO = 1\n```";
    let report = check(&plan(&[("A", &format!("{lines}\n\n{}", body("a.py", "")))]));
    let open = report["diagnostics"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|fault| fault["rule"] == "undecided")
        .cloned()
        .collect();
    assert_eq!(column(&open, "/line"), json!([9, 12, 13, 16]));
    assert_eq!(
        column(&open, "/severity"),
        json!(["error", "warning", "warning", "warning"])
    );
    assert_eq!(report["tasks"][0]["route"], "tier-standard");
}

#[test]
fn a_task_needs_files_and_an_assertion() {
    let report = check(&plan(&[
        ("No files", TEST),
        (
            "No test",
            "**Files:**\n- Create: `a.rs`\n\n```rust\nlet x = y.expect(\"there\");\n```",
        ),
        (
            "Empty promise",
            "**Files:**\n- Test: `b.rs`\n\n- [ ] Write the failing test in `c.rs`",
        ),
    ]));
    assert_eq!(found(&report, "no-files").len(), 1);
    assert_eq!(
        found(&report, "no-assertion"),
        [
            "warning: task 2 has no test assertion",
            "warning: task 3 speaks of tests, but has no test assertion"
        ]
    );
    assert_eq!(
        column(&report["tasks"], "/files"),
        json!([[], ["a.rs"], ["b.rs"]])
    );
}

#[test]
fn routes_follow_tests_breadth_risk_and_the_plans_wish() {
    let wide = format!("**Files:**\n- Create: `a.py`, `b.py`, `c.py`\n\n{TEST}");
    let report = check(&plan(&[
        ("Small", &body("a.py", "")),
        ("Wide", &wide),
        ("Migrate the orders", &body("m.py", "")),
        (
            "Wish",
            &format!("**Route:** tier-capable\n\n{}", body("w.py", "")),
        ),
        (
            "Cheap without a test",
            "**Route:** tier_cheap\n\n**Files:**\n- Create: `x.py`",
        ),
    ]));
    assert_eq!(
        column(&report["tasks"], "/route"),
        json!([
            "tier-cheap",
            "tier-standard",
            "tier-max",
            "tier-capable",
            "tier-standard"
        ])
    );
    assert_eq!(report["waves"], json!([[1, 3, 4, 5], [2]]));
}

#[test]
fn a_policy_without_tiers_falls_back_and_an_unpublished_cost_is_not_guessed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "project/.codex/spawnwise.toml",
        "version = 1\nfallback = 'mine'\n[routes.mine]\nmodel = 'local'\neffort = 'high'\n",
    );
    let report = check_in(&sandbox, &plan(&[("Small", &body("a.py", ""))]));
    assert_eq!(report["tasks"][0]["route"], "mine");
    assert_eq!(report["tasks"][0]["cost_usd"], Value::Null);
    assert_eq!(
        report["estimate"]["unestimated_settings"],
        json!(["local:high"])
    );
}

#[test]
fn consumed_names_must_come_from_an_earlier_task_or_the_code() {
    let sandbox = Sandbox::new();
    sandbox.write("project/old.py", "def open_store(): ...\n");
    let consumes = "- Consumes: `load_config(path)`, `open_store()`, `load_configs`, `render()`, `Ghost`; the existing `Json`";
    let report = check_in(
        &sandbox,
        &plan(&[
            (
                "A",
                &body("a.py", "- Produces: `load_config(path) -> Config`"),
            ),
            ("B", &body("b.py", consumes)),
            ("C", &body("c.py", "- Produces: `render() -> str`")),
        ]),
    );
    assert_eq!(
        found(&report, "unproduced-name"),
        [
            "warning: task 2 consumes `load_configs`, which no earlier task produces",
            "error: task 2 consumes `render`, which only the later task 3 produces",
            "warning: task 2 consumes `Ghost`, which no earlier task produces",
        ]
    );
    assert_eq!(report["tasks"][1]["depends_on"], json!([1]));
    sandbox
        .run(&["plan", "check", "plan.md"])
        .says("did you mean `load_config`");
}

#[test]
fn the_review_focus_must_say_something() {
    for (focus, expected) in [
        ("", &["warning: the plan has no Review Focus"][..]),
        (
            "## Review Focus\n\n<!-- later -->\n\n---\n",
            &["warning: the Review Focus is empty"],
        ),
        (
            "## Review Focus\n\n- None.\n",
            &["warning: the Review Focus is empty"],
        ),
        ("**Review Focus:**\n- Huge input.\n", &[]),
    ] {
        assert_eq!(
            found(&check(&format!("{focus}\n## Task 1: A\n")), "review-focus"),
            expected,
            "{focus}"
        );
    }
}

#[test]
fn a_plan_is_held_against_its_spec() {
    let sandbox = Sandbox::new();
    let spec = "# Spec\n\n- R1: Something in other words.\n- The tool exports CSV.\n- The tool exports XML.\n\n\
        It is small. Passwords must be hashed.\n\n## Out of scope\n\n- A web page.\n";
    sandbox.write("project/docs/spec.md", spec);
    let task = format!("For R1, have the tool export CSV. {}", "Word. ".repeat(500));
    let report = check_in(
        &sandbox,
        &format!(
            "**Spec:** [design](docs/spec.md)\n\n{}",
            plan(&[("A", &task)])
        ),
    );
    assert_eq!(
        found(&report, "uncovered-requirement"),
        [
            "warning: no task mentions: The tool exports XML.",
            "warning: no task mentions: Passwords must be hashed."
        ]
    );
    assert_eq!(found(&report, "long-plan").len(), 1);
    assert!(
        found(&check("**Spec:** gone.md\n\n## Task 1: A"), "no-spec")[0]
            .contains("`gone.md` was not found")
    );
}

#[test]
fn code_fences_neither_invent_nor_hide_tasks() {
    for quoted in [
        "````markdown\n```sh\nls\n```\n### Task 7: Quoted\n````",
        "```markdown\n```sh\nls\n```\n### Task 7: Quoted\n```",
        "~~~\n### Task 7: Quoted\n~~~",
        "- [ ] Write:\n\n  ```\n  ### Task 7: Quoted\n  ```",
        "<!--\n### Task 7: Quoted\n-->",
        "> ### Task 7: Quoted",
    ] {
        let report = check(&plan(&[("A", quoted), ("B", TEST)]));
        assert_eq!(
            column(&report["tasks"], "/title"),
            json!(["A", "B"]),
            "{quoted}"
        );
        assert_eq!(report["ok"], true);
    }
    let unclosed = check(&plan(&[("A", "```sh\nls"), ("B", "")]));
    assert_eq!(found(&unclosed, "open-fence").len(), 1);
    assert_eq!(unclosed["ok"], false);
}

#[test]
fn tables_hold_files_and_requirements_and_notes_are_no_task() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "project/spec.md",
        "## Requirements\n\n| Id | What |\n|-|-|\n| R1 | Parse |\n| R2 | Send webhooks |\n",
    );
    let task = "**Files:**\n\n| Action | Path |\n|-|-|\n| Create | `a.go` |\n| Read | `b.go` |\n\n\
        ### Task 1 notes\n\nCovers R1.\n\n- Consumes: `Row`, normalizeName";
    let report = check_in(
        &sandbox,
        &format!("**Spec:** spec.md\n\n{}", plan(&[("A", task)])),
    );
    assert_eq!(column(&report["tasks"], "/files"), json!([["a.go"]]));
    assert_eq!(
        found(&report, "uncovered-requirement"),
        ["warning: no task mentions: R2: Send webhooks"]
    );
    assert_eq!(found(&report, "unproduced-name").len(), 2);
}

#[test]
fn tasks_that_are_numbered_oddly_are_reported() {
    let report = check("## Task 1: A\n## Task 1: B\n## Task 3: C\n## Task 3b: D\n");
    assert_eq!(found(&report, "task-number").len(), 3);
    assert_eq!(report["ok"], false);
}

#[test]
fn what_is_not_a_plan_is_refused() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["plan", "check", "plan.md"])
        .exits(2)
        .says("cannot read plan.md");
    for (text, why) in [
        ("# Notes\n".to_owned(), "has no tasks"),
        ("## Task 1: A\n".repeat(201), "more than 200 tasks"),
    ] {
        sandbox.write("project/plan.md", text);
        sandbox
            .run(&["plan", "check", "plan.md"])
            .exits(2)
            .says(why);
    }
}

#[test]
fn real_plans_have_their_tasks_and_no_errors() {
    let Some(folder) = shared_data("plans") else {
        return;
    };
    let expected = [
        ("formal-leg", 4),
        ("s3-fork", 5),
        ("tray", 1),
        ("channel-delivery", 18),
        ("zero-dep", 4),
        ("fix-loop", 8),
        ("hermes", 1),
        ("low-power", 6),
    ];
    let paths: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    for (name, tasks) in expected {
        let path = paths
            .iter()
            .find(|path| path.to_string_lossy().contains(name))
            .unwrap();
        let report = check(&fs::read_to_string(path).unwrap());
        assert_eq!(
            column(&report["tasks"], "/number"),
            (1..=tasks).collect::<Value>(),
            "{name}"
        );
        assert_eq!(report["ok"], true, "{name}");
        assert_eq!(found(&report, "undecided"), [""; 0], "{name}");
    }
}
