//! Lines that leave a decision to the implementer, and steps that no unattended agent may take.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{Lint, Rule};
use crate::plan::markdown::{BlockKind, MarkdownBlock, excerpt, without_quotations};
use crate::plan::task::{Need, Task};
use crate::rule::Severity;
use crate::sys::pattern;

pub fn leaves_open(task: &Task) -> bool {
    task.blocks
        .iter()
        .any(|block| !undecided_lines(block).is_empty())
}

pub fn undecided(lint: &mut Lint) {
    static SELF_REVIEW: LazyLock<Regex> = pattern!(r"(?i)\bself.?(review|check)|placeholder");
    let plan = lint.plan;
    let of_tasks = plan.lines_of_tasks();
    let first_task = plan.tasks.first().map_or(0, |task| task.line);
    // The level of the heading, while we are in a section that reviews the plan's own wording.
    let mut self_review = None;
    for block in &plan.blocks {
        let is_in_task = of_tasks.contains(&block.line);
        if let BlockKind::Heading(level) = block.kind
            && self_review.is_none_or(|open| level <= open)
        {
            self_review = (level > 1 && SELF_REVIEW.is_match(&block.text)).then_some(level);
        }
        if self_review.is_some() && !is_in_task {
            continue;
        }
        // A question in a closing section may be meant to stay open.
        let is_binding = is_in_task || block.line < first_task;
        for (line, text, severity) in undecided_lines(block) {
            lint.report(
                Rule::Undecided,
                line,
                format!("this is not decided: {}", excerpt(text)),
            )
            .with_severity(if is_binding {
                severity
            } else {
                Severity::Warning
            });
        }
    }
}

fn undecided_lines(block: &MarkdownBlock) -> Vec<(usize, &str, Severity)> {
    static IN_CODE: LazyLock<Regex> =
        pattern!(r"(//|#|/\*|--)\s*(TODO|TBD|FIXME)\b|[=:]\s*\W?TBD\b");
    // A marker in a code span is only being mentioned, unless it is a field's whole value.
    static AS_VALUE: LazyLock<Regex> = pattern!(r"^[\w ]+:\s*`(?i:tbd)`\W*$");
    static SENTENCE: LazyLock<Regex> = pattern!(r"(?s)\S.*?(?:[.!?;](?:\s|$)|$)");
    let lines = block.numbered_lines();
    if block.is_code() {
        // The code may be what a step replaces, so a marker there is not certain.
        let marked = lines.filter(|(_, text)| IN_CODE.is_match(text));
        return marked
            .map(|(line, text)| (line, text, Severity::Warning))
            .collect();
    }
    // A sentence is judged whole, since editors wrap it at any word.
    let prose = without_quotations(&block.text);
    let mut worst = BTreeMap::new();
    for sentence in SENTENCE.find_iter(&prose) {
        if let Some((at, severity)) = left_open(&sentence.as_str().replace('\n', " ")) {
            let line = block.line + prose[..sentence.start() + at].matches('\n').count();
            let kept = worst.entry(line).or_insert(severity);
            if severity == Severity::Error {
                *kept = severity;
            }
        }
    }
    let judge = |(line, text)| {
        let as_value = AS_VALUE.is_match(text).then_some(Severity::Error);
        Some((line, text, as_value.or(worst.get(&line).copied())?))
    };
    lines.filter_map(judge).collect()
}

/// The position at which `sentence` leaves something undecided. It is an error only if a marker
/// such as TBD replaces a value or a step, and the sentence is not about such markers.
fn left_open(sentence: &str) -> Option<(usize, Severity)> {
    static MARKER: LazyLock<Regex> = pattern!(
        r"(?x) \b(?i:tbd|t\.b\.d)\b | \bTB[AC]\b | (^|\s)\?\?\?($|[\s.,)]) | 미정\b
        | (^|[:(\[]\s*)(TODO|FIXME)\s*($|[:(\])—.]) | (^|[:(\[]\s*)(TODO|FIXME)\ [A-Z]
        | (?i: ( \bto\ be\ (decided|determined|defined|confirmed) | \bfill\ in\ (the\ )?(details(\ later)?|later)
               | \b(implement|decide|figure\ out)(\ this|\ it)?\ later | \bfigure\ (this|it)\ out\ later
               | \bnot\ (yet\ decided|decided\ yet) | (\(|:\ |\bstill\ )undecided ) \s*($|[.;)]) )"
    );
    static VAGUE: LazyLock<Regex> = pattern!(
        r"(?ix) \b(appropriate|proper|suitable)\ (error\ handling|validation)\b
        | \bhandle\ (the\ |all\ |any\ )?(edge\ cases|errors)(\s*$|\.|\ (as\ needed|appropriately))
        | \badd\ (validation|error\ handling)(\s*$|\.|\ as\ needed) | \bwrite\ tests\ for\ the\ above\b
        | \b(similar\ to|same\ as)\ task\ \d | \bas\ appropriate\b | ^todo: | :\s*todo\W*$ | ^xxx\b
        | \bto\ be\ (decided|determined)\b | \bnot\ (yet\ decided|decided\ yet)\b | (?-i:\b(TODO|FIXME):)
        | \b(decide|choose|pick|figure\ out)\b[^.,;]{0,40}\blater\b | [\[<](placeholder|fill\ in)\b"
    );
    static ABOUT_MARKERS: LazyLock<Regex> = pattern!(
        r"(?ix) \b(placeholders?|markers?|tbds|todos)\b | \b(tbd|todo|fixme)\W+((or|and)\W+)?(tbd|todo|fixme)\b
        | \b(no|not|never|zero|without|nothing\ (is\ )?(left|marked)(\ as)?|free\ of|(remove|delete|replace|resolve)[sd]?|(search|scan|grep|check)\w*(\ \w+)?\ for)
          ([\s(]+(the|an?|any|all|every|this|that|its|leave|left|open|remaining|old|stale|unresolved))*
          [\s(]+(tbd|todo|fixme|implement|decide|fill|appropriate|proper|similar)\b"
    );
    static MAY_BE_MENTION: LazyLock<Regex> = pattern!(
        r"(?i)\b(no|not|none|never|nothing|if|unless|comments?|labels?|status|strings?|text|words?|shows?|displays?|prints?|renders?|returns? the|marked|says|reads)\b|n't\b"
    );
    if ABOUT_MARKERS.is_match(sentence) {
        return None;
    }
    let Some(marker) = MARKER.find(sentence) else {
        return Some((VAGUE.find(sentence)?.start(), Severity::Warning));
    };
    let rest = format!(
        "{} {}",
        &sentence[..marker.start()],
        &sentence[marker.end()..]
    );
    let is_certain =
        marker.start() == 0 || !MAY_BE_MENTION.is_match(&rest.replace("no more than", ""));
    let severity = if is_certain {
        Severity::Error
    } else {
        Severity::Warning
    };
    let indent = marker.len() - marker.as_str().trim_start().len();
    Some((marker.start() + indent, severity))
}

pub fn needs_a_person(lint: &mut Lint) {
    for task in &lint.plan.tasks {
        for step in &task.person_steps {
            let severity = match step.need {
                Need::ManualStep | Need::Approval => Severity::Warning,
                Need::OutsideWorkTree => Severity::Note,
            };
            lint.report(
                Rule::NeedsAPerson,
                step.line,
                format!("task {} {}: {}", task.id, step.need, step.text),
            )
            .with_severity(severity);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::markdown::blocks;

    #[test]
    fn a_marker_is_an_error_only_where_it_stands_for_a_decision() {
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
            ("No open markers (\"TBD\", \"decide later\").", None),
            ("No TBD, TODO, or\n'implement later' found.", None),
            ("Do not implement later stages first.", None),
            ("Set it to 0 and log a TODO\nin the tracker.", None),
            ("TODO hygiene is out of scope.", None),
            ("Nothing is left TBD.", None),
            ("The cell shows TBD until a date is set.", warning),
            ("The type has to be determined by the server.", warning),
            ("The retry limit is to be decided.", error),
            ("Search for `TBD` and \"TODO:\".", None),
        ] {
            let blocks = blocks(text);
            let found = undecided_lines(&blocks[0]).first().map(|found| found.2);
            assert_eq!(found, expected, "{text}");
        }
    }
}
