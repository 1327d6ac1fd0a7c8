//! Edits held in memory, so that they can be shown, checked as a whole and only then written.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use similar::TextDiff;

use super::atomic::{self, Staged};
use super::{EditError, style};
use crate::sys::paths::real_path;
use crate::sys::{secrets, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Delete,
}

/// One text file before and after the edit. `None` means that the file does not exist.
#[derive(Clone, Debug)]
pub struct Change {
    path: PathBuf,
    before: Option<String>,
    after: Option<String>,
}

impl Change {
    /// Starts an edit. The file need not exist.
    pub fn open(path: impl Into<PathBuf>) -> Result<Self, EditError> {
        let path = path.into();
        let before = read(&path)?;
        Ok(Self {
            path,
            after: before.clone(),
            before,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the file exists once the edits so far are made.
    pub fn exists(&self) -> bool {
        self.after.is_some()
    }

    /// The text with the edits so far: no byte-order mark, and `\n` after every line.
    pub fn text(&self) -> String {
        style::plain(self.after.as_deref().unwrap_or_default())
    }

    pub fn has_bom(&self) -> bool {
        self.after
            .as_ref()
            .is_some_and(|text| text.starts_with(style::BOM))
    }

    /// The size on disk of the first `lines` lines, with the edits so far.
    pub fn bytes_in_lines(&self, lines: usize) -> usize {
        let saved = self.after.as_deref().unwrap_or_default();
        saved.split_inclusive('\n').take(lines).map(str::len).sum()
    }

    /// Replaces the text. The file keeps its byte-order mark and its line ends.
    pub fn set(&mut self, text: impl AsRef<str>) {
        let saved = self.before.as_deref().unwrap_or_default();
        self.after = Some(style::restore(saved, text.as_ref()));
    }

    pub fn delete(&mut self) {
        self.after = None;
    }

    /// `None` when the edits leave the file as it is.
    pub fn action(&self) -> Option<Action> {
        match (&self.before, &self.after) {
            (before, after) if before == after => None,
            (None, _) => Some(Action::Create),
            (_, None) => Some(Action::Delete),
            _ => Some(Action::Update),
        }
    }

    /// A unified diff that calls the file `label`.
    pub fn diff(&self, label: &str) -> String {
        let name = |side: &Option<String>| if side.is_some() { label } else { "/dev/null" };
        let before = style::plain(self.before.as_deref().unwrap_or_default());
        let diff = TextDiff::from_lines(before, self.text())
            .unified_diff()
            // A line next to an edit of `config.toml` may hold a secret, and diffs end up in CI logs.
            .context_radius(0)
            .header(name(&self.before), name(&self.after))
            .to_string();
        // A new file holds only our own text, so it needs no redaction.
        match self.before {
            Some(_) => secrets::redact_diff(&self.path, &diff),
            None => diff,
        }
    }

    fn check_writable(&self) -> Result<(), EditError> {
        let path = self.path.clone();
        if read(&path)? != self.before {
            Err(EditError::Stale { path })
        } else if fs::metadata(&path).is_ok_and(|file| file.permissions().readonly()) {
            Err(EditError::ReadOnly { path })
        } else {
            Ok(())
        }
    }

    /// `None` for a file that is to be deleted.
    fn stage(&self) -> Result<Option<Staged>, EditError> {
        // Deleting would break the user's symlink, so its target is emptied instead.
        let text = self
            .after
            .as_deref()
            .or(self.path.is_symlink().then_some(""));
        text.map(|text| Staged::new(&self.path, text.as_bytes()))
            .transpose()
    }

    /// Checks again that the file is unchanged, because staging may have waited for the disk.
    fn finish(&self, staged: Option<Staged>) -> Result<(), EditError> {
        self.check_writable()?;
        match staged {
            Some(staged) if self.before.is_none() => staged.create(),
            Some(staged) => staged.replace(),
            None => fs::remove_file(&self.path).map_err(|source| EditError::Write {
                path: self.path.clone(),
                source,
            }),
        }
    }
}

/// Edits to several files, in the order in which they will be written.
#[derive(Clone, Debug, Default)]
pub struct Changes(Vec<Change>);

impl Changes {
    /// The edit of this file. It is opened once, so that edits from several places add up.
    pub fn file(&mut self, path: &Path) -> Result<&mut Change, EditError> {
        let known = self.0.iter().position(|change| change.path == path);
        let index = known.unwrap_or(self.0.len());
        if known.is_none() {
            self.0.push(Change::open(path)?);
        }
        Ok(&mut self.0[index])
    }

    /// Adds an edit, in place of any earlier one of the same file.
    pub fn push(&mut self, change: Change) {
        self.0.retain(|earlier| earlier.path != change.path);
        self.0.push(change);
    }

    /// The edits that change something.
    pub fn iter(&self) -> impl Iterator<Item = &Change> {
        self.0.iter().filter(|change| change.action().is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// Writes each file atomically. Nothing is written if any of them is read-only, or has changed
    /// since it was opened.
    pub fn commit(&self) -> Result<(), EditError> {
        self.iter().try_for_each(Change::check_writable)?;
        for change in &self.0 {
            atomic::sweep_beside(&change.path);
        }
        let staged: Vec<_> = self.iter().map(Change::stage).collect::<Result<_, _>>()?;
        self.iter().try_for_each(Change::check_writable)?;
        self.iter()
            .zip(staged)
            .try_for_each(|(change, staged)| change.finish(staged))
    }
}

impl From<Change> for Changes {
    fn from(change: Change) -> Self {
        Self(vec![change])
    }
}

/// Lets another program edit a file, then gives the file back its mode, owner, byte-order mark and line ends.
/// `lay_out` gets the text from before and after, and may put the new content in the old layout.
pub fn keeping_style<T>(
    path: &Path,
    edit: impl FnOnce() -> T,
    lay_out: impl FnOnce(&str, &str) -> Option<String>,
) -> Result<T, EditError> {
    let mut change = Change::open(path)?;
    let original = fs::metadata(path);
    let outcome = edit();
    if let (Ok(original), Some(edited)) = (original, read(path)?) {
        fs::set_permissions(path, original.permissions()).map_err(|source| EditError::Write {
            path: path.to_owned(),
            source,
        })?;
        let plain = style::plain(&edited);
        change.set(lay_out(&change.text(), &plain).unwrap_or(plain));
        change.before = Some(edited);
        Changes::from(change).commit()?;
        atomic::give_owner(&original, &real_path(path));
    }
    Ok(outcome)
}

fn read(path: &Path) -> Result<Option<String>, EditError> {
    Ok(text::optional(text::read_verbatim(path))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    type TestResult = Result<(), Box<dyn std::error::Error>>;

    #[test]
    fn edits_of_one_file_add_up_and_wait_for_the_commit() -> TestResult {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("file");
        fs::write(&path, "a\r\n")?;
        let mut changes = Changes::default();
        for line in ["b\n", "c\n"] {
            let file = changes.file(&path)?;
            file.set(file.text() + line);
        }
        assert_eq!(
            changes.file(&path)?.diff("f"),
            "--- f\n+++ f\n@@ -1,0 +2,2 @@\n+b\n+c\n"
        );
        assert_eq!(fs::read_to_string(&path)?, "a\r\n");
        changes.commit()?;
        assert_eq!(fs::read_to_string(&path)?, "a\r\nb\r\nc\r\n");
        Ok(())
    }

    #[test]
    fn a_file_edited_while_ours_was_staged_is_not_replaced() -> TestResult {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("file");
        fs::write(&path, "old")?;
        let mut change = Change::open(&path)?;
        change.set("ours");
        let staged = change.stage()?;
        fs::write(&path, "theirs")?;
        assert!(matches!(
            change.finish(staged),
            Err(EditError::Stale { .. })
        ));
        assert_eq!(fs::read_to_string(&path)?, "theirs");
        assert_eq!(fs::read_dir(&folder)?.count(), 1);
        Ok(())
    }

    #[test]
    fn a_file_edited_meanwhile_stops_the_whole_commit() -> TestResult {
        let folder = tempfile::tempdir()?;
        let (first, second) = (folder.path().join("first"), folder.path().join("second"));
        let mut changes = Changes::default();
        changes.file(&first)?.set("ours");
        changes.file(&second)?.set("ours");
        fs::write(&second, "theirs")?;
        assert!(matches!(changes.commit(), Err(EditError::Stale { .. })));
        assert!(!first.exists());
        assert_eq!(fs::read_to_string(&second)?, "theirs");
        Ok(())
    }
}
