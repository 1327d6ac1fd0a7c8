//! `spawnwise profile`

pub mod log;
mod real_codex;

use serde_json::{Value, json};

use crate::support::{Sandbox, shared_data};
use log::{ID, Log, save, text};

fn profile(sandbox: &Sandbox, args: &[&str]) -> Value {
    sandbox
        .run(&[&["profile", "--json"], args].concat())
        .success()
        .json()
}

/// The item of `list` whose `key` is `name`.
#[track_caller]
fn row<'a>(profile: &'a Value, list: &str, key: &str, name: &str) -> &'a Value {
    let found = profile[list]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row[key] == name);
    found.unwrap_or_else(|| panic!("no {name} in {:#}", profile[list]))
}

fn cost(row: &Value) -> f64 {
    row["cost_usd"].as_f64().unwrap()
}

fn source(profile: &Value, name: &str) -> f64 {
    cost(row(profile, "sources", "source", name))
}

#[track_caller]
fn assert_adds_up(profile: &Value) {
    let sum = |list: &str| {
        profile[list]
            .as_array()
            .unwrap()
            .iter()
            .map(cost)
            .sum::<f64>()
    };
    let total = cost(&profile["totals"]);
    assert!((sum("sources") - total).abs() < 1e-9);
    assert!((sum("tools") - source(profile, "tool-output")).abs() < 1e-9);
    assert!((sum("instructions") - source(profile, "instructions")).abs() < 1e-9);
    assert!(profile["turns"].is_null() || (sum("turns") - total).abs() < 1e-9);
    assert!(
        profile["sources"]
            .as_array()
            .unwrap()
            .iter()
            .all(|row| cost(row) >= 0.0)
    );
}

fn day_of_work() -> Log {
    let mut log = Log::new();
    let rules = format!(
        "# AGENTS.md instructions for /code/shop\n\n{}--- project-doc ---{}",
        text(300),
        text(2000)
    );
    log.message("developer", &format!("<skills_instructions>{}", text(900)))
        .message("user", &rules);
    log.prompt()
        .run("rg -n password src", 9000)
        .run("sed -n 1,900p src/cart.rs", 30_000)
        .answer();
    log.prompt().call(
        "exec_command",
        &json!({"cmd": "cargo test"}),
        "Process running with session ID 7",
    );
    log.call(
        "write_stdin",
        &json!({"session_id": 7, "chars": ""}),
        &text(20_000),
    )
    .answer();
    log.prompt();
    for _ in 0..12 {
        log.run("git diff --stat", 500);
    }
    log.compact(3000).run("cat src/cart.rs", 8000).answer();
    log
}

#[test]
fn an_output_pays_in_full_once_and_then_as_cached_until_a_compaction() {
    for counts_late in [false, true] {
        let mut log = Log::new();
        log.counts_late = counts_late;
        log.prompt()
            .run("git diff HEAD", 10_000)
            .run("cat a.rs", 1000)
            .answer()
            .compact(500)
            .answer();
        let profile = profile(&log.saved(), &[ID]);
        assert_adds_up(&profile);
        // A million tokens cost $5, or $0.50 from the cache, or $30 to write.
        assert_eq!(cost(row(&profile, "tools", "label", "git diff")), 0.06);
        assert_eq!(cost(row(&profile, "files", "path", "a.rs")), 0.0055);
        assert_eq!(source(&profile, "summary"), 0.0025);
        assert_eq!(source(&profile, "generation"), 0.03);
        assert_eq!(source(&profile, "unattributed"), 0.0);
    }
}

#[test]
fn the_screens_of_a_period_a_session_and_a_replay() {
    let sandbox = day_of_work().saved();
    insta::assert_snapshot!("period", sandbox.run(&["profile"]));
    insta::assert_snapshot!(
        "session",
        sandbox.run(&["profile", "0000000a", "--top", "3"])
    );
    let replay = [
        "profile",
        "--what-if",
        "tool_output_token_limit=4k",
        "--what-if",
        "model = \"gpt-5.4\"",
    ];
    insta::assert_snapshot!("what_if", sandbox.run(&replay));
}

#[test]
fn periods_add_up_although_a_context_spans_them() {
    let sandbox = day_of_work().saved();
    let parts = [
        ["--until", "2026-09-21T14:13:45Z"],
        ["--since", "2026-09-21T14:13:46Z"],
    ]
    .map(|args| profile(&sandbox, &args));
    let search = |profile: &Value| cost(row(profile, "tools", "label", "rg"));
    parts.iter().for_each(assert_adds_up);
    assert!((search(&parts[0]) + search(&parts[1]) - search(&profile(&sandbox, &[]))).abs() < 1e-9);
    assert_eq!(row(&parts[1], "tools", "label", "rg")["calls"], 0);
}

#[test]
fn a_log_means_the_same_reordered_or_read_as_it_grows() {
    let log = day_of_work();
    let (lines, expected) = (log.lines(), profile(&log.saved(), &[ID]));
    let sandbox = Sandbox::new();
    for end in (1..lines.len()).step_by(7) {
        save(&sandbox, &lines[..end]);
        profile(&sandbox, &[]);
    }
    save(&sandbox, &lines);
    assert_eq!(profile(&sandbox, &[ID]), expected);

    let reordered = |line: &String| {
        let mut record: Value = line.parse().unwrap();
        record.sort_all_objects();
        format!("{record:#}").replace('\n', " ") + "\r\n"
    };
    let sandbox = Sandbox::new();
    save(&sandbox, &Vec::from_iter(lines.iter().map(reordered)));
    assert_eq!(profile(&sandbox, &[ID]), expected);
}

#[test]
fn whole_commands_are_shown_only_on_request_and_never_stored() {
    let sandbox = day_of_work().saved();
    sandbox.run(&["profile", ID]).says("rg -n password src");
    sandbox
        .run(&["profile", ID, "--json", "--titles"])
        .says("rg -n password src");
    for format in ["json", "csv", "markdown"] {
        let run = sandbox.run(&["profile", ID, "--format", format]).success();
        assert!(
            run.stdout.contains("rg") && !run.stdout.contains("password"),
            "{run}"
        );
    }
    let files = walkdir::WalkDir::new(sandbox.path("home"))
        .into_iter()
        .flatten();
    let ours = files.filter(|file| {
        file.file_type().is_file() && !file.path().starts_with(sandbox.codex_home())
    });
    let stored =
        String::from_iter(ours.map(|file| {
            String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned()
        }));
    assert!(
        stored.contains("src/cart.rs")
            && !stored.contains("password")
            && !stored.contains("wordword")
    );
}

#[test]
fn only_a_shell_takes_a_command_line_after_dash_c() {
    let mut log = Log::new();
    log.prompt();
    for (words, tokens) in [
        (["/bin/zsh", "-lc", "git diff"], 300),
        (["grep", "-c", "secret"], 200),
        (["python3", "-c", "secret = 1"], 100),
    ] {
        log.call("shell", &json!({"command": words}), &text(tokens));
    }
    let profile = profile(&log.answer().saved(), &[]);
    let labels = profile["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| &row["label"]);
    assert_eq!(Vec::from_iter(labels), ["git diff", "grep", "python3"]);
}

#[test]
fn a_number_with_a_k_inside_is_refused() {
    let run = Sandbox::new().run(&["profile", "--what-if", "tool_output_tokens=1k5"]);
    assert!(run.stderr.contains("`1k5` is not a number"), "{run}");
}

#[test]
fn a_history_that_was_forgotten_is_not_taken_for_instructions() {
    let mut log = Log::new();
    log.prompt().run("git diff", 50_000).run("ls", 10).answer();
    let sandbox = Sandbox::new();
    let path = save(&sandbox, &log.lines());
    let second = profile(&sandbox, &[ID])["context"][1]["at"].clone();
    std::fs::remove_file(path).unwrap();
    sandbox
        .run(&["ledger", "forget", "--before", second.as_str().unwrap()])
        .success();
    let profile = profile(&sandbox, &[ID]);
    assert_adds_up(&profile);
    assert_eq!(profile["instructions"], json!([]));
    assert!(source(&profile, "unattributed") > 0.9 * cost(&profile["totals"]));
}

#[test]
fn growth_that_no_item_explains_is_unattributed() {
    let mut log = Log::new();
    log.prompt()
        .answer()
        .message("user", &text(50_000))
        .answer();
    let mut lines = log.lines();
    lines.retain(|line| line.len() < 100_000);
    let sandbox = Sandbox::new();
    save(&sandbox, &lines);
    assert_eq!(source(&profile(&sandbox, &[]), "unattributed"), 0.25);
}

#[test]
fn a_model_without_a_price_is_profiled_by_tokens() {
    let mut log = Log::on("homemade");
    log.prompt().run("rg a", 40_000).answer();
    log.saved()
        .run(&["profile"])
        .success()
        .says("rg 1 40.0k - 80%");
}

#[test]
fn a_limit_that_is_never_reached_changes_nothing() {
    let limits = [
        "--what-if",
        "tool_output_token_limit=900000",
        "--what-if",
        "model_auto_compact_token_limit=900000",
    ];
    let profile = profile(&day_of_work().saved(), &limits);
    assert_eq!(cost(&profile["what_if"]), cost(&profile["totals"]));
}

#[test]
fn a_wrong_setting_is_refused_with_the_right_ones() {
    let sandbox = day_of_work().saved();
    for (setting, words) in [
        ("effort=low", "expected tool_output_token_limit=TOKENS"),
        (
            "tool_output_token_limit=0",
            "not a number of tokens above zero",
        ),
        (
            "tool_output_token_limit=k",
            "not a number of tokens above zero",
        ),
        ("model=homemade", "`homemade` has no price"),
    ] {
        sandbox
            .run(&["profile", "--what-if", setting])
            .exits(2)
            .says(words);
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn shared_data_is_attributed_in_full() {
    let sandbox = Sandbox::new();
    let of = |home: &std::path::Path| {
        profile(
            &sandbox,
            &["--codex-home", home.to_str().unwrap(), "--no-cache"],
        )
    };
    let public = of(&shared_data("public-logs").unwrap());
    assert_adds_up(&public);
    let share = |profile: &Value, name| source(profile, name) / cost(&profile["totals"]);
    assert!((0.59..0.66).contains(&share(&public, "tool-output")));
    assert!(share(&public, "unattributed") < 0.03);
    for case in shared_data("recorded")
        .unwrap()
        .read_dir()
        .unwrap()
        .flatten()
    {
        let (profile, name) = (of(&case.path()), case.file_name().into_string().unwrap());
        assert_adds_up(&profile);
        // That case's model reported a huge input for a short conversation.
        assert!(
            share(&profile, "unattributed") < 0.03 || name.ends_with("long_context"),
            "{name}"
        );
        assert!(
            share(&profile, "inherited") > 0.1 || !name.ends_with("-fork"),
            "{name}"
        );
    }
}
