//! `--format html` and `--output`.

mod audit;
mod audit_data;
mod bench;
mod browser;

use serde_json::Value;

use crate::sample;
use crate::support::{Sandbox, repository};
use browser::{Browser, Engine, Media, in_each_browser};

/// Markup that would run, fetch or end the page's data, if any of it were not kept as text.
const HOSTILE: &str = r#"<!--<script></script><img src=x onerror="document.title='run'">&amp;'"#;
const WIDE: u32 = 1200;
const PHONE: u32 = 390;
/// The width of A4 paper inside its margins, in CSS pixels.
const PAPER: u32 = 700;

/// Runs a command that writes a page, and opens the page.
fn open(engine: Engine, sandbox: &Sandbox, args: &[&str], width: u32) -> Browser {
    sandbox
        .run(&[args, &["--format", "html", "--output", "page.html"]].concat())
        .success();
    Browser::open(engine, sandbox, &sandbox.path("project/page.html"), width)
}

/// The flags for the sample's Codex sessions, and recorded sessions of Claude Code.
fn both_homes(recording: &str) -> [String; 4] {
    let home = |path: &str| repository(path).to_str().unwrap().to_owned();
    [
        "--codex-home".to_owned(),
        home(sample::HOME),
        "--claude-home".to_owned(),
        home(&format!("tests/fixtures/recorded-claude/{recording}")),
    ]
}

/// The JSON from which a page is drawn.
fn data(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"id="data">"#).unwrap();
    serde_json::from_str(rest.split_once('<').unwrap().0).unwrap()
}

fn section<'a>(data: &'a Value, title: &str) -> &'a Value {
    let mut sections = data["sections"].as_array().unwrap().iter();
    &sections.find(|section| section["title"] == title).unwrap()["blocks"]
}

#[track_caller]
fn assert_inert(browser: &mut Browser) {
    assert_eq!(
        browser.texts("img, script").len(),
        2,
        "only the page's data and its script"
    );
    assert!(browser.texts("title")[0].ends_with("spawnwise"));
    browser.assert_quiet();
}

#[track_caller]
fn assert_fits(browser: &mut Browser) {
    let overflow =
        "const page = document.documentElement; return page.scrollWidth - page.clientWidth";
    assert_eq!(browser.run(overflow), 0);
}

/// The elements that match and have content out of view to the right.
fn cut_off(browser: &mut Browser, selector: &str) -> Vec<String> {
    let texts = browser.run(&format!(
        "return all({selector:?}).filter((view) => view.scrollWidth > view.clientWidth + 1)
             .map((view) => view.textContent.slice(0, 60))"
    ));
    assert!(!browser.texts(selector).is_empty(), "{selector}");
    serde_json::from_value(texts).unwrap()
}

#[test]
fn output_holds_what_would_have_been_printed() {
    let mut sandbox = Sandbox::new();
    sandbox.env.retain(|(name, _)| name != "COLUMNS");
    let audit =
        |flags: &[&str]| sandbox.run_on(&repository(sample::HOME), &[&["audit"], flags].concat());
    for (format, file) in [
        ("table", "a.txt"),
        ("json", "a.json"),
        ("csv", "a.CSV"),
        ("markdown", "a.md"),
        ("html", "new/a.html"),
    ] {
        let printed = audit(&["--format", format]).success().stdout;
        assert_eq!(
            audit(&["--format", format, "--output", "-"]).stdout,
            printed
        );
        assert_eq!(
            audit(&["--output", file])
                .success()
                .says(&format!("Wrote {file}"))
                .stdout,
            ""
        );
        assert_eq!(
            sandbox.read(format!("project/{file}")),
            printed,
            "{format} by its ending"
        );
        audit(&["--format", format, "--output", "other.json"]).success();
        assert_eq!(
            sandbox.read("project/other.json"),
            printed,
            "{format} over an ending"
        );
    }
    audit(&["--output", "new"]).exits(2).says("new is a folder");
    audit(&["--output", "a.txt/b.html"])
        .exits(2)
        .says("cannot write a.txt/b.html");
    audit(&["--output", "over.html", "--fail-over", "1"]).exits(1);
    assert!(sandbox.read("project/over.html").ends_with("</html>\n"));
}

#[test]
#[cfg(unix)]
fn output_to_a_pipe_does_not_replace_the_pipe() {
    let sandbox = Sandbox::new();
    let pipe = sandbox.path("project/pipe");
    sandbox
        .finish(sandbox.command("mkfifo").arg(&pipe))
        .success();
    let reader = std::thread::spawn({
        let pipe = pipe.clone();
        move || std::fs::read_to_string(pipe).unwrap()
    });
    sandbox.run(&["audit", "--output", "pipe"]).success();
    assert!(!pipe.is_file());
    assert_eq!(reader.join().unwrap(), "No requests found.\n");
}
