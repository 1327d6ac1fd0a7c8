//! The catalog of the Codex that is calling, from the quickest source that can be right.
//!
//! Asking Codex takes many times as long as the rest of the hook, so its answer is kept.

use std::path::PathBuf;

use jiff::SignedDuration;

use super::HookContext;
use crate::agents::codex::config::Config;
use crate::agents::codex::program::{self, Catalog, Program};
use crate::catalog::models::{CatalogSource, Models};
use crate::sys::{edit, text};

/// The CLI and the desktop app overwrite each other's cache, which still describes the account.
const OTHER_RELEASES_CACHE_COUNTS_FOR: SignedDuration = SignedDuration::from_hours(24);

impl HookContext<'_> {
    /// `version` is the caller's release, if its log says. `suffices` tells whether a catalog has
    /// all that the decision needs; one that may be out of date is used only then.
    pub(super) fn models(
        &self,
        config: &Config,
        version: Option<&str>,
        suffices: impl Fn(&Models) -> bool,
    ) -> Models {
        let read = |catalog: Catalog| catalog.models(config).ok();
        let is_callers = |catalog: &Catalog| version.is_none_or(|version| catalog.is_of(version));
        let is_fresh = |catalog: &Catalog| {
            let age = catalog.fetched_at.map(|at| self.now.duration_since(at));
            age.is_some_and(|age| age < OTHER_RELEASES_CACHE_COUNTS_FOR)
        };
        let configured =
            || Catalog::configured(config, version.unwrap_or("of this session")).ok()?;
        let account = || {
            let fetched = program::uses_account(config).then(|| Catalog::fetched(self.home))?;
            fetched.filter(|catalog| is_callers(catalog) || is_fresh(catalog))
        };
        if let Some(certain) = configured().or_else(account).and_then(read) {
            return certain;
        }

        let mut built_in = program::built_in_models(config);
        if let Some(version) = version.filter(|version| *version == built_in.source.version()) {
            // It is that release's own catalog, so it can rule a model out.
            built_in.source = CatalogSource::Installed {
                version: version.to_owned(),
            };
        }
        if version.is_none_or(|version| version == built_in.source.version()) && suffices(&built_in)
        {
            return built_in;
        }
        let path = self.catalog_path(version);
        let remembered = || {
            let json = text::read(path.as_ref()?).ok()?;
            read(Catalog::parse(&json, "the cache", version.unwrap_or_default()).ok()?)
        };
        let installed = || {
            let catalog = Program::find(self.codex).ok()?.catalog(config).ok()?;
            // Another release's catalog would be wrong. What we have is kept, so as not to ask again.
            let is_right = is_callers(&catalog);
            let json = if is_right {
                serde_json::to_vec(&catalog).ok()?
            } else {
                Models::SNAPSHOT.into()
            };
            if let Some(path) = &path {
                // Without it, the next call only asks again.
                let _ = edit::write(path, json);
            }
            is_right.then_some(catalog).and_then(read)
        };
        remembered()
            .filter(&suffices)
            .or_else(installed)
            .unwrap_or(built_in)
    }

    fn catalog_path(&self, version: Option<&str>) -> Option<PathBuf> {
        let release = version
            .unwrap_or("any")
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        Some(
            self.cache_folder?
                .join(format!("hook-catalog-v1-{release}.json")),
        )
    }
}
