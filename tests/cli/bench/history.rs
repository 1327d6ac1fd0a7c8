//! Tasks from a repository's history, with one contract for each test.

use serde_json::json;

use super::*;
use crate::lab::agent;

/// Runs each script in `tests/` as a test, and writes JUnit XML. A script called `unloadable` that
/// fails stops the whole run, as a file that does not compile would.
const RUNNER: &str = r#"test ! -f tests/unloadable || sh tests/unloadable || exit 2
{ echo '<testsuite>'; for test in tests/*.sh; do
  echo "<testcase classname='shell' name='${test#tests/}'>"
  said=$(sh $test) || echo "<failure message='$said'>$(cat $test)</failure>"
  echo '</testcase>'
done; echo '</testsuite>'; } > "$1"; touch runner.log
"#;
const VALUE_TEST: &str = "echo the value is $(cat src/value)\ngrep -qx 42 src/value\n";

fn history(sandbox: &Sandbox) {
    let commits: [(&str, &[(&str, &str)]); 6] = [
        (
            "Begin",
            &[
                ("run", RUNNER),
                ("src/value", "0\n"),
                ("src/steady", "yes\n"),
                ("tests/steady.sh", "grep -qx yes src/steady\n"),
            ],
        ),
        ("Explain", &[("README.md", "A project.\n")]),
        (
            "Fix #7",
            &[
                ("src/value", "42\n"),
                ("tests/value.sh", VALUE_TEST),
                ("tests/unloadable", "test -f src/unit\n"),
                ("src/unit", "m\n"),
            ],
        ),
        ("Test more", &[("tests/more.sh", "true\n")]),
        ("Tidy", &[("src/tidy", "\n"), ("tests/more.sh", ":\n")]),
        (
            "Fix #7",
            &[("src/sign", "+\n"), ("tests/sign.sh", "test -f src/sign\n")],
        ),
    ];
    for (message, files) in commits {
        for (path, text) in files {
            sandbox.write(format!("project/{path}"), text);
        }
        commit(sandbox, message);
    }
}

fn scan(sandbox: &Sandbox, flags: &[&str]) -> Run {
    sandbox.run(
        &[
            &["bench", "add", "--scan", "9", "--test", "sh run {report}"],
            flags,
        ]
        .concat(),
    )
}

fn tasks(sandbox: &Sandbox) -> Value {
    let experiment: toml::Table = sandbox.read("project/bench.toml").parse().unwrap();
    serde_json::to_value(&experiment["tasks"]).unwrap()
}

#[test]
fn a_scan_keeps_what_validates_and_says_why_it_dropped_the_rest() {
    let sandbox = Sandbox::new();
    history(&sandbox);
    let preview = scan(&sandbox, &["--dry-run", "--json"]).success().json();
    assert_eq!(
        column(&preview["dropped"], "/reason"),
        json!(["invalid", "no-source", "no-tests", "no-parent"])
    );
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");

    scan(&sandbox, &[])
        .success()
        .says("Added 2 tasks from 6 commits.")
        .says("\"Tidy\": No test fails before the commit")
        .says("thin: 1 word")
        .says("spawnwise bench draft --route");
    let tasks = tasks(&sandbox);
    assert_eq!(
        column(&tasks, "/suite/contracts"),
        json!([["shell::sign.sh"], ["shell::value.sh"]])
    );
    assert_eq!(tasks[0]["ignore"], json!(["/runner.log"]));
    // It could not run at the start, beside a hidden file that did not load.
    let regressions = sandbox.read(format!(
        "project/{}",
        tasks[1]["suite"]["regressions"].as_str().unwrap()
    ));
    assert_eq!(regressions, "shell::steady.sh\n");
    let validation = sandbox.json(&["bench", "validate"]);
    assert_eq!(column(&validation["tasks"], "/notes"), json!([[], []]));

    scan(&sandbox, &[])
        .success()
        .says("Already a task 2 commits");
}

#[test]
fn a_runner_with_a_report_of_its_own_or_with_none_serves_too() {
    let sandbox = Sandbox::new();
    history(&sandbox);
    let add = |flags: &[&str]| {
        sandbox.run(&[&["bench", "add", "--dry-run", "--scan", "1"], flags].concat())
    };
    let added = add(&[
        "--test",
        "mkdir out; sh run out/a.xml",
        "--junit",
        "out",
        "--json",
    ])
    .success()
    .json();
    assert_eq!(
        [
            &added["added"][0]["contracts"],
            &added["added"][0]["regressions"]
        ],
        [1, 3]
    );
    add(&["--test", "sh tests/sign.sh"])
        .success()
        .says("Each command is one contract");
    add(&["--test", "sh missing {report}"])
        .exits(1)
        .says("No test passes at the commit")
        .says("missing");
    add(&["--test", "true", "--junit", "../out"])
        .exits(2)
        .says("a relative path");
}

#[test]
#[ignore = "needs Codex"]
fn a_thin_prompt_is_drafted_and_a_repair_hears_the_message_but_not_the_test() {
    let lab = lab(&[COSTLY], "repeats = 1\nrepair = ['same']");
    let head = lab.read(format!("project/{FILE}")).replace(TASK, "");
    lab.git(&["rm", "-rq", "."]);
    history(&lab);
    lab.write("project/bench.toml", head);
    lab.run(&[
        "bench",
        "add",
        "--from-commit",
        "HEAD~3",
        "--test",
        "sh run {report}",
    ])
    .success()
    .says("1 contract and 1 regression");

    let draft = ["bench", "draft", "--route", COSTLY];
    lab.run(&[&draft[..], &["--dry-run"]].concat())
        .success()
        .says("fix-7 thin");
    lab.script(
        "/root",
        [
            shell("cat src/value tests/value.sh"),
            say(r#"{"prompt": "Make the value in its file the answer, which the tests expect to read there."}"#),
        ],
    );
    lab.run(&draft).success();
    assert!(
        lab.tool_outputs()[0].contains("0\\necho the value"),
        "{:?}",
        lab.tool_outputs()
    );
    assert_eq!(
        tasks(&lab)[0]["prompt"],
        "Make the value in its file the answer, which the tests expect to read there.\n\nChange only src/**.\n"
    );

    lab.clear_wire();
    lab.respond(|wire| does(wire, "echo 41 > src/value; echo m > src/unit"));
    lab.run(&["bench", "run", "--out", "results"]).success();
    let repair = &openings(&lab)[1];
    assert!(repair.mentions("the value is 41") && !repair.mentions("grep -qx 42"));
    let figures = &report(&lab)["settings"][0];
    assert_eq!(
        [
            &figures["contracts_met"],
            &figures["contracts"],
            &figures["axes"]["regression"]
        ],
        [0, 1, 1]
    );

    let experiment = lab.read("project/bench.toml");
    lab.run(&[&draft[..], &["--task", "fix-7"]].concat())
        .exits(1)
        .says("has trials with this prompt");
    assert_eq!(lab.read("project/bench.toml"), experiment);
}

#[test]
#[ignore = "needs Node"]
fn node_reports_each_test_and_a_name_that_the_prompt_lacks_is_flagged() {
    let lab = Lab::new(NEW_CODEX);
    lab.link("node", &agent("node"));
    let test = |name: &str| format!("test('{name}', () => assert.equal(sums.{name}(2), 4));\n");
    let head = "const { test } = require('node:test'), assert = require('assert'), sums = require('../src/sums');\n";
    let (mut code, mut tests) = (String::new(), head.to_owned());
    for (name, body) in [("twice", "n + n"), ("square", "n * n")] {
        code += &format!("exports.{name} = (n) => {body};\n");
        tests += &test(name);
        lab.write("project/src/sums.js", &code);
        lab.write("project/test/sums.js", &tests);
        commit(
            &lab,
            "Add a function that the callers of this module have long been asking for",
        );
    }
    lab.run(&["bench", "add", "--scan", "1", "--test", "node --test"])
        .success()
        .says("thin: does not mention square");
    assert_eq!(tasks(&lab)[0]["suite"]["contracts"], json!(["square"]));
    // Node 20 would run every script in a folder named `test`, also a stored one.
    lab.finish(lab.command("node").arg("--test")).success();
}

#[test]
fn a_dry_run_of_one_commit_runs_no_command() {
    let sandbox = Sandbox::new();
    history(&sandbox);
    let add = [
        "bench",
        "add",
        "--from-commit",
        "HEAD",
        "--test",
        "sh run {report}",
        "--setup",
        "touch ~/ran",
    ];
    sandbox
        .run(&[&add[..], &["--dry-run"]].concat())
        .success()
        .says("A dry run does not run the tests");
    assert!(!sandbox.path("home/ran").exists());
    sandbox.run(&add).success();
    assert!(sandbox.path("home/ran").exists());
}

#[test]
fn a_runner_that_always_exits_with_0_is_valid_without_a_solution() {
    let sandbox = Sandbox::new();
    sandbox.write("project/src/unused.py", "\n");
    history(&sandbox);
    let test = "sh run {report} || true";
    sandbox
        .run(&["bench", "add", "--from-commit", "HEAD", "--test", test])
        .success();
    let experiment = sandbox.read("project/bench.toml");
    sandbox.write(
        "project/bench.toml",
        experiment.replace("\nsolution =", "\n# "),
    );
    sandbox.run(&["bench", "validate"]).success();
}
