//! `spawnwise routes`, with `upgrade` and `tune`.

use std::cell::Cell;
use std::fs;
use std::ops::Deref;

use serde_json::{Value, json};

use crate::lab::{Lab, NEW_CODEX, OLD_CODEX};
use crate::support::{Sandbox, repository};

const POLICY: &str = "project/.codex/spawnwise.toml";

/// A route, its setting, and the dollars and seconds of one attempt on it.
type Rung = (&'static str, &'static str, f64, u64);
const CHEAP: Rung = ("tier-cheap", "gpt-6-luna:high", 0.1, 600);
const STANDARD: Rung = ("tier-standard", "gpt-6.2-sol:medium", 1.0, 60);

/// A project with the default policy, and jobs saved as the first release saved them.
struct Project {
    sandbox: Sandbox,
    jobs: Cell<usize>,
}

impl Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Project {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.run(&["init"]).success();
        let jobs = Cell::new(0);
        Self { sandbox, jobs }
    }

    /// Saves `count` jobs that fail on each of `rungs` but the last, where they end in `result`.
    fn save(&self, count: usize, rungs: &[Rung], result: &str) {
        let attempt = |(index, (route, setting, cost, seconds)): (usize, &Rung)| {
            json!({
                "route": route, "setting": setting, "duration_seconds": seconds,
                "result": if index + 1 == rungs.len() { result } else { "gate-failed" },
                "usage": {
                    "requests": 1, "input_tokens": 9, "cached_input_tokens": 0, "cache_write_input_tokens": 0,
                    "output_tokens": 9, "reasoning_output_tokens": 0, "cost_usd": cost,
                },
            })
        };
        let job = json!({"attempts": Value::from_iter(rungs.iter().enumerate().map(attempt))});
        for _ in 0..count {
            let number = self.jobs.replace(self.jobs.get() + 1);
            let file = format!("project/.spawnwise/runs/20261220-120000-{number:03}-1.json");
            self.write(file, job.to_string());
        }
    }

    fn tune(&self, flags: &[&str]) -> Value {
        let line = [&["routes", "tune", "tier-cheap", "--json"], flags].concat();
        self.run(&line).success().json()["ladders"][0].clone()
    }
}

fn route(sandbox: &Sandbox, name: &str) -> Value {
    let listing = sandbox.run(&["routes", "--json"]).success().json();
    let mut rows = listing["routes"].as_array().unwrap().iter();
    rows.find(|row| row["route"] == name).unwrap().clone()
}

fn fields(object: &Value, names: &str) -> Value {
    names.split(' ').map(|name| object[name].clone()).collect()
}

fn one_route(model: &str) -> String {
    format!(
        "fallback = 'work'\n[routes.work] # mine\nmodel = \"{model}\" # why\neffort = \"high\"\n"
    )
}

#[test]
fn lists_the_default_routes_with_prices_and_scores() {
    let sandbox = Sandbox::new();
    assert_eq!(
        fields(
            &route(&sandbox, "tier-standard"),
            "model effort output_usd score first_attempts first_passes"
        ),
        json!(["gpt-6.2-sol", "medium", 10.0, 52.7, 0, 0])
    );
    sandbox
        .run(&["routes"])
        .success()
        .says("No jobs are recorded yet");
    sandbox
        .run(&["routes", "--format", "csv"])
        .success()
        .says("route,model,effort,");
}

#[test]
fn first_attempts_are_counted_apart_from_later_ones() {
    let project = Project::new();
    project.save(4, &[CHEAP], "passed");
    project.save(1, &[CHEAP, CHEAP, STANDARD], "passed");
    project.save(2, &[CHEAP], "finished");
    project.save(
        1,
        &[("tier-cheap", "gpt-5.6-luna:high", 0.2, 1)],
        "gate-failed",
    );

    let cheap = route(&project, "tier-cheap");
    assert_eq!(
        fields(
            &cheap,
            "first_attempts first_passes escalations unjudged cost_per_pass_usd seconds_per_pass"
        ),
        json!([5, 4, 1, 2, 0.32, 732.0])
    );
    assert_eq!(
        fields(
            &route(&project, "tier-standard"),
            "first_attempts later_attempts later_passes"
        ),
        json!([0, 1, 1])
    );
    project
        .run(&["routes"])
        .says("4/5 37%-98%")
        .says("gpt-5.6-luna:high");

    // The ledger keeps them, but they are not another project's.
    project.write("other/.git/HEAD", "");
    let elsewhere = |flags: &[&str]| {
        let listing = project.run(&[&["routes", "--json", "-C", "../other"], flags].concat());
        listing.success().json()["routes"][3]["first_attempts"].clone()
    };
    assert_eq!([elsewhere(&[]), elsewhere(&["--all-projects"])], [0, 5]);
}

#[test]
fn tune_skips_a_rung_that_only_wastes_money() {
    let project = Project::new();
    project.run(&["apply"]).success();
    project.save(30, &[CHEAP, CHEAP, STANDARD], "passed");
    let before = project.read(POLICY);
    project
        .run(&["routes", "tune"])
        .success()
        .says("Start on tier-standard: skip tier-cheap.")
        .says("+attempts = { tier-cheap = 0 }");
    assert_eq!(project.read(POLICY), before);

    assert_eq!(project.tune(&["--apply"])["verdict"], "change");
    let added = "attempts = { tier-cheap = 0 }\n";
    assert_eq!(project.read(POLICY).replacen(added, "", 1), before);
    assert_eq!(
        fields(&project.tune(&[]), "verdict start"),
        json!(["keep", "tier-standard"])
    );
    project.run(&["apply", "--check"]).success();
    let job = [
        "exec",
        "tier-cheap",
        "Fix it",
        "--gate",
        "true",
        "--dry-run",
    ];
    let preview = project.run(&job).success().says("gpt-6.2-sol:medium");
    assert!(!preview.stdout.contains("gpt-6-luna"), "{preview}");
}

#[test]
fn time_counts_only_on_request() {
    let project = Project::new();
    project.save(24, &[CHEAP], "passed");
    project.save(4, &[CHEAP, CHEAP], "passed");
    project.save(20, &[CHEAP, CHEAP, STANDARD], "passed");
    assert_eq!(project.tune(&[])["start"], "tier-cheap");
    assert_eq!(
        project.tune(&["--usd-per-hour", "30"])["start"],
        "tier-standard"
    );
}

#[test]
fn too_little_evidence_names_the_experiment_and_changes_nothing() {
    let project = Project::new();
    let before = project.read(POLICY);
    for jobs in [0, 5] {
        project.save(jobs, &[CHEAP, CHEAP, STANDARD], "passed");
        project
            .run(&["routes", "tune", "--apply"])
            .success()
            .says("Too little evidence")
            .says("spawnwise bench run")
            .says(r#"settings = ["gpt-6-luna:high", "gpt-6.2-sol:medium"]"#);
    }
    assert_eq!(project.read(POLICY), before);
    project
        .run(&["routes", "tune", "tier-chep"])
        .exits(2)
        .says("did you mean `tier-cheap`?");
}

#[test]
fn a_policy_without_routes_keeps_its_first_defaults_until_it_is_upgraded() {
    let sandbox = Sandbox::new();
    let saved = |name| fs::read(repository("tests/fixtures/rendered-by-0.1.0").join(name)).unwrap();
    sandbox.write("project/AGENTS.md", saved("AGENTS.md.txt"));
    for name in ["config.toml", "hooks.json", "spawnwise.toml"] {
        sandbox.write(format!("project/.codex/{name}"), saved(name));
    }
    sandbox.run(&["apply", "--check"]).success();
    assert_eq!(
        route(&sandbox, "tier-max")["successor"],
        "gpt-6.2-sol:xhigh"
    );

    sandbox
        .run(&["routes", "upgrade", "--yes"])
        .success()
        .says("nothing is probed");
    sandbox.run(&["apply", "--check"]).success();
    assert_eq!(route(&sandbox, "tier-max")["model"], "gpt-6.2-sol");
    assert_eq!(
        route(&sandbox, "tier-cheap")["escalate_to"],
        "tier-standard"
    );
    sandbox
        .run(&["routes", "upgrade"])
        .success()
        .says("Nothing to upgrade");
    sandbox.run(&["estimate", "plan"]).success();
}

#[test]
fn upgrade_shows_the_evidence_and_asks() {
    let sandbox = Sandbox::new();
    sandbox.write(POLICY, one_route("gpt-6.1-sol"));
    sandbox
        .run_with_input(&["routes", "upgrade"], "n\n")
        .exits(1)
        .says("work gpt-6.1-sol:high $2.00 $10.00 50.3 $0.59")
        .says("becomes gpt-6.2-sol:high $2.00 $10.00 54.9 $0.56")
        .says("makes things up more often")
        .says("+model = \"gpt-6.2-sol\" # why");
    sandbox.run(&["routes", "upgrade"]).exits(2).says("--yes");
    sandbox
        .run(&["routes", "upgrade", "--dry-run", "--yes"])
        .success();
    assert_eq!(sandbox.read(POLICY), one_route("gpt-6.1-sol"));

    sandbox
        .run_with_input(&["routes", "upgrade"], "y\n")
        .success();
    assert_eq!(sandbox.read(POLICY), one_route("gpt-6.2-sol"));
}

#[test]
fn a_more_expensive_successor_needs_consent() {
    let sandbox = Sandbox::new();
    sandbox.write(POLICY, one_route("gpt-6.1-sol"));
    sandbox.write(
        "home/.codex/spawnwise-prices.toml",
        "version = 1\n[[price]]\nmodels = ['gpt-6.2-sol']\ninput = 4\noutput = 20\n",
    );
    sandbox
        .run(&["routes", "upgrade", "--yes"])
        .success()
        .says("costs more");
    assert_eq!(sandbox.read(POLICY), one_route("gpt-6.1-sol"));
    sandbox
        .run(&["routes", "upgrade", "--yes", "--any-price"])
        .success();
    assert_eq!(sandbox.read(POLICY), one_route("gpt-6.2-sol"));
}

#[test]
fn the_users_own_routes_move_only_with_global() {
    const OWN: &str = "home/.codex/spawnwise.toml";
    let sandbox = Sandbox::new();
    sandbox.write(OWN, one_route("gpt-6.1-sol"));
    sandbox.write(POLICY, "version = 1\n");
    sandbox
        .run(&["routes", "upgrade", "--yes"])
        .success()
        .says("upgrade --global");
    assert_eq!(sandbox.read(OWN), one_route("gpt-6.1-sol"));
    sandbox
        .run(&["routes", "upgrade", "--yes", "--global"])
        .success();
    assert_eq!(sandbox.read(OWN), one_route("gpt-6.2-sol"));
}

#[test]
#[ignore = "needs Codex"]
fn upgrade_goes_as_far_as_the_installed_codex_and_probes() {
    for (version, newest) in [(OLD_CODEX, "gpt-6.1-sol"), (NEW_CODEX, "gpt-6.2-sol")] {
        let lab = Lab::new(version);
        lab.write(POLICY, one_route("gpt-6-sol"));
        let upgraded = lab
            .run(&["routes", "upgrade", "--yes", "--json"])
            .success()
            .json();
        assert_eq!(lab.read(POLICY), one_route(newest));
        assert_eq!(upgraded["probe"]["ok"], true);
        assert!(
            upgraded["cautions"]
                .to_string()
                .contains("a provider of your own")
        );
        assert!(upgraded["probe"].to_string().contains(newest));
    }
}
