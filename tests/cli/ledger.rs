//! The ledger's database: history that outlives the logs, `ledger`, and what can go wrong with the file.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::logs::{Log, SOL, column};
use crate::support::{BINARY, Sandbox, repository};
use crate::testing::seeded;

/// A session of one request on a day of December.
fn session(day: u8, folder: &str, input: u64) -> Log {
    let mut log = Log::root(&format!("2026-12-{day:02}T09:00:00Z"), folder, "cli");
    log.turn(SOL, "high").request(input, 0, 0);
    log
}

impl Sandbox {
    fn database(&self) -> PathBuf {
        self.path("home/.local/share/spawnwise/ledger.db")
    }

    fn delete(&self, logs: &[&Log]) -> &Self {
        for log in logs {
            fs::remove_file(self.codex_home().join(log.file())).unwrap();
        }
        self
    }

    /// Has the ledger read `logs`, and then deletes them.
    fn with_history(logs: &[&Log]) -> Self {
        let sandbox = Self::new();
        sandbox.save(logs).json(&["usage"]);
        sandbox.delete(logs);
        sandbox
    }

    #[track_caller]
    fn input(&self, flags: &[&str]) -> Value {
        self.json(&[&["usage"], flags].concat())["totals"]["input_tokens"].clone()
    }

    fn export(&self, flags: &[&str]) -> String {
        let file = self.path("export.jsonl").display().to_string();
        self.run(&[&["ledger", "export", "--output", &file], flags].concat())
            .success();
        file
    }

    #[track_caller]
    fn import(&self, file: &str, person: &str) -> Value {
        self.json(&["ledger", "import", file, "--person", person])
    }
}

#[test]
fn history_outlives_the_logs_of_the_own_home_and_reports_say_so() {
    let (old, new) = (
        session(1, "/code/shop", 100_000),
        session(2, "/code/shop", 20),
    );
    let sandbox = Sandbox::with_history(&[&old]);
    sandbox.save(&[&new]);
    for command in [&["usage"][..], &["audit"], &["tree", &old.id]] {
        assert_eq!(sandbox.json(command)["from_deleted_logs"]["cost_usd"], 0.2);
        sandbox
            .run(command)
            .says("$0.20 (1 request) comes from logs that are gone");
    }
    assert_eq!(sandbox.input(&["--no-cache"]), 20);
    assert_eq!(sandbox.input(&["--codex-home", "../home/.codex"]), 20);
    assert_eq!(sandbox.input(&[]), 100_020);

    sandbox.write(
        "home/.codex/spawnwise-prices.toml",
        format!("version = 1\n[[price]]\nmodels = ['{SOL}']\ninput = 7\noutput = 1"),
    );
    assert_eq!(
        sandbox.json(&["usage"])["from_deleted_logs"]["cost_usd"],
        0.7
    );
    let restored = sandbox.save(&[&old]).json(&["usage"]);
    assert_eq!(restored["totals"]["input_tokens"], 100_020);
    assert_eq!(restored["from_deleted_logs"]["requests"], 0);
}

#[test]
fn a_named_folder_is_counted_as_it_is_and_never_joins_the_history() {
    let (sandbox, log) = (Sandbox::new(), session(1, "/code/shop", 7));
    let file = sandbox.write(format!("theirs/{}", log.file()), log.text());
    assert_eq!(sandbox.input(&["--codex-home", "../theirs"]), 7);
    assert_eq!(sandbox.input(&[]), 0);
    fs::remove_file(file).unwrap();
    assert_eq!(sandbox.input(&["--codex-home", "../theirs"]), 0);
    assert_eq!(sandbox.json(&["ledger"])["origins"], json!([]));
}

#[test]
fn a_log_that_is_archived_compressed_or_cut_short_counts_once() {
    let mut log = session(1, "/code/shop", 1).without_records();
    let beginning = log.text();
    let sandbox = Sandbox::with_history(&[log.request(20, 0, 0).request(300, 0, 0)]);
    let name = log.file().rsplit('/').next().unwrap().to_owned();
    let packed = zstd::encode_all(log.text().as_bytes(), 0).unwrap();
    let archived = sandbox.write_log(format!("archived_sessions/{name}.zst"), packed);
    let held = || {
        let origin = &sandbox.json(&["ledger"])["origins"][0];
        [
            sandbox.input(&[]),
            origin["logs"].clone(),
            origin["deleted_logs"].clone(),
        ]
    };
    assert_eq!(held(), [321, 1, 0]);

    fs::remove_file(archived).unwrap();
    sandbox.save(&[&log]).input(&[]);
    sandbox.write_log(log.file(), beginning);
    assert_eq!(held(), [321, 2, 1]);
    assert_eq!(
        sandbox.json(&["usage"])["from_deleted_logs"]["input_tokens"],
        320
    );
    sandbox.write_log(log.file(), "");
    assert_eq!(sandbox.input(&[]), 321);
}

#[test]
fn a_log_that_was_stored_under_other_counting_rules_is_counted_again() {
    let (sandbox, mut log) = (Sandbox::new(), session(1, "/code/shop", 1000));
    let file = sandbox.write_log(log.file(), log.text());
    let modified = file.metadata().unwrap().modified().unwrap();
    assert_eq!(sandbox.input(&[]), 1000);
    // Only a reader that begins again can see this, as it would see a corrected rule.
    log.lines[3]["payload"]["usage"]["input_tokens"] = 2000.into();
    sandbox.save(&[&log]);
    fs::File::options()
        .append(true)
        .open(file)
        .unwrap()
        .set_modified(modified)
        .unwrap();
    assert_eq!(sandbox.input(&[]), 1000);
    // The rules' version is part of both.
    let other_rules = "UPDATE logs SET stamp = stamp + 1; UPDATE log_contents SET reader = NULL";
    rusqlite::Connection::open(sandbox.database())
        .unwrap()
        .execute_batch(other_rules)
        .unwrap();
    assert_eq!(sandbox.input(&[]), 2000);
}

#[test]
fn a_kept_answer_follows_every_change_to_what_it_was_made_from() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let long_ago = |day: u8| Log::root(&format!("2026-01-{day:02}T23:00:00Z"), "/code/shop", "cli");
    let [mut first, mut second, mut theirs] = [1, 2, 3].map(long_ago);
    let mut today = Log::root(&jiff::Timestamp::now().to_string(), "/code/shop", "cli");
    for log in [&mut first, &mut second, &mut theirs, &mut today] {
        log.turn(SOL, "high").request(333_333, 0, 7);
    }
    let mut seen = Vec::new();
    let mut check = |flags: &[&str]| {
        let usage = |more: &[&str]| {
            sandbox.json(&[&["usage", "--by=day,session,person"], flags, more].concat())
        };
        // A filter makes it work everything out.
        let fresh = usage(&["--since=2000-01-01"]);
        assert_eq!([usage(&[]), usage(&[])], [fresh.clone(), fresh.clone()]);
        assert_ne!(seen.last(), Some(&fresh));
        seen.push(fresh);
    };
    let database = || rusqlite::Connection::open(sandbox.database()).unwrap();
    let kept = || -> Vec<i64> {
        let database = database();
        let mut query = database.prepare("SELECT inputs FROM answers").unwrap();
        query
            .query_map([], |row| row.get(0))
            .unwrap()
            .flatten()
            .collect()
    };
    sandbox.save(&[&first, &second, &today]);
    check(&[]);
    let before = kept();
    sandbox.save(&[today.request(50, 0, 0)]);
    check(&[]);
    assert_eq!((kept().len(), kept()), (1, before));

    sandbox.save(&[first.request(60, 0, 0)]);
    check(&[]);
    let mut child = second.spawn(json!({"task_name": "late"}));
    child
        .pause(400 * 24 * 3600)
        .turn(SOL, "low")
        .request(70, 0, 0);
    sandbox.save(&[&child]);
    check(&[]);
    let price = format!("version = 1\n[[price]]\nmodels = ['{SOL}']\ninput = 0.3\noutput = 1");
    sandbox.write("home/.codex/spawnwise-prices.toml", price);
    check(&[]);
    check(&["--timezone=Asia/Seoul"]);
    sandbox.delete(&[&first]);
    check(&[]);
    let export = other.save(&[&theirs]).export(&[]);
    for person in ["backend", "frontend"] {
        sandbox.import(&export, person);
        check(&[]);
    }
    sandbox
        .run(&["ledger", "forget", "--session", &first.id])
        .success();
    assert_eq!(kept(), [0; 0]);
    check(&[]);
    database()
        .execute_batch("UPDATE answers SET answer = x'00'")
        .unwrap();
    sandbox.save(&[today.request(80, 0, 0)]);
    check(&[]);
}

#[test]
fn it_says_where_it_is_and_holds_no_conversation() {
    let mut log = Log::new(
        "2026-12-01T09:00:00Z".parse().unwrap(),
        json!({ "git": { "repository_url": "https://me:private@example.com/a/b" } }),
    );
    log.turn(SOL, "high")
        .request(1, 0, 0)
        .spawn(json!({ "task_name": "a", "message": "private words" }));
    let mut sandbox = Sandbox::new();
    sandbox
        .env
        .push(("SPAWNWISE_DATA_DIR".into(), sandbox.path("data/own").into()));
    sandbox.write_log(
        "session_index.jsonl",
        json!({ "id": log.id, "thread_name": "private title" }).to_string(),
    );
    sandbox.save(&[&log]).run(&["tree"]).says("private title");
    sandbox
        .run(&["ledger"])
        .success()
        .says("[SANDBOX]/data/own/ledger.db")
        .says("2026-12-01 to 2026-12-01");
    let database = sandbox.path("data/own/ledger.db");
    assert_eq!(
        sandbox.json(&["ledger"])["size_bytes"],
        database.metadata().unwrap().len()
    );
    for file in [database, sandbox.export(&[]).into()] {
        assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains("private"));
        #[cfg(unix)]
        assert_eq!(
            std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o077,
            0
        );
    }
}

#[test]
fn forget_removes_by_date_session_or_project_and_leaves_no_trace() {
    let mut long = session(1, "/code/shop", 1);
    long.pause(5 * 86_400).request(20, 0, 0);
    let (blog, mut root) = (
        session(3, "/code/secret-blog", 300),
        session(4, "/code/shop", 4000),
    );
    let mut child = root.spawn(json!({ "task_name": "a", "fork_turns": "none" }));
    child.turn(SOL, "low").request(50_000, 0, 0);
    let sandbox = Sandbox::with_history(&[&long, &blog, &root, &child]);
    let forget = |flags: &[&str]| sandbox.run(&[&["ledger", "forget"], flags].concat());

    forget(&[]).exits(2).says("--before");
    forget(&["--before", "1m"]).exits(2).says("1mo");
    forget(&["--session", "nobody"]).exits(2).says("no thread");
    forget(&["--before", "2026-12-31", "--dry-run"]).says("Would forget 5 requests of 3 sessions");
    forget(&["--before", "2026-12-03"]).says("Forgot 1 request of 1 session");
    assert_eq!(sandbox.input(&[]), 54_320);
    forget(&["--session", &child.id]).success();
    assert_eq!(sandbox.input(&[]), 320);
    forget(&["--project", "secret-blog"]).success();
    assert!(
        !String::from_utf8_lossy(&fs::read(sandbox.database()).unwrap()).contains("secret-blog")
    );
    assert_eq!(sandbox.input(&[]), 20);

    sandbox.save(&[&blog]);
    forget(&["--project", "secret-blog"]).says("Logs still on disk: 1");
    assert_eq!(sandbox.input(&[]), 320);
}

#[test]
fn imports_pool_people_and_count_once_however_they_overlap() {
    let (mut growing, mut team) = (session(1, "/code/shop", 1), Sandbox::new());
    let now = jiff::Timestamp::now();
    growing.quota((90.0, now), (90.0, now)).request(20, 0, 0);
    let theirs = Sandbox::new();
    let earlier = team.write(
        "earlier.jsonl",
        fs::read(theirs.save(&[&growing]).export(&[])).unwrap(),
    );
    theirs.save(&[growing.request(300, 0, 0), &session(2, "/code/blog", 4000)]);
    let later = theirs.export(&[]);
    team.env.push(("COLUMNS".into(), "200".into()));
    team.save(&[&session(3, "/code/shop", 50_000)]);

    team.run(&[
        "ledger",
        "import",
        &later,
        "--person",
        "backend",
        "--dry-run",
    ])
    .says("Would import for backend: 2 new logs");
    assert_eq!(team.input(&[]), 50_000);
    let arrivals = |file: &str| {
        ["new_logs", "updated_logs", "known_logs"].map({
            let imported = team.import(file, "backend");
            move |field| imported[field].clone()
        })
    };
    assert_eq!(arrivals(earlier.to_str().unwrap()), [1, 0, 0]);
    assert_eq!(arrivals(&later), [1, 1, 0]);
    assert_eq!(arrivals(&later), [0, 0, 2]);
    assert_eq!(arrivals(earlier.to_str().unwrap()), [0, 0, 1]);
    team.import(&team.export(&[]), "laptop");
    let usage = team.json(&["usage", "--by", "person"]);
    assert_eq!(column(&usage["rows"], "person"), ["me", "backend"]);
    assert_eq!(column(&usage["rows"], "input_tokens"), [50_000, 4321]);
    assert_eq!(usage["from_imports"]["input_tokens"], 4321);
    assert_eq!(team.json(&["audit"])["quota"], Value::Null);
    assert_eq!(team.input(&["--no-cache"]), 50_000);

    team.run(&["ledger", "forget", "--person", "backend"])
        .success();
    assert_eq!(team.input(&[]), 50_000);
    team.import(&theirs.export(&["--project", "blog"]), "backend");
    assert_eq!(team.input(&[]), 54_000);
}

#[test]
fn a_bad_export_is_refused_whole_and_one_that_windows_saved_works() {
    let theirs = Sandbox::new();
    let whole = fs::read_to_string(
        theirs
            .save(&[&session(1, "/a", 1), &session(2, "/a", 20)])
            .export(&[]),
    )
    .unwrap();
    let lines: Vec<&str> = whole.split_inclusive('\n').collect();
    let sandbox = Sandbox::new();
    let import = |text: &str| {
        sandbox.write("project/in", text);
        sandbox.run(&["ledger", "import", "in", "--person", "backend"])
    };
    for (text, cause) in [
        ("timestamp,day\n".to_owned(), "not an export"),
        (
            whole.replace(r#""version":1"#, r#""version":9"#),
            "upgrade spawnwise",
        ),
        (lines[..3].concat(), "ends too early"),
        (whole[..whole.len() - 100].to_owned(), "ends too early"),
        ([lines[0], lines[1], lines[3]].concat(), "line 3 is damaged"),
        (
            whole.replace(r#""conditions":0"#, r#""conditions":7"#),
            "line 2 is damaged",
        ),
        (whole.repeat(2), "comes after the end"),
    ] {
        import(&text)
            .exits(2)
            .says(cause)
            .says("nothing was imported");
    }
    assert_eq!(sandbox.input(&[]), 0);
    import(&format!("\u{feff}{}", whole.replace('\n', "\r\n\r\n"))).success();
    assert_eq!(sandbox.input(&[]), 21);
}

/// These two files never change. A later release must open them, by a migration if need be.
#[test]
fn the_first_version_of_the_database_and_of_the_export_opens_whole() {
    let stored = |name: &str| repository("tests/fixtures/ledger").join(name);
    let (opened, imported) = (Sandbox::new(), Sandbox::new());
    opened.write(
        opened.database(),
        zstd::decode_all(fs::File::open(stored("ledger-1.db.zst")).unwrap()).unwrap(),
    );
    imported.import(stored("export-1.jsonl").to_str().unwrap(), "backend");
    let expected: Value =
        serde_json::from_slice(&fs::read(stored("profile.json")).unwrap()).unwrap();
    for sandbox in [opened, imported] {
        let profile = sandbox.json(&["profile", "--agent", "all"]);
        assert_eq!(profile["totals"]["total_tokens"], expected["total_tokens"]);
        assert_eq!(profile["totals"]["requests"], expected["requests"]);
        assert!(
            column(&profile["tools"], "label").contains(&expected["tool"]),
            "{profile}"
        );
    }
}

#[test]
fn a_damaged_database_is_set_aside_and_never_deleted() {
    let (sandbox, log) = (Sandbox::new(), session(1, "/code/marked", 7));
    sandbox.save(&[&log]).input(&[]);
    let whole = fs::read(sandbox.database()).unwrap();
    let mut in_a_value = whole.clone();
    for at in memchr::memmem::find_iter(&whole, b"marked") {
        in_a_value[at] ^= 1;
    }
    for (number, damaged) in (1..).zip([
        &b"not a database, but long enough".repeat(9),
        &whole[..whole.len() / 2],
        &in_a_value,
    ]) {
        fs::write(sandbox.database(), damaged).unwrap();
        let name = format!("ledger.damaged-{number}.db");
        let run = sandbox
            .run(&["usage", "--json"])
            .success()
            .says("was set aside as")
            .says(&name);
        assert_eq!(run.json()["totals"]["input_tokens"], 7);
        assert_eq!(
            fs::read(sandbox.database().with_file_name(name)).unwrap(),
            damaged
        );
        assert_eq!(sandbox.json(&["usage"])["warnings"], json!([]));
    }
}

#[test]
fn damage_to_one_log_costs_no_other_its_history() {
    let mut marked = session(1, "/a", 1);
    marked.turn("marked", "low").request(1, 0, 0);
    let sandbox = Sandbox::with_history(&[&marked, &session(2, "/a", 20)]);
    let mut bytes = fs::read(sandbox.database()).unwrap();
    for at in Vec::from_iter(memchr::memmem::find_iter(&bytes, b"marked")) {
        bytes[at] ^= 1;
    }
    fs::write(sandbox.database(), bytes).unwrap();
    sandbox.run(&["usage"]).success().says("was set aside");
    assert_eq!(sandbox.input(&[]), 20);
    let database = sandbox.database().display().to_string();
    sandbox
        .run(&["ledger", "export", "--output", &database])
        .exits(2)
        .says("is not an export");
}

#[cfg(unix)]
#[test]
fn history_follows_a_home_that_was_moved_behind_a_link() {
    let sandbox = Sandbox::with_history(&[&session(1, "/a", 1)]);
    fs::rename(sandbox.codex_home(), sandbox.path("moved")).unwrap();
    std::os::unix::fs::symlink(sandbox.path("moved"), sandbox.codex_home()).unwrap();
    assert_eq!(sandbox.input(&[]), 1);
}

#[test]
fn a_forks_copy_stays_uncounted_when_its_source_is_forgotten_or_not_exported() {
    let mut source = Log::root("2026-01-10T09:00:00Z", "/a", "cli").without_records();
    source
        .record("turn_context", json!({ "model": SOL }))
        .request(1000, 0, 1)
        .pause(5 * 86_400);
    let mut fork = Log::new(source.now, json!({ "forked_from_id": source.id })).without_records();
    fork.copy_history(&source);
    let (sandbox, other) = (
        Sandbox::with_history(&[&source, fork.request(30, 0, 1)]),
        Sandbox::new(),
    );
    other.import(&sandbox.export(&["--since", "2026-01-12"]), "backend");
    sandbox
        .run(&["ledger", "forget", "--session", &source.id])
        .success();
    assert_eq!([sandbox.input(&[]), other.input(&[])], [30, 30]);
    assert_eq!(other.json(&["status", "--all"])["session"], Value::Null);
}

#[test]
fn where_it_cannot_be_written_the_answer_is_still_whole() {
    let sandbox = Sandbox::with_history(&[&session(1, "/a", 1)]);
    let before = fs::read(sandbox.database()).unwrap();
    // A folder in the lock's place stops even root.
    let lock = sandbox.database().with_extension("lock");
    fs::remove_file(&lock).unwrap();
    fs::create_dir(&lock).unwrap();
    let usage = sandbox.save(&[&session(2, "/a", 20)]).json(&["usage"]);
    assert_eq!(usage["totals"]["input_tokens"], 21);
    assert_eq!(column(&usage["warnings"], "code"), ["cache-unwritable"]);
    sandbox
        .run(&["ledger", "forget", "--project", "a"])
        .exits(2)
        .says("cannot write the ledger");
    assert_eq!(fs::read(sandbox.database()).unwrap(), before);
}

#[test]
fn a_database_of_a_later_release_is_left_alone() {
    let sandbox = Sandbox::with_history(&[&session(1, "/a", 1)]);
    rusqlite::Connection::open(sandbox.database())
        .unwrap()
        .pragma_update(None, "user_version", 999)
        .unwrap();
    let before = fs::read(sandbox.database()).unwrap();
    sandbox
        .save(&[&session(2, "/a", 20)])
        .run(&["usage"])
        .success()
        .says("version 999")
        .says("Only the logs on disk");
    assert_eq!(fs::read(sandbox.database()).unwrap(), before);
}

fn many_sessions(count: u64) -> Vec<Log> {
    (0..count)
        .map(|number| session(2, &format!("/code/{number}"), 10))
        .collect()
}

/// A limit on the size of files makes writes fail as a full disk does.
#[cfg(unix)]
#[test]
fn a_full_disk_loses_nothing() {
    let sandbox = Sandbox::with_history(&[&session(1, "/a", 1)]);
    // This leaves a request in the write-ahead log.
    let hurried = session(3, "/a", 5000);
    sandbox.save(&[&hurried]).json(&["status"]);
    sandbox
        .delete(&[&hurried])
        .save(&Vec::from_iter(&many_sessions(300)));
    for blocks in [0, 70, 400] {
        let script = format!(r#"trap '' XFSZ; ulimit -f {blocks}; exec "$0" usage --json"#);
        let run = sandbox
            .finish(sandbox.command("sh").args(["-c", &script, BINARY]))
            .success()
            .says("cannot write the ledger");
        assert_eq!(run.json()["totals"]["input_tokens"], 8001);
    }
    let usage = sandbox.json(&["usage"]);
    assert_eq!(
        [&usage["totals"]["input_tokens"], &usage["warnings"]],
        [&json!(8001), &json!([])]
    );
}

#[test]
fn twenty_runs_at_once_agree_and_those_that_are_killed_lose_nothing() {
    let (fresh, used) = (
        Sandbox::new(),
        Sandbox::with_history(&[&session(1, "/a", 1)]),
    );
    for (sandbox, expected) in [(fresh, 400), (used, 401)] {
        let logs = many_sessions(40);
        sandbox.save(&Vec::from_iter(&logs));
        let start = |_| {
            sandbox
                .command(BINARY)
                .args(["usage", "--json"])
                .stdout(Stdio::piped())
                .spawn()
                .unwrap()
        };
        let mut runs: Vec<_> = (0..26).map(start).collect();
        for mut doomed in runs.split_off(20) {
            std::thread::sleep(std::time::Duration::from_millis(30));
            doomed.kill().unwrap();
            doomed.wait().unwrap();
        }
        for run in runs {
            let usage = sandbox
                .collect(&run.wait_with_output().unwrap())
                .success()
                .json();
            assert_eq!(
                [&usage["totals"]["input_tokens"], &usage["warnings"]],
                [&json!(expected), &json!([])]
            );
        }
        assert_eq!(sandbox.delete(&Vec::from_iter(&logs)).input(&[]), expected);
    }
}

/// There are too many other logs to read every first line, and the child's clock was set back.
#[test]
fn a_budget_counts_every_child_of_an_old_session_in_a_large_home() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "project/.codex/spawnwise.toml",
        "version = 1\n[enforce]\nbudget_usd = 1\n",
    );
    sandbox.save(&Vec::from_iter(&many_sessions(80)));
    let mut root = session(1, "/code/shop", 100_000);
    let answer = |root: &Log| {
        let input = json!({ "session_id": root.id, "cwd": sandbox.project(), "tool_name": "collaborationspawn_agent", "tool_input": { "task_name": "search__a" } });
        sandbox
            .run_with_input(&["hook"], input.to_string())
            .success()
            .stdout
    };
    let child_at = |root: &Log, at: &str| {
        let mut child = Log::new(at.parse().unwrap(), json!({ "parent_thread_id": root.id }));
        child.turn(SOL, "low").request(150_000, 0, 0);
        child
    };
    root.end_turn().pause(9 * 86_400).turn(SOL, "high");
    sandbox.save(&[
        &root,
        &child_at(&root, "2026-12-01T08:59:00Z"),
        &child_at(&root, "2026-12-10T09:00:09Z"),
    ]);
    assert!(!answer(&root).contains("budget"));
    let mut named = root.spawn(json!({ "task_name": "a", "fork_turns": "none" }));
    let with_old_id = named
        .turn(SOL, "low")
        .request(150_000, 0, 0)
        .id
        .replacen("01a", "019", 1);
    sandbox.write_log(root.file(), root.text().replace(&named.id, &with_old_id));
    sandbox.write_log(
        named.file().replace(&named.id, &with_old_id),
        named.text().replace(&named.id, &with_old_id),
    );
    assert!(answer(&root).contains("budget"));
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn whatever_is_written_deleted_or_imported_each_request_that_was_seen_counts_once(
        steps in prop::collection::vec((0..3usize, 0..4u8, 1..1000u64), 1..10),
    ) {
        let sandbox = Sandbox::new();
        let mut logs = [1, 2, 3].map(|day| session(day, "/code/shop", 1));
        logs[0].has_records = false;
        sandbox.save(&Vec::from_iter(&logs)).input(&[]);
        for (log, action, input) in steps {
            match action {
                0 => drop(fs::remove_file(sandbox.codex_home().join(logs[log].file()))),
                1 => drop(sandbox.import(&sandbox.export(&[]), "laptop")),
                _ => drop(sandbox.save(&[logs[log].request(input, 0, 0)])),
            }
            prop_assert_eq!(sandbox.input(&[]), json!(logs.iter().map(|log| log.spent).sum::<u64>()));
        }
    }
}
