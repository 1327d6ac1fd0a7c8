//! Remarks on lines of code, in the two forms that code hosts read.

pub mod github;
pub mod sarif;

use std::path::Path;

use crate::rule::Severity;

pub struct Annotation<'a> {
    pub rule: String,
    pub level: Severity,
    /// Absolute, or from the repository's root.
    pub file: Option<&'a Path>,
    pub line: Option<usize>,
    /// Each is shown on a line of its own.
    pub message: Vec<String>,
}

/// The path as code hosts want it: from the repository's root, with forward slashes.
fn in_repository(file: &Path, root: &Path) -> Option<String> {
    let inside = if file.is_relative() {
        file
    } else {
        file.strip_prefix(root).ok()?
    };
    let parts = inside.iter().map(|part| part.to_string_lossy());
    Some(Vec::from_iter(parts).join("/"))
}
