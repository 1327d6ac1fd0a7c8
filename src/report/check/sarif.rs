//! Diagnostics as SARIF 2.1.0, for code scanning.

use std::path::Path;

use serde_json::{Value, json};

use super::in_repository;
use crate::check::{Catalogue, Description, Diagnostic, Findings};

pub fn log(findings: &Findings, root: &Path) -> Value {
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": env!("CARGO_PKG_NAME"),
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Value::from_iter(Catalogue::built_in().rules.iter().map(rule)),
            }},
            "results": Value::from_iter(findings.diagnostics.iter().map(|found| result(found, root))),
        }],
    })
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

fn result(diagnostic: &Diagnostic, root: &Path) -> Value {
    let file = &diagnostic.place.file;
    let artifact = match in_repository(file, root) {
        Some(path) => json!({"uri": encoded(&path, "/"), "uriBaseId": "%SRCROOT%"}),
        None => {
            let path = file
                .to_string_lossy()
                .replace(std::path::MAIN_SEPARATOR, "/");
            json!({"uri": format!("file:///{}", encoded(path.trim_start_matches('/'), "/:"))})
        }
    };
    json!({
        "ruleId": diagnostic.rule,
        "ruleIndex": diagnostic.rule as usize,
        "level": diagnostic.severity,
        "message": {"text": format!("{}\nHelp: {}", diagnostic.message, diagnostic.help)},
        "locations": [{"physicalLocation": {
            "artifactLocation": artifact,
            "region": {"startLine": diagnostic.place.line},
        }}],
    })
}

/// `path` as part of a URI, in which only the `separators` keep their meaning.
fn encoded(path: &str, separators: &str) -> String {
    let encode = |byte: u8| match char::from(byte) {
        c if c.is_ascii_alphanumeric() || "-._~".contains(c) || separators.contains(c) => {
            c.to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    path.bytes().map(encode).collect()
}
