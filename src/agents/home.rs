//! The home of any agent, as a source of logs.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use jiff::Timestamp;

use super::log_file::LogFile;
use super::{claude, codex};
use crate::model::{Agent, Warning};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Home {
    Codex(codex::Home),
    Claude(claude::Home),
}

impl From<codex::Home> for Home {
    fn from(home: codex::Home) -> Self {
        Self::Codex(home)
    }
}

impl From<claude::Home> for Home {
    fn from(home: claude::Home) -> Self {
        Self::Claude(home)
    }
}

impl Home {
    pub fn agent(&self) -> Agent {
        match self {
            Self::Codex(_) => Agent::Codex,
            Self::Claude(_) => Agent::Claude,
        }
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Codex(home) => home.path(),
            Self::Claude(home) => home.path(),
        }
    }

    pub fn log_folders(&self) -> Vec<PathBuf> {
        match self {
            Self::Codex(home) => home.log_folders().into(),
            Self::Claude(home) => vec![claude::log::folder(home)],
        }
    }

    /// The log at `path`, which is absolute or relative to this home.
    pub fn log(&self, path: impl AsRef<Path>) -> LogFile {
        LogFile {
            agent: self.agent(),
            path: self.path().join(path),
        }
    }

    /// Every log, and what prevented finding them. With `since`, older logs may be left out.
    pub fn logs(&self, since: Option<Timestamp>) -> (Vec<LogFile>, Vec<Warning>) {
        let mut found = match self {
            Self::Codex(home) => codex::log::list(home, since),
            Self::Claude(home) => claude::log::list(home, since),
        };
        if found.logs.is_empty() {
            found.warnings.push(Warning::NoLogs {
                agent: self.agent(),
                searched: self.log_folders(),
            });
        }
        (self.files(found.logs), found.warnings)
    }

    /// The logs that may belong to the session `root`. With `since`, older logs may be left out.
    pub fn logs_near(&self, root: &str, since: Option<Timestamp>) -> Vec<LogFile> {
        self.files(match self {
            Self::Codex(home) => codex::log::list(home, since).logs,
            Self::Claude(home) => claude::log::list_session(home, root),
        })
    }

    /// The title of each session that is `wanted`, by its id. Titles are words of the conversation,
    /// so we never store them. A report does without those that cannot be read.
    pub fn titles(&self, wanted: &(impl Fn(&str) -> bool + Sync)) -> HashMap<String, String> {
        let mut titles = match self {
            Self::Codex(home) => codex::log::titles(home, wanted),
            Self::Claude(home) => claude::log::titles(home, wanted),
        };
        for title in titles.values_mut() {
            *title = Vec::from_iter(title.split_whitespace()).join(" ");
        }
        titles
    }

    fn files(&self, paths: Vec<PathBuf>) -> Vec<LogFile> {
        let agent = self.agent();
        Vec::from_iter(paths.into_iter().map(|path| LogFile { agent, path }))
    }
}
