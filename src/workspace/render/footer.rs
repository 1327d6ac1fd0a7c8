//! The settings that put the `status` line in Codex's footer. They go in the user's `config.toml`,
//! since the footer is one person's choice.

use toml_edit::{InlineTable, Value};

use super::marked_toml::{self, Key, OUR_FILE, OUR_TABLE};
use super::{Notice, RenderError, RenderPlan, hook_entry};
use crate::agents::codex::config::{self, Config};
use crate::agents::codex::footer::{SERVER, TOOL};
use crate::agents::codex::program;
use crate::policy::Scope;

const SWITCH: Key = Key {
    table: Some("features"),
    name: "tui_extensions_statusline",
};
const PROVIDER: Key = Key {
    table: Some("tui"),
    name: "status_line_provider",
};
/// Codex gives an MCP server only the variables that are named.
const SERVER_SETTINGS: &str = r#"command = "spawnwise"
args = ["status", "--mcp"]
env_vars = ["CODEX_HOME", "SPAWNWISE_DATA_DIR", "XDG_DATA_HOME"]
"#;

impl RenderPlan {
    /// `version` is that of the installed Codex.
    pub fn add_footer(&mut self, config: &Config, version: &str) -> Result<(), RenderError> {
        if !program::has_custom_footer(version) {
            return Err(RenderError::NoFooter(version.to_owned()));
        }
        let file = self
            .changes
            .file(&config.home.path().join(config::FILE_NAME))?;
        marked_toml::set(file, SWITCH, true)?;
        let provider = InlineTable::from_iter([("server", SERVER), ("tool", TOOL)]);
        marked_toml::set(file, PROVIDER, Value::from(provider))?;
        let servers = config
            .user_file()
            .and_then(|file| Some((file, file.item(&["mcp_servers"])?)));
        match servers {
            Some((_, servers)) if servers.get(SERVER).is_some() => {}
            Some((file, servers)) if !servers.is_table() => {
                let place = file.place(&["mcp_servers"]);
                return Err(RenderError::UnsupportedToml { place, key: SERVER });
            }
            _ => file.set(format!(
                "{}\n[mcp_servers.{SERVER}]{OUR_TABLE}\n{SERVER_SETTINGS}",
                file.text()
            )),
        }
        self.notices.push(Notice::Footer);
        Ok(())
    }
}

/// A project's `remove` leaves the footer to a global setup, if there is one.
pub fn take_out(plan: &mut RenderPlan, config: &Config) -> Result<(), RenderError> {
    let has_footer = config
        .user_file()
        .is_some_and(|file| file.text.contains(PROVIDER.name));
    let is_users = plan.scope == Scope::Project
        && (plan.changes.is_empty() || hook_entry::our_hooks(config, Scope::User).next().is_some());
    if !has_footer || is_users {
        return Ok(());
    }
    let file = plan
        .changes
        .file(&config.home.path().join(config::FILE_NAME))?;
    marked_toml::remove_table(file, &["mcp_servers", SERVER], |_, lines| {
        lines.contains(OUR_TABLE)
    })?;
    for key in [PROVIDER, SWITCH] {
        marked_toml::unset(file, key)?;
        marked_toml::tidy_table(file, key.table.unwrap_or_default())?;
    }
    if file.text() == OUR_FILE {
        file.delete();
    }
    Ok(())
}
