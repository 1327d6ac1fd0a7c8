//! Totals do not depend on how the logs are laid out, grouped or cached.

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use crate::logs::{LUNA, Log, SOL, column};
use crate::support::Sandbox;
use crate::testing::seeded;

const DIMENSIONS: [&str; 11] = [
    "day", "week", "month", "session", "thread", "project", "model", "effort", "tier", "role",
    "kind",
];

#[derive(Clone, Debug)]
enum Action {
    /// Sizes come from a small set, so that threads often spend equal amounts.
    Request(u64),
    Turn {
        is_cheap: bool,
        after_hours: i64,
    },
    Spawn {
        forks: bool,
    },
    /// The thread is resumed on a release that logs usage records.
    Upgrade,
}

/// A session in which each step is taken by some thread that exists by then.
fn sessions() -> impl Strategy<Value = Vec<Log>> {
    let step = prop_oneof![
        6 => (1..4u64).prop_map(|size| Action::Request(size * 100_000)),
        2 => (any::<bool>(), 0..200i64).prop_map(|(is_cheap, after_hours)| Action::Turn { is_cheap, after_hours }),
        2 => any::<bool>().prop_map(|forks| Action::Spawn { forks }),
        1 => Just(Action::Upgrade),
    ];
    prop::collection::vec((any::<Index>(), step), 1..40).prop_map(|steps| {
        let mut logs = vec![Log::started(SOL, "high").without_records()];
        for (number, (thread, step)) in steps.into_iter().enumerate() {
            let log = thread.get_mut(&mut logs);
            match step {
                Action::Request(input) => drop(log.request(input, input / 4, 77)),
                Action::Turn {
                    is_cheap,
                    after_hours,
                } => {
                    log.end_turn()
                        .pause(after_hours * 3600)
                        .turn(if is_cheap { LUNA } else { SOL }, "low");
                }
                Action::Upgrade => log.has_records = true,
                Action::Spawn { forks } => {
                    let history = if forks { "all" } else { "none" };
                    let mut child = log
                        .spawn(json!({ "task_name": format!("t{number}"), "fork_turns": history }));
                    child.turn(SOL, "medium");
                    logs.push(child);
                }
            }
        }
        logs
    })
}

fn by_thread(sandbox: &Sandbox) -> Value {
    sandbox.json(&["usage", "--by", "thread,day,model,effort,kind"])
}

fn saved(logs: &[Log]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save(&logs.iter().collect::<Vec<_>>());
    sandbox
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn every_grouping_adds_up_to_what_was_spent(logs in sessions(), by in prop::sample::subsequence(&DIMENSIONS, 1..4)) {
        let sandbox = saved(&logs);
        let usage = sandbox.json(&["usage", "--by", &by.join(",")]);
        let rows: u64 = column(&usage["rows"], "input_tokens").iter().filter_map(Value::as_u64).sum();
        prop_assert_eq!(rows, logs.iter().map(|log| log.spent).sum::<u64>());
        prop_assert_eq!(&usage["totals"], &by_thread(&sandbox)["totals"]);
        prop_assert_eq!(&usage["totals"], &sandbox.json(&["tree", &logs[0].id])["root"]["total"]);
        let audit = sandbox.json(&["audit"]);
        prop_assert_eq!(&usage["totals"], &audit["totals"]);
        let claimed: f64 = column(&audit["findings"], "cost_usd").iter().filter_map(Value::as_f64).sum();
        prop_assert!(claimed <= audit["totals"]["cost_usd"].as_f64().unwrap() + 1e-9);
    }

    #[test]
    fn file_order_copies_and_thread_count_change_nothing(
        logs in sessions(),
        names in prop::collection::vec(any::<(u16, u16, Index)>(), 40),
        threads in 1..6u8,
    ) {
        let mut shuffled = Sandbox::new();
        shuffled.env.push(("RAYON_NUM_THREADS".into(), threads.to_string().into()));
        for (log, (name, copy_name, copy_length)) in logs.iter().zip(names) {
            shuffled.write_log(format!("sessions/{name}/{}.jsonl", log.id), log.text());
            let mut earlier_copy = log.clone();
earlier_copy.lines.truncate(copy_length.index(log.lines.len()) + 1);
            shuffled.write_log(format!("archived_sessions/{copy_name}-{}.jsonl", log.id), earlier_copy.text());
        }
        prop_assert_eq!(by_thread(&shuffled), by_thread(&saved(&logs)));
    }

    #[test]
    fn logs_that_grew_since_they_were_cached_count_as_if_read_whole(
        logs in sessions(),
        mut cuts in prop::collection::vec(0.0..1.0f64, 1..4),
    ) {
        let growing = Sandbox::new();
        cuts.sort_by(f64::total_cmp);
        let mut usage = Value::Null;
        for share in cuts.into_iter().chain([1.0]) {
            for log in &logs {
                let text = log.text();
                growing.write_log(log.file(), &text[..(text.len() as f64 * share) as usize]);
            }
            usage = by_thread(&growing);
        }
        prop_assert_eq!(usage, by_thread(&saved(&logs)));
    }
}
