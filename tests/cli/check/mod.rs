//! `spawnwise check`: its rules, its output, and its claims held against the real Codex.

mod claims;
mod output;
mod rules;

use std::path::Path;

use serde_json::Value;

use crate::support::Sandbox;

const CONFIG: &str = "project/.codex/config.toml";
const PRESET: &str = "project/.codex/agents/scout.toml";
const HOOKS: &str = "project/.codex/hooks.json";
const POLICY: &str = "project/.codex/spawnwise.toml";
const AGENTS: &str = "project/AGENTS.md";

/// The three lines that every preset needs.
const SCOUT: &str = "name = 'scout'\ndescription = 'Looks'\ndeveloper_instructions = 'Look.'\n";

/// Lines of `config.toml` that are good TOML, and with which Codex does not start.
const REFUSED: [&str; 17] = [
    "model = 5",
    "project_doc_max_bytes = '64k'",
    "agents.enabled = 'false'",
    "agents.max_threads = 0",
    "agents.max_dept = 1",
    "agents.default_subagent_reasoning_efort = 'low'",
    "agents.model = 'gpt-6-luna'",
    "agents.max_parallel = 4",
    "[[agents]]\nname = 'scout'",
    "[[agents.scout]]\ndescription = 'Looks'",
    "agents.scout.description = 5",
    "[hooks.Stop]\ncommand = 'true'",
    "features.hooks = 'true'",
    "mcp_servers.docs.enabled = false",
    "sandbox_mode = 'full'",
    "approval_policy = 'untrusted'",
    "model_instructions_file = 'gone.md'",
];

/// Lines with which Codex drops a preset.
const DROPPING: [&str; 7] = [
    "nickname_candidates = ['Scout (small)']",
    "nickname_candidates = ['Ada', ' Ada']",
    "nickname_candidates = [' ']",
    "tools = ['Read', 'Grep']",
    "model_verbosity = 'terse'",
    "mcp_servers.docs.enabled = false",
    "features.shell_tool = 'no'",
];

/// A trusted project with nothing to report, and then these files.
fn project(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let folder = toml::Value::from(sandbox.project().to_str().unwrap());
    let config = format!(
        "model = 'gpt-6.1-sol'\nmodel_reasoning_effort = 'medium'\nprojects.{folder}.trust_level = 'trusted'\n"
    );
    sandbox.write("home/.codex/config.toml", config);
    sandbox.write(AGENTS, "There is a `scout`.\n");
    for (path, text) in files {
        sandbox.write(path, text);
    }
    sandbox
}

fn diagnostics(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.run(&["check", "--json"]).json()["diagnostics"]
        .as_array()
        .unwrap()
        .clone()
}

/// Each diagnostic as `severity rule file:line`.
fn found(sandbox: &Sandbox) -> Vec<String> {
    let brief = |diagnostic: &Value| {
        let field = |name: &str| diagnostic[name].as_str().unwrap();
        let file = Path::new(field("file")).file_name().unwrap().display();
        format!(
            "{} {} {file}:{}",
            field("severity"),
            field("rule"),
            diagnostic["line"]
        )
    };
    diagnostics(sandbox).iter().map(brief).collect()
}

/// A `hooks.json` with the matcher on line 2 and the command on line 3.
fn hook(matcher: &str, command: &str) -> String {
    format!(
        "{{\"hooks\": {{\"PreToolUse\": [{{\n\"matcher\": \"{matcher}\",\n\
         \"hooks\": [{{\"type\": \"command\", \"command\": \"{command}\"}}]\n}}]}}}}\n"
    )
}
