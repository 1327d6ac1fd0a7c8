//! The files that a task lists, and whether a changed path is one of them.

use std::path::Path;
use std::sync::LazyLock;

use globset::{Glob, GlobMatcher};
use regex::Regex;

use super::markdown::{MarkdownBlock, spans, without_spans};
use crate::sys::pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileAction {
    Create,
    Change,
    Test,
    /// A test that the plan says is there already, to be run as it is.
    ExistingTest,
}

#[derive(Debug, Clone)]
pub struct Listed {
    pub action: FileAction,
    /// A file, a folder or a glob, with `/` between its parts.
    pub path: String,
    glob: Option<GlobMatcher>,
}

impl Listed {
    fn new(action: FileAction, path: String) -> Self {
        // Only a star makes a glob: brackets are common in the file names of web frameworks.
        let glob = path.contains('*').then(|| Glob::new(&path).ok()).flatten();
        Self {
            action,
            glob: glob.map(|glob| glob.compile_matcher()),
            path,
        }
    }

    /// Whether `path` is this file, lies in this folder or matches this glob.
    fn names(&self, path: &str) -> bool {
        match &self.glob {
            Some(glob) => glob.is_match(path),
            None => Path::new(path).starts_with(&self.path),
        }
    }

    /// Plans shorten a path once they have given it in full (`handlers.rs` for
    /// `web/src/handlers.rs`), so an entry may stand for any path that ends with it.
    fn covers(&self, path: &str) -> bool {
        self.names(path)
            || (self.action != FileAction::Create && Path::new(path).ends_with(&self.path))
    }

    /// Like `covers`, but an entry that exists under `root` is taken as a full path.
    pub fn covers_in(&self, root: &Path, path: &str) -> bool {
        self.names(path) || (self.covers(path) && !root.join(&self.path).exists())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.covers(&other.path) || other.covers(&self.path)
    }

    pub fn is_test(&self) -> bool {
        static TEST: LazyLock<Regex> =
            pattern!(r"(?i:(^|[/._-])(tests?|specs?)([/._-]|$))|Tests?[/.]");
        !self.is_prose()
            && (matches!(self.action, FileAction::Test | FileAction::ExistingTest)
                || TEST.is_match(&self.path))
    }

    pub fn is_existing_test(&self) -> bool {
        self.action == FileAction::ExistingTest
    }

    pub fn is_prose(&self) -> bool {
        [".md", ".mdx", ".rst", ".txt", ".adoc"]
            .iter()
            .any(|end| self.path.ends_with(end))
    }
}

/// Reads one entry of a `Files:` list, such as ``Modify: `src/a.rs:10-20` (the parser)``.
pub fn parse(entry: &MarkdownBlock) -> Vec<Listed> {
    let (verb, rest) = match entry.label() {
        Some((verb, rest)) if !rest.is_empty() => (verb, rest),
        _ => (String::new(), entry.text.as_str()),
    };
    let action = match verb.split([' ', '/', '+']).next().unwrap_or_default() {
        "read" | "reference" | "verify" | "see" | "do" => return Vec::new(),
        "create" | "new" | "add" => FileAction::Create,
        "test" | "tests" if is_said_to_exist(&entry.text) => FileAction::ExistingTest,
        "test" | "tests" => FileAction::Test,
        _ => FileAction::Change,
    };
    let rest = without_remarks(rest);
    let mut candidates: Vec<&str> = spans(&rest).collect();
    if candidates.is_empty() {
        let words = rest
            .split([' ', '\n', ';'])
            .map(|word| word.trim_end_matches([',', '.']));
        candidates.extend(
            words.filter(|word| has_extension(word) || is_bare_name(word) || word.ends_with('/')),
        );
    }
    // The first thing after a verb is a path whatever it looks like; later ones may be symbols.
    let is_path = |&(index, text): &(usize, &str)| {
        let leads = index == 0 && matches!(action, FileAction::Create | FileAction::Change);
        leads || (!text.contains(' ') && !text.starts_with('/') && looks_like_path(text))
    };
    candidates
        .into_iter()
        .map(without_place)
        .enumerate()
        .filter(is_path)
        .flat_map(|(_, path)| expand_braces(path.replace('\\', "/").trim_start_matches("./")))
        .filter(|path| !path.is_empty())
        .map(|path| Listed::new(action, path))
        .collect()
}

/// `(already exists)` and the like, unless the entry also asks for a change: `(existing; add a case)`.
fn is_said_to_exist(entry: &str) -> bool {
    static EXISTS: LazyLock<Regex> = pattern!(
        r"(?i)\b(already exists?|existing|exists|unchanged|unmodified|do not (edit|modify|change))\b"
    );
    static CHANGED: LazyLock<Regex> = pattern!(
        r"(?i)\b(add|append|extend|updat|modif|edit|chang|rewrit|adjust|replac|mov|creat|new|mirror|follow|if)\w*"
    );
    let remarks = without_spans(entry);
    EXISTS.is_match(&remarks) && !CHANGED.is_match(&EXISTS.replace_all(&remarks, ""))
}

/// A package manager rewrites these when a listed manifest changes, and plans seldom list them.
pub fn is_lock_file(path: &str) -> bool {
    [
        ".lock",
        "-lock.json",
        "-lock.yaml",
        "go.sum",
        "Package.resolved",
    ]
    .iter()
    .any(|end| path.ends_with(end))
}

pub fn looks_like_path(text: &str) -> bool {
    has_extension(text) || is_bare_name(text) || text.contains('/')
}

fn has_extension(text: &str) -> bool {
    static EXTENSION: LazyLock<Regex> = pattern!(
        r"(\w\w|/\w|\*|\})\.[a-z][a-z0-9]{0,9}(:[\d,-]+)?$|^\w\.[a-z]{2,4}$|^\w\.[ch]$|(^|/)\.[a-z]"
    );
    EXTENSION.is_match(text)
}

fn is_bare_name(text: &str) -> bool {
    let name = text.rsplit('/').next().unwrap_or(text);
    name == "LICENSE" || (name.ends_with("file") && name.starts_with(char::is_uppercase))
}

/// Removes text in parentheses outside code spans. It names symbols or example files, not files to
/// change.
pub fn without_remarks(text: &str) -> String {
    let (mut depth, mut in_span) = (0_usize, false);
    let keep = |&c: &char| {
        match c {
            '`' => in_span = !in_span,
            '(' if !in_span => depth += 1,
            ')' if !in_span && depth > 0 => {
                depth -= 1;
                return false;
            }
            _ => {}
        }
        depth == 0
    };
    text.chars().filter(keep).collect()
}

/// Drops the `:10-20` or `::name` after a path.
fn without_place(path: &str) -> &str {
    path.split_once(':').map_or(path, |(path, _)| path).trim()
}

/// Expands the first `{a,b}` of a path.
fn expand_braces(path: &str) -> Vec<String> {
    let parts = path
        .split_once('{')
        .and_then(|(head, rest)| Some((head, rest.split_once('}')?)));
    match parts {
        Some((head, (choices, tail))) if choices.contains(',') => choices
            .split(',')
            .map(|choice| format!("{head}{}{tail}", choice.trim()))
            .collect(),
        _ => vec![path.to_owned()],
    }
}

#[cfg(test)]
mod tests {
    use super::super::markdown::blocks;
    use super::*;

    fn paths(entry: &str) -> Vec<String> {
        blocks(entry)
            .iter()
            .flat_map(parse)
            .map(|listed| listed.path)
            .collect()
    }

    #[test]
    fn entries_give_their_paths_and_nothing_else() {
        for (entry, expected) in [
            ("- Modify: `src/a.rs:94,100`", &["src/a.rs"][..]),
            (
                "- Modify: `a/b.rs` (`Kind`, like `c/d.rs`), `e.ts` + `Widget`",
                &["a/b.rs", "e.ts"],
            ),
            (
                "- Create: `docs/{one,two}.md`",
                &["docs/one.md", "docs/two.md"],
            ),
            (
                "- Create: `app/(shop)/[id]/page.tsx`",
                &["app/(shop)/[id]/page.tsx"],
            ),
            (
                "- Create: pkg/__init__.py, Makefile",
                &["pkg/__init__.py", "Makefile"],
            ),
            ("- Create: `my notes/read me.md`", &["my notes/read me.md"]),
            ("- Rename: `.\\old.js` to `new.js`", &["old.js", "new.js"]),
            ("- Test: `tests/a.py::test_b`", &["tests/a.py"]),
            ("- Test: `cargo test -p core`", &[]),
            ("- Test: inline `#[cfg(test)]`, e.g. with fakes", &[]),
            ("- Verify: `scripts/check.sh`", &[]),
            ("None.", &[]),
        ] {
            assert_eq!(paths(entry), expected, "{entry}");
        }
    }

    #[test]
    fn a_test_is_existing_only_if_the_task_leaves_it_as_it_is() {
        for (entry, expected) in [
            ("- Test: `a_test.go` (already exists)", true),
            ("- Test (existing, do not edit): `a_test.go`", true),
            ("- Test: `a_test.go` (existing; add a case)", false),
            ("- Test: `existing_test.go`", false),
        ] {
            let listed = parse(&blocks(entry)[0]);
            assert_eq!(listed[0].is_existing_test(), expected, "{entry}");
        }
    }

    #[test]
    fn an_entry_covers_whole_path_parts_only() {
        let covers = |entry: &str, path| Listed::new(FileAction::Change, entry.into()).covers(path);
        assert!(covers("src/", "src/a/b.rs"));
        assert!(covers("b.rs", "src/b.rs"));
        assert!(covers("po/*.po", "po/ko.po"));
        assert!(covers("app/[id].tsx", "app/[id].tsx"));
        assert!(!covers("b.rs", "src/lib.rs"));
        assert!(!covers("src", "src2/a.rs"));
    }

    #[test]
    fn a_file_at_the_root_does_not_stand_for_its_namesakes() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let covers =
            |entry: &str, path| Listed::new(FileAction::Change, entry.into()).covers_in(root, path);
        assert!(covers("Cargo.toml", "Cargo.toml") && covers("main.rs", "src/main.rs"));
        assert!(!covers("Cargo.toml", "vendor/Cargo.toml"));
    }
}
