//! Diagnostics as SARIF 2.1.0, for code scanning.

use std::path::Path;

use serde_json::{Value, json};

use super::annotation;
use crate::check::{Catalogue, Description, Findings};
use crate::report::annotations::sarif;

pub fn log(findings: &Findings, root: &Path) -> Value {
    let rules: Vec<_> = Catalogue::built_in().rules.iter().map(rule).collect();
    // The rule's description says why it matters.
    let annotations = findings
        .diagnostics
        .iter()
        .map(|found| annotation(found, None));
    sarif::log(&rules, &Vec::from_iter(annotations), root)
}

fn rule(description: &Description) -> Value {
    json!({
        "id": description.rule,
        "shortDescription": {"text": description.finds},
        "fullDescription": {"text": format!("{} {}", description.why, description.details)},
        "help": {"text": format!("{}\n{}", description.remedy, description.example.as_deref().unwrap_or_default()).trim_end()},
        "defaultConfiguration": {"level": description.severity},
    })
}
