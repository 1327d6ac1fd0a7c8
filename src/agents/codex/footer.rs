//! Codex's custom footer, which an MCP server draws. It is experimental, from release 0.171.

use serde_json::{Value, json};

/// The names under which Codex's config refers to our server and its one tool.
pub const SERVER: &str = "spawnwise";
pub const TOOL: &str = "footer";
const RESOURCE: &str = "ui://spawnwise/footer";
const PROTOCOL: &str = "2025-06-18";

/// What Codex asks of the server.
#[derive(Debug)]
pub enum FooterRequest {
    /// The footer of the thread on screen.
    Line { thread: Option<String> },
    /// A request with a constant result.
    Fixed(Value),
}

impl FooterRequest {
    pub fn parse(method: &str, params: &Value) -> Option<Self> {
        let result = match method {
            "resources/read" => {
                let thread = &params["_meta"]["com.openai/codex-statusline-state"]["thread"]["id"];
                return Some(Self::Line {
                    thread: thread.as_str().map(str::to_owned),
                });
            }
            "initialize" => json!({
                "protocolVersion": PROTOCOL,
                "capabilities": { "tools": {}, "resources": {} },
                "serverInfo": { "name": SERVER, "version": env!("CARGO_PKG_VERSION") },
            }),
            "tools/list" => json!({ "tools": [{
                "name": TOOL,
                "title": "spawnwise: cost and quota",
                "inputSchema": { "type": "object" },
                "_meta": {
                    // Without this, the tool would be described to the model in every request.
                    "ui": { "visibility": ["app"] },
                    "openai/ui": { "entrypoints": [{ "type": "statusline", "resourceUri": RESOURCE }] },
                },
            }] }),
            "resources/list" => json!({ "resources": [] }),
            "resources/templates/list" => json!({ "resourceTemplates": [] }),
            "ping" => json!({}),
            _ => return None,
        };
        Some(Self::Fixed(result))
    }
}

/// The answer to [`Request::Line`].
pub fn contents(line: &str) -> Value {
    let tree = json!({ "type": "text", "children": [line] });
    json!({ "contents": [{ "uri": RESOURCE, "mimeType": "application/json", "text": tree.to_string() }] })
}
