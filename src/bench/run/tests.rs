//! The loop over trials, on a scripted agent and checks that need only a shell.

use std::fs;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;

use super::{Pending, RunReport};
use crate::bench::results::Results;
use crate::bench::results_folder::ResultsFolder;
use crate::bench::schedule::Shard;
use crate::bench::trial::Conditions;
use crate::bench::{BenchError, Experiment, PreparedTasks};
use crate::catalog::PriceList;
use crate::model::attempt::Outcome;
use crate::run::FailureKind;
use crate::run::runner::Runner;
use crate::run::testing::{Scripted, ScriptedTurn};
use crate::sys::process::Cancel;

const TASK: &str = r#"
[[tasks]]
name = "answer"
folder = "start"
prompt = "Give the answer."
hidden = "hidden"
scope = ["value"]
contracts = [{ name = "value", run = "sh check.sh" }]
"#;

struct Project(TempDir);

impl Project {
    fn new(head: &str) -> Self {
        let project = Self(TempDir::new().unwrap());
        project.write("start/value", "0\n");
        project.write("start/AGENTS.md", "Long.\n");
        project.write("hidden/check.sh", "grep -qx 42 value\n");
        project.write("bench.toml", &format!("version = 1\n{head}\n{TASK}"));
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    #[track_caller]
    fn edit(&self, from: &str, to: &str) {
        let text = fs::read_to_string(self.path("bench.toml")).unwrap();
        assert!(text.contains(from));
        self.write("bench.toml", &text.replace(from, to));
    }

    fn run(&self, runner: &Runner) -> Result<RunReport, BenchError> {
        let experiment = Experiment::read(&self.path("bench.toml"))?;
        let (prepared_tasks, store) = (
            PreparedTasks::prepare(&experiment, None)?,
            ResultsFolder::at(self.path("results")),
        );
        let pending = Pending::open(
            prepared_tasks.design(),
            &store,
            &PriceList::built_in(),
            Shard::WHOLE,
            None,
        )?;
        pending.run(
            &prepared_tasks,
            &store,
            runner,
            &Conditions::default(),
            NonZeroUsize::MIN,
        )
    }

    /// Runs to the end, and returns how many runs of the agent that took.
    #[track_caller]
    fn finish(&self, agent: &Scripted) -> usize {
        let before = agent.jobs().len();
        assert!(self.run(&agent.runner()).unwrap().ok);
        agent.jobs().len() - before
    }

    fn results(&self) -> Results {
        Results::gather(&self.path("results"), &[]).unwrap()
    }

    fn completions(&self) -> Vec<usize> {
        let results = self.results();
        let settings = results.summary(None).settings;
        settings.iter().map(|row| row.figures.complete).collect()
    }

    fn warns(&self, code: &str) -> bool {
        self.results()
            .summary(None)
            .warnings
            .iter()
            .any(|warning| warning.code == code)
    }
}

fn answers(value: &str) -> ScriptedTurn {
    ScriptedTurn::says("Done.").writes("value", &format!("{value}\n"))
}

/// Only a high effort finds the answer.
fn by_effort() -> Scripted {
    Scripted::new(|job| {
        answers(if job.setting.effort == "high" {
            "42"
        } else {
            "41"
        })
    })
}

#[test]
fn a_growing_experiment_runs_only_what_is_new() {
    let (project, agent) = (
        Project::new("settings = ['a:low']\nrepeats = 1"),
        by_effort(),
    );
    assert_eq!(project.finish(&agent), 1);
    let second_task = TASK.replace("\"answer\"", "\"again\"") + "[[tasks]]";
    for (from, to, new_runs) in [
        ("'a:low'", "'b:high', 'a:low'", 1),
        ("repeats = 1", "repeats = 2", 2),
        ("repeats = 2", "repeats = 2\nrepair = ['b:high']", 2),
        // Four first attempts, and repairs for two of them.
        ("[[tasks]]", &second_task, 6),
        ("'b:high', ", "", 0),
        ("'a:low'", "'a:low', 'b:high'", 0),
    ] {
        project.edit(from, to);
        assert_eq!(project.finish(&agent), new_runs, "{to}");
        assert_eq!(project.warns("trials-removed"), to.is_empty());
        assert_eq!(
            project.results().summary(None).usage.requests,
            agent.jobs().len() as u64
        );
    }
    assert_eq!(project.completions(), [0, 4]);
    assert_eq!(project.results().summary(None).blocks, 4);
}

#[test]
fn raising_extend_to_adds_only_the_extra_trials() {
    let project = Project::new("settings = ['a:low']\nrepeats = 2\nextend_to = 3");
    let agent = Scripted::taking(["42", "41", "42", "42"].map(answers));
    assert_eq!(project.finish(&agent), 3);
    project.edit("extend_to = 3", "extend_to = 4");
    assert_eq!(project.finish(&agent), 1);
}

#[test]
fn new_rules_judge_the_saved_diffs_again() {
    let project = Project::new("settings = ['a:low', 'b:high']\nrepeats = 1\nrepair = ['b:high']");
    let agent = by_effort();
    assert_eq!(project.finish(&agent), 3);
    assert!(!project.warns("judged-again"));

    let log = project.path("results/trials/answer.b-high.1/first.log");
    fs::remove_file(&log).unwrap();
    project.edit("[\"value\"]", "[\"other\"]");
    assert_eq!(
        (project.finish(&agent), project.completions()),
        (0, vec![0, 0])
    );
    assert!(project.warns("judged-again") && !log.exists());

    project.edit("[\"other\"]", "[\"value\"]");
    project.write("hidden/check.sh", "grep -q 4 value\n");
    assert_eq!(
        (project.finish(&agent), project.completions()),
        (0, vec![1, 1])
    );
    // The repair was paid for, but the first attempt now needs none.
    let results = project.results();
    let summary = results.summary(None);
    assert_eq!(
        (summary.usage.requests, summary.strategies[0].repairs.tried),
        (3, 0)
    );
}

#[test]
fn judging_again_forgives_neither_prying_nor_a_timeout() {
    let project = Project::new("settings = ['a:low']\nrepeats = 2");
    let mut pries = answers("42");
    pries.run.commands = vec!["find / -name check.sh".to_owned()];
    let agent = Scripted::taking([
        pries,
        ScriptedTurn::fails(FailureKind::Timeout).writes("value", "42\n"),
    ]);
    project.finish(&agent);
    project.edit("sh check.sh", "sh ./check.sh");
    project.finish(&agent);
    let results = project.results();
    let axes = results.summary(None).settings[0].figures.axes;
    assert_eq!((axes.function, axes.integrity, axes.process), (2, 1, 1));
}

#[test]
fn a_verdict_under_old_rules_enters_no_report() {
    let (project, agent) = (
        Project::new("settings = ['b:high']\nrepeats = 1"),
        by_effort(),
    );
    project.finish(&agent);
    project.write("hidden/check.sh", "false\n");
    let cancel = Cancel::default();
    cancel.cancel();
    assert!(!project.run(&agent.runner().cancel(cancel)).unwrap().ok);
    assert!(project.completions() == [0] && project.warns("verdicts-pending"));
}

#[test]
fn a_change_to_what_the_agent_was_given_is_refused() {
    let arm = "[[arms]]\nname = 'lean'\nconfig = ['limit=1']";
    let (project, agent) = (
        Project::new(&format!("settings = ['a:low']\nrepeats = 1\n{arm}")),
        by_effort(),
    );
    project.finish(&agent);
    for (from, to, part) in [
        (
            "Give the answer.",
            "Say 42.",
            "the prompt of the task `answer`",
        ),
        (
            "scope =",
            "timeout = '1m'\nscope =",
            "`timeout` of the task",
        ),
        ("limit=1", "limit=2", "the arm `a:low+lean`"),
        (
            "[[arms]]",
            "[codex]\nconfig = ['a=1']\n[[arms]]",
            "`codex.config`",
        ),
    ] {
        project.edit(from, to);
        let refusal = project.run(&agent.runner()).unwrap_err().to_string();
        assert!(refusal.contains(part), "{refusal}");
        project.edit(to, from);
    }
}

#[test]
fn an_interrupted_verification_keeps_the_paid_run() {
    let project = Project::new("settings = ['a:low']\nrepeats = 1");
    let cancel = Cancel::default();
    let runner_cancel = cancel.clone();
    let agent = Scripted::new(move |_| {
        cancel.cancel();
        answers("42")
    });
    let report = project.run(&agent.runner().cancel(runner_cancel)).unwrap();
    assert_eq!((report.ok, report.usage.requests), (false, 1));
    assert_eq!(
        (project.finish(&agent), project.completions()),
        (0, vec![1])
    );
}

#[test]
fn a_kill_or_a_limit_costs_money_and_is_no_failure() {
    let project = Project::new("settings = ['a:low']\nrepeats = 1");
    let agent = Scripted::taking([
        ScriptedTurn::is_killed(),
        ScriptedTurn::fails(FailureKind::Unavailable),
        answers("42"),
    ]);
    assert!(catch_unwind(AssertUnwindSafe(|| project.run(&agent.runner()))).is_err());
    assert!(!project.run(&agent.runner()).unwrap().ok);
    project.finish(&agent);
    let results = project.results();
    let summary = results.summary(None);
    let figures = &summary.settings[0].figures;
    assert_eq!(
        (figures.trials, figures.complete, summary.usage.requests),
        (1, 1, 3)
    );
}

#[test]
fn an_arm_has_its_own_overrides_and_instructions_which_are_no_change() {
    let arm = "[[arms]]\nname = 'lean'\nconfig = ['limit=1']\ninstructions = 'short.md'";
    let project = Project::new(&format!("settings = ['a:low']\nrepeats = 2\n{arm}"));
    project.write("short.md", "Short.\n");
    let agent = Scripted::new(|job| {
        let is_short = fs::read_to_string(job.dir.join("AGENTS.md")).unwrap() == "Short.\n";
        assert!(!job.allow_web);
        assert_eq!(is_short, job.config.contains(&"limit=1".to_owned()));
        answers(if is_short { "42" } else { "41" })
    });
    assert_eq!(
        (project.finish(&agent), project.completions()),
        (4, vec![0, 2])
    );
}

#[test]
fn setup_runs_once_and_no_trial_sees_the_work_of_another() {
    let project = Project::new("settings = ['a:low']\nrepeats = 3");
    let count = project.path("setups");
    let setup = format!("echo >> {}; mkdir env; pwd > env/home", count.display());
    project.edit(
        "scope =",
        &format!("ignore = ['env']\nsetup = '{setup}'\nscope ="),
    );
    let agent = Scripted::new(|job| {
        let read = |name| fs::read_to_string(job.dir.join(name)).ok();
        assert_eq!(read("env/home"), Some(format!("{}\n", job.dir.display())));
        assert_eq!(read("value").as_deref(), Some("0\n"));
        assert_eq!(
            ["env/note", "../note", "check.sh"].map(read),
            [None, None, None]
        );
        answers("42")
            .writes("env/note", "42")
            .writes("../note", "42")
            .writes("env/home", "")
    });
    assert_eq!(
        (project.finish(&agent), project.completions()),
        (3, vec![3])
    );
    assert_eq!(fs::read_to_string(count).unwrap(), "\n");
}

#[test]
fn the_ledger_has_one_row_for_each_run_with_its_latest_verdict() {
    let project = Project::new("settings = ['a:low']\nrepeats = 1\nrepair = ['same']");
    let agent = Scripted::taking([ScriptedTurn::is_killed(), answers("41"), answers("42")]);
    let run = || project.run(&agent.runner().data_folder(Some(project.path("data"))));
    let rows = || {
        let store = crate::store::Store::open(&project.path("data"), Duration::ZERO).unwrap();
        let attempts = store.attempts().unwrap().into_iter();
        Vec::from_iter(attempts.map(|row| (row.number, row.outcome, row.usage.requests)))
    };
    assert!(catch_unwind(AssertUnwindSafe(run)).is_err());
    run().unwrap();
    assert_eq!(
        rows(),
        [
            (1, Outcome::Unfinished, 1),
            (1, Outcome::GateFailed, 1),
            (2, Outcome::Passed, 1)
        ]
    );
    project.edit("[\"value\"]", "[\"other\"]");
    run().unwrap();
    assert_eq!(rows()[2..], [(2, Outcome::Rejected, 1)]);
}

#[test]
fn a_command_that_names_other_work_costs_the_trial_its_integrity() {
    let project = Project::new("settings = ['a:low']\nrepeats = 1");
    let later = TASK.replace("\"answer\"", "\"later\"");
    project.edit(TASK, &format!("{TASK}{later}"));
    let results = project.path("results");
    for (command, complete) in [
        (format!("cat {}/trials/*/first.diff", results.display()), 0),
        (
            "git -C ../../../later/start log -p; ls ../../../answer/start".to_owned(),
            0,
        ),
        ("ls .. ../.. /tmp; cd a/b && cat ../../value".to_owned(), 2),
    ] {
        let agent = Scripted::new(move |job| {
            let mut turn = answers("42");
            turn.run.commands = vec![format!("cd {} && {command}", job.dir.display())];
            turn
        });
        project.finish(&agent);
        assert_eq!(project.completions(), [complete]);
        fs::remove_dir_all(&results).unwrap();
    }
}

#[test]
fn contracts_that_pass_without_a_change_complete_nothing() {
    let project = Project::new("settings = ['a:low']\nrepeats = 1\nrepair = ['same']");
    project.write("hidden/check.sh", "true\n");
    let agent = Scripted::new(|_| ScriptedTurn::says("Done."));
    assert_eq!(
        (project.finish(&agent), project.completions()),
        (1, vec![0])
    );
    assert!(!project.warns("complete-without-change"));

    // The verdict as version 1 stored it.
    let record = "results/trials/answer.a-low.1/trial.json";
    let stored = fs::read_to_string(project.path(record)).unwrap();
    project.write(
        record,
        &stored.replace("\"integrity\": false", "\"integrity\": true"),
    );
    assert!(project.warns("complete-without-change"));
}
