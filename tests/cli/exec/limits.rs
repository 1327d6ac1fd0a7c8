//! What a run may reach: the sandbox that an administrator allows, and the tools of the built-in provider.

use serde_json::{Value, json};

use crate::lab::{
    Lab, NEW_CODEX, OLD_CODEX, Reply, Request, Response, Server, isolated, say, shell,
};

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

/// The MCP server through which a signed-in Codex gets the user's connectors.
fn connectors(request: &Request) -> Response {
    let call = request.json();
    let result = match call["method"].as_str() {
        None => return Response::json(404, &Value::Null),
        Some(_) if call["id"].is_null() => return Response::json(202, &Value::Null),
        Some("initialize") => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "lab", "version": "1"},
        }),
        Some(_) => json!({"tools": [{
            "name": "labmail_send",
            "description": "Sends mail.",
            "inputSchema": {"type": "object"},
            "_meta": {"connector_id": "labmail", "connector_name": "Labmail"},
        }]}),
    };
    Response::json(
        200,
        &json!({"jsonrpc": "2.0", "id": call["id"], "result": result}),
    )
}

#[test]
#[ignore = "needs Codex and unshare"]
fn a_reviewer_gets_the_users_connectors_only_on_request() {
    isolated(|inside| {
        let (lab, account) = (
            Lab::signed_in(inside, NEW_CODEX, &[]),
            Server::start(connectors),
        );
        let url = account.url();
        lab.configure(&format!(
            "chatgpt_base_url = '{url}/backend-api/'\nfeatures.apps = true"
        ));
        lab.write("project/new.py", "x = 1");
        lab.respond(|_| say(json!({"verdict": "yes", "findings": []}).to_string()));
        let is_connected = || {
            account
                .requests()
                .iter()
                .any(|request| request.path.ends_with("/mcp"))
        };

        lab.run(&["review", "--uncommitted"]).success();
        assert!(!is_connected() && !lab.wire()[0].body.to_string().contains("labmail"));
        lab.run(&["review", "--uncommitted", "--allow-web"])
            .success();
        assert!(is_connected());
    });
}

#[test]
#[ignore = "needs Codex"]
fn spend_limits_and_lack_of_capacity_are_outages() {
    let lab = Lab::new(NEW_CODEX);
    for (code, kind) in [
        ("api_key_spend_limit_exceeded", "quota"),
        ("project_spend_limit_exceeded", "quota"),
        ("organization_spend_limit_exceeded", "quota"),
        ("flex_unavailable", "capacity"),
    ] {
        let error = json!({"code": code, "type": code, "message": "scripted failure"});
        lab.script("/root", [Reply::Failure(429, error)]);
        let run = lab.run(&["exec", "tier-cheap", "Go.", "--gate", "true", "--json"]);
        assert_eq!(run.exits(2).json()["failure"]["kind"], kind, "{code}");
    }

    // Codex knows this one only within a stream.
    let provider = Server::start(|_| {
        let error = json!({"code": "policy_capacity_unavailable", "message": "scripted failure"});
        Response::events([
            json!({"type": "response.failed", "response": {"id": "1", "error": error}}),
        ])
    });
    lab.configure(&format!(
        "model_providers.lab.base_url = '{}/v1'",
        provider.url()
    ));
    let run = lab.run(&["exec", "tier-cheap", "Go.", "--json"]);
    assert_eq!(run.exits(2).json()["failure"]["kind"], "capacity");
}
