//! Lines that leave a decision to the implementer, and steps that no unattended agent may take.

use std::sync::LazyLock;

use regex::Regex;

use super::Lint;
use crate::check::Severity;
use crate::plan::markdown::{Block, excerpt, without_spans};
use crate::plan::pattern;
use crate::plan::task::{Need, Task};

pub fn leaves_open(task: &Task) -> bool {
    task.blocks
        .iter()
        .any(|block| !undecided_lines(block).is_empty())
}

pub fn undecided(lint: &mut Lint) {
    for block in &lint.plan.blocks {
        for (line, text, severity) in undecided_lines(block) {
            lint.report(
                "undecided",
                severity,
                line,
                format!("this is left open: {}", excerpt(text)),
                "decide it and write the answer here; an implementer sees only its own task",
            );
        }
    }
}

fn undecided_lines(block: &Block) -> Vec<(usize, &str, Severity)> {
    static MARKER: LazyLock<Regex> = pattern!(
        r"(?x) \b(?i:tbd|t\.b\.d)\b | \bTBA\b | \b(TBC|TODO|FIXME)\b\s*($|[:(\])—.,-])
        | (^|[:(\[]\s*)(TODO|FIXME)\s+[A-Za-z] | \?\?\? | 미정\b
        | (?i: \bto\ be\ (decided|determined|defined|confirmed)\b | \bfill\ in\ (the\ )?(details|later)\b
             | \b(implement|decide|figure\ out)(\ this|\ it)?\ later\b | \bfigure\ (this|it)\ out\ later\b
             | \bnot\ (yet\ decided|decided\ yet)\b | (\(|:\ |\bstill\ )undecided\b )"
    );
    static VAGUE: LazyLock<Regex> = pattern!(
        r"(?ix) \b(appropriate|proper|suitable)\ (error\ handling|validation)\b
        | \bhandle\ (the\ |all\ |any\ )?(edge\ cases|errors)(\s*$|\.|\ (as\ needed|appropriately))
        | \badd\ (validation|error\ handling)(\s*$|\.|\ as\ needed) | \btests\ for\ the\ above\b
        | \b(similar\ to|same\ as)\ task\ \d | \bas\ appropriate\b | ^todo: | :\s*todo\W*$ | ^xxx\b
        | \b(decide|choose|pick|figure\ out)\b[^.,;]{0,40}\blater\b | [\[<](placeholder|fill\ in)\b"
    );
    static IN_CODE: LazyLock<Regex> =
        pattern!(r"(//|#|/\*|--)\s*(TODO|TBD|FIXME)\b|[=:]\s*\W?TBD\b");
    static DENIED: LazyLock<Regex> = pattern!(
        r#"(?ix) ( \b(no|without|(remove|delete|replace|resolve)s?)
                   ([\s(]+(the|an?|any|all|every|this|that|its|remaining|old|stale|unresolved|placeholders?[,:]?))* [\s(]+
                 | ["“] )
                 (tbd|todo|fixme)s? (([\s/,]|\bor\b|\band\b)+(tbd|todo|fixme)s?)*"#
    );
    // In a code span a marker is being spoken of, unless it is all that a field has for a value.
    static AS_VALUE: LazyLock<Regex> = pattern!(r":\s*`(?i:tbd)`");
    let severity = |text: &str| {
        if block.is_code() {
            // The code may be what a step replaces, so a marker there is less sure.
            return IN_CODE.is_match(text).then_some(Severity::Warning);
        }
        let prose = without_spans(text);
        let prose = DENIED.replace_all(&prose, "");
        if MARKER.is_match(&prose) || AS_VALUE.is_match(text) {
            return Some(Severity::Error);
        }
        VAGUE.is_match(&prose).then_some(Severity::Warning)
    };
    block
        .numbered_lines()
        .filter_map(|(line, text)| Some((line, text, severity(text)?)))
        .collect()
}

pub fn needs_a_person(lint: &mut Lint) {
    for task in &lint.plan.tasks {
        for step in &task.person_steps {
            let severity = match step.need {
                Need::ManualStep | Need::Approval => Severity::Warning,
                Need::OutsideWorkTree => Severity::Note,
            };
            lint.report(
                "needs-a-person",
                severity,
                step.line,
                format!("task {} {}: {}", task.id, step.need, step.text),
                "`plan run` leaves this to you; move it to a section after the tasks",
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::markdown::blocks;

    #[test]
    fn a_marker_is_excused_only_where_it_is_itself_denied() {
        let (error, warning) = (Some(Severity::Error), Some(Severity::Warning));
        for (text, expected) in [
            ("Delete rows older than TBD days.", error),
            ("Return no more than TBD rows.", error),
            ("Remove the TODO. The limit is TBD.", error),
            ("TODO Add retries", error),
            ("- Modify: `TBD`", error),
            ("Redis or Memcached (undecided)", error),
            ("We will decide on the format later.", warning),
            ("```\nLIMIT = TBD\n```", warning),
            ("Placeholder scan: no TBD, TODO or FIXME.", None),
            ("Search for `TBD` and \"TODO:\".", None),
        ] {
            let blocks = blocks(text);
            let found = undecided_lines(&blocks[0]).first().map(|found| found.2);
            assert_eq!(found, expected, "{text}");
        }
    }
}
