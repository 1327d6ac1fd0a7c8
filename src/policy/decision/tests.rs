use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::agents::codex::config::fixture::Fixture;
use crate::policy::testing::merged;

const SOL: &str = "gpt-6.1-sol";
const LUNA: &str = "gpt-6-luna";
const ASTRA: &str = "gpt-6-astra";

struct World {
    policy: Policy,
    presets: Presets,
    models: Models,
}

impl World {
    /// The default routes under this `[enforce]` table.
    fn new(enforce: &str) -> Self {
        let policy = merged(None, &format!("[enforce]\n{enforce}")).unwrap();
        Self {
            policy,
            presets: Presets::default(),
            models: Models::built_in(),
        }
    }

    fn with_presets(self, pins: &[(&str, &str)]) -> Self {
        let fixture = Fixture::new(&[]);
        for (name, pins) in pins {
            let text =
                format!("name = '{name}'\ndescription = 'd'\ndeveloper_instructions = 'i'\n{pins}");
            fixture.write(&format!("home/agents/{name}.toml"), &text);
        }
        Self {
            presets: Presets::load(&fixture.config("project")),
            ..self
        }
    }

    fn decide(&self, request: &SpawnRequest, state: SessionState) -> Decision {
        decide(
            &self.policy,
            &Spawn {
                request,
                target: Target::Codex {
                    presets: &self.presets,
                    models: &self.models,
                },
                state,
            },
        )
    }

    fn verdict(&self, arguments: Value) -> Verdict {
        self.decide(&clean(arguments), SessionState::default())
            .verdict
    }

    fn setting(&self, arguments: Value) -> String {
        let decision = self.decide(&clean(arguments), SessionState::default());
        format!("{}:{}", decision.model, decision.effort.unwrap_or_default())
    }
}

/// A V2 request, with no history unless it says otherwise.
fn clean(arguments: Value) -> SpawnRequest {
    let mut request = SpawnRequest::from_arguments(SpawnTool::V2, &arguments);
    request.history.get_or_insert(History::None);
    request
}

#[track_caller]
fn refusal(verdict: Verdict) -> Objection {
    match verdict {
        Verdict::Refuse(objection) => objection,
        other => panic!("not refused: {other:?}"),
    }
}

#[test]
fn the_five_steps() {
    let world = World::new("").with_presets(&[
        ("by-model", "model = 'gpt-6-luna'"),
        ("by-effort", "model_reasoning_effort = 'low'"),
    ]);
    let cases = [
        (
            json!({"task_name": "tier_cheap__parser", "model": ASTRA, "reasoning_effort": "max"}),
            LUNA,
            "high",
        ),
        (json!({"task_name": "search"}), LUNA, "low"),
        (
            json!({"task_name": "search__a__b", "agent_type": "tier-max"}),
            SOL,
            "xhigh",
        ),
        (json!({"task_name": "search_index_rewrite"}), SOL, "medium"),
        (
            json!({"agent_type": "by-model", "model": ASTRA}),
            LUNA,
            "high",
        ),
        (json!({"agent_type": "by-effort"}), SOL, "low"),
        (
            json!({"model": ASTRA, "reasoning_effort": "max"}),
            ASTRA,
            "max",
        ),
        (json!({"model": SOL}), SOL, "medium"),
        (json!({"model": LUNA}), LUNA, "high"),
        (json!({"model": "gpt-5.5"}), "gpt-5.5", "medium"),
        (json!({"model": "local"}), "local", ""),
        (json!({"reasoning_effort": "high"}), SOL, "high"),
    ];
    for (arguments, model, effort) in cases {
        assert_eq!(
            world.setting(arguments.clone()),
            format!("{model}:{effort}"),
            "{arguments}"
        );
    }
}

#[test]
fn explicit_deny_refuses_only_a_setting_of_no_route() {
    let world = World::new("explicit = 'deny'");
    assert_eq!(
        refusal(world.verdict(json!({"model": ASTRA, "reasoning_effort": "max"}))).code(),
        "explicit"
    );
    assert_eq!(
        world.verdict(json!({"model": LUNA, "reasoning_effort": "low"})),
        Verdict::Allow
    );
}

#[test]
fn too_much_history_is_bounced_cut_or_allowed() {
    let fork = || json!({"fork_turns": "all", "model": SOL, "reasoning_effort": "low"});
    assert!(
        refusal(World::new("").verdict(fork()))
            .to_string()
            .contains("fork_turns: \"none\"")
    );
    let cut = SpawnRequest {
        history: Some(History::None),
        ..clean(fork())
    };
    assert_eq!(
        World::new("on_fork = 'rewrite'").verdict(fork()),
        Verdict::Rewrite(cut)
    );
    assert_eq!(
        World::new("on_fork = 'allow'").verdict(fork()),
        Verdict::Allow
    );

    let v1 = SpawnRequest::from_arguments(SpawnTool::V1, &json!({"fork_context": true}));
    let bounced = refusal(World::new("").decide(&v1, SessionState::default()).verdict);
    assert!(bounced.to_string().contains("fork_context: false"));
}

#[test]
fn a_preset_that_would_undo_the_decision_is_refused() {
    let astra = "model = 'gpt-6-astra'";
    let world =
        World::new("").with_presets(&[("deep", astra), ("default", astra), ("search", astra)]);
    for arguments in [
        json!({"task_name": "explore", "agent_type": "deep"}),
        json!({"agent_type": "search"}),
        json!({}),
    ] {
        assert_eq!(refusal(world.verdict(arguments)).code(), "preset-wins");
    }
    assert!(matches!(
        world.verdict(json!({"task_name": "explore", "agent_type": "worker"})),
        Verdict::Rewrite(_)
    ));
}

#[test]
fn a_routes_own_preset_needs_no_arguments() {
    let pins = "model = 'gpt-6-luna'\nmodel_reasoning_effort = 'low'";
    let world = World::new("mode = 'deny'").with_presets(&[("search", pins)]);
    assert_eq!(
        world.verdict(json!({"agent_type": "search"})),
        Verdict::Allow
    );
}

#[test]
fn limits_apply_once_they_are_reached() {
    let world =
        World::new("max_depth = 1\nmax_children = 2\nbudget_usd = 1.5\nmax_quota_percent = 90");
    let request = clean(json!({"model": SOL, "reasoning_effort": "low"}));
    let under = SessionState {
        depth: Some(0),
        children: Some(1),
        spent: "1.49".parse().ok(),
        quota_percent: Some(89.9),
        ..SessionState::default()
    };
    assert_eq!(world.decide(&request, under).verdict, Verdict::Allow);
    for (state, code, stops_follow_ups) in [
        (
            SessionState {
                depth: Some(1),
                ..under
            },
            "max-depth",
            false,
        ),
        (
            SessionState {
                children: Some(2),
                ..under
            },
            "max-children",
            false,
        ),
        (
            SessionState {
                spent: "1.5".parse().ok(),
                ..under
            },
            "budget",
            true,
        ),
        (
            SessionState {
                quota_percent: Some(90.0),
                ..under
            },
            "quota",
            true,
        ),
    ] {
        assert_eq!(refusal(world.decide(&request, state).verdict).code(), code);
        assert_eq!(
            decide_follow_up(&world.policy, state) != Verdict::Allow,
            stops_follow_ups
        );
    }
}

fn requests() -> impl Strategy<Value = SpawnRequest> {
    let one_of = |values: &[&'static str]| {
        prop::option::of(prop::sample::select(values.to_vec()).prop_map(str::to_owned))
    };
    let arguments = (
        prop::sample::select(vec![SpawnTool::V1, SpawnTool::V2]),
        one_of(&["x", "search", "tier_max__x"]),
        one_of(&["worker", "explore", "tier_cheap"]),
        one_of(&[SOL, LUNA, ASTRA]),
        one_of(&["low", "medium", "xhigh"]),
        prop::option::of(prop::sample::select(vec![History::None, History::All])),
    );
    arguments.prop_map(
        |(tool, task_name, agent_type, model, effort, history)| SpawnRequest {
            tool,
            task_name,
            agent_type,
            model,
            effort,
            history,
        },
    )
}

proptest! {
    #![proptest_config(crate::testing::seeded(200))]

    #[test]
    fn the_modes_agree_on_what_is_off_policy(request in requests()) {
        let verdict = |mode| World::new(&format!("mode = '{mode}'")).decide(&request, SessionState::default()).verdict;
        let on_policy = verdict("rewrite") == Verdict::Allow;
        prop_assert_eq!(matches!(verdict("deny"), Verdict::Refuse(_)), !on_policy);
        prop_assert_eq!(matches!(verdict("warn"), Verdict::Warn(_)), !on_policy);
        prop_assert_eq!(verdict("off"), Verdict::Allow);
    }

    /// So a parent that resends as it is told gets through.
    #[test]
    fn a_rewritten_spawn_is_on_policy(request in requests()) {
        prop_assume!(request.task_name.is_none() || request.agent_type.is_none());
        let world = World::new("on_fork = 'rewrite'");
        let first = world.decide(&request, SessionState::default());
        if let Verdict::Rewrite(rewritten) = &first.verdict {
            let second = world.decide(rewritten, SessionState::default());
            prop_assert_eq!((second.model, second.effort, second.verdict), (first.model, first.effort, Verdict::Allow));
        }
    }
}
