//! Profiles of what the real Codex logs, and replays against real reruns.

use serde_json::json;

use super::{assert_adds_up, cost, profile, row, source};
use crate::lab::{Lab, NEW_CODEX, OLD_CODEX, Reply, say, shell, spawn};

fn write_source(lab: &Lab, name: &str, lines: usize) {
    let line = |number| format!("    let total_{number} = price(\"item\", {number}) + tax;\n");
    lab.write(
        format!("project/{name}"),
        String::from_iter((0..lines).map(line)),
    );
}

fn script(source: &str) -> Reply {
    Reply::Items(vec![
        json!({"type": "custom_tool_call", "name": "exec", "input": source}),
    ])
}

#[test]
#[ignore = "needs Codex"]
fn scripts_instructions_and_forks_are_resolved() {
    for lab in Lab::each() {
        write_source(&lab, "big.rs", 400);
        lab.write("project/AGENTS.md", "A rule of the project. ".repeat(400));
        lab.write("home/.codex/AGENTS.md", "A rule of my own. ".repeat(100));
        let computed = script(
            r#"for (const cmd of ["git status", "cat big" + ".rs"]) text((await tools.exec_command({cmd, login: false})).output)"#,
        );
        lab.script(
            "/root",
            [
                computed,
                spawn("fork", json!({})),
                say("done").after_children(1),
            ],
        );
        lab.codex(&["exec", "-s", "danger-full-access", "go"])
            .success();

        let profile = profile(&lab, &[&lab.wire()[0].thread]);
        assert_adds_up(&profile);
        let tokens = |row: &serde_json::Value| row["tokens"].as_u64().unwrap();
        assert!(
            (4000..5500).contains(&tokens(row(&profile, "files", "path", "big.rs"))),
            "{profile:#}"
        );
        assert!(tokens(row(&profile, "tools", "label", "git status")) < 200);
        let project_file = lab.project().join("AGENTS.md");
        assert!((2200..2400).contains(&tokens(row(
            &profile,
            "instructions",
            "name",
            project_file.to_str().unwrap()
        ))));
        assert!((400..550).contains(&tokens(row(
            &profile,
            "instructions",
            "name",
            "$CODEX_HOME/AGENTS.md"
        ))));
        assert!(source(&profile, "inherited") > 0.0);
        assert!(source(&profile, "unattributed") < 0.03 * cost(&profile["totals"]));
    }
}

/// Reads files of several sizes over two turns, with `setting` in force.
fn work(version: &'static str, setting: Option<&str>) -> Lab {
    let lab = Lab::new(version);
    let reads = [700, 60, 2000, 300, 700, 30, 500, 700, 100, 700].map(|lines| {
        write_source(&lab, &format!("{lines}.rs"), lines);
        shell(&format!("cat {lines}.rs"))
    });
    lab.configure("sandbox_mode = 'danger-full-access'");
    lab.configure(setting.unwrap_or_default());
    for (reads, command) in reads
        .chunks(5)
        .zip([&["exec", "go"][..], &["exec", "resume", "--last", "more"]])
    {
        lab.script("/root", reads.iter().cloned().chain([say("done")]));
        lab.codex(command).success();
    }
    lab
}

#[test]
#[ignore = "needs Codex"]
fn a_replay_is_within_a_tenth_of_a_real_rerun() {
    for version in [OLD_CODEX, NEW_CODEX] {
        let original = work(version, None);
        let actual = cost(&profile(&original, &[])["totals"]);
        for setting in [
            "tool_output_token_limit=1000",
            "tool_output_token_limit=4000",
            "model_auto_compact_token_limit=30000",
            "model_auto_compact_token_limit=45000",
            "model='gpt-6-luna'",
        ] {
            let replayed = cost(&profile(&original, &["--what-if", setting])["what_if"]);
            let rerun = cost(&profile(&work(version, Some(setting)), &[])["totals"]);
            let figures =
                format!("{version} {setting}: actual {actual}, replayed {replayed}, rerun {rerun}");
            assert!(
                (rerun / actual - 1.0).abs() > 0.1,
                "the setting must matter: {figures}"
            );
            assert!((replayed / rerun - 1.0).abs() < 0.1, "{figures}");
        }
    }
}
