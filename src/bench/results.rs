//! The trials of one experiment, gathered from its shards.

use std::collections::btree_map::Entry;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::SignedDuration;

use super::BenchError;
use super::manifest::Manifest;
use super::results_folder::ResultsFolder;
use super::trial::{Trial, TrialAttempt, Trials};

#[derive(Debug)]
pub struct Results {
    pub manifest: Manifest,
    /// In these trials, the paths of diffs and logs include the results folder.
    pub trials: Trials,
    /// The trials of tasks and arms that were removed from the experiment. Only their cost counts.
    pub removed: Trials,
    /// Whether the shards began under different prices.
    pub prices_differ: bool,
    /// Whether attempts of one shard ran at the same time.
    pub ran_in_parallel: bool,
}

impl Results {
    pub fn gather(first: &Path, others: &[PathBuf]) -> Result<Self, BenchError> {
        let mut all = Self::read(first)?;
        for folder in others {
            let shard = Self::read(folder)?;
            if let Some(what) = all.manifest.design.difference(&shard.manifest.design) {
                return Err(BenchError::Unrelated {
                    first: first.to_owned(),
                    second: folder.clone(),
                    what,
                });
            }
            // Use the lowest number, because repeats above it may be extra trials in some shards.
            all.manifest.repeats = all.manifest.repeats.min(shard.manifest.repeats);
            all.prices_differ |= all.manifest.prices.prices != shard.manifest.prices.prices;
            all.ran_in_parallel |= shard.ran_in_parallel;
            all.removed.extend(shard.removed);
            shard
                .trials
                .into_values()
                .try_for_each(|trial| all.add(trial))?;
        }
        Ok(all)
    }

    /// Every trial that cost something.
    pub fn all_trials(&self) -> impl Iterator<Item = &Trial> {
        self.trials.values().chain(self.removed.values())
    }

    fn read(folder: &Path) -> Result<Self, BenchError> {
        let store = ResultsFolder::at(folder);
        let manifest = store
            .manifest()?
            .ok_or_else(|| BenchError::NoResults(folder.to_owned()))?;
        let mut trials = store.trials()?;
        for (slot, trial) in &mut trials {
            trial.is_outdated = manifest
                .design
                .task(&slot.task)
                .is_some_and(|task| trial.needs_judging_again(task));
            for attempt in trial.first.iter_mut().chain(&mut trial.repairs) {
                attempt.diff = store.file(slot, &attempt.diff);
                attempt.log = store.file(slot, &attempt.log);
                // Version 1 did not record which files were new.
                if attempt.changes.created.is_none()
                    && attempt.diff.is_file()
                    && let Ok(patch) = fs::read(&attempt.diff)
                {
                    attempt.changes.find_created(&patch);
                }
            }
        }
        let ran_in_parallel = any_overlap(trials.values().flat_map(Trial::attempts).collect());
        let arms = manifest.design.arms();
        let (trials, removed) = trials
            .into_iter()
            .partition(|(slot, _)| manifest.includes(slot, &arms));
        Ok(Self {
            manifest,
            trials,
            removed,
            prices_differ: false,
            ran_in_parallel,
        })
    }

    /// Adds a shard's trial. Of two copies of one trial, the more complete one is kept. Two
    /// separate runs of it are an error.
    fn add(&mut self, trial: Trial) -> Result<(), BenchError> {
        match self.trials.entry(trial.slot.clone()) {
            Entry::Vacant(place) => drop(place.insert(trial)),
            Entry::Occupied(mut known) => {
                let firsts = known.get().first.as_ref().zip(trial.first.as_ref());
                if firsts.is_some_and(|(ours, theirs)| ours.started_at != theirs.started_at) {
                    return Err(BenchError::RunTwice(trial.slot.id()));
                }
                if trial.attempts().count() > known.get().attempts().count() {
                    known.insert(trial);
                }
            }
        }
        Ok(())
    }
}

/// Whether one attempt began before another had ended.
fn any_overlap(mut attempts: Vec<&TrialAttempt>) -> bool {
    attempts.sort_by_key(|attempt| attempt.started_at);
    attempts.windows(2).any(|pair| {
        let gap: SignedDuration = pair[1].started_at.duration_since(pair[0].started_at);
        // With one job, whole time may include a verification that was made later, after a stop.
        let length = match pair[0].conditions.jobs {
            Some(2..) => pair[0].whole_seconds,
            _ => pair[0].model_seconds,
        };
        gap.as_secs_f64() < length
    })
}
