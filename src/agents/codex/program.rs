//! The installed Codex: where it is, its version and its catalog of models.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Home;
use super::config::Config;
use crate::catalog::models::{Model, Models, Source};
use crate::error::Hinted;
use crate::sys::process::{ProcessError, Supervised};
use crate::sys::text;

/// Codex answers within a second, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);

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
    #[error("`{command}` failed: {said}")]
    Failed { command: String, said: String },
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

/// A catalog in Codex's own format, prompts and all.
#[derive(Debug, Deserialize, Serialize)]
pub struct Catalog {
    #[serde(default, skip_serializing)]
    client_version: String,
    models: Vec<Value>,
}

impl Program {
    /// The program that the user named, or else `codex` on `PATH`.
    pub fn find(named: Option<&Path>) -> Result<Self, ProgramError> {
        let found = match named {
            Some(named) => {
                which::which(named).map_err(|_| ProgramError::NotAProgram(named.to_owned()))
            }
            None => which::which("codex").map_err(|_| ProgramError::NotInstalled),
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
        self.catalog(config)?.models()
    }

    /// The user's own catalog if they have one. Otherwise the bundled one, with whatever this
    /// release last fetched for their account, since asking for that anew would need their login.
    pub fn catalog(&self, config: &Config) -> Result<Catalog, ProgramError> {
        let client_version = self.version()?;
        if let Some(own) = config.string(&["model_catalog_json"]) {
            let path = own.path();
            let own = Catalog::parse(&text::read(&path)?, &path.display().to_string())?;
            return Ok(Catalog {
                client_version,
                ..own
            });
        }
        let bundled = self.ask(&["debug", "models", "--bundled"])?;
        let mut models = Catalog::parse(&bundled, "the answer of `codex debug models`")?.models;
        // Codex too does without a cache that is damaged or of another release.
        let fetched = text::read(&config.home.path().join("models_cache.json"))
            .ok()
            .and_then(|cache| serde_json::from_str::<Catalog>(&cache).ok())
            .filter(|cache| cache.client_version == client_version);
        for newer in fetched.into_iter().flat_map(|cache| cache.models) {
            models.retain(|model| model["slug"] != newer["slug"]);
            models.push(newer);
        }
        Ok(Catalog {
            client_version,
            models,
        })
    }

    /// Even `--version` writes into the home, so Codex gets an empty one.
    fn ask(&self, args: &[&str]) -> Result<String, ProgramError> {
        let scratch = tempfile::tempdir().map_err(ProgramError::Scratch)?;
        let mut command = self.command(&Home::new(scratch.path()));
        command.args(args).current_dir(&scratch);
        let finished = Supervised::new(command).timeout(PATIENCE).run()?;
        if !finished.ending.success() {
            let command = format!("{} {}", self.0.display(), args.join(" "));
            return Err(ProgramError::Failed {
                command,
                said: complaint(&finished.stderr),
            });
        }
        Ok(finished.stdout)
    }
}

impl Catalog {
    fn parse(json: &str, origin: &str) -> Result<Self, ProgramError> {
        serde_json::from_str(json).map_err(|source| ProgramError::Catalog {
            origin: origin.to_owned(),
            source,
        })
    }

    pub fn models(&self) -> Result<Models, ProgramError> {
        let source = Source::Installed {
            version: self.client_version.clone(),
        };
        match self.models.iter().map(Model::deserialize).collect() {
            Ok(models) => Ok(Models::new(source, models)),
            Err(error) => Err(ProgramError::Catalog {
                origin: "what Codex lists".into(),
                source: error,
            }),
        }
    }
}

/// The catalog of the installed Codex, or the built-in one where there is none. A Codex that the
/// user has named must exist.
pub fn models(named: Option<&Path>, config: &Config) -> Result<Models, ProgramError> {
    match Program::find(named) {
        Err(ProgramError::NotInstalled) => Ok(Models::built_in()),
        found => found?.models(config),
    }
}

/// What a failed Codex wrote to stderr, from its error on, as one line.
pub(super) fn complaint(stderr: &str) -> String {
    const MOST_LINES: usize = 4;
    let lines: Vec<&str> = stderr
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    let error = lines
        .iter()
        .rposition(|line| line.to_lowercase().starts_with("error"));
    let start = error.unwrap_or(lines.len().saturating_sub(1));
    match lines[start..]
        .iter()
        .take(MOST_LINES)
        .copied()
        .collect::<Vec<_>>()
        .join(" ")
    {
        said if said.is_empty() => "it gave no reason".to_owned(),
        said => said,
    }
}
