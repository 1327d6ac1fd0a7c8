//! What is fixed when an experiment begins: its design and its prices.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::experiment::{RepairThread, Repairer};
use crate::catalog::prices::{Price, PriceFile, price_day};
use crate::catalog::{PriceList, Setting};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub begun_at: Timestamp,
    pub design: Design,
    /// The repeats that every cell gets. `--repeats` can raise it above the design's.
    pub repeats: u32,
    /// The prices of the design's models on the day that it began.
    pub prices: PriceFile,
}

/// All that must stay the same for trials to belong to one experiment. It holds no paths, so that
/// shards agree across machines, and only digests of prompts and overrides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Design {
    pub settings: Vec<Setting>,
    pub repeats: u32,
    pub extend_to: Option<u32>,
    pub seed: u64,
    pub repair: Vec<Repairer>,
    pub repair_rounds: u32,
    pub repair_thread: RepairThread,
    pub codex_config: String,
    pub tasks: Vec<TaskDesign>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskDesign {
    pub name: String,
    /// The id of the git tree that trials start from.
    pub start: String,
    pub prompt: String,
    pub hidden: String,
    /// The scope, the setup, the time limits and the checks.
    pub rules: String,
}

impl Manifest {
    pub fn new(design: Design, current: &PriceList, now: Timestamp) -> Self {
        let today = price_day(now);
        let frozen = |model: &str| {
            Some(Price {
                models: vec![model.to_owned()],
                from: None,
                ..current.price(model, today)?.clone()
            })
        };
        let prices = design.models().into_iter().filter_map(frozen).collect();
        Self {
            begun_at: now,
            repeats: design.repeats,
            prices: PriceFile::new(today, "frozen for this experiment".to_owned(), prices),
            design,
        }
    }

    pub fn price(&self, model: &str) -> Option<&Price> {
        self.prices
            .prices
            .iter()
            .find(|price| price.models == [model])
    }

    /// A list in which the frozen prices hold on every day.
    pub fn price_list(&self) -> PriceList {
        PriceList::new(None, Some(self.prices.clone()))
    }
}

impl Design {
    /// The settings that each repair a failed attempt on `first`, without repeats.
    pub fn repairers<'a>(&'a self, first: &'a Setting) -> Vec<&'a Setting> {
        let distinct: IndexSet<_> = self
            .repair
            .iter()
            .map(|repairer| repairer.after(first))
            .collect();
        distinct.into_iter().collect()
    }

    /// Every setting that an attempt may run on.
    pub fn all_settings(&self) -> IndexSet<&Setting> {
        let repairers = self.settings.iter().flat_map(|first| self.repairers(first));
        self.settings.iter().chain(repairers).collect()
    }

    pub fn models(&self) -> BTreeSet<&str> {
        self.all_settings()
            .into_iter()
            .map(|setting| setting.model.as_str())
            .collect()
    }

    /// Names a part in which `other` differs, if there is one.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let names = |design: &Self| {
            design
                .tasks
                .iter()
                .map(|task| task.name.clone())
                .collect::<Vec<_>>()
        };
        let of_design = first_unequal([
            ("`settings`", self.settings == other.settings),
            ("`repeats`", self.repeats == other.repeats),
            ("`extend_to`", self.extend_to == other.extend_to),
            ("`seed`", self.seed == other.seed),
            ("`repair`", self.repair == other.repair),
            ("`repair_rounds`", self.repair_rounds == other.repair_rounds),
            ("`repair_thread`", self.repair_thread == other.repair_thread),
            ("`codex.config`", self.codex_config == other.codex_config),
            ("the list of tasks", names(self) == names(other)),
        ]);
        of_design.map(str::to_owned).or_else(|| {
            self.tasks
                .iter()
                .zip(&other.tasks)
                .find_map(|(ours, theirs)| {
                    let part = first_unequal([
                        (
                            "the starting files (has `rev` moved?)",
                            ours.start == theirs.start,
                        ),
                        ("the prompt", ours.prompt == theirs.prompt),
                        ("the hidden files", ours.hidden == theirs.hidden),
                        (
                            "the scope, setup, time limits or checks",
                            ours.rules == theirs.rules,
                        ),
                    ])?;
                    Some(format!("{part} of the task `{}`", ours.name))
                })
        })
    }
}

fn first_unequal<const N: usize>(parts: [(&'static str, bool); N]) -> Option<&'static str> {
    parts
        .into_iter()
        .find_map(|(name, equal)| (!equal).then_some(name))
}

/// The SHA-256 of a list of byte strings, in hex.
pub(super) fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_le_bytes());
        hash.update(part);
    }
    hash.finalize()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::testing::design;

    #[test]
    fn a_price_that_changes_later_stays_as_it_began() {
        let manifest = Manifest::new(
            design(&["gpt-5.6-sol:high", "local:low"], 1, 1),
            &PriceList::built_in(),
            "2026-11-30T23:00:00Z".parse().unwrap(),
        );
        let input = |list: PriceList| {
            list.price("gpt-5.6-sol", jiff::civil::date(2026, 12, 1))
                .unwrap()
                .input
                .to_string()
        };
        assert_eq!(input(PriceList::built_in()), "$5.00");
        assert_eq!(input(manifest.price_list()), "$4.00");
        assert_eq!(manifest.prices.prices.len(), 1);
    }
}
