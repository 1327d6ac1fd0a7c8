//! The administrator's settings, which no user or project can override.

use std::path::Path;

use super::{Located, TomlFile};
use crate::sys::text;

#[derive(Clone, Debug, Default)]
pub struct Managed {
    /// `managed_config.toml`, the strongest layer of settings.
    pub config: Option<TomlFile>,
    /// `requirements.toml`, which limits what the settings may be.
    pub requirements: Option<TomlFile>,
}

impl Managed {
    pub(super) fn read(folder: &Path) -> Result<Self, text::Error> {
        let read = |name| text::optional(TomlFile::read(&folder.join(name)));
        Ok(Self {
            config: read("managed_config.toml")?,
            requirements: read("requirements.toml")?,
        })
    }

    /// The managed setting that disables a hook, if any. `is_administrators` says whether the hook
    /// is itself a managed one.
    pub fn hook_ban(&self, is_administrators: bool) -> Option<Located<&'static str>> {
        let located = |value, setting: Located<bool>| Located {
            value,
            place: setting.place,
        };
        let mut files = self.requirements.iter().chain(&self.config);
        let all_off = files
            .find_map(|file| file.feature("hooks"))
            .filter(|hooks| !hooks.value);
        let only_managed = self
            .requirements
            .as_ref()
            .and_then(|file| file.boolean(&["allow_managed_hooks_only"]));
        let only_managed = only_managed.filter(|only| only.value && !is_administrators);
        all_off
            .map(|setting| located("features.hooks = false", setting))
            .or(only_managed.map(|setting| located("allow_managed_hooks_only = true", setting)))
    }
}
