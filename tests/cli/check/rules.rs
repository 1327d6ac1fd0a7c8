//! What each rule finds, and the near misses that it leaves alone.

use std::fs;

use serde_json::json;

use super::*;
use crate::support::shared_data;

const CLEAN: &str = "Spawn with a fresh context when I ask.\n";

#[track_caller]
fn expect(files: &[(&str, &str)], expected: &[&str]) {
    assert_eq!(found(&project(files)), expected);
}

#[track_caller]
fn expect_of_preset(lines: &str, expected: &[&str]) {
    expect(&[(PRESET, &format!("{SCOUT}{lines}"))], expected);
}

fn policy(model: &str, effort: &str, more: &str) -> String {
    format!(
        "version = 1\nfallback = 'work'\n[routes.work]\nuse_for = 'Work'\nmodel = '{model}'\neffort = '{effort}'\n{more}"
    )
}

/// The diagnostics of a policy that has not been applied, apart from those that say so.
fn of_policy(text: &str) -> Vec<String> {
    let mut found = found(&project(&[(POLICY, text)]));
    found.retain(|line| {
        !line.contains("policy-drift")
            && !line.contains("hook-inactive")
            && !line.contains("newer-model")
    });
    found
}

#[test]
fn broken_files_are_diagnostics() {
    expect(
        &[(CONFIG, "\nmodel = oops")],
        &["error invalid-config config.toml:2"],
    );
    expect(
        &[(POLICY, "version = 1\nfalback = 'x'")],
        &["error invalid-policy spawnwise.toml:2"],
    );
    expect(
        &[(HOOKS, "{\n\"hooks\": [")],
        &["error hook-inactive hooks.json:2"],
    );
}

#[test]
fn values_with_which_codex_does_not_start() {
    for line in REFUSED {
        expect(&[(CONFIG, line)], &["error invalid-config config.toml:1"]);
    }
    project(&[(CONFIG, "agents.max_threads = 0")])
        .run(&["check"])
        .says("set `enabled = false`");
    expect(&[(CONFIG, "agents.job_max_runtime_seconds = 60")], &[]);
}

#[test]
fn presets_that_codex_drops() {
    expect_of_preset("", &[]);
    for line in DROPPING {
        let found = found(&project(&[(PRESET, &format!("{SCOUT}{line}"))]));
        assert_eq!(found[0], "error invalid-preset scout.toml:4", "{line}");
    }
    for table in [
        "scout = { description = ' ' }",
        "scout = { description = 'x', nickname_candidates = ['é'] }",
        "max_threads = 2\nmax_concurrent_threads_per_session = 2\nscout.description = 'x'",
    ] {
        let config = format!("[agents]\n{table}");
        expect(
            &[(CONFIG, &config)],
            &["error invalid-preset config.toml:2"],
        );
    }
    expect_of_preset("model = ", &["error invalid-preset scout.toml:4"]);
    expect_of_preset(
        "reasoning_effort = 'low'\nmodel = 'luna'",
        &[
            "error invalid-preset scout.toml:4",
            "error unknown-model scout.toml:5",
        ],
    );
    expect(
        &[(PRESET, "name = 'scout'\ndescription = 'x'")],
        &["error invalid-preset scout.toml:1"],
    );
    expect(
        &[(CONFIG, "[agents.scout]\nconfig_file = 'gone.toml'")],
        &["error invalid-preset config.toml:2"],
    );
}

#[test]
fn models_and_efforts_in_config_presets_and_policy() {
    expect(
        &[(CONFIG, "model = 'gpt-6.1-slo'")],
        &["error unknown-model config.toml:1"],
    );
    expect(
        &[(CONFIG, "model = 'gpt-5.6-luna'")],
        &["warning retired-model config.toml:1"],
    );
    expect(
        &[(CONFIG, "agents.default_subagent_model = 'gpt-5.4'")],
        &["error retired-model config.toml:1"],
    );
    expect(
        &[(CONFIG, "model_reasoning_effort = 'extreme'")],
        &["error unsupported-effort config.toml:1"],
    );
    expect_of_preset(
        "model = 'gpt-6-luna'\nmodel_reasoning_effort = 'ultra'",
        &["error unsupported-effort scout.toml:5"],
    );
    expect_of_preset(
        "model_reasoning_effort = 'ultra'",
        &["warning ultra-effort scout.toml:4"],
    );
    assert_eq!(
        of_policy(&policy("sol", "high", "")),
        ["error unknown-model spawnwise.toml:5"]
    );
    assert_eq!(
        of_policy(&policy(
            "gpt-6.1-sol",
            "low",
            "[main]\nmodel = 'gpt-6-luna'\neffort = 'ultra'"
        )),
        ["error unsupported-effort spawnwise.toml:9"]
    );
}

#[test]
fn a_model_that_only_some_accounts_have_is_no_typing_mistake() {
    let on = |model| format!("model = '{model}'\nmodel_reasoning_effort = 'low'");
    expect_of_preset(
        &on("gpt-5.3-codex-spark"),
        &["warning unknown-model scout.toml:4"],
    );
    expect_of_preset(
        &on("gpt-5.3-codex-sprak"),
        &["error unknown-model scout.toml:4"],
    );
}

#[test]
fn a_successor_is_noted_once_for_each_model() {
    let notes = |text: &str| {
        let mut found = diagnostics(&project(&[(POLICY, text)]));
        found.retain(|diagnostic| diagnostic["rule"] == "newer-model");
        found
    };
    let [note] = &notes("version = 1")[..] else {
        panic!("one model of the first default routes has a successor");
    };
    assert_eq!(note["severity"], "note");
    assert!(
        note["message"]
            .to_string()
            .contains("tier-max) has a successor, `gpt-6.2-sol`")
    );
    assert!(notes(&policy("gpt-6.2-sol", "low", "")).is_empty());
}

#[test]
fn keys_that_codex_ignores() {
    for line in [
        "model_provider = 'ollama'",
        "service_tier = 'flex'",
        "features.multi_agent = false",
        "features.apps = true",
    ] {
        expect_of_preset(line, &["warning ignored-key scout.toml:4"]);
    }
    expect_of_preset("model_verbosity = 'low'\nfeatures.shell_tool = false", &[]);
    for line in [
        "agents.scout = { description = 'x', model = 'gpt-6-luna' }",
        "reasoning_effort = 'low'",
        "default_subagent_model = 'gpt-6-luna'",
        "notify = 'not even a list'",
    ] {
        expect(&[(CONFIG, line)], &["warning ignored-key config.toml:1"]);
    }
    expect(
        &[(CONFIG, "from_the_future = 1")],
        &["note ignored-key config.toml:1"],
    );
}

#[test]
#[cfg(unix)]
fn links_are_followed_as_codex_follows_them() {
    let linked = |links: &[(&str, &str)], files: &[(&str, &str)]| {
        let sandbox = project(files);
        for (link, target) in links {
            let link = sandbox.path(link);
            fs::create_dir_all(link.parent().unwrap()).unwrap();
            std::os::unix::fs::symlink(sandbox.path(target), link).unwrap();
        }
        found(&sandbox)
    };
    let stored = [("store/scout.toml", SCOUT)];
    let invalid = ["error invalid-preset scout.toml:1"];
    assert_eq!(linked(&[(PRESET, "store/scout.toml")], &stored), invalid);
    assert_eq!(linked(&[(PRESET, "store/gone.toml")], &stored), invalid);
    assert_eq!(
        linked(&[("project/.codex/agents", "store")], &stored),
        [""; 0]
    );

    let dotfiles = [
        ("home/.codex/AGENTS.md", "project/.codex/AGENTS.md"),
        ("home/.codex/agents", "project/.codex/agents"),
    ];
    let files = [("project/.codex/AGENTS.md", "Be brief."), (PRESET, SCOUT)];
    assert_eq!(linked(&dotfiles, &files), [""; 0]);
}

#[test]
fn what_holds_for_many_presets_is_said_once_and_repaired_in_all() {
    let sandbox = project(&[]);
    for number in 10..32 {
        let preset = SCOUT.replace("scout", &format!("p{number}"));
        let rest = "model = 'gpt-5.6-luna'\nsandbox_mode = 'read-only'\n";
        sandbox.write(
            format!("project/.codex/agents/p{number}.toml"),
            preset + rest,
        );
    }
    assert_eq!(
        found(&sandbox),
        [
            "warning retired-model p10.toml:4",
            "warning half-pinned p10.toml:4",
            "warning ignored-sandbox p10.toml:5",
            "note unused-preset p10.toml:1"
        ]
    );
    assert_eq!(
        diagnostics(&sandbox)[0]["also"].as_array().unwrap().len(),
        21
    );
    sandbox
        .run(&["check"])
        .says("(22 places)")
        .says("p31.toml:5")
        .says("repairs 22");
    sandbox.run(&["check", "--fix"]).success();
    assert_eq!(found(&sandbox).len(), 3);
}

#[test]
fn a_custom_provider_makes_them_notes() {
    let config = "model_provider = 'ollama'\nmodel = 'qwen:32b'\nmodel_reasoning_effort = 'none'";
    expect(
        &[("home/.codex/config.toml", config)],
        &[
            "note unknown-model config.toml:2",
            "note unsupported-effort config.toml:3",
        ],
    );
}

#[test]
fn routing_tables_in_instructions() {
    let table = "| Work | Model | Effort |\n|-|-|-|\n\
                 | Find | `gpt-6-luna` | low |\n\
                 | Fix | gpt-6.1-soul | high |\n\
                 | Plan | gpt-6-luna | ultra |\n\
                 | Judge | astra | low |\n\
                 | Rest | the parent's | inherit |\n\
                 | Risky | gpt-6.1-sol | high, or xhigh if it fails |\n\
                 | Write | GPT-6 Luna | High |\n";
    expect(
        &[(AGENTS, table)],
        &[
            "error unknown-model AGENTS.md:4",
            "error unsupported-effort AGENTS.md:5",
            "error unknown-model AGENTS.md:6",
            "warning unknown-model AGENTS.md:9",
            "warning unsupported-effort AGENTS.md:9",
        ],
    );
    expect(
        &[(AGENTS, "| Feature | Model |\n|-|-|\n| Chat | gpt-4o |\n")],
        &[],
    );
}

#[test]
fn half_pinned_names_the_effort_that_results() {
    let preset = format!("{SCOUT}model = 'gpt-6-luna'");
    project(&[
        (PRESET, &preset),
        (CONFIG, "model_reasoning_effort = 'low'"),
    ])
    .run(&["check"])
    .says("`gpt-6-luna` gets `low` from the parent");
    project(&[(CONFIG, "agents.default_subagent_model = 'gpt-6.1-sol'")])
        .run(&["check"])
        .says("gets `low` from the default of `gpt-6.1-sol`");
    let refused = project(&[
        (PRESET, &preset),
        (CONFIG, "model_reasoning_effort = 'ultra'"),
    ]);
    assert_eq!(found(&refused)[0], "error half-pinned scout.toml:4");
}

#[test]
fn unpinned_subagents() {
    let (high, expensive) = (
        "model_reasoning_effort = 'high'\n",
        "model = 'gpt-6-astra'\n",
    );
    let unpinned = ["warning unpinned-subagents config.toml:1"];
    let low = "agents.default_subagent_reasoning_effort = 'low'";
    expect(&[(CONFIG, high)], &unpinned);
    expect(&[(CONFIG, &format!("{expensive}{low}"))], &unpinned);
    expect(&[(CONFIG, &format!("{high}{low}"))], &[]);
    expect(
        &[(CONFIG, &format!("{expensive}{high}agents.enabled = false"))],
        &[],
    );
}

#[test]
fn ineffective_switches() {
    expect(
        &[(CONFIG, "[agents]\nmax_depth = 0")],
        &["warning ineffective-switch config.toml:2"],
    );
    expect(&[(CONFIG, "[agents]\nmax_depth = 1\nmax_threads = 4")], &[]);
    expect(
        &[(
            CONFIG,
            "features.multi_agent = false\nagents.enabled = false",
        )],
        &[],
    );
}

#[test]
fn shadowed_and_unused_presets() {
    expect(
        &[(PRESET, SCOUT), ("home/.codex/agents/mine.toml", SCOUT)],
        &["warning shadowed-preset mine.toml:1"],
    );
    let unnamed = [(PRESET, SCOUT), (AGENTS, "See docs/scouting.md")];
    expect(&unnamed, &["note unused-preset scout.toml:1"]);
    let skill = ("project/.agents/skills/find/SKILL.md", "Ask the scout.");
    expect(&[unnamed[0], unnamed[1], skill], &[]);
    expect(&[(PRESET, &SCOUT.replace("scout", "worker"))], &[]);
    let naming = SCOUT.replace("Look.", "Ask the scout.");
    expect(
        &[(PRESET, &naming), unnamed[1]],
        &["note unused-preset scout.toml:1"],
    );
    let worker = naming.replacen("scout", "worker", 1);
    expect(
        &[
            unnamed[0],
            unnamed[1],
            ("home/.codex/agents/w.toml", &worker),
        ],
        &[],
    );
}

#[test]
fn requests_to_delegate() {
    let text = "# Rules\n\nNever spawn subagents for edits.\n\n탐색은 서브에이전트에 위임한다.\n";
    expect(
        &[(AGENTS, text)],
        &[
            "warning fork-by-default AGENTS.md:5",
            "note delegation-trigger AGENTS.md:5",
        ],
    );
    expect(
        &[("home/.codex/AGENTS.md", text), (AGENTS, CLEAN)],
        &["warning delegation-trigger AGENTS.md:5"],
    );
    expect(&[(AGENTS, text), (CONFIG, "agents.enabled = false")], &[]);

    let by_name = format!("{CLEAN}Use `scout` for searches.");
    expect(&[(AGENTS, &by_name)], &[]);
    expect(
        &[(AGENTS, &by_name), (PRESET, SCOUT)],
        &["note delegation-trigger AGENTS.md:2"],
    );

    // A line that may only describe subagents never fails `--strict`.
    expect(
        &[("home/.codex/AGENTS.md", "This library schedules subagents.")],
        &[
            "note delegation-trigger AGENTS.md:1",
            "note fork-by-default AGENTS.md:1",
        ],
    );
}

#[test]
fn instructions_shared_with_claude_code() {
    let text = format!("Use subagents for research.\n{CLEAN}");
    let (own, copy) = (
        format!("# CLAUDE.md\n{text}"),
        format!("# AGENTS.md\n{text}"),
    );
    expect(
        &[(AGENTS, &copy), ("project/CLAUDE.md", &own)],
        &[
            "warning shared-instructions AGENTS.md:2",
            "note delegation-trigger AGENTS.md:2",
        ],
    );
    expect(
        &[
            (AGENTS, CLEAN),
            ("project/CLAUDE.md", &format!("@AGENTS.md\n{text}")),
        ],
        &[],
    );
    let copied =
        |text, expected: &[&str]| expect(&[(AGENTS, text), ("project/CLAUDE.md", text)], expected);
    copied(CLEAN, &[]);
    copied("## Subagents\n\nNever spawn subagents.", &[]);
    copied(
        "Subagents run on the small model.",
        &[
            "note shared-instructions AGENTS.md:1",
            "note delegation-trigger AGENTS.md:1",
            "note fork-by-default AGENTS.md:1",
        ],
    );
}

#[test]
fn an_untrusted_project_is_still_checked() {
    let sandbox = project(&[
        (PRESET, &format!("{SCOUT}sandbox_mode = 'read-only'")),
        ("home/.codex/config.toml", "model = 'gpt-6-luna'"),
    ]);
    assert_eq!(
        found(&sandbox),
        [
            "warning project-untrusted scout.toml:1",
            "warning ignored-sandbox scout.toml:4"
        ]
    );
}

#[test]
fn hooks_that_do_not_run() {
    let untrusted = "warning hook-inactive hooks.json:3";
    expect(&[(HOOKS, &hook(".*spawn_agent$", "true"))], &[untrusted]);
    expect(
        &[(HOOKS, &hook("spawn_agent|Agent", "true"))],
        &["warning hook-inactive hooks.json:2", untrusted],
    );
    expect(
        &[(HOOKS, &hook("Bash", "./gone.sh --fast"))],
        &[untrusted, untrusted],
    );
    let script = hook("Bash", "sh guard.sh");
    expect(&[(HOOKS, &script)], &[untrusted, untrusted]);
    expect(&[(HOOKS, &script), ("project/guard.sh", "")], &[untrusted]);
    expect(
        &[(HOOKS, &hook("*spawn_agent", "true"))],
        &["warning hook-inactive hooks.json:2", untrusted],
    );
    expect(
        &[
            (HOOKS, &hook("Bash", "true")),
            (CONFIG, "features.hooks = false"),
        ],
        &["warning hook-inactive config.toml:1"],
    );
}

#[test]
fn a_matcher_of_two_commands_is_repaired_once() {
    let command = json!({"type": "command", "command": "true"});
    let hooks = |matcher| {
        json!({"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [command, command]}]}})
            .to_string()
    };
    let sandbox = project(&[(HOOKS, &hooks("spawn_agent"))]);
    sandbox.run(&["check", "--fix"]).success();
    assert_eq!(sandbox.read(HOOKS).trim_end(), hooks(".*spawn_agent$"));
}

#[test]
fn weak_routes() {
    assert_eq!(
        of_policy(&policy("gpt-6-luna", "low", "")),
        ["warning weak-route spawnwise.toml:6"]
    );
    assert!(of_policy(&policy("gpt-6-luna", "low", "read_only = true")).is_empty());
    assert!(of_policy(&policy("gpt-6.2-sol", "low", "")).is_empty());
}

#[test]
fn the_policy_silences_rules_by_name() {
    let ignoring = |rule| {
        of_policy(&policy(
            "gpt-6-luna",
            "low",
            &format!("[check]\nignore = ['{rule}']"),
        ))
    };
    assert!(ignoring("weak-route").is_empty());
    assert_eq!(
        ignoring("long-context").len(),
        1,
        "a rule of `audit` is no mistake"
    );
    assert_eq!(
        ignoring("weak-rout"),
        [
            "warning weak-route spawnwise.toml:6",
            "warning invalid-policy spawnwise.toml:8"
        ]
    );
}

#[test]
fn drift_and_what_the_hook_had_to_say() {
    let sandbox = project(&[(
        POLICY,
        &policy("gpt-6.1-sol", "low", "[enforce]\nmode = 'warn'"),
    )]);
    sandbox
        .run(&["check"])
        .says("hooks.json is missing")
        .says("no hook enforces this policy");
    sandbox.run(&["apply"]).success();
    let of_rule = |rule| {
        Vec::from_iter(
            found(&sandbox)
                .into_iter()
                .filter(|line| line.contains(rule)),
        )
    };
    assert!(of_rule("policy-drift").is_empty());
    assert!(
        of_rule("delegation-trigger").is_empty(),
        "our own block does not count"
    );

    sandbox.write(
        AGENTS,
        sandbox.read(AGENTS).replace("gpt-6.1-sol", "gpt-6-astra"),
    );
    assert_eq!(
        of_rule("policy-drift"),
        ["warning policy-drift AGENTS.md:3"]
    );

    let call = json!({
        "hook_event_name": "PreToolUse", "session_id": "s", "tool_use_id": "t", "cwd": sandbox.project(),
        "model": "gpt-6.1-sol", "tool_name": "collaborationspawn_agent", "tool_input": {"task_name": "look", "message": "x"},
    });
    sandbox
        .run_with_input(&["hook"], call.to_string())
        .success();
    sandbox
        .run(&["check"])
        .says("warning[hook-warning]")
        .says("an off-policy call was let through");
}

#[test]
#[ignore = "needs ../shared/data"]
fn public_setups_in_shared_data_have_the_faults_that_were_found_by_reading_them() {
    let setups = shared_data("setups").unwrap();
    for (name, expected) in [
        (
            "ANcpLua+codex-forge",
            json!({"invalid-preset": 3, "retired-model": 4, "ignored-sandbox": 3, "unpinned-subagents": 1}),
        ),
        (
            "AlexeyNilov+llm_system",
            json!({"retired-model": 3, "ignored-sandbox": 1, "unused-preset": 2}),
        ),
        (
            "Ba3lisa+mizan",
            json!({"retired-model": 2, "ignored-sandbox": 1, "fork-by-default": 1}),
        ),
        (
            "NomaDamas+AutoRAG-Research",
            json!({"invalid-preset": 8, "instructions-shadowed": 1, "retired-model": 1, "unused-preset": 1}),
        ),
    ] {
        let (sandbox, setup) = (project(&[]), setups.join(name));
        for file in walkdir::WalkDir::new(&setup)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
        {
            let path = file.path().strip_prefix(&setup).unwrap().to_str().unwrap();
            sandbox.write(
                format!("project/{}", path.trim_end_matches(".txt")),
                fs::read(file.path()).unwrap(),
            );
        }
        let mut counts = json!({});
        // A better search for mentions of subagents may add or remove notes.
        let is_mention = |found: &serde_json::Value| found["rule"] == "delegation-trigger";
        for diagnostic in diagnostics(&sandbox).iter().filter(|it| !is_mention(it)) {
            let count = &mut counts[diagnostic["rule"].as_str().unwrap()];
            *count = json!(count.as_u64().unwrap_or(0) + 1);
        }
        assert_eq!(counts, expected, "{name}");
    }
}
