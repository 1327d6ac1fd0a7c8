//! `quota` and `status`, on an account whose worth and pace are known.

use std::io::Write;
use std::process::Stdio;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::logs::{Log, SOL, column};
use crate::support::{BINARY, Sandbox};

fn hours(hours: i64) -> SignedDuration {
    SignedDuration::from_hours(hours)
}

/// A session of requests at $0.20 each, a minute apart, that raise the weekly reading from `used`.
fn work(start: Timestamp, reset: Timestamp, used: f64, requests: u32, usd_per_point: f64) -> Log {
    let mut log = Log::new(start, json!({ "cwd": "/code/shop" }));
    log.turn(SOL, "high");
    for made in 1..=requests {
        let weekly = (used + f64::from(made) * 0.2 / usd_per_point + 1e-9).floor();
        log.quota((3.0, start + hours(5)), (weekly, reset))
            .request(100_000, 0, 0)
            .pause(58);
    }
    log
}

/// Two weeks at $1 a point, then a week at $0.50 that is three days old. Ten points of the second
/// week were used elsewhere, and 30 in the last day.
fn account() -> Sandbox {
    let (sandbox, now) = (Sandbox::new(), Timestamp::now());
    let reset = |week: i64| now + hours(96 - 168 * week);
    sandbox.save(&[
        &work(reset(3) + hours(9), reset(2), 0.0, 100, 1.0),
        &work(reset(2) + hours(9), reset(1), 0.0, 60, 1.0),
        &work(reset(2) + hours(30), reset(1), 22.0, 60, 1.0),
        &work(now - hours(30), reset(0), 0.0, 50, 0.5),
        &work(now - hours(24), reset(0), 20.0, 75, 0.5),
    ]);
    sandbox
}

fn weekly(list: &Value) -> Value {
    let all = list.as_array().unwrap().iter();
    all.filter(|item| item["minutes"] == 10_080)
        .cloned()
        .collect()
}

#[test]
fn it_forecasts_by_the_last_day_and_names_the_sessions() {
    let sandbox = account();
    let window = &weekly(&sandbox.json(&["quota"])["windows"])[0];
    let runs_out: Timestamp = window["runs_out_at"].as_str().unwrap().parse().unwrap();
    assert_eq!(
        (runs_out.duration_since(Timestamp::now()).as_secs_f64() / 3600.0).round(),
        40.0
    );
    assert_eq!(window["used_percent"], 50.0);
    assert_eq!(column(&window["sessions"], "points"), [30.0, 20.0]);
    assert_eq!(column(&window["sessions"], "cost_usd"), [15.0, 10.0]);
    sandbox
        .run(&["quota"])
        .success()
        .says("50%, with 43% of the time gone")
        .says("before the reset, at the recent pace of 30 points a day")
        .says("Use at most 13 points a day, about $6.2");
}

#[test]
fn it_tells_a_change_of_worth_from_use_elsewhere() {
    let sandbox = account();
    let periods = weekly(&sandbox.json(&["quota"])["periods"]);
    let worths = column(&periods, "usd_per_point")
        .into_iter()
        .map(|usd| (usd.as_f64().unwrap() * 50.0).round() / 50.0);
    assert_eq!(Vec::from_iter(worths), [1.0, 1.0, 0.5]);
    assert_eq!(column(&periods, "changed"), [false, false, true]);
    assert_eq!(column(&periods, "elsewhere_points"), [0.0, 10.0, 0.0]);
    sandbox
        .run(&["quota"])
        .says("a weekly point bought 50% less");
}

#[test]
fn too_few_readings_give_no_verdict() {
    let (sandbox, now) = (Sandbox::new(), Timestamp::now());
    sandbox.run(&["quota"]).success().says("no quota readings");
    let quota = sandbox
        .save(&[&work(now - hours(1), now + hours(96), 90.0, 2, 0.1)])
        .json(&["quota"]);
    assert_eq!(
        column(&quota["windows"], "runs_out_at"),
        [Value::Null, Value::Null]
    );
    assert_eq!(
        column(&quota["periods"], "usd_per_point"),
        [Value::Null, Value::Null]
    );
    sandbox
        .run(&["quota"])
        .says("Too few recent readings to tell");
}

#[test]
fn the_jump_at_a_change_of_plan_is_nobodys_use() {
    let now = Timestamp::now();
    let mut log = work(now - hours(1), now + hours(96), 8.0, 4, 0.2);
    let readings = log
        .lines
        .iter_mut()
        .filter_map(|line| line["payload"].get_mut("rate_limits"));
    for (reading, (plan, used)) in
        readings.zip([("pro", 9), ("pro", 10), ("plus", 70), ("plus", 73)])
    {
        (reading["plan_type"], reading["secondary"]["used_percent"]) = (plan.into(), used.into());
    }
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.save(&[&log]).json(&["audit"])["sessions"][0]["quota_points"]["weekly"],
        4.0
    );
    assert_eq!(
        column(&weekly(&sandbox.json(&["quota"])["periods"]), "is_new_plan"),
        [false, true]
    );
}

/// The account, and a session in the project that has just spent $0.20, and its child $0.10.
fn at_work() -> (Sandbox, Log) {
    let mut sandbox = account();
    sandbox.make_it_noon();
    let mut root = Log::new(
        Timestamp::now() - SignedDuration::from_mins(1),
        json!({ "cwd": sandbox.project() }),
    );
    let mut child = root
        .turn(SOL, "high")
        .request(100_000, 0, 0)
        .spawn(json!({ "task_name": "a", "fork_turns": "none" }));
    sandbox.save(&[&root, child.turn(SOL, "high").request(50_000, 0, 0)]);
    (sandbox, root)
}

fn line(sandbox: &Sandbox, flags: &[&str]) -> String {
    let run = sandbox
        .run(&[&["status", "--timeout", "60000"], flags].concat())
        .success();
    assert_eq!(run.stderr, "");
    run.stdout
}

#[test]
fn status_has_the_session_today_and_the_forecast_that_quota_gives() {
    let (sandbox, root) = at_work();
    let usual = line(&sandbox, &[]);
    assert!(
        usual.starts_with(
            "session $0.30 ($0.10 subagents) | today $0.30 | weekly 50% (runs out in 1d 1"
        ),
        "{usual}"
    );
    assert_eq!(
        line(
            &sandbox,
            &["--template", "{{{Session}}} {five_hour} {weekly} {context}"]
        ),
        "{$0.30} - 50% 100k\n"
    );
    assert!(line(&sandbox, &["-C", "/usr", "--all"]).starts_with("session"));
    assert!(line(&sandbox, &["-C", "/usr"]).starts_with("today $0.30 |"));

    let status = sandbox.json(&["status"]);
    assert_eq!(status["session"], root.id);
    assert_eq!(
        [
            &status["total"]["cost_usd"],
            &status["subagents"]["cost_usd"]
        ],
        [0.3, 0.1]
    );
    let quota = sandbox.json(&["quota"]);
    for field in ["minutes", "used_percent", "resets_at", "outlook"] {
        assert_eq!(
            column(&status["quota"], field),
            column(&quota["windows"], field)
        );
    }
    sandbox
        .run(&["status", "--template", "{tody}"])
        .exits(2)
        .says("{today}");
}

#[test]
fn status_neither_waits_nor_complains() {
    let (sandbox, mut root) = at_work();
    assert_eq!(
        sandbox.run(&["status", "--timeout", "0"]).success().stdout,
        "…\n"
    );
    let database = sandbox.path("home/.local/share/spawnwise/ledger.db");
    let is_filled = || {
        let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE;
        let count = rusqlite::Connection::open_with_flags(&database, flags)?.query_row(
            "SELECT count(*) FROM logs",
            [],
            |row| row.get(0),
        );
        count.map(|logs: u32| logs == 7)
    };
    crate::watch::eventually(|| {
        is_filled()
            .ok()
            .filter(|is| *is)
            .ok_or("the ledger was not filled in the background".into())
    });

    let writer = rusqlite::Connection::open(&database).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    sandbox
        .save(&[root.request(100_000, 0, 0)])
        .write_log("sessions/broken.jsonl", "{");
    assert_eq!(line(&sandbox, &["--template", "{session}"]), "$0.50\n");
    sandbox.write_log("spawnwise-prices.toml", "version =");
    assert_eq!(
        [line(&sandbox, &[]), line(&sandbox, &["-C", "missing"])],
        ["", ""]
    );
    sandbox
        .run(&["status", "--json"])
        .exits(2)
        .says("spawnwise-prices.toml");
}

#[test]
fn the_footers_server_answers_with_the_line_of_the_thread_on_screen() {
    let (sandbox, root) = at_work();
    let read = |thread: &str| json!({ "id": 1, "method": "resources/read", "params": { "_meta": { "com.openai/codex-statusline-state": { "thread": { "id": thread } } } } });
    let mut command = sandbox.command(BINARY);
    let mut server = command
        .args(["status", "--mcp", "--template", "{session}"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let input = format!(
        "{}\nnoise\n{}\n{}\n{}\n",
        json!({ "method": "notified" }),
        read(&root.id),
        read("new"),
        json!({ "id": 2, "method": "other" })
    );
    server
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let output = sandbox
        .collect(&server.wait_with_output().unwrap())
        .success()
        .stdout;
    let answers: Vec<Value> = output
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let text = |answer: &Value| {
        serde_json::from_str::<Value>(answer["result"]["contents"][0]["text"].as_str().unwrap())
            .unwrap()["children"][0]
            .clone()
    };
    assert_eq!([text(&answers[0]), text(&answers[1])], ["$0.30", "-"]);
    assert_eq!(
        (answers.len(), &answers[2]["error"]["code"]),
        (3, &json!(-32601))
    );
}

/// The first block of `language` in the manual.
#[cfg(unix)]
fn recipe(language: &str) -> String {
    let manual = std::fs::read_to_string(crate::support::repository("docs/quota.md")).unwrap();
    manual
        .split(&format!("```{language}\n"))
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap()
        .to_owned()
}

#[cfg(unix)]
#[test]
#[ignore = "needs tmux and starship"]
fn the_manuals_recipes_show_the_line() {
    let (mut sandbox, _) = at_work();
    std::os::unix::fs::symlink(BINARY, sandbox.path("bin/spawnwise")).unwrap();
    sandbox.env.push((
        "STARSHIP_CONFIG".into(),
        sandbox.write("starship.toml", recipe("toml")).into(),
    ));
    let shows = |command: &mut std::process::Command| {
        let screen = sandbox.finish(command).stdout;
        screen
            .contains("session $0.30 ($0.10 subagents) | today $0.30 | weekly 50% (runs out")
            .then_some(())
            .ok_or(screen)
    };
    let starship = which::which("starship").unwrap();
    crate::watch::eventually(|| shows(sandbox.command(&starship).arg("prompt")));

    // The status bar is drawn only for a client, so one tmux runs inside another.
    sandbox.write("project/tmux.conf", recipe("tmux"));
    let tmux = |socket: &str, args: &[&str]| {
        let mut command = sandbox.command("tmux");
        command
            .args(["-u", "-f", "/dev/null", "-S", socket])
            .args(args);
        command
    };
    let inner = "TMUX= tmux -u -S inner -f tmux.conf new-session sh";
    sandbox
        .finish(&mut tmux(
            "outer",
            &["new-session", "-d", "-x", "160", inner],
        ))
        .success();
    let shown = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        crate::watch::eventually(|| shows(&mut tmux("outer", &["capture-pane", "-p"])));
    }));
    for socket in ["inner", "outer"] {
        sandbox.finish(&mut tmux(socket, &["kill-server"]));
    }
    assert!(shown.is_ok());
}
