//! `codex exec`: the arguments that fix a run's settings, and the events that the run prints.

mod event;
mod turn_log;

use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use event::{Event, Item};
pub use turn_log::LoggedTurn;

use super::config::{Config, Override};
use super::release;
use crate::catalog::Setting;

/// The first release known not to mark a project as trusted when a run may write to it.
const FIRST_TO_ASK_FOR_TRUST: [u64; 3] = [0, 177, 3];

/// Turns off the tools that the built-in provider adds, which no sandbox limits.
const NO_WEB: [&str; 3] = [
    r#"web_search="disabled""#,
    "features.apps=false",
    "features.image_generation=false",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sandbox {
    ReadOnly,
    WorkspaceWrite,
}

impl fmt::Display for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::ReadOnly => "read-only",
            Self::WorkspaceWrite => "workspace-write",
        })
    }
}

/// One run of `codex exec`, which reads its prompt from standard input.
#[derive(Debug)]
pub struct Invocation<'a> {
    pub setting: &'a Setting,
    pub sandbox: Sandbox,
    /// An absolute path. Without `--cd`, some releases resume a thread in its original folder.
    pub dir: &'a Path,
    pub resume: Option<&'a str>,
    pub schema: Option<&'a Path>,
    pub allow_subagents: bool,
    /// Leaves web search and the connectors as the user has them. `config` can turn each on too.
    pub allow_web: bool,
    pub ignore_user_config: bool,
    /// Ignores the user's `.rules`, which can let a command run outside the sandbox.
    pub ignore_rules: bool,
    pub standard_tier: bool,
    /// Further `KEY=VALUE` overrides. They cannot undo the other fields.
    pub config: Vec<String>,
}

impl Invocation<'_> {
    pub fn arguments(&self) -> Vec<OsString> {
        let sandbox = format!("--sandbox={}", self.sandbox);
        let mut arguments: Vec<OsString> = vec![
            "exec".into(),
            sandbox.into(),
            "--cd".into(),
            self.dir.into(),
        ];
        // `resume` accepts neither `--sandbox` nor `--cd`, and some releases drop every `-c` before
        // it.
        if let Some(thread) = self.resume {
            arguments.extend(["resume".into(), thread.into()]);
        }
        let model = format!("--model={}", self.setting.model);
        arguments.extend(["--json", "--skip-git-repo-check", &model].map(OsString::from));
        if self.ignore_user_config {
            arguments.push("--ignore-user-config".into());
        }
        if self.ignore_rules {
            arguments.push("--ignore-rules".into());
        }
        if let Some(schema) = self.schema {
            arguments.extend(["--output-schema".into(), schema.into()]);
        }
        let offline = NO_WEB.iter().filter(|_| !self.allow_web);
        let overrides = offline.map(ToString::to_string).chain(self.config.clone());
        for pair in overrides.chain(self.pinned()) {
            arguments.extend(["-c".into(), pair.into()]);
        }
        arguments.push("-".into());
        arguments
    }

    fn pinned(&self) -> Vec<String> {
        let mut pinned = vec![
            format!("model_reasoning_effort={}", quoted(&self.setting.effort)),
            // An approval, even an automatic one, would let a command out of the sandbox.
            r#"approval_policy="never""#.to_owned(),
        ];
        if !self.allow_subagents {
            // If `multi_agent_v2` is on, it overrides `agents.enabled`.
            pinned.extend(
                ["agents.enabled=false", "features.multi_agent_v2=false"].map(String::from),
            );
        }
        if self.standard_tier {
            pinned.push(r#"service_tier="default""#.to_owned());
        }
        pinned
    }
}

/// The overrides that a run needs if it ignores the user's config: without them it would miss a
/// login in the keyring, send the analytics that the user has declined, and on Windows have no
/// sandbox to write in.
pub fn account_overrides(config: &Config) -> Vec<String> {
    const KEPT: [&str; 5] = [
        "cli_auth_credentials_store",
        "analytics.enabled",
        "windows.sandbox",
        // Older releases chose the Windows sandbox with these.
        "features.experimental_windows_sandbox",
        "features.elevated_windows_sandbox",
    ];
    let setting = |name: &&str| {
        let keys = Vec::from_iter(name.split('.'));
        let text = config.string(&keys).map(|text| quoted(&text.value));
        let value = text.or_else(|| Some(config.boolean(&keys)?.value.into()))?;
        Some(format!("{name}={value}"))
    };
    KEPT.iter().filter_map(setting).collect()
}

/// The override that sets a variable for a run's commands.
pub fn set_variable(name: &str, path: &Path) -> String {
    format!(
        "shell_environment_policy.set.{name}={}",
        quoted(&path.to_string_lossy())
    )
}

/// Adds to the user's `overrides` those that give a run's commands `folder` for temporary files, and
/// keep them from writing to the system's, where a later run would find their files.
pub fn with_private_temporary_folder(overrides: Vec<String>, folder: &Path) -> Vec<String> {
    const TABLE: &str = "sandbox_workspace_write";
    let table_in = |pair: &String| pair.parse::<Override>().ok()?.table(TABLE);
    // An override replaces a whole list or table, so ours come last and include the user's.
    let mut sandbox = toml::toml! {
        exclude_slash_tmp = true
        exclude_tmpdir_env_var = true
    };
    sandbox.extend(overrides.iter().filter_map(table_in).flatten());
    let roots = (sandbox.entry("writable_roots")).or_insert(toml::Value::Array(Vec::new()));
    if let Some(roots) = roots.as_array_mut() {
        roots.push(quoted(&folder.to_string_lossy()));
    }
    let sandbox = sandbox
        .iter()
        .map(|(key, value)| format!("{TABLE}.{key}={value}"));
    let variables = ["TMPDIR", "TMP", "TEMP"].map(|name| set_variable(name, folder));
    // zsh writes here-documents to this prefix, whatever `TMPDIR` is.
    let zsh = set_variable("TMPPREFIX", &folder.join("zsh"));
    let variables = variables.into_iter().chain([zsh]);
    variables.chain(overrides).chain(sandbox).collect()
}

/// Whether this release permanently marks a new project as trusted in the user's `config.toml` when
/// a run may write to it.
pub fn trusts_without_asking(version: &str) -> bool {
    !release::is_since(version, &FIRST_TO_ASK_FOR_TRUST)
}

fn quoted(text: &str) -> toml::Value {
    text.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::codex::config::fixture::Fixture;

    #[test]
    fn a_run_without_the_users_config_keeps_the_login_analytics_and_windows_sandbox() {
        let overrides =
            |own| account_overrides(&Fixture::new(&[("home/config.toml", own)]).config("project"));
        assert_eq!(overrides("model = 'a'"), [""; 0]);
        assert_eq!(
            overrides(
                "model = 'a'\ncli_auth_credentials_store = 'keyring'\n[analytics]\nenabled = false\n[windows]\nsandbox = 'elevated'"
            ),
            [
                r#"cli_auth_credentials_store="keyring""#,
                "analytics.enabled=false",
                r#"windows.sandbox="elevated""#
            ]
        );
    }

    #[test]
    fn the_users_sandbox_settings_leave_the_private_temporary_folder_writable() {
        for own in [
            "sandbox_workspace_write.writable_roots=['cache']",
            "sandbox_workspace_write = { writable_roots = ['cache'] }",
        ] {
            let shared = "sandbox_workspace_write.exclude_slash_tmp=false";
            let all = with_private_temporary_folder(vec![own.into(), shared.into()], "t".as_ref());
            let last = |key| all.iter().rfind(|pair| pair.contains(key)).unwrap();
            assert!(last("writable_roots").ends_with(r#"=["cache", "t"]"#));
            assert_eq!(last("exclude_slash_tmp"), shared);
            assert!(last("exclude_tmpdir_env_var").ends_with("=true"));
        }
    }

    #[test]
    fn releases_are_compared_by_number() {
        let versions = ["0.98.0", "0.159.2", "0.177.3", "0.200.0-alpha.1", "1.0.0"];
        assert_eq!(
            versions.map(trusts_without_asking),
            [true, true, false, false, false]
        );
    }
}
