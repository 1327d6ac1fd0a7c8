//! The commands that a task tells its implementer to run, and what each is expected to do.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::plan::markdown::{MarkdownBlock, spans, without_spans};
use crate::sys::pattern;

/// A `Run:` line, or the code block that follows one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct RunLine {
    pub line: usize,
    /// Shell text as the plan wrote it. A code block may hold several lines.
    pub command: String,
    pub expected: Expected,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Expected {
    Pass,
    /// Such as a test that is run before the code is written.
    Fail,
    /// The plan describes the output, so the exit status may say nothing: `grep` with "no output".
    Output,
    Unstated,
}

pub fn run_lines(blocks: &[MarkdownBlock]) -> Vec<RunLine> {
    let mut reader = CommandReader::default();
    for block in blocks {
        if block.is_code() {
            reader.code(block);
        } else {
            for (line, text) in block.numbered_lines() {
                reader.prose(line, text);
            }
        }
    }
    reader.found.into_iter().map(|(_, run)| run).collect()
}

#[derive(Default)]
struct CommandReader {
    /// Each with the number of its step.
    found: Vec<(Option<u32>, RunLine)>,
    /// The commands from this position on have had no `Expected:` yet.
    unanswered: usize,
    step: Option<u32>,
    /// What the step's title expects, as in "Run the test to see it fail".
    step_expects: Option<Expected>,
    awaits_code: bool,
}

impl CommandReader {
    fn code(&mut self, block: &MarkdownBlock) {
        if std::mem::take(&mut self.awaits_code) {
            self.add(block.line, block.text.clone());
        }
    }

    fn prose(&mut self, line: usize, text: &str) {
        static STEP: LazyLock<Regex> = pattern!(r"(?i)^step\s*([0-9]{1,6})\w?\s*[:.—–-]?\s*");
        static RUN: LazyLock<Regex> = pattern!(r"(?i)^(then\s+)?(re-?)?run\b");
        static EXPECTED: LazyLock<Regex> =
            pattern!(r"(?i)(^|\s)expect(ed)?( result| output)?\s*[:：]");
        let mut text = text.trim();
        let title = STEP.captures(text);
        if let Some(title) = &title {
            text = &text[title[0].len()..];
            self.step = title[1].parse().ok();
            self.step_expects = Some(expectation(text)).filter(|&it| it != Expected::Output);
            self.unanswered = self.found.len();
            self.awaits_code = false;
        }
        let (instruction, expected) = match EXPECTED.find(text) {
            Some(found) => (&text[..found.start()], Some(&text[found.end()..])),
            None => (text, None),
        };
        if RUN.is_match(instruction) {
            self.instruction(line, instruction, title.is_some());
        } else if !instruction.ends_with(':') {
            self.awaits_code = false;
        }
        if let Some(expected) = expected {
            for (_, run) in &mut self.found[self.unanswered..] {
                run.expected = expectation(expected);
            }
            self.unanswered = self.found.len();
            self.awaits_code = false;
        }
    }

    /// Reads a line that begins with "Run".
    fn instruction(&mut self, line: usize, text: &str, is_title: bool) {
        static INLINE: LazyLock<Regex> = pattern!(
            r"(?i)^(?:then\s+)?(?:re-?)?run(?:\s*\((?:from|in)\s+`([^`]+)`\))?\s*[:：]?\s*`([^`]+)`(.*)"
        );
        static FOLDER: LazyLock<Regex> = pattern!(r"(?i)\b(?:from|in|inside)\s+`([^`]+)`");
        static REPEAT: LazyLock<Regex> =
            pattern!(r"(?i)\bstep\s+([0-9]{1,6})\b|\bsame\s+(\w+\s+)?(command|tests?)\b");
        self.awaits_code = false;
        if let Some(found) = INLINE.captures(text) {
            let folder = found.get(1).or_else(|| FOLDER.captures(&found[3])?.get(1));
            let command = match folder.map(|folder| shlex::try_quote(folder.as_str())) {
                Some(Ok(folder)) => format!("cd {folder} && {}", &found[2]),
                _ => found[2].to_owned(),
            };
            self.add(line, command);
        } else if let Some(found) = REPEAT.captures(text).filter(|_| !text.ends_with(':')) {
            let step = match found.get(1) {
                Some(number) => number.as_str().parse().ok(),
                None => self.found.last().and_then(|(step, _)| *step),
            };
            let earlier = self.found.iter().filter(|(at, _)| *at == step);
            let commands: indexmap::IndexSet<_> =
                earlier.map(|(_, run)| run.command.clone()).collect();
            for command in commands {
                self.add(line, command);
            }
        } else {
            // If the line has a code span, that names a folder or a wrapper, and the code block
            // alone is not the whole command.
            self.awaits_code = spans(text).next().is_none() && (is_title || text.ends_with(':'));
        }
    }

    fn add(&mut self, line: usize, command: String) {
        let run = RunLine {
            line,
            command,
            expected: self.step_expects.unwrap_or(Expected::Unstated),
        };
        self.found.push((self.step, run));
    }
}

/// Reads the first sentence. If it mentions both passing and failing, the command is expected to
/// fail.
fn expectation(text: &str) -> Expected {
    static NO_FAILURE: LazyLock<Regex> =
        pattern!(r"(?i)\b(no|zero|0|without)\s+(\w+\s+)?(fail\w*|errors?)\b");
    static FAIL: LazyLock<Regex> =
        pattern!(r"(?i)\b(fail(s|ed|ing|ures?)?|red|errors?|exits?( code)? [1-9]|non-?zero)\b");
    static PASS: LazyLock<Regex> =
        pattern!(r"(?i)\b(pass(es|ed|ing)?|green|succe(ss|eds?)|exits?( code)? 0)\b");
    static QUOTED_PASS: LazyLock<Regex> = pattern!(r"^\s*`(PASS|[0-9]+ passed)`");
    let prose = without_spans(text);
    let sentence = prose.split(". ").next().unwrap_or_default();
    let rest = NO_FAILURE.replace_all(sentence, "pass");
    if FAIL.is_match(&rest) {
        Expected::Fail
    } else if PASS.is_match(&rest) || QUOTED_PASS.is_match(text) {
        Expected::Pass
    } else {
        Expected::Output
    }
}

#[cfg(test)]
mod tests {
    use super::Expected::{Fail, Output, Pass, Unstated};
    use super::*;
    use crate::plan::markdown::blocks;

    #[test]
    fn each_command_has_what_is_expected_of_it() {
        let table: [(&str, &[_]); 9] = [
            (
                "Run: `t a`\nExpected: FAIL, no `f`\n\nRun: `t a` — Expected: PASS, 0 failures",
                &[("t a", Fail), ("t a", Pass)],
            ),
            ("Run: `grep x`\nExpected: no output", &[("grep x", Output)]),
            ("Run: `t`\n\n**Expected:** 3 pass, 1 fails", &[("t", Fail)]),
            (
                "Run (from `my api`): `t`",
                &[("cd 'my api' && t", Unstated)],
            ),
            (
                "- [ ] **Step 2: Run it to see it fail**\n\n```sh\nt a\nt b\n```\n\n\
                 - [ ] **Step 3: Check**\n\nRun the command from Step 2. Expected: PASS.",
                &[("t a\nt b", Fail), ("t a\nt b", Pass)],
            ),
            (
                "Run:\n\n```\nt\n```\n\nExpected:\n\n```\nok\n```",
                &[("t", Output)],
            ),
            (
                "Run: `a`\n\n- [ ] **Step 2: Write it**\n\nExpected: PASS",
                &[("a", Unstated)],
            ),
            ("Run from `/home/me`:\n\n```\nt\n```", &[]),
            ("```\nRun: `quoted`\n```\n\n- Run failure → `Notice`", &[]),
        ];
        for (text, expected) in table {
            let found = run_lines(&blocks(text));
            let found: Vec<_> = found
                .iter()
                .map(|run| (run.command.as_str(), run.expected))
                .collect();
            assert_eq!(found, expected, "{text}");
        }
    }
}
