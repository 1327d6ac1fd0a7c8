//! `spawnwise estimate`: the worked examples come out of the formulas and the data.

use serde_json::{Value, json};

use crate::lab::{Lab, NEW_CODEX, say, spawn};
use crate::support::{Run, Sandbox, repository};

fn run(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.run(&Vec::from_iter(
        ["estimate"].into_iter().chain(line.split(' ')),
    ))
}

fn estimate(sandbox: &Sandbox, line: &str) -> Value {
    run(sandbox, &format!("{line} --json")).success().json()
}

fn of_scenarios(estimate: &Value, field: &str) -> Value {
    estimate["scenarios"]
        .as_array()
        .unwrap()
        .iter()
        .map(|scenario| scenario[field].clone())
        .collect()
}

#[test]
fn a_plan_of_five_tasks() {
    let sandbox = Sandbox::new();
    for (main, costs) in [
        ("gpt-6.1-sol:xhigh", [1800.0, 3960.0, 1227.0]),
        ("gpt-6.1-sol:high", [1250.0, 2750.0, 1227.0]),
        ("gpt-6-astra:xhigh", [9500.0, 20900.0, 1227.0]),
        ("gpt-6.1-sol:xhigh --basis deepswe", [3.95, 8.69, 3.31]),
    ] {
        let plan = estimate(&sandbox, &format!("plan --tasks 5 --main {main}"));
        assert_eq!(
            of_scenarios(&plan, "name"),
            json!(["solo", "inherited", "routed"])
        );
        assert_eq!(of_scenarios(&plan, "cost_usd"), json!(costs));
    }
    run(&sandbox, "plan --tasks 5 --main gpt-6.1-sol:xhigh")
        .success()
        .says("cost 69% less than inherited ones")
        .says("rely only on the ratios");
}

#[test]
fn a_plan_follows_the_policy_and_the_configured_main_agent() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "home/.codex/config.toml",
        "model = 'gpt-6-astra'\nmodel_reasoning_effort = 'low'",
    );
    sandbox.write(
        "project/.codex/spawnwise.toml",
        "version = 1\nfallback = 'work'\n\
         [routes.work]\nuse_for = 'Work'\nmodel = 'gpt-6.1-sol'\neffort = 'low'\n\
         [routes.small]\nuse_for = 'Small work'\nmodel = 'gpt-6-luna'\neffort = 'max'\n",
    );
    let plan = run(&sandbox, "plan --tasks 2 --implementer small --json")
        .success()
        .says("the estimate uses `work`");
    assert_eq!(
        of_scenarios(&plan.json(), "cost_usd"),
        json!([1000.0, 2500.0, 414.4])
    );
    run(&sandbox, "plan --reviewer smal")
        .exits(2)
        .says("did you mean `small`?");
}

#[test]
fn newer_models_use_the_newer_index_and_nothing_else() {
    let sandbox = Sandbox::new();
    let plan = estimate(&sandbox, "plan --main gpt-6.2-sol:high");
    assert_eq!(plan["basis"], "index-v5");
    assert_eq!(of_scenarios(&plan, "cost_usd"), json!([2.8, 6.16, 3.05]));
    let retries = "retries --cheap gpt-6-luna:high --versus gpt-6.2-sol:high";
    assert_eq!(estimate(&sandbox, retries)["attempts"], 8.0);

    // The older index has this main agent, but not the routes that the user's policy now names.
    sandbox.run(&["init"]).success();
    let plan = estimate(&sandbox, "plan --main gpt-6.1-sol:high");
    assert_eq!(of_scenarios(&plan, "cost_usd"), json!([2.95, 6.49, 3.05]));
}

#[test]
fn a_stand_in_has_the_same_price_and_is_named() {
    let sandbox = Sandbox::new();
    let plan = run(&sandbox, "plan --json")
        .success()
        .says("no figure for gpt-6.3-astra, so the estimate uses gpt-6.2-astra");
    let main = &plan.json()["scenarios"][0]["jobs"][0]["each"];
    assert_eq!(main["setting"], "gpt-6.3-astra:low");
    assert_eq!(main["stand_in"], "gpt-6.2-astra:low");
    run(&sandbox, "plan --basis index")
        .exits(2)
        .says("no figure for gpt-6.3-astra:low");
    sandbox.write("home/.codex/config.toml", "model = 'gpt-6.3-astra'");
    run(&sandbox, "plan")
        .exits(2)
        .says("use --main to change that");
}

#[test]
fn a_model_without_scores_is_estimated_from_the_users_history() {
    let home = repository("examples/sample-home");
    let line = ["estimate", "plan", "--main", "gpt-6.3-astra:high", "--json"];
    let plan = Sandbox::new()
        .run(&[&line[..], &["--codex-home", home.to_str().unwrap()]].concat())
        .success()
        .says("from your own history, not from a benchmark");
    assert_eq!(plan.json()["basis"], "history");
}

#[test]
fn cheap_attempts_for_one_expensive_one() {
    let sandbox = Sandbox::new();
    for (basis, expected) in [
        ("", [8.0, 53.0, 89.0]),
        (" --basis index", [11.0, 81.0, 128.0]),
    ] {
        let attempts =
            ["gpt-6.1-sol:high", "gpt-6-astra:xhigh", "gpt-6-astra:max"].map(|expensive| {
                let line = format!("retries --cheap gpt-6-luna:high --versus {expensive}{basis}");
                estimate(&sandbox, &line)["attempts"].as_f64().unwrap()
            });
        assert_eq!(attempts.map(f64::round), expected);
        assert_ne!(attempts, expected, "attempts are not rounded");
    }
    run(
        &sandbox,
        "retries --cheap gpt-6-luna:high --versus gpt-6-astra:xhigh",
    )
    .says("1 0.43x ($1.89)")
    .says("Retries are not independent");
    run(
        &sandbox,
        "retries --cheap gpt-6-astra:max --versus gpt-6-luna:high",
    )
    .says("never pays");
}

#[test]
fn full_forks_against_clean_ones() {
    let sandbox = Sandbox::new();
    let forks = estimate(
        &sandbox,
        "context --tasks 5 --tokens 40000 --model gpt-6.1-sol",
    );
    assert_eq!(
        of_scenarios(&forks, "input_tokens"),
        json!([600_000, 200_000])
    );
    assert_eq!(of_scenarios(&forks, "cached_cost_usd"), json!([0.06, 0.02]));
    assert_eq!(of_scenarios(&forks, "uncached_cost_usd"), json!([1.2, 0.4]));

    let long = estimate(
        &sandbox,
        "context --tasks 2 --tokens 200000 --model gpt-6.1-sol",
    );
    assert_eq!(of_scenarios(&long, "uncached_cost_usd"), json!([2.0, 0.8]));
}

#[test]
fn no_figure_is_invented() {
    let sandbox = Sandbox::new();
    for (line, words) in [
        (
            "plan --main gpt-6-sol:high",
            "gpt-6-astra: low, medium, high, xhigh, max",
        ),
        (
            "retries --cheap gpt-6-luna:ultra --versus gpt-6-sol:max",
            "no figure for gpt-6-luna:ultra",
        ),
        (
            "plan --main gpt-6.1-sol:high --basis history",
            "no subagent",
        ),
        (
            "context --model gpt-6.1-soll",
            "did you mean `gpt-6.1-sol`?",
        ),
        ("plan --main gpt-6.1-sol", "MODEL:EFFORT"),
        ("context --tasks 0", "is not in 1..="),
    ] {
        assert_eq!(run(&sandbox, line).exits(2).says(words).stdout, "");
    }
}

#[test]
#[ignore = "needs Codex"]
fn history_is_the_users_own_subagents() {
    let lab = Lab::new(NEW_CODEX);
    lab.script(
        "/root",
        [spawn("scout", json!({})), say("done").after_children(1)],
    );
    lab.codex(&["exec", "go"]).success();
    let root = &lab.wire()[0].thread;
    let tree = lab.run(&["tree", root, "--json"]).success().json();

    let plan = estimate(&lab, "plan --tasks 1 --basis history");
    assert_eq!(
        plan["scenarios"][0]["cost_usd"],
        tree["root"]["children"][0]["own"]["cost_usd"]
    );
    assert_eq!(
        plan["scenarios"][2]["jobs"][0]["each"]["source"],
        "your median of all 1, repriced"
    );
}
