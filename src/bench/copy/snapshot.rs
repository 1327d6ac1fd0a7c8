//! A task's starting files, as a repository with one commit.
//!
//! The user's repository is read once and never changed. Its history is not copied, because a later
//! commit may hold the solution.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::bench::BenchError;
use crate::sys::git::Git;

/// Files that tools leave behind, and that are often ignored only in a developer's global settings.
pub const ALWAYS_IGNORED: [&str; 2] = ["__pycache__", ".DS_Store"];

/// Where the starting files come from.
#[derive(Clone, Copy, Debug)]
pub enum SnapshotSource<'a> {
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
    pub files: BTreeSet<String>,
}

impl Snapshot {
    /// Makes the snapshot in the new folder `place`, without the `secrets` that lie in the source.
    pub fn take(
        source: SnapshotSource<'_>,
        secrets: &[&Path],
        ignore: &[String],
        place: &Path,
    ) -> Result<Self, BenchError> {
        fs::create_dir_all(place).map_err(BenchError::at(place))?;
        let git = sealed(place);
        let alternates = place.join(".git/objects/info/alternates");
        let init = ["init", "--quiet", "--template=", "--initial-branch=main"];
        let ignored: Vec<&str> = ALWAYS_IGNORED
            .into_iter()
            .chain(ignore.iter().map(String::as_str))
            .collect();
        let top = match source {
            SnapshotSource::Commit { folder, rev } => {
                let theirs = Git::at(folder);
                Git::discover(folder).map_err(BenchError::NoRepository)?;
                let ask = |question: &[&str]| theirs.run(["rev-parse"].iter().chain(question));
                let tree = ask(&[&format!("{}:./", theirs.commit_id(rev)?)])
                    .map_err(|_| BenchError::NothingThere(folder.to_owned()))?;
                let format = format!("--object-format={}", ask(&["--show-object-format"])?);
                git.run(init.into_iter().chain([format.as_str()]))?;
                exclude(place, &ignored)?;
                let objects = ask(&["--path-format=absolute", "--git-path", "objects"])?;
                fs::write(&alternates, objects).map_err(BenchError::at(&alternates))?;
                git.run(["read-tree", &tree])?;
                folder
            }
            SnapshotSource::Folder(folder) => {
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
        // Copy in only the objects that the commit needs, so that the link to the user's objects
        // can be removed. The pack is temporary, so speed matters more than size.
        let quickly = ["-c", "pack.compression=1", "-c", "pack.window=0"];
        git.run(quickly.into_iter().chain(["repack", "-a", "-d", "--quiet"]))
            .map_err(BenchError::Unpackable)?;
        git.run(["prune"])?;
        if alternates.exists() {
            fs::remove_file(&alternates).map_err(BenchError::at(&alternates))?;
        }
        let files = git.paths(["ls-files", "-z"])?;
        // An empty repository is a valid start. An empty subfolder means that `repo` is wrong.
        if files.is_empty()
            && matches!(source, SnapshotSource::Commit { .. })
            && !top.join(".git").exists()
        {
            return Err(BenchError::NothingThere(top.to_owned()));
        }

        Ok(Self {
            tree: git.run(["rev-parse", "HEAD^{tree}"])?,
            files: files.into_iter().collect(),
            git,
        })
    }

    /// Whether any of its files holds `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.git
            .run(["grep", "--quiet", "--fixed-strings", "-e", text, "HEAD"])
            .is_ok()
    }

    /// Those of `words` that any of its files holds as a whole word.
    pub fn words_among(&self, words: &BTreeSet<&str>) -> BTreeSet<String> {
        let search = [
            "grep",
            "-h",
            "-I",
            "--only-matching",
            "--word-regexp",
            "--fixed-strings",
            "-f",
            "-",
            "HEAD",
        ];
        let list: String = words.iter().flat_map(|word| [word, "\n"]).collect();
        // git fails if it finds none.
        let found = self.git.feed(search, list.as_bytes()).unwrap_or_default();
        String::from_utf8_lossy(&found)
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// Writes a work tree to the new `folder`. Its repository shares the snapshot's objects.
    pub fn write_to(&self, folder: &Path) -> Result<(), BenchError> {
        self.copy_repository(&folder.join(".git"))
            .map_err(BenchError::at(folder))?;
        sealed(folder).run(["read-tree", "--reset", "-u", "HEAD"])?;
        Ok(())
    }

    fn copy_repository(&self, target: &Path) -> io::Result<()> {
        let source = self.git.dir().join(".git");
        let objects = source.join("objects");
        fs::create_dir_all(target.join("objects/info"))?;
        fs::write(
            target.join("objects/info/alternates"),
            objects.as_os_str().as_encoded_bytes(),
        )?;
        let walk = WalkDir::new(&source).into_iter();
        for entry in
            walk.filter_entry(|entry| entry.path() != objects && entry.file_name() != "index")
        {
            let entry = entry?;
            let copy = target.join(
                entry
                    .path()
                    .strip_prefix(&source)
                    .map_err(io::Error::other)?,
            );
            if entry.file_type().is_dir() {
                fs::create_dir_all(copy)?;
            } else {
                fs::copy(entry.path(), copy)?;
            }
        }
        Ok(())
    }
}

fn exclude(work_tree: &Path, patterns: &[&str]) -> Result<(), BenchError> {
    let info = work_tree.join(".git/info");
    fs::create_dir_all(&info)
        .and_then(|()| fs::write(info.join("exclude"), patterns.join("\n")))
        .map_err(BenchError::at(&info))
}

/// git without the user's settings, whose hooks, filters and ignored names differ between machines.
pub fn sealed(folder: impl Into<PathBuf>) -> Git {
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
