//! Children that nobody may have meant to start.

use crate::audit::case::{Case, Observation};

/// The effort under which Codex delegates without being asked.
const EAGER_EFFORT: &str = "ultra";

pub(super) fn ultra_fanout(case: &Case<'_>) -> Option<Observation> {
    let (spawn, got) = case
        .spawn()
        .filter(|(spawn, _)| spawn.parent.effort() == EAGER_EFFORT)?;
    case.whole(format!(
        "was started by {}, and ran on {}",
        spawn.parent.setting(),
        got.setting()
    ))
}

pub(super) fn spawn_in_exec(case: &Case<'_>) -> Option<Observation> {
    let setting = case
        .thread
        .setting()
        .filter(|_| case.thread.is_spawned && case.root().unattended)?;
    case.whole(format!("ran on {setting} in an unattended session"))
}
