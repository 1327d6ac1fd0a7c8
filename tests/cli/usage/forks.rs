//! Forks and further files, which may repeat what another log has already counted.

use serde_json::{Value, json};

use crate::logs::{Log, SOL, column};
use crate::support::Sandbox;

const GOAL_TURNS: [&str; 2] = [
    "e48b9662-8f3c-4be3-ac3b-96054274a3eb",
    "729135bd-d70a-49d1-b3dc-d77ff179f2d2",
];

#[track_caller]
fn expect(logs: &[&Log], input_tokens: u64) -> Vec<Value> {
    let usage = Sandbox::new().save(logs).json(&["usage"]);
    assert_eq!(usage["totals"]["input_tokens"], input_tokens);
    column(&usage["warnings"], "code")
}

fn source() -> Log {
    let mut log = Log::started(SOL, "high").without_records();
    log.request(1000, 0, 1).request(200, 0, 1).end_turn();
    log
}

impl Log {
    fn goal_turn(&mut self, id: &str, is_dated: bool) -> &mut Self {
        let started_at = is_dated.then_some(self.now.as_second());
        self.event(json!({ "type": "task_started", "turn_id": id, "started_at": started_at }))
            .record("turn_context", json!({ "turn_id": id, "model": SOL }))
    }

    fn says(&mut self, role: &str) -> &mut Self {
        self.record(
            "response_item",
            json!({ "type": "message", "role": role, "content": [] }),
        )
    }

    fn total(&mut self, total: u64, last: u64) -> &mut Self {
        let usage = |input| json!({ "input_tokens": input, "output_tokens": 0 });
        self.event(json!({ "type": "token_count", "info": { "total_token_usage": usage(total), "last_token_usage": usage(last) } }))
    }

    /// A log that begins after this one, with `meta` in its header and no copy.
    fn continued(&self, meta: Value) -> Self {
        let mut log = Self::new(self.now, meta).without_records();
        log.turn(SOL, "high");
        log
    }
}

#[test]
fn a_goals_turns_are_told_from_their_copies_by_their_start_or_by_their_source() {
    for is_dated in [true, false] {
        let mut source = source();
        source.goal_turn(GOAL_TURNS[0], is_dated).request(30, 0, 1);
        let mut fork =
            Log::new(source.now, json!({ "forked_from_id": source.id })).without_records();
        fork.copy_history(&source);
        fork.goal_turn(GOAL_TURNS[1], is_dated).request(4, 0, 1);
        assert!(expect(&[&source, &fork], 1234).is_empty());
        match is_dated {
            true => assert!(expect(&[&fork], 4).is_empty()),
            false => assert_eq!(expect(&[&fork], 34), ["uncertain-fork"]),
        }
    }
}

#[test]
fn a_child_that_does_not_admit_to_being_a_fork_still_has_its_copy_left_out() {
    let mut root = source();
    let mut child = root.spawn(json!({ "task_name": "a" }));
    child.lines[0]["payload"]["forked_from_id"] = Value::Null;
    child.lines.remove(1);
    child.turn(SOL, "high").request(4, 0, 1);
    expect(&[&root, &child], 1204);
    expect(&[&child], 4);
}

#[test]
fn without_turn_ids_the_records_that_name_a_thread_mark_the_copy() {
    let mut fork = Log::new(source().now, json!({ "forked_from_id": "source" }));
    fork.event(
        json!({ "type": "thread_settings_applied", "thread_id": "source", "thread_settings": {} }),
    );
    fork.record("turn_context", json!({ "model": SOL }))
        .total(9000, 9000)
        .request(4, 0, 0);
    assert!(expect(&[&fork], 4).is_empty());
}

#[test]
fn a_first_count_that_only_repeats_the_history_is_no_request() {
    let mut source = Log::started(SOL, "high").without_records();
    source.total(1000, 1000).total(1200, 200).end_turn();
    let forked = json!({ "forked_from_id": source.id });
    let mut refused = source.continued(forked.clone());
    expect(
        &[
            &source,
            refused.total(1200, 200).turn(SOL, "high").total(1204, 4),
        ],
        1204,
    );
    // A request of equal size moves the total.
    expect(
        &[&source, source.continued(forked.clone()).total(1400, 200)],
        1400,
    );

    // Without the source, the conversation tells, and so does a release that would have written a record.
    expect(
        &[source
            .continued(forked.clone())
            .says("user")
            .total(1200, 200)],
        0,
    );
    assert!(
        expect(
            &[source
                .continued(forked)
                .says("user")
                .says("assistant")
                .total(1200, 200)],
            200
        )
        .is_empty()
    );
    expect(
        &[source
            .continued(json!({ "history_base": {}, "cli_version": "0.177.3" }))
            .total(1200, 200)],
        0,
    );

    let mut reverted = source.continued(json!({ "history_base": {} }));
    reverted.lines[0]["payload"]["id"] = source.id.clone().into();
    expect(&[&source, reverted.total(1200, 200).total(1204, 4)], 1204);
}

#[test]
fn equal_requests_of_two_writers_count_once_it_is_known_that_there_are_two() {
    let mut log = Log::started(SOL, "high").without_records();
    let mut answer = |total, last| {
        log.turn(SOL, "high")
            .says("assistant")
            .total(total, last)
            .clone()
    };
    answer(1000, 1000);
    answer(1200, 200);
    expect(&[&answer(1200, 200)], 1200);
    answer(1230, 30);
    expect(&[&answer(1204, 4)], 1434);
}

#[test]
fn a_child_runs_on_the_tier_that_it_is_given_or_inherits() {
    let tiers = |root: &mut Log, arguments: Value, logged: Option<&str>| {
        let mut child = root.request(1, 0, 0).spawn(arguments);
        if let Some(tier) = logged {
            child.tier(tier);
        }
        let mut grandchild = child
            .turn(SOL, "low")
            .request(1, 0, 0)
            .spawn(json!({ "task_name": "b", "fork_turns": "none" }));
        let sandbox = Sandbox::new();
        sandbox.save(&[root, &child, grandchild.turn(SOL, "low").request(1, 0, 0)]);
        let usage = sandbox.json(&["usage", "--by", "thread,tier", "--sort", "key"]);
        [
            column(&usage["rows"], "tier"),
            column(&usage["warnings"], "code"),
        ]
        .concat()
    };
    let (root, fresh) = (
        || Log::started(SOL, "high"),
        || json!({ "task_name": "a", "fork_turns": "none" }),
    );
    assert_eq!(
        tiers(root().tier("priority"), fresh(), None),
        ["fast", "fast", "fast"]
    );
    assert_eq!(
        tiers(root().tier("priority"), fresh(), Some("default")),
        ["fast", "standard", "standard"]
    );
    let asked = json!({ "task_name": "a", "fork_turns": "none", "service_tier": "priority" });
    assert_eq!(
        tiers(&mut root(), asked, None),
        ["standard", "fast", "fast"]
    );
    assert_eq!(
        tiers(&mut root(), fresh(), Some("priority")),
        ["standard", "fast", "fast", "unknown-tier"]
    );
}
