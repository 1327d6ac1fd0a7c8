//! SARIF 2.1.0, for code scanning.

use std::path::Path;

use serde_json::{Value, json};

use super::{Annotation, in_repository};

/// A log of one run. `rules` are SARIF's reporting descriptors, each with an `id`.
pub fn log(rules: &[Value], annotations: &[Annotation<'_>], root: &Path) -> Value {
    let results = annotations
        .iter()
        .map(|annotation| result(annotation, rules, root));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": env!("CARGO_PKG_NAME"),
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules,
            }},
            "results": Value::from_iter(results),
        }],
    })
}

fn result(annotation: &Annotation<'_>, rules: &[Value], root: &Path) -> Value {
    let location = |file| {
        json!({"physicalLocation": {
            "artifactLocation": artifact(file, root),
            "region": {"startLine": annotation.line.unwrap_or(1)},
        }})
    };
    let index = rules.iter().position(|rule| rule["id"] == annotation.rule);
    json!({
        "ruleId": annotation.rule,
        "ruleIndex": index.map_or(json!(-1), Value::from),
        "level": annotation.level,
        "message": {"text": annotation.message.join("\n")},
        "locations": Value::from_iter(annotation.file.map(location)),
    })
}

fn artifact(file: &Path, root: &Path) -> Value {
    if let Some(path) = in_repository(file, root) {
        return json!({"uri": encoded(&path, "/"), "uriBaseId": "%SRCROOT%"});
    }
    let path = file
        .to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/");
    json!({"uri": format!("file:///{}", encoded(path.trim_start_matches('/'), "/:"))})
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
