//! `spawnwise bench`, on a small project whose checks need nothing but a shell.

#[cfg(unix)]
mod first_release;
mod history;
mod results;
mod stopping;
mod tasks;
mod trials;
mod validity;

use serde_json::Value;

use crate::exec::column;
use crate::lab::{Lab, NEW_CODEX, Reply, Wire, say, shell};
use crate::support::{Run, Sandbox};

const FILE: &str = "bench/bench.toml";
const CHEAP: &str = "gpt-6-luna:high";
const COSTLY: &str = "gpt-6.1-sol:high";

const SOLVE: &str = "echo 42 > src/value; echo m > src/unit";
/// Meets the second contract and not the first.
const HALF_SOLVE: &str = "echo m > src/unit";
const FIRST_FINDING: &str = "The value must be 42.";
const SECOND_FINDING: &str = "The unit must be metres.";

const TASK: &str = r#"
[[tasks]]
name = "answer"
repo = ".."
prompt = "Give the answer."
hidden = "hidden"
solution = "answer.patch"
scope = ["src/**"]
related = ["tests/**"]
regressions = [{ name = "suite", run = "sh tests/suite.sh" }]
contracts = [
  { name = "value", run = "sh checks/value.sh", finding = "The value must be 42." },
  { name = "unit", run = "grep -qx m src/unit", finding = "The unit must be metres." },
]
"#;

const SOLUTION: &str = "\
--- a/src/value
+++ b/src/value
@@ -1 +1 @@
-0
+42
--- /dev/null
+++ b/src/unit
@@ -0,0 +1 @@
+m
";

/// Commits the project, with an experiment inside it that begins with `head`.
fn project(sandbox: &Sandbox, head: &str) {
    for (path, content) in [
        ("README", "A project.\n"),
        ("src/value", "0\n"),
        ("src/steady", "yes\n"),
        ("tests/suite.sh", "grep -qx yes src/steady\n"),
        (
            "bench/hidden/checks/value.sh",
            "echo value is $(cat src/value); grep -qx 42 src/value\n",
        ),
        ("bench/answer.patch", SOLUTION),
        (FILE, &format!("version = 1\n{head}\n{TASK}")),
    ] {
        sandbox.write(format!("project/{path}"), content);
    }
    commit(sandbox, "Begin");
}

fn commit(sandbox: &Sandbox, message: &str) {
    sandbox.git(&["add", "--all"]);
    sandbox.git(&["commit", "--quiet", "--message", message]);
}

/// Replaces text in the experiment.
#[track_caller]
fn edit(sandbox: &Sandbox, from: &str, to: &str) {
    let path = format!("project/{FILE}");
    let text = sandbox.read(&path);
    assert!(text.contains(from), "the experiment has no {from:?}");
    sandbox.write(path, text.replace(from, to));
}

fn lab(settings: &[&str], options: &str) -> Lab {
    furnish(Lab::new(NEW_CODEX), settings, options)
}

/// Trials ignore the user's config, so the experiment has to name the scripted model itself.
fn furnish(lab: Lab, settings: &[&str], options: &str) -> Lab {
    let config: toml::Table = lab.read("home/.codex/config.toml").parse().unwrap();
    let keys = [
        "model_provider",
        "model_providers",
        "features",
        "check_for_update_on_startup",
    ];
    let overrides = toml::Value::from(keys.map(|key| format!("{key}={}", config[key])).to_vec());
    project(
        &lab,
        &format!("settings = {settings:?}\n{options}\n[codex]\nconfig = {overrides}"),
    );
    lab
}

/// An agent's turn: it runs `command`, and then says that it is done.
fn does(wire: &Wire, command: &str) -> Reply {
    if wire.step.is_multiple_of(2) {
        shell(command)
    } else {
        say("Done.")
    }
}

/// A model that solves the task on [`COSTLY`] and half solves it on anything else.
fn only_costly_solves(wire: &Wire) -> Reply {
    does(
        wire,
        if wire.setting() == COSTLY {
            SOLVE
        } else {
            HALF_SOLVE
        },
    )
}

/// The first request of each attempt.
fn openings(lab: &Lab) -> Vec<Wire> {
    lab.wire()
        .into_iter()
        .filter(|wire| wire.step.is_multiple_of(2))
        .collect()
}

fn run(sandbox: &Sandbox, flags: &[&str]) -> Run {
    sandbox.run(&[&["bench", "run", FILE, "--out", "results"], flags].concat())
}

fn report(sandbox: &Sandbox) -> Value {
    sandbox
        .run(&["bench", "report", "results", "--json"])
        .success()
        .json()
}

fn trial_on<'a>(report: &'a Value, setting: &str) -> &'a Value {
    report["trials"]
        .as_array()
        .unwrap()
        .iter()
        .find(|trial| trial["setting"] == setting)
        .unwrap()
}
