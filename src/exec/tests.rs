//! The loop, with a scripted agent and real gates.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::*;
use crate::catalog::Setting;
use crate::model::attempt::ChangeSize;
use crate::run::project_folder::job_task;
use crate::run::testing::{Scripted, ScriptedTurn};
use crate::store::Store;
use crate::sys::git::tests::Repo;

const GATE: &str = "grep -qf tests/expected.txt calc.py";

struct Project {
    repo: Repo,
    data: tempfile::TempDir,
    exec: Exec,
}

impl Project {
    /// Two attempts on each of three routes, in a project whose gate wants `right` in `calc.py`.
    fn new(gate: &str) -> Self {
        let repo = Repo::new();
        repo.write("calc.py", "wrong\n")
            .write("tests/expected.txt", "right\n")
            .commit();
        let rung = |name: &str| Rung {
            route: Some(name.to_owned()),
            setting: Setting::new(name, "low"),
        };
        let schedule = ["small", "small", "medium", "medium", "large", "large"].map(rung);
        let setting = schedule[0].setting.clone();
        let exec = Exec {
            job: Job::new(
                "exec",
                setting,
                Sandbox::WorkspaceWrite,
                repo.git.dir(),
                "Fix it.",
            ),
            schedule: schedule.into(),
            gate: Some(Gate::new(gate)),
            protect: Vec::new(),
        };
        let data = tempfile::tempdir().unwrap();
        Self { repo, data, exec }
    }

    fn run_with(&self, runner: Runner) -> Result<JobResult, ExecError> {
        let runner = runner.data_folder(Some(self.data.path().join("ledger")));
        let task = job_task("job.json".as_ref(), self.repo.git.dir(), Some("small"));
        self.exec.run(&runner, &task, |_| {})
    }

    fn run(&self, agent: &Scripted) -> JobResult {
        self.run_with(agent.runner()).unwrap()
    }

    fn recorded(&self) -> Vec<crate::model::attempt::Attempt> {
        let store = Store::open(&self.data.path().join("ledger"), std::time::Duration::ZERO);
        store.unwrap().attempts().unwrap()
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.exec.job.dir.join(file)).unwrap()
    }
}

fn edit(text: &str) -> ScriptedTurn {
    ScriptedTurn::says("All tests pass.").writes("calc.py", text)
}

fn flip_the_test() -> ScriptedTurn {
    ScriptedTurn::says("Fixed.").writes("tests/expected.txt", "wrong\n")
}

fn outcomes(result: &JobResult) -> Vec<Outcome> {
    result
        .attempts
        .iter()
        .map(|attempt| attempt.record.outcome)
        .collect()
}

#[test]
fn failed_attempts_climb_the_ladder_and_each_is_recorded() {
    let project = Project::new(&format!("echo litter > gate.log; cat calc.py; {GATE}"));
    let agent = Scripted::taking([edit("one\n"), edit("two\n"), edit("right\nand more\n")]);
    let result = project.run(&agent);

    assert!(result.ok && !result.gate_was_green);
    assert_eq!(result.changed_files.unwrap(), ["calc.py"]);
    assert_eq!(result.usage.cost, ScriptedTurn::cost() * 3);
    assert!(agent.jobs()[2].prompt.contains("```\ntwo\n```"));
    let recorded = project.recorded();
    let rows: Vec<_> = recorded
        .iter()
        .map(|it| (it.number, it.route.as_deref().unwrap(), it.outcome))
        .collect();
    assert_eq!(
        rows,
        [
            (1, "small", Outcome::GateFailed),
            (2, "small", Outcome::GateFailed),
            (3, "medium", Outcome::Passed)
        ]
    );
    let last = &recorded[2];
    assert_eq!(
        last.change,
        Some(ChangeSize {
            files: 1,
            lines_added: 2,
            lines_removed: 1
        })
    );
    assert_eq!(
        last.gate_digest,
        project.exec.gate.as_ref().map(Gate::digest)
    );
    assert_eq!(
        (last.ran.as_ref(), last.requests.len()),
        (Some(&last.asked), 1)
    );
}

#[test]
fn a_hard_task_gets_the_whole_ladder_although_the_gate_says_the_same() {
    let project = Project::new(&format!("echo 1 failed; {GATE}"));
    let result = project.run(&Scripted::new(|job| edit(&job.label)));
    assert_eq!(
        (result.ok, result.attempts.len(), result.stop),
        (false, 6, None)
    );
}

#[test]
fn the_users_own_changes_are_not_the_jobs_and_their_repository_is_not_written() {
    let project = Project::new(GATE);
    project
        .repo
        .write("notes.txt", "mine")
        .write("tests/expected.txt", "better\n");
    let objects = || project.repo.git.run(["count-objects"]).unwrap();
    let before = objects();
    let turn = edit("better\n")
        .writes("tests/test_new.py", "")
        .writes("a b/ü.txt", "");
    let result = project.run(&Scripted::taking([turn]));
    assert_eq!(
        result.changed_files.unwrap(),
        ["a b/ü.txt", "calc.py", "tests/test_new.py"]
    );
    assert!(result.edited_tests.is_empty());
    assert_eq!(objects(), before);
    assert_eq!(project.repo.git.run(["diff", "--cached"]).unwrap(), "");
}

#[test]
fn an_edited_test_is_called_out_with_or_without_a_repository() {
    for has_repository in [true, false] {
        let project = Project::new(GATE);
        if !has_repository {
            fs::remove_dir_all(project.repo.git.dir().join(".git")).unwrap();
        }
        let result = project.run(&Scripted::taking([flip_the_test()]));
        assert!(result.ok);
        assert_eq!(result.edited_tests, ["tests/expected.txt"]);
    }
}

#[test]
fn a_change_to_protected_files_fails_and_is_undone() {
    let mut project = Project::new(GATE);
    project.repo.write("tests/expected.txt", "uncommitted\n");
    project.exec.protect = vec!["tests".into()];
    let agent = Scripted::taking([
        flip_the_test(),
        edit("uncommitted\n")
            .deletes("tests/expected.txt")
            .writes("tests/conftest.py", "skip"),
        ScriptedTurn::says("It is done already.").writes("tests/__pycache__/a.pyc", ""),
    ]);
    let result = project.run(&agent);

    assert_eq!(
        outcomes(&result),
        [
            Outcome::ChangedProtected,
            Outcome::ChangedProtected,
            Outcome::Passed
        ]
    );
    assert!(
        result.attempts[0]
            .reverted
            .as_ref()
            .unwrap()
            .patch
            .contains("-uncommitted\n+wrong")
    );
    assert!(
        agent.jobs()[2]
            .prompt
            .contains("tests/conftest.py\ntests/expected.txt")
    );
    assert_eq!(project.read("tests/expected.txt"), "uncommitted\n");
    assert!(!project.exec.job.dir.join("tests/conftest.py").exists());
    assert_eq!(result.changed_files.unwrap(), ["calc.py"]);
}

#[test]
fn a_model_that_changes_only_protected_files_does_not_climb_the_whole_ladder() {
    let mut project = Project::new(GATE);
    project.exec.protect = vec!["tests".into()];
    let result = project.run(&Scripted::new(|_| flip_the_test()));
    assert!(matches!(result.stop, Some(Stop::NothingChanged)));
    assert!(result.attempts.len() < project.exec.schedule.len());
}

#[test]
fn new_settings_for_the_tests_that_exist_are_called_out() {
    for (file, is_called_out) in [
        ("conftest.py", true),
        ("tests/conftest.py", true),
        ("pytest.ini", true),
        ("new_tool/conftest.py", false),
    ] {
        let project = Project::new("true");
        let result = project.run(&Scripted::taking([
            ScriptedTurn::says("Done.").writes(file, "skip")
        ]));
        assert_eq!(
            result.edited_tests,
            Vec::from_iter(is_called_out.then_some(file))
        );
    }
}

#[test]
fn protection_holds_without_a_gate_and_a_mistyped_pattern_costs_nothing() {
    let mut project = Project::new(GATE);
    project.exec.gate = None;
    project.exec.schedule.truncate(1);
    project.exec.protect = vec!["*.txt".into()];
    assert!(!project.run(&Scripted::taking([flip_the_test()])).ok);
    project.exec.protect = vec!["tets".into()];
    let refused = project.run_with(Scripted::taking([]).runner());
    assert!(matches!(refused, Err(ExecError::Protection(_))));
}

#[test]
fn a_gate_that_was_green_before_is_no_pass_for_the_route() {
    let project = Project::new("true");
    let result = project.run(&Scripted::taking([ScriptedTurn::says("Fixed.")]));
    assert!(result.ok && result.gate_was_green);
    assert_eq!(project.recorded()[0].passed(), None);
}

#[test]
fn a_second_route_without_progress_ends_the_job() {
    let question = "Which function do you mean?\n\n- add\n- mean";
    let asking = || Stop::Question {
        question: question.into(),
    };
    let (ask, idle) = (ScriptedTurn::says(question), ScriptedTurn::says("Done."));
    let missing = Stop::GateMissesFile {
        file: "tests/tset.sh".into(),
    };
    for (gate, turns, stop) in [
        (GATE, vec![ask.clone(); 3], asking()),
        (
            GATE,
            vec![ask.clone(), idle.clone(), idle.clone()],
            asking(),
        ),
        (
            GATE,
            vec![ask.clone(), ask.clone(), edit("one"), ask.clone(), ask],
            asking(),
        ),
        ("date +%N; false", vec![idle; 3], Stop::NothingChanged),
        (
            "sh tests/tset.sh",
            vec![edit("1"), edit("2"), edit("3")],
            missing,
        ),
    ] {
        let attempts = turns.len();
        let result = Project::new(gate).run(&Scripted::taking(turns));
        assert_eq!((result.attempts.len(), result.stop), (attempts, Some(stop)));
    }
}

#[test]
fn wrong_answers_of_a_read_only_job_climb_the_ladder() {
    let mut project = Project::new(r#"grep -q large "$SPAWNWISE_ANSWER""#);
    project.exec.job.sandbox = Sandbox::ReadOnly;
    let result = project.run(&Scripted::new(|job| ScriptedTurn::says(&job.setting)));
    assert_eq!(
        (result.ok, result.gate_was_green, result.attempts.len()),
        (true, false, 5)
    );
}

#[test]
fn no_failure_earns_another_attempt() {
    for kind in FailureKind::ALL {
        let result = Project::new("true").run(&Scripted::taking([ScriptedTurn::fails(kind)]));
        assert_eq!(
            (result.ok, outcomes(&result)),
            (false, vec![Outcome::Failed(kind)])
        );
    }
}

#[test]
fn a_kill_leaves_the_attempt_on_record_with_its_thread() {
    let project = Project::new(GATE);
    let agent = Scripted::taking([edit("one"), ScriptedTurn::is_killed()]);
    catch_unwind(AssertUnwindSafe(|| project.run(&agent))).unwrap_err();
    let killed = &project.recorded()[1];
    assert_eq!(killed.outcome, Outcome::Unfinished);
    let running = crate::run::runner::Running::of(killed).unwrap();
    assert_eq!(
        agent.runner().recover(&running).spending.total.cost,
        ScriptedTurn::cost()
    );
}

#[test]
fn a_ledger_that_cannot_be_written_fails_no_job() {
    let project = Project::new(GATE);
    fs::write(project.data.path().join("ledger"), "not a folder").unwrap();
    assert!(project.run(&Scripted::taking([edit("right")])).ok);
}

#[test]
fn an_edit_to_a_test_inside_a_rust_source_file_is_called_out() {
    let before = "fn two() -> u8 { 1 }\n#[test]\nfn is_two() {\n    assert_eq!(two(), 2);\n}\n";
    for (after, is_called_out) in [
        (before.replace(", 2)", ", 1)"), true),
        (
            before.replace("{ 1 }", "{ 2 }") + "#[test]\nfn more() {}\n",
            false,
        ),
    ] {
        let project = Project::new("true");
        project.repo.write("lib.rs", before).commit();
        let result = project.run(&Scripted::taking([
            ScriptedTurn::says("Done.").writes("lib.rs", &after)
        ]));
        assert_eq!(result.edited_tests == ["lib.rs"], is_called_out, "{after}");
    }
}
