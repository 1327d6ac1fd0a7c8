//! One log of any agent, and what can be told without reading all of it.

use std::path::PathBuf;

use super::{claude, codex, files, shell};
use crate::model::{Agent, Header};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogFile {
    pub agent: Agent,
    pub path: PathBuf,
}

impl LogFile {
    /// The thread that its path names.
    pub fn named_thread(&self) -> Option<&str> {
        match self.agent {
            Agent::Codex => codex::log::named_thread(&self.path),
            Agent::Claude => claude::log::Location::of(&self.path).thread(),
        }
    }

    /// The session that its path names.
    pub fn named_session(&self) -> Option<&str> {
        match self.agent {
            Agent::Codex => None,
            Agent::Claude => claude::log::Location::of(&self.path).session(),
        }
    }

    /// Reads only its first lines.
    pub fn header(&self) -> Option<Header> {
        match self.agent {
            Agent::Codex => codex::log::header(&self.path),
            Agent::Claude => claude::log::header(&self.path),
        }
    }

    /// The whole command that is logged at `offset`. `None` unless it runs `label`, since the file
    /// may have been rewritten or removed since the offset was stored.
    pub fn command_at(&self, offset: u64, label: &str) -> Option<String> {
        let line = files::line_at(&self.path, offset).ok()?;
        let commands = match self.agent {
            Agent::Codex => codex::log::commands_in(&line),
            Agent::Claude => claude::log::commands_in(&line),
        };
        let runs_label =
            |command: &String| (shell::commands(command, "").iter()).any(|run| run.label == label);
        commands.into_iter().find(runs_label)
    }
}
