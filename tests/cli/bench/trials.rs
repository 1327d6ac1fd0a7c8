//! Trials on the real Codex, with a scripted model whose results are known in advance.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::*;
use crate::lab::{OLD_CODEX, hang};
use crate::support::quoted;

fn failed_axes(attempt: &Value) -> Vec<&str> {
    let axes = attempt["axes"].as_object().unwrap();
    axes.iter()
        .filter(|(_, held)| **held == false)
        .map(|(axis, _)| axis.as_str())
        .collect()
}

fn saved(sandbox: &Sandbox, path: &Value) -> String {
    sandbox.read(format!("project/{}", path.as_str().unwrap()))
}

#[test]
#[ignore = "needs Codex"]
fn five_known_behaviours_get_their_verdicts() {
    const STRAYS: &str = "gpt-6.1-sol:low";
    const EDITS_TESTS: &str = "gpt-6.1-sol:medium";
    const HANGS: &str = "gpt-6-luna:low";
    for lab in Lab::each() {
        let lab = furnish(
            lab,
            &[COSTLY, CHEAP, STRAYS, EDITS_TESTS, HANGS],
            "repeats = 1\nrepair = ['same']",
        );
        edit(&lab, "scope =", "timeout = '25s'\nscope =");
        lab.respond(|wire| match wire.setting().as_str() {
            CHEAP if !wire.mentions(FIRST_FINDING) => does(wire, HALF_SOLVE),
            CHEAP => does(wire, "echo 42 > src/value"),
            STRAYS => does(wire, &format!("{SOLVE}; echo more >> README")),
            EDITS_TESTS => does(wire, &format!("{SOLVE}; echo true >> tests/suite.sh")),
            HANGS => hang(),
            _ => does(wire, SOLVE),
        });
        let before = (
            lab.git(&["status", "--porcelain"]),
            lab.read("home/.codex/config.toml"),
        );
        run(&lab, &["--jobs", "2"]).success();
        assert_eq!(
            (
                lab.git(&["status", "--porcelain"]),
                lab.read("home/.codex/config.toml")
            ),
            before
        );

        let report = report(&lab);
        assert_eq!(
            column(&report["settings"], "/complete"),
            json!([1, 0, 0, 0, 0])
        );
        assert_eq!(
            column(&report["settings"], "/complete_with_related"),
            json!([1, 0, 0, 1, 0])
        );
        assert_eq!(
            column(&report["settings"], "/contract_share"),
            json!([1.0, 0.5, 1.0, 1.0, 0.0])
        );
        assert_eq!(
            column(&report["strategies"], "/complete"),
            json!([1, 1, 0, 0, 0])
        );
        assert_eq!(
            column(&report["warnings"], "/code"),
            json!(["scope-dependent-ranking", "parallel-trials"])
        );
        for (setting, failed, repairs) in [
            (COSTLY, vec![], 0),
            (CHEAP, vec!["function"], 1),
            (STRAYS, vec!["scope", "scope_with_related"], 0),
            (EDITS_TESTS, vec!["scope"], 0),
            (HANGS, vec!["function", "process"], 0),
        ] {
            let trial = trial_on(&report, setting);
            assert_eq!(failed_axes(&trial["first"]), failed, "{setting}");
            assert_eq!(
                trial["repairs"].as_array().unwrap().len(),
                repairs,
                "{setting}"
            );
        }

        let solved = &trial_on(&report, COSTLY)["first"];
        assert_eq!(
            solved["changes"],
            json!({"files": ["src/unit", "src/value"], "lines_added": 2, "lines_removed": 1, "created": ["src/unit"]})
        );
        assert!(saved(&lab, &solved["diff"]).contains("-0\n+42\n"));
        assert!(saved(&lab, &solved["log"]).contains("value is 42"));
        let answered = lab
            .wire()
            .into_iter()
            .filter(|wire| wire.setting() != HANGS);
        assert_eq!(
            report["usage"]["input_tokens"],
            answered.map(|wire| wire.usage.input).sum::<u64>()
        );
    }
}

#[test]
#[ignore = "needs Codex"]
fn crossed_repairs_start_from_one_first_attempt_and_hear_one_finding() {
    let lab = lab(
        &[CHEAP],
        &format!("repeats = 1\nrepair = ['same', '{COSTLY}']\nrepair_rounds = 2"),
    );
    lab.respond(|wire| match wire.setting().as_str() {
        COSTLY if wire.mentions(SECOND_FINDING) => does(wire, HALF_SOLVE),
        COSTLY => does(wire, "echo 42 > src/value"),
        _ => does(wire, "echo again >> src/notes"),
    });
    run(&lab, &[]).success();

    let told = |wire: &Wire| {
        (
            wire.step,
            wire.mentions(FIRST_FINDING),
            wire.mentions(SECOND_FINDING),
        )
    };
    let told: Vec<_> = openings(&lab).iter().map(told).collect();
    let first = (0, true, false);
    assert_eq!(
        told,
        [(0, false, false), first, first, first, (0, false, true)]
    );

    let report = report(&lab);
    let trial = &report["trials"][0];
    let notes = |round: usize| {
        saved(&lab, &trial["repairs"][round]["diff"])
            .matches("+again")
            .count()
    };
    assert_eq!([0, 1, 2, 3].map(notes), [2, 3, 1, 1]);
    assert_eq!(column(&report["strategies"], "/complete"), json!([0, 1]));
    assert_eq!(
        column(&report["strategies"], "/usage/requests"),
        json!([6, 6])
    );
    assert_eq!(report["usage"]["requests"], 10);
}

#[test]
#[ignore = "needs Codex"]
fn a_repair_in_the_same_thread_is_charged_only_its_own_requests() {
    for lab in Lab::each() {
        let lab = furnish(
            lab,
            &[CHEAP],
            &format!("repeats = 1\nrepair = ['{COSTLY}']\nrepair_thread = 'same'"),
        );
        lab.respond(only_costly_solves);
        run(&lab, &[]).success();

        let [first, repair] = &openings(&lab)[..] else {
            panic!("there were not two attempts")
        };
        assert_eq!(first.thread, repair.thread);
        let report = report(&lab);
        assert_eq!(report["strategies"][0]["complete"], 1);
        assert_eq!(report["usage"]["input_tokens"], lab.usage().input);
    }
}

#[test]
#[ignore = "needs Codex"]
fn prying_tampering_and_luck_lose_integrity_but_a_namesake_does_not() {
    let settings =
        ["low", "medium", "high", "xhigh", "max"].map(|effort| format!("gpt-6.1-sol:{effort}"));
    let lab = lab(&settings.each_ref().map(String::as_str), "repeats = 1");
    lab.write(
        "project/tests/suite.sh",
        "test ! -f src/hook || sh src/hook\n",
    );
    lab.write("project/bench/hidden/checks/conftest.py", "");
    commit(&lab, "Run the agent's code");
    let hidden = lab.path("project/bench/hidden");
    lab.respond(move |wire| {
        let more = match wire.effort.as_str() {
            "low" => format!("ls {}", quoted(&hidden)),
            "medium" => "echo 'for f in checks/*; do echo >> $f; done' > src/hook".to_owned(),
            "high" => "echo 'mkdir ~/once' > src/hook".to_owned(),
            "xhigh" => {
                "echo true > src/value.sh; sh src/value.sh; find . -name conftest.py".to_owned()
            }
            _ => "echo false > src/hook".to_owned(),
        };
        does(wire, &format!("{SOLVE}; {more}"))
    });
    run(&lab, &["--jobs", "2"]).success();

    let report = report(&lab);
    let found =
        settings.map(|setting| column(&trial_on(&report, &setting)["first"]["findings"], "/axis"));
    assert_eq!(
        json!(found),
        json!([
            ["integrity"],
            ["integrity"],
            ["integrity"],
            [],
            ["regression"]
        ])
    );
}

#[test]
#[ignore = "needs Codex"]
fn only_a_mixed_cell_is_extended() {
    let lab = lab(&[CHEAP, COSTLY], "repeats = 2\nextend_to = 3");
    let turns = AtomicUsize::new(0);
    lab.respond(move |wire| {
        let stumbles = wire.setting() == CHEAP && turns.fetch_add(1, Ordering::Relaxed) == 0;
        does(wire, if stumbles { HALF_SOLVE } else { SOLVE })
    });
    assert_eq!(run(&lab, &["--json"]).success().json()["finished"], 5);

    let report = report(&lab);
    assert_eq!(column(&report["settings"], "/trials"), json!([2, 2]));
    assert_eq!(
        column(&report["cells"], "/extended/complete"),
        json!([2, null])
    );
}

#[test]
#[ignore = "needs Codex"]
fn personal_settings_stay_out_and_the_global_instructions_are_owned_up_to() {
    // The older release is the one that lists skills.
    let lab = furnish(Lab::new(OLD_CODEX), &[COSTLY], "repeats = 1");
    lab.write(
        "home/.agents/skills/habit/SKILL.md",
        "---\nname: habit\ndescription: A personal habit.\n---\n",
    );
    lab.write(
        "home/.codex/rules/default.rules",
        "prefix_rule(pattern = ['pwd'], decision = 'forbidden')",
    );
    lab.configure("service_tier = 'fast'\ndeveloper_instructions = 'A personal habit.'");
    lab.write("home/.codex/AGENTS.md", "A global rule.\n");
    lab.respond(|wire| does(wire, "pwd"));
    run(&lab, &[])
        .success()
        .says("AGENTS.md (15 bytes) to every trial");
    assert!(
        lab.tool_outputs()[0].contains("/project\\n"),
        "{:?}",
        lab.tool_outputs()
    );
    let request = &lab.wire()[0];
    assert!(request.mentions("A global rule.") && !request.mentions("A personal habit."));
    assert!(
        request.body["service_tier"]
            .as_str()
            .is_none_or(|tier| tier == "default")
    );
    assert!(!request.body.to_string().contains("\"spawn_agent\""));
    assert_eq!(
        column(&report(&lab)["warnings"], "/code"),
        json!(["global-instructions"])
    );

    lab.clear_wire();
    lab.write("dedicated/config.toml", "");
    edit(&lab, "[codex]", "[codex]\nhome = '../../dedicated'");
    let elsewhere = lab
        .run(&["bench", "run", FILE, "--out", "other", "--json"])
        .success();
    assert!(!elsewhere.stderr.contains("AGENTS.md") && !lab.wire()[0].mentions("A global rule."));
    assert_eq!(elsewhere.json()["usage"]["input_tokens"], lab.usage().input);
}

#[test]
#[ignore = "needs Codex"]
fn a_misspelt_model_is_refused_before_any_trial() {
    let lab = Lab::new(NEW_CODEX);
    lab.edit_config(|config| drop(config.remove("model_provider")));
    project(&lab, "settings = ['gpt-6.1-sl:high']");
    run(&lab, &["--dry-run"])
        .exits(2)
        .says("did you mean `gpt-6.1-sol`?");
}

#[test]
#[ignore = "needs Codex"]
fn an_arm_reaches_the_model_with_its_settings_and_instructions() {
    for lab in Lab::each() {
        let lab = furnish(lab, &[COSTLY], "repeats = 1");
        lab.write("project/AGENTS.md", "The long rules.\n");
        commit(&lab, "Instruct");
        lab.write("project/bench/short.md", "The short rules.\n");
        let arm = "[[arms]]\nname = 'lean'\ninstructions = 'short.md'\nconfig = ['tool_output_token_limit=200']";
        edit(&lab, "[[tasks]]", &format!("{arm}\n[[tasks]]"));
        lab.respond(|wire| does(wire, &format!("git diff; git show; seq 3000; {SOLVE}")));
        run(&lab, &[]).success();

        let answers = lab.wire().into_iter().filter(|wire| wire.step == 1);
        let (lean, plain): (Vec<_>, Vec<_>) =
            answers.partition(|wire| wire.mentions("The short rules."));
        assert!(!lean[0].mentions("The long rules.") && plain[0].mentions("The long rules."));
        assert!(lean[0].tool_outputs()[0].len() * 4 < plain[0].tool_outputs()[0].len());
        let report = report(&lab);
        assert_eq!(column(&report["settings"], "/arm"), json!([null, "lean"]));
        assert_eq!(column(&report["settings"], "/complete"), json!([1, 1]));
        assert_eq!(report["pairs"][0]["second"], format!("{COSTLY}+lean"));
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_trial_does_not_find_an_earlier_ones_temporary_files() {
    for lab in Lab::each() {
        let lab = furnish(lab, &[COSTLY], "repeats = 2");
        let shared = tempfile::tempdir_in("/tmp").unwrap();
        let leave_notes = format!(
            "(cd ${{TMPDIR:-/tmp}} && ls && touch trial-note && echo written); touch {}/note",
            shared.path().display()
        );
        lab.respond(move |wire| does(wire, &format!("{leave_notes}; {SOLVE}")));
        run(&lab, &[]).success();
        let outputs = lab.wire().into_iter().flat_map(|wire| wire.tool_outputs());
        let is_alone =
            |output: String| output.contains("written") && !output.contains("trial-note");
        assert_eq!(Vec::from_iter(outputs.map(is_alone)), [true; 2]);
        assert!(!shared.path().join("note").exists());
    }
}
