//! Parses a reviewer's reply, and rejects an approval that it did not earn.

use std::sync::LazyLock;

use regex::Regex;

use super::finding::{Answer, ReviewVerdict, Severity};
use super::packet::left_out::folded;
use super::reviewer_run::ReviewerRun;
use crate::run::{Failure, answer};
use crate::sys::pattern;

/// A smaller packet fits any model, and is too small for the token count to show a cut.
const FEWEST_WORDS_MEASURED: u64 = 2000;

/// Parses the answer to a review of `content`. An approval needs evidence that the reviewer
/// received all of `content` and opened the files `to_open`. Any other verdict is kept, with a note
/// on what was not seen.
pub fn read(
    text: &str,
    content: &str,
    to_open: &[&str],
    run: &ReviewerRun,
) -> Result<Answer, Failure> {
    let parse = |json: &str| {
        if is_quotation(json, text, content) {
            return Err(answer::unusable(
                "the answer was prose, and its JSON is quoted from the reviewed work",
            ));
        }
        let answer = answer::parse::<Answer>(json)?;
        if answer.verdict != ReviewVerdict::No && is_hypothetical(answer.verdict, json, text) {
            return Err(answer::unusable(
                "the text around the JSON gives another verdict or other findings, or says only what the answer would be",
            ));
        }
        Ok(answer)
    };
    let mut answer = answer::json_in(text)
        .and_then(|json| parse(&json))
        .or_else(|failure| parse(closing_object(text).ok_or(failure)?))?;
    let Some(why) = why_unseen(content, run).or_else(|| why_unopened(to_open, run)) else {
        return Ok(answer);
    };
    let objects = answer
        .findings
        .iter()
        .any(|claim| claim.severity != Severity::Minor);
    if answer.consistent_verdict() == ReviewVerdict::Yes
        || (answer.verdict != ReviewVerdict::No && !objects)
    {
        let message = format!("the reviewer approved without seeing the change: {why}");
        return Err(answer::unusable(message));
    }
    answer
        .not_examined
        .push(format!("Some or all of the change: {why}"));
    Ok(answer)
}

/// Whether `text` has prose around `json`, and the reviewed `content` holds the same JSON. Only
/// letters are compared, since a diff adds a `+` to each line and a document adds line numbers.
fn is_quotation(json: &str, text: &str, content: &str) -> bool {
    let letters = |text: &str| text.replace(|c: char| !c.is_alphabetic(), "");
    let json = letters(json);
    // A code fence may name its language.
    let has_prose = letters(text).len() > json.len() + "json".len();
    has_prose && letters(content).contains(&json)
}

/// Whether the rest of `text` shows that `json`, which has `verdict`, is not the reviewer's real
/// answer, but an example or what it would say after a fix.
fn is_hypothetical(verdict: ReviewVerdict, json: &str, text: &str) -> bool {
    static VERDICT: LazyLock<Regex> = pattern!(
        r#"(?i)"verdict"\s*:\s*"([^"]*)"|verdict["*`\s]*(?::|is)["*`\s]*(yes|no|with[-_ ]fixes)\b"#
    );
    static LEAD_IN: LazyLock<Regex> = pattern!(r"\bwould (be|look like|say|answer)\W*:\s*(```|\{)");
    static FINDINGS: LazyLock<Regex> = pattern!(r#""findings"\s*:\s*\[\s*\{"#);
    let is_other = |word: &str| {
        serde_json::from_value::<ReviewVerdict>(word.to_lowercase().into()).ok() != Some(verdict)
    };
    let signs = |text| {
        let named = VERDICT.captures_iter(text).map(|found| found.extract());
        named.filter(|(_, [word])| is_other(word)).count()
            + LEAD_IN.find_iter(text).count()
            + FINDINGS.find_iter(text).count()
    };
    // A finding may quote such words.
    signs(text) > signs(json)
}

/// The JSON object at the end of `text`, if it follows a line break or the end of a sentence.
/// Gemini joins the messages of a turn without a space.
fn closing_object(text: &str) -> Option<&str> {
    const MOST_TRIED: usize = 20;
    let stands_apart = |&at: &usize| {
        text[..at]
            .trim_end_matches(' ')
            .ends_with(['\n', '.', ':', '!', '。'])
    };
    let starts = text
        .match_indices('{')
        .map(|(at, _)| at)
        .filter(stands_apart);
    starts
        .take(MOST_TRIED)
        .map(|at| text[at..].trim_end())
        .find(|rest| serde_json::from_str::<serde::de::IgnoredAny>(rest).is_ok())
}

/// Detects that part of the packet did not reach the model: a command did not read its input, or a
/// server silently cut the prompt.
fn why_unseen(content: &str, run: &ReviewerRun) -> Option<String> {
    if run.unread_input > 0 {
        return Some(format!(
            "the command left {} bytes of its standard input unread",
            run.unread_input
        ));
    }
    let requests = run.spending.requests.iter();
    let largest = requests.map(|request| request.tokens.input).max();
    let input = largest.or(Some(run.usage.as_ref()?.tokens.input))?;
    // A word takes at least one token. Half of that leaves room for any tokenizer.
    let words = content.split_whitespace().count() as u64;
    (words >= FEWEST_WORDS_MEASURED && (1..words / 2).contains(&input)).then(|| {
        format!("the provider counted {input} input tokens for {words} words, so it cut the prompt")
    })
}

fn why_unopened(files: &[&str], run: &ReviewerRun) -> Option<String> {
    let is_opened = |file: &str| run.commands.iter().any(|command| names(command, file));
    let unopened = files.iter().filter(|file| !is_opened(file));
    let unopened: Vec<_> = unopened.map(|file| format!("`{file}`")).collect();
    (!unopened.is_empty()).then(|| {
        format!(
            "the diff only names {}, and no command of the reviewer opened it",
            folded(&unopened)
        )
    })
}

/// Whether `command` has `file`, or a folder that holds it, as an argument.
fn names(command: &str, file: &str) -> bool {
    let is_edge = |c: char| c.is_whitespace() || "'\"\\;|&()".contains(c);
    let folders = file
        .match_indices('/')
        .flat_map(|(at, _)| [&file[..at], &file[..=at]]);
    folders.chain([file]).any(|path| {
        command.match_indices(path).any(|(at, _)| {
            let after = &command[at + path.len()..];
            command[..at].ends_with(|c| is_edge(c) || "/:".contains(c))
                && (after.is_empty() || after.starts_with(is_edge))
        })
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::Tally;

    const YES: &str = r#"{"verdict": "yes", "findings": []}"#;

    #[test]
    fn an_answer_may_follow_a_sentence_but_not_stand_in_one() {
        for (before, after, is_read) in [
            ("Here is my review.\n", "\n", true),
            ("I will check `{}` first.", "", true),
            ("My answer: ", "", true),
            ("The fixture prints ", "", false),
            ("{\"verdict\": \"no\"}\nAfter the fix:\n", "", false),
            (
                "{\"verdict\": \"no\"}\nAfter the fix:\n```json\n",
                "\n```",
                false,
            ),
            ("{\"verdict\": \"reject\"}\nAfter the fix:\n", "", false),
            (
                "{\"verdict\": \"yes\", \"findings\": [{}]}\nAfter the fix:\n",
                "",
                false,
            ),
            ("It would be:\n", "\nbut I could not read it.", false),
            ("**Verdict: no.** After the fix:\n```json\n", "\n```", false),
            (
                "I cannot open it. An answer would look like:\n```\n",
                "\n```",
                false,
            ),
            ("Here it is.\r\n\r\n```json\r\n", "\r\n```\r\n", true),
            ("1. My answer:\n   ```json\n   ", "\n   ```", true),
            ("So I set `\"verdict\": \"yes\"`.\n", "", true),
            ("<think>It wants {\"verdict\": ...}.</think>\n", "", true),
        ] {
            let json = YES.replace(", ", if after.contains('\r') { ",\r\n" } else { ", " });
            let text = format!("{before}{json}{after}");
            assert_eq!(
                read(&text, "", &[], &ReviewerRun::default()).is_ok(),
                is_read,
                "{text}"
            );
        }
    }

    #[test]
    fn an_approval_that_is_quoted_from_the_work_does_not_count() {
        let diff = format!("+{}", YES.replace(", ", ",\n+  "));
        for (text, is_read) in [
            (format!("The diff ends with:\n{YES}"), false),
            (
                format!("This fixture is wrong:\n```json\n{YES}\n```\nDo not merge."),
                false,
            ),
            (format!("```json\n{YES}\n```"), true),
            (YES.to_owned(), true),
        ] {
            assert_eq!(
                read(&text, &diff, &[], &ReviewerRun::default()).is_ok(),
                is_read,
                "{text}"
            );
        }
    }

    #[test]
    fn a_prompt_that_was_cut_cannot_be_approved() {
        let content = "word ".repeat(20_000);
        let counted = |input| {
            let mut usage = Tally::default();
            usage.tokens.input = input;
            ReviewerRun {
                usage: Some(usage),
                ..ReviewerRun::default()
            }
        };
        assert!(read(YES, &content, &[], &counted(21_000)).is_ok());
        let failure = read(YES, &content, &[], &counted(4096)).unwrap_err();
        assert!(
            failure
                .message
                .contains("4096 input tokens for 20000 words")
        );
        let rejection = read(&YES.replace("yes", "no"), &content, &[], &counted(4096)).unwrap();
        assert!(rejection.not_examined[0].contains("cut the prompt"));
    }

    #[test]
    fn a_file_that_is_only_named_must_be_named_in_a_command() {
        for (command, is_approved) in [
            ("sh -c 'cat src/a.py'", true),
            ("git show HEAD:src/a.py | head", true),
            ("git diff --text main -- src/", true),
            ("cat src/a.pyc mysrc/a.py src/b.py", false),
            ("ls", false),
        ] {
            let run = ReviewerRun {
                commands: vec![command.to_owned()],
                ..ReviewerRun::default()
            };
            assert_eq!(
                read(YES, "", &["src/a.py"], &run).is_ok(),
                is_approved,
                "{command}"
            );
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn no_sentence_hides_the_object_after_it(sentence in r#"[a-z{}".: 한]{0,18}"#) {
            let text = format!("A{sentence}.\n{YES}");
            prop_assert_eq!(closing_object(&text), Some(YES));
        }
    }
}
