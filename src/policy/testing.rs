//! Support for this layer's unit tests.

use std::path::Path;

use super::file::PolicyFile;
use super::{Policy, PolicyError, Scope};

/// The policy of a user's file, `user.toml`, under a project's, `project.toml`.
pub fn merged(user: Option<&str>, project: &str) -> Result<Policy, PolicyError> {
    let user = user.map(|text| (Scope::User, "user.toml", text));
    let files = user
        .into_iter()
        .chain([(Scope::Project, "project.toml", project)]);
    let files =
        files.map(|(scope, path, text)| PolicyFile::parse(scope, Path::new(path), text.to_owned()));
    Policy::merge(files.collect::<Result<_, _>>()?)
}
