//! The lab as most people run Codex: the built-in provider under a ChatGPT login, here a made-up
//! one. Only then does Codex fetch the account's catalog and log quota readings. The terminal UI
//! insists on an HTTPS backend under a login, so this serves `codex exec` and the daemon alone.
//!
//! ```ignore
//! isolated(|inside| {
//!     let lab = Lab::signed_in(inside, NEW_CODEX, &["gpt-6.1-terra", "gpt-6-luna"]);
//!     lab.report_quota(&[("codex", 40.0)]);
//! });
//! ```

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Isolated, Lab, Request, Response};

impl Lab {
    /// The account has the `offered` models, and the main agent runs on the first at `high`. With
    /// none named, it has all that are bundled. Such a Codex tries to reach the internet.
    pub fn signed_in(_: Isolated, version: &'static str, offered: &[&str]) -> Self {
        let lab = Self::new(version);
        let mut catalog = lab
            .codex(&["debug", "models", "--bundled"])
            .success()
            .json();
        let is_offered =
            |model: &Value| offered.is_empty() || offered.iter().any(|name| model["slug"] == *name);
        catalog["models"].as_array_mut().unwrap().retain(is_offered);
        lab.model.state().catalog = Some(catalog);

        lab.edit_config(|config| config.retain(|key, _| !key.starts_with("model_provider")));
        let url = lab.server.url();
        lab.configure(&format!(
            "openai_base_url = '{url}/v1'\nchatgpt_base_url = '{url}/backend-api/'\n\
             features = {{ apps = false, enable_request_compression = false }}"
        ));
        if let Some(main) = offered.first() {
            lab.configure(&format!(
                "model = '{main}'\nmodel_reasoning_effort = 'high'"
            ));
        }
        let token = unsigned_token();
        let login = json!({
            "auth_mode": "chatgpt",
            "last_refresh": Timestamp::now(),
            "tokens": {"id_token": token, "access_token": token, "refresh_token": "none", "account_id": "lab"},
        });
        lab.write("home/.codex/auth.json", login.to_string());
        lab
    }

    /// From now on each response reports both windows of these limit families as this full.
    pub fn report_quota(&self, families: &[(&str, f64)]) {
        let now = Timestamp::now().as_second();
        let mut headers = Vec::new();
        for (family, percent) in families {
            for (window, minutes) in [("primary", 300), ("secondary", 10_080)] {
                let values = [
                    ("used-percent", percent.to_string()),
                    ("window-minutes", minutes.to_string()),
                    ("reset-at", (now + minutes * 30).to_string()),
                ];
                headers.extend(
                    values.map(|(key, value)| (format!("x-{family}-{window}-{key}"), value)),
                );
            }
        }
        self.model.state().quota_headers = headers;
    }
}

/// Answers whatever is not a request to the model.
pub(super) fn answer_account(request: &Request, catalog: Option<&Value>) -> Response {
    match catalog {
        // This status makes Codex fall back from a WebSocket to HTTP.
        Some(_) if request.header("upgrade").is_some() => Response::json(426, &Value::Null),
        Some(catalog) if request.path.contains("/models") => Response::json(200, catalog),
        _ => Response::json(404, &Value::Null),
    }
}

fn unsigned_token() -> String {
    let account =
        json!({"chatgpt_plan_type": "plus", "chatgpt_account_id": "lab", "chatgpt_user_id": "lab"});
    let claims = json!({"email": "lab@example.invalid", "exp": 4_102_444_800_u64, "https://api.openai.com/auth": account});
    let parts = [
        json!({"alg": "none", "typ": "JWT"}),
        claims,
        json!("unsigned"),
    ];
    parts
        .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".")
}
