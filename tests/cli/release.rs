//! Holds every later commit to the flags and JSON fields of release 0.1.0.
//!
//! The lists in `tests/fixtures/release-0.1.0` were written by these tests, with that release's
//! binary named in `RELEASED_BINARY`. They never change. The files that the release stored are
//! tested beside the commands that open them.

use std::collections::BTreeSet;
use std::{env, fs};

use regex::Regex;
use serde_json::Value;

use crate::lab::{Lab, say};
use crate::support::{BINARY, Run, Sandbox, repository};

fn run(sandbox: &Sandbox, args: &[&str]) -> Run {
    let binary = env::var_os("RELEASED_BINARY").unwrap_or_else(|| BINARY.into());
    sandbox.finish(sandbox.command(binary).args(args))
}

#[track_caller]
fn assert_keeps(list: &str, found: &BTreeSet<String>) {
    let file = repository("tests/fixtures/release-0.1.0").join(list);
    if env::var_os("RELEASED_BINARY").is_some() {
        fs::write(
            &file,
            Vec::from_iter(found.iter().map(|line| format!("{line}\n"))).concat(),
        )
        .unwrap();
    }
    let released = fs::read_to_string(file).unwrap();
    let missing: Vec<&str> = released
        .lines()
        .filter(|line| !found.contains(*line))
        .collect();
    assert!(
        missing.is_empty() && !released.is_empty(),
        "lost since the release: {missing:#?}"
    );
}

#[test]
fn every_released_command_flag_and_value_is_still_there() {
    let (sandbox, mut found) = (Sandbox::new(), BTreeSet::new());
    let subcommand = Regex::new(r"(?m)^  ([a-z]+)  ").unwrap();
    let option = Regex::new(r"(?m)^ {2,6}(-\w|--[a-z-]+)(?:, (--[a-z-]+))?( <)?").unwrap();
    let values = Regex::new(r"(?m)^ +- ([a-z-]+)|\[possible values: ([^\]]+)\]").unwrap();
    let mut waiting = vec![String::new(), "hook".to_owned()];
    while let Some(command) = waiting.pop() {
        let words: Vec<&str> = command.split_whitespace().chain(["--help"]).collect();
        let help = run(&sandbox, &words).success().stdout;
        let names = subcommand
            .captures_iter(&help)
            .map(|name| name[1].to_owned());
        waiting.extend(
            names
                .filter(|name| name != "help")
                .map(|name| format!("{command} {name}").trim().to_owned()),
        );
        let flags: Vec<_> = option.captures_iter(&help).collect();
        for (position, flag) in flags.iter().enumerate() {
            let end = flags
                .get(position + 1)
                .map_or(help.len(), |next| next.get_match().start());
            let takes = if flag.get(3).is_some() { " VALUE" } else { "" };
            for name in [flag.get(1), flag.get(2)]
                .into_iter()
                .flatten()
                .map(|name| name.as_str())
            {
                found.insert(format!("spawnwise {command} {name}{takes}"));
                for listed in values.captures_iter(&help[flag.get_match().end()..end]) {
                    let listed = listed.get(1).or(listed.get(2)).unwrap().as_str().split(',');
                    found.extend(
                        listed.map(|value| format!("spawnwise {command} {name}={}", value.trim())),
                    );
                }
            }
        }
    }
    assert_keeps("flags.txt", &found);
}

/// Notes the exit status of `command`, and the path and the type of each field that it prints.
fn note_fields(sandbox: &Sandbox, command: &str, found: &mut BTreeSet<String>) {
    fn walk(path: String, value: &Value, found: &mut BTreeSet<String>) {
        let kind = match value {
            Value::Object(fields) => {
                return fields
                    .iter()
                    .for_each(|(name, field)| walk(format!("{path}.{name}"), field, found));
            }
            Value::Array(items) => {
                return items
                    .iter()
                    .for_each(|item| walk(format!("{path}[]"), item, found));
            }
            Value::Null => None,
            Value::Bool(_) => Some("boolean"),
            Value::Number(_) => Some("number"),
            Value::String(_) => Some("string"),
        };
        found.extend(kind.map(|kind| format!("{path}: {kind}")));
        found.insert(path);
    }
    let repository = repository("").display().to_string();
    let words = Vec::from_iter(
        command
            .split(' ')
            .chain(["--json"])
            .map(|word| word.replace("REPOSITORY/", &repository)),
    );
    let run = run(sandbox, &Vec::from_iter(words.iter().map(String::as_str)));
    found.insert(format!("{command} exits {:?}", run.status.unwrap()));
    for document in serde_json::Deserializer::from_str(&run.stdout).into_iter::<Value>() {
        walk(format!("{command} "), &document.unwrap(), found);
    }
}

#[test]
fn every_released_json_field_is_still_there() {
    let (sandbox, mut found) = (Sandbox::new(), BTreeSet::new());
    let recorded = repository("tests/fixtures/recorded/0.177.3-subagents/sessions");
    for entry in walkdir::WalkDir::new(&recorded)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        sandbox.write_log(
            format!("sessions/{}", entry.file_name().display()),
            fs::read(entry.path()).unwrap(),
        );
    }
    let reset = "2099-01-01T00:00:00Z".parse().unwrap();
    sandbox.save(&[crate::logs::Log::started("in-house", "low")
        .quota((1.0, reset), (2.0, reset))
        .request(1, 0, 0)]);
    for command in [
        "audit",
        "audit --fail-over 0",
        "usage --by day,week,month,session,thread,project,model,effort,tier,role,kind",
        "usage --requests",
        "tree",
        "prices",
        "estimate plan --tasks 5",
        "estimate context --tasks 5 --tokens 40000",
        "estimate retries --cheap gpt-6-luna:high --versus gpt-6.1-sol:high",
        "plan check REPOSITORY/examples/plan/plan.md",
        "init",
        "apply --check",
        "apply",
        "check",
        "explain --task-name search__a",
        "remove",
    ] {
        note_fields(&sandbox, command, &mut found);
    }
    note_fields(&sandbox, "tree --project shop", &mut found);
    sandbox.write("project/.codex/spawnwise.toml", "version = 1\n");
    note_fields(&sandbox, "models", &mut found);
    assert_keeps("fields.txt", &found);
}

#[test]
#[ignore = "needs Codex"]
fn every_released_json_field_of_the_commands_that_run_codex_is_still_there() {
    let (lab, mut found) = (Lab::new("0.177.3"), BTreeSet::new());
    let binary = env::var_os("RELEASED_BINARY").unwrap_or_else(|| BINARY.into());
    let _ = fs::remove_file(lab.path("bin/spawnwise"));
    lab.link("spawnwise", binary.as_ref());
    lab.respond(|_| say("done"));
    for command in ["setup --yes", "probe", "exec tier-cheap --gate true work"] {
        note_fields(&lab, command, &mut found);
    }
    assert_keeps("fields-with-codex.txt", &found);
}

#[test]
fn the_price_files_of_the_release_still_open() {
    let sandbox = Sandbox::new();
    for (stored, name) in [
        ("own-prices.toml", "spawnwise-prices.toml"),
        ("downloaded-prices.toml", "spawnwise/prices.toml"),
    ] {
        sandbox.write_log(
            name,
            fs::read(repository("tests/fixtures/release-0.1.0").join(stored)).unwrap(),
        );
    }
    let mut log = crate::logs::Log::root("2027-01-10T09:00:00Z", "/code/shop", "cli");
    for model in ["codex-auto-review", "downloaded", "in-house-7"] {
        log.turn(model, "low").request(300_000, 0, 100_000);
    }
    let usage = run(
        sandbox.save(&[&log]),
        &["usage", "--by", "model", "--sort", "key", "--json"],
    )
    .json();
    assert_eq!(
        crate::logs::column(&usage["rows"], "cost_usd"),
        [0.135, 2.1, 0.48]
    );
}
