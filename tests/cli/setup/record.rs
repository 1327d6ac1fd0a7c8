//! What the hook tells the user, and what it keeps of its decisions.

use serde_json::{Value, json};

use super::ceiling::lab_enforcing;
use crate::lab::{Lab, say, shell, spawn};

/// A session with one bounced spawn, one rewritten and one refused.
fn session(table: &str) -> Lab {
    let lab = lab_enforcing(&format!("max_children = 1\n{table}"));
    let clean = |name| spawn(name, json!({"fork_turns": "none"}));
    let steps = [
        spawn("search__logs", json!({})),
        clean("search__logs"),
        clean("extra"),
        shell("true"),
    ];
    lab.script(
        "/root",
        steps.into_iter().chain([say("done").after_children(1)]),
    );
    lab.codex(&["exec", "go"]).success();
    lab
}

#[test]
#[ignore = "needs Codex"]
fn an_invited_and_routed_child_is_not_blamed_after_the_policy_is_edited() {
    let lab = session("");
    for (invite, is_blamed) in [(true, false), (false, true)] {
        let policy = format!("invite = {invite}\ncontext.tool_output_tokens = 4000");
        lab.write("project/.codex/spawnwise.toml", policy);
        let audit = lab.run(&["audit", "--all"]).stdout;
        assert_eq!(audit.contains("spawn-in-exec"), is_blamed, "{audit}");
    }
}

#[test]
#[ignore = "needs Codex"]
fn the_record_shows_in_tree_usage_and_audit_and_outlives_the_journal() {
    let lab = session("");
    lab.run(&["tree"])
        .says("Bounced by the hook (fork): search__logs")
        .says("Refused by the hook (max-children): extra");
    std::fs::remove_file(lab.path("home/.codex/spawnwise/hook-calls-v1.jsonl")).unwrap();
    let usage = lab.run(&["usage", "--by", "route,model", "--json"]).json();
    let row = |route: &str| {
        usage["rows"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["route"] == route)
            .unwrap()
    };
    assert_eq!(
        [&row("search")["model"], &row("none")["model"]],
        ["gpt-6-luna", "gpt-6.1-sol"]
    );

    let record = lab.run(&["audit", "--json"]).json()["policy"].take();
    assert_eq!(
        [&record["rewritten"], &record["bounced"], &record["refused"]],
        [1, 1, 1]
    );
    // The parent's model costs $100 for a million tokens of any kind here.
    let [tokens, cost] =
        ["total_tokens", "cost_usd"].map(|field| row("search")[field].as_f64().unwrap());
    assert!(
        (record["saving_usd"].as_f64().unwrap() - (tokens / 1e4 - cost)).abs() < 1e-5,
        "{record}"
    );
    lab.run(&["audit"])
        .says("1 rewritten, 1 bounced, 1 refused, about $");
}

#[test]
#[ignore = "needs Codex"]
fn each_notice_is_given_once_and_none_reaches_the_model() {
    let lab = session("notices = true\nbudget_usd = 100");
    assert!(
        lab.wire()
            .iter()
            .all(|wire| !wire.mentions("runs on gpt-6-luna"))
    );
    let (root, cost) = (
        lab.wire()[0].thread.clone(),
        lab.run(&["usage", "--json"]).json()["totals"]["cost_usd"]
            .as_f64()
            .unwrap(),
    );
    let message = |mut call: Value| {
        (call["session_id"], call["cwd"]) = (json!(root), json!(lab.project()));
        let answer = lab.run_with_input(&["hook"], call.to_string()).json();
        answer["systemMessage"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };
    let stop = || message(json!({"hook_event_name": "Stop"}));
    assert_eq!(stop(), "", "Codex has already run the hook for this turn");

    std::fs::remove_dir_all(lab.path("home/.codex/spawnwise/notices-v1")).unwrap();
    let policy = format!("[enforce]\nnotices = true\nbudget_usd = {:.2}", cost * 1.1);
    lab.write("project/.codex/spawnwise.toml", policy);
    let said = stop();
    assert!(
        said.contains("at least 80%")
            && said.contains(&format!("This turn cost ${cost:.2}"))
            && said.contains("in subagents"),
        "{said}"
    );
    assert_eq!(stop(), "");

    let arguments = json!({"task_name": "search__x", "fork_turns": "none"});
    assert_eq!(
        message(
            json!({"model": "gpt-6-astra", "tool_name": "collaborationspawn_agent", "tool_input": arguments})
        ),
        "spawnwise: search__x runs on gpt-6-luna:low (route search), not gpt-6-astra."
    );
}

#[test]
#[ignore = "needs Codex"]
fn a_routes_effort_is_not_called_inherited_where_it_equals_the_parents() {
    let lab = lab_enforcing("");
    lab.configure("model_reasoning_effort = 'low'");
    let child = spawn("search", json!({"fork_turns": "none"}));
    lab.script("/root", [child, say("done").after_children(1)]);
    lab.codex(&["exec", "go"]).success();
    let tree = lab.run(&["tree", "--json"]).json();
    let child = &tree["root"]["children"][0];
    assert_eq!(
        [&child["effort"], &child["effort_source"]],
        ["low", "default"]
    );
    let page = lab.run(&["audit", "--format", "html"]).success().stdout;
    assert!(page.contains(r#""default""#) && !page.contains(r#""inherited""#));
}
