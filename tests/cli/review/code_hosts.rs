//! `--format github` and `--format sarif`.

use serde_json::json;

use super::{Panel, answer, division_by_zero, finding};
use crate::exec::column;

fn with_findings() -> Panel {
    let panel = Panel::new();
    let mut guess = finding("critical", "50% lost\n::error::forged", "gone.py", 9);
    guess["certainty"] = "guess".into();
    panel.answers("ann", answer("no", &[division_by_zero(), guess]));
    panel
}

#[test]
fn github_gets_one_command_for_each_finding_and_one_for_the_verdict() {
    let run = with_findings()
        .review("ann", &["--format", "github"])
        .exits(1);
    insta::assert_snapshot!(run.stdout, @"
    ::warning title=review/correctness::Critical: 50%25 lost ::error::forged (a guess)%0A`gone.py:9` DOES NOT EXIST: there is no such file%0AEvidence: See line 9.
    ::error file=mean.py,line=2,title=review/correctness::Important: Divides by zero on an empty list%0A`mean.py:2`%0AEvidence: See line 2.
    ::error title=review::Verdict: no (1 Critical, 1 Important)
    ");
}

#[test]
fn sarif_gives_every_finding_a_place_and_says_when_the_review_failed() {
    let panel = with_findings();
    let log = panel.review("ann", &["--format", "sarif"]).exits(1).json();
    let run = &log["runs"][0];
    assert_eq!(
        column(&run["results"], "/level"),
        json!(["warning", "error"])
    );
    let place = |line| {
        json!([{"physicalLocation": {
            "artifactLocation": {"uri": "mean.py", "uriBaseId": "%SRCROOT%"},
            "region": {"startLine": line},
        }}])
    };
    assert_eq!(
        column(&run["results"], "/locations"),
        json!([place(1), place(2)])
    );
    assert_eq!(
        run["tool"]["driver"]["rules"][0]["id"],
        run["results"][1]["ruleId"]
    );
    assert_eq!(run["invocations"][0]["executionSuccessful"], true);

    panel.answers("ann", "Fine by me.");
    let log = panel.review("ann", &["--format", "sarif"]).exits(1).json();
    assert_eq!(
        log["runs"][0]["invocations"][0]["executionSuccessful"],
        false
    );
    assert_eq!(log["runs"][0]["properties"]["verdict"], "no");
}
