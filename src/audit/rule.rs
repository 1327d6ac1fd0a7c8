//! The rules of `audit` by name. A rule's `details` say what its dollars are.

use serde::Deserialize;

use crate::rule::define_rules;

define_rules! {
    /// In the order in which rules claim money: faults first, then loops, then what depends on
    /// assumptions about the work.
    pub enum Rule in "audit.toml" with Headline {
        LongContext,
        FastTierChild,
        FullHistoryFork,
        CacheLost,
        WaitPolling,
        OffPolicy,
        RequestIgnored,
        InheritedSettings,
        ModelWithoutEffort,
        UltraFanout,
        SpawnInExec,
        ParallelWriters,
        GoalLoop,
        CompactionLoop,
        CommandPolling,
        ApprovalReviews,
        LargeOutput,
        HeavyInstructions,
        LongThread,
        DelegableReading,
        OutclassedSetting,
    }
}

/// The words that follow the number of a rule's findings.
#[derive(Debug, Deserialize)]
pub struct Headline {
    /// What one finding is, in the singular and the plural.
    pub subject: [String; 2],
    /// What the subject did.
    pub predicate: String,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Agent;

    fn section(rule: Rule) -> String {
        let definition = rule.definition();
        let Headline { subject, predicate } = &definition.extra;
        let remedy = definition.remedy(Agent::Codex);
        let mut facts = vec![
            ("Applies to", definition.agent_names()),
            ("Dollars", definition.details.clone()),
            ("Fix", remedy.advice.clone()),
            ("Catch", remedy.catch.clone()),
        ];
        if let Some(for_claude) = &definition.claude_remedy {
            facts.push(("Fix in Claude Code", for_claude.advice.clone()));
            if for_claude.catch != remedy.catch {
                facts.push(("Catch in Claude Code", for_claude.catch.clone()));
            }
        }
        assert!(facts.iter().all(|(_, text)| !text.is_empty()), "{rule}");
        let list = facts
            .iter()
            .map(|(label, text)| format!("- **{label}:** {text}\n"));
        format!(
            "\n## {rule}\n\nFinds {} that {predicate}.\n\n{}",
            subject[1],
            String::from_iter(list)
        )
    }

    #[test]
    fn the_manual_is_current() {
        let introduction = "# Audit rules\n\nGenerated from the rules, in the order in which their savings are counted. \
                            [audit.md](audit.md) explains why no dollar counts twice.\n";
        let sections = String::from_iter(Rule::all().map(section));
        crate::testing::assert_generated(
            "docs/audit-rules.md",
            &format!("{introduction}{sections}"),
        );
    }
}
