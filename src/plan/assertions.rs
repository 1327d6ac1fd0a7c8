//! How precisely a task specifies its tests.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::markdown::MarkdownBlock;
use crate::sys::pattern;

/// How precisely a task specifies its tests, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tests {
    None,
    /// It asks for tests, and leaves what they check to the implementer.
    Mentioned,
    /// It says in words what they assert.
    Described,
    /// It holds the assertions as code, or names a test file that exists already.
    Fixed,
}

pub fn tests_in(blocks: &[MarkdownBlock]) -> Tests {
    let mut strongest = Tests::None;
    let mut lead_in = Tests::None;
    for block in blocks {
        let said = if block.is_code() {
            in_code(&block.text, lead_in != Tests::None)
        } else {
            lead_in = in_prose(&block.text);
            lead_in
        };
        strongest = strongest.max(said);
    }
    strongest
}

/// An assertion does not count if it is in a comment, or in the code to be implemented.
fn in_code(code: &str, is_announced_as_test: bool) -> Tests {
    static COMMENT: LazyLock<Regex> = pattern!(r"(?m)(^|\s)(#|//)\s.*$");
    static ASSERTION: LazyLock<Regex> = pattern!(
        r"(?mx)
          \b(assert|Assert|XCTAssert|ASSERT_|EXPECT_)\w*\s*[!(.] | ^\s*(assert|refute)\w*\s+\S
        | (^|[^.\w])expect\s*\( | \#(expect|require)\b | \brequire\.[A-Z] | \bt\.(Error|Fatal|is|equal|deepEqual)
        | \b(REQUIRE|CHECK)\( | \.should\b | \.Should\(\) | \bpytest\.raises\b
        | \|\|\s*fail\b | (^\s*(test|\[\[?|diff|cmp)|\bgrep)\ .*\|\|.*\bexit\ 1"
    );
    static FUNCTION: LazyLock<Regex> = pattern!(r"\b(def|fn|func|fun|function)\s+[\w(]");
    static TEST: LazyLock<Regex> =
        pattern!(r"(?i:(\b|_)test)|Test|\b(it|describe)[ (]+[\x22'`]|\[Fact");
    let speaks_of_tests = TEST.is_match(code);
    let is_test = is_announced_as_test || speaks_of_tests || !FUNCTION.is_match(code);
    if is_test && ASSERTION.is_match(&COMMENT.replace_all(code, "")) {
        Tests::Fixed
    } else if speaks_of_tests || code.contains("pytest") {
        Tests::Mentioned
    } else {
        Tests::None
    }
}

fn in_prose(text: &str) -> Tests {
    static DENIED: LazyLock<Regex> = pattern!(
        r"(?i)\b(no|without|(not|n't)\s+(write|add|need))\s+((any|new|unit|automated|test)\s+)*(tests?|assertions?)\b"
    );
    static FIXED: LazyLock<Regex> = pattern!(
        r"`assert(_eq!\(| )[^`]*(==|,)[^`]+`|(?i:^tests?:.*`.*\((already exists|existing)\))"
    );
    static DESCRIBED: LazyLock<Regex> = pattern!(
        r"(?isx) \bassert(s|ing|ions?)?\b
        | \b(tests?|cases?)\b.*\b(verifies|verifying|proves|proving|checks\ that|verify\ an?|require)\b
        | \bfailing\ (\w+\ )?tests?(:\s+\w|\b.*`[a-z]+(_[a-z0-9]+){3,}`)"
    );
    static MENTIONED: LazyLock<Regex> = pattern!(r"(?i)\b(tests?|pytest)\b");
    let text = DENIED.replace_all(text, "");
    [
        (&FIXED, Tests::Fixed),
        (&DESCRIBED, Tests::Described),
        (&MENTIONED, Tests::Mentioned),
    ]
    .into_iter()
    .find(|(pattern, _)| pattern.is_match(&text))
    .map_or(Tests::None, |(_, tests)| tests)
}

#[cfg(test)]
mod tests {
    use super::super::markdown::blocks;
    use super::*;

    #[test]
    fn only_the_assertions_of_a_test_fix_it() {
        for (code, is_fixed) in [
            ("assert f() == 1", true),
            ("def test_f():\n    assert f()", true),
            ("it('x', () => expect(\"a\").toBe(f()))", true),
            ("assert_equal 1, f", true),
            ("[ \"$(f)\" = 1 ] || exit 1", true),
            ("def slug(x):\n    assert x", false),
            ("def test_f():\n    pass  # assert(f())", false),
            ("let x = y.expect(why);", false),
            ("cd build || exit 1", false),
        ] {
            let tests = tests_in(&blocks(&format!("```\n{code}\n```")));
            assert_eq!(tests == Tests::Fixed, is_fixed, "{code}");
        }
    }

    #[test]
    fn words_may_announce_a_test_or_rule_one_out() {
        for (text, expected) in [
            (
                "Write the test:\n```\nfn adds() { assert!(f()) }\n```",
                Tests::Fixed,
            ),
            ("Do not write tests; no assertion is needed.", Tests::None),
        ] {
            assert_eq!(tests_in(&blocks(text)), expected, "{text}");
        }
    }
}
