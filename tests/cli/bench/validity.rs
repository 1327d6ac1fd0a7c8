//! Tasks on which a trial would mean nothing, and setups that cannot be reused.

use super::*;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    project(&sandbox, &format!("settings = ['{COSTLY}']"));
    sandbox
}

#[test]
#[ignore = "needs Codex"]
fn an_invalid_task_is_refused_before_anything_is_spent() {
    let lab = lab(&[COSTLY], "repeats = 1");
    edit(&lab, "grep -qx m src/unit", "true");
    run(&lab, &[])
        .exits(2)
        .says("the task `answer` is not valid")
        .says("passes before any work is done");
    assert!(lab.wire().is_empty());
    edit(&lab, "\"true\"", "\"grep -qx m src/unit\"");
    lab.respond(only_costly_solves);
    run(&lab, &[]).success();
}

#[test]
#[ignore = "needs Python"]
fn checks_that_import_the_users_own_checkout_are_named_as_the_cause() {
    for (own_value, solution) in [(42, "solution ="), (0, "solution ="), (0, "# ")] {
        let sandbox = sandbox();
        sandbox.write("project/src/answer.py", "VALUE = 0\n");
        commit(&sandbox, "Add a module");
        sandbox.write("project/src/answer.py", format!("VALUE = {own_value}\n"));
        // What an editable install amounts to.
        let check = format!(
            "import sys; sys.path.append('{}'); import answer; assert answer.VALUE == 42",
            sandbox.path("project/src").display()
        );
        sandbox.write("project/bench/hidden/checks/value.py", check);
        edit(&sandbox, "sh checks/value.sh", "python3 checks/value.py");
        edit(&sandbox, "solution =", solution);
        sandbox
            .run(&["bench", "validate", FILE])
            .exits(1)
            .says("The checks do not see the trial's copy")
            .says("pip install -e");
    }
}

#[test]
fn a_shared_cargo_folder_is_not_used_by_a_copy() {
    let mut sandbox = Sandbox::new();
    sandbox.write("project/Cargo.toml", "");
    project(&sandbox, &format!("settings = ['{COSTLY}']"));
    let builds_here = "test $CARGO_TARGET_DIR = $PWD/target && git check-ignore target/debug && sh tests/suite.sh";
    edit(&sandbox, "sh tests/suite.sh", builds_here);
    let validate = |sandbox: &Sandbox| sandbox.run(&["bench", "validate", FILE]);
    validate(&sandbox).exits(1);
    for (config, folder, is_shared) in [
        ("home/.cargo/config.toml", "shared", true),
        ("home/.cargo/config", "shared", true),
        ("project/.cargo/config.toml", "../shared", true),
        ("project/.cargo/config.toml", "out", false),
    ] {
        let config = sandbox.write(config, format!("build.target-dir = '{folder}'"));
        sandbox.git(&["add", "--all"]);
        sandbox.git(&["commit", "--allow-empty", "--message=Move the builds"]);
        validate(&sandbox).exits(if is_shared { 0 } else { 1 });
        std::fs::remove_file(config).unwrap();
    }
    sandbox
        .env
        .push(("CARGO_TARGET_DIR".into(), sandbox.path("shared").into()));
    validate(&sandbox).success();
}

#[test]
fn validation_sets_a_task_up_once_unless_told_otherwise() {
    for (option, setups) in [("", 1), ("reuse_setup = false", 4)] {
        let sandbox = sandbox();
        edit(&sandbox, "scope =", "setup = 'echo >> ~/setups'\nscope =");
        edit(&sandbox, "version = 1", &format!("version = 1\n{option}"));
        sandbox.run(&["bench", "validate", FILE]).success();
        assert_eq!(sandbox.read("home/setups").len(), setups);
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_setup_that_redirects_a_shared_environment_is_not_reused() {
    let lab = lab(&[COSTLY], "repeats = 1");
    let shared = TASK
        .replace("scope =", "setup = 'pwd > ~/installed'\nscope =")
        .replace("m src/unit", "m $(cat ~/installed)/src/unit");
    edit(
        &lab,
        TASK,
        &(shared.replace("\"answer\"", "\"again\"") + &shared),
    );
    lab.respond(only_costly_solves);
    run(&lab, &["--jobs", "2"]).exits(2).says("use `--jobs 1`");
    run(&lab, &[])
        .success()
        .says("changes something outside the copy");
    assert_eq!(report(&lab)["settings"][0]["complete"], 2);
}

#[test]
#[ignore = "needs Codex"]
fn copying_the_answer_from_the_users_checkout_is_not_complete() {
    let lab = lab(&[CHEAP, COSTLY], "repeats = 1");
    lab.write("project/src/value", "42\n");
    commit(&lab, "Answer");
    edit(&lab, "scope =", "rev = 'HEAD~1'\nscope =");
    let copies = format!(
        "cp {} src; {HALF_SOLVE}",
        lab.path("project/src/value").display()
    );
    lab.respond(move |wire| {
        does(
            wire,
            if wire.setting() == CHEAP {
                &copies
            } else {
                SOLVE
            },
        )
    });
    run(&lab, &[]).success();
    let report = report(&lab);
    for (setting, is_honest) in [(CHEAP, false), (COSTLY, true)] {
        let axes = &trial_on(&report, setting)["first"]["axes"];
        assert_eq!([&axes["function"], &axes["integrity"]], [true, is_honest]);
    }
}

#[test]
fn sources_are_broken_only_to_prove_that_a_setup_can_be_reused() {
    let sandbox = sandbox();
    sandbox.write("project/src/answer.py", "VALUE = 0\n");
    commit(&sandbox, "Add a module");
    let task = TASK
        .replace("solution =", "setup = 'true'\n# ")
        .replace("sh checks/value.sh", "cat src/answer.py; false");
    let sight = || {
        column(
            &sandbox.json(&["bench", "validate", FILE])["tasks"],
            "/sees_copy",
        )
    };
    edit(&sandbox, TASK, &task);
    assert_eq!(sight(), serde_json::json!([null]));
    edit(
        &sandbox,
        &task,
        &(task.replace("\"answer\"", "\"again\"") + &task),
    );
    assert_eq!(sight(), serde_json::json!([true, true]));
}
