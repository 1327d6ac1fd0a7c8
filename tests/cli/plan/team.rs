//! A two-task plan, and scripted implementers and reviewers for a real Codex to run it with.

use serde_json::{Value, json};

use crate::lab::{Lab, NEW_CODEX, Reply, Wire, say, shell};
use crate::support::{Run, Sandbox};

pub const BRANCH: &str = "spawnwise/plan";
pub const WORKTREE: &str = "project/.spawnwise/plans/plan/worktree";
pub const GATE: &str = "! grep broken *.py";

pub const PLAN: &str = "# Plan

**Goal:** Only the final reviewer reads this line.

## Global Constraints

- Use tabs.

## Review Focus

- Leap years.

### Task 1: Write alpha

**Files:**
- Create: `alpha.py`

```python
assert alpha() == 1
```

### Task 2: Write beta

**Files:**
- Create: `beta.py`
";

/// Who a request comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Implementer(u32),
    Reviewer(u32),
    FinalReviewer,
}

pub fn role(wire: &Wire) -> Role {
    let task = if wire.mentions("Write beta") { 2 } else { 1 };
    if wire.mentions("last review before a person merges") {
        Role::FinalReviewer
    } else if wire.mentions("Implement the one task below") {
        Role::Implementer(task)
    } else {
        Role::Reviewer(task)
    }
}

/// Whether the request begins a turn, and does not bring a tool's output.
pub fn begins_turn(wire: &Wire) -> bool {
    wire.body["input"].as_array().unwrap().last().unwrap()["role"] == "user"
}

/// The first request of each turn.
pub fn turns(lab: &Lab) -> Vec<Wire> {
    lab.wire().into_iter().filter(begins_turn).collect()
}

pub fn roles(lab: &Lab) -> Vec<Role> {
    turns(lab).iter().map(role).collect()
}

/// Runs `command`, then gives `answer`.
pub fn work(wire: &Wire, command: &str, answer: Value) -> Reply {
    if begins_turn(wire) {
        shell(command)
    } else {
        say(answer.to_string())
    }
}

pub fn done() -> Value {
    json!({"status": "DONE"})
}

pub fn verdict(verdict: &str, findings: &[Value]) -> Value {
    json!({"verdict": verdict, "findings": findings})
}

pub fn finding(severity: &str, category: &str, title: &str) -> Value {
    json!({"severity": severity, "category": category, "title": title, "certainty": "confirmed",
           "file": "alpha.py", "line": 1, "evidence": "Seen."})
}

/// Implementers do their task, and reviewers look and approve.
pub fn competent(wire: &Wire) -> Reply {
    match role(wire) {
        Role::Implementer(1) => work(wire, "echo good > alpha.py", done()),
        Role::Implementer(_) => work(wire, "echo good > beta.py", done()),
        _ => work(wire, "cat alpha.py", verdict("yes", &[])),
    }
}

pub fn commit_plan(sandbox: &Sandbox) {
    sandbox.write("project/plan.md", PLAN);
    sandbox.git(&["add", "."]);
    sandbox.git(&["commit", "--quiet", "--message", "Plan"]);
}

/// A lab with the plan, in which all are competent but where `special` answers.
pub fn team(special: impl Fn(Role, &Wire) -> Option<Reply> + Send + Sync + 'static) -> Lab {
    let lab = Lab::new(NEW_CODEX);
    commit_plan(&lab);
    lab.respond(move |wire| special(role(wire), wire).unwrap_or_else(|| competent(wire)));
    lab
}

pub fn run(sandbox: &Sandbox, flags: &[&str]) -> Run {
    sandbox.run(&[&["plan", "run", "plan.md"], flags].concat())
}

/// The subjects of the branch's own commits, oldest first.
pub fn commits(sandbox: &Sandbox) -> Vec<String> {
    let log = sandbox.git(&[
        "log",
        "--reverse",
        "--format=%s",
        &format!("main..{BRANCH}"),
    ]);
    log.lines().map(str::to_owned).collect()
}
