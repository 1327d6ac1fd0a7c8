//! Diagnostics for a terminal, in the manner of a compiler: the line, why it matters, the fix.

use std::collections::BTreeSet;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use textwrap::{Options, WordSeparator, WordSplitter};

use super::{CheckReport, shown};
use crate::check::Diagnostic;
use crate::report::Document;
use crate::report::terminal::{self, safe};
use crate::rule::Severity;

/// The margin of a help line at its usual widest: `    = help: `.
const MARGIN: usize = 12;

pub fn render(report: &CheckReport, width: usize) -> String {
    let renderer = Renderer::styled().term_width(width);
    let mut explained = BTreeSet::new();
    let mut out = String::new();
    for diagnostic in &report.findings.diagnostics {
        let explain = explained.insert(diagnostic.rule);
        out += &renderer.render(&[group(diagnostic, explain, report, width.min(100))]);
        out += "\n\n";
    }
    let mut conclusion = Document::default();
    report.conclude(&mut conclusion);
    out + &terminal::render(&conclusion, width)
}

fn group(
    diagnostic: &Diagnostic,
    explain: bool,
    report: &CheckReport,
    width: usize,
) -> Group<'static> {
    let wrapped = |text: &str, margin: usize| {
        let options = Options::new(width.saturating_sub(margin).max(20))
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation)
            .break_words(false);
        textwrap::fill(&safe(&report.shortened(text)), options)
    };
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let label = format!("{}[{}]: ", diagnostic.severity, diagnostic.rule);
    let title = level
        .primary_title(wrapped(&diagnostic.message, label.len()))
        .id(diagnostic.rule.to_string());
    let path = safe(&shown(&diagnostic.place.file, report.folder)).into_owned();
    let mut group = match &diagnostic.source {
        None if !diagnostic.place.file.exists() => {
            title.element(Origin::path(format!("{path} (does not exist)")))
        }
        None => title.element(Origin::path(path)),
        Some(line) => {
            let line = safe(line).into_owned();
            let marked_words = safe(diagnostic.marked_words.as_deref().unwrap_or_default());
            let marked = if !marked_words.is_empty() && line.contains(&*marked_words) {
                &marked_words
            } else {
                line.trim()
            };
            // The last match is the value. An earlier one may be part of the key's name.
            let start = line.rfind(marked).unwrap_or_default();
            let mark = AnnotationKind::Primary.span(start..start + marked.len());
            title.element(
                Snippet::source(line)
                    .line_start(diagnostic.place.line)
                    .path(path)
                    .annotation(mark),
            )
        }
    };
    if let Some(places) = report.other_places(diagnostic) {
        group = group.element(
            Level::NOTE
                .with_name("also")
                .message(wrapped(&places, MARGIN)),
        );
    }
    if explain {
        group = group.element(
            Level::NOTE
                .with_name("why")
                .message(wrapped(diagnostic.why, MARGIN)),
        );
    }
    let fixable = if diagnostic.repair.is_some() {
        " (`--fix` does this)"
    } else {
        ""
    };
    group.element(Level::HELP.message(wrapped(&format!("{}{fixable}", diagnostic.help), MARGIN)))
}
