//! The installed Codex's catalog, for a model or an effort that is newer than the built-in one.
//!
//! Asking takes many times as long as the rest of the hook, so the last answer is kept.

use std::path::PathBuf;

use super::Surroundings;
use crate::agents::codex::config::Config;
use crate::agents::codex::program::{Catalog, Program};
use crate::catalog::models::Models;
use crate::sys::{edit, text};

/// The format's version is in the name.
const FILE_NAME: &str = "hook-catalog-v1.json";

impl Surroundings<'_> {
    pub(super) fn remembered_models(&self, config: &Config) -> Option<Models> {
        let json = text::read(&self.catalog_path()?).ok()?;
        serde_json::from_str::<Catalog>(&json)
            .ok()?
            .models(config)
            .ok()
    }

    pub(super) fn installed_models(&self, config: &Config) -> Option<Models> {
        let catalog = Program::find(self.codex).ok()?.catalog(config).ok()?;
        if let (Some(path), Ok(json)) = (self.catalog_path(), serde_json::to_vec(&catalog)) {
            // Without it, the next call only asks again.
            let _ = edit::write(&path, json);
        }
        catalog.models(config).ok()
    }

    fn catalog_path(&self) -> Option<PathBuf> {
        Some(self.cache_folder?.join(FILE_NAME))
    }
}
