//! Finds the sentences of an instruction file that ask an agent to start subagents.
//!
//! Codex tells its model to spawn only when the user, an AGENTS.md or a skill asks for it, so
//! these sentences decide whether an unattended run fans out. The test is grammatical, not a
//! keyword search: descriptions and prohibitions use the same words as requests.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::prose::{Sentence, sentences};
use super::{english, korean, pattern};

/// The place of each request: from its key phrase to the end of its sentence. The name of one of
/// `presets`, written as code, counts as an agent.
pub fn requests(markdown: &str, presets: &[&str]) -> Vec<Range<usize>> {
    let masked = presets.iter().fold(markdown.to_owned(), |text, name| {
        text.replace(
            &format!("`{name}`"),
            &format!("`{}`", "_".repeat(name.len())),
        )
    });
    let place = |sentence: Sentence| {
        let at = if korean::is_korean(&sentence.text) {
            korean::request(&sentence.text)
        } else {
            english::request(&sentence.text)
        }?;
        let forbidden =
            english::forbids_list(&sentence.lead) || korean::forbids_list(&sentence.lead);
        (!forbidden).then(|| sentence.start + at..sentence.start + sentence.text.len())
    };
    sentences(&masked).into_iter().filter_map(place).collect()
}

/// The first sentence that speaks of subagents at all, unless any of them speaks against them.
pub fn first_mention(markdown: &str) -> Option<Range<usize>> {
    static TOPIC: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\bsub[\s-]?agent | \btask \s tool | ^delegation\b | (서브|하위) \s* 에이전트")
    });
    let mut mentions = sentences(markdown);
    mentions.retain(|sentence| TOPIC.is_match(&sentence.text));
    let is_negative = |sentence: &Sentence| {
        [&sentence.text, &sentence.lead]
            .iter()
            .any(|text| english::is_negative(text) || korean::is_negative(text))
    };
    let first = mentions
        .first()
        .filter(|_| !mentions.iter().any(is_negative))?;
    Some(first.start..first.start + first.text.len())
}

/// Whether the text asks anywhere, examples included, for children without the parent's history.
pub fn asks_for_clean_context(markdown: &str) -> bool {
    static CLEAN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"fork_turns [^\n]{0,16} none | fork_context [^\n]{0,16} false
            | (clean|fresh|empty|isolated) [\s-]+ ((sub-?)?agent \s+)? (context|conversation|history)
            | (without|no|not \s+ (pass|share|copy|inherit)|never \s+ (pass|share|copy|inherit))
              \s+ ((the|your|any|its|parent'?s?|full|whole) \s+)* (conversation|chat \s+ history)
            | (not|n't|never) \s+ fork \s+ (the \s+ |your \s+)? (conversation|context|history)
            | (새|새로운|깨끗한|빈|독립된|독립적인) \s* (컨텍스트|맥락|문맥)
            | (대화|히스토리) \s* (기록|내역|이력)? (을|를|은|는)? \s* (없이|(넘기|전달하|상속하|포크하)지)",
        )
    });
    CLEAN.is_match(&markdown.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The passages of a labelled set that are judged wrongly. A line is `+` or `-`, a tab, and
    /// Markdown in which `\n` stands for a line break.
    fn misjudged(set: &str) -> Vec<&str> {
        let wrong = |line: &&str| {
            let (label, text) = line.split_once('\t').unwrap();
            requests(&text.replace("\\n", "\n"), &["code_mapper"]).is_empty() == (label == "+")
        };
        set.lines()
            .filter(|line| !line.starts_with('#'))
            .filter(wrong)
            .collect()
    }

    #[test]
    fn judges_the_labelled_examples() {
        let wrong = misjudged(include_str!(
            "../../../tests/fixtures/delegation/examples.tsv"
        ));
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }

    /// docs/check.md quotes these counts.
    #[test]
    fn keeps_its_record_on_passages_that_it_was_not_fitted_to() {
        let wrong = misjudged(include_str!(
            "../../../tests/fixtures/delegation/held-out.tsv"
        ));
        let missed = wrong.iter().filter(|line| line.starts_with('+')).count();
        assert_eq!(
            (missed, wrong.len() - missed),
            (5, 1),
            "{}",
            wrong.join("\n")
        );
    }

    #[test]
    fn points_at_the_line_of_the_request_within_a_paragraph() {
        let text =
            "Run the tests first. If they do not pass,\nspawn a debugging agent. Then commit.\n";
        let found: Vec<_> = requests(text, &[])
            .into_iter()
            .map(|span| &text[span])
            .collect();
        assert_eq!(found, ["spawn a debugging agent."]);
    }

    #[test]
    fn knows_a_request_for_a_clean_context() {
        for text in [
            "Pass `fork_turns: \"none\"`.",
            "Give each child a fresh context.",
            "Do not fork the conversation.",
            "대화 기록 없이 띄운다.",
        ] {
            assert!(asks_for_clean_context(text), "{text}");
        }
        for text in [
            "Pass fork_turns: \"all\".",
            "Keep the main context clean.",
            "Fork the repository.",
        ] {
            assert!(!asks_for_clean_context(text), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn spans_lie_on_character_boundaries(
            text in "(use |subagents|do not |서브에이전트|에 |위임|한다|é|[ ,.:*`|-]|\n){0,24}",
        ) {
            for span in requests(&text, &[]) {
                prop_assert!(text.get(span).is_some());
            }
        }
    }
}
