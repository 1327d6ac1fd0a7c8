//! Support for the unit tests of rendering.

use super::RenderError;
use crate::sys::edit::{Change, Changes};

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
