//! What happened in the sample's week, session by session.

use serde_json::json;

use super::agent::{Account, Agent, Model, Repository};
use super::text;
use crate::logs::{self, Log};

const ASTRA: Model = Model {
    name: "gpt-6-astra",
    quota_weight: 34.0,
};
const SOL: Model = Model {
    name: logs::SOL,
    quota_weight: 7.0,
};
const LUNA: Model = Model {
    name: logs::LUNA,
    quota_weight: 0.4,
};

const STOREFRONT: &Repository = &Repository {
    name: "storefront",
    code: text::TYPESCRIPT,
    agents_md_tokens: 2_300,
    tracker_tokens: Some(9_400),
};
const BILLING: &Repository = &Repository {
    name: "billing-api",
    code: text::RUST,
    agents_md_tokens: 6_800,
    tracker_tokens: None,
};
const DOCS: &Repository = &Repository {
    name: "docs-site",
    code: text::MARKDOWN,
    agents_md_tokens: 450,
    tracker_tokens: None,
};

/// Each session's title and logs, with the main agent's first.
pub fn sessions() -> Vec<(&'static str, Vec<Log>)> {
    let account = &Account::default();
    let sessions = [
        ("Rewrite the checkout totals", checkout_rewrite(account)),
        ("Move the ledger to whole cents", ledger_migration(account)),
        ("Nightly review of main", nightly_review(account)),
        (
            "Find why webhooks are sent twice",
            duplicate_webhooks(account),
        ),
        ("Add filters to the search page", search_page(account)),
        ("Write the 4.2 release notes", release_notes(account)),
    ];
    let logs = |agents: Vec<Agent>| agents.into_iter().map(|agent| agent.log).collect();
    Vec::from(sessions.map(|(title, agents)| (title, logs(agents))))
}

/// Three children that inherit everything, and a parent that polls them.
fn checkout_rewrite(account: &Account) -> Vec<Agent> {
    let (at, place) = ("2026-12-14T09:12:00Z", (STOREFRONT, "checkout"));
    let setting = (ASTRA, "xhigh");
    let mut main = Agent::start(account, at, "cli", place, setting);
    main.prompt("Checkout totals are a cent off in some regions. Read SHOP-412 and find out why.")
        .look_up_ticket("SHOP-412", 5_600)
        .search("roundMoney", 7_900)
        .read(&[
            ("src/checkout.ts", 9_300),
            ("src/cart.ts", 5_200),
            ("src/tax/rules.ts", 7_400),
            ("src/money.ts", 1_500),
        ])
        .test("npm test", 2, 8_800)
        .reply()
        .prompt("Round once, at the end. Split the work between subagents.");

    let mut fork = |name: &str, task| main.spawn(json!({ "task_name": name }), setting, task);
    let mut cart = fork("cart_totals", "Make the cart keep exact amounts.");
    let mut tax = fork("tax_rules", "Make the tax rules return exact amounts.");
    let mut callers = fork("find_callers", "List every caller of roundMoney.");
    cart.read(&[("src/cart.ts", 5_200), ("src/checkout.ts", 9_300)])
        .edit("src/checkout.ts", 900)
        .edit("src/cart.ts", 1_300)
        .test("npm test", 2, 6_100)
        .read(&[("src/cart.test.ts", 8_600), ("src/coupons.ts", 3_300)])
        .edit("src/cart.test.ts", 1_500)
        .edit("src/checkout.ts", 300)
        .test("npm test", 3, 5_900)
        .diff(6_200)
        .reply();
    tax.read(&[("src/tax/rules.ts", 7_400), ("src/tax/regions.ts", 3_900)])
        .edit("src/tax/rules.ts", 1_600)
        .edit("src/checkout.ts", 500)
        .test("npm test", 2, 6_400)
        .read(&[("src/tax/rules.test.ts", 9_100)])
        .edit("src/tax/rules.test.ts", 1_900)
        .test("npm test", 3, 5_900)
        .diff(7_700)
        .reply();
    callers
        .search("roundMoney", 7_900)
        .read(&[
            ("src/receipt.ts", 2_800),
            ("src/coupons.ts", 3_300),
            ("src/refunds.ts", 1_700),
        ])
        .search("toFixed", 2_600)
        .reply();
    main.wait_for(&[&cart, &tax, &callers], 30)
        .diff(9_100)
        .edit("src/receipt.ts", 400)
        .test("npm test", 2, 5_900)
        .reply();
    vec![main, cart, tax, callers]
}

/// One long thread with slow tests. It goes over lunch, and over the long-context limit.
fn ledger_migration(account: &Account) -> Vec<Agent> {
    let (at, place) = ("2026-12-15T10:05:00Z", (BILLING, "cents"));
    let mut main = Agent::start(account, at, "cli", place, (ASTRA, "high"));
    main.prompt("The ledger stores amounts as floats. Plan a move to whole cents.")
        .search("f64", 9_600)
        .read(&[
            ("src/ledger.rs", 9_800),
            ("src/schema.rs", 6_200),
            ("src/money.rs", 1_400),
        ])
        .run("git log -20 --stat", text::MATCHES, 3_100)
        .reply();
    let migrate = |main: &mut Agent, table: &str, tokens: u64| {
        let file = &format!("src/{table}.rs");
        main.prompt(&format!(
            "Now move the {table} table, and keep the tests passing."
        ))
        .search(table, tokens / 2)
        .read(&[(file, tokens), ("src/ledger.rs", 7_300)])
        .edit(file, tokens / 5)
        .test("cargo test", 4, 9_700)
        .edit("src/ledger.rs", 500)
        .run(&format!("cargo test {table}"), text::TEST_RESULTS, 1_800)
        .diff(tokens + 1_200)
        .reply();
    };
    migrate(&mut main, "invoices", 8_400);
    migrate(&mut main, "payments", 6_100);
    migrate(&mut main, "refunds", 4_700);
    migrate(main.rest(75), "credits", 7_200);
    migrate(&mut main, "payouts", 8_700);
    migrate(&mut main, "disputes", 7_800);
    main.prompt("Remove the float columns.")
        .search("f64", 3_400)
        .compact()
        .read(&[("src/schema.rs", 6_200), ("src/ledger.rs", 9_500)])
        .edit("src/schema.rs", 1_100)
        .test("cargo test", 4, 9_700)
        .reply();
    migrate(&mut main, "reports", 5_300);
    vec![main]
}

/// A script's review, which delegates without its caller knowing.
fn nightly_review(account: &Account) -> Vec<Agent> {
    let (at, place) = ("2026-12-16T02:30:00Z", (BILLING, "main"));
    let mut main = Agent::start(account, at, "exec", place, (SOL, "xhigh"));
    main.prompt("Review yesterday's commits for bugs.")
        .run("git log -p --since=yesterday", text::DIFF, 9_900)
        .read(&[
            ("src/ledger.rs", 9_500),
            ("src/payments.rs", 6_300),
            ("src/payouts.rs", 8_800),
        ]);
    let arguments = json!({ "task_name": "security_pass" });
    let mut security = main.spawn(arguments, (SOL, "xhigh"), "Look for unchecked input.");
    let arguments = json!({ "task_name": "test_gaps", "fork_turns": "none", "model": SOL.name });
    let mut tests = main.spawn(arguments, (SOL, "low"), "Find changed code without tests.");
    security
        .search("unwrap", 4_400)
        .read(&[
            ("src/routes.rs", 7_100),
            ("src/auth.rs", 3_600),
            ("src/webhooks.rs", 8_200),
        ])
        .reply();
    tests
        .run("git show --stat", text::MATCHES, 900)
        .read(&[("tests/ledger.rs", 7_700), ("tests/payouts.rs", 2_900)])
        .test("cargo test", 3, 9_700)
        .reply();
    main.wait_for(&[&security, &tests], 600).reply();
    vec![main, security, tests]
}

/// A long stretch of reading on the most expensive model, for a fix of a few lines.
fn duplicate_webhooks(account: &Account) -> Vec<Agent> {
    let (at, place) = ("2026-12-16T14:10:00Z", (BILLING, "webhooks"));
    let mut main = Agent::start(account, at, "cli", place, (ASTRA, "high"));
    main.prompt(
        "Some customers get each webhook twice. Find the cause before you change anything.",
    )
    .run("tail -n 600 logs/worker.log", text::SERVER_LOG, 9_900)
    .search("webhook", 6_700)
    .read(&[
        ("src/webhooks.rs", 8_200),
        ("src/queue.rs", 5_900),
        ("src/retry.rs", 1_900),
    ])
    .search("acknowledge", 2_300)
    .read(&[
        ("src/worker.rs", 4_800),
        ("src/routes.rs", 7_100),
        ("src/config.rs", 1_200),
    ])
    .search("timeout", 3_500)
    .read(&[("src/client.rs", 3_700), ("tests/webhooks.rs", 5_400)])
    .reply()
    .prompt("Acknowledge before sending, then, and add a test.")
    .edit("src/queue.rs", 250)
    .edit("tests/webhooks.rs", 600)
    .test("cargo test", 5, 9_700)
    .diff(1_100)
    .reply();
    vec![main]
}

/// Delegation as it should be: fresh children on a cheap model do the reading.
fn search_page(account: &Account) -> Vec<Agent> {
    let (at, place) = ("2026-12-17T11:20:00Z", (STOREFRONT, "filters"));
    let mut main = Agent::start(account, at, "cli", place, (SOL, "high"));
    main.prompt("Add price and brand filters to the search page, as SHOP-431 describes.")
        .look_up_ticket("SHOP-431", 2_400);
    let mut route = |name: &str, effort, task| {
        let arguments = json!({ "task_name": name, "fork_turns": "none", "model": LUNA.name, "reasoning_effort": effort });
        main.spawn(arguments, (LUNA, effort), task)
    };
    let mut explore = route(
        "explore__search",
        "high",
        "Explain how a query reaches the index.",
    );
    let mut search = route("search__facets", "low", "List the uses of the facet API.");
    explore
        .search("searchIndex", 5_100)
        .read(&[
            ("src/search/page.ts", 6_600),
            ("src/search/query.ts", 8_100),
            ("src/search/index.ts", 9_200),
        ])
        .reply();
    search
        .search("facet", 7_300)
        .read(&[("src/search/facets.ts", 4_500)])
        .reply();
    main.wait_for(&[&explore, &search], 600)
        .read(&[("src/search/page.ts", 6_600)])
        .edit("src/search/page.ts", 2_100)
        .edit("src/search/query.ts", 800)
        .test("npm test", 2, 3_800)
        .diff(3_200)
        .reply();
    vec![main, explore, search]
}

/// A change of model in the middle of a session.
fn release_notes(account: &Account) -> Vec<Agent> {
    let (at, place) = ("2026-12-18T09:45:00Z", (DOCS, "main"));
    let mut main = Agent::start(account, at, "cli", place, (SOL, "medium"));
    main.prompt("Draft the release notes for 4.2 from the commits since 4.1.")
        .run("git log v4.1..HEAD", text::MARKDOWN, 9_400)
        .read(&[
            ("releases/4.1.md", 3_300),
            ("releases/4.0.md", 5_800),
            ("STYLE.md", 1_600),
        ])
        .run("git diff v4.1 -- guides", text::DIFF, 9_800)
        .edit("releases/4.2.md", 2_400)
        .reply()
        .switch_to((ASTRA, "low"))
        .prompt("Make the introduction shorter and plainer.")
        .edit("releases/4.2.md", 500)
        .reply();
    vec![main]
}
