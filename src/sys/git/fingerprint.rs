//! A record of a work tree that shows afterwards whether anything in it was changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use super::work_tree::is_own_output;
use super::{Git, GitError};

/// A larger file is identified by its size and time, so that a big data set is not read.
const MAX_BYTES_READ: u64 = 1 << 20;
const SUBMODULE_MODE: &str = "160000 ";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// `HEAD`, the index and the files that git does not ignore, in nested repositories too.
    Work,
    /// Also ignored files, and git's config, hooks, branches, tags and stash. Editors, builds and
    /// other worktrees may change these at any time. For an ignored folder, only the list of
    /// entries is covered.
    Surroundings,
}

/// Maps a readable name to a digest, for each item that the index does not already cover.
#[derive(Debug, Default)]
pub struct Fingerprint(BTreeMap<String, u64>);

impl Git {
    /// Writes nothing, not even to `.git`.
    pub fn fingerprint(&self, reach: Reach) -> Result<Fingerprint, GitError> {
        let mut fingerprint = Fingerprint::default();
        fingerprint.add_repository(self, "", reach)?;
        Ok(fingerprint)
    }

    /// The repository whose root is `folder`. A submodule that is not checked out has none.
    fn nested(&self, folder: &str) -> Option<Self> {
        let nested = Self {
            dir: self.dir.join(folder),
            ..self.clone()
        };
        let place = nested.run(["rev-parse", "--show-prefix"]).ok()?;
        (place.is_empty() && !nested.dir.is_symlink()).then_some(nested)
    }

    /// Lists an id and a name on each line. Remote refs and checked-out branches are skipped,
    /// because editors fetch in the background and other worktrees make their own commits.
    fn local_refs(&self) -> Result<String, GitError> {
        self.run([
            "for-each-ref",
            "--format=%(if)%(worktreepath)%(then)%(else)%(objectname) %(refname)%(end)",
            "refs/heads",
            "refs/tags",
            "refs/stash",
        ])
    }

    fn settings_and_hooks(&self) -> Result<Vec<String>, GitError> {
        let folder = self.run(["rev-parse", "--git-common-dir"])?;
        let hooks = fs::read_dir(self.dir.join(&folder).join("hooks"));
        let hooks = hooks.into_iter().flatten().flatten();
        let names = hooks
            .map(|hook| format!("hooks/{}", hook.file_name().display()))
            .chain(["config", "info/exclude", "info/attributes"].map(String::from));
        Ok(names.map(|name| format!("{folder}/{name}")).collect())
    }
}

impl Fingerprint {
    pub fn changes_since(&self, before: &Self) -> Vec<String> {
        let names: BTreeSet<_> = self.0.keys().chain(before.0.keys()).collect();
        let differs = |name: &&String| self.0.get(*name) != before.0.get(*name);
        names.into_iter().filter(differs).cloned().collect()
    }

    fn add_repository(&mut self, git: &Git, prefix: &str, reach: Reach) -> Result<(), GitError> {
        let list = |options: &[&str]| {
            git.paths([&["ls-files", "-z", "--exclude-standard"], options].concat())
        };
        let index = list(&["--stage"])?;
        let mut files = list(&["--modified", "--others"])?;

        // Git lists an untracked repository as a folder, and does not look into it.
        let untracked = files.iter().filter_map(|path| path.strip_suffix('/'));
        let submodules = index
            .iter()
            .filter_map(|entry| Some(entry.strip_prefix(SUBMODULE_MODE)?.split_once('\t')?.1));
        for folder in submodules.chain(untracked) {
            if let Some(nested) = git.nested(folder) {
                self.add_repository(&nested, &format!("{prefix}{folder}/"), reach)?;
            }
        }

        if reach == Reach::Surroundings {
            files.extend(list(&["--others", "--ignored", "--directory"])?);
            files.extend(git.settings_and_hooks()?);
            for (id, name) in git
                .local_refs()?
                .lines()
                .filter_map(|line| line.split_once(' '))
            {
                self.0.insert(format!("{prefix}.git/{name}"), digest(id));
            }
        }
        for name in files {
            let path = git.dir.join(&name);
            if !is_own_output(&path) {
                self.0.insert(format!("{prefix}{name}"), digest_of(&path));
            }
        }
        self.0
            .insert(format!("{prefix}.git/HEAD"), digest(git.head()?));
        self.0.insert(format!("{prefix}.git/index"), digest(index));
        Ok(())
    }
}

/// A missing or unreadable file also gets a digest, so that a change to or from that state shows.
fn digest_of(path: &Path) -> u64 {
    let Ok(metadata) = path.symlink_metadata() else {
        return digest(());
    };
    if metadata.is_dir() {
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        digest(
            entries
                .map(|entry| entry.file_name())
                .collect::<BTreeSet<_>>(),
        )
    } else if metadata.is_file() && metadata.len() <= MAX_BYTES_READ {
        digest(fs::read(path).ok())
    } else {
        digest((metadata.len(), metadata.modified().ok()))
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
