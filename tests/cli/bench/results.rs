//! From shards to a report, a recommendation and a changed policy.

use serde_json::json;

use super::*;

const POLICY: &str = "project/.codex/spawnwise.toml";

#[test]
#[ignore = "needs Codex"]
fn shards_merge_and_more_repeats_end_in_a_changed_route() {
    let lab = lab(&[CHEAP, COSTLY], "repeats = 1");
    lab.respond(only_costly_solves);
    let run_shards = |flags: &[&str]| {
        for (out, shard) in [("one", "1/2"), ("two", "2/2")] {
            lab.run(
                &[
                    &["bench", "run", FILE, "--out", out, "--shard", shard],
                    flags,
                ]
                .concat(),
            )
            .success();
        }
    };
    let recommend = |flags: &[&str]| {
        lab.run(
            &[
                &["bench", "recommend", "one", "two", "--route", "tier-cheap"],
                flags,
            ]
            .concat(),
        )
    };
    run_shards(&[]);
    lab.run(&["bench", "report", "one"])
        .success()
        .says("Only 1 of the 2 planned trials");
    let merged = lab
        .run(&["bench", "report", "one", "two", "./one", "--json"])
        .success()
        .json();
    assert_eq!(column(&merged["settings"], "/complete"), json!([0, 1]));
    assert_eq!(merged["usage"]["input_tokens"], lab.usage().input);
    recommend(&["--apply"])
        .exits(1)
        .says("too few trials to tell")
        .says("4 more trials")
        .says("--repeats 3");

    run_shards(&["--repeats", "3"]);
    recommend(&[]).success().says("Run `spawnwise init`");
    let policy = "version = 1\nfallback = 'tier-cheap'\n[routes.tier-cheap]\nuse_for = 'Small work'\n\
                  model = \"gpt-6-luna\" # for now\neffort = \"high\"\n";
    lab.write(POLICY, policy);
    recommend(&[]).success().says("+model = \"gpt-6.1-sol\"");
    assert_eq!(lab.read(POLICY), policy);
    recommend(&["--apply"]).success();
    assert_eq!(
        lab.read(POLICY),
        policy.replace("gpt-6-luna", "gpt-6.1-sol")
    );

    let stronger = "escalate_to = 'strong'\n[routes.strong]\nuse_for = 'Hard work'\nmodel = 'gpt-6.1-sol'\neffort = 'high'\n";
    lab.write(POLICY, format!("{policy}{stronger}"));
    recommend(&[])
        .success()
        .says("tier-cheap escalates to strong, and with this setting both run on");

    let shown = |flags: &[&str]| {
        lab.run(&[&["bench", "report", "one", "two"], flags].concat())
            .success()
    };
    let plain = shown(&[])
        .says("takes at least 6 blocks")
        .says(FIRST_FINDING)
        .stdout;
    assert!(plain.starts_with(&format!("Use {COSTLY}: ")), "{plain}");
    assert!(
        !plain.contains("Weighted") && plain.lines().all(|line| line.chars().count() <= 80),
        "{plain}"
    );
    shown(&["--full"]).says("The task answer");
    shown(&["--weighted"]).says("Weighted total (exploratory)");
    assert_eq!(shown(&["--format", "csv"]).stdout.lines().count(), 3);

    run(&lab, &["--shard", "1/2"]).success();
    lab.run(&["bench", "report", "one", "results"])
        .exits(2)
        .says("was run in more than one");
    edit(&lab, "repeats = 1", "repeats = 1\nseed = 7");
    lab.run(&["bench", "run", FILE, "--out", "other", "--shard", "3/3"])
        .success();
    lab.run(&["bench", "report", "one", "other"])
        .exits(2)
        .says("differ in `seed`");
}
