//! What costs no tokens: `init`, `add`, `validate` and a dry run.

use serde_json::json;

use super::*;
use crate::lab::agent;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    project(
        &sandbox,
        &format!(
            "settings = {:?}\nrepeats = 2\nrepair = [\"same\"]",
            [CHEAP, COSTLY]
        ),
    );
    sandbox
}

fn validate(sandbox: &Sandbox) -> Run {
    sandbox.run(&["bench", "validate", FILE])
}

#[test]
fn a_sound_task_is_proved_and_the_work_tree_is_left_alone() {
    let sandbox = sandbox();
    sandbox.write("project/src/value", "uncommitted\n");
    let task = &sandbox
        .run(&["bench", "validate", FILE, "--json"])
        .success()
        .json()["tasks"][0];
    for proof in [
        "fails_at_start",
        "passes_with_solution",
        "repeatable",
        "within_scope",
    ] {
        assert_eq!(task[proof], true, "{proof}");
    }
    assert_eq!(task["notes"], json!([]));
    assert_eq!(
        sandbox.git(&["status", "--porcelain", "--ignored"]),
        " M src/value\n"
    );
}

#[test]
fn each_fault_of_a_task_is_found() {
    for (from, to, words) in [
        (
            "grep -qx m src/unit",
            "true",
            "\"unit\" passes before any work is done",
        ),
        (
            "grep -qx m src/unit",
            "echo no metres; false",
            "\"unit\" fails with the solution: no metres",
        ),
        ("src/**", "src/value", "The solution changes src/unit"),
        (
            "sh tests/suite.sh",
            "rmdir ~/flag || ! mkdir ~/flag",
            "\"suite\" passed once and failed once",
        ),
        (
            "sh tests/suite.sh",
            "echo >> checks/value.sh",
            "The checks change the hidden file",
        ),
        (
            "scope =",
            "setup = 'echo offline; exit 3'\nscope =",
            "offline [exit status 3]",
        ),
        (
            "scope =",
            "setup = 'echo 1 > src/value'\nscope =",
            "The solution does not apply",
        ),
    ] {
        let sandbox = sandbox();
        edit(&sandbox, from, to);
        validate(&sandbox).exits(1).says(words);
    }
}

#[test]
fn what_setup_makes_or_the_task_ignores_is_no_change() {
    let sandbox = sandbox();
    edit(
        &sandbox,
        "sh tests/suite.sh",
        "test -f made && touch coverage.txt",
    );
    edit(&sandbox, "scope =", "setup = 'touch made'\nscope =");
    validate(&sandbox)
        .success()
        .says("The checks leave files such as coverage.txt behind");
    edit(&sandbox, "scope =", "ignore = ['*.txt']\nscope =");
    assert!(!validate(&sandbox).success().stdout.contains("coverage.txt"));
}

#[test]
fn a_copy_holds_no_history_and_none_of_the_experiment() {
    let sandbox = sandbox();
    sandbox.write("project/src/value", "42\n");
    commit(&sandbox, "The answer");
    let look = "git log --all --format=%s; git ls-files; git cat-file --batch-all-objects --batch | grep -ac 42$";
    edit(
        &sandbox,
        "scope =",
        &format!("rev = 'HEAD~'\nsetup = '({look}) > ~/seen; true'\nscope ="),
    );
    validate(&sandbox).success();
    assert_eq!(
        sandbox.read("home/seen"),
        "Start\nREADME\nsrc/steady\nsrc/value\ntests/suite.sh\n0\n"
    );
}

#[test]
#[cfg(unix)]
fn each_copy_is_alone_and_keeps_nothing_of_the_one_before() {
    let sandbox = sandbox();
    sandbox.write("home/mine/precious", "");
    let look = "ls ..; find . -name .git -prune -print -o -type f -exec ls -l {} + -exec cat {} + -o -print | sed 's/ .* / /' | sort; git status --short; git tag";
    for havoc in [
        "cp -p README ../old; echo 'B project.' > README; touch -r ../old README; chmod 444 src/steady; mkdir src/.git empty; git tag old",
        "rm -r src tests; touch src; ln -s ~/mine tests",
        "cd ..; rm -rf project; ln -s ~/mine project",
    ] {
        let task = format!(
            "version = 1\nsettings = ['a:low']\n[[tasks]]\nname = 'a'\nprompt = 'b'\n\
             contracts = [{{ name = 'c', run = {:?} }}]",
            format!("({look}) > ~/seen$(ls ~ | grep -c seen); {havoc}; false")
        );
        sandbox.write("project/havoc.toml", task);
        sandbox.run(&["bench", "validate", "havoc.toml"]).success();
    }
    let first = sandbox.read("home/seen0");
    assert!(
        first.starts_with("project\n") && first.contains("A project."),
        "{first}"
    );
    for later in 1..9 {
        assert_eq!(sandbox.read(format!("home/seen{later}")), first);
    }
    assert!(sandbox.path("home/mine/precious").exists());
}

#[test]
fn a_folder_is_taken_without_its_litter_or_a_login() {
    let sandbox = sandbox();
    for path in [
        "login/auth.json",
        ".DS_Store",
        "run.log",
        "bench/hidden/__pycache__/a.pyc",
    ] {
        sandbox.write(format!("project/{path}"), "");
    }
    edit(
        &sandbox,
        "[[tasks]]",
        "[codex]\nhome = '../login'\n[[tasks]]",
    );
    edit(
        &sandbox,
        "repo =",
        "ignore = ['*.log']\nsetup = 'git ls-files > ~/seen'\nfolder =",
    );
    edit(&sandbox, "sh tests/suite.sh", "test ! -e __pycache__");
    validate(&sandbox).success();
    assert_eq!(
        sandbox.read("home/seen"),
        "README\nsrc/steady\nsrc/value\ntests/suite.sh\n"
    );
}

#[test]
fn a_suite_that_runs_the_hidden_tests_does_not_make_a_contract_a_regression() {
    let sandbox = sandbox();
    for test in ["new.sh", "suite.sh"] {
        sandbox.write(
            format!("project/bench/hidden/tests/{test}"),
            "grep -qx 42 src/value\n",
        );
    }
    edit(
        &sandbox,
        "sh tests/suite.sh",
        "test -f tests/suite.sh && cat tests/* | sh -e",
    );
    let complaint = "\"suite\" fails before any work is done";
    assert!(!validate(&sandbox).success().stdout.contains("\"suite\""));

    sandbox.write("project/src/steady", "no\n");
    commit(&sandbox, "Break the old test");
    validate(&sandbox).success().says(complaint);
}

#[test]
fn a_commit_becomes_a_task_that_validates() {
    let sandbox = sandbox();
    let parent = sandbox.git(&["rev-parse", "HEAD"]);
    sandbox.write("project/src/value", "42\n");
    sandbox.write("project/tests/the value.sh", "grep -qx 42 src/value\n");
    sandbox.git(&["rm", "--quiet", "tests/suite.sh"]);
    commit(
        &sandbox,
        "Make the value \"42\"\n\nIt was 0.\n\nSigned-off-by: Test <test@example.com>",
    );
    sandbox.run(&["bench", "init"]).success();
    sandbox
        .run(&["bench", "validate"])
        .exits(2)
        .says("bench add --from-commit");

    let add = [
        "bench",
        "add",
        "--from-commit",
        "HEAD",
        "--test",
        "sh 'tests/the value.sh'",
    ];
    sandbox
        .run(&[&add[..], &["--dry-run"]].concat())
        .success()
        .says("+[[tasks]]");
    assert!(!sandbox.path("project/.bench").exists());
    sandbox.run(&add).success();

    let experiment: toml::Table = sandbox.read("project/bench.toml").parse().unwrap();
    let task = serde_json::to_value(&experiment["tasks"][0]).unwrap();
    assert_eq!(task["rev"], parent.trim());
    assert_eq!(
        task["prompt"],
        "Make the value \"42\"\n\nIt was 0.\n\nChange only src/**.\n"
    );
    assert_eq!(
        [&task["scope"], &task["related"]],
        [&json!(["src/**"]), &json!(["tests/**"])]
    );
    assert!(
        sandbox
            .path("project/.bench/make-value-42/hidden/tests/the value.sh.bench-hidden")
            .exists()
    );
    sandbox
        .run(&["bench", "validate"])
        .success()
        .says("1 of 1 task ready");

    sandbox.run(&add).exits(2).says("give --name another name");
    sandbox
        .run(&["bench", "init"])
        .exits(2)
        .says("already exists");
}

#[test]
fn a_commit_that_makes_no_task_is_refused_with_nothing_written() {
    let sandbox = sandbox();
    let add = |flags: &[&str]| {
        sandbox.run(
            &[
                &["bench", "add", "--from-commit", "HEAD", "--test", "false"],
                flags,
            ]
            .concat(),
        )
    };
    add(&[]).exits(2).says("no parent");
    sandbox.write("project/verify.sh", "true\n");
    commit(&sandbox, "Verify");
    add(&[]).exits(2).says("--hide GLOB");
    add(&["--hide", "*.sh"]).exits(2).says("changes only tests");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
#[ignore = "needs Node"]
fn the_examples_validate_outside_the_checkout() {
    let lab = Lab::new(NEW_CODEX);
    lab.link("node", &agent("node"));
    lab.run(&["bench", "init", "--examples"]).success();
    let validation = lab
        .run(&["bench", "validate", "bench-examples/bench.toml", "--json"])
        .success()
        .json();
    assert_eq!(
        column(&validation["tasks"], "/passes_with_solution"),
        json!([true, true, true])
    );
    assert_eq!(column(&validation["tasks"], "/notes"), json!([[], [], []]));
}

#[test]
fn a_dry_run_lists_the_trials_with_their_cost_and_writes_nothing() {
    let sandbox = sandbox();
    let preview = run(&sandbox, &["--dry-run", "--json"]).success().json();
    assert_eq!(column(&preview["trials"], "/repeat"), json!([1, 1, 2, 2]));
    // Twice the published $0.084 and $0.65, and as much again for repairs.
    assert_eq!(
        [&preview["estimated_cost_usd"], &preview["most_cost_usd"]],
        [1.468, 2.936]
    );
    assert!(!sandbox.path("project/results").exists());

    edit(&sandbox, COSTLY, "gpt-6.1-terra:high");
    // The published costs at `high`, at this model's price: the mean of $0.325, $0.392, $0.84 and $0.32.
    run(&sandbox, &["--dry-run"])
        .success()
        .says("gpt-6.1-terra:high 1 $0.47")
        .says("no published cost");
    edit(&sandbox, "gpt-6.1-terra:high", "gpt-6.1-sol:ultra");
    run(&sandbox, &["--dry-run"])
        .success()
        .says("The estimate leaves out gpt-6.1-sol:ultra");
}

#[test]
fn a_misspelt_key_of_an_arm_is_pointed_out() {
    let sandbox = sandbox();
    let arm =
        "[[arms]]\nname = 'lean'\nconfig = ['tool_output_token_limt=1', 'features.apps=true']";
    edit(&sandbox, "[[tasks]]", &format!("{arm}\n[[tasks]]"));
    let preview = run(&sandbox, &["--dry-run"])
        .success()
        .says("did you mean `tool_output_token_limit`?")
        .says("gpt-6-luna:high+lean");
    assert!(!preview.stderr.contains("features"));
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let sandbox = sandbox();
    let clean = run(&sandbox, &["--dry-run"]).success().stdout;
    let text = sandbox.read(format!("project/{FILE}"));
    sandbox.write(
        format!("project/{FILE}"),
        format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")),
    );
    assert_eq!(run(&sandbox, &["--dry-run"]).success().stdout, clean);

    sandbox.write(
        "project/bench/answer.patch",
        format!("\u{feff}{}", SOLUTION.trim_end().replace('\n', "\r\n")),
    );
    validate(&sandbox).success();
}

#[test]
fn bad_input_is_named_before_anything_is_spent() {
    for (from, to, words) in [
        (
            "hidden = \"hidden\"",
            "hidden = \"hiden\"",
            "bench/bench.toml:10: there is no folder",
        ),
        ("scope =", "rev = 'mian'\nscope =", "did you mean `main`?"),
        (
            "repo = \"..\"",
            "repo = \"../../home\"",
            "not in a git work tree",
        ),
        (
            "sh checks",
            "shh checks",
            "a check of `answer` starts with `shh`",
        ),
        ("repo = \"..\"", "repo = \".\"", "point `repo` at the top"),
        (
            "Give the answer.",
            " ",
            "bench/bench.toml:9: `prompt` is empty",
        ),
    ] {
        let sandbox = sandbox();
        edit(&sandbox, from, to);
        run(&sandbox, &[]).exits(2).says(words);
    }
    let sandbox = sandbox();
    sandbox
        .run(&["bench", "run", FILE, "--out", "src"])
        .exits(2)
        .says("src is not empty");
    sandbox
        .run(&["bench", "run", FILE, "--out", "src", "--dry-run"])
        .exits(2)
        .says("src is not empty");
    sandbox
        .run(&["bench", "report", "src"])
        .exits(2)
        .says("src holds no results");
    sandbox.write("project/results/experiment.json", r#"{"version": 3}"#);
    sandbox
        .run(&["bench", "report", "results"])
        .exits(2)
        .says("upgrade spawnwise");
}

#[test]
#[cfg(unix)]
fn copies_keep_modes_and_symlinks_and_none_is_left_behind() {
    let mut sandbox = sandbox();
    let furnish = "chmod +x tests/suite.sh && ln -s suite.sh tests/link && mkdir ~/tmp";
    sandbox
        .finish(sandbox.command("sh").args(["-c", furnish]))
        .success();
    commit(&sandbox, "Link the suite");
    edit(
        &sandbox,
        "sh tests/suite.sh",
        "test -L tests/link && tests/link",
    );
    let temporary = sandbox.path("home/tmp");
    sandbox
        .env
        .push(("TMPDIR".into(), temporary.clone().into()));
    validate(&sandbox).success();
    assert_eq!(temporary.read_dir().unwrap().count(), 0);
}

#[test]
#[cfg(unix)]
fn a_symlink_does_not_lead_the_hidden_files_out_of_the_copy() {
    let sandbox = sandbox();
    sandbox.write("home/elsewhere/value.sh", "mine");
    edit(
        &sandbox,
        "scope =",
        "setup = 'ln -s ~/elsewhere checks'\nscope =",
    );
    validate(&sandbox).success();
    assert_eq!(sandbox.read("home/elsewhere/value.sh"), "mine");
}
