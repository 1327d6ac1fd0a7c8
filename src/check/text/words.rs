//! Picks the names of models, efforts and presets out of free text.

use std::ops::Range;

/// A word, and its place in the file.
#[derive(Clone, Debug, PartialEq)]
pub struct Word<'a> {
    pub text: &'a str,
    pub span: Range<usize>,
}

/// The words of `range` that could be a name, without the emphasis and full stops around them.
pub fn words(text: &str, range: Range<usize>) -> Vec<Word<'_>> {
    let mut start = range.start;
    let separates = |c: char| !(c.is_ascii_alphanumeric() || "-_.".contains(c));
    let pieces = text
        .get(range)
        .unwrap_or_default()
        .split_inclusive(separates);
    pieces
        .filter_map(|piece| {
            start += piece.len();
            let rest = piece.trim_start_matches('_');
            let at = start - rest.len();
            let text = rest
                .trim_end_matches(separates)
                .trim_end_matches(['.', '_']);
            (!text.is_empty()).then(|| Word {
                text,
                span: at..at + text.len(),
            })
        })
        .collect()
}

/// What is left of a name without its case and punctuation.
pub fn letters(name: &str) -> String {
    name.to_lowercase()
        .replace(|c: char| !c.is_alphanumeric(), "")
}
