//! The experiments that a user starts from: a commented one, and the examples.

use std::path::{Path, PathBuf};

use crate::bench::BenchError;
use crate::policy::Policy;
use crate::sys::edit::Changes;

const TEMPLATE: &str = include_str!("../../../templates/bench-experiment.toml");
const EXAMPLE: &str = include_str!("../../../examples/bench/bench.toml");

macro_rules! embedded {
    ($($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../../../examples/bench/", $path)))),*]
    };
}

/// The files that the example experiment names.
const EXAMPLE_FILES: &[(&str, &str)] = embedded![
    "detail-view/hidden/contracts/held-requests.mjs",
    "detail-view/hidden/contracts/late-answer.test.mjs",
    "detail-view/hidden/contracts/late-failure.test.mjs",
    "detail-view/hidden/contracts/stays-closed.test.mjs",
    "detail-view/prompt.md",
    "detail-view/solution.patch",
    "detail-view/start/src/detail-view.mjs",
    "detail-view/start/tests/detail-view.test.mjs",
    "event-ids/hidden/contracts/missing-id.test.mjs",
    "event-ids/hidden/contracts/nested-id.test.mjs",
    "event-ids/hidden/contracts/numeric-id.test.mjs",
    "event-ids/prompt.md",
    "event-ids/solution.patch",
    "event-ids/start/src/events.mjs",
    "event-ids/start/tests/events.test.mjs",
    "notices/hidden/contracts/expired-token.test.mjs",
    "notices/hidden/contracts/no-ids.test.mjs",
    "notices/hidden/contracts/notice-server.mjs",
    "notices/hidden/contracts/token-first.test.mjs",
    "notices/prompt.md",
    "notices/solution.patch",
    "notices/start/API.md",
    "notices/start/src/client.mjs",
    "notices/start/tests/client.test.mjs",
];

/// A commented experiment without tasks, at `file`.
pub fn blank(file: &Path, policy: &Policy) -> Result<Changes, BenchError> {
    new_files([(file.to_owned(), template(policy).as_str())])
}

/// The example experiment at `file`, with its tasks beside it.
pub fn examples(file: &Path) -> Result<Changes, BenchError> {
    let tasks = EXAMPLE_FILES
        .iter()
        .map(|(path, text)| (file.with_file_name(path), *text));
    new_files([(file.to_owned(), EXAMPLE)].into_iter().chain(tasks))
}

/// The template, set up to compare the policy's fallback route with the first writable route that
/// escalates to it.
pub fn template(policy: &Policy) -> String {
    let fallback = policy.fallback();
    let below = policy.routes.values().find(|route| {
        !route.read_only
            && route.setting != fallback.setting
            && policy
                .escalation(route)
                .is_some_and(|next| next.name == fallback.name)
    });
    let settings: toml_edit::Array = below
        .into_iter()
        .chain([fallback])
        .map(|route| route.setting.to_string())
        .collect();
    TEMPLATE.replace("SETTINGS", &settings.to_string())
}

fn new_files<'a>(
    files: impl IntoIterator<Item = (PathBuf, &'a str)>,
) -> Result<Changes, BenchError> {
    let mut changes = Changes::default();
    for (path, text) in files {
        let change = changes.file(&path)?;
        if change.exists() {
            return Err(BenchError::Exists(path));
        }
        change.set(text);
    }
    Ok(changes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::Experiment;

    #[test]
    fn every_example_file_is_embedded() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/bench");
        let files = walkdir::WalkDir::new(folder)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        assert_eq!(files.count(), EXAMPLE_FILES.len() + 1);
    }

    #[test]
    fn the_template_parses_with_its_comments_taken_in() {
        let text = template(&Policy::built_in());
        let is_toml = |line: &&str| line.starts_with("[[") || line.contains(" = ");
        let lines: Vec<_> = text
            .lines()
            .map(|line| line.strip_prefix("# ").filter(is_toml).unwrap_or(line))
            .collect();
        let experiment = Experiment::parse(Path::new("e"), &lines.join("\n")).unwrap();
        assert_eq!(
            (
                experiment.settings.len(),
                experiment.arms.len(),
                experiment.tasks.len()
            ),
            (2, 1, 1)
        );
    }
}
