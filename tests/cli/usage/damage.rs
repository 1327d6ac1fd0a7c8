//! Damaged logs: all that can be counted is, and the rest is named.

use std::fs;
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::logs::{Log, SOL, column};
use crate::support::Sandbox;

fn three_requests() -> Log {
    Log::started(SOL, "high")
        .request(1, 0, 0)
        .request(20, 0, 0)
        .request(300, 0, 0)
        .clone()
}

#[track_caller]
fn expect(sandbox: &Sandbox, input_tokens: u64, warnings: &[&str]) -> Value {
    let usage = sandbox.json(&["usage"]);
    assert_eq!(usage["totals"]["input_tokens"], input_tokens);
    assert_eq!(column(&usage["warnings"], "code"), warnings);
    usage
}

/// A home whose one log has had its lines changed by `change`.
fn with_lines(change: impl FnOnce(&mut Vec<String>)) -> Sandbox {
    let log = three_requests();
    let mut lines = log
        .text()
        .split_inclusive('\n')
        .map(str::to_owned)
        .collect();
    change(&mut lines);
    let sandbox = Sandbox::new();
    sandbox.write_log(log.file(), lines.concat());
    sandbox
}

#[test]
fn a_file_as_an_editor_or_jq_saves_it_counts_the_same() {
    let windows = with_lines(|lines| {
        *lines = vec![format!(
            "\u{feff}{}",
            lines.concat().replace('\n', "\r\n\r\n").trim_end()
        )]
    });
    expect(&windows, 321, &[]);
    let sorted = with_lines(|lines| {
        for line in lines {
            let mut record: Value = serde_json::from_str(line).unwrap();
            record.sort_all_objects();
            *line = format!("{record:#}").replace('\n', " ") + "\n";
        }
    });
    expect(&sorted, 321, &[]);
}

#[test]
fn a_broken_record_is_named_and_its_running_total_stands_in() {
    let sandbox = with_lines(|lines| lines[5].replace_range(90..200, ""));
    let usage = expect(&sandbox, 321, &["broken-line"]);
    assert!(
        usage["warnings"][0]["message"]
            .as_str()
            .unwrap()
            .contains("line 6 of")
    );
}

#[test]
fn a_record_that_was_appended_to_a_torn_line_is_recovered() {
    let sandbox = with_lines(|lines| {
        lines[6].truncate(150);
        lines.pop();
    });
    expect(&sandbox, 321, &["broken-line"]);
}

#[test]
fn a_log_without_its_first_line_is_named_after_its_file() {
    let sandbox = with_lines(|lines| lines[0] = "\0\0\0\n".to_owned());
    expect(&sandbox, 321, &["broken-line"]);
    assert_eq!(
        sandbox.json(&["tree"])["root"]["thread"],
        three_requests().id
    );
}

#[test]
fn a_fork_without_its_header_still_leaves_out_what_it_copied() {
    let mut root = Log::started(SOL, "high").without_records();
    let mut child = root.request(1, 0, 0).spawn(json!({ "task_name": "a" }));
    child
        .turn(SOL, "high")
        .request(20, 0, 0)
        .lines
        .retain(|line| line["type"] != "session_meta");
    expect(Sandbox::new().save(&[&root, &child]), 21, &[]);
}

#[test]
fn an_unfinished_last_line_is_torn_only_once_nobody_writes_it() {
    let sandbox = with_lines(|lines| {
        lines.pop();
        lines[7].truncate(150);
    });
    expect(&sandbox, 21, &[]);
    let file = fs::File::options()
        .append(true)
        .open(sandbox.codex_home().join(three_requests().file()))
        .unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    expect(&sandbox, 21, &["broken-line"]);
}

#[test]
fn a_huge_line_is_passed_over() {
    let huge = "x".repeat(9 << 20);
    let mut output = three_requests();
    output.record(
        "response_item",
        json!({ "type": "function_call_output", "output": huge }),
    );
    expect(
        &with_lines(|lines| lines.insert(4, format!("{}\n", output.lines.last().unwrap()))),
        321,
        &[],
    );
    expect(
        &with_lines(|lines| lines.insert(4, huge + "\n")),
        321,
        &["long-line"],
    );
}

#[test]
fn files_and_records_that_say_nothing_are_named() {
    let sandbox = Sandbox::new();
    let packed = zstd::encode_all(three_requests().text().as_bytes(), 0).unwrap();
    sandbox.save(&[three_requests().record("hologram", json!({ "usage": 5 }))]);
    sandbox.write_log("sessions/empty.jsonl", "");
    sandbox.write_log(
        "sessions/early.jsonl",
        "{\"id\":\"a\",\"instructions\":null}\n{\"type\":\"message\"}\n",
    );
    sandbox.write_log(
        "archived_sessions/cut.jsonl.zst",
        &packed[..packed.len() / 2],
    );
    expect(
        &sandbox,
        321,
        &[
            "unreadable-file",
            "empty-file",
            "no-usage-format",
            "unknown-record",
        ],
    );
}

#[cfg(unix)]
#[test]
fn a_dead_link_and_a_loop_of_folders_are_named() {
    let sandbox = with_lines(|_| {});
    let sessions = sandbox.codex_home().join("sessions");
    std::os::unix::fs::symlink("gone", sessions.join("dead.jsonl")).unwrap();
    std::os::unix::fs::symlink(".", sessions.join("loop")).unwrap();
    expect(&sandbox, 321, &["unreadable-file", "unreadable-file"]);
}

#[test]
fn a_cycle_of_parents_and_an_endless_chain_are_broken() {
    for (threads, is_cycle) in [(1, true), (3, true), (70, false)] {
        let sandbox = Sandbox::new();
        for number in 0..threads {
            let parent = if is_cycle {
                Some((number + 1) % threads)
            } else {
                Some(number + 1).filter(|&next| next < threads)
            };
            let mut log = Log::started(SOL, "high").without_records();
            log.lines[0]["payload"] = json!({ "id": number.to_string(), "parent_thread_id": parent.map(|id| id.to_string()) });
            sandbox.write_log(
                format!("sessions/{number}.jsonl"),
                log.request(10, 0, 0).text(),
            );
        }
        expect(&sandbox, threads * 10, &["parent-cycle"]);
        sandbox.run(&["audit"]).success();
        sandbox.run(&["tree"]).success();
    }
}

#[test]
fn with_no_logs_it_says_where_it_looked() {
    Sandbox::new()
        .run(&[])
        .success()
        .says("[SANDBOX]/home/.codex/sessions or [SANDBOX]/home/.codex/archived_sessions");
}

#[test]
fn a_later_run_reads_only_what_was_appended_and_notices_a_rewrite() {
    let (sandbox, mut log) = (Sandbox::new(), three_requests());
    expect(sandbox.save(&[&log]), 321, &[]);
    // Only a reader that went back to the start would see this.
    log.lines[3]["payload"]["usage"]["input_tokens"] = 5.into();
    expect(sandbox.save(&[log.request(4000, 0, 0)]), 4321, &[]);
    log.lines[1]["payload"]["moves"] = "every later line".into();
    expect(sandbox.save(&[&log]), 4325, &[]);
}

#[test]
fn text_from_logs_reaches_neither_the_terminal_nor_a_spreadsheet() {
    let mut root = Log::root("2026-12-10T09:00:00Z", "=cmd()\x1b[2J", "exec");
    let mut child = root
        .turn("@SUM(1)\x1b]0;x\x07", "+1")
        .request(1, 0, 0)
        .spawn(json!({ "task_name": "\x1b[31m" }));
    let mut sandbox = Sandbox::new();
    sandbox.save(&[&root, child.turn(SOL, "high").request(1, 0, 0)]);
    sandbox.env.push(("CLICOLOR_FORCE".into(), "1".into()));
    for args in [
        &["usage", "--by", "project,model"][..],
        &["audit"],
        &["tree"],
        &["usage", "--requests"],
    ] {
        let shown = sandbox.run(args).success().to_string();
        assert!(
            !["\x1b[2J", "\x1b]", "\x07", "\x1b[31m"]
                .iter()
                .any(|escape| shown.contains(escape)),
            "{shown:?}"
        );
    }
    sandbox
        .run(&["usage", "--by", "project,effort", "--format", "csv"])
        .says("'=cmd()\u{fffd}[2J,'+1,");
}
