//! The README's commands run, its output is real, and the manual's links lead somewhere.

use std::fs;

use pulldown_cmark::{Event, Parser, Tag};
use serde_json::json;
use walkdir::WalkDir;

use crate::lab::{Lab, NEW_CODEX, say};
use crate::support::{Sandbox, assert_generated, repository};

fn readme() -> String {
    fs::read_to_string(repository("README.md")).unwrap()
}

/// The contents of the code blocks in `language`.
fn blocks(markdown: &str, language: &str) -> Vec<String> {
    let opening = format!("```{language}\n");
    markdown
        .split(&opening)
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}

/// Gives the sandbox's project this repository's `examples/`.
fn copy_examples(sandbox: &Sandbox) {
    for file in WalkDir::new(repository("examples"))
        .into_iter()
        .map(|entry| entry.unwrap().into_path())
    {
        if file.is_file() {
            let copy = sandbox
                .project()
                .join(file.strip_prefix(repository("")).unwrap());
            sandbox.write(copy, fs::read(file).unwrap());
        }
    }
}

fn arguments(command: &str) -> Vec<String> {
    shlex::split(
        command
            .strip_prefix("spawnwise")
            .unwrap_or_else(|| panic!("nothing runs `{command}`")),
    )
    .unwrap()
}

#[test]
fn the_output_in_the_readme_is_real() {
    let sandbox = Sandbox::new();
    copy_examples(&sandbox);
    let mut current = readme();
    for block in blocks(&readme(), "console") {
        let prompt = block.lines().next().unwrap();
        let arguments = arguments(prompt.trim_start_matches("$ "));
        let run = sandbox
            .run(&arguments.iter().map(String::as_str).collect::<Vec<_>>())
            .success();
        current = current.replace(&block, &format!("{prompt}\n{}", run.stdout));
    }
    assert_generated("README.md", &current);
}

#[test]
#[ignore = "needs Codex"]
fn every_command_in_the_readme_runs() {
    // `.ci/run` runs these itself.
    let run_elsewhere = ["cargo install --locked --path . ", "scripts/test "];
    let lab = Lab::new(NEW_CODEX);
    lab.link("node", &which::which("node").unwrap());
    copy_examples(&lab);
    lab.git(&["add", "."]);
    lab.git(&["commit", "--quiet", "-m", "Start"]);
    let approval =
        json!({ "verdict": "yes", "findings": [], "not_examined": [], "fixed": [], "summary": "" });
    lab.respond(move |_| say(approval.to_string()));

    let commands = blocks(&readme(), "sh").concat();
    for command in commands
        .lines()
        .filter(|line| !run_elsewhere.iter().any(|known| line.starts_with(known)))
    {
        let arguments = arguments(command);
        lab.run_with_input(
            &arguments.iter().map(String::as_str).collect::<Vec<_>>(),
            "y\n",
        )
        .success();
    }
    assert!(!lab.wire().is_empty());
}

#[test]
fn every_link_leads_to_a_file_and_every_page_is_linked() {
    let mut pages: Vec<_> = fs::read_dir(repository("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    let mut linked = Vec::new();
    let markdown = pages
        .iter()
        .filter(|page| page.extension().is_some_and(|extension| extension == "md"));
    for page in markdown.chain([&repository("README.md")]) {
        for event in Parser::new(&fs::read_to_string(page).unwrap()) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            let file = dest_url.split('#').next().unwrap();
            if !file.is_empty() && !file.contains("://") {
                linked.push(page.with_file_name(file));
                assert!(
                    page.with_file_name(file).exists(),
                    "{} links to {dest_url}",
                    page.display()
                );
            }
        }
    }
    pages.retain(|page| page.is_file() && !linked.contains(page));
    assert!(pages.is_empty(), "nothing links to {pages:?}");
}
