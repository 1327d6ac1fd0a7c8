use tempfile::TempDir;

use super::*;
use crate::catalog::Usd;
use crate::model::attempt::{BilledRequest, Dispatcher, FailureKind};
use crate::run::project_folder::job_task;

const JOB: &str = include_str!("../../../tests/fixtures/first-release/exec-result.json");
const PLAN: &str = include_str!("../../../tests/fixtures/first-release/plan-state.json");

/// A folder with the ledger in `data`, and what the first release saved in `project`.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        let machine = Self(TempDir::new().unwrap());
        machine.write("project/.spawnwise/runs/20261226-110248-354-132b.json", JOB);
        machine.write("project/.spawnwise/plans/plan/state.json", PLAN);
        machine
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    fn read(&self, project: &str) -> AttemptHistory {
        let home = Home::new(self.path("home"));
        AttemptHistory::read(
            Some(&self.path("data")),
            &self.path(project),
            &home,
            &PriceList::built_in(),
        )
    }
}

#[test]
fn what_the_first_release_saved_is_taken_in_once() {
    let machine = Machine::new();
    let history = machine.read("project");
    assert_eq!(history.warnings, [""; 0]);
    let rows: Vec<_> = (history.attempts.iter())
        .map(|it| {
            (
                it.task.source,
                it.number,
                it.route.as_deref().unwrap(),
                it.outcome,
            )
        })
        .collect();
    assert_eq!(
        rows,
        [
            (Dispatcher::Plan, 1, "tier-cheap", Outcome::GateFailed),
            (Dispatcher::Plan, 2, "tier-cheap", Outcome::Rejected),
            (Dispatcher::Plan, 3, "tier-cheap", Outcome::Passed),
            (Dispatcher::Plan, 1, "tier-standard", Outcome::Asked),
            (Dispatcher::Exec, 1, "tier-cheap", Outcome::GateFailed),
            (Dispatcher::Exec, 2, "tier-cheap", Outcome::GateFailed),
            (Dispatcher::Exec, 3, "tier-standard", Outcome::Passed),
        ]
    );
    let job: Value = serde_json::from_str(JOB).unwrap();
    let cost: Usd = history.attempts[4..]
        .iter()
        .map(|attempt| attempt.usage.cost)
        .sum();
    assert_eq!(
        serde_json::to_value(cost).unwrap(),
        job["usage"]["cost_usd"]
    );

    fs::rename(machine.path("project"), machine.path("moved")).unwrap();
    for project in ["moved", "project"] {
        assert_eq!(machine.read(project).attempts, history.attempts);
    }
}

#[test]
fn a_damaged_result_or_ledger_is_named_and_the_rest_is_read() {
    let machine = Machine::new();
    machine.write("project/.spawnwise/runs/20261226-120000-000-0000.json", "{");
    machine.write("data", "not a folder");
    let history = machine.read("project");
    assert_eq!((history.attempts.len(), history.warnings.len()), (7, 2));
}

#[test]
fn an_attempt_is_read_as_it_was_stored_but_at_todays_prices() {
    let machine = Machine::new();
    let old = machine.read("project").attempts.remove(0);
    let task = job_task("new.json".as_ref(), &machine.path("project"), None);
    let request = BilledRequest {
        at: old.started,
        model: old.asked.model.clone(),
        tier: Default::default(),
        tokens: old.usage.tokens,
    };
    let mut ledger = Store::open(&machine.path("data"), LEDGER_WAIT).unwrap();
    let mut attempt = Attempt {
        started: old.started,
        requests: vec![request],
        ..task.attempt(0, 1, None, &old.asked)
    };
    for kind in FailureKind::ALL {
        attempt.outcome = Outcome::Failed(kind);
        ledger.put_attempt(&attempt).unwrap();
        assert!(ledger.attempts().unwrap().contains(&attempt));
    }
    // A plan that is resumed has its attempts without their requests.
    attempt.requests.clear();
    ledger.put_attempt(&attempt).unwrap();
    let history = machine.read("project");
    let read = history.attempts.iter().find(|read| read.id == attempt.id);
    assert_eq!(
        (attempt.usage.cost, read.unwrap().usage.cost),
        (Usd::ZERO, old.usage.cost)
    );
}
