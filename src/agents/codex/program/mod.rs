//! The installed Codex: where it is, its version and its catalog of models.

mod catalog;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use catalog::may_be_signed_in;
pub use catalog::{Catalog, built_in_models, uses_account};

use super::Home;
use super::config::Config;
use crate::catalog::models::Models;
use crate::error::Hinted;
use crate::sys::process::{ProcessError, Supervised};
use crate::sys::{paths, secrets, text};

/// Codex normally answers within a second. This limit only prevents a hang.
const TIMEOUT: Duration = Duration::from_secs(60);
const REFRESH_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    #[error("`codex` is not on PATH")]
    NotInstalled,
    #[error("{} is not a program", .0.display())]
    NotAProgram(PathBuf),
    #[error(transparent)]
    Process(#[from] ProcessError),
    #[error("cannot make a scratch home for Codex")]
    Scratch(#[source] io::Error),
    #[error("`{command}` failed: {message}")]
    Failed { command: String, message: String },
    #[error("{origin} is not a catalog of models")]
    Catalog {
        origin: String,
        source: serde_json::Error,
    },
    #[error(transparent)]
    File(#[from] text::Error),
}

impl Hinted for ProgramError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NotInstalled => {
                "install it with `npm install -g @openai/codex`, or name it with --codex"
            }
            Self::NotAProgram(_) => "give --codex the path of the Codex program",
            Self::Scratch(_) => "check that the temporary folder exists and has room",
            Self::Failed { .. } | Self::Catalog { .. } => {
                "update Codex, or name another with --codex"
            }
            Self::Process(error) => return error.hint(),
            Self::File(error) => return error.hint(),
        };
        Some(hint.to_owned())
    }
}

#[derive(Clone, Debug)]
pub struct Program(PathBuf);

impl Program {
    /// The program that the user named, `codex` on `PATH`, or else the desktop app's.
    pub fn find(named: Option<&Path>) -> Result<Self, ProgramError> {
        let found = match named {
            Some(named) => {
                which::which(named).map_err(|_| ProgramError::NotAProgram(named.to_owned()))
            }
            None => which::which("codex")
                .ok()
                .or_else(paths::desktop_codex)
                .ok_or(ProgramError::NotInstalled),
        }?;
        Ok(Self(std::path::absolute(&found).unwrap_or(found)))
    }

    /// A command that runs Codex with `home` as its home.
    pub fn command(&self, home: &Home) -> Command {
        let mut command = Command::new(&self.0);
        command.env("CODEX_HOME", home.path());
        command
    }

    /// Such as `0.177.3`.
    pub fn version(&self) -> Result<String, ProgramError> {
        let answer = self.ask(&["--version"])?;
        Ok(answer
            .split_whitespace()
            .last()
            .unwrap_or_default()
            .to_owned())
    }

    /// The models that this Codex offers under `config`.
    pub fn models(&self, config: &Config) -> Result<Models, ProgramError> {
        self.catalog(config)?.models(config)
    }

    /// The user's own catalog file, their account's catalog, or else the bundled one.
    pub fn catalog(&self, config: &Config) -> Result<Catalog, ProgramError> {
        let version = self.version()?;
        if let Some(own) = Catalog::configured(config, &version)? {
            return Ok(own);
        }
        let fetched = || Catalog::fetched(&config.home).filter(|catalog| catalog.is_of(&version));
        let account = fetched().or_else(|| {
            may_be_signed_in(config).then(|| self.refresh_account(&config.home))?;
            fetched()
        });
        match account {
            Some(account) if uses_account(config) => Ok(account),
            account => Ok(self.bundled(&version)?.extended(account)),
        }
    }

    /// The catalog that this release has without a login.
    pub fn bundled(&self, version: &str) -> Result<Catalog, ProgramError> {
        let json = self.ask(&["debug", "models", "--bundled"])?;
        Catalog::parse(&json, "the answer of `codex debug models`", version)
    }

    /// Has Codex fetch the account's catalog into its cache, as it does whenever it starts.
    fn refresh_account(&self, home: &Home) {
        let mut command = self.command(home);
        command.args(["debug", "models"]).current_dir(home.path());
        // If this fails there is no cache, and Codex too falls back on the bundled catalog.
        let _ = Supervised::new(command).timeout(REFRESH_TIMEOUT).run();
    }

    /// Even `--version` writes into the home, so Codex gets an empty one.
    fn ask(&self, args: &[&str]) -> Result<String, ProgramError> {
        let scratch = tempfile::tempdir().map_err(ProgramError::Scratch)?;
        let mut command = self.command(&Home::new(scratch.path()));
        command.args(args).current_dir(&scratch);
        let finished = Supervised::new(command).timeout(TIMEOUT).run()?;
        if !finished.ending.success() {
            let command = format!("{} {}", self.0.display(), args.join(" "));
            return Err(ProgramError::Failed {
                command,
                message: last_error(&finished.stderr),
            });
        }
        Ok(finished.stdout)
    }
}

/// The catalog of the installed Codex, or the built-in one where there is none. A Codex that the
/// user has named must exist.
pub fn models(named: Option<&Path>, config: &Config) -> Result<Models, ProgramError> {
    match Program::find(named) {
        Err(ProgramError::NotInstalled) => Ok(built_in_models(config)),
        found => found?.models(config),
    }
}

pub fn has_custom_footer(version: &str) -> bool {
    super::release::is_since(version, &[0, 171])
}

/// The last error that Codex wrote to stderr, as one line without credentials.
pub(super) fn last_error(stderr: &str) -> String {
    const MAX_LINES: usize = 4;
    let lines: Vec<&str> = stderr
        .lines()
        .map(str::trim)
        // Codex shows the offending line of a config file, as `12 | KEY = "..."`.
        .filter(|line| {
            !line.is_empty()
                && !line
                    .trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ')
                    .starts_with('|')
        })
        .collect();
    let error = lines
        .iter()
        .rposition(|line| line.to_lowercase().starts_with("error"));
    let start = error.unwrap_or(lines.len().saturating_sub(1));
    match lines[start..]
        .iter()
        .take(MAX_LINES)
        .copied()
        .collect::<Vec<_>>()
        .join(" ")
    {
        message if message.is_empty() => "it gave no reason".to_owned(),
        message => secrets::redact_prose(&message),
    }
}
