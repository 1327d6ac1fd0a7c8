//! The results of single tests, from JUnit XML or the output of `cargo test`.

use std::fs;
use std::path::Path;

use indexmap::IndexMap;
use roxmltree::{Document, Node};

/// The placeholder in a command for the report file that the runner should write.
pub const PLACEHOLDER: &str = "{report}";
const MOST_BYTES: u64 = 64 << 20;

#[derive(Debug, Default)]
pub struct TestReport {
    /// Tests that share a name have one result, and their number.
    tests: IndexMap<String, (TestResult, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TestResult {
    Passed,
    Skipped,
    /// With the runner's message.
    Failed(String),
}

impl TestReport {
    /// Reads a file, or the XML files in a folder. What is missing or unreadable reports no test,
    /// and a test that is not reported has not passed.
    pub fn read(path: &Path) -> Self {
        let files = match fs::read_dir(path) {
            Ok(folder) => folder
                .flatten()
                .map(|entry| entry.path())
                .filter(|file| file.extension().is_some_and(|ending| ending == "xml"))
                .collect(),
            Err(_) => vec![path.to_owned()],
        };
        let mut report = Self::default();
        for file in files {
            if fs::metadata(&file).is_ok_and(|found| found.is_file() && found.len() <= MOST_BYTES) {
                report.parse(&String::from_utf8_lossy(
                    &fs::read(file).unwrap_or_default(),
                ));
            }
        }
        report
    }

    pub fn is_empty(&self) -> bool {
        self.tests.is_empty()
    }

    /// `NAME (2 tests)` asks for at least two tests of that name. Otherwise a test that crashed
    /// before it was reported would pass on its namesake's result.
    pub fn get(&self, test: &str) -> Option<&TestResult> {
        let with_count = || {
            let (name, count) = test.strip_suffix(" tests)")?.rsplit_once(" (")?;
            let expected: usize = count.parse().ok()?;
            self.tests.get(name).filter(|(_, count)| *count >= expected)
        };
        self.tests
            .get(test)
            .or_else(with_count)
            .map(|(result, _)| result)
    }

    pub fn passes(&self, test: &str) -> bool {
        self.get(test) == Some(&TestResult::Passed)
    }

    pub fn passing(&self) -> impl Iterator<Item = String> {
        self.tests.iter().filter_map(|(name, result)| match result {
            (TestResult::Passed, 1) => Some(name.clone()),
            (TestResult::Passed, count) => Some(format!("{name} ({count} tests)")),
            _ => None,
        })
    }

    fn parse(&mut self, text: &str) {
        let text = anstream::adapter::strip_str(text).to_string();
        let text = text.trim_start_matches('\u{feff}').trim_start();
        if text.starts_with('<') {
            self.parse_junit(text);
        } else {
            self.parse_libtest(text);
        }
    }

    fn parse_junit(&mut self, xml: &str) {
        let Ok(document) = Document::parse(xml) else {
            return;
        };
        for case in document
            .descendants()
            .filter(|node| node.has_tag_name("testcase"))
        {
            let child = |tag| case.children().find(|node| node.has_tag_name(tag));
            let result = match child("failure").or_else(|| child("error")) {
                // The body often quotes the test's source, so the message is preferred.
                Some(failure) => {
                    let message = failure.attribute("message").filter(|text| !text.is_empty());
                    TestResult::Failed(
                        message
                            .or(failure.text())
                            .unwrap_or_default()
                            .trim()
                            .to_owned(),
                    )
                }
                None if child("skipped").is_some() => TestResult::Skipped,
                None => TestResult::Passed,
            };
            self.add(&junit_name(case), result);
        }
    }

    fn parse_libtest(&mut self, output: &str) {
        let mut target = None;
        let mut failure: Option<String> = None;
        for line in output.lines() {
            let name = |test| target.map(|target| format!("{target}::{test}"));
            if let Some(running) = line.trim_start().strip_prefix("Running ") {
                target = running.trim_start_matches("unittests ").split(" (").next();
                failure = None;
            } else if line.trim_start().starts_with("Doc-tests ") {
                // Doctests are skipped, because their names contain line numbers that any edit
                // changes.
                (target, failure) = (None, None);
            } else if let Some(test) = between(line, "---- ", " stdout ----") {
                failure = name(test);
            } else if line == "failures:" {
                failure = None;
            } else if let Some(test) = &failure {
                if let Some((TestResult::Failed(message), _)) = self.tests.get_mut(test) {
                    message.push_str(line);
                    message.push('\n');
                }
            } else if let Some((test, ending)) = line
                .strip_prefix("test ")
                .and_then(|rest| rest.split_once(" ... "))
                && let Some(test) = name(test.trim_end_matches(" - should panic"))
            {
                let result = match ending {
                    "ok" => TestResult::Passed,
                    _ if ending.starts_with("ignored") => TestResult::Skipped,
                    _ => TestResult::Failed(String::new()),
                };
                self.add(&test, result);
            }
        }
    }

    /// Tests that share a name pass only together.
    fn add(&mut self, name: &str, result: TestResult) {
        let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
        let (known, count) = self.tests.entry(name).or_insert((TestResult::Passed, 0));
        *count += 1;
        if *known == TestResult::Passed {
            *known = result;
        }
    }
}

fn between<'a>(line: &'a str, start: &str, end: &str) -> Option<&'a str> {
    line.strip_prefix(start)?.strip_suffix(end)
}

/// `class::test`. Node names every class `test`, so its nested suites are used instead.
fn junit_name(case: Node) -> String {
    let mut parts: Vec<&str> = case.attribute("name").into_iter().collect();
    match case.attribute("classname") {
        None | Some("" | "test") => parts.extend(
            case.ancestors()
                .filter(|node| node.has_tag_name("testsuite"))
                .filter_map(|suite| suite.attribute("name")),
        ),
        Some(class) => parts.push(class),
    }
    parts.reverse();
    parts.join("::")
}

/// `command`, changed to write a report, if it is one call of a runner that we know.
pub fn with_report(command: &str) -> Option<String> {
    if command.contains(PLACEHOLDER) {
        return Some(command.to_owned());
    }
    let (_, last) = command.rsplit_once("&&").unwrap_or(("", command));
    if last.contains([';', '|', '>', '#', '\n']) {
        return None;
    }
    let words = shlex::split(last)?;
    let calls = |program| {
        words.iter().any(|word| {
            Path::new(word)
                .file_stem()
                .is_some_and(|stem| stem == program)
        })
    };
    let has = |argument| words.iter().any(|word| word == argument);
    let insert = |after: &str, more: &str| {
        let mut ends = last.match_indices(after).map(|(at, _)| at + after.len());
        let end = ends.find(|end| last[*end..].chars().next().is_none_or(char::is_whitespace))?;
        let end = command.len() - last.len() + end;
        Some(format!("{} {more}{}", &command[..end], &command[end..]))
    };
    if calls("pytest") {
        Some(format!(
            "{command} --continue-on-collection-errors --junitxml={PLACEHOLDER}"
        ))
    } else if calls("vitest") {
        Some(format!(
            "{command} --reporter=default --reporter=junit --outputFile.junit={PLACEHOLDER}"
        ))
    } else if calls("node") && has("--test") && !last.contains("--test-reporter") {
        let reporters = format!(
            "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination={PLACEHOLDER}"
        );
        insert(" --test", &reporters)
    } else if calls("cargo") && has("test") && !has("-q") && !has("--quiet") {
        let whole = if has("--no-fail-fast") {
            command.to_owned()
        } else {
            insert(" test", "--no-fail-fast")?
        };
        Some(format!("{whole} > {PLACEHOLDER} 2>&1"))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_test_that_was_not_reported_does_not_pass_on_its_namesake() {
        let report = |count| {
            let mut report = TestReport::default();
            report.parse(&"Running tests/it.rs (it)\ntest same ... ok\n".repeat(count));
            report
        };
        let contract = report(2).passing().next().unwrap();
        assert_eq!(contract, "tests/it.rs::same (2 tests)");
        assert_eq!(
            [1, 2, 3].map(|count| report(count).passes(&contract)),
            [false, true, true]
        );
    }

    #[test]
    fn a_flag_goes_after_a_whole_word() {
        let command = with_report(r#"RUSTFLAGS="--cfg test_slow" cargo test"#).unwrap();
        assert!(command.contains(r#"test_slow" cargo test --no-fail-fast"#));
    }

    const JUNIT: &str = r#"<?xml version="1.0"?><testsuites><testsuite name="outer"><testsuite name="inner">
        <testcase classname="test" name="adds"/></testsuite>
        <testcase classname="a.B" name="fails[1]"><failure message="1 != 2">the source</failure></testcase>
        <testcase classname="a.B" name="waits"><skipped/></testcase>
        <testcase classname="a.B" name="twice"><error>boom</error></testcase>
        <testcase classname="a.B" name="twice"/></testsuite></testsuites>"#;

    fn parsed(text: &str) -> TestReport {
        let mut report = TestReport::default();
        report.parse(text);
        report
    }

    #[test]
    fn junit_gives_each_test_its_result_and_message() {
        let report = parsed(&format!("\u{feff}{JUNIT}"));
        assert_eq!(Vec::from_iter(report.passing()), ["outer::inner::adds"]);
        assert_eq!(
            report.get("a.B::fails[1]"),
            Some(&TestResult::Failed("1 != 2".into()))
        );
        assert_eq!(
            report.get("a.B::twice"),
            Some(&TestResult::Failed("boom".into()))
        );
        assert_eq!(report.get("a.B::waits"), Some(&TestResult::Skipped));
    }

    #[test]
    fn cargo_tests_are_named_by_their_target() {
        let report = parsed(
            "     Running unittests src/lib.rs (target/debug/deps/a-1)\ntest tests::adds ... ok\n\
             test tests::stops - should panic ... ok\ntest tests::slow ... ignored, slow\n\
             \x20    Running tests/api.rs (target/debug/deps/api-2)\ntest adds ... FAILED\n\nfailures:\n\n\
             ---- adds stdout ----\ntest quoted ... ok\nfailures:\n    adds\n   Doc-tests a\ntest src/lib.rs - add (line 3) ... ok\n",
        );
        assert_eq!(
            Vec::from_iter(report.passing()),
            ["src/lib.rs::tests::adds", "src/lib.rs::tests::stops"]
        );
        assert_eq!(
            report.get("tests/api.rs::adds"),
            Some(&TestResult::Failed("test quoted ... ok\n".into()))
        );
    }

    #[test]
    fn known_runners_are_asked_for_a_report() {
        for (command, part) in [
            (
                ".venv/bin/python -m pytest -q",
                "-q --continue-on-collection-errors --junitxml={report}",
            ),
            ("cd web && node --test a.js", "destination={report} a.js"),
            (
                "cargo test -- --skip slow",
                "test --no-fail-fast -- --skip slow > {report} 2>&1",
            ),
            ("./check {report}", "./check {report}"),
        ] {
            assert!(with_report(command).unwrap().ends_with(part), "{command}");
        }
        assert_eq!(
            ["npm test", "pytest | tail", "pytest && make"].map(with_report),
            [None, None, None]
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn a_report_that_was_cut_short_passes_nothing(length in 0..JUNIT.len()) {
            prop_assert!(parsed(&JUNIT[..length]).is_empty());
        }
    }
}
