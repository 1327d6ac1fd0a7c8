//! The rules of `check` for Claude Code.

use super::{LOCAL_SETTINGS, POLICY, applied, define, project};
use crate::support::Sandbox;

/// Each diagnostic as `severity rule file:line`.
fn found(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    let report = sandbox.run(&[&["check", "--json"], flags].concat()).json();
    let diagnostics = report["diagnostics"].as_array().unwrap().iter();
    diagnostics
        .map(|it| {
            let text = |key: &str| it[key].as_str().unwrap();
            let file = text("file").rsplit(['/', '\\']).next().unwrap();
            format!(
                "{} {} {file}:{}",
                text("severity"),
                text("rule"),
                it["line"]
            )
        })
        .collect()
}

#[test]
fn a_user_of_claude_code_alone_is_not_told_about_codex() {
    let mut sandbox = crate::support::Sandbox::new();
    std::fs::remove_dir(sandbox.codex_home()).unwrap();
    sandbox.env.retain(|(name, _)| name != "CODEX_HOME");
    let overriding = r#"{"env": {"CLAUDE_CODE_EFFORT_LEVEL": "max"}}"#;
    sandbox.write("home/.claude/settings.json", overriding);
    let run = sandbox.run(&["check"]).says("CLAUDE_CODE_EFFORT_LEVEL");
    assert!(!run.stdout.contains("Codex"), "{run}");
}

#[test]
fn an_applied_policy_is_clean_without_codex() {
    assert_eq!(found(&applied(""), &[]), [""; 0]);
}

#[test]
fn variables_that_beat_every_route() {
    let mut sandbox = applied("");
    sandbox
        .env
        .push(("CLAUDE_CODE_EFFORT_LEVEL".into(), "max".into()));
    sandbox.write(
        LOCAL_SETTINGS,
        "{\"env\": {\n\"CLAUDE_CODE_SUBAGENT_MODEL_FORCE\": 1}}",
    );
    let expected = [
        "warning routes-overridden settings.local.json:2",
        "warning routes-overridden spawnwise.toml:1",
    ];
    assert_eq!(found(&sandbox, &[]), expected);

    sandbox.write(
        LOCAL_SETTINGS,
        r#"{"env": {"CLAUDE_CODE_EFFORT_LEVEL": ""}}"#,
    );
    assert_eq!(found(&sandbox, &[]), [""; 0]);
}

#[test]
fn misspelt_front_matter_fails_only_a_check_of_claude_code() {
    let sandbox = project();
    define(&sandbox, "a", "model: sonet\neffort: hihg");
    define(&sandbox, "b", "model: claude-sonet-5-5");
    for (index, model) in ["inherit", "Opus[1m]", "us.anthropic.claude-haiku-5-5-v1:0"]
        .iter()
        .enumerate()
    {
        define(
            &sandbox,
            &format!("sound-{index}"),
            &format!("model: {model}\neffort: MAX"),
        );
    }
    let expected =
        ["a.md:4", "a.md:5", "b.md:4"].map(|at| format!("error invalid-front-matter {at}"));
    assert_eq!(found(&sandbox, &["--agent=claude"]), expected);
    insta::assert_snapshot!(sandbox.run(&["check", "--agent=claude"]).exits(1));
    sandbox
        .run(&["check", "--ignore=unpinned-subagents", "--strict"])
        .success()
        .says("hihg");
}

#[test]
fn claude_code_reading_the_table_of_codex_through_imports() {
    let sandbox = project();
    sandbox.write(POLICY, "");
    sandbox.write("project/CLAUDE.md", "`@AGENTS.md`\n\nSee @docs/rules.md\n");
    sandbox.write("project/docs/rules.md", "\n@../AGENTS.md\n");
    sandbox.run(&["apply"]).success();
    let tables = |flags| {
        Vec::from_iter(
            found(&sandbox, flags)
                .into_iter()
                .filter(|it| it.contains("table")),
        )
    };
    assert_eq!(tables(&[]), ["note other-agents-table rules.md:2"]);
    assert_eq!(
        tables(&["--agent=all"]),
        ["warning other-agents-table rules.md:2"]
    );
    sandbox.run(&["apply", "--agent=claude"]).success();
    assert_eq!(tables(&[]), ["note other-agents-table rules.md:2"]);
}

#[test]
#[cfg(unix)]
fn codex_reading_the_table_of_claude_code_through_a_link() {
    let sandbox = applied("");
    let (agents, claude) = (
        sandbox.path("project/AGENTS.md"),
        sandbox.path("project/CLAUDE.md"),
    );
    std::fs::rename(&claude, agents).unwrap();
    std::os::unix::fs::symlink("AGENTS.md", claude).unwrap();
    let is_reported = || {
        found(&sandbox, &["--agent=all"])
            .contains(&"warning other-agents-table AGENTS.md:1".to_owned())
    };
    assert!(is_reported());
    sandbox.run(&["apply", "--agent=all"]).success();
    assert!(!sandbox.read("project/AGENTS.md").contains("in Claude Code"));
    assert!(!is_reported());
}

#[test]
fn a_full_model_id_without_a_price_is_a_warning() {
    let sandbox = project();
    define(&sandbox, "a", "model: claude-opus-56");
    define(&sandbox, "b", "model: claude-opus-5-6[1m]");
    assert_eq!(
        found(&sandbox, &["--agent=claude"]),
        ["warning invalid-front-matter a.md:4"]
    );
}

#[test]
fn routes_lists_each_routes_setting_in_claude_code() {
    (applied("").run(&["routes"]).success()).says("Route In Claude Code search haiku:low");
}
