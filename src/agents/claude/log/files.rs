//! Finding Claude Code's logs, and what their paths say.
//!
//! A project's folder has `SESSION.jsonl` for each main agent, and `SESSION/subagents` for the rest.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use uuid::Uuid;

use crate::agents::claude::Home;
use crate::agents::files::{Found, is_unchanged};

const CHILDREN: &str = "subagents";
/// Lists the agents of a workflow. It has no usage.
pub(super) const JOURNAL: &str = "journal.jsonl";
const MODEL_CALLS: &str = "calls.jsonl.record";
/// A workflow in the background may start children this long after its session's last line.
const LONGEST_WORKFLOW: SignedDuration = SignedDuration::from_hours(24);

/// What a log is, by its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location<'a> {
    /// A log that was renamed does not name its session.
    Main { session: Option<&'a str> },
    /// Old releases keep children beside their parents, and then only the lines name the session.
    Child {
        id: &'a str,
        session: Option<&'a str>,
        workflow_run: Option<&'a str>,
    },
    /// The requests that Claude Code made on its own account, such as compactions.
    ModelCalls { session: Option<&'a str> },
}

impl<'a> Location<'a> {
    pub fn of(log: &'a Path) -> Self {
        let name = |path: &'a Path| path.file_name().and_then(OsStr::to_str);
        // The deepest is `subagents/workflows/RUN/LOG`.
        let children = log
            .ancestors()
            .take(4)
            .find(|path| path.ends_with(CHILDREN));
        let session = children.and_then(Path::parent).and_then(name);
        let stem = log.file_stem().and_then(OsStr::to_str).unwrap_or_default();
        let run = (log.parent())
            .filter(|run| run.parent().is_some_and(|runs| runs.ends_with("workflows")));
        match stem.strip_prefix("agent-") {
            _ if log.ends_with(MODEL_CALLS) => Self::ModelCalls { session },
            None if session.is_none() => Self::Main {
                session: Some(stem).filter(|stem| Uuid::try_parse(stem).is_ok()),
            },
            id => Self::Child {
                id: id.unwrap_or(stem),
                session,
                workflow_run: run.and_then(name),
            },
        }
    }

    pub fn thread(self) -> Option<&'a str> {
        match self {
            Self::Child { id, .. } => Some(id),
            _ => self.session(),
        }
    }

    pub fn session(self) -> Option<&'a str> {
        let (Self::Main { session } | Self::Child { session, .. } | Self::ModelCalls { session }) =
            self;
        session
    }
}

pub fn folder(home: &Home) -> PathBuf {
    home.path().join("projects")
}

/// Every log in `home`, but for the sessions that have been quiet `since` that time.
pub fn list(home: &Home, since: Option<Timestamp>) -> Found {
    let since = since.and_then(|since| since.checked_sub(LONGEST_WORKFLOW).ok());
    let search = |project: PathBuf| {
        let mut found = Found::default();
        let sessions = found.walk(&project, 1, is_log);
        found.logs.retain(|log| !is_unchanged(log, since));
        for session in sessions {
            if !is_unchanged(&session.with_added_extension("jsonl"), since) {
                found.walk(&session.join(CHILDREN), usize::MAX, is_log);
            }
        }
        found
    };
    let mut top = Found::default();
    let projects = top.walk(&folder(home), 1, is_log).into_par_iter();
    top.merged(projects.map(search).reduce(Found::default, Found::merged))
}

/// The logs of one session. It may have some in each project that it has worked in.
pub fn list_session(home: &Home, session: &str) -> Vec<PathBuf> {
    let mut found = Found::default();
    for project in found.walk(&folder(home), 1, |_| false) {
        let main = project.join(format!("{session}.jsonl"));
        found.logs.extend(main.is_file().then_some(main));
        found.walk(&project.join(session).join(CHILDREN), usize::MAX, is_log);
    }
    found.logs
}

/// The main agents' logs.
pub(super) fn list_main(home: &Home) -> Vec<PathBuf> {
    let mut found = Found::default();
    found.walk(&folder(home), 2, is_log);
    (found.logs).retain(|log| matches!(Location::of(log), Location::Main { .. }));
    found.logs
}

fn is_log(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    (name.ends_with(b".jsonl") && name != JOURNAL.as_bytes()) || name == MODEL_CALLS.as_bytes()
}
