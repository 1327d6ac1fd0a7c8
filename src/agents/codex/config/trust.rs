//! The `[projects]` table, in which Codex stores whether the user trusts a folder.

use std::path::Path;

use serde::Serialize;
use toml_edit::InlineTable;

use super::{Config, TomlFile};
use crate::sys::Platform;
use crate::sys::paths::real_path;

/// What the user has told Codex about a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Trust {
    Trusted,
    /// Codex ignores the folder's `.codex/` and its instructions.
    Untrusted,
    /// Codex ignores the folder's `.codex/`.
    Unknown,
}

impl Config {
    /// The folder's own entry counts first, then the project root's, then the main checkout's.
    /// Folders above the root do not count.
    pub fn trust_of(&self, folder: &Path) -> Trust {
        let files: Vec<_> = self.own_files().collect();
        let stated = [folder, &self.project.root]
            .into_iter()
            .chain(self.project.main_checkout.as_deref())
            .flat_map(|folder| keys_of(folder, Platform::CURRENT))
            .find_map(|key| trust_level(&files, &key, Platform::CURRENT));
        match stated {
            Some("trusted") => Trust::Trusted,
            Some("untrusted") => Trust::Untrusted,
            _ => Trust::Unknown,
        }
    }
}

/// A `-c` setting that trusts or distrusts `folders` for one run.
pub fn trust_override<'a>(folders: impl IntoIterator<Item = &'a Path>, trusted: bool) -> String {
    trust_override_on(Platform::CURRENT, folders, trusted)
}

/// The keys must be exactly those that Codex looks up first, or the user's own entries would win.
fn trust_override_on<'a>(
    platform: Platform,
    folders: impl IntoIterator<Item = &'a Path>,
    trusted: bool,
) -> String {
    let level = if trusted { "trusted" } else { "untrusted" };
    let entry = InlineTable::from_iter([("trust_level", level)]);
    // A dotted key cannot hold a path with dots in it, so this sets the table. Codex merges it.
    let projects: InlineTable = folders
        .into_iter()
        .flat_map(|folder| keys_of(folder, platform))
        .map(|key| (key, entry.clone()))
        .collect();
    format!("projects={projects}")
}

/// The keys that Codex looks up for `folder`, in order.
fn keys_of(folder: &Path, platform: Platform) -> [String; 2] {
    [&real_path(folder), folder].map(|path| normalized(&path.to_string_lossy(), platform))
}

fn normalized(key: &str, platform: Platform) -> String {
    match platform {
        Platform::Unix => key.to_owned(),
        Platform::Windows => key.to_ascii_lowercase(),
    }
}

/// An exact match wins. Otherwise Codex takes the first key, in sorted order, that differs from
/// `key` only by normalisation.
fn trust_level<'a>(files: &[&'a TomlFile], key: &str, platform: Platform) -> Option<&'a str> {
    let level = |key: &str| {
        let mut files = files.iter();
        files.find_map(|file| file.item(&["projects", key, "trust_level"])?.as_str())
    };
    level(key).or_else(|| {
        let written = files.iter().flat_map(|file| file.keys(&["projects"]));
        let matching = written.filter(|written| normalized(written, platform) == key);
        let levels = matching.filter_map(|written| Some((written, level(written)?)));
        levels.min().map(|(_, level)| level)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const FOLDER: &str = r"C:\Code\Shop";

    /// The level that Codex would find for [`FOLDER`] in these files, the strongest first.
    fn level_on(platform: Platform, texts: &[&str]) -> Option<String> {
        let parse = |text: &&str| TomlFile::parse(Path::new("config.toml"), text.to_string());
        let files: Vec<_> = texts.iter().map(|text| parse(text).unwrap()).collect();
        let [key, _] = keys_of(Path::new(FOLDER), platform);
        trust_level(&Vec::from_iter(&files), &key, platform).map(str::to_owned)
    }

    #[test]
    fn only_windows_ignores_the_case_of_a_key() {
        let lower = r"projects.'c:\code\shop'.trust_level = 'trusted'";
        let upper = r"projects.'C:\CODE\SHOP'.trust_level = 'untrusted'";
        assert_eq!(level_on(Platform::Unix, &[lower]), None);
        assert_eq!(level_on(Platform::Windows, &[lower]).unwrap(), "trusted");
        assert_eq!(level_on(Platform::Windows, &[upper]).unwrap(), "untrusted");
        assert_eq!(
            level_on(Platform::Windows, &[upper, lower]).unwrap(),
            "trusted"
        );
    }

    #[test]
    fn distrust_for_one_run_beats_the_users_trust_however_that_is_spelled() {
        for platform in [Platform::Unix, Platform::Windows] {
            let distrust = trust_override_on(platform, [Path::new(FOLDER)], false);
            for spelling in [FOLDER, &FOLDER.to_lowercase(), &FOLDER.to_uppercase()] {
                let users = format!("projects.'{spelling}'.trust_level = 'trusted'");
                assert_eq!(
                    level_on(platform, &[&distrust, &users]).unwrap(),
                    "untrusted"
                );
            }
        }
    }

    #[test]
    fn a_path_with_dots_and_quotes_stays_one_key() {
        let path = r#"c:\it's a "dir".d"#;
        let parsed: toml::Table = trust_override([Path::new(path)], false).parse().unwrap();
        assert_eq!(
            parsed["projects"][path]["trust_level"].as_str(),
            Some("untrusted")
        );
    }
}
