//! What every reviewer is given. Building it costs nothing, so each mistake is caught here.

use std::cmp::Reverse;
use std::fmt::{self, Write};
use std::path::{Path, PathBuf};

use super::ReviewError;
use crate::sys::git::{Git, GitError};
use crate::sys::paths::real_path;
use crate::sys::text;

/// About 250,000 tokens, which is all that a model can hold beside the code around the change.
pub const MOST_BYTES: usize = 1 << 20;
const DOCUMENT_EXTENSIONS: [&str; 6] = ["md", "mdx", "markdown", "rst", "adoc", "txt"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// All that has changed since this ref was branched from, committed or not.
    Base(String),
    Uncommitted,
    Commit(String),
    Plan(PathBuf),
    /// A document, or a folder of them.
    Docs(PathBuf),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Base(name) => write!(f, "base {name}"),
            Self::Uncommitted => write!(f, "uncommitted"),
            Self::Commit(name) => write!(f, "commit {name}"),
            Self::Plan(path) => write!(f, "plan {}", path.display()),
            Self::Docs(path) => write!(f, "docs {}", path.display()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Packet {
    pub(super) git: Git,
    /// With a commit given by its id, and a path from the repository's root.
    pub target: Target,
    /// The commit under review, or else the one that is checked out.
    pub commit: Option<String>,
    /// What a diff starts from.
    pub base: Option<String>,
    pub files: Vec<String>,
    /// The diff, or the documents with their lines numbered.
    pub content: String,
    pub brief: Option<String>,
    /// Parts of the target that `content` lacks, each with the reason.
    pub left_out: Vec<String>,
}

impl Packet {
    /// Leaves out the files that match one of the `excluded` git pathspecs.
    pub fn build(
        git: &Git,
        target: Target,
        brief: Option<String>,
        excluded: &[String],
    ) -> Result<Self, ReviewError> {
        Self::gather(git, target, brief, excluded)?.checked()
    }

    /// The work since `base`, for a caller with nobody at hand to exclude files. It leaves out those
    /// that are `generated`, and then the largest until the rest fits.
    pub fn abridged(
        git: &Git,
        base: String,
        brief: String,
        generated: fn(&str) -> bool,
    ) -> Result<Self, ReviewError> {
        let mut packet = Self::gather(git, Target::Base(base), Some(brief), &[])?;
        let mut patches = patches(&packet.content);
        let mut size = packet.content.len();
        let mut largest_first: Vec<_> = patches.iter_mut().collect();
        largest_first.sort_by_key(|patch| (!generated(file_of(patch)), Reverse(patch.len())));
        for patch in largest_first {
            let file = file_of(patch);
            let why = match (generated(file), size > MOST_BYTES) {
                (true, _) => "generated",
                (false, true) => "too large to fit",
                (false, false) => break,
            };
            packet.left_out.push(format!("`{file}`: {why}"));
            let header = patch.split_inclusive('\n').next().unwrap_or_default();
            size -= patch.len() - header.len();
            *patch = header;
        }
        packet.content = patches.concat();
        packet.checked()
    }

    fn checked(self) -> Result<Self, ReviewError> {
        match self.content.len() {
            0 => Err(ReviewError::Empty(self.target)),
            bytes if bytes > MOST_BYTES => Err(ReviewError::TooLarge { bytes }),
            _ => Ok(self),
        }
    }

    fn gather(
        git: &Git,
        target: Target,
        brief: Option<String>,
        excluded: &[String],
    ) -> Result<Self, ReviewError> {
        let mut packet = Self {
            git: git.clone(),
            target: target.clone(),
            commit: git.head()?,
            base: None,
            files: Vec::new(),
            content: String::new(),
            brief,
            left_out: excluded
                .iter()
                .map(|pattern| format!("Files that match `{pattern}`: excluded"))
                .collect(),
        };
        let excluded: Vec<_> = excluded
            .iter()
            .map(|pattern| format!(":(top,exclude){pattern}"))
            .collect();
        match target {
            Target::Base(name) => packet.add_work(Some(fork_point(git, &name)?), &excluded)?,
            Target::Uncommitted => packet.add_work(git.head()?, &excluded)?,
            Target::Commit(name) => {
                let id = git.commit_id(&name)?;
                packet.add_diff(git, first_parent(git, &id)?, Some(&id), &excluded)?;
                packet.commit = Some(id.clone());
                packet.target = Target::Commit(id);
            }
            Target::Plan(path) => {
                packet.add_document(&path)?;
                packet.target = Target::Plan(name_in(git, &path).into());
            }
            Target::Docs(path) => {
                for document in documents(&path, &excluded)? {
                    packet.add_document(&document)?;
                }
                packet.target = Target::Docs(name_in(git, &path).into());
            }
        }
        Ok(packet)
    }

    fn add_work(&mut self, base: Option<String>, excluded: &[String]) -> Result<(), GitError> {
        self.git.clone().with_untracked(|git, repositories| {
            let named = |folder| format!("`{folder}`: a repository of its own");
            self.left_out.extend(repositories.iter().map(named));
            self.add_diff(git, base, None, excluded)
        })
    }

    /// From `base`, or from nothing, to `commit`, or to the files on disk. Plumbing is used because
    /// the user's diff settings, which may name programs to run, do not reach it.
    fn add_diff(
        &mut self,
        git: &Git,
        base: Option<String>,
        commit: Option<&str>,
        excluded: &[String],
    ) -> Result<(), GitError> {
        let from = match &base {
            Some(base) => base.clone(),
            None => git.run(["hash-object", "-t", "tree", "--stdin"])?,
        };
        let range = match commit {
            Some(commit) => vec!["diff-tree", "-r", &from, commit],
            None => vec!["diff-index", &from],
        };
        let diff = |options: [&'static str; 2]| {
            [
                &["-c", "core.quotePath=false"],
                &range[..],
                &options,
                &["--", ":/"],
            ]
            .concat()
            .into_iter()
            .chain(excluded.iter().map(String::as_str))
        };
        for entry in git.paths(diff(["--numstat", "-z"]))? {
            let file = entry.splitn(3, '\t').last().unwrap_or_default();
            if entry.starts_with('-') {
                self.left_out.push(format!("`{file}`: binary"));
            }
            self.files.push(file.to_owned());
        }
        self.content = git.run(diff(["--patch", "--find-renames"]))?;
        for patch in patches(&self.content) {
            if patch.contains("\n+Subproject commit ") {
                self.left_out.push(format!(
                    "`{}`: what changed inside this submodule",
                    file_of(patch)
                ));
            }
        }
        self.base = base;
        Ok(())
    }

    fn add_document(&mut self, path: &Path) -> Result<(), text::Error> {
        let text = text::read(path)?;
        if text.trim().is_empty() {
            return Ok(());
        }
        let name = name_in(&self.git, path);
        // Writing to a string cannot fail.
        let _ = writeln!(self.content, "==== {name}");
        for (number, line) in (1..).zip(text.lines()) {
            let _ = writeln!(self.content, "{number}\t{line}");
        }
        self.files.push(name);
        Ok(())
    }
}

/// Comparing with the ref itself would show its later commits as changes that were undone here.
fn fork_point(git: &Git, name: &str) -> Result<String, ReviewError> {
    let id = git.commit_id(name)?;
    git.run(["merge-base", &id, "HEAD"])
        .map_err(|_| ReviewError::Unrelated(name.to_owned()))
}

/// A shallow clone shows its oldest commit as having no parent, so the commit's own text is read.
fn first_parent(git: &Git, id: &str) -> Result<Option<String>, ReviewError> {
    let commit = git.run(["cat-file", "commit", id])?;
    let mut headers = commit.lines().take_while(|line| !line.is_empty());
    headers
        .find_map(|line| line.strip_prefix("parent "))
        .map(|parent| {
            git.commit_id(parent)
                .map_err(|_| ReviewError::Shallow(id.to_owned()))
        })
        .transpose()
}

/// A diff, cut into the part for each file.
fn patches(diff: &str) -> Vec<&str> {
    let starts = diff.match_indices("\ndiff --git ").map(|(at, _)| at + 1);
    let cuts: Vec<_> = [0].into_iter().chain(starts).chain([diff.len()]).collect();
    cuts.windows(2).map(|cut| &diff[cut[0]..cut[1]]).collect()
}

fn file_of(patch: &str) -> &str {
    let header = patch.lines().next().unwrap_or_default();
    header.rsplit_once(" b/").map_or(header, |(_, file)| file)
}

fn documents(path: &Path, excluded: &[String]) -> Result<Vec<PathBuf>, GitError> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    Git::discover(path)?;
    let list = [
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
        "--",
        ".",
    ];
    let names = Git::at(path).paths(list.into_iter().chain(excluded.iter().map(String::as_str)))?;
    let is_document = |file: &PathBuf| {
        let extension = file.extension().unwrap_or_default();
        file.is_file()
            && DOCUMENT_EXTENSIONS
                .iter()
                .any(|known| extension.eq_ignore_ascii_case(known))
    };
    let mut files: Vec<_> = names
        .iter()
        .map(|name| path.join(name))
        .filter(is_document)
        .collect();
    files.sort();
    Ok(files)
}

/// `path` from the repository's root, as git writes it, or absolute if it lies outside.
pub(super) fn name_in(git: &Git, path: &Path) -> String {
    let path = real_path(path);
    match path.strip_prefix(real_path(git.dir())) {
        Ok(inside) if inside.as_os_str().is_empty() => ".".to_owned(),
        Ok(inside) => inside
            .display()
            .to_string()
            .replace(std::path::MAIN_SEPARATOR, "/"),
        Err(_) => path.display().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::git::tests::Repo;

    #[test]
    fn a_base_covers_all_work_since_the_fork_and_none_of_the_bases_own() {
        let repo = Repo::new();
        repo.write("unstaged", "1\n").commit();
        repo.git.run(["branch", "topic"]).unwrap();
        repo.write("later-on-main", "1\n").commit();
        repo.git.run(["switch", "--quiet", "topic"]).unwrap();
        repo.write("committed", "1\n").commit();
        repo.write("staged", "1\n")
            .git
            .run(["add", "staged"])
            .unwrap();
        repo.write("unstaged", "2\n").write("untracked", "1\n");

        let files = |target| Packet::build(&repo.git, target, None, &[]).unwrap().files;
        assert_eq!(
            files(Target::Base("main".into())),
            ["committed", "staged", "unstaged", "untracked"]
        );
        assert_eq!(
            files(Target::Uncommitted),
            ["staged", "unstaged", "untracked"]
        );
        assert_eq!(files(Target::Commit("HEAD".into())), ["committed"]);
        assert_eq!(files(Target::Commit("HEAD^".into())), ["unstaged"]);
    }

    #[test]
    fn untracked_work_is_read_without_being_stored() {
        let repo = Repo::new();
        repo.write("same", "\0").write("old", "moved\n").commit();
        repo.git.run(["init", "loose"]).unwrap();
        std::fs::remove_file(repo.git.dir().join("old")).unwrap();
        let touched = std::fs::File::options()
            .write(true)
            .open(repo.git.dir().join("same"));
        touched
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH)
            .unwrap();
        repo.write("new", "moved\n").write("secret", "hush\n");
        let packet = Packet::build(&repo.git, Target::Uncommitted, None, &[]).unwrap();
        assert_eq!(packet.files, ["new", "old", "secret"]);
        assert_eq!(packet.left_out, ["`loose/`: a repository of its own"]);
        assert!(packet.content.contains("rename to new") && packet.content.contains("+hush"));
        let blob = repo.git.run(["hash-object", "secret"]).unwrap();
        assert!(repo.git.run(["cat-file", "-e", &blob]).is_err());
    }

    #[test]
    fn a_commit_whose_parent_was_not_fetched_is_refused() {
        let repo = Repo::new();
        repo.write("a", "1\n").commit();
        let last = repo.write("b", "1\n").commit();
        let source = format!("file://{}", repo.git.dir().display());
        repo.git
            .run(["clone", "--depth=1", &source, "shallow"])
            .unwrap();
        let shallow = Git::at(repo.git.dir().join("shallow"));
        let built = Packet::build(&shallow, Target::Commit(last), None, &[]);
        assert!(matches!(built, Err(ReviewError::Shallow(_))));
    }

    #[test]
    fn an_abridged_packet_drops_generated_files_and_then_the_largest() {
        let repo = Repo::new();
        let base = repo.commit();
        repo.write("a.lock", "pinned\n")
            .write("large", &"some data\n".repeat(50_000))
            .write("larger", &"more data\n".repeat(60_000));
        let is_lock = |file: &str| file.ends_with(".lock");
        let packet = Packet::abridged(&repo.git, base, String::new(), is_lock).unwrap();
        assert_eq!(
            packet.left_out,
            ["`a.lock`: generated", "`larger`: too large to fit"]
        );
        let shown = ["pinned", "some data", "more data"].map(|text| packet.content.contains(text));
        assert_eq!(shown, [false, true, false]);
    }

    #[test]
    fn what_is_left_out_is_named() {
        let repo = Repo::new();
        repo.write("a.rs", "fn a() {}\n")
            .write("logo.png", "\0")
            .write("web/big.lock", "pinned\n");
        let packet =
            Packet::build(&repo.git, Target::Uncommitted, None, &["*.lock".into()]).unwrap();
        assert_eq!(
            packet.left_out,
            ["Files that match `*.lock`: excluded", "`logo.png`: binary"]
        );
        assert!(packet.content.contains("+fn a() {}") && !packet.content.contains("pinned"));
    }

    #[test]
    fn a_folder_gives_its_documents_with_numbered_lines() {
        let repo = Repo::new();
        repo.write("docs/b.md", "\u{feff}one\r\ntwo")
            .write("docs/a/c.RST", "three\n");
        repo.write("docs/code.rs", "x")
            .write("docs/blank.md", "\n")
            .write("other.md", "x");
        let packet = Packet::build(
            &repo.git,
            Target::Docs(repo.git.dir().join("docs")),
            None,
            &[],
        )
        .unwrap();
        assert_eq!(packet.target.to_string(), "docs docs");
        assert_eq!(
            packet.content,
            "==== docs/a/c.RST\n1\tthree\n==== docs/b.md\n1\tone\n2\ttwo\n"
        );
    }
}
