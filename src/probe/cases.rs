//! The spawns that the scripted parent tries.

use super::CodexRules;
use crate::agents::codex::spawn::Parent;
use crate::model::{History, SpawnRequest, SpawnTool};
use crate::policy::{Mode, Policy, Route};

pub(super) struct TrialSpawn {
    pub name: String,
    pub request: SpawnRequest,
    /// It asks for a route as the instructions say to, so a preset that overrides it is a fault.
    pub is_as_instructed: bool,
}

/// Each route as the instructions say to ask for it, then the ways in which a parent ignores them.
pub(super) fn routing(codex: CodexRules, parent: &Parent) -> Vec<TrialSpawn> {
    let tool = codex.tool_of(parent);
    let policy = codex.policy();
    let clean = SpawnRequest {
        history: Some(History::None),
        ..named(tool, "clean")
    };
    let routes = policy.into_iter().flat_map(|policy| {
        policy.routes.values().map(move |route| TrialSpawn {
            name: route.name.clone(),
            request: as_instructed(codex, policy, route, tool),
            is_as_instructed: true,
        })
    });
    let mut trials: Vec<_> = routes.collect();
    let mut add = |name: &str, request| {
        trials.push(TrialSpawn {
            name: name.to_owned(),
            request,
            is_as_instructed: false,
        })
    };

    if let Some(policy) = policy {
        // Neither presets nor `[agents]` defaults can put this one right: only the hook can.
        let route = policy.fallback();
        let model = other_model(codex, &route.setting.model);
        add(
            "wrong model",
            SpawnRequest {
                model,
                ..for_route(route, tool, "wrong")
            },
        );
    }
    add("bare spawn", named(tool, "bare"));
    add("clean spawn", clean.clone());
    let usual = policy.map_or(&parent.model.value, |policy| {
        &policy.fallback().setting.model
    });
    add(
        "model alone",
        SpawnRequest {
            model: other_model(codex, usual),
            history: clean.history,
            ..named(tool, "model")
        },
    );
    add(
        "full fork",
        SpawnRequest {
            history: Some(History::All),
            ..named(tool, "fork")
        },
    );
    trials
}

/// For each tool, since a switch may only trade one for the other: a spawn with no arguments, and
/// one with all of them, which a faulty default does not stop.
pub(super) fn any_spawn(codex: CodexRules) -> Vec<(&'static str, [SpawnRequest; 2])> {
    let tools = [SpawnTool::V2, SpawnTool::V1];
    let model = codex.models.default_model();
    let explicit = |tool| SpawnRequest {
        model: model.map(|model| model.name.clone()),
        effort: model.and_then(|model| model.default_effort.clone()),
        history: Some(History::None),
        ..named(tool, "explicit")
    };
    vec![
        ("bare spawn", tools.map(|tool| named(tool, "bare"))),
        ("explicit spawn", tools.map(explicit)),
    ]
}

fn named(tool: SpawnTool, name: &str) -> SpawnRequest {
    let task_name = (tool == SpawnTool::V2).then(|| format!("spawnwise_probe_{name}"));
    SpawnRequest {
        tool,
        task_name,
        ..SpawnRequest::default()
    }
}

/// A spawn that names `route` in the one way that each tool has, and gives no model or effort.
fn for_route(route: &Route, tool: SpawnTool, task: &str) -> SpawnRequest {
    let request = SpawnRequest {
        tool,
        history: Some(History::None),
        ..SpawnRequest::default()
    };
    match tool {
        SpawnTool::V1 => SpawnRequest {
            agent_type: Some(route.name.clone()),
            ..request
        },
        SpawnTool::V2 => SpawnRequest {
            task_name: Some(format!("{}__{task}", route.task_prefix())),
            ..request
        },
    }
}

pub(super) fn as_instructed(
    codex: CodexRules,
    policy: &Policy,
    route: &Route,
    tool: SpawnTool,
) -> SpawnRequest {
    let mut request = for_route(route, tool, "probe");
    let is_unhonoured = matches!(route.fork_turns, History::Turns(_)) && codex.counts_fork_all();
    if tool == SpawnTool::V2 && !is_unhonoured {
        request.history = Some(route.fork_turns);
    }
    if policy.presets || codex.models.is_providers_own(&route.setting.model) {
        request.agent_type = Some(route.name.clone());
    } else if policy.enforce.mode == Mode::Deny {
        // The hook will fill nothing in, so the parent has to.
        request.agent_type = None;
        request.model = Some(route.setting.model.clone());
        request.effort = Some(route.setting.effort.clone());
    }
    request
}

/// A model other than `usual`: one that a route uses, if any does, since the user knows those.
fn other_model(codex: CodexRules, usual: &str) -> Option<String> {
    let routed = codex
        .policy()
        .into_iter()
        .flat_map(|policy| policy.routes.values())
        .map(|route| &route.setting.model);
    let listed = codex
        .models
        .iter()
        .filter(|model| model.listed)
        .map(|model| &model.name);
    routed
        .chain(listed)
        .find(|name| *name != usual && codex.models.get(name).is_some())
        .cloned()
}
