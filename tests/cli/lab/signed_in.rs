//! The lab as most people run Codex: the built-in provider under a ChatGPT login, here a made-up
//! one. Only then does Codex fetch the account's catalog and log quota readings.
//!
//! ```ignore
//! isolated(|inside| {
//!     let lab = Lab::signed_in(inside, NEW_CODEX, &["gpt-6.1-terra", "gpt-6-luna"]);
//!     lab.report_quota(&[("codex", 40.0)]);
//! });
//! ```

use std::process::{Child, Stdio};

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

    /// Puts TLS in front of the server, since the terminal UI insists on it under a login. The
    /// returned proxy ends with the namespace.
    pub fn serve_https(&mut self, _: Isolated) -> Child {
        const PORT: u16 = 8443;
        let key = "req -x509 -newkey rsa:2048 -noenc -days 1";
        for certificate in [
            "-subj /CN=lab -keyout ca.key -out ca.pem",
            "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        ] {
            let mut openssl = self.command("openssl");
            openssl.args(key.split(' ').chain(certificate.split(' ')));
            self.finish(openssl.current_dir(self.path("."))).success();
        }
        let authority = self.path("ca.pem");
        for name in ["CODEX_CA_CERTIFICATE", "SSL_CERT_FILE"] {
            self.env.push((name.into(), authority.clone().into()));
        }
        let (plain, config) = (self.server.url(), "home/.codex/config.toml");
        self.write(
            config,
            self.read(config)
                .replace(&plain, &format!("https://127.0.0.1:{PORT}")),
        );
        let mut proxy = self.command("socat");
        proxy.current_dir(self.path(".")).stderr(Stdio::null()).args([
            format!("OPENSSL-LISTEN:{PORT},bind=127.0.0.1,fork,cert=server.pem,key=server.key,verify=0"),
            plain.replace("http://", "TCP:"),
        ]);
        proxy.spawn().unwrap()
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
        Some(_) if request.path.contains("accounts/check") => {
            let account = json!({
                "id": "lab", "plan_type": "plus",
                "workspace_backend_origin": "NO_CONSTRAINT", "account_routing_override": "NO_CONSTRAINT",
            });
            let accounts = json!({"accounts": [account], "account_ordering": ["lab"], "default_account_id": "lab"});
            Response::json(200, &accounts)
        }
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
