//! Diagnostics as SARIF 2.1.0, for code scanning.

use std::path::Path;

use serde_json::{Value, json};

use super::annotation;
use super::manual::RuleEntry;
use crate::check::{Diagnosis, Rule};
use crate::report::annotations::sarif;

pub fn log(findings: &Diagnosis, root: &Path) -> Value {
    let rules: Vec<_> = Rule::all().map(descriptor).collect();
    // The rule's description says why it matters.
    let annotations = findings
        .diagnostics
        .iter()
        .map(|found| annotation(found, None));
    sarif::log(&rules, &Vec::from_iter(annotations), root)
}

fn descriptor(rule: Rule) -> Value {
    let entry = RuleEntry::of(rule);
    json!({
        "id": entry.rule,
        "shortDescription": {"text": entry.finds},
        "fullDescription": {"text": format!("{} {}", entry.why, entry.details)},
        "help": {"text": format!("{}\n{}", entry.remedy, entry.example.unwrap_or_default()).trim_end()},
        "defaultConfiguration": {"level": entry.severity},
    })
}
