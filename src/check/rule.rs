//! The rules of `check` by name. `check --explain`, the SARIF output and the manual share their texts.

use clap::ValueEnum;
use serde::Deserialize;

use crate::rule::{Severity, define_rules};

define_rules! {
    /// A kind of fault in a setup.
    pub enum Rule in "check.toml" with RuleSummary {
        InvalidConfig,
        InvalidPolicy,
        InvalidPreset,
        UnknownModel,
        UnsupportedEffort,
        RetiredModel,
        HalfPinned,
        UnpinnedSubagents,
        IgnoredSandbox,
        IneffectiveSwitch,
        ShadowedPreset,
        UnusedPreset,
        SharedInstructions,
        DelegationTrigger,
        ForkByDefault,
        InstructionsTruncated,
        InstructionsShadowed,
        HookInactive,
        HookWarning,
        ProjectUntrusted,
        PolicyDrift,
        UltraEffort,
        WeakRoute,
        IgnoredKey,
        NewerModel,
        RoutesOverridden,
        InvalidFrontMatter,
        OtherAgentsTable,
    }
}

#[derive(Debug, Deserialize)]
pub struct RuleSummary {
    /// The usual severity. A diagnostic may have another where its case is milder or worse.
    pub severity: Severity,
    pub finds: String,
    /// One sentence, shown with the diagnostic.
    pub why: String,
    /// What `--fix` repairs.
    pub repairs: Option<String>,
}

impl Rule {
    pub fn named(name: &str) -> Option<Self> {
        Self::from_str(name, false).ok()
    }
}
