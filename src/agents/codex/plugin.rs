//! Whether Codex loads the plugin that this repository offers.
//!
//! Codex's trust in a plugin's hook covers an undocumented digest of the plugin's files, and it
//! contacts the internet when plugins are on. So neither the files nor a probe can show that the
//! plugin's hook runs, and spawnwise never reports it as in force.

use super::config::Config;
use crate::sys::text::Place;

/// The line that enables the plugin, from whichever marketplace it was installed.
pub fn enabled_at(config: &Config) -> Option<Place> {
    if config
        .feature("plugins")
        .is_some_and(|plugins| !plugins.value)
    {
        return None;
    }
    config.files().find_map(|file| {
        let is_enabled = |id| {
            config
                .boolean(&["plugins", id, "enabled"])
                .is_none_or(|on| on.value)
        };
        let mut ids = file.keys(&["plugins"]);
        let id = ids.find(|id| id.starts_with("spawnwise@") && is_enabled(id))?;
        Some(file.place(&["plugins", id]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::codex::config::fixture::Fixture;

    #[test]
    fn only_our_plugin_counts_and_only_while_it_is_on() {
        let line = |text| {
            let fixture = Fixture::new(&[("home/config.toml", text)]);
            enabled_at(&fixture.config("project")).map(|place| place.line)
        };
        assert_eq!(
            line("\n[plugins.'spawnwise@team']\nenabled = true"),
            Some(2)
        );
        for text in [
            "[plugins.'spawnwise@team']\nenabled = false",
            "[plugins.'other@spawnwise']\nenabled = true",
            "features.plugins = false\n[plugins.'spawnwise@team']\nenabled = true",
        ] {
            assert_eq!(line(text), None, "{text}");
        }
    }
}
