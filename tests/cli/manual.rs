//! The commands that a newcomer follows run, their output is real, and every link in the manual
//! leads to a page and a heading.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::json;
use walkdir::WalkDir;

use crate::claude_routing::lab::ClaudeLab;
use crate::lab::{Lab, NEW_CODEX, say};
use crate::support::{Sandbox, assert_generated, repository};

/// The pages that a newcomer follows line by line.
const FIRST_PAGES: [&str; 2] = ["README.md", "docs/start.md"];

fn read(page: &str) -> String {
    fs::read_to_string(repository(page)).unwrap()
}

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    WalkDir::new(repository(folder))
        .into_iter()
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.is_file())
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
    for file in files_in("examples") {
        let copy = sandbox
            .project()
            .join(file.strip_prefix(repository("")).unwrap());
        sandbox.write(copy, fs::read(file).unwrap());
    }
}

fn arguments(command: &str) -> Vec<String> {
    let rest = ["spawnwise", "cargo run --"]
        .iter()
        .find_map(|program| command.strip_prefix(program))
        .unwrap_or_else(|| panic!("nothing runs `{command}`"));
    shlex::split(rest).unwrap()
}

#[test]
fn the_output_on_the_first_pages_is_real() {
    let sandbox = Sandbox::new();
    copy_examples(&sandbox);
    for page in FIRST_PAGES {
        let mut current = read(page);
        for block in blocks(&read(page), "console") {
            let prompt = block.lines().next().unwrap();
            let arguments = arguments(prompt.trim_start_matches("$ "));
            let run = sandbox
                .run(&arguments.iter().map(String::as_str).collect::<Vec<_>>())
                .success();
            current = current.replace(&block, &format!("{prompt}\n{}", run.stdout));
        }
        assert_generated(page, &current);
    }
}

/// Runs the page's `sh` blocks in order, and agrees to every question.
fn follow(page: &str, sandbox: &Sandbox) {
    // Comments, and the commands that `.ci/run` runs itself.
    let skipped = ["#", "cargo install --locked --path . ", "scripts/test "];
    let commands = blocks(&read(page), "sh").concat();
    let is_command =
        |line: &&str| !line.is_empty() && !skipped.iter().any(|start| line.starts_with(start));
    for command in commands.lines().filter(is_command) {
        let arguments = arguments(command);
        let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
        sandbox.run_with_input(&arguments, "y\n").success();
    }
}

/// A project with the examples, in which Codex approves whatever it is shown.
fn codex_project() -> Lab {
    let lab = Lab::new(NEW_CODEX);
    lab.link("node", &which::which("node").unwrap());
    copy_examples(&lab);
    lab.git(&["add", "."]);
    lab.git(&["commit", "--quiet", "-m", "Start"]);
    let approval =
        json!({ "verdict": "yes", "findings": [], "not_examined": [], "fixed": [], "summary": "" });
    lab.respond(move |_| say(approval.to_string()));
    lab
}

#[test]
#[ignore = "needs Codex"]
fn every_command_in_the_readme_runs() {
    let lab = codex_project();
    follow("README.md", &lab);
    assert!(!lab.wire().is_empty());
}

#[test]
#[ignore = "needs Codex"]
fn the_start_spends_no_tokens_and_leaves_only_the_policy() {
    let lab = codex_project();
    follow("docs/start.md", &lab);
    assert!(lab.wire().is_empty());
    assert!(lab.project().join(".codex/spawnwise.toml").exists());
    assert!(!lab.project().join("AGENTS.md").exists());
}

#[test]
#[ignore = "needs Claude Code"]
fn the_claude_code_guide_works_without_codex() {
    let lab = ClaudeLab::new();
    follow("docs/guides/claude-code.md", &lab);
    assert!(lab.project().join(".codex/spawnwise.toml").exists());
    assert!(!lab.project().join("CLAUDE.md").exists());
}

/// The addresses of a page's links and images, without those on the web.
fn local_links(markdown: &str) -> Vec<String> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES)
        .filter_map(|event| match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                Some(dest_url.into_string())
            }
            _ => None,
        })
        .filter(|address| !address.contains("://"))
        .collect()
}

/// The anchor that GitHub gives each heading.
fn anchors(page: &Path) -> Vec<String> {
    let mut anchors = Vec::new();
    let mut text = String::new();
    for event in Parser::new(&fs::read_to_string(page).unwrap()) {
        match event {
            Event::Start(Tag::Heading { .. }) => text.clear(),
            Event::Text(part) | Event::Code(part) => text.push_str(&part),
            Event::End(TagEnd::Heading(_)) => {
                let mut anchor = text.to_lowercase().replace(' ', "-");
                anchor.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
                anchors.push(anchor);
            }
            _ => {}
        }
    }
    anchors
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let pages = files_in("docs").filter(|file| is_markdown(file));
    let mut broken = Vec::new();
    for page in pages.chain([repository("README.md")]) {
        for link in local_links(&fs::read_to_string(&page).unwrap()) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = match file {
                "" => page.clone(),
                file => page.with_file_name(file),
            };
            let works = target.exists()
                && (anchor.is_empty() || anchors(&target).iter().any(|known| known == anchor));
            if !works {
                broken.push(format!("{} links to {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_index_lists_every_page() {
    let index = repository("docs/README.md");
    let listed: Vec<_> = local_links(&read("docs/README.md"))
        .iter()
        .map(|link| index.with_file_name(link))
        .collect();
    let missing: Vec<_> = files_in("docs")
        .filter(|file| is_markdown(file) && *file != index && !listed.contains(file))
        .collect();
    assert!(missing.is_empty(), "the index lacks {missing:?}");
}
