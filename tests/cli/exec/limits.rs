//! What a run may reach: the sandbox that an administrator allows, and the tools of the built-in provider.

use serde_json::json;

use crate::lab::{Lab, NEW_CODEX, OLD_CODEX, isolated, say, shell};

#[test]
#[ignore = "needs Codex and unshare"]
fn a_writable_job_fails_where_only_reading_is_allowed() {
    isolated(|inside| {
        for lab in Lab::each() {
            lab.write(
                "etc/codex/requirements.toml",
                "allowed_sandbox_modes = ['read-only']",
            );
            inside.overlay_etc(&lab.path("etc"));
            lab.respond(|wire| {
                if wire.step == 0 {
                    shell("touch made")
                } else {
                    say("Done.")
                }
            });
            let run = lab.run(&["exec", "tier-cheap", "Go.", "--gate", "true", "--json"]);
            assert_eq!(
                run.exits(2).says("allowed_sandbox_modes").json()["failure"]["kind"],
                "sandbox"
            );
            lab.run(&["exec", "search", "Go."]).success();
            lab.finish(lab.command("umount").arg("/etc")).success();
        }
    });
}

#[test]
#[ignore = "needs Codex and unshare"]
fn a_job_may_search_the_web_and_a_reviewer_may_not() {
    isolated(|inside| {
        for version in [OLD_CODEX, NEW_CODEX] {
            let lab = Lab::signed_in(inside, version, &[]);
            lab.git(&["commit", "--quiet", "--allow-empty", "--message", "Start"]);
            lab.write("project/new.py", "x = 1");
            lab.respond(|_| say(json!({"verdict": "yes", "findings": []}).to_string()));
            let is_offered_search = |args: &[&str]| {
                lab.clear_wire();
                lab.run(args).success();
                let request = lab.wire()[0].body.to_string();
                request.contains("web__run") || request.contains(r#""web_search""#)
            };
            assert!(is_offered_search(&["exec", "search", "Go."]));
            assert!(!is_offered_search(&["review", "--uncommitted"]));
        }
    });
}
