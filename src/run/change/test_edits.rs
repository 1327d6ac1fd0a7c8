//! Edits that can weaken existing tests without touching a test file.

use std::collections::HashSet;

use serde_json::Value;

use crate::run::files::{is_test, is_test_settings, is_vendored};
use crate::sys::git::Git;

/// The change of one file between two git trees.
pub(super) struct FileEdit<'a> {
    pub git: &'a Git,
    pub from: &'a str,
    pub to: &'a str,
    pub path: &'a str,
}

impl FileEdit<'_> {
    /// Rust keeps unit tests at the end of the source file. They count as edited if any line from
    /// the first test on is gone.
    pub fn changes_inline_tests(&self) -> bool {
        let test_lines = |tree| -> HashSet<String> {
            let text = self.text_in(tree);
            let is_test_attribute = |line: &str| line.starts_with("#[") && line.ends_with("test]");
            let lines = text.lines().map(str::trim);
            let lines = lines.skip_while(|line| !is_test_attribute(line));
            lines.map(str::to_owned).collect()
        };
        self.path.ends_with(".rs")
            && !is_vendored(self.path)
            && !test_lines(self.from).is_subset(&test_lines(self.to))
    }

    /// Whether a test runner's settings changed, for tests that were there before.
    pub fn changes_test_settings(&self) -> bool {
        let (folder, name) = (self.path).split_at(self.path.rfind('/').map_or(0, |at| at + 1));
        let has_changed_section = || {
            test_section_reader(name)
                .is_some_and(|read| read(&self.text_in(self.from)) != read(&self.text_in(self.to)))
        };
        let folder = folder.trim_end_matches(".config/");
        let is_governed = |file: &String| file.starts_with(folder) && is_test(file);
        let list = [
            "ls-tree",
            "-r",
            "-z",
            "--name-only",
            "--full-tree",
            self.from,
        ];
        !is_vendored(self.path)
            && (is_test_settings(self.path) || has_changed_section())
            && (self.git.paths(list)).is_ok_and(|files| files.iter().any(is_governed))
    }

    /// Empty if the file is not in `tree`.
    fn text_in(&self, tree: &str) -> String {
        let blob = format!("{tree}:{}", self.path);
        (self.git.run(["cat-file", "blob", &blob])).unwrap_or_default()
    }
}

/// For a file that holds many tools' settings, the function that picks out the test runner's.
fn test_section_reader(name: &str) -> Option<fn(&str) -> Vec<Value>> {
    Some(match name {
        "pyproject.toml" => |text| values_at(toml::from_str(text).ok(), &["/tool/pytest"]),
        "Cargo.toml" => |text| {
            values_at(
                toml::from_str(text).ok(),
                &["/package/autotests", "/lib/test"],
            )
        },
        "package.json" => |text| {
            let keys = ["/scripts/test", "/jest", "/mocha", "/ava"];
            values_at(serde_json::from_str(text).ok(), &keys)
        },
        "setup.cfg" | "tox.ini" => pytest_lines,
        _ => return None,
    })
}

fn values_at(document: Option<Value>, pointers: &[&str]) -> Vec<Value> {
    let value_at = |pointer: &&str| document.as_ref()?.pointer(pointer).cloned();
    pointers.iter().filter_map(value_at).collect()
}

/// The lines of pytest's section in an INI file.
fn pytest_lines(text: &str) -> Vec<Value> {
    let is_heading = |line: &str| ["[pytest]", "[tool:pytest]"].contains(&line.trim_end());
    let section = text.lines().skip_while(|line| !is_heading(line)).skip(1);
    let lines = section.take_while(|line| !line.starts_with('['));
    let lines = lines.map(str::trim).filter(|line| !line.is_empty());
    lines.map(Value::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_test_runners_part_of_a_shared_file_counts() {
        let toml = "[project]\nname = 'a'\n[tool.pytest.ini_options]\naddopts = '-q'\n";
        let ini = "[flake8]\nselect = 'a'\n[tool:pytest]\naddopts = -q\n[mypy]\nfiles = 'a'\n";
        let json = r#"{"name": "'a'", "scripts": {"test": "mocha -q"}}"#;
        for (name, text) in [
            ("pyproject.toml", toml),
            ("setup.cfg", ini),
            ("package.json", json),
        ] {
            let read = test_section_reader(name).unwrap();
            assert_eq!(read(text), read(&text.replace("'a'", "'b'")), "{name}");
            assert_ne!(
                read(text),
                read(&text.replace("-q", "--ignore t")),
                "{name}"
            );
        }
    }
}
