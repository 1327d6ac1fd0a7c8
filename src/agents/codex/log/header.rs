//! The `session_meta` record, which says whose log this is.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agents::codex::release::is_since;
use crate::model::{Agent, Header, Kind, WorkFolder, repository_name};

/// The release from which every response has a usage record.
const FIRST_WITH_RECORDS: [u64; 2] = [0, 153];

/// What a header says about how the first count of its log is to be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Beginning {
    /// The log is a fork's, or a further file of a reverted thread.
    pub continues_history: bool,
    /// The release that began the log writes usage records.
    pub has_records: bool,
}

#[derive(Deserialize)]
pub(super) struct SessionMeta {
    id: String,
    session_id: Option<String>,
    parent_thread_id: Option<String>,
    forked_from_id: Option<String>,
    history_base: Option<IgnoredAny>,
    cli_version: Option<String>,
    model_provider: Option<String>,
    cwd: Option<String>,
    #[serde(default)]
    git: Value,
    agent_path: Option<String>,
    agent_nickname: Option<String>,
    agent_role: Option<String>,
    #[serde(default)]
    thread_source: Value,
    /// A string or one of several nested objects, and new forms keep appearing.
    #[serde(default)]
    source: Value,
}

impl SessionMeta {
    pub fn beginning(&self) -> Beginning {
        Beginning {
            continues_history: self.forked_from_id.is_some() || self.history_base.is_some(),
            has_records: (self.cli_version.as_deref())
                .is_some_and(|version| is_since(version, &FIRST_WITH_RECORDS)),
        }
    }
}

impl From<SessionMeta> for Header {
    fn from(meta: SessionMeta) -> Self {
        let owned = meta
            .source
            .get("subagent")
            .or(meta.source.get("internal"))
            .unwrap_or(&Value::Null);
        let spawn = &owned["thread_spawn"];
        let from_spawn = |field: &str| spawn[field].as_str().map(str::to_owned);
        let parent = meta
            .parent_thread_id
            .or_else(|| from_spawn("parent_thread_id"));
        let purpose = owned.as_str().or(owned["other"].as_str());
        let kind = match purpose {
            Some("review") => Kind::Review,
            Some("compact") => Kind::Compaction,
            Some("guardian") => Kind::Guardian,
            _ if meta.thread_source == "guardian_review" => Kind::Guardian,
            _ if parent.is_some() || !owned.is_null() => Kind::Subagent,
            _ => Kind::Main,
        };
        let is_spawned = kind == Kind::Subagent && purpose.is_none();
        let depth = spawn["depth"]
            .as_u64()
            .and_then(|depth| depth.try_into().ok());
        let housekeeping = purpose
            .filter(|_| kind == Kind::Subagent)
            .map(str::to_owned);
        Self {
            id: meta.id,
            agent: Agent::Codex,
            kind,
            session: meta.session_id,
            parent,
            forked_from: meta.forked_from_id,
            depth: depth.unwrap_or(is_spawned.into()),
            folder: WorkFolder {
                path: meta.cwd.unwrap_or_default(),
                remote: meta.git["repository_url"]
                    .as_str()
                    .and_then(repository_name),
                checkout: None,
            },
            branch: meta.git["branch"].as_str().map(str::to_owned),
            provider: meta.model_provider,
            path: meta.agent_path.or_else(|| from_spawn("agent_path")),
            nickname: meta.agent_nickname.or_else(|| from_spawn("agent_nickname")),
            role: meta
                .agent_role
                .or_else(|| from_spawn("agent_role"))
                .or(housekeeping),
            unattended: meta.source == "exec",
            started_by: None,
        }
    }
}
