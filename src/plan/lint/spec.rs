//! The plan against its spec: requirements that no task mentions, and length.
//!
//! The comparison is by words, so it finds what was forgotten and not what was misunderstood.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use super::Lint;
use crate::check::Severity;
use crate::plan::markdown::{self, Kind, excerpt};
use crate::plan::{Spec, pattern};

/// A plan is far longer than its spec at this many times the words, if it is also long in itself.
const FAR_LONGER: usize = 5;
const SHORT_PLAN_WORDS: usize = 400;

struct Requirement {
    line: usize,
    text: String,
}

pub fn missing(lint: &mut Lint) {
    let help = "link it with `**Spec:** PATH`, or pass `--spec PATH`";
    let (severity, line, message) = match &lint.plan.spec {
        Some(link) => (
            Severity::Warning,
            link.line,
            format!("the spec `{}` was not found", link.target),
        ),
        None => (Severity::Note, 1, "the plan links no spec".into()),
    };
    lint.report(
        "no-spec",
        severity,
        line,
        format!("{message}, so no requirement was checked"),
        help,
    );
}

pub fn length(lint: &mut Lint, spec: &Spec) {
    let [plan, spec] = [&lint.plan.text, &spec.text].map(|text| text.split_whitespace().count());
    if plan > SHORT_PLAN_WORDS && plan > spec * FAR_LONGER {
        lint.report(
            "long-plan",
            Severity::Warning,
            lint.plan.spec.as_ref().map_or(1, |link| link.line),
            format!("the plan is far longer than its spec: {plan} words to {spec}"),
            "keep signatures and tests and leave the bodies to the implementer; move new decisions to the spec",
        );
    }
}

pub fn coverage(lint: &mut Lint, spec: &Spec) {
    static ID: LazyLock<Regex> = pattern!(r"^\W*([A-Z]{1,4}-?[0-9]+(?:\.[0-9]+)*)\s*[:.)\]]");
    let plan = lint.plan;
    let requirements = requirements(&spec.text);
    if requirements.is_empty() {
        let message = "no requirement was recognised in the spec".into();
        let help = "write them as list items, or as sentences with \"must\"";
        lint.report_in(
            &spec.path,
            "uncovered-requirement",
            Severity::Note,
            1,
            message,
            help,
        );
    }
    // Each implementer gets its task and the global constraints, so those are what must say it.
    let constraints = plan
        .constraints
        .as_ref()
        .map_or("", |section| &section.text);
    let briefs: Vec<_> = plan
        .tasks
        .iter()
        .map(|task| format!("{}\n{constraints}", task.text))
        .collect();
    let said: Vec<_> = briefs.iter().map(|brief| stems(brief)).collect();
    let asked: Vec<_> = requirements
        .iter()
        .map(|requirement| stems(&requirement.text))
        .collect();
    let mut uses: HashMap<&str, u32> = HashMap::new();
    for stem in asked.iter().flatten() {
        *uses.entry(stem).or_default() += 1;
    }
    // A word that many requirements share says little about any one of them.
    let weight = |stem: &String| 1.0 / f64::from(uses[stem.as_str()]);
    for (requirement, asked) in requirements.iter().zip(&asked) {
        let is_mostly_in = |said: &BTreeSet<String>| {
            let (there, missing): (Vec<_>, Vec<_>) =
                asked.iter().partition(|stem| said.contains(*stem));
            missing.is_empty()
                || there.into_iter().map(weight).sum::<f64>()
                    > missing.into_iter().map(weight).sum()
        };
        let is_cited = |id: regex::Captures| briefs.iter().any(|brief| cites(brief, &id[1]));
        if !said.iter().any(is_mostly_in) && !ID.captures(&requirement.text).is_some_and(is_cited) {
            lint.report_in(
                &spec.path,
                "uncovered-requirement",
                Severity::Warning,
                requirement.line,
                format!("no task mentions: {}", excerpt(&requirement.text)),
                "add it to a task or to the Global Constraints, or list it under the spec's non-goals",
            );
        }
    }
}

fn cites(text: &str, id: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '.'))
        .any(|word| word.trim_end_matches('.') == id)
}

/// List items, and sentences that oblige, outside the sections that only give context.
fn requirements(spec: &str) -> Vec<Requirement> {
    static CONTEXT: LazyLock<Regex> = pattern!(
        r"(?i)non.?goals?|out.of.scope|not in scope|background|motivation|context$|problems?$|alternatives?|rejected|future|follow.?ups?|open questions|references|risks|contents|current (state|behaviou?r)"
    );
    static OBLIGES: LazyLock<Regex> = pattern!(
        r"(?i)\b(must|shall|should|never|has to|needs to|required to)\b|야\s*(한다|합니다)"
    );
    static SENTENCE: LazyLock<Regex> = pattern!(r"(?s)\S.*?(?:[.!?]\s|$)");
    static METADATA: LazyLock<Regex> = pattern!(r"(?i)^(date|status|authors?|owner|revised):");
    let mut found = Vec::new();
    let mut skipped_level = None;
    let mut under_requirements = false;
    for block in markdown::blocks(spec) {
        match block.kind {
            Kind::Heading(level) if skipped_level.is_none_or(|skipped| level <= skipped) => {
                skipped_level = (level > 1 && CONTEXT.is_match(&block.text)).then_some(level);
                under_requirements = level > 1 && block.text.to_lowercase().contains("requirement");
            }
            _ if skipped_level.is_some()
                || block.text.ends_with(':')
                || METADATA.is_match(&block.text) => {}
            Kind::Item(_) | Kind::Step => found.push(Requirement {
                line: block.line,
                text: block.text,
            }),
            Kind::Paragraph | Kind::Row => {
                let sentences = SENTENCE.find_iter(&block.text);
                found.extend(
                    sentences
                        .filter(|sentence| {
                            under_requirements || OBLIGES.is_match(sentence.as_str())
                        })
                        .map(|sentence| Requirement {
                            line: block.line + block.text[..sentence.start()].matches('\n').count(),
                            text: sentence.as_str().to_owned(),
                        }),
                );
            }
            Kind::Heading(_) | Kind::Code { .. } => {}
        }
    }
    found
}

/// The words that carry meaning, cut so that `exports`, `exporting` and `exportCsv` meet.
fn stems(text: &str) -> BTreeSet<String> {
    static WORD: LazyLock<Regex> =
        pattern!(r"[A-Z]?[a-z]{3,}|[A-Z]{2,}|[0-9]{2,}|[\p{L}&&[^\p{ASCII}]]{2,}");
    const FILLER: &str = "all also and any are been both but can does each every for from has have into its may \
        must need needs never not one only same shall should such support supports than that the their them then \
        there these they this use used uses via was when where which while will with without";
    let words = WORD
        .find_iter(text)
        .map(|word| word.as_str().to_lowercase());
    let stem = |word: String| {
        let bare = ["ing", "ed", "es", "s", "e"]
            .iter()
            .find_map(|end| word.strip_suffix(end).filter(|bare| bare.len() > 2));
        // Korean puts its particles after the stem, which mostly has two syllables.
        let length = if word.starts_with(|c| ('가'..='힣').contains(&c)) {
            2
        } else {
            5
        };
        bare.unwrap_or(&word).chars().take(length).collect()
    };
    words
        .filter(|word| !FILLER.split(' ').any(|filler| filler == word))
        .map(stem)
        .collect()
}
