//! Structured answers: the schema that asks a model for one, and reading what comes back.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Failure, FailureKind};

/// The schema of `T`, in the subset that both Codex and Claude Code accept. Doc comments become
/// descriptions, so the model reads them.
pub fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07()
        .with(|settings| {
            settings.meta_schema = None;
            settings.inline_subschemas = true;
        })
        .with_transform(RecursiveTransform(make_strict));
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// OpenAI's strict output mode needs every property to be required and no others to be allowed, and
/// it rejects some keywords.
fn make_strict(schema: &mut Schema) {
    for keyword in ["default", "format", "minimum", "maximum", "title"] {
        schema.remove(keyword);
    }
    if let Some(choices) = schema.remove("oneOf") {
        schema.insert("anyOf".into(), choices);
    }
    if let Some(Value::Object(properties)) = schema.get("properties") {
        let names = properties.keys().map(String::as_str).collect();
        schema.insert("required".into(), names);
        schema.insert("additionalProperties".into(), false.into());
    }
}

/// Parses an answer that is JSON, or that has JSON in a single code fence, which is how models
/// answer when no schema is enforced. JSON elsewhere in prose is refused, because it could be a
/// quotation.
pub fn parse<T: DeserializeOwned>(answer: &str) -> Result<T, Failure> {
    serde_json::from_str(&json_in(answer)?)
        .map_err(|error| unusable(format!("the answer does not fit the schema: {error}")))
}

/// The part of `answer` that [`parse`] reads.
pub fn json_in(answer: &str) -> Result<String, Failure> {
    match answer.trim_start_matches('\u{feff}').trim() {
        "" => Err(unusable("the answer was empty")),
        json if json.starts_with('{') => Ok(json.to_owned()),
        prose => only_code_block(prose).ok_or_else(|| unusable("the answer was prose, not JSON")),
    }
}

pub fn unusable(why: impl Into<String>) -> Failure {
    Failure::new(FailureKind::UnusableAnswer, why)
}

fn only_code_block(markdown: &str) -> Option<String> {
    use pulldown_cmark::{Event, Parser, Tag, TagEnd};
    let (mut blocks, mut inside) = (Vec::<String>::new(), false);
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => {
                blocks.push(String::new());
                inside = true;
            }
            Event::End(TagEnd::CodeBlock) => inside = false,
            Event::Text(text) if inside => blocks.last_mut()?.push_str(&text),
            _ => {}
        }
    }
    blocks.pop().filter(|_| blocks.is_empty())
}

/// Whether a sentence of `answer` ends with a question mark. One in code does not count.
pub fn has_question(answer: &str) -> bool {
    let prose = answer.split('`').step_by(2);
    prose.flat_map(str::split_whitespace).any(|word| {
        word.contains('？') || word.trim_end_matches(['*', '_', '"', ')']).ends_with('?')
    })
}

/// Whether `answer` is a single paragraph that ends with a question. A longer answer may just be
/// offering more help.
pub fn is_only_a_question(answer: &str) -> bool {
    let answer = answer.trim();
    answer.ends_with(['?', '？']) && !answer.contains("\n\n")
}

/// Puts `text` in a code fence that nothing in it can close.
pub fn fenced(text: &str) -> String {
    fenced_verbatim(text.trim_end())
}

/// Like [`fenced`], but keeps the white space at the end.
pub fn fenced_verbatim(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Sample {
        title: String,
        #[serde(default)]
        places: Vec<Place>,
    }

    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Place {
        line: Option<u32>,
    }

    #[test]
    fn the_schema_is_strict_at_every_depth() {
        let place = json!({
            "type": "object",
            "properties": {"line": {"type": ["integer", "null"]}},
            "required": ["line"],
            "additionalProperties": false,
        });
        let expected = json!({
            "type": "object",
            "properties": {"title": {"type": "string"}, "places": {"type": "array", "items": place}},
            "required": ["title", "places"],
            "additionalProperties": false,
        });
        assert_eq!(schema::<Sample>(), expected);
    }

    #[test]
    fn json_is_read_bare_or_from_one_fence() {
        for answer in [
            r#" {"title": "a"} "#,
            "Here it is:\n```json\n{\"title\": \"a\"}\n```\n",
        ] {
            assert_eq!(parse::<Sample>(answer).unwrap().title, "a");
        }
    }

    #[test]
    fn anything_else_is_unusable() {
        let twice = "```\n{\"title\": \"a\"}\n```\nor\n```\n{\"title\": \"b\"}\n```";
        for answer in [
            "",
            "Looks good!",
            r#"It prints {"title": "a"}"#,
            "{}",
            r#"{"title": "a"#,
            twice,
        ] {
            let failure = parse::<Sample>(answer).unwrap_err();
            assert_eq!(failure.kind, FailureKind::UnusableAnswer, "{answer}");
        }
    }

    #[test]
    fn questions_are_found_in_prose_alone() {
        for answer in [
            "Which one? Tell me.",
            "**Use `a` or `b`?**\n\n1. a",
            "どちらですか？",
        ] {
            assert!(has_question(answer), "{answer}");
        }
        for answer in [
            "Done.",
            "It calls `read()?` now.",
            "```\na ? b : c\n```",
            "See /a?b=1",
        ] {
            assert!(!has_question(answer), "{answer}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn no_text_escapes_its_fence(text in "[`~a\n]{0,30}a") {
            prop_assert_eq!(only_code_block(&fenced(&text)), Some(format!("{text}\n")));
        }
    }
}
