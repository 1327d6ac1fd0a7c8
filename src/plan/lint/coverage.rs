//! Finds the spec's requirements that the plan leaves out.
//!
//! Only ids and code names are looked up. Whether different words mean the same thing takes
//! judgement, which is left to `review --plan`.

use std::collections::HashSet;
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;
use serde::Serialize;

use super::{Lint, Rule};
use crate::plan::markdown::{self, BlockKind, excerpt, spans, without_spans};
use crate::plan::{Spec, names};
use crate::sys::pattern;

/// More than this many are reported as one: the plan is then likely to cover a part of its spec.
const MOST_LISTED: usize = 5;

#[derive(Debug, Serialize)]
pub struct Coverage {
    pub requirements: usize,
    /// Those with an id or a name that could be looked up in the plan.
    pub compared: usize,
}

struct Requirement {
    line: usize,
    text: String,
    /// It has a word such as "must", or is under a requirements heading. Other list items may be
    /// background.
    is_explicit: bool,
}

pub fn check(lint: &mut Lint, spec: &Spec) -> Coverage {
    let requirements = requirements(&spec.text);
    let plan = Vocabulary::of(&lint.plan.text);
    // A plan need not cite ids. But if it cites some, the missing ones are likely gaps.
    let cites_ids = requirements
        .iter()
        .filter_map(Requirement::id)
        .any(|id| plan.cites(id));
    let mut compared = 0;
    let mut absent = Vec::new();
    for requirement in &requirements {
        let (id, names) = (requirement.id().filter(|_| cites_ids), requirement.names());
        if id.is_none() && names.is_empty() {
            continue;
        }
        compared += 1;
        if !id.is_some_and(|id| plan.cites(id)) && !names.iter().any(|name| plan.has(name)) {
            absent.push((requirement, id, names));
        }
    }
    // A name that the code has already describes what is there, and may need no task.
    let in_code = lint.find_in_code(absent.iter().flat_map(|(.., names)| names).copied());
    let missing: Vec<_> = absent
        .into_iter()
        .filter_map(|(requirement, id, names)| {
            let new = names.into_iter().find(|name| !in_code.contains(*name));
            Some((requirement, id.or(new)?))
        })
        .collect();
    report(lint, spec, &missing);
    Coverage {
        requirements: requirements.len(),
        compared,
    }
}

fn report(lint: &mut Lint, spec: &Spec, missing: &[(&Requirement, &str)]) {
    if missing.len() <= MOST_LISTED {
        for (requirement, _) in missing {
            let message = format!("no task mentions: {}", excerpt(&requirement.text));
            lint.report(Rule::UncoveredRequirement, requirement.line, message)
                .in_file(&spec.path);
        }
        return;
    }
    let keys: IndexSet<_> = missing.iter().map(|(_, key)| format!("`{key}`")).collect();
    let message = format!(
        "no task mentions {} requirements, which name {}",
        missing.len(),
        Vec::from_iter(keys).join(", ")
    );
    let help = "add them to tasks, unless another plan covers that part of the spec";
    lint.report(Rule::UncoveredRequirement, missing[0].0.line, message)
        .with_help(help)
        .in_file(&spec.path);
}

impl Requirement {
    fn id(&self) -> Option<&str> {
        static ID: LazyLock<Regex> = pattern!(r"^\W*([A-Z]{1,4}-?[0-9]+(?:\.[0-9]+)*)\s*[:.)\]]");
        Some(ID.captures(&self.text)?.get(1)?.as_str())
    }

    /// The flags and identifiers that the requirement asks for. Examples and prohibitions ask for
    /// none.
    fn names(&self) -> Vec<&str> {
        static FLAG: LazyLock<Regex> = pattern!(r"(?:^|\s)(--[a-z][\w-]*)");
        static NOT_ASKED: LazyLock<Regex> = pattern!(
            r"(?i)\b(no|not|never|without|instead of|rather than|unchanged|existing|already|today|currently|example|such as|like|may|could|later)\b|\be\.g\.|n't\b"
        );
        static ADDS: LazyLock<Regex> = pattern!(r"(?i)^\W*((add|create|expose|new)\b|$)");
        static NOT_NEW: LazyLock<Regex> =
            pattern!(r"(?i)\b(unchanged|removed|deleted|dropped|currently|already)\b");
        let Some((before, _)) = self.text.split_once('`') else {
            return Vec::new();
        };
        if !(self.is_explicit || ADDS.is_match(before))
            || NOT_ASKED.is_match(before)
            || NOT_NEW.is_match(&without_spans(&self.text))
        {
            return Vec::new();
        }
        let name = |span| match FLAG.captures(span) {
            Some(flag) => Some(flag.get(1)?.as_str()),
            None => names::identifier(span),
        };
        spans(&self.text).filter_map(name).collect()
    }
}

/// What a plan says, in forms that can be looked up.
struct Vocabulary<'a> {
    words: HashSet<&'a str>,
    letters: String,
}

impl<'a> Vocabulary<'a> {
    fn of(text: &'a str) -> Self {
        let words = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '–' | '.'));
        Self {
            words: words.map(|word| word.trim_end_matches('.')).collect(),
            letters: letters(text),
        }
    }

    /// Whether the plan has the id, or a range such as `R1-R4` that holds it.
    fn cites(&self, id: &str) -> bool {
        let prefix = id.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = |text: &str| {
            text.strip_prefix(prefix)
                .unwrap_or(text)
                .parse::<u32>()
                .ok()
        };
        let holds = |word: &&str| {
            let (first, last) = word.strip_prefix(prefix)?.split_once(['-', '–'])?;
            Some((number(first)?..=number(last)?).contains(&number(id)?))
        };
        self.words.contains(id) || self.words.iter().any(|word| holds(word) == Some(true))
    }

    /// Each language spells a name in its own way: `--dry-run`, `dry_run`, `DryRun`.
    fn has(&self, name: &str) -> bool {
        self.letters.contains(&letters(name))
    }
}

fn letters(text: &str) -> String {
    text.to_lowercase().replace(['_', '-'], "")
}

/// List items and sentences with a word such as "must", outside the sections that only give
/// context.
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
            BlockKind::Heading(level) if skipped_level.is_none_or(|skipped| level <= skipped) => {
                skipped_level = (level > 1 && CONTEXT.is_match(&block.text)).then_some(level);
                under_requirements = level > 1 && block.text.to_lowercase().contains("requirement");
            }
            _ if skipped_level.is_some()
                || block.text.ends_with(':')
                || METADATA.is_match(&block.text) => {}
            BlockKind::Item(_) | BlockKind::Step => found.push(Requirement {
                line: block.line,
                is_explicit: under_requirements || OBLIGES.is_match(&block.text),
                text: block.text,
            }),
            BlockKind::Paragraph | BlockKind::Row => {
                let sentences = SENTENCE.find_iter(&block.text);
                found.extend(
                    sentences
                        .filter(|sentence| {
                            under_requirements || OBLIGES.is_match(sentence.as_str())
                        })
                        .map(|sentence| Requirement {
                            line: block.line + block.text[..sentence.start()].matches('\n').count(),
                            text: sentence.as_str().to_owned(),
                            is_explicit: true,
                        }),
                );
            }
            BlockKind::Heading(_) | BlockKind::Code { .. } => {}
        }
    }
    found
}
