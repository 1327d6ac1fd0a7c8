//! Lists the lines of an instruction file that mention subagents.
//!
//! Codex spawns only when the user, an AGENTS.md or a skill asks for it, so these lines decide
//! whether an unattended run starts subagents. Keywords cannot tell a request from a description.
//! The reader judges each line, and only the plainest commands are called requests.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::{Regex, RegexBuilder};

/// The words for a subagent, in English and Korean.
static SUBAGENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b( sub[\s-]?agents? | spawn_agent | delegat(e|es|ed|ing|ion) | (task|agent) \s tool | agent \s teams?
            | (spawn|dispatch|launch|invoke|spin \s up|fan \s out) \s ([^\s]+ \s){0,5}? (agent|reviewer|explorer|implementer)s?
            | (another|second|parallel|background|child|worker|helper|separate|fresh|several|multiple|cheaper
              |review|research|explorer|specialist) \s agents? )\b
        | `[^`\s]+` \s (agent\b|에이전트)
        | (서브|하위|보조|병렬|별도|다른|여러|리뷰어?|탐색|워커|백그라운드) \s* 에이전트 | 에이전트 \s* (에게|한테) | 위임",
    )
});

/// A line that plainly forbids subagents is not worth listing.
static PROHIBITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(never | do \s not | don['’]t | must \s not) \s+ (use|spawn|delegate|dispatch|launch|start|call)\b
        | (사용|위임|생성|스폰) \s* (하지 \s* (마|말|않) | 금지)",
    )
});

/// A sentence such as "Use subagents for searches."
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(^|[.,:]\s) [^a-z가-힣]* (always \s)?
          ( (use|prefer|launch) \s ((an?|the|one|parallel|multiple|fresh|separate) \s)*
            (sub[\s-]?agents? | `[^`\s]+` \s agent) ( \s (for|to|when|whenever|per|in|before|after|[a-z]+ly)\b | [.,:] | $ )
          | (spawn|dispatch|delegate) \s [^.]*? \b(sub-?)?agents?\b )
        | 에이전트 [^.]*? (위임한다|위임하라|위임하세요|맡긴다)",
    )
});

/// Any of these words may reverse or limit a command.
static RESTRICTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(not|never|no|cannot|avoid|without|forbidden|prohibited|disabled|only)\b | n['’]ts?\b | [❌🚫]
        | 지 \s* (마|말|않) | 금지 | 없이 | 때만 | 경우에만",
    )
});

#[derive(Debug)]
pub struct Mention {
    /// The words that name subagents, as offsets in the file.
    pub span: Range<usize>,
    /// The line is a plain command to start subagents. Other lines may ask for them too.
    pub is_request: bool,
}

/// At most one for each line. A line that says to use one of `presets`, named as code, counts too.
pub fn mentions(markdown: &str, presets: &[&str]) -> Vec<Mention> {
    static LIST_ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s* ([-*+] | [0-9]+\.) \s"));
    static USE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b(use|ask|call|spawn)\b | 사용 | 호출"));
    let names = Vec::from_iter(presets.iter().map(|name| format!("`{name}`")));
    let skipped = skipped_ranges(markdown);
    let mut found = Vec::new();
    // The heading or unfinished sentence that the next line continues, such as "Never:".
    let mut introduction = "";
    let mut end = 0;
    for whole_line in markdown.split_inclusive('\n') {
        let (start, line) = (end, whole_line.trim_end());
        end += whole_line.len();
        let preset_name = || {
            let span = |name: &String| line.find(name).map(|at| at..at + name.len());
            names.iter().find_map(span).filter(|_| USE.is_match(line))
        };
        let words = SUBAGENT.find(line).map(|words| words.range());
        if let Some(words) = words.or_else(preset_name)
            && !PROHIBITION.is_match(line)
            && !skipped
                .iter()
                .any(|range| range.contains(&(start + words.start)))
        {
            let is_restricted = RESTRICTION.is_match(line) || RESTRICTION.is_match(introduction);
            found.push(Mention {
                span: start + words.start..start + words.end,
                is_request: COMMAND.is_match(line) && !is_restricted,
            });
        }
        if !line.is_empty() && !LIST_ITEM.is_match(line) {
            introduction = if line.ends_with('.') { "" } else { line };
        }
    }
    found
}

/// Headings, code blocks and front matter, which hold titles, examples and settings.
fn skipped_ranges(markdown: &str) -> Vec<Range<usize>> {
    let events = Parser::new_ext(markdown, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS);
    let range = |(event, range)| match event {
        Event::Start(Tag::Heading { .. } | Tag::CodeBlock(_) | Tag::MetadataBlock(_)) => {
            Some(range)
        }
        _ => None,
    };
    events.into_offset_iter().filter_map(range).collect()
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
    CLEAN.is_match(markdown)
}

/// Compiles a pattern that ignores case, and in which white space is only layout. Word boundaries
/// and spaces are ASCII, which keeps the regex engine fast on Korean text.
fn pattern(source: &str) -> Regex {
    let source = source
        .replace(r"\b", r"(?-u:\b)")
        .replace(r"\s", "[[:space:]]");
    RegexBuilder::new(&source)
        .ignore_whitespace(true)
        .case_insensitive(true)
        .build()
        .expect("the patterns are constants, and the tests compile each of them")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const EXAMPLES: &str = include_str!("../../../tests/fixtures/delegation/examples.tsv");
    const HELD_OUT: &str = include_str!("../../../tests/fixtures/delegation/held-out.tsv");

    /// The passages of `set` with `label`, each with its mentions. A line of a set is `+` or `-`, a
    /// tab, and Markdown in which `\n` stands for a line break.
    fn labelled<'a>(set: &'a str, label: &str) -> Vec<(&'a str, Vec<Mention>)> {
        let texts = set.lines().filter_map(|line| line.strip_prefix(label));
        texts
            .map(str::trim)
            .map(|text| (text, mentions(&text.replace("\\n", "\n"), &["code_mapper"])))
            .collect()
    }

    /// docs/check.md quotes these shares as minimums, so a better list passes too.
    #[test]
    fn most_requests_are_listed() {
        for set in [EXAMPLES, HELD_OUT] {
            let requests = labelled(set, "+");
            let listed = requests.iter().filter(|(_, found)| !found.is_empty());
            let (listed, all) = (listed.count(), requests.len());
            assert!(all > 30 && listed * 5 >= all * 4, "{listed} of {all}");
        }
    }

    #[test]
    fn no_description_or_prohibition_is_called_a_request() {
        let others = [EXAMPLES, HELD_OUT].map(|set| labelled(set, "-"));
        assert!(others.iter().all(|passages| !passages.is_empty()));
        for (text, found) in others.iter().flatten() {
            assert!(found.iter().all(|mention| !mention.is_request), "{text}");
        }
    }

    #[test]
    fn a_plain_command_is_a_request_and_an_example_is_not_listed() {
        let text = "## Subagents\r\n\r\n```\r\nUse subagents.\r\n```\r\nTest first. Then,\r\nspawn a debugging agent.\r\n";
        let found = mentions(text, &[]);
        let found = found
            .iter()
            .map(|it| (&text[it.span.clone()], it.is_request));
        assert_eq!(Vec::from_iter(found), [("spawn a debugging agent", true)]);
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
        fn a_mention_is_part_of_one_line(
            text in "(use |subagents|spawn |`é`|do not |서브에이전트|에 |위임|한다|[ ,.:*`|-]|\r?\n){0,24}",
        ) {
            for Mention { span, .. } in mentions(&text, &["é"]) {
                prop_assert!(text.get(span).is_some_and(|words| !words.contains('\n')));
            }
        }
    }
}
