//! Totals do not depend on how the logs are copied, laid out or cached, and no damage breaks a report.

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use super::{Transcript, report, saved, usage};
use crate::logs::column;
use crate::support::Sandbox;
use crate::testing::seeded;

#[derive(Clone, Debug)]
enum Action {
    Request(u64),
    Command,
    Spawn(&'static str),
    Compact,
    ForkSession { marks_copies: bool },
}

/// Sessions in which each action is taken by some thread that exists by then.
fn sessions() -> impl Strategy<Value = Vec<Transcript>> {
    let action = prop_oneof![
        5 => (1..4u64).prop_map(|size| Action::Request(size * 50_000)),
        2 => Just(Action::Command),
        2 => prop::sample::select(&["fork", "Explore"][..]).prop_map(Action::Spawn),
        1 => Just(Action::Compact),
        1 => any::<bool>().prop_map(|marks_copies| Action::ForkSession { marks_copies }),
    ];
    prop::collection::vec((any::<Index>(), action), 1..40).prop_map(|actions| {
        let mut logs = vec![Transcript::started(1)];
        logs[0].request(0, 900, 9);
        for (number, (thread, action)) in (2..).zip(actions) {
            let log = thread.get_mut(&mut logs);
            let new = match action {
                Action::Spawn(kind) => Some(log.spawn(json!({ "subagent_type": kind }))),
                Action::ForkSession { marks_copies } if log.child.is_none() => {
                    Some(log.fork_session(number, marks_copies))
                }
                Action::Request(size) => {
                    log.request(size, size / 10, 77).prompt();
                    None
                }
                Action::Compact => {
                    log.compact();
                    None
                }
                _ => {
                    let command = json!({ "command": "git diff; cat a.rs" });
                    log.call(usage(9000, 900, 9), "Bash", command, "output", json!({}));
                    None
                }
            };
            logs.extend(new);
        }
        logs
    })
}

fn by_thread(sandbox: &Sandbox, more: &[&str]) -> Value {
    report(
        sandbox,
        &[&["usage", "--by", "thread,day,model,kind"], more].concat(),
    )
}

fn sum(rows: &Value, field: &str) -> f64 {
    column(rows, field).iter().filter_map(Value::as_f64).sum()
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn every_report_adds_up_to_what_was_spent(logs in sessions()) {
        let sandbox = saved(&logs);
        let usage = by_thread(&sandbox, &[]);
        prop_assert_eq!(sum(&usage["rows"], "total_tokens"), logs.iter().map(|log| log.spent).sum::<u64>() as f64);
        prop_assert_eq!(&usage, &by_thread(&sandbox, &["--no-cache"]));
        let audit = report(&sandbox, &["audit"]);
        prop_assert_eq!(&usage["totals"], &audit["totals"]);
        let cost = audit["totals"]["cost_usd"].as_f64().unwrap();
        prop_assert!(sum(&audit["findings"], "cost_usd") <= cost + 1e-9);
        prop_assert!((sum(&audit["sources"], "cost_usd") - cost).abs() < 1e-9);
    }

    #[test]
    fn logs_that_grew_since_they_were_stored_count_as_if_read_whole(
        logs in sessions(),
        mut cuts in prop::collection::vec(0.0..1.0f64, 1..4),
    ) {
        let growing = Sandbox::new();
        cuts.sort_by(f64::total_cmp);
        let mut profile = Value::Null;
        for share in cuts.into_iter().chain([1.0]) {
            for log in &logs {
                let text = log.text();
                log.save_text(&growing, &text[..(text.len() as f64 * share) as usize]);
            }
            profile = report(&growing, &["profile"]);
        }
        let whole = saved(&logs);
        prop_assert_eq!(profile, report(&whole, &["profile"]));
        prop_assert_eq!(by_thread(&growing, &[]), by_thread(&whole, &[]));
    }

    #[test]
    fn a_damaged_byte_costs_at_most_its_lines(logs in sessions(), damage in prop::collection::vec(any::<(Index, u8)>(), 1..30)) {
        let sandbox = saved(&logs);
        let requests = |report: Value| report["totals"]["requests"].as_u64().unwrap() as usize;
        let before = requests(by_thread(&sandbox, &["--no-cache"]));
        let mut bytes = logs[0].text().into_bytes();
        for (position, byte) in &damage {
            *position.get_mut(&mut bytes) = *byte;
        }
        logs[0].save_text(&sandbox, bytes);
        prop_assert!(requests(report(&sandbox, &["audit"])).abs_diff(before) <= damage.len());
    }
}
