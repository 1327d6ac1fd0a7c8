//! `probe` against the real Codex: its verdicts, its reasons, and what it leaves alone.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::lab::{Lab, NEW_CODEX, OLD_CODEX, Reply, say, spawn};
use crate::support::{Sandbox, quoted};

const POLICY: &str = "project/.codex/spawnwise.toml";

fn with_policy(lab: Lab) -> Lab {
    lab.run(&["init"]).success();
    // Both releases have this model, so the tests can expect one setting.
    lab.write(
        POLICY,
        lab.read(POLICY).replace("gpt-6.2-sol", "gpt-6.1-sol"),
    );
    lab.run(&["apply", "--trust-hook"]).success();
    lab
}

fn edit(lab: &Lab, file: &str, old: &str, new: &str) {
    let text = lab.read(file);
    assert!(text.contains(old), "{old:?} is not in {text}");
    lab.write(file, text.replacen(old, new, 1));
}

/// What went over the wire in each case.
fn observed(probe: &Value) -> BTreeMap<&str, &str> {
    let cases = probe["cases"].as_array().unwrap().iter();
    cases
        .map(|case| {
            (
                case["name"].as_str().unwrap(),
                case["observed"].as_str().unwrap(),
            )
        })
        .collect()
}

#[track_caller]
fn assert_fails_for(lab: &Lab, code: &str) {
    let probe = lab.run(&["probe", "--json"]).exits(1).json();
    let reasons = probe["reasons"].as_array().unwrap();
    assert_eq!(
        reasons
            .iter()
            .map(|reason| &reason["code"])
            .collect::<Vec<_>>(),
        [code]
    );
    // The reason is read from the files, so the wire has to bear it out.
    assert_ne!(
        observed(&probe)["wrong model"],
        "gpt-6.1-sol:medium",
        "{code}"
    );
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let entries = walkdir::WalkDir::new(folder)
        .into_iter()
        .map(Result::unwrap);
    entries
        .map(|entry| (entry.path().to_owned(), fs::read(entry.path()).ok()))
        .collect()
}

#[test]
fn bad_input_is_refused_before_anything_runs() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["probe"])
        .exits(2)
        .says("npm install -g @openai/codex");
    sandbox
        .run(&["probe", "--codex", "nowhere/codex"])
        .exits(2)
        .says("is not a program");
    sandbox
        .run(&["probe", "--set", "agents.enabled"])
        .exits(2)
        .says("KEY=VALUE");
}

#[test]
#[ignore = "needs Codex"]
fn with_no_policy_it_shows_what_codex_does_unaided() {
    for lab in Lab::each() {
        lab.configure("model_reasoning_effort = 'ultra'");
        let probe = lab.run(&["probe", "--json"]).success().json();
        assert_eq!(observed(&probe)["bare spawn"], "gpt-6.1-sol:ultra +history");
        assert_eq!(observed(&probe)["clean spawn"], "gpt-6.1-sol:ultra");
        assert!(
            probe["cases"]
                .as_array()
                .unwrap()
                .iter()
                .all(|case| case["ok"] == true),
            "{probe}"
        );
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_policy_in_force_passes_through_both_tools() {
    for lab in Lab::each().map(with_policy) {
        let probe = lab.run(&["probe", "--json"]).success().json();
        let expected = [
            ("search", "gpt-6-luna:low"),
            ("web-research", "gpt-6.1-sol:low"),
            ("explore", "gpt-6-luna:high"),
            ("tier-cheap", "gpt-6-luna:high"),
            ("tier-standard", "gpt-6.1-sol:medium"),
            ("tier-capable", "gpt-6.1-sol:high"),
            ("tier-max", "gpt-6.1-sol:xhigh"),
            ("wrong model", "gpt-6.1-sol:medium"),
            ("bare spawn", "refused"),
            ("clean spawn", "gpt-6.1-sol:medium"),
            ("model alone", "gpt-6-luna:high"),
            ("full fork", "refused"),
        ];
        let mut expected = BTreeMap::from(expected);
        assert_eq!(observed(&probe), expected);

        let probe = lab
            .run(&["probe", "--json", "--set", "model=gpt-5.6-luna"])
            .success()
            .json();
        expected.insert("bare spawn", "gpt-6.1-sol:medium");
        assert_eq!(observed(&probe), expected);
    }
}

#[test]
#[ignore = "needs Codex"]
fn stricter_policies_and_presets_pass_too() {
    let lab = with_policy(Lab::new(NEW_CODEX));
    let policy = lab.read(POLICY);
    let variants = [
        (
            "mode = \"rewrite\"",
            "mode = \"deny\"",
            "clean spawn",
            "refused",
        ),
        (
            "on_fork = \"bounce\"",
            "on_fork = \"allow\"",
            "full fork",
            "gpt-6.1-sol:medium +history",
        ),
        (
            "[enforce]",
            "[enforce]\nmax_children = 4\nmax_depth = 1\nbudget_usd = 1",
            "model alone",
            "gpt-6-luna:high",
        ),
    ];
    for (old, new, case, outcome) in variants {
        lab.write(POLICY, &policy);
        edit(&lab, POLICY, old, new);
        let probe = lab.run(&["probe", "--json"]).success().json();
        assert_eq!(
            (observed(&probe)[case], observed(&probe)["search"]),
            (outcome, "gpt-6-luna:low")
        );
    }
    lab.write(POLICY, &policy);
    lab.run(&["apply", "--presets"]).success();
    lab.run(&["probe"]).success();
}

#[test]
#[ignore = "needs Codex"]
fn it_names_why_a_policy_is_not_in_force() {
    const HOOKS: &str = "project/.codex/hooks.json";
    for lab in Lab::each() {
        lab.run(&["init"]).success();
        assert_fails_for(&lab, "hook-missing");
        lab.run(&["apply"]).success();
        assert_fails_for(&lab, "hook-untrusted");
        lab.run(&["apply", "--trust-hook"]).success();

        let hooks = lab.read(HOOKS);
        lab.write(HOOKS, format!("\u{feff}{hooks}"));
        assert_fails_for(&lab, "hooks-unreadable");
        lab.write(HOOKS, hooks.replace("spawnwise hook", "spawnwise  hook"));
        assert_fails_for(&lab, "hook-modified");
        lab.write(
            HOOKS,
            hooks.replace("\"type\"", "\"async\": true, \"type\""),
        );
        lab.run(&["probe", "--json"]).exits(1).says("hook-async");
        lab.write(HOOKS, hooks);

        lab.trust(None);
        assert_fails_for(&lab, "project-untrusted");
        lab.trust(Some("trusted"));

        lab.configure("features.hooks = false");
        assert_fails_for(&lab, "hook-disabled");
        lab.configure("features.hooks = true");

        edit(&lab, POLICY, "mode = \"rewrite\"", "mode = \"warn\"");
        assert_fails_for(&lab, "not-enforced");
        edit(&lab, POLICY, "mode = \"warn\"", "mode = \"rewrite\"");

        fs::remove_file(lab.path("bin/spawnwise")).unwrap();
        assert_fails_for(&lab, "command-missing");
        lab.run(&["probe"])
            .exits(1)
            .says("`spawnwise`, is not on PATH");
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_route_that_cannot_run_as_the_table_says_is_pointed_out() {
    let lab = with_policy(Lab::new(NEW_CODEX));
    edit(&lab, POLICY, "fork_turns = \"none\"", "fork_turns = 3");
    lab.run(&["probe"])
        .success()
        .says("allows `search` no history");

    edit(&lab, POLICY, "gpt-6-luna", "gpt-6-lunna");
    let preset =
        "name = 'default'\ndescription = 'd'\ndeveloper_instructions = 'i'\nmodel = 'gpt-6-astra'";
    lab.write("home/.codex/agents/default.toml", preset);
    let probe = lab.run(&["probe", "--json"]).exits(1).json();
    let reasons = probe["reasons"].as_array().unwrap().iter();
    assert_eq!(
        reasons.map(|reason| &reason["code"]).collect::<Vec<_>>(),
        ["broken-policy", "preset-wins"]
    );
    assert_eq!(observed(&probe)["explore"], "refused");
}

#[test]
#[ignore = "needs Codex"]
fn a_route_on_a_model_that_codex_lacks_fails_and_is_named() {
    let lab = with_policy(Lab::new(OLD_CODEX));
    edit(
        &lab,
        POLICY,
        "model = \"gpt-6-luna\"",
        "model = \"gpt-6.3-astra\"",
    );
    lab.run(&["probe"])
        .exits(1)
        .says("`gpt-6.3-astra` is not a model in the catalog");
}

#[test]
#[ignore = "needs Codex"]
fn it_tells_the_switch_that_works_from_those_that_do_not() {
    // With a policy, whose refusals must not pass for the switch's doing.
    for lab in Lab::each().map(with_policy) {
        let stops = |settings: &[&str]| {
            let mut args = vec!["probe", "--json", "--expect", "no-spawn"];
            args.extend(settings.iter().flat_map(|setting| ["--set", setting]));
            let run = lab.run(&args);
            let stops = run.json()["ok"] == true;
            run.exits(i32::from(!stops));
            stops
        };
        assert!(stops(&["agents.enabled=false"]));
        assert!(stops(&["model=gpt-5.6-luna", "agents.max_depth=0"]));
        for setting in [
            "features.multi_agent=false",
            "features.multi_agent_v2=false",
            "agents.max_depth=0",
            "agents.max_threads=1",
            "agents.default_subagent_model=none",
        ] {
            assert!(!stops(&[setting]), "{setting} on {}", lab.version);
        }
        assert!(!stops(&[
            "agents.enabled=false",
            "features.multi_agent_v2=true"
        ]));

        // A Codex that does not start has not been shown to stop anything.
        let invalid = "agents.max_concurrent_threads_per_session=0";
        lab.run(&["probe", "--expect", "no-spawn", "--set", invalid])
            .exits(2)
            .says("at least 1");
        lab.run(&["probe", "--expect", "spawn"]).success();
    }
}

#[test]
#[ignore = "needs Codex"]
fn it_starts_nothing_of_the_users_and_leaves_their_files_alone() {
    for mut lab in Lab::each() {
        let traces = lab.path("traces");
        for folder in [&traces, &lab.path("tmp")] {
            fs::create_dir(folder).unwrap();
        }
        let tmp = lab.path("tmp");
        lab.env.push(("TMPDIR".into(), tmp.clone().into()));
        let trace = |name: &str| json!(traces.join(name));
        let server = |name| {
            format!(
                "[mcp_servers.{name}]\ncommand = 'touch'\nargs = [{}]\n",
                trace(name)
            )
        };
        lab.configure(&format!(
            "notify = ['touch', {}]\n{}",
            trace("notify"),
            server("users")
        ));
        lab.write(
            "project/.codex/config.toml",
            server("projects") + "[mcp_servers.users]\nenabled = true\n",
        );
        let hook = |name| json!([{"hooks": [{"type": "command", "command": format!("touch {}", quoted(&traces.join(name)))}]}]);
        let hooks = json!({"hooks": {"SessionStart": hook("start"), "PreToolUse": hook("tool")}});
        lab.write("home/.codex/hooks.json", hooks.to_string());
        lab.trust_all_hooks();
        lab.run(&["init", "--global"]).success();
        lab.run(&["apply", "--global", "--trust-hook"]).success();

        let files = || [lab.path("home"), lab.project()].map(|folder| contents(&folder));
        let before = files();
        lab.run(&["probe"]).success().says("also sees spawns");
        assert!(files() == before, "the home or the project has changed");
        assert_eq!(fs::read_dir(&traces).unwrap().count(), 0);
        assert!(
            contents(&tmp)
                .keys()
                .all(|path| !path.to_string_lossy().contains("spawnwise-probe"))
        );
        assert!(lab.wire().is_empty(), "the user's provider was called");

        // In earnest they do start, so their absence above means something.
        lab.script("/root", [spawn("bare", json!({}))]);
        lab.codex(&["exec", "go"]).success();
        assert!(
            ["users", "projects", "start", "tool"]
                .iter()
                .all(|name| traces.join(name).exists())
        );
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_parent_that_ignores_the_instructions_ends_with_every_child_on_policy() {
    for lab in Lab::each().map(with_policy) {
        lab.configure("agents.max_concurrent_threads_per_session = 16");
        let wishes = [
            ("anything", json!({})),
            (
                "search__logs",
                json!({"model": "gpt-6-astra", "reasoning_effort": "max"}),
            ),
            (
                "tier_cheap",
                json!({"reasoning_effort": "xhigh", "fork_turns": "all"}),
            ),
            ("search_index_rewrite", json!({"model": "gpt-6-luna"})),
        ];
        // It follows nothing but a refusal, which it answers by resending with a clean context.
        let clean = |(name, mut arguments): (&str, Value)| {
            arguments["fork_turns"] = "none".into();
            spawn(name, arguments)
        };
        let first: Reply = wishes
            .clone()
            .into_iter()
            .map(|(name, arguments)| spawn(name, arguments))
            .collect();
        lab.script(
            "/root",
            [
                first,
                wishes.into_iter().map(clean).collect(),
                say("done").after_children(5),
            ],
        );
        lab.script(
            "/root/anything",
            [
                spawn("deeper", json!({})),
                clean(("explore__deeper", json!({}))),
            ],
        );
        lab.codex(&["exec", "the parent's own prompt"]).success();

        let expected = [
            ("/root/anything", "gpt-6.1-sol:medium"),
            ("/root/anything/explore__deeper", "gpt-6-luna:high"),
            ("/root/search__logs", "gpt-6-luna:low"),
            ("/root/search_index_rewrite", "gpt-6-luna:high"),
            ("/root/tier_cheap", "gpt-6-luna:high"),
        ];
        assert_eq!(
            lab.children(),
            expected
                .map(|(path, setting)| (path.into(), setting.into()))
                .into()
        );
        assert!(
            lab.tool_outputs()[..4]
                .iter()
                .all(|refusal| refusal.contains("fork_turns: \"none\""))
        );
        assert!(
            lab.wire()
                .iter()
                .all(|wire| wire.parent.is_none() || !wire.mentions("own prompt"))
        );
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_table_that_the_model_never_reads_is_pointed_out() {
    let lab = with_policy(Lab::new(NEW_CODEX));
    assert_eq!(lab.run(&["probe", "--json"]).json()["notes"], json!([]));
    lab.write("project/AGENTS.override.md", "Be brief.");
    lab.run(&["probe"])
        .success()
        .says("The routing table is not in the instructions");
}

#[test]
#[ignore = "needs Codex"]
fn a_worktree_has_the_hook_of_its_main_checkout() {
    let lab = with_policy(Lab::new(NEW_CODEX));
    lab.git(&["add", "--all"]);
    lab.git(&["commit", "--quiet", "--message", "Add a policy"]);
    lab.git(&["worktree", "add", "--quiet", "../side"]);
    // A `.git` that is no repository must not pass for the root.
    lab.write("side/src/.git/stray", "");
    lab.run(&["probe", "-C", "../side/src"])
        .success()
        .says("The policy is in force.");
}

#[test]
#[ignore = "needs Codex"]
fn every_hook_that_codex_has_trusted_counts_as_trusted() {
    let events = "Interrupt PermissionRequest PostCompact PostToolUse PreCompact PreToolUse SessionEnd \
                  SessionStart Stop SubagentStart SubagentStop UserPromptSubmit Notification";
    let handlers = json!([
        {"type": "command", "command": "echo 한글"},
        {"type": "command", "command": "true", "timeout": 30, "async": true, "statusMessage": "m"},
        {"type": "command", "command": "true", "timeout": 0, "additionalContextLimit": 100},
        {"type": "command", "command": "true", "additionalContextLimit": 2500},
    ]);
    let group = |event: &str| {
        (
            event.to_owned(),
            json!([{"matcher": "Bash", "hooks": handlers}]),
        )
    };
    let hooks: serde_json::Map<_, _> = events.split(' ').map(group).collect();
    for lab in Lab::each() {
        lab.write(
            "project/.codex/hooks.json",
            json!({"hooks": hooks}).to_string(),
        );
        let complaints = || {
            lab.run(&["check", "--json"])
                .stdout
                .matches("does not run")
                .count()
        };
        assert_ne!(complaints(), 0);
        lab.trust_all_hooks();
        assert_eq!(complaints(), 0);
    }
}
