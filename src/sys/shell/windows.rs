//! What cmd and PowerShell have in common. A hook on Windows may run in either of them.

use std::mem;

use super::{INTERPRETERS, is_among};

/// The message of cmd for an unknown program, after the program's quoted name.
const NOT_RECOGNIZED: &str = "' is not recognized as an internal or external command,";

/// Splits at spaces outside quotes. A backslash is an ordinary character, and so is an apostrophe
/// inside a word.
pub(super) fn words(command: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    for c in command.chars() {
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (None, '"') => quote = Some(c),
            (None, '\'') if word.is_empty() => quote = Some(c),
            (None, _) if c.is_whitespace() => words.push(mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

/// The first program that `command` starts, with its arguments. Most bare names give `None`,
/// because they may be cmdlets, aliases or functions.
pub(super) fn first_program(command: &str) -> Option<Vec<String>> {
    // PowerShell needs its call operator before a quoted path.
    let words = words(command.trim_start().trim_start_matches('&'));
    let name = words.first()?;
    let is_program = name.contains(['\\', '/'])
        || name.ends_with(".exe")
        || name == env!("CARGO_PKG_NAME")
        || is_among(name, INTERPRETERS);
    let has_operator = |word: &String| word.contains(['&', '|', ';']);
    (is_program && !words.iter().take(2).any(has_operator)).then_some(words)
}

/// The program that cmd could not find, if `line` is its message for that in English. cmd then
/// exits with 1, like a failing test, so the status does not tell.
pub fn unrecognized_program(line: &str) -> Option<&str> {
    line.strip_prefix('\'')?.strip_suffix(NOT_RECOGNIZED)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn paths_keep_their_backslashes_spaces_and_apostrophes(
            paths in prop::collection::vec(r"[A-Z]:\\[a-z' \\]{0,12}", 1..4),
        ) {
            let quoted = |path: &String| match path.contains(' ') {
                true => format!("\"{path}\""),
                false => path.clone(),
            };
            let command = Vec::from_iter(paths.iter().map(quoted)).join("  ");
            prop_assert_eq!(words(&command), paths);
        }
    }
}
