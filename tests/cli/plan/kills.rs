//! A kill in each phase of a plan's second task: `--resume` repeats nothing that was finished, and
//! counts what the killed step spent.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

use serde_json::Value;

use super::team::Role::{self, FinalReviewer, Implementer, Reviewer};
use super::team::*;
use crate::exec::column;
use crate::lab::{Lab, Wire, hang};
use crate::support::{BINARY, quoted};

fn start(lab: &Lab, gate: &str) -> Child {
    let mut command = lab.command("sh");
    // The shell becomes spawnwise, so that gates and hooks can find it by this number.
    command.args([
        "-c",
        r#"echo $$ > ../pid; exec "$@""#,
        "sh",
        BINARY,
        "plan",
        "run",
        "plan.md",
        "--json",
        "--gate",
        gate,
    ]);
    command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

/// A command that signals spawnwise the first time that it runs after task 2 has written its file.
fn signal_once(lab: &Lab, signal: &str) -> String {
    let (mark, pid) = (lab.path("signalled"), lab.path("pid"));
    format!(
        "if [ -e beta.py ] && [ ! -e {0} ]; then touch {0}; kill -{signal} $(cat {1}); exit 1; fi",
        quoted(&mark),
        quoted(&pid)
    )
}

fn install(lab: &Lab, path: &str, script: &str) {
    let file = lab.write(path, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Resumes, and checks that only the agents in `left` ran and that every answered request is counted.
fn resume(lab: &Lab, left: &[Role], unanswered: usize) -> Value {
    let before = roles(lab).len();
    lab.respond(competent);
    let report = run(lab, &["--resume", "--json"]).success().json();
    assert_eq!(&roles(lab)[before..], left);
    assert_eq!(commits(lab), ["Write alpha", "Write beta"]);
    assert_eq!(report["usage"]["requests"], lab.wire().len() - unanswered);
    report
}

/// Kills spawnwise while the agent that `is_victim` picks waits for its second answer.
fn kill_agent(gate: &str, is_victim: fn(&Wire) -> bool, left: &[Role]) -> Value {
    let hangs = move |wire: &Wire| is_victim(wire) && !begins_turn(wire);
    let lab = team(move |_, wire| hangs(wire).then(hang));
    let mut child = start(&lab, gate);
    lab.wait_for(hangs);
    run(&lab, &["--resume"])
        .exits(2)
        .says("another process is working");
    child.kill().unwrap();
    child.wait().unwrap();
    let report = resume(&lab, left, 1);
    let killed: Vec<_> = report["steps"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|step| step["result"] == "killed")
        .collect();
    assert_eq!(killed.len(), 1);
    assert_eq!(killed[0]["usage"]["requests"], 1);
    report
}

#[test]
#[ignore = "needs Codex"]
fn while_implementing() {
    kill_agent(
        GATE,
        |wire| role(wire) == Implementer(2),
        &[Implementer(2), Reviewer(2), FinalReviewer],
    );
}

#[test]
#[ignore = "needs Codex"]
fn in_a_fix_round() {
    let fails_once = "[ ! -e beta.py ] || [ -e ../failed ] || { touch ../failed; false; }";
    let report = kill_agent(
        fails_once,
        |wire| wire.prompt().starts_with("The gate"),
        &[Implementer(2), Reviewer(2), FinalReviewer],
    );
    assert_eq!(report["tasks"][1]["fix_rounds"], 1);
}

#[test]
#[ignore = "needs Codex"]
fn in_a_task_review() {
    kill_agent(
        GATE,
        |wire| role(wire) == Reviewer(2),
        &[Reviewer(2), FinalReviewer],
    );
}

#[test]
#[ignore = "needs Codex"]
fn in_the_final_review() {
    kill_agent(GATE, |wire| role(wire) == FinalReviewer, &[FinalReviewer]);
}

#[test]
#[ignore = "needs Codex"]
fn in_the_gate() {
    let lab = team(|_, _| None);
    assert_eq!(
        start(&lab, &signal_once(&lab, "KILL"))
            .wait()
            .unwrap()
            .code(),
        None
    );
    resume(&lab, &[Reviewer(2), FinalReviewer], 0);
}

#[test]
#[ignore = "needs Codex"]
fn by_ctrl_c_in_the_gate() {
    let lab = team(|_, _| None);
    let gate = signal_once(&lab, "INT").replace("exit 1", "sleep 120");
    let stopped = lab.collect(&start(&lab, &gate).wait_with_output().unwrap());
    assert_eq!(stopped.json()["stop"]["kind"], "interrupted");
    let report = resume(&lab, &[Reviewer(2), FinalReviewer], 0);
    assert_eq!(
        column(&report["tasks"], "/fix_rounds"),
        serde_json::json!([0, 0])
    );
}

#[test]
#[ignore = "needs Codex"]
fn in_the_check_of_its_files() {
    let lab = team(|_, _| None);
    let kill = signal_once(&lab, "KILL");
    let git = format!(
        r#"case "$*" in "diff --cached"*) {kill};; esac; PATH=/usr/bin:/bin exec git "$@""#
    );
    install(&lab, "bin/git", &git);
    assert_eq!(start(&lab, GATE).wait().unwrap().code(), None);
    assert!(
        lab.read("project/.spawnwise/plans/plan/state.json")
            .contains(r#""phase": "files""#)
    );
    resume(&lab, &[Reviewer(2), FinalReviewer], 0);
}

#[test]
#[ignore = "needs Codex"]
fn just_before_and_just_after_the_commit() {
    for hook in ["pre-commit", "post-commit"] {
        let lab = team(|_, _| None);
        install(
            &lab,
            &format!("project/.git/hooks/{hook}"),
            &signal_once(&lab, "KILL"),
        );
        assert_eq!(start(&lab, GATE).wait().unwrap().code(), None);
        let report = resume(&lab, &[FinalReviewer], 0);
        assert_eq!(
            report["tasks"][1]["commit"],
            lab.git(&["rev-parse", BRANCH]).trim()
        );
    }
}

#[test]
#[ignore = "needs Codex"]
fn edits_made_after_a_kill_go_through_the_gate() {
    let hangs = |wire: &Wire| role(wire) == Reviewer(2);
    let lab = team(move |_, wire| hangs(wire).then(hang));
    let mut child = start(&lab, GATE);
    lab.wait_for(hangs);
    child.kill().unwrap();
    child.wait().unwrap();
    lab.write(format!("{WORKTREE}/beta.py"), "broken");
    resume(&lab, &[Implementer(2), Reviewer(2), FinalReviewer], 1);
}
