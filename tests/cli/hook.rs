//! `hook`: on its own, and inside the real Codex under a parent that ignores its instructions.

use std::thread;

use serde_json::{Value, json};

use crate::lab::{Lab, NEW_CODEX, Reply, call, follow_up, say, spawn, spawn_v1, wait};
use crate::logs::Log;
use crate::support::{Run, Sandbox};

const POLICY: &str = "project/.codex/spawnwise.toml";
const WARNINGS: &str = "home/.codex/spawnwise/hook-warnings-v1.jsonl";
const SPAWN: &str = "collaborationspawn_agent";
const FOLLOW_UP: &str = "collaborationfollowup_task";
/// A model that is offered the V1 tool.
const V1_PARENT: &str = "model = 'gpt-5.6-luna'\nmodel_reasoning_effort = 'high'";

/// Writes a policy of the default routes under this `[enforce]` table.
fn enforce(sandbox: &Sandbox, table: &str) {
    sandbox.write(POLICY, format!("[enforce]\n{table}"));
}

fn enforcing(table: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    enforce(&sandbox, table);
    sandbox
}

fn input(sandbox: &Sandbox, tool: &str, id: &str) -> Value {
    json!({
        "session_id": "root",
        "transcript_path": null,
        "cwd": sandbox.project(),
        "tool_name": tool,
        "tool_use_id": id,
        "tool_input": {"task_name": "search__x", "message": "SECRET", "fork_turns": "none"},
    })
}

fn hook(sandbox: &Sandbox, input: &Value) -> Run {
    sandbox
        .run_with_input(&["hook"], input.to_string())
        .success()
}

fn ruling(sandbox: &Sandbox, input: &Value) -> Value {
    hook(sandbox, input).json()["hookSpecificOutput"]["permissionDecision"].take()
}

fn write_log(sandbox: &Sandbox, thread: &str, mut header: Value, events: &[Value]) {
    header["id"] = thread.into();
    header["session_id"] = "root".into();
    let line = |kind, payload: &Value| {
        json!({"timestamp": jiff::Timestamp::now(), "type": kind, "payload": payload}).to_string()
            + "\n"
    };
    let events: String = events
        .iter()
        .map(|event| line("event_msg", event))
        .collect();
    let path =
        format!("home/.codex/sessions/2026/01/01/rollout-2026-01-01T00-00-00-{thread}.jsonl");
    sandbox.write(path, line("session_meta", &header) + &events);
}

#[test]
fn a_rewrite_keeps_the_rest_of_the_input() {
    let sandbox = enforcing("");
    let expected = json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": "allow",
        "updatedInput": {
            "task_name": "search__x", "message": "SECRET", "fork_turns": "none",
            "model": "gpt-6-luna", "reasoning_effort": "low",
        },
    }});
    assert_eq!(
        hook(&sandbox, &input(&sandbox, SPAWN, "a")).json(),
        expected
    );
    assert_eq!(
        hook(&sandbox, &input(&sandbox, "mcp__x__spawn_agent", "a")).json(),
        json!({})
    );
}

#[test]
fn whatever_goes_wrong_lets_the_call_through_and_is_stored() {
    let sandbox = enforcing("mod = 'deny'");
    let mut odd = input(&sandbox, SPAWN, "a");
    odd["tool_input"] = "SECRET".into();
    let runs = [
        (
            hook(&sandbox, &input(&sandbox, SPAWN, "a")),
            "spawnwise.toml:2: unknown key `mod`",
        ),
        (hook(&sandbox, &odd), "not in a form that it knows"),
        (
            sandbox.run_with_input(&["hook"], b"\xff{"),
            "not in a form that it knows",
        ),
        (sandbox.run(&["hook"]), "not in a form that it knows"),
        (sandbox.run(&["hook", "--new-flag"]), "--new-flag"),
        (sandbox.run(&["-C", "missing", "hook"]), "cannot enter"),
    ];
    let stored = sandbox.read(WARNINGS);
    for (run, words) in runs {
        let answer = run.success().json();
        assert!(answer.get("hookSpecificOutput").is_none());
        assert!(
            answer["systemMessage"].as_str().unwrap().contains(words) && stored.contains(words),
            "{answer}"
        );
    }
    assert!(!stored.contains("SECRET"));
}

#[test]
fn a_state_folder_that_cannot_be_made_does_not_stop_routing() {
    let sandbox = enforcing("max_children = 1");
    sandbox.write("home/.codex/spawnwise", "a file in the way");
    hook(&sandbox, &input(&sandbox, SPAWN, "a"))
        .says("`max_children` is not enforced")
        .says("updatedInput");
}

#[test]
fn spawns_at_the_same_moment_share_the_limit() {
    let sandbox = enforcing("max_children = 3");
    let rule = |id: usize| ruling(&sandbox, &input(&sandbox, SPAWN, &id.to_string()));
    let rulings = thread::scope(|scope| {
        std::array::from_fn::<_, 12, _>(|id| scope.spawn(move || rule(id)))
            .map(|call| call.join().unwrap())
    });
    assert_eq!(
        rulings.iter().filter(|ruling| *ruling == "allow").count(),
        3
    );
    // The user's hook and the project's both see each call, and must agree.
    assert_eq!(std::array::from_fn(rule), rulings);
}

#[test]
fn children_from_before_the_limit_count() {
    let sandbox = enforcing("max_children = 2");
    let source = json!({"subagent": {"thread_spawn": {"parent_thread_id": "root", "depth": 1}}});
    write_log(&sandbox, "child", json!({"source": source}), &[]);
    assert_eq!(
        ["a", "b"].map(|id| ruling(&sandbox, &input(&sandbox, SPAWN, id))),
        ["allow", "deny"]
    );
}

#[test]
fn a_full_quota_stops_spawns_and_follow_ups_until_it_resets() {
    let sandbox = enforcing("max_quota_percent = 90");
    let now = jiff::Timestamp::now().as_second();
    for (used, resets_in, is_stopped) in
        [(89.5, 3600, false), (90.0, 3600, true), (100.0, -1, false)]
    {
        let window =
            json!({"used_percent": used, "window_minutes": 300, "resets_at": now + resets_in});
        let reading =
            json!({"type": "token_count", "info": null, "rate_limits": {"primary": window}});
        write_log(&sandbox, "root", json!({"source": "cli"}), &[reading]);
        for tool in [SPAWN, FOLLOW_UP] {
            assert_eq!(
                ruling(&sandbox, &input(&sandbox, tool, "a")) == "deny",
                is_stopped,
                "{used} {tool}"
            );
        }
    }
}

#[test]
fn a_new_session_shares_the_last_quota_reading_but_an_old_one_blocks_no_prompt() {
    for (minutes_ago, blocks_prompts) in [(5, true), (600, false)] {
        let sandbox = enforcing("max_quota_percent = 90\nat_limit = 'stop-session'");
        let now = jiff::Timestamp::now();
        let began = now - jiff::SignedDuration::from_mins(minutes_ago);
        let mut earlier = Log::root(&began.to_string(), "/code/other", "cli");
        let reset = now + jiff::SignedDuration::from_hours(1);
        (earlier
            .turn("gpt-6-luna", "low")
            .quota((10.0, reset), (95.0, reset)))
        .request(900, 0, 9);
        sandbox.save(&[&earlier]);

        assert_eq!(ruling(&sandbox, &input(&sandbox, SPAWN, "a")), "deny");
        let prompt = json!({"hook_event_name": "UserPromptSubmit", "session_id": "root", "cwd": sandbox.project()});
        let answer = hook(&sandbox, &prompt).json();
        assert_eq!(answer["decision"] == "block", blocks_prompts, "{answer}");
    }
}

#[test]
fn the_daily_budget_counts_this_session_and_each_other_once() {
    let mut sandbox = enforcing("daily_budget_usd = 0.01");
    sandbox.make_it_noon();
    let began = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(10);
    let [mut own, mut other] =
        ["/code/own", "/code/other"].map(|folder| Log::root(&began.to_string(), folder, "cli"));
    other.turn("gpt-6-astra", "low").request(200_000, 0, 0);
    own.turn("gpt-6-astra", "low");
    for _ in 0..2 {
        own.request(100_000, 0, 0);
        sandbox.save(&[&own, &other]);
        let mut call = input(&sandbox, SPAWN, "a");
        call["session_id"] = own.id.clone().into();
        let answer = hook(&sandbox, &call);
        let total = sandbox.json(&["usage", "--no-cache"])["totals"]["cost_usd"].as_f64();
        answer.says(&format!("${:.2}", total.unwrap()));
    }
}

#[test]
fn a_session_that_was_started_on_another_provider_keeps_its_models() {
    let sandbox = enforcing("");
    let work = "model_provider = 'work'\nmodel_providers.work.name = 'Azure'";
    sandbox.write("home/.codex/work.config.toml", work);
    let local = "model = 'llama4:70b'\nopenai_base_url = 'http://127.0.0.1:1'";
    sandbox.write("home/.codex/local.config.toml", local);
    let mut input = input(&sandbox, SPAWN, "a");
    for (provider, model, is_routed) in [
        ("ollama", "qwen3-coder:30b", false),
        ("proxy", "gpt-6-astra", true),
        ("router", "openai/gpt-6-astra", false),
        ("azure", "gpt-6-astra", false),
        ("work", "gpt-6-astra", false),
        ("openai", "llama4:70b", false),
        ("openai", "gpt-9-new", true),
    ] {
        let header = json!({"type": "session_meta", "payload": {"model_provider": provider}});
        input["transcript_path"] = json!(sandbox.write("log.jsonl", header.to_string()));
        input["model"] = model.into();
        let answer = hook(&sandbox, &input).stdout;
        assert_eq!(answer.contains("updatedInput"), is_routed, "{answer}");
        assert_eq!(answer.contains("routes are not applied"), !is_routed);
    }
}

#[test]
fn no_file_of_ours_sends_a_child_to_a_model_of_another_provider() {
    let answer = |sandbox: &Sandbox, (provider, model), arguments: Value| {
        let header = json!({"type": "session_meta", "payload": {"model_provider": provider}});
        let mut input = input(sandbox, SPAWN, "a");
        input["transcript_path"] = json!(sandbox.write("log.jsonl", header.to_string()));
        input["model"] = json!(model);
        for (name, value) in arguments.as_object().unwrap() {
            input["tool_input"][name] = value.clone();
        }
        hook(sandbox, &input).stdout
    };
    let sandbox = Sandbox::new();
    sandbox.write("home/.codex/spawnwise.toml", "presets = true");
    sandbox.run(&["apply", "--global"]).success();
    sandbox.write(POLICY, "fallback = 'tier-cheap'\nsubagent_defaults = false");
    let local = ("ollama", "qwen3-coder:30b");
    assert!(answer(&sandbox, local, json!({})).contains("run `spawnwise apply --global`"));
    assert!(
        answer(&sandbox, local, json!({"agent_type": "tier-cheap"})).contains("without agent_type")
    );
    assert!(answer(&sandbox, local, json!({"model": "gpt-6-luna"})).contains("without model"));

    let sandbox = Sandbox::new();
    sandbox.write(
        "home/.codex/config.toml",
        "model = 'qwen3-coder:30b'\nmodel_provider = 'ollama'",
    );
    let own = "fallback = 'own'\nroutes.own = { model = 'qwen3-coder:30b', effort = 'low' }";
    sandbox.write("home/.codex/spawnwise.toml", own);
    sandbox.run(&["apply", "--global"]).success();
    assert!(answer(&sandbox, local, json!({})).contains("updatedInput"));
    for session in [("openai", "gpt-6.1-sol"), ("third", "llama4:70b")] {
        assert!(!answer(&sandbox, session, json!({})).contains("updatedInput"));
    }
}

#[test]
fn a_number_of_turns_is_sent_back_where_codex_would_fork_everything() {
    let sandbox = Sandbox::new();
    sandbox.write(POLICY, "fallback = 'search'\nroutes.search = { model = 'gpt-6-luna', effort = 'low', fork_turns = 3 }");
    let mut input = input(&sandbox, SPAWN, "a");
    input["tool_input"]["fork_turns"] = "3".into();
    for (version, expected) in [("0.159.2", "allow"), ("0.177.3", "deny")] {
        let header = json!({"type": "session_meta", "payload": {"cli_version": version}});
        input["transcript_path"] = json!(sandbox.write("log.jsonl", format!("{header}\n{{torn")));
        assert_eq!(ruling(&sandbox, &input), expected, "{version}");
    }
    sandbox
        .run(&["apply"])
        .success()
        .says("the hook allows `search` no history");
}

#[test]
#[ignore = "needs Codex"]
fn without_a_log_codex_is_asked_whether_a_number_forks_everything() {
    for lab in Lab::each() {
        lab.write(POLICY, "fallback = 'search'\nroutes.search = { model = 'gpt-6-luna', effort = 'low', fork_turns = 3 }");
        lab.run(&["apply", "--trust-hook"]).success();
        lab.script("/root", [spawn("search", json!({"fork_turns": "3"}))]);
        lab.codex(&["exec", "--ephemeral", "go"]).success();
        let outputs = lab.tool_outputs().concat();
        assert_eq!(
            outputs.contains("Resend it with fork_turns"),
            lab.version == NEW_CODEX,
            "{}: {outputs}",
            lab.version
        );

        let mut input = input(&lab, SPAWN, "a");
        input["tool_input"]["fork_turns"] = "all".into();
        let allowed = if lab.version == NEW_CODEX {
            "none"
        } else {
            "3"
        };
        hook(&lab, &input).says(&format!(r#"fork_turns: \"{allowed}\""#));
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_model_that_is_newer_than_the_built_in_catalog_is_asked_about_once() {
    let lab = Lab::new(NEW_CODEX);
    let levels = [json!({"effort": "deep"})];
    let model = json!({"slug": "new", "default_reasoning_level": "deep", "supported_reasoning_levels": levels});
    let fetched = json!({"client_version": NEW_CODEX, "models": [model]});
    lab.write("home/.codex/models_cache.json", fetched.to_string());
    enforce(&lab, "");
    let mut input = input(&lab, SPAWN, "a");
    input["tool_input"] = json!({"task_name": "x", "model": "new", "fork_turns": "none"});
    let effort = || {
        hook(&lab, &input).json()["hookSpecificOutput"]["updatedInput"]["reasoning_effort"].take()
    };
    assert_eq!(effort(), "deep");
    std::fs::remove_file(lab.path("bin/codex")).unwrap();
    assert_eq!(effort(), "deep");
}

#[test]
fn a_budget_without_a_log_is_reported() {
    let sandbox = enforcing("budget_usd = 1");
    hook(&sandbox, &input(&sandbox, SPAWN, "a"))
        .says("`budget_usd` is not enforced")
        .says("updatedInput");
}

/// Each release of Codex, with our hook in force.
fn labs(table: &str) -> impl Iterator<Item = Lab> {
    Lab::each().inspect(move |lab| {
        enforce(lab, table);
        lab.run(&["apply", "--trust-hook"]).success();
    })
}

fn clean(task_name: &str) -> Reply {
    spawn(task_name, json!({"fork_turns": "none"}))
}

/// Runs the main agent's script, and waits for that many children.
fn run(lab: &Lab, script: impl IntoIterator<Item = Reply>, children: usize) {
    lab.clear_wire();
    lab.script(
        "/root",
        script
            .into_iter()
            .chain([say("done").after_children(children)]),
    );
    lab.codex(&["exec", "The parent's secret"]).success();
}

fn settings(lab: &Lab) -> Vec<String> {
    lab.children()
        .iter()
        .map(|(path, setting)| format!("{path} {setting}"))
        .collect()
}

fn a_child_saw_the_conversation(lab: &Lab) -> bool {
    lab.wire()
        .iter()
        .any(|wire| wire.parent.is_some() && wire.mentions("The parent's secret"))
}

#[test]
#[ignore = "needs Codex"]
fn every_child_and_grandchild_ends_on_policy() {
    for lab in labs("") {
        lab.configure("agents.max_concurrent_threads_per_session = 8");
        let dear =
            json!({"model": "gpt-6-astra", "reasoning_effort": "high", "fork_turns": "none"});
        let model_alone = json!({"model": "gpt-6-luna", "fork_turns": "none"});
        lab.script("/root/bare", [clean("search__deep"), wait()]);
        let script = [
            spawn("forked", json!({})),
            clean("bare"),
            spawn("tier_cheap__x", dear.clone()),
            spawn("named", dear),
            spawn("half", model_alone),
        ];
        run(&lab, script, 5);
        let expected = [
            "/root/bare gpt-6.1-sol:medium",
            "/root/bare/search__deep gpt-6-luna:low",
            "/root/half gpt-6-luna:high",
            "/root/named gpt-6-astra:high",
            "/root/tier_cheap__x gpt-6-luna:high",
        ];
        assert_eq!(settings(&lab), expected);
        assert!(lab.tool_outputs()[0].contains("fork_turns: \"none\""));
        assert!(!a_child_saw_the_conversation(&lab));
    }
}

#[test]
#[ignore = "needs Codex"]
fn each_mode_and_each_answer_to_a_fork_for_both_tools() {
    let (routed, own) = (Some("gpt-6-luna:low"), Some("gpt-6-astra:high"));
    // The table, whether the spawn forks, what the child runs on, and whether it sees the history.
    let cases = [
        ("mode = 'rewrite'", false, routed, false),
        ("mode = 'deny'", false, None, false),
        ("mode = 'warn'", true, own, true),
        ("mode = 'off'", true, own, true),
        ("on_fork = 'bounce'", true, None, false),
        ("on_fork = 'rewrite'", true, routed, false),
        ("on_fork = 'allow'", true, routed, true),
    ];
    for lab in labs("") {
        for is_v1 in [false, true] {
            if is_v1 {
                lab.configure(V1_PARENT);
            }
            for (table, forks, setting, sees_history) in cases {
                enforce(&lab, table);
                let mut arguments = json!({"model": "gpt-6-astra", "reasoning_effort": "high"});
                let call = if is_v1 {
                    arguments["fork_context"] = forks.into();
                    // Only the hook makes this a valid type, so it is left out where the hook stands by.
                    arguments["agent_type"] = json!((setting != own).then_some("search"));
                    spawn_v1("Find it.", arguments)
                } else {
                    arguments["fork_turns"] = if forks { "all" } else { "none" }.into();
                    spawn("search", arguments)
                };
                run(&lab, [call], setting.iter().count());
                let case = format!("{} {table}, V1: {is_v1}", lab.version);
                assert_eq!(
                    lab.children().values().next().map(String::as_str),
                    setting,
                    "{case}"
                );
                assert_eq!(a_child_saw_the_conversation(&lab), sees_history, "{case}");
                assert_eq!(
                    lab.tool_outputs()[0].contains("spawnwise: "),
                    setting.is_none(),
                    "{case}"
                );
            }
        }
        assert!(lab.read(WARNINGS).contains(r#""code":"fork""#));
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_forbidden_setting_and_an_overriding_preset_are_refused() {
    for lab in labs("explicit = 'deny'") {
        let preset = "name = 'deep'\ndescription = 'd'\ndeveloper_instructions = 'i'\n\
                      model = 'gpt-6-astra'\nmodel_reasoning_effort = 'low'";
        lab.write("home/.codex/agents/deep.toml", preset);
        let by_preset = || json!({"agent_type": "deep", "fork_turns": "none"});
        let dear =
            json!({"model": "gpt-6-astra", "reasoning_effort": "high", "fork_turns": "none"});
        run(
            &lab,
            [
                spawn("a", dear),
                spawn("search", by_preset()),
                spawn("b", by_preset()),
            ],
            1,
        );
        assert_eq!(settings(&lab), ["/root/b gpt-6-astra:low"]);
        assert!(lab.tool_outputs()[0].contains("No route runs on gpt-6-astra:high"));
        assert!(lab.tool_outputs()[1].contains("The preset `deep` pins gpt-6-astra"));
    }
}

#[test]
#[ignore = "needs Codex"]
fn max_depth_stops_the_first_level_beyond_it() {
    for lab in labs("") {
        for (limit, agents) in [(1, &["/root/a"][..]), (2, &["/root/a", "/root/a/b"])] {
            enforce(&lab, &format!("max_depth = {limit}"));
            lab.script(
                "/root/a",
                [clean("b"), say("done").after_children(limit - 1)],
            );
            if limit > 1 {
                lab.script("/root/a/b", [clean("c")]);
            }
            run(&lab, [clean("a")], limit);
            assert!(lab.children().keys().eq(agents));
            assert!(
                lab.wire()
                    .iter()
                    .any(|wire| wire.mentions(&format!("max_depth = {limit}")))
            );
        }
    }
}

#[test]
#[ignore = "needs Codex"]
fn max_children_counts_each_real_child_once_under_two_hooks() {
    for lab in labs("max_children = 2") {
        lab.write("home/.codex/spawnwise.toml", "");
        lab.run(&["apply", "--global", "--trust-hook"]).success();
        let refused_by_codex = spawn(
            "x",
            json!({"model": "none", "reasoning_effort": "low", "fork_turns": "none"}),
        );
        run(
            &lab,
            [
                refused_by_codex,
                ["a", "b", "c"].map(clean).into_iter().collect(),
            ],
            2,
        );
        assert!(lab.children().keys().eq(["/root/a", "/root/b"]));
        assert!(lab.tool_outputs()[3].contains("max_children = 2"));
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_childs_spending_uses_up_the_budget_for_spawns_and_follow_ups() {
    // One request of the main agent costs about $0.002 here, and one of the child about $0.10.
    for lab in labs("budget_usd = 0.04") {
        lab.configure("model = 'gpt-6-luna'\nmodel_reasoning_effort = 'low'");
        let dear = json!({"model": "gpt-6-astra", "reasoning_effort": "low", "fork_turns": "none"});
        run(
            &lab,
            [spawn("a", dear), wait(), clean("b"), follow_up("a")],
            1,
        );
        assert_eq!(settings(&lab), ["/root/a gpt-6-astra:low"]);
        assert!(
            lab.tool_outputs()[2..]
                .iter()
                .all(|output| output.contains("budget_usd is $0.04"))
        );

        enforce(&lab, "budget_usd = 0");
        lab.configure(V1_PARENT);
        let more = call(
            "multi_agent_v1",
            "send_input",
            &json!({"target": "any", "message": "Go on."}),
        );
        run(&lab, [spawn_v1("Go.", json!({})), more], 0);
        assert!(
            lab.tool_outputs()
                .iter()
                .all(|output| output.contains("budget_usd"))
        );
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_broken_policy_does_not_wedge_codex() {
    for lab in labs("") {
        let route = |model, effort| {
            format!("fallback = 'search'\n[routes.search]\nmodel = '{model}'\neffort = '{effort}'")
        };
        for (policy, words) in [
            ("[enforce".to_owned(), "broken-policy"),
            (
                route("gpt-6-lunna", "low"),
                "spawnwise.toml:3: `gpt-6-lunna` is not a model",
            ),
            (route("gpt-6-luna", "lo"), "did you mean `low`?"),
        ] {
            lab.write(POLICY, policy);
            run(&lab, [clean("search")], 1);
            assert_eq!(settings(&lab), ["/root/search gpt-6.1-sol:medium"]);
            assert!(lab.read(WARNINGS).contains(words));
        }
        let explained = lab
            .run(&[
                "explain",
                "--task-name",
                "search",
                "--fork-turns=none",
                "--json",
            ])
            .json();
        assert_eq!(explained["effort"]["value"], "medium");
        assert_eq!(explained["reasons"][0]["code"], "broken-policy");
    }
}
