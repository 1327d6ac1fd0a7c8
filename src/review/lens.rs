//! Lenses: the topics into which a review can be split.

use std::str::FromStr;

use serde::Serialize;

const BUILT_IN: [(&str, &str); 7] = [
    (
        "correctness",
        "wrong results, unhandled errors and edge cases, races, leaks and loss of data",
    ),
    (
        "security",
        "untrusted input, injection, authorisation, secrets, and unsafe defaults or dependencies",
    ),
    (
        "tests",
        "behaviour that no test covers, tests that cannot fail or check only mocks, and flaky tests",
    ),
    (
        "requirements",
        "requirements that are unmet or misread, and work that nobody asked for",
    ),
    (
        "compatibility",
        "changes to interfaces, stored formats and defaults, migrations, and rolling back",
    ),
    (
        "performance",
        "needless work, and time or memory that grows badly with real input",
    ),
    (
        "maintainability",
        "duplication, misleading names, tangled structure, and stale comments or docs",
    ),
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Lens {
    pub name: String,
    /// What the reviewer looks for.
    pub scope: String,
}

#[derive(Debug, thiserror::Error)]
#[error("choose from {}, or describe your own as NAME=SCOPE", BUILT_IN.map(|(name, _)| name).join(", "))]
pub struct UnknownLens;

impl FromStr for Lens {
    type Err = UnknownLens;

    fn from_str(text: &str) -> Result<Self, UnknownLens> {
        let built_in = || {
            BUILT_IN
                .into_iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(text.trim()))
        };
        let (name, scope) = text.split_once('=').or_else(built_in).ok_or(UnknownLens)?;
        match (name.trim(), scope.trim()) {
            ("", _) | (_, "") => Err(UnknownLens),
            (name, scope) => Ok(Self {
                name: name.to_owned(),
                scope: scope.to_owned(),
            }),
        }
    }
}

impl Lens {
    /// Parses `a,b,c`. A custom `NAME=SCOPE` lens may contain commas, so it takes the rest of the
    /// text.
    pub fn list(text: &str) -> Result<Vec<Self>, UnknownLens> {
        let names = text.split('=').next().unwrap_or_default();
        text.splitn(names.matches(',').count() + 1, ',')
            .map(str::parse)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_may_end_with_a_lens_of_ones_own() {
        let lenses = Lens::list("security, i18n=dates, plurals").unwrap();
        assert_eq!(lenses[0].name, "security");
        assert_eq!(
            lenses[1..],
            [Lens {
                name: "i18n".into(),
                scope: "dates, plurals".into()
            }]
        );
        for text in ["", "secuirty", "tests,", "=x", "x="] {
            assert!(Lens::list(text).is_err(), "{text}");
        }
    }
}
