//! `plan run` against a real Codex.

use std::fs;

use serde_json::json;

use super::team::Role::{FinalReviewer, Implementer, Reviewer};
use super::team::*;
use crate::exec::{allow_touch, column};
use crate::lab::{Lab, OLD_CODEX, Wire, fail, isolated, out_of_quota, say, shell};
use crate::support::quoted;

const START: &[&str] = &["--gate", GATE, "--json"];
const RESUME: &[&str] = &["--resume", "--json"];

fn commit_by_hand(lab: &Lab) {
    let mut git = lab.command("git");
    lab.finish(
        git.current_dir(lab.path(WORKTREE))
            .args(["commit", "--all", "--message", "Fix"]),
    )
    .success();
}

#[test]
#[ignore = "needs Codex"]
fn each_task_runs_alone_on_its_route_and_is_committed() {
    for lab in Lab::each() {
        commit_plan(&lab);
        lab.respond(competent);
        let main = lab.git(&["rev-parse", "main"]);
        let report = run(&lab, &["--gate", "echo litter > gate.log", "--json"])
            .success()
            .json();

        assert_eq!(
            roles(&lab),
            [
                Implementer(1),
                Reviewer(1),
                Implementer(2),
                Reviewer(2),
                FinalReviewer
            ]
        );
        let turns = turns(&lab);
        let settings: Vec<_> = turns.iter().map(Wire::setting).collect();
        // The default routes are fitted to the models that each release has.
        let sol = if lab.version == OLD_CODEX {
            "gpt-6.1-sol"
        } else {
            "gpt-6.2-sol"
        };
        let standard = &format!("{sol}:medium");
        assert_eq!(
            settings,
            [
                "gpt-6-luna:high",
                standard,
                standard,
                standard,
                &format!("{sol}:xhigh")
            ]
        );
        assert_eq!(column(&report["steps"], "/ran"), json!(settings));
        assert!(
            turns[2].mentions("Use tabs")
                && !turns[2].mentions("Write alpha")
                && !turns[2].mentions("Only the final")
        );
        assert!(turns[4].mentions("Leap years") && turns[4].mentions("Only the final"));

        assert_eq!(commits(&lab), ["Write alpha", "Write beta"]);
        assert_eq!(
            lab.git(&["diff", "--name-only", "main", BRANCH]),
            "alpha.py\nbeta.py\n"
        );
        assert_eq!(
            (
                lab.git(&["rev-parse", "HEAD"]),
                lab.git(&["status", "--porcelain"])
            ),
            (main, String::new())
        );

        let usage = lab.usage();
        assert_eq!(report["usage"]["input_tokens"], usage.input);
        assert_eq!(report["usage"]["output_tokens"], usage.output);
        let on_main = ((usage.input - usage.cached) * 200 + usage.cached * 10 + usage.output * 1000)
            as f64
            / 1e8;
        assert_eq!(report["cost_on_main_model_usd"], on_main);
        assert!(report["usage"]["cost_usd"].as_f64().unwrap() < on_main);

        lab.clear_wire();
        assert_eq!(run(&lab, RESUME).success().json(), report);
        run(&lab, START).exits(2).says("--resume");
        assert!(lab.wire().is_empty());
    }
}

#[test]
#[ignore = "needs Codex"]
fn three_fix_rounds_resume_two_escalate_and_then_a_person_is_needed() {
    let lab = team(|role, wire| {
        (role == Implementer(1) && !wire.mentions("Try good")).then(|| {
            work(
                wire,
                "echo broken > alpha.py; date +%s%N >> alpha.py",
                done(),
            )
        })
    });
    let report = run(&lab, START).exits(1).json();
    assert_eq!(report["stop"]["reason"], "stuck");
    assert_eq!(report["usage"]["input_tokens"], lab.usage().input);
    let turns = turns(&lab);
    let settings: Vec<_> = turns.iter().map(Wire::setting).collect();
    assert_eq!(
        settings,
        [&["gpt-6-luna:high"; 4][..], &["gpt-6.2-sol:medium"; 2]].concat()
    );
    assert_eq!(
        turns.iter().map(|turn| turn.step == 0).collect::<Vec<_>>(),
        [true, false, false, false, true, true]
    );
    assert!(
        turns[1..]
            .iter()
            .all(|turn| turn.prompt().contains("```\nbroken\n```"))
    );
    assert!(commits(&lab).is_empty());

    lab.clear_wire();
    run(&lab, &["--resume"])
        .exits(1)
        .says("task 1 still fails after 5 fix rounds");
    assert!(lab.wire().is_empty());
    run(&lab, &["--resume", "--answer", "Try good."])
        .success()
        .says("Reviewed, but not tested");
}

#[test]
#[ignore = "needs Codex"]
fn strays_and_findings_are_sent_back() {
    let lab = team(|role, wire| match role {
        Implementer(1) if wire.prompt().contains("Off by one") => {
            Some(work(wire, "echo better > alpha.py", done()))
        }
        Implementer(1) if wire.prompt().contains("- stray file.txt") => {
            Some(work(wire, "rm stray*", done()))
        }
        Implementer(1) => Some(work(
            wire,
            "echo good > alpha.py; touch 'stray file.txt'; seq 200000 > uv.lock",
            done(),
        )),
        Reviewer(1) if !wire.mentions("Off by one") => Some(say(verdict(
            "with-fixes",
            &[finding("important", "correctness", "Off by one")],
        )
        .to_string())),
        _ => None,
    });
    let report = run(&lab, START).success().json();
    assert_eq!(
        roles(&lab)[..5],
        [
            Implementer(1),
            Implementer(1),
            Reviewer(1),
            Implementer(1),
            Reviewer(1)
        ]
    );
    assert_eq!(
        lab.git(&["diff", "--name-only", "main", BRANCH]),
        "alpha.py\nbeta.py\nuv.lock\n"
    );
    assert_eq!(lab.read(format!("{WORKTREE}/alpha.py")), "better\n");
    assert_eq!(
        column(&report["departures"], "/text"),
        json!(["changed `uv.lock`, which it does not list"])
    );
    assert_eq!(report["other_findings"], json!([]));
}

#[test]
#[ignore = "needs Codex"]
fn the_report_holds_what_a_person_needs_before_merging() {
    let lab = team(|role, wire| match role {
        Implementer(1) => Some(work(
            wire,
            "echo good > alpha.py; touch setup.cfg",
            json!({
                "status": "DONE_WITH_CONCERNS",
                "decisions": ["Weeks begin on Monday."],
                "departures": ["Kept the old name."],
                "extra_files": [{"path": "setup.cfg", "reason": "it lists the modules"}],
                "concerns": ["Slow on \u{1b}[31mlarge input."],
            }),
        )),
        Reviewer(1) => Some(say(verdict(
            "no",
            &[finding("critical", "security", "Trusts its input")],
        )
        .to_string())),
        FinalReviewer => {
            let findings = [
                finding("minor", "mock-only-test", "Checks a stub"),
                finding("minor", "compatibility", "Renames a key"),
            ];
            Some(say(
                json!({"verdict": "yes", "findings": findings, "not_examined": ["Windows."]})
                    .to_string(),
            ))
        }
        _ => None,
    });
    let shown = run(&lab, &["--gate", GATE]).exits(1);
    assert!(turns(&lab).last().unwrap().mentions("Trusts its input"));
    let varying = vec![
        (r"\b[0-9a-f]{8}\b", "[COMMIT]"),
        (r" +[\d.]+k +\$[\d.]+", " [SPENT]"),
        (r" +Tokens +Cost", " Tokens Cost"),
        (r"\$[\d.]+|[\d.]+[kM]\b", "[N]"),
        (r"(?s)Worktree.*?worktree`?", "Worktree [PATH]"),
    ];
    insta::with_settings!({filters => varying}, { insta::assert_snapshot!(shown.stdout) });

    lab.write(format!("{WORKTREE}/alpha.py"), "checks its input");
    commit_by_hand(&lab);
    assert_eq!(
        run(&lab, RESUME).success().json()["open_critical"],
        json!([])
    );
}

#[test]
#[ignore = "needs Codex"]
fn a_question_stops_the_run_until_it_is_answered() {
    let lab = team(|role, wire| {
        let question = json!({"status": "BLOCKED", "question": "May I drop the table?"});
        (role == Implementer(2) && !wire.mentions("Keep it")).then(|| say(question.to_string()))
    });
    let report = run(&lab, START).exits(1).json();
    assert_eq!(
        report["stop"],
        json!({"reason": "question", "task": 2, "question": "May I drop the table?"})
    );
    lab.clear_wire();
    run(&lab, &["--resume"])
        .exits(1)
        .says("May I drop the table?");

    lab.write(
        "project/plan.md",
        PLAN.replace("Write alpha", "Something else"),
    );
    run(&lab, RESUME)
        .exits(2)
        .says("no longer has it in that position");
    lab.write("project/plan.md", format!("{PLAN}\nMind the index."));
    run(&lab, &["--resume", "--answer", "Keep it."]).success();
    assert_eq!(roles(&lab), [Implementer(2), Reviewer(2), FinalReviewer]);
    assert!(turns(&lab)[0].mentions("Mind the index"));
}

#[test]
#[ignore = "needs Codex"]
fn an_outage_or_a_prose_review_stops_the_run_and_costs_no_round() {
    let lab = team(|_, _| None);
    for (reply, kind) in [(fail(401), "login"), (out_of_quota(), "quota")] {
        lab.script("/root", [reply]);
        let flags = if kind == "login" { START } else { RESUME };
        assert_eq!(run(&lab, flags).exits(2).json()["stop"]["kind"], kind);
    }
    lab.respond(|wire| {
        if role(wire) == Reviewer(1) {
            say("Looks good to me!")
        } else {
            competent(wire)
        }
    });
    assert_eq!(
        run(&lab, RESUME).exits(1).json()["stop"]["kind"],
        "unusable-answer"
    );
    assert!(commits(&lab).is_empty());
    lab.respond(competent);
    assert_eq!(
        column(&run(&lab, RESUME).success().json()["tasks"], "/fix_rounds"),
        json!([0, 0])
    );
}

#[test]
#[ignore = "needs Codex"]
fn the_budget_covers_the_run_across_resumes() {
    let lab = team(|_, _| None);
    let budget = ["--budget-usd", "0.0001"];
    let report = run(&lab, &[START, &budget].concat()).exits(1).json();
    assert_eq!(report["stop"]["kind"], "budget");
    assert_eq!(
        report["resume"],
        "spawnwise plan run plan.md --resume --budget-usd 0.0001"
    );
    lab.clear_wire();
    assert_eq!(
        run(&lab, &[RESUME, &budget].concat()).exits(1).json()["stop"]["kind"],
        "budget"
    );
    assert!(lab.wire().is_empty());
}

#[test]
#[ignore = "needs Codex"]
fn no_rule_of_the_users_lets_an_implementer_out_of_its_worktree() {
    let lab = team(|_, _| None);
    allow_touch(&lab);
    let outside = lab.path("outside");
    let touch = shell(&format!("touch {}", quoted(&outside)));
    lab.script("/root", [touch.clone(), fail(401)]);
    run(&lab, START).exits(2);
    assert!(!outside.exists());

    lab.script("/root", [touch, say("done")]);
    lab.run(&["exec", "tier-cheap", "Go."]).success();
    assert!(outside.exists(), "a job that may write keeps the rules");
}

#[test]
#[ignore = "needs Codex"]
fn a_mistyped_gate_costs_nothing() {
    let lab = team(|_, _| None);
    run(&lab, &["--gate", "./tset.sh"])
        .exits(1)
        .says("the gate could not be started");
    assert!(lab.wire().is_empty());
    run(&lab, &["--resume", "--gate", GATE]).success();
}

#[test]
#[ignore = "needs Codex"]
fn an_implementer_that_only_says_done_is_sent_back() {
    let lab =
        team(|role, wire| (role == Implementer(1) && wire.step == 0).then(|| say("All done!")));
    let report = run(&lab, START).success().json();
    assert_eq!(column(&report["tasks"], "/fix_rounds"), json!([1, 0]));
    assert!(
        report["concerns"][0]["text"]
            .as_str()
            .unwrap()
            .ends_with("All done!")
    );
}

#[test]
#[ignore = "needs Codex"]
fn a_persons_commits_are_gated_and_reviewed_again() {
    let lab = team(|role, _| (role == FinalReviewer).then(|| say(verdict("no", &[]).to_string())));
    assert_eq!(run(&lab, START).exits(1).json()["verdict"], "no");
    lab.respond(competent);
    lab.clear_wire();
    lab.write(format!("{WORKTREE}/alpha.py"), "broken");
    commit_by_hand(&lab);
    assert_eq!(
        run(&lab, RESUME).exits(1).json()["stop"]["reason"],
        "broken-afterwards"
    );
    lab.write(format!("{WORKTREE}/alpha.py"), "mended");
    assert_eq!(
        run(&lab, RESUME).exits(1).json()["stop"]["files"],
        json!(["alpha.py"])
    );
    commit_by_hand(&lab);
    run(&lab, RESUME).success();
    assert_eq!(roles(&lab), [FinalReviewer]);
}

#[test]
#[ignore = "needs Codex"]
fn a_damaged_worktree_never_leads_git_to_the_users_checkout() {
    let lab = team(|_, _| None);
    lab.write("project/notes.txt", "mine");
    run(&lab, &["--gate", "rm .git"])
        .exits(2)
        .says("is no longer a worktree");
    assert_eq!(lab.git(&["status", "--porcelain"]), "?? notes.txt\n");
    fs::remove_dir_all(lab.path(WORKTREE)).unwrap();
    run(&lab, &["--resume", "--gate", GATE]).success();
    assert_eq!(commits(&lab), ["Write alpha", "Write beta"]);
}

#[test]
#[ignore = "needs Codex and Python"]
fn a_gate_that_imports_the_users_checkout_is_refused_until_it_sees_the_worktree() {
    let lab = team(|role, wire| {
        (role == Implementer(1) && wire.step < 2)
            .then(|| work(wire, "echo 'ANSWER = 0' > src/calc.py", done()))
    });
    lab.write("project/src/calc.py", "ANSWER = 42\n");
    lab.write(
        "project/tests/test_calc.py",
        "import calc\nassert calc.ANSWER == 42\n",
    );
    lab.write("project/.gitignore", "__pycache__\n");
    commit_plan(&lab);
    // This is all that `pip install -e .` leaves behind.
    let mut python = lab.command("python3");
    let site = lab
        .finish(python.args(["-m", "site", "--user-site"]))
        .success();
    let link = format!("{}/calc.pth", site.stdout.trim());
    lab.write(link, lab.path("project/src").to_str().unwrap());

    // The first half stands for a linter, which does read the worktree.
    let gate = "python3 -m py_compile src/calc.py && python3 tests/test_calc.py";
    run(&lab, &["--gate", gate])
        .exits(1)
        .says("does not test the worktree")
        .says("pip install -e");
    assert!(lab.wire().is_empty());

    // `pip install .` leaves a copy, and the gate is red until a task has run.
    lab.write("installed/calc.py", "ANSWER = 42\n");
    let script = format!(
        "PYTHONPATH={} python3 tests/test_calc.py",
        quoted(&lab.path("installed"))
    );
    let script = quoted(&lab.write("check.sh", script + " && false"));
    run(&lab, &["--gate", &format!("sh {script}")])
        .exits(1)
        .says("instead of the worktree's file");
    assert!(lab.wire().is_empty());

    let gate = "PYTHONPATH=src python3 tests/test_calc.py";
    let report = run(&lab, &["--gate", gate, "--json"]).exits(1).json();
    assert_eq!(report["gate_proof"], "proved");
    assert_eq!(report["stop"]["reason"], "stuck");
}

#[test]
#[ignore = "needs Codex and unshare"]
fn a_read_only_sandbox_stops_the_run_until_it_is_lifted() {
    isolated(|inside| {
        let lab = team(|_, _| None);
        lab.write(
            "etc/codex/requirements.toml",
            "allowed_sandbox_modes = ['read-only']",
        );
        inside.overlay_etc(&lab.path("etc"));
        let report = run(&lab, &["--gate", "grep good alpha.py", "--json"])
            .exits(2)
            .json();
        assert_eq!(report["stop"]["kind"], "sandbox");
        assert_eq!(column(&report["tasks"], "/fix_rounds"), json!([0, 0]));
        lab.finish(lab.command("umount").arg("/etc")).success();
        run(&lab, &["--resume"])
            .success()
            .says("Ready for you to merge");
    });
}
