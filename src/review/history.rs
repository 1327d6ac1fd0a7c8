//! What is kept of a review so that a later one can continue it.

use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::finding::Claim;
use super::{Outcome, Review, ReviewError, prompt};
use crate::sys::{edit, text};

const VERSION: u32 = 1;

/// The notes of one review, which lie beside its Markdown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Earlier {
    version: u32,
    key: Key,
    pub(super) parts: IndexMap<String, EarlierPart>,
    #[serde(skip)]
    pub report: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct EarlierPart {
    pub thread: Option<String>,
    pub findings: Vec<Claim>,
}

/// All that must be the same for one review to continue another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Key {
    target: String,
    folder: String,
    branch: Option<String>,
    prompt_version: u32,
    reviewers: Vec<String>,
    lenses: Vec<String>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

impl Key {
    fn of(review: &Review) -> Self {
        let git = &review.packet.git;
        let sorted = |mut items: Vec<String>| {
            items.sort();
            items
        };
        Self {
            target: review.packet.target.to_string(),
            folder: git.dir().display().to_string(),
            branch: git.run(["symbolic-ref", "--quiet", "HEAD"]).ok(),
            prompt_version: prompt::VERSION,
            reviewers: sorted(review.reviewers.iter().map(ToString::to_string).collect()),
            lenses: sorted(
                review
                    .lenses
                    .iter()
                    .map(|lens| format!("{}={}", lens.name, lens.scope))
                    .collect(),
            ),
        }
    }
}

impl Review {
    /// The last review in `folder` that this one can continue.
    pub fn last_match(&self, folder: &Path) -> Result<Earlier, ReviewError> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
        files.retain(|file| {
            file.extension()
                .is_some_and(|extension| extension == "json")
        });
        files.sort();
        let key = Key::of(self);
        for file in files.into_iter().rev() {
            let earlier = read(&file)?;
            if earlier.key == key {
                return Ok(earlier);
            }
        }
        Err(ReviewError::NothingToResume(self.packet.target.clone()))
    }

    /// Saves the notes beside `report`. A part that failed keeps the notes that it had before.
    pub fn remember(&self, outcome: &Outcome, report: &Path) -> Result<(), ReviewError> {
        let mut parts = self
            .earlier
            .clone()
            .map(|earlier| earlier.parts)
            .unwrap_or_default();
        for part in outcome.parts.iter().filter(|part| part.failure.is_none()) {
            let notes = EarlierPart {
                thread: part.thread.clone(),
                findings: part.claims.clone(),
            };
            parts.insert(part.name.clone(), notes);
        }
        if parts.is_empty() {
            return Ok(());
        }
        let notes = Earlier {
            version: VERSION,
            key: Key::of(self),
            parts,
            report: report.to_owned(),
        };
        let file = report.with_extension("json");
        let json = serde_json::to_vec_pretty(&notes).map_err(damaged(&file))?;
        Ok(edit::write(&file, json)?)
    }
}

fn read(file: &Path) -> Result<Earlier, ReviewError> {
    let json = text::read(file)?;
    let Versioned { version } = serde_json::from_str(&json).map_err(damaged(file))?;
    if version > VERSION {
        return Err(ReviewError::NewerNotes(file.to_owned()));
    }
    let earlier = serde_json::from_str(&json).map_err(damaged(file))?;
    Ok(Earlier {
        report: file.with_extension("md"),
        ..earlier
    })
}

fn damaged(file: &Path) -> impl FnOnce(serde_json::Error) -> ReviewError {
    move |source| ReviewError::DamagedNotes {
        file: file.to_owned(),
        source,
    }
}
