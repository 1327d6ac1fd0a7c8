//! The page of `audit`.

use serde_json::json;

use super::*;
use crate::logs::{Log, SOL, column};

const SESSION_ROWS: &str = "#sessions .list > tbody > tr:first-child";

fn open_sample(sandbox: &Sandbox, width: u32) -> Browser {
    open(
        sandbox,
        &[
            "audit",
            "--codex-home",
            repository(sample::HOME).to_str().unwrap(),
        ],
        width,
    )
}

/// What a column of the table of sessions shows, counting columns from 1.
fn shown(browser: &mut Browser, column: usize) -> Vec<String> {
    browser.texts(&format!("{SESSION_ROWS} > :nth-child({column})"))
}

fn page_data(sandbox: &Sandbox, flags: &[&str]) -> Value {
    data(
        &sandbox
            .run(&[&["audit", "--format", "html"], flags].concat())
            .success()
            .stdout,
    )
}

#[test]
fn the_days_add_up_to_the_total_however_many_models_there_are() {
    let sandbox = Sandbox::new();
    let mut prices = String::from("version = 1\n[aliases]\n");
    let mut log = Log::root("2026-12-10T23:30:00Z", "/code/shop", "cli");
    for number in 1..=8 {
        prices += &format!("model-{number} = \"{SOL}\"\n");
        log.turn(&format!("model-{number}"), "high")
            .request(10_000 * number, 0, 100)
            .end_turn()
            .pause(6 * 3600);
    }
    sandbox
        .save(&[&log])
        .write("home/.codex/spawnwise-prices.toml", prices);

    let page = page_data(&sandbox, &["--timezone", "+01:00"]);
    let chart = &section(&page, "Cost by day")[0];
    let names = [
        "model-8",
        "model-7",
        "model-6",
        "model-5",
        "model-4",
        "3 other models",
    ];
    assert_eq!(column(&chart["series"], "name"), names);
    let days: Vec<Vec<f64>> =
        serde_json::from_value(column(&chart["days"], "values").into()).unwrap();
    let total = sandbox.json(&["audit"])["totals"]["cost_usd"]
        .as_f64()
        .unwrap();
    assert!(total > 0.0 && (days.concat().iter().sum::<f64>() - total).abs() < 1e-9);
    assert_eq!(days.len(), 2, "the days are those of the time zone");
}

#[test]
fn a_page_without_logs_says_why_it_is_empty() {
    let page = page_data(&Sandbox::new(), &[]);
    assert_eq!(page["lead"][0]["text"], "No requests found.");
    assert_eq!(section(&page, "Warnings")[0]["rows"][0][0], "no-logs");
}

#[test]
#[ignore = "needs Chromium"]
fn the_sample_is_drawn_and_works_by_keyboard() {
    let sandbox = Sandbox::new();
    let mut browser = open_sample(&sandbox, WIDE);
    assert_eq!(
        browser.texts(".tiles b"),
        ["$15.64", "$7.94", "$10.20", "9.45M"]
    );
    assert_eq!(
        browser.texts("#main-against-subagents .legend li"),
        ["main$7.70", "subagent$7.94"]
    );
    assert_eq!(browser.texts("#quota .picture .line").len(), 2);
    assert_eq!(
        browser.texts("#model-by-effort thead th"),
        ["Model", "low", "medium", "high", "xhigh"]
    );
    assert!(
        browser.texts("#findings article")[0].contains("Fix: Have AGENTS.md ask for fork_turns")
    );

    browser
        .focus("nav a", "Sessions")
        .press("Tab")
        .press("ArrowLeft");
    assert!(browser.texts("#cost-by-day output")[0].starts_with("2026-12-17: $0.36"));

    browser
        .focus("#sessions thead button", "5h pts")
        .press("Tab")
        .press("Enter");
    assert_eq!(
        browser.texts(".tree tbody th"),
        ["/root", "cart_totals", "tax_rules", "find_callers"]
    );
    assert_eq!(
        browser.texts(".tree tbody td:nth-child(5)"),
        ["$3.47", "$2.45", "$2.45", "$2.45"]
    );
    let bars = browser.run(
        "return all('.timeline rect:not(.track)').map((bar) => bar.getBBox())
                                .map(({ x, width }) => [x, x + width])",
    );
    let bars: Vec<[f64; 2]> = serde_json::from_value(bars).unwrap();
    assert!(
        bars[0][0] < bars[1][0] && bars[1][1] < bars[0][1],
        "a child works within its parent's turn: {bars:?}"
    );
    assert!(browser.press(" ").texts(".tree").is_empty());

    browser.focus("#findings summary", "2 cases").press("Enter");
    browser.focus("#findings a", "27ef350b").press("Enter");
    assert_eq!(
        browser.texts(".opener[aria-expanded=true]:focus"),
        ["27ef350b"]
    );
    browser.assert_quiet();
}

#[test]
#[ignore = "needs Chromium"]
fn sessions_sort_and_filter_beyond_the_rows_on_show() {
    let sandbox = Sandbox::new();
    let mut ids = Vec::new();
    for number in 1..=40 {
        let mut log = Log::root(
            &format!("2026-12-10T09:{number:02}:00Z"),
            &format!("/code/app{number}"),
            "cli",
        );
        log.turn(SOL, "high").request(number * number * 900, 0, 0);
        sandbox.save(&[&log]);
        ids.push(log.id);
    }
    let mut browser = open(&sandbox, &["audit"], WIDE);
    assert_eq!(shown(&mut browser, 3).len(), 25);

    browser
        .focus("#sessions thead button", "Tokens")
        .press("Enter");
    assert_eq!(shown(&mut browser, 6)[5..8], ["1.10M", "1.04M", "980k"]);
    browser.press("Enter");
    assert_eq!(
        shown(&mut browser, 6)[..4],
        ["900", "3.60k", "8.10k", "14.4k"]
    );
    assert_eq!(browser.texts("[aria-sort=ascending]"), ["Tokens"]);
    browser
        .focus("#sessions thead button", "Project")
        .press("Enter");
    assert_eq!(shown(&mut browser, 3)[8..10], ["app9", "app10"]);
    browser.focus("#sessions .more", "").press("Enter");
    assert_eq!(shown(&mut browser, 3).len(), 40);

    browser.fill("#sessions input", &format!("APP4 {SOL}"));
    assert_eq!(shown(&mut browser, 3), ["app4", "app40"]);
    assert_eq!(
        browser.texts("#sessions output"),
        ["2 of 40 sessions match"]
    );
    browser.run(&format!("location.hash = {:?}", ids[30]));
    assert_eq!(browser.texts(".panel dd")[1], "/code/app31");
    browser.assert_quiet();
}

#[test]
#[ignore = "needs Chromium"]
fn names_stay_text() {
    let sandbox = Sandbox::new();
    let mut root = Log::root(
        "2026-12-10T09:00:00Z",
        &format!("{HOSTILE}\u{202e}"),
        "exec",
    );
    root.turn(HOSTILE, HOSTILE).request(1000, 0, 10);
    let mut child = root.spawn(json!({ "task_name": HOSTILE, "agent_type": HOSTILE }));
    child.turn(HOSTILE, HOSTILE).request(1000, 0, 10);
    sandbox.save(&[&root, &child]);

    let mut browser = open(&sandbox, &["audit"], NARROW);
    browser.open_everything();
    assert_eq!(browser.texts("#cost-by-day .legend span"), [HOSTILE]);
    assert_eq!(
        browser.texts("#model-by-effort thead th"),
        ["Model", HOSTILE]
    );
    assert_eq!(browser.texts(".panel dd")[1], format!("{HOSTILE}\u{fffd}"));
    assert_eq!(browser.texts(".tree .child small"), [HOSTILE]);
    assert_fits(&mut browser);
    assert_inert(&mut browser);
}

#[test]
#[ignore = "needs Chromium"]
fn it_follows_the_theme_fits_a_phone_and_forbids_requests() {
    let sandbox = Sandbox::new();
    let mut browser = open_sample(&sandbox, WIDE);
    let is_dark = "return parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128";
    for (scheme, expected) in [("light", false), ("dark", true)] {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        browser.call("Emulation.setEmulatedMedia", features);
        assert_eq!(browser.run(is_dark), expected);
    }
    assert_eq!(browser.press("Tab").press("Enter").run(is_dark), false);

    browser.open_everything();
    browser.resize(NARROW);
    assert_fits(&mut browser);
    browser.assert_quiet();

    // Without the policy this address, which is its own content, would be fetched.
    let fetched = "return fetch('data:,x').then(() => 'fetched', () => 'refused')";
    assert_eq!(browser.run(fetched), "refused");
}
