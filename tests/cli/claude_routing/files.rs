//! What `init`, `apply` and `remove` do to Claude Code's files.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use walkdir::WalkDir;

use super::{POLICY, SETTINGS, USER_SETTINGS, applied, apply, edit_json, project};
use crate::support::Sandbox;

const CLAUDE_MD: &str = "project/CLAUDE.md";
const HEADING: &str = "## Subagents in Claude Code";

/// Every file's bytes, and every folder.
fn contents(sandbox: &Sandbox) -> BTreeMap<PathBuf, String> {
    let entries = ["home", "project"].into_iter().flat_map(|folder| {
        let entries = WalkDir::new(sandbox.path(folder)).into_iter();
        entries.filter_entry(|entry| entry.file_name() != ".git")
    });
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap_or_default()))
        .collect()
}

#[test]
fn the_files_of_a_new_project() {
    let sandbox = project();
    sandbox
        .run(&["init", "--agent", "claude", "--superpowers"])
        .success();
    let run = sandbox.run(&["apply"]).success();
    insta::assert_snapshot!(format!(
        "{run}{}{}",
        sandbox.read(SETTINGS),
        sandbox.read(CLAUDE_MD)
    ));
    assert!(
        sandbox
            .read(POLICY)
            .contains("[routes.search.claude]\nmodel = \"haiku\"")
    );
    assert!(!sandbox.path("project/AGENTS.md").exists());
}

#[test]
fn remove_restores_every_byte() {
    let originals = [
        None,
        Some(""),
        Some(" \r\n"),
        Some("{}"),
        Some(
            "\u{feff}{\r\n\t\"env\": {\r\n\t\t\"CLAUDE_CODE_SUBAGENT_MODEL\": \"opus\"\r\n\t}\r\n}\r\n",
        ),
        Some(
            r#"{"hooks":{"PreToolUse":[{"matcher":"Bash","hooks":[]}],"Stop":[]},"model":"opus"}"#,
        ),
    ];
    let scopes = [
        (POLICY, SETTINGS, CLAUDE_MD),
        (
            "home/.codex/spawnwise.toml",
            USER_SETTINGS,
            "home/.claude/CLAUDE.md",
        ),
    ];
    for (original, agent) in originals
        .into_iter()
        .zip(["claude", "all"].into_iter().cycle())
    {
        for (policy, settings, instructions) in scopes {
            let sandbox = project();
            sandbox.write("home/.claude/history.jsonl", "");
            sandbox.write(
                policy,
                "language = 'ko'\n[enforce]\nbudget_usd = 1\nat_limit = 'stop-session'\n",
            );
            if let Some(original) = original {
                sandbox.write(settings, original);
                sandbox.write(instructions, "\u{feff}# Mine\r\nNo newline");
            }
            let before = contents(&sandbox);
            sandbox
                .run(&["apply", "--agent", agent, "--dry-run"])
                .success();
            sandbox
                .run(&["apply", "--agent", agent, "--check"])
                .exits(1);
            assert_eq!(contents(&sandbox), before);

            sandbox.run(&["apply", "--agent", agent]).success();
            sandbox.run(&["apply", "--check"]).success();
            let written: Value =
                serde_json::from_str(sandbox.read(settings).trim_start_matches('\u{feff}'))
                    .unwrap();
            assert_eq!(written["env"]["CLAUDE_CODE_SUBAGENT_MODEL"], "sonnet");
            assert!(written["hooks"]["UserPromptSubmit"].is_array());

            sandbox.run(&["remove"]).success();
            assert_eq!(contents(&sandbox), before);
        }
    }
}

#[test]
fn the_policy_remembers_each_agent_that_is_added_or_removed() {
    let sandbox = project();
    sandbox.write(POLICY, "version = 1\n");
    let has_files = || ["project/AGENTS.md", CLAUDE_MD].map(|file| sandbox.path(file).exists());
    for (command, expected) in [
        (&["apply"][..], [true, false]),
        (&["apply", "--agent=claude"], [true, true]),
        (&["remove", "--agent=codex"], [false, true]),
        (&["apply", "--agent=codex"], [true, true]),
        (&["remove", "--agent=claude"], [true, false]),
    ] {
        sandbox.run(command).success();
        assert_eq!(has_files(), expected, "{command:?}");
        sandbox.run(&["apply", "--check"]).success();
    }
    assert_eq!(sandbox.read(POLICY), "version = 1\n");

    apply(&sandbox, "");
    assert_eq!(has_files(), [false, true]);
}

#[test]
fn claude_codes_own_saving_is_no_drift_and_a_changed_fallback_is() {
    let sandbox = applied("");
    edit_json(&sandbox, SETTINGS, |settings| {
        settings["theme"] = "dark".into();
        settings.sort_all_objects();
    });
    sandbox.run(&["apply", "--check"]).success();
    sandbox.write(POLICY, "agent = 'claude'\nfallback = 'tier-cheap'\n");
    sandbox.run(&["apply", "--check"]).exits(1).says("haiku");
    sandbox
        .run(&["check", "--strict"])
        .exits(1)
        .says("policy-drift");
    sandbox.run(&["remove"]).success();
    assert_eq!(sandbox.read(SETTINGS), "{\n  \"theme\": \"dark\"\n}");
}

#[test]
fn a_new_claude_md_does_not_hide_agents_md() {
    let sandbox = project();
    sandbox.write("project/AGENTS.md", "Indent with tabs.\n");
    apply(&sandbox, "");
    assert!(sandbox.read(CLAUDE_MD).contains("\n@AGENTS.md\n"));
    sandbox.write(CLAUDE_MD, sandbox.read(CLAUDE_MD) + "\nMore of mine.\n");
    sandbox.run(&["apply", "--check"]).success();

    sandbox.write(CLAUDE_MD, "Only mine.\n");
    apply(&sandbox, "");
    assert!(!sandbox.read(CLAUDE_MD).contains("@AGENTS.md"));
}

#[test]
#[cfg(unix)]
fn a_file_that_codex_reads_does_not_get_claude_codes_table() {
    let sandbox = project();
    sandbox.write("project/AGENTS.md", "Shared.\n");
    std::os::unix::fs::symlink("AGENTS.md", sandbox.path(CLAUDE_MD)).unwrap();
    sandbox.write(POLICY, "agent = 'all'\n");
    let before = contents(&sandbox);
    sandbox.run(&["apply"]).success();
    assert!(!sandbox.read("project/AGENTS.md").contains(HEADING));
    assert!(
        sandbox
            .read("project/.claude/rules/spawnwise.md")
            .contains(HEADING)
    );
    sandbox.run(&["apply", "--check"]).success();
    sandbox.run(&["remove"]).success();
    assert_eq!(contents(&sandbox), before);
}

#[test]
fn codex_leaves_claude_codes_table_alone_in_a_fallback_file() {
    let sandbox = project();
    sandbox.write(
        "home/.codex/config.toml",
        "project_doc_fallback_filenames = ['CLAUDE.md']\n",
    );
    sandbox.write("project/AGENTS.md", "For Codex.\n");
    sandbox.write(POLICY, "agent = 'all'\n");
    sandbox.run(&["apply"]).success();
    sandbox.run(&["apply", "--check"]).success();
    sandbox.run(&["remove", "--agent=codex"]).success();
    assert!(sandbox.read(CLAUDE_MD).contains(HEADING));
}

#[test]
fn a_mistake_is_named_and_nothing_is_written() {
    let route = "fallback = 'mine'\n[routes.mine]\nmodel = 'gpt-6-luna'\neffort = 'low'\n";
    let only_claude = "[routes.mine.claude]\nmodel = 'haiku'\neffort = 'low'\n";
    for (policy, settings, words) in [
        (
            route,
            "{}",
            "add `model` and `effort` under `[routes.mine.claude]`",
        ),
        (
            only_claude,
            "{}",
            "the route `mine` has no model and effort for Codex",
        ),
        (
            "routes.search.claude = { model = 'hiaku', effort = 'low' }",
            "{}",
            "did you mean `haiku`?",
        ),
        (
            "routes.search.claude = { model = 'haiku', effort = 'ultra' }",
            "{}",
            "low, medium, high",
        ),
        ("", "{\n\"a\": 1,\n}", "settings.json:3: not JSON"),
        ("", "{\"env\": []}", "expects an object"),
    ] {
        let sandbox = project();
        sandbox.write(POLICY, policy);
        sandbox.write(SETTINGS, settings);
        let before = contents(&sandbox);
        sandbox.run(&["apply", "--agent=all"]).exits(2).says(words);
        assert_eq!(contents(&sandbox), before);
    }
    let setup = project().run(&["setup", "--agent=claude", "--yes"]);
    setup.exits(2).says("`claude` is not on PATH");
}

#[test]
fn another_codex_home_leaves_claude_codes_home_alone() {
    let sandbox = project();
    sandbox.write("home/.codex/spawnwise.toml", "agent = 'claude'\n");
    sandbox.write("project/other/spawnwise.toml", "");
    sandbox.run(&["apply"]).success();
    for command in ["apply", "remove"] {
        sandbox
            .run(&["--codex-home=other", command, "--global"])
            .success();
        sandbox.run(&["apply", "--check"]).success();
    }
}

#[test]
fn a_policy_that_is_not_toml_is_still_checked_for_its_own_agent() {
    let sandbox = applied("");
    sandbox.write(POLICY, "agent = 'claude'\n[enforce\n");
    let report = sandbox.run(&["check", "--json"]).exits(1).json();
    assert_eq!(
        report["diagnostics"].as_array().unwrap().len(),
        1,
        "{report}"
    );
}
