//! Guesses a task's tests, scope and name from a commit's files and message.

use std::collections::BTreeSet;

use crate::run::files;

/// Whether a commit's change to `path` belongs to its tests.
pub fn is_test(path: &str) -> bool {
    test_glob(path).is_some()
}

/// If `path` looks like a test, a glob for it and the tests of the same kind.
fn test_glob(path: &str) -> Option<String> {
    let parts: Vec<&str> = path.split('/').collect();
    let (name, folders) = parts.split_last()?;
    let holds_tests = |folder: &&str| {
        folder.eq_ignore_ascii_case("fixtures") || files::is_test(&format!("{folder}/any"))
    };
    if let Some(depth) = folders.iter().position(holds_tests) {
        return Some(format!(
            "{}/**",
            globset::escape(&folders[..=depth].join("/"))
        ));
    }
    let (stem, extension) = name.rsplit_once('.').filter(|_| files::is_test(path))?;
    let suffix = [".test", ".spec", "_test", "_spec", "Test", "Tests"]
        .into_iter()
        .find(|suffix| stem.ends_with(suffix));
    let shape = match suffix {
        Some(suffix) => format!("*{suffix}"),
        None if stem.starts_with("test_") => "test_*".to_owned(),
        None => globset::escape(stem),
    };
    Some(format!("**/{shape}.{}", globset::escape(extension)))
}

/// The folders of `files`, since another solution may change a neighbouring file. A file in the
/// repository's root covers only itself.
pub fn scope<'a>(files: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let around = |file: &'a str| file.rfind('/').map_or(file, |slash| &file[..=slash]);
    let places: BTreeSet<&str> = files.into_iter().map(around).collect();
    let is_inner = |place: &str| {
        places
            .iter()
            .any(|outer| outer.ends_with('/') && place != *outer && place.starts_with(outer))
    };
    let glob = |place: &&str| globset::escape(place) + if place.ends_with('/') { "**" } else { "" };
    places
        .iter()
        .filter(|place| !is_inner(place))
        .map(glob)
        .collect()
}

/// Globs for `tests` and others of their kind.
pub fn related<'a>(tests: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    let glob_for = |test| test_glob(test).unwrap_or_else(|| globset::escape(test));
    tests.into_iter().map(glob_for).collect()
}

/// The first words of a commit's subject, as a task's name.
pub fn name(subject: &str) -> Option<String> {
    const WORDS: usize = 4;
    const LONGEST: usize = 40;
    let subject = subject.replace('\'', "");
    let words: Vec<&str> = subject
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !matches!(*word, "" | "a" | "an" | "the"))
        .take(WORDS)
        .collect();
    let name: String = words
        .join("-")
        .to_lowercase()
        .chars()
        .take(LONGEST)
        .collect();
    (!name.is_empty()).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_the_customs_of_many_languages() {
        for (path, glob) in [
            ("tests/cli/a.rs", "tests/**"),
            ("app/src/test/java/A.java", "app/src/test/**"),
            ("src/view.test.tsx", "**/*.test.tsx"),
            ("pkg/store_test.go", "**/*_test.go"),
            ("lib/test_store.py", "**/test_*.py"),
            ("src/store/tests.rs", "**/tests.rs"),
        ] {
            assert_eq!(test_glob(path).as_deref(), Some(glob));
        }
        assert_eq!(
            ["src/latest.js", "contest/a.py", "Makefile", "ci/tests.yaml"].map(test_glob),
            [None, None, None, None]
        );
    }

    #[test]
    fn the_scope_is_the_outermost_folders() {
        let files = [
            "src/a.js",
            "src/deep/b.js",
            "src-old/[id]/c.js",
            "README.md",
        ];
        assert_eq!(scope(files), ["README.md", "src-old/[[]id[]]/**", "src/**"]);
    }
}
