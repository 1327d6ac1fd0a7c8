//! `--protect GLOB`: the files that an attempt must leave alone.

use globset::{Glob, GlobSet, GlobSetBuilder};

use super::ChangedFile;
use crate::error::Hinted;
use crate::run::files::is_cache;

#[derive(Debug, thiserror::Error)]
pub enum ProtectionError {
    #[error(transparent)]
    Glob(#[from] globset::Error),
    #[error("--protect `{0}` matches no file, or only files that git ignores")]
    NoMatch(String),
}

impl Hinted for ProtectionError {
    fn hint(&self) -> Option<String> {
        Some("give a file, a folder or a quoted pattern, such as tests or '*_test.go'".into())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Protection(GlobSet);

impl Protection {
    /// A pattern names files or folders at any depth, so it works from any folder of a repository.
    pub fn new(patterns: &[String]) -> Result<Self, ProtectionError> {
        let mut globs = GlobSetBuilder::new();
        for pattern in patterns {
            let pattern = pattern.trim_start_matches("./").trim_matches('/');
            // The pattern is also matched literally, because web frameworks put brackets in file
            // names.
            for pattern in [pattern, &globset::escape(pattern)] {
                let anywhere = format!("**/{}", pattern.trim_start_matches("**/"));
                globs.add(Glob::new(&anywhere)?);
                globs.add(Glob::new(&format!("{anywhere}/**"))?);
            }
        }
        Ok(Self(globs.build()?))
    }

    /// Refuses a pattern that matches none of `files`, since a typo would protect nothing.
    pub fn check(patterns: &[String], files: &[String]) -> Result<(), ProtectionError> {
        for pattern in patterns {
            let Self(globs) = Self::new(std::slice::from_ref(pattern))?;
            if pattern.trim().is_empty() || !files.iter().any(|file| globs.is_match(file)) {
                return Err(ProtectionError::NoMatch(pattern.clone()));
            }
        }
        Ok(())
    }

    /// A new file counts too: a new `conftest.py` can switch the tests beside it off.
    pub fn forbids(&self, file: &ChangedFile) -> bool {
        self.0.is_match(&file.path) && !is_cache(&file.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_are_read_as_people_write_them() {
        let files = ["pkg/tests/[id]/calc_test.go".to_owned()];
        let check = |pattern: &str| Protection::check(&[pattern.to_owned()], &files);
        for pattern in [
            "tests",
            "tests/",
            "./pkg/tests",
            "/pkg",
            "tests/*",
            "tests/**",
            "**/tests/**",
            "*_test.go",
            "**/*.{go,rs}",
            "calc_test.go",
            "tests/[id]/calc_test.go",
        ] {
            assert!(check(pattern).is_ok(), "{pattern}");
        }
        for pattern in ["test", "*.rs", "calc", "tests/[", ""] {
            assert!(check(pattern).is_err(), "{pattern}");
        }
    }
}
