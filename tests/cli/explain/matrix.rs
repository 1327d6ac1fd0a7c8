//! `explain` against the wire: spawn arguments, `[agents]` defaults, presets, history and the hook,
//! through both tools of both releases. Each session makes all its spawns in one response.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use serde_json::{Map, Value};

use super::preset;
use crate::lab::{Lab, Reply, Wire, say, spawn, spawn_v1};

const V2_PARENT: &str = "model = 'gpt-6.1-sol'";
const V1_PARENT: &str = "model = 'gpt-5.6-luna'";
/// The prompts of the parent's two turns. Which of them a child has tells its history.
const TURNS: [&str; 2] = ["the first of two turns", "the second of two turns"];

/// The flags of `explain` with their values.
type Spawn = Vec<(&'static str, &'static str)>;

/// Every way to pick one value for each flag. An empty value leaves the flag out.
fn product(axes: &[(&'static str, &[&'static str])]) -> Vec<Spawn> {
    axes.iter()
        .fold(vec![Spawn::new()], |spawns, &(flag, values)| {
            let extend = |spawn: &Spawn, value: &'static str| {
                let given = (!value.is_empty()).then_some((flag, value));
                spawn.iter().copied().chain(given).collect()
            };
            spawns
                .iter()
                .flat_map(|spawn| values.iter().map(move |value| extend(spawn, value)))
                .collect()
        })
}

fn add_presets(lab: &Lab) {
    let (model, effort) = ("model = 'gpt-6-luna'", "model_reasoning_effort = 'max'");
    lab.write("home/.codex/agents/a.toml", preset("model", model));
    lab.write("project/.codex/agents/b.toml", preset("effort", effort));
    lab.write(
        "project/.codex/agents/c.toml",
        preset("both", &format!("{model}\n{effort}")),
    );
}

fn call(index: usize, flags: &Spawn, is_v1: bool) -> Reply {
    let mut name = format!("task_{index}");
    let mut arguments = Map::new();
    for &(flag, value) in flags {
        let (key, value): (_, Value) = match flag {
            "--task-name" => {
                name = format!("{value}_{index}");
                continue;
            }
            "--agent-type" => ("agent_type", value.into()),
            "--model" => ("model", value.into()),
            "--effort" => ("reasoning_effort", value.into()),
            _ if is_v1 => ("fork_context", (value != "none").into()),
            _ => ("fork_turns", value.into()),
        };
        arguments.insert(key.to_owned(), value);
    }
    if is_v1 {
        spawn_v1(&name, arguments.into())
    } else {
        spawn(&name, arguments.into())
    }
}

/// The thread or the path of the child, unless the spawn was refused.
fn child_named_in(output: &str) -> Option<String> {
    let accepted: Value = output.parse().ok()?;
    Some(
        accepted["agent_id"]
            .as_str()
            .or(accepted["task_name"].as_str())?
            .to_owned(),
    )
}

/// Makes the spawns, and gives `model:effort history` or `refused` for each.
fn on_the_wire(lab: &Lab, spawns: &[Spawn], is_v1: bool) -> Vec<String> {
    lab.configure(
        "agents.max_concurrent_threads_per_session = 500\nfeatures.shell_snapshot = false",
    );
    lab.respond(|_| say("done"));
    lab.codex(&["exec", TURNS[0]]).success();
    lab.clear_wire();

    let outputs = Arc::new(OnceLock::new());
    let told = outputs.clone();
    lab.script(
        "/root",
        [spawns
            .iter()
            .enumerate()
            .map(|(index, flags)| call(index, flags, is_v1))
            .collect()],
    );
    lab.respond(move |wire| match wire.parent {
        Some(_) => say("done"),
        None => {
            let outputs = told.get_or_init(|| wire.tool_outputs());
            say("done").after_children(
                outputs
                    .iter()
                    .filter_map(|output| child_named_in(output))
                    .count(),
            )
        }
    });
    lab.codex(&["exec", "resume", "--last", TURNS[1]]).success();

    let wire = lab.wire();
    let describe = |child: String| {
        let is_its_turn =
            |wire: &&Wire| wire.kind == "turn" && [&wire.thread, &wire.agent].contains(&&child);
        let first = wire.iter().find(is_its_turn).unwrap();
        let history = match TURNS.map(|turn| first.mentions(turn)) {
            [true, _] => "all",
            [false, true] => "1",
            [false, false] => "none",
        };
        format!("{} {history}", first.setting())
    };
    let outputs = outputs.get().unwrap().iter();
    outputs
        .map(|output| child_named_in(output).map_or("refused".to_owned(), describe))
        .collect()
}

fn explained(lab: &Lab, flags: &Spawn) -> String {
    let args = flags.iter().flat_map(|&(flag, value)| [flag, value]);
    let args: Vec<_> = ["explain", "--json"].into_iter().chain(args).collect();
    let answer = lab.run(&args).success().json();
    let value = |name: &str| answer[name]["value"].as_str().unwrap();
    match answer.get("refused") {
        Some(_) => "refused".to_owned(),
        None => format!(
            "{}:{} {}",
            value("model"),
            value("effort"),
            value("history")
        ),
    }
}

#[track_caller]
fn assert_agrees(lab: &Lab, parent: &str, spawns: &[Spawn]) {
    lab.configure(parent);
    let observed = on_the_wire(lab, spawns, parent != V2_PARENT);
    assert_eq!(observed.len(), spawns.len());
    let difference = |(flags, observed): (&Spawn, String)| {
        let explained = explained(lab, flags);
        (explained != observed)
            .then(|| format!("{flags:?}: explained {explained}, observed {observed}"))
    };
    let differences: Vec<_> = spawns
        .par_iter()
        .zip(observed)
        .filter_map(difference)
        .collect();
    assert!(
        differences.is_empty(),
        "Codex {}, {parent}:\n{}",
        lab.version,
        differences.join("\n")
    );
}

fn agrees_under_defaults(defaults: &str) {
    for lab in Lab::each() {
        add_presets(&lab);
        lab.configure(defaults);
        for (parent, histories) in [
            (V2_PARENT, &["", "none", "1"][..]),
            (V1_PARENT, &["", "all"]),
        ] {
            let spawns = product(&[
                ("--agent-type", &["", "model", "effort", "both"]),
                ("--model", &["", "gpt-6-astra"]),
                ("--effort", &["", "high"]),
                ("--fork-turns", histories),
            ]);
            assert_agrees(&lab, parent, &spawns);
        }
    }
}

#[test]
#[ignore = "needs Codex"]
fn with_no_defaults() {
    agrees_under_defaults("");
}

#[test]
#[ignore = "needs Codex"]
fn with_a_default_model() {
    agrees_under_defaults("agents.default_subagent_model = 'gpt-6-sol'");
}

#[test]
#[ignore = "needs Codex"]
fn with_a_default_effort() {
    agrees_under_defaults("agents.default_subagent_reasoning_effort = 'low'");
}

#[test]
#[ignore = "needs Codex"]
fn with_both_defaults() {
    agrees_under_defaults(
        "[agents]\ndefault_subagent_model = 'gpt-6-sol'\ndefault_subagent_reasoning_effort = 'low'",
    );
}

#[test]
#[ignore = "needs Codex"]
fn with_presets_that_are_declared_replaced_or_dropped() {
    const MODEL: &str = "model = 'gpt-6-luna'";
    let files = [
        ("home/.codex/agents/default.toml", preset("default", MODEL)),
        ("home/.codex/agents/beaten.toml", preset("beaten", MODEL)),
        (
            "project/.codex/agents/beaten.toml",
            preset("beaten", "model_reasoning_effort = 'low'"),
        ),
        ("home/.codex/agents/revived.toml", preset("revived", MODEL)),
        (
            "project/.codex/agents/revived.toml",
            preset("revived", "reasoning_effort = 'low'"),
        ),
        ("project/.codex/agents/a.toml", preset("twice", MODEL)),
        (
            "project/.codex/agents/b.toml",
            preset("twice", "model = 'gpt-6-sol'"),
        ),
        ("project/.codex/agents/sub/deep.toml", preset("deep", MODEL)),
        (
            "project/.codex/agents/marked.toml",
            format!("\u{feff}{}", preset("marked", MODEL).replace('\n', "\r\n")),
        ),
        (
            "project/.codex/agents/alien.toml",
            preset("alien", "model = 'not-a-model'"),
        ),
        (
            "project/.codex/agents/eager.toml",
            preset(
                "eager",
                "model = 'gpt-6-luna'\nmodel_reasoning_effort = 'ultra'",
            ),
        ),
        (
            "project/.codex/agents/boxed.toml",
            preset("boxed", "sandbox_mode = 'readonly'"),
        ),
        (
            "project/.codex/agents/mute.toml",
            "name = 'mute'\ndescription = 'd'".to_owned(),
        ),
        (
            "project/.codex/agents/vague.toml",
            "name = 'vague'\ndeveloper_instructions = 'i'".to_owned(),
        ),
        ("home/.codex/agents/declared.toml", MODEL.to_owned()),
        (
            "home/.codex/roles/renamed.toml",
            format!("name = 'new_name'\n{MODEL}"),
        ),
    ];
    let names = [
        "worker", "beaten", "revived", "twice", "a", "deep", "marked", "alien", "eager", "boxed",
        "mute", "vague", "declared", "old_name", "new_name", "gone", "bare",
    ];
    for lab in Lab::each() {
        for (path, text) in &files {
            lab.write(path, text);
        }
        lab.configure(
            "[agents]
            declared = { description = 'd', config_file = 'agents/declared.toml' }
            old_name = { description = 'd', config_file = 'roles/renamed.toml' }
            gone = { description = 'd', config_file = 'roles/gone.toml' }
            bare = { description = 'd' }",
        );
        let mut spawns = product(&[("--agent-type", &names), ("--fork-turns", &["none"])]);
        spawns.extend(product(&[
            ("--agent-type", &["", "default"]),
            ("--fork-turns", &["", "all", "none", "1"]),
        ]));
        assert_agrees(&lab, V2_PARENT, &spawns);
        lab.trust(None);
        assert_agrees(&lab, V2_PARENT, &spawns[..4]);
    }
}

#[test]
#[ignore = "needs Codex"]
fn with_what_codex_refuses() {
    let spawns = product(&[
        ("--agent-type", &["", "both"]),
        ("--model", &["", "luna", "gpt-5.5", "gpt-6.2-sol"]),
        ("--effort", &["", "max", "extreme"]),
        ("--fork-turns", &["none"]),
    ]);
    for lab in Lab::each() {
        add_presets(&lab);
        assert_agrees(&lab, V2_PARENT, &spawns);
        assert_agrees(&lab, "model = 'a-local-model'", &spawns);
        lab.configure("agents.default_subagent_model = 'not-a-model'");
        assert_agrees(&lab, V2_PARENT, &spawns);
    }
}

#[test]
#[ignore = "needs Codex"]
fn with_each_switch() {
    for switch in [
        "agents.enabled = false",
        "features.multi_agent = false",
        "agents.max_depth = 0",
    ] {
        for lab in Lab::each() {
            lab.configure(switch);
            for parent in [V2_PARENT, V1_PARENT, "model = 'gpt-5.5'"] {
                assert_agrees(&lab, parent, &[Spawn::new()]);
            }
        }
    }
}

#[test]
#[ignore = "needs Codex"]
fn with_the_hook_in_each_mode() {
    const POLICY: &str = "project/.codex/spawnwise.toml";
    let changes = [
        ("", ""),
        ("on_fork = \"bounce\"", "on_fork = \"rewrite\""),
        ("mode = \"rewrite\"", "mode = \"deny\""),
        ("mode = \"rewrite\"", "mode = \"warn\""),
    ];
    let v2 = product(&[
        ("--task-name", &["", "search__x"]),
        ("--agent-type", &["", "model"]),
        ("--model", &["", "gpt-6-astra"]),
        ("--effort", &["", "high"]),
        ("--fork-turns", &["", "none"]),
    ]);
    let v1 = product(&[
        ("--agent-type", &["", "search", "both"]),
        ("--model", &["", "gpt-6-luna"]),
        ("--fork-turns", &["", "all"]),
    ]);
    for lab in Lab::each() {
        add_presets(&lab);
        lab.run(&["init"]).success();
        lab.run(&["apply", "--trust-hook"]).success();
        let policy = lab.read(POLICY);
        for (old, new) in changes {
            assert!(policy.contains(old));
            lab.write(POLICY, policy.replacen(old, new, 1));
            assert_agrees(&lab, V2_PARENT, &v2);
            assert_agrees(&lab, V1_PARENT, &v1);
        }
    }
}
