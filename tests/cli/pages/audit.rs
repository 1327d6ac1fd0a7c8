//! The page of `audit` in a browser.

use serde_json::json;

use super::*;
use crate::logs::{Log, SOL};

const SESSION_ROWS: &str = "#sessions .list > tbody > tr:first-child";

fn open_sample(engine: Engine, sandbox: &Sandbox, width: u32) -> Browser {
    open(
        engine,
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

in_each_browser! {
    sessions_of_two_agents_are_labelled_and_filter_by_agent,
    the_sample_is_drawn_and_works_by_keyboard,
    sessions_sort_and_filter_beyond_the_rows_on_show,
    names_stay_text,
    it_follows_the_theme_fits_a_phone_and_forbids_requests,
    the_icicle_zooms_in_and_out_and_draws_shares_as_heights,
    on_a_phone_a_tap_reads_its_own_point_and_no_cost_is_cut_off,
    a_printed_page_is_light_and_its_charts_are_whole,
    a_session_is_found_by_any_setting_or_agent_and_by_its_short_id,
}

fn the_sample_is_drawn_and_works_by_keyboard(engine: Engine) {
    let sandbox = Sandbox::new();
    let mut browser = open_sample(engine, &sandbox, WIDE);
    assert_eq!(browser.texts(".tiles b")[..2], ["$43.31", "$8.35"]);
    assert_eq!(
        browser.texts("#main-agent-and-subagents .legend li"),
        ["main$34.96", "subagent$8.35"]
    );
    assert_eq!(browser.texts("#quota .picture .line").len(), 2);
    assert_eq!(
        browser.texts("#cost-by-model-and-effort thead th"),
        ["Model", "low", "medium", "high", "xhigh"]
    );
    assert!(browser.texts("#findings article")[0].contains("Fix: "));

    browser
        .focus("#cost-by-day .picture", "")
        .press("ArrowLeft");
    assert!(browser.texts("#cost-by-day output")[0].starts_with("2026-12-17: $0.20"));

    browser
        .focus("#sessions .opener", "435def0a")
        .press("Tab")
        .press("Enter");
    assert_eq!(
        browser.texts(".tree tbody th"),
        ["/root", "cart_totals", "tax_rules", "find_callers"]
    );
    assert_eq!(
        browser.texts(".tree tbody td:nth-child(5)"),
        ["$3.23", "$3.42", "$3.10", "$1.51"]
    );
    let bars = browser.run(
        "return all('.timeline rect:not(.track)').map((bar) => bar.getBBox())
                                .map(({ x, width }) => [x, x + width])",
    );
    let bars: Vec<[f64; 2]> = serde_json::from_value(bars).unwrap();
    assert!(
        bars[1][0] < bars[2][0] && bars[2][1] < bars[1][1],
        "a child works within its parent's second turn: {bars:?}"
    );
    assert!(browser.press(" ").texts(".tree").is_empty());

    browser.run("all('#findings details').forEach((fold) => { fold.open = true })");
    browser.focus("#findings a", "4aa410f8").press("Enter");
    assert_eq!(
        browser.texts(".opener[aria-expanded=true]:focus"),
        ["4aa410f8"]
    );
    browser.assert_quiet();
}

fn sessions_sort_and_filter_beyond_the_rows_on_show(engine: Engine) {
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
    let mut browser = open(engine, &sandbox, &["audit"], WIDE);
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
        .focus("#sessions thead button", "Repo")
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

fn names_stay_text(engine: Engine) {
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

    let mut browser = open(engine, &sandbox, &["audit"], PHONE);
    browser.open_everything();
    assert_eq!(browser.texts("#cost-by-day .legend span"), [HOSTILE]);
    assert_eq!(
        browser.texts("#cost-by-model-and-effort thead th"),
        ["Model", HOSTILE]
    );
    assert_eq!(browser.texts(".panel dd")[1], format!("{HOSTILE}\u{fffd}"));
    assert_eq!(browser.texts(".tree .child small"), [HOSTILE]);
    assert_fits(&mut browser);
    assert_inert(&mut browser);
}

fn it_follows_the_theme_fits_a_phone_and_forbids_requests(engine: Engine) {
    let sandbox = Sandbox::new();
    let mut browser = open_sample(engine, &sandbox, WIDE);
    let is_dark = "return parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128";
    assert_eq!(browser.emulate(Media::Light).run(is_dark), false);
    assert_eq!(browser.emulate(Media::Dark).run(is_dark), true);
    assert_eq!(browser.press("Tab").press("Enter").run(is_dark), false);

    browser.open_everything();
    browser.resize(PHONE);
    assert_fits(&mut browser);
    browser.assert_quiet();

    // Without the policy this address, which is its own content, would be fetched.
    let fetched = "return fetch('data:,x').then(() => 'fetched', () => 'refused')";
    assert_eq!(browser.run(fetched), "refused");
    assert!(!browser.complaints().is_empty(), "the refusal is reported");
}

fn the_icicle_zooms_in_and_out_and_draws_shares_as_heights(engine: Engine) {
    let sandbox = Sandbox::new();
    let mut browser = open_sample(engine, &sandbox, WIDE);
    let height_of_first_source =
        "return all('.icicle .source')[0].offsetHeight / all('.icicle')[0].offsetHeight";
    let profile = sandbox
        .run_on(&repository(sample::HOME), &["profile", "--json"])
        .json();
    let [part, whole] =
        [&profile["sources"][0], &profile["totals"]].map(|row| row["cost_usd"].as_f64().unwrap());
    assert!((browser.run(height_of_first_source).as_f64().unwrap() - part / whole).abs() < 0.005);

    browser
        .focus(".icicle button", "Tool output")
        .press("Enter");
    assert!(browser.texts(".crumbs button")[1].starts_with("Tool output"));
    assert_eq!(
        browser.texts(".icicle .parts span")[..2],
        ["sed", "cargo test"]
    );
    browser.focus(".switches button", "By file").press("Enter");
    assert_eq!(
        browser.texts(".icicle .parts span")[1],
        "billing-api/src/ledger.rs"
    );
    browser
        .focus(".icicle button", "‹ Tool output")
        .press("Enter");
    assert_eq!(browser.texts(".crumbs button"), ["Total"]);
    browser.assert_quiet();
}

fn on_a_phone_a_tap_reads_its_own_point_and_no_cost_is_cut_off(engine: Engine) {
    let sandbox = Sandbox::new();
    let mut browser = open_sample(engine, &sandbox, PHONE);
    browser.tap("#cost-by-day .part", 0.5);
    assert!(browser.texts("#cost-by-day output")[0].starts_with("2026-12-14: "));

    // This is late on Monday: Tuesday's first reading is nearer, and Monday's last is in force.
    browser.tap("#quota figure:nth-of-type(2) .line", 0.23);
    let reading = browser.texts("#quota output").remove(1);
    assert!(reading.contains("used, from 2026-12-14"), "{reading}");

    browser.open_everything();
    let with_costs = "#sessions .scroll, #findings .scroll, #cost-by-model-and-effort .scroll";
    assert_eq!(cut_off(&mut browser, with_costs), [""; 0]);
    let total = "const total = all('#cost-by-day tbody td')[0];
                 return [total.textContent, total.getBoundingClientRect().right < innerWidth - 70]";
    assert_eq!(browser.run(total), json!(["$11.26", true]));

    // The columns that were left out come back, with a cue that the table now scrolls.
    browser.tap("#sessions .columns", 0.5);
    browser.wait_for("all('#sessions .continues').length > 0");
    let uncued = "return all('.scroll').filter((view) => view.scrollWidth > view.clientWidth + 1)
                      .map((view) => view.previousSibling.hidden)";
    let uncued: Vec<bool> = serde_json::from_value(browser.run(uncued)).unwrap();
    assert!(!uncued.is_empty() && !uncued.contains(&true), "{uncued:?}");

    browser.run("all('.opener').forEach((button) => button.click())");
    browser.tap("#the-most-expensive-session a", 0.5);
    browser.wait_for("all('.opener[aria-expanded=true]')[0]?.textContent === '435def0a'");
    assert_fits(&mut browser);
    browser.assert_quiet();
}

fn a_printed_page_is_light_and_its_charts_are_whole(engine: Engine) {
    let sandbox = Sandbox::new();
    let mut browser = open_sample(engine, &sandbox, WIDE);
    browser.press("Tab").press("Enter");
    let has_dark_text = "return parseInt(getComputedStyle(document.body).color.slice(4)) < 128";
    assert_eq!(browser.run(has_dark_text), false);
    browser.emulate(Media::Print);
    assert_eq!(browser.run(has_dark_text), true);

    // Paper is narrower, and no script runs before it is printed.
    let right_edge = "document.body.style.width = '700px';
                      return all('#cost-by-day .part').at(-1).getBoundingClientRect().right
                          - document.body.getBoundingClientRect().left";
    assert!(browser.run(right_edge).as_f64().unwrap() < 700.0);

    browser.resize(PAPER);
    browser.open_everything();
    assert_eq!(cut_off(&mut browser, ".scroll, pre"), [""; 0]);
}

fn a_session_is_found_by_any_setting_or_agent_and_by_its_short_id(engine: Engine) {
    let sandbox = Sandbox::new();
    let mut browser = open_sample(engine, &sandbox, WIDE);
    for (words, expected) in [
        ("gpt-6.1-sol medium", &["docs-site@main"][..]),
        ("gpt-6-astra:low", &["docs-site@main"]),
        ("tax_rules", &["storefront@checkout"]),
        ("storefront high", &["storefront@filters"]),
    ] {
        browser.fill("#sessions input", words);
        assert_eq!(shown(&mut browser, 3), expected, "{words}");
    }
    browser.run("location.hash = '4aa410f8'");
    assert_eq!(
        browser.texts(".tree td:nth-child(6) span"),
        ["gpt-6.1-sol\ngpt-6-astra"]
    );
    assert_eq!(browser.texts(".clock span"), ["09:45", "09:48", "09:51"]);
    assert_eq!(browser.texts(".panel .picture .prompt").len(), 2);
    browser.assert_quiet();
}

fn sessions_of_two_agents_are_labelled_and_filter_by_agent(engine: Engine) {
    let sandbox = Sandbox::new();
    let homes = both_homes("2.1.290-children");
    let args = ["audit", "--agent", "all"]
        .into_iter()
        .chain(homes.iter().map(String::as_str));
    let mut browser = open(engine, &sandbox, &Vec::from_iter(args), PHONE);
    assert_eq!(browser.texts("h1"), ["Codex and Claude Code usage"]);
    assert_eq!(browser.texts(".tiles .caution")[0], "or more");
    let by_agent = browser.texts("#cost-by-agent .legend li");
    assert_eq!(by_agent[0], "Codex$43.31");
    assert!(by_agent[1].ends_with(" or more"), "{by_agent:?}");
    let labels = |browser: &mut Browser| browser.texts("#sessions .opener small");
    let claude_sessions = labels(&mut browser).len() - 6;

    browser.focus("#sessions select", "").type_text("Cl");
    assert!(claude_sessions > 0);
    assert_eq!(labels(&mut browser), vec!["Claude Code"; claude_sessions]);
    // A link leads to its session even if the menu hides that agent.
    browser.tap("#the-most-expensive-session a", 0.5);
    browser.wait_for("all('.opener[aria-expanded=true]')[0]?.textContent === '435def0aCodex'");
    assert_eq!(cut_off(&mut browser, "#sessions .scroll"), [""; 0]);
    assert_fits(&mut browser);
    browser.assert_quiet();
}
