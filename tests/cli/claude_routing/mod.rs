//! The policy in Claude Code: its files, the hook, `explain`, `probe` and `check`.

mod check;
mod files;
mod hook;
pub mod lab;
mod probe;
mod wire;

use std::fs;

use serde_json::Value;

use crate::support::{BINARY, Sandbox};

const POLICY: &str = "project/.codex/spawnwise.toml";
const SETTINGS: &str = "project/.claude/settings.json";
const LOCAL_SETTINGS: &str = "project/.claude/settings.local.json";
const USER_SETTINGS: &str = "home/.claude/settings.json";

/// A project in which `spawnwise` is on `PATH`.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    let name = format!("bin/spawnwise{}", std::env::consts::EXE_SUFFIX);
    fs::hard_link(BINARY, sandbox.path(name)).unwrap();
    sandbox
}

/// Applies a policy with the default routes and these lines to Claude Code.
fn apply(sandbox: &Sandbox, lines: &str) {
    sandbox.write(POLICY, format!("agent = 'claude'\n{lines}\n"));
    sandbox.run(&["apply"]).success();
}

fn applied(lines: &str) -> Sandbox {
    let sandbox = project();
    apply(&sandbox, lines);
    sandbox
}

fn define(sandbox: &Sandbox, name: &str, front_matter: &str) {
    let text = format!("---\nname: {name}\ndescription: Use: always\n{front_matter}\n---\nWork.\n");
    sandbox.write(format!("project/.claude/agents/{name}.md"), text);
}

fn edit_json(sandbox: &Sandbox, path: &str, edit: impl FnOnce(&mut Value)) {
    let mut settings = serde_json::from_str(&sandbox.read(path)).unwrap();
    edit(&mut settings);
    // As Claude Code saves it.
    sandbox.write(path, format!("{settings:#}"));
}

/// The codes of the reasons in the JSON of `explain` or `probe`.
fn codes(report: &Value) -> Vec<&str> {
    let reasons = report["reasons"].as_array().unwrap().iter();
    reasons.map(|it| it["code"].as_str().unwrap()).collect()
}
