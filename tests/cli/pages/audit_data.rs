//! What the page of `audit` holds, read without a browser.

use serde_json::json;

use super::*;
use crate::logs::{Log, SOL, column};

fn page_data(sandbox: &Sandbox, flags: &[&str]) -> Value {
    data(
        &sandbox
            .run(&[&["audit", "--format", "html"], flags].concat())
            .success()
            .stdout,
    )
}

#[test]
fn the_days_add_up_to_the_total_however_many_models_there_are() {
    let sandbox = Sandbox::new();
    let mut prices = String::from("version = 1\n[aliases]\n");
    let mut log = Log::root("2026-12-10T23:30:00Z", "/code/shop", "cli");
    for number in 1..=8 {
        prices += &format!("model-{number} = \"{SOL}\"\n");
        log.turn(&format!("model-{number}"), "high")
            .request(10_000 * number, 0, 100)
            .end_turn()
            .pause(6 * 3600);
    }
    sandbox
        .save(&[&log])
        .write("home/.codex/spawnwise-prices.toml", prices);

    let page = page_data(&sandbox, &["--timezone", "+01:00"]);
    let chart = &section(&page, "Cost by day")[0];
    let names = [
        "model-8",
        "model-7",
        "model-6",
        "model-5",
        "model-4",
        "3 other models",
    ];
    assert_eq!(column(&chart["series"], "name"), names);
    let days: Vec<Vec<f64>> =
        serde_json::from_value(column(&chart["days"], "values").into()).unwrap();
    let total = sandbox.json(&["audit"])["totals"]["cost_usd"]
        .as_f64()
        .unwrap();
    assert!(total > 0.0 && (days.concat().iter().sum::<f64>() - total).abs() < 1e-9);
    assert_eq!(days.len(), 2, "the days are those of the time zone");
}

#[test]
fn a_page_without_logs_says_why_it_is_empty() {
    let page = page_data(&Sandbox::new(), &[]);
    assert_eq!(page["lead"][0]["text"], "No requests found.");
    assert_eq!(section(&page, "Warnings")[0]["rows"][0][0], "no-logs");
}

fn sample_page(flags: &[&str]) -> String {
    let args = [&["audit", "--format", "html"], flags].concat();
    Sandbox::new()
        .run_on(&repository(sample::HOME), &args)
        .success()
        .stdout
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn dollars(text: &Value) -> f64 {
    text.as_str().unwrap()[1..].parse().unwrap()
}

#[test]
fn every_frame_of_the_icicle_is_the_sum_of_its_parts() {
    let page = data(&sample_page(&[]));
    let mut frames = column(&section(&page, "Where the cost went")[0]["views"], "root");
    assert_eq!(column(&json!(frames), "figure"), ["$43.31", "$43.31"]);
    let mut divided = 0;
    while let Some(frame) = frames.pop() {
        let parts = items(&frame["parts"]);
        if !parts.is_empty() {
            let sum: f64 = parts
                .iter()
                .map(|part| part["size"].as_f64().unwrap())
                .sum();
            assert!(
                (sum - frame["size"].as_f64().unwrap()).abs() < 1e-9,
                "{frame}"
            );
            divided += 1;
        }
        frames.extend_from_slice(parts);
    }
    assert!(divided > 6, "the long lists are divided further");
}

#[test]
fn a_context_chart_has_the_requests_prompts_and_compactions_of_the_profile() {
    let page = data(&sample_page(&[]));
    let chart = &section(&page, "The most expensive session")[1];
    let profile = Sandbox::new()
        .run_on(
            &repository(sample::HOME),
            &["profile", "435def0a", "--json"],
        )
        .json();
    let size = |point: &Value| json!(items(&point[2]).iter().flat_map(Value::as_u64).sum::<u64>());
    assert_eq!(
        Vec::from_iter(items(&chart["points"]).iter().map(size)),
        column(&profile["context"], "input_tokens")
    );
    assert_eq!(
        (
            items(&chart["prompts"]).len(),
            items(&chart["compactions"]).len()
        ),
        (9, 1)
    );
}

#[test]
fn the_cases_of_a_finding_add_up_to_its_card() {
    let page = data(&sample_page(&[]));
    let cards = items(section(&page, "Findings")).iter();
    let cards =
        Vec::from_iter(cards.filter(|card| card["type"] == "card" && card["figure"] != "-"));
    assert!(cards.len() > 5);
    for card in cards {
        let fold = items(&card["blocks"]).last().unwrap();
        let rows = items(&items(&fold["blocks"]).last().unwrap()["rows"]);
        let sum: f64 = rows.iter().map(|row| dollars(&row[4])).sum();
        let rounding = 0.005 * (rows.len() + 1) as f64;
        assert!((sum - dollars(&card["figure"])).abs() <= rounding, "{card}");
    }
}

#[test]
fn the_quota_names_its_peak_and_the_session_that_added_most() {
    let page = data(&sample_page(&[]));
    let peaks = &column(section(&page, "Quota"), "peak")[..2];
    assert_eq!(
        column(&json!(peaks), "step")
            .iter()
            .map(|step| &step[1])
            .collect::<Vec<_>>(),
        [78.0, 43.0]
    );
    // The weekly peak was first read by another session, two days later.
    assert!(
        peaks
            .iter()
            .all(|peak| peak["session"]["text"] == "435def0a")
    );
}

#[test]
fn a_title_is_in_the_page_only_on_request() {
    let title = "Move the ledger to whole cents";
    let page = sample_page(&[]);
    assert!(page.contains("billing-api@cents") && !page.contains(title));
    let page = data(&sample_page(&["--titles"]));
    assert_eq!(section(&page, "Sessions")[0]["rows"][0][2]["note"], title);
}

#[test]
fn the_top_of_the_page_says_what_is_missing_and_what_is_from_deleted_logs() {
    let sandbox = Sandbox::new();
    let mut log = Log::started(SOL, "high");
    log.request(100_000, 0, 0).end_turn();
    let file = sandbox.write_log(log.file(), log.text());
    assert_eq!(items(&page_data(&sandbox, &[])["lead"]).len(), 1);

    std::fs::remove_file(file).unwrap();
    let mut unpriced = Log::root("2026-12-11T09:00:00Z", "/code/shop", "cli");
    unpriced.turn("local-model", "high").request(1000, 0, 0);
    let page = page_data(sandbox.save(&[&unpriced]), &[]);
    let [bound, deleted] = [1, 2].map(|block| page["lead"][block]["text"].as_str().unwrap());
    assert_eq!(
        bound,
        "The total is a lower bound: `local-model` has no price."
    );
    assert!(deleted.contains("$0.20 (1 request) comes from logs that are gone"));
    assert_eq!(
        section(&page, "Sessions")[0]["rows"][0][0]["note"],
        "log deleted"
    );
}

#[test]
fn a_page_of_claude_code_does_not_speak_of_codex_and_marks_each_lower_bound() {
    let homes = both_homes("2.1.290-children");
    let args = ["audit", "--format", "html", "--agent", "claude"].into_iter();
    let args = Vec::from_iter(args.chain(homes.iter().map(String::as_str)));
    let html = Sandbox::new().run(&args).success().stdout;
    assert!(html.contains("<h1>Claude Code usage</h1>"));
    let page = data(&html);
    // The method of a rule may describe both agents.
    for text in page.to_string().split('"') {
        assert!(
            !text.contains("Codex") || text.contains("Claude Code"),
            "{text}"
        );
    }

    assert_eq!(page["lead"][0]["tiles"][0]["is_lower_bound"], true);
    let reason = page["lead"][1]["text"].as_str().unwrap();
    assert!(
        reason.contains("Claude Code") && reason.matches("lower bound").count() == 1,
        "{reason}"
    );
    let rows = items(&section(&page, "Sessions")[0]["rows"]);
    let is_explained = |row: &Value| row[0]["opens"][0].to_string().contains("The logs lack");
    assert!(rows.iter().any(is_explained));
    for row in rows {
        assert_eq!(row[7]["note"] == "or more", is_explained(row), "{row}");
    }
}
