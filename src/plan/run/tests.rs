//! The loop, with scripted agents, real git and real gates.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::*;
use crate::model::attempt::Outcome::{self, Asked, ChangedProtected, GateFailed, Passed, Rejected};
use crate::plan::assess;
use crate::run::FailureKind;
use crate::run::runner::{Job, Sandbox};
use crate::run::testing::{Scripted, ScriptedTurn};
use crate::sys::git::tests::Repo;

const GATE: &str = "sh tests/alpha.sh";
const WHOLE_GATE: &str = "sh tests/alpha.sh && sh tests/beta.sh";

const PLAN: &str = "# Plan

### Task 1: Fix alpha

**Files:**
- Modify: `alpha.py`
- Test: `tests/alpha.sh` (already exists)

Run: `sh tests/alpha.sh`
Expected: PASS

Run: `cd /Users/author/project && make`
Expected: PASS

### Task 2: Write beta

**Files:**
- Create: `beta.py`

Run: `sh tests/beta.sh`
Expected: PASS
";

struct Project {
    repo: Repo,
    plan: String,
    policy: Policy,
}

impl Project {
    fn new() -> Self {
        let repo = Repo::new();
        repo.write("alpha.py", "good\n")
            .write("tests/alpha.sh", "grep good alpha.py\n")
            .write("tests/beta.sh", "grep good beta.py\n")
            .commit();
        Self {
            repo,
            plan: PLAN.to_owned(),
            policy: Policy::built_in_for(&crate::catalog::models::Models::built_in()),
        }
    }

    fn start(&self, agent: &Scripted, changes: RuleChanges) -> PlanSummary {
        self.sit(agent, &changes, None, false).unwrap()
    }

    fn resume(&self, agent: &Scripted, changes: RuleChanges, answer: Option<&str>) -> PlanSummary {
        self.sit(agent, &changes, answer, true).unwrap()
    }

    fn sit(
        &self,
        agent: &Scripted,
        changes: &RuleChanges,
        answer: Option<&str>,
        resume: bool,
    ) -> Result<PlanSummary, PlanError> {
        let git = self.repo.git.clone();
        self.repo.write("plan.md", &self.plan);
        let plan = Plan::parse(&git.dir().join("plan.md"), &self.plan)?;
        let assessment = assess(&plan, None, git.dir(), &self.policy)?;
        let saved = if resume {
            SavedRun::resume(git, &plan, None)?
        } else {
            SavedRun::start(git, &plan, None, None)?
        };
        let inputs = Inputs {
            plan: &plan,
            spec: None,
            assessment: &assessment,
            policy: &self.policy,
            runner: &agent.runner(),
            rules: saved.rules_with(changes, &plan)?,
            answer: answer.map(str::to_owned),
            timeout: Duration::from_mins(1),
            allow_subagents: false,
        };
        let ended = run(inputs, saved)?;
        ended.error.map_or(Ok(ended.summary), Err)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.repo.git.dir().join(".spawnwise/plans/plan").join(name)
    }

    fn on_branch(&self, file: &str) -> String {
        self.repo
            .git
            .run(["show", &format!("spawnwise/plan:{file}")])
            .unwrap()
    }
}

fn gate(command: &str) -> RuleChanges {
    RuleChanges {
        gate: Some(command.to_owned()),
        ..RuleChanges::default()
    }
}

fn done() -> ScriptedTurn {
    ScriptedTurn::says(json!({"status": "DONE"}))
}

/// Agents that do their part well, but where `special` answers for the step with that label.
fn team(special: impl Fn(&str) -> Option<ScriptedTurn> + Send + Sync + 'static) -> Scripted {
    Scripted::new(move |job: &Job| {
        special(&job.label).unwrap_or_else(|| match job.sandbox {
            Sandbox::ReadOnly => ScriptedTurn::says(json!({"verdict": "yes", "findings": []})),
            _ if job.label.starts_with("task 1") => done().writes("alpha.py", "good, and better\n"),
            _ => done().writes("beta.py", "good\n"),
        })
    })
}

fn competent() -> Scripted {
    team(|_| None)
}

fn nobody() -> Scripted {
    Scripted::taking([])
}

fn outcomes(summary: &PlanSummary) -> Vec<(u32, Outcome)> {
    summary
        .attempts
        .iter()
        .map(|attempt| (attempt.number, attempt.outcome))
        .collect()
}

fn stop(summary: &PlanSummary) -> Value {
    serde_json::to_value(&summary.stop).unwrap()
}

#[test]
fn each_attempt_gets_the_outcome_that_the_checks_gave_it() {
    let project = Project::new();
    let is_first_review = std::sync::atomic::AtomicBool::new(true);
    let agents = team(move |label| match label {
        "task 1 implement" => Some(done().writes("alpha.py", "bad\n")),
        "task 2 review" if is_first_review.swap(false, std::sync::atomic::Ordering::Relaxed) => {
            Some(ScriptedTurn::says(json!({"verdict": "no", "findings": []})))
        }
        _ => None,
    });
    let summary = project.start(&agents, gate(GATE));
    assert!(summary.ok);
    assert_eq!(summary.gate_proof, GateProof::Proved);
    assert_eq!(
        outcomes(&summary),
        [(1, GateFailed), (2, Passed), (1, Rejected), (2, Passed)]
    );
    assert_eq!(summary.changed_files, ["alpha.py", "beta.py"]);
    assert_eq!(summary.attempts[0].change.unwrap().lines_added, 1);
    let is_kept_off_the_web = |job: &Job| job.allow_web == (job.sandbox != Sandbox::ReadOnly);
    assert!(agents.jobs().iter().all(is_kept_off_the_web));
    assert!(project.resume(&nobody(), RuleChanges::default(), None).ok);
}

#[test]
fn a_gate_that_tests_another_checkout_costs_nothing() {
    let project = Project::new();
    let elsewhere = format!("cd '{}' && {GATE}", project.repo.git.dir().display());
    let summary = project.start(&nobody(), gate(&elsewhere));
    assert_eq!(
        (summary.ok, &stop(&summary)["reason"]),
        (false, &json!("blind-gate"))
    );
    assert_eq!(
        fs::read_to_string(project.file("worktree/alpha.py")).unwrap(),
        "good\n"
    );

    let trusting = RuleChanges {
        trust_gate: true,
        ..RuleChanges::default()
    };
    let summary = project.resume(&competent(), trusting, None);
    assert_eq!(
        (summary.ok, summary.gate_proof),
        (true, GateProof::Unproved)
    );
}

#[test]
fn a_gate_that_was_red_at_first_is_tested_when_it_first_passes() {
    let summary = Project::new().start(
        &team(|label| {
            (label == "task 1 implement")
                .then(|| done().writes("ready", "").writes("alpha.py", "bad"))
        }),
        gate("test -e ready"),
    );
    assert_eq!(stop(&summary)["reason"], "blind-gate");
    assert_eq!(summary.steps.len(), 1);
}

#[test]
fn a_gate_that_checks_nothing_on_purpose_earns_no_pass() {
    let summary = Project::new().start(&competent(), gate("true"));
    assert_eq!((summary.ok, summary.gate_proof), (true, GateProof::Blind));
    assert!(
        summary
            .attempts
            .iter()
            .all(|attempt| attempt.passed().is_none())
    );
}

#[test]
fn a_mistyped_gate_costs_nothing_and_leaves_the_name_free() {
    let project = Project::new();
    for typo in [
        "./tset.sh",
        "sh tests/alhpa.sh",
        "cd tests && no-such-runner",
    ] {
        assert_eq!(
            stop(&project.start(&nobody(), gate(typo)))["reason"],
            "gate",
            "{typo}"
        );
    }
    project.repo.write("later.txt", "later").commit();
    assert!(project.start(&competent(), gate(GATE)).ok);
    assert_eq!(project.on_branch("later.txt"), "later");
}

#[test]
fn what_the_setup_makes_stays_and_is_never_committed() {
    let project = Project::new();
    let setup = |command: &str| RuleChanges {
        setup: Some(command.to_owned()),
        ..gate(&format!(
            "test -e 'my env/[tool]' && test -e tests/ready && touch 'my env/cache' && {GATE}"
        ))
    };
    assert_eq!(
        stop(&project.start(&nobody(), setup("echo no network; false"))),
        json!({"reason": "setup", "output": "no network\n"})
    );
    let working = "mkdir 'my env' && touch 'my env/[tool]' tests/ready && echo >> tests/beta.sh && echo ran >> ../setups";
    let summary = project.resume(&competent(), setup(working), None);
    assert!(summary.ok);
    assert_eq!(summary.changed_files, ["alpha.py", "beta.py"]);
    project.resume(&nobody(), RuleChanges::default(), None);
    assert_eq!(fs::read_to_string(project.file("setups")).unwrap(), "ran\n");
}

#[test]
fn tests_listed_as_existing_are_protected_in_every_task() {
    let project = Project::new();
    let agents = team(|label| match label {
        "task 1 implement" => Some(
            done()
                .writes("alpha.py", "bad")
                .writes("tests/alpha.sh", "true"),
        ),
        "task 2 implement" => Some(done().deletes("tests/alpha.sh")),
        _ => None,
    });
    let summary = project.start(&agents, gate(GATE));
    assert_eq!(
        outcomes(&summary),
        [
            (1, ChangedProtected),
            (2, Passed),
            (1, ChangedProtected),
            (2, Passed)
        ]
    );
    assert_eq!(project.on_branch("tests/alpha.sh"), "grep good alpha.py");
    assert!(
        fs::read_to_string(project.file("reverted-1.patch"))
            .unwrap()
            .contains("+true")
    );
}

#[test]
fn an_edit_to_another_test_is_called_out_unless_it_is_forbidden() {
    let extra =
        json!({"status": "DONE", "extra_files": [{"path": "tests/beta.sh", "reason": "simpler"}]});
    let edit = ScriptedTurn::says(extra)
        .writes("beta.py", "good")
        .writes("tests/beta.sh", "true");
    let agents = team(move |label| (label == "task 2 implement").then(|| edit.clone()));
    assert_eq!(
        Project::new().start(&agents, gate(GATE)).edited_tests,
        ["tests/beta.sh"]
    );

    let protect = |pattern: &str| RuleChanges {
        protect: vec![pattern.to_owned()],
        ..gate(GATE)
    };
    let summary = Project::new().start(&agents, protect("tests"));
    assert!(summary.ok && summary.edited_tests.is_empty());
    let refused = Project::new().sit(&nobody(), &protect("tets"), None, false);
    assert!(matches!(refused, Err(PlanError::Protection(_))));
}

#[test]
fn task_gates_end_the_deadlock_of_a_gate_that_needs_a_later_task() {
    let mut project = Project::new();
    let agents = competent();
    let stuck = project.start(&agents, gate(WHOLE_GATE));
    assert_eq!(stop(&stuck)["own_gate"], json!([GATE]));
    let is_fresh: Vec<_> = agents
        .jobs()
        .iter()
        .map(|job| job.resume.is_none())
        .collect();
    assert_eq!(is_fresh, [true, false, false, true]);
    assert_ne!(stuck.attempts[2].route, stuck.attempts[3].route);

    let task_gates = RuleChanges {
        task_gates: true,
        ..RuleChanges::default()
    };
    let outage = team(|label| {
        label
            .starts_with("task 2")
            .then(|| ScriptedTurn::fails(FailureKind::Quota))
    });
    assert_eq!(
        stop(&project.resume(&outage, task_gates, None))["kind"],
        "quota"
    );

    // The last task passes its own gate and breaks the whole one. The plan's new command is not run.
    project.plan = PLAN.replace("`sh tests/beta.sh`", "`touch ../ran`");
    let careless = team(|label| match label {
        "task 2 implement" => Some(done().writes("beta.py", "good").writes("alpha.py", "bad")),
        "task 2 fix 1" => Some(done().writes("alpha.py", "good, and better\n")),
        _ => None,
    });
    let summary = project.resume(&careless, RuleChanges::default(), None);
    assert!(summary.ok && !project.file("ran").exists());
    assert_eq!(
        outcomes(&summary)[4..],
        [
            (1, Outcome::Failed(FailureKind::Quota)),
            (1, GateFailed),
            (2, Passed)
        ]
    );
}

#[test]
fn a_task_stops_once_a_second_route_changes_nothing_either() {
    for idle in [done(), done().writes("tests/alpha.sh", "true")] {
        let project = Project::new();
        let agents = Scripted::new(move |_| idle.clone());
        let stuck = project.start(&agents, gate(WHOLE_GATE));
        assert_eq!(stop(&stuck)["no_progress"], true);
        let routes: Vec<_> = stuck.steps.iter().map(|step| &step.route).collect();
        assert!(
            matches!(routes[..], [a, b, c] if a == b && b != c),
            "{routes:?}"
        );
        assert_eq!(stuck.tasks[0].fix_rounds, 2);

        let again = project.resume(&nobody(), RuleChanges::default(), None);
        assert_eq!(stop(&again)["reason"], "stuck");
        assert!(project.resume(&competent(), gate(GATE), Some("Go on.")).ok);
    }
}

#[test]
fn work_that_no_longer_changes_is_not_reviewed_five_more_times() {
    let no = ScriptedTurn::says(json!({"verdict": "no", "findings": []}));
    let agents = team(move |label| (label == "task 1 review").then(|| no.clone()));
    let summary = Project::new().start(&agents, gate(GATE));
    assert_eq!(summary.tasks[0].fix_rounds, 3);
    assert!(
        summary.decisions[0]
            .item
            .text
            .contains("without its reviewer's approval")
    );
}

#[test]
fn a_gate_that_a_task_disarmed_loses_its_proof() {
    let project = Project::new();
    project.repo.write("check.sh", GATE).commit();
    let report = json!({"status": "DONE", "extra_files": [{"path": "check.sh", "reason": "slow"}]});
    let disarm = ScriptedTurn::says(report)
        .writes("alpha.py", "bad")
        .writes("check.sh", "true");
    let agents = team(move |label| (label == "task 1 implement").then(|| disarm.clone()));
    let summary = project.start(&agents, gate("sh check.sh"));
    assert_eq!(stop(&summary)["reason"], "blind-gate");
    assert_eq!(
        (summary.ok, summary.gate_proof),
        (false, GateProof::Unproved)
    );
}

#[test]
fn a_branch_is_not_ready_while_git_ignores_code_that_the_gate_saw() {
    let project = Project::new();
    project.repo.write(".gitignore", "beta.py\n").commit();
    let report =
        json!({"status": "DONE", "extra_files": [{"path": "alpha.py", "reason": "calls beta"}]});
    let work = ScriptedTurn::says(report)
        .writes("beta.py", "good")
        .writes("alpha.py", "good beta");
    let agents = team(move |label| (label == "task 2 implement").then(|| work.clone()));
    let summary = project.start(&agents, gate(GATE));
    assert!(!summary.ok && summary.stop.is_none());
    assert_eq!(summary.ignored_files, ["beta.py"]);

    let git = crate::sys::git::Git::at(project.file("worktree"));
    git.run(["add", "--force", "beta.py"]).unwrap();
    git.run([
        "-c",
        "user.name=a",
        "-c",
        "user.email=a@example.invalid",
        "commit",
        "-m",
        "Add beta",
    ])
    .unwrap();
    assert!(project.resume(&agents, RuleChanges::default(), None).ok);
}

#[test]
fn unlisted_files_that_git_ignores_count_only_if_the_gate_fails_without_them() {
    for (gate_command, lacking) in [
        (
            "grep -q util alpha.py && cat lib/util.json || ! grep util alpha.py && grep good alpha.py",
            &["lib/"][..],
        ),
        (
            "grep good alpha.py && mkdir -p lib && echo built > lib/util.json",
            &[],
        ),
    ] {
        let project = Project::new();
        project.repo.write(".gitignore", "lib/\n").commit();
        let work = done()
            .writes("alpha.py", "good util")
            .writes("lib/util.json", "{}");
        let agents = team(move |label| (label == "task 1 implement").then(|| work.clone()));
        let summary = project.start(&agents, gate(gate_command));
        assert_eq!(summary.ignored_files, lacking);
        assert_eq!(summary.ok, lacking.is_empty());
        assert!(project.file("worktree/lib/util.json").exists());
    }
}

#[test]
fn a_kill_while_the_gate_runs_without_ignored_files_does_not_pass_a_reviewed_branch() {
    let project = Project::new();
    project.repo.write(".gitignore", "lib/\n").commit();
    let work = done()
        .writes("alpha.py", "good util")
        .writes("lib/util.json", "{}");
    let agents = team(move |label| (label == "task 1 implement").then(|| work.clone()));
    assert!(project.start(&agents, gate(GATE)).ok);

    // This gate needs the ignored file, and copies the state as a kill would leave it.
    let needy = "grep good alpha.py && { cat lib/util.json || ! cp ../state.json ../killed.json; }";
    assert!(!project.resume(&agents, gate(needy), None).ok);
    fs::rename(project.file("killed.json"), project.file("state.json")).unwrap();

    let summary = project.resume(&agents, RuleChanges::default(), None);
    assert_eq!(summary.ignored_files, ["lib/"]);
    assert!(!summary.ok);
}

#[test]
fn a_gate_that_reads_only_unchanged_code_is_not_proved() {
    let project = Project::new();
    project.repo.write("other.py", "good\n").commit();
    let summary = project.start(&competent(), gate("grep good other.py"));
    assert_eq!(
        (summary.ok, summary.gate_proof),
        (true, GateProof::Unproved)
    );
}

#[test]
#[ignore = "needs Node"]
fn the_gate_loads_a_node_workspaces_packages_from_the_worktree() {
    let mut project = Project::new();
    project.plan = "### Task 1: Tidy\n\n**Files:**\n- Modify: `core/index.js`\n".to_owned();
    (project.repo.write(".gitignore", "node_modules/\n"))
        .write("core/index.js", "exports.two = 2;")
        .write("app.js", "process.exit(require('core').two - 2);")
        .commit();
    let installed = project.repo.git.dir().join("node_modules");
    fs::create_dir(&installed).unwrap();
    crate::sys::paths::link(&installed.with_file_name("core"), &installed.join("core")).unwrap();
    let breaking = Scripted::new(|_| done().writes("core/index.js", "exports.two = 3;"));
    let summary = project.start(&breaking, gate("node app.js"));
    assert_eq!(stop(&summary)["reason"], "stuck");
}

#[test]
fn a_new_gate_is_run_on_a_finished_branch() {
    let project = Project::new();
    assert!(project.start(&competent(), gate(GATE)).ok);
    let summary = project.resume(&nobody(), gate("false"), None);
    assert_eq!(
        (summary.ok, &stop(&summary)["reason"]),
        (false, &json!("broken-afterwards"))
    );
}

#[test]
fn a_question_in_prose_stops_at_once() {
    let project = Project::new();
    let summary = project.start(
        &Scripted::taking([ScriptedTurn::says("Which alpha?")]),
        gate(GATE),
    );
    assert_eq!(stop(&summary)["question"], "Which alpha?");
    let summary = project.resume(&competent(), RuleChanges::default(), Some("The first."));
    assert_eq!(outcomes(&summary), [(1, Asked), (1, Passed), (1, Passed)]);
}

#[test]
fn the_policy_can_skip_a_rung() {
    let mut project = Project::new();
    let first = project.policy.route_for(Role::Integrator).clone();
    let second = project.policy.escalation(&first).unwrap().name.clone();
    let route = project.policy.routes.get_mut(&first.name).unwrap();
    route.attempts = [(first.name.clone(), 0)].into_iter().collect();
    let attempt = &project.start(&competent(), gate(GATE)).attempts[1];
    assert_eq!(
        (&attempt.task.first_route, &attempt.route),
        (&Some(first.name), &Some(second))
    );
}

#[test]
fn a_kill_in_any_agent_loses_no_cost_and_lets_no_protected_edit_through() {
    for victim in ["task 2 implement", "task 2 review", "final review"] {
        let project = Project::new();
        let is_alive = std::sync::atomic::AtomicBool::new(true);
        let agents = team(move |label| {
            let dies =
                label == victim && is_alive.swap(false, std::sync::atomic::Ordering::Relaxed);
            dies.then(|| match victim {
                "task 2 implement" => ScriptedTurn::is_killed().writes("tests/alpha.sh", "true"),
                _ => ScriptedTurn::is_killed(),
            })
        });
        catch_unwind(AssertUnwindSafe(|| project.start(&agents, gate(GATE)))).unwrap_err();
        let summary = project.resume(&agents, RuleChanges::default(), None);
        assert!(summary.ok, "{victim}");
        assert_eq!(
            (agents.jobs().len(), summary.usage.cost),
            (6, ScriptedTurn::cost() * 6)
        );
        assert!(
            summary
                .attempts
                .iter()
                .all(|attempt| attempt.usage.requests == 1)
        );
        assert_eq!(summary.changed_files, ["alpha.py", "beta.py"]);
    }
}

#[test]
fn files_that_a_killed_probe_left_broken_are_put_back() {
    let project = Project::new();
    let outage =
        team(|label| (label == "task 1 review").then(|| ScriptedTurn::fails(FailureKind::Network)));
    project.start(&outage, gate(GATE));
    fs::create_dir(project.file("probe-backup")).unwrap();
    fs::rename(
        project.file("worktree/alpha.py"),
        project.file("probe-backup/alpha.py"),
    )
    .unwrap();
    let summary = project.resume(&competent(), RuleChanges::default(), None);
    assert_eq!(outcomes(&summary), [(1, Passed), (1, Passed)]);
}

#[test]
fn a_run_of_the_first_release_goes_on() {
    let mut project = Project::new();
    project.plan = PLAN.replace("Fix alpha", "Write alpha");
    let base = project.repo.git.commit_id("HEAD").unwrap();
    project.repo.git.run(["branch", "spawnwise/plan"]).unwrap();
    let worktree = project.file("worktree");
    project
        .repo
        .git
        .run([
            Path::new("worktree"),
            "add".as_ref(),
            &worktree,
            "spawnwise/plan".as_ref(),
        ])
        .unwrap();
    // Only the ids of its commits are replaced.
    let saved = include_str!("../../../tests/fixtures/first-release/plan-state.json");
    let commit = regex::Regex::new(r#"("base"|"commit"): "[0-9a-f]{40}""#).unwrap();
    fs::write(
        project.file("state.json"),
        &*commit.replace_all(saved, format!(r#"$1: "{base}""#)),
    )
    .unwrap();

    let waiting = project.resume(&nobody(), gate(GATE), None);
    assert_eq!(stop(&waiting)["question"], "May I drop the table?");
    let saved: Value = serde_json::from_str(saved).unwrap();
    assert_eq!(
        serde_json::to_value(&waiting.steps).unwrap(),
        saved["steps"]
    );

    let summary = project.resume(&competent(), gate(GATE), Some("Keep it."));
    assert!(summary.ok);
    assert_eq!(
        outcomes(&summary),
        [
            (1, GateFailed),
            (2, Rejected),
            (3, Passed),
            (1, Asked),
            (1, Passed)
        ]
    );
}
