//! Whether a prompt says enough for its task to be solved, and whether it says too much.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::bench::BenchError;
use crate::bench::prepared::PreparedTask;
use crate::run::files::is_source;

/// The start of the scope line that ends a generated prompt.
pub const SCOPE_LEAD: &str = "Change only ";
/// A subject line alone seldom has this many.
const LEAST_WORDS: usize = 12;
/// Shorter lines, such as `return None`, could be in any solution.
const LEAST_DISTINCTIVE_LENGTH: usize = 20;

#[derive(Debug, Serialize)]
pub struct PromptReview {
    pub is_thin: bool,
    /// The word count, without links, issue numbers and the scope line.
    pub words: usize,
    /// What the solution introduces and the hidden tests use, but the prompt does not mention.
    pub missing_names: Vec<String>,
}

impl PromptReview {
    pub(super) fn of(prepared: &PreparedTask) -> Result<Self, BenchError> {
        Ok(Self::with_names(
            &prepared.task.prompt,
            &new_names(prepared)?,
        ))
    }

    pub(super) fn with_names(prompt: &str, new_names: &[String]) -> Self {
        let is_word = |word: &&str| {
            word.contains(char::is_alphabetic) && !word.contains('#') && !word.contains("://")
        };
        let words = without_scope(prompt)
            .0
            .split_whitespace()
            .filter(is_word)
            .count();
        let mentioned: BTreeSet<&str> = identifiers(prompt).collect();
        let missing_names: Vec<String> = new_names
            .iter()
            .filter(|name| !mentioned.contains(name.as_str()))
            .cloned()
            .collect();
        Self {
            is_thin: words < LEAST_WORDS || !missing_names.is_empty(),
            words,
            missing_names,
        }
    }
}

/// A prompt's text, and its last line if that states the scope.
pub fn without_scope(prompt: &str) -> (&str, Option<&str>) {
    match prompt.trim_end().rsplit_once('\n') {
        Some((text, last)) if last.starts_with(SCOPE_LEAD) => (text.trim_end(), Some(last)),
        _ if prompt.starts_with(SCOPE_LEAD) && !prompt.trim_end().contains('\n') => {
            ("", Some(prompt))
        }
        _ => (prompt, None),
    }
}

/// The names that an agent could learn only from the prompt.
pub fn new_names(prepared: &PreparedTask) -> Result<Vec<String>, BenchError> {
    let solution = prepared.solution()?.unwrap_or_default();
    let solution = String::from_utf8_lossy(&solution);
    let used: BTreeSet<&str> = prepared.hidden.sources().flat_map(identifiers).collect();
    let test_lines = prepared.hidden.sources().flat_map(str::lines);
    let test_variables: BTreeSet<&str> = test_lines.filter_map(assigned_name).collect();
    // A name that both sides assign to, such as `result`, is each side's own variable.
    let variables: BTreeSet<&str> = added_code(&solution)
        .filter_map(assigned_name)
        .filter(|name| test_variables.contains(name))
        .collect();
    let shared: BTreeSet<&str> = added_code(&solution)
        .flat_map(identifiers)
        .filter(|name| used.contains(name) && !variables.contains(name))
        .collect();
    let known = prepared.snapshot().words_among(&shared);
    Ok(shared
        .into_iter()
        .filter(|name| !known.contains(*name))
        .map(str::to_owned)
        .collect())
}

/// A line of the solution that `draft` quotes. A line that declares one of the `new_names` does not
/// count, since a prompt has to give the signature.
pub fn quoted_line<'a>(draft: &str, solution: &'a str, new_names: &[String]) -> Option<&'a str> {
    const STATEMENTS: [&str; 8] = [
        "if", "else", "elif", "for", "while", "match", "with", "return",
    ];
    let is_new = |name: &str| new_names.iter().any(|new| new == name);
    let is_declaration = |line: &str| {
        let first = line
            .split([' ', '(', ':'])
            .find(|word| *word != "pub")
            .unwrap_or(line);
        let opens_body = line.ends_with(['{', ':', '(']) && !STATEMENTS.contains(&first);
        let has_no_body = ["fn", "struct"].contains(&first) && !line.contains('{');
        is_new(first) || ((opens_body || has_no_body) && identifiers(line).any(is_new))
    };
    added_code(solution).find(|line| {
        line.len() >= LEAST_DISTINCTIVE_LENGTH && draft.contains(line) && !is_declaration(line)
    })
}

/// The lines that a patch adds to source files, without those that are only a comment.
fn added_code(patch: &str) -> impl Iterator<Item = &str> {
    let mut is_in_source = false;
    patch.lines().filter_map(move |line| {
        if let Some(file) = line.strip_prefix("+++ ") {
            is_in_source = is_source(file.trim_end().trim_matches('"').trim_start_matches("b/"));
            return None;
        }
        let code = line.strip_prefix('+').filter(|_| is_in_source)?.trim();
        (!code.starts_with(['#', '/', '*'])).then_some(code)
    })
}

/// The variable that `line` assigns to, as in `let total = 1` or `total := 1`.
fn assigned_name(line: &str) -> Option<&str> {
    let is_keyword = |word: &&str| ["let", "mut", "const", "var"].contains(word);
    let mut words = line.split_whitespace().skip_while(is_keyword);
    let name = words.next()?;
    matches!(words.next()?, "=" | ":=").then_some(name)
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.len() > 2 && !word.starts_with(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_prompt_or_one_without_a_new_name_is_thin() {
        let review = |prompt| PromptReview::with_names(prompt, &["max_age".to_owned()]);
        let short = review(
            "Fix `max_age` (#12) https://example.com/12\n\nChange only src/**, a, b, c, d, e, f, g, h, i.",
        );
        assert_eq!((short.is_thin, short.words), (true, 2));
        let long = "Reject a token that is older than the limit which the caller has given";
        assert_eq!(review(long).missing_names, ["max_age"]);
        assert!(!PromptReview::with_names(long, &[]).is_thin);
    }

    #[test]
    fn a_draft_may_quote_a_signature_but_not_a_body() {
        let patch = "+++ b/a.py\n+def load(token, max_age):\n+    raise Expired(token.issued)\n+    limit = seconds(max_age)\n+++ b/NEWS\n+Old tokens are now rejected.\n";
        let quoted = |draft| quoted_line(draft, patch, &["max_age".to_owned()]);
        assert_eq!(
            quoted("Add `def load(token, max_age):`. Old tokens are now rejected."),
            None
        );
        assert_eq!(
            quoted("Then raise Expired(token.issued)."),
            Some("raise Expired(token.issued)")
        );
        assert!(quoted("Write `limit = seconds(max_age)`.").is_some());
        for (line, is_solution) in [
            ("pub struct Meters(pub u32);", false),
            ("fn length(&self) -> Meters;", false),
            ("fn unit() -> Meters { Meters(1) }", true),
        ] {
            let patch = format!("+++ b/a.rs\n+{line}\n");
            let quoted = quoted_line(line, &patch, &["Meters".to_owned()]);
            assert_eq!(quoted.is_some(), is_solution, "{line}");
        }
    }

    #[test]
    fn a_variable_is_known_by_its_assignment() {
        for line in ["  result = f(x)", "let mut result = 0;", "result := f()"] {
            assert_eq!(assigned_name(line), Some("result"), "{line}");
        }
        for line in ["result == 2", "f(result = 1)", "def result():"] {
            assert_ne!(assigned_name(line), Some("result"), "{line}");
        }
    }
}
