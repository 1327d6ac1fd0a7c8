//! `spawnwise models`

use serde_json::{Value, json};

use crate::lab::{Lab, OLD_CODEX};
use crate::support::Sandbox;

fn row<'a>(models: &'a Value, setting: &str) -> Option<&'a Value> {
    let (model, effort) = setting.split_once(':')?;
    models["rows"]
        .as_array()?
        .iter()
        .find(|row| row["model"] == model && row["effort"] == effort)
}

#[test]
fn joins_the_catalog_with_prices_and_scores() {
    let models = Sandbox::new().run(&["models", "--json"]).success().json();
    let xhigh = row(&models, "gpt-6.1-sol:xhigh").unwrap();
    assert_eq!(xhigh["output_usd"], 10.0);
    assert_eq!(xhigh["index"]["point_cost_usd"], 110.0);
    assert_eq!(xhigh["index"]["beaten_by"], Value::Null);
    assert_eq!(xhigh["deepswe"]["beaten_by"], "gpt-6.1-sol:medium");
    assert_eq!(
        row(&models, "gpt-6-astra:xhigh").unwrap()["index"]["matched_by"],
        "gpt-6.1-sol:max"
    );
    assert_eq!(
        row(&models, "gpt-6-luna:high").unwrap()["index"]["date"],
        "2026-10-03"
    );

    let new = row(&models, "gpt-6.2-sol:high").unwrap();
    assert_eq!(
        (&new["input_usd"], &new["index"]["score"]),
        (&json!(2.0), &Value::Null)
    );
    assert_eq!(new["index_v5"]["score"], 54.9);
    assert_eq!(new["routes"], json!(["tier-capable"]));
}

#[test]
fn names_sources_successors_and_old_data() {
    let sandbox = Sandbox::new();
    let shown = sandbox
        .run(&["models"])
        .success()
        .says("Source: OpenAI's launch charts, 2026-10-02")
        .says("Intelligence Index v5.0.1")
        .says("days old");
    assert!(
        shown.stdout.lines().all(|line| line.chars().count() <= 80),
        "{shown}"
    );

    sandbox.write(
        "home/.codex/spawnwise.toml",
        "version = 1\nfallback = 'deep'\n[routes.deep]\nuse_for = 'All'\nmodel = 'gpt-6-astra'\neffort = 'low'",
    );
    sandbox
        .run(&["models", "gpt-6-astra"])
        .says("(deep) has a successor, gpt-6.3-astra, at 80% of its input price");
    sandbox
        .run(&["models", "luna"])
        .exits(2)
        .says("did you mean `gpt-6-luna`?");
}

#[test]
fn csv_has_every_column_although_its_first_model_has_no_scores() {
    let csv = Sandbox::new()
        .run(&["models", "--format", "csv"])
        .success()
        .stdout;
    assert!(csv.lines().next().unwrap().contains(",deepswe.score,"));
    assert!(csv.contains(",75.2,0.65,"));
}

#[test]
#[ignore = "needs Codex"]
fn lists_what_the_installed_codex_offers() {
    let models = Lab::new(OLD_CODEX)
        .run(&["models", "--json"])
        .success()
        .json();
    assert_eq!(
        models["catalog"],
        format!("the catalog of Codex {OLD_CODEX}")
    );
    assert!(row(&models, "gpt-6.1-sol:high").is_some());
    assert!(row(&models, "gpt-6.3-astra:high").is_none());
}
