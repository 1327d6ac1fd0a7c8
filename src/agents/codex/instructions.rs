//! The chain of instruction files that Codex shows its model, and what it leaves out.

use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::Home;
use super::config::{Config, ConfigScope, Trust};
use crate::sys::text;

/// The usual name of an instruction file.
pub const FILE_NAME: &str = "AGENTS.md";
pub const OVERRIDE_NAME: &str = "AGENTS.override.md";
const DEFAULT_BUDGET: usize = 32 << 10;

#[derive(Clone, Debug)]
pub struct InstructionFile {
    pub path: PathBuf,
    /// The user's or the project's.
    pub scope: ConfigScope,
    /// The whole text, including any byte-order mark, which Codex counts too.
    pub text: String,
    pub bytes: usize,
    /// How many bytes reach the model. The cut may fall inside a character.
    pub bytes_read: usize,
}

/// A file that Codex skips because it reads only one file in each folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shadowed {
    pub path: PathBuf,
    pub by: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Chain {
    /// The files in the order in which the model reads them, including those that the budget cuts
    /// off entirely. Blank files are left out, and so are the files of an untrusted project.
    pub files: Vec<InstructionFile>,
    pub shadowed: Vec<Shadowed>,
    /// The bytes that the project's files share. The user's file is outside it.
    pub budget: usize,
}

impl Chain {
    pub fn load(config: &Config) -> Result<Self, text::Error> {
        let budget = budget(config);
        let mut chain = Self {
            files: Vec::new(),
            shadowed: Vec::new(),
            budget,
        };

        let mut folders = vec![(ConfigScope::User, config.home.path())];
        if config.trust_of(&config.project.cwd) != Trust::Untrusted {
            folders.extend(
                config
                    .project
                    .folders()
                    .into_iter()
                    .map(|folder| (ConfigScope::Project, folder)),
            );
        }
        let mut left = budget;
        for (scope, folder) in folders {
            let mut candidates = candidates(folder, config).into_iter();
            let Some(path) = candidates.next() else {
                continue;
            };
            let hidden = candidates.map(|hidden| Shadowed {
                path: hidden,
                by: path.clone(),
            });
            chain.shadowed.extend(hidden);

            let text = read_lossy(&path)?;
            if text.trim().is_empty() {
                continue;
            }
            let bytes = text.len();
            let mut bytes_read = bytes;
            if scope == ConfigScope::Project {
                bytes_read = bytes.min(left);
                left -= bytes_read;
            }
            chain.files.push(InstructionFile {
                path,
                scope,
                text,
                bytes,
                bytes_read,
            });
        }
        Ok(chain)
    }
}

/// Codex tolerates bytes that are not UTF-8. Each becomes a `?` here, so that offsets still match
/// the file.
fn read_lossy(path: &Path) -> Result<String, text::Error> {
    match text::read_verbatim(path) {
        Err(text::Error::NotUtf8(path)) => {
            let bytes =
                fs::read(&path).map_err(|source| text::Error::Unreadable { path, source })?;
            let chunks = bytes.utf8_chunks();
            Ok(chunks
                .map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len()))
                .collect())
        }
        other => other,
    }
}

/// The bytes that a project's instruction files share.
pub fn budget(config: &Config) -> usize {
    let stated = config.integer(&["project_doc_max_bytes"]);
    stated.map_or(DEFAULT_BUDGET, |bytes| bytes.value.try_into().unwrap_or(0))
}

/// The one instruction file that Codex reads in `folder`: the Codex home, or a folder of the project.
pub fn file_read_in(folder: &Path, config: &Config) -> Option<PathBuf> {
    candidates(folder, config).into_iter().next()
}

/// The user's own instruction file, which no setting changes.
pub fn global_file(home: &Home) -> Option<PathBuf> {
    global_candidates(home).next()
}

/// In the Codex home, a blank file is skipped. In a project, a blank file still hides the next
/// candidate.
fn global_candidates(home: &Home) -> impl Iterator<Item = PathBuf> + use<> {
    let is_blank = |path: &Path| text::read_verbatim(path).is_ok_and(|text| text.trim().is_empty());
    let paths = [OVERRIDE_NAME, FILE_NAME].map(|name| home.path().join(name));
    paths
        .into_iter()
        .filter(move |path| path.is_file() && !is_blank(path))
}

/// The instruction files in `folder`, in Codex's order of preference.
fn candidates(folder: &Path, config: &Config) -> Vec<PathBuf> {
    if folder == config.home.path() {
        return global_candidates(&config.home).collect();
    }
    let mut names = IndexSet::from([OVERRIDE_NAME, FILE_NAME].map(str::to_owned));
    names.extend(
        config
            .strings(&["project_doc_fallback_filenames"])
            .into_iter()
            .flat_map(|names| names.value),
    );
    names
        .iter()
        .map(|name| folder.join(name))
        .filter(|path| path.is_file())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::codex::config::fixture::Fixture;

    #[test]
    fn a_file_in_another_encoding_keeps_its_size() {
        let fixture = Fixture::new(&[]);
        fs::write(fixture.path("project/AGENTS.md"), b"caf\xe9 au lait").unwrap();
        let file = &Chain::load(&fixture.config("project")).unwrap().files[0];
        assert_eq!((file.text.as_str(), file.bytes), ("caf? au lait", 12));
    }

    #[test]
    fn project_files_share_the_budget_and_hide_each_other() {
        let fixture = Fixture::new(&[
            (
                "home/config.toml",
                "project_doc_max_bytes = 10\nproject_doc_fallback_filenames = ['TEAM.md']",
            ),
            ("home/AGENTS.override.md", " \n"),
            ("home/AGENTS.md", "outside the budget"),
            ("project/AGENTS.override.md", ""),
            ("project/AGENTS.md", "hidden"),
            ("project/a/TEAM.md", "\u{feff}team"),
            ("project/a/b/AGENTS.md", "cut short"),
            ("project/a/b/c/AGENTS.md", "lost"),
        ]);
        let chain = Chain::load(&fixture.config("project/a/b/c")).unwrap();
        let sizes: Vec<_> = chain
            .files
            .iter()
            .map(|file| (file.bytes, file.bytes_read))
            .collect();
        assert_eq!(sizes, [(18, 18), (7, 7), (9, 3), (4, 0)]);
        let (path, by) = (
            fixture.path("project/AGENTS.md"),
            fixture.path("project/AGENTS.override.md"),
        );
        assert_eq!(chain.shadowed, [Shadowed { path, by }]);
    }
}
