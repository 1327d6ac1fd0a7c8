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
    let manual = fs::read_to_string(repository("docs/plan.md")).unwrap();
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
            "warning: task 3 mentions tests, but has no test assertion"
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
    let spec = "# Spec\n\n- R1: Something in other words.\n- R2: Another thing.\n- R4: In a range.\n\
        - `--dry-run` changes nothing.\n- `--xml` exports XML.\n- `open_store` gives the rows.\n\
        - The vendor's `Widget` is slow.\n\n\
        It is small. Passwords must be hashed. It must not call `eval`.\n\n## Out of scope\n\n- `--web` serves a page.\n";
    sandbox.write("project/docs/spec.md", spec);
    sandbox.write("project/old.py", "def open_store(): ...\n");
    let task = format!("For R1 and R3–R5, add `DryRun`. {}", "Word. ".repeat(500));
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
            "warning: no task mentions: R2: Another thing.",
            "warning: no task mentions: `--xml` exports XML."
        ]
    );
    assert_eq!(
        report["coverage"],
        json!({"requirements": 9, "compared": 6})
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
fn tasks_that_are_numbered_oddly_are_kept_or_reported() {
    let report = check("## Task 1: A\n## Task 1: B\n## Task3: C\n## Task four: D\n");
    assert_eq!(
        found(&report, "task-number"),
        [
            "warning: task 1 is already on line 1",
            "warning: task 3 follows task 1",
            "warning: \"Task four: D\" is not read as a task"
        ]
    );
    let [a, b, c] = ["a.py", "b.py", "c.py"].map(|file| body(file, ""));
    let report = check(&format!(
        "## Task 1.1: A\n{a}\n## Task 1.2: B\n{b}\n## Task 2a: C\nAfter Task 1.2.\n\n{c}"
    ));
    assert_eq!(column(&report["tasks"], "/id"), json!(["1.1", "1.2", "2a"]));
    assert_eq!(
        column(&report["tasks"], "/depends_on"),
        json!([[], [], [2]])
    );
    assert_eq!(found(&report, "task-number"), [""; 0]);
}

#[test]
fn a_task_waits_for_what_its_code_imports_or_calls() {
    for (first, second, waits) in [
        ("", "from area import *", true),
        ("", "import {\n  a,\n} from './area'", true),
        ("func (s Square) Rim() int {", "x := s.Rim()", true),
        ("export const SIDES = 4", "f(SIDES)", true),
        ("def main():", "def main():", false),
        ("", "# The area of a cube", false),
    ] {
        let task = |file, code| format!("{}\n\n```\n{code}\n```", body(file, ""));
        let report = check(&plan(&[
            ("A", &task("lib/area.py", first)),
            ("B", &task("cube.py", second)),
        ]));
        assert_eq!(report["waves"] == json!([[1], [2]]), waits, "{second}");
    }
}

#[test]
fn a_wrong_order_is_an_error_only_when_it_is_certain() {
    let (produces, uses) = ("- Produces: `area()`", "- Produces: `View`: calls `area`");
    for (step, later, severity) in [
        ("", produces, Some("error")),
        ("Use a stub until Task 2 lands.", produces, Some("warning")),
        ("", uses, Some("warning")),
        ("Add `area` to a.py.", uses, None),
        ("```\ndef area(): ...\n```", produces, None),
    ] {
        let first = format!("{}\n\n{step}", body("a.py", "- Consumes: `area`"));
        let report = check(&plan(&[("A", &first), ("B", &body("b.py", later))]));
        let found = found(&report, "unproduced-name");
        let severities: Vec<_> = found.iter().filter_map(|it| it.split(':').next()).collect();
        assert_eq!(severities, Vec::from_iter(severity), "{step} {later}");
    }
}

#[test]
fn a_marker_after_the_tasks_stops_nothing() {
    let tasks = plan(&[("A", &body("a.py", ""))]);
    let report = check(&format!(
        "{tasks}\n## Self-Review\n\n- TBD: 0 hits\n\n## Open questions\n\n- The price is TBD.\n"
    ));
    assert_eq!(
        found(&report, "undecided"),
        ["warning: this is not decided: The price is TBD."]
    );
}

#[test]
fn a_task_shows_its_commands_its_existing_tests_and_its_steps_for_a_person() {
    let task = "**Files:**\n- Test: `a_test.py` (already exists)\n\nRun: `pytest`\nExpected: PASS\n\n\
        - [ ] **Step 2: Manually verify the tray icon**";
    let report = check(&plan(&[("A", task)]));
    let task = &report["tasks"][0];
    assert_eq!(
        task["runs"],
        json!([{"line": 12, "command": "pytest", "expected": "pass"}])
    );
    assert_eq!(task["existing_tests"], json!(["a_test.py"]));
    assert_eq!(
        found(&report, "needs-a-person"),
        ["warning: task 1 has a step for a person: Step 2: Manually verify the tray icon"]
    );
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
#[ignore = "needs ../shared/data"]
fn the_plans_in_shared_data_have_their_tasks_and_no_errors() {
    let folder = shared_data("plans").unwrap();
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
