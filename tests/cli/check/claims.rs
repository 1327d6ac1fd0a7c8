//! Each rule that claims something about Codex, beside the real Codex doing it.

use serde_json::json;

use super::*;
use crate::lab::{Lab, NEW_CODEX, say, shell, spawn};

/// The messages of one rule, as one text. It must have fired.
#[track_caller]
fn reported(lab: &Lab, rule: &str) -> String {
    let all = diagnostics(lab);
    let of_rule = all.iter().filter(|diagnostic| diagnostic["rule"] == rule);
    let messages: String = of_rule
        .map(|diagnostic| diagnostic["message"].as_str().unwrap())
        .collect();
    assert!(
        !messages.is_empty(),
        "{}: no {rule} in {all:#?}",
        lab.version
    );
    messages
}

/// Has the main agent spawn once. `Ok` is the setting that the child ran on, and `Err` is Codex's refusal.
fn try_spawn(lab: &Lab, arguments: Value) -> Result<String, String> {
    lab.clear_wire();
    lab.script("/root", [spawn("child", arguments)]);
    lab.respond(|wire| {
        let started = wire.parent.is_none() && wire.tool_outputs().concat().contains("/root/child");
        if started {
            say("done").after_children(1)
        } else {
            say("done")
        }
    });
    lab.codex(&["exec", "-s", "workspace-write", "the first prompt"])
        .success();
    lab.children()
        .remove("/root/child")
        .ok_or_else(|| lab.tool_outputs().concat())
}

fn try_scout(lab: &Lab) -> Result<String, String> {
    try_spawn(lab, json!({"agent_type": "scout", "fork_turns": "none"}))
}

/// All that the model is shown at the start of a session in `folder`.
fn prompt(lab: &Lab, folder: &str) -> String {
    let mut command = lab.command(lab.path("bin/codex"));
    let input = lab
        .finish(
            command
                .args(["debug", "prompt-input"])
                .current_dir(lab.path(folder)),
        )
        .success()
        .json();
    let parts = input
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|item| item["content"].as_array())
        .flatten();
    parts.filter_map(|part| part["text"].as_str()).collect()
}

#[test]
#[ignore = "needs Codex"]
fn a_fresh_policy_is_clean() {
    for options in [&[][..], &["--language", "ko"], &["--global"]] {
        let lab = Lab::new(NEW_CODEX);
        lab.run(&[&["init"], options].concat()).success();
        let global = options.iter().filter(|option| **option == "--global");
        lab.run(&Vec::from_iter(
            ["apply", "--trust-hook"].iter().chain(global).copied(),
        ))
        .success();
        assert_eq!(found(&lab), [""; 0], "{options:?}");
    }
}

#[test]
#[ignore = "needs Codex"]
fn an_invalid_config_stops_codex() {
    for lab in Lab::each() {
        for line in REFUSED {
            lab.write(CONFIG, line);
            reported(&lab, "invalid-config");
            lab.codex(&["exec", "go"]).exits(1);
        }
        lab.write(CONFIG, "");
        lab.configure("profile = 'work'\nprofiles.work.model = 'gpt-6-luna'");
        reported(&lab, "invalid-config");
        lab.codex(&["exec", "go"]).exits(1).says("profile");
    }
}

#[test]
#[ignore = "needs Codex"]
fn an_invalid_preset_fails_its_spawns_until_it_is_fixed() {
    for lab in Lab::each() {
        for (preset, config) in [
            ("name = ".to_owned(), ""),
            ("name = 'scout'\ndescription = 'x'".to_owned(), ""),
            (
                String::new(),
                "[agents.scout]\ndescription = 'x'\nconfig_file = 'gone.toml'",
            ),
            (format!("{SCOUT}reasoning_effort = 'low'"), ""),
        ] {
            lab.write(PRESET, preset);
            lab.write(CONFIG, config);
            reported(&lab, "invalid-preset");
            assert!(try_scout(&lab).unwrap_err().contains("scout"));
        }
        lab.run(&["check", "--fix"]).success();
        assert_eq!(try_scout(&lab).unwrap(), "gpt-6.1-sol:low");
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_preset_is_invalid_exactly_when_codex_drops_it() {
    let keys: toml::Table = include_str!("../../../data/config-keys.toml")
        .parse()
        .unwrap();
    let top_level = keys["values"].as_table().unwrap().keys();
    let top_level = top_level.filter(|key| !key.contains('.') && !SCOUT.contains(key.as_str()));
    let values = ["'zz'", "5", "true", "['zz']", "{}"];
    let lines = top_level.flat_map(|key| values.map(|value| format!("{key} = {value}")));
    let lines: Vec<String> = lines.chain(DROPPING.map(String::from)).collect();

    // Codex may drop events when hundreds come at once, so it gets the presets in batches.
    let disputed = lines.chunks(100).flat_map(|lines| {
        let lab = Lab::new(NEW_CODEX);
        for (number, line) in lines.iter().enumerate() {
            let preset = SCOUT.replace("scout", &format!("p{number}")) + line;
            lab.write(format!("project/.codex/agents/p{number}.toml"), preset);
        }
        let warnings = lab.codex(&["exec", "--json", "go"]).success().stdout;
        let mut invalid = diagnostics(&lab);
        invalid.retain(|diagnostic| diagnostic["rule"] == "invalid-preset");
        let invalid = Value::from(invalid).to_string();
        lines.iter().enumerate().filter(move |(number, _)| {
            let file = format!("agents/p{number}.toml");
            warnings.contains(&file) != invalid.contains(&file)
        })
    });
    // The keys that these tables require, and what `cloud` and `skills` hold, are not checked.
    let unchecked = [
        "cloud",
        "experimental_thread_store = {}",
        "mcp_enterprise_managed_auth = {}",
        "skills",
    ];
    let disputed = disputed.filter(|(_, line)| !unchecked.iter().any(|key| line.starts_with(key)));
    assert_eq!(Vec::from_iter(disputed), []);
}

#[test]
#[cfg(unix)]
#[ignore = "needs Codex"]
fn a_linked_preset_fails_its_spawns() {
    for lab in Lab::each() {
        lab.write("project/.codex/agents/notes.txt", "");
        std::os::unix::fs::symlink(lab.write("store/scout.toml", SCOUT), lab.path(PRESET)).unwrap();
        assert!(reported(&lab, "invalid-preset").contains("symbolic link"));
        assert!(try_scout(&lab).unwrap_err().contains("not available"));
    }
}

#[test]
#[ignore = "needs Codex"]
fn ignored_keys_do_not_reach_the_child() {
    for lab in Lab::each() {
        let server = "mcp_servers.broken = { command = 'false', required = true }";
        lab.write(
            PRESET,
            format!("{SCOUT}model_provider = 'undefined'\n{server}"),
        );
        let messages = reported(&lab, "ignored-key");
        assert!(messages.contains("`model_provider`") && messages.contains("`mcp_servers`"));
        assert_eq!(try_scout(&lab).unwrap(), "gpt-6.1-sol:xhigh");

        std::fs::remove_file(lab.path(PRESET)).unwrap();
        lab.write(
            CONFIG,
            "[agents.scout]\ndescription = 'x'\nmodel = 'gpt-6-luna'",
        );
        assert!(reported(&lab, "ignored-key").contains("`model` under `[agents.scout]`"));
        assert_eq!(try_scout(&lab).unwrap(), "gpt-6.1-sol:xhigh");
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_preset_is_unused_exactly_when_no_instruction_shown_names_it() {
    const USE_IT: &str = "Searching is for the scout.";
    for lab in Lab::each() {
        lab.write(PRESET, SCOUT);
        let assert_named = |expected: bool| {
            assert_eq!(prompt(&lab, "project").contains(USE_IT), expected);
            let is_unused = |diagnostic: &Value| diagnostic["rule"] == "unused-preset";
            assert_eq!(diagnostics(&lab).iter().any(is_unused), !expected);
        };
        assert_named(false);
        lab.write("project/AGENTS.md", USE_IT);
        assert_named(true);
        lab.write("project/AGENTS.override.md", "Be brief.");
        assert_named(false);
        lab.write(CONFIG, format!("developer_instructions = '{USE_IT}'"));
        assert_named(true);
    }
}

#[test]
#[ignore = "needs Codex"]
fn bad_models_and_efforts_are_refused_or_sent_unchecked() {
    for lab in Lab::each() {
        for (rule, model) in [
            ("unknown-model", "luna"),
            ("retired-model", "gpt-5.1-codex"),
        ] {
            lab.write(CONFIG, format!("agents.default_subagent_model = '{model}'"));
            reported(&lab, rule);
            assert!(try_spawn(&lab, json!({})).unwrap_err().contains(model));
        }
        lab.write(CONFIG, "");
        lab.write(PRESET, format!("{SCOUT}model = 'luna'"));
        reported(&lab, "unknown-model");
        assert_eq!(try_scout(&lab).unwrap(), "luna:xhigh");

        lab.write(
            PRESET,
            format!("{SCOUT}model = 'gpt-6-luna'\nmodel_reasoning_effort = 'ultra'"),
        );
        reported(&lab, "unsupported-effort");
        assert!(try_scout(&lab).unwrap_err().contains("not supported"));
    }
}

#[test]
#[ignore = "needs Codex"]
fn children_get_the_settings_that_the_pinning_rules_predict() {
    for lab in Lab::each() {
        assert!(reported(&lab, "unpinned-subagents").contains("`xhigh`"));
        assert_eq!(try_spawn(&lab, json!({})).unwrap(), "gpt-6.1-sol:xhigh");

        lab.write(PRESET, format!("{SCOUT}model = 'gpt-6-luna'"));
        assert!(reported(&lab, "half-pinned").contains("gets `xhigh`"));
        assert_eq!(try_scout(&lab).unwrap(), "gpt-6-luna:xhigh");

        lab.write(PRESET, SCOUT);
        lab.write(CONFIG, "agents.default_subagent_model = 'gpt-6-luna'");
        assert!(reported(&lab, "half-pinned").contains("gets `medium`"));
        assert_eq!(try_spawn(&lab, json!({})).unwrap(), "gpt-6-luna:medium");
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_read_only_preset_writes_files() {
    for lab in Lab::each() {
        lab.write(PRESET, format!("{SCOUT}sandbox_mode = 'read-only'"));
        reported(&lab, "ignored-sandbox");
        lab.script("/root/child", [shell("echo written > proof")]);
        try_scout(&lab).unwrap();
        assert_eq!(lab.read("project/proof"), "written\n");
    }
}

#[test]
#[ignore = "needs Codex"]
fn only_the_switch_that_the_rule_names_stops_a_child() {
    for lab in Lab::each() {
        for switch in [
            "features.multi_agent = false",
            "features.collab = false",
            "features.multi_agent_v2 = false",
            "agents.max_depth = 0",
            "agents.max_threads = 1",
            "agents.enabled = false\nfeatures.multi_agent_v2 = true",
        ] {
            lab.write(CONFIG, switch);
            reported(&lab, "ineffective-switch");
            assert!(try_spawn(&lab, json!({})).is_ok(), "{switch}");
        }
        lab.write(CONFIG, "agents.enabled = false");
        assert_eq!(found(&lab), [""; 0]);
        assert!(try_spawn(&lab, json!({})).is_err());
    }
}

#[test]
#[ignore = "needs Codex"]
fn the_shadowed_preset_is_the_one_that_codex_does_not_use() {
    for lab in Lab::each() {
        for (file, effort) in [
            ("home/.codex/agents/a.toml", "low"),
            (PRESET, "medium"),
            ("project/.codex/agents/z.toml", "high"),
        ] {
            lab.write(file, format!("{SCOUT}model_reasoning_effort = '{effort}'"));
        }
        let mut shadowed = found(&lab);
        shadowed.retain(|line| line.contains("shadowed-preset"));
        assert_eq!(
            shadowed,
            [
                "warning shadowed-preset a.toml:1",
                "warning shadowed-preset z.toml:1"
            ]
        );
        assert_eq!(try_scout(&lab).unwrap(), "gpt-6.1-sol:medium");
    }
}

#[test]
#[cfg(unix)]
#[ignore = "needs Codex"]
fn a_linked_claude_file_reaches_the_model_and_children_fork_by_default() {
    for lab in Lab::each() {
        let request = "Use subagents for every review.";
        let claude = lab.write("home/.claude/CLAUDE.md", request);
        std::os::unix::fs::symlink(claude, lab.path("home/.codex/AGENTS.md")).unwrap();
        for rule in [
            "shared-instructions",
            "delegation-trigger",
            "fork-by-default",
        ] {
            reported(&lab, rule);
        }
        try_spawn(&lab, json!({})).unwrap();
        let wire = lab.wire();
        assert!(wire[0].mentions(request));
        assert!(
            wire.iter()
                .any(|wire| wire.parent.is_some() && wire.mentions("the first prompt"))
        );
    }
}

#[test]
#[ignore = "needs Codex"]
fn only_ultra_tells_the_model_to_delegate_unasked() {
    for lab in Lab::each() {
        let eager = || {
            prompt(&lab, "project")
                .to_lowercase()
                .contains("proactive multi-agent delegation is active")
        };
        assert!(!eager());
        lab.configure("model_reasoning_effort = 'ultra'");
        reported(&lab, "ultra-effort");
        assert!(eager());
        lab.codex(&["exec", "go"]).success();
        assert_ne!(lab.wire()[0].effort, "ultra");
    }
}

#[test]
#[ignore = "needs Codex"]
fn the_chain_is_what_codex_shows_its_model() {
    for lab in Lab::each() {
        lab.write(
            CONFIG,
            "project_doc_max_bytes = 45\nproject_doc_fallback_filenames = ['TEAM.md']",
        );
        let files = [
            (
                "home/.codex/AGENTS.md",
                "<global, and outside the budget of the project's files>",
            ),
            (AGENTS, "<hidden>"),
            ("project/.codex/AGENTS.md", "<misplaced>"),
            ("project/AGENTS.override.md", "<override>"),
            ("project/a/TEAM.md", "<fallback>"),
            (
                "project/a/b/AGENTS.md",
                "<this line is kept>\n<but this one is cut>",
            ),
            ("project/a/b/c/AGENTS.md", "<starved>"),
        ];
        for (file, text) in files {
            lab.write(file, text);
        }
        let prompt = prompt(&lab, "project/a/b/c");
        let chain = lab
            .run(&["check", "--chain", "--json", "-C", "a/b/c"])
            .success()
            .json();
        let mut rest = prompt.as_str();
        for entry in chain["files"].as_array().unwrap() {
            let text = lab.read(entry["file"].as_str().unwrap());
            let (read, lost) = text.split_at(entry["bytes_read"].as_u64().unwrap() as usize);
            rest = rest.split_once(read).unwrap().1;
            assert!(lost.is_empty() || !rest.starts_with(&lost[..1]) && !prompt.contains(lost));
        }
        assert_eq!(chain["files"].as_array().unwrap().len(), 5);
        assert!(!prompt.contains("<hidden>") && !prompt.contains("<misplaced>"));
        lab.run(&["check", "-C", "a/b/c"])
            .says("b/AGENTS.md:2")
            .says("Codex reads none of it")
            .says("beside this file hides it")
            .says("inside a project's `.codex/`");
    }
}

#[test]
#[ignore = "needs Codex"]
fn an_untrusted_project_loses_its_settings() {
    for lab in Lab::each() {
        lab.write(CONFIG, "model = 'gpt-6-luna'");
        lab.write(AGENTS, "<the project's rules>");
        for (level, keeps_instructions) in [(None, true), (Some("untrusted"), false)] {
            lab.trust(level);
            lab.clear_wire();
            assert_eq!(
                reported(&lab, "project-untrusted").contains("AGENTS.md"),
                !keeps_instructions
            );
            lab.codex(&["exec", "-s", "read-only", "go"]).success();
            assert_eq!(lab.wire()[0].model, "gpt-6.1-sol");
            assert_eq!(
                lab.wire()[0].mentions("<the project's rules>"),
                keeps_instructions
            );
        }
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_hook_runs_exactly_when_the_rule_is_silent() {
    for lab in Lab::each() {
        let trust = || lab.run(&["apply", "--trust-hook"]).success();
        let inactive = |words: &str| {
            assert!(reported(&lab, "hook-inactive").contains(words), "{words}");
            assert!(try_spawn(&lab, json!({})).is_ok(), "{words}");
        };
        lab.run(&["init"]).success();
        lab.run(&["apply"]).success();
        inactive("is untrusted");

        // The spawn that the hook missed is reported until the hook has run.
        trust();
        assert!(reported(&lab, "hook-inactive").contains("1 subagent ran without the hook"));
        assert!(
            try_spawn(&lab, json!({}))
                .unwrap_err()
                .contains("fork_turns"),
            "the hook bounces a full fork"
        );
        assert_eq!(found(&lab), [""; 0]);

        // Trusted as it stands, so that only the matcher is at fault.
        let working = lab.read(HOOKS);
        let key = toml::Value::from(format!("{}:pre_tool_use:0:0", lab.path(HOOKS).display()));
        for matcher in ["spawn_agent|Agent", "*spawn_agent"] {
            lab.write(HOOKS, hook(matcher, "spawnwise hook"));
            let hash = hash(matcher, "spawnwise hook");
            lab.configure(&format!("hooks.state.{key}.trusted_hash = '{hash}'"));
            assert!(!reported(&lab, "hook-inactive").contains("trusted"));
            inactive("never fires");
        }

        lab.write(HOOKS, working);
        inactive("has changed");

        trust();
        std::fs::remove_file(lab.path("bin/spawnwise")).unwrap();
        inactive("is not on PATH");
    }
}

/// The digest under which Codex trusts a hook.
fn hash(matcher: &str, command: &str) -> String {
    use sha2::{Digest, Sha256};
    let handler = json!({"async": false, "command": command, "timeout": 600, "type": "command"});
    let entry = json!({"event_name": "pre_tool_use", "hooks": [handler], "matcher": matcher});
    let digits = Sha256::digest(entry.to_string())
        .into_iter()
        .map(|byte| format!("{byte:02x}"));
    format!("sha256:{}", String::from_iter(digits))
}
