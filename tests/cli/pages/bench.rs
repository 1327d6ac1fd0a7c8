//! The page of `bench report`, from made-up results.

use serde_json::json;

use super::*;
use crate::logs::column;

const TASKS: [&str; 2] = ["parser", "retries"];
/// A setting, the cents that a trial costs, and how its repeats end on each task: `+` is complete,
/// `r` changes a related file, and `-` fails a contract.
const SETTINGS: [(&str, u32, [&str; 2]); 3] = [
    ("cheap:high", 2, ["+-r", "--+"]),
    ("middle:high", 30, ["+++", "+r+"]),
    ("costly:high", 150, ["++-", "+-+"]),
];
const FIRST_DIFF: &str = "project/results/trials/parser.cheap-high.1/first.diff";

fn diff() -> String {
    format!(
        "diff --git a/page b/page\n--- a/page\n+++ b/page\n@@ -1 +1 @@\n--- old\n+\t{HOSTILE}\n"
    )
}

fn attempt(setting: &str, cents: u32, repeat: u32, ending: char) -> Value {
    let findings = match ending {
        '-' => json!([{ "axis": "function", "message": HOSTILE }]),
        'r' => json!([{ "axis": "scope", "message": "Changed related files: page" }]),
        _ => json!([]),
    };
    let seconds = 40 + cents + 25 * repeat;
    json!({
        "setting": setting, "started_at": "2026-12-10T09:00:00Z", "conditions": {},
        "usage": {
            "requests": 1, "input_tokens": 90_000, "cached_input_tokens": 0, "cache_write_input_tokens": 0,
            "output_tokens": 0, "reasoning_output_tokens": 0, "cost_usd": f64::from(cents) / 100.0,
        },
        "model_seconds": seconds, "whole_seconds": seconds + 20,
        "axes": {
            "function": ending != '-', "regression": true, "scope": ending != 'r',
            "scope_with_related": true, "process": true, "integrity": true,
        },
        "contracts": [{ "name": "value", "passed": ending != '-' }], "regressions": [], "findings": findings,
        "changes": { "files": ["page"], "lines_added": 1, "lines_removed": 1 },
        "diff": "first.diff", "log": "first.log",
    })
}

fn results() -> Sandbox {
    let sandbox = Sandbox::new();
    let tasks = TASKS
        .map(|name| json!({ "name": name, "start": "", "prompt": "", "hidden": "", "rules": "" }));
    let manifest = json!({
        "version": 1, "begun_at": "2026-12-10T09:00:00Z", "repeats": 3, "prices": { "version": 1 },
        "design": {
            "settings": SETTINGS.map(|setting| setting.0), "repeats": 3, "seed": 0, "repair": [],
            "repair_rounds": 1, "repair_thread": "fresh", "codex_config": "", "tasks": tasks,
        },
    });
    sandbox.write("project/results/experiment.json", manifest.to_string());
    for (setting, cents, endings) in SETTINGS {
        for (task, endings) in TASKS.iter().zip(endings) {
            for (repeat, ending) in (1..).zip(endings.chars()) {
                let trial = json!({
                    "version": 1, "task": task, "setting": setting, "repeat": repeat,
                    "first": attempt(setting, cents, repeat, ending), "repairs": [], "setbacks": [],
                });
                let folder = format!(
                    "project/results/trials/{task}.{}.{repeat}",
                    setting.replace(':', "-")
                );
                sandbox.write(format!("{folder}/trial.json"), trial.to_string());
                sandbox.write(format!("{folder}/first.diff"), diff());
            }
        }
    }
    sandbox
}

fn page(sandbox: &Sandbox) -> String {
    sandbox
        .run(&["bench", "report", "results", "--format", "html"])
        .success()
        .stdout
}

#[test]
fn the_charts_hold_the_figures_of_the_report() {
    let sandbox = results();
    let (page, report) = (
        data(&page(&sandbox)),
        sandbox.json(&["bench", "report", "results"]),
    );
    assert_eq!(page["lead"][0]["text"], report["answer"]["sentence"]);
    let ranges = &section(&page, "Completion at the first attempt")[0]["rows"][0]["ranges"];
    for (position, field) in ["interval", "interval_with_related"]
        .into_iter()
        .enumerate()
    {
        let range = &ranges[position];
        assert_eq!(
            json!([range["low"], range["high"]]),
            report["settings"][0][field]
        );
    }
    assert_eq!(column(ranges, "middle"), [2.0 / 6.0, 0.5]);
    let points = &section(&page, "Cost against completion")[0]["points"];
    assert_eq!(column(points, "cost"), [0.02, 0.3, 1.5]);
    assert_eq!(column(points, "on_frontier"), [true, true, false]);
    let rows = &section(&page, "By task")[0]["rows"];
    assert_eq!(
        [&rows[4][0], &rows[6][0]],
        ["retries", "retries, middle:high"]
    );
}

#[test]
fn a_diff_that_is_huge_missing_or_a_link_is_said_to_be() {
    let sandbox = results();
    let file = sandbox.write(FIRST_DIFF, b"+\xff\n".repeat(500_000));
    let cut = page(&sandbox);
    assert!(cut.contains("Cut after 128 KiB") && cut.len() < 500_000);
    std::fs::remove_file(&file).unwrap();
    assert!(page(&sandbox).contains("Cannot read"));
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(sandbox.write("elsewhere", "for my eyes only"), &file).unwrap();
        let linked = page(&sandbox);
        assert!(linked.contains("not a plain file") && !linked.contains("for my eyes only"));
    }
}

in_each_browser! {
    a_cell_opens_by_keyboard_to_findings_and_diffs_that_stay_text,
    on_a_phone_and_on_paper_every_setting_and_a_whole_diff_can_be_read,
}

fn a_cell_opens_by_keyboard_to_findings_and_diffs_that_stay_text(engine: Engine) {
    let sandbox = results();
    let mut browser = open(engine, &sandbox, &["bench", "report", "results"], WIDE);
    assert_eq!(
        browser
            .texts("#completion-at-the-first-attempt .picture .hollow")
            .len(),
        3
    );
    assert_eq!(browser.texts("#time-and-cost .picture .solid").len(), 3);
    assert_eq!(
        browser.texts("#cost-against-completion .picture .filled"),
        ["1", "2"]
    );

    browser
        .focus("#task-by-setting thead button", "costly:high")
        .press("Tab")
        .press("Enter");
    assert_eq!(
        browser.texts(".panel .figure"),
        ["Complete", "Failed", "Related"]
    );
    assert_eq!(browser.texts(".panel dd")[0], HOSTILE);
    browser
        .press("Tab")
        .press("Tab")
        .press("Tab")
        .press("Enter");
    assert_eq!(browser.texts(".diff"), [diff()]);
    assert_eq!(browser.texts(".diff .removed"), ["--- old\n"]);
    browser.focus(".opener", "3/3").press("Enter");
    assert_eq!(browser.texts(".panel > h3"), ["parser on middle:high"]);

    browser.open_everything();
    browser
        .focus("#time-and-cost thead button", "Whole time")
        .press("Enter");
    assert_eq!(
        browser.texts("#time-and-cost tbody th")[..3],
        ["costly:high", "middle:high", "cheap:high"]
    );
    browser.resize(PHONE);
    assert_fits(&mut browser);
    assert_inert(&mut browser);
}

fn on_a_phone_and_on_paper_every_setting_and_a_whole_diff_can_be_read(engine: Engine) {
    let sandbox = results();
    let line = format!("+{}\n", "long_name ".repeat(20));
    sandbox.write(FIRST_DIFF, format!("@@ -0,0 +1,40 @@\n{}", line.repeat(40)));
    let mut browser = open(engine, &sandbox, &["bench", "report", "results"], PHONE);
    browser.tap("#task-by-setting .opener", 0.5);
    browser.wait_for("all('.panel summary').length > 0");
    browser
        .tap(".panel summary", 0.5)
        .wait_for("all('.diff').length > 0");
    assert_eq!(
        cut_off(&mut browser, "#task-by-setting .scroll, .diff"),
        [""; 0]
    );
    let titles =
        "return all('.grid tbody:first-of-type [data-title]').map((cell) => cell.dataset.title)";
    assert_eq!(
        browser.run(titles),
        json!(SETTINGS.map(|setting| setting.0))
    );

    let is_whole = "all('.diff')[0].scrollHeight <= all('.diff')[0].clientHeight";
    assert_eq!(browser.run(&format!("return {is_whole}")), false);
    assert_eq!(browser.texts(".diff + button"), ["Show all 41 lines"]);
    browser.tap(".diff + button", 0.5).wait_for(is_whole);

    browser.resize(PAPER);
    browser.emulate(Media::Print).open_everything();
    assert_eq!(cut_off(&mut browser, ".scroll, pre"), [""; 0]);
    browser.assert_quiet();
}
