//! `spawnwise prices`, and its update from a file or a server on loopback.

use serde_json::{Value, json};

use crate::lab::{Response, Server};
use crate::support::Sandbox;

const STORED: &str = "home/.codex/spawnwise/prices.toml";

fn litellm(input: f64) -> Value {
    let entry = json!({"litellm_provider": "openai", "mode": "chat", "input_cost_per_token": input / 1e6, "output_cost_per_token": 15e-6});
    json!({"gpt-5.4": entry, "gpt-7": entry})
}

fn input_price(sandbox: &Sandbox, model: &str, more: &[&str]) -> Value {
    let run = sandbox.run(&[&["prices", "--json", "--model", model], more].concat());
    run.success().json()["rows"][0]["input_usd"].clone()
}

#[test]
fn shows_the_rates_of_a_day() {
    let sandbox = Sandbox::new();
    assert_eq!(
        input_price(&sandbox, "gpt-5.6-luna", &["--date", "2026-07-29"]),
        1.0
    );
    assert_eq!(
        input_price(&sandbox, "gpt-5.6-luna", &["--date", "20260730"]),
        0.2
    );
    sandbox
        .run(&["prices"])
        .success()
        .says("gpt-6-luna $0.10 $0.01 $0.125 $0.50 yes 2x 0.5x");
    sandbox
        .run(&["prices", "--model", "gpt-6-cyber"])
        .exits(2)
        .says("no price for `gpt-6-cyber`");
}

#[test]
fn marks_the_users_own_prices() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "home/.codex/spawnwise-prices.toml",
        "version = 1\n[[price]]\nmodels = ['local']\ninput = 1\noutput = 2",
    );
    sandbox
        .run(&["prices"])
        .says("local [1] $1.00")
        .says("Prices [1] your own price file");
}

#[test]
fn names_the_mistakes_in_the_users_own_prices() {
    let sandbox = Sandbox::new();
    let run = |body: &str| {
        sandbox.write("project/own.toml", format!("version = 1\n{body}"));
        sandbox.run(&["prices", "--prices", "own.toml"])
    };
    let price = "[[price]]\nmodels = ['local']\noutput = 2\ninput = ";
    run(&format!("{price}'$1'"))
        .exits(2)
        .says("own.toml:5")
        .says("dollars as a bare number");
    run(&format!("{price}1\n{price}3"))
        .exits(2)
        .says("own.toml:6: `local` has a price above already");
    run(&format!("{price}1\n{price}3\nfrom = 2026-01-01"))
        .success()
        .says("local [1] $3.00");
    run("aliases.mine = 'gpt-6-lunna'")
        .success()
        .says("`gpt-6-lunna`, which has no price");
}

#[test]
fn an_update_holds_from_today_and_leaves_the_past_alone() {
    let sandbox = Sandbox::new();
    let server = Server::start(|_| Response::json(200, &litellm(3.0)));
    let address = format!("{}/prices.json?token=hush", server.url());

    sandbox
        .run(&["prices", "update", "--from", &address, "--dry-run"])
        .success()
        .says("input $2.50 to $3.00");
    assert!(!sandbox.path(STORED).exists());

    let update = sandbox
        .run(&["prices", "update", "--from", &address])
        .success()
        .says("1 price changed, 1 new");
    assert!(!format!("{update}{}", sandbox.read(STORED)).contains("hush"));
    assert_eq!(input_price(&sandbox, "gpt-5.4", &[]), 3.0);
    assert_eq!(input_price(&sandbox, "gpt-7", &[]), 3.0);
    assert_eq!(
        input_price(&sandbox, "gpt-5.4", &["--date", "2026-12-01"]),
        2.5
    );
    sandbox
        .run(&["prices", "--model", "gpt-7", "--date", "2026-12-01"])
        .exits(2);

    sandbox
        .run(&["prices", "update", "--from", &address])
        .says("0 prices changed, 0 new, 2 unchanged");
}

#[test]
fn a_failed_empty_or_absurd_download_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("project/good.json", format!("\u{feff}{}", litellm(3.0)));
    sandbox
        .run(&["prices", "update", "--from", "good.json"])
        .success();
    let stored = sandbox.read(STORED);
    let refused = |from: &str, words| {
        sandbox
            .run(&["prices", "update", "--from", from])
            .exits(2)
            .says(words)
            .says("no price was changed");
        assert_eq!(sandbox.read(STORED), stored);
    };

    for (status, body, words) in [
        (500, litellm(4.0), "500"),
        (200, json!({}), "no prices"),
        (200, json!(["a list"]), "not LiteLLM's price file"),
        (200, litellm(0.0), "gpt-5.4 are missing, zero"),
        (200, litellm(3e6), "out of all proportion"),
        (200, litellm(0.003), "from $3.00 to $0.003"),
    ] {
        let server = Server::start(move |_| Response::json(status, &body));
        refused(&server.url(), words);
    }
    sandbox.write("project/cut.json", &litellm(4.0).to_string()[..150]);
    refused("cut.json", "EOF");
    refused("absent.json", "cannot read absent.json");
}
