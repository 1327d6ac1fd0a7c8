//! What the hook could not do, stored for `check` and `audit`, since `codex exec` shows none of it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::agents::codex::Home;
use crate::agents::codex::hooks::HookInput;
use crate::error::Hinted;
use crate::policy::{Objection, PolicyError};
use crate::sys::text;

/// The older file, then the one that grows. The format's version is in the name.
const FILES: [&str; 2] = ["hook-warnings-v1.old.jsonl", "hook-warnings-v1.jsonl"];
const ROTATE_AT_BYTES: u64 = 128 << 10;

/// Why a call was not held to the whole policy. None of these quotes a prompt.
#[derive(Debug, thiserror::Error)]
pub enum Trouble {
    #[error("the policy is not enforced: {0}")]
    BrokenPolicy(PolicyError),
    #[error("the policy is not enforced: {0}")]
    BrokenConfig(text::Error),
    #[error("the hook is installed, and there is no policy")]
    NoPolicy,
    #[error("a call was let through, because the hook's input is not in a form that it knows")]
    UnknownInput,
    #[error("a call was let through, because the hook could not run: {0}")]
    Failed(String),
    #[error(
        "an off-policy call was let through under mode = \"warn\". A refusal would have said: {0}"
    )]
    OffPolicy(Objection),
    #[error("`{0}` is not enforced, because the session has no log")]
    NoLog(&'static str),
    #[error("`budget_usd` leaves out what has no price: {}", .0.join(", "))]
    Unpriced(Vec<String>),
    #[error("the built-in prices are used: {0}")]
    BrokenPrices(text::Error),
    #[error("`max_children` is not enforced, because its count cannot be kept: {0}")]
    Uncounted(io::Error),
}

impl Trouble {
    fn code(&self) -> &'static str {
        match self {
            Self::BrokenPolicy(_) => "broken-policy",
            Self::BrokenConfig(_) => "broken-config",
            Self::NoPolicy => "no-policy",
            Self::UnknownInput => "unknown-input",
            Self::Failed(_) => "hook-failed",
            Self::OffPolicy(objection) => objection.code(),
            Self::NoLog(_) => "no-log",
            Self::Unpriced(_) => "unpriced",
            Self::BrokenPrices(_) => "broken-prices",
            Self::Uncounted(_) => "uncounted",
        }
    }
}

impl Hinted for Trouble {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::BrokenPolicy(error) => return error.hint(),
            Self::BrokenConfig(error) | Self::BrokenPrices(error) => return error.hint(),
            Self::NoPolicy => "run `spawnwise init`, or take the hook out with `spawnwise remove`",
            Self::UnknownInput => "upgrade spawnwise, then test it with `spawnwise probe`",
            Self::Failed(_) => "run `spawnwise apply`, then `spawnwise probe`",
            Self::OffPolicy(_) => "set mode = \"rewrite\" to enforce the policy",
            Self::NoLog(_) => "run Codex without --ephemeral",
            Self::Unpriced(_) => {
                "run `spawnwise prices update`, or add the price to your own price file"
            }
            Self::Uncounted(_) => "check that the Codex home is writable",
        };
        Some(hint.to_owned())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookWarning {
    pub at: Timestamp,
    pub code: String,
    pub message: String,
    pub hint: Option<String>,
    /// The folder that Codex was working in, if the input could be read.
    pub project: Option<PathBuf>,
    pub session: Option<String>,
}

impl HookWarning {
    pub fn new(trouble: &Trouble, input: Option<&HookInput>, at: Timestamp) -> Self {
        Self {
            at,
            code: trouble.code().to_owned(),
            message: trouble.to_string(),
            hint: trouble.hint(),
            project: input.map(|input| input.cwd.clone()),
            session: input.map(|input| input.session_id.clone()),
        }
    }

    /// One appended write needs no lock, so the hook never waits here.
    pub fn store(&self, home: &Home) -> io::Result<()> {
        fs::create_dir_all(home.state_folder())?;
        let [old, current] = FILES.map(|name| home.state_folder().join(name));
        if fs::metadata(&current).is_ok_and(|file| file.len() > ROTATE_AT_BYTES) {
            fs::rename(&current, old)?;
        }
        let line = serde_json::to_string(self)? + "\n";
        File::options()
            .create(true)
            .append(true)
            .open(current)?
            .write_all(line.as_bytes())
    }
}

/// The stored warnings, oldest first. Of those that say the same about one project, only the latest.
pub fn read(home: &Home) -> Vec<HookWarning> {
    let files = FILES.map(|name| fs::read(home.state_folder().join(name)).unwrap_or_default());
    let lines = files
        .iter()
        .flat_map(|file| file.split(|byte| *byte == b'\n'));
    let warnings = lines.filter_map(|line| serde_json::from_slice::<HookWarning>(line).ok());
    let latest: IndexMap<_, _> = warnings
        .map(|warning| ((warning.project.clone(), warning.message.clone()), warning))
        .collect();
    let mut latest: Vec<_> = latest.into_values().collect();
    latest.sort_by_key(|warning| warning.at);
    latest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_read_as_one_and_the_store_stays_small() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::new(folder.path());
        let at = |second| Timestamp::from_second(second).unwrap();
        for second in 0..3000 {
            HookWarning::new(&Trouble::NoPolicy, None, at(second))
                .store(&home)
                .unwrap();
        }
        assert_eq!(
            read(&home),
            [HookWarning::new(&Trouble::NoPolicy, None, at(2999))]
        );
        let stored = FILES.map(|name| fs::metadata(home.state_folder().join(name)).unwrap().len());
        assert!(stored.iter().all(|bytes| *bytes < ROTATE_AT_BYTES + 1024));
    }
}
