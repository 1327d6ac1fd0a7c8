//! Runs that end early, and how they go on.

use std::process::{Child, Stdio};

use serde_json::json;

use super::*;
use crate::lab::{fail, hang, out_of_quota};
use crate::support::BINARY;

/// Starts a run, and returns once it has saved one trial and paid for a request of the next.
fn run_until_stuck(lab: &Lab) -> Child {
    lab.script(
        "/root",
        [
            shell(SOLVE),
            say("Done."),
            shell("echo half$((1))way"),
            hang(),
        ],
    );
    let mut command = lab.command(BINARY);
    // A killed run cannot remove its copies.
    command.env("TMPDIR", lab.path("home"));
    command
        .args(["bench", "run", FILE, "--out", "results"])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let child = command.spawn().unwrap();
    lab.wait_for(|wire| wire.mentions("half1way"));
    child
}

#[test]
#[ignore = "needs Codex"]
fn after_a_kill_no_finished_trial_is_paid_for_again() {
    for signal in ["KILL", "INT"] {
        let lab = lab(&[COSTLY], "repeats = 2");
        let mut child = run_until_stuck(&lab);
        run(&lab, &[])
            .exits(2)
            .says("another `bench run` is writing");
        let kill = format!("kill -{signal} {}", child.id());
        lab.finish(lab.command("sh").args(["-c", &kill])).success();
        assert!(!child.wait().unwrap().success());

        lab.clear_wire();
        lab.respond(only_costly_solves);
        assert_eq!(run(&lab, &["--json"]).success().json()["resumed"], 1);
        assert_eq!(openings(&lab).len(), 1);
        let report = report(&lab);
        assert_eq!(report["settings"][0]["complete"], 2);
        // The request of the attempt that was cut short is in the total, and in no setting's.
        assert_eq!(
            [
                &report["usage"]["requests"],
                &report["settings"][0]["usage"]["requests"]
            ],
            [5, 4],
            "{signal}"
        );
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_changed_experiment_is_refused_and_prices_stay_frozen() {
    let lab = lab(&[COSTLY], "repeats = 1");
    lab.respond(only_costly_solves);
    run(&lab, &[]).success();
    for (from, to, words) in [
        (
            "Give the answer.",
            "Say 42.",
            "the prompt of the task `answer`",
        ),
        ("scope =", "setup = 'true'\nscope =", "`setup`"),
    ] {
        edit(&lab, from, to);
        run(&lab, &[]).exits(2).says(words);
        edit(&lab, to, from);
    }

    edit(
        &lab,
        "version = 1",
        "# A comment changes nothing.\nversion = 1",
    );
    let raised = "version = 1\n[[price]]\nmodels = ['gpt-6.1-sol']\ninput = 900\noutput = 900\n";
    lab.write("home/.codex/spawnwise-prices.toml", raised);
    let cost = run(&lab, &["--repeats", "2", "--json"]).success().json()["usage"]["cost_usd"]
        .as_f64()
        .unwrap();
    assert_eq!(openings(&lab).len(), 2);
    let usage = lab.usage();
    let expected =
        ((usage.input - usage.cached) * 20 + usage.cached + usage.output * 100) as f64 / 1e7;
    assert!((cost - expected).abs() < 1e-9, "{cost} is not {expected}");
}

#[test]
#[ignore = "needs Codex"]
fn a_budget_stops_before_the_trial_that_it_could_not_pay_for() {
    let lab = lab(&[COSTLY], "repeats = 1");
    lab.respond(only_costly_solves);
    let one = run(&lab, &["--json"]).success().json()["usage"]["cost_usd"]
        .as_f64()
        .unwrap();

    let budget = format!("{:.6}", one * 2.5);
    let stopped = run(&lab, &["--repeats", "4", "--budget-usd", &budget, "--json"])
        .success()
        .json();
    assert_eq!(
        (&stopped["finished"], &stopped["stopped"]["kind"]),
        (&json!(2), &json!("budget"))
    );
    assert_eq!(openings(&lab).len(), 2);
    assert_eq!(run(&lab, &["--json"]).success().json()["finished"], 4);
}

#[test]
#[ignore = "needs Codex"]
fn a_budget_does_not_begin_an_expensive_setting_on_what_a_cheap_one_left() {
    let lab = lab(&[CHEAP], &format!("repeats = 1\nrepair = ['{COSTLY}']"));
    lab.respond(only_costly_solves);
    run(&lab, &["--budget-usd", "0.01"])
        .success()
        .says("is less than the next attempt")
        .says("with a higher `--budget-usd`");
    assert_eq!(openings(&lab).len(), 1);
}

#[test]
#[ignore = "needs Codex"]
fn an_outage_is_retried_or_left_out_and_never_a_failure() {
    let lab = lab(&[CHEAP, COSTLY], "repeats = 1");
    lab.respond(|_| fail(401));
    run(&lab, &[]).exits(2).says("login refused");
    assert_eq!(column(&report(&lab)["settings"], "/trials"), json!([0, 0]));

    lab.respond(|wire| {
        if wire.setting() == CHEAP {
            fail(503)
        } else {
            does(wire, SOLVE)
        }
    });
    run(&lab, &[]).exits(1).says("1 of 2 trials");
    assert_eq!(
        column(&report(&lab)["left_out"], "/setting"),
        json!([CHEAP])
    );
    lab.run(&["bench", "report", "results"])
        .success()
        .says("left out after");

    lab.script("/root", [fail(503)]);
    lab.respond(|wire| does(wire, SOLVE));
    run(&lab, &[]).success().says("trying again");
    assert_eq!(
        column(&report(&lab)["settings"], "/complete"),
        json!([1, 1])
    );
}

#[test]
#[ignore = "needs Codex"]
fn a_setup_that_fails_now_and_then_is_an_outage_too() {
    let lab = lab(&[COSTLY], "repeats = 1");
    // Validation takes four copies and the agent one, so this fails in the first that verifies.
    edit(&lab, "repeats = 1", "repeats = 1\nreuse_setup = false");
    edit(
        &lab,
        "scope =",
        "setup = 'echo >> ~/copies; test $(wc -l < ~/copies) != 6'\nscope =",
    );
    lab.respond(only_costly_solves);
    run(&lab, &[])
        .success()
        .says("the setup command of `answer` failed");
    let report = report(&lab);
    assert_eq!(report["settings"][0]["complete"], 1);
    assert_eq!(report["usage"]["input_tokens"], lab.usage().input);
    assert_eq!(openings(&lab).len(), 1);
}

#[test]
#[cfg(unix)]
#[ignore = "needs Codex"]
fn a_stop_during_verification_keeps_the_run_that_was_paid_for() {
    for signal in ["INT", "KILL"] {
        let lab = lab(&[COSTLY], "repeats = 1");
        // The check signals spawnwise, its parent, the first time that it meets the agent's work.
        let stop = format!(
            "if test -f src/mark && mkdir ~/stopped; then kill -{signal} $PPID; sleep 9; fi"
        );
        edit(&lab, "sh tests/suite.sh", &stop);
        lab.respond(|wire| does(wire, &format!("{SOLVE}; touch src/mark")));
        let mut command = lab.command(BINARY);
        command
            .env("TMPDIR", lab.path("home"))
            .args(["bench", "run", FILE, "--out", "results"]);
        assert!(!command.output().unwrap().status.success());
        assert_eq!(report(&lab)["usage"]["requests"], 2);

        run(&lab, &["--dry-run"])
            .success()
            .says("To run 0 trials")
            .says("the saved diffs of 1 trial");
        run(&lab, &[]).success();
        assert_eq!(
            (
                &report(&lab)["settings"][0]["complete"],
                openings(&lab).len()
            ),
            (&json!(1), 1)
        );
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_used_up_quota_stops_the_run_and_is_no_failure() {
    let lab = lab(&[COSTLY], "repeats = 2");
    lab.script("/root", [shell(HALF_SOLVE)]);
    lab.respond(|_| out_of_quota());
    run(&lab, &[]).exits(2).says("out of quota");
    let report = report(&lab);
    assert_eq!(
        [
            &report["settings"][0]["trials"],
            &report["usage"]["requests"]
        ],
        [0, 1]
    );
}
