//! Reads two facts about a thread's last turn that `codex exec` does not print: its actual sandbox,
//! and the kind of error that ended it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use memchr::memmem;
use serde_json::Value;

use crate::model::attempt::FailureKind;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LoggedTurn {
    /// The sandbox, named as `--sandbox` names it.
    pub sandbox: Option<String>,
    pub failure: Option<FailureKind>,
}

impl LoggedTurn {
    pub fn last_in(log: &Path) -> Self {
        File::open(log).map_or_else(|_| Self::default(), |file| Self::read(BufReader::new(file)))
    }

    fn read(log: impl BufRead) -> Self {
        let is_wanted = |line: &Vec<u8>| {
            let has = |word: &str| memmem::find(line, word.as_bytes()).is_some();
            has("turn_context") || has("codex_error_info")
        };
        let lines = log.split(b'\n').map_while(Result::ok).filter(is_wanted);
        let mut turn = Self::default();
        for record in lines.filter_map(|line| serde_json::from_slice::<Value>(&line).ok()) {
            let payload = &record["payload"];
            if record["type"] == "turn_context" {
                turn = Self {
                    sandbox: payload["sandbox_policy"]["type"].as_str().map(Into::into),
                    failure: None,
                };
            } else if let Some(info) = payload.pointer("/error/codex_error_info") {
                let message = payload["error"]["message"].as_str().unwrap_or_default();
                turn.failure = Some(match kind_of(info) {
                    FailureKind::Crashed => kind_in(message),
                    kind => kind,
                });
            }
        }
        turn
    }
}

fn kind_of(info: &Value) -> FailureKind {
    // The kind is a bare name, or the only key of an object that holds its details.
    let (name, status) = match info.as_object().and_then(|info| info.iter().next()) {
        Some((name, details)) => (name.as_str(), details["http_status_code"].as_u64()),
        None => (info.as_str().unwrap_or_default(), None),
    };
    match status.and_then(|status| status.try_into().ok()) {
        Some(status) => FailureKind::of_http_status(status),
        None => kind_named(name).unwrap_or(FailureKind::Crashed),
    }
}

/// Codex gives these errors no kind of their own.
fn kind_in(message: &str) -> FailureKind {
    if message.starts_with("stream disconnected before completion") {
        FailureKind::Network
    } else if message.contains("billing_hard_limit_reached") {
        FailureKind::Quota
    } else {
        FailureKind::Crashed
    }
}

/// Returns `None` for an unknown name. A test compares this list with Codex's own schema.
fn kind_named(name: &str) -> Option<FailureKind> {
    Some(match name {
        "unauthorized" => FailureKind::Login,
        "usage_limit_exceeded"
        | "rate_limit_exceeded"
        | "api_key_spend_limit_exceeded"
        | "project_spend_limit_exceeded"
        | "organization_spend_limit_exceeded" => FailureKind::Quota,
        "server_overloaded"
        | "internal_server_error"
        | "flex_unavailable"
        | "policy_capacity_unavailable" => FailureKind::Capacity,
        "http_connection_failed"
        | "response_stream_connection_failed"
        | "response_stream_disconnected"
        | "response_too_many_failed_attempts" => FailureKind::Network,
        "model_not_found" | "inference_hook_denied" => FailureKind::Unavailable,
        "sandbox_error" => FailureKind::Sandbox,
        "session_budget_exceeded" => FailureKind::Budget,
        "context_window_exceeded"
        | "cyber_policy"
        | "bio_policy"
        | "misalignment_policy_violation"
        | "too_many_denials"
        | "bad_request"
        | "thread_rollback_failed"
        | "active_turn_not_steerable"
        | "other" => FailureKind::Crashed,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use serde_json::json;

    use super::*;

    fn turn(sandbox: &str) -> Value {
        json!({"type": "turn_context", "payload": {"sandbox_policy": {"type": sandbox}}})
    }

    fn error(info: &Value) -> Value {
        json!({"type": "event_msg", "payload": {"error": {"codex_error_info": info}}})
    }

    fn read(records: &[Value]) -> LoggedTurn {
        let lines: Vec<_> = records.iter().map(Value::to_string).collect();
        LoggedTurn::read(lines.join("\n").as_bytes())
    }

    #[test]
    fn an_outage_without_a_kind_is_known_by_its_message() {
        for (message, kind) in [
            (
                "stream disconnected before completion: oops",
                FailureKind::Network,
            ),
            (
                r#"{"code": "billing_hard_limit_reached"}"#,
                FailureKind::Quota,
            ),
            ("the model did something odd", FailureKind::Crashed),
        ] {
            let mut record = error(&json!("other"));
            record["payload"]["error"]["message"] = message.into();
            assert_eq!(read(&[record]).failure, Some(kind));
        }
    }

    #[test]
    fn only_the_last_turn_counts() {
        let quoted = json!({"type": "response_item", "payload": turn("danger-full-access")});
        let logged = read(&[
            turn("workspace-write"),
            error(&json!("other")),
            turn("read-only"),
            quoted,
        ]);
        assert_eq!(
            (logged.sandbox.as_deref(), logged.failure),
            (Some("read-only"), None)
        );
    }

    #[test]
    fn spend_and_capacity_errors_are_outages() {
        for (info, kind) in [
            (json!("api_key_spend_limit_exceeded"), FailureKind::Quota),
            (json!("project_spend_limit_exceeded"), FailureKind::Quota),
            (
                json!("organization_spend_limit_exceeded"),
                FailureKind::Quota,
            ),
            (json!("policy_capacity_unavailable"), FailureKind::Capacity),
            (json!("flex_unavailable"), FailureKind::Capacity),
            (
                json!({"http_connection_failed": {"http_status_code": 401}}),
                FailureKind::Login,
            ),
        ] {
            assert_eq!(read(&[error(&info)]).failure, Some(kind), "{info}");
            assert!(kind.is_outage());
        }
    }

    #[test]
    #[ignore = "needs Codex"]
    fn every_error_in_codexs_own_schema_is_known() {
        // The schema spells in camel case what the log spells with underscores.
        let capital = regex::Regex::new("[A-Z]").unwrap();
        for version in ["0.159.2", "0.177.3"] {
            let agents = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/agents");
            let home = tempfile::tempdir().unwrap();
            let generated = Command::new(agents.join(format!("codex-{version}/bin/codex")))
                .env_clear()
                .envs(["HOME", "CODEX_HOME"].map(|name| (name, home.path())))
                .args(["app-server", "generate-json-schema", "--out"])
                .arg(home.path())
                .output();
            assert!(generated.unwrap().status.success());
            let schema = std::fs::read(home.path().join("v2/ErrorNotification.json")).unwrap();
            let schema: Value = serde_json::from_slice(&schema).unwrap();
            let info = &schema["definitions"]["CodexErrorInfo"];
            let variants = info["oneOf"]
                .as_array()
                .or(info["anyOf"].as_array())
                .unwrap();
            let names = variants.iter().filter_map(|variant| {
                variant["enum"]
                    .as_array()
                    .or(variant["required"].as_array())
            });
            let names: Vec<_> = names
                .flatten()
                .map(|name| {
                    capital
                        .replace_all(name.as_str().unwrap(), "_$0")
                        .to_lowercase()
                })
                .collect();
            assert!(names.len() >= 20, "{names:?}");
            for name in names {
                let kind = kind_named(&name).unwrap_or_else(|| panic!("{version} has `{name}`"));
                let is_about_supply = ["limit", "unavailable", "overloaded"]
                    .iter()
                    .any(|word| name.contains(word));
                assert!(kind.is_outage() || !is_about_supply, "{name}");
            }
        }
    }
}
