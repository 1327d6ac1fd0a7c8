//! A task's starting files as a repository of one commit, and throwaway copies of it.
//!
//! The user's repository is only read, once. Nothing of its history comes along, because a later
//! commit may hold the answer.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::BenchError;
use super::template::{self, Template};
use super::trial::DiffSize;
use crate::sys::git::{Git, GitError};

/// Left by merely running the code, and often ignored only in a developer's global settings.
pub const LITTER: [&str; 2] = ["__pycache__", ".DS_Store"];

/// Where the starting files come from.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// `folder` may be anywhere in a work tree, and then only that part is taken.
    Commit {
        folder: &'a Path,
        rev: &'a str,
    },
    Folder(&'a Path),
}

#[derive(Debug)]
pub struct Snapshot {
    git: Git,
    /// The id of its tree, which is the same wherever the same files are taken.
    pub tree: String,
    pub files: Vec<String>,
    template: Template,
}

impl Snapshot {
    /// Makes the snapshot in the new folder `place`, without the `secrets` that lie in the source.
    pub fn take(
        source: Source<'_>,
        secrets: &[&Path],
        ignore: &[String],
        place: &Path,
    ) -> Result<Self, BenchError> {
        fs::create_dir_all(place).map_err(BenchError::at(place))?;
        let git = sealed(place);
        let alternates = place.join(".git/objects/info/alternates");
        let init = ["init", "--quiet", "--template=", "--initial-branch=main"];
        let ignored: Vec<&str> = LITTER
            .into_iter()
            .chain(ignore.iter().map(String::as_str))
            .collect();
        let top = match source {
            Source::Commit { folder, rev } => {
                let theirs = Git::at(folder);
                Git::discover(folder).map_err(BenchError::NoRepository)?;
                let ask = |question: &[&str]| theirs.run(["rev-parse"].iter().chain(question));
                let tree = ask(&[&format!("{}:./", theirs.commit_id(rev)?)])
                    .map_err(|_| BenchError::NothingThere(folder.to_owned()))?;
                let format = format!("--object-format={}", ask(&["--show-object-format"])?);
                git.run(init.into_iter().chain([format.as_str()]))?;
                let objects = ask(&["--path-format=absolute", "--git-path", "objects"])?;
                fs::write(&alternates, objects).map_err(BenchError::at(&alternates))?;
                git.run(["read-tree", &tree])?;
                folder
            }
            Source::Folder(folder) => {
                git.run(init)?;
                exclude(place, &ignored)?;
                sealed(folder)
                    .env("GIT_DIR", place.join(".git"))
                    .run(["add", "--all"])?;
                folder
            }
        };
        let inside = secrets
            .iter()
            .filter_map(|secret| secret.strip_prefix(top).ok());
        for secret in inside.filter(|secret| !secret.as_os_str().is_empty()) {
            let remove =
                ["rm", "-r", "--cached", "--force", "--ignore-unmatch", "--"].map(OsStr::new);
            git.run(remove.into_iter().chain([secret.as_os_str()]))?;
        }
        git.run(["commit", "--quiet", "--allow-empty", "--message=Start"])?;
        // This copies in what the commit needs and drops the rest, so the loan of objects can end.
        // The pack is thrown away with the run, so speed matters more than its size.
        let quickly = ["-c", "pack.compression=1", "-c", "pack.window=0"];
        git.run(quickly.into_iter().chain(["repack", "-a", "-d", "--quiet"]))?;
        git.run(["prune"])?;
        if alternates.exists() {
            fs::remove_file(&alternates).map_err(BenchError::at(&alternates))?;
        }
        let files = git.paths(["ls-files", "-z"])?;
        // An empty repository is a fair start. An empty part of one is a slip in `repo`.
        if files.is_empty() && matches!(source, Source::Commit { .. }) && !top.join(".git").exists()
        {
            return Err(BenchError::NothingThere(top.to_owned()));
        }
        let template = Self::template(place, &ignored)?;
        Ok(Self {
            tree: git.run(["rev-parse", "HEAD^{tree}"])?,
            files,
            template,
            git,
        })
    }

    /// Checks the snapshot out once, as a clone that borrows its objects.
    fn template(place: &Path, ignored: &[&str]) -> Result<Template, BenchError> {
        sealed(place).run([
            "clone",
            "--quiet",
            "--shared",
            "--template=",
            ".",
            "template",
        ])?;
        let folder = place.join("template");
        exclude(&folder, ignored)?;
        Template::list(&folder).map_err(BenchError::at(&folder))
    }

    /// Whether any of its files holds `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.git
            .run(["grep", "--quiet", "--fixed-strings", "-e", text, "HEAD"])
            .is_ok()
    }

    /// A fresh work tree, alone in the new folder `place`. Agents often search `..`, and must find
    /// no other copy there, which might hold the hidden files.
    pub fn check_out(&self, place: PathBuf) -> Result<Checkout, BenchError> {
        let folder = place.join("project");
        let copy = Checkout {
            // Named outright, so that git never goes looking above a copy that has lost its own.
            git: sealed(&folder).env("GIT_DIR", folder.join(".git")),
            base: self.tree.clone(),
            place,
        };
        let rest = self
            .template
            .copy_to(&folder)
            .map_err(BenchError::at(&folder))?;
        copy.restore(rest)?;
        Ok(copy)
    }
}

/// A work tree of a snapshot, which is deleted when this is dropped.
#[derive(Debug)]
pub struct Checkout {
    git: Git,
    /// The tree that changes are measured from.
    base: String,
    place: PathBuf,
}

impl Drop for Checkout {
    fn drop(&mut self) {
        template::discard(&self.place);
    }
}

/// What was changed in a checkout.
#[derive(Debug, Default)]
pub struct Diff {
    pub patch: Vec<u8>,
    pub size: DiffSize,
}

impl Checkout {
    pub fn path(&self) -> &Path {
        self.git.dir()
    }

    /// Takes the files as they are now for the start, so that what `setup` made is nobody's change.
    pub fn settle(&mut self) -> Result<(), GitError> {
        self.base = self.git.snapshot()?;
        Ok(())
    }

    /// Writes files as the snapshot has them.
    pub fn restore(&self, files: impl IntoIterator<Item: AsRef<Path>>) -> Result<(), GitError> {
        let mut list = Vec::new();
        for file in files {
            list.extend(
                file.as_ref()
                    .as_os_str()
                    .as_encoded_bytes()
                    .iter()
                    .chain(&[0]),
            );
        }
        if !list.is_empty() {
            self.git.feed(["checkout-index", "-z", "--stdin"], &list)?;
        }
        Ok(())
    }

    pub fn apply(&self, patch: &[u8]) -> Result<(), BenchError> {
        if !patch.is_empty() {
            self.git
                .feed(["apply", "--whitespace=nowarn"], patch)
                .map_err(BenchError::Patch)?;
        }
        Ok(())
    }

    pub fn diff(&self) -> Result<Diff, GitError> {
        let now = self.git.snapshot()?;
        let compare = |form: [&str; 2]| {
            self.git
                .bytes(["diff-tree", "-r", form[0], form[1], &self.base, &now])
        };
        let mut size = DiffSize::default();
        for entry in String::from_utf8_lossy(&compare(["--numstat", "-z"])?).split_terminator('\0')
        {
            if let [added, removed, file] = entry.splitn(3, '\t').collect::<Vec<_>>()[..] {
                // A binary file has `-` for both.
                size.lines_added += added.parse::<u64>().unwrap_or(0);
                size.lines_removed += removed.parse::<u64>().unwrap_or(0);
                size.files.push(file.to_owned());
            }
        }
        Ok(Diff {
            patch: compare(["--patch", "--binary"])?,
            size,
        })
    }
}

fn exclude(work_tree: &Path, patterns: &[&str]) -> Result<(), BenchError> {
    let info = work_tree.join(".git/info");
    fs::create_dir_all(&info)
        .and_then(|()| fs::write(info.join("exclude"), patterns.join("\n")))
        .map_err(BenchError::at(&info))
}

/// git without the user's settings, whose hooks, filters and ignored names differ between machines.
fn sealed(folder: impl Into<PathBuf>) -> Git {
    let variables = [
        ("GIT_CONFIG_GLOBAL", "/dev/null"),
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("GIT_CONFIG_COUNT", "2"),
        ("GIT_CONFIG_KEY_0", "core.excludesFile"),
        ("GIT_CONFIG_VALUE_0", ""),
        ("GIT_CONFIG_KEY_1", "maintenance.auto"),
        ("GIT_CONFIG_VALUE_1", "false"),
        ("GIT_LITERAL_PATHSPECS", "1"),
        ("GIT_AUTHOR_NAME", "spawnwise"),
        ("GIT_AUTHOR_EMAIL", "bench@spawnwise.invalid"),
        ("GIT_COMMITTER_NAME", "spawnwise"),
        ("GIT_COMMITTER_EMAIL", "bench@spawnwise.invalid"),
    ];
    variables
        .into_iter()
        .fold(Git::at(folder), |git, (name, value)| git.env(name, value))
}
