//! The YAML at the top of a saved review. Each value is one line of JSON, which is YAML too, so
//! no text can end the block or add a key.

use serde_json::{Map, Value, json};

use super::ReviewReport;
use crate::run::seconds;

const VERSION: u32 = 1;

pub fn render(review: &ReviewReport<'_>) -> String {
    let result = review.result;
    let mut versions = Map::from_iter([("spawnwise".to_owned(), env!("CARGO_PKG_VERSION").into())]);
    versions.extend(
        result
            .runs
            .iter()
            .filter_map(|run| Some((run.reviewer.clone(), run.version.clone()?.into()))),
    );
    // With several reviewers, the top-level keys describe the first. `reviewers` lists them all.
    let first = result.runs.first();
    let reviewers = result.runs.iter().map(|run| {
        json!({
            "name": run.name,
            "verdict": run.verdict,
            "failure": run.failure.as_ref().map(|failure| failure.kind),
            "thread": run.thread,
            "model": run.model,
            "effort": run.effort,
            "usage": run.usage,
        })
    });
    block(&json!({
        "schema": VERSION,
        "verdict": result.verdict,
        "target": review.target,
        "commit": review.commit,
        "base": review.base,
        "resumed": review.resumed.and_then(|path| Some(path.file_name()?.to_string_lossy())),
        "versions": versions,
        "thread": first.map(|run| &run.thread),
        "model": first.map(|run| &run.model),
        "effort": first.map(|run| &run.effort),
        "root_tokens": result.root_usage.tokens.total(),
        "children_tokens": result.children_usage.tokens.total(),
        "total_tokens": result.usage.tokens.total(),
        "cost_usd": result.usage.cost,
        "unpriced_models": result.usage.unpriced_models,
        "total_usage": result.total_usage,
        "duration_seconds": seconds::of(result.duration),
        "reviewers": Value::from_iter(reviewers),
    }))
}

fn block(fields: &Value) -> String {
    let fields = fields.as_object().into_iter().flatten();
    let lines: String = fields
        .map(|(key, value)| format!("{key}: {}\n", one_line(value)))
        .collect();
    format!("---\n{lines}---\n")
}

/// Escapes the characters that JSON allows but YAML forbids or treats as line ends. `---` is
/// escaped too, for scripts that split the file there.
fn one_line(value: &Value) -> String {
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.to_string(),
    };
    value
        .to_string()
        .replace("---", r"--\u002d")
        .chars()
        .map(escape)
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn any_text_is_one_value_on_one_line(text in "(-|\n|\r|\"|\\\\|: |#|\u{85}|\u{2028}|\u{1b}|verdict|한){0,16}") {
            let block = block(&json!({"model": text}));
            let lines: Vec<_> = block.split(|c: char| c.is_control() || c == '\u{2028}').collect();
            prop_assert_eq!((lines.len(), block.matches("---").count()), (4, 2));
            let value = lines[1].strip_prefix("model: ").unwrap();
            prop_assert_eq!(serde_json::from_str::<String>(value).unwrap(), text);
        }
    }
}
