//! The steps of a task that an unattended agent cannot take.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::plan::markdown::{MarkdownBlock, excerpt, without_quotations};
use crate::sys::pattern;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct PersonStep {
    pub line: usize,
    pub need: Need,
    /// The command, or the start of the line.
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    /// Somebody has to look at the result, or do something by hand.
    ManualStep,
    /// Somebody has to answer or approve before the work goes on.
    Approval,
    /// A push, a deployment or the like. The rest of the task can be done without it.
    OutsideWorkTree,
}

impl fmt::Display for Need {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::ManualStep => "has a step for a person",
            Self::Approval => "waits for a person's answer",
            Self::OutsideWorkTree => "acts outside the work tree",
        })
    }
}

/// The first step of each kind. `title` stands on line `line`.
pub fn person_steps(title: &str, line: usize, blocks: &[MarkdownBlock]) -> Vec<PersonStep> {
    let lines = blocks.iter().flat_map(|block| {
        let lines = block.numbered_lines();
        lines.map(|(line, text)| (line, text, block.is_code()))
    });
    let mut steps: Vec<PersonStep> = Vec::new();
    for (line, text, is_code) in [(line, title, false)].into_iter().chain(lines) {
        let asked = in_prose(text).filter(|_| !is_code);
        let asked = asked.map(|need| (need, excerpt(text)));
        let outside = outside(text).map(|command| (Need::OutsideWorkTree, command.to_owned()));
        for (need, text) in asked.into_iter().chain(outside) {
            if steps.iter().all(|step| step.need != need) {
                steps.push(PersonStep { line, need, text });
            }
        }
    }
    steps
}

/// Only an instruction at the start of a sentence counts, because many steps mention the product's
/// own users.
fn in_prose(text: &str) -> Option<Need> {
    static MANUAL: LazyLock<Regex> = pattern!(
        r"(?x) (^|[.:]\ ) ( (Manual|Visual|Human)(\ [\w-]+)?\ (?i:test(s|ing)?|check|verification|validation|QA|inspection|review|steps?|smoke)\b
                          | (Manually|Visually)\ (test|check|verify|confirm|inspect)\b
                          | (Test|Check|Verify|Confirm)(\ \w+)?\ (manually|visually|by\ (hand|eye)|on\ (a|the)\ (real\ (device|phone|hardware)|physical))\b )
        | (?i: (^|\s)[(\[](manual|human|(human|operator|user|owner)[\ -](only|step|action|required|gated?)|(needs|requires)\ (a\ )?human)[)\]] )"
    );
    static APPROVAL: LazyLock<Regex> = pattern!(
        r"(?x) (^|[.:]\ |(?i:\b(stop|pause))\ and\ )
          (?i: (ask|(check|confirm)\ with|hand\ (off|over)\ to)\ (the|your)\ (user|human|owner|operator|maintainer)\b
             | (wait\ for|get|obtain)\ (the\ )?(explicit\ )?(user|human|owner|operator|maintainer)('s)?\ (approval|confirmation|sign-?off|go-ahead) )"
    );
    let text = without_quotations(text);
    [(&MANUAL, Need::ManualStep), (&APPROVAL, Need::Approval)]
        .into_iter()
        .find_map(|(pattern, need)| pattern.is_match(&text).then_some(need))
}

fn outside(text: &str) -> Option<&str> {
    static COMMAND: LazyLock<Regex> = pattern!(
        r"(?x) (?:^\s*|`|&&\s*) (git\ (?:push|fetch|pull|merge|rebase) | gh\ (?:pr\ (?:create|merge)|release\ create)
          | (?:npm|pnpm|cargo)\ publish | docker\ push | (?:terraform|kubectl)\ apply | pulumi\ up | sudo) (?:[\ `]|$)
        | ^(?:Step\ \d+:\ )?(Push\ the\ branch|Deploy\ to)\b"
    );
    static FORBIDDEN: LazyLock<Regex> = pattern!(r"(?i)\b(not|never|no|don't)\s+(run\s+)?$");
    let found = COMMAND.captures(text)?;
    let is_forbidden = FORBIDDEN.is_match(&text[..found.get(0)?.start()]);
    let command = found.get(1).or(found.get(2))?;
    (!is_forbidden).then_some(command.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::markdown::blocks;

    #[test]
    fn an_order_needs_a_person_and_a_description_does_not() {
        let needs = |title, text| {
            let steps = person_steps(title, 1, &blocks(text));
            steps.first().map(|step| step.need)
        };
        assert_eq!(needs("Manual smoke test", ""), Some(Need::ManualStep));
        assert_eq!(needs("Rotate the key (human)", ""), Some(Need::ManualStep));
        for (text, expected) in [
            ("Step 3: Verify visually", Some(Need::ManualStep)),
            ("STOP and ask the user for the key.", Some(Need::Approval)),
            ("Wait for owner approval.", Some(Need::Approval)),
            ("```\ngit push\n```", Some(Need::OutsideWorkTree)),
            ("Do not run `git push`.", None),
            ("The dialog must ask the user for a name.", None),
            ("Add a manual refresh button.", None),
            ("Print \"Failed. Ask the owner\".", None),
            ("```\nAsk the user\n```", None),
        ] {
            assert_eq!(needs("Work", text), expected, "{text}");
        }
    }
}
