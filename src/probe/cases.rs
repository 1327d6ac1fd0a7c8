//! The spawns that the scripted parent tries.

use super::Setup;
use crate::agents::codex::spawn::Parent;
use crate::model::{History, SpawnRequest, SpawnTool};
use crate::policy::{Mode, Policy, Route};

pub(super) struct Trial {
    pub name: String,
    pub request: SpawnRequest,
    /// It asks for a route as the instructions say to, so no preset should stand in its way.
    pub is_by_the_book: bool,
}

/// Each route as the instructions say to ask for it, then the ways in which a parent ignores them.
pub(super) fn routing(setup: &Setup, parent: &Parent) -> Vec<Trial> {
    let tool = parent.tool(&setup.config, &setup.models);
    let policy = setup.policy.as_ref();
    let clean = SpawnRequest {
        history: Some(History::None),
        ..named(tool, "clean")
    };
    let routes = policy.into_iter().flat_map(|policy| {
        policy.routes.values().map(move |route| Trial {
            name: route.name.clone(),
            request: by_the_book(setup, policy, route, tool),
            is_by_the_book: true,
        })
    });
    let mut trials: Vec<_> = routes.collect();
    let mut add = |name: &str, request| {
        trials.push(Trial {
            name: name.to_owned(),
            request,
            is_by_the_book: false,
        })
    };

    if let Some(policy) = policy {
        // Neither presets nor `[agents]` defaults can put this one right: only the hook can.
        let route = policy.fallback();
        let model = other_model(setup, &route.setting.model);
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
            model: other_model(setup, usual),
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
pub(super) fn any_spawn(setup: &Setup) -> Vec<(&'static str, [SpawnRequest; 2])> {
    let tools = [SpawnTool::V2, SpawnTool::V1];
    let model = setup.models.default_model();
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

fn by_the_book(setup: &Setup, policy: &Policy, route: &Route, tool: SpawnTool) -> SpawnRequest {
    let mut request = for_route(route, tool, "probe");
    let is_unhonoured = matches!(route.fork_turns, History::Turns(_)) && setup.counts_fork_all();
    if tool == SpawnTool::V2 && !is_unhonoured {
        request.history = Some(route.fork_turns);
    }
    if policy.presets {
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
fn other_model(setup: &Setup, usual: &str) -> Option<String> {
    let routed = setup
        .policy
        .iter()
        .flat_map(|policy| policy.routes.values())
        .map(|route| &route.setting.model);
    let listed = setup
        .models
        .iter()
        .filter(|model| model.listed)
        .map(|model| &model.name);
    routed
        .chain(listed)
        .find(|name| *name != usual && setup.models.get(name).is_some())
        .cloned()
}
