//! What an experiment consists of, in a form that can be stored and compared.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::arm::Arm;
use super::experiment::{RepairThread, Repairer};
use crate::catalog::Setting;

/// The design has no paths, so that shards on different machines agree. Prompts and overrides are
/// stored as digests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Design {
    pub settings: Vec<Setting>,
    #[serde(rename = "arms", default)]
    pub named_arms: Vec<ArmDesign>,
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
pub struct ArmDesign {
    #[serde(flatten)]
    pub arm: Arm,
    /// A digest of the arm's overrides and instructions.
    pub options: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskDesign {
    pub name: String,
    /// The id of the git tree that trials start from.
    pub start: String,
    pub prompt: String,
    pub hidden: String,
    /// A digest of the scope, the setup, the time limits and the checks.
    pub rules: String,
    /// A digest of the rules that affect the agent: `setup`, `ignore` and `timeout`. Version 1 has
    /// only `rules`.
    pub conditions: Option<String>,
    /// A digest of the checks. Version 1 has only `rules`.
    pub checks: Option<String>,
    /// How often the rules or the hidden files have changed.
    #[serde(default)]
    pub revision: u32,
    /// The last revision that changed more than the scope.
    #[serde(default)]
    pub checks_revision: u32,
}

impl Design {
    pub fn arms(&self) -> Vec<Arm> {
        let plain = self.settings.iter().cloned().map(Arm::from);
        plain
            .chain(self.named_arms.iter().map(|named| named.arm.clone()))
            .collect()
    }

    pub fn task(&self, name: &str) -> Option<&TaskDesign> {
        self.tasks.iter().find(|task| task.name == name)
    }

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
        let named = self.named_arms.iter().map(|named| &named.arm.setting);
        let firsts = self.settings.iter().chain(named);
        let repairers = firsts.clone().flat_map(|first| self.repairers(first));
        firsts.chain(repairers).collect()
    }

    pub fn models(&self) -> BTreeSet<&str> {
        self.all_settings()
            .into_iter()
            .map(|setting| setting.model.as_str())
            .collect()
    }

    /// Names a part in which `other` differs, if there is one.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let names =
            |design: &Self| Vec::from_iter(design.tasks.iter().map(|task| task.name.clone()));
        let of_design = first_unequal([
            ("`settings`", self.settings == other.settings),
            ("`arms`", self.named_arms == other.named_arms),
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
                    let part = ours
                        .difference_in_work(theirs)
                        .or(ours.difference_in_judging(theirs))?;
                    Some(format!("{part} of the task `{}`", ours.name))
                })
        })
    }
}

impl TaskDesign {
    /// Names a difference in what the agent is given. Saved diffs cannot be reused after such a
    /// change.
    pub fn difference_in_work(&self, other: &Self) -> Option<&'static str> {
        let conditions = self.conditions.as_ref().zip(other.conditions.as_ref());
        first_unequal([
            (
                "the starting files (has `rev` moved?)",
                self.start == other.start,
            ),
            ("the prompt", self.prompt == other.prompt),
            (
                "`setup`, `ignore` or `timeout`",
                conditions.is_none_or(|(ours, theirs)| ours == theirs),
            ),
        ])
    }

    fn difference_in_judging(&self, other: &Self) -> Option<&'static str> {
        first_unequal([
            ("the hidden files", self.hidden == other.hidden),
            (
                "the scope, setup, time limits or checks",
                self.rules == other.rules,
            ),
        ])
    }

    /// Continues the revisions of `earlier`, which is the same task as it was last run.
    pub fn continue_revisions(&mut self, earlier: &Self) {
        (self.revision, self.checks_revision) = (earlier.revision, earlier.checks_revision);
        if self.difference_in_judging(earlier).is_some() {
            self.revision += 1;
            if (&self.hidden, &self.checks) != (&earlier.hidden, &earlier.checks) {
                self.checks_revision = self.revision;
            }
        }
    }
}

pub(super) fn first_unequal<const N: usize>(
    parts: [(&'static str, bool); N],
) -> Option<&'static str> {
    parts
        .into_iter()
        .find_map(|(name, equal)| (!equal).then_some(name))
}
