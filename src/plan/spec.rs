//! Finding the spec that a plan links.

use std::path::{Path, PathBuf};

use super::Plan;
use crate::sys::text;

#[derive(Debug, Clone)]
pub struct Spec {
    pub path: PathBuf,
    pub text: String,
}

impl Spec {
    pub fn read(path: &Path) -> Result<Self, text::Error> {
        Ok(Self {
            path: path.to_owned(),
            text: text::read(path)?,
        })
    }

    /// Links are written from the plan's folder or from the project's root, which is either above
    /// the plan or `root`.
    pub fn linked(plan: &Plan, root: &Path) -> Result<Option<Self>, text::Error> {
        let Some(link) = &plan.spec else {
            return Ok(None);
        };
        let folders = plan.path.ancestors().skip(1).chain([root]);
        let found = folders
            .map(|folder| folder.join(&link.target))
            .find(|path| path.is_file());
        found.map(|path| Self::read(&path)).transpose()
    }
}
