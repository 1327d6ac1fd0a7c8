//! Keeps the Codex plugin's hook from handling a call that an applied hook handles too.

use crate::agents::codex::Home;
use crate::agents::codex::config::Config;
use crate::agents::codex::hooks::{Hook, HookInput, HookStatus, PRE_TOOL_USE};
use crate::policy::Scope;
use crate::workspace::Workspace;

/// Whether the plugin's hook has anything to do. The plugin is on in every project, so a project
/// without a policy is no cause for a warning.
pub fn is_plugin_needed(input: &HookInput, home: &Home) -> bool {
    let Ok(config) = Config::load(home, &input.cwd) else {
        return true;
    };
    if !Scope::nearest(&config).has_policy(&config) {
        return false;
    }
    let workspace = Workspace::tolerant(config);
    let handles_the_call = |hook: &Hook| {
        let fires = match input.hook_event_name.as_str() {
            PRE_TOOL_USE => hook.fires_for(&input.tool_name),
            event => hook.event == event,
        };
        fires
            && hook.status == HookStatus::Trusted
            && !hook.in_background
            // An entry that was copied from the plugin would otherwise leave the call to itself.
            && !hook.command.contains("--plugin")
            && workspace.missing_for(hook).is_none()
    };
    !workspace.our_hooks().any(handles_the_call)
}
