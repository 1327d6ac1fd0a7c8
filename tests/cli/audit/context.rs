//! The rules about what fills the context. A million tokens cost $5, or $0.50 from the cache, or
//! $30 to write, and each response writes 200.

use serde_json::{Value, json};

use crate::profile::log::{Log, text};
use crate::support::{Sandbox, shared_data};

/// The findings of `rule` in an ordinary audit, whose claims must not exceed the total.
#[track_caller]
fn found(log: &Log, rule: &str) -> Vec<Value> {
    let audit = log.saved().json(&["audit"]);
    let dollars = |list: &str| {
        audit[list]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["cost_usd"].as_f64().unwrap())
            .sum::<f64>()
    };
    let total = audit["totals"]["cost_usd"].as_f64().unwrap();
    assert!(dollars("findings") <= total && (dollars("sources") - total).abs() < 1e-9);
    let findings = audit["findings"].as_array().unwrap().iter();
    findings
        .filter(|finding| finding["rule"] == rule)
        .cloned()
        .collect()
}

#[track_caller]
fn only(log: &Log, rule: &str) -> Value {
    let [finding] = <[Value; 1]>::try_from(found(log, rule)).unwrap();
    finding
}

fn repeat(log: &mut Log, times: usize, step: impl Fn(&mut Log) -> &mut Log) -> &mut Log {
    (0..times).fold(log, |log, _| step(log))
}

#[test]
fn large_output_is_the_part_above_the_limit_until_a_compaction() {
    let mut log = Log::new();
    log.prompt()
        .run("git diff", 14_000)
        .run("cargo test", 4000)
        .answer()
        .compact(100)
        .answer();
    let finding = only(&log, "large-output");
    assert_eq!(
        (&finding["topic"], &finding["cost_usd"]),
        (&json!("git diff"), &json!(0.06))
    );
    assert_eq!(
        finding["policy_lines"],
        "[context]\ntool_output_tokens = 4000"
    );

    // The lines that it gives are a policy that spawnwise accepts.
    let sandbox = log.saved();
    sandbox.write(
        "project/.codex/spawnwise.toml",
        format!(
            "version = 1\n{}\n",
            finding["policy_lines"].as_str().unwrap()
        ),
    );
    assert_eq!(sandbox.json(&["audit"])["warnings"], json!([]));
}

#[test]
fn no_limit_is_credited_with_cutting_a_subagents_report() {
    let mut log = Log::new();
    let report = format!("<subagent_notification>{}", text(20_000));
    log.prompt().run("ls", 10).message("user", &report).answer();
    assert!(found(&log, "large-output").is_empty());
    let replay = log
        .saved()
        .json(&["profile", "--what-if", "tool_output_tokens=4k"]);
    assert_eq!(replay["what_if"]["saving_usd"], 0.0);
}

#[test]
fn a_small_excess_is_shown_only_on_request() {
    let mut log = Log::new();
    log.prompt().run("git diff", 4010).answer();
    assert!(found(&log, "large-output").is_empty());
    log.saved()
        .run(&["audit", "--rule", "large-output"])
        .says("`git diff` gave 1 large output");
}

#[test]
fn polls_count_only_if_they_send_nothing_and_repeat() {
    let waiting = |times, chars: &str| {
        let mut log = Log::new();
        log.prompt().call(
            "exec_command",
            &json!({"cmd": "cargo test"}),
            "Process running with session ID 7",
        );
        let arguments = json!({"session_id": 7, "chars": chars});
        repeat(&mut log, times, |log| {
            log.call("write_stdin", &arguments, "Still at work")
        })
        .answer();
        found(&log, "command-polling")
    };
    assert_eq!(
        waiting(5, "")[0]["message"],
        "spent 5 requests on polling, most often `cargo test`"
    );
    assert!(waiting(2, "").is_empty() && waiting(5, "y\n").is_empty());
}

#[test]
fn a_long_thread_needs_enough_later_work_to_pay_for_the_compaction() {
    let working = |later| {
        let mut log = Log::new();
        repeat(log.prompt(), 45, |log| log.run("make", 3500));
        repeat(&mut log, later, |log| log.run("make", 10)).answer();
        log
    };
    assert!(found(&working(0), "long-thread").is_empty());
    let log = working(60);
    let saving = only(&log, "long-thread")["gross_cost_usd"]
        .as_f64()
        .unwrap();
    let replay = log
        .saved()
        .json(&["profile", "--what-if", "compact_at_tokens=150000"]);
    // The rule also pays for 20,000 tokens that are read again, and then carried to the end.
    let catching_up = replay["what_if"]["saving_usd"].as_f64().unwrap() - saving;
    assert!(
        (catching_up - (0.1 + 65.0 * 0.01)).abs() < 0.011,
        "{catching_up}"
    );
}

#[test]
fn a_fresh_session_is_advised_where_the_limit_would_not_help() {
    let mut log = Log::new();
    repeat(log.prompt(), 25, |log| log.run("make", 3800)).answer();
    repeat(log.prompt(), 59, |log| log.run("make", 10)).answer();
    let finding = only(&log, "long-thread");
    assert_eq!(
        finding["message"],
        "carried 80,050 tokens through 60 requests that a fresh session at turn 2 would have dropped"
    );
    assert_eq!(finding["cost_usd"], 2.3115);
}

#[test]
fn only_long_reading_on_an_expensive_model_is_worth_delegating() {
    let reading = |model, command: &str, times| {
        let mut log = Log::on(model);
        repeat(log.prompt(), times, |log| log.run(command, 3500));
        repeat(&mut log, 10, |log| log.run("cargo test", 50)).answer();
        found(&log, "delegable-reading")
    };
    let message =
        "read 42,000 tokens in 12 read-only requests that gpt-6-luna:high could have made";
    assert_eq!(reading("gpt-5.5", "rg price", 12)[0]["message"], message);
    assert!(reading("gpt-5.5", "rg price", 4).is_empty());
    assert!(reading("gpt-5.5", "make", 12).is_empty());
    assert!(reading("gpt-6-luna", "rg price", 12).is_empty());
}

#[test]
fn updating_the_plan_does_not_end_a_stretch_of_reading() {
    let mut log = Log::new();
    repeat(log.prompt(), 4, |log| {
        repeat(log, 4, |log| log.run("rg price", 3500)).call("update_plan", &json!({}), "Done")
    })
    .answer();
    assert_eq!(found(&log, "delegable-reading").len(), 1);
}

#[test]
fn heavy_instructions_are_those_that_the_user_can_shorten() {
    let with_rules = |tokens: u64| {
        let mut log = Log::new();
        log.message(
            "user",
            &format!(
                "# AGENTS.md instructions for /code/shop\n\n{}",
                "x".repeat(tokens as usize * 4 - 43)
            ),
        );
        repeat(log.prompt(), 10, |log| log.run("ls", 10)).answer();
        log
    };
    assert!(found(&with_rules(2500), "heavy-instructions").is_empty());
    let finding = only(&with_rules(8000), "heavy-instructions");
    assert_eq!(
        (&finding["topic"], &finding["cost_usd"]),
        (&json!("/code/shop/AGENTS.md"), &json!(0.06))
    );
}

#[test]
fn a_goal_loops_only_while_no_file_changes() {
    let pursuing = |trigger: &str, edit_every| {
        let mut log = Log::new();
        log.prompt().answer();
        for turn in 1..=12 {
            let tool = if turn % edit_every == 0 {
                "apply_patch"
            } else {
                "update_plan"
            };
            log.turn(trigger).call(tool, &json!({}), &text(10)).answer();
        }
        found(&log, "goal-loop")
    };
    assert_eq!(
        pursuing("goal", 99)[0]["message"],
        "ran 12 turns of a goal without changing a file"
    );
    assert!(pursuing("goal", 5).is_empty() && pursuing("user", 99).is_empty());
}

#[test]
fn compactions_loop_if_they_free_little_and_come_again_soon() {
    let compacting = |left, between| {
        let mut log = Log::new();
        log.prompt().answer().message("user", &text(80_000));
        repeat(&mut log, 3, |log| {
            repeat(log, between, |log| log.run("make", 500)).compact(left)
        })
        .answer();
        found(&log, "compaction-loop")
    };
    assert!(
        compacting(80_000, 4)[0]["message"]
            .as_str()
            .unwrap()
            .starts_with("compacted 3 times")
    );
    assert!(compacting(80_000, 30).is_empty());
    assert!(compacting(1000, 18).is_empty());
}

#[test]
#[ignore = "needs ../shared/data"]
fn shared_data_has_a_cause_for_much_of_its_cost_on_one_screen() {
    let (sandbox, home) = (Sandbox::new(), shared_data("public-logs").unwrap());
    let screen = sandbox.run_on(&home, &["audit"]).success();
    assert!(
        screen.stdout.lines().count() <= crate::support::SCREEN_LINES,
        "{screen}"
    );
    let audit = sandbox.run_on(&home, &["audit", "--json"]).json();
    let share = |rule: &str| {
        let total = audit["rules"]
            .as_array()
            .unwrap()
            .iter()
            .find(|total| total["rule"] == rule)
            .unwrap();
        total["gross_cost_usd"].as_f64().unwrap() / audit["totals"]["cost_usd"].as_f64().unwrap()
    };
    // Measured apart from this program: 11% and 5.5%.
    assert!((0.095..0.12).contains(&share("large-output")));
    assert!((0.05..0.06).contains(&share("command-polling")));
}
