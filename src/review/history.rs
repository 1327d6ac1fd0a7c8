//! The notes that are saved with a review, so that `--resume` can continue it.

use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::error::ReviewError;
use super::finding::Claim;
use super::lens::Lens;
use super::packet::Packet;
use super::prompt;
use super::reviewer::Reviewer;
use super::reviewer_run::ReviewerRun;
use crate::sys::versioned::JsonFormat;

const FORMAT: JsonFormat = JsonFormat {
    version: 1,
    if_damaged: "delete that file, or leave out --resume",
};

/// The notes of one review. They are saved next to its Markdown report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EarlierReview {
    key: Key,
    #[serde(rename = "parts")]
    pub(super) runs: IndexMap<String, EarlierRun>,
    #[serde(skip)]
    pub report: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct EarlierRun {
    pub thread: Option<String>,
    pub findings: Vec<Claim>,
}

/// Everything that must match for one review to continue another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Key {
    target: String,
    folder: String,
    branch: Option<String>,
    prompt_version: u32,
    reviewers: Vec<String>,
    lenses: Vec<String>,
}

impl Key {
    pub fn new(packet: &Packet, reviewers: &[Reviewer], lenses: &[Lens]) -> Self {
        let git = &packet.git;
        let sorted = |mut items: Vec<String>| {
            items.sort();
            items
        };
        Self {
            target: packet.target.to_string(),
            folder: git.dir().display().to_string(),
            branch: git.run(["symbolic-ref", "--quiet", "HEAD"]).ok(),
            prompt_version: prompt::VERSION,
            reviewers: sorted(reviewers.iter().map(ToString::to_string).collect()),
            lenses: sorted(
                lenses
                    .iter()
                    .map(|lens| format!("{}={}", lens.name, lens.scope))
                    .collect(),
            ),
        }
    }

    fn without_codex_setting(&self) -> Self {
        let bare = |reviewer: &String| match reviewer.split_once(':') {
            Some((name @ "codex", _)) => name.to_owned(),
            _ => reviewer.clone(),
        };
        Self {
            reviewers: self.reviewers.iter().map(bare).collect(),
            ..self.clone()
        }
    }
}

/// Which earlier reviews a review may continue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Match {
    SameSettings,
    /// Prefer the same settings, but accept any Codex setting. The default route changes with the
    /// policy and between releases, and that should not lose the earlier findings.
    AnyCodexSetting,
}

impl EarlierReview {
    /// The last review in `folder` that one with `key` can continue.
    pub(super) fn find(
        folder: &Path,
        key: &Key,
        wanted: Match,
    ) -> Result<Option<Self>, ReviewError> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
        files.retain(|file| {
            file.extension()
                .is_some_and(|extension| extension == "json")
        });
        files.sort();
        let mut nearest = None;
        for file in files.into_iter().rev() {
            let earlier = Self {
                report: file.with_extension("md"),
                ..FORMAT.read(&file)?.body
            };
            if earlier.key == *key {
                return Ok(Some(earlier));
            }
            if wanted == Match::AnyCodexSetting
                && earlier.key.without_codex_setting() == key.without_codex_setting()
            {
                nearest.get_or_insert(earlier);
            }
        }
        Ok(nearest)
    }

    /// Saves the notes of `runs` next to `report`. A reviewer that failed keeps its `earlier`
    /// notes.
    pub(super) fn save(
        key: Key,
        earlier: Option<&Self>,
        runs: &[ReviewerRun],
        report: &Path,
    ) -> Result<(), ReviewError> {
        let mut notes = Self {
            key,
            runs: earlier
                .map(|earlier| earlier.runs.clone())
                .unwrap_or_default(),
            report: report.to_owned(),
        };
        for run in runs.iter().filter(|run| run.failure.is_none()) {
            let kept = EarlierRun {
                thread: run.thread.clone(),
                findings: run.claims.clone(),
            };
            notes.runs.insert(run.name.clone(), kept);
        }
        if notes.runs.is_empty() {
            return Ok(());
        }
        Ok(FORMAT.write(&report.with_extension("json"), &notes)?)
    }
}
