//! `spawnwise exec`, and through it the runner that every other command shares.

#[cfg(target_os = "linux")]
mod limits;

use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::lab::{Lab, NEW_CODEX, Wire, fail, hang, out_of_quota, say, shell, spawn};
use crate::logs;
use crate::support::{BINARY, Run, Sandbox};

/// Fails unless `tally` is exactly what went over the wire.
#[track_caller]
pub fn assert_counts(tally: &Value, wire: &[Wire]) {
    let sum = |count: fn(&Wire) -> u64| wire.iter().map(count).sum::<u64>();
    assert_eq!(
        [
            "requests",
            "input_tokens",
            "cached_input_tokens",
            "output_tokens"
        ]
        .map(|field| tally[field].as_u64().unwrap()),
        [
            wire.len() as u64,
            sum(|w| w.usage.input),
            sum(|w| w.usage.cached),
            sum(|w| w.usage.output)
        ]
    );
}

/// [`logs::column`] for a field at any depth, such as `/failure/kind`.
pub fn column(list: &Value, pointer: &str) -> Value {
    let fields = pointer.split('/').skip(1);
    fields.fold(list.clone(), |list, field| {
        logs::column(&list, field).into()
    })
}

/// Adds a rule of the user's own, by which Codex runs `touch` outside its sandbox.
pub fn allow_touch(sandbox: &Sandbox) {
    sandbox.write(
        "home/.codex/rules/default.rules",
        r#"prefix_rule(pattern = ["touch"], decision = "allow")"#,
    );
}

pub fn start(sandbox: &Sandbox, args: &[&str]) -> Child {
    let mut command = sandbox.command(BINARY);
    command
        .args(args)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

pub fn interrupt(sandbox: &Sandbox, child: Child) -> Run {
    let kill = format!("kill -INT {}", child.id());
    sandbox
        .finish(sandbox.command("sh").args(["-c", &kill]))
        .success();
    sandbox.collect(&child.wait_with_output().unwrap())
}

/// Waits for a shell condition to come true, for a minute at most.
#[track_caller]
fn eventually(sandbox: &Sandbox, condition: &str) {
    let script = format!("for _ in $(seq 600); do {condition} && exit; sleep 0.1; done; exit 1");
    sandbox
        .finish(sandbox.command("sh").args(["-c", &script]))
        .success();
}

const SLOW_GATE: &str = "sleep 600 & echo $! > pid; wait";
const SLOW_GATE_IS_GONE: &str = "! ps -o stat= -p $(cat pid) | grep -qv Z";

#[test]
fn a_dry_run_lists_every_attempt_that_could_be_made() {
    let sandbox = Sandbox::new();
    let run = sandbox.run(&[
        "exec",
        "search",
        "find it",
        "--gate",
        "true",
        "--attempts",
        "1",
        "--dry-run",
    ]);
    insta::assert_snapshot!(run, @"
    status: 0
    --- stdout
    #  Route          Setting
    1  search         gpt-6-luna:low
    2  explore        gpt-6-luna:high
    3  tier-standard  gpt-6.2-sol:medium
    4  tier-capable   gpt-6.2-sol:high
    5  tier-max       gpt-6.2-sol:xhigh

    Sandbox    read-only
    Subagents  off
    Gate       `true`

    Dry run: nothing was started.
    --- stderr
    ");
    assert!(!sandbox.path("project/.spawnwise").exists());
}

#[test]
fn mistakes_are_refused_with_the_next_step() {
    let sandbox = Sandbox::new();
    for (args, words) in [
        (&["tier-chaep", "go"][..], "did you mean `tier-cheap`?"),
        (&["gpt-6-lunar:high", "go"], "did you mean `gpt-6-luna`?"),
        (
            &["gpt-6-luna:hihg", "go"],
            "does not support the effort `hihg`",
        ),
        (&["gpt-6-luna:", "go"], "is not of the form MODEL:EFFORT"),
        (&["search", " "], "the prompt is empty"),
        (&["search"], "the prompt is empty"),
        (&["search", "go", "--gate", " "], "the gate is empty"),
        (
            &["search", "go", "--gate", "crago test"],
            "`crago`, which the shell does not know",
        ),
        (&["search", "go", "--attempts", "3"], "--gate"),
        (&["search", "go", "--timeout", "soon"], "such as 90s"),
        (&["search", "go", "--budget-usd", "0"], "above zero"),
        (
            &["search", "go", "--codex", "./nowhere"],
            "is not a program",
        ),
    ] {
        sandbox
            .run(&[&["exec"], args].concat())
            .exits(2)
            .says(words);
    }
    let flood = "x".repeat(2 << 20);
    sandbox
        .run_with_input(&["exec", "search", "-"], flood)
        .exits(2)
        .says("larger than 1 MiB");
}

#[test]
#[ignore = "needs Codex"]
fn a_job_runs_on_its_route_and_its_result_is_saved() {
    let prompt = "--help $(touch pwned) `touch pwned` \"'; 한글";
    for lab in Lab::each() {
        lab.script("/root", [shell("echo hi > note"), say("Wrote the note.")]);
        let result = lab
            .run_with_input(&["exec", "tier-cheap", "-", "--json"], prompt)
            .success()
            .json();

        assert_eq!(lab.wire()[0].prompt(), prompt);
        assert!(
            lab.wire()
                .iter()
                .all(|wire| wire.setting() == "gpt-6-luna:high")
        );
        assert_eq!(result["answer"], "Wrote the note.");
        assert_eq!(result["attempts"][0]["ran"], "gpt-6-luna:high");
        assert_eq!(result["attempts"][0]["result"], "finished");
        assert_counts(&result["usage"], &lab.wire());
        assert!(result["usage"]["cost_usd"].as_f64().unwrap() > 0.0);
        assert_eq!(lab.git(&["status", "--porcelain"]), "?? note\n");
        let saved: Value =
            serde_json::from_str(&lab.read(result["path"].as_str().unwrap())).unwrap();
        assert_eq!(saved, result);
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_gate_brings_retries_and_then_a_more_capable_route() {
    let lab = Lab::new(NEW_CODEX);
    lab.script(
        "/root",
        [
            say("All tests pass!"),
            say("Now they do!"),
            shell("touch fixed"),
        ],
    );
    let gate = "test -e fixed || { echo 'expected 2, got 3' >&2; exit 1; }";
    let result = lab
        .run(&["exec", "tier-cheap", "Fix it.", "--gate", gate, "--json"])
        .success()
        .json();

    assert_eq!(
        column(&result["attempts"], "/route"),
        json!(["tier-cheap", "tier-cheap", "tier-standard"])
    );
    assert_eq!(
        column(&result["attempts"], "/result"),
        json!(["gate-failed", "gate-failed", "passed"])
    );
    let wire = lab.wire();
    assert_eq!(wire[2].setting(), "gpt-6.2-sol:medium");
    assert!(
        wire[1].prompt().starts_with("Fix it.")
            && wire[1].prompt().contains("```\nexpected 2, got 3\n```")
    );
    assert!(!wire[1].mentions("All tests pass!"));
    assert_counts(&result["attempts"][2]["usage"], &wire[2..]);
    assert_counts(&result["usage"], &wire);
}

#[test]
#[ignore = "needs Codex"]
fn a_read_only_route_stays_read_only_as_it_escalates() {
    for lab in Lab::each() {
        lab.configure("sandbox_mode = 'danger-full-access'");
        allow_touch(&lab);
        lab.respond(|wire| match wire.step {
            0 => shell("touch written"),
            _ => say(wire.setting()),
        });
        let gate = r#"grep -q sol:medium "$SPAWNWISE_ANSWER""#;
        let result = lab
            .run(&[
                "exec",
                "explore",
                "Look.",
                "--gate",
                gate,
                "--attempts",
                "1",
                "--json",
            ])
            .success()
            .json();
        assert_eq!(
            column(&result["attempts"], "/route"),
            json!(["explore", "tier-standard"])
        );
        assert!(!lab.path("project/written").exists());
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_gate_that_never_passes_is_a_no() {
    let lab = Lab::new(NEW_CODEX);
    let run = lab.run(&[
        "exec",
        "gpt-6-luna:low",
        "Go.",
        "--gate",
        "echo $((6 * 7)) failed; false",
    ]);
    run.exits(1).says("42 failed").says("the gate never passed");
    assert_eq!(lab.wire().len(), 2);
}

#[test]
#[ignore = "needs Codex"]
fn a_gate_that_cannot_start_is_retried_only_if_the_job_is_to_write_it() {
    let lab = Lab::new(NEW_CODEX);
    let run = |prompt| lab.run(&["exec", "gpt-6-luna:low", prompt, "--gate", "./check.sh"]);
    run("Go.").exits(2).says("the gate could not be started");
    assert_eq!(lab.wire().len(), 1);
    run("Write check.sh.").exits(1);
    assert_eq!(lab.wire().len(), 3);
}

#[test]
#[ignore = "needs Codex"]
fn a_read_only_job_without_an_answer_has_failed() {
    let lab = Lab::new(NEW_CODEX);
    lab.script("/root", [say("")]);
    let result = lab
        .run(&["exec", "search", "Go.", "--json"])
        .exits(1)
        .json();
    assert_eq!(result["failure"]["kind"], "unusable-answer");
}

#[test]
#[ignore = "needs Codex"]
fn subagents_are_off_unless_allowed_and_then_counted() {
    for lab in Lab::each() {
        lab.configure("features.multi_agent_v2 = true");
        lab.script("/root", [spawn("helper", json!({}))]);
        lab.run(&["exec", "tier-standard", "Go."]).success();
        assert!(lab.children().is_empty());

        lab.clear_wire();
        lab.script("/root", [spawn("helper", json!({})), crate::lab::wait()]);
        let result = lab
            .run(&[
                "exec",
                "tier-standard",
                "Go.",
                "--allow-subagents",
                "--json",
            ])
            .success()
            .json();
        assert_eq!(result["children_usage"]["requests"], 1);
        assert_counts(&result["usage"], &lab.wire());
    }
}

#[test]
#[ignore = "needs Codex"]
fn outages_are_told_apart_and_never_retried() {
    for lab in Lab::each() {
        for (reply, kind) in [
            (fail(401), "login"),
            (fail(429), "quota"),
            (out_of_quota(), "quota"),
            (fail(500), "capacity"),
        ] {
            lab.script("/root", [reply]);
            let result = lab
                .run(&["exec", "tier-cheap", "Go.", "--gate", "true", "--json"])
                .exits(2)
                .json();
            assert_eq!(result["ok"], false);
            assert_eq!(column(&result["attempts"], "/failure/kind"), json!([kind]));
        }
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_hang_ends_at_the_deadline() {
    let lab = Lab::new(NEW_CODEX);
    lab.respond(|_| hang());
    let result = lab
        .run(&["exec", "search", "Go.", "--timeout", "2s", "--json"])
        .exits(1)
        .json();
    assert_eq!(result["failure"]["kind"], "timeout");
}

#[test]
#[ignore = "needs Codex"]
fn ctrl_c_still_records_what_was_spent() {
    for lab in Lab::each() {
        lab.script("/root", [shell("true"), hang()]);
        let running = start(
            &lab,
            &["exec", "tier-cheap", "Go.", "--gate", "true", "--json"],
        );
        lab.wait_for(|wire| wire.step == 1);
        let result = interrupt(&lab, running).exits(1).json();
        assert_eq!(result["failure"]["kind"], "interrupted");
        assert_counts(&result["usage"], &lab.wire()[..1]);
        assert!(
            lab.read(result["path"].as_str().unwrap())
                .contains("interrupted")
        );
    }
}

#[test]
#[ignore = "needs Codex"]
fn nothing_outlives_an_interrupt_or_a_kill() {
    for kill in [false, true] {
        let lab = Lab::new(NEW_CODEX);
        let mut running = start(&lab, &["exec", "tier-cheap", "Go.", "--gate", SLOW_GATE]);
        eventually(&lab, "test -s pid");
        if kill {
            running.kill().unwrap();
            running.wait().unwrap();
        } else {
            interrupt(&lab, running).exits(1).says("interrupted");
        }
        eventually(&lab, SLOW_GATE_IS_GONE);
        assert_eq!(lab.wire().len(), 1);
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_budget_stops_a_run_for_what_its_child_spends() {
    let lab = Lab::new(NEW_CODEX);
    let expensive =
        json!({"model": "gpt-6-astra", "reasoning_effort": "low", "fork_turns": "none"});
    lab.script("/root", [spawn("expensive", expensive), hang()]);
    let args = [
        "exec",
        "tier-cheap",
        "Go.",
        "--allow-subagents",
        "--budget-usd",
        "0.02",
        "--json",
    ];
    let result = lab.run(&args).exits(1).json();
    assert_eq!(result["failure"]["kind"], "budget");
    assert!(result["children_usage"]["cost_usd"].as_f64().unwrap() > 0.02);
}

#[test]
#[ignore = "needs Codex"]
fn a_spent_budget_starts_no_further_attempt_and_an_unpriced_one_none() {
    let lab = Lab::new(NEW_CODEX);
    let run = |route| {
        lab.run(&[
            "exec",
            route,
            "Go.",
            "--gate",
            "false",
            "--budget-usd",
            "0.00001",
        ])
    };
    run("home-made:low")
        .exits(2)
        .says("`home-made` has no price");
    run("tier-cheap").exits(1).says("over budget");
    assert_eq!(lab.wire().len(), 1);
}

#[test]
#[ignore = "needs Codex"]
fn a_run_never_trusts_a_project_for_the_user() {
    for lab in Lab::each() {
        lab.trust(None);
        lab.write("project/AGENTS.md", "Spell colour with a u.");
        let before = lab.read("home/.codex/config.toml");
        lab.run(&["exec", "tier-cheap", "Go."]).success();
        assert!(lab.wire()[0].mentions("Spell colour with a u."));

        lab.write(
            "project/.codex/config.toml",
            "developer_instructions = 'From the project.'",
        );
        lab.run(&["exec", "tier-cheap", "Go."]).success();
        assert!(!lab.wire()[1].mentions("From the project."));
        assert_eq!(lab.read("home/.codex/config.toml"), before);
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_prompt_that_a_hook_refuses_is_no_pass() {
    let lab = Lab::new(crate::lab::NEW_CODEX);
    let refusal = r#"echo '{"decision": "block", "reason": "no"}'"#;
    let hooks = json!({ "hooks": { "UserPromptSubmit": [{ "hooks": [{ "type": "command", "command": refusal }] }] } });
    lab.write("home/.codex/hooks.json", hooks.to_string());
    lab.trust_all_hooks();
    lab.run(&["exec", "tier-cheap", "--gate", "true", "work"])
        .exits(2)
        .says("a hook refused the prompt");
    assert!(lab.wire().is_empty());
}
