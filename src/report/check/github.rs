//! Diagnostics as GitHub Actions workflow commands, which appear on the lines of a pull request.

use std::path::Path;

use super::in_repository;
use crate::check::{Findings, Severity};
use crate::report::terminal::safe;

pub fn render(findings: &Findings, root: &Path) -> String {
    let lines = findings.diagnostics.iter().map(|diagnostic| {
        let command = match diagnostic.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "notice",
        };
        let file = &diagnostic.place.file;
        let file = in_repository(file, root).unwrap_or_else(|| file.display().to_string());
        format!(
            "::{command} file={},line={},title={}::{}%0A{}%0AHelp: {}\n",
            data(&file).replace(':', "%3A").replace(',', "%2C"),
            diagnostic.place.line,
            diagnostic.rule,
            data(&diagnostic.message),
            data(diagnostic.why),
            data(&diagnostic.help),
        )
    });
    lines.collect()
}

/// `text` on one line, so that it cannot begin a command of its own.
fn data(text: &str) -> String {
    safe(text).replace('%', "%25")
}
