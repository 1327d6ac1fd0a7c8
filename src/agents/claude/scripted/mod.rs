//! Runs the user's Claude Code against a scripted model, to see what each subagent runs on.
//!
//! Claude Code runs a project's hooks, helpers and servers without asking when it is not
//! interactive. So it never starts in the real project or home, only in a [`ScratchCopy`].

mod copy;
mod script;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

pub use copy::PolicyFiles;
use copy::{CopyPurpose, ScratchCopy};
use script::{PROMPT, Script};
pub use script::{ScriptedSession, Start, Started};

use super::config::Config;
use super::program::Program;
use crate::agents::loopback::ModelServer;
use crate::error::Hinted;
use crate::sys::process::{Cancel, Ending, Finished, ProcessError, Supervised};
use crate::sys::secrets;
use crate::sys::text::Place;

const TIMEOUT: Duration = Duration::from_secs(90);

#[derive(Debug, thiserror::Error)]
pub enum ScriptedError {
    #[error("cannot make a scratch home for Claude Code")]
    Scratch(#[source] io::Error),
    #[error("cannot listen on loopback")]
    Listen(#[source] io::Error),
    #[error(transparent)]
    Process(#[from] ProcessError),
    #[error("Claude Code stopped before it had started a subagent: {0}")]
    Stopped(String),
    #[error("Claude Code had not finished after {} seconds", TIMEOUT.as_secs())]
    TimedOut,
    #[error(
        "the managed settings at {0} choose the provider, so Claude Code would not use the scripted model"
    )]
    ManagedProvider(Place),
    #[error("interrupted")]
    Cancelled,
}

impl Hinted for ScriptedError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Scratch(_) => "check that the temporary folder exists and has room",
            Self::Listen(_) => "run this outside any sandbox that forbids sockets",
            Self::Stopped(_) => "correct what Claude Code names, or update it with `claude update`",
            Self::TimedOut => "check that nothing keeps Claude Code from reaching 127.0.0.1",
            Self::ManagedProvider(_) => {
                "use `spawnwise check` and `spawnwise explain`, which start no agent"
            }
            Self::Cancelled => return None,
            Self::Process(error) => return error.hint(),
        };
        Some(hint.to_owned())
    }
}

/// The user's Claude Code and a copy of their setup, ready for any number of scripted sessions.
pub struct ScriptedClaude<'a> {
    program: &'a Program,
    config: &'a Config,
    copy: ScratchCopy,
    cancel: &'a Cancel,
}

impl<'a> ScriptedClaude<'a> {
    pub fn prepare(
        program: &'a Program,
        config: &'a Config,
        policy: PolicyFiles,
        cancel: &'a Cancel,
    ) -> Result<Self, ScriptedError> {
        // It beats our variables, and the scripted prompt would go to a real model.
        if let Some(place) = config.managed_provider() {
            return Err(ScriptedError::ManagedProvider(place));
        }
        let copy = ScratchCopy::new(config, CopyPurpose::ForRunning(policy));
        Ok(Self {
            program,
            config,
            copy: copy.map_err(ScriptedError::Scratch)?,
            cancel,
        })
    }

    /// Runs one session whose main agent makes all of `starts` in one response.
    pub fn run(&self, starts: &[Start]) -> Result<ScriptedSession, ScriptedError> {
        let script = Arc::new(Script::new(starts));
        let answering = script.clone();
        let server = ModelServer::start(move |request| answering.answer(request))
            .map_err(ScriptedError::Listen)?;
        let mut command = self.command(&self.copy, &server);
        let inherited = |name: String| {
            self.config
                .variable_outside_settings(&name)
                .map(|it| (name, it.value))
        };
        command
            .envs(Config::routing_variables().filter_map(inherited))
            .args(["--print", PROMPT, "--strict-mcp-config"])
            .args(["--permission-mode=default", "--allowedTools=Workflow"]);
        let finished = self.finish(command)?;
        script.session().ok_or_else(|| {
            let mut lines = finished.stderr.lines().chain(finished.stdout.lines());
            let said = lines.find(|line| !line.trim().is_empty());
            ScriptedError::Stopped(secrets::redact_prose(said.unwrap_or("it gave no reason")))
        })
    }

    /// The settings files that Claude Code skips because a value is invalid, each with its words.
    /// Only it knows what is valid, and the copy for running leaves most values out. `None` if it
    /// could not be asked.
    pub fn rejected_files(&self) -> Result<Option<Vec<(PathBuf, String)>>, ScriptedError> {
        let copy = ScratchCopy::new(self.config, CopyPurpose::ForValidating);
        let copy = copy.map_err(ScriptedError::Scratch)?;
        let server = ModelServer::start(|_| None).map_err(ScriptedError::Listen)?;
        // `doctor` runs none of the commands in the settings that it reads.
        let mut command = self.command(&copy, &server);
        command.arg("doctor");
        let finished = self.finish(command)?;
        let rejection = |(real, copied): &(PathBuf, PathBuf)| {
            Some((real.clone(), complaint_about(copied, &finished.stdout)?))
        };
        let rejected = copy.settings_files.iter().filter_map(rejection).collect();
        Ok(finished.ending.success().then_some(rejected))
    }

    fn command(&self, copy: &ScratchCopy, server: &ModelServer) -> Command {
        let mut command = self.program.without_login(&copy.home);
        // Our hook would otherwise store the scripted sessions beside the real ones.
        let own_folders = ["CODEX_HOME", "SPAWNWISE_CACHE_DIR", "SPAWNWISE_DATA_DIR"];
        command
            .current_dir(&copy.cwd)
            .env("ANTHROPIC_BASE_URL", server.url())
            .env("ANTHROPIC_API_KEY", "spawnwise-probe")
            .env("CLAUDE_CODE_MAX_RETRIES", "0")
            .env("CLAUDE_CODE_TMPDIR", &copy.temporary)
            .envs(["NO_PROXY", "no_proxy"].map(|name| (name, "127.0.0.1")))
            .envs(own_folders.map(|name| (name, &copy.codex_home)));
        command
    }

    fn finish(&self, command: Command) -> Result<Finished, ScriptedError> {
        let supervised = Supervised::new(command).timeout(TIMEOUT);
        let finished = supervised.cancel(self.cancel).run()?;
        match finished.ending {
            Ending::Cancelled => Err(ScriptedError::Cancelled),
            Ending::TimedOut => Err(ScriptedError::TimedOut),
            _ => Ok(finished),
        }
    }
}

/// `doctor` lists each mistake as `- FILE › KEY: WORDS`, and says so if it skips only that value.
fn complaint_about(file: &Path, report: &str) -> Option<String> {
    let prefix = format!("- {}", file.display());
    let skips_only_the_value = |words: &str| {
        ["was ignored", "was skipped"]
            .iter()
            .any(|it| words.contains(it))
    };
    report
        .lines()
        .filter_map(|line| line.strip_prefix(&prefix))
        .find(|words| !skips_only_the_value(words))
        .map(|words| secrets::redact_prose(words.trim_start_matches([' ', '›', ':'])))
}
