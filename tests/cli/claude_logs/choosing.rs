//! Which agent a report is about.

use std::fs;

use serde_json::Value;

use super::{Transcript, saved};
use crate::logs::{Log, SOL, column};
use crate::support::Sandbox;

fn with_both_agents() -> Sandbox {
    let sandbox = saved([&*Transcript::started(1).request(0, 900, 9)]);
    sandbox.save(&[Log::started(SOL, "high").request(1000, 0, 10)]);
    sandbox
}

fn agents(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    let usage = sandbox.json(&[&["usage", "--by", "agent", "--sort", "key"], args].concat());
    column(&usage["rows"], "agent")
}

#[test]
fn the_default_is_codex_and_the_screen_mentions_the_other_logs() {
    let sandbox = with_both_agents();
    assert_eq!(agents(&sandbox, &[]), ["codex"]);
    assert_eq!(agents(&sandbox, &["--agent", "claude"]), ["claude"]);
    assert_eq!(agents(&sandbox, &["--agent", "all"]), ["claude", "codex"]);
    for command in ["audit", "usage", "profile", "tree"] {
        sandbox
            .run(&[command])
            .says("Claude Code has logs here too");
        let chosen = sandbox.run(&[command, "--agent", "codex"]).success();
        assert!(!chosen.stdout.contains("Claude Code"), "{chosen}");
    }
    (sandbox.run(&["audit", "--agent", "all"])).says("Codex and Claude Code usage");
}

#[test]
fn the_users_own_policy_chooses_unless_a_home_is_named() {
    let sandbox = with_both_agents();
    sandbox.write("home/.codex/spawnwise.toml", "version = 1\nagent = 'all'\n");
    assert_eq!(agents(&sandbox, &[]), ["claude", "codex"]);
    sandbox.write(
        "project/.codex/spawnwise.toml",
        "version = 1\nagent = 'claude'\n",
    );
    assert_eq!(agents(&sandbox, &[]), ["claude", "codex"]);
    sandbox.write("home/.codex/spawnwise.toml", "version = 1\n");
    assert_eq!(agents(&sandbox, &[]), ["codex"]);
    sandbox.write("home/.codex/spawnwise.toml", "agent = 'claude'\n");
    sandbox.run(&["usage"]).says("Codex has logs here too");
    assert_eq!(
        agents(&sandbox, &["--codex-home", "../home/.codex"]),
        ["codex"]
    );
    assert_eq!(
        agents(&sandbox, &["--claude-home", "../home/.claude"]),
        ["claude"]
    );
}

#[test]
fn without_a_codex_home_the_default_is_claude_code() {
    let sandbox = saved([&*Transcript::started(1).request(0, 900, 9)]);
    assert!(agents(&sandbox, &[]).is_empty());
    fs::remove_dir(sandbox.codex_home()).unwrap();
    assert_eq!(agents(&sandbox, &[]), ["claude"]);
    sandbox.write("home/.codex/spawnwise/notes", "");
    assert_eq!(agents(&sandbox, &[]), ["claude"]);
    (sandbox.run(&["usage", "--claude-home", "."])).says("found no Claude Code logs in");
}

#[test]
fn the_ledger_keeps_exports_and_forgets_both_agents() {
    let (sandbox, other) = (with_both_agents(), Sandbox::new());
    let export = sandbox.path("export.jsonl");
    let export = export.to_str().unwrap();
    sandbox
        .run(&["ledger", "export", "--output", export])
        .success();
    assert!(!sandbox.read("export.jsonl").contains("secret"));
    other
        .run(&["ledger", "import", export, "--person", "backend"])
        .success();
    assert_eq!(agents(&other, &[]), ["codex"]);
    assert_eq!(agents(&other, &["--agent", "all"]), ["claude", "codex"]);

    fs::remove_dir_all(sandbox.path("home/.claude")).unwrap();
    (sandbox.run(&["usage", "--agent", "claude"]))
        .says("(1 request) comes from logs that are gone");
    sandbox
        .run(&["ledger", "forget", "--until", "2030-01-01"])
        .success();
    assert!(agents(&sandbox, &["--agent", "claude"]).is_empty());
}
