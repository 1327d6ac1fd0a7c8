//! Whose log this is. That is spread over its path, its lines and a child's `.meta.json`.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;

use super::files::{JOURNAL, Location};
use crate::agents::skim::Json;
use crate::model::{Agent, Checkout, Header, Kind, SpawnRequest, SpawnTool, StartedBy, WorkFolder};
use crate::sys::text;

/// Some older releases ran a compaction as a child whose id begins with this.
const COMPACTION_ID: &str = "acompact-";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ChildMeta {
    agent_type: Option<String>,
    tool_use_id: Option<String>,
    parent_agent_id: Option<String>,
    spawn_depth: Option<u32>,
    is_fork: bool,
    model: Option<String>,
    model_not_named: bool,
    effort: Option<String>,
}

/// The header of `log`, as far as its `record` can tell. Only a record with a `cwd` tells all.
pub(super) fn header_of(log: &Path, record: Json<'_>) -> Header {
    let text = |key| Some(record.text_at(key)?.into_owned()).filter(|text| !text.is_empty());
    let location = Location::of(log);
    let session = (location.session().map(str::to_owned)).or_else(|| text("sessionId"));
    let header = Header {
        id: (session.clone()).unwrap_or_else(|| log.to_string_lossy().into_owned()),
        agent: Agent::Claude,
        folder: work_folder(text("cwd").unwrap_or_default()),
        // Outside a repository, and on a detached head, Claude Code logs `HEAD`.
        branch: text("gitBranch").filter(|branch| branch != "HEAD"),
        unattended: record.raw_at("entrypoint").starts_with(b"sdk"),
        ..Header::default()
    };
    let Location::Child {
        id, workflow_run, ..
    } = location
    else {
        return header;
    };
    // Older releases write no such file, and their children are then known by the parent's calls.
    let meta = text::read(&log.with_extension("meta.json")).unwrap_or_default();
    let meta: ChildMeta = serde_json::from_str(&meta).unwrap_or_default();
    let parent = meta.parent_agent_id.or(session.clone());
    let in_workflow = |run: &str| StartedBy::Workflow {
        run: run.to_owned(),
        request: SpawnRequest {
            tool: SpawnTool::V1,
            model: meta.model.filter(|_| !meta.model_not_named),
            effort: meta.effort,
            ..SpawnRequest::default()
        },
        children: started_in(&log.with_file_name(JOURNAL)),
    };
    let (kind, depth) = match id.starts_with(COMPACTION_ID) {
        true => (Kind::Compaction, 0),
        false => (Kind::Subagent, meta.spawn_depth.unwrap_or(1).max(1)),
    };
    Header {
        id: id.to_owned(),
        kind,
        depth,
        session,
        forked_from: parent.clone().filter(|_| meta.is_fork),
        parent,
        role: meta.agent_type,
        started_by: (meta.tool_use_id.map(StartedBy::Call)).or(workflow_run.map(in_workflow)),
        ..header
    }
}

/// How many agents a workflow's journal says were started.
fn started_in(journal: &Path) -> u32 {
    let journal = text::read(journal).unwrap_or_default();
    let records = journal.lines().map(|line| Json::new(line.as_bytes()));
    let starts = records.filter(|record| record.raw_at("type") == b"started");
    HashSet::<_>::from_iter(starts.filter_map(|start| start.text_at("agentId"))).len() as u32
}

/// Claude Code makes worktrees in `MAIN/.claude/worktrees/NAME`, so a deleted one still shows its repository.
fn work_folder(path: String) -> WorkFolder {
    let checkout = ["/.claude/worktrees/", r"\.claude\worktrees\"]
        .iter()
        .find_map(|marker| path.split_once(marker))
        .map(|(root, worktree)| Checkout {
            root: root.to_owned(),
            counterpart: match worktree.find(['/', '\\']) {
                Some(inside) => format!("{root}{}", &worktree[inside..]),
                None => root.to_owned(),
            },
        });
    WorkFolder {
        path,
        remote: None,
        checkout,
    }
}
