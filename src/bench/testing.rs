//! Made-up experiments, for the tests of what is worked out from them.

use jiff::Timestamp;

use super::design::{Design, TaskDesign};
use super::experiment::RepairThread;
use super::manifest::Manifest;
use super::results::Results;
use super::trial::{
    Axes, Axis, CheckResult, DiffSize, Slot, Trial, TrialAttempt, TrialFinding, Trials,
};
use crate::catalog::{PriceList, Setting, Tokens, Usd};
use crate::model::Tally;

pub fn design(settings: &[&str], tasks: usize, repeats: u32) -> Design {
    let task = |number| TaskDesign {
        name: format!("task{number}"),
        ..TaskDesign::default()
    };
    Design {
        settings: settings
            .iter()
            .map(|setting| setting.parse().unwrap())
            .collect(),
        named_arms: Vec::new(),
        repeats,
        extend_to: None,
        seed: 0,
        repair: Vec::new(),
        repair_rounds: 1,
        repair_thread: RepairThread::Fresh,
        codex_config: String::new(),
        tasks: (0..tasks).map(task).collect(),
    }
}

/// `+` is complete, `r` changes a related file, and `-` meets one contract of two. An attempt takes
/// `size` cents, seconds and thousands of tokens.
pub fn attempt(setting: &Setting, ending: char, size: u64) -> TrialAttempt {
    let mut usage = Tally::default();
    let tokens = Tokens {
        input: size * 1000,
        ..Tokens::default()
    };
    usage.add(
        &setting.model,
        tokens,
        Some("0.01".parse::<Usd>().unwrap() * size),
    );
    let function = ending != '-';
    TrialAttempt {
        setting: setting.clone(),
        ran: None,
        thread: None,
        started_at: Timestamp::UNIX_EPOCH,
        conditions: Default::default(),
        usage,
        long_context_requests: Some(0),
        ledger: None,
        revision: 0,
        judged_again: false,
        model_seconds: size as f64,
        whole_seconds: size as f64 + 1.0,
        axes: Axes {
            function,
            regression: true,
            scope: ending != 'r',
            scope_with_related: true,
            process: true,
            integrity: true,
        },
        contracts: [true, function]
            .map(|passed| CheckResult {
                name: String::new(),
                passed,
            })
            .into(),
        regressions: Vec::new(),
        findings: Vec::from_iter((!function).then(|| TrialFinding::new(Axis::Function, "Wrong."))),
        changes: DiffSize {
            files: vec!["src/value".to_owned()],
            ..DiffSize::default()
        },
        diff: Default::default(),
        log: Default::default(),
    }
}

/// One task. Each cell is a setting, its repeats' endings (`.` was not run) and its attempts' size.
/// The shortest cell gives the number of repeats.
pub fn results(cells: &[(&str, &str, u64)]) -> Results {
    let settings: Vec<&str> = cells.iter().map(|cell| cell.0).collect();
    let design = design(
        &settings,
        1,
        cells.iter().map(|cell| cell.1.len()).min().unwrap() as u32,
    );
    let mut trials = Trials::new();
    for (setting, (_, endings, size)) in design.settings.iter().zip(cells) {
        for (repeat, ending) in (1..)
            .zip(endings.chars())
            .filter(|(_, ending)| *ending != '.')
        {
            let slot = Slot {
                task: "task0".to_owned(),
                arm: setting.clone().into(),
                repeat,
            };
            trials.insert(
                slot.clone(),
                Trial {
                    first: Some(attempt(setting, ending, *size)),
                    ..Trial::new(slot)
                },
            );
        }
    }
    Results {
        manifest: Manifest::new(design, &PriceList::built_in(), Timestamp::UNIX_EPOCH),
        trials,
        removed: Trials::new(),
        prices_differ: false,
        ran_in_parallel: false,
    }
}
