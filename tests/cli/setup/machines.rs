//! "The policy is in force" under a login, other providers, a daemon and an administrator.

use serde_json::json;

use crate::lab::{Lab, NEW_CODEX, isolated, say, shell, spawn, spawn_v1};
use crate::support::Sandbox;

const POLICY: &str = "project/.codex/spawnwise.toml";

/// What the one child that `task` names runs on.
fn child_of(lab: &Lab, task: &str) -> String {
    lab.clear_wire();
    let child = spawn(task, json!({"fork_turns": "none"}));
    lab.script(
        "/root",
        [shell("true"), child, say("done").after_children(1)],
    );
    lab.codex(&["exec", "go"]).success();
    lab.children()[&format!("/root/{task}")].clone()
}

#[test]
#[ignore = "needs Codex and unshare"]
fn routes_come_from_the_accounts_catalog() {
    isolated(|inside| {
        let lab = Lab::signed_in(inside, NEW_CODEX, &["gpt-6.1-terra", "gpt-6-luna"]);
        lab.run(&["setup", "--yes"])
            .success()
            .says("gpt-6.1-terra in place of");
        assert_eq!(child_of(&lab, "tier_max"), "gpt-6.1-terra:xhigh");

        // A teammate with another plan commits a route that this account lacks.
        lab.write(
            POLICY,
            lab.read(POLICY).replace("gpt-6-luna", "gpt-6-astra"),
        );
        lab.run(&["probe"])
            .exits(1)
            .says("not a model in your account's catalog");
        assert_eq!(child_of(&lab, "search"), "gpt-6.1-terra:medium");
        lab.run(&["check"]).says("hook-warning");
    });
}

#[test]
#[ignore = "needs Codex and unshare"]
fn a_quota_that_codex_does_not_log_is_reported() {
    isolated(|inside| {
        let lab = Lab::signed_in(inside, NEW_CODEX, &[]);
        lab.write(POLICY, "[enforce]\nmax_quota_percent = 90");
        lab.run(&["setup", "--yes"]).success();
        lab.report_quota(&[("codex", 10.0)]);
        child_of(&lab, "search");
        assert!(!lab.run(&["check"]).stdout.contains("max_quota_percent"));

        lab.report_quota(&[("codex", 95.0), ("codex-bengalfox", 3.0)]);
        child_of(&lab, "search");
        lab.run(&["check"])
            .says("`max_quota_percent` is not enforced");

        lab.report_quota(&[("codex", 95.0)]);
        lab.codex(&["exec", "go"]).success();
        lab.run(&["explain", "--fork-turns", "none"])
            .says("Refused by the hook")
            .says("95% used");
    });
}

#[test]
#[ignore = "needs Codex"]
fn a_providers_own_models_are_routed_through_presets() {
    for (main, other) in [
        ("qwen3-coder:30b", "qwen3:4b"),
        ("openai/gpt-6.1-sol", "openai/gpt-6-luna"),
    ] {
        let lab = Lab::new(NEW_CODEX);
        lab.configure(&format!("model = '{main}'\nmodel_reasoning_effort = 'low'"));
        lab.run(&["setup", "--yes"])
            .success()
            .says(&format!("Every route runs on {main}"));
        let route = format!("model = \"{main}\"\neffort = \"low\"\nfork_turns");
        lab.write(
            POLICY,
            lab.read(POLICY)
                .replacen(&route, &route.replace(main, other), 1),
        );
        lab.run(&["setup", "--yes"]).success();

        let is_v2 = main.contains('/');
        lab.run(&["explain"]).says(if is_v2 {
            "V2 spawn tool"
        } else {
            "V1 spawn tool"
        });
        let by_the_table = json!({"model": other, "reasoning_effort": "low"});
        let child = if is_v2 {
            spawn("search__x", json!({"model": other, "fork_turns": "none"}))
        } else {
            spawn_v1("look", by_the_table)
        };
        lab.script("/root", [child, say("done").after_children(1)]);
        lab.codex(&["exec", "go"]).success();
        assert_eq!(
            Vec::from_iter(lab.children().into_values()),
            [format!("{other}:low")]
        );

        // CI has neither Codex nor the provider.
        let ci = Sandbox::new();
        ci.run(&["-C", lab.project().to_str().unwrap(), "apply", "--check"])
            .success();
    }
}

#[test]
fn on_a_server_with_names_of_its_own_only_the_main_model_is_assumed() {
    for (model, provider) in [
        ("gpt-6-astra", "model_provider = 'azure'"),
        (
            "gpt-6-astra",
            "model_provider = 'work'\nmodel_providers.work.name = 'Azure'",
        ),
        (
            "qwen3-coder:30b",
            "openai_base_url = 'http://localhost:11434/v1'",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(
            "home/.codex/config.toml",
            format!("model = '{model}'\n{provider}"),
        );
        sandbox.run(&["init"]).success().says("Every route runs on");
        let policy: toml::Table = sandbox.read(POLICY).parse().unwrap();
        for route in policy["routes"].as_table().unwrap().values() {
            assert_eq!(route["model"].as_str(), Some(model));
        }
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_profile_on_another_provider_is_never_sent_openais_models() {
    const OWN_MODEL: &str = "qwen3-coder:30b";
    let add_profile = |lab: &Lab| {
        lab.edit_config(|config| {
            let providers = config["model_providers"].as_table_mut().unwrap();
            let first = providers.values().next().unwrap().clone();
            providers.insert("own".into(), first);
        });
        let profile = format!(
            "model_provider = 'own'\nmodel = '{OWN_MODEL}'\nfeatures.multi_agent_v2 = true"
        );
        lab.write("home/.codex/local.config.toml", profile);
        lab.write("home/.codex/deep.config.toml", "model = 'gpt-6-astra'");
        let config = "home/.codex/config.toml";
        lab.write(
            config,
            lab.read(config) + "# default_subagent_model = 'x'\n",
        );
    };
    let spawn_under_profile = |lab: &Lab, children| {
        lab.clear_wire();
        let child = spawn("search", json!({"fork_turns": "none"}));
        lab.script("/root", [child, say("done").after_children(children)]);
        lab.codex(&["exec", "--profile", "local", "go"]).success();
        assert_eq!(lab.children().len(), children);
        assert!(
            lab.wire()
                .iter()
                .all(|wire| wire.setting().starts_with(OWN_MODEL))
        );
    };

    let lab = Lab::new(NEW_CODEX);
    add_profile(&lab);
    let setup = lab.run(&["setup", "--yes"]).success();
    setup.says("`codex --profile local` uses another provider, so config.toml gets no default");
    spawn_under_profile(&lab, 1);
    lab.clear_wire();
    let child = spawn("search", json!({"fork_turns": "none"}));
    lab.script("/root", [child, say("done").after_children(1)]);
    lab.codex(&["exec", "--profile", "local", "--ephemeral", "go"])
        .success();
    assert!(lab.children()["/root/search"].starts_with(OWN_MODEL));
    assert_eq!(child_of(&lab, "search"), "gpt-6-luna:low");
    // A teammate has no such profile.
    std::fs::remove_file(lab.path("home/.codex/local.config.toml")).unwrap();
    lab.run(&["apply", "--check"]).success();

    let lab = Lab::new(NEW_CODEX);
    lab.run(&["setup", "--yes"]).success();
    add_profile(&lab);
    lab.run(&["apply", "--check"]).success();
    lab.run(&["probe"]).says("so only the limits apply there");
    spawn_under_profile(&lab, 0);
    assert!(lab.tool_outputs()[0].contains("subagent_defaults = false"));
    let policy = "project/.codex/spawnwise.toml";
    lab.write(
        policy,
        format!("subagent_defaults = false\n{}", lab.read(policy)),
    );
    lab.run(&["apply"]).success();
    spawn_under_profile(&lab, 1);
}

#[test]
#[ignore = "needs Codex"]
fn a_profile_that_is_not_used_changes_no_route() {
    let lab = Lab::new(NEW_CODEX);
    lab.configure("model = 'qwen3-coder:30b'\nmodel_reasoning_effort = 'high'\nfeatures.multi_agent_v2 = true");
    lab.write(
        POLICY,
        "fallback = 'small'\n[routes.small]\nmodel = 'qwen3:8b'\neffort = 'low'",
    );
    lab.run(&["setup", "--yes"]).success();
    lab.write(
        "home/.codex/desk.config.toml",
        "openai_base_url = 'http://localhost:1/v1'",
    );
    assert_eq!(child_of(&lab, "small"), "qwen3:8b:low");
    lab.run(&["probe"])
        .says("its subagents are routed as usual");
}

#[test]
#[ignore = "needs Codex"]
fn explain_knows_that_a_parent_on_another_provider_is_not_routed() {
    let lab = Lab::new(NEW_CODEX);
    lab.run(&["setup", "--yes"]).success();
    let explained = lab.run(&["explain", "--parent", "qwen3-coder:30b:high", "--json"]);
    assert_eq!(explained.json()["hook"], "refuses");
}

#[test]
#[ignore = "needs Codex"]
fn a_probe_does_not_pass_where_codex_cannot_start() {
    for line in [
        "model_provider = 'mok'",
        "sandbox_mode = 'write'",
        "model_catalog_json = 'gone.json'",
    ] {
        let lab = Lab::new(NEW_CODEX);
        lab.run(&["setup", "--yes"]).success();
        lab.configure(line);
        lab.codex(&["exec", "go"]).exits(1);
        lab.run(&["check"]).exits(1).says("Codex refuses to start");
        lab.run(&["probe"]).exits(2).says("Codex refuses to start");
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_budget_that_cannot_count_a_model_is_not_in_force() {
    let lab = Lab::new(NEW_CODEX);
    lab.configure("model = 'qwen3-coder:30b'\nmodel_reasoning_effort = 'low'");
    lab.run(&["setup", "--yes"]).success();
    let policy = lab
        .read(POLICY)
        .replace("\n[enforce]\n", "\n[enforce]\nbudget_usd = 5\n");
    lab.write(POLICY, policy);
    let words = "`budget_usd` cannot count what `qwen3-coder:30b` spends";
    lab.run(&["setup", "--yes"]).exits(1).says(words);
    lab.run(&["check"]).says(words);

    let price = "version = 1\n[[price]]\nmodels = ['qwen3-coder:30b']\ninput = 1\noutput = 1";
    lab.write("home/.codex/spawnwise-prices.toml", price);
    lab.run(&["probe"]).success();
}

#[test]
#[ignore = "needs Codex and unshare"]
fn a_daemon_that_cannot_find_the_hook_is_named() {
    isolated(|inside| {
        let lab = Lab::signed_in(inside, NEW_CODEX, &[]);
        let mut start = lab.command(lab.path("bin/codex"));
        start
            .args(["app-server", "daemon", "start"])
            .env("PATH", "/usr/bin:/bin");
        lab.finish(&mut start).success();
        lab.run(&["setup", "--yes"])
            .exits(1)
            .says("codex app-server daemon stop");
        lab.run(&["check"]).exits(1).says("running daemon");
        lab.codex(&["app-server", "daemon", "stop"]).success();
        lab.run(&["probe"]).success();
    });
}

#[test]
#[ignore = "needs Codex"]
fn spawns_that_the_hook_never_saw_are_reported_until_it_runs() {
    let lab = Lab::new(NEW_CODEX);
    lab.run(&["setup", "--yes"]).success();
    let (link, aside) = (lab.path("bin/spawnwise"), lab.path("aside"));
    std::fs::rename(&link, &aside).unwrap();
    child_of(&lab, "search");
    std::fs::rename(&aside, &link).unwrap();
    for command in ["check", "audit", "probe"] {
        lab.run(&[command]).says("1 subagent ran without the hook");
    }
    assert!(!lab.run(&["probe"]).stdout.contains("is in force"));
    let hooks = "project/.codex/hooks.json";
    lab.write(hooks, lab.read(hooks));
    lab.run(&["check"]).says("1 subagent ran without the hook");
    child_of(&lab, "search");
    lab.run(&["check", "--strict"]).success();
    lab.run(&["probe"]).says("The policy is in force.");
}

#[test]
#[ignore = "needs Codex and unshare"]
fn managed_settings_that_silence_the_hook_are_named() {
    isolated(|inside| {
        let lab = Lab::new(NEW_CODEX);
        lab.run(&["setup", "--yes"]).success();
        let bans = [
            ("requirements.toml", "allow_managed_hooks_only = true"),
            ("requirements.toml", "features.hooks = false"),
            ("managed_config.toml", "features.hooks = false"),
        ];
        for (index, (file, ban)) in bans.into_iter().enumerate() {
            lab.write(format!("etc{index}/codex/requirements.toml"), "");
            lab.write(format!("etc{index}/codex/{file}"), ban);
            inside.overlay_etc(&lab.path(format!("etc{index}")));
            let place = format!("/etc/codex/{file}:1");
            lab.run(&["probe"])
                .exits(1)
                .says("WRONG")
                .says(&place)
                .says(ban);
            for command in ["check", "explain"] {
                lab.run(&[command]).says("managed configuration").says(ban);
            }
            lab.finish(lab.command("umount").arg("/etc")).success();
        }
    });
}

#[test]
#[ignore = "needs Codex"]
fn checkouts_without_the_policy_are_named_from_both_sides() {
    let lab = Lab::new(NEW_CODEX);
    lab.git(&["commit", "--allow-empty", "-m", "Start"]);
    lab.git(&["worktree", "add", "../side"]);
    lab.git(&["init", "vendor/inner"]);
    lab.run(&["setup", "--yes"])
        .success()
        .says("does not apply in [SANDBOX]/project/vendor/inner, [SANDBOX]/side");
    for folder in ["../side", "vendor/inner"] {
        lab.run(&["-C", folder, "probe"])
            .exits(1)
            .says("This checkout has no policy");
        lab.run(&["-C", folder, "check"])
            .says("this checkout has no policy");
    }
}

#[test]
fn check_and_explain_agree_on_a_hook_that_never_fires() {
    for (event, matcher, words) in [
        ("PostToolUse", ".*", "registered for `PostToolUse`"),
        ("PreToolUse", "Bash", "matcher never fires"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(POLICY, "");
        let entry = json!({"matcher": matcher, "hooks": [{"type": "command", "command": "spawnwise hook"}]});
        sandbox.write(
            "project/.codex/hooks.json",
            json!({"hooks": {event: [entry]}}).to_string(),
        );
        for command in ["check", "explain"] {
            sandbox.run(&[command]).says(words);
        }
    }
}

#[test]
#[cfg(unix)]
#[ignore = "needs Codex"]
fn the_desktop_apps_codex_is_found() {
    let lab = Lab::new(NEW_CODEX);
    let inside = lab.path("home/Applications/ChatGPT.app/Contents/Resources");
    std::fs::create_dir_all(&inside).unwrap();
    std::fs::rename(lab.path("bin/codex"), inside.join("codex")).unwrap();
    lab.run(&["setup", "--yes"])
        .success()
        .says("The policy is in force.");
}
