//! All recorded attempts: those in the ledger, and those that are only in a project's saved
//! results.

pub mod first_release;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::project_folder::{self, PLAN_STATE, PLAN_STATE_FORMAT};
use super::runner::{LEDGER_WAIT, Runner, Running};
use crate::agents::codex::Home;
use crate::catalog::PriceList;
use crate::model::attempt::{Attempt, Outcome};
use crate::store::{Store, StoreError};

#[derive(Debug, Default)]
pub struct AttemptHistory {
    /// The attempts of all projects, oldest first, without duplicates.
    pub attempts: Vec<Attempt>,
    /// What could not be read or stored.
    pub warnings: Vec<String>,
}

impl AttemptHistory {
    /// Imports the jobs and plans saved in `project` into the ledger, then reads all attempts and
    /// prices them. The cost of a killed attempt comes from the logs in `home`.
    pub fn read(
        data_folder: Option<&Path>,
        project: &Path,
        home: &Home,
        prices: &PriceList,
    ) -> Self {
        let mut history = Self::default();
        let saved = history.saved_in(project);
        if let Some(folder) = data_folder
            && let Err(error) = history.exchange_with_ledger(folder, &saved)
        {
            let folder = folder.display();
            let warning = format!("cannot use the ledger in {folder}: {error}");
            history.warnings.push(warning);
        }
        let attempts = &mut history.attempts;
        let mut known: HashSet<_> = attempts.iter().map(|attempt| attempt.id.clone()).collect();
        attempts.extend(
            saved
                .into_iter()
                .filter(|saved| known.insert(saved.id.clone())),
        );
        attempts.sort_by_key(|attempt| attempt.started);

        let logs = Runner::new(None, home.clone(), prices.clone());
        for attempt in attempts {
            let is_uncounted =
                attempt.outcome == Outcome::Unfinished && attempt.usage.requests == 0;
            match Running::of(attempt).filter(|_| is_uncounted) {
                Some(running) => logs.recover(&running).fill(attempt),
                None => attempt.reprice(prices),
            }
        }
        history
    }

    fn exchange_with_ledger(&mut self, folder: &Path, saved: &[Attempt]) -> Result<(), StoreError> {
        let mut ledger = Store::open(folder, LEDGER_WAIT)?;
        let imported = ledger.import_attempts(saved);
        self.attempts = ledger.attempts()?;
        imported
    }

    fn saved_in(&mut self, project: &Path) -> Vec<Attempt> {
        let results = project_folder::ProjectFolder::at(project);
        let jobs = entries(&results.path(project_folder::JOBS))
            .filter(|file| {
                file.extension()
                    .is_some_and(|extension| extension == "json")
            })
            .map(|file| (read_job(&file, project), file));
        let plans = entries(&results.path(project_folder::PLANS))
            .map(|folder| folder.join(PLAN_STATE))
            .filter(|file| file.exists())
            .map(|file| (read_plan(&file, project), file));
        let mut attempts = Vec::new();
        for (read, file) in jobs.chain(plans) {
            match read {
                Ok(found) => attempts.extend(found),
                Err(error) => self
                    .warnings
                    .push(format!("skipped {}: {error}", file.display())),
            }
        }
        attempts
    }
}

/// Current results hold their attempts directly.
#[derive(Deserialize)]
struct Recorded {
    #[serde(default)]
    attempts: Vec<Attempt>,
}

fn read_job(file: &Path, project: &Path) -> Result<Vec<Attempt>, Box<dyn Error>> {
    let result: Value = serde_json::from_slice(&fs::read(file)?)?;
    Ok(if result["attempts"][0].get("id").is_some() {
        Recorded::deserialize(&result)?.attempts
    } else {
        first_release::job_attempts(&result, file, project)?
    })
}

fn read_plan(file: &Path, project: &Path) -> Result<Vec<Attempt>, Box<dyn Error>> {
    let state = PLAN_STATE_FORMAT.read::<Recorded>(file)?;
    Ok(match state.version {
        1 => first_release::plan_attempts(file, project)?,
        _ => state.body.attempts,
    })
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths.into_iter()
}
