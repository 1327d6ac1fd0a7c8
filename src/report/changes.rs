//! Edits to files: a list once they are made, and a diff while they are only planned.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Document, Report, Tone};
use crate::sys::edit::{Action, Changes};

#[derive(Debug, Serialize)]
pub struct ChangeReport {
    /// False for a preview.
    written: bool,
    changes: Vec<FileChange>,
    /// What the user should know or do next.
    notes: Vec<String>,
}

#[derive(Debug, Serialize)]
struct FileChange {
    file: PathBuf,
    action: Action,
    diff: String,
}

impl ChangeReport {
    /// Changes that have not been made. Files under `folder` are named from there.
    pub fn planned(changes: &Changes, folder: &Path) -> Self {
        let changes = changes.iter().filter_map(|change| {
            let file = change.path().strip_prefix(folder).unwrap_or(change.path());
            Some(FileChange {
                action: change.action()?,
                diff: change.diff(&file.to_string_lossy()),
                file: file.to_owned(),
            })
        });
        Self {
            written: false,
            changes: changes.collect(),
            notes: Vec::new(),
        }
    }

    /// Changes that have been made.
    pub fn written(changes: &Changes, folder: &Path) -> Self {
        Self {
            written: true,
            ..Self::planned(changes, folder)
        }
    }

    pub fn with_notes(mut self, notes: impl IntoIterator<Item = impl ToString>) -> Self {
        self.notes
            .extend(notes.into_iter().map(|note| note.to_string()));
        self
    }

    /// Adds the changes to a larger report.
    pub fn describe(&self, document: &mut Document) {
        if self.changes.is_empty() {
            document.paragraph("Nothing to change.");
        }
        for FileChange { file, action, diff } in &self.changes {
            let (planned, done) = match action {
                Action::Create => ("create", "Created"),
                Action::Update => ("update", "Updated"),
                Action::Delete => ("delete", "Deleted"),
            };
            if self.written {
                document.fact(done, Tone::Strong.on(file.to_string_lossy()));
            } else {
                document
                    .heading(format!("Would {planned} {}", file.display()))
                    .code(diff);
            }
        }
        for note in &self.notes {
            document.bullet(note);
        }
    }
}

impl Report for ChangeReport {
    fn document(&self) -> Document {
        let mut document = Document::default();
        self.describe(&mut document);
        document
    }
}
