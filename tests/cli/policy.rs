//! `init`, `apply` and `remove`.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::lab::{Lab, NEW_CODEX, say, spawn, wait};
use crate::support::{Sandbox, shared_data};

const POLICY: &str = "project/.codex/spawnwise.toml";
const AGENTS: &str = "project/AGENTS.md";
const CONFIG: &str = "project/.codex/config.toml";
const HOOKS: &str = "project/.codex/hooks.json";
const USER_CONFIG: &str = "home/.codex/config.toml";

/// Every file and folder under `folder`, apart from git's and the programs.
fn tree(sandbox: &Sandbox, folder: &str) -> BTreeMap<String, Option<String>> {
    let entries = walkdir::WalkDir::new(sandbox.path(folder)).into_iter();
    let entries = entries
        .filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != "bin")
        .map(Result::unwrap);
    let content = |path| {
        fs::read(path)
            .ok()
            .map(|bytes| bytes.escape_ascii().to_string())
    };
    entries
        .map(|entry| {
            (
                entry.path().display().to_string(),
                content(entry.into_path()),
            )
        })
        .collect()
}

fn initialised(flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&[&["init"], flags].concat()).success();
    sandbox
}

fn edit(sandbox: &Sandbox, path: &str, old: &str, new: &str) {
    let text = sandbox.read(path);
    assert!(text.contains(old), "{old:?} is not in {text}");
    sandbox.write(path, text.replacen(old, new, 1));
}

fn toml_of(sandbox: &Sandbox, path: &str) -> Value {
    toml::from_str(&sandbox.read(path)).unwrap()
}

#[track_caller]
fn assert_round_trip(sandbox: &Sandbox, apply: &[&str]) {
    let before = tree(sandbox, "");
    sandbox.run(apply).success();
    assert_ne!(tree(sandbox, ""), before);
    sandbox.run(apply).success().says("Nothing to change.");
    sandbox.run(&["apply", "--check"]).success();
    sandbox.run(&["remove"]).success();
    assert_eq!(tree(sandbox, ""), before);
}

#[track_caller]
fn assert_refused_unchanged(sandbox: &Sandbox, args: &[&str], words: &str) {
    let before = tree(sandbox, "");
    sandbox.run(args).exits(2).says(words).says("hint:");
    assert_eq!(tree(sandbox, ""), before);
}

#[test]
fn init_writes_at_the_root_and_never_overwrites() {
    let sandbox = Sandbox::new();
    sandbox.write("project/sub/file", "");
    sandbox
        .run(&["init", "--dry-run"])
        .success()
        .says("+version = 1");
    sandbox
        .run(&["-C", "sub", "init"])
        .success()
        .says("the built-in catalog");
    assert_eq!(toml_of(&sandbox, POLICY)["invite"], true);
    assert_refused_unchanged(&sandbox, &["init", "--superpowers"], "already exists");

    sandbox.run(&["init", "--global"]).success();
    assert_eq!(
        toml_of(&sandbox, "home/.codex/spawnwise.toml")["invite"],
        false
    );
}

#[test]
fn the_block_in_each_language() {
    for (name, flags) in [
        ("english", &["--superpowers"][..]),
        ("korean", &["--superpowers", "--language", "ko"]),
    ] {
        let sandbox = initialised(flags);
        sandbox.run(&["apply"]).success().says("unattended");
        insta::assert_snapshot!(format!("block_in_{name}"), sandbox.read(AGENTS));
    }
}

#[test]
fn without_an_invitation_the_block_forbids_delegating_unasked() {
    let sandbox = initialised(&["--global"]);
    sandbox
        .run(&["apply"])
        .success()
        .says("apply --global --trust-hook");
    let block = sandbox.read("home/.codex/AGENTS.md");
    assert!(block.contains("not a request to delegate") && !block.contains("Superpowers"));
    assert!(!sandbox.path(AGENTS).exists());
}

#[test]
fn previews_write_nothing_and_check_finds_each_kind_of_drift() {
    let sandbox = initialised(&[]);
    let before = tree(&sandbox, "");
    sandbox
        .run(&["apply", "--dry-run", "--presets"])
        .success()
        .says("+default_subagent_model");
    sandbox.run(&["apply", "--check"]).exits(1);
    assert_eq!(tree(&sandbox, ""), before);

    for (file, old, new) in [
        (POLICY, "\"xhigh\"", "\"max\""),
        (AGENTS, "gpt-6-luna", "gpt-6-astra"),
        (CONFIG, "\"medium\"", "\"low\""),
        (HOOKS, ".*spawn_agent$", "Agent"),
        ("project/.codex/agents/search.toml", "\"low\"", "\"max\""),
    ] {
        sandbox.run(&["apply", "--presets"]).success();
        sandbox.run(&["apply", "--check"]).success();
        edit(&sandbox, file, old, new);
        let report = sandbox.run(&["apply", "--check", "--json"]).exits(1).json();
        assert_eq!(report["changes"][0]["action"], "update", "{file}");
    }
}

#[test]
fn files_come_back_byte_for_byte() {
    let hook = r#"{"matcher":"Bash","hooks":[{"type":"command","command":"lint"}]}"#;
    let cases = [
        vec![],
        vec![
            (AGENTS, String::new()),
            (CONFIG, String::new()),
            (HOOKS, "{}".into()),
        ],
        vec![
            (AGENTS, "\u{feff}# 규칙\r\n\r\nBe brief.".into()),
            (
                CONFIG,
                "\u{feff}# mine\r\nmodel='x' # why\r\n[agents]\r\ndefault_subagent_model = 'y'"
                    .into(),
            ),
            (
                HOOKS,
                format!("{{\r\n\t\"hooks\": {{\"PreToolUse\": [{hook}]}}\r\n}}"),
            ),
        ],
        vec![
            (
                AGENTS,
                "a\r\nb\n\n\n```\n<!-- spawnwise:begin -->\n```\n".into(),
            ),
            (CONFIG, "agents.max_depth = 1\n# the end".into()),
            ("project/.codex/agents/mine.toml", "name = 'mine'".into()),
        ],
    ];
    for files in cases {
        let sandbox = initialised(&[]);
        edit(
            &sandbox,
            POLICY,
            "# [main]\n# model = \"gpt-6.2-sol\"\n# effort",
            "[main]\nmodel = \"gpt-6.1-sol\"\neffort",
        );
        for (path, text) in files {
            sandbox.write(path, text);
        }
        assert_round_trip(&sandbox, &["apply", "--presets"]);
    }
    assert_round_trip(&initialised(&["--global"]), &["apply", "--global"]);
}

#[test]
fn real_setups_come_back_byte_for_byte() {
    let Some(setups) = shared_data("setups") else {
        return;
    };
    for setup in fs::read_dir(setups)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
    {
        let sandbox = initialised(&[]);
        for file in walkdir::WalkDir::new(&setup)
            .into_iter()
            .flatten()
            .filter(|entry| entry.path().is_file())
        {
            let name = file.path().strip_prefix(&setup).unwrap().to_str().unwrap();
            sandbox.write(
                format!("project/{}", name.trim_end_matches(".txt")),
                fs::read(file.path()).unwrap(),
            );
        }
        assert_round_trip(&sandbox, &["apply"]);
    }
}

#[test]
fn remove_keeps_what_was_written_since_and_needs_no_policy() {
    let sandbox = initialised(&[]);
    sandbox.write(AGENTS, "Before.\n");
    sandbox.run(&["apply", "--presets"]).success();
    sandbox.write(AGENTS, sandbox.read(AGENTS) + "\nAfter.\n");
    sandbox.write(CONFIG, sandbox.read(CONFIG) + "max_depth = 2\n");
    sandbox.run(&["apply", "--check"]).success();
    edit(
        &sandbox,
        "project/.codex/agents/search.toml",
        "Change no file.",
        "Mine now.",
    );
    fs::remove_file(sandbox.path(POLICY)).unwrap();

    sandbox
        .run(&["remove"])
        .success()
        .says("search.toml is kept");
    assert_eq!(sandbox.read(AGENTS), "Before.\n\nAfter.\n");
    assert_eq!(sandbox.read(CONFIG), "[agents]\nmax_depth = 2\n");
    assert_eq!(
        fs::read_dir(sandbox.path("project/.codex/agents"))
            .unwrap()
            .count(),
        1
    );
}

#[test]
fn an_edit_to_one_of_our_presets_is_saved_before_it_is_replaced() {
    const PRESET: &str = "project/.codex/agents/search.toml";
    let sandbox = initialised(&[]);
    sandbox.run(&["apply", "--presets"]).success();
    let rendered = sandbox.read(PRESET);
    for (note, copy) in [("# one\n", ".edited"), ("# two\n", ".edited~")] {
        sandbox.write(PRESET, rendered.clone() + note);
        sandbox
            .run(&["apply"])
            .success()
            .says("that version is saved as");
        assert_eq!(sandbox.read(PRESET), rendered);
        assert_eq!(
            sandbox.read(format!("{PRESET}{copy}")),
            rendered.clone() + note
        );
    }
}

#[test]
fn instructions_that_are_not_edited_need_not_be_readable() {
    let sandbox = initialised(&[]);
    sandbox.write("home/.codex/AGENTS.md", b"caf\xe9");
    assert_round_trip(&sandbox, &["apply"]);
}

#[test]
fn presets_are_remembered_and_follow_the_routes() {
    let sandbox = initialised(&[]);
    sandbox.run(&["apply", "--presets"]).success();
    assert!(
        sandbox
            .read(AGENTS)
            .contains("as `agent_type`: `tier-standard`")
    );
    edit(&sandbox, POLICY, "[routes.web-research]", "[routes.web]");
    sandbox
        .run(&["apply"])
        .success()
        .says("Deleted .codex/agents/web-research.toml");
    assert_eq!(
        toml_of(&sandbox, "project/.codex/agents/web.toml")["model_reasoning_effort"],
        "low"
    );
}

#[test]
fn a_teammate_renders_the_same_files() {
    let (mine, theirs) = (initialised(&[]), initialised(&[]));
    let personal = "fallback = 'own'\nsuperpowers = true\n[main]\nmodel = 'gpt-6-astra'\neffort = 'max'\n\
                    [routes.own]\nmodel = 'gpt-6-astra'\neffort = 'max'\n[enforce]\nmode = 'deny'";
    mine.write("home/.codex/spawnwise.toml", personal);
    mine.run(&["apply", "--presets"])
        .success()
        .says("can only tighten");
    theirs.run(&["apply", "--presets"]).success();
    let contents = |sandbox| tree(sandbox, "project").into_values().collect::<Vec<_>>();
    assert_eq!(contents(&mine), contents(&theirs));
}

#[test]
fn a_partial_policy_is_rendered_over_the_users() {
    let sandbox = initialised(&["--global"]);
    sandbox.write(
        POLICY,
        "[routes.docs]\nmodel = 'gpt-6-luna'\neffort = 'medium'",
    );
    sandbox
        .run(&["apply"])
        .success()
        .says("a teammate's `apply` would write other files");
    assert!(
        ["| `docs` |", "| `search` |"]
            .iter()
            .all(|row| sandbox.read(AGENTS).contains(row))
    );
}

#[test]
fn the_block_goes_where_codex_reads_and_says_when_it_is_cut_off() {
    let sandbox = initialised(&[]);
    sandbox.write(AGENTS, "Hidden.\n");
    sandbox.write("project/AGENTS.override.md", "A rule.\n".repeat(4000));
    sandbox.run(&["apply"]).success().says("after 32,768 bytes");
    assert_eq!(sandbox.read(AGENTS), "Hidden.\n");
    assert!(
        sandbox
            .read("project/AGENTS.override.md")
            .ends_with("<!-- spawnwise:end -->\n")
    );
}

#[test]
fn text_from_the_policy_stays_text() {
    let sandbox = initialised(&[]);
    let text = "a | b\n<!-- spawnwise:end -->\n\"\"\"\nsandbox_mode = 'x' \\";
    edit(
        &sandbox,
        POLICY,
        "\"Searching and comparing sources on the web\"",
        &json!(text).to_string(),
    );
    assert_round_trip(&sandbox, &["apply", "--presets"]);
    sandbox.run(&["apply", "--presets"]).success();
    assert!(
        sandbox
            .read(AGENTS)
            .contains(r#"| a \| b &lt;!-- spawnwise:end --> """ sandbox\_mode = 'x' \\ |"#)
    );
    assert_eq!(
        toml_of(&sandbox, "project/.codex/agents/web-research.toml")["description"],
        text.replace('\n', " ")
    );
}

#[test]
fn what_cannot_be_edited_safely_is_refused_unchanged() {
    let preset = b"name = 'search'\ndescription = 'd'\ndeveloper_instructions = 'i'";
    let cases: [(&str, &[u8], &str); 11] = [
        (
            POLICY,
            b"[routes.tier-standard]\nmodel = 'gpt-6-lunna'\neffort = 'low'",
            "did you mean `gpt-6-luna`?",
        ),
        (
            AGENTS,
            b"a\n<!-- spawnwise:begin -->\nmine\n",
            "AGENTS.md:2: the markers",
        ),
        (AGENTS, b"```\nopen", "inside a code fence"),
        (AGENTS, b"caf\xe9", "not UTF-8"),
        (CONFIG, b"\nagents = { max_depth = 1 }", "config.toml:2:"),
        (CONFIG, b"\n\n[agents", "config.toml:3:"),
        (HOOKS, b"{\n// a comment\n}", "hooks.json:2: not JSON"),
        (HOOKS, b"{\"hooks\": []}", "expects an object"),
        (HOOKS, b"\xef\xbb\xbf{}", "byte-order mark"),
        (
            "project/.codex/agents/search.toml",
            b"# mine",
            "did not write",
        ),
        ("project/.codex/agents/other.toml", preset, "did not write"),
    ];
    for (path, content, words) in cases {
        let sandbox = initialised(&[]);
        sandbox.write(path, content);
        assert_refused_unchanged(&sandbox, &["apply", "--presets"], words);
    }
}

#[cfg(unix)]
#[test]
fn links_are_kept_but_not_followed_into_claudes_file() {
    let sandbox = initialised(&[]);
    let link = |target| {
        std::os::unix::fs::symlink(sandbox.write(target, "Shared.\n"), sandbox.path(AGENTS))
            .unwrap()
    };
    link("home/.claude/CLAUDE.md");
    assert_refused_unchanged(&sandbox, &["apply"], "begin CLAUDE.md with `@AGENTS.md`");

    fs::remove_file(sandbox.path(AGENTS)).unwrap();
    link("project/docs/rules.md");
    assert_round_trip(&sandbox, &["apply"]);
    assert!(sandbox.path(AGENTS).is_symlink());
}

#[cfg(unix)]
#[test]
fn a_kill_in_the_middle_of_a_write_leaves_the_file_whole() {
    let sandbox = initialised(&[]);
    let rules = "A rule.\n".repeat(3000);
    sandbox.write(AGENTS, &rules);
    // The system kills a process as soon as it writes past this many blocks of a file.
    let script = "ulimit -c 0; ulimit -f 8; exec \"$0\" apply";
    let killed = sandbox.finish(
        sandbox
            .command("sh")
            .args(["-c", script, crate::support::BINARY]),
    );
    assert_eq!(killed.status, None, "{killed}");
    assert_eq!(sandbox.read(AGENTS), rules);
    sandbox.run(&["apply"]).success().says("Updated AGENTS.md");
    sandbox.run(&["apply", "--check"]).success();
}

#[test]
#[ignore = "needs Codex"]
fn only_our_hook_is_trusted_and_the_users_config_comes_back() {
    for lab in Lab::each() {
        let theirs = |command| json!({"hooks": [{"type": "command", "command": command}]});
        let entries = [
            theirs("touch untrusted; spawnwise hook"),
            theirs("touch untrusted"),
        ];
        lab.write(HOOKS, json!({"hooks": {"PreToolUse": entries}}).to_string());
        // Codex would lay this table out in its own way.
        let other_trust = "[hooks.state.other]\ntrusted_hash='a'";
        let config =
            format!("# mine\n{}{other_trust}", lab.read(USER_CONFIG)).replace('\n', "\r\n");
        let mode = || fs::metadata(lab.path(USER_CONFIG)).unwrap().permissions();
        lab.write(USER_CONFIG, &config);
        let mode_before = mode();

        lab.run(&["init"]).success();
        lab.run(&["apply"]).success().says("apply --trust-hook");
        lab.run(&["apply", "--trust-hook"])
            .success()
            .says("now trusts the hook");
        assert!(lab.read(USER_CONFIG).starts_with(&config));
        assert_eq!(mode(), mode_before);

        lab.script(
            "/root",
            [spawn("search", json!({"fork_turns": "none"})), wait()],
        );
        lab.codex(&["exec", "go"]).success();
        assert_eq!(lab.children()["/root/search"], "gpt-6-luna:low");
        assert!(lab.wire()[0].mentions("## Subagents in Codex"));
        assert!(!lab.path("project/untrusted").exists());

        lab.run(&["remove"]).success();
        assert_eq!(lab.read(USER_CONFIG), config);
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_hook_written_by_hand_is_neither_trusted_nor_taken_out() {
    for lab in Lab::each() {
        let by_hand = json!({"hooks": [{"type": "command", "command": "spawnwise hook"}]});
        let hooks = json!({"hooks": {"PreToolUse": [by_hand]}}).to_string();
        lab.write(HOOKS, &hooks);
        let config = lab.read(USER_CONFIG);
        lab.run(&["init"]).success();
        lab.run(&["apply", "--trust-hook"]).success();
        let trust = lab.read(USER_CONFIG);
        assert!(trust.contains("pre_tool_use:1:0") && !trust.contains("pre_tool_use:0:0"));
        lab.run(&["check"]).says("or delete it");
        lab.run(&["probe"]).success();

        edit(&lab, HOOKS, ".*spawn_agent$", "Agent");
        lab.run(&["remove"]).success();
        assert_eq!((lab.read(HOOKS), lab.read(USER_CONFIG)), (hooks, config));
    }
}

#[test]
#[ignore = "needs Codex"]
fn trust_comes_out_after_our_entry_has_moved() {
    let lab = Lab::new(NEW_CODEX);
    let theirs = json!({"hooks": [{"type": "command", "command": "true"}]});
    lab.write(
        HOOKS,
        json!({"hooks": {"PreToolUse": [theirs]}}).to_string(),
    );
    let config = lab.read(USER_CONFIG);
    lab.run(&["init"]).success();
    lab.run(&["apply", "--trust-hook"]).success();
    edit(&lab, HOOKS, &format!("{theirs},"), "");
    lab.run(&["apply", "--trust-hook"]).success();
    // Both positions of the entry for spawns, and the entry for notices.
    assert_eq!(lab.read(USER_CONFIG).matches("trusted_hash").count(), 3);
    lab.run(&["remove"]).success();
    assert_eq!(lab.read(USER_CONFIG), config);
}

#[test]
fn trust_that_codex_stored_comes_out_with_its_bare_header() {
    for (header, kept) in [
        ("[hooks.state]", ""),
        ("[hooks.state] # mine", "\n[hooks.state] # mine\n"),
    ] {
        let sandbox = initialised(&[]);
        sandbox.run(&["apply"]).success();
        let key = json!(format!(
            "{}:pre_tool_use:0:0",
            sandbox.path(HOOKS).display()
        ));
        let trust = format!("[hooks.state.{key}]\ntrusted_hash = 'a'\n");
        sandbox.write(USER_CONFIG, format!("# Settings\n\n{header}\n\n{trust}"));
        sandbox.run(&["remove"]).success();
        assert_eq!(sandbox.read(USER_CONFIG), format!("# Settings\n{kept}"));
    }
}

#[test]
fn advice_to_trust_names_the_scope_and_the_checkout() {
    let sandbox = initialised(&["--global"]);
    sandbox.run(&["apply", "--global"]).success();
    sandbox.run(&["init"]).success();
    sandbox
        .run(&["check"])
        .says("run `spawnwise apply --global --trust-hook`");

    sandbox.run(&["remove", "--global"]).success();
    sandbox.git(&["add", "--all"]);
    sandbox.git(&["commit", "--quiet", "--message", "Add a policy"]);
    sandbox.git(&["worktree", "add", "--quiet", "../side"]);
    sandbox
        .run(&["check", "-C", "../side"])
        .says("--trust-hook` in the main checkout");
}

#[test]
#[ignore = "needs Codex"]
fn trust_comes_out_of_any_layout_or_never_goes_in() {
    for lab in Lab::each() {
        let config = lab.read(USER_CONFIG);
        lab.run(&["init"]).success();
        let layouts = [
            format!("{config}\n[hooks]\n"),
            format!("{config}\n[hooks.state]\n"),
            format!("{config}\n[hooks.state]\nother = {{ enabled = false }}\n"),
            format!("hooks.state.other.enabled = false\n{config}"),
        ];
        for layout in layouts {
            lab.write(USER_CONFIG, &layout);
            lab.run(&["apply", "--trust-hook"])
                .success()
                .says("now trusts the hook");
            lab.run(&["check", "--strict"]).success();
            lab.run(&["remove"]).success();
            assert_eq!(lab.read(USER_CONFIG), layout);
        }
        for inline in ["hooks = {}", "hooks.state = {}"] {
            let layout = format!("{inline}\n{config}");
            lab.write(USER_CONFIG, &layout);
            for command in [["apply", "--trust-hook"], ["setup", "--yes"]] {
                assert_refused_unchanged(&lab, &command, "config.toml:1: Codex would rewrite");
            }
        }
    }
}

#[test]
#[ignore = "needs Codex"]
fn presets_defaults_and_main_hold_without_the_hook() {
    for lab in Lab::each() {
        lab.write(POLICY, "[main]\nmodel = 'gpt-6-sol'\neffort = 'low'");
        lab.run(&["apply", "--presets"]).success();
        let by_preset = spawn("a", json!({"agent_type": "search", "fork_turns": "none"}));
        lab.script(
            "/root",
            [
                by_preset,
                spawn("b", json!({})),
                say("done").after_children(2),
            ],
        );
        lab.codex(&["exec", "go"]).success();
        assert_eq!(lab.wire()[0].setting(), "gpt-6-sol:low");
        assert!(
            lab.children()
                .values()
                .eq(["gpt-6-luna:low", "gpt-6.1-sol:medium"])
        );
        assert!(
            lab.wire()
                .iter()
                .any(|wire| wire.agent == "/root/a" && wire.mentions("Change no file."))
        );
    }
}

#[test]
#[ignore = "needs Codex"]
fn an_untrusted_project_is_named_and_not_made_trusted() {
    for lab in Lab::each() {
        lab.trust(None);
        let config = lab.read(USER_CONFIG);
        lab.run(&["init"])
            .success()
            .says(&format!("catalog of Codex {}", lab.version));
        lab.run(&["apply", "--trust-hook"])
            .success()
            .says("untrusted");
        assert!(!lab.read(USER_CONFIG).contains("trust_level"));
        lab.run(&["remove"]).success();
        assert_eq!(lab.read(USER_CONFIG), config);

        // Trusting the folder is the only step left.
        lab.run(&["apply", "--trust-hook"]).success();
        lab.trust(Some("trusted"));
        lab.run(&["probe"]).success();

        lab.run(&["remove"]).success();
        fs::remove_file(lab.path(USER_CONFIG)).unwrap();
        lab.run(&["apply", "--trust-hook"]).success();
        lab.run(&["remove"]).success();
        assert!(!lab.path(USER_CONFIG).exists());
    }
}
