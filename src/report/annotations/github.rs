//! GitHub Actions workflow commands, which appear on the lines of a pull request.

use std::path::Path;

use super::{Annotation, in_repository};
use crate::report::terminal::safe;
use crate::rule::Severity;

pub fn render(annotations: &[Annotation<'_>], root: &Path) -> String {
    annotations
        .iter()
        .map(|annotation| command(annotation, root))
        .collect()
}

fn command(annotation: &Annotation<'_>, root: &Path) -> String {
    let command = match annotation.level {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let file = annotation
        .file
        .map(|file| in_repository(file, root).unwrap_or_else(|| file.display().to_string()));
    let properties = [
        ("file", file),
        ("line", annotation.line.map(|line| line.to_string())),
        ("title", Some(annotation.rule.clone())),
    ];
    let properties: Vec<_> = properties
        .into_iter()
        .filter_map(|(name, value)| {
            let value = data(&value?).replace(':', "%3A").replace(',', "%2C");
            Some(format!("{name}={value}"))
        })
        .collect();
    let message: Vec<_> = annotation.message.iter().map(|line| data(line)).collect();
    format!(
        "::{command} {}::{}\n",
        properties.join(","),
        message.join("%0A")
    )
}

/// `text` on one line, so that it cannot begin a command of its own.
fn data(text: &str) -> String {
    safe(text).replace('%', "%25")
}
