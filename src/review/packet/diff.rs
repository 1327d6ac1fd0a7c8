//! Reads a change from git. It uses plumbing commands, because they ignore the user's diff
//! settings, which can run programs.

use std::fs::File;
use std::io::Read;

use crate::review::error::ReviewError;
use crate::sys::git::{Git, GitError};

/// Git is told to treat larger files as binary, so that it never loads them.
const HUGE_FILE: u64 = 16 << 20;
/// Git calls a file binary if it has a zero among this many first bytes.
const SNIFFED_BYTES: u64 = 8000;

pub struct HugeFile {
    pub name: String,
    pub bytes: u64,
    pub is_text: bool,
}

pub struct Diff<'a> {
    git: &'a Git,
    /// The command, up to its options.
    range: Vec<String>,
    excluded: Vec<String>,
    is_on_disk: bool,
}

impl<'a> Diff<'a> {
    /// The diff from `base` (or the empty tree) to `commit` (or the files on disk).
    pub fn new(
        git: &'a Git,
        base: Option<&str>,
        commit: Option<&str>,
        excluded: &[String],
    ) -> Result<Self, GitError> {
        let from = match base {
            Some(base) => base.to_owned(),
            None => git.run(["hash-object", "-t", "tree", "--stdin"])?,
        };
        let threshold = format!("core.bigFileThreshold={HUGE_FILE}");
        let range = match commit {
            Some(commit) => vec!["diff-tree", "-r", &from, commit],
            None => vec!["-c", &threshold, "diff-index", &from],
        };
        Ok(Self {
            git,
            range: range.into_iter().map(str::to_owned).collect(),
            excluded: excluded.to_vec(),
            is_on_disk: commit.is_none(),
        })
    }

    /// Takes the huge files on disk out of this diff, because git would hash each whole, and returns
    /// them. Only their first bytes are read.
    pub fn take_huge_files(&mut self) -> Result<Vec<HugeFile>, GitError> {
        if !self.is_on_disk {
            return Ok(Vec::new());
        }
        let names = self.git.paths(self.command(["--name-only", "-z"]))?;
        let huge = |name: String| {
            let bytes = self.git.dir().join(&name).symlink_metadata().ok()?.len();
            (bytes > HUGE_FILE).then(|| HugeFile {
                is_text: self.is_text(&name),
                name,
                bytes,
            })
        };
        let huge = Vec::from_iter(names.into_iter().filter_map(huge));
        let exclusion = |file: &HugeFile| format!(":(top,exclude,literal){}", file.name);
        self.excluded.extend(huge.iter().map(exclusion));
        Ok(huge)
    }

    /// Each changed file, and whether it is binary.
    pub fn files(&self) -> Result<Vec<(String, bool)>, GitError> {
        let entries = self.git.paths(self.command(["--numstat", "-z"]))?;
        let read = |entry: &String| {
            let file = entry.splitn(3, '\t').last().unwrap_or_default();
            (file.to_owned(), entry.starts_with('-'))
        };
        Ok(entries.iter().map(read).collect())
    }

    /// The patch. Reading stops once it is longer than `limit`.
    pub fn patch(&self, limit: usize) -> Result<String, GitError> {
        self.git
            .run_up_to(self.command(["--patch", "--find-renames"]), limit)
    }

    fn command(&self, options: [&'static str; 2]) -> impl Iterator<Item = &str> {
        ["-c", "core.quotePath=false"]
            .into_iter()
            .chain(self.range.iter().map(String::as_str))
            .chain(options)
            .chain(["--", ":/"])
            .chain(self.excluded.iter().map(String::as_str))
    }

    fn is_text(&self, name: &str) -> bool {
        let attributes = self.git.run(["check-attr", "diff", "filter", "--", name]);
        let is_opaque = |line: &str| line.ends_with("diff: unset") || line.ends_with("filter: lfs");
        let mut start = Vec::new();
        let read = File::open(self.git.dir().join(name))
            .and_then(|file| file.take(SNIFFED_BYTES).read_to_end(&mut start));
        read.is_ok()
            && !start.contains(&0)
            && !attributes.unwrap_or_default().lines().any(is_opaque)
    }
}

/// The commit where HEAD branched from `name`. A diff against `name` itself would show that
/// branch's later commits as reverted.
pub fn fork_point(git: &Git, name: &str) -> Result<String, ReviewError> {
    let id = git.commit_id(name)?;
    git.run(["merge-base", &id, "HEAD"])
        .map_err(|_| ReviewError::Unrelated(name.to_owned()))
}

/// Reads the parent from the commit object, because a shallow clone reports no parent for its
/// oldest commit.
pub fn first_parent(git: &Git, id: &str) -> Result<Option<String>, ReviewError> {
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
pub fn patches(diff: &str) -> Vec<&str> {
    let starts = diff.match_indices("\ndiff --git ").map(|(at, _)| at + 1);
    let cuts: Vec<_> = [0].into_iter().chain(starts).chain([diff.len()]).collect();
    cuts.windows(2).map(|cut| &diff[cut[0]..cut[1]]).collect()
}

pub fn file_of(patch: &str) -> &str {
    let header = patch.lines().next().unwrap_or_default();
    header.rsplit_once(" b/").map_or(header, |(_, file)| file)
}

pub fn is_deletion(patch: &str) -> bool {
    patch
        .lines()
        .nth(1)
        .is_some_and(|line| line.starts_with("deleted file mode "))
}
