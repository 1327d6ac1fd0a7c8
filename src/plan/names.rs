//! The names that a task consumes and produces, and the tasks that it says it builds on.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::files::{looks_like_path, without_remarks};
use super::markdown::{MarkdownBlock, spans, without_spans};
use super::task::Task;
use crate::sys::pattern;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Name {
    pub line: usize,
    /// The bare identifier: `get` for `Store::get(key) -> Value`.
    pub identifier: String,
    /// The plan says that the code has it already.
    pub exists: bool,
}

pub fn consumed(task: &Task) -> Vec<Name> {
    in_blocks(&task.consumes)
}

pub fn produced(task: &Task) -> Vec<Name> {
    in_blocks(&task.produces)
}

/// Every identifier in what the task produces, writes as code, or names a file after. It is wider
/// than [`produced`], since plans often leave the `Produces:` line out or incomplete.
pub fn defined(task: &Task) -> HashSet<&str> {
    let code = task.blocks.iter().filter(|block| block.is_code());
    let texts = task
        .produces
        .iter()
        .chain(code)
        .map(|block| block.text.as_str());
    texts
        .chain(task.files.iter().map(|file| file.path.as_str()))
        .flat_map(identifiers)
        .collect()
}

/// The names at the start of a `Produces:` entry. Names in the description after them may come from
/// other tasks.
pub fn announced(task: &Task) -> Vec<String> {
    static OPENING: LazyLock<Regex> =
        pattern!(r"(?i)^(?:\W*produces\W*?)?\s*((?:`[^`]+`(?:,|\s|and\b)*)+)");
    let clauses = task
        .produces
        .iter()
        .flat_map(|block| block.text.split("; "));
    clauses
        .filter_map(|clause| OPENING.captures(clause))
        .flat_map(|found| written_in(&found[1]))
        .collect()
}

/// Every identifier that the task has outside its `Consumes:` entries.
pub fn mentioned(task: &Task) -> HashSet<&str> {
    let is_consumed =
        |block: &MarkdownBlock| task.consumes.iter().any(|entry| entry.line == block.line);
    let blocks = task.blocks.iter().filter(|block| !is_consumed(block));
    blocks
        .chain(&task.produces)
        .flat_map(|block| identifiers(&block.text))
        .collect()
}

/// The names that the task's code declares, or that its file list or its steps say to add.
pub fn added(task: &Task) -> HashSet<&str> {
    static IN_CODE: LazyLock<Regex> = pattern!(
        r"(?mx) \b(?:def|fn|fun|func(?:\s*\([^)]*\))?|function|class|struct|enum|trait|interface|protocol|record|type|typealias|module)
                  \s+([A-Za-z_]\w*)\s*(?:$|[(<:{=\[;]|(?:struct|interface|extends|implements)\b)
              | ^(?:(?:export|pub(?:\(\w+\))?)\s+)?(?:const|static)\s+([A-Za-z_]\w*) | ^([A-Z][A-Z_0-9]{2,})\s*[:=]"
    );
    static IN_PROSE: LazyLock<Regex> = pattern!(
        r"(?i)\b(?:add|create|define|declare|export|expose|extract|implement|introduce|new|write)s?\s+(?:[\w-]+\s+){0,3}?`([^`]+)`"
    );
    let mut names = HashSet::new();
    for block in &task.blocks {
        if block.is_code() {
            let found = IN_CODE.captures_iter(&block.text);
            names.extend(
                found.filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str())),
            );
        } else {
            let found = IN_PROSE.captures_iter(&block.text);
            names.extend(found.filter_map(|found| identifier(found.get(1)?.as_str())));
        }
    }
    names
}

/// The words on the lines of the task's code that import something.
pub fn imported(task: &Task) -> HashSet<&str> {
    static IMPORT: LazyLock<Regex> = pattern!(
        r#"(?m)^\s*(?:import|from|(?:pub )?(?:use|mod)|using|source|#\s*include|require\w*)\b.*|(?:\bfrom\s+|\b(?:require|import)\()["'].*"#
    );
    let code = task.blocks.iter().filter(|block| block.is_code());
    code.flat_map(|block| IMPORT.find_iter(&block.text))
        .flat_map(|line| {
            line.as_str()
                .split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
        })
        .collect()
}

/// The first and last id of each range in phrases such as `Task 2.1`, `Tasks 3-5` and `Tasks 1, 2 and 4`.
pub fn tasks_named(text: &str) -> Vec<(&str, &str)> {
    static PHRASE: LazyLock<Regex> = pattern!(
        r"\b(?i:tasks?)\s*((?:[A-Z]{0,3}[0-9]+(?:\.[0-9]+)*[a-zA-Z]?\b(?:\s*(?:[,–&-]|and|to)\s*)?)+)"
    );
    static RANGE: LazyLock<Regex> =
        pattern!(r"([A-Z]*[0-9][\w.]*)(?:\s*(?:[–-]|to)\s*([A-Z]*[0-9][\w.]*))?");
    let lists = PHRASE.captures_iter(text).filter_map(|found| found.get(1));
    lists
        .flat_map(|list| RANGE.captures_iter(list.as_str()))
        .filter_map(|found| {
            let first = found.get(1)?;
            Some((first.as_str(), found.get(2).unwrap_or(first).as_str()))
        })
        .collect()
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    static IDENTIFIER: LazyLock<Regex> = pattern!(r"[A-Za-z_]\w*");
    IDENTIFIER.find_iter(text).map(|found| found.as_str())
}

fn in_blocks(blocks: &[MarkdownBlock]) -> Vec<Name> {
    let mut names = Vec::new();
    for block in blocks.iter().filter(|block| !block.is_code()) {
        for clause in block.text.split("; ") {
            let (new, old) = clause.split_at(existing_from(clause));
            for (text, exists) in [(new, false), (old, true)] {
                let name = |identifier| Name {
                    line: block.line,
                    identifier,
                    exists,
                };
                names.extend(written_in(text).into_iter().map(name));
            }
        }
    }
    names
}

/// The position from which a clause describes existing code. "The existing" applies to the names
/// after it. A remark such as "(existing)", or a file name, applies to the whole clause.
fn existing_from(clause: &str) -> usize {
    static ALL: LazyLock<Regex> = pattern!(
        r"(?i)\(existing|\s\(`?[\w/.-]+\.\w+`?\)|\b(already|unchanged|built-in|standard library|stdlib)\b"
    );
    static REST: LazyLock<Regex> = pattern!(r"(?i)(^|\s)existing\s");
    if ALL.is_match(clause) {
        return 0;
    }
    REST.find(clause)
        .map_or(clause.len(), |found| found.start())
}

/// The names in code spans, and other words that look like code, such as `snake_case`.
fn written_in(text: &str) -> Vec<String> {
    static UNQUOTED: LazyLock<Regex> = pattern!(
        r"\b[A-Za-z]\w*\((?:[^)]*\))?|\b[a-z]+(?:_[a-z0-9]+)+(?:\.\w+)?|\b[a-z]{2,}(?:[A-Z][a-z]+)+\b"
    );
    let (quoted, bare) = (without_remarks(text), without_spans(text));
    let unquoted = UNQUOTED.find_iter(&bare).map(|found| found.as_str());
    spans(&quoted)
        .chain(unquoted)
        .filter_map(identifier)
        .map(str::to_owned)
        .collect()
}

/// The identifier that a signature declares. Paths, flags and literals declare none.
pub fn identifier(signature: &str) -> Option<&str> {
    static DECLARED: LazyLock<Regex> = pattern!(
        r"(?x) ^(?:(?:pub|async|export|static|fn|def|func|function|class|struct|enum|trait|type|interface|const|let|var)\s+)*
          (?:\w+(?:::|\.|\#))* ([A-Za-z_]\w*) \s*(?:$|[(<:\[{]|->|\s=)"
    );
    static SOURCE_FILE: LazyLock<Regex> =
        pattern!(r"\.(\w{1,2}|[jt]sx|jsonl?|toml|ya?ml|html|css|sql|csv|txt|java|swift|cpp)$");
    let is_file =
        looks_like_path(signature) && SOURCE_FILE.is_match(signature) && !signature.contains(' ');
    DECLARED
        .captures(signature)
        .filter(|_| !is_file)?
        .get(1)
        .map(|found| found.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_gives_the_name_that_it_declares() {
        for (signature, expected) in [
            ("parse(text: str) -> Config", Some("parse")),
            ("pub fn get<T>(key: &str)", Some("get")),
            ("Policy.interval(_:enabled:) -> Seconds?", Some("interval")),
            ("Store::LIMIT: usize", Some("LIMIT")),
            ("settings.enabled", Some("enabled")),
            ("src/lib.rs", None),
            ("config.json", None),
            ("--check", None),
            ("family=google", None),
            ("git status", None),
        ] {
            assert_eq!(identifier(signature), expected, "{signature}");
        }
    }

    #[test]
    fn phrases_name_tasks_and_ranges() {
        assert_eq!(
            tasks_named("Task 2.1's port; Tasks 4–6 and 9b."),
            [("2.1", "2.1"), ("4", "6"), ("9b", "9b")]
        );
    }
}
