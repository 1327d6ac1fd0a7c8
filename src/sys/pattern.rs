//! Regular expressions that are written in the source.

/// A regular expression for a `static`, compiled when it is first used.
macro_rules! pattern {
    ($text:literal) => {
        std::sync::LazyLock::new(|| {
            regex::Regex::new($text).expect("the pattern is a valid literal")
        })
    };
}
pub(crate) use pattern;
