//! Hides credentials in the lines that we quote from users' files, since our output ends up in CI logs.
//!
//! A secret can look like anything, so in TOML and JSON a value is hidden unless its key is known
//! to be harmless. Lines are scanned and not parsed, because the quoted line is often invalid.
//! Prose has no keys, so only common credential patterns are hidden there.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const HIDDEN: &str = "***";

/// The keys whose values are shown, with those that end in one of `HARMLESS_ENDINGS`.
const HARMLESS_KEYS: &[&str] = &[
    "agent",
    "at_limit",
    "config_file",
    "description",
    "developer_instructions",
    "escalate_to",
    "explicit",
    "fallback",
    "fork_turns",
    "ignore",
    "language",
    "matcher",
    "maxEffortLevel",
    "model_provider",
    "name",
    "nickname_candidates",
    "on_fork",
    "profile",
    "service_tier",
    "statusMessage",
    "trust_level",
    "trusted_hash",
    "type",
    "use_for",
    "web_search",
];
const HARMLESS_ENDINGS: &[&str] = &[
    "model",
    "effort",
    "mode",
    "policy",
    "_SUBAGENT_MODEL",
    "_SUBAGENT_EFFORT",
    "_EFFORT_LEVEL",
];

/// A line of `file` with whatever may be a credential replaced by `***`.
pub fn redact_line(file: &Path, line: &str) -> String {
    let is_config = file
        .extension()
        .is_some_and(|extension| extension == "toml" || extension == "json");
    if is_config && !is_sentence(line) {
        redact_config(line)
    } else {
        redact_prose(line)
    }
}

/// A unified diff of `file` with each of its lines redacted.
pub fn redact_diff(file: &Path, diff: &str) -> String {
    let mut in_hunk = false;
    let redact = |line: &str| {
        in_hunk |= line.starts_with("@@");
        match line.split_at_checked(1) {
            Some((sign @ ("+" | "-" | " "), rest)) if in_hunk => {
                format!("{sign}{}\n", redact_line(file, rest))
            }
            _ => format!("{line}\n"),
        }
    };
    diff.lines().map(redact).collect()
}

/// Free text, such as a parser's message, without the usual shapes of a credential.
pub fn redact_prose(text: &str) -> String {
    // In each pattern, the first group is kept and the rest of the match is hidden.
    static SHAPES: LazyLock<[Regex; 10]> = LazyLock::new(|| {
        [
            // serde quotes the whole of a value that has the wrong type.
            r#"(invalid (?:type|value): string )"(?:[^"\\]|\\.)*""#,
            r"(://)[^/\s@]+(?:@)",
            r"(https?://[^\s?]*\?)[^\s'\x22`]+",
            r"((?:Bearer|Basic) +)[A-Za-z0-9._~+/=-]{8,}",
            r#"((?i-u:key|token|secret|password|passwd|credentials?)["']?(?:=| = |: (?:["']))["']?)[^\s'"`]+"#,
            r"((?i-u:key|token|secret|password): +)\S*[0-9]\S*",
            r#"(^|[\s"'`=(])[A-Za-z0-9]{24,}"#,
            r#"((?:^|\s)(?:-u|--user)[ =]["']?[^\s:]+:)[^\s'"`]+"#,
            r"(--[a-z-]*(?:key|token|secret|password) +)[^\s`-][^\s`]*",
            r"((?-u:\b))(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|eyJ|hf_|npm_)[A-Za-z0-9._-]{12,}",
        ]
        .map(|pattern| Regex::new(pattern).expect("the tests use every pattern"))
    });
    SHAPES.iter().fold(text.to_owned(), |text, shape| {
        let hide = |found: &Captures| {
            let ending = if found[0].ends_with('@') { "@" } else { "" };
            format!("{}{HIDDEN}{ending}", &found[1])
        };
        shape.replace_all(&text, hide).into_owned()
    })
}

/// Whether this is a line of prose from inside a multi-line string.
fn is_sentence(line: &str) -> bool {
    let is_word = |word: &str| word.chars().all(char::is_alphabetic);
    let words = line.split_whitespace().filter(|word| *word != "-");
    !line.contains(['=', '"']) && words.take(3).filter(|word| is_word(word)).count() == 3
}

fn redact_config(line: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?x)
              (?<comment> (?:\#|//)+ ) (?<remark> .* )
            | (?<key> (?:"[\w.-]*" | '[\w.-]*' | [\w.-]+) ) (?: \s*= (?:\s+|["'\[{]) | \s*=\s*$ )
            | (?<field> "[\w.$-]*" ) \s*:
            | (?:"{3}|") (?<basic> (?:[^"\\]|\\.?)* ) "*
            | '+ (?<literal> [^']* ) '*
            | (?<bare> [^\s,\[\]{}]+ )
            | [\]}]"#;
        Regex::new(pattern).expect("the tests use this pattern")
    });
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^\s*\[+\s*[A-Za-z_][\w-]*(?:\.(?:[\w-]+|"[^"]*"|'[^']*'))*\s*\]*"#)
            .expect("the tests use this pattern")
    });
    let mut position = HEADER.find(line).map_or(0, |header| header.end());
    let mut shown = redact_prose(&line[..position]);
    let mut key = "";
    while let Some(token) = TOKEN.captures_at(line, position) {
        let whole = token.get_match();
        shown += &line[position..whole.start()];
        position = whole.end();
        if let Some(remark) = token.name("remark") {
            shown += &token["comment"];
            shown += &redact_comment(remark.as_str());
        } else if let Some(name) = token.name("key").or_else(|| token.name("field")) {
            key = name.as_str().trim_matches(['"', '\'']);
            // The quote or bracket that proved this to be a key belongs to the value.
            position -= usize::from(whole.as_str().ends_with(['"', '\'', '[', '{']));
            let ends_base64 = position == line.len() && key.contains(char::is_uppercase);
            shown += &if ends_base64 && token.name("key").is_some() {
                HIDDEN.to_owned()
            } else {
                redact_prose(&line[whole.start()..position])
            };
        } else if let Some(text) = token.name("basic").or_else(|| token.name("literal")) {
            shown += &line[whole.start()..text.start()];
            shown += &redact_value(key, text.as_str());
            shown += &line[text.end()..position];
            if key == "command" {
                key = "";
            }
        } else if let Some(word) = token.name("bare") {
            shown += &redact_unquoted(key, word.as_str());
        } else {
            shown += whole.as_str();
            key = "";
        }
    }
    shown + &line[position..]
}

/// A comment is often a setting that was switched off, with its value.
fn redact_comment(text: &str) -> String {
    if text.contains('=') || text.contains("\":") {
        // The recursion stops here, so that a line of `#` signs cannot overflow the stack.
        let (setting, remark) = text.split_at(text.find(" #").unwrap_or(text.len()));
        let setting = redact_config(&setting.replace('#', "").replace("//", "/"));
        let has_setting = remark.contains('=');
        setting + &redact_prose(if has_setting { " # ***" } else { remark })
    } else {
        redact_prose(text)
    }
}

fn redact_value(key: &str, value: &str) -> String {
    let key = key.rsplit('.').next().unwrap_or(key);
    let is_harmless =
        HARMLESS_KEYS.contains(&key) || HARMLESS_ENDINGS.iter().any(|end| key.ends_with(end));
    if is_harmless || value.is_empty() {
        redact_prose(value)
    } else if key == "command" {
        redact_command(value)
    } else {
        HIDDEN.to_owned()
    }
}

/// Switches and limits are shown. Upper-case keys are environment variables, whose values are not.
fn redact_unquoted(key: &str, word: &str) -> String {
    const LONGEST_LIMIT: usize = 10;
    let is_limit = word.len() <= LONGEST_LIMIT
        && word
            .chars()
            .all(|c| c.is_ascii_digit() || "._-".contains(c))
        && !key.starts_with(char::is_uppercase);
    if is_limit || ["true", "false", "null", "=", ":"].contains(&word) {
        word.to_owned()
    } else {
        redact_value(key, word)
    }
}

/// Keeps the program, and the script or our own hook's words after it. Arguments may be secrets.
fn redact_command(command: &str) -> String {
    const SCRIPTS: [&str; 6] = [".sh", ".py", ".js", ".mjs", ".ts", ".rb"];
    let is_shown = |&(index, word): &(usize, &str)| {
        let is_script = SCRIPTS.iter().any(|ending| word.ends_with(ending));
        let is_ours = ["hook", "--agent", "claude"].contains(&word);
        !word.contains(['=', '@']) && (index == 0 || is_ours || index == 1 && is_script)
    };
    let words = || command.split(' ').enumerate();
    let mut shown: Vec<_> = words().take_while(is_shown).map(|(_, word)| word).collect();
    if shown.len() < words().count() {
        shown.push(HIDDEN);
    }
    redact_prose(&shown.join(" "))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn toml(line: &str) -> String {
        redact_line(Path::new("config.toml"), line)
    }

    #[test]
    fn harmless_lines_are_shown_as_they_are() {
        for line in [
            "model = \"gpt-6.1-slo\" # cheap",
            "agents.default_subagent_reasoning_effort='low'",
            "nickname_candidates = [\"Scout (small)\", 'b']",
            "tool_output_token_limit = 4_000",
            "name = ",
            "[hooks.state.\"/home/me/.codex/hooks.json:pre_tool_use:0:0\"]",
            "[[agents]]",
            "# sandbox_mode = 'read-only'  # Codex ignores this in a preset",
            "Report what you find, and don't change any file.",
            r#"{"matcher": ".*spawn_agent$", "hooks": [{"type": "command", "command": "spawnwise hook", "timeout": 10}]}"#,
        ] {
            assert_eq!(toml(line), line);
        }
    }

    #[test]
    fn keys_and_programs_stay_so_that_the_line_can_be_found() {
        assert_eq!(toml("env = { KEY = \"hunter2"), "env = { KEY = \"***");
        assert_eq!(
            toml(r#""command": "python3 hooks/notify.py hunter2","#),
            r#""command": "python3 hooks/notify.py ***","#
        );
    }

    #[test]
    fn prose_loses_the_usual_shapes_of_a_credential() {
        for text in [
            "Use sk-proj-hunter2hunter2 for it",
            "curl -H 'Authorization: Bearer hunter2hunter2'",
            "clone https://me:hunter2@example.com/a",
            "open https://example.com/a?k=hunter2",
            "export MY_TOKEN=hunter2",
            "# old token: hunter2",
            "# was hunter2aaaabbbbccccddddeeee",
            "run it with --api-key hunter2",
            r#"invalid type: string "notify \"hunter2\"", expected a map"#,
        ] {
            let shown = redact_line(Path::new("AGENTS.md"), text);
            assert!(
                !shown.contains("hunter2") && shown.contains(HIDDEN),
                "{shown}"
            );
        }
    }

    #[test]
    fn a_diff_keeps_its_header_and_signs() {
        let diff = "--- a.json\n+++ a.json\n@@ -1 +1 @@\n-{\"k\": \"hunter2\"}\n+{}\n";
        assert_eq!(
            redact_diff(Path::new("a.json"), diff),
            diff.replace("hunter2", HIDDEN)
        );
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn no_part_of_a_value_is_shown_wherever_the_line_is_cut(
            secret in "Z[Z7]{2,12}[-_+/#:. ]?[Z7]{3,12}={0,2}",
            form in prop::sample::select(vec![
                "env = { KEY = \"@\", model = 'x' }",
                "model = 'x', http_headers = { \"X-Auth\" = '@' }",
                "bearer=\"\"\"@\"\"\"",
                "args = [\"--flag\", \"@\"]",
                "  \"@\",",
                "url = \"https://example.com/@\"",
                "command = [\"review\", \"@\"]",
                "model = 'x' # old = \"@\"",
                r#"{"hooks":[{"matcher":"a","command":"A=@ notify"},{"command":"notify \"@\""}]}"#,
            ]),
            cut in 0..40_usize,
        ) {
            let line = form.replace('@', &secret);
            let shown = toml(&line[..line.len().saturating_sub(cut)]);
            prop_assert!(!shown.contains('Z'), "{shown}");
        }

        #[test]
        fn any_line_can_be_redacted(line in r#"[a-cé"'\\=:#/\[\]{}, .]{0,30}"#) {
            toml(&line);
        }
    }
}
