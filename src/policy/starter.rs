//! The commented policy that `init` writes.

use askama::Template;

use super::defaults::DEFAULTS;
use super::file::PolicyFile;
use super::format::{MainTable, VERSION};
use super::{Language, Policy, PolicyError, Route, Scope};
use crate::agents::codex::config::Config;
use crate::sys::edit::{Change, EditError};

#[derive(Template)]
#[template(path = "policy.toml.txt", escape = "none")]
struct Starter {
    version: u32,
    language: &'static str,
    superpowers: bool,
    invite: bool,
    fallback: &'static str,
    main: &'static MainTable,
    routes: Vec<Route>,
}

/// A new policy file with the default routes, and what it says. An existing file is an error.
pub fn starter(
    config: &Config,
    scope: Scope,
    language: Language,
    superpowers: bool,
) -> Result<(Change, Policy), PolicyError> {
    let path = scope.policy_path(config);
    if path.symlink_metadata().is_ok() {
        return Err(EditError::Exists { path }.into());
    }
    let starter = Starter {
        version: VERSION,
        language: match language {
            Language::En => "en",
            Language::Ko => "ko",
        },
        superpowers,
        invite: scope == Scope::Project,
        fallback: &DEFAULTS.fallback,
        main: &DEFAULTS.main,
        routes: DEFAULTS.routes(language).collect(),
    };
    let mut change = Change::open(&path)?;
    change.set(starter.to_string());
    let policy = Policy::merge(vec![PolicyFile::parse(scope, &path, change.text())?])?;
    Ok((change, policy))
}
