//! What `check --explain` prints, and with it docs/rules.md.

use serde::Serialize;

use crate::check::Rule;
use crate::model::Agent;
use crate::report::{Document, Report};
use crate::rule::Severity;

#[derive(Serialize)]
pub struct Manual {
    rules: Vec<RuleEntry>,
}

#[derive(Serialize)]
pub(super) struct RuleEntry {
    pub rule: Rule,
    pub severity: Severity,
    pub finds: &'static str,
    pub why: &'static str,
    pub details: &'static str,
    pub remedy: &'static str,
    pub example: Option<&'static str>,
    repairs: Option<&'static str>,
    agents: &'static [Agent],
    claude_remedy: Option<&'static str>,
    claude_example: Option<&'static str>,
}

impl Manual {
    pub fn of(rules: impl Iterator<Item = Rule>) -> Self {
        Self {
            rules: rules.map(RuleEntry::of).collect(),
        }
    }
}

impl RuleEntry {
    pub fn of(rule: Rule) -> Self {
        let definition = rule.definition();
        let (summary, remedy) = (&definition.extra, definition.remedy(Agent::Codex));
        let for_claude = definition.claude_remedy.as_ref();
        Self {
            rule,
            severity: summary.severity,
            finds: &summary.finds,
            why: &summary.why,
            details: &definition.details,
            remedy: &remedy.advice,
            example: remedy.example.as_deref(),
            repairs: summary.repairs.as_deref(),
            agents: &definition.agents,
            claude_remedy: for_claude.map(|remedy| remedy.advice.as_str()),
            claude_example: for_claude.and_then(|remedy| remedy.example.as_deref()),
        }
    }
}

impl Report for Manual {
    fn document(&self) -> Document {
        let mut document = Document::default();
        for entry in &self.rules {
            document
                .heading(entry.rule.name())
                .fact("Finds", entry.finds)
                .fact("Severity", entry.severity.to_string())
                .fact("Applies to", entry.rule.definition().agent_names())
                .paragraph(format!("{} {}", entry.why, entry.details))
                .paragraph(entry.remedy);
            if let Some(example) = entry.example {
                document.code(example);
            }
            if let Some(remedy) = entry.claude_remedy {
                document.paragraph(format!("In Claude Code: {remedy}"));
            }
            if let Some(example) = entry.claude_example {
                document.code(example);
            }
            if let Some(repairs) = entry.repairs {
                document.paragraph(format!("`--fix`: {repairs}"));
            }
        }
        document
    }
}
