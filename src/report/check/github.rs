//! Diagnostics as GitHub Actions workflow commands, which appear on the lines of a pull request.

use std::path::Path;

use super::annotation;
use crate::check::Diagnosis;
use crate::report::annotations::github;

pub fn render(findings: &Diagnosis, root: &Path) -> String {
    let annotations = findings
        .diagnostics
        .iter()
        .map(|found| annotation(found, Some(found.why)));
    github::render(&Vec::from_iter(annotations), root)
}
