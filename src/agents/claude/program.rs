//! The installed Claude Code.

use std::env;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::Home;
use crate::error::Hinted;
use crate::sys::paths;
use crate::sys::process::{ProcessError, Supervised};

const VERSION_TIMEOUT: Duration = Duration::from_secs(60);
/// On Windows, Claude Code cannot start without this one.
const KEPT_VARIABLE: &str = "CLAUDE_CODE_GIT_BASH_PATH";

#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    #[error("`claude` is not on PATH")]
    NotInstalled,
    #[error("{} is not a program", .0.display())]
    NotAProgram(PathBuf),
    #[error(transparent)]
    Process(#[from] ProcessError),
    #[error("cannot make a scratch home for Claude Code")]
    Scratch(#[source] io::Error),
    #[error("`{} --version` printed no version", .0.display())]
    NoVersion(PathBuf),
}

impl Hinted for ProgramError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NotInstalled => "install Claude Code, or name it with --claude",
            Self::NotAProgram(_) | Self::NoVersion(_) => {
                "give --claude the path of the Claude Code program"
            }
            Self::Scratch(_) => "check that the temporary folder exists and has room",
            Self::Process(error) => return error.hint(),
        };
        Some(hint.to_owned())
    }
}

#[derive(Clone, Debug)]
pub struct Program(PathBuf);

impl Program {
    /// The program that the user named, or else `claude` on `PATH`.
    pub fn find(named: Option<&Path>) -> Result<Self, ProgramError> {
        let found =
            which::which(named.unwrap_or(Path::new("claude"))).map_err(|_| match named {
                Some(named) => ProgramError::NotAProgram(named.to_owned()),
                None => ProgramError::NotInstalled,
            })?;
        Ok(Self(std::path::absolute(&found).unwrap_or(found)))
    }

    /// The version of the installed Claude Code, if there is one. A program that is named must exist.
    pub fn installed_version(named: Option<&Path>) -> Result<Option<String>, ProgramError> {
        match Self::find(named) {
            Err(ProgramError::NotInstalled) => Ok(None),
            found => found?.version().map(Some),
        }
    }

    /// Such as `2.1.358`.
    pub fn version(&self) -> Result<String, ProgramError> {
        let scratch = tempfile::tempdir().map_err(ProgramError::Scratch)?;
        let mut command = self.without_login(&Home::new(scratch.path()));
        command.arg("--version").current_dir(&scratch);
        let finished = Supervised::new(command).timeout(VERSION_TIMEOUT).run()?;
        let version = finished.stdout.split_whitespace().next();
        version
            .filter(|word| word.starts_with(|c: char| c.is_ascii_digit()))
            .map(str::to_owned)
            .ok_or_else(|| ProgramError::NoVersion(self.0.clone()))
    }

    /// A command that runs Claude Code in `home`, with no variable that could lead it to a login, a
    /// provider or a running session, and with updates and telemetry off.
    pub(super) fn without_login(&self, home: &Home) -> Command {
        let mut command = Command::new(&self.0);
        for (name, _) in env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            let prefixes = ["ANTHROPIC_", "CLAUDE", "OTEL_"];
            if prefixes.iter().any(|it| upper.starts_with(it)) && upper != KEPT_VARIABLE {
                command.env_remove(name);
            }
        }
        command
            .envs(["CLAUDE_CONFIG_DIR", "ANTHROPIC_CONFIG_DIR"].map(|name| (name, home.path())))
            .envs(paths::search_path().map(|path| ("PATH", path)))
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
            .env("DISABLE_AUTOUPDATER", "1");
        command
    }
}
