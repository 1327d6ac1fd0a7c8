//! Reads instruction files as a model would: what they ask for, and which models they name.

pub mod delegation;
mod english;
mod korean;
mod prose;
pub mod tables;
pub mod words;

use regex::{Regex, RegexBuilder};

/// Compiles one of this module's own patterns, in which white space is only layout.
///
/// Word boundaries and spaces are taken as ASCII, which keeps the engine on its fast path in
/// Korean text.
fn pattern(source: &str) -> Regex {
    let source = source
        .replace(r"\b", r"(?-u:\b)")
        .replace(r"\s", "[[:space:]]");
    RegexBuilder::new(&source)
        .ignore_whitespace(true)
        .build()
        .expect("the patterns are constants, and the tests compile each of them")
}
