//! The rules of `plan check` by name.

use serde::Deserialize;

use crate::rule::{Severity, define_rules};

define_rules! {
    /// A kind of fault in a plan.
    pub enum Rule in "plan.toml" with Defaults {
        Undecided,
        NoFiles,
        NoAssertion,
        UnproducedName,
        ReviewFocus,
        UncoveredRequirement,
        LongPlan,
        NoSpec,
        TaskNumber,
        OpenFence,
        NeedsAPerson,
    }
}

#[derive(Debug, Deserialize)]
pub struct Defaults {
    /// A fault may have another severity where its case is milder or worse.
    pub severity: Severity,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_in_the_manual_is_current() {
        const HEADER: &str = "| Rule | Severity | Finds |\n|---|---|---|\n";
        let page = include_str!("../../../docs/plan.md").replace("\r\n", "\n");
        let (before, rest) = page.split_once(HEADER).unwrap();
        let (_, after) = rest.split_once("\n\n").unwrap();
        let rows = String::from_iter(Rule::all().map(|rule| {
            let definition = rule.definition();
            let (severity, finds) = (definition.extra.severity, &definition.details);
            format!("| `{rule}` | {severity} | {finds} |\n")
        }));
        crate::testing::assert_generated(
            "docs/plan.md",
            &format!("{before}{HEADER}{rows}\n{after}"),
        );
    }
}
