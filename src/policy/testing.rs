//! Support for this layer's unit tests.

use std::path::Path;

use super::file::PolicyFile;
use super::{Policy, PolicyError, RenderError, Scope};
use crate::sys::edit::{Change, Changes};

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

/// The bytes of a file that held `before`, once `edit` has been committed.
pub fn edited<T>(before: &str, edit: impl FnOnce(&mut Change) -> Result<T, RenderError>) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    std::fs::write(&path, before).unwrap();
    let mut changes = Changes::default();
    edit(changes.file(&path).unwrap()).unwrap();
    changes.commit().unwrap();
    std::fs::read_to_string(path).unwrap()
}
