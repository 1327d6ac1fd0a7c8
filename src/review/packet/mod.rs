//! The input that every reviewer gets. Building it costs no tokens, so mistakes are caught here.

mod diff;
mod documents;
pub mod left_out;
mod places;

use std::cmp::Reverse;
use std::fmt::Write;
use std::path::Path;

use diff::{Diff, file_of, first_parent, fork_point, is_deletion, patches};
use documents::{documents, name_in};
use left_out::{LeftOut, LeftOutReason};

use super::error::ReviewError;
use super::target::Target;
use crate::run::files::{is_program, is_vendored};
use crate::sys::git::Git;
use crate::sys::text;

/// About 250,000 tokens, and the most that Codex takes as one message.
const MOST_PROMPT_BYTES: usize = 1 << 20;
/// The limit for the content and the brief together. The rest is for the prompt's instructions.
const MOST_BYTES: usize = MOST_PROMPT_BYTES - (24 << 10);
/// The size, with the brief, to which [`Packet::abridged`] reduces a diff. It leaves any model room
/// to read code.
const ABRIDGED_BYTES: usize = 640 << 10;
/// A diff that is going to be refused is read no further than this.
const MOST_BYTES_READ: usize = 16 << 20;

/// What to do with a target that does not fit.
#[derive(Clone, Copy, PartialEq)]
enum Excess {
    Refuse,
    LeaveOut,
}

#[derive(Clone, Debug)]
pub struct Packet {
    pub(super) git: Git,
    /// The target, with a commit as its full id, and a path relative to the repository's root.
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
    pub left_out: Vec<LeftOut>,
}

impl Packet {
    /// Leaves out the files that match one of the `excluded` git pathspecs.
    pub fn build(
        git: &Git,
        target: Target,
        brief: Option<String>,
        excluded: &[String],
    ) -> Result<Self, ReviewError> {
        Self::gather(git, target, brief, excluded, Excess::Refuse)?.checked()
    }

    /// The work since `base`, for unattended runs in which nobody can exclude files. It always
    /// leaves out `generated` files. Then it leaves out deleted, vendored and large files, in that
    /// order, until the rest fits.
    pub fn abridged(
        git: &Git,
        base: String,
        brief: String,
        generated: fn(&str) -> bool,
    ) -> Result<Self, ReviewError> {
        let room = ABRIDGED_BYTES - brief.len().min(ABRIDGED_BYTES / 2);
        let mut packet = Self::gather(git, Target::Base(base), Some(brief), &[], Excess::LeaveOut)?;
        let mut patches = patches(&packet.content);
        let mut size = packet.content.len();
        let reason_for = |patch: &str| match file_of(patch) {
            file if generated(file) => LeftOutReason::Generated,
            _ if is_deletion(patch) => LeftOutReason::Deleted,
            file if is_vendored(file) => LeftOutReason::Vendored,
            _ => LeftOutReason::TooLarge,
        };
        let mut in_order: Vec<_> = patches.iter_mut().collect();
        in_order.sort_by_cached_key(|patch| (reason_for(patch), Reverse(patch.len())));
        for patch in in_order {
            let (file, reason) = (file_of(patch), reason_for(patch));
            if size <= room && reason != LeftOutReason::Generated {
                break;
            }
            packet.left_out.push(LeftOut {
                path: file.to_owned(),
                reason,
            });
            let header = patch.split_inclusive('\n').next().unwrap_or_default();
            size -= patch.len() - header.len();
            *patch = header;
        }
        packet.content = patches.concat();
        packet.checked()
    }

    /// What is left out, in a few lines for people and models.
    pub fn left_out_lines(&self) -> Vec<String> {
        left_out::lines(&self.left_out)
    }

    /// The files that a reviewer must open before approving, because `content` has only their
    /// names: code that git treats as binary, files that were too large, and every file if the diff
    /// shows no changed line.
    pub fn to_open(&self) -> Vec<&str> {
        let shows_lines = self.content.contains("\n@@ ");
        let is_needed = |item: &&LeftOut| match item.reason {
            LeftOutReason::Excluded | LeftOutReason::Submodule | LeftOutReason::Repository => false,
            LeftOutReason::TooLarge => true,
            LeftOutReason::Binary => !shows_lines || is_program(&item.path),
            LeftOutReason::Generated | LeftOutReason::Deleted | LeftOutReason::Vendored => {
                !shows_lines
            }
        };
        let needed = self.left_out.iter().filter(is_needed);
        needed.map(|item| item.path.as_str()).collect()
    }

    fn checked(self) -> Result<Self, ReviewError> {
        match self.content.len() + self.brief.as_ref().map_or(0, String::len) {
            _ if self.content.is_empty() => Err(ReviewError::Empty(self.target)),
            bytes if bytes > MOST_BYTES => {
                let largest = patches(&self.content)
                    .into_iter()
                    .max_by_key(|patch| patch.len());
                let file = largest
                    .filter(|patch| patch.starts_with("diff --git "))
                    .map(file_of);
                Err(too_large(bytes as u64, bytes <= MOST_BYTES_READ, file))
            }
            _ => Ok(self),
        }
    }

    fn gather(
        git: &Git,
        target: Target,
        brief: Option<String>,
        excluded: &[String],
        excess: Excess,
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
                .map(|pattern| LeftOut {
                    path: pattern.clone(),
                    reason: LeftOutReason::Excluded,
                })
                .collect(),
        };
        let excluded: Vec<_> = excluded
            .iter()
            .map(|pattern| format!(":(top,exclude){pattern}"))
            .collect();
        match target {
            Target::Base(name) => {
                packet.add_work(Some(fork_point(git, &name)?), &excluded, excess)?
            }
            Target::Uncommitted => packet.add_work(git.head()?, &excluded, excess)?,
            Target::Commit(name) => {
                let id = git.commit_id(&name)?;
                packet.base = first_parent(git, &id)?;
                packet.add_diff(
                    Diff::new(git, packet.base.as_deref(), Some(&id), &excluded)?,
                    excess,
                )?;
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

    fn add_work(
        &mut self,
        base: Option<String>,
        excluded: &[String],
        excess: Excess,
    ) -> Result<(), ReviewError> {
        self.base = base;
        self.git.clone().with_untracked(|git, repositories| {
            for folder in repositories {
                self.leave_out(folder, LeftOutReason::Repository);
            }
            self.add_diff(
                Diff::new(git, self.base.as_deref(), None, excluded)?,
                excess,
            )
        })
    }

    fn add_diff(&mut self, mut diff: Diff<'_>, excess: Excess) -> Result<(), ReviewError> {
        let huge = diff.take_huge_files()?;
        let limit = match (excess, huge.iter().find(|file| file.is_text)) {
            (Excess::LeaveOut, _) => usize::MAX,
            (Excess::Refuse, None) => MOST_BYTES_READ,
            (Excess::Refuse, Some(file)) => {
                return Err(too_large(file.bytes, true, Some(&file.name)));
            }
        };
        self.content = diff.patch(limit)?;
        if self.content.len() > limit {
            return Ok(());
        }
        for file in huge {
            let reason = if file.is_text {
                LeftOutReason::TooLarge
            } else {
                LeftOutReason::Binary
            };
            self.leave_out(&file.name, reason);
            self.content += &format!("\ndiff --git a/{0} b/{0}\nToo large to show.\n", file.name);
            self.files.push(file.name);
        }
        for (file, is_binary) in diff.files()? {
            if is_binary {
                self.leave_out(&file, LeftOutReason::Binary);
            }
            self.files.push(file);
        }
        let submodules = patches(&self.content)
            .into_iter()
            .filter(|patch| patch.contains("\n+Subproject commit "));
        self.left_out.extend(submodules.map(|patch| LeftOut {
            path: file_of(patch).to_owned(),
            reason: LeftOutReason::Submodule,
        }));
        Ok(())
    }

    fn leave_out(&mut self, path: &str, reason: LeftOutReason) {
        let path = path.to_owned();
        self.left_out.push(LeftOut { path, reason });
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

fn too_large(bytes: u64, is_exact: bool, largest: Option<&str>) -> ReviewError {
    ReviewError::TooLarge {
        bytes,
        is_exact,
        limit: MOST_BYTES,
        largest: largest.map(str::to_owned),
    }
}

#[cfg(test)]
mod tests;
