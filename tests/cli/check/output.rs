//! The forms of the output, the exit status, `--fix` and `--explain`.

use serde_json::json;

use super::*;
use crate::support::assert_generated;

fn with_sandbox_mode() -> Sandbox {
    project(&[(PRESET, &format!("{SCOUT}sandbox_mode = 'read-only'\n"))])
}

#[test]
fn text_shows_the_line_the_reason_and_the_fix() {
    let sandbox = project(&[(CONFIG, "# Ours\nmodel = \"gpt-6.1-slo\"\n")]);
    insta::assert_snapshot!(sandbox.run(&["check"]), @r#"
    status: 1
    --- stdout
    error[unknown-model]: `gpt-6.1-slo` is not in the built-in catalog of Codex
                          0.177.3
     --> .codex/config.toml:2:10
      |
    2 | model = "gpt-6.1-slo"
      |          ^^^^^^^^^^^
      |
      = why: Codex has no aliases: it refuses the spawn, or sends the name to the
             provider as it is.
      = help: did you mean `gpt-6.1-sol`?

    1 error, 0 warnings, 0 notes.

    To read about a rule: `spawnwise check --explain unknown-model`.
    Models were checked against the built-in catalog of Codex 0.177.3.
    --- stderr
    "#);
}

#[test]
fn warnings_fail_only_when_strict() {
    project(&[])
        .run(&["check", "--strict"])
        .success()
        .says("No problems found.");
    let sandbox = with_sandbox_mode();
    sandbox.run(&["check"]).success();
    sandbox.run(&["check", "--strict"]).exits(1);
    sandbox
        .run(&["check", "--strict", "--ignore", "ignored-sandbox"])
        .success()
        .says("(1 silenced)");
    sandbox
        .run(&["check", "--ignore", "ignored-sandbx"])
        .exits(2)
        .says("did you mean `ignored-sandbox`?");
}

#[test]
fn code_hosts_get_paths_from_the_repositorys_root() {
    let sandbox = project(&[
        ("project/.codex/agents/a, 100%.toml", "\n\nname = "),
        ("project/src/main.rs", ""),
    ]);
    let run = |format| {
        sandbox
            .run(&["check", "-C", "src", "--format", format])
            .exits(1)
    };
    run("github").says("::error file=.codex/agents/a%2C 100%25.toml,line=3,title=invalid-preset::");

    let sarif = &run("sarif").json()["runs"][0];
    let result = &sarif["results"][0];
    let rule = &sarif["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
    assert_eq!(
        [&rule["id"], &result["ruleId"], &result["level"]],
        ["invalid-preset", "invalid-preset", "error"]
    );
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({
            "artifactLocation": {"uri": ".codex/agents/a%2C%20100%25.toml", "uriBaseId": "%SRCROOT%"},
            "region": {"startLine": 3},
        })
    );
}

#[test]
fn a_files_text_stays_text() {
    let sandbox = project(&[
        (CONFIG, r#"model = "\u001b[2J\n::error::x""#),
        (AGENTS, "Use subagents \u{1b}[2J\u{202e} often."),
    ]);
    for format in ["text", "github", "markdown"] {
        let mut command = sandbox.command(crate::support::BINARY);
        let out = sandbox
            .finish(
                command
                    .args(["check", "--format", format])
                    .env("CLICOLOR_FORCE", "1"),
            )
            .exits(1)
            .stdout;
        assert!(
            !out.contains("\u{1b}[2J")
                && !out.contains('\u{202e}')
                && !out.contains("\n::error::x"),
            "{out}"
        );
    }
}

#[test]
fn no_format_shows_a_token() {
    const TOKEN: &str = "hunter2";
    let one_line = hook("spawn_agent", "KEY=hunter2 gone hunter2").replace('\n', " ");
    for file in [
        (CONFIG, "[mcp_servers.docs]\nenv = { KEY = \"hunter2 }"),
        (PRESET, "env = { KEY = 'hunter2' }"),
        (HOOKS, &one_line),
        (HOOKS, r#"{"hooks": {"Stop": "notify hunter2"}}"#),
        (AGENTS, "Use subagents for research, with API_KEY=hunter2."),
    ] {
        let sandbox = project(&[file]);
        assert!(!found(&sandbox).is_empty(), "{file:?}");
        for format in ["table", "json", "markdown", "sarif", "github"] {
            let shown = sandbox.run(&["check", "--fix", "--dry-run", "--format", format]);
            assert!(!shown.to_string().contains(TOKEN), "{shown}");
        }
    }
}

#[test]
fn fix_makes_the_safe_repairs_and_keeps_the_rest() {
    let saved = |text: &str| format!("\u{feff}{SCOUT}{text}").replace('\n', "\r\n");
    let before = saved(
        "model = 'GPT-6-Luna' # cheap\nreasoning_effort = 'low'\nsandbox_mode = 'read-only'\n",
    );
    let sandbox = project(&[
        (PRESET, &before),
        (HOOKS, &hook("spawn_agent|Agent", "true")),
        (
            CONFIG,
            "model_reasoning_effort = 'Low'\nreview_model = 'gpt-6.1-slo'\n[agents.helper]\ndescription = 'x'\nconfig_file = '.codex/helper.toml'\n",
        ),
        (
            "project/.codex/helper.toml",
            "developer_instructions = 'Help.'",
        ),
        (AGENTS, "There are a scout and a helper."),
    ]);
    sandbox
        .run(&["check", "--fix", "--dry-run"])
        .exits(1)
        .says("+model_reasoning_effort = 'low'");
    assert_eq!(sandbox.read(PRESET), before);

    sandbox
        .run(&["check", "--fix"])
        .exits(1)
        .says("Updated .codex/agents/scout.toml");
    assert_eq!(
        sandbox.read(PRESET),
        saved(
            "model = 'gpt-6-luna' # cheap\nmodel_reasoning_effort = 'low'\n# sandbox_mode = 'read-only'  # Codex ignores this in a preset\n"
        )
    );
    assert_eq!(sandbox.read(HOOKS), hook(".*spawn_agent$", "true"));
    assert_eq!(
        found(&sandbox),
        [
            "error unknown-model config.toml:2",
            "warning hook-inactive hooks.json:3"
        ]
    );
    sandbox.run(&["check", "--fix"]).says("Nothing to change.");
}

#[test]
fn fix_leaves_what_it_would_have_to_guess() {
    let preset = format!("{SCOUT}effort = 'low'\nmodel_reasoning_effort = 'high'\n");
    let sandbox = project(&[
        (PRESET, &preset),
        (HOOKS, &hook("Bash|spawn_agent", "true")),
    ]);
    sandbox
        .run(&["check", "--fix"])
        .exits(1)
        .says("Nothing to change.");
}

#[test]
fn explain_describes_one_rule() {
    let explained = Sandbox::new()
        .run(&["check", "--explain", "half-pinned"])
        .success()
        .says("keeps the parent's effort");
    assert!(!explained.stdout.contains("weak-route"));
}

#[test]
fn the_page_of_rules_is_current() {
    let rules = Sandbox::new()
        .run(&["check", "--explain", "--format", "markdown"])
        .success()
        .stdout;
    let introduction = "# Rules\n\nThe rules of [`spawnwise check`](check.md). This page is generated from \
                        `data/rules/check.toml`, as is `spawnwise check --explain RULE`.";
    assert_generated("docs/rules.md", &format!("{introduction}\n\n{rules}"));
}
